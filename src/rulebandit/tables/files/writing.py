"""Writes tables so that they read back the same."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from rulebandit.core.arrays import Floats
from rulebandit.core.errors import InputError
from rulebandit.core.saving import PathLike, replacing
from rulebandit.tables.files.database import Database, identifier, literal
from rulebandit.tables.files.sheets import is_gzip
from rulebandit.tables.files.spellings import needs_apostrophe
from rulebandit.tables.table import Column, Kind, Table

_FORMATS = {
    ".csv": "FORMAT csv",
    ".tsv": "FORMAT csv, DELIMITER '\t'",
    ".parquet": "FORMAT parquet",
}


def write_table(table: Table | Iterable[Table], path: PathLike, *, exact: bool = True) -> None:
    """Write a table, or its pieces in turn, as CSV, TSV or Parquet: whole or not at all.

    In CSV and TSV, text that a spreadsheet would run or take for a number gets a leading
    apostrophe, which `read_table` removes. The pieces may differ in their columns. In a file for
    other programs, which is not `exact`, only text that a spreadsheet would run gets one.
    """
    import duckdb

    suffix = Path(Path(path).name.lower().removesuffix(".gz")).suffix
    if suffix not in _FORMATS or str(path).lower().endswith(".parquet.gz"):
        raise InputError(f"cannot write {path}: end its name in .csv, .tsv, .csv.gz or .parquet")
    with replacing(path) as scratch:
        staging = _Staging(guarded=suffix != ".parquet", exact=exact)
        try:
            for piece in [table] if isinstance(table, Table) else table:
                staging.append(piece)
            options = _FORMATS[suffix]
            options += ", COMPRESSION gzip" if is_gzip(Path(path)) else ""
            staging.database.run(
                f"COPY ({staging.select()}) TO {literal(str(scratch))} ({options})"
            )
        except duckdb.Error as error:
            raise InputError(f"cannot write {path}: {str(error).splitlines()[0]}") from None
        finally:
            staging.database.close()


class _Staging:
    """Collects the pieces, since a column's type in the file depends on all of them."""

    def __init__(self, guarded: bool, exact: bool) -> None:
        self.guarded, self.exact = guarded, exact
        self.database = Database()
        self.database.run("CREATE TABLE cells (filled BOOLEAN)")
        self.slots: dict[str, str] = {}
        self.kinds: dict[str, Kind] = {}
        self.fractional: set[str] = set()

    def append(self, piece: Table) -> None:
        for name in piece.columns:
            self.slots.setdefault(name, f"c{len(self.slots)}")
        self.database.allow_for(len(self.slots))
        arrays: dict[str, Floats] = {"filled": np.zeros(len(piece))}
        arrays["n"] = np.arange(len(piece), dtype=np.float64)
        cells = ["filled"]
        for name, column in piece.columns.items():
            if not (missing := np.isnan(column.codes)).all():
                slot = self._admit(name, column)
                arrays["filled"][~missing] = 1
                arrays[slot] = np.ascontiguousarray(column.codes)
                cells.append(f"{self._cell(slot, column)} AS {slot}")
        self.database.connection.register("piece", arrays)
        self.database.run(
            f"INSERT INTO cells BY NAME SELECT {', '.join(cells)} FROM piece ORDER BY n"
        )

    def select(self) -> str:
        if not self.slots:
            raise InputError("cannot write a table that has no columns")
        cells = [self._typed(name, slot) for name, slot in self.slots.items()]
        if self.guarded:  # a row with nothing in it would be skipped as a blank line
            cells[0] = f"if(filled, {cells[0]}::VARCHAR, 'NA')"
        names = (identifier(self._guard(name)) for name in self.slots)
        return f"SELECT {', '.join(map('{} AS {}'.format, cells, names))} FROM cells"

    def _admit(self, name: str, column: Column) -> str:
        slot, known = self.slots[name], self.kinds.get(name)
        if known is None:
            sql_type = "VARCHAR" if column.kind == "text" else "DOUBLE"
            self.database.run(f"ALTER TABLE cells ADD COLUMN {slot} {sql_type}")
        elif known != column.kind and {known, column.kind} != {"boolean", "number"}:
            raise InputError(f"column {name!r} changed type from {known} to {column.kind}")
        self.kinds[name] = "number" if known == "number" else column.kind
        if np.any((np.floor(column.codes) < column.codes) | (np.abs(column.codes) >= 1e15)):
            self.fractional.add(name)
        return slot

    def _cell(self, slot: str, column: Column) -> str:
        if column.kind != "text":
            return slot
        used = np.unique(column.codes[~np.isnan(column.codes)])
        texts = np.array([self._guard(column.levels[int(code)]) for code in used], object)
        self.database.connection.register(f"{slot}_levels", {"code": used, "text": texts})
        return f"(SELECT text::VARCHAR FROM {slot}_levels WHERE code = {slot})"

    def _typed(self, name: str, slot: str) -> str:
        whole = name not in self.fractional
        moment = f"make_timestamp(round({slot} * 86400e6)::BIGINT)"
        return {
            None: "NULL::VARCHAR",
            "boolean": f"({slot} = 1)",
            "number": f"{slot}::BIGINT" if whole else slot,
            "date": f"{moment}::DATE" if whole else moment,
        }.get(self.kinds.get(name), slot)

    def _guard(self, text: str) -> str:
        risky = needs_apostrophe(text) if self.exact else text.lstrip().startswith(tuple("=+-@"))
        return f"'{text}" if self.guarded and risky else text
