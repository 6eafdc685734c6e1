"""Fits the linear expert to crossed inputs, with the slopes' variances that the rows bear out.

Most products of two features mean nothing, and some kinds mean more than others. So a slope's prior
variance is a first guess times one multiplier for each group that it is in, and each multiplier r
takes MacKay's (1992) evidence update between Newton steps of the regression:

    r <- (sum of m^2 r / v + k) / (sum of (1 - S_ff / v) + k)

The pseudo-count k, which holds r near 1 until the rows say otherwise, is our own. The first guess
gives each kind of input the same variance in all, however many inputs it has.

BLAS is not used: its rounding depends on the number of threads, and so then would a seeded run.
"""

import math
from itertools import cycle, islice

import numpy as np

from rulebandit.core.arrays import Floats, Ints, Singles
from rulebandit.core.jit import entry
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.model.linear import Linear
from rulebandit.learners.rulebandit.model.link import Link, expit
from rulebandit.learners.rulebandit.model.softmax import INDEPENDENT


def fit_grouped(link: Link, inputs: Singles, groups: Ints, y: Floats, scores: Floats) -> Linear:
    """`groups` has a row of labels for each way of grouping the inputs, and the first is by kind.
    The first Newton step starts from the `scores` of some other model."""
    kinds, size, inputs = groups[0], inputs.shape[1], np.ascontiguousarray(inputs)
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
        gram, working = (
            np.zeros((size, size)),
            h * (scores - link.level) + (y - p) / link.dispersion,
        )
        _add_products(inputs, h, gram)
        targets = np.einsum("i,if->f", working, inputs)
        for way in islice(ways, steps):
            variances = guess * multipliers.prod(0)
            variances[0] = link.prior_variance
            root = np.zeros((size, size))
            _invert_root(gram + np.diag(1 / variances), root)
            mean = np.einsum("if,i->f", root, np.einsum("if,f->i", root, targets))
            squares, determined = (
                mean**2 / variances,
                1 - np.einsum("if,if->f", root, root) / variances,
            )
            squares[0] = determined[0] = 0
            labels, k = groups[way], config.GROUP_PRIOR_COUNTS[way]
            own = np.bincount(labels, squares * multipliers[way]) + k
            multipliers[way] = (own / (np.bincount(labels, determined.clip(0)) + k))[labels]
        scores = np.clip(link.level + np.einsum("if,f->i", inputs, mean), -20, 20)
    mean[0] += link.level
    lower = np.zeros((size, size))
    _add_products(root.astype(np.float32), np.ones(size), lower)
    covariance = lower + np.tril(lower, -1).T
    return Linear(
        mean[None].astype(np.float32), covariance[None].astype(np.float32), INDEPENDENT, 1.0
    )


@entry
def _add_products(rows: Singles, weights: Floats, sums: Floats) -> None:
    """Add each row's weighted outer product to the lower triangle of `sums`."""
    for i in range(len(rows)):
        row = rows[i]
        for f in range(row.size):
            value, line = weights[i] * row[f], sums[f]
            if value != 0.0:
                for g in range(f + 1):
                    line[g] += value * row[g]


@entry
def _invert_root(lower: Floats, root: Floats) -> None:
    """Turn the lower triangle of a precision into its Cholesky factor L, and put L's inverse in
    `root`, which starts as zeros. The covariance is then root' root."""
    for i in range(len(lower)):
        row, out = lower[i], root[i]
        out[i] = 1.0
        for j in range(i + 1):
            rest, other, earlier = row[j], lower[j], root[j]
            for k in range(j):
                rest -= row[k] * other[k]
            row[j] = factor = rest / other[j] if j < i else math.sqrt(max(rest, 1e-12))
            for k in range(j + 1):
                out[k] = out[k] - factor * earlier[k] if j < i else out[k] / factor
