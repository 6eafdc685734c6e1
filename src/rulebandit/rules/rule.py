"""One line of a policy."""

import math
from dataclasses import dataclass
from typing import Any

from rulebandit.rules.conditions import Condition, shown


@dataclass(frozen=True, repr=False)
class Rule:
    """Take `action` where all `conditions` hold. `traffic` is the share of rows that the rule
    decides, and `reward` their mean expected reward."""

    conditions: tuple[Condition, ...]
    action: Any
    traffic: float | None = None
    reward: float | None = None

    @property
    def when(self) -> str:
        """The conditions in words."""
        return " and ".join(map(str, self.conditions)) or "always"

    def __repr__(self) -> str:
        return f"{self.when} -> {shown(self.action)}"


def of_one_type(rules: list[Rule]) -> list[Any]:
    """The rules' actions as one column can hold them: bit tuples and mixed types become text."""
    actions = [rule.action for rule in rules]
    types = set(map(type, actions))
    if types == {bool} or (types <= {int, float} and all(abs(a) < math.inf for a in actions)):
        return actions
    return [action if isinstance(action, str) else shown(action) for action in actions]
