"""Checked rows of a log, in memory and on disk."""

import tempfile
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from rulebandit.core.arrays import Array, Flags, Floats, Ints
from rulebandit.tables.table import Table


@dataclass(frozen=True, eq=False)
class Rows:
    contexts: Table
    actions: Ints
    rewards: Floats
    propensities: Floats  # NaN where the log does not give them
    buckets: Ints
    allowed: Ints  # each row's line in the log's `ruled_out`
    positions: Ints  # in the file

    def __len__(self) -> int:
        return len(self.actions)

    @property
    def arrays(self) -> list[Array]:
        codes = [column.codes for column in self.contexts.columns.values()]
        return [*codes, *(getattr(self, field.name) for field in fields(self)[1:])]

    def holding(self, arrays: Sequence[Array]) -> "Rows":
        """Other rows, with the same columns."""
        width = len(self.contexts.columns)
        pairs = zip(self.contexts.columns.items(), arrays[:width], strict=True)
        columns = {name: replace(column, codes=cells) for (name, column), cells in pairs}
        return Rows(Table(columns, len(arrays[-1])), *arrays[width:])

    def take(self, which: Flags | Ints) -> "Rows":
        at = np.flatnonzero(which) if which.dtype == np.bool_ else which
        return self.holding([array[at] for array in self.arrays])


def joined(pieces: list[Rows]) -> Rows:
    columns = zip(*(piece.arrays for piece in pieces), strict=True)
    return pieces[0].holding([np.concatenate(column) for column in columns])


class Spool:
    """Pieces kept in a temporary file, which is far quicker to read again than the log was."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="rulebandit-")  # noqa: SIM115
        self._pieces = 0
        weakref.finalize(self, self._file.close)

    def append(self, rows: Rows) -> None:
        for array in rows.arrays:
            np.save(self._file, array)
        self._pieces += 1

    def read(self, like: Rows) -> Iterator[Rows]:
        self._file.seek(0)
        for _ in range(self._pieces):
            yield like.holding([np.load(self._file) for _ in like.arrays])
