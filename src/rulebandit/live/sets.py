"""Sets of candidates as a journal stores them: a JSON list for each attribute, compressed.

Cells are stored as those of a context are. An attribute has one type within a set, and a set says
nothing of any other. The chosen candidate's cells are also stored among those of its context, named
with the `PREFIX`, so the census and the agent follow them without unpacking a set.
"""

import json
import math
import zlib
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from functools import cache, lru_cache
from itertools import chain, repeat
from types import NoneType
from typing import Any, NamedTuple

import numpy as np

from rulebandit.core.errors import InputError
from rulebandit.live import contexts
from rulebandit.live.contexts import EXACT, MAX_COLUMNS, MAX_NAME_LENGTH, Batch, column_of_stored
from rulebandit.tables.candidates import (
    MAX_CANDIDATES,
    PREFIX,
    CandidateSets,
    as_candidates,
    as_records,
    candidate_reader,
    check_set,
)
from rulebandit.tables.schema import MAX_LEVEL_LENGTH, Field, Schema
from rulebandit.tables.table import Kind, Table

MAX_CELLS = 1_000_000  # of a set, blanks included
_FEW = 100  # candidates, up to which the agent reads dicts more quickly than a table

Columns = dict[str, list[Any]]


class PackedSet(NamedTuple):
    size: int
    cells: bytes

    def columns(self) -> Columns:
        return json.loads(zlib.decompress(self.cells))  # type: ignore[no-any-return]

    def is_like(self, other: "PackedSet") -> bool:
        """Whether both hold the same candidates, however their keys and numbers were written."""
        return self == other or (self.size == other.size and self.columns() == other.columns())


class Misfit(NamedTuple):
    """An attribute whose cells do not fit the agent's."""

    name: str
    known: Kind
    given: Kind
    cells: int


class Offer(NamedTuple):
    """What it takes to record a choice from a set."""

    packed: PackedSet
    given: Callable[[int], Any]  # the candidate at a position, as the user has it
    fitting: Container[str]  # the agent's attributes whose cells fit
    misfits: list[Misfit]


class Reading(NamedTuple):
    """A set that has been checked."""

    stored: Columns
    known: Any  # the candidates, with only the attributes that fit the agent's
    offer: Offer

    def cells(self, position: int) -> dict[str, Any]:
        """Those of one candidate, to store beside a context's."""
        cells = ((name, column[position]) for name, column in self.stored.items())
        return {PREFIX + name: cell for name, cell in cells if cell is not None}


def read(candidates: Any, attributes: Schema) -> Reading:
    """Refuse a set that cannot be stored, and read any other for an agent with these attributes."""
    size, given = _columns(candidates)
    stored, kinds, misfits = {}, {}, []
    for name, values in given.items():
        slot = attributes.slots.get(name)
        field = None if slot is None else attributes.fields[slot]
        kind, cells = _usual_kind(values, field), values
        if kind is None:
            kind, cells = _checked(name, values, field)
        if kind == "blank":
            continue
        stored[name] = cells
        if field is None:
            _check_name(name)
        elif kind == field.kind or np.all(field.fits(kind, column_of_stored(cells, kind).codes)):
            kinds[name] = kind
        else:
            misfits.append(Misfit(name, field.kind, kind, size - cells.count(None)))
    known = candidates
    as_given = all(name in kinds and stored[name] is given[name] for name in given)
    if size > _FEW or not isinstance(candidates, list) or not as_given:
        known = Table({n: column_of_stored(stored[n], kind) for n, kind in kinds.items()}, size)
    packed = PackedSet(size, zlib.compress(contexts.to_json(stored).encode(), 1))
    return Reading(
        stored, known, Offer(packed, cache(candidate_reader(candidates)), kinds, misfits)
    )


