"""The thresholds and categories that are worth a condition, chosen from the rows at hand."""

from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Bytes, Flags, Floats, Ints
from rulebandit.core.jit import entry
from rulebandit.core.saving import storable
from rulebandit.tables.schema import OTHER, Field

MAX_MARKS = 254
_TAILS = np.array([0, 0.002, 0.006, 0.994, 0.998, 1])
_SAMPLE = 8192


@storable
class Grid(NamedTuple):
    """Sorts each useful column into bins. Bin 0 holds missing values. In an ordered column, bin
    b + 2 starts at the threshold `marks[b]`; in a text column it is the category `marks[b]`.
    Bin 1 is the rest: values under the first threshold, or rare categories."""

    slots: Ints  # (columns,) constant and id-like columns are left out
    ordered: Flags  # (columns,)
    sizes: Ints  # (columns,) how many marks each has
    marks: Floats  # (columns, most marks) ascending, then infinite


def grid_of(
    fields: list[Field],
    rows: Floats,
    thresholds: int = 32,
    keep: dict[int, list[float]] | None = None,
) -> Grid:
    """A grid for coded rows, with about so many round `thresholds` for each number or date, and
    with the marks that `keep` lists by slot."""
    sample = np.sort(rows[:: 1 + len(rows) // _SAMPLE, : len(fields)].T)
    chosen = {}
    for slot, cells in enumerate(sample):
        values = cells[: np.searchsorted(cells, np.nan)]
        distinct = values[np.r_[True, values[1:] != values[:-1]][: len(values)]]
        if fields[slot].kind == "text":
            marks = _categories(values)
        elif fields[slot].kind == "number" and _is_identifier(values, distinct, rows[:, slot]):
            continue
        else:
            marks = _thresholds(values, distinct, thresholds)
        if 0 < len(values) < len(cells) or (len(distinct) > 1 and len(marks)):
            kept = keep.get(slot) if keep else None
            chosen[slot] = np.union1d(marks[: MAX_MARKS - len(kept)], kept) if kept else marks
    sizes = np.array([len(marks) for marks in chosen.values()], np.int64)
    padded = np.full((len(chosen), sizes.max(initial=0)), np.inf)
    for row, marks in zip(padded, chosen.values(), strict=True):
        row[: len(marks)] = marks
    ordered = np.array([fields[slot].kind != "text" for slot in chosen], np.bool_)
    return Grid(np.array(list(chosen), np.int64), ordered, sizes, padded)


def binned(grid: Grid, rows: Floats) -> Bytes:
    """The bin of each cell: (rows, grid columns)."""
    bins = np.empty((len(rows), len(grid.slots)), np.uint8)
    _fill_bins(grid, np.ascontiguousarray(rows), bins)
    return bins


@entry
def _fill_bins(grid: Grid, rows: Floats, bins: Bytes) -> None:
    for i in range(len(rows)):
        for column in range(grid.slots.size):
            value, marks, passed = rows[i, grid.slots[column]], grid.marks[column], 0
            for b in range(grid.sizes[column]):
                passed += int(marks[b] <= value)
            if not grid.ordered[column] and passed and marks[passed - 1] != value:
                passed = 0
            bins[i, column] = passed + 1 if value == value else 0


def _categories(codes: Floats) -> Floats:
    """The commonest categories. Rare ones, such as ids, can support no rule."""
    counts = np.bincount(codes[codes != OTHER].astype(np.intp))
    commonest = np.argsort(-counts, kind="stable")[:MAX_MARKS]
    return np.sort(commonest[counts[commonest] >= 2 + len(codes) // 2000]).astype(np.float64)


def _thresholds(values: Floats, distinct: Floats, wanted: int) -> Floats:
    if len(distinct) > 2 * wanted:
        shares = np.r_[_TAILS, np.arange(1, wanted) / wanted]
        at = (shares * (len(values) - 1)).astype(np.intp)
        # The value after a run of ties sets that run apart: zero, say, from the smallest amounts.
        tied = values[at[values[at] == values[np.minimum(at + len(values) // wanted, at.max())]]]
        after = values[np.minimum(np.searchsorted(values, tied, "right"), at.max())]
        distinct = np.unique(np.r_[values[at], after])
    finite = distinct[np.abs(distinct) < 1e290]
    return _roundest(finite[:-1], finite[1:])[:MAX_MARKS]


def _roundest(low: Floats, high: Floats) -> Floats:
    """The number with the fewest digits in each interval (low, high]."""
    finest = np.floor(np.log10(np.maximum(high - low, 1e-290)))
    powers = finest + np.array([[1], [1], [0], [0], [-1]])
    steps = np.array([[5], [1], [5], [1], [1]])
    up, down = 10.0 ** np.maximum(powers, 0), 10.0 ** np.maximum(-powers, 0)
    tries = np.floor(high * down / (up * steps) + 1e-9) * steps * up / down
    tries = np.vstack([tries, high])
    fitting = ((low < tries) & (tries <= high)).argmax(axis=0)
    return np.asarray(tries[fitting, np.arange(len(high))] + 0.0)


def _is_identifier(values: Floats, distinct: Floats, in_order: Floats) -> bool:
    """Whole numbers that never repeat, though they count upward or lie too close for chance."""
    if len(values) < 20 or len(distinct) < len(values) or np.any(values != np.floor(values)):
        return False
    crowded = len(values) ** 2 > 16 * (values[-1] - values[0])
    return bool(crowded or np.all(in_order[1:] > in_order[:-1]))
