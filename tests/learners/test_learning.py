"""What the papers' learners can learn, and which parameters they refuse."""

import inspect
import math
from datetime import datetime
from functools import partial

import numpy as np
import pandas as pd
import pytest

import rulebandit as rb
from rulebandit.learners.registry import LEARNERS, named
from rulebandit.worlds import Deal, DealtWorld
from rulebandit.worlds.boolean import bit_table


def late_regret(agent, world, steps, seed=0):
    return rb.simulate(agent, world, steps, seed=seed).regrets[-steps // 5 :].mean()


class Takings(DealtWorld):
    """The right action, which is 1 where i0 and i1 hold, earns 5 more than the other."""

    actions = rb.worlds.Expression("i0").actions

    def __init__(self, noise):
        self.noise = noise

    def deal(self, rows, random):
        bits = random.random((3, rows)) < 0.5
        means = -100 + 5 * np.eye(2)[1 * (bits[0] & bits[1])]
        return Deal(
            bit_table(bits),
            means,
            means + 3 * getattr(random, f"standard_{self.noise}")(means.shape),
        )


@pytest.mark.parametrize("kind", [rb.IE, rb.IEKDNF])
@pytest.mark.parametrize(
    ("statistics", "noise"),
    [("auto", "normal"), ("normal", "normal"), ("nonparametric", "cauchy")],
)
def test_real_rewards(kind, statistics, noise):
    world, settings = Takings(noise), {"min_trials": 30} if kind is rb.IEKDNF else {}
    agents = [kind([0, 1], seed, statistics=statistics, **settings) for seed in range(10)]
    regrets = [late_regret(agent, world, 3000, seed) for seed, agent in enumerate(agents)]
    assert np.mean(regrets) < 0.5  # choosing at random loses 2.5


@pytest.mark.parametrize("kind", [rb.IE, rb.IEKDNF])
def test_decay_recovers_from_a_switch_where_the_plain_learner_does_not(kind):
    before = rb.worlds.Expression("i0 and i1", chances=(0.6, 0.2, 0.2, 0.6))
    after = rb.worlds.Expression("i0 and i1", chances=(0.6, 0.9, 0.9, 0.6))
    world = rb.worlds.Switching(before, 10_000, after)  # only the abandoned actions improve
    plain, decaying = (
        np.mean([late_regret(kind([0, 1], s, decay=decay), world, 20_000, s) for s in range(10)])
        for decay in (0, 0.005)
    )
    assert plain > 0.15
    assert decaying < 0.1


def test_iekdnf_finds_a_three_literal_formula():
    agent = rb.IEKDNF([0, 1], seed=0, k=3, z_test=4)
    rb.simulate(agent, rb.worlds.Expression("i0 and i1 and i2", bits=4), 3000, seed=0)
    assert repr(agent.policy().rules) == "[i0 and i1 and i2 -> 1]"


@pytest.mark.parametrize("kind", [rb.LARC, rb.LARCKDNF, rb.BPRC])
def test_default_rates_stay_stable_over_many_bits(kind):
    assert late_regret(kind([0, 1], seed=0), rb.worlds.Expression("i7", bits=60), 5000) < 0.05


def test_an_unstable_rate_is_refused_once_the_terms_are_known():
    with pytest.raises(rb.InputError, match=r"beta must be under 0.0444 when 45 terms"):
        rb.LARCKDNF([0, 1], beta=0.1).act([True] * 10)


@pytest.mark.parametrize("kind", [rb.LARC, rb.BPRC])
def test_huge_rewards_leave_probabilities_sound(kind):
    agent, bits = kind([0, 1], seed=0), np.random.default_rng(0).random((500, 4)) < 0.5
    agent.learn_many(bits, bits[:, 0] * 1, np.where(bits[:, 1], 1e100, -1e100))
    chances = agent.act_many(bits).probabilities
    assert np.all((chances > 0) & (chances <= 1))


def test_crbp_with_other_widths_and_a_reward_function():
    def reward(bits, output, random):
        return output == (bits[0] and bits[1], bits[2] != bits[3])

    world = rb.worlds.Function(rb.Bits(2), lambda random: (random.random(4) < 0.5).tolist(), reward)
    run = rb.simulate(rb.CRBP(world.actions, seed=0), world, 15_000, seed=0)
    assert run.rewards[-1000:].mean() > 0.99


def test_a_cascade_of_rule_bandits_or_of_any_kind():
    world = rb.worlds.Function(
        rb.Bits(2),
        lambda random: {"n": "abcd"[random.integers(4)]},
        lambda context, bits, random: "abcd"[bits[0] + 2 * bits[1]] == context["n"],
    )
    for name in ("cascade:rulebandit", "Cascade:IE"):
        agent = named(name)(world.actions, 0)
        assert rb.simulate(agent, world, 1500, seed=0).rewards[-300:].mean() > 0.9


def test_only_temporal_difference_solves_the_corridor():
    world = rb.worlds.Corridor(8)
    for seed in range(3):
        agent = rb.TemporalDifference(world.actions, seed)
        rb.simulate(agent, world, 5000)
        assert {agent.best({"cell": cell}) for cell in "0123456"} == {"right"}
    with_module, without = (
        rb.simulate(make(world.actions, 0), world, 5000).rewards[-1000:].mean()
        for make in (partial(rb.TemporalDifference, learner=rb.LARC, rate=0.1), rb.IE)
    )
    assert with_module > 0.9 / 7 > 2 * without


def test_temporal_difference_solves_frozen_lake():
    world = rb.worlds.Gym("FrozenLake-v1")
    agent = rb.TemporalDifference(world.actions, seed=0)
    rb.simulate(agent, world, 100_000, seed=0)
    moves = pytest.importorskip("gymnasium").make("FrozenLake-v1").unwrapped.P
    outcomes = [moves[state][agent.best({"state": str(state)})] for state in range(16)]
    wins = np.zeros(16)
    for _ in range(100):  # the exact chance of winning within the time limit
        wins = [sum(p * (r if end else wins[to]) for p, to, r, end in row) for row in outcomes]
    assert wins[0] >= 0.70  # Gymnasium's threshold for "solved"


def parameters():
    for name, kind in LEARNERS.items():
        for parameter in list(inspect.signature(kind).parameters)[1:]:
            if name != "rulebandit" and parameter != "shortcuts":
                yield kind, parameter


@pytest.mark.parametrize(("kind", "parameter"), list(parameters()))
def test_a_parameter_out_of_range_is_refused_by_name(kind, parameter):
    for value in (math.nan, math.inf, "much", *([] if parameter == "success_above" else [-1])):
        with pytest.raises(rb.InputError, match=parameter):
            kind([0, 1], **{parameter: value})


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: rb.IE(rb.Bits(20)), "wrap it in a Cascade"),
        (lambda: rb.IEKDNF([0, 1], decay=0.1), "decay must be under"),
        (lambda: rb.IE([0, 1], statistics="bernoulli").learn({}, 0, 2), "from 0 to 1"),
        (lambda: rb.Cascade([0, 1], learner=rb.IE([0, 1])), "must be a class"),
        (lambda: rb.Cascade([0, 1], learner=lambda *_: rb.IE(["a", "c"])), "a new learner"),
        (lambda: rb.Valiant([0, 1]).fit([[True]], [0, 1]), "1 rows and 2 labels"),
        (lambda: rb.IE(range(10**15)), "number of actions"),
        (lambda: rb.IE([0, 1], z=10**400), "z must be"),
        (lambda: rb.IE([0, 1]).act(pd.DataFrame({"x": [1]})), "use act_many"),
        (lambda: rb.IE([0, 1]).act(np.array(3.0)), "a context is one row"),
        (lambda: rb.IE([0, 1]).act([datetime.fromisoformat("0001-01-01T00+05")]), "out of range"),
        (lambda: rb.IE([0, 1]).learn_many([{}, {}], [0, 0], [[1], [1, 2]]), "reward must be"),
        (lambda: named("cascade:lark"), "did you mean 'larc'"),
    ],
)
def test_mistakes_name_their_cure(make, message):
    with pytest.raises(rb.InputError, match=message):
        make()


@pytest.mark.parametrize("name", [name for name in LEARNERS if name != "rulebandit"])
def test_odd_but_valid_input(name):
    actions = ["a", "b", "c"] if name == "cascade" else ["only"]  # each width is compiled anew
    agent = named(name)(actions, 0)
    odd = [{}, {"n": math.inf}, {"n": -0.0, "b": None}, {"n": -1e308, "b": True}, {"t": "x" * 5000}]
    for context in odd * 20:
        action, probability = agent.act(context)
        assert 0 < probability <= 1
        agent.learn(context, action, 1)
    if hasattr(agent, "policy"):
        assert agent.policy().apply(odd).tolist() == agent.best_many(odd).tolist()


def test_a_refusal_by_one_member_changes_none():
    agent = rb.Cascade(rb.Bits(3), seed=0, learner=partial(rb.LARCKDNF, beta=0.1))
    with pytest.raises(rb.InputError, match="beta"):
        agent.act([True] * 5)  # only the last member, with 7 bits, has 20 terms or more
    assert [member.state.inputs.literals.size for member in agent.members] == [0, 2, 4]
