"""DSJSON: one JSON object per decision, with the context and the actions under "c"."""

import json
from collections.abc import Iterator
from typing import Any

from rulebandit.core.errors import InputError
from rulebandit.logs.vowpal.events import Arm, Event, Feature, finite, unsupported

MAX_DEPTH = 20


def json_event(line: str) -> Event | None:
    """None for a line that Vowpal Wabbit would not learn from either."""
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict) or not isinstance(context := record.get("c", {}), dict):
        raise InputError("expected one whole DSJSON object per line")
    if "_slots" in context or "_outcomes" in record:
        raise unsupported("slots (ccb or slates)")
    if "_label_ca" in record:
        raise unsupported("continuous actions")
    if "_label_cost" not in record or record.get("_skipLearn"):
        return None
    arms = _arms(context.get("_multi"), record.get("a"), record.get("p"))
    if "_labelIndex" in record:
        chosen = finite("_labelIndex", record["_labelIndex"])
    else:
        chosen = finite("_label_Action", record.get("_label_Action")) - 1
    if chosen not in range(len(arms)):
        raise InputError(f"the label names action {chosen + 1:g}, but _multi lists {len(arms)}")
    return Event(
        list(_features("", context)),
        int(chosen),
        finite("_label_cost", record["_label_cost"]),
        finite("_label_probability", record.get("_label_probability")),
        arms,
        dropped=finite("pdrop", record.get("pdrop", 0)),
    )


def _arms(actions: Any, ranking: Any, chances: Any) -> list[Arm]:
    if not isinstance(actions, list) or not all(isinstance(action, dict) for action in actions):
        raise InputError("expected a list of actions in c._multi")
    chance = {}
    if isinstance(ranking, list) and isinstance(chances, list):
        chance = {finite("a", a): finite("p", p) for a, p in zip(ranking, chances, strict=False)}
    return [
        Arm(str(action.get("_tag", "")), list(_features("", action)), chance.get(number))
        for number, action in enumerate(actions, 1)
    ]


def _features(name: str, value: Any, depth: int = 0) -> Iterator[Feature]:
    if depth > MAX_DEPTH:
        raise InputError(f"features are nested more than {MAX_DEPTH} deep")
    prefix = f"{name}." if name else ""
    if isinstance(value, dict):
        for key, inner in value.items():
            if key == "_text" and isinstance(inner, str):
                yield from ((prefix + word, True) for word in inner.split())
            elif not key.startswith("_"):
                yield from _features(prefix + key, inner, depth + 1)
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            merged = isinstance(inner, dict | str)
            yield from _features(name if merged else f"{prefix}{index}", inner, depth + 1)
    elif isinstance(value, str | bool):
        yield name, value
    elif value is not None:
        yield name, finite(f"feature {name!r}", value)
