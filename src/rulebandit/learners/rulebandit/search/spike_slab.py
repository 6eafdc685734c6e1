"""Samples which terms belong in the model, and averages the weights over the samples.

Each weight is 0, or else N(0, 1 / precision): a spike and slab (Mitchell and Beauchamp 1988; George
and McCulloch 1993). A Gibbs sampler flips one term at a time with the weights integrated out. If,
given the terms that are in, a term has the gradient g and the posterior precision h, then

    log odds of being in = g^2 / (2h) - log(h / precision) / 2 + the prior's log odds

The sweep operator (Goodnight 1979) moves a term into or out of the regression. In the swept matrix
a term that is out has h on the diagonal and g in the last row; one that is in has -1/h and its
weight g/h. The result is the Gaussian with the mean and covariance of the samples' mixture, so
doubt about which terms are true becomes doubt about scores, and drives exploration.

Our own additions: a move that swaps a term for any other, and the cap on the terms that are kept.
"""

import math
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Ints
from rulebandit.core.jit import entry, kernel, routine
from rulebandit.core.rng import Rng, below, choose, uniform
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.model.link import logistic
from rulebandit.learners.rulebandit.search.gram import Gram

_MIN_PRECISION = 1e-9


class Posterior(NamedTuple):
    kept: Ints  # the terms that were in any sample
    inclusion: Floats  # (kept,)
    sampled: Ints  # (kept,) 1 if it is in the last sample
    mean: Floats  # (actions + kept,) the bases come first
    covariance: Floats


class _Chain(NamedTuple):
    swept: Floats  # (terms + 1, terms + 1)
    log_odds: Floats  # (terms,) the prior's, with the slab's normaliser
    inside: Ints  # (terms,)
    pivot: Floats  # (terms + 1,) scratch, as are the rest
    members: Ints  # (terms,)
    rival_log_odds: Floats  # (terms,)
    rival_odds: Floats  # (terms,)


class _Sums(NamedTuple):
    """Over the samples."""

    counts: Floats  # (terms,)
    weights: Floats  # (terms,)
    products: Floats  # (terms, terms) second moments


def sample_posterior(
    gram: Gram,
    precisions: Floats,
    base_precision: float,
    log_odds: Floats,
    start: Ints,
    passes: int,
    rng: Rng,
) -> Posterior:
    """Run the chain from the terms flagged in `start`. Term 0 is the root, and is always in."""
    terms = len(precisions)
    # The bases are always in and never meet each other, so they are solved for in closed form.
    base_variances = 1 / (gram.bases[0] + base_precision)
    regression = gram.bases * base_variances
    swept = gram.terms - regression @ gram.bases.T
    swept[np.arange(terms), np.arange(terms)] += precisions
    inside, members = np.zeros((2, terms), np.int64)
    normalised = log_odds + 0.5 * np.log(precisions)
    chain = _Chain(swept, normalised, inside, np.empty(terms + 1), members, *np.empty((2, terms)))
    sums = _Sums(np.zeros(terms), np.zeros(terms), np.zeros((terms, terms)))
    _run(chain, start, passes, rng, sums)

    kept = np.flatnonzero(sums.counts)
    kept = np.sort(kept[np.argsort(-sums.counts[kept], kind="stable")[: config.MAX_TERMS]])
    mean = sums.weights[kept] / passes
    covariance = sums.products[kept][:, kept] / passes - np.outer(mean, mean)
    slopes = regression[kept].T  # each base falls by these for each unit of a weight
    cross = -slopes @ covariance
    bases = np.diag(base_variances) - cross @ slopes.T
    return Posterior(
        kept,
        inclusion=sums.counts[kept] / passes,
        sampled=inside[kept],
        mean=np.concatenate([regression[-1] - slopes @ mean, mean]),
        covariance=np.vstack([np.hstack([bases, cross]), np.hstack([cross.T, covariance])]),
    )


@entry
def _run(chain: _Chain, start: Ints, passes: int, rng: Rng, sums: _Sums) -> None:
    swept, inside, members, terms = chain.swept, chain.inside, chain.members, start.size
    for j in range(terms):
        if start[j]:
            _sweep(chain, j)
    last = swept[terms]
    for turn in range(config.BURN_IN_PASSES + passes):
        for j in range(1, terms):
            h = -1.0 / swept[j, j] if inside[j] else swept[j, j]
            g = last[j] * h if inside[j] else last[j]
            wanted = uniform(rng) < logistic(_log_odds(g, h, chain.log_odds[j]))
            if wanted != (inside[j] > 0):
                _sweep(chain, j)
        size = 0
        for j in range(terms):
            members[size] = j
            size += inside[j]
        for _ in range(size - 1):
            place = 1 + below(rng, size - 1)
            members[place] = _swap(chain, members[place], rng)
        if turn >= config.BURN_IN_PASSES:
            for j in members[:size]:
                sums.counts[j] += 1.0
                sums.weights[j] += last[j]
                for k in members[:size]:
                    sums.products[j, k] += last[j] * last[k] - swept[j, k]


@routine
def _swap(chain: _Chain, j: int, rng: Rng) -> int:
    """Draw who holds term j's place afresh, among j and all that are out. Flips alone would
    seldom pass from a term to a near twin."""
    swept, rivals, terms = chain.swept, chain.rival_log_odds, chain.inside.size
    row, last = swept[j], swept[terms]
    own_h = -1.0 / row[j]
    own_g = last[j] * own_h
    own = top = _log_odds(own_g, own_h, chain.log_odds[j])
    for k in range(terms):
        rivals[k] = -1e30
        if not chain.inside[k]:  # its g and h, were j out
            g = last[k] + row[k] * own_g
            h = max(swept[k, k] + row[k] * row[k] * own_h, _MIN_PRECISION)
            if 0.5 * g * g > (own - config.SWAP_SCREEN - chain.log_odds[k]) * h:
                rivals[k] = _log_odds(g, h, chain.log_odds[k])
                top = max(top, rivals[k])
    rivals[j] = own
    for k in range(terms):
        close = rivals[k] > top - config.SWAP_CUTOFF
        chain.rival_odds[k] = math.exp(rivals[k] - top) if close else 0.0
    heir = choose(rng, chain.rival_odds)[0]
    if heir != j:
        _sweep(chain, j)
        _sweep(chain, heir)
    return heir


@kernel
def _log_odds(g: float, h: float, prior: float) -> float:
    h = max(h, _MIN_PRECISION)
    return 0.5 * (g * g / h - math.log(h)) + prior


@routine
def _sweep(chain: _Chain, j: int) -> None:
    """Move term j in if it is out, or out if it is in."""
    swept, pivot, direction = chain.swept, chain.pivot, -1.0 if chain.inside[j] else 1.0
    inverse = 1.0 / swept[j, j]
    for k in range(pivot.size):
        pivot[k] = swept[j, k]
    for i in range(pivot.size):
        row, factor = swept[i], pivot[i] * inverse
        for k in range(pivot.size):
            row[k] -= factor * pivot[k]
    for k in range(pivot.size):
        swept[j, k] = swept[k, j] = direction * pivot[k] * inverse
    swept[j, j] = -inverse
    chain.inside[j] ^= 1
