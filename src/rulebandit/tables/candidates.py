"""The candidates on offer: one set as a user gives it, many sets at once, or a long table."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, ValuesView
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import repeat
from operator import countOf
from types import NoneType
from typing import Any, NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Ints
from rulebandit.core.errors import InputError
from rulebandit.tables.frames import as_table, cells_of, records_of, row_reader
from rulebandit.tables.table import Column, Table, as_context, classify, column_of, decode

ID = "id"
PREFIX = "candidate."  # of an attribute's name, among the columns of a context
MAX_CANDIDATES = 10_000

_STRAY_BLANKS = 0.01  # of the filled cells; more takes a sparse attribute for context
_FEW_ROWS = 300  # up to which a frame is read sooner as dicts than by its columns
_EXACT = 2.0**53  # a float holds every whole number up to this


@dataclass(frozen=True, eq=False)
class CandidateSets:
    """Set i is the rows `starts[i]:starts[i + 1]` of a table, whose ids are text."""

    table: Table
    starts: Ints

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def sizes(self) -> Ints:
        return np.diff(self.starts)

    @property
    def owners(self) -> Ints:
        """The set that each row belongs to."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def take(self, which: Any) -> "CandidateSets":
        """The sets picked by a slice, indices or flags."""
        rows, starts = spans(self.starts[:-1][which], self.sizes[which])
        return CandidateSets(self.table.take(rows), starts)

    def chosen(self, positions: Ints) -> Table:
        """One candidate of each set."""
        return self.table.take(self.starts[:-1] + positions)

    def records(self, i: int) -> list[dict[str, Any]]:
        return self.table.take(slice(self.starts[i], self.starts[i + 1])).records()

    def best(self, values: Floats) -> Ints:
        """The position in each set of the first of its highest values."""
        return first_highest(values, self.starts)

    def check(self) -> "CandidateSets":
        """Refuse a set that is empty or too large, or that has an id twice."""
        sizes = self.sizes
        faulty = (sizes == 0) | (sizes > MAX_CANDIDATES)
        ids = self.table.columns.get(ID) or Column("blank", np.full(len(self.table), np.nan))
        keys = np.sort(self.owners * len(ids.levels) + ids.codes)
        faulty[(keys[1:][keys[1:] == keys[:-1]] // len(ids.levels or [0])).astype(np.intp)] = True
        for i in np.flatnonzero(faulty)[:1]:
            own = Column(ids.kind, ids.codes[self.starts[i] : self.starts[i + 1]], ids.levels)
            check_set(own.values(), f" in set {i + 1}" if len(self) > 1 else "")
        return self


def spans(firsts: Ints, sizes: Ints) -> tuple[Ints, Ints]:
    """The indices of some spans, one span after another, and where each then starts."""
    starts = np.concatenate([[0], np.cumsum(sizes)])
    return np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], sizes), starts


def first_highest(values: Floats, starts: Ints) -> Ints:
    """The position of the first of the highest values, in each span between `starts`."""
    firsts = starts[:-1]
    tops = np.maximum.reduceat(values, firsts).repeat(np.diff(starts))
    highest = np.flatnonzero(values == tops)
    return np.asarray(highest[highest.searchsorted(firsts)] - firsts)


def check_set(ids: Sequence[str | None], where: str = "") -> None:
    """Refuse a set whose candidates have these ids, or None for no id."""
    if not ids:
        raise InputError(f"there are no candidates{where}; offer at least one")
    if len(ids) > MAX_CANDIDATES:
        raise InputError(f"there are {len(ids):,} candidates{where}; at most {MAX_CANDIDATES:,}")
    if len(set(ids)) < len(ids):
        for name, times in Counter(filter(None, ids)).most_common(1):
            if times > 1:
                raise InputError(f"the id {name!r} is given to {times} candidates{where}")


