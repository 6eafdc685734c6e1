"""Conditions as compiled code holds them: a range of one slot of a coded context."""

import math
from typing import NamedTuple

from rulebandit.core.arrays import Flags, Floats


class Span(NamedTuple):
    """Holds when `low <= x[slot] <= high`, or, if `negated`, when it does not.

    A missing value is NaN, so it lies in no range. The search and the policy use these forms:
    `equal` and `present`, plain or negated, and `under` and `at_least`, which are never negated.
    """

    slot: int
    low: float
    high: float
    negated: bool = False

    def holds(self, rows: Floats) -> Flags:
        cells = rows[:, self.slot]
        return ((self.low <= cells) & (cells <= self.high)) != self.negated  # type: ignore[no-any-return]


Term = tuple[Span, ...]  # holds when all of its spans do


def equal(slot: int, code: float, negated: bool = False) -> Span:
    return Span(slot, code, code, negated)


def present(slot: int, negated: bool = False) -> Span:
    return Span(slot, -math.inf, math.inf, negated)


def under(slot: int, threshold: float) -> Span:
    return Span(slot, -math.inf, math.nextafter(threshold, -math.inf))


def at_least(slot: int, threshold: float) -> Span:
    return Span(slot, threshold, math.inf)
