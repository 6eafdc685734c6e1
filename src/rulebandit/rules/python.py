"""A policy as the source of a Python function."""

import math
from datetime import date
from typing import Any

from rulebandit.rules.conditions import COMPARISONS, Condition
from rulebandit.rules.rule import Rule

_OPENING = '''\
def policy(row):
    """The action for one row, a dict from column name to value."""
'''
_CELL = """\
    from math import nan

    kinds = {kinds}

    def cell(name):  # a missing value is NaN, which equals nothing and lies in no range
        value = row.get(name)
        if value is None or type(value).__name__ in ("NAType", "NaTType"):
            return nan
        if value != value or (isinstance(value, str) and not value.strip(" ")):
            return nan
        kind = "text" if isinstance(value, str) else {kind}
        if kind != kinds[name] and not (kinds[name] == "boolean" and value in (0, 1)):
            raise TypeError(f"column {{name!r}} needs type {{kinds[name]}}, not {{value!r}}")
        return value if kind == "text" else {convert}

    def missing(name):
        return cell(name) != cell(name)

"""
_MOMENT = """\
    def moment(value):  # a date or time as seconds, in UTC unless it names its zone
        from datetime import datetime, timezone

        time = datetime.fromisoformat(str(value))
        return (time if time.tzinfo else time.replace(tzinfo=timezone.utc)).timestamp()

"""
_DATE_OR_NUMBER = """(
            "date" if "date" in str(type(value)) or hasattr(value, "isoformat") else "number"
        )"""


def source(branches: list[Rule]) -> str:
    *rules, default = branches
    kinds = {condition.column: condition.kind for rule in rules for condition in rule.conditions}
    parts = [_OPENING]
    if "date" in kinds.values():
        convert = 'moment(value) if kind == "date" else float(value)'
        parts += [_CELL.format(kinds=kinds, kind=_DATE_OR_NUMBER, convert=convert), _MOMENT]
    elif kinds:
        parts.append(_CELL.format(kinds=kinds, kind='"number"', convert="float(value)"))
    for rule in rules:
        test = " and ".join(map(_condition, rule.conditions)) or "True"
        parts.append(f"    if {test}:\n        return {_literal(rule.action)}\n")
    return "".join([*parts, f"    return {_literal(default.action)}\n"])


def _condition(condition: Condition) -> str:
    cell, missing = f"cell({condition.column!r})", f"missing({condition.column!r})"
    if condition.only_missing or not condition.tests:
        return missing if condition.missing else f"not {missing}"
    test = " and ".join(f"{cell} {_test(sign, value)}" for sign, value in condition.tests)
    if condition.missing == condition.excludes:
        return test
    return f"({test} or {missing})" if condition.missing else f"{test} and not {missing}"


def _test(sign: str, value: Any) -> str:
    if sign in COMPARISONS:
        return f"{sign} {_literal(value)}"
    if len(value) == 1:
        return f"{'==' if sign == 'in' else '!='} {_literal(value[0])}"
    return f"{sign} ({', '.join(map(_literal, value))})"


def _literal(value: Any) -> str:
    if isinstance(value, date):
        return f"moment('{value}')"
    return f"float('{value}')" if value in (math.inf, -math.inf) else repr(value)
