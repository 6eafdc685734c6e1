"""A disjunction of coded terms as a simplified policy."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from operator import and_
from typing import Any

import numpy as np

from rulebandit.rules.conditions import Condition
from rulebandit.rules.literals import Literal, Term, holds
from rulebandit.rules.policy import Policy
from rulebandit.rules.rule import Rule
from rulebandit.rules.translation import conditions_of
from rulebandit.tables.schema import Schema

_EFFORT = 5_000_000  # comparisons of terms; past it, the rest stay as they are


def policy_of(schema: Schema, terms: Iterable[Term], action: Any, default: Any) -> Policy:
    """Take `action` where any of the terms holds, and `default` elsewhere.

    The policy decides every context as the terms do, without the conditions and terms that the
    others make needless.
    """
    shortest_first = sorted({tuple(sorted(term)) for term in terms}, key=lambda t: (len(t), t))
    kept = _Cubes(schema, shortest_first).simplified(shortest_first)
    if () in kept:
        return Policy([], action)
    conditions = _joined([conditions_of(schema, term) for term in kept])
    return Policy([Rule(term, action) for term in conditions], default)


class _Cubes:
    """Terms as integers. Each column has a field with one bit for each kind of value that the
    literals tell apart, and a spare bit above it."""

    def __init__(self, schema: Schema, terms: list[Term]) -> None:
        by_slot: dict[int, list[Literal]] = {}
        for literal in sorted({literal for term in terms for literal in term}):
            by_slot.setdefault(literal.slot, []).append(literal)
        self.fields: list[int] = []
        self.barred: dict[Literal, int] = {}
        self.effort = _EFFORT
        start = 0
        for slot, literals in by_slot.items():
            edges = {edge for literal in literals for edge in literal.edges}
            points = [0, 1] if schema.fields[slot].kind == "boolean" else [-math.inf, *edges]
            cells = np.array([*points, math.nan])
            for literal in literals:
                fails = np.flatnonzero(~holds(literal, cells)).tolist()
                self.barred[literal] = sum(1 << start + bit for bit in fails)
            self.fields.append((1 << len(cells)) - 1 << start)
            start += len(cells) + 1
        self.whole = sum(self.fields)
        self.spares = (1 << start) - 1 - self.whole

    def simplified(self, terms: list[Term]) -> list[Term]:
        pending = {term: cube for term in terms if self._possible(cube := self._cube(term))}
        kept: dict[Term, int] = {}
        while pending and self.effort > 0:
            term, union = next(iter(pending)), [*kept.values(), *pending.values()]
            for literal in term:
                shorter = tuple(other for other in term if other != literal)
                if self._covered(self._cube(shorter), union):
                    term = shorter
            kept[term] = cube = self._cube(term)
            pending = {other: inner for other, inner in pending.items() if inner & ~cube}
        kept |= pending
        for term in sorted(kept, key=len, reverse=True):
            if self.effort > 0 and self._covered(kept[term], [kept[t] for t in kept if t != term]):
                del kept[term]
        return list(kept)

    def _cube(self, term: Term) -> int:
        return reduce(and_, (~self.barred[literal] for literal in term), self.whole)

    def _possible(self, cube: int) -> bool:
        # Adding ones to a field carries into its spare bit unless the field is empty.
        return (cube + self.whole) & self.spares == self.spares

    def _covered(self, cube: int, union: list[int]) -> bool:
        """Is all of the cube surely inside the union? Splits it until each part is in one cube."""
        parts = [(cube, union)]
        while parts and self.effort > 0:
            part, others = parts.pop()
            self.effort -= len(others)
            others = [other for other in others if self._possible(other & part)]
            if not others:
                return False
            if outside := min((part & ~other for other in others), key=int.bit_count):
                field = next(field for field in self.fields if field & outside)
                parts += [(part & ~(field & outside), others), (part & (outside | ~field), others)]
        return not parts


def _joined(terms: list[tuple[Condition, ...]]) -> list[tuple[Condition, ...]]:
    """Make one term of those that differ only in the category that one column must have."""
    for column in dict.fromkeys(c.column for term in terms for c in term if c.kind == "text"):
        groups: dict[Any, tuple[Condition, ...]] = {}
        for term in terms:
            listing = [c for c in term if c.column == column and c.tests and not c.excludes]
            key = tuple(column if c in listing else c for c in term)
            pairs = zip(groups.get(key, term), term, strict=True)
            groups[key] = tuple(_either(a, b) if b in listing else b for a, b in pairs)
        terms = list(groups.values())
    return terms


def _either(a: Condition, b: Condition) -> Condition:
    values = tuple(sorted({*a.tests[0][1], *b.tests[0][1]}))
    return replace(a, tests=(("in", values),), missing=a.missing or b.missing)
