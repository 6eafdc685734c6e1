"""The columns and categories that a learner has met, and contexts coded against them.

A coded context is an array of floats with one slot per column, coded as in `table.Column`.
Slots and category codes never change once given. Text that has no code is `OTHER`; or, in a column
that may be matched with another, lies below `OTHER` by one more than its digest.

A column's first 10,000 texts get codes at once. Later ones must repeat, as counted by the
frequent-items summary of Misra and Gries (1982): with k counters, a text that makes up over 1 / k
of the uncoded cells has a count that grows without end. Our own heuristic: the count needed doubles
with each 1,000 further codes, so codes grow only with the logarithm of the traffic.
"""

import math
import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import call, countOf, itemgetter, pos
from typing import Any, ClassVar
from zlib import crc32

import numpy as np

from rulebandit.core.arrays import Floats
from rulebandit.core.errors import InputError
from rulebandit.core.saving import storable
from rulebandit.tables.table import Column, Kind, Table, as_context, classify

MAX_COLUMNS = 10_000
MAX_LEVEL_LENGTH = 1_000
OTHER = -1.0
LOWEST_CODE = OTHER - 2.0**32

FREE_LEVELS = 10_000  # per column; more tell rare categories apart, and let ids take more memory
COUNTERS = 1_000  # more notice a rarer text, and take more memory
FIRST_REPEATS = 8  # fewer give a code sooner, and to ids too: `act` and `learn` each count
LEVELS_PER_DOUBLING = 1_000  # more admit a stream of short-lived texts for longer


@storable
@dataclass
class Field:
    """One column: its name, its kind and, for text, the code of each category."""

    name: str
    kind: Kind
    codes: dict[str, float] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict, compare=False, repr=False)  # of uncoded
    digested: bool = field(default=False, compare=False, repr=False, kw_only=True)
    rank: ClassVar[int] = 0  # a search takes fields by rank, and then by slot

    @property
    def levels(self) -> list[str]:
        return list(self.codes)

    @property
    def crowded(self) -> bool:
        """Whether a new text must repeat to get a code."""
        return len(self.codes) >= FREE_LEVELS

    def coded(self, text: str) -> float:
        """A text's code, or what stands for a text that has none."""
        if (code := self.codes.get(text)) is not None:
            return code
        return OTHER - 1 - digests([text])[0] if self.digested else OTHER

    def admit(self, text: str) -> float:
        """Hear a text once more, and give its code if it has or now earns one."""
        codes, counts = self.codes, self.counts
        if text in codes or len(text) > MAX_LEVEL_LENGTH:
            return self.coded(text)
        if (further := len(codes) - FREE_LEVELS) >= 0:
            count = counts.get(text, 0) + 1
            if count < FIRST_REPEATS << further // LEVELS_PER_DOUBLING:
                counts[text] = count
                if len(counts) > COUNTERS:
                    left = {other: n - 1 for other, n in counts.items() if n > 1}
                    counts.clear()  # in place, since a pair's field shares it
                    counts.update(left)
                return self.coded(text)
            del counts[text]
        return codes.setdefault(str.__str__(text), float(len(codes)))

    def look_up(self, value: Any) -> float:
        """The code that any value has now. Raises KeyError if it misfits, or needs only be heard
        to get one."""
        if value is None:
            return math.nan
        if type(value) is str:
            if value in self.codes:
                return self.codes[value]
            if len(self.codes) >= FREE_LEVELS and value.strip(" "):
                return self.coded(value)
        if self.kind == "number" and type(value) in (int, float):
            return value  # type: ignore[no-any-return]
        kind, code = classify(self.name, value)
        if kind not in ("blank", self.kind) or (kind == "text" and not self.crowded):
            raise KeyError(value)
        return self.coded(code) if kind == "text" else float(code)

    def code_of(self, value: Any) -> float:
        """As `look_up`, but a text that has yet to be heard has no code."""
        if type(value) is str and self.kind == "text" and value.strip(" "):
            return self.coded(value)
        return self.look_up(value)

    def fits(self, kind: Kind, codes: Any) -> Any:
        """Whether the column can hold a cell of this kind, or each of an array of them. Booleans
        and the numbers 0 and 1 stand for each other."""
        if (self.kind, kind) == ("boolean", "number"):
            return (codes == 0) | (codes == 1) | (codes != codes)
        return kind == self.kind or (self.kind, kind) == ("number", "boolean")

    def check(self, kind: Kind, codes: Any) -> None:
        """Refuse cells that do not fit."""
        if kind != self.kind and not np.all(self.fits(kind, codes)):
            raise InputError(
                f"column {self.name!r} changed type from {self.kind} to {kind}; "
                "keep one type per column"
            )


