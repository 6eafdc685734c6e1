"""A policy or a scorecard as a JSON document that a person can edit. Reading it names the place of
each fault."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from pathlib import Path
from typing import Any, TypeVar

from rulebandit.core.errors import InputError, real, unknown
from rulebandit.core.saving import PathLike, replacing
from rulebandit.rules.conditions import COMPARISONS, RELATIONS, Condition
from rulebandit.rules.rule import PointsRule, Rule
from rulebandit.tables.candidates import ID, PREFIX, id_text
from rulebandit.tables.table import Kind, classify, decode

T = TypeVar("T")

FORMAT = 1
MAX_BYTES = 10_000_000
MAX_RULES = 10_000
MAX_CONDITIONS = 200  # per rule; Python and SQL parsers limit the depth of an expression
MAX_POINTS_RULES = 500  # likewise, since their sum is one expression
MAX_POINTS = 1_000_000  # so that any sum fits SQL's INTEGER
_KINDS = ("number", "text", "boolean", "date")
_SINGLE = {"in": "=", "not in": "!="}
_SIGNS = ("is", "=", "!=", "in", "not in", *COMPARISONS)


def save(document: dict[str, Any], path: PathLike) -> None:
    with replacing(path) as scratch:
        scratch.write_text(_laid_out(document, 4, "") + "\n", "utf-8", "backslashreplace")


def load(path: PathLike, parse: Callable[[Any], T]) -> T:
    with Path(path).open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    try:
        if len(content) > MAX_BYTES:
            raise InputError(f"a policy file has at most {MAX_BYTES:,} bytes")
        return parse(json.loads(content, object_pairs_hook=unrepeated))
    except InputError as error:
        raise InputError(f"cannot load {path}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"cannot load {path}: it is not a policy in JSON ({error})") from None


def _laid_out(value: Any, depth: int, indent: str) -> str:
    """JSON with one condition to a line."""
    if not (depth and value and isinstance(value, dict | list)):
        return json.dumps(value, ensure_ascii=False)
    inner = indent + "  "
    if isinstance(value, list):
        lines = [inner + _laid_out(item, depth - 1, inner) for item in value]
        return "[\n" + ",\n".join(lines) + f"\n{indent}]"
    lines = [f'{inner}"{key}": {_laid_out(item, depth - 1, inner)}' for key, item in value.items()]
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def written_policy(branches: list[Rule], given_up: float | None) -> dict[str, Any]:
    *rules, default = map(_write_rule, branches)
    del default["if"]
    return _known({"format": FORMAT, "rules": rules, "else": default, "given up": given_up})


def written_scorecard(
    rules: Sequence[PointsRule], given_up: float | None, shared: frozenset[str]
) -> dict[str, Any]:
    entries = [{"if": [*map(written_condition, r.conditions)], "points": r.points} for r in rules]
    figures = {"shared names": sorted(shared) or None, "given up": given_up}
    return _known({"format": FORMAT, "kind": "scorecard", "rules": entries, **figures})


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
        return _known({**entry, "with": condition.other, "type": condition.kind, "is": state})
    if condition.kind == "date" or condition.other is not None:
        entry["type"] = condition.kind
    for sign, value in condition.tests:
        if condition.other is not None:
            entry[sign] = {"column": condition.other}
        elif sign in COMPARISONS:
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


def is_scorecard(document: Any) -> bool:
    """Whether a document holds a scorecard rather than a list of rules. It refuses all else."""
    version = document.get("format") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise InputError(f'a policy is an object with the entry "format": {FORMAT}')
    if version > FORMAT:
        raise InputError(f"it has format {version}; upgrade rulebandit")
    if document.get("kind", "scorecard") != "scorecard":
        raise unknown("kind", document["kind"], ["scorecard"])
    return "kind" in document


def parsed_policy(document: Any) -> tuple[list[Rule], float | None]:
    """The branches of a policy, and the reward that it gives up."""
    if is_scorecard(document):
        raise InputError("it is a scorecard, which chooses among candidates; use rb.Scorecard")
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


def parsed_scorecard(document: Any) -> tuple[list[PointsRule], float | None, list[str]]:
    """The rules of a scorecard, the reward that it gives up, and the names that both sides have."""
    if not is_scorecard(document) and "else" in document:
        raise InputError("it is a list of rules, which chooses among named actions; use rb.Policy")
    _check_keys(document, ("format", "kind", "rules"), ("shared names", "given up"))
    rules = []
    kinds: dict[str, Kind] = {}
    for number, entry in enumerate(_items(document, "rules", MAX_POINTS_RULES), 1):
        with _within(f"rule {number}"):
            rules.append(_read_points_rule(entry, kinds))
    shared = _items({"shared names": [], **document}, "shared names", MAX_BYTES)
    if not all(isinstance(name, str) for name in shared):
        raise InputError('"shared names" must be text in quotes')
    return rules, _figure(document, "given up"), shared


def _read_conditions(
    entry: dict[str, Any], kinds: dict[str, Kind], parse: Callable[[Any], Condition]
) -> tuple[Condition, ...]:
    """A rule's conditions. `kinds` gathers the type of each column, from rule to rule."""
    conditions = []
    for number, item in enumerate(_items(entry, "if", MAX_CONDITIONS), 1):
        with _within(f"condition {number}"):
            conditions.append(condition := parse(item))
            for column in condition.columns:
                if (kind := kinds.setdefault(column, condition.kind)) != condition.kind:
                    raise InputError(
                        f"column {column!r} has type {condition.kind} here "
                        f"and {kind} above; keep one type per column"
                    )
    return tuple(conditions)


