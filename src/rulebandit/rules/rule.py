"""One line of a policy or of a scorecard, and the columns that some lines read."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulebandit.core.errors import InputError, unknown
from rulebandit.rules.conditions import Condition, in_words, shortened, shown
from rulebandit.tables.frames import as_table
from rulebandit.tables.selection import names_of, selected
from rulebandit.tables.table import Kind, Table, as_context, column_of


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
        return in_words(self.conditions)

    def __repr__(self) -> str:
        return f"{self.when} -> {shown(self.action)}"


@dataclass(frozen=True, repr=False)
class PointsRule:
    """A candidate gets `points` where all `conditions` hold. These name its attributes as
    `candidate.NAME`, and print so for the names that are `shared` with the context."""

    conditions: tuple[Condition, ...]
    points: int
    shared: frozenset[str] = frozenset()

    @property
    def when(self) -> str:
        """The conditions in words."""
        return in_words(shortened(self.conditions, self.shared))

    def __repr__(self) -> str:
        return f"{self.points:+} {self.when}"


def columns_of(rules: Iterable[Rule | PointsRule]) -> dict[str, Kind]:
    """The columns that some rules read, each with its type."""
    return {name: c.kind for rule in rules for c in rule.conditions for name in c.columns}


def cells_of(table: Any, names: Collection[str]) -> Table:
    """These columns of any table. A dict that lacks one has a missing value there."""
    if isinstance(table, list | tuple):
        rows = [as_context(row) for row in table]
        return Table({n: column_of(n, (row.get(n) for row in rows)) for n in names}, len(rows))
    if isinstance(table, np.ndarray):
        table = as_table(table)
    check_columns(names, names_of(table))
    return selected(table, names)


def check_columns(names: Iterable[str], present: Collection[str]) -> None:
    for name in names:
        if name not in present:
            cure = unknown("column", name, present)
            raise InputError(f"the table lacks a column that the policy reads: {cure}")


def of_one_type(rules: list[Rule]) -> list[Any]:
    """The rules' actions as one column can hold them: bit tuples and mixed types become text."""
    actions = [rule.action for rule in rules]
    types = set(map(type, actions))
    if types == {bool} or (types <= {int, float} and all(abs(a) < math.inf for a in actions)):
        return actions
    return [action if isinstance(action, str) else shown(action) for action in actions]
