"""A condition on one column, or between two, in the user's names and units."""

import math
import operator
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rulebandit.core.arrays import Flags, Floats
from rulebandit.core.errors import InputError
from rulebandit.tables.candidates import PREFIX
from rulebandit.tables.schema import Field
from rulebandit.tables.table import Column, Kind, Table, classify, decode

COMPARISONS = {">=": operator.ge, ">": operator.gt, "<": operator.lt, "<=": operator.le}
RELATIONS = {"=": operator.eq, "!=": operator.ne, **COMPARISONS}
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


@dataclass(frozen=True)
class Condition:
    """Holds for a value that passes all `tests`, and for a missing value if `missing` is set.

    The tests are one of ("in", values) and ("not in", values), or else at most a lower and an
    upper bound, such as (">=", 18) and ("<", 35). A *relation* compares the column with an
    `other` of its kind. Its test is such as ("!=", other), and it is missing if either cell is.

    >>> print(Condition("age", "number", ((">=", 18), ("<", 35)), missing=True))
    (18 <= age < 35 or missing)
    """

    column: str
    kind: Kind
    tests: tuple[tuple[str, Any], ...]
    missing: bool = False
    other: str | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,) if self.other is None else (self.column, self.other)

    @property
    def only_missing(self) -> bool:
        return self.tests == (("in", ()),)

    @property
    def excludes(self) -> bool:
        """Does it name values to leave out? Then a missing value passes, unless it says not."""
        return any(sign in ("not in", "!=") for sign, _ in self.tests)

    def holds(self, *columns: Column) -> Flags:
        """For each row, given the cells of its `columns`."""
        fits = [self._fits(*named) for named in zip(self.columns, columns, strict=True)]
        column, other = columns[0], columns[-1]
        if not all(fits):
            return np.full(len(column.codes), self.missing)
        passed = np.ones(len(column.codes), np.bool_)
        for sign, value in self.tests:
            if sign not in RELATIONS:
                passed &= np.isin(column.codes, self._codes(value, column), invert=sign != "in")
            elif self.other is None:
                passed &= RELATIONS[sign](column.codes, classify(self.column, value)[1])
            else:
                passed &= RELATIONS[sign](column.codes, _coded_like(column, other))
        return np.where(np.isnan(column.codes) | np.isnan(other.codes), self.missing, passed)

    def _fits(self, name: str, column: Column) -> bool:
        """A column of another type is refused, unless it is all blank."""
        fits = bool(np.all(Field(name, self.kind).fits(column.kind, column.codes)))
        if not (fits or np.isnan(column.codes).all()):
            raise InputError(
                f"column {name!r} is of type {column.kind}, "
                f"but the policy needs type {self.kind}; convert the column"
            )
        return fits

    def _codes(self, values: tuple[Any, ...], column: Column) -> list[float]:
        wanted = {classify(self.column, value)[1] for value in values}
        if self.kind == "text":
            return [code for code, level in enumerate(column.levels) if level in wanted]
        return list(wanted)

    def __str__(self) -> str:
        name = shown(self.column)
        absent, present = f"{name} is missing", f"{name} is not missing"
        if self.other is not None:
            absent = f"({name} or {shown(self.other)} is missing)"
            present = f"neither {name} nor {shown(self.other)} is missing"
        if self.only_missing or not self.tests:
            return absent if self.missing else present
        text = self._tests_text(name)
        if self.missing == self.excludes:
            return text
        if self.missing:
            return f"({text} or missing)"
        return f"{text} and {present if self.other is None else 'neither is missing'}"

    def _tests_text(self, name: str) -> str:
        sign, value = self.tests[-1]
        if len(self.tests) == 2:
            lower, low = self.tests[0]
            return f"{shown(low)} {lower.replace('>', '<')} {name} {sign} {shown(value)}"
        if sign in RELATIONS:
            return f"{name} {sign} {shown(value if self.other is None else self.other)}"
        if len(value) > 1:
            return f"{name} {sign} ({', '.join(map(shown, value))})"
        if value[0] is True:
            return name if sign == "in" else f"not {name}"
        return f"{name} {'=' if sign == 'in' else '!='} {shown(value[0])}"


def _coded_like(column: Column, other: Column) -> Floats:
    """Another column's cells in this one's codes. Text that this one lacks equals none of them,
    and nor does the empty text by which `Schema.table` stands for any without a code."""
    if other.kind != "text":
        return other.codes
    known = {level: code for code, level in enumerate(column.levels) if level}
    codes = np.array([*(known.get(level, -1) for level in other.levels), np.nan])
    return codes[np.fmin(other.codes, len(other.levels)).astype(np.intp)]


def covered(conditions: Iterable[Condition], cells: Table) -> Flags:
    """For each row, whether all of the conditions hold."""
    holds = np.ones(len(cells), np.bool_)
    for condition in conditions:
        holds &= condition.holds(*(cells[name] for name in condition.columns))
    return holds


def in_words(conditions: Iterable[Condition]) -> str:
    return " and ".join(map(str, conditions)) or "always"


def shortened(conditions: Iterable[Condition], shared: Collection[str]) -> list[Condition]:
    """For printing: attributes lose their prefix, but for those with a name `shared` with a column
    of the context."""

    def short(name: Any) -> Any:
        return name if name is None or (bare := name.removeprefix(PREFIX)) in shared else bare

    return [replace(c, column=short(c.column), other=short(c.other)) for c in conditions]


def shown(value: Any) -> str:
    """A name or value as printed: unchanged, but for characters that would steer a terminal."""
    if isinstance(value, str):
        return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], value)
    if isinstance(value, tuple):
        return "".join(map(str, value))
    return str(value).lower()


def flag(name: str, false: bool, true: bool, missing: bool) -> Condition:
    """The condition on a boolean column that lets through the given three cases."""
    if false == true:
        return Condition(name, "boolean", () if true else (("in", ()),), missing)
    if false and missing:
        return Condition(name, "boolean", (("not in", (True,)),), missing)
    return Condition(name, "boolean", (("in", (true,)),), missing)


def listing(field: Field, sign: str, codes: list[float], missing: bool) -> Condition:
    """The condition that a column is "in" or "not in" the values with these codes."""
    levels = field.levels
    values = tuple(sorted(decode(field.kind, code, levels) for code in set(codes)))
    tests = ((sign, values),) if values or sign == "in" else ()
    return Condition(field.name, field.kind, tests, missing)


def between(field: Field, low: float, high: float, missing: bool) -> Condition:
    """The condition `low <= column < high`, where an infinite bound is no bound."""
    bounds = ((">=", low), ("<", high))
    tests = tuple((s, decode(field.kind, code, [])) for s, code in bounds if math.isfinite(code))
    return Condition(field.name, field.kind, tests, missing)
