"""Changing a trained agent: its actions, costs, columns and rows, its process, and its release."""

import multiprocessing
import threading

import numpy as np
import pandas as pd
import pytest

import rulebandit as rb
from rulebandit.core import archive
from rulebandit.learners.rulebandit import checkpoint

SHOP = rb.worlds.Shop()
YOUNG = {"device": "mobile", "age": 22, "spend": 200}


@pytest.fixture
def agent():
    agent = rb.RuleBandit(SHOP.actions, seed=0)
    rb.simulate(agent, SHOP, 10_000, seed=0)
    return agent


def test_a_removed_action_is_gone_at_once_and_its_late_rewards_do_no_harm(agent, tmp_path):
    assert agent.best(YOUNG) == "coupon"
    agent.remove_action("coupon")
    agent.save(tmp_path / "agent.npz")
    for each in (agent, rb.load(tmp_path / "agent.npz")):
        assert list(each.actions) == ["banner", "free shipping"]
        assert each.best(YOUNG) == "free shipping"
        assert "coupon" not in {*each.act_many([YOUNG] * 500).actions, *str(each.policy()).split()}
        assert each.act(YOUNG, allowed=["coupon", "banner"]) == ("banner", 1.0)
        each.learn(YOUNG, "coupon", 1.0)
        each.learn_many([YOUNG] * 2, ["coupon", "banner"], [1, 0])
        assert each.steps == 10_001
    agent.add_action("coupon")
    assert agent.act(YOUNG, allowed=["coupon"]).action == "coupon"


def test_a_cost_acts_at_once(agent):
    agent.set_cost("coupon", 0.5)
    assert agent.best(YOUNG) == agent.policy().best(YOUNG) == "free shipping"
    assert np.mean(agent.act_many([YOUNG] * 500).actions == "coupon") < 0.05


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda agent: agent.remove_action("c"), "unknown action 'c'"),
        (lambda agent: agent.remove_action("a"), "only action"),
        (lambda agent: agent.set_cost("b", 1), "has been removed"),
        (lambda agent: agent.set_cost("a", np.nan), "finite"),
        (lambda agent: agent.act({}, allowed=["b"]), "allowed is empty"),
        (lambda agent: agent.forget(columns=["y"]), "unknown column 'y'"),
        (lambda agent: agent.study([{}], ["a"], [1], weights=[0]), "positive"),
        (lambda agent: agent.learn_many([{}], ["a"], [1], np.array([[False]])), "does not allow"),
        (lambda agent: agent.learn_many([{}], ["a"], [1], pd.DataFrame({"z": [True]})), "column"),
        (lambda agent: agent.learn_many([{}], ["a"], [1], pd.DataFrame({"a": ["y"]})), "or false"),
    ],
)
def test_mistakes_are_named(call, cause):
    agent = rb.RuleBandit(["a", "b"], seed=0)
    agent.remove_action("b")
    with pytest.raises(rb.InputError, match=cause):
        call(agent)


def test_forgetting_leaves_no_text_behind_and_keeps_the_rules(visitors, play, coins, tmp_path):
    table, agent = visitors(4000), rb.RuleBandit([0, 1], seed=0)
    table["email"] = [f"user{i}@example.org" for i in range(4000)]
    play(
        agent,
        table,
        coins(np.where(np.c_[table.device != "tablet", table.device == "tablet"], 0.8, 0.2)),
    )
    agent.forget(columns=["age"], before=100)
    agent.save(tmp_path / "agent.npz")
    content = (tmp_path / "agent.npz").read_bytes()
    assert (b"user99@" in content, b"user100@" in content, agent.steps) == (False, True, 4000)
    assert np.mean(agent.best_many(table) == (table.device == "tablet")) > 0.98
    agent.learn({"age": "now text"}, 0, 1)
    agent.forget(before=agent.steps)
    agent.learn_many(table.iloc[:50, :1], [0] * 50, [1] * 50)
    assert agent.steps == 4051


