"""Which columns the agent learns from, and as what type: both follow the traffic.

The census counts each column's cells by kind, with exponential decay:

    count <- count * 2^(-rows / HALF_LIFE) + cells among these rows

A column changes type when a sign test says that another kind is the commoner:

    rival - held > Z * sqrt(rival + held)

The thresholds, and the rules by which columns join and give way, are our own heuristics.
"""

import json
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from rulebandit.live.contexts import MAX_COLUMNS, Batch
from rulebandit.tables.schema import Field
from rulebandit.tables.table import Kind

HALF_LIFE = 10_000  # rows. Longer rides out a longer faulty release, and follows a change later
Z = 3.0  # higher changes type less often under mixed traffic; at 3, twelve cells outvote one
FREE_COLUMNS = 40  # so many cost the agent none of its memory, and join at first sight
# Any more must be in use. Lower bars let in sparser columns, and more junk.
MIN_SHARE, MIN_CELLS = 0.01, 10
UNUSED = 0.25  # of that bar, below which a column gives way; the gap keeps it from coming and going
MIN_ROWS = 500  # to count before any column is called unused
MIN_DROPPED = 0.1  # of the columns, to give way together, since each time costs a refit
TRACKED = 3 * MAX_COLUMNS  # names, so that keys that never repeat cannot fill memory


@dataclass
class Usage:
    cells: Counter[Kind] = field(default_factory=Counter)
    last: int = 0  # the position by which its latest cell had come

    def votes(self) -> dict[Kind, float]:
        """The cells that each type would hold. A column of numbers can hold booleans too."""
        numeric: Kind = "number" if self.cells["number"] else "boolean"
        both = self.cells["number"] + self.cells["boolean"]
        return {numeric: both, "text": self.cells["text"], "date": self.cells["date"]}

    def commonest(self) -> Kind:
        votes = self.votes()
        return max(votes, key=votes.__getitem__)


class Census:
    def __init__(self, half_life: float = HALF_LIFE) -> None:
        self._half_life = half_life
        self._rows = 0.0
        self._columns: dict[str, Usage] = {}

    @classmethod
    def of_agent(cls, fields: Sequence[Field], steps: int) -> Self:
        """What an agent learned before it had a journal counts as traffic that fitted."""
        census, rows = cls(), min(steps, HALF_LIFE)
        census._rows = rows
        census._columns = {known.name: Usage(Counter({known.kind: rows})) for known in fields}
        return census

    def count(self, batch: Batch, fields: Sequence[Field] = (), position: int = 0) -> None:
        """Take in rows. A cell that fits one of `fields` counts as of that field's kind."""
        decay = 0.5 ** (len(batch) / self._half_life)
        self._rows = decay * self._rows + len(batch)
        for usage in self._columns.values():
            for kind in usage.cells:
                usage.cells[kind] *= decay
        held = {known.name: known for known in fields}
        counted = held.keys() | dict(batch.names.most_common(MAX_COLUMNS))
        for name in filter(counted.__contains__, batch.names):
            usage = self._columns.setdefault(name, Usage())
            usage.last = position
            for part in batch.parts(name):
                present = ~np.isnan(part.codes)
                known = held.get(name) or Field(name, part.kind)
                fitting = int(np.sum(present & known.fits(part.kind, part.codes)))
                usage.cells[known.kind] += fitting
                usage.cells[part.kind] += int(present.sum()) - fitting
        for name in self._ranked()[TRACKED:]:
            if name not in held:
                del self._columns[name]

    def to_drop(self, fields: Sequence[Field]) -> list[str]:
        """The agent's columns that have the wrong type, or are unused and cost it memory."""
        unused = [known.name for known in fields if self._cells(known.name) < UNUSED * self._bar()]
        crowded = len(fields) > FREE_COLUMNS and len(unused) >= MIN_DROPPED * len(fields)
        giving_way = unused if crowded and self._rows >= MIN_ROWS else []
        return sorted({*giving_way, *(known.name for known in fields if self._outvoted(known))})

    def to_add(self, fields: Sequence[Field]) -> list[Field]:
        """The columns that the agent should take beside `fields`."""
        held = {known.name for known in fields}
        new = [name for name in self._ranked() if name not in held]
        if len(fields) + len(new) > FREE_COLUMNS:
            new = [name for name in new if self._cells(name) >= self._bar()]
        room = max(MAX_COLUMNS - len(fields), 0)
        return [Field(name, self._columns[name].commonest()) for name in new[:room]]

    def leads(self, fields: Sequence[Field]) -> dict[str, float]:
        """By how many cells each column's type is ahead of any other."""
        contests = {known.name: self._contest(known) for known in fields}
        return {name: held - rival for name, (held, rival) in contests.items()}

    def commonest(self) -> list[Field]:
        """As many columns as a table may have, in order of appearance."""
        kept = set(self._ranked()[:MAX_COLUMNS])
        return [Field(n, usage.commonest()) for n, usage in self._columns.items() if n in kept]

    def forget(self, position: int) -> list[str]:
        """Drop the columns that have had no cell after a position, and name them."""
        gone = [name for name, usage in self._columns.items() if usage.last <= position]
        for name in gone:
            del self._columns[name]
        return gone

    def dumps(self) -> bytes:
        columns = {name: [usage.cells, usage.last] for name, usage in self._columns.items()}
        return json.dumps({"rows": self._rows, "columns": columns}).encode()

    @classmethod
    def loads(cls, text: bytes) -> Self:
        census, saved = cls(), json.loads(text)
        census._rows = saved["rows"]
        census._columns = {n: Usage(Counter(c), last) for n, (c, last) in saved["columns"].items()}
        return census

    def _outvoted(self, known: Field) -> bool:
        usage = self._columns.get(known.name) or Usage()
        if known.kind == "boolean" and usage.cells["number"] >= self._bar():
            return True  # numbers need no majority, since they can hold the booleans too
        held, rival = self._contest(known)
        return rival - held > Z * math.sqrt(rival + held)

    def _contest(self, known: Field) -> tuple[float, float]:
        """The votes for a column's type, and for the strongest other."""
        votes = list((self._columns.get(known.name) or Usage()).votes().values())
        held = votes.pop({"text": 1, "date": 2}.get(known.kind, 0))
        return held, max(votes)

    def _bar(self) -> float:
        return max(MIN_CELLS, MIN_SHARE * self._rows)

    def _cells(self, name: str) -> float:
        return self._columns[name].cells.total() if name in self._columns else 0

    def _ranked(self) -> list[str]:
        return sorted(self._columns, key=self._cells, reverse=True)
