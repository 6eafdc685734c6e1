"""A context and a candidate as one coded row, a *pair*, so that a term can span both.

A pair has a slot for each column of the context, for each attribute of the candidate, for each
*relation* between a column and an attribute, and for the candidate's *key*: a digest of its id,
which needs no list of the ids that have been seen.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import islice
from typing import Any

import numpy as np

from rulebandit.core.arrays import Floats, Ints
from rulebandit.core.errors import InputError
from rulebandit.core.jit import pinned
from rulebandit.tables.candidates import (
    ID,
    PREFIX,
    CandidateSets,
    are_sets,
    as_candidates,
    as_records,
    as_sets,
    check_set,
)
from rulebandit.tables.frames import as_table
from rulebandit.tables.joining import (
    NOT_TEXT,
    SIGNS,
    CodedSets,
    Layout,
    join_once,
    join_sets,
    relate_rows,
)
from rulebandit.tables.schema import MAX_COLUMNS, OTHER, Field, Schema, Widen, digests
from rulebandit.tables.table import Table

KEY_SLOT = 0


class Key(Field):
    """Of the kind "blank", which no condition reads."""


class Attribute(Field):
    """Named with the `PREFIX`."""

    rank = 1  # so that it does not matter how the two sides' columns took turns to arrive


@dataclass
class Relation(Field):
    """A boolean: whether `attribute sign column` holds. It is missing if either of them is."""

    attribute: str = ""
    sign: str = "="
    column: str = ""
    rank = 2

    @classmethod
    def of(cls, attribute: str, sign: str, column: str) -> "Relation":
        name = f"{PREFIX}{attribute} {sign} {column}"
        return cls(name, "boolean", attribute=attribute, sign=sign, column=column)


class PairSchema(Schema):
    """The fields of a pair. Each side has a schema of its own, which shares their categories."""

    _laid_out: int | None  # how many categories the matched columns had at the last layout

    def __init__(self, fields: list[Field] | None = None) -> None:
        self._take(fields or [Key(f"{PREFIX}(key)", "blank")])

    def encode(self, context: Any, widen: Widen | None = None) -> Floats:
        raise _needs_candidates()

    def encode_table(self, table: Table, widen: Widen | None = None) -> Floats:
        raise _needs_candidates()

    def encode_set(self, context: Any, candidates: Any, widen: Widen | None = None) -> CodedSets:
        """Code a context and one set. If either is refused, neither is admitted."""
        if isinstance(candidates, list | tuple):
            records, ids = as_records(candidates)
            check_set(ids)
            if found := self.candidate.look_up_records(records, digests(ids)):
                known, unsure = found
                x = self.context.encode(context, widen and partial(self._add_columns, widen))
                if widen and unsure:
                    self.candidate.admit_records(records, known, unsure)
                return CodedSets(x[None], known, _whole(len(known)))
            table = as_table(records)
        else:
            table = as_candidates(candidates)
        self.candidate.check(table)
        x = self.context.encode(context, widen and partial(self._add_columns, widen))
        return CodedSets(x[None], self._candidates(table, widen), _whole(len(table)))

    def encode_pair(self, context: Any, candidate: Any, widen: Widen) -> Floats:
        """Code a context and one candidate. If either is refused, neither is admitted."""
        (record,), ids = as_records([candidate])
        self.candidate.encode(record)
        x = self.context.encode(context, partial(self._add_columns, widen))
        own = self.candidate.encode(record, partial(self._add_attributes, widen))
        pair: Floats = self.joined_set(x, np.array([digests(ids) + own.tolist()]))[0]
        return pair

    def encode_sets(
        self, contexts: Table, candidates: Any, widen: Widen | None = None
    ) -> CodedSets:
        """Code a table of contexts with one set for them all, or a set for each."""
        offer = self.checked_sets(len(contexts), candidates)
        if isinstance(offer, CandidateSets):
            table, bounds = offer.table, np.stack([offer.starts[:-1], offer.starts[1:]], 1)
        else:
            table, bounds = offer, np.tile([0, len(offer)], (len(contexts), 1))
        rows = self.context.encode_table(contexts, widen and partial(self._add_columns, widen))
        return CodedSets(rows, self._candidates(table, widen), bounds)

    def checked_sets(
        self, rows: int, candidates: Any, chosen: Table | None = None
    ) -> Table | CandidateSets:
        """Refuse what `encode_sets` would refuse of the candidates for so many contexts, once
        those `chosen` among them have been admitted."""
        offer = as_sets(candidates) if are_sets(candidates) else as_candidates(candidates)
        if isinstance(offer, CandidateSets) and len(offer) != rows:
            raise InputError(
                f"{rows} rows and {len(offer)} sets of candidates: "
                "give one set for each row, or one for them all"
            )
        self.candidate.check(table := offer.table if isinstance(offer, CandidateSets) else offer)
        if chosen:
            new = [
                Field(name, chosen[name].kind)
                for name in chosen.columns.keys() - self.candidate.slots.keys()
            ]
            Schema([field for field in new if field.kind != "blank"]).check(table)
        return offer

    def pairs(self, contexts: Table, candidates: Any, widen: Widen | None = None) -> Floats:
        """A coded pair for each candidate of each context, as `encode_sets` takes them."""
        return self.joined(self.encode_sets(contexts, candidates, widen))

    def joined(self, sets: CodedSets) -> Floats:
        """The pairs of coded sets, one set after another."""
        pairs = np.empty((sets.sizes.sum(), len(self.fields)))
        join_sets(self.layout, sets, pairs)
        return pairs

    def joined_set(self, context: Floats, candidates: Floats) -> Floats:
        """The pairs of one coded set."""
        pairs = np.empty((len(candidates), len(self.fields)))
        self._join_set(self.layout, context, candidates, pairs)
        return pairs

    @cached_property
    def _join_set(self) -> Any:
        return pinned(join_once, self.layout, np.empty(0), np.empty((0, 0)), np.empty((0, 0)))

    def split(self, pairs: Floats, starts: Ints) -> CodedSets:
        """The sets that `joined` makes these pairs of."""
        layout = self.layout
        contexts = pairs[starts[:-1]].take(layout.context_slots, 1)
        bounds = np.stack([starts[:-1], starts[1:]], 1)
        return CodedSets(contexts, pairs.take(layout.candidate_slots, 1), bounds)

    def relate(self, pairs: Floats) -> None:
        """Set the relations' slots of some pairs from their other slots."""
        relate_rows(self.layout, pairs)

    def up_to_date(self, rows: Floats) -> Floats:
        pairs = np.full((len(rows), len(self.fields)), np.nan)
        pairs[:, : rows.shape[1]] = rows
        self.relate(pairs)
        return pairs

    def comparable(self, slot: int, cells: Floats) -> Floats:
        """A slot's cells, such that those of two columns are equal where their values are."""
        if self.fields[slot].kind != "text":
            return cells
        coded = np.append(self._digests_of(slot), np.nan)[np.fmax(cells, -1).astype(np.intp)]
        return np.where(cells < OTHER, OTHER - 1 - cells, coded)

    @property
    def layout(self) -> Layout:
        counts = sum(map(len, self._matched_codes))
        if counts != self._laid_out:
            self._layout, self._laid_out = self._new_layout(), counts
        return self._layout

    def _new_layout(self) -> Layout:
        known = [self._digests_of(slot) for slot in self._matched]
        starts = dict(zip(self._matched, np.cumsum([0, *map(len, known)]).tolist(), strict=False))
        relations = [
            (slot, sign, own, starts.get(own, NOT_TEXT), other, starts.get(other, NOT_TEXT))
            for slot, sign, own, other in self._related
        ]
        return Layout(
            np.array(slots_of(self.fields, Field), np.int64),
            np.array([KEY_SLOT, *slots_of(self.fields, Attribute)], np.int64),
            np.array(relations, np.int64).reshape(-1, 6),
            np.concatenate([*known, np.zeros(0)]),
        )

    def _digests_of(self, slot: int) -> Floats:
        codes, known = self.fields[slot].codes, self._known_digests.get(slot, np.zeros(0))
        if new := [*islice(reversed(codes), len(codes) - len(known))]:
            known = self._known_digests[slot] = np.append(known, digests(new[::-1]))
        return known

    def _candidates(self, table: Table, widen: Widen | None) -> Floats:
        rows = self.candidate.encode_table(table, widen and partial(self._add_attributes, widen))
        keys = np.full(len(table), np.nan)
        if ids := table.columns.get(ID):
            each = np.array([*digests(ids.levels), np.nan])
            keys = each[np.fmin(ids.codes, len(ids.levels)).astype(np.intp)]
        return np.column_stack([keys, rows])

    def _add_columns(self, widen: Widen, side: list[Field]) -> None:
        new = side[len(self.context.fields) :]
        for name in (field.name for field in new if field.name.startswith(PREFIX)):
            raise InputError(f"the context has a column {name!r}; {PREFIX} is kept for attributes")
        self._add(widen, _digested(new))

    def _add_attributes(self, widen: Widen, side: list[Field]) -> None:
        new = _digested(side[len(self.candidate.fields) :])
        joined: list[Field] = [Attribute(PREFIX + f.name, f.kind, f.codes, f.counts) for f in new]
        self._add(widen, _digested(joined))

    def _add(self, widen: Widen, new: Sequence[Field]) -> None:
        for name in (field.name for field in new if field.name in self.slots):
            raise InputError(f"the name {name!r} is taken by a column that the agent derives")
        if len(self.fields) + len(new) > MAX_COLUMNS:
            raise InputError(f"contexts and candidates may have at most {MAX_COLUMNS:,} columns")
        widen(fields := [*self.fields, *new])
        self._adopt(fields)

    def _take(self, fields: list[Field]) -> None:
        self._known_digests: dict[int, Floats] = {}
        self._adopt(fields)
        self.context = Schema([fields[slot] for slot in slots_of(fields, Field)])
        attributes = (fields[slot] for slot in slots_of(fields, Attribute))
        self.candidate = Schema(
            [Field(f.name.removeprefix(PREFIX), f.kind, f.codes, f.counts) for f in attributes]
        )
        _digested(self.context.fields + self.candidate.fields)

    def _adopt(self, fields: list[Field]) -> None:
        super()._adopt(fields)
        self._related = [
            (slot, SIGNS.index(f.sign), self.slots[PREFIX + f.attribute], self.slots[f.column])
            for slot, f in enumerate(fields)
            if isinstance(f, Relation)
        ]
        sides = {side for relation in self._related for side in relation[2:]}
        self._matched = [slot for slot in sorted(sides) if fields[slot].kind == "text"]
        self._matched_codes = [fields[slot].codes for slot in self._matched]
        self._laid_out = None

    def __setstate__(self, saved: dict[str, Any]) -> None:
        self._take(saved["fields"])


def slots_of(fields: list[Field], role: type[Field]) -> list[int]:
    """The slots of the context's columns, which are plain `Field`s, or of another role."""
    return [slot for slot, field in enumerate(fields) if type(field) is role]


def _digested(fields: list[Field]) -> list[Field]:
    """Let their texts match even where they have no code."""
    for field in fields:
        field.digested = True
    return fields


def id_slots(fields: list[Field]) -> list[int]:
    """The slot of the candidates' ids, if they have any."""
    return [slot for slot in slots_of(fields, Attribute) if fields[slot].name == PREFIX + ID]


@cache
def _whole(size: int) -> Ints:
    """The bounds of one set that has all the candidates."""
    return np.array([[0, size]])


def _needs_candidates() -> InputError:
    return InputError("this agent has no list of actions; give it candidates=[...] to choose among")
