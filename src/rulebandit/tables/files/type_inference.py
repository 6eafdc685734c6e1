"""Decides from all of a column's cells what it holds, and how each cell becomes a code."""

import logging
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Array, Floats
from rulebandit.core.errors import InputError
from rulebandit.tables.files import formats
from rulebandit.tables.files.database import Database, literal
from rulebandit.tables.files.formats import COMMA, DAY_FIRST, ISO, MONTH_FIRST, POINT, CellFormat
from rulebandit.tables.table import Column, Kind

_SAMPLE = 500
_GROUP = 50  # columns per query; planning slows down with more
_FEW = 12  # so many numbers beside words can be categories, as in "2, 4, more"
_RIVALS = {POINT: COMMA, COMMA: POINT, DAY_FIRST: MONTH_FIRST, MONTH_FIRST: DAY_FIRST}
_CURES = {
    "number": "write numbers with a decimal point and no thousands separator",
    "date": "write dates as year-month-day",
}


@dataclass
class Coding:
    kind: Kind
    sql: str
    table: str = "cells"  # what `sql` selects from, in the order of the rows
    levels: list[str] = field(default_factory=list)
    recode: Floats | None = None  # the code of each distinct text as the file spells it, then NaN

    def column(self, cells: Array) -> Column:
        """The column for what `sql` gave."""
        if self.recode is None:
            return Column(self.kind, np.ma.filled(cells.astype(np.float64, copy=False), np.nan))
        indices = np.ma.filled(cells.astype(np.intp), -1)
        return Column(self.kind, self.recode[indices], self.levels)


class Ambiguity(NamedTuple):
    """A column that reads differently in two formats, as 1,234 and 01/02/2024 do."""

    form: CellFormat
    text: str
    row: int


