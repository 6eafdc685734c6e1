"""Each stage of the search, against the same worked out plainly."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from rulebandit.core.rng import new_rng
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.model.action_coding import OWN, SHARED, VERSUS, coding_of
from rulebandit.learners.rulebandit.model.link import Link
from rulebandit.learners.rulebandit.replay_buffer import new_rows
from rulebandit.learners.rulebandit.search.bitsets import bitsets_of, popcount, term_masks
from rulebandit.learners.rulebandit.search.gram import Design, Gram, gram_of, set_fits
from rulebandit.learners.rulebandit.search.pool import blank_pool, distinct, joined, root_pool
from rulebandit.learners.rulebandit.search.prior import fit_prior, prior_log_odds
from rulebandit.learners.rulebandit.search.proposals import propose
from rulebandit.learners.rulebandit.search.spike_slab import sample_posterior
from rulebandit.learners.rulebandit.search.split_gain import find_split_gains, new_split_gains
from rulebandit.learners.rulebandit.search.splits import NONE, fit_splits
from rulebandit.rules.literals import as_literals, at_least, equal, holds
from rulebandit.tables.binning import binned, fit_binning
from rulebandit.tables.schema import Field

FIELDS = [Field("x", "number"), Field("c", "text"), Field("b", "boolean")]
SIZE, ACTIONS = 700, 3


class Problem:
    """Simulated rows with blanks, and their bitsets."""

    def __init__(self, seed, weighted=False, fits=None):
        self.random = random = np.random.default_rng(seed)
        x = np.c_[random.normal(size=SIZE), random.integers((4, 2), size=(SIZE, 2))]
        x[random.random(x.shape) < 0.1] = np.nan
        actions = random.integers(ACTIONS, size=SIZE)
        chances = np.where((x[:, 1] == 2) & (x[:, 2] == 1) & (actions == 1), 0.95, 0.2)
        weights = random.choice([0.2, 1, 3], SIZE) if weighted else np.ones(SIZE)
        rewards = (random.random(SIZE) < chances) * 1.0
        self.rows = new_rows(x, actions, rewards, np.arange(SIZE), weights)
        self.rows.fits[:] = random.uniform(0.01, 0.99, SIZE) if fits is None else fits
        binning = fit_binning(FIELDS, x, 6)
        self.bins = binned(binning, x)
        self.splits = fit_splits(binning, self.bins)
        self.literals = as_literals(self.splits.literals)
        self.prior = fit_prior(self.splits, root_pool(), ACTIONS, 1.0, 0.5, 0.72)

    def bitsets(self):
        return bitsets_of(self.rows, Link(), ACTIONS, self.splits, self.bins)

    def holding(self, term):
        each = [self.literals[number] for number in term if number != NONE]
        return np.all([np.ones(SIZE), *(holds(c, self.rows.contexts[:, c.slot]) for c in each)], 0)

    def codes(self, scope, action):
        own = self.rows.actions == action
        return {OWN: own * 1.0, VERSUS: np.where(own, 1, -0.5), SHARED: np.ones(SIZE)}[scope]

    def pool(self, *terms):
        pool = blank_pool(len(terms))
        for row, term in zip(pool.terms, terms, strict=True):
            row[: len(term)] = [self.literals.index(literal) for literal in term]
        return joined(root_pool(), pool)

    def design(self, bitsets, pool):
        masks = term_masks(bitsets, self.splits, pool.terms)
        each = zip(pool.terms, pool.scopes, pool.actions, strict=True)
        dense = np.array([self.holding(term) * self.codes(s, a) for term, s, a in each])
        return Design(bitsets, masks, coding_of(pool.scopes, pool.actions, ACTIONS)), dense


@settings(max_examples=50, derandomize=True)
@given(st.integers(0, 2**64 - 1))
def test_popcount(word):
    assert popcount(np.uint64(word)) == word.bit_count()


@pytest.mark.parametrize("seed", range(4))
def test_bitset_sums_match_a_dense_regression(seed):
    problem, pool = Problem(seed, weighted=seed % 2), blank_pool(30)
    rows, bitsets, random = problem.rows, problem.bitsets(), problem.random
    pool.terms[:, :2] = random.integers(len(problem.literals), size=(30, 2))
    pool.scopes[:], pool.actions[:] = random.integers(3, size=(2, 30))
    design, x = problem.design(bitsets, pool)

    h, taken = bitsets.curvatures[bitsets.places // 64], np.eye(ACTIONS)[rows.actions]
    targets = h * logit(rows.fits) + rows.weights * (rows.rewards - rows.fits)
    gram = gram_of(design)
    assert gram.terms[:-1, :-1] == pytest.approx((x * h) @ x.T)
    assert gram.terms[-1, :-1] == pytest.approx(x @ targets)
    assert gram.bases == pytest.approx(np.r_[x * h, [targets]] @ taken)
    assert np.array_equal(gram.tries, np.array(list(map(problem.holding, pool.terms))) @ taken)

    mean = random.normal(size=ACTIONS + 30)
    set_fits(design, mean, Link(), rows.fits)
    assert rows.fits == pytest.approx(expit(taken @ mean[:ACTIONS] + mean[ACTIONS:] @ x))


@pytest.mark.parametrize("weighted", [False, True])
def test_repeated_steps_reach_scikit_learns_logistic_regression(weighted):
    problem = Problem(0, weighted, fits=0.3)
    pool = problem.pool([equal(1, 2), at_least(2, 1)], [equal(1, 0)], [at_least(2, 1)])
    pool.scopes[1:], pool.actions[1:] = [OWN, VERSUS, SHARED], [1, 2, 0]
    rows, certain, ones = problem.rows, np.full(4, 1e3), np.ones(4, np.int64)
    for _ in range(30):
        design, x = problem.design(problem.bitsets(), pool)
        found = sample_posterior(gram_of(design), np.ones(4), 1.0, certain, ones, 1, new_rng(0))
        set_fits(design, found.mean, Link(), rows.fits)
    reference = LogisticRegression(fit_intercept=False, tol=1e-10)
    reference.fit(np.c_[np.eye(ACTIONS)[rows.actions], x.T], rows.rewards, rows.weights)
    assert found.mean == pytest.approx(reference.coef_[0], abs=1e-4)


@pytest.mark.parametrize("parent", [[], [at_least(2, 1)]])
def test_split_gains_match_the_formula(parent):
    problem = Problem(1)
    bitsets, prior, term = problem.bitsets(), problem.prior, problem.pool(parent).terms[1]
    gains = new_split_gains(len(problem.splits.columns))
    find_split_gains(bitsets, problem.splits, prior, term, gains)

    words = bitsets.places // 64
    cells = np.eye(ACTIONS)[problem.rows.actions].T * problem.holding(term)
    g, h = cells * bitsets.gradients[words], cells * bitsets.curvatures[words]
    for split in np.flatnonzero(gains.merits > -1e8):
        yes = problem.holding([2 * split])
        part = h @ yes / h.sum(1)
        big_g, big_h = g @ yes - part * g.sum(1), h @ yes * (1 - part)
        action = np.argmax(big_g**2 / (big_h + 0.5))
        codes = np.array([np.eye(3)[action], 1.5 * np.eye(3)[action] - 0.5, np.ones(3)])
        merits = (codes @ big_g) ** 2 / (2 * (codes**2 @ big_h + 0.5)) + prior.scope_log_odds
        best = merits.max() - prior.split_costs[split]
        assert gains.merits[split] == pytest.approx(best, abs=1e-4)
        assert (gains.actions[split], gains.scopes[split]) == (action, merits.argmax())
    assert np.mean(gains.merits > -1e8) > 0.8


def test_prior_log_odds_by_hand():
    """With no terms yet, each of 3 columns has the chance 1/3 and each scope 1/3. The text column
    offers 4 categories and "missing"; the boolean one a threshold and "missing"."""
    problem = Problem(0)
    pool = problem.pool([equal(1, 2)], [equal(1, 2), at_least(2, 1)])
    text, flag = math.log(2 * 5 * 3), math.log(2 * 2 * 3)
    shape = math.log(1 / 3 / ACTIONS) + math.log(config.PRIOR_TERMS_PER_LENGTH)
    expected = [shape - text, shape - 0.72 * (text + flag - math.log(2))]
    assert prior_log_odds(problem.prior, problem.splits, pool)[1:] == pytest.approx(
        expected, abs=1e-4
    )


def test_a_column_in_use_is_likelier_to_be_used_again():
    problem = Problem(0)
    model = problem.pool([equal(1, 0)], [equal(1, 1)])._replace(inclusion=np.ones(3))
    used = fit_prior(problem.splits, model, ACTIONS, 1.0, 0.5, 0.72)
    pool = problem.pool([equal(1, 2)], [at_least(2, 1)])
    before, after = (prior_log_odds(p, problem.splits, pool)[1:] for p in (problem.prior, used))
    assert (after - before) @ [1, -1] == pytest.approx(math.log(8 / 6), abs=1e-4)


def test_the_planted_conjunction_is_proposed():
    found = 0
    for seed in range(10):
        problem = Problem(seed, fits=0.25)
        pool = propose(
            problem.bitsets(), problem.splits, root_pool(), problem.prior, 1.0, new_rng(seed)
        )
        planted = problem.holding(problem.pool([equal(1, 2), at_least(2, 1)]).terms[1])
        same = [np.array_equal(problem.holding(term), planted) for term in pool.terms]
        found += np.any(same & (pool.actions == 1) & (pool.scopes != SHARED))
    assert found >= 8


def test_twins_give_way_to_the_shortest_which_inherits_their_place():
    problem = Problem(0)
    pool = problem.pool([equal(1, 2), equal(1, 0, True)], [equal(1, 2)], [equal(1, 3)])
    pool.sampled[1] = 1
    masks = term_masks(problem.bitsets(), problem.splits, pool.terms)
    kept, places = distinct(pool, masks, np.zeros(4), ACTIONS)
    assert (places.tolist(), kept.sampled.tolist()) == ([0, 2, 3], [1, 1, 0])


def test_the_sampler_matches_an_enumeration_of_all_models():
    random = np.random.default_rng(0)
    x = np.c_[np.ones(60), random.random((60, 4)) < 0.5]
    x[:, 2] = np.where(random.random(60) < 0.8, x[:, 1], x[:, 2])
    both = np.c_[x, 0.8 * x[:, 1] + random.normal(size=60)]
    odds, total = np.array([0, -1, -0.5, 0, -2.0]), 0
    inclusion, mean, second = np.zeros(5), np.zeros(6), np.zeros((6, 6))
    for flags in itertools.product([False, True], repeat=4):
        inside = np.array([True, *flags])
        columns, places = np.c_[np.ones(60), x[:, inside]], np.r_[True, inside]
        covariance = np.linalg.inv(columns.T @ columns + np.eye(places.sum()))
        weights = covariance @ columns.T @ both[:, -1]
        chance = np.exp(odds[inside].sum() + both[:, -1] @ columns @ weights / 2)
        chance *= np.linalg.det(covariance) ** 0.5
        inclusion, total = inclusion + chance * inside, total + chance
        mean[places] += chance * weights
        second[np.ix_(places, places)] += chance * (covariance + np.outer(weights, weights))
    gram, root = (
        Gram(both.T @ both, both.sum(0)[:, None], np.zeros((5, 1))),
        np.eye(5, dtype=int)[0],
    )
    found = sample_posterior(gram, np.ones(5), 1.0, odds, root, 20_000, new_rng(0))
    assert found.inclusion == pytest.approx(inclusion / total, abs=0.03)
    assert found.mean == pytest.approx(mean / total, abs=0.03)
    exact = second / total - np.outer(mean, mean) / total**2
    assert found.covariance == pytest.approx(exact, abs=0.01)
