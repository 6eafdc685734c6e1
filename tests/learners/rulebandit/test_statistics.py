"""Exploration, the tails and the tests for drift, against SciPy, scikit-learn or a sum by hand."""

import numpy as np
import pytest
from scipy.special import expit, logit
from scipy.stats import bernoulli, norm
from sklearn.metrics import roc_auc_score
from statsmodels.stats.proportion import proportions_ztest

from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.drift import changepoint, order
from rulebandit.learners.rulebandit.drift.cusum import new_cusum, update_cusum
from rulebandit.learners.rulebandit.drift.eviction import evicted
from rulebandit.learners.rulebandit.drift.probe import new_probe, update_probe
from rulebandit.learners.rulebandit.drift.rise import no_rises, update_rises
from rulebandit.learners.rulebandit.exploration import (
    Exploration,
    Uncertainty,
    find_odds,
    leader_of,
    no_moments,
    spread_odds,
)
from rulebandit.learners.rulebandit.model.action_coding import coding_of
from rulebandit.learners.rulebandit.model.link import Link
from rulebandit.learners.rulebandit.model.tails import ANY, find_leaves, tail_mean
from rulebandit.learners.rulebandit.replay_buffer import new_rows
from rulebandit.learners.rulebandit.search.bitsets import bitsets_of, term_masks
from rulebandit.learners.rulebandit.search.gram import Design
from rulebandit.learners.rulebandit.search.splits import fit_splits
from rulebandit.learners.rulebandit.search.tail_trees import fit_tails
from rulebandit.learners.rulebandit.search.term_search import new_search
from rulebandit.tables.binning import binned, fit_binning
from rulebandit.tables.schema import Field

ALL = np.zeros(0, bool)


def binned_rows(x, actions, rewards):
    rows = new_rows(x[:, None] * 1.0, actions, rewards * 1.0, np.arange(len(x)), np.ones(len(x)))
    binning = fit_binning([Field("x", "number")], rows.contexts)
    bins = binned(binning, rows.contexts)
    return rows, fit_splits(binning, bins), bins


def odds_of(scores, variance, rules_fraction, **settings):
    odds, uncertainty = (
        np.zeros(2),
        Uncertainty(np.full(2, variance), np.zeros(2), np.full(2, 1e12)),
    )
    exploration = Exploration(no_moments(), **settings)
    find_odds(
        exploration, Link(), np.array(scores), np.zeros(2), 0, uncertainty, rules_fraction, odds
    )
    return odds[1]


def test_each_source_of_odds_follows_its_formula():
    better = norm.cdf(-2 * 0.3 / 0.5)
    assert odds_of([0, -0.3], 0.25, 0, sharpness=2.0, age=1e6) == pytest.approx(
        better / (1 - better)
    )
    assert odds_of([0, -0.5], 0, 1, age=10.0) == pytest.approx(1 / (1 + 4 * 10 * 0.5 / 2))
    assert odds_of([0, -0.5], 0, 0, age=10.0) == pytest.approx(1 / (1 + 80 * 10 * 0.5 / 2))
    assert odds_of([0, logit(0.2)], 0, 0, age=1e6, vigilance=0.0015) == pytest.approx(0.0015 / 0.3)
    near_ceiling = odds_of(logit([0.9, 0.2]), 0, 0, age=1e6, vigilance=0.0015, has_ceiling=True)
    assert near_ceiling == pytest.approx(0.0015 * 0.2**2 / 0.7)


def test_the_leader_earns_most_after_costs():
    random = np.random.default_rng(0)
    for scores, costs in zip(
        random.normal(size=(200, 4)), 9 * random.random((200, 4)), strict=True
    ):
        assert leader_of(Link(3, 10), scores, costs, ALL) == np.argmax(10 * expit(scores) - costs)


def test_an_even_share_goes_to_the_allowed_actions():
    odds = np.array([1, 5, 0.25])
    spread_odds(odds, np.array([True, False, True]), 0.1)
    assert odds / odds.sum() == pytest.approx([0.9 * 0.8 + 0.05, 0, 0.9 * 0.2 + 0.05])


def page(increments):
    """The CUSUM statistic is the walk's height above its lowest point so far."""
    walk = np.cumsum([0, *increments])
    return (walk - np.minimum.accumulate(walk))[1:]


