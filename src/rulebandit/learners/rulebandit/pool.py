"""Candidate terms."""

from typing import Any, NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Ints, Words
from rulebandit.core.saving import storable
from rulebandit.learners.rulebandit.splits import MAX_LENGTH

# A term's weight applies to one action, to one action against the rest, or to all actions alike.
OWN, VERSUS, SHARED = range(3)


@storable
class Pool(NamedTuple):
    literals: Ints  # (terms, MAX_LENGTH)
    actions: Ints
    kinds: Ints
    beliefs: Floats  # the probability that the term belongs in the model
    sampled: Ints  # 1 if it was in the last sample, from which the next search starts

    def take(self, which: Any) -> "Pool":
        return Pool._make(column[which] for column in self)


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


def distinct(pool: Pool, rows: Words, odds: Floats, actions: int) -> Ints:
    """The shortest and likeliest of each set of terms that do the same on these `rows`, sorted by
    action with the root first. It inherits its twins' place in the sample."""
    if actions == 2:  # either action against the other is the same term
        pool.actions[pool.kinds == VERSUS] = 0
    mixed = (rows ^ (rows >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    hashes = np.arange(1, 2 * len(rows), 2, dtype=np.uint64) @ (mixed ^ (mixed >> np.uint64(32)))
    hashes += (3 * pool.actions + pool.kinds).astype(np.uint64)
    lengths = (pool.literals >= 0).sum(1)
    order = np.lexsort((-odds, lengths))
    _, firsts, twins = np.unique(hashes[order], return_index=True, return_inverse=True)
    chosen = order[firsts]
    pool.sampled[chosen] = np.bincount(twins, pool.sampled[order]) > 0
    chosen = np.sort(chosen[lengths[chosen] > 0])
    return np.concatenate([[0], chosen[np.argsort(pool.actions[chosen], kind="stable")]])
