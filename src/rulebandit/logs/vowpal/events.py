"""One logged decision, as either parser gives it."""

import math
from typing import Any, NamedTuple

from rulebandit.core.errors import InputError

Feature = tuple[str, str | float | bool]  # a category, a number, or a flag

NAMED_ONLY = "--cost, a list of rules and a function of one row need one list of named actions"


class Arm(NamedTuple):
    """An action that was on offer."""

    tag: str
    features: list[Feature]
    chance: float | None = None  # of being chosen, if the log gives it for every action


class Event(NamedTuple):
    context: list[Feature]
    chosen: int  # an index into `arms`, or without arms the action's own number
    cost: float
    probability: float
    arms: list[Arm]
    offered: frozenset[int] = frozenset()  # numbered actions, where a cb line lists them
    dropped: float = 0.0  # the chance that the logger had of leaving this event out


def finite(what: str, value: Any) -> float:
    try:
        if not isinstance(value, bool) and math.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{what} must be a finite number, not {str(value)[:40]!r}")


def unsupported(what: str) -> InputError:
    return InputError(f"{what} cannot be represented; a log needs one chosen action per decision")
