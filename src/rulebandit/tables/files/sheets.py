"""Files that people lay out by hand: delimited text and workbooks, with titles and blank rows."""

import csv
import gzip
import logging
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TextIO

from rulebandit.core.errors import InputError
from rulebandit.tables.files.database import Database, file_literal, literal
from rulebandit.tables.files.formats import tidied
from rulebandit.tables.files.parts import Part

MAX_LINE = 2_000_000
_SAMPLE = 200
_SEPARATORS = "\t;|,"

Row = tuple[int, list[str]]  # its number as a spreadsheet shows it, and its cells


class Sheet(Part):
    """Rows of cells under a header, which need not be the first row."""

    def __init__(self, path: Path, database: Database) -> None:
        super().__init__(path, database)
        sample = list(islice(_filled(self.rows()), _SAMPLE))
        if not sample:
            raise InputError(f"{path} is empty")
        self.header_row, header = _header(sample)
        self.width = len(header)
        names = [tidied(cell) for cell in header]
        if _are_values([cell.strip() for cell in header]):
            raise InputError(
                f"{path}, row {self.header_row}: expected column names, found {names[0]!r}; "
                "add a header row"
            )
        if self.header_row > sample[0][0]:
            logging.getLogger("rulebandit").warning(
                f"{path}: row {self.header_row} is taken as the header; rows above it are skipped"
            )
        for j, name in enumerate(names):
            if name or any(any(cells[j : j + 1]) for _, cells in sample):
                self.add(name or f"column {j + 1}", f"f{j}")

    def rows(self) -> Iterator[Row]:
        raise NotImplementedError

    def relations(self) -> Iterator[str]:
        """A copy with nothing but whole rows. The row at fault is named if there cannot be one."""
        copy = self.database.folder / "rows.csv"
        with copy.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_ALL)
            writer.writerows(self._whole(*row) for row in self._body())
        yield self._csv(copy, "delim = ',', new_line = '\\n'")

    def place(self, row: int) -> str:
        return f"row {next(islice(self._body(), row, None))[0]}"

    def _body(self) -> Iterator[Row]:
        return (row for row in _filled(self.rows()) if row[0] > self.header_row)

    def _whole(self, number: int, cells: list[str]) -> list[str]:
        if len(cells) < self.width and f"f{len(cells)}" not in self.cells.values():
            cells = cells + [""] * (self.width - len(cells))
        if len(cells) < self.width or "".join(cells[self.width :]).strip():
            raise InputError(
                f"{self.path}, row {number}: {len(cells)} cell{'s' * (len(cells) > 1)} under "
                f"a header of {self.width}; "
                "complete or delete the row, and quote any cell that holds the separator"
            )
        return cells[: self.width]

    def _csv(self, path: Path, dialect: str) -> str:
        fields = [f"f{j}" for j in range(self.width)]
        return f"""(
            FROM read_csv(
                {file_literal(path)}, auto_detect = false, header = false, {dialect},
                quote = '"', escape = '"', strict_mode = true,
                compression = '{"gzip" if is_gzip(path) else "none"}', hive_partitioning = false,
                max_line_size = {MAX_LINE}, buffer_size = {4 * MAX_LINE},
                columns = {dict.fromkeys(fields, "VARCHAR")}
            ) WHERE CASE WHEN f0 >= '!' AND f0 < '~' THEN true
                ELSE regexp_matches(concat({", ".join(fields)}), '[^\\s\\pZ]') END
        )"""


class Delimited(Sheet):
    def __init__(self, path: Path, database: Database) -> None:
        with opened(path) as file:
            lines = list(islice(iter(lambda: file.readline(MAX_LINE), ""), _SAMPLE))
        if any("\0" in line for line in lines[:1]):
            raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8")
        self.separator = max(_SEPARATORS, key=lambda mark: _evenness(lines, mark))
        self.lines = lines
        super().__init__(path, database)

    def rows(self) -> Iterator[Row]:
        number = 0
        with opened(self.path) as file:
            try:
                reader = csv.reader(
                    file, delimiter=self.separator, skipinitialspace=True, strict=True
                )
                for number, cells in enumerate(reader, 1):
                    yield number, cells
            except csv.Error as error:
                raise InputError(
                    f"{self.path}, row {number + 1}: {error}; check that its quotes are paired"
                ) from None

    def relations(self) -> Iterator[str]:
        # DuckDB skips lines, not rows, so a quoted line break above the data would mislead it.
        if not any(line.count('"') % 2 for line in self.lines[: self.header_row]):
            dialect = f"delim = {literal(self.separator)}, skip = {self.header_row}"
            yield self._csv(self.path, dialect)
        yield from super().relations()


class Workbook(Sheet):
    """The sheet with the most cells."""

    def __init__(self, path: Path, database: Database) -> None:
        from python_calamine import CalamineError, CalamineWorkbook

        try:
            with path.open("rb") as file:
                book = CalamineWorkbook.from_filelike(file)
                load = partial(book.get_sheet_by_name, load_merged_cells=False)
                sheets = [sheet for sheet in map(load, book.sheet_names) if sheet.height]
        except CalamineError as error:
            raise InputError(f"{path} is damaged, or is not a workbook: {error}") from None
        sheets.sort(key=lambda sheet: -sheet.height * sheet.width)
        if len(sheets) > 1:
            logging.getLogger("rulebandit").warning(
                f"{path}: only the largest sheet, {sheets[0].name!r}, is read"
            )
        self.grid = sheets[0].to_python(skip_empty_area=False) if sheets else []
        super().__init__(path, database)

    def rows(self) -> Iterator[Row]:
        return enumerate(([_typed_out(cell) for cell in row] for row in self.grid), 1)


def is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


@contextmanager
def opened(path: Path) -> Iterator[TextIO]:
    """The text of a file, which may be gzipped."""
    try:
        opener = gzip.open if is_gzip(path) else open
        with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            yield file
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is damaged: {error}") from None


def _typed_out(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _filled(rows: Iterable[Row]) -> Iterator[Row]:
    return (row for row in rows if "".join(row[1]).strip())


def _evenness(lines: list[str], separator: str) -> int:
    """How many of the lines a separator cuts into the same number of cells."""
    unquoted = re.sub(r'"[^"]*"', "", "".join(lines))
    counts = Counter(line.count(separator) for line in unquoted.splitlines() if line.strip())
    cuts, lines_so_cut = max(counts.items(), key=lambda item: item[::-1], default=(0, 0))
    return lines_so_cut if cuts else -_SEPARATORS[::-1].index(separator)


def _header(sample: list[Row]) -> Row:
    """The first row that names most of the columns in use."""
    usual = Counter(len(cells) for _, cells in sample).most_common(1)[0][0]
    rows = [[bool(cell.strip()) for cell in cells] for _, cells in sample]
    used = [j for j in range(usual) if any(len(row) == usual and row[j] for row in rows)]
    for index, filled in enumerate(rows):
        all_but_index = all(any(filled[j : j + 1]) for j in used[1:])
        if all_but_index or sum(filled) > max(2, len(used) / 2):
            # Numbers under a row of names are data that is too wide, not a header under a title.
            above = rows[index - 1] if index else []
            is_data = any(map(_is_number, sample[index][1])) and len(above) > 1 and all(above)
            return sample[index - is_data]
    return sample[0]


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"-?[\d.,]+", cell))


def _are_values(names: list[str]) -> bool:
    numbers = [*filter(_is_number, names)]
    counted = numbers == [str(j) for j in range(len(numbers))] and len(numbers) > 2
    return len(numbers) == sum(map(bool, names)) and not counted
