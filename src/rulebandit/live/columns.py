"""The columns that a journal has met, and contexts as it stores them.

A stored context is a list of cells, one per column: text as it is, anything else as its code (see
`tables.table.Column`), and None where blank. A column keeps its kind for good, so whatever is
stored can be learned later, in any order.
"""

import json
import math
from collections.abc import Sequence
from datetime import date, datetime
from itertools import zip_longest
from typing import Any

import numpy as np

from rulebandit.core.errors import InputError
from rulebandit.tables.schema import MAX_LEVEL_LENGTH, Field
from rulebandit.tables.table import Column, Kind, Table, as_context, classify, decode

MAX_COLUMNS = 1_000
MAX_NAME_LENGTH = 200
LOG_COLUMNS = ("id", "time", "action", "probability", "reward", "allowed")
_LAST_DAY = classify("", date.max)[1]  # a moment late in it would round into the year 10000

Cells = list[Any]


class Columns:
    def __init__(self, kinds: dict[str, Kind]) -> None:
        self.kinds = dict(kinds)
        self._slots = {name: (slot, kind) for slot, (name, kind) in enumerate(kinds.items())}

    def cells(self, context: Any) -> Cells:
        """Check and code a context, taking in its new columns."""
        cells: Cells = [None] * len(self.kinds)
        given = as_context(context)
        for name, value in given.items():
            kind, cell = classify(name, value)
            if kind == "blank":
                continue
            if name not in self._slots:
                # An agent that learned from an export knows a context's `time` as `context_time`.
                if (alias := exported_name(name)) in self._slots and alias not in given:
                    name = alias
                else:
                    self._admit(name, kind)
                    cells.append(None)
            slot, known = self._slots[name]
            if kind == "text":
                check_text(f"column {name!r}", cell, MAX_LEVEL_LENGTH)
            elif math.isinf(cell):
                raise InputError(f"column {name!r} holds {value}; give a finite number or a blank")
            cells[slot] = cell if kind == known else _convert(Field(name, known), kind, cell)
        while cells and cells[-1] is None:
            cells.pop()
        return cells

    def context(self, cells: Cells, fields: list[Field]) -> dict[str, Any]:
        """Stored cells as a context for an agent with these fields, and with nothing new to it."""
        named = dict(zip(self.kinds, cells, strict=False))
        context = {}
        for field in fields:
            cell = named.get(field.name)
            if cell is None:
                cell = math.nan
            context[field.name] = decode("date", cell, []) if field.kind == "date" else cell
        return context

    def _admit(self, name: str, kind: Kind) -> None:
        check_text("a column's name", name, MAX_NAME_LENGTH)
        if not name.strip():
            raise InputError("a column's name is blank; name it")
        if len(self.kinds) >= MAX_COLUMNS:
            raise InputError(f"column {name!r} is one too many: a journal holds {MAX_COLUMNS:,}")
        self._slots[name] = len(self.kinds), kind
        self.kinds[name] = kind


def check_text(what: str, text: str, limit: int) -> None:
    """Refuse text that is too long, or that an exported file could not hold."""
    if len(text) > limit:
        raise InputError(f"{what} has {len(text):,} characters; the limit is {limit:,}")
    if not text.isprintable() and any(c == "\0" or "\ud800" <= c <= "\udfff" for c in text):
        raise InputError(f"{what} holds {text!r}, which is not valid text")


def exported_name(name: str) -> str:
    """Sets a context's column apart from the exported log's own."""
    return f"context_{name}" if name.strip().lower() in LOG_COLUMNS else name


def table_of(kinds: dict[str, Kind], stored: Sequence[str]) -> Table:
    """Stored contexts, each as JSON, as a table."""
    by_column = zip_longest(*json.loads(f"[{','.join(stored)}]"))
    blank = (None,) * len(stored)
    columns = {name: column_from(kind, next(by_column, blank)) for name, kind in kinds.items()}
    return Table(columns, len(stored))


def column_from(kind: Kind, cells: Sequence[Any]) -> Column:
    if kind != "text":
        return Column(kind, np.array(cells, np.float64))
    levels = [text for text in dict.fromkeys(cells) if text is not None]
    codes = {text: float(code) for code, text in enumerate(levels)}
    return Column(kind, np.array([*map(codes.get, cells)], np.float64), levels)


def _convert(known: Field, kind: Kind, cell: Any) -> Any:
    """A cell of another kind than its column's. JSON has no dates, so text may stand for one."""
    if (known.kind, kind) != ("date", "text"):
        known.check(kind, cell)
        return cell
    try:
        return min(classify(known.name, datetime.fromisoformat(cell))[1], _LAST_DAY)
    except (ValueError, OverflowError):
        raise InputError(
            f"column {known.name!r} holds dates; write one like 2025-01-31, not {cell!r}"
        ) from None