def id_text(value: Any) -> str | None:
    """An id as text, so that 17, 17.0 and "17" are one name. A blank is no id."""
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return str(value)
    if isinstance(value, Decimal) and value.is_finite() and value == int(value):
        return str(int(value))
    if type(value).__name__ == "UUID":
        return str(value)
    kind, code = classify(ID, value)
    return None if kind == "blank" else code if kind == "text" else str(decode(kind, code, []))


def as_records(candidates: Sequence[Any]) -> tuple[Sequence[Any], list[str | None]]:
    """Candidates as plain dicts whose ids are text, and those ids."""
    if countOf(map(type, candidates), dict) < len(candidates):
        candidates = [dict(as_context(_checked_candidate(each))) for each in candidates]
    ids: list[Any] = [*map(dict.get, candidates, repeat(ID))]
    try:
        plain = all(map(str.strip, ids))
    except TypeError:
        plain = countOf(map(type, ids), NoneType) == len(ids)
    if not plain:
        ids = list(map(id_text, ids))
        candidates = [each | {ID: name} for each, name in zip(candidates, ids, strict=True)]
    return candidates, ids


def _checked_candidate(candidate: Any) -> Any:
    if isinstance(candidate, str) or not np.iterable(candidate):
        raise InputError(
            f"a candidate is a dict of attributes, such as {{'id': 'a17'}}, not {candidate!r}"
        )
    return candidate


def listed_if_few(candidates: Any) -> Any:
    """A short data frame as dicts, and a mere iterable as a list. All else stays as it is."""
    if isinstance(candidates, list):
        return candidates
    if isinstance(candidates, Iterator | ValuesView | deque):
        return list(candidates)
    shape: Any = getattr(candidates, "shape", ())
    if len(shape) == 2 and shape[0] <= _FEW_ROWS and not isinstance(candidates, np.ndarray):
        return records_of(candidates)
    return candidates


def identified(candidates: Any) -> Table:
    """Any table of candidates, with its ids as text."""
    if isinstance(candidates, list | tuple):
        return as_table(as_records(candidates)[0])
    if isinstance(candidates, Mapping) and not all(map(_is_column, candidates.values())):
        raise InputError("candidates must be a list of dicts or a table, not a single dict")
    if isinstance(candidates, Mapping) and any(isinstance(c, Mapping) for c in candidates.values()):
        raise InputError(
            "candidates must be a list of dicts, each with its 'id', not a dict of dicts"
        )
    table = as_table(candidates)
    if (ids := table.columns.get(ID)) is None or ids.kind in ("text", "blank"):
        return table
    if np.any(np.abs(ids.codes) >= _EXACT) and not isinstance(candidates, Table):
        named = column_of(ID, map(id_text, cells_of(candidates, ID)))
    else:
        values, places = np.unique(ids.codes, return_inverse=True)
        named = column_of(ID, map(id_text, Column(ids.kind, values).values()))
        named = Column(named.kind, named.codes[places], named.levels)
    return Table(table.columns | {ID: named}, len(table))


def _is_column(cells: Any) -> bool:
    return bool(np.iterable(cells)) and not isinstance(cells, str)


def is_context(data: Any) -> bool:
    """Whether this is one row, rather than a table."""
    if isinstance(data, Mapping):
        return not any(map(_is_column, data.values()))
    if isinstance(data, list | tuple):
        return bool(data) and not any(map(_is_column, data))
    return len(getattr(data, "shape", ())) == 1 and not getattr(data.dtype, "names", None)


def as_candidates(candidates: Any) -> Table:
    """One set, checked."""
    table = identified(candidates)
    return CandidateSets(table, np.array([0, len(table)])).check().table


def are_sets(candidates: Any) -> bool:
    """Whether these are a set for each of many contexts, rather than one set."""
    if isinstance(candidates, list | tuple) and candidates:
        first = candidates[0]
        if isinstance(first, list | tuple) and not hasattr(first, "_asdict"):
            return not first or all(map(_is_column, first))
        return isinstance(first, Table) or len(getattr(first, "shape", ())) == 2
    return isinstance(candidates, CandidateSets)


