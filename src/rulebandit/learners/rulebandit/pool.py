"""Candidate terms, and the prior that says how much evidence each one needs."""

import math
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Ints
from rulebandit.core.jit import entry, kernel, routine
from rulebandit.core.saving import storable
from rulebandit.learners.rulebandit.splits import MAX_LENGTH, Splits, length_of

from .knobs import P

# A term's weight applies to one action, to one action against the rest, or to all actions alike.
OWN, VERSUS, SHARED = range(3)


@storable
class Pool(NamedTuple):
    literals: Ints  # (terms, MAX_LENGTH)
    actions: Ints
    kinds: Ints
    beliefs: Floats  # the probability that the term belongs in the model
    sampled: Ints  # 1 if it was in the last sample, from which the next search starts

    def take(self, which: object) -> "Pool":
        return Pool(*(column[which] for column in self))


def blank_pool(size: int) -> Pool:
    actions, kinds, sampled = np.zeros((3, size), np.int64)
    return Pool(np.full((size, MAX_LENGTH), -1), actions, kinds, np.zeros(size), sampled)


def root_pool() -> Pool:
    """The one term that every model has: no condition, and shared by all actions."""
    empty = np.full((1, MAX_LENGTH), -1)
    return Pool(empty, np.array([0]), np.array([SHARED]), np.ones(1), np.array([1]))


def joined(*pools: Pool) -> Pool:
    return Pool(*map(np.concatenate, zip(*pools, strict=True)))


def reaches(actions: int) -> Floats:
    """For each kind, a weight's multiplier for its own action and for all actions."""
    rest = 1 / max(actions - 1, 1)
    return np.array([[1, 0], [1 + rest, -rest], [0, 1]], np.float64)


class Prior(NamedTuple):
    """Long terms are many, so each is unlikely; but the columns, lengths and kinds that the model
    already uses are likely to be used again."""

    columns: Floats  # uses of each column, with a share of made-up ones
    lengths: Floats  # terms of each length
    kinds: Floats  # the log probability of each kind, with one given action
    split_costs: Floats  # roughly what one more condition takes off a term's log odds
    ridge: float  # a weight's precision
    rest: float  # a VERSUS term's pull on each other action
    uses: float  # of all columns
    kn: Floats


def prior_of(
    splits: Splits, pool: Pool, actions: int, shared: float, ridge: float, gamma: float
) -> Prior:
    real, count = pool.literals >= 0, len(splits.starts) - 1
    beliefs, lengths = pool.beliefs * real[:, 0], real.sum(1)
    columns = (
        np.bincount(splits.columns[pool.literals[real] >> 1], beliefs.repeat(lengths), count)
        + P["alpha"] / count
    )
    kinds = (np.bincount(pool.kinds, beliefs, 3) + 0.5) * (1, 1, shared)
    gamma = 1 - (1 - gamma) / (1 + (beliefs.sum() / P["gfade"]) ** 2)
    uses = float(columns.sum())
    return Prior(
        columns,
        np.bincount(lengths, beliefs, MAX_LENGTH + 1),
        np.log(kinds / kinds.sum() / (actions, actions if actions > 2 else 1, 1)),
        gamma * (splits.rarity - np.log(columns / uses)[splits.columns]),
        ridge,
        1 / max(actions - 1, 1),
        uses,
        np.array([gamma, P["k0"], P["lenk"], P["alpha"]], float),
    )


def log_odds(prior: Prior, splits: Splits, pool: Pool) -> Floats:
    """The log odds that each term belongs, before the data."""
    odds = prior.kinds[pool.kinds]
    _add_odds(prior, splits, pool, odds)
    return np.minimum(odds, -P["cap"])


@entry
def _add_odds(prior: Prior, splits: Splits, pool: Pool, odds: Floats) -> None:
    for j in range(odds.size):
        odds[j] += term_odds(prior, splits, pool.literals[j], pool.beliefs[j])


@routine
def term_odds(prior: Prior, splits: Splits, term: Ints, belief: float) -> float:
    """A term that is believed in already does not count in its own favour."""
    length, cost, kn = length_of(term), 0.0, prior.kn
    for place in range(length):
        split = term[place] >> 1
        uses = max(prior.columns[splits.columns[split]] - belief, kn[3] / prior.columns.size)
        cost += splits.rarity[split] - math.log(uses / prior.uses * (place + 1))
    peers = kn[1] + kn[2] * max(prior.lengths[length] - belief, 0.0)
    return rounded(math.log(peers) - cost * (kn[0] if length > 1 else 1.0))


@kernel
def rounded(odds: float) -> float:
    """Equal odds must compare equal, in whatever order their sums were taken."""
    return float(np.floor(odds * 65536.0 + 0.3) / 65536.0)