def test_weights_undo_a_lopsided_assignment(passes):
    """Action 1 is worse everywhere, but went mostly to a hidden group that buys more."""

    def trial(seed):
        random = np.random.default_rng(seed)
        keen = random.random(20_000) < 0.5
        chance = np.where(keen, 0.85, 0.15)
        taken = random.random(20_000) < chance
        rewards = random.random(20_000) < 0.2 + 0.4 * keen - 0.1 * taken
        agent, table = rb.RuleBandit([0, 1], seed), {"x": random.random(20_000)}
        agent.study(table, taken * 1, rewards, weights=1 / np.where(taken, chance, 1 - chance))
        return np.allclose(agent.expected(table).mean(0), [0.4, 0.3], atol=0.025)

    assert passes(trial) == 5


@pytest.mark.parametrize("world", ["rules", "curves"])
def test_another_state_version_is_refitted_to_within_a_hundredth(
    world, play, monkeypatch, tmp_path
):
    kept = []
    for seed in range(4):
        x = np.random.default_rng(seed).normal(size=(9000, 4))
        inside = (x**2).sum(1) < 3.36 if world == "curves" else (x[:, 0] > 0) & (x[:, 1] < 1)
        agent = rb.RuleBandit([0, 1], seed, costs={1: 0.01}, explore=0.01, window=3000)
        play(agent, x[:5000], np.c_[~inside, inside] * 1.0)
        stored = agent._to_stored()
        stored["evidence"]["seed"] = 99  # or the refit might simply repeat the run
        archive.write(tmp_path / "agent.npz", stored)
        with monkeypatch.context() as patch:
            patch.setattr(rb.RuleBandit, "_state_version", checkpoint.VERSION + 1)
            loaded = rb.load(tmp_path / "agent.npz")
        np.testing.assert_equal(loaded._to_stored()["evidence"], stored["evidence"])
        saved, refitted = (np.mean(a.best_many(x[5000:]) == inside[5000:]) for a in (agent, loaded))
        assert world == "rules" or loaded.state.experts.stacking.awake[1:].any()
        kept.append(refitted / saved)
    assert np.mean(kept) > 0.99


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("seed", [None, 0])
def test_forked_agents_differ_unless_seeded_and_never_wait_for_a_lock(seed):
    agent, fork = rb.RuleBandit(range(50), seed), multiprocessing.get_context("fork")
    agent.act({})
    held, done, answers = threading.Event(), threading.Event(), fork.Queue()

    def hold():
        with agent.lock:
            held.set()
            done.wait()

    def child():
        answers.put([agent.act({}).action for _ in range(20)])

    threading.Thread(target=hold).start()
    held.wait()
    try:
        for _ in range(2):
            fork.Process(target=child, daemon=True).start()
        assert (answers.get(timeout=30) == answers.get(timeout=30)) == (seed is not None)
    finally:
        done.set()


@pytest.mark.parametrize("how", ["one sorted table", "a long spell of adults"])
def test_a_ban_outlives_the_latest_offers(how, coins, passes):
    def trial(seed):
        random, agent = np.random.default_rng(seed), rb.RuleBandit(["tea", "beer"], seed)
        ages = np.r_[random.integers(12, 60, 8000), random.integers(18, 60, 52_000)]
        ages = np.sort(ages) if how == "one sorted table" else ages
        allowed, beer = np.c_[ages > 0, ages >= 18], (random.random(60_000) < 0.5) & (ages >= 18)
        rewards = coins(np.where(beer, 0.7, 0.3), seed)
        for part in np.split(np.arange(60_000), 1 if how == "one sorted table" else 120):
            taken = np.where(beer[part], "beer", "tea")
            agent.learn_many({"age": ages[part]}, taken, rewards[part], allowed[part])
        return list(agent.policy().apply({"age": [12, 17, 18, 50]})) == [
            "tea",
            "tea",
            "beer",
            "beer",
        ]

    assert passes(trial, 3) == 3
