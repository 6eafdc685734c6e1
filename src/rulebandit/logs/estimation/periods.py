"""Finds where the split between the actions changed, over time or down the file.

By circular binary segmentation (Olshen, Venkatraman, Lucito and Wigler 2004): cut out the stretch
whose share of some action differs most from the rest, by the likelihood ratio G of two binomials,
and go on within each piece while G passes a χ² limit. G is divided by the design effect of groups
(Rao and Scott 1981). Within a period, an action's propensity is its share of the rows.

Our own heuristics: the limit is Bonferroni's over the candidate cuts, not the stretches. A file is
cut only where its first action comes round again, so that sorting by action, within days or not,
looks like no change; and not at all if it is sorted by reward.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import chdtri, xlogy

from rulebandit.core.arrays import Array, Flags, Floats, Ints
from rulebandit.logs import tuning
from rulebandit.logs.reading.log import Log
from rulebandit.logs.reading.rows import Rows


@dataclass(frozen=True, eq=False)
class Periods:
    column: str | None  # what orders the rows; None for their place in the file
    starts: Floats  # of all but the first
    counts: Floats  # (periods, actions)

    def of(self, rows: Rows) -> Ints:
        return self.starts.searchsorted(_keys(rows, self.column), "right")

    @property
    def shares(self) -> Floats:
        return np.asarray(self.counts / self.counts.sum(axis=1, keepdims=True))

    @property
    def complete(self) -> Flags:
        """The periods in which every action had a chance."""
        even = np.outer(self.counts.sum(axis=1), self.counts.sum(axis=0)) / self.counts.sum()
        absent = (even >= tuning.MIN_EFFECTIVE_ROWS) & (self.counts < tuning.TRIMMING * even)
        return np.asarray(~absent.any(axis=1))


def find_periods(log: Log) -> Periods | None:
    """By the decision's time if that shows a change, or else by the order of the rows."""
    sample, actions = log.sample, len(log.actions)
    for column in dict.fromkeys([log.clock, None]):
        keys = _keys(sample, column)
        cuts = _thinned(np.unique(keys[~np.isnan(keys)])[1:] if column else _cycles(sample), keys)
        blocks = _counted(cuts, keys, sample.actions, actions)
        limit = chdtri(1, tuning.FALSE_ALARMS / blocks.size) * _design_effects(sample, actions)
        if found := [*_changes(blocks, limit)]:
            starts = cuts[np.sort(found) - 1]
            pieces = (_counted(starts, _keys(r, column), r.actions, actions) for r in log.batches())
            return Periods(column, starts, sum(pieces, np.zeros((len(starts) + 1, actions))))
    return None


def _keys(rows: Rows, column: str | None) -> Floats:
    return rows.contexts[column].codes if column else rows.positions.astype(np.float64)


def _cycles(rows: Rows) -> Ints:
    """The places at which the file's first action comes round again."""
    steps, (_, ties) = np.diff(rows.rewards), np.unique(rows.rewards, return_counts=True)
    by_chance = len(rows) * (1 - np.sum((ties / len(rows)) ** 2)) / 2
    if min(np.sum(steps > 0), np.sum(steps < 0)) <= tuning.SORTED_REWARDS * by_chance:
        return rows.positions[:0]
    first = rows.actions == rows.actions[0]
    return np.asarray(rows.positions[1:][first[1:] & ~first[:-1]])


def _thinned(cuts: Array, keys: Floats) -> Floats:
    """Cuts at about even numbers of rows, and on both sides of any longer gap."""
    places = np.sort(keys).searchsorted(cuts) * tuning.SPLIT_BLOCKS / len(keys)
    gaps = np.diff(places, append=tuning.SPLIT_BLOCKS)
    return np.asarray(cuts[(np.diff(places // 1, prepend=0) > 0) | (gaps >= 1)], np.float64)


def _counted(cuts: Floats, keys: Floats, actions: Ints, count: int) -> Floats:
    cells = cuts.searchsorted(keys, "right") * count + actions
    return np.bincount(cells, None, (len(cuts) + 1) * count).reshape(-1, count).astype(np.float64)


def _design_effects(rows: Rows, actions: int) -> Floats:
    """How many times more each action's count varies than it would among independent rows."""
    counts = np.bincount(rows.buckets * actions + rows.actions, None, tuning.BUCKETS * actions)
    counts = counts.reshape(-1, actions)
    shares = counts.sum(axis=0) / len(rows)
    squares = np.sum((counts - np.outer(counts.sum(axis=1), shares)) ** 2, axis=0)
    return np.asarray(np.maximum(squares / np.maximum(len(rows) * shares * (1 - shares), 1), 1))


def _changes(blocks: Floats, limits: Floats, offset: int = 0) -> Iterator[int]:
    """The blocks that start a period. `blocks` holds counts, and `limits` one G for each action."""
    if len(blocks) < 2:
        return
    running = np.cumsum(np.vstack([0 * blocks[0], blocks]), axis=0)
    starts, stops = np.triu_indices(len(blocks), 1)  # one that runs to the end is another's rest
    inside, whole = running[stops] - running[starts], running[-1:]
    gains = 2 * (_fit(inside) + _fit(whole - inside) - _fit(whole))
    clearest = (gains / limits).max(axis=1)
    if clearest.max() > 1:
        edges = sorted({0, int(starts[clearest.argmax()]), int(stops[clearest.argmax()])})
        yield from (offset + edge for edge in edges[1:])
        for start, stop in pairwise([*edges, len(blocks)]):
            yield from _changes(blocks[start:stop], limits, offset + start)


def _fit(counts: Floats) -> Floats:
    """Each action's binomial log likelihood at its own share."""
    rows = counts.sum(axis=1, keepdims=True)
    others = rows - counts
    return np.asarray(xlogy(counts, counts) + xlogy(others, others) - xlogy(rows, rows))
