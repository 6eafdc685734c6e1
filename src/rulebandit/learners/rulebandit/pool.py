"""Candidate terms, and the prior that says how much evidence each one needs."""

import math
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Ints
from rulebandit.core.saving import storable
from rulebandit.learners.rulebandit.splits import MAX_LENGTH, Splits

from .knobs import P

# A term's weight applies to one action, to one action against the rest, or to all actions alike.
OWN, VERSUS, SHARED = range(3)
_LOG_FACTORIALS = np.array([math.lgamma(n + 1) for n in range(MAX_LENGTH + 1)])


@storable
class Pool(NamedTuple):
    literals: Ints  # (terms, MAX_LENGTH)
    actions: Ints
    kinds: Ints
    beliefs: Floats  # the probability that the term belongs in the model
    sampled: Ints  # 1 if it was in the last sample, from which the next search starts

    def take(self, which: object) -> "Pool":
        return Pool(*(column[which] for column in self))


def candidates(literals: Ints, actions: Ints, kinds: Ints) -> Pool:
    return Pool(literals, actions, kinds, np.zeros(len(kinds)), np.zeros(len(kinds), np.int64))


def root_pool() -> Pool:
    """The one term that every model has: no condition, and shared by all actions."""
    empty = np.full((1, MAX_LENGTH), -1)
    return Pool(empty, np.array([0]), np.array([SHARED]), np.ones(1), np.array([1]))


def joined(*pools: Pool) -> Pool:
    return Pool(*map(np.concatenate, zip(*pools, strict=True)))


def reaches(actions: int) -> Floats:
    """For each kind, a weight's multiplier for its own action and for all actions."""
    rest = max(1 / max(actions - 1, 1), P["contrast"])
    return np.array([[1, 0], [1 + rest, -rest], [0, 1]], np.float64)


class Prior:
    """Log odds that a term belongs, before the data. Long terms are many, so each is unlikely; but
    columns, lengths and kinds that the model already uses are likely to be used again."""

    def __init__(self, splits: Splits, pool: Pool, actions: int, shared: float) -> None:
        self.splits = splits
        real = pool.literals >= 0
        beliefs = pool.beliefs * real[:, 0]
        columns = len(splits.starts) - 1
        uses = np.bincount(
            splits.columns[pool.literals[real] >> 1], np.repeat(beliefs, real.sum(1)), columns
        )
        self.columns = uses + P["alpha"] / columns
        self.lengths = np.bincount(real.sum(1), beliefs, MAX_LENGTH + 1) * P["lenk"] + P["k0"]
        kinds = (np.bincount(pool.kinds, beliefs, 3) + 0.5) * [1, 1, shared]
        self.kinds = np.log(kinds / kinds.sum() / [actions, actions if actions > 2 else 1, 1])
        self.split_costs = splits.rarity - np.log(self.columns / self.columns.sum())[splits.columns]

    def log_odds(self, literals: Ints, beliefs: Floats | float = 0.0) -> Floats:
        """For any kind of term. A term believed in already does not count in its own favour."""
        real, asked = literals >= 0, literals >> 1
        lengths = real.sum(1)
        own = np.reshape(beliefs, (-1, 1))
        uses = np.maximum(
            self.columns[self.splits.columns[asked]] - own, P["alpha"] / len(self.columns)
        )
        costs = ((self.splits.rarity[asked] - np.log(uses / self.columns.sum())) * real).sum(1)
        costs = (costs - _LOG_FACTORIALS[lengths]) * np.where(lengths > 1, P["gamma"], 1)
        return np.log(np.maximum(self.lengths[lengths] - beliefs * P["lenk"], P["k0"])) - costs
