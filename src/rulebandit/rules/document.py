"""A policy as a JSON document that a person can edit. Reading it names the place of each fault."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime
from typing import Any

from rulebandit.core.errors import InputError, real, unknown
from rulebandit.rules.conditions import COMPARISONS, Condition
from rulebandit.rules.rule import Rule
from rulebandit.tables.table import Kind, classify, decode

FORMAT = 1
MAX_BYTES = 10_000_000
MAX_RULES = 10_000
MAX_CONDITIONS = 200  # per rule; Python and SQL parsers limit the depth of an expression
_KINDS = ("number", "text", "boolean", "date")
_SINGLE = {"in": "=", "not in": "!="}
_SIGNS = ("is", "=", "!=", "in", "not in", *COMPARISONS)


def written(branches: list[Rule], given_up: float | None) -> dict[str, Any]:
    *rules, default = map(_write_rule, branches)
    del default["if"]
    return _known({"format": FORMAT, "rules": rules, "else": default, "given up": given_up})


def laid_out(document: dict[str, Any]) -> str:
    """JSON with one condition to a line."""

    def block(value: Any, depth: int, indent: str) -> str:
        if not (depth and value and isinstance(value, dict | list)):
            return json.dumps(value, ensure_ascii=False)
        inner = indent + "  "
        if isinstance(value, list):
            lines = [inner + block(item, depth - 1, inner) for item in value]
            return "[\n" + ",\n".join(lines) + f"\n{indent}]"
        lines = [f'{inner}"{key}": {block(item, depth - 1, inner)}' for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"

    return block(document, 4, "") + "\n"


def _write_rule(rule: Rule) -> dict[str, Any]:
    conditions = [written_condition(condition) for condition in rule.conditions]
    action = list(rule.action) if isinstance(rule.action, tuple) else rule.action
    return _known(
        {"if": conditions, "then": action, "traffic": rule.traffic, "reward": rule.reward}
    )


def written_condition(condition: Condition) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        return str(value) if isinstance(value, date) else value

    entry: dict[str, Any] = {"column": condition.column}
    if condition.only_missing or not condition.tests:
        state = "missing" if condition.missing else "not missing"
        return {**entry, "type": condition.kind, "is": state}
    if condition.kind == "date":
        entry["type"] = "date"
    for sign, value in condition.tests:
        if sign in COMPARISONS:
            entry[sign] = plain(value)
        elif len(value) == 1:
            entry[_SINGLE[sign]] = plain(value[0])
        else:
            entry[sign] = list(map(plain, value))
    if condition.missing != condition.excludes:
        entry["or missing"] = condition.missing
    return entry


def _known(entries: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in entries.items() if value is not None}


def unrepeated(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A JSON object. Left to itself, the parser would keep only the last of a repeated key."""
    for key, times in Counter(key for key, _ in pairs).most_common(1):
        if times > 1:
            raise InputError(f"the key {key!r} stands twice in one object; keep one")
    return dict(pairs)


def parsed(document: Any) -> tuple[list[Rule], float | None]:
    """The branches of a policy, and the reward that it gives up."""
    version = document.get("format") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise InputError(f'a policy is an object with the entry "format": {FORMAT}')
    if version > FORMAT:
        raise InputError(f"it has format {version}; upgrade rulebandit")
    _check_keys(document, ("format", "rules", "else"), ("given up",))
    branches = []
    kinds: dict[str, Kind] = {}
    for number, entry in enumerate(_items(document, "rules", MAX_RULES), 1):
        with _within(f"rule {number}"):
            _check_keys(entry, ("if", "then"), ("traffic", "reward"))
            branches.append(_read_rule(entry, kinds))
    with _within('"else"'):
        default = document["else"]
        default = default if isinstance(default, dict) else {"then": default}
        _check_keys(default, ("then",), ("traffic", "reward"))
        branches.append(_read_rule({**default, "if": []}, kinds))
    return branches, _figure(document, "given up")


