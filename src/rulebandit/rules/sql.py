"""A policy as one SQL CASE expression. sqlglot quotes names and values for each dialect."""

from datetime import date, datetime
from typing import Any

from sqlglot import exp

from rulebandit.core.errors import InputError, unknown
from rulebandit.rules.conditions import COMPARISONS, Condition
from rulebandit.rules.rule import Rule, of_one_type

DIALECTS = (
    "bigquery", "databricks", "duckdb", "mysql", "postgres", "redshift", "snowflake", "spark",
    "sqlite", "trino",
)  # fmt: skip
_SPELLINGS = {"postgresql": "postgres", "standard": ""}
# These engines hold NaN to equal itself and to exceed every number.
_ORDERED_NAN = ("databricks", "duckdb", "postgres", "redshift", "snowflake", "spark")
_SIGNS: dict[str, Any] = {">=": exp.GTE, ">": exp.GT, "<": exp.LT, "<=": exp.LTE}


def case(branches: list[Rule], dialect: str | None) -> str:
    name = str(dialect or "").lower()
    name = _SPELLINGS.get(name, name)
    if name and name not in DIALECTS:
        raise unknown("SQL dialect", dialect, DIALECTS)
    tests = [_all([_condition(c, name) for c in rule.conditions]) for rule in branches[:-1]]
    *actions, default = (
        (_double(action) if isinstance(action, float) else exp.convert(action)).sql(name)
        for action in of_one_type(branches)
    )
    whens = [f"  WHEN {t.sql(name)} THEN {a}" for t, a in zip(tests, actions, strict=True)]
    whens = whens or [f"  WHEN 1 = 1 THEN {default}"]
    text = "\n".join(["CASE", *whens, f"  ELSE {default}", "END"])
    if "\0" in text:
        raise InputError("SQL cannot hold the NUL character in one of the policy's names or values")
    return text


def _all(tests: list[Any]) -> Any:
    parts = [
        part
        for test in tests
        for part in (test.flatten(False) if type(test) is exp.And else [test])
    ]
    return exp.and_(*parts) if parts else exp.Literal.number(1).eq(1)


def _condition(condition: Condition, dialect: str) -> Any:
    cell: Any = exp.Column(this=exp.Identifier(this=condition.column, quoted=True))
    if condition.kind == "date" and dialect == "sqlite":
        cell = exp.Anonymous(this="JULIANDAY", expressions=[cell])
    blank, filled = _blank_and_filled(cell, condition.kind, dialect)
    null = cell.is_(exp.null())
    if condition.only_missing:
        return exp.or_(null, *blank) if condition.missing else exp.false()
    tests = [_test(cell, sign, value, dialect) for sign, value in condition.tests]
    # NULL passes no test. Blank text and NaN pass those that have no upper end.
    blank_passes = not any(sign in ("in", "<", "<=") for sign, _ in condition.tests)
    if not condition.missing:
        return exp.and_(*tests or [null.not_()], *filled * blank_passes)
    passes_everywhere = condition.excludes or (blank_passes and dialect in _ORDERED_NAN)
    return exp.or_(_all(tests), null, *([] if passes_everywhere else blank))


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


def _test(cell: Any, sign: str, value: Any, dialect: str) -> Any:
    if sign in COMPARISONS:
        return _SIGNS[sign](this=cell.copy(), expression=_literal(value, dialect))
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
