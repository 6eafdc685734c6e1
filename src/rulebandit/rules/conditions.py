"""A condition on one column, in the user's names and units."""

import math
import operator
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulebandit.core.arrays import Flags
from rulebandit.core.errors import InputError
from rulebandit.tables.schema import Field
from rulebandit.tables.table import Column, Kind, classify, decode

COMPARISONS = {">=": operator.ge, ">": operator.gt, "<": operator.lt, "<=": operator.le}
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


@dataclass(frozen=True)
class Condition:
    """Holds for a value that passes all `tests`, and for a missing value if `missing` is set.

    The tests are one of ("in", values) and ("not in", values), or else at most a lower and an
    upper bound, such as (">=", 18) and ("<", 35).

    >>> print(Condition("age", "number", ((">=", 18), ("<", 35)), missing=True))
    (18 <= age < 35 or missing)
    """

    column: str
    kind: Kind
    tests: tuple[tuple[str, Any], ...]
    missing: bool = False

    @property
    def only_missing(self) -> bool:
        return self.tests == (("in", ()),)

    @property
    def excludes(self) -> bool:
        """Does it name values to leave out? Then a missing value passes, unless it says not."""
        return any(sign == "not in" for sign, _ in self.tests)

    def holds(self, column: Column) -> Flags:
        if not np.all(Field(self.column, self.kind).fits(column.kind, column.codes)):
            if np.isnan(column.codes).all():
                return np.full(len(column.codes), self.missing)
            raise InputError(
                f"column {self.column!r} is of type {column.kind}, "
                f"but the policy needs type {self.kind}; convert the column"
            )
        passed = np.ones(len(column.codes), np.bool_)
        for sign, value in self.tests:
            if sign in COMPARISONS:
                passed &= COMPARISONS[sign](column.codes, classify(self.column, value)[1])
            else:
                passed &= np.isin(column.codes, self._codes(value, column), invert=sign != "in")
        return np.where(np.isnan(column.codes), self.missing, passed)

    def _codes(self, values: tuple[Any, ...], column: Column) -> list[float]:
        wanted = {classify(self.column, value)[1] for value in values}
        if self.kind == "text":
            return [code for code, level in enumerate(column.levels) if level in wanted]
        return list(wanted)

    def __str__(self) -> str:
        name = shown(self.column)
        if self.only_missing or not self.tests:
            return f"{name} is missing" if self.missing else f"{name} is not missing"
        text = self._tests_text(name)
        if self.missing == self.excludes:
            return text
        return f"({text} or missing)" if self.missing else f"{text} and {name} is not missing"

    def _tests_text(self, name: str) -> str:
        sign, value = self.tests[-1]
        if len(self.tests) == 2:
            lower, low = self.tests[0]
            return f"{shown(low)} {lower.replace('>', '<')} {name} {sign} {shown(value)}"
        if sign in COMPARISONS:
            return f"{name} {sign} {shown(value)}"
        if len(value) > 1:
            return f"{name} {sign} ({', '.join(map(shown, value))})"
        if value[0] is True:
            return name if sign == "in" else f"not {name}"
        return f"{name} {'=' if sign == 'in' else '!='} {shown(value[0])}"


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
