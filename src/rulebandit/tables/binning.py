"""Quantile binning: the thresholds and categories that are worth a condition.

As in histogram-based boosting, each column is cut into at most 256 bins, one of them for missing
values. Our own heuristics: thresholds are round numbers, they lie closer in the tails and near
those already in use, and columns that look like identifiers are left out.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from rulebandit.core.arrays import Bytes, Flags, Floats, Ints
from rulebandit.core.jit import entry, kernel
from rulebandit.core.shapes import Shape
from rulebandit.tables.schema import OTHER, Field

MISSING_BIN = 0
REST_BIN = 1  # values under the first threshold, or rare categories
FIRST_EDGE_BIN = 2  # bin FIRST_EDGE_BIN + b starts at edge b
MAX_BINS = 256  # so that a bin is a byte
MAX_EDGES = MAX_BINS - FIRST_EDGE_BIN
HUGE = 1e290  # rounding a larger number would overflow

_SAMPLE_ROWS = 8192  # more place the quantiles better, and take longer to sort
_RAREST_CATEGORY = 2000  # one row in so many; rarer ones could support no rule, and cost time
_MAX_ANCHORS = 4  # with more thresholds in use, refining near each would crowd out the rest
_FINEST_STEP = 12  # times closer than usual; finer finds exact thresholds, and fits more noise
_LOW_TAIL, _HIGH_TAIL, _NEAR_ANCHOR = 2.0, 1.5, 2.0  # how fast the steps widen away from each
_MIN_ID_ROWS = 20  # fewer whole numbers may well differ by chance
_ID_CROWDING = 16  # twice the repeats that chance would have given


class Binning(NamedTuple):
    """An *edge* is a bin's least value: a threshold, or in a text column the bin's one category."""

    slots: Annotated[Ints, Shape("columns", below="slots")]  # without constants and identifiers
    ordered: Annotated[Flags, Shape("columns")]
    edges: Annotated[Floats, Shape("columns, edges", finite=False)]  # ascending, then infinite
    sizes: Annotated[Ints, Shape("columns", below="edges + 1")]  # how many edges each has


def fit_binning(
    fields: list[Field],
    rows: Floats,
    thresholds: int = 32,
    keep: dict[int, list[float]] | None = None,
) -> Binning:
    """Bins for coded rows, with about so many `thresholds` for each number or date, and with the
    edges that `keep` lists by slot."""
    stride = 1 + len(rows) // _SAMPLE_ROWS
    sample = np.sort(np.ascontiguousarray(rows[::stride, : len(fields)].T))
    slots, found, scratch = [], [], np.empty(MAX_EDGES)
    for slot, cells in sorted(enumerate(sample), key=lambda each: fields[each[0]].rank):
        values, kind = cells[: cells.searchsorted(np.nan)], fields[slot].kind
        if not len(values) or kind == "blank":
            continue
        if kind == "number" and _is_identifier(values, rows[:, slot]):
            continue
        kept = (keep or {}).get(slot, [])[:MAX_EDGES]
        if kind == "text":
            edges = _categories(values)
        else:
            anchors = values.searchsorted(kept if len(kept) <= _MAX_ANCHORS else [])
            edges = scratch[: _thresholds(values, thresholds, anchors, scratch)]
        if len(values) < len(cells) or (len(edges) and values[0] < values[-1]):
            slots.append(slot)
            found.append(sorted({*edges[: MAX_EDGES - len(kept)].tolist(), *kept}))
    return binning_of(fields, slots, found)


def binning_of(fields: list[Field], slots: list[int], edges: list[list[float]]) -> Binning:
    """The binning with these ascending edges for each of some slots."""
    sizes = np.array([len(each) for each in edges], np.int64)
    padded = np.full((len(edges), sizes.max(initial=0)), np.inf)
    for row, each in zip(padded, edges, strict=True):
        row[: len(each)] = each
    ordered = np.array([fields[slot].kind != "text" for slot in slots], np.bool_)
    return Binning(np.array(slots, np.int64), ordered, padded, sizes)


def binned(binning: Binning, rows: Floats) -> Bytes:
    """The bin of each cell: (rows, the binning's columns)."""
    bins = np.empty((len(rows), len(binning.slots)), np.uint8)
    _fill_bins(binning, np.ascontiguousarray(rows), bins)
    return bins


def has_missing(bins: Bytes) -> Flags:
    """For each column, whether any of these rows lacks its value."""
    return np.asarray(bins.min(0, initial=REST_BIN) == MISSING_BIN)


@entry
def _fill_bins(binning: Binning, rows: Floats, bins: Bytes) -> None:
    for i in range(len(rows)):
        for column in range(binning.slots.size):
            value, edges, passed = rows[i, binning.slots[column]], binning.edges[column], 0
            for b in range(binning.sizes[column]):
                passed += int(edges[b] <= value)
            if not binning.ordered[column] and passed and edges[passed - 1] != value:
                passed = 0
            bins[i, column] = REST_BIN + passed if value == value else MISSING_BIN


def _categories(codes: Floats) -> Floats:
    """The categories that repeat often enough, the commonest first."""
    counts = np.bincount(codes[codes > OTHER].astype(np.intp))
    common = np.flatnonzero(counts >= 2 + len(codes) // _RAREST_CATEGORY)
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
        if (end > due or end == size) and abs(values[start]) < HUGE and count < out.size:
            if low == low:
                out[count] = roundest(low, values[start])
                count += 1
            step = min(_LOW_TAIL * start, (size - start) / _HIGH_TAIL)
            for anchor in anchors:
                step = min(step, abs(anchor - start) / _NEAR_ANCHOR)
            low = values[start]
            due = start + min(widest, max(step, widest / _FINEST_STEP))
        start = end
    return count


@kernel
def roundest(low: float, high: float) -> float:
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
    if len(values) < _MIN_ID_ROWS or (values[1:] == values[:-1]).any():
        return False
    if (values != np.floor(values)).any():
        return False
    crowded = len(values) ** 2 > _ID_CROWDING * (values[-1] - values[0])
    return bool(crowded or np.all(in_order[1:] > in_order[:-1]))
