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
    runs = [rb.simulate(rb.RuleBandit(world.actions, s), world, 26_000, s) for s in range(8)]
    right = np.array([np.mean(run.regrets[-1000:] == 0) for run in runs])
    assert np.median(right) > 0.9
    assert np.sum(right > 0.8) >= 7


def test_hopeful_forecasts_are_not_taken_for_a_fall(play, passes):
    def trial(seed):
        random = np.random.default_rng(seed)
        wide = random.random(6000) < 0.5
        x = random.normal(size=(6000, 20)) * (1 + wide[:, None])
        chosen = play(rb.RuleBandit([0, 1], seed), x, np.eye(2)[wide.astype(int)])
        return np.mean((chosen == wide)[1000:]) > 0.93

    assert passes(trial) >= 4


def test_recovers_when_one_segment_changes(visitors, play, coins, passes):
    def trial(seed):
        table, agent = visitors(20_000, seed), rb.RuleBandit(["a", "b"], seed)
        liked = (table.device == "mobile") & (np.arange(20_000) < 15_000) | (
            table.device == "tablet"
        )
        chosen = play(
            agent, table, coins(np.c_[np.full(20_000, 0.4), np.where(liked, 0.6, 0.2)], seed)
        )
        return np.mean((chosen == liked)[-1500:]) > 0.9

    assert passes(trial) >= 4


@pytest.mark.parametrize("money", [False, True])
def test_rewards_that_arrive_sorted_are_not_taken_for_drift(money, visitors, coins, passes):
    def trial(seed):
        table, agent = visitors(24_000, seed), rb.RuleBandit(["a", "b"], seed)
        rewards = coins(np.c_[np.full(24_000, 0.2), np.where(table.member, 0.4, 0.1)], seed)
        rewards *= np.random.default_rng([5, seed]).lognormal(3, 0.5 * money, rewards.shape)
        for day in np.split(np.arange(24_000), 12):
            actions = agent.act_many(table.iloc[day]).actions
            earned = rewards[day, agent.actions.indices(actions)]
            order = np.argsort(earned == 0, kind="stable")
            agent.learn_many(table.iloc[day[order]], actions[order], earned[order])
        return (
            agent.state.buffer.forgotten == 0
            and np.mean((agent.best_many(table) == "b") == table.member) > 0.95
        )

    assert passes(trial) == 5


def test_a_quiet_season_forgets_nothing(simulated):
    def chances(people, steps):
        usual = np.c_[np.full(len(steps), 0.2), np.where(people.member, 0.35, 0.1)]
        return usual / (1 + (steps >= 12_000))[:, None]

    runs = [simulated(chances, 20_000, seed) for seed in range(30)]
    assert sum(agent.state.buffer.forgotten > 0 for agent, _ in runs) == 0
    assert sum(np.mean(run.regrets[-3000:] == 0) > 0.85 for _, run in runs) >= 24


def test_a_column_that_counts_the_days_hides_no_change(simulated, passes):
    def chances(people, steps):
        people["day"] = steps // 500
        return np.where(np.c_[people.member, ~people.member] ^ (steps >= 9000)[:, None], 0.6, 0.3)

    def trial(seed):
        return np.mean(simulated(chances, 12_000, seed)[1].regrets[-1500:] == 0) > 0.9

    assert passes(trial) >= 4


def test_an_action_that_improves_unseen_is_noticed_soon_and_cheaply(simulated):
    def chances(people, steps):
        return np.c_[np.full(len(steps), 0.5), np.where(steps < 40_000, 0.2, 0.8)]

    lost = np.array([simulated(chances, 51_000, seed)[1].regrets for seed in range(7)])
    assert np.sum(np.mean(lost[:, 50_000:] == 0, axis=1) > 0.9) >= 6
    assert lost[:, 20_000:40_000].mean() < 0.005 * 0.5


@pytest.mark.parametrize(
    ("key", "rows", "pieces"),
    [
        *((key, 20_000, pieces) for key in ("age", "device", "spend") for pieces in (1, 40)),
        *((key, 20_000, 1) for key in ("action", "reward")),
        *((key, 200_000, 1) for key in ("score", "reward")),
        *((key, 200_000, 20) for key in ("age", "reward")),
    ],
)
def test_sorting_a_log_keeps_the_lift(key, rows, pieces, visitors, coins):
    kept = []
    for seed in range(3):
        table, agent = visitors(rows, seed), rb.RuleBandit(range(3), seed)
        young = (table.device == "mobile") & (table.age < 35)
        means = 0.1 + np.c_[np.full(rows, 0.1), 0.4 * young, 0.35 * (table.spend >= 120)]
        taken = np.random.default_rng([2, seed]).integers(3, size=rows)
        rewards = coins(means, seed)[np.arange(rows), taken]
        keys = table.assign(action=taken, reward=-rewards, score=table.spend / 4 - table.age)
        for part in np.array_split(keys.sort_values(key, kind="stable").index.to_numpy(), pieces):
            agent.learn_many(table.iloc[part], taken[part], rewards[part])
        earned = means[np.arange(rows), agent.best_many(table).astype(int)].mean()
        kept.append((earned - means.mean(0).max()) / (means.max(1).mean() - means.mean(0).max()))
    assert min(kept) > 0.9


def test_a_change_within_one_batch_is_found_though_its_rows_are_numbered_and_versioned(
    visitors, coins, passes
):
    def trial(seed):
        table, agent = visitors(20_000, seed).assign(id=range(20_000)), rb.RuleBandit([0, 1], seed)
        taken = np.random.default_rng([2, seed]).integers(2, size=20_000)
        table["version"] = table.id // 10_000
        right = taken == (table.member ^ (table.id >= 15_000))
        agent.learn_many(table, taken, coins(np.where(right, 0.6, 0.3), seed))
        return np.mean(agent.best_many(table) != table.member) > 0.95

    assert passes(trial) == 5
