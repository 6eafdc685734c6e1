"""Fits the linear expert to crossed inputs, with the slopes' variances that the rows bear out.

Most products of two features mean nothing, and some kinds mean more than others. So a slope's prior
variance is a first guess times one multiplier for each group that it is in, and each multiplier r
takes MacKay's (1992) evidence update between Newton steps of the regression:

    r <- (sum of m^2 r / v + k) / (sum of (1 - S_ff / v) + k)

The pseudo-count k, which holds r near 1 until the rows say otherwise, is our own. The first guess
gives each kind of input the same variance in all, however many inputs it has.
"""

from itertools import cycle, islice

import numpy as np

from rulebandit.core.arrays import Floats, Ints, Singles
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.model.linear import Linear
from rulebandit.learners.rulebandit.model.link import Link, expit
from rulebandit.learners.rulebandit.model.softmax import INDEPENDENT

_RIDGE = 1e-5


def fit_grouped(link: Link, inputs: Singles, groups: Ints, y: Floats, scores: Floats) -> Linear:
    """`groups` has a row of labels for each way of grouping the inputs, and the first is by kind.
    The first Newton step starts from the `scores` of some other model."""
    kinds = groups[0]
    spreads = np.bincount(kinds, inputs.var(0, dtype=np.float64))
    guess = config.KIND_VARIANCE * link.prior_variance / np.maximum(spreads, config.MIN_SPREAD)
    guess = guess[kinds] * np.take(config.KIND_SHARES, kinds)
    multipliers = np.ones(groups.shape)
    ways = cycle(range(len(groups)))
    steps = config.EVIDENCE_STEPS if len(y) >= config.MIN_EVIDENCE_ROWS else 1
    for _ in range(config.GROUPED_NEWTON_STEPS):
        p = expit(scores)
        floor = np.maximum(link.min_curvature, np.abs(y - p) / config.MAX_NEWTON_STEP)
        h = np.maximum(p * (1 - p), floor) / link.dispersion
        rooted = inputs * np.sqrt(h, dtype=np.float32)[:, None]
        gram = (rooted.T @ rooted).astype(np.float64)
        targets = (h * (scores - link.level) + (y - p) / link.dispersion).astype(
            np.float32
        ) @ inputs
        for way in islice(ways, steps):
            variances = guess * multipliers.prod(0)
            variances[0] = link.prior_variance
            covariance = _inverse(gram + np.diag(1 / variances))
            mean = covariance @ targets
            squares, determined = mean**2 / variances, 1 - covariance.diagonal() / variances
            squares[0] = determined[0] = 0
            labels, k = groups[way], config.GROUP_PRIOR_COUNTS[way]
            own = np.bincount(labels, squares * multipliers[way]) + k
            multipliers[way] = (own / (np.bincount(labels, determined.clip(0)) + k))[labels]
        scores = np.clip(link.level + inputs @ mean.astype(np.float32), -20, 20)
    mean[0] += link.level
    return Linear(
        mean[None].astype(np.float32), covariance[None].astype(np.float32), INDEPENDENT, 1.0
    )


def _inverse(precision: Floats) -> Floats:
    """By Cholesky's factors, which takes a third of the time. The Gram matrix was summed in single
    precision, and the ridge keeps that rounding from making it indefinite."""
    from scipy.linalg import lapack

    precision[np.diag_indices_from(precision)] *= 1 + _RIDGE
    upper = lapack.dpotri(lapack.dpotrf(precision)[0])[0]
    return np.ascontiguousarray(upper + np.triu(upper, 1).T)
