"""Every yes-or-no question that a search may ask of a row.

Split s gives two *literals*: 2s is its yes side and 2s + 1 its no side. In a search, a term is a
row of literals in descending order, padded with -1.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.core.saving import storable
from rulebandit.rules.coded import Span, at_least, equal, present, under
from rulebandit.tables.grid import Grid

MAX_LENGTH = 8


@storable
class Splits(NamedTuple):
    """Sorted by column. The yes side of a split is a range of its column's bins."""

    starts: Ints  # (columns + 1,) each column's first split, which asks if the value is present
    columns: Ints  # (splits,)
    bins: Ints  # (splits, 2) first and last
    ordered: Flags  # (splits,) a threshold: a missing value is on neither side
    spans: Floats  # (literals, 4) each a `Span`
    rarity: Floats  # (splits,) the log of how many choices its column offers


def splits_of(grid: Grid, gaps: Flags) -> Splits:
    """The splits of a grid, given which of its columns have missing values."""
    asked = [list(_questions(grid, column, gap)) for column, gap in enumerate(gaps)]
    counts = np.array([len(questions) for questions in asked], np.int64)
    table = np.array([row for questions in asked for row in questions], np.float64).reshape(-1, 11)
    # Neighbouring thresholds say nearly the same, so they count for less than categories.
    choices = np.where(grid.ordered, np.sqrt(grid.sizes), np.where(grid.sizes == 2, 1, grid.sizes))
    return Splits(
        np.r_[0, np.cumsum(counts)],
        np.repeat(np.arange(len(asked)), counts),
        table[:, :2].astype(np.int64),
        table[:, 2] > 0,
        np.ascontiguousarray(table[:, 3:]).reshape(-1, 4),
        np.repeat(np.log(2 * np.maximum(choices + gaps, 1)), counts),
    )


def _questions(grid: Grid, column: int, gap: bool) -> Iterator[tuple[float, ...]]:
    slot, marks = int(grid.slots[column]), grid.marks[column, : grid.sizes[column]].tolist()
    last = len(marks) + 1
    yield 1, last, False, *present(slot), *present(slot, True)
    if not grid.ordered[column]:
        for b, code in enumerate(marks, 2):
            yield b, b, False, *equal(slot, code), *equal(slot, code, True)
        return
    for b, mark in enumerate(marks, 2):
        yield b, last, True, *at_least(slot, mark), *under(slot, mark)
    # A search weighs a yes side against all other rows. With gaps, that differs for the two sides.
    for b, mark in enumerate(marks if gap else [], 1):
        yield 1, b, True, *under(slot, mark), *at_least(slot, mark)


def extended(splits: Splits, terms: Ints, literals: Ints) -> Ints:
    """Each term with one more literal, which displaces a threshold that faces the same way."""
    new, old = splits.spans[literals][:, None], splits.spans[terms]
    same_side = (old[..., 1] == new[..., 1]) | (old[..., 2] == new[..., 2])
    displaced = same_side & (old[..., 0] == new[..., 0]) & splits.ordered[terms >> 1]
    longer = np.where(displaced | (terms == literals[:, None]), -1, terms)
    longer = tidied(longer)
    longer[:, -1] = literals
    return tidied(longer)


def tidied(terms: Ints) -> Ints:
    return -np.sort(-terms)


def translated(terms: Ints, old: Splits, new: Splits) -> tuple[Ints, Flags]:
    """Terms in the literals of other splits, and which of them could be translated."""
    known = {tuple(span): literal for literal, span in enumerate(new.spans.tolist())}
    literals = np.full(len(old.spans) + 1, -1)
    for literal in np.unique(terms[terms >= 0]):
        literals[literal] = known.get(tuple(old.spans[literal].tolist()), -1)
    moved = literals[terms]
    return tidied(moved), np.all((moved >= 0) == (terms >= 0), axis=1)


def marks_in(splits: Splits, terms: Ints) -> dict[int, list[float]]:
    """The thresholds and categories that terms use, by slot."""
    marks: dict[int, list[float]] = {}
    for span in map(as_span, splits.spans[np.unique(terms[terms >= 0])]):
        mark = span.low if span.low > -math.inf else math.nextafter(span.high, math.inf)
        if mark < math.inf:
            marks.setdefault(span.slot, []).append(mark)
    return marks


def as_span(row: Floats) -> Span:
    return Span(int(row[0]), float(row[1]), float(row[2]), bool(row[3]))
