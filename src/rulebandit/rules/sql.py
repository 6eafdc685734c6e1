"""A policy or a scorecard as one SQL expression. sqlglot quotes names and values for a dialect."""

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime
from typing import Any

from sqlglot import exp

from rulebandit.core.errors import InputError, unknown
from rulebandit.rules.conditions import RELATIONS, Condition
from rulebandit.rules.rule import PointsRule, Rule, of_one_type
from rulebandit.tables.candidates import ID, PREFIX

DIALECTS = (
    "bigquery", "databricks", "duckdb", "mysql", "postgres", "redshift", "snowflake", "spark",
    "sqlite", "trino",
)  # fmt: skip
_SPELLINGS = {"postgresql": "postgres", "standard": ""}
# These engines hold NaN to equal itself and to exceed every number.
_ORDERED_NAN = ("databricks", "duckdb", "postgres", "redshift", "snowflake", "spark")
_SIGNS: dict[str, Any] = {
    "=": exp.EQ, "!=": exp.NEQ, ">=": exp.GTE, ">": exp.GT, "<": exp.LT, "<=": exp.LTE,
}  # fmt: skip

Cell = Callable[[str], Any]  # the expression that reads a column of this name


def case(branches: list[Rule], dialect: str | None) -> str:
    name = _dialect(dialect)
    tests = [_when(rule.conditions, _column, name) for rule in branches[:-1]]
    *actions, default = (
        (_double(action) if isinstance(action, float) else exp.convert(action)).sql(name)
        for action in of_one_type(branches)
    )
    whens = [f"  WHEN {test} THEN {action}" for test, action in zip(tests, actions, strict=True)]
    whens = whens or [f"  WHEN 1 = 1 THEN {default}"]
    return _checked("\n".join(["CASE", *whens, f"  ELSE {default}", "END"]))


def total(
    rules: Sequence[PointsRule], shared: frozenset[str], dialect: str | None, context: str | None,
    candidate: str | None,
) -> str:  # fmt: skip
    """A scorecard's points. A side's table is named if it is given, or for a `shared` name."""

    def cell(name: str) -> Any:
        bare = name.removeprefix(PREFIX)
        table, usual = (context, "context") if bare == name else (candidate, "candidate")
        column = _column(bare, table or (usual if bare in shared else None))
        return exp.cast(column, "TEXT") if name == PREFIX + ID else column

    name = _dialect(dialect)
    cases = (
        f"CASE WHEN {_when(rule.conditions, cell, name)} THEN {rule.points} ELSE 0 END"
        for rule in rules or [PointsRule((), 0)]  # ORDER BY takes a bare number for a position
    )
    return _checked("(\n    " + "\n  + ".join(cases) + "\n)")


def _dialect(dialect: str | None) -> str:
    name = str(dialect or "").lower()
    name = _SPELLINGS.get(name, name)
    if name and name not in DIALECTS:
        raise unknown("SQL dialect", dialect, DIALECTS)
    return name


def _checked(text: str) -> str:
    if found := re.search("[\0\ud800-\udfff]", text):
        raise InputError(f"SQL cannot hold the character {found[0]!r} in a name or a value")
    return text


def _column(name: str, table: str | None = None) -> Any:
    """A table's name is quoted only if it must be, so that it may be in any case, as in a query."""
    owner = exp.to_identifier(str(table)) if table else None
    return exp.Column(this=exp.Identifier(this=name, quoted=True), table=owner)


def _when(conditions: Iterable[Condition], cell: Cell, dialect: str) -> str:
    return str(_all([_condition(c, cell, dialect) for c in conditions]).sql(dialect))


def _all(tests: list[Any]) -> Any:
    parts = [
        part
        for test in tests
        for part in (test.flatten(False) if type(test) is exp.And else [test])
    ]
    return exp.and_(*parts) if parts else exp.Literal.number(1).eq(1)


def _condition(condition: Condition, cell: Cell, dialect: str) -> Any:
    cells = list(map(cell, condition.columns))
    if condition.kind == "date" and dialect == "sqlite":
        cells = [exp.Anonymous(this="JULIANDAY", expressions=[each]) for each in cells]
    both = [_blank_and_filled(each, condition.kind, dialect) for each in cells]
    blank, filled = ([test for tests in both for test in tests[side]] for side in (0, 1))
    nulls = [each.is_(exp.null()) for each in cells]
    if condition.only_missing:
        return exp.or_(*nulls, *blank) if condition.missing else exp.false()
    signs, related = {sign for sign, _ in condition.tests}, len(cells) > 1
    tests = [_test(sign, value, dialect, *cells) for sign, value in condition.tests]
    # NULL passes no test. Blank text and NaN pass those that have no upper end, and may pass any
    # relation; but what equals a filled cell is filled.
    blank_passes = related or not signs & {"in", "<", "<="}
    if not condition.missing:
        filled = filled[:1] if "=" in signs else filled
        return exp.and_(*tests or [null.not_() for null in nulls], *filled * blank_passes)
    passes_everywhere = condition.excludes or (blank_passes and dialect in _ORDERED_NAN)
    return exp.or_(_all(tests), *nulls, *([] if passes_everywhere and not related else blank))


def _blank_and_filled(cell: Any, kind: str, dialect: str) -> tuple[list[Any], list[Any]]:
    """The test, if any, for a value that is missing without being NULL; and its opposite."""
    if kind == "text":
        spaces = [cell.copy(), exp.Literal.string(" "), exp.Literal.string("")]
        squeezed = exp.Anonymous(this="REPLACE", expressions=spaces)
        return [squeezed.eq("")], [squeezed.neq("")]
    if kind != "number" or dialect in ("sqlite", "mysql"):
        return [], []
    if dialect in _ORDERED_NAN:
        nan = exp.cast(exp.Literal.string("NaN"), "DOUBLE")
        return [cell.eq(nan)], [cell.neq(nan)]
    if dialect:
        is_nan = exp.Anonymous(this="IS_NAN", expressions=[cell.copy()])
        return [is_nan], [exp.not_(is_nan)]
    # Standard SQL has no word for NaN, but most engines that store it sort it above this.
    top = exp.Literal.number("1e308")
    return [cell > top], [cell <= top]


def _test(sign: str, value: Any, dialect: str, cell: Any, other: Any = None) -> Any:
    if sign in RELATIONS:
        right = _literal(value, dialect) if other is None else other.copy()
        return _SIGNS[sign](this=cell.copy(), expression=right)
    values = [_literal(item, dialect) for item in value]
    if len(values) == 1:
        return cell.eq(values[0]) if sign == "in" else cell.neq(values[0])
    return cell.isin(*values) if sign == "in" else cell.isin(*values).not_()


def _literal(value: Any, dialect: str) -> Any:
    if isinstance(value, date):
        text = exp.Literal.string(str(value))
        if dialect == "sqlite":
            return exp.Anonymous(this="JULIANDAY", expressions=[text])
        if dialect == "bigquery":  # it compares a DATE with no TIMESTAMP, but text with both
            return text
        return exp.cast(text, "TIMESTAMP" if isinstance(value, datetime) else "DATE")
    # DuckDB would round a plain decimal such as 0.7 to the precision of a 32-bit column.
    if isinstance(value, float) and dialect in ("", "duckdb") and not (value * 16).is_integer():
        return _double(value)
    return exp.convert(value)


def _double(value: float) -> Any:
    return exp.Literal(this=repr(value) + "e0" * ("e" not in repr(value)), is_string=False)
