"""What users need of the default learner, each with default settings."""

import datetime as dt
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest

import rulebandit as rb
from rulebandit import worlds


def either(condition, high=0.8, low=0.2):
    """Chances for two actions, the second of which is the better where the condition holds."""
    return np.where(np.c_[~np.asarray(condition), condition], high, low)


def conditions(policy):
    return [str(condition) for rule in policy.rules for condition in rule.conditions]


def test_a_rule_can_say_that_a_value_is_missing(visitors, play, coins, passes):
    def trial(seed):
        table, agent = visitors(3000, seed), rb.RuleBandit(["a", "b"], seed)
        play(agent, table, coins(either(table.age.isna()), seed))
        return conditions(agent.policy()) == ["age is missing"] and [
            agent.best({"age": age}) for age in (None, np.nan, "", 30)
        ] == ["b", "b", "b", "a"]

    assert passes(trial) >= 4


@pytest.mark.parametrize("text", ['it\'s "x"', "a:b|c d", "東京 🗼", "[bold]%s{0}"])
def test_names_and_values_print_unchanged(text, play, coins):
    cells = np.random.default_rng(0).choice([text, "p", "q", "r"], 1500)
    agent = rb.RuleBandit(["plain", f"do {text}"], seed=0)
    play(agent, {f"{text}?": cells}, coins(either(cells == text)))
    assert conditions(agent.policy()) == [f"{text}? = {text}"]
    assert f"do {text}" in str(agent.policy())
    assert agent.act({f"{text}?": "never seen"}).action in agent.actions


def test_dicts_frames_and_reordered_columns_give_one_model(visitors, coins):
    table = visitors(1200)
    actions = np.random.default_rng(2).integers(2, size=len(table))
    rewards = coins(either(table.device == "mobile"))[np.arange(len(table)), actions]
    by_dict = rb.RuleBandit([0, 1], seed=0)
    for context, action, reward in zip(table.to_dict("records"), actions, rewards, strict=True):
        by_dict.learn(context, action, reward)
    for frame in (table, table[table.columns[::-1]], pl.from_pandas(table)):
        agent = rb.RuleBandit([0, 1], seed=0)
        agent.learn_many(frame, actions, rewards)
        assert str(agent.policy()) == str(by_dict.policy())
        assert np.array_equal(agent.expected(table), by_dict.expected(table))


@pytest.mark.parametrize(("factor", "shift"), [(1, 0), (1e6, -5e7), (1e-6, 0)])
def test_heavy_tailed_rewards_need_no_range_or_unit(factor, shift, visitors, play, passes):
    def trial(seed):
        table, agent = visitors(4000, seed), rb.RuleBandit(["a", "b"], seed)
        rewards = either(table.member, -1.0, -2.5) + np.random.default_rng([1, seed]).standard_t(
            2, (4000, 2)
        )
        play(agent, table, rewards * factor + shift)
        return list(agent.policy().apply(table)) == list(np.where(table.member, "b", "a"))

    assert passes(trial, 10) >= 9


def test_one_freak_reward_does_not_undo_the_rest(visitors, play, passes):
    def trial(seed):
        table, agent = visitors(3000, seed), rb.RuleBandit(["a", "b"], seed)
        rewards = either(table.member, 2.0, 1.0) + np.random.default_rng([1, seed]).normal(
            size=(3000, 2)
        )
        rewards[1500] = 1e12
        chosen = play(agent, table, rewards)
        return np.mean((chosen == table.member)[-1000:]) > 0.9 and list(agent.policy().columns) == [
            "member"
        ]

    assert passes(trial, 10) >= 9


def test_one_freak_among_mostly_successes_does_not_set_the_scale(visitors, play, coins, passes):
    def trial(seed):
        table, agent = visitors(3000, seed), rb.RuleBandit(["a", "b"], seed)
        rewards = coins(either(table.member), seed)
        rewards[1500] = 1e12
        play(agent, table, rewards)
        return agent.expected(table).max(1).mean() == pytest.approx(0.8, abs=0.05)

    assert passes(trial) == 5


def test_barred_actions_are_never_chosen_and_the_rest_share_the_probability(visitors, play, coins):
    table, agent = visitors(500), rb.RuleBandit(["a", "b", "c"], seed=0)
    play(agent, table, coins(np.tile([0.3, 0.9, 0.35], (500, 1))))
    decisions = agent.act_many(table.iloc[[0] * 20_000], allowed=["a", "c"])
    reported = dict(decisions)
    assert set(reported) == {"a", "c"}
    assert sum(reported.values()) == pytest.approx(1)
    assert np.mean(decisions.actions == "a") == pytest.approx(reported["a"], abs=0.015)


@pytest.mark.parametrize("old", [0.1, 0.7])
def test_a_late_action_that_is_best_soon_takes_most_traffic(old, visitors, play, coins, passes):
    def trial(seed):
        table, agent = visitors(6000, seed), rb.RuleBandit(["a", "b"], seed)
        rewards = coins(np.c_[either(table.member, old, old / 2), np.full(6000, old + 0.2)], seed)
        play(agent, table[:5000], rewards[:5000])
        agent.add_action("gift")
        return np.mean(play(agent, table[5000:], rewards[5000:])[-400:] == 2) > 0.8

    assert passes(trial) >= 4


@pytest.mark.parametrize("formula", ["i0", "(i0 and not i1) or (i1 and not i0)"])
def test_opposite_contexts_and_noisy_xor_need_no_crosses(formula, passes):
    def trial(seed):
        world = worlds.Expression(formula, 6, (0.7, 0.3, 0.3, 0.7))
        return (
            rb.simulate(rb.RuleBandit([0, 1], seed), world, 3000, seed).regrets[-1000:].mean()
            < 0.01
        )

    assert passes(trial) >= 4


