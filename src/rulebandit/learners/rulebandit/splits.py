"""Every yes-or-no question that a search may ask of a row.

Split s gives two *literals*: 2s is its yes side and 2s + 1 its no side. In a search, a term is a
row of literals, padded with -1.
"""

import math
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Bytes, Flags, Floats, Ints
from rulebandit.core.jit import kernel, routine
from rulebandit.core.saving import storable
from rulebandit.rules.coded import Span
from rulebandit.tables.grid import Grid

MAX_LENGTH = 8


@storable
class Splits(NamedTuple):
    """Sorted by column. The yes side of a split is a range of its column's bins."""

    starts: Ints  # (columns + 1,) each column's first split
    gaps: Flags  # (columns,) has missing values; if so, its first split asks if a value is present
    sizes: Ints  # (columns,) as in the grid
    columns: Ints  # (splits,)
    bins: Ints  # (splits, 2) first and last
    ordered: Flags  # (splits,) a threshold: a missing value is on neither side
    spans: Floats  # (literals, 4) each a `Span`
    rarity: Floats  # (splits,) the log of how many choices its column offers
    idleness: Floats  # (literals,) above 0 if it holds on nearly every row


def splits_of(grid: Grid, bins: Bytes) -> Splits:
    """The splits of a grid, given the rows that it has binned."""
    gaps = (bins.min(0, initial=1) == 0) | (grid.sizes == 0)
    # A search weighs a yes side against all other rows. With gaps, those are not just the no side,
    # so each threshold is then asked a second time, the other way round.
    counts = gaps + grid.sizes * (1 + (gaps & grid.ordered))
    starts = np.concatenate([[0], np.cumsum(counts)])
    columns = np.repeat(np.arange(len(counts)), counts)
    nth, sizes = np.arange(starts[-1]) - starts[columns] + ~gaps[columns], grid.sizes[columns]
    presence, turned = nth == 0, nth > sizes
    ordered, nth = grid.ordered[columns] & ~presence, nth - sizes * turned
    marks = np.pad(grid.marks, ((0, 0), (1, 0)))[columns, nth]
    first, last = (
        np.where(turned, 1, nth + 1),
        np.where(turned, nth, np.where(ordered | presence, sizes, nth) + 1),
    )
    spans = np.zeros((len(columns), 2, 4))
    spans[..., 0], spans[..., 1:3] = grid.slots[columns, None], marks[:, None, None]
    spans[presence, :, 1:3], spans[:, 1, 3] = (-np.inf, np.inf), ~ordered
    spans[ordered, 0, 2], spans[ordered, 1, 1] = np.inf, -np.inf
    spans[ordered, 1, 2] = np.nextafter(marks[ordered], -np.inf)
    spans[turned] = spans[turned, ::-1]
    # Neighbouring thresholds say nearly the same, so they count for less than categories.
    choices = np.where(grid.ordered, np.sqrt(grid.sizes), np.where(grid.sizes == 2, 1, grid.sizes))
    rarity = np.log(2 * np.maximum(choices + gaps, 1))[columns]
    yes = _share_in(bins[:: 1 + len(bins) // 1000], columns, first, last)
    idleness = np.maximum(-np.log((np.stack([1 - yes, yes], 1).ravel() + 0.001) / 0.15), 0)
    ranges = np.stack([first, last], 1)
    return Splits(
        starts, gaps, grid.sizes, columns, ranges, ordered, spans.reshape(-1, 4), rarity, idleness
    )


def _share_in(bins: Bytes, columns: Ints, first: Ints, last: Ints) -> Floats:
    """The share of rows in a range of bins, for each of some columns."""
    width = last.max(initial=0) + 1
    cells = (bins + width * np.arange(bins.shape[1])).ravel()
    upto = np.bincount(cells, minlength=width * bins.shape[1]).reshape(-1, width).cumsum(1)
    return np.asarray((upto[columns, last] - upto[columns, first - 1]) / max(len(bins), 1))


def translated(terms: Ints, old: Splits, new: Splits) -> tuple[Ints, Flags]:
    """Terms in the literals of other splits, and which of them could be translated."""
    known = {span: literal for literal, span in enumerate(new.spans.view("V32").ravel().tolist())}
    moved, real = terms.copy(), terms >= 0
    moved[real] = [
        known.get(span, -1) for span in old.spans[terms[real]].view("V32").ravel().tolist()
    ]
    return moved, np.all((moved >= 0) == real, axis=1)


def marks_in(splits: Splits, terms: Ints) -> dict[int, list[float]]:
    """The thresholds and categories that terms use, by slot."""
    marks: dict[int, list[float]] = {}
    for span in map(as_span, splits.spans[sorted(set(terms[terms >= 0].tolist()))].tolist()):
        mark = span.low if span.low > -math.inf else math.nextafter(span.high, math.inf)
        if mark < math.inf:
            marks.setdefault(span.slot, []).append(mark)
    return marks


@routine
def length_of(term: Ints) -> int:
    length = 0
    for place in range(MAX_LENGTH):
        length += int(term[place] >= 0)
    return length


@routine
def copy_term(term: Ints, out: Ints) -> None:
    for place in range(MAX_LENGTH):
        out[place] = term[place]


@kernel
def drop(term: Ints, place: int) -> None:
    last = max(length_of(term) - 1, 0)
    term[place] = term[last]
    term[last] = -1


@routine
def extend(splits: Splits, term: Ints, literal: int) -> None:
    """Add a literal to a term that has room. It displaces a threshold that faces the same way."""
    new = splits.spans[literal]
    for place in range(MAX_LENGTH):
        old = splits.spans[term[place]]
        rival = (
            splits.ordered[term[place] >> 1]
            and old[0] == new[0]
            and (old[1] == new[1] or old[2] == new[2])
        )
        if term[place] < 0 or term[place] == literal or rival:
            term[place] = literal
            return


def as_span(row: Floats | list[float]) -> Span:
    return Span(int(row[0]), float(row[1]), float(row[2]), bool(row[3]))
