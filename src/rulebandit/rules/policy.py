"""A policy: ordered rules and a default action."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rulebandit.core.arrays import Array, Ints
from rulebandit.core.errors import InputError, unknown
from rulebandit.core.saving import PathLike, replacing
from rulebandit.rules import document, printing, python
from rulebandit.rules.rule import Rule
from rulebandit.tables.frames import as_table
from rulebandit.tables.selection import names_of, selected
from rulebandit.tables.table import Kind, Table, as_context, column_of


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
        return {c.column: c.kind for rule in self.rules for c in rule.conditions}

    def apply(self, table: Any) -> Array:
        """One action per row, as an array of objects."""
        return np.fromiter((rule.action for rule in self.branches), object)[self.fired(table)]

    def best(self, context: Any) -> Any:
        """The action for one context."""
        return self.apply([context])[0]

    def fired(self, table: Any) -> Ints:
        """For each row, the index in `branches` of the rule that decides it."""
        cells = self._needed(table)
        fired = np.full(len(cells), len(self.rules))
        for index, rule in reversed(list(enumerate(self.rules))):
            holds = np.ones(len(cells), np.bool_)
            for condition in rule.conditions:
                holds &= condition.holds(cells[condition.column])
            fired[holds] = index
        return fired

    def _needed(self, table: Any) -> Table:
        names = self.columns
        if isinstance(table, list | tuple):
            rows: list[Mapping[str, Any]] = [as_context(row) for row in table]
            return Table({n: column_of(n, (row.get(n) for row in rows)) for n in names}, len(rows))
        if isinstance(table, np.ndarray):
            table = as_table(table)
        present = names_of(table)
        for name in names:
            if name not in present:
                cure = unknown("column", name, present)
                raise InputError(f"the table lacks a column that the policy reads: {cure}")
        return selected(table, names)

    def to_sql(self, dialect: str | None = None) -> str:
        """One CASE expression: standard SQL, or a dialect such as "postgres" or "bigquery"."""
        from rulebandit.rules import sql

        return sql.case(self.branches, dialect)

    def to_python(self) -> str:
        """The source of one function, `policy(row)`, which needs only the standard library."""
        return python.source(self.branches)

    def to_dict(self) -> dict[str, Any]:
        """What `save` writes, as plain lists and dicts."""
        return document.written(self.branches, self.given_up)

    @classmethod
    def from_dict(cls, saved: Any) -> "Policy":
        """The policy that `to_dict` describes."""
        return cls.of(*document.parsed(saved))

    def save(self, path: PathLike) -> None:
        """Write the policy as JSON that can be edited by hand, whole or not at all."""
        with replacing(path) as scratch:
            scratch.write_text(document.laid_out(self.to_dict()), "utf-8", "backslashreplace")

    @classmethod
    def load(cls, path: PathLike) -> "Policy":
        """Read a policy that `save` or a person wrote."""
        with Path(path).open("rb") as file:
            content = file.read(document.MAX_BYTES + 1)
        try:
            if len(content) > document.MAX_BYTES:
                raise InputError(f"a policy file has at most {document.MAX_BYTES:,} bytes")
            return cls.from_dict(json.loads(content, object_pairs_hook=document.unrepeated))
        except InputError as error:
            raise InputError(f"cannot load {path}: {error}") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"cannot load {path}: it is not a policy in JSON ({error})") from None

    def __repr__(self) -> str:
        return printing.text(self.branches)
