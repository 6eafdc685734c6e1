"""The thresholds and categories that are worth a condition, chosen from the rows at hand."""

import math
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Bytes, Flags, Floats, Ints
from rulebandit.core.jit import entry, kernel
from rulebandit.core.saving import storable
from rulebandit.tables.schema import OTHER, Field

MAX_MARKS = 254
_MAX_ANCHORS = 4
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
    with the marks that `keep` lists by slot. Thresholds lie closer near a few kept ones."""
    sample = np.sort(np.ascontiguousarray(rows[:: 1 + len(rows) // _SAMPLE, : len(fields)].T))
    slots, found, scratch = [], [], np.empty(MAX_MARKS)
    for slot, cells in enumerate(sample):
        values, kept = cells[: cells.searchsorted(np.nan)], (keep or {}).get(slot, [])
        if not len(values) or (
            fields[slot].kind == "number" and _is_identifier(values, rows[:, slot])
        ):
            continue
        if fields[slot].kind == "text":
            marks = _categories(values)
        else:
            anchors = values.searchsorted(kept if len(kept) <= _MAX_ANCHORS else [])
            marks = scratch[: _thresholds(values, thresholds, anchors, scratch)]
        if len(values) < len(cells) or (len(marks) and values[0] < values[-1]):
            slots.append(slot)
            found.append(sorted({*marks[: MAX_MARKS - len(kept)].tolist(), *kept}))
    sizes = np.array([len(marks) for marks in found], np.int64)
    padded = np.full((len(found), sizes.max(initial=0)), np.inf)
    for row, chosen in zip(padded, found, strict=True):
        row[: len(chosen)] = chosen
    ordered = np.array([fields[slot].kind != "text" for slot in slots], np.bool_)
    return Grid(np.array(slots, np.int64), ordered, sizes, padded)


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
    common = np.flatnonzero(counts >= 2 + len(codes) // 2000)
    return common[(-counts[common]).argsort(kind="stable")].astype(np.float64)


@entry
def _thresholds(values: Floats, wanted: int, anchors: Ints, out: Floats) -> int:
    """Round numbers between quantiles of sorted values, and how many. The quantiles lie closer
    toward both ends and toward the ranks in `anchors`, and a long run of ties is set apart."""
    size, distinct = values.size, 1
    for i in range(1, size):
        distinct += int(values[i] != values[i - 1])
    widest = size / wanted if distinct > 2 * wanted else 0.0
    count, start, due, low = 0, 0, 0.0, math.nan
    for end in range(1, size + 1):
        if end < size and values[end] == values[start]:
            continue
        if (end > due or end == size) and abs(values[start]) < 1e290 and count < out.size:
            if low == low:
                out[count] = _roundest(low, values[start])
                count += 1
            nearest = min(2.0 * start, (size - start) / 1.5)
            for anchor in anchors:
                nearest = min(nearest, abs(anchor - start) / 2.0)
            low, due = values[start], start + min(widest, max(nearest, widest / 12))
        start = end
    return count


@kernel
def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits in (low, high]."""
    finest = math.floor(math.log10(max(high - low, 1e-290)))
    for turn in range(5):
        power, step = float(finest + 1 - turn // 2), 1.0 if turn % 2 else 5.0
        up, down = 10.0 ** max(power, 0.0), 10.0 ** max(-power, 0.0)
        candidate = np.floor(high * down / (up * step) + 1e-9) * step * up / down
        if low < candidate <= high:
            return float(candidate) if candidate else 0.0
    return high


def _is_identifier(values: Floats, in_order: Floats) -> bool:
    """Whole numbers that never repeat, though they count upward or lie too close for chance."""
    if len(values) < 20 or (values[1:] == values[:-1]).any() or (values != np.floor(values)).any():
        return False
    crowded = len(values) ** 2 > 16 * (values[-1] - values[0])
    return bool(crowded or np.all(in_order[1:] > in_order[:-1]))
