"""The ways in which people write numbers, dates and blanks, each as SQL over a text `t`."""

import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats
from rulebandit.core.errors import InputError
from rulebandit.tables.table import Column, Kind

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "\\N")
# Among numbers or dates these mean a missing value too; among words they may be categories.
PLACEHOLDERS = (
    *("", "na", "n/a", "n.a.", "#n/a", "nan", "nat", "null", "<na>", "\\n", "none"),
    *("-", "--", "\N{EN DASH}", "\N{EM DASH}", "?", "."),
)
TOTALS = ("Total", "TOTAL", "total", "Totals", "Total:", "Grand Total", "Grand total", "Sum")

_SPECIAL = {*MISSING, *TOTALS}
_ANSWERS = {"yes": 1.0, "y": 1.0, "true": 1.0, "t": 1.0, "1": 1.0}
_ANSWERS |= {"no": 0.0, "n": 0.0, "false": 0.0, "f": 0.0, "0": 0.0}
_CODES = r"USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|kr\.?|zł"
_CURRENCY = rf"(?:[A-Z]{{0,2}}\p{{Sc}}|{_CODES})"
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")


class CellFormat(NamedTuple):
    kind: Kind
    usual: str  # the code of a cell in the simplest form, which is quick to tell; or else NULL
    others: str = "NULL"

    @property
    def sql(self) -> str:
        """The code of `t`, or NULL if it is not spelled this way."""
        return f"coalesce({self.usual}, {self.others})"

    def on(self, column: str) -> str:
        """The same for a column whose cells may be padded."""
        usual, others = (re.split(r"\bt\b", sql) for sql in (self.usual, self.others))
        return f"coalesce({column.join(usual)}, {trimmed(column).join(others)})"


def trimmed(column: str) -> str:
    return f"trim({column}, ' \t\r\n\xa0')"


def days(moment: str) -> str:
    return f"epoch_us({moment}) / 86400e6"


def _number(point: str, thousands: str) -> CellFormat:
    """Also with a currency, a percent sign, or an accountant's brackets for a minus."""
    signed = r"regexp_replace(replace(t, '−', '-'), '^\((.*)\)$', '-\1')"  # noqa: RUF001
    bare = rf"regexp_replace({signed}, '^([-+]?){_CURRENCY}\pZ?|\pZ?(?:{_CURRENCY}|%)$', '\1')"
    gap = rf"[{thousands}\pZ''’]"  # noqa: RUF001
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{gap}\d{{2,3}})*{gap}\d{{3}})"
    form = (
        rf"[-+]?(?:(?:{whole}(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][-+]?\d+)?|(?i:inf(?:inity)?))"
    )
    plain = f"replace(regexp_replace({bare}, '{gap}', '', 'g'), '{point}', '.')"
    usual = f"try_cast(replace(t, '{point}', '.') AS DOUBLE)"
    value = f"try_cast({plain} AS DOUBLE) / if(ends_with(t, '%'), 100, 1)"
    return CellFormat(
        "number",
        rf"if(regexp_full_match(t, '-?\d+([{point}]\d+)?'), {usual}, NULL)",
        f"if(regexp_full_match({bare}, '{form}'), {value}, NULL)",
    )


def _date(order: str) -> CellFormat:
    """Dates whose order is beyond doubt, and those in the given order of day and month."""
    numeric = [order.replace("/", mark) + mark + year for mark in "/.-" for year in ("%y", "%Y")]
    named = ["%d %b %Y", "%d-%b-%y", "%d-%b-%Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d%b%Y"]
    formats = [day + time for time in _TIMES for day in numeric + named]
    whole = f"try_strptime(replace(t, '.', '/'), '{order}/%Y')"
    moment = rf"""CASE
        WHEN regexp_matches(t, '^\d{{4}}[-/]\d\d?[-/]\d\d?([ T]|$)') THEN try(t::TIMESTAMPTZ)
        WHEN NOT regexp_matches(t, '^\d\d?\.\d\d?\.\d$|^\d\.\d\d?\.\d\d$|^\d\d\.\d\.\d\d$')
        THEN try_strptime(replace(t, ',', ''), {formats}) END"""
    short = rf"if(regexp_full_match(t, '\d\d?[./]\d\d?[./]\d{{4}}'), {days(whole)}, NULL)"
    return CellFormat("date", f"coalesce({ISO.usual}, {short})", days(moment))


BOOLEAN = CellFormat(
    "boolean",
    "CASE WHEN t = 'false' OR t = 'False' THEN 0 WHEN t = 'true' OR t = 'True' THEN 1 END",
    "CASE lower(t) WHEN 'true' THEN 1 WHEN 'false' THEN 0 END",
)
UTC_FORM = r"\d{4}-\d\d-\d\d([ T][\d:.]+(Z|\+00(:00)?)?)?"
ISO = CellFormat("date", days(f"if(regexp_full_match(t, '{UTC_FORM}'), try(t::TIMESTAMP), NULL)"))
POINT, COMMA = _number(".", ","), _number(",", ".")
DAY_FIRST, MONTH_FIRST = _date("%d/%m"), _date("%m/%d")
CELL_FORMATS = (BOOLEAN, POINT, COMMA, DAY_FIRST, MONTH_FIRST)
# Text that does not start like this is in none of the formats.
PROMISING = re.compile(rf"(?i)\W*(\d|inf|true|false|({_CODES}|[a-z]+[^\w-])\W*\d)")


def tidied(text: str) -> str:
    """Text without padding, in one Unicode form, and without a protecting apostrophe."""
    text = text.lstrip()
    if text.startswith("'") and (needs_apostrophe(text[1:]) or PROMISING.match(text)):
        return text[1:]
    return _composed(text.rstrip())


def needs_apostrophe(text: str) -> bool:
    """Whether a spreadsheet would run this text, or reading would change it. Text that spells a
    number or a date needs one too."""
    bare = text.lstrip("'")
    if bare != text and PROMISING.match(bare):
        return True
    return bare in _SPECIAL or bare[0] in "=+-@" or bare != _composed(bare.strip())


def _composed(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFC", text.replace("\xa0", " "))


def as_numbers(name: str, column: Column, where: Callable[[int], str]) -> Floats:
    """A column that must be numeric, such as a reward: yes and no count as 1 and 0.

    `where` names the place of a row for the error. Missing values stay NaN.
    """
    if column.kind not in ("text", "date"):
        return column.codes
    answers = np.array([*(_ANSWERS.get(text.lower(), np.nan) for text in column.levels), np.nan])
    cells = np.fmin(np.abs(column.codes), len(column.levels)).astype(np.intp)
    for row in np.flatnonzero(np.isnan(answers[cells]) & ~np.isnan(column.codes))[:1].tolist():
        found = column.levels[cells[row]] if column.levels else "a date"
        raise InputError(
            f"{where(row)}, column {name!r}: expected a number or yes/no, not {found!r}"
        )
    return answers[cells]