Widen = Callable[[list[Field]], None]


@storable
class Schema:
    """Grows as contexts arrive. Coding with `widen=None` changes nothing; otherwise new columns
    and categories are admitted, unless `widen`, shown all the fields-to-be, refuses them."""

    _cells: Callable[[Any], tuple[Any, ...]]  # a context's values, in the order of the slots
    _lookups: list[Callable[[Any], float]]  # the code of a value, for each slot
    _pack: Callable[..., None]  # writes codes into `_row`
    _coded: tuple[Any, ...] | None  # the values that `_row` holds now
    _crowded: list[tuple[int, Callable[[str], float]]]  # slots that count texts, and their `admit`

    def __init__(self, fields: list[Field] | None = None) -> None:
        self._adopt(fields or [])

    def encode(self, context: Any, widen: Widen | None = None) -> Floats:
        """Code one context. The array is reused by the next call."""
        try:
            # The usual context holds nothing new, and is coded by look-ups alone.
            whole = context if len(context) == len(self.fields) else self._blanks | context
            if type(whole) is dict and len(whole) == len(self.fields):
                cells = self._cells(whole)
                if cells != self._coded:  # `learn` is often passed what `act` just was
                    self._coded = None
                    self._pack(self._row, 0, *map(call, self._lookups, cells))
                    self._coded = cells
                if self._crowded and widen:
                    for slot, admit in self._crowded:
                        if self._row.item(slot) <= OTHER and (code := admit(cells[slot])) > OTHER:
                            self._row[slot] = code
                return self._row
        except (KeyError, TypeError, ValueError, struct.error):
            pass
        self._coded = None
        return self._encode_cells(as_context(context), widen)

    def look_up_records(
        self, records: Sequence[Any], first: list[float]
    ) -> tuple[Floats, list[int]] | None:
        """Code some dicts after a `first` column, and list the slots that may hold a text with no
        code. Gives None if they have a new column, or a cell that does not fit."""
        width, codes, unsure = len(self.fields), [*first], []
        if countOf(map(len, records), width) < len(records):
            records = [self._blanks | record for record in records]
            if countOf(map(len, records), width) < len(records):
                return None
        try:
            for slot, cell in enumerate(self._getters):
                try:
                    codes += map(self._lookups[slot], map(cell, records))
                except (KeyError, TypeError):
                    del codes[(1 + slot) * len(records) :]
                    codes += map(self.fields[slot].code_of, map(cell, records))
                    unsure.append(slot)
            packed = struct.pack(f"{len(codes)}d", *codes)
        except (KeyError, TypeError, ValueError, struct.error):
            return None
        if self._crowded:
            unsure = sorted({*unsure, *dict(self._crowded)})
        return np.ndarray((len(records), width + 1), np.float64, packed, order="F").copy(), unsure

    def admit_records(self, records: Sequence[Any], rows: Floats, slots: list[int]) -> None:
        """Hear the texts that `look_up_records` found no code for, and set those that earn one."""
        for slot in (slot for slot in slots if self.fields[slot].kind == "text"):
            known, cells = self.fields[slot], rows[:, 1 + slot]
            for row in (cells <= OTHER).nonzero()[0].tolist():
                cells[row] = known.admit(records[row][known.name])
        self._reset()

    def check(self, table: Table) -> None:
        """Refuse a table that `encode_table` would, for a column's type."""
        for name, column in table.columns.items():
            if name in self.slots and not np.isnan(column.codes).all():
                self.fields[self.slots[name]].check(column.kind, column.codes)

    def encode_table(self, table: Table, widen: Widen | None = None) -> Floats:
        """Code a table, as `encode` would row after row."""
        present = {n: c for n, c in table.columns.items() if not np.isnan(c.codes).all()}
        first_row = {
            n: int(np.isnan(c.codes).argmin()) for n, c in present.items() if n not in self.slots
        }
        self._admit({n: (c.kind, c.codes) for n, c in present.items()}, first_row, widen)
        rows = np.empty((len(table), len(self.fields)))
        rows[:, [slot for name, slot in self.slots.items() if name not in present]] = np.nan
        coded = {
            self.slots[name]: self._recode(self.fields[self.slots[name]], column, widen is not None)
            for name, column in present.items()
            if name in self.slots
        }
        self._reset()
        for start in range(0, len(table), 4096):  # blocks keep the transposition in the cache
            for slot, codes in coded.items():
                rows[start : start + 4096, slot] = codes[start : start + 4096]
        return rows

    def up_to_date(self, rows: Floats) -> Floats:
        """Rows that were coded before a learner's upkeep, as they would be coded now."""
        return rows

    def table(self, rows: Floats) -> Table:
        """Coded rows as a table again. `OTHER` becomes a category that no context can hold."""
        columns = {}
        for known, codes in zip(self.fields, rows.T, strict=True):
            levels = [*known.codes, ""] if known.kind == "text" else []
            codes = np.where(codes <= OTHER, len(known.codes), codes) if levels else codes
            columns[known.name] = Column(known.kind, codes, levels)
        return Table(columns, len(rows))

    def _encode_cells(self, context: Mapping[str, Any], widen: Widen | None) -> Floats:
        classified = ((name, classify(name, value)) for name, value in context.items())
        cells = {name: cell for name, cell in classified if cell[0] != "blank"}
        self._admit(cells, {name: 0 for name in cells if name not in self.slots}, widen)
        codes = [math.nan] * len(self.fields)
        for name, (kind, code) in cells.items():
            if (slot := self.slots.get(name)) is not None:
                known = self.fields[slot]
                if kind == "text":
                    code = known.admit(code) if widen else known.coded(code)
                codes[slot] = code
        for slot, known in enumerate(self.fields):
            uncoded = known.kind == "text" and codes[slot] <= OTHER
            if known.name not in cells or known.kind == "date" or uncoded:
                self._lookups[slot] = known.look_up
        self._reset()
        self._pack(self._row, 0, *codes)
        return self._row

    def _admit(
        self, cells: Mapping[str, tuple[Kind, Any]], new: Mapping[str, int], widen: Widen | None
    ) -> None:
        for name, (kind, codes) in cells.items():
            if name not in new:
                self.fields[self.slots[name]].check(kind, codes)
        if new and widen:
            if len(self.fields) + len(new) > MAX_COLUMNS:
                raise InputError(f"contexts may have at most {MAX_COLUMNS:,} columns in all")
            # By first row and then name, so that the order of a table's columns does not matter.
            names = sorted(new, key=lambda name: (new[name], len(name), name))
            fields = self.fields + [Field(name, cells[name][0]) for name in names]
            widen(fields)
            self._adopt(fields)

    @staticmethod
    def _recode(known: Field, column: Column, admit: bool) -> Floats:
        if column.kind != "text":
            return column.codes
        cells = np.fmin(column.codes, len(column.levels)).astype(np.intp)
        codes = np.array([*map(known.coded, column.levels), np.nan])
        if not (admit and (codes <= OTHER).any()):
            return codes.take(cells)
        new = np.flatnonzero(codes.take(cells) <= OTHER)
        if len(known.codes) + np.count_nonzero(codes <= OTHER) <= FREE_LEVELS:
            # No repeat will be counted, so each text need be heard only once.
            first_rows = np.full(len(codes), len(cells))
            np.minimum.at(first_rows, cells[new], new)
            for level in cells[np.sort(first_rows[first_rows < len(cells)])]:
                codes[level] = known.admit(column.levels[level])
            return codes.take(cells)
        coded = codes.take(cells)
        coded[new] = [known.admit(column.levels[level]) for level in cells[new].tolist()]
        return coded

    def _reset(self) -> None:
        """After codes may have been given."""
        self._coded = None
        self._crowded = [(s, known.admit) for s, known in enumerate(self.fields) if known.crowded]

    def _adopt(self, fields: list[Field]) -> None:
        self.fields = fields
        self.slots = {known.name: slot for slot, known in enumerate(fields)}
        self._row = np.empty(len(fields))
        self._blanks = dict.fromkeys(self.slots)
        self._reset()
        self._pack = struct.Struct(f"{len(fields)}d").pack_into
        self._lookups = [_lookup(known) for known in fields]
        self._getters = [itemgetter(known.name) for known in fields]
        # A repeated name makes itemgetter return a tuple even for one column; `map` drops it.
        self._cells = itemgetter(*self.slots, *[*self.slots][:1]) if fields else tuple

    def __getstate__(self) -> dict[str, Any]:
        return {"fields": self.fields}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        self._adopt(saved["fields"])


def digests(texts: Sequence[Any]) -> list[float]:
    """The CRC-32 of each text, or NaN for None."""
    try:
        return [*map(crc32, map(str.encode, texts))]
    except (TypeError, UnicodeError):  # None, or a lone surrogate
        return [crc32(t.encode("utf-8", "surrogatepass")) if t else math.nan for t in texts]


def _lookup(known: Field) -> Callable[[Any], float]:
    """A built-in that does `look_up` for plain values, and serves until the column shows others."""
    if known.kind == "number":
        return pos
    if known.kind == "boolean":
        return {False: 0.0, True: 1.0, None: math.nan}.__getitem__
    return known.codes.__getitem__
