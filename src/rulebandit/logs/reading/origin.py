"""Where a log's decisions come from, and the candidates that each was made among."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from rulebandit.core.arrays import Ints
from rulebandit.tables.candidates import CandidateSets
from rulebandit.tables.table import Table


class Origin(Protocol):
    """A row for each decision. All pieces code their text alike."""

    def __len__(self) -> int: ...
    def batches(self, rows: int) -> Iterator[Table]: ...
    def where(self, row: int) -> str: ...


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


class Offers(NamedTuple):
    """Each decision's candidates, and the position among them of the one that was chosen."""

    sets: CandidateSets
    chosen: Ints

    def take(self, which: Ints) -> "Offers":
        return Offers(self.sets.take(which), self.chosen[which])

    @property
    def taken(self) -> Ints:
        """The chosen candidates' rows in the sets' table."""
        return self.sets.starts[:-1] + self.chosen
