"""The link between rewards and scores: quasi-binomial regression (Wedderburn 1974).

    y = clip((reward - low) / span, 0, 1)        the *scaled reward*
    E[y] = p = logistic(score)                   Var[y] = dispersion * p * (1 - p)

That variance is exact for two-valued rewards, close to constant for bell-shaped ones, and grows
with the mean for counts and money, so one link serves them all in any unit. By the score, the
quasi-likelihood has the gradient (y - p) / dispersion and the curvature p (1 - p) / dispersion.

Our own heuristics: where the ends of the scale lie, and the floors under the curvature.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats
from rulebandit.core.jit import kernel
from rulebandit.core.shapes import Positive
from rulebandit.learners.rulebandit import config


class Link(NamedTuple):
    low: float = 0.0
    span: Positive = 1.0
    dispersion: Positive = 1.0
    level: float = 0.0  # the score to expect of an untried action
    noise_variance: Positive = 4.0  # of a score that rests on one reward
    prior_variance: Positive = config.MAX_PRIOR_VARIANCE  # of scores, before any evidence
    min_curvature: Positive = config.MIN_CURVATURE
    varied: bool = False  # whether two different rewards have been seen


def fit_link(rewards: Floats, fits: Floats) -> Link:
    """The link for these rewards, which the model expected to be `fits`."""
    low, high = float(rewards.min()), float(rewards.max())
    if low == high:
        return Link(low - 0.5) if low not in (0, 1) else Link()
    two_valued = bool(np.all((rewards == low) | (rewards == high)))
    if not two_valued:
        ordered = np.sort(rewards)
        low, high = -_upper_end(-ordered[::-1]), _upper_end(ordered)
    ends = Link(low, high - low)
    y = scaled(ends, rewards)
    mean, variance = float(y.mean()), float(y.var())
    binomial = mean * (1 - mean)
    dispersion = 1.0 if two_valued else _noise(y, scaled(ends, fits), variance) / binomial
    # A high rate of successes is mostly the learner's doing, and says little of untried actions.
    typical = min(mean, 0.5) if two_valued else mean
    return ends._replace(
        dispersion=dispersion,
        level=logit(typical),
        noise_variance=dispersion / (typical * (1 - typical)),
        prior_variance=min(config.MAX_PRIOR_VARIANCE, variance / binomial**2),
        min_curvature=min(config.MIN_CURVATURE, mean * config.MIN_CURVATURE_OF_MEAN),
        varied=True,
    )


def _noise(y: Floats, fitted: Floats, variance: float) -> float:
    """The residuals' variance. A few rows are fitted too well, so it starts from that of `y`."""
    squares = min(float(np.sum((y - fitted) ** 2)), variance * len(y))
    prior = config.DISPERSION_PRIOR_ROWS
    shrunk = (squares + prior * variance) / (len(y) + prior)
    return max(shrunk, variance * config.MIN_NOISE_FRACTION)


def _upper_end(ordered: Floats) -> float:
    """Where y reaches 1: at a ceiling that many rewards touch, or else well past the bulk, so
    that the link is nearly straight, but not out at a freak value."""
    median = float(ordered[len(ordered) // 2])
    above = len(ordered) - int(np.searchsorted(ordered, median, "right"))
    if ordered[-2 - int(len(ordered) * config.CEILING_FRACTION)] == ordered[-1]:
        return float(ordered[-1])
    bulk = float(ordered[-1 - int(math.sqrt(above) / config.TAIL_DIVISOR)])
    below = median - float(ordered[0])
    if above < config.FREAK_COUNT and bulk - median > config.FREAK_RATIO * below > 0:
        return median + below
    far = bulk + (bulk - median)
    # In a heavy tail one value could carry a term by itself. Where most rewards are nothing, the
    # tail is the signal, and is left long.
    return bulk if ordered[-1] > far and above > config.DENSE_FRACTION * len(ordered) else far


@kernel
def scaled(link: Link, reward: Any) -> Any:
    """y, for one reward or many."""
    return np.minimum(np.maximum((reward - link.low) / link.span, 0.0), 1.0)


@kernel
def unscaled(link: Link, y: Any) -> Any:
    return link.low + link.span * y


@kernel
def logistic(score: float) -> float:
    return 1.0 / (1.0 + math.exp(-min(max(score, -30.0), 30.0)))


@kernel
def logit(p: float) -> float:
    p = min(max(p, 1e-13), 1.0 - 1e-13)
    return math.log(p / (1.0 - p))


@kernel
def gradient(link: Link, y: float, p: float) -> float:
    return (y - p) / link.dispersion


@kernel
def curvature(link: Link, y: float, p: float) -> float:
    """Raised where a confident mistake would otherwise throw the score far."""
    floor = max(link.min_curvature, abs(y - p) / config.MAX_NEWTON_STEP)
    return max(p * (1.0 - p), floor) / link.dispersion
