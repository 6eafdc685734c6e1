"""A policy: ordered rules and a default action."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulebandit.core.arrays import Array, Ints
from rulebandit.core.saving import PathLike
from rulebandit.rules import document, printing, python
from rulebandit.rules.conditions import covered
from rulebandit.rules.rule import Rule, cells_of, columns_of
from rulebandit.tables.table import Kind


@dataclass(frozen=True, repr=False)
class Policy:
    """Gives each row the action of the first rule that holds, or else the default.

    `given_up` is the mean reward per row by which the rules fall short of the model that they
    summarise. Like each rule's traffic and reward, it is None where no model gave it.

    >>> young = {"if": [{"column": "age", "<": 35}], "then": "coupon"}
    >>> policy = Policy.from_dict({"format": 1, "rules": [young], "else": {"then": "banner"}})
    >>> policy.apply([{"age": 27}, {"age": 60}, {}]).tolist()
    ['coupon', 'banner', 'banner']
    """

    rules: list[Rule]
    default: Any
    default_traffic: float | None = None
    default_reward: float | None = None
    given_up: float | None = None

    @classmethod
    def of(cls, branches: Iterable[Rule], given_up: float | None = None) -> "Policy":
        """The policy with these `branches`, of which the last is the default."""
        *rules, last = branches
        return cls(rules, last.action, last.traffic, last.reward, given_up)

    @property
    def branches(self) -> list[Rule]:
        """The rules, then the default as a rule with no conditions."""
        return [*self.rules, Rule((), self.default, self.default_traffic, self.default_reward)]

    @property
    def columns(self) -> dict[str, Kind]:
        """The columns that the rules read, each with its type."""
        return columns_of(self.rules)

    def apply(self, table: Any) -> Array:
        """One action per row, as an array of objects."""
        return np.fromiter((rule.action for rule in self.branches), object)[self.fired(table)]

    def best(self, context: Any) -> Any:
        """The action for one context."""
        return self.apply([context])[0]

    def fired(self, table: Any) -> Ints:
        """For each row, the index in `branches` of the rule that decides it."""
        cells = cells_of(table, self.columns)
        fired = np.full(len(cells), len(self.rules))
        for index, rule in reversed(list(enumerate(self.rules))):
            fired[covered(rule.conditions, cells)] = index
        return fired

    def to_sql(self, dialect: str | None = None) -> str:
        """One CASE expression: standard SQL, or a dialect such as "postgres" or "bigquery"."""
        from rulebandit.rules import sql

        return sql.case(self.branches, dialect)

    def to_python(self) -> str:
        """The source of one function, `policy(row)`, which needs only the standard library."""
        return python.policy_source(self.branches)

    def to_dict(self) -> dict[str, Any]:
        """What `save` writes, as plain lists and dicts."""
        return document.written_policy(self.branches, self.given_up)

    @classmethod
    def from_dict(cls, saved: Any) -> "Policy":
        """The policy that `to_dict` describes."""
        return cls.of(*document.parsed_policy(saved))

    def save(self, path: PathLike) -> None:
        """Write the policy as JSON that can be edited by hand, whole or not at all."""
        document.save(self.to_dict(), path)

    @classmethod
    def load(cls, path: PathLike) -> "Policy":
        """Read a policy that `save` or a person wrote."""
        return document.load(path, cls.from_dict)

    def __repr__(self) -> str:
        return printing.text(self.branches)
