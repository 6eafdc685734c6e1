"""The link between rewards and scores: quasi-binomial regression (Wedderburn 1974).

    y = clip((reward - low) / span, 0, 1)        the *scaled reward*
    E[y] = p = logistic(score)                   Var[y] = dispersion * p * (1 - p)

That variance is exact for two-valued rewards, close to constant for bell-shaped ones, and grows
with the mean for counts and money, so one link serves them all in any unit. By the score, the
quasi-likelihood has the gradient (y - p) / dispersion and the curvature p (1 - p) / dispersion.

Our own heuristics: where the ends of the scale lie, and the floors under the curvature. What lies
beyond the ends is learned by `tails`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Ints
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


def fit_link(rewards: Floats, fits: Floats, actions: Ints) -> Link:
    """The link for these rewards, which the model expected to be `fits`."""
    low, high = float(rewards.min()), float(rewards.max())
    if low == high:
        return Link(low - 0.5) if low not in (0, 1) else Link()
    two_valued, outliers = _two_valued(rewards), rewards[:0]
    if not two_valued:
        body, outliers = _split_outliers(rewards, actions)
        two_valued, low, high = _two_valued(body), float(body[0]), float(body[-1])
        if not two_valued:
            low, high = -_upper_end(-body[::-1]), _upper_end(body)
    ends = Link(low, high - low)
    y = scaled(ends, rewards)
    mean, variance = float(y.mean()), float(y.var())
    binomial, dispersion = mean * (1 - mean), 1.0
    if not two_valued:
        dispersion = _noise(y, scaled(ends, fits), variance) / binomial
        dispersion = max(dispersion, _event_size(scaled(ends, outliers) - mean, variance * len(y)))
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


def _two_valued(rewards: Floats) -> bool:
    return bool(np.all((rewards == rewards.min()) | (rewards == rewards.max())))


def _split_outliers(rewards: Floats, actions: Ints) -> tuple[Floats, Floats]:
    """The rewards that set the scale, and the outliers among those. An outlier lies many times
    further from the median than is typical, and is left to `tails`. The scale takes in a side's
    outliers once they are many, if they are common or the other rewards hold nothing to learn."""
    ordered = np.sort(rewards)
    median = ordered[len(ordered) // 2]
    distances = np.abs(ordered[ordered != median] - median)
    middle = (len(distances) - 1) // 2
    reach = config.OUTLIER_DISTANCE * np.partition(distances, middle)[middle]
    start, end = ordered.searchsorted(median - reach), ordered.searchsorted(median + reach, "right")
    many = config.MANY_OUTLIERS
    if max(start, len(ordered) - end) >= many:
        usual = np.abs(rewards - median) <= reach
        each = np.zeros(actions.max() + 1)
        each[actions[usual]] = rewards[usual]
        if np.any(each[actions[usual]] != rewards[usual]):  # they depend on more than the action
            many = max(many, int(config.COMMON_OUTLIERS * len(ordered)))
    first = start if start < many else 0
    last = end if len(ordered) - end < many else len(ordered)
    return ordered[first:last], np.concatenate([ordered[first:start], ordered[end:last]])


def _event_size(deviations: Floats, squares: float) -> float:
    """The dispersion of a compound Poisson sum of outliers, as far as they make up all `squares`.
    The mean residual would understate it where only some actions have them."""
    own = float(deviations @ deviations)
    return own / float(np.abs(deviations).sum()) * (own / squares) ** 2 if own else 0.0


def _noise(y: Floats, fitted: Floats, variance: float) -> float:
    """The residuals' variance. A few rows are fitted too well, so it starts from that of `y`."""
    squares = min(float(np.sum((y - fitted) ** 2)), variance * len(y))
    prior = config.DISPERSION_PRIOR_ROWS
    shrunk = (squares + prior * variance) / (len(y) + prior)
    return max(shrunk, variance * config.MIN_NOISE_FRACTION)


def _upper_end(ordered: Floats) -> float:
    """Where y reaches 1: at a ceiling that many rewards touch, or else well past the bulk, so
    that the link is nearly straight, but not out at the end of a long tail."""
    median = float(ordered[len(ordered) // 2])
    above = len(ordered) - int(np.searchsorted(ordered, median, "right"))
    if ordered[-2 - int(len(ordered) * config.CEILING_FRACTION)] == ordered[-1]:
        return float(ordered[-1])
    bulk = float(ordered[-1 - int(math.sqrt(above) / config.TAIL_DIVISOR)])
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


def expit(scores: Floats) -> Floats:
    """`logistic` for an array."""
    return np.asarray(1 / (1 + np.exp(-scores.clip(-30, 30))))


def scores_of(link: Link, rewards: Floats) -> Floats:
    """The scores at which these rewards are expected."""
    p = scaled(link, rewards).clip(1e-9, 1 - 1e-9)
    return np.asarray(np.log(p / (1 - p)))


@kernel
def gradient(link: Link, y: float, p: float) -> float:
    return (y - p) / link.dispersion


@kernel
def curvature(link: Link, y: float, p: float) -> float:
    """Raised where a confident mistake would otherwise throw the score far."""
    floor = max(link.min_curvature, abs(y - p) / config.MAX_NEWTON_STEP)
    return max(p * (1.0 - p), floor) / link.dispersion
