"""What the reader needs to know of one file, whatever its format."""

from collections.abc import Iterator
from pathlib import Path

from rulebandit.core.errors import InputError
from rulebandit.tables.files.database import Database
from rulebandit.tables.schema import MAX_COLUMNS
from rulebandit.tables.table import Kind


class Part:
    separator = ""

    def __init__(self, path: Path, database: Database) -> None:
        self.path, self.database = path, database
        self.cells: dict[str, str] = {}  # the SQL for each column
        self.kinds: dict[str, Kind] = {}  # of the columns whose type the file declares
        self.repeated: set[str] = set()

    def add(self, name: str, sql: str, kind: Kind | None = None) -> None:
        if len(self.cells) == MAX_COLUMNS:
            raise InputError(f"{self.path} has more than {MAX_COLUMNS:,} columns")
        if name in self.cells:
            self.repeated.add(name)
        self.cells[name] = sql
        if kind:
            self.kinds[name] = kind

    def relations(self) -> Iterator[str]:
        """SQL for the file's rows: the quickest way first, then any for when DuckDB refuses it."""
        raise NotImplementedError

    def place(self, row: int) -> str:
        """Where a person finds the row with this index."""
        return f"row {row + 1}"
