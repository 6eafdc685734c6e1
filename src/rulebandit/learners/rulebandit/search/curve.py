"""A smooth curve along the one attribute by which candidates are ordered, such as a price.

A few sparse steps fit the prices that were tried, and say that all prices on one step are alike,
so the neighbours of the best would never be tried. Instead every threshold of that attribute is a
term that is always in the model. With d_s the part of the range that step s spans, and t_s where it
lies, the steps' weights have the prior covariance

    Cov[w_s, w_r] = d_s d_r (slope + bend * exp(-|t_s - t_r| / length))

so the curve's slope is a constant plus an Ornstein-Uhlenbeck process, much as in a smoothing spline
(Wahba 1978). They are ordinary terms to the rest of the model.
"""

import numpy as np

from rulebandit.core.arrays import Flags, Floats
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.model.action_coding import SHARED
from rulebandit.learners.rulebandit.search.pool import Pool, blank_pool, joined
from rulebandit.learners.rulebandit.search.splits import Splits

NO_CURVE = -1


def without_curve(splits: Splits, pool: Pool, slot: int) -> Pool:
    return pool if slot == NO_CURVE else pool.take(~on_curve(splits, pool, slot))


def with_curve(splits: Splits, pool: Pool, slot: int) -> Pool:
    """With one term for each threshold of a slot, or for an even pick of them."""
    if slot == NO_CURVE:
        return pool
    numbers = np.flatnonzero(_rising(splits, slot))
    steps = blank_pool(len(numbers := numbers[:: 1 + len(numbers) // config.MAX_CURVE_STEPS]))
    steps.terms[:, 0], steps.scopes[:], steps.sampled[:] = numbers, SHARED, 1
    return joined(without_curve(splits, pool, slot), steps)


def on_curve(splits: Splits, pool: Pool, slot: int) -> Flags:
    if slot == NO_CURVE:
        return np.zeros(pool.size, np.bool_)
    return np.asarray(
        (pool.lengths == 1) & np.append(_rising(splits, slot), False)[pool.terms[:, 0]]
    )


def curve_precision(thresholds: Floats, prior_variance: float) -> Floats:
    """The inverse of that covariance, for steps at these thresholds."""
    if len(thresholds) < 2:
        return np.eye(len(thresholds)) / prior_variance
    order = np.argsort(thresholds)
    spans = np.empty(len(order))
    spans[order] = np.gradient(thresholds[order])
    # Half by rank, so that a long tail of values does not flatten the rest.
    spans = (spans / spans.sum() + 1 / len(spans)) / 2
    places = np.empty(len(order))
    places[order] = spans[order].cumsum()
    bends = config.CURVE_BEND * np.exp(-np.abs(places - places[:, None]) / config.CURVE_LENGTH)
    covariance = np.outer(spans, spans) * (config.CURVE_SLOPE + bends) * prior_variance
    return np.asarray(np.linalg.inv(covariance), np.float64)


def _rising(splits: Splits, slot: int) -> Flags:
    """Which literals say that the slot is at least some value."""
    literals = splits.literals
    at_least = np.isfinite(literals["low"]) & (literals["high"] == np.inf)
    return np.asarray(at_least & (literals["slot"] == slot) & (np.arange(len(literals)) % 2 == 0))
