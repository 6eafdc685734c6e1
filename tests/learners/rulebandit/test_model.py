"""Each part of the model, against SciPy, scikit-learn or a sum by hand. Compiled functions are
plain Python too, so they are called directly."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize
from scipy.special import expit, logit, softmax
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RationalQuadratic
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from rulebandit.core.rng import new_rng
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.model import kernel, linear, rule_ensemble, stacking
from rulebandit.learners.rulebandit.model.action_coding import OWN, SHARED, VERSUS, code, coding_of
from rulebandit.learners.rulebandit.model.features import fit_features, transformed
from rulebandit.learners.rulebandit.model.kalman import kalman_rates, kalman_update
from rulebandit.learners.rulebandit.model.link import Link, curvature, fit_link, gradient, scaled
from rulebandit.learners.rulebandit.model.softmax import (
    INDEPENDENT,
    SOFTMAX,
    logit_and_gradient,
    softmax_logits,
)
from rulebandit.rules.literals import as_records, at_least, equal, under
from rulebandit.tables.binning import binned, fit_binning
from rulebandit.tables.schema import Field


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_the_link_of_two_valued_rewards_is_binomial():
    link = fit_link(np.array([5.0, 5, 5, 25]), np.full(4, 10.0), np.zeros(4, int))
    assert (link.low, link.span, link.dispersion) == (5, 20, 1)
    assert (link.level, link.noise_variance) == pytest.approx((logit(0.25), 1 / (0.25 * 0.75)))


def test_the_links_variance_is_that_of_the_residuals(random):
    fits = random.choice([100.0, 104.0], 5000)
    rewards = random.normal(fits, 3)
    link = fit_link(rewards, fits, np.zeros(5000, int))
    p = scaled(link, rewards).mean()
    assert link.span**2 * link.dispersion * p * (1 - p) == pytest.approx(9, rel=0.05)


def test_gradient_and_curvature_are_those_of_the_quasi_likelihood():
    def likelihood(score):
        return (0.7 * np.log(expit(score)) + 0.3 * np.log(expit(-score))) / 0.4

    link, p = Link(dispersion=0.4), expit(0.3)
    low, middle, high = likelihood(0.3 + np.array([-1e-4, 0, 1e-4]))
    assert gradient(link, 0.7, p) == pytest.approx((high - low) / 2e-4, rel=1e-5)
    assert curvature(link, 0.7, p) == pytest.approx((2 * middle - low - high) / 1e-8, rel=1e-5)


def test_a_kalman_step_is_a_newton_step(random):
    root, x, mean = random.normal(size=(4, 4)), random.normal(size=4), random.normal(size=4) / 4
    covariance, p = root @ root.T, expit(x @ mean)
    after = np.linalg.inv(np.linalg.inv(covariance) + p * (1 - p) * np.outer(x, x))
    moved = mean + after @ x * (0.6 - p)
    gain = covariance @ x
    kalman_update(mean, covariance, gain, *kalman_rates(Link(), 0.6, p, x @ gain))
    assert mean == pytest.approx(moved)
    assert covariance == pytest.approx(after)


def test_the_three_scopes_codes():
    coding = coding_of(np.array([OWN, VERSUS, SHARED]), np.array([1, 2, 0]), 3)
    codes = [code(coding, j, np.arange(3), True).tolist() for j in range(3)]
    assert codes == [[0, 1, 0], [-0.5, -0.5, 1], [1, 1, 1]]


def test_the_rule_ensemble_matches_its_dense_form(random):
    terms = [[], [at_least(0, 2)], [under(0, 9), equal(1, 1)], [equal(1, 0)], [equal(1, 0, True)]]
    scopes, actions = np.array([SHARED, OWN, VERSUS, OWN, VERSUS]), np.array([0, 1, 1, 1, 2])
    root = random.normal(size=(8, 8)) / 3
    rules = rule_ensemble.RuleEnsemble(
        literals=as_records(literal for term in terms for literal in term),
        starts=np.cumsum([0, *map(len, terms)]),
        coding=coding_of(scopes, actions, 3),
        mean=random.normal(size=8) / 3,
        covariance=root @ root.T,
        tries=random.integers(9, size=(5, 3)) * 1.0,
    )
    codes = np.array([[1, 1, 1], [0, 1, 0], [-0.5, 1, -0.5], [0, 0, 0], [-0.5, -0.5, 1]])
    x = np.c_[np.eye(3), codes.T]
    active, (scores, variances, tries), gain = np.zeros(5, int), np.zeros((3, 3)), np.zeros(8)
    active = active[: rule_ensemble.find_active(rules, np.array([3.0, 1.0]), active)]
    assert active.tolist() == [0, 1, 2, 4]

    rule_ensemble.score_rules(rules, active, scores)
    assert scores == pytest.approx(x @ rules.mean)
    rule_ensemble.gap_variances(rules, active, 2, gain, variances)
    assert variances == pytest.approx(np.diag((x - x[2]) @ rules.covariance @ (x - x[2]).T))
    rule_ensemble.fewest_tries(rules, active, tries)
    assert tries.tolist() == rules.tries[active].min(0).tolist()

    p, counts = expit(scores[1]), rules.tries[:, 1].copy()
    after = np.linalg.inv(np.linalg.inv(rules.covariance) + p * (1 - p) * np.outer(x[1], x[1]))
    moved = rules.mean + after @ x[1] * (0.5 - p)
    score = rule_ensemble.update_rules(rules, Link(), active, 1, 0.5, scores[1], gain)
    assert (*rules.mean, score) == pytest.approx((*moved, x[1] @ moved))
    assert rules.covariance == pytest.approx(after)
    assert (rules.tries[:, 1] - counts).tolist() == [1, 1, 1, 0, 1]


def test_softmax_logits_and_their_gradient(random):
    scores, logits, found = random.normal(size=5), np.zeros(5), np.zeros(5)
    softmax_logits(scores, logits)
    assert logits == pytest.approx(logit(softmax(scores)))
    assert logit_and_gradient(scores, 3, SOFTMAX, found) == pytest.approx(logits[3])
    assert found == pytest.approx(approx_fprime(scores, lambda s: logit(softmax(s))[3]), abs=1e-6)
    assert logit_and_gradient(scores, 3, INDEPENDENT, found) == scores[3]
    assert found.tolist() == [0, 0, 0, 1, 0]


def test_features_are_scaled_numbers_and_flags(random):
    rows = np.c_[random.uniform(50, 90, 400), random.integers(3, size=400)]
    rows[::7, 0] = np.nan
    binning = fit_binning([Field("x", "number"), Field("c", "text")], rows)
    features = fit_features(binning, rows, binned(binning, rows), np.ones(2), 256)
    number = np.nan_to_num(StandardScaler().fit_transform(rows[:, :1])) / 2
    expected = np.c_[np.ones(400), number, np.isnan(rows[:, 0]), rows[:, 1:] == np.arange(3)]
    assert transformed(features, rows) == pytest.approx(expected, abs=1e-6)
    few = fit_features(binning, rows, binned(binning, rows), np.array([0.1, 1]), 4)
    assert few.slots.tolist() == [1, 1, 1]


@pytest.mark.parametrize("view", [INDEPENDENT, SOFTMAX])
def test_the_linear_expert_nears_the_posterior_mode(view, random):
    x = np.c_[np.ones(6000), random.normal(size=(6000, 2)) / 2].astype(np.float32)
    truth, taken = random.normal(size=(3, 3)), random.integers(3, size=6000)

    def chances(weights, rows=slice(None)):
        scores = x[rows] @ weights.reshape(3, 3).T
        return softmax(scores, 1) if view == SOFTMAX else expit(scores)

    def loss(weights):
        p = chances(weights)[np.arange(6000), taken]
        return -np.sum(np.log(np.where(y, p, 1 - p))) + weights @ weights / 8

    y = (random.random(6000) < chances(truth)[np.arange(6000), taken]) * 1.0
    model = linear.refit_linear(linear.new_linear(3, 3, Link(), view, 1.0), Link(), x, taken, y)
    model = linear.refit_linear(model, Link(), x, taken, y)  # with the slopes' variance learned
    mode = minimize(loss, np.zeros(9)).x
    assert np.abs(chances(model.mean) - chances(mode)).mean() < 0.01
    if view == INDEPENDENT:
        p = chances(mode, taken == 0)[:, 0]
        laplace = np.linalg.inv(x[taken == 0].T * (p * (1 - p)) @ x[taken == 0])
        variance = linear.quadratic_form(model.covariance[0], x[0], np.zeros(3, np.float32))
        assert variance == pytest.approx(x[0] @ laplace @ x[0], rel=0.1)


def test_the_kernel_expert_settles_on_scikit_learns_gaussian_process(random):
    x = random.normal(size=(60, 2)).astype(np.float32) / 2
    y = ((x**2).sum(1) < 0.35) * 1.0
    model, awake = kernel.new_kernel(1, np.ones(2), 60, 0.0), np.array([True, False])
    scratch, scores, rng = kernel.kernel_scratch(model), np.zeros((2, 1)), new_rng(0)

    def score(values):
        kernel.score_kernel(model, awake, values, scratch.kernel_values, scores)
        return scores[0, 0]

    def errors():
        return np.abs([score(values) for values in x] - logit(mode))

    # (1 + r / 4)^-a is a rational quadratic kernel whose squared length is 2 / a.
    wide, narrow = (RationalQuadratic((2 / a) ** 0.5, a) for a in (16, 64))
    process = GaussianProcessClassifier(2 * (0.8 * wide + 0.2 * narrow), optimizer=None)
    mode = process.fit(x, y).base_estimator_.pi_
    for i in range(60):
        score(x[i])
        kernel.update_kernel(model, Link(), 2.0, awake, x[i], i, 0, y[i], scores, scratch, rng)
    assert errors().mean() < 0.2 * np.abs(logit(mode)).mean()
    for i in list(range(60)) * 8:
        score(x[i])
        kernel._solve(model, Link(), 2.0, awake, i, scores, scratch)
    assert errors().max() < 0.01


def test_stacking_nears_a_logistic_regression_on_the_logits(random):
    logits = random.normal(size=(4000, stacking.PARTS))
    y = (random.random(4000) < expit(logits @ [0.5, 0.3, 0, 0.25, 0.2])) * 1.0
    model, gain = (
        stacking.woken(stacking.rules_alone(), stacking.usable_parts(2), at_start=True),
        np.zeros(stacking.PARTS),
    )
    path = []
    for row, outcome in zip(logits, y, strict=True):
        p = expit(row @ model.weights)
        stacking.update_stacking(model, Link(), row[:, None], 0, outcome, p, gain)
        path.append(model.weights.copy())
    reference = LogisticRegression(C=1e6, fit_intercept=False).fit(logits, y).coef_[0]
    assert np.mean(path[500:], 0) == pytest.approx(reference, abs=0.07)
    assert np.min(path) >= 0
    assert stacking.pruned(model, 1.0, 2.0).awake[[0, 1, 3, 4]].all()


def test_stacked_scores_by_hand(random):
    raw, logits, scores = random.normal(size=(5, 3)), np.zeros((5, 3)), np.zeros(3)
    weights = np.array([0.5, 0, 0.25, 2, 0])
    model = stacking.rules_alone()._replace(awake=weights > 0, weights=weights)
    stacking.stack(model, raw, logits, scores)
    assert scores == pytest.approx(0.5 * raw[0] + 0.25 * logit(softmax(raw[2])) + 2 * raw[3])


def test_experts_that_save_nothing_are_put_to_sleep():
    model = stacking.woken(stacking.rules_alone(), stacking.usable_parts(2), at_start=True)
    model.saving[0], model.saving_variance[0] = config.MIN_SAVING + 3.9, 4.0
    assert stacking.pruned(model, 1.0, 1.9).awake.all()
    assert stacking.pruned(model, 1.0, 2.0).awake.tolist() == [True, False, False, False, False]
