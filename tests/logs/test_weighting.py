"""Logs whose propensities depend on something that the context leaves out."""

import numpy as np
import pytest

import rulebandit as rb
from rulebandit.logs.estimation.weighting import stabilised_weights
from rulebandit.logs.reading.log import Log
from rulebandit.logs.reading.opening import opened
from rulebandit.logs.reading.roles import Roles
from rulebandit.logs.spaces.named import NamedSpace

SEEDS = range(5)


def mailing(seed, lean, north_buys=0.3, rows=8000):
    """Simulated: a call helps the young by 0.1 and puts the old off as much, in either region."""
    rng = np.random.default_rng(seed)
    age, north = rng.integers(20, 70, rows), rng.random(rows) < 0.5
    chance = lean(age, north)
    call = rng.random(rows) < chance
    means = 0.2 + north_buys * north + call * np.where(age < 45, 0.1, -0.1)
    return {
        "age": age,
        "action": np.where(call, "call", "wait"),
        "p": np.where(call, chance, 1 - chance),
        "reward": 1.0 * (rng.random(rows) < means),
    }


def by_region(age, north):
    return np.where(north, 0.85, 0.15)


def by_region_and_age(age, north):
    """Its confounding cancels out over the whole log."""
    return np.where(north == (age >= 45), 0.85, 0.15)


def weights(log):
    with opened(log, Roles(["age"], "action", "reward", "p")) as found:
        return stabilised_weights(NamedSpace(Log(*found), {}), log["p"])


@pytest.mark.parametrize("lean", [by_region, by_region_and_age])
def test_the_rules_and_the_agent_are_not_confounded(lean):
    effects = []
    for seed in SEEDS:
        result = rb.learn_from_log(mailing(seed, lean), "age", propensity="p")
        assert result.policy.apply({"age": [30, 60]}).tolist() == ["call", "wait"]
        effects.append(result.agent.expected({"age": [30, 60]}) @ [1, -1])
    assert np.mean(effects, axis=0) == pytest.approx([0.1, -0.1], abs=0.03)


def test_the_weights_by_hand():
    log = mailing(0, by_region)
    geometric_mean = 0.85**0.85 * 0.15**0.15
    assert weights(log) == pytest.approx(geometric_mean / log["p"], rel=0.05)


def test_no_precision_is_spent_where_the_weights_would_mend_nothing():
    for seed in SEEDS:
        assert weights(mailing(seed, lambda age, north: np.where(age < 30, 0.9, 0.2))) is None
    assert sum(weights(mailing(seed, by_region, 0)) is None for seed in range(20)) >= 18
