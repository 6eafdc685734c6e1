"""Writes tables so that they read back the same."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from rulebandit.core.arrays import Floats
from rulebandit.core.errors import InputError
from rulebandit.core.saving import PathLike, replacing
from rulebandit.tables.files.database import Database, identifier, literal
from rulebandit.tables.files.formats import CELL_FORMATS, PROMISING, needs_apostrophe
from rulebandit.tables.files.sheets import is_gzip
from rulebandit.tables.table import Column, Kind, Table

_MARKS = re.compile(r'[,;|\t\r\n"]')  # unquoted, any might be taken for the separator
_FORMULA = re.compile(r"\s*(?![-+][\d.,\s%$€£]*$)[=+\-@]")  # but for a signed amount
_SEPARATORS = {".csv": ",", ".tsv": "\t", ".parquet": ""}


def write_table(table: Table | Iterable[Table], path: PathLike, *, exact: bool = True) -> None:
    """Write a table, or its pieces in turn, as CSV, TSV or Parquet: whole or not at all.

    In CSV and TSV, text that a spreadsheet would run or take for a number gets a leading
    apostrophe, which `read_table` removes. The pieces may differ in their columns. In a file for
    other programs, which is not `exact`, only text that a spreadsheet would run gets one.
    """
    import duckdb

    suffix = Path(Path(path).name.lower().removesuffix(".gz")).suffix
    if suffix not in _SEPARATORS or str(path).lower().endswith(".parquet.gz"):
        raise InputError(f"cannot write {path}: end its name in .csv, .tsv, .csv.gz or .parquet")
    with replacing(path) as scratch:
        staging = _Staging(_SEPARATORS[suffix], exact)
        try:
            for piece in [table] if isinstance(table, Table) else table:
                staging.append(piece)
            staging.copy(scratch)
        except duckdb.Error as error:
            raise InputError(f"cannot write {path}: {str(error).splitlines()[0]}") from None
        finally:
            staging.database.close()


class _Staging:
    """Collects the pieces, since a column's type in the file depends on all of them."""

    def __init__(self, separator: str, exact: bool) -> None:
        self.separator = separator  # none for Parquet
        self.exact = exact
        self.database = Database()
        self.database.run("CREATE TABLE cells (filled BOOLEAN)")
        self.slots: dict[str, str] = {}
        self.kinds: dict[str, Kind] = {}
        self.fractional: set[str] = set()
        self.quoted: set[str] = set()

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

    def copy(self, path: Path) -> None:
        if not self.slots:
            raise InputError("cannot write a table that has no columns")
        cells = [self._typed(name, slot) for name, slot in self.slots.items()]
        if self.separator:
            # A row with nothing in it would be skipped as a blank line.
            cells[0] = f"if(filled, {cells[0]}::VARCHAR, 'NA')"
            names, options = list(self.slots.values()), self._csv_options(is_gzip(path))
        elif len({name.lower() for name in self.slots}) < len(self.slots):
            raise InputError("two column names differ only in case; write CSV, or rename one")
        else:
            names, options = [*map(identifier, self.slots)], "FORMAT parquet"
        query = f"SELECT {', '.join(map('{} AS {}'.format, cells, names))} FROM cells"
        self.database.run(f"COPY ({query}) TO {literal(str(path))} ({options})")

    def _csv_options(self, gzipped: bool) -> str:
        # DuckDB's own header would rename a column that differs from another only in case.
        names = self._guarded(list(self.slots))
        header = self.separator.join(identifier(n) if _MARKS.search(n) else n for n in names)
        start, end = literal(header + "\n"), literal("\n")
        quoting = f", FORCE_QUOTE ({', '.join(self.quoted)})" if self.quoted else ""
        return f"""FORMAT csv, DELIMITER '{self.separator}', HEADER false, PREFIX {start},
            SUFFIX {end}, COMPRESSION {"gzip" if gzipped else "'none'"}{quoting}"""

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
        levels = [column.levels[code] for code in used.astype(np.intp).tolist()]
        if _MARKS.search("".join(levels)):
            self.quoted.add(slot)
        texts = np.array(self._guarded(levels) if self.separator else levels, object)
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

    def _guarded(self, texts: list[str]) -> list[str]:
        if not self.exact:
            return [f"'{t}" if _FORMULA.match(t) else t for t in texts]
        spelled = set()
        if suspects := [*filter(PROMISING.match, texts)]:
            self.database.connection.register("suspects", {"text": np.array(suspects, object)})
            readable = " OR ".join(f"{form.sql} NOT NULL" for form in CELL_FORMATS)
            found = f"FROM (SELECT text::VARCHAR AS t FROM suspects) WHERE {readable}"
            spelled = {text for (text,) in self.database.rows(found)}
        return [f"'{text}" if text in spelled or needs_apostrophe(text) else text for text in texts]