def test_both_cusums_sum_log_likelihood_ratios():
    random, cusum, rises = np.random.default_rng(0), new_cusum(9.0), no_rises(1)
    y = random.random(300) < np.repeat([0.4, 0.15, 0.8], 100)
    falls, risen = [], []
    for each in y * 1.0:
        assert update_cusum(cusum, Link(), each, 0.4) == (cusum.statistic[0] > 9)
        update_rises(rises, Link(), 0, each, 0.4)
        falls.append(cusum.statistic[0])
        risen.append(rises.statistics[0])

    def ratios(shift):
        return bernoulli.logpmf(y, expit(logit(0.4) + shift)) - bernoulli.logpmf(y, 0.4)

    assert risen == pytest.approx(page(ratios(1.4)))
    # The fall's increments are right to second order, so within 0.002 a row.
    assert falls == pytest.approx(page(ratios(-0.5)), abs=0.002 * 300)
    assert max(falls) > 9


def test_a_probe_ends_where_a_z_test_first_passes():
    random, probe = np.random.default_rng(0), new_probe(10_000)
    greedy = random.random(5000) < 0.6
    y = random.random(5000) < np.where(greedy, 0.45, 0.35)
    end = next(i for i in range(5000) if update_probe(probe, Link(), y[i] * 1.0, greedy[i])) + 1

    def z(rows):
        sides = greedy[:rows], ~greedy[:rows]
        return proportions_ztest([y[:rows][s].sum() for s in sides], [s.sum() for s in sides])[0]

    assert z(end - 1) < config.PROBE_CLEAR_Z + 0.01 < z(end) + 0.02


def test_the_score_test_dates_a_swap_and_matches_a_two_sample_test():
    random = np.random.default_rng(0)
    actions, late = random.integers(2, size=4000), np.arange(4000) >= 4000 - int(4000 * 0.8**4)
    y = random.random(4000) < np.where(actions == late, 0.6, 0.4)
    rows, splits, bins = binned_rows(random.random(4000), actions, y)
    rows.fits[:] = np.array([y[actions == a].mean() for a in (0, 1)])[actions]
    rows.forecasts[:] = np.where(actions, 0.4, 0.6)
    bitsets, root = bitsets_of(rows, Link(), 2, splits, bins), new_search(np.zeros(1)).pool
    masks, coding = term_masks(bitsets, splits, root.terms), coding_of(root.scopes, root.actions, 2)
    start, z = changepoint._score_test(rows, Link(), Design(bitsets, masks, coding))
    sides = [[(actions == a) & late, (actions == a) & ~late] for a in (0, 1)]
    tests = [proportions_ztest([y[s].sum() for s in two], [s.sum() for s in two]) for two in sides]
    assert start == late.argmax()
    assert z == pytest.approx(np.mean([abs(test[0]) for test in tests]), rel=0.1)


def test_separation_is_the_area_under_the_roc_curve():
    random = np.random.default_rng(0)
    before, after = random.integers([9, 4], size=(300, 2)), random.integers([3, 5], size=(80, 2))
    area = roc_auc_score(np.arange(380) < 300, np.r_[before[:, 0], after[:, 0]])
    assert order._separation(before, after) == pytest.approx(area)


def test_eviction_spares_the_latest_old_rows_of_the_worse_action():
    actions = (np.arange(200) % 4 == 0) * 1
    rows = binned_rows(np.zeros(200), actions, np.zeros(200))[0]
    rules = new_search(np.zeros(1)).prior_ensemble(2)
    rules.mean[0] = 1
    oldest, spared = evicted(rows, rules, Link(), np.zeros(2), 100)
    assert (oldest, spared.tolist()) == (125, list(range(48, 125, 4)))


def test_the_tails_leaves_are_plain_means():
    x, actions = np.arange(4000) % 5, np.arange(4000) % 2
    rewards = np.zeros(4000)
    rewards[np.flatnonzero((x == 4) & (actions == 1))[:40]] = 101
    rewards[[0, 1, 2]] = -50, -50, -1e9  # the last is cut to the second largest
    rows, splits, bins = binned_rows(x, actions, rewards)
    tails = fit_tails(rows, Link(), splits, bins, 2)

    def means(value):
        leaves = np.full((2, 2), ANY)
        find_leaves(tails, np.array([value]), np.zeros(len(tails.actions), int), leaves)
        return [tail_mean(tails, leaves, action, 0.0) for action in (0, 1)]

    losses = -150 / 4000
    assert means(4.0) == pytest.approx([losses, losses + 40 * 100 / 400])
    assert means(1.0) == pytest.approx([losses, losses])
