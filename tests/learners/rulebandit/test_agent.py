import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rulebandit as rb
from rulebandit import worlds
from rulebandit.learners.rulebandit import refit


def stored(agent, path):
    agent.save(path)
    with np.load(path) as arrays:
        return {name: arrays[name].tobytes() for name in arrays}


def test_explain_names_the_terms_behind_each_expected_reward(visitors, play, coins):
    table, agent = visitors(4000), rb.RuleBandit(["a", "b"], seed=0)
    play(
        agent, table, coins(np.c_[np.full(4000, 0.4), np.where(table.device == "mobile", 0.8, 0.1)])
    )
    visitor = {"device": "mobile", "age": 30, "spend": 50, "member": False}
    explanation = agent.explain(visitor)
    assert list(explanation) == ["b", "a"]
    assert explanation["b"].reward == pytest.approx(0.8, abs=0.05)
    assert explanation["b"].reward == agent.expected([visitor])[0, 1]
    term, effect = next(iter(explanation["b"].terms.items()))
    assert term == "device = mobile"
    assert effect > 0.3
    assert "device = mobile" in str(explanation)


def test_a_new_agent_answers_every_call():
    agent = rb.RuleBandit(["a", "b"], seed=0)
    agent.add_action("c")
    assert agent.act({}).probability == pytest.approx(1 / 3)
    assert list(agent.explain({"x": 1})) == ["a", "b", "c"]
    assert agent.policy().rules == []


def test_memory_is_bounded_by_the_window(tmp_path):
    agent, sizes = rb.RuleBandit([0, 1], seed=0, window=1000), []
    for seed in range(2):
        rb.simulate(agent, worlds.kaelbling(3), 3000 + 27_000 * seed, seed)
        sizes.append(agent.state.buffer.room.size)
    assert agent.steps == 33_000
    assert max(sizes) < 2000


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda agent: agent.learn({"x": "text", "new": 1}, "a", 1), "column 'x' changed type"),
        (lambda agent: agent.learn({"new": "text"}, "aa", 1), "unknown action 'aa'"),
        (lambda agent: agent.learn_many([{"new": 1}] * 2, ["a", "b"], [1, np.nan]), "finite"),
        (lambda agent: agent.add_action("a"), "listed twice"),
        (lambda agent: agent.add_action("c", cost=np.inf), "cost"),
        (lambda agent: agent.study([{"x": 1}], ["a"], [1]), "new agent"),
    ],
)
def test_bad_input_leaves_the_agent_as_it_was(call, cause, tmp_path):
    agent = rb.RuleBandit(["a", "b"], seed=0)
    agent.learn_many({"x": np.arange(50) % 5}, ["a", "b"] * 25, np.arange(50) % 3)
    before = stored(agent, tmp_path / "agent.npz")
    with pytest.raises(rb.InputError, match=cause):
        call(agent)
    assert stored(agent, tmp_path / "agent.npz") == before


def test_an_interrupted_search_loses_no_reward(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    agent = rb.RuleBandit(["a", "b"], seed=0, window=100)
    for step in range(400):
        with monkeypatch.context() as patch:
            if step % 50 > 10:
                patch.setattr(refit, "refit_experts", interrupt)
            try:
                agent.learn({"x": step % 2}, "ab"[step // 2 % 2], step % 2 == step // 2 % 2)
            except KeyboardInterrupt:
                continue
    assert agent.steps == 400
    assert [agent.best({"x": x}) for x in (0, 1)] == ["a", "b"]


def test_rules_outlive_the_rows_that_taught_them(passes):
    def trial(seed):
        agent, world = rb.RuleBandit([0, 1], seed, window=2000), worlds.Multiplexer(11)
        return (
            rb.simulate(agent, world, 30_000, seed).regrets[2000:].mean() < 0.003
            and len(agent.policy().rules) == 8
        )

    assert passes(trial) >= 4


def test_a_sudden_wide_context_cannot_blow_up_the_window():
    agent = rb.RuleBandit([0, 1], seed=0)
    rb.simulate(agent, worlds.kaelbling(2), 30_000, 0)
    for _ in range(2):
        agent.learn(dict.fromkeys(map(str, range(3000)), 1), 0, 1)
        agent.upkeep()
    assert agent.state.buffer.room.contexts.size < 30e6
    assert agent.best([True, False, True]) == 1


def test_an_agent_that_studied_a_log_carries_on(visitors, play, coins, passes):
    def trial(seed):
        table, agent = visitors(6000, seed), rb.RuleBandit([0, 1], seed)
        rewards = coins(np.c_[np.full(6000, 0.3), np.where(table.spend >= 80, 0.6, 0.1)], seed)
        actions = np.random.default_rng([2, seed]).integers(2, size=4000)
        agent.study(table[:4000], actions, rewards[np.arange(4000), actions])
        return [rule.when for rule in agent.policy().rules] in (
            ["spend >= 80"],
            ["spend < 80"],
        ) and np.mean(play(agent, table[4000:], rewards[4000:]) == (table.spend[4000:] >= 80)) > 0.9

    assert passes(trial) >= 4


cells = {
    "number": st.floats() | st.integers(-3, 3),
    "text": st.sampled_from(["", "a", "b", "c"]),
    "flag": st.booleans() | st.none(),
    "day": st.dates(),
}
rewards = st.sampled_from([0.0, 1.0]) | st.floats(-1e100, 1e100)
steps = st.tuples(st.fixed_dictionaries({}, optional=cells), st.integers(0, 5), rewards)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(steps, min_size=1, max_size=30), st.integers(1, 4), st.integers(1, 15))
@pytest.mark.filterwarnings("error")
def test_any_stream_keeps_probabilities_and_expectations_sound(stream, actions, repeats):
    agent = rb.RuleBandit(range(actions), seed=0)
    for context, action, reward in stream * repeats:
        assert 0 < agent.act(context).probability <= 1
        agent.learn(context, action % actions, reward)
    contexts = [context for context, _, _ in stream]
    assert np.isfinite(agent.expected(contexts)).all()
    assert set(agent.policy().apply(contexts)) <= set(agent.actions)