class TypeInference:
    """Looks at the columns of the table `cells`. `labels` maps their SQL names to the user's."""

    def __init__(
        self, database: Database, labels: dict[str, str], where: Callable[[int], str]
    ) -> None:
        self.database, self.labels, self.where = database, labels, where
        self.seen: set[CellFormat] = set()  # those that some column shows beyond doubt

    def infer(self, columns: list[str], separator: str) -> dict[str, Coding]:
        """Codings for columns of text that may spell something else."""
        found = self._plain(columns, points_certain=separator != ";")
        rest = {c: self._inspect(c) for c in columns if c not in found}
        if COMMA in self.seen:  # then a point may stand between thousands
            certain = self._plain(list(found), points_certain=False)
            rest |= {c: self._inspect(c) for c in found if c not in certain}
        for c, result in rest.items():
            found[c] = (
                self._settle(c, result, separator) if isinstance(result, Ambiguity) else result
            )
        return found

    def text(self, column: str, as_written: bool, asked: bool) -> Coding:
        """A coding as categories, because the caller `asked` or the file declares text."""
        self._count(column)
        coding = self._levels(column, as_written)
        if not asked:
            self._note_measures(column, coding.levels[:_SAMPLE])
        return coding

    def verbatim(self, columns: list[str], separator: str) -> dict[str, Coding]:
        """Codings that keep cells such as 007 and 10%. Only plain values are not text."""
        found = self._plain(columns, points_certain=separator != ";")
        for column in columns:
            padded = rf"FROM cells WHERE regexp_matches({column}, '^0\d') LIMIT 1"
            if column not in found or self.database.rows(padded):
                self._count(column)
                found[column] = _as_values(self._levels(column))
        return found

    def _count(self, column: str) -> None:
        """Fill the table `counts` with a column's distinct cells."""
        self.database.run(f"""
            CREATE OR REPLACE TABLE counts AS
            SELECT {column} AS raw, count(*) AS n, min(rowid) AS first FROM cells GROUP BY ALL""")

    def _levels(self, column: str, as_written: bool = False) -> Coding:
        """The counted cells as categories, in order of first appearance."""
        distinct = "SELECT raw FROM counts WHERE raw NOT NULL ORDER BY first"
        texts = self.database.run(distinct).fetchnumpy()["raw"].tolist()
        if not texts:
            return Coding("blank", "NULL::DOUBLE")
        # Coded once, since each query that names an enum pays for all of its values.
        self.database.run(f"""
            CREATE TYPE level AS ENUM ({distinct});
            CREATE TABLE {column}_codes AS SELECT enum_code({column}::level) AS code FROM cells;
            DROP TYPE level""")
        if as_written:
            names = [text if text.strip(" ") else None for text in texts]
        else:
            missing = set(formats.MISSING)
            if len(texts) > 2 and all(re.fullmatch("[A-Z]{2,5}", text) for text in texts):
                missing.remove("NA")  # North America or Namibia, among other such codes
            names = [None if t.strip() in missing else formats.tidied(t) for t in texts]
        levels = [name for name in dict.fromkeys(names) if name is not None]
        codes: dict[str | None, int] = {name: code for code, name in enumerate(levels)}
        recode = np.array([*map(codes.get, names), None], np.float64)
        return Coding("text" if levels else "blank", "code", f"{column}_codes", levels, recode)

    def _plain(self, columns: list[str], points_certain: bool) -> dict[str, Coding]:
        """The columns that DuckDB's own casts read rightly, which is most of them and is quick."""
        found: dict[str, Coding] = {}
        for start in range(0, len(columns), _GROUP):
            group = columns[start : start + _GROUP]
            rows = self.database.rows(f"SELECT {', '.join(group)} FROM cells LIMIT {_SAMPLE}")
            sampled = zip(group, zip(*rows, strict=True), strict=True)
            guesses = {c: g for c, cells in sampled if (g := _guess(c, cells, points_certain))}
            if checks := ", ".join(f"bool_and({check})" for _, check in guesses.values()):
                passed = self.database.rows(f"SELECT {checks} FROM cells")[0]
                found |= {c: guesses[c][0] for c in compress(guesses, passed)}
        dots = " OR ".join(f"contains({c}, '.')" for c in found if found[c].kind == "number")
        if dots and not points_certain and self.database.rows(f"FROM cells WHERE {dots} LIMIT 1"):
            self.seen.add(POINT)
        return found

    def _inspect(self, column: str) -> Coding | Ambiguity:
        self._count(column)
        self.database.run(f"""
            CREATE OR REPLACE TABLE texts AS
            SELECT {formats.trimmed("raw")} AS t, n, first FROM counts
            WHERE lower(t) NOT IN ({", ".join(map(literal, formats.PLACEHOLDERS))})""")
        sample = f"(FROM texts ORDER BY n DESC, hash(t) LIMIT {_SAMPLE})"
        texts = [text for (text,) in self.database.rows(f"SELECT t FROM {sample}")]
        if not any(map(formats.PROMISING.match, texts)):
            return self._categories(column, texts)
        if all(map(str.isdecimal, texts)) and self._first(f"regexp_full_match(t, '{_CODE}')"):
            return self._levels(column)
        shares = self._shares(list(formats.CELL_FORMATS), sample)
        shares = self._shares([s for s, share in shares.items() if share > 0.25], "texts")
        best = max(shares, key=shares.__getitem__, default=None)
        if best is None or (best.kind == "boolean" and shares[best] < 1):
            return self._categories(column, texts)
        if shares[best] < 1:
            self._refuse_strays(column, best, shares[best], len(texts))
            return self._levels(column)
        if (rival := _RIVALS.get(best)) is None or shares.get(rival) != 1:
            self.seen.add(best)
        elif differing := self._first(f"({best.sql}) != ({rival.sql})"):
            return Ambiguity(best, *differing)
        return Coding(best.kind, best.on(column))

    def _settle(self, column: str, unclear: Ambiguity, separator: str) -> Coding:
        """Read a doubtful column as the file's other columns are written, or else refuse it."""
        shown = self.seen & {unclear.form, _RIVALS[unclear.form]}
        kind, dotted = unclear.form.kind, "." in unclear.text
        if kind == "date" and re.match(r"\d+\.", unclear.text):
            shown = {DAY_FIRST}  # nobody puts the month first between dots
        if kind == "number" and not shown and (separator == "," or (dotted and separator != ";")):
            shown = {POINT}
        if len(shown) != 1:
            raise InputError(
                f"{self._cell(column, unclear.row)}: {unclear.text!r} can be read as two different "
                f"{kind}s; {_CURES[kind]}"
            )
        return Coding(kind, shown.pop().on(column))

    def _refuse_strays(self, column: str, form: CellFormat, share: float, distinct: int) -> None:
        """A few odd cells must not turn a column of numbers or dates into categories."""
        text, row = self._first(f"({form.sql}) IS NULL") or ("", 0)
        fitting = self.database.rows(f"SELECT count({form.sql}) FROM texts")[0][0]
        codes = fitting < 50 and re.fullmatch(r"\d+[A-Z+]", text)  # as in 10, 11A, 11B, 12+
        if not codes and (share >= 0.95 or fitting > max(_FEW, distinct / 2)):
            raise InputError(
                f"{self._cell(column, row)}: {text!r} is not a {form.kind} like the column's "
                "other cells; correct it or leave it empty"
            )
        _warn(f"{self._cell(column, row)}: {text!r} is not a {form.kind}, {_AS_CATEGORIES}")

    def _categories(self, column: str, texts: list[str]) -> Coding:
        name = self.labels[column]
        self._note_measures(column, texts)
        spelled: dict[str, str] = {}
        for text in map(formats.tidied, texts):
            key = unicodedata.normalize("NFKC", text).casefold().rstrip(".")
            if spelled.setdefault(key, text) != text and len(key) > 1:
                _warn(f"column {name!r}: {spelled[key]!r} and {text!r} count as two categories")
                break
        return self._levels(column)

    def _note_measures(self, column: str, texts: list[str]) -> None:
        measures = [text for text in texts if re.fullmatch(r"[<>~-]?[\d.,]+ ?[^\d\s]{0,8}", text)]
        if len(measures) > max(_FEW, 0.9 * len(texts)):
            name = self.labels[column]
            _warn(f"column {name!r}: {measures[0]!r} is text, not a number, {_AS_CATEGORIES}")

    def _shares(self, candidates: list[CellFormat], texts: str) -> dict[CellFormat, float]:
        """The share of the cells that each format can read."""
        shares = [f"sum(if(({s.sql}) IS NULL, 0, n)) / sum(n)" for s in candidates]
        found = self.database.rows(f"SELECT {', '.join(shares)} FROM {texts}")[0] if shares else ()
        return dict(zip(candidates, found, strict=True))

    def _first(self, condition: str) -> tuple[str, int] | None:
        found = self.database.rows(
            f"SELECT t, first FROM texts WHERE {condition} ORDER BY 2 LIMIT 1"
        )
        return (found[0][0], found[0][1]) if found else None

    def _cell(self, column: str, row: int) -> str:
        return f"{self.where(row)}, column {self.labels[column]!r}"


