"""The papers' input bits, made from any table.

A boolean column is a bit from the moment that it appears. Other columns get conditions as `learn`
meets their values: one for each category or small whole number that repeats, one each side of
the quartiles of other numbers and dates, and one for blanks. Literals are only ever appended.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Array, Flags, Floats, Ints, Words
from rulebandit.core.jit import kernel
from rulebandit.core.rng import Rng, random_word
from rulebandit.core.saving import storable
from rulebandit.rules.coded import Span, at_least, equal, present, under
from rulebandit.tables.grid import MAX_MARKS, grid_of
from rulebandit.tables.schema import OTHER, Field

RECENT = 512  # rows kept to choose conditions from; a power of two
_MOST_COUNTED = 16  # a number column with more values than this is cut at thresholds
_LEAST_TO_CUT = 32


@storable
class Literals(NamedTuple):
    """Each literal is a `Span`."""

    slots: Ints  # (literals,)
    lows: Floats  # (literals,)
    highs: Floats  # (literals,)
    negated: Flags  # (literals,)
    keys: Words  # (literals,) random, and the same whenever the literal was added
    columns: int
    recent: Floats  # (RECENT, columns or more) a ring of learned rows
    steps: Ints  # (1,)
    salt: Words  # (1,)
    negations: bool  # whether "bit is 0" is a literal too, as terms need and weights do not
    open: bool  # whether any column is not boolean, so that more literals may come
    plain: bool  # whether every literal is about a column of zeros and ones

    @property
    def size(self) -> int:
        return len(self.slots)

    def spans(self) -> list[Span]:
        columns = self.slots, self.lows, self.highs, self.negated
        return list(map(Span, *(column.tolist() for column in columns)))

    def latest(self) -> Floats:
        """The latest rows learned, oldest first."""
        steps = int(self.steps[0])
        return self.recent[np.arange(max(0, steps - RECENT), steps) % RECENT, : self.columns]

    def widened(self, fields: list[Field]) -> "Literals":
        """With the bits of new boolean columns."""
        known, recent = self.columns, self.recent
        if len(fields) > recent.shape[1]:  # with room to spare, as columns may come one by one
            recent = np.full((RECENT, max(len(fields), known * 5 // 4)), np.nan)
            recent[:, :known] = self.recent[:, :known]
        bits = [slot for slot in range(known, len(fields)) if fields[slot].kind == "boolean"]
        values = (0.0, 1.0) if self.negations else (1.0,)
        spans = [equal(slot, value) for slot in bits for value in values]
        is_open = any(field.kind != "boolean" for field in fields)
        return self._replace(columns=len(fields), recent=recent, open=is_open).extended(
            spans, fields
        )

    def wanted(self, fields: list[Field], rows: Floats) -> list[Span]:
        """The literals that `rows` call for and that are not yet here."""
        known: list[set[Span]] = [set() for _ in fields]
        for span in self.spans():
            known[span.slot].add(span)
        wanted = []
        for slot, field in enumerate(fields):
            if field.kind != "boolean":
                found = _conditions(slot, field, rows[:, slot], known[slot], self.negations)
                new = [span for span in found if span not in known[slot]]
                wanted += new[: max(0, MAX_MARKS - len(known[slot]))]
        return wanted

    def extended(self, spans: list[Span], fields: list[Field]) -> "Literals":
        if not spans:
            return self
        slots, lows, highs, negated = map(np.array, zip(*spans, strict=True))
        keys = self.salt
        for part in (2 * slots + negated, lows, highs):
            keys = scrambled(keys + part.view(np.uint64))
        bits = all(
            fields[span.slot].kind != "text" and span.low == span.high and span.low in (0, 1)
            for span in spans
        )
        return self._replace(
            slots=np.append(self.slots, slots),
            lows=np.append(self.lows, lows),
            highs=np.append(self.highs, highs),
            negated=np.append(self.negated, negated),
            keys=np.append(self.keys, keys),
            plain=self.plain and bits,
        )


def new_literals(rng: Rng, negations: bool) -> Literals:
    return Literals(
        slots=np.zeros(0, np.int64),
        lows=np.zeros(0),
        highs=np.zeros(0),
        negated=np.zeros(0, np.bool_),
        keys=np.zeros(0, np.uint64),
        columns=0,
        recent=np.zeros((RECENT, 0)),
        steps=np.zeros(1, np.int64),
        salt=scrambled(~rng),
        negations=negations,
        open=False,
        plain=True,
    )


def scrambled(keys: Words) -> Array:
    return np.asarray(random_word(keys[None].copy()))


@kernel
def holds(literals: Literals, i: int, x: Floats) -> bool:
    value = x[literals.slots[i]]
    return bool(((literals.lows[i] <= value) & (value <= literals.highs[i])) != literals.negated[i])


@kernel
def remember(literals: Literals, x: Floats) -> bool:
    """Count a learned row. True, ever more rarely, when it is time to look for new literals."""
    row = literals.recent[literals.steps[0] & RECENT - 1]
    for slot in range(x.size):
        row[slot] = x[slot]
    literals.steps[0] += 1
    if not literals.open:
        return False
    steps, interval = literals.steps[0], 8
    while interval < 4096 and 8 * interval <= steps:
        interval *= 2
    return bool(steps & (interval - 1) == 0)


def _conditions(
    slot: int, field: Field, cells: Floats, known: set[Span], negations: bool
) -> Iterator[Span]:
    values = cells[np.isfinite(cells)] + 0.0  # adding zero makes -0.0 plain
    if len(values) and np.isnan(cells).sum() > 1:
        yield present(slot, negated=True)
    if not len(values) or any(span.high == math.inf and not span.negated for span in known):
        return
    distinct, times = np.unique(values, return_counts=True)
    repetitive = 2 * len(distinct) <= len(values)  # which an id is not
    if field.kind == "text":
        repeated = distinct[(times > 1) & (distinct != OTHER) & repetitive]
        yield from (equal(slot, code) for code in repeated.tolist())
    elif len(distinct) <= _MOST_COUNTED and repetitive:
        repeated = np.array([0.0, 1.0]) if set(distinct) == {0, 1} else distinct[times > 1]
        yield from (equal(slot, value) for value in repeated.tolist() if value or negations)
    elif len(values) >= _LEAST_TO_CUT:
        for marks in grid_of([field], values[:, None]).marks:  # round, and none for an id
            shares = (values < marks[:, None]).mean(axis=1)
            nearest = {np.abs(shares - q).argmin() for q in (0.25, 0.5, 0.75) if len(marks)}
            for threshold in marks[sorted(nearest)].tolist():
                yield at_least(slot, threshold)
                if negations:
                    yield under(slot, threshold)
