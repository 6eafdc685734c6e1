"""Splits a log so that no row is scored by a model or a policy that has seen it."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from rulebandit.core.arrays import Ints
from rulebandit.core.errors import InputError
from rulebandit.logs import tuning
from rulebandit.logs.reading.log import Log
from rulebandit.logs.reading.rows import Rows
from rulebandit.logs.tuning import BUCKETS

T = TypeVar("T")

UNSCORED = -1


@dataclass(frozen=True, eq=False)
class Folds:
    """Fold k's rows are scored by what is learned from the sample's other rows."""

    of_bucket: Ints
    size: int

    def others(self, sample: Rows, fold: int) -> Ints:
        return np.flatnonzero(self.of_bucket[sample.buckets] != fold)


def crossed(log: Log) -> Folds:
    """Every row is scored, and every row is learned from."""
    ranks, buckets = _ranks(log)
    cells = len(log.sample) * max(log.cells, tuning.MIN_ROW_CELLS)
    size = min(max(tuning.FOLD_CELLS // cells, 2), tuning.MAX_FOLDS, buckets)
    return Folds(ranks % size, size)


def held_out(log: Log) -> Folds:
    """For a log too large to learn from: one fold, which nothing is learned from."""
    if log.roles.group is None:
        learned = np.arange(BUCKETS) < log.share * BUCKETS  # the sample itself
    else:
        learned = _ranks(log)[0] % 2 == 0
    return Folds(np.where(learned, UNSCORED, 0), 1)


def on_all_cores(job: Callable[[int], T], count: int) -> list[T]:
    """Threads suffice, since compiled code releases the GIL."""
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        return list(pool.map(job, range(count)))


def _ranks(log: Log) -> tuple[Ints, int]:
    """Each bucket's rank among those that hold sampled rows, and how many those are."""
    ranks = np.cumsum(np.bincount(log.sample.buckets, minlength=BUCKETS) > 0, dtype=np.int64)
    if ranks[-1] < 2:
        unit = log.roles.unit if log.roles.group is None else f"value of {log.roles.group!r}"
        raise InputError(f"the log needs more than one {unit}, to check on one what another taught")
    return ranks, int(ranks[-1])