def _read_rule(entry: dict[str, Any], kinds: dict[str, Kind]) -> Rule:
    conditions = []
    for number, item in enumerate(_items(entry, "if", MAX_CONDITIONS), 1):
        with _within(f"condition {number}"):
            conditions.append(condition := parsed_condition(item))
            if (kind := kinds.setdefault(condition.column, condition.kind)) != condition.kind:
                raise InputError(
                    f"column {condition.column!r} has type {condition.kind} here "
                    f"and {kind} above; keep one type per column"
                )
    action = entry["then"]
    if isinstance(action, list) and action and all(bit in (0, 1) for bit in action):
        action = tuple(map(int, action))
    elif not isinstance(action, str | int | float) or action != action:
        raise InputError("an action is text, a number, a boolean or a list of zeros and ones")
    return Rule(tuple(conditions), action, _figure(entry, "traffic"), _figure(entry, "reward"))


def parsed_condition(entry: Any) -> Condition:
    _check_keys(entry, ("column",), ("type", "or missing", *_SIGNS))
    column, kind = entry["column"], entry.get("type")
    if not isinstance(column, str):
        raise InputError('"column" must be text in quotes')
    if "type" in entry and kind not in _KINDS:
        raise unknown("type", kind, _KINDS)
    signs = [sign for sign in _SIGNS if sign in entry]
    if len(signs) != 1 and [sign[0] for sign in signs] != [">", "<"]:
        raise InputError(f"give one of {', '.join(_SIGNS)}; or a lower and an upper bound")
    if signs == ["is"]:
        return _read_presence(entry)
    tests = []
    for sign in signs:
        given = _items(entry, sign, MAX_BYTES) if sign in _SINGLE else [entry[sign]]
        if not given:
            raise InputError(f'"{sign}" needs at least one value')
        kind = kind or classify(column, given[0])[0]
        values = tuple(_read_value(column, kind, value) for value in given)
        if sign in COMPARISONS and kind not in ("number", "date"):
            raise InputError(
                f'"{sign}" needs a number without quotes, or a date with "type": "date"'
            )
        listed = "in" if sign in ("=", "in") else "not in"
        tests.append((sign, values[0]) if sign in COMPARISONS else (listed, values))
    if len(tests) == 2 and classify(column, tests[0][1]) > classify(column, tests[1][1]):
        raise InputError("no value lies between these bounds; the lower one is the greater")
    missing = entry.get("or missing", tests[0][0] == "not in")
    if not isinstance(missing, bool):
        raise InputError('"or missing" must be true or false')
    return Condition(column, kind, tuple(tests), missing)


def _read_presence(entry: dict[str, Any]) -> Condition:
    if entry["is"] not in ("missing", "not missing") or "or missing" in entry:
        raise InputError('"is" takes "missing" or "not missing", and no "or missing"')
    if "type" not in entry:
        raise InputError(f'"is" needs the column\'s "type": {", ".join(_KINDS)}')
    missing = entry["is"] == "missing"
    return Condition(entry["column"], entry["type"], (("in", ()),) if missing else (), missing)


def _read_value(column: str, kind: Kind, value: Any) -> Any:
    if kind == "date":
        try:
            return decode(*classify(column, datetime.fromisoformat(value)), [])
        except (TypeError, ValueError, OverflowError):
            raise InputError(f'write a date like "2025-01-31 18:00", not {value!r}') from None
    found, code = classify(column, value)
    if found == "blank":
        raise InputError('a blank is a missing value; ask for it with "is": "missing"')
    if found != kind:
        raise InputError(f"{value!r} has type {found}, where type {kind} is needed")
    return decode(kind, real("a number", code), []) if kind == "number" else value


def _check_keys(entry: Any, needed: tuple[str, ...], optional: tuple[str, ...]) -> None:
    if not isinstance(entry, dict):
        raise InputError(f'expected an object such as {{"{needed[0]}": ...}}')
    for key in entry:
        if key not in needed + optional:
            raise unknown("key", key, needed + optional)
    for key in needed:
        if key not in entry:
            raise InputError(f'the key "{key}" is missing')


def _items(entry: dict[str, Any], key: str, most: int) -> list[Any]:
    items = entry[key]
    if not isinstance(items, list):
        raise InputError(f'"{key}" must be a list in [square brackets]')
    if len(items) > most:
        raise InputError(f'"{key}" may have at most {most:,} items')
    return items


def _figure(entry: dict[str, Any], key: str) -> float | None:
    if entry.get(key) is None:
        return None
    return real(f'"{key}"', classify(key, entry[key])[1])


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