def test_click_rates_of_four_and_three_percent_are_told_apart(visitors, play, coins, passes):
    def trial(seed):
        table, agent = visitors(40_000, seed), rb.RuleBandit(["a", "b"], seed)
        chosen = play(agent, table, coins(np.tile([0.03, 0.04], (40_000, 1)), seed), batch=200)
        return chosen[-10_000:].mean() > 0.85 and (
            agent.policy().rules,
            agent.policy().default,
        ) == ([], "b")

    assert passes(trial) >= 4


def test_a_three_rule_world_prints_at_most_five_rules(visitors, play, coins, passes):
    def trial(seed):
        table, agent = (
            visitors(15_000, seed),
            rb.RuleBandit(["none", "coupon", "ship", "gift"], seed),
        )
        regions = [
            (table.device == "mobile") & (table.age < 35),
            table.spend >= 120,
            table.member & (table.device == "tablet"),
        ]
        truth = np.select(regions, [1, 2, 3])
        play(agent, table, coins(0.15 + 0.4 * np.eye(4)[truth], seed))
        policy = agent.policy()
        return (
            len(policy.rules) <= 5
            and np.mean(agent.actions.indices(policy.apply(table)) == truth) > 0.98
            and "device = mobile" in conditions(policy)
        )

    assert passes(trial) >= 4


def test_eight_threads_lose_no_update():
    agent = rb.RuleBandit(["a", "b"], seed=0)

    def work(thread):
        for step in range(400):
            context = {"thread": thread, "step": step % 7}
            agent.learn(context, agent.act(context).action, step % 2)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    held = agent.state.buffer.rows.contexts
    assert agent.steps == 3200
    assert np.bincount(held[:, agent.schema.slots["thread"]].astype(int)).tolist() == [400] * 8


@pytest.mark.parametrize("kind", [int, str])
def test_an_id_column_stays_out_of_the_rules(kind, play, coins, passes):
    def trial(seed):
        # As in a file sorted by its label, the id gives the answer away.
        ids = np.random.default_rng(seed).permutation(4000)
        hint = (ids >= 2000) ^ (np.random.default_rng([3, seed]).random(4000) < 0.1)
        agent = rb.RuleBandit(["a", "b"], seed)
        play(agent, {"id": ids.astype(kind), "hint": hint}, coins(either(ids >= 2000), seed))
        return list(agent.policy().columns) == ["hint"]

    assert passes(trial) == 5


def test_columns_and_categories_may_come_late(visitors, play, coins, passes):
    def trial(seed):
        table, agent = visitors(6000, seed), rb.RuleBandit(["a", "b"], seed)
        late = np.arange(6000) >= 2000
        table["plan"] = np.where(late & table.member, "pro", "free")
        table["born"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(table.age * 10, "D")
        rewards = coins(either((table.plan == "pro") | (late & (table.age < 30))), seed)
        play(agent, table[["device", "plan"]][:2000], rewards)
        play(agent, table[["device", "plan", "born"]][2000:], rewards[2000:])
        born = dt.date(2020, 8, 1), dt.date(2021, 8, 1)
        asked = [{"plan": "pro", "born": born[1]}, *({"plan": "free", "born": day} for day in born)]
        return list(agent.best_many(asked)) == ["b", "b", "a"]

    assert passes(trial) >= 4


def test_costs_are_weighed_against_rewards(visitors, play, coins, passes):
    def trial(seed):
        table, agent = (
            visitors(5000, seed),
            rb.RuleBandit(["small", "large"], seed, costs={"large": 0.25}),
        )
        play(
            agent, table, coins(np.c_[np.where(table.member, 0.85, 0.3), np.full(5000, 0.9)], seed)
        )
        return list(agent.policy().apply(table)) == list(np.where(table.member, "small", "large"))

    assert passes(trial) >= 4


def test_kaelblings_third_task_gives_her_formula():
    world, found, regrets = worlds.kaelbling(3), 0, []
    every = (np.arange(1024)[:, None] >> np.arange(10)) % 2 == 1
    for seed in range(10):
        agent = rb.RuleBandit([0, 1], seed)
        regrets.append(rb.simulate(agent, world, 3000, seed).regret)
        found += list(agent.policy().apply(every)) == list(every[:, 2] & ~every[:, 5])
    assert np.mean(regrets) <= 35
    assert found >= 9


def test_the_20_bit_multiplexer_takes_under_3000_trials(passes):
    def trial(seed):
        agent, world = rb.RuleBandit([0, 1], seed), worlds.Multiplexer(20)
        rb.simulate(agent, world, 3000, seed)
        bits = np.random.default_rng([1, seed]).random((20, 5000)) < 0.5
        return np.mean(agent.best_many(bits.T) == world.holds(bits)) >= 0.99

    assert passes(trial) >= 4


def test_a_curved_boundary_is_followed_more_closely_than_by_rules_alone(play, passes):
    def trial(seed):
        x = np.random.default_rng(seed).normal(size=(4000, 4))
        inside = (x**2).sum(1) < 3.36
        agent = rb.RuleBandit([0, 1], seed)
        play(agent, x[:3000], either(inside, 1.0, 0.0))
        model, rules = agent.best_many(x[3000:]), agent.policy().apply(x[3000:])
        return np.mean(model == inside[3000:]) > max(0.93, np.mean(rules == inside[3000:]))

    assert passes(trial) >= 4
