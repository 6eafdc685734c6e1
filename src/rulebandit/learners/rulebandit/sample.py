"""Test: sample which candidate terms belong in the model, and average over the samples.

The sweep operator moves one term into or out of a regression. In the swept matrix, a term that is
in has its weight in the last column and minus its variance on the diagonal; one that is out has
what it would explain and the precision that it would have.
"""

import math
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Ints
from rulebandit.core.jit import entry, kernel, routine
from rulebandit.core.rng import Rng, below, choose, uniform
from rulebandit.learners.rulebandit.link import logistic
from rulebandit.learners.rulebandit.regress import Sums

_BURN = 2  # passes
_MAX_TERMS = 200  # bounds the time that a reward takes


class Posterior(NamedTuple):
    kept: Ints  # the terms that were in any sample
    beliefs: Floats  # (kept,)
    mean: Floats  # (actions + kept,) the bases come first
    covariance: Floats


class _Chain(NamedTuple):
    swept: Floats  # (terms + 1, terms + 1)
    log_odds: Floats  # (terms,) the prior's, with the normaliser of the weight's prior
    inside: Ints  # (terms,)
    work: Floats  # (terms + 1,)


def posterior(
    sums: Sums,
    ridges: Floats,
    base_ridge: float,
    log_odds: Floats,
    inside: Ints,
    passes: int,
    rng: Rng,
) -> Posterior:
    """Run the chain from `inside`, which it leaves at the last sample. Term 0 is always in."""
    terms = len(ridges)
    # The bases are always in and never meet each other, so they are solved for in closed form.
    base_variances = 1 / (sums.with_bases[0] + base_ridge)
    leaning = sums.with_bases * base_variances
    swept = sums.gram - leaning @ sums.with_bases.T
    swept[np.arange(terms), np.arange(terms)] += ridges
    chain = _Chain(swept, log_odds + 0.5 * np.log(ridges), inside, np.empty(terms + 1))
    counts, first, second = np.zeros(terms), np.zeros(terms), np.zeros((terms, terms))
    _run(chain, passes, rng, counts, first, second, np.empty(terms, np.int64))
    kept = np.flatnonzero(counts)
    kept = np.sort(kept[np.argsort(-counts[kept], kind="stable")[:_MAX_TERMS]])
    mean = first[kept] / passes
    covariance = second[kept][:, kept] / passes - np.outer(mean, mean)
    lean = leaning[kept].T
    cross = -lean @ covariance
    bases = np.diag(base_variances) - cross @ lean.T
    whole = np.concatenate(
        [np.concatenate([bases, cross], 1), np.concatenate([cross.T, covariance], 1)]
    )
    return Posterior(
        kept, counts[kept] / passes, np.concatenate([leaning[-1] - lean @ mean, mean]), whole
    )


@entry
def _run(
    chain: _Chain,
    passes: int,
    rng: Rng,
    counts: Floats,
    first: Floats,
    second: Floats,
    members: Ints,
) -> None:
    swept, inside = chain.swept, chain.inside
    terms = inside.size
    for j in range(terms):
        if inside[j]:
            inside[j] = 0
            _sweep(chain, j)
    weights = swept[terms]
    for turn in range(_BURN + passes):
        for j in range(1, terms):
            precision = -1.0 / swept[j, j] if inside[j] else swept[j, j]
            pull = weights[j] * precision if inside[j] else weights[j]
            wanted = uniform(rng) < logistic(_evidence(pull, precision, chain.log_odds[j]))
            if wanted != (inside[j] > 0):
                _sweep(chain, j)
        size = 0
        for j in range(terms):
            members[size] = j
            size += inside[j]
        for _ in range(size - 1):
            place = 1 + below(rng, size - 1)
            members[place] = _replace(chain, members[place], rng)
        if turn >= _BURN:
            for j in members[:size]:
                counts[j] += 1.0
                first[j] += weights[j]
                for k in members[:size]:
                    second[j, k] += weights[j] * weights[k] - swept[j, k]


@routine
def _replace(chain: _Chain, j: int, rng: Rng) -> int:
    """Draw who holds term j's place afresh, among j and all that are out. Flips alone would
    seldom pass from a term to a near twin."""
    swept, odds, terms = chain.swept, chain.work[:-1], chain.inside.size
    row, weights = swept[j], swept[terms]
    precision = -1.0 / row[j]
    pull = weights[j] * precision
    own = top = _evidence(pull, precision, chain.log_odds[j])
    for k in range(terms):
        odds[k] = -1e30
        if not chain.inside[k]:
            g, h = weights[k] + row[k] * pull, max(swept[k, k] + row[k] * row[k] * precision, 1e-9)
            if 0.5 * g * g > (own - 8.0 - chain.log_odds[k]) * h:
                odds[k] = _evidence(g, h, chain.log_odds[k])
                top = max(top, odds[k])
    odds[j] = own
    for k in range(terms):
        odds[k] = math.exp(odds[k] - top) if odds[k] > top - 10.0 else 0.0
    heir = choose(rng, odds)[0]
    if heir != j:
        _sweep(chain, j)
        _sweep(chain, heir)
    return heir


@kernel
def _evidence(pull: float, precision: float, log_odds: float) -> float:
    precision = max(precision, 1e-9)
    return 0.5 * (pull * pull / precision - math.log(precision)) + log_odds


@routine
def _sweep(chain: _Chain, j: int) -> None:
    """Move term j in if it is out, or out if it is in."""
    swept, pivot, direction = chain.swept, chain.work, -1.0 if chain.inside[j] else 1.0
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
