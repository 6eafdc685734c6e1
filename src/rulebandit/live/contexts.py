"""Contexts as a journal stores them: JSON objects of the cells that were sent, without blanks.

A stored context says nothing of any other, so no request can spoil a later one. Only the agent's
`Schema` gives a column a type, and a cell that does not fit it is read as missing. JSON has no
dates, so one is stored as {"days": days since 1970}.
"""

import json
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache
from itertools import chain, count
from types import NoneType
from typing import Any, NamedTuple

import numpy as np

from rulebandit.core.errors import InputError
from rulebandit.tables.schema import MAX_LEVEL_LENGTH, Field, Schema
from rulebandit.tables.table import Column, Kind, Table, as_context, classify, decode

MAX_COLUMNS = 1_000  # in a context, in the agent and in an export
MAX_NAME_LENGTH = 200
LOG_COLUMNS = ("id", "time", "action", "probability", "reward", "allowed")
LONG_LOG_COLUMNS = (*LOG_COLUMNS, "decision", "chosen")
EXACT = 2.0**53  # a float holds every whole number below this

_LAST_DAY = classify("", date.max)[1]  # a moment late in it would round into the year 10000
_KINDS: dict[type, Kind] = {
    int: "number",
    float: "number",
    bool: "boolean",
    str: "text",
    dict: "date",
}

to_json = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, check_circular=False).encode


class Reading(NamedTuple):
    """A context that has been checked."""

    stored: dict[str, Any]
    known: dict[str, Any]  # the cells that fit the agent's columns
    misfits: list[tuple[str, int]]  # the agent's columns whose cells do not, each with a count of 1


def read(context: Any, schema: Schema, reserved: tuple[str, ...] = LOG_COLUMNS) -> Reading:
    """Refuse a context that cannot be stored, and read any other for an agent with this schema.
    An export keeps the `reserved` names for its own columns."""
    given = as_context(context)
    if len(given) > MAX_COLUMNS:
        raise InputError(f"a context has {len(given):,} columns; the limit is {MAX_COLUMNS:,}")
    stored, known, misfits = {}, {}, []
    for name, value in given.items():
        slot = schema.slots.get(name)
        if slot is not None and _is_usual(value, schema.fields[slot]):
            stored[name] = known[name] = value
            continue
        kind, cell = checked(name, value)
        if kind == "blank":
            continue
        # An agent that learned from an export knows a context's `time` as `context_time`.
        if (
            slot is None
            and (alias := _alias(name, reserved)) in schema.slots
            and alias not in given
        ):
            name, slot = alias, schema.slots[alias]
        if slot is not None:
            field = schema.fields[slot]
            if field.kind == "date":
                kind, cell = checked(name, value, field)
            if kind == field.kind or field.fits(kind, cell):
                known[name] = decode(kind, cell, []) if kind == "date" else cell
            else:
                misfits.append((name, 1))
        stored[name] = stored_cell(kind, cell)
    return Reading(stored, known, misfits)


def checked(name: str, value: Any, field: Field | None = None) -> tuple[Kind, Any]:
    """What `classify` gives, if it can be stored. For a field of dates, ISO text is a date."""
    if type(value) in (int, float) and abs(value) < EXACT:  # whole numbers are shorter in JSON
        return "number", value
    kind, cell = classify(name, value)
    if kind == "text":
        check_text(f"column {name!r}", cell, MAX_LEVEL_LENGTH)
        if field and field.kind == "date":
            with suppress(ValueError, OverflowError):
                return checked(name, datetime.fromisoformat(cell))
    elif math.isinf(cell):
        raise InputError(f"column {name!r} holds {value}; give a finite number or a blank")
    return kind, min(cell, _LAST_DAY) if kind == "date" else cell


def stored_cell(kind: Kind, cell: Any) -> Any:
    """The stored form of what `classify` gives."""
    if kind == "date":
        return {"days": cell}
    return bool(cell) if kind == "boolean" else cell


def column_of_stored(cells: list[Any], kind: Kind) -> Column:
    """From stored cells of one kind, and None for blanks."""
    codes: dict[str, int] = {}
    if kind == "text":
        codes = dict(zip(filter(None, dict.fromkeys(cells)), count()))
        cells = [*map(codes.get, cells)]
    elif kind == "date":
        cells = [cell and cell["days"] for cell in cells]
    return Column(kind, np.array(cells, np.float64), [*codes])


class Batch:
    """Many stored contexts, read column by column."""

    def __init__(self, stored: Sequence[str]) -> None:
        self._rows = json.loads(f"[{','.join(stored)}]")
        self._parts: dict[str, list[Column]] = {}
        self.names = Counter(chain.from_iterable(self._rows))  # how many cells each column has

    def __len__(self) -> int:
        return len(self._rows)

    def parts(self, name: str) -> list[Column]:
        """A column's cells of each kind that it holds, with the other kinds blank."""
        if name not in self._parts:
            cells = self._cells(name)
            kinds = sorted({_KINDS[each] for each in set(map(type, cells)) - {NoneType}})
            self._parts[name] = [
                column_of_stored(_only(kind, cells) if kinds[1:] else cells, kind) for kind in kinds
            ]
        return self._parts[name]

    def table(self, fields: Iterable[Field]) -> Table:
        """These columns, in which a cell that does not fit is missing."""
        return Table({field.name: self._column(field) for field in fields}, len(self))

    def _cells(self, name: str) -> list[Any]:
        return [row.get(name) for row in self._rows]

    def _column(self, field: Field) -> Column:
        codes, levels = np.full(len(self), np.nan), []
        for part in self.parts(field.name):
            np.copyto(codes, part.codes, where=np.isnan(codes) & field.fits(part.kind, part.codes))
            if part.kind == field.kind:
                levels = part.levels
        return Column(field.kind, codes, levels)


def check_text(what: str, text: str, limit: int) -> None:
    """Refuse text that is too long, or that an exported file could not hold."""
    if len(text) > limit:
        raise InputError(f"{what} has {len(text):,} characters; the limit is {limit:,}")
    if not text.isprintable() and any(c == "\0" or "\ud800" <= c <= "\udfff" for c in text):
        raise InputError(f"{what} holds {text!r}, which is not valid text")


def exported_name(name: str, reserved: tuple[str, ...]) -> str:
    """Sets a context's column apart from the exported log's own."""
    return f"context_{name}" if name.strip().lower() in reserved else name


def _is_usual(value: Any, field: Field) -> bool:
    """A quick test for the cell that fits, and is stored as it is."""
    if _KINDS.get(type(value)) != field.kind:
        return False
    if field.kind == "text":
        return value in field.codes and bool(value.isprintable())
    return field.kind != "date" and bool(abs(value) < EXACT)


@lru_cache(maxsize=MAX_COLUMNS)
def _alias(name: str, reserved: tuple[str, ...]) -> str:
    """The exported name of a new column, if it can be stored."""
    check_text("a column's name", name, MAX_NAME_LENGTH)
    if not name.strip():
        raise InputError("a column's name is blank; name it")
    return exported_name(name, reserved)


def _only(kind: Kind, cells: list[Any]) -> list[Any]:
    return [cell if _KINDS.get(type(cell)) == kind else None for cell in cells]
