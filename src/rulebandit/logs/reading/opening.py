"""Finds a log's rows, in files or in memory, and reads only the columns that play a part."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rulebandit.core.errors import InputError
from rulebandit.logs import tuning
from rulebandit.logs.reading import allowed, long
from rulebandit.logs.reading.hint import refuse_if_long
from rulebandit.logs.reading.origin import InMemory, Offers, Origin
from rulebandit.logs.reading.roles import Roles
from rulebandit.logs.reading.time import named_as_time
from rulebandit.logs.vowpal import NAMED_ONLY, is_vowpal, read_vowpal
from rulebandit.tables.candidates import ID, PREFIX, identified
from rulebandit.tables.files import Source, column_names, files_matching, read_table
from rulebandit.tables.files.names import find_column
from rulebandit.tables.selection import names_of, selected
from rulebandit.tables.table import Table

_GLANCE = 1000  # rows


class Opened(NamedTuple):
    origin: Origin
    roles: Roles
    offers: Offers | None = None


@contextmanager
def opened(
    log: Any, typed: Roles, needed: Mapping[str, str] = {}, candidates: bool | None = None
) -> Iterator[Opened]:
    """`needed` are the columns that a policy reads, with their kinds. `candidates` says whether the
    log must be read as choices among candidates, or as named actions; None lets the log decide."""
    if _is_path(log) and is_vowpal(log):
        yield _vowpal(log, typed, needed, candidates)
        return
    names = _names(log)
    text = [name for name, kind in needed.items() if kind == "text" and name != PREFIX + ID]
    text += [name.removeprefix(PREFIX) for name in text]
    with ExitStack() as sources:

        def read(columns: list[str], verbatim: list[str | None]) -> Origin:
            if not _is_path(log):
                return InMemory(selected(log, columns))
            source = Source(log, columns, text=text, verbatim=filter(None, verbatim))
            return sources.enter_context(source)

        if long.is_long(typed, names):
            if candidates is False:
                raise InputError(f"this log has a row for each candidate, but {NAMED_ONLY}")
            yield _long(log, typed, names, needed, read)
            return
        refuse_if_long(typed, names, lambda columns: _whole(read(columns, [])))
        if candidates:
            raise InputError(
                "this policy chooses among candidates, so the log needs a row for each; name the "
                "column that tells which were on offer together with --decision"
            )
        with _blaming(log):
            roles = replace(typed, context=[*typed.context, *needed]).matched(names)
        roles = replace(roles, allowed=find_column(allowed.COLUMN, names))
        origin, roles = _with_clock(roles, names, lambda r: read(r.names, [r.action]))
        if _mostly_blank(origin, roles.reward):
            refuse_if_long(roles, names, lambda c: _whole(read(c, [])), sparse=True)
        yield Opened(origin, roles)


def states_its_roles(log: Any, typed: Roles) -> bool:
    """Whether the log can be read with no context named. One that only looks long is refused."""
    if (_is_path(log) and is_vowpal(log)) or long.is_long(typed, names := _names(log)):
        return True
    read = read_table if _is_path(log) else selected
    refuse_if_long(typed, names, lambda columns: read(log, columns))
    return False


def _long(
    log: Any, typed: Roles, names: list[str], needed: Mapping[str, str], read: Callable[..., Origin]
) -> Opened:
    with _blaming(log):
        roles = long.long_roles(typed, names)
        spelled = long.spellings(needed, roles, names)
    kept = {*roles.names, *spelled.values()}
    columns = [name for name in names if name in kept or name not in roles.ignore]
    ids = [name for name in columns if name in (roles.action, roles.decision, ID, PREFIX + ID)]
    source = read(columns, ids)
    table = _with_exact(ids, _whole(source), log)
    origin, roles, offers = long.split(table, source.where, roles, spelled)
    if long.is_export(typed, names) and any(name.startswith(PREFIX) for name in names):
        roles = replace(roles, unvouched=[])  # a journal holds only what a request gave
    return Opened(origin, roles, offers)


def _vowpal(log: Any, typed: Roles, needed: Mapping[str, str], candidates: bool | None) -> Opened:
    """The format itself says what was known before the action, and the action's probability."""
    if typed.decision or typed.chosen:
        raise InputError(
            "--decision and --chosen are for tables; a Vowpal Wabbit log needs neither"
        )
    events = read_vowpal(log, candidates)
    origin, names = InMemory(events.table, events.where), list(events.table.columns)
    typed = replace(typed, propensity=typed.propensity or "probability")
    if (sets := events.sets) is None:
        context = [*typed.context, *needed] or events.context
        return Opened(origin, replace(typed, context=context).matched(names))
    own = {name: PREFIX + name if name in names else name for name in sets.table.columns}
    roles = typed.matched([*names, *own.values()])
    roles, sets = long.narrowed(roles, events.context, sets, own, needed)
    chosen = events.table["action"].codes.astype(np.int64)
    return Opened(origin, replace(roles, unvouched=[]), Offers(sets, chosen))


def _names(log: Any) -> list[str]:
    return column_names(log) if _is_path(log) else names_of(log)


def _whole(origin: Origin) -> Table:
    return origin.table if isinstance(origin, InMemory) else next(origin.batches(len(origin)))


def _with_exact(ids: list[str], table: Table, log: Any) -> Table:
    """Ids with more digits than a float holds are read again, as text."""
    columns = table.columns.copy()
    for name in (name for name in ids if np.any(np.abs(table[name].codes) >= 2**53)):
        if _is_path(log):
            with Source(log, [name], text=[name], verbatim=[name]) as source:
                columns[name] = source.table()[name]
        else:
            cells = [row.get(name) for row in log] if isinstance(log, list) else log[name]
            columns[name] = identified({ID: cells})[ID]
    return Table(columns, len(table))


def _mostly_blank(origin: Origin, name: str) -> bool:
    first = next(origin.batches(_GLANCE), None)
    return bool(first and np.mean(~np.isnan(first[name].codes)) <= 1 / tuning.LONG_ROWS)


@contextmanager
def _blaming(log: Any) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{files_matching(log)[0]}: {error}" if _is_path(log) else error) from None


def _with_clock(
    roles: Roles, names: list[str], read: Callable[[Roles], Origin]
) -> tuple[Origin, Roles]:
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