_AS_CATEGORIES = "so the column is read as categories"
_GAPS = "('NA', 'NULL', '')"
_CODE = r"0\d{4,}|\d{16,}"  # postcodes and long ids, which a float would spoil
# Three digits after the mark may be thousands.
_PLAIN_NUMBER = re.compile(r"-?(0([.,]\d+)?|[1-9]\d{0,14}([.,](?!\d{3}$)\d+)?)")


def _as_values(coding: Coding) -> Coding:
    """Categories as booleans or numbers, if all of them plainly are."""
    texts = [text.lower() for text in coding.levels]
    if coding.recode is None or not texts:
        return coding
    kind: Kind
    if set(texts) <= {"true", "false"}:
        kind, values = "boolean", [float(text == "true") for text in texts]
    elif all(map(_PLAIN_NUMBER.fullmatch, texts)):
        kind, values = "number", [float(text.replace(",", ".")) for text in texts]
    else:
        return coding
    indices = np.nan_to_num(coding.recode, nan=-1).astype(np.intp)
    return Coding(kind, coding.sql, coding.table, recode=np.array([*values, np.nan])[indices])


def _guess(column: str, cells: Iterable[str], points_certain: bool) -> tuple[Coding, str] | None:
    """A plain coding that suits the first cell, and the check that every cell must pass."""
    first = next((cell for cell in cells if cell and cell not in formats.MISSING), "0")
    if re.fullmatch(formats.UTC_FORM, first):
        return Coding("date", ISO.on(column)), f"{ISO.on(column)} NOT NULL OR {column} IN {_GAPS}"
    if re.fullmatch(r"[-+\d.eE ]+", first):
        return Coding("number", f"try_cast({column} AS DOUBLE)"), _is_plain(column, points_certain)
    return None


def _is_plain(column: str, points_certain: bool) -> str:
    doubtful = rf"regexp_full_match({column}, '\s*-?[1-9]\d?\d?\.\d{{3}}\s*')"
    return f"""CASE WHEN try_cast({column} AS DOUBLE) IS NULL THEN {column} IN {_GAPS}
        WHEN contains({column}, '_') THEN false
        WHEN contains({column}, '.') THEN {"true" if points_certain else f"NOT {doubtful}"}
        ELSE strlen({column}) < if({column} ^@ '0', 5, 16) END"""


def _warn(message: str) -> None:
    logging.getLogger("rulebandit").warning(message)
