"""The papers' input bits, made from any table.

A boolean column is a bit from the moment that it appears. Other columns get conditions as `learn`
meets their values: one for each category or small whole number that repeats, one each side of
the quartiles of other numbers and dates, and one for blanks. Literals are only ever appended.
"""

import math
from collections.abc import Iterator
from typing import Annotated, NamedTuple

import numpy as np

from rulebandit.core.arrays import Array, Floats, Ints, Words
from rulebandit.core.jit import kernel
from rulebandit.core.rng import Rng, random_word
from rulebandit.core.shapes import Shape, checked, unpacked
from rulebandit.learners.storage import Stored, check_cells, checked_contexts
from rulebandit.rules.literals import (
    RECORD,
    Literal,
    as_literals,
    as_records,
    at_least,
    equal,
    holds,
    present,
    under,
)
from rulebandit.tables.binning import MAX_EDGES, fit_binning
from rulebandit.tables.schema import OTHER, Field

RECENT = 512  # rows kept to choose conditions from; a power of two
_MOST_COUNTED = 16  # a number column with more values than this is cut at thresholds
_LEAST_TO_CUT = 32


class Literals(NamedTuple):
    records: Array  # (literals,)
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
        return len(self.records)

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
        literals = [equal(slot, value) for slot in bits for value in values]
        is_open = any(field.kind != "boolean" for field in fields)
        return self._replace(columns=len(fields), recent=recent, open=is_open).extended(
            literals, fields
        )

    def wanted(self, fields: list[Field], rows: Floats) -> list[Literal]:
        """The literals that `rows` call for and that are not yet here."""
        known: list[set[Literal]] = [set() for _ in fields]
        for literal in as_literals(self.records):
            known[literal.slot].add(literal)
        wanted = []
        for slot, field in enumerate(fields):
            if field.kind != "boolean":
                found = _conditions(slot, field, rows[:, slot], known[slot], self.negations)
                new = [literal for literal in found if literal not in known[slot]]
                wanted += new[: max(0, MAX_EDGES - len(known[slot]))]
        return wanted

    def extended(self, literals: list[Literal], fields: list[Field]) -> "Literals":
        if not literals:
            return self
        added, keys = as_records(literals), self.salt
        for part in (2 * added["slot"] + added["negated"], added["low"], added["high"]):
            keys = scrambled(keys + part.view(np.uint64))
        bits = all(
            fields[literal.slot].kind != "text"
            and literal.low == literal.high
            and literal.low in (0, 1)
            for literal in literals
        )
        return self._replace(
            records=np.append(self.records, added).view(RECORD),
            keys=np.append(self.keys, keys),
            plain=self.plain and bits,
        )

    def store(self, stored: Stored) -> None:
        stored["evidence"] |= {"steps": int(self.steps[0]), "rows": {"contexts": self.latest()}}
        columns = {name: self.records[name] for name in Literal._fields}
        stored["model"] |= {"literals": columns, "salt": self.salt}

    def restored(self, stored: Stored, fields: list[Field]) -> "Literals":
        """What `store` wrote, in place of these literals of a new learner."""
        evidence, model, sizes = stored["evidence"], stored["model"], {"slots": len(fields)}
        steps = unpacked(int, evidence["steps"], "evidence.steps", sizes)
        sizes["rows"] = min(steps, RECENT)
        recent = np.full((RECENT, len(fields)), np.nan)
        contexts = checked_contexts(evidence["rows"]["contexts"], fields, sizes)
        recent[np.arange(steps - len(contexts), steps) % RECENT] = contexts
        columns = unpacked(_StoredLiterals, model["literals"], "model.literals", sizes)
        for slot, field in enumerate(fields):
            check_cells(field, columns.low[(columns.slot == slot) & np.isfinite(columns.low)])
        blank = self._replace(
            columns=len(fields),
            recent=recent,
            steps=np.array([steps]),
            salt=checked(model["salt"], np.uint64, Shape("1"), "model.salt", sizes),
            open=any(field.kind != "boolean" for field in fields),
        )
        return blank.extended(list(map(Literal, *(column.tolist() for column in columns))), fields)


class _StoredLiterals(NamedTuple):
    slot: Annotated[Ints, Shape("literals", below="slots")]
    low: Annotated[Floats, Shape("literals", finite=False)]
    high: Annotated[Floats, Shape("literals", finite=False)]
    negated: Annotated[Ints, Shape("literals", below="2")]


def new_literals(rng: Rng, negations: bool) -> Literals:
    return Literals(
        records=as_records([]),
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
def is_true(literals: Literals, i: int, x: Floats) -> bool:
    literal = literals.records[i]
    return bool(holds(literal, x[literal.slot]))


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
    slot: int, field: Field, cells: Floats, known: set[Literal], negations: bool
) -> Iterator[Literal]:
    values = cells[np.isfinite(cells)] + 0.0  # adding zero makes -0.0 plain
    if len(values) and np.isnan(cells).sum() > 1:
        yield present(slot, negated=True)
    if not len(values) or any(
        literal.high == math.inf and not literal.negated for literal in known
    ):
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
        for edges in fit_binning([field], values[:, None]).edges:  # round, and none for an id
            shares = (values < edges[:, None]).mean(axis=1)
            nearest = {np.abs(shares - q).argmin() for q in (0.25, 0.5, 0.75) if len(edges)}
            for threshold in edges[sorted(nearest)].tolist():
                yield at_least(slot, threshold)
                if negations:
                    yield under(slot, threshold)
