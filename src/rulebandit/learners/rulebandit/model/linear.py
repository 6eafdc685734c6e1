"""The linear expert: Bayesian logistic regression on the features z, one for each action.

    f_a = w_a'z,    w_a ~ N(m_a, S_a), independent among actions

Each reward is one `kalman` step. With d_b the derivative of the taken action's logit by f_b (see
`softmax`), the logit's variance is the sum of d_b^2 z'S_b z, and action b's gain is d_b S_b z.
When it is fitted afresh, the slopes' prior variance v follows MacKay's (1992) evidence update:

    v <- sum of m^2 / sum of (1 - S_ff / v)

Our own heuristics: the pseudo-counts in that update, and skipping updates that would teach little.
"""

from typing import Annotated, NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Ints, Singles
from rulebandit.core.jit import entry, routine
from rulebandit.core.shapes import Positive, Shape
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.model.features import dot
from rulebandit.learners.rulebandit.model.kalman import kalman_rates, kalman_update
from rulebandit.learners.rulebandit.model.link import Link, logistic
from rulebandit.learners.rulebandit.model.softmax import SOFTMAX, logit_and_gradient


class Linear(NamedTuple):
    mean: Annotated[Singles, Shape("actions, inputs")]
    covariance: Annotated[Singles, Shape("actions, inputs, inputs")]
    in_view: int
    slope_variance: Positive  # before any evidence


class LinearScratch(NamedTuple):
    gains: Singles  # (actions, inputs)
    gradient: Floats  # (actions,)


def new_linear(actions: int, width: int, link: Link, view: int, slope_variance: float) -> Linear:
    mean = np.zeros((actions, width), np.float32)
    mean[:, 0] = link.level
    variances = np.where(np.arange(width) > 0, slope_variance, link.prior_variance)
    covariance = np.tile(np.diag(variances.astype(np.float32)), (actions, 1, 1))
    return Linear(mean, covariance, view, slope_variance)


def linear_scratch(linear: Linear) -> LinearScratch:
    return LinearScratch(np.zeros_like(linear.mean), np.zeros(len(linear.mean)))


def refit_linear(old: Linear, link: Link, values: Singles, taken: Ints, y: Floats) -> Linear:
    """A new expert that has learned, in one pass, rows whose features are `values`."""
    guess = config.SLOPE_VARIANCE * link.prior_variance
    guess /= 1 + len(values) / config.SLOPE_VARIANCE_ROWS
    squares = float(np.sum(old.mean[:, 1:].astype(np.float64) ** 2))
    determined = float(np.sum(1 - np.einsum("aff->af", old.covariance)[:, 1:] / old.slope_variance))
    prior = config.SLOPE_PRIOR_COUNT
    variance = (squares + prior * guess) / (max(determined, 0) + prior)
    variance *= config.SOFTMAX_SLOPE_BOOST if old.in_view == SOFTMAX else 1.0
    linear = new_linear(len(old.mean), values.shape[1], link, old.in_view, variance)
    _replay(linear, link, values, taken, y, np.zeros(len(old.mean)), linear_scratch(linear))
    return linear


@entry
def _replay(
    linear: Linear,
    link: Link,
    values: Singles,
    taken: Ints,
    y: Floats,
    scores: Floats,
    scratch: LinearScratch,
) -> None:
    for i in range(len(values)):
        score_linear(linear, values[i], scores)
        update_linear(linear, link, values[i], taken[i], y[i], scores, scratch)


@routine
def score_linear(linear: Linear, values: Singles, scores: Floats) -> None:
    for a in range(scores.size):
        scores[a] = dot(linear.mean[a], values)


@routine
def quadratic_form(covariance: Singles, values: Singles, gain: Singles) -> float:
    """Put Sz in `gain`, and return z'Sz: the variance of a raw score."""
    for k in range(gain.size):
        gain[k] = 0.0
    for j in range(values.size):
        value, row = values[j], covariance[j]
        if value != 0.0:
            for k in range(gain.size):
                gain[k] += value * row[k]
    return max(dot(gain, values), 0.0)


@routine
def update_linear(
    linear: Linear,
    link: Link,
    values: Singles,
    action: int,
    y: float,
    scores: Floats,
    scratch: LinearScratch,
) -> None:
    """Take in a scaled reward for features that had these raw `scores`."""
    d, gains, variance = scratch.gradient, scratch.gains, 0.0
    p = logistic(logit_and_gradient(scores, action, linear.in_view, d))
    if y == 1.0 and p > config.CERTAIN_SUCCESS:
        return
    for a in range(d.size):
        if abs(d[a]) > config.MIN_GRADIENT:
            variance += d[a] ** 2 * quadratic_form(linear.covariance[a], values, gains[a])
    step, shrinkage = kalman_rates(link, y, p, variance)
    for a in range(d.size):
        if abs(d[a]) > config.MIN_GRADIENT:
            mean, covariance = linear.mean[a], linear.covariance[a]
            kalman_update(mean, covariance, gains[a], d[a] * step, d[a] ** 2 * shrinkage)
