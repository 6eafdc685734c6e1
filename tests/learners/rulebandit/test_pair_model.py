"""The parts that only candidates use, each against a direct calculation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import rulebandit as rb
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.drift.marks import is_marked, mark
from rulebandit.learners.rulebandit.model import crosses, effects, evidence, exposure
from rulebandit.learners.rulebandit.model.link import Link
from rulebandit.learners.rulebandit.model.rule_ensemble import difference_variance
from rulebandit.learners.rulebandit.search.curve import curve_precision
from rulebandit.learners.rulebandit.set_sample import SetSample
from rulebandit.tables.frames import as_table
from rulebandit.tables.pairs import PairSchema


def test_the_projected_covariance_gives_each_candidates_variance():
    random = np.random.default_rng(0)
    factors = np.array([[0, 0], [3, 0], [4, 0], [3, 3]])
    i, j = np.divmod(np.sort(random.choice(12, 10, replace=False)), 4)
    layout, root = crosses.Crosses(factors, i, j), random.normal(size=(10, 10))
    covariance, values = np.float32(root @ root.T), np.float32([1, 0.5, 0, -1, 2])
    v, inputs, projected = (np.zeros(shape, np.float32) for shape in (4, 10, (4, 4)))
    crosses.cross(layout, values, v, inputs)
    crosses.project(layout, covariance, values, np.zeros((4, 10), np.float32), projected)
    np.testing.assert_allclose(inputs, crosses.crossed(layout, values[None])[0])
    assert v @ projected @ v == pytest.approx(inputs @ covariance @ inputs, rel=1e-4)


def test_a_gaps_variance_is_that_of_the_difference_between_two_pairs():
    agent = rb.RuleBandit(seed=0)
    rb.simulate(agent, rb.worlds.News(), 1500, seed=0)
    rules = agent.state.rules
    held, other = np.random.default_rng(0).random((2, len(rules.tries))) < 0.5
    gap, scratch = np.append(0, 1.0 * held - other), np.zeros(len(held), np.int64)
    found = difference_variance(rules, held, other, scratch)
    assert found == pytest.approx(gap @ rules.covariance @ gap)
    alone, whole = np.append(1, held), difference_variance(rules, held, held[:0], scratch)
    assert whole == pytest.approx(alone @ rules.covariance @ alone)


@pytest.mark.parametrize("deviation", [0.0, 0.6])
def test_the_ids_spread_is_learned_and_their_effects_are_shrunk_by_it(deviation):
    random = np.random.default_rng(0)
    truth, keys = random.normal(0, deviation, 300), random.integers(0, 300, 30_000)
    y, zeros = 1.0 * (random.random(len(keys)) < expit(truth[keys])), np.zeros(len(keys))
    fitted = effects.new_effects(0, 1.0)
    for _ in range(3):
        fitted = effects.fit_effects(fitted, Link(), 1.0 * keys, zeros, y, zeros + 1)
    assert fitted.prior_variance**0.5 == pytest.approx(deviation, abs=0.13)
    errors = effects.effects_of(fitted, np.arange(300.0)) - truth
    assert errors.std() < (0.22 if deviation else 0.08)  # unshrunk, it would be 0.2 in both
    assert effects.effect_of(fitted, 12345.0) == (0.0, fitted.prior_variance, 0.0)
    assert effects.effect_of(fitted, np.nan) == (0.0, 0.0, np.inf)


def test_grouped_slopes_near_a_logistic_regression_and_an_idle_group_is_shrunk():
    random = np.random.default_rng(0)
    inputs = np.c_[np.ones(4000), random.normal(0, 0.5, (4000, 45))].astype(np.float32)
    y = 1.0 * (random.random(4000) < expit(inputs[:, 1:6] @ [1, -1, 1, -1, 1]))
    groups = np.stack([np.repeat([4, 0, 5], [1, 5, 40]), *np.zeros((2, 46), int)])
    (slopes,) = evidence.fit_grouped(Link(), inputs, groups, y, np.zeros(4000)).mean[:, 1:]
    (plain,) = LogisticRegression(C=1e6).fit(inputs[:, 1:], y).coef_
    np.testing.assert_allclose(slopes[:5], plain[:5], atol=0.08)
    assert slopes[5:].std() < 0.75 * plain[5:].std()


def test_a_curves_steps_are_the_more_alike_the_nearer_they_are():
    thresholds = np.array([5.0, 1, 2, 3, 4, 6])
    covariance = np.linalg.inv(curve_precision(thresholds, 1.0))
    assert np.all(np.diff(covariance[1, np.argsort(thresholds)]) < 0)
    assert covariance.min() > config.CURVE_SLOPE / 36


@given(st.floats(1e-6, 1e9), st.floats(-1e12, 1e12).filter(lambda r: r == 0 or abs(r) > 1e-200))
def test_a_reward_per_unit_survives_the_way_back_from_a_whole_reward(price, reward):
    paid, pair = exposure.Exposure(np.array([0]), 1.0), np.array([price])
    rate = exposure.per_unit(paid, pair, reward)
    assert exposure.per_unit(paid, pair, rate * price) == rate
    assert rate * price == pytest.approx(reward, rel=1e-11)


def test_an_exposure_is_taken_only_where_rewards_are_in_proportion_to_it():
    random = np.random.default_rng(0)
    pairs, sold = random.lognormal(3, 0.7, (200, 3)), random.random(200) < 0.3

    def taken(rewards, old=exposure.NO_EXPOSURE):
        return exposure.fit_exposure(old, [0, 1, 2], pairs, rewards).slots.tolist()

    assert taken(sold * 0.3 * pairs[:, 1]) == [1]
    assert taken(np.where(np.arange(200) == 7, -1, sold) * pairs[:, 1]) == [1]  # with a refund
    assert taken(sold * 1.0) == taken(sold * random.lognormal(3, 0.7, 200)) == []
    assert taken(sold * 1.0, exposure.Exposure(np.array([1]), 20.0)) == []


def test_a_mark_outlasts_a_new_column_and_goes_when_the_pair_leads():
    marks, pair = np.zeros(64, np.uint64), np.array([1.0, np.nan, 3.0])
    mark(marks, pair, True)
    assert is_marked(marks, np.append(pair, np.nan))
    assert not is_marked(marks, pair + 1)
    mark(marks, pair, False)
    assert not marks.any()


@pytest.mark.parametrize("batch", [1, 700])
def test_the_sample_of_sets_is_bounded_whole_and_even(batch, monkeypatch):
    monkeypatch.setattr(config, "SAMPLED_PAIRS", 2000)
    schema, sample, offered = PairSchema(), SetSample(), {"size": list(range(8))}
    sets = schema.encode_sets(as_table({"n": np.arange(3500)}), offered, lambda fields: None)
    for start in range(0, 3500, batch):
        sample.add(schema, sets.take(slice(start, start + batch)), 0, None)
    kept = sample.sampled(schema)
    assert 800 < len(kept.sets) <= 2000
    assert set(np.diff(kept.starts)) == {8}
    np.testing.assert_equal(kept.contexts[:, schema.slots["n"]], kept.sets)
    assert np.bincount(kept.sets // 875).min() > 0.2 * len(kept.sets)
    assert np.bincount(kept.sets % 2).min() > 0.4 * len(kept.sets)
