"""A policy or a scorecard as the source of Python functions."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from typing import Any

from rulebandit.rules.conditions import RELATIONS, Condition
from rulebandit.rules.rule import PointsRule, Rule, columns_of
from rulebandit.tables.candidates import ID, PREFIX

_POLICY = '''\
def policy(row):
    """The action for one row, a dict from column name to value."""
{helpers}{rules}    return {default}
'''
_SCORECARD = '''\
def points(context, candidates):
    """The points of each candidate. It and the context are dicts from name to value."""
{helpers}    def total(candidate):
{rules}        return points

    return [total(candidate) for candidate in candidates]


def best(context, candidates):
    """The first of the candidates with the most points."""
    totals = points(context, candidates)
    return candidates[totals.index(max(totals))]
'''
_READER = """\
    from math import nan

    def reader(row, kinds):
        def cell(name):  # a missing value is NaN, which equals nothing and lies in no range
            value, needed = row.get(name), kinds[name]
            if needed == "number" and type(value) in (int, float):
                return float(value)
            if isinstance(value, str):
                if not value.strip(" "):
                    return nan
                kind = "text"
            elif value is None or type(value).__name__ in ("NAType", "NaTType") or value != value:
                return nan
            else:
                kind = {kind}
{ids}            if kind != needed and not (needed == "boolean" and value in (0, 1)):
                raise TypeError(f"column {{name!r}} needs type {{needed}}, not {{value!r}}")
            return value if kind == "text" else {convert}

        return cell

    def missing(value):
        return value != value

"""
_IDS = """\
            if needed == "id":  # 17, 17.0 and "17" are one name
                return value if kind == "text" else str(value).removesuffix(".0")
"""
_MOMENT = """\
    def moment(value):  # a date or time as seconds, in UTC unless it names its zone
        from datetime import datetime, timezone

        time = datetime.fromisoformat(str(value))
        return (time if time.tzinfo else time.replace(tzinfo=timezone.utc)).timestamp()

"""
_DATE_OR_NUMBER = '''"number"
                if "date" in str(type(value)) or hasattr(value, "isoformat"):
                    kind = "date"'''

Cell = Callable[[str], str]  # the source that reads a column of this name


def policy_source(branches: list[Rule]) -> str:
    *rules, default = branches
    kinds = columns_of(rules)
    lines = (
        f"    if {_all(rule.conditions, _cell)}:\n        return {_literal(rule.action)}\n"
        for rule in rules
    )
    helpers = _helpers(kinds, f"    cell = reader(row, {kinds})\n")
    return _POLICY.format(helpers=helpers, rules="".join(lines), default=_literal(default.action))


def scorecard_source(rules: Sequence[PointsRule]) -> str:
    kinds = {n: "id" if n == PREFIX + ID else kind for n, kind in columns_of(rules).items()}
    columns = {n: kind for n, kind in kinds.items() if not n.startswith(PREFIX)}
    attributes = {n.removeprefix(PREFIX): kind for n, kind in kinds.items() if n not in columns}
    readers = f"    cell = reader(context, {columns})\n    attributes = {attributes}\n\n"
    lines = ["attribute = reader(candidate, attributes)"] * bool(kinds) + ["points = 0"]
    for rule in rules:
        change = f"{'-' if rule.points < 0 else '+'}= {abs(rule.points)}"
        lines += [f"if {_all(rule.conditions, _cell_of_pair)}:", f"    points {change}"]
    body = "".join(f"        {line}\n" for line in lines)
    return _SCORECARD.format(helpers=_helpers(kinds, readers), rules=body)


def _helpers(kinds: Mapping[str, str], readers: str) -> str:
    """What it takes to read cells of these kinds."""
    ids = _IDS * ("id" in kinds.values())
    if "date" in kinds.values():
        convert = 'moment(value) if kind == "date" else float(value)'
        return _READER.format(kind=_DATE_OR_NUMBER, ids=ids, convert=convert) + _MOMENT + readers
    plain = _READER.format(kind='"number"', ids=ids, convert="float(value)")
    return plain + readers if kinds else ""


def _cell(name: str) -> str:
    return f"cell({name!r})"


def _cell_of_pair(name: str) -> str:
    return f"attribute({name.removeprefix(PREFIX)!r})" if name.startswith(PREFIX) else _cell(name)


def _all(conditions: Iterable[Condition], cell: Cell) -> str:
    return " and ".join(_condition(condition, cell) for condition in conditions) or "True"


def _condition(condition: Condition, cell: Cell) -> str:
    own, *others = cells = list(map(cell, condition.columns))
    missing = " or ".join(f"missing({each})" for each in cells)
    missing = f"({missing})" if others else missing
    if condition.only_missing or not condition.tests:
        return missing if condition.missing else f"not {missing}"
    test = " and ".join(f"{own} {_test(sign, value, *others)}" for sign, value in condition.tests)
    if condition.missing == condition.excludes:
        return test
    return f"({test} or {missing})" if condition.missing else f"{test} and not {missing}"


def _test(sign: str, value: Any, other: str | None = None) -> str:
    if sign in RELATIONS:
        return f"{'==' if sign == '=' else sign} {other or _literal(value)}"
    if len(value) == 1:
        return f"{'==' if sign == 'in' else '!='} {_literal(value[0])}"
    return f"{sign} ({', '.join(map(_literal, value))})"


def _literal(value: Any) -> str:
    if isinstance(value, date):
        return f"moment('{value}')"
    return f"float('{value}')" if value in (math.inf, -math.inf) else repr(value)
