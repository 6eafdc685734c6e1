"""Reads one file, or all that match a pattern, as one table."""

import glob
import logging
import os
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rulebandit.core.errors import InputError
from rulebandit.core.saving import PathLike
from rulebandit.tables.files.database import Database
from rulebandit.tables.files.formats import TOTALS, days
from rulebandit.tables.files.names import find_column, match_column
from rulebandit.tables.files.parts import Part
from rulebandit.tables.files.records import JsonLines, Parquet
from rulebandit.tables.files.sheets import Delimited, Sheet, Workbook
from rulebandit.tables.files.type_inference import Coding, TypeInference
from rulebandit.tables.table import Kind, Table

Paths = PathLike | Iterable[PathLike]
Names = set[str | None]

_BATCH_CELLS = 4_000_000
_FORMATS: dict[str, type[Part]] = {
    **dict.fromkeys((".parquet", ".pq"), Parquet),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), JsonLines),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), Workbook),
}


def read_table(
    paths: Paths, columns: Iterable[str] | None = None, *, text: Iterable[str] = ()
) -> Table:
    """The whole table in a file, or in all files that match a pattern. See `Source`."""
    with Source(paths, columns, text=text) as source:
        return source.table()


def read_batches(
    paths: Paths, columns: Iterable[str] | None = None, *, text: Iterable[str] = ()
) -> Iterator[Table]:
    """The same rows as `read_table`, in pieces of bounded size."""
    with Source(paths, columns, text=text) as source:
        yield from source.batches()


def column_names(paths: Paths) -> list[str]:
    """The columns' names, as the first file that has each spells it."""
    return _names(_parts(paths, Database()))


class Source:
    """Files read and checked once, then held on disk as far as they do not fit in memory.

    Only `columns` are read, if given. They match the header whatever its case and spacing, and
    keep the names given here. Those in `text` are categories even if they look like numbers.
    Those in `verbatim` keep any form that is not plain, such as 007 or 10%, as text.
    Those in both are text even where a file declares them numbers.
    Every piece of the table has the same kinds and levels.
    """

    def __init__(
        self,
        paths: Paths,
        columns: Iterable[str] | None = None,
        *,
        text: Iterable[str] = (),
        verbatim: Iterable[str] = (),
    ) -> None:
        self._database = Database()
        self._parts = _parts(paths, self._database)
        known = _names(self._parts)
        self.names = known if columns is None else list(dict.fromkeys(columns))
        try:
            headers = [match_column(name, known) for name in self.names]
        except InputError as error:
            raise InputError(f"{self._parts[0].path}: {error}") from None
        as_text, kept = ({find_column(n, self.names) for n in names} for names in (text, verbatim))
        kinds = [
            None if name in as_text & kept else self._declared(header)
            for name, header in zip(self.names, headers, strict=True)
        ]
        self._starts = [0]
        self._load(headers, kinds)
        with _reading(self._parts[0].path):
            self._codings = self._infer_types(kinds, as_text, kept)

    def __len__(self) -> int:
        return self._starts[-1]

    def table(self, start: int = 0, stop: int | None = None) -> Table:
        """The rows from `start` up to `stop`."""
        rows = range(len(self))[start:stop]
        span = f"rowid >= {rows.start} AND rowid < {rows.stop}"
        wanted: dict[str, list[str]] = {}
        for j, coding in enumerate(self._codings):
            wanted.setdefault(coding.table, []).append(f"{coding.sql} AS code{j}")
        cells = {}
        for table, codes in wanted.items():
            query = f"SELECT {', '.join(codes)} FROM {table} WHERE {span}"
            cells.update(self._database.run(query).fetchnumpy())
        columns = (coding.column(cells[f"code{j}"]) for j, coding in enumerate(self._codings))
        return Table(dict(zip(self.names, columns, strict=True)), len(rows))

    def batches(self, rows: int | None = None) -> Iterator[Table]:
        """All rows in order, so many at a time. May be called again."""
        step = rows or _BATCH_CELLS // max(len(self.names), 8)
        return (self.table(start, start + step) for start in range(0, len(self), step))

    def where(self, row: int) -> str:
        """The file and row, as a spreadsheet numbers it, of the table's row with this index."""
        index = bisect_right(self._starts, row) - 1
        part = self._parts[index]
        return f"{part.path}, {part.place(row - self._starts[index])}"

    def close(self) -> None:
        self._database.close()

    def __enter__(self) -> "Source":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _declared(self, header: str) -> Kind | None:
        """The kind that every file gives a column, if they agree."""
        found = ((part, find_column(header, part.cells)) for part in self._parts)
        kinds = {part.kinds.get(name) for part, name in found if name is not None}
        return kinds.pop() if len(kinds) == 1 else None

    def _load(self, headers: list[str], kinds: list[Kind | None]) -> None:
        self._database.allow_for(max(len(part.cells) for part in self._parts))
        types = ["VARCHAR" if kind in (None, "text") else "DOUBLE" for kind in kinds]
        fields = "".join(f"c{j} {sql_type}, " for j, sql_type in enumerate(types))
        self._database.run(f"CREATE TABLE cells ({fields} is_total BOOLEAN)")
        for part in self._parts:
            cells = [
                f"({days(sql) if kind == 'date' and sql != 'NULL' else sql})::{sql_type}"
                for header, kind, sql_type in zip(headers, kinds, types, strict=True)
                for sql in [_cell(part, header)]
            ]
            cells.append(_IS_TOTAL if isinstance(part, Sheet) else "false")
            self._starts.append(len(self) + self._insert(part, ", ".join(cells)))
        if not len(self):
            raise InputError(f"{self._parts[0].path} has column names but no rows")
        self._refuse_totals()

    def _insert(self, part: Part, cells: str) -> int:
        import duckdb

        with _reading(part.path):
            for relation in part.relations():
                try:
                    sql = f"INSERT INTO cells SELECT {cells} FROM {relation}"
                    return int(self._database.rows(sql)[0][0])
                except (duckdb.InvalidInputException, duckdb.IOException) as error:
                    refusal = error
            raise refusal

    def _refuse_totals(self) -> None:
        found = self._database.rows("SELECT min(rowid), count(*) FROM cells WHERE is_total")
        row, count = found[0]
        if 0 < count <= len(self._parts) and row + 1 in self._starts:
            raise InputError(f"{self.where(row)}: this looks like a row of totals; delete it")

    def _infer_types(self, kinds: list[Kind | None], text: Names, verbatim: Names) -> list[Coding]:
        labels = {f"c{j}": name for j, name in enumerate(self.names)}
        inference, codings = TypeInference(self._database, labels, self.where), {}
        for (column, name), kind in zip(labels.items(), kinds, strict=True):
            forced = name in text
            if kind == "text" or (forced and kind is None):
                asked = forced or name in verbatim
                codings[column] = inference.text(column, as_written=kind == "text", asked=asked)
            elif kind:
                codings[column] = Coding(kind, column)
        separator, untyped = self._parts[0].separator, [c for c in labels if c not in codings]
        codings |= inference.verbatim([c for c in untyped if labels[c] in verbatim], separator)
        codings |= inference.infer([c for c in untyped if c not in codings], separator)
        return [codings[column] for column in labels]


