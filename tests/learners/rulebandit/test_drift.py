import numpy as np
import pytest

import rulebandit as rb
from rulebandit import worlds


@pytest.mark.parametrize("seed", range(3))
def test_recovers_when_the_best_actions_swap(seed):
    before = worlds.Expression("(i0 and i1) or (i2 and not i3)", 8, (0.7, 0.3, 0.3, 0.7))
    run = rb.simulate(rb.RuleBandit([0, 1], seed), worlds.Switching(before, 20_000), 25_000, seed)
    assert np.mean(run.regrets[-2000:] == 0) > 0.9


def test_recovers_from_a_swap_at_low_rates():
    world = worlds.Switching(worlds.Shop(), 20_000)
    runs = [rb.simulate(rb.RuleBandit(world.actions, s), world, 26_000, s) for s in range(5)]
    assert np.median([np.mean(run.regrets[-1000:] == 0) for run in runs]) > 0.9


def test_hopeful_forecasts_are_not_taken_for_a_fall(play):
    random = np.random.default_rng(0)
    wide = random.random(6000) < 0.5
    x = random.normal(size=(6000, 20)) * (1 + wide[:, None])
    chosen = play(rb.RuleBandit([0, 1], seed=0), x, np.eye(2)[wide.astype(int)])
    assert np.mean((chosen == wide)[1000:]) > 0.93


def test_recovers_when_one_segment_changes(visitors, play, coins):
    table, agent = visitors(20_000), rb.RuleBandit(["a", "b"], seed=0)
    liked = (table.device == "mobile") & (np.arange(20_000) < 15_000) | (table.device == "tablet")
    chosen = play(agent, table, coins(np.c_[np.full(20_000, 0.4), np.where(liked, 0.6, 0.2)]))
    assert np.mean((chosen == liked)[-1500:]) > 0.9


@pytest.mark.parametrize("money", [False, True])
def test_rewards_that_arrive_sorted_are_not_taken_for_drift(money, visitors, coins):
    table, agent = visitors(24_000), rb.RuleBandit(["a", "b"], seed=0)
    rewards = coins(np.c_[np.full(24_000, 0.2), np.where(table.member, 0.4, 0.1)])
    rewards *= np.random.default_rng(5).lognormal(3, 0.5 * money, rewards.shape)
    for day in np.split(np.arange(24_000), 12):
        actions = agent.act_many(table.iloc[day]).actions
        earned = rewards[day, agent.actions.indices(actions)]
        order = np.argsort(earned == 0, kind="stable")
        agent.learn_many(table.iloc[day[order]], actions[order], earned[order])
    assert agent.state.buffer.forgotten == 0
    assert np.mean((agent.best_many(table) == "b") == table.member) > 0.95


def test_a_quiet_season_forgets_nothing(visitors, play, coins):
    table, agent = visitors(20_000), rb.RuleBandit(["a", "b"], seed=0)
    chances = np.c_[np.full(20_000, 0.2), np.where(table.member, 0.35, 0.1)]
    chances[12_000:] /= 2
    chosen = play(agent, table, coins(chances))
    assert agent.state.buffer.forgotten == 0
    assert np.mean((chosen == table.member)[-3000:]) > 0.85