def _read_points_rule(entry: Any, kinds: dict[str, Kind]) -> PointsRule:
    _check_keys(entry, ("if", "points"), ())
    conditions, points = _read_conditions(entry, kinds, _pair_condition), entry["points"]
    if not any(name.startswith(PREFIX) for c in conditions for name in c.columns):
        raise InputError(
            f'it reads no attribute, so it cannot change the choice; write one as "{PREFIX}NAME"'
        )
    if type(points) is not int or abs(points) > MAX_POINTS:
        raise InputError(f'"points" is a whole number within {MAX_POINTS:,} of 0, not {points!r}')
    return PointsRule(conditions, points)


def _pair_condition(entry: Any) -> Condition:
    """A scorecard's condition, in which an id is text even if it is written as a number."""

    def named(value: Any) -> Any:
        if isinstance(value, list):
            return [id_text(item) if isinstance(item, int | float) else item for item in value]
        return named([value])[0]

    if isinstance(entry, dict) and entry.get("column") == PREFIX + ID:
        entry = entry | {s: named(entry[s]) for s in ("=", "!=", "in", "not in") if s in entry}
    condition = parsed_condition(entry)
    if PREFIX + ID in condition.columns and condition.kind != "text":
        raise InputError('an id is compared as text, with "=", "!=", "in" or "not in"')
    return condition


def _read_rule(entry: dict[str, Any], kinds: dict[str, Kind]) -> Rule:
    conditions = _read_conditions(entry, kinds, parsed_condition)
    if any(condition.other is not None for condition in conditions):
        raise InputError("only a scorecard can compare two columns")
    action = entry["then"]
    if isinstance(action, list) and action and all(bit in (0, 1) for bit in action):
        action = tuple(map(int, action))
    elif not isinstance(action, str | int | float) or action != action:
        raise InputError("an action is text, a number, a boolean or a list of zeros and ones")
    return Rule(conditions, action, _figure(entry, "traffic"), _figure(entry, "reward"))


def parsed_condition(entry: Any) -> Condition:
    _check_keys(entry, ("column",), ("type", "or missing", "with", *_SIGNS))
    column, kind = _name(entry, "column"), entry.get("type")
    if "type" in entry and kind not in _KINDS:
        raise unknown("type", kind, _KINDS)
    signs = [sign for sign in _SIGNS if sign in entry]
    if len(signs) != 1 and [sign[0] for sign in signs] != [">", "<"]:
        raise InputError(f"give one of {', '.join(_SIGNS)}; or a lower and an upper bound")
    if signs == ["is"]:
        return _read_presence(entry)
    if "with" in entry:
        raise InputError('"with" goes with "is"; compare columns as in "=": {"column": "NAME"}')
    if len(signs) == 1 and signs[0] in RELATIONS and isinstance(entry[signs[0]], dict):
        return _read_relation(entry, signs[0])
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
    return Condition(column, kind, tuple(tests), _or_missing(entry, tests[0][0] == "not in"))


def _read_relation(entry: dict[str, Any], sign: str) -> Condition:
    _check_keys(entry[sign], ("column",), ())
    other, kind = _name(entry[sign], "column"), entry.get("type")
    if kind is None:
        raise InputError(f'comparing two columns needs their "type": {", ".join(_KINDS)}')
    if kind == "text" and sign in COMPARISONS:
        raise InputError(f'text has no order; use "=" or "!=", not "{sign}"')
    missing = _or_missing(entry, sign == "!=")
    return Condition(entry["column"], kind, ((sign, other),), missing, other)


def _name(entry: dict[str, Any], key: str) -> str:
    if not isinstance(name := entry[key], str):
        raise InputError(f'"{key}" must be text in quotes')
    return name


def _or_missing(entry: dict[str, Any], default: bool) -> bool:
    if not isinstance(missing := entry.get("or missing", default), bool):
        raise InputError('"or missing" must be true or false')
    return missing


def _read_presence(entry: dict[str, Any]) -> Condition:
    if entry["is"] not in ("missing", "not missing") or "or missing" in entry:
        raise InputError('"is" takes "missing" or "not missing", and no "or missing"')
    if "type" not in entry:
        raise InputError(f'"is" needs the column\'s "type": {", ".join(_KINDS)}')
    missing = entry["is"] == "missing"
    tests, other = (("in", ()),) * missing, _name(entry, "with") if "with" in entry else None
    return Condition(entry["column"], entry["type"], tests, missing, other)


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
