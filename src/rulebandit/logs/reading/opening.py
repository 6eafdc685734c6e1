"""Finds a log's rows, in files or in memory, and reads only the columns that play a part."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from rulebandit.core.errors import InputError
from rulebandit.logs.reading import allowed
from rulebandit.logs.reading.log import Origin
from rulebandit.logs.reading.roles import Roles
from rulebandit.logs.reading.time import named_as_time
from rulebandit.logs.vowpal import is_vowpal, read_vowpal
from rulebandit.tables.files import Source, column_names, files_matching
from rulebandit.tables.files.names import find_column
from rulebandit.tables.selection import names_of, selected
from rulebandit.tables.table import Table

T = TypeVar("T")


@dataclass(frozen=True)
class InMemory:
    table: Table
    place: Callable[[int], str] = lambda row: f"row {row + 1} (index {row})"

    def __len__(self) -> int:
        return len(self.table)

    def batches(self, rows: int) -> Iterator[Table]:
        return (self.table.take(slice(at, at + rows)) for at in range(0, len(self), rows))

    def where(self, row: int) -> str:
        return self.place(row)


@contextmanager
def opened(log: Any, typed: Roles, text: Iterable[str] = ()) -> Iterator[tuple[Origin, Roles]]:
    """In files, the columns in `text` are read as text even if they look like numbers."""
    if not _is_path(log):
        names = names_of(log)
        table, roles = _with_clock(_matched(typed, names), names, lambda r: selected(log, r.names))
        yield InMemory(table), roles
    elif is_vowpal(log):
        events = read_vowpal(log)
        # The format itself says what was known before the action, and the action's probability.
        context, propensity = typed.context or events.context, typed.propensity or "probability"
        typed = replace(typed, context=context, propensity=propensity)
        yield InMemory(events.table, events.where), typed.matched(list(events.table.columns))
    else:
        names = column_names(log)
        try:
            roles = _matched(typed, names)
        except InputError as error:
            raise InputError(f"{files_matching(log)[0]}: {error}") from None
        source, roles = _with_clock(
            roles, names, lambda r: Source(log, r.names, text=text, verbatim=[r.action])
        )
        with source:
            yield source, roles


def states_its_roles(log: Any) -> bool:
    return _is_path(log) and is_vowpal(log)


def _matched(typed: Roles, names: list[str]) -> Roles:
    return replace(typed.matched(names), allowed=find_column(allowed.COLUMN, names))


def _with_clock(roles: Roles, names: list[str], read: Callable[[Roles], T]) -> tuple[T, Roles]:
    """Where the split must be worked out, also read a column that is named like a time. Nobody
    asked for it, so it may fail."""
    clock = next((name for name in names if name not in roles.names and named_as_time(name)), None)
    if clock and not roles.propensity:
        with suppress(InputError):
            return read(timed := replace(roles, clock=clock)), timed
    return read(roles), roles


def _is_path(log: Any) -> bool:
    items = log if isinstance(log, list | tuple) and log else [log]
    return all(isinstance(item, str | os.PathLike) for item in items)
