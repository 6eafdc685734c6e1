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
PLACEHOLDERS = ("", "na", "n/a", "n.a.", "#n/a", "nan", "nat", "null", "<na>", "\\n", "none")
PLACEHOLDERS += ("-", "--", "\N{EN DASH}", "\N{EM DASH}", "?", ".")

_ANSWERS = {"yes": 1.0, "y": 1.0, "true": 1.0, "t": 1.0, "1": 1.0}
_ANSWERS |= {"no": 0.0, "n": 0.0, "false": 0.0, "f": 0.0, "0": 0.0}
_CURRENCY = r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|kr\.?|zł)"
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")


class Spelling(NamedTuple):
    kind: Kind
    sql: str  # the cell's code, or NULL if it is not spelled this way


def days(moment: str) -> str:
    return f"epoch_us({moment}) / 86400e6"


def _number(point: str, thousands: str) -> Spelling:
    """Also with a currency, a percent sign, or an accountant's brackets for a minus."""
    signed = r"regexp_replace(replace(t, '−', '-'), '^\((.*)\)$', '-\1')"  # noqa: RUF001
    bare = rf"regexp_replace({signed}, '^([-+]?){_CURRENCY}\pZ?|\pZ?(?:{_CURRENCY}|%)$', '\1')"
    gap = rf"[{thousands}\pZ''’]"  # noqa: RUF001
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{gap}\d{{2,3}})*{gap}\d{{3}})"
    form = (
        rf"[-+]?(?:(?:{whole}(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][-+]?\d+)?|(?i:inf(?:inity)?))"
    )
    plain = f"replace(regexp_replace({bare}, '{gap}', '', 'g'), '{point}', '.')"
    value = f"try_cast({plain} AS DOUBLE) / if(ends_with(t, '%'), 100, 1)"
    return Spelling("number", f"CASE WHEN regexp_full_match({bare}, '{form}') THEN {value} END")


def _date(order: str) -> Spelling:
    """Dates whose order is beyond doubt, and those in the given order of day and month."""
    numeric = [order.replace("/", mark) + mark + year for mark in "/.-" for year in ("%y", "%Y")]
    named = ["%d %b %Y", "%d-%b-%y", "%d-%b-%Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d%b%Y"]
    formats = [day + time for time in _TIMES for day in numeric + named]
    moment = rf"""CASE
        WHEN regexp_matches(t, '^\d{{4}}[-/]\d\d?[-/]\d\d?([ T]|$)') THEN try(t::TIMESTAMPTZ)
        WHEN NOT regexp_matches(t, '^\d\d?\.\d\d?\.\d$|^\d\.\d\d?\.\d\d$|^\d\d\.\d\.\d\d$')
        THEN try_strptime(replace(t, ',', ''), {formats}) END"""
    return Spelling("date", days(moment))


BOOLEAN = Spelling("boolean", "CASE lower(t) WHEN 'true' THEN 1 WHEN 'false' THEN 0 END")
POINT, COMMA = _number(".", ","), _number(",", ".")
DAY_FIRST, MONTH_FIRST = _date("%d/%m"), _date("%m/%d")
SPELLINGS = (BOOLEAN, POINT, COMMA, DAY_FIRST, MONTH_FIRST)


def tidied(text: str) -> str:
    """Text without padding, in one Unicode form. A spreadsheet's leading apostrophe is undone."""
    text = text.strip()
    if text.startswith("'") and needs_apostrophe(text[1:]):
        return text[1:]
    return text if text.isascii() else unicodedata.normalize("NFC", text.replace("\xa0", " "))


def needs_apostrophe(text: str) -> bool:
    """Whether a spreadsheet would run this text, or a reader take it for something else."""
    text = text.lstrip("'")
    return (
        text != text.strip()
        or text in MISSING
        or bool(re.fullmatch(r"(?is)[=+@-].*|true|false|inf(inity)?|[\d\W]*\d[\d\Wetz]*", text))
        or (not text.isascii() and text != tidied(text))
    )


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
