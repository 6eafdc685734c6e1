"""The search's compiled sums, against the same worked out plainly."""

import itertools

import numpy as np
import pytest
from rulebandit.learners.rulebandit.link import RewardScale
from rulebandit.learners.rulebandit.regress import Design, Sums, sums_of
from rulebandit.learners.rulebandit.sample import posterior
from rulebandit.learners.rulebandit.sheet import rows_of, sheet_of
from rulebandit.learners.rulebandit.splits import MAX_LENGTH, as_span, splits_of
from rulebandit.learners.rulebandit.terms import Terms, score_terms, update_terms
from rulebandit.learners.rulebandit.window import window_of

from rulebandit.core.rng import new_rng
from rulebandit.tables.binning import binned, grid_of
from rulebandit.tables.schema import Field


@pytest.mark.parametrize("seed", range(5))
def test_bitset_sums_match_a_dense_regression(seed):
    random = np.random.default_rng(seed)
    rows = np.c_[
        random.normal(size=700), random.integers(4, size=700), random.integers(2, size=700)
    ]
    rows[random.random(rows.shape) < 0.1] = np.nan
    grid = grid_of([Field("x", "number"), Field("c", "text"), Field("b", "boolean")], rows, 6)
    splits = splits_of(grid, binned(grid, rows))
    window = window_of(rows, random.integers(3, size=700), random.integers(2, size=700) * 1.0)
    window.fits[:] = random.uniform(0.01, 0.99, 700)
    sheet = sheet_of(window, RewardScale(), 3, splits, binned(grid, rows))
    terms = np.full((30, MAX_LENGTH), -1)
    terms[:, :2] = random.integers(len(splits.spans), size=(30, 2))
    design = Design(
        rows_of(sheet, splits, terms), random.integers(3, size=30), random.normal(size=(30, 2))
    )

    holds = np.array([[as_span(splits.spans[k]).holds(rows) for k in t[:2]] for t in terms]).all(1)
    x = holds * (
        design.reach[:, :1] * (design.actions[:, None] == window.actions) + design.reach[:, 1:]
    )
    weights, taken = sheet.weights[sheet.places // 64], np.eye(3)[window.actions]
    targets = weights * np.log(window.fits / (1 - window.fits)) + window.rewards - window.fits
    sums = sums_of(sheet, design)
    assert sums.gram[:-1, :-1] == pytest.approx((x * weights) @ x.T)
    assert sums.gram[-1, :-1] == pytest.approx(x @ targets)
    assert sums.with_bases == pytest.approx(np.r_[x * weights, [targets]] @ taken)
    assert np.array_equal(sums.tries, holds @ taken)


def test_sampled_beliefs_match_an_enumeration_of_all_models():
    random = np.random.default_rng(0)
    x = np.c_[np.ones(60), random.random((60, 4)) < 0.5]
    x[:, 2] = np.where(random.random(60) < 0.8, x[:, 1], x[:, 2])
    both = np.c_[x, 0.8 * x[:, 1] + random.normal(size=60)]
    odds, exact, mean, total = np.array([0, -1, -0.5, 0, -2.0]), np.zeros(5), np.zeros(6), 0
    for flags in itertools.product([False, True], repeat=4):
        inside = np.array([True, *flags])
        columns = np.c_[np.ones(60), x[:, inside]]
        precision, pull = columns.T @ columns + np.eye(1 + inside.sum()), columns.T @ both[:, -1]
        weights = np.linalg.solve(precision, pull)
        chance = np.exp(odds[inside].sum() + pull @ weights / 2) / np.linalg.det(precision) ** 0.5
        exact, total = exact + chance * inside, total + chance
        mean[np.r_[True, inside]] += chance * weights
    sums = Sums(both.T @ both, both.sum(0)[:, None], np.zeros((5, 1)))
    found = posterior(sums, np.ones(5), 1.0, odds, np.array([1, 0, 0, 0, 0]), 20_000, new_rng(0))
    assert found.beliefs == pytest.approx(exact / total, abs=0.03)
    assert found.mean == pytest.approx(mean / total, abs=0.03)


def test_one_update_by_hand():
    """Two bases and one term of action 0, all N(0, 1). A success for action 0 has p = 1/2, so the
    weight is 1/4 and the score's variance 2: each of its two weights moves (1/2) / (1 + 2/4)."""
    terms = Terms(
        spans=np.array([[0, 1.0, 1.0, 0]]), ends=np.array([0, 1]), actions=np.array([0]),
        reach=np.array([[1.0, 0]]), mean=np.zeros(3), covariance=np.eye(3), tries=np.zeros((1, 2)),
        holding=np.zeros(1, int), held=np.zeros(1, int), gain=np.zeros(3),
    )  # fmt: skip
    score_terms(terms, np.array([1.0]), np.zeros(2))
    assert update_terms(terms, RewardScale(), 0, 1.0, 0.0) == pytest.approx(2 / 3)
    assert terms.mean == pytest.approx([1 / 3, 0, 1 / 3])
    assert terms.covariance[0] == pytest.approx([5 / 6, 0, -1 / 6])
