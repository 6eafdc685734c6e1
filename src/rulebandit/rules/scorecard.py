"""A scorecard: rules that give points to candidates."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rulebandit.core.arrays import Array, Ints
from rulebandit.core.errors import InputError
from rulebandit.core.saving import PathLike
from rulebandit.rules import document, printing, python
from rulebandit.rules.conditions import covered
from rulebandit.rules.rule import PointsRule, cells_of, check_columns, columns_of
from rulebandit.tables.candidates import (
    ID,
    PREFIX,
    CandidateSets,
    are_sets,
    as_candidates,
    as_records,
    as_sets,
    check_set,
    id_text,
    identified,
    picked,
    spans,
)
from rulebandit.tables.selection import names_of
from rulebandit.tables.table import Column, Kind, Table, as_context

_PIECE = 2**20  # pairs that are held at once


@dataclass(frozen=True, repr=False)
class Scorecard:
    """Gives each candidate the points of all rules that hold, and chooses the first with the most.

    `given_up` is the mean reward per decision by which it falls short of the model that it
    summarises, if one did.

    >>> cheap = {"column": "candidate.price", "type": "number", "<=": {"column": "budget"}}
    >>> rules = [{"if": [cheap], "points": 3}]
    >>> card = Scorecard.from_dict({"format": 1, "kind": "scorecard", "rules": rules})
    >>> card
    Choose the candidate with the most points.
    +3  price <= budget
    >>> card.best({"budget": 40}, candidates=[{"price": 55}, {"price": 30}])
    {'price': 30}
    """

    rules: tuple[PointsRule, ...]
    given_up: float | None = None

    @classmethod
    def of(
        cls,
        rules: Collection[PointsRule],
        given_up: float | None = None,
        shared: Iterable[str] = (),
    ) -> "Scorecard":
        """`shared` has names that the context and the candidates both have. The scorecard keeps
        those that its rules read, and adds any that they show."""
        read = columns_of(rules)
        both = {*shared, *(name for name in read if PREFIX + name in read)}
        names = frozenset(name for name in both if name in read or PREFIX + name in read)
        return cls(tuple(replace(rule, shared=names) for rule in rules), given_up)

    @property
    def columns(self) -> dict[str, Kind]:
        """The columns that the rules read, each with its type. An attribute is `candidate.NAME`."""
        return columns_of(self.rules)

    @property
    def shared(self) -> frozenset[str]:
        """Those of their names that the context and the candidates both have."""
        return frozenset().union(*(rule.shared for rule in self.rules))

    def best(self, context: Any, candidates: Any) -> Any:
        """The candidate for one context, from one set."""
        if are_sets(candidates):
            raise InputError("best takes one set of candidates; for many, use apply")
        if isinstance(candidates, list | tuple):
            records, ids = as_records(candidates)
            check_set(ids)
            # The export is far quicker on a few dicts, but `apply` words a fault better.
            if all(type(name) is str for name in set().union(*records)):
                with suppress(TypeError, ValueError, OverflowError):
                    totals = self._exported(as_context(context), records)
                    return candidates[totals.index(max(totals))]
        return self.apply([context], candidates)[0]

    def apply(self, table: Any, candidates: Any = None) -> Array:
        """The candidate for each row, as an array of objects. `candidates` is one set for all rows,
        or a set for each. Without them, this gives `points`."""
        if candidates is None:
            return self.points(table)
        return np.fromiter(picked(candidates, self.positions(table, candidates)), object)

    def positions(self, table: Any, candidates: Any) -> Ints:
        """For each row, where its candidate stands in its set."""
        found = (sets.best(self._totals(sets.table)) for sets in self._pairs(table, candidates))
        return np.concatenate([np.zeros(0, np.int64), *found])

    def points(self, table: Any, candidates: Any = None) -> Ints:
        """The points of each candidate, one row's set after another. Without `candidates`, each row
        holds both a context and a candidate."""
        if candidates is None:
            return self._totals(self._joined(table))
        found = (self._totals(sets.table) for sets in self._pairs(table, candidates))
        return np.concatenate([np.zeros(0, np.int64), *found])

    def headers(self, has: Callable[[str], Any]) -> dict[str, str]:
        """What each of the `columns` is called in a table of pairs that `has` some names. An
        attribute may go without its prefix, unless the context has that name too."""
        bare, shared = {name: name.removeprefix(PREFIX) for name in self.columns}, self.shared
        return {n: n if short in shared or has(n) else short for n, short in bare.items()}

    @cached_property
    def _exported(self) -> Any:
        """The exported `points`. Names and values stand in its source only as Python literals."""
        scope: dict[str, Any] = {}
        exec(self.to_python(), scope)
        return scope["points"]

    def _totals(self, pairs: Table) -> Array:
        totals = np.zeros(len(pairs), np.int64)
        for rule in self.rules:
            totals += rule.points * covered(rule.conditions, pairs)
        return totals

    def _joined(self, table: Any) -> Table:
        if isinstance(table, list | tuple):
            rows = [as_context(row) for row in table]
            headers = self.headers(lambda name: any(name in row for row in rows))
            ids = headers.get(PREFIX + ID)
            table = [{**row, ids: id_text(row.get(ids))} for row in rows] if ids else rows
        else:
            headers = self.headers(names_of(table).__contains__)
        cells = cells_of(table, list(headers.values()))
        columns = {name: cells[header] for name, header in headers.items()}
        if PREFIX + ID in columns:
            columns[PREFIX + ID] = _as_ids(columns[PREFIX + ID])
        return Table(columns, len(cells))

    def _pairs(self, table: Any, candidates: Any) -> Iterator[CandidateSets]:
        """Each row's set, joined with the row, a piece at a time."""
        names = {n: n.removeprefix(PREFIX) for n in self.columns if n.startswith(PREFIX)}
        contexts = cells_of(table, [name for name in self.columns if name not in names])
        if are_sets(candidates):
            sets = as_sets(candidates)
            offered, firsts, sizes = sets.table, sets.starts[:-1], sets.sizes
            if len(sets) != len(contexts):
                raise InputError(
                    f"{len(contexts)} rows and {len(sets)} sets of candidates: "
                    "give one set for each row, or one for them all"
                )
        else:
            offered = as_candidates(candidates)
            firsts, sizes = np.zeros(len(contexts), np.int64), np.full(len(contexts), len(offered))
            if not isinstance(candidates, list | tuple):
                check_columns(names.values(), offered.columns)
        blank = Column("blank", np.full(len(offered), np.nan))
        attributes = {name: offered.columns.get(short, blank) for name, short in names.items()}
        step = _PIECE // int(sizes.max(initial=1))
        for start in range(0, len(contexts), step):
            piece = slice(start, start + step)
            rows, starts = spans(firsts[piece], sizes[piece])
            own = contexts.take(np.repeat(start + np.arange(len(starts) - 1), sizes[piece]))
            other = Table(attributes, len(offered)).take(rows)
            yield CandidateSets(Table(own.columns | other.columns, len(rows)), starts)

    def to_sql(
        self,
        dialect: str | None = None,
        *,
        context: str | None = None,
        candidate: str | None = None,
    ) -> str:
        """The points as one expression, to ORDER BY over a join. `context` and `candidate` are what
        the query calls its two tables. Without them, only `shared` names are qualified."""
        from rulebandit.rules import sql

        return sql.total(self.rules, self.shared, dialect, context, candidate)

    def to_python(self) -> str:
        """The source of `points(context, candidates)` and `best(context, candidates)`, which need
        only the standard library."""
        return python.scorecard_source(self.rules)

    def to_dict(self) -> dict[str, Any]:
        """What `save` writes, as plain lists and dicts."""
        return document.written_scorecard(self.rules, self.given_up, self.shared)

    @classmethod
    def from_dict(cls, saved: Any) -> "Scorecard":
        """The scorecard that `to_dict` describes."""
        return cls.of(*document.parsed_scorecard(saved))

    def save(self, path: PathLike) -> None:
        """Write the scorecard as JSON that can be edited by hand, whole or not at all."""
        document.save(self.to_dict(), path)

    @classmethod
    def load(cls, path: PathLike) -> "Scorecard":
        """Read a scorecard that `save` or a person wrote."""
        return document.load(path, cls.from_dict)

    def __reduce__(self) -> Any:
        return type(self), (self.rules, self.given_up)  # `_exported` cannot be pickled

    def __repr__(self) -> str:
        return printing.scorecard_text(self.rules)


def _as_ids(column: Column) -> Column:
    if column.kind == "number" and np.any(np.abs(column.codes) >= 2**53):
        raise InputError("these ids have too many digits to be told apart as numbers; give text")
    return identified(Table({ID: column}, len(column.codes)))[ID]