_IS_TOTAL = " OR ".join(f"f0 = '{word}'" for word in TOTALS)


def files_matching(paths: Paths) -> list[Path]:
    """The files that paths or patterns name; those of a pattern in natural order."""
    if not isinstance(paths, str | os.PathLike):
        return [file for path in paths for file in files_matching(path)]
    path = Path(os.path.expanduser(paths))
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file, or a pattern such as {path / '*.csv'}")
    if path.exists():
        return [path]
    found = [name for name in glob.glob(str(path), recursive=True) if os.path.isfile(name)]
    if not found:
        raise InputError(f"there is no file {paths}")
    return [
        Path(n) for n in sorted(found, key=lambda n: re.sub(r"\d+", lambda m: m[0].zfill(20), n))
    ]


def _parts(paths: Paths, database: Database) -> list[Part]:
    parts = []
    for path in files_matching(paths):
        suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        if not path.is_file():
            raise InputError(f"{path} is not a regular file; save the table to a file first")
        if not path.stat().st_size:
            raise InputError(f"{path} is empty")
        with _reading(path):
            parts.append(_FORMATS.get(suffix, Delimited)(path, database))
    if not parts:
        raise InputError("no file was named")
    return parts


def _names(parts: list[Part]) -> list[str]:
    names = dict.fromkeys(parts[0].cells)
    for part in parts[1:]:
        names |= {name: None for name in part.cells if find_column(name, names) is None}
    return list(names)


def _cell(part: Part, header: str) -> str:
    name = find_column(header, part.cells)
    if name in part.repeated:
        raise InputError(f"{part.path} has two columns named {name!r}; rename one")
    if name is None:
        logging.getLogger("rulebandit").warning(
            f"{part.path} has no column {header!r}, so its rows count as missing there"
        )
    return "NULL" if name is None else part.cells[name]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    import duckdb

    try:
        yield
    except RecursionError:
        raise InputError(f"cannot read {path}: its fields are nested too deep") from None
    except duckdb.Error as error:
        raise InputError(f"cannot read {path}: {str(error).splitlines()[0]}") from None
