"""The terms that a search weighs: those that the last one kept, and new proposals."""

from typing import Annotated, Any, NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Ints, Words
from rulebandit.core.shapes import Shape
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.model.action_coding import SCOPES, SHARED, VERSUS
from rulebandit.learners.rulebandit.search.splits import NONE


class Pool(NamedTuple):
    terms: Annotated[Ints, Shape(f"terms, {config.MAX_TERM_LENGTH}", "literals", low=NONE)]
    actions: Annotated[Ints, Shape("terms", below="actions")]
    scopes: Annotated[Ints, Shape("terms", below=str(len(SCOPES)))]
    inclusion: Annotated[Floats, Shape("terms", low=0)]  # the probability that each belongs
    sampled: Annotated[Ints, Shape("terms", below="2")]  # 1 if it was in the last sample

    @property
    def size(self) -> int:
        return len(self.actions)

    @property
    def lengths(self) -> Ints:
        return np.asarray((self.terms != NONE).sum(1))

    def take(self, which: Any) -> "Pool":
        return Pool._make(column[which] for column in self)


def blank_pool(size: int) -> Pool:
    actions, scopes, sampled = np.zeros((3, size), np.int64)
    terms = np.full((size, config.MAX_TERM_LENGTH), NONE)
    return Pool(terms, actions, scopes, np.zeros(size), sampled)


def root_pool() -> Pool:
    """The one term that every model has: no condition, and shared by all actions."""
    return Pool(blank_pool(1).terms, np.array([0]), np.array([SHARED]), np.ones(1), np.array([1]))


def joined(*pools: Pool) -> Pool:
    return Pool(*map(np.concatenate, zip(*pools, strict=True)))


def distinct(pool: Pool, masks: Words, log_odds: Floats, actions: int) -> tuple[Pool, Ints]:
    """The shortest and likeliest of each set of terms that do the same on the rows, and where they
    were. The root comes first, then the rest by action. Each is sampled if any of its twins was."""
    if actions == 2:  # either action against the other is the same term
        pool = pool._replace(actions=np.where(pool.scopes == VERSUS, 0, pool.actions))
    mixed = (masks ^ (masks >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    hashes = np.arange(1, 2 * len(masks), 2, dtype=np.uint64) @ (mixed ^ (mixed >> np.uint64(32)))
    hashes += (len(SCOPES) * pool.actions + pool.scopes).astype(np.uint64)
    lengths = pool.lengths
    order = np.lexsort((-log_odds, lengths))
    _, firsts, twins = np.unique(hashes[order], return_index=True, return_inverse=True)
    chosen, sampled = order[firsts], pool.sampled.copy()
    sampled[chosen] = np.bincount(twins, pool.sampled[order]) > 0
    chosen = np.sort(chosen[lengths[chosen] > 0])
    places = np.concatenate([[0], chosen[np.argsort(pool.actions[chosen], kind="stable")]])
    return pool._replace(sampled=sampled).take(places), places