class SetBatch(Batch):
    """Many stored sets as a row for each candidate. Its columns are named with the `PREFIX`.
    Of a set that has more than `most`, it takes an even pick."""

    def __init__(self, packed: Sequence[PackedSet], most: int = MAX_CANDIDATES) -> None:
        distinct = {each: _thinned(each, most) for each in set(packed)}
        self._sets = [distinct[each] for each in packed]
        self._parts = {}
        self.starts = np.cumsum([0, *(size for size, _ in self._sets)])
        self.names = Counter()
        for size, columns in self._sets:
            self.names.update({PREFIX + n: size - c.count(None) for n, c in columns.items()})

    def __len__(self) -> int:
        return int(self.starts[-1])

    def sets(self, fields: Iterable[Field]) -> CandidateSets:
        """With these attributes, in which a cell that does not fit is missing."""
        table = self.table(field for field in fields if field.name in self.names)
        return CandidateSets(sides(table)[1], self.starts)

    def _cells(self, name: str) -> list[Any]:
        name = name.removeprefix(PREFIX)
        parts = (columns.get(name) or repeat(None, size) for size, columns in self._sets)
        return [*chain.from_iterable(parts)]


def sides(table: Table) -> tuple[Table, Table]:
    """A table's columns of the context, and its attributes without their `PREFIX`."""
    attributes = {n.removeprefix(PREFIX): table[n] for n in table.columns if n.startswith(PREFIX)}
    context = table.select(name for name in table.columns if not name.startswith(PREFIX))
    return context, Table(attributes, len(table))


def _thinned(packed: PackedSet, most: int) -> tuple[int, Columns]:
    if packed.size <= most:
        return packed.size, packed.columns()
    kept = (np.arange(most) * packed.size // most).tolist()
    return most, {name: [cells[k] for k in kept] for name, cells in packed.columns().items()}


def _columns(candidates: Any) -> tuple[int, Columns]:
    """How many candidates there are, and their values by attribute. Ids are text."""
    if not isinstance(candidates, list | tuple):
        table = as_candidates(candidates)
        _check_shape(len(table), len(table.columns))
        return len(table), {name: column.values() for name, column in table.columns.items()}
    records, ids = as_records(candidates)
    check_set(ids)
    names = dict.fromkeys(chain.from_iterable(records))
    _check_shape(len(records), len(names))
    return len(records), {str(name): [*map(dict.get, records, repeat(name))] for name in names}


def _check_shape(size: int, attributes: int) -> None:
    if attributes > (most := min(MAX_COLUMNS, MAX_CELLS // size)):
        raise InputError(
            f"the candidates have {attributes:,} attributes; the limit for {size:,} is {most:,}"
        )


@lru_cache(maxsize=MAX_COLUMNS)
def _check_name(name: str) -> None:
    contexts.check_text("an attribute's name", name, MAX_NAME_LENGTH)
    if not name.strip():
        raise InputError("an attribute's name is blank; name it")


def _usual_kind(values: list[Any], field: Field | None) -> Kind | None:
    """A quick test for an attribute whose values are all stored as they are."""
    types = set(map(type, values))
    if NoneType in types:
        types.remove(NoneType)
        values = [value for value in values if value is not None]
    if not types:
        return "blank"
    if types <= {int, float}:
        exact = max(map(abs, values)) < EXACT and not math.isnan(sum(values))
        return "number" if exact else None
    if types == {str} and not (field and field.kind == "date"):
        short = max(map(len, values)) <= MAX_LEVEL_LENGTH
        plain = short and all(map(str.strip, values)) and "".join(values).isprintable()
        return "text" if plain else None
    return "boolean" if types == {bool} else None


def _checked(name: str, values: list[Any], field: Field | None) -> tuple[Kind, list[Any]]:
    """An attribute's one kind, and its stored cells."""
    cells = [contexts.checked(PREFIX + name, value, field) for value in values]
    found = [kind for kind, _ in cells]
    kinds: list[Kind] = [kind for kind in dict.fromkeys(found) if kind != "blank"]
    if set(kinds) == {"boolean", "number"}:
        kinds = ["number"]
    if len(kinds) > 1:
        places = ", ".join(f"{kind} in candidate {found.index(kind) + 1:,}" for kind in kinds)
        raise InputError(f"the attribute {name!r} changes type: {places}; keep one type for each")
    stored = [None if kind == "blank" else contexts.stored_cell(kind, c) for kind, c in cells]
    return kinds[0] if kinds else "blank", stored