def as_sets(sets: Any) -> CandidateSets:
    """A list of sets as one table, checked."""
    if isinstance(sets, CandidateSets):
        return sets.check()
    each = [
        s if isinstance(s, list | tuple) else identified(s).records()
        for s in map(listed_if_few, sets)
    ]
    table = identified([candidate for candidates in each for candidate in candidates])
    return CandidateSets(table, np.cumsum([0, *map(len, each)])).check()


def candidate_reader(candidates: Any) -> Callable[[int], Any]:
    """Gives the candidate at a position in one set, as the user has it."""
    return (
        candidates.__getitem__ if isinstance(candidates, list | tuple) else row_reader(candidates)
    )


def names_in(candidates: Any) -> list[Any]:
    """Each candidate's id as the user has it, or else its position."""
    table = as_candidates(candidates)
    read, named = candidate_reader(candidates), table.columns.get(ID)
    known = np.zeros(len(table), np.bool_) if named is None else ~np.isnan(named.codes)
    ids = [as_context(read(k))[ID] if has else k for k, has in enumerate(known)]
    return ids if len(set(ids)) == len(ids) else list(range(len(ids)))


def picked(candidates: Any, positions: Ints) -> list[Any]:
    """The candidate at each position: of one set, or of one set after another."""
    if isinstance(candidates, CandidateSets):
        return candidates.chosen(positions).records()
    if are_sets(candidates):
        return [candidate_reader(s)(k) for s, k in zip(candidates, positions.tolist(), strict=True)]
    read = candidate_reader(candidates)
    distinct = {position: read(position) for position in set(positions.tolist())}
    return list(map(distinct.__getitem__, positions.tolist()))


class LongTable(NamedTuple):
    contexts: Table  # a row for each decision, in the order in which they first appear
    sets: CandidateSets
    rows: Ints  # where each candidate stood in the table


def from_long(
    table: Table, decision: str, action: str | None = None, skip: Iterable[str] = ()
) -> LongTable:
    """Split a table that has a row for each candidate. The column `action` gives their ids. Any
    other is an attribute if its name has the `PREFIX` or it varies within a decision."""
    codes = table[decision].codes
    for row in np.flatnonzero(np.isnan(codes))[:1]:
        raise InputError(f"row {row + 1} has no {decision!r}; every candidate needs its decision")
    _, firsts, groups = np.unique(codes, return_index=True, return_inverse=True)
    heads = firsts[groups]  # the first row of each row's decision
    rows, firsts = np.argsort(heads, kind="stable"), np.sort(firsts)
    contexts, attributes = {}, {} if action is None else {ID: table[action]}
    for name in (name for name in table.columns if name not in {decision, action, *skip}):
        short = name.removeprefix(PREFIX)
        if short == name and (cells := _shared(table[name].codes, heads)) is not None:
            contexts[name] = replace(table[name], codes=cells)
        elif short in attributes:
            raise InputError(f"two columns give the attribute {short!r}; leave out {name!r}")
        else:
            attributes[short] = table[name]
    starts = np.append(heads[rows].searchsorted(firsts), len(rows))
    sets = CandidateSets(identified(Table(attributes, len(table))).take(rows), starts)
    return LongTable(Table(contexts, len(table)).take(firsts), sets, rows)


def _shared(cells: Floats, heads: Ints) -> Floats | None:
    """Each decision's one value at its first row, or None if a column varies within decisions.
    Blanks beside a value do not count if they are rare, or if only first rows are filled in."""
    if np.array_equal(cells, cells[heads], equal_nan=True):
        return cells
    known, values = np.flatnonzero(cells == cells), np.full(len(cells), np.nan)
    values[heads[known]] = cells[known]
    gaps = np.count_nonzero(values[heads] == values[heads]) - len(known)
    stray = gaps < _STRAY_BLANKS * len(known) or np.array_equal(heads[known], known)
    return values if stray and np.array_equal(cells[known], values[heads[known]]) else None
