"""A condition as learners hold it: a *literal*, which tests one slot of a coded context.

Every learner and search uses this one form, as a tuple in Python and as a record in an array.
`translation` turns it into a user's names and units, and back.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from rulebandit.core.arrays import Array, Flags, Floats, Ints
from rulebandit.core.jit import kernel


class Literal(NamedTuple):
    """Holds when `low <= x[slot] <= high`, or, if `negated`, when it does not.

    A missing value is NaN, so it lies in no range. The forms in use are `equal` and `present`,
    plain or negated, and `under` and `at_least`, which only bans negate, to take in the blanks.
    """

    slot: int
    low: float
    high: float
    negated: bool = False

    @property
    def edges(self) -> tuple[float, float]:
        """The least value in its range, and the least above it."""
        return self.low, math.nextafter(self.high, math.inf)


Term = tuple[Literal, ...]  # a conjunction: it holds when all of its literals do

# With no padding between the fields, equal literals are equal bytes.
_FIELDS = np.dtype([("slot", "i8"), ("low", "f8"), ("high", "f8"), ("negated", "i8")], align=True)
RECORD = np.dtype((np.record, _FIELDS))


@kernel
def holds(literal: Any, value: Any) -> Any:
    """Whether a literal or its record holds for the value in its slot, or for each of many."""
    return ((literal.low <= value) & (value <= literal.high)) != (literal.negated != 0)


def all_hold(term: Term, contexts: Floats, rows: Ints) -> Flags:
    """Whether a term holds, for some rows of coded contexts."""
    inside = np.ones(len(rows), np.bool_)
    for literal in term:
        inside &= holds(literal, contexts[:, literal.slot][rows])
    return inside


def as_records(literals: Iterable[Literal]) -> Array:
    return np.array(list(literals), RECORD)


def as_literals(records: Array) -> Term:
    rows = records.tolist()
    return tuple(Literal(slot, low, high, bool(negated)) for slot, low, high, negated in rows)


def equal(slot: int, code: float, negated: bool = False) -> Literal:
    return Literal(slot, code, code, negated)


def present(slot: int, negated: bool = False) -> Literal:
    return Literal(slot, -math.inf, math.inf, negated)


def under(slot: int, threshold: float) -> Literal:
    return Literal(slot, -math.inf, math.nextafter(threshold, -math.inf))


def at_least(slot: int, threshold: float) -> Literal:
    return Literal(slot, threshold, math.inf)


def opposite(literal: Literal, value: float) -> Literal:
    """A literal of the usual forms that holds for a value where this one fails."""
    if math.isnan(value):
        return present(literal.slot, negated=True)
    if math.isinf(literal.low) == math.isinf(literal.high):
        return literal._replace(negated=not literal.negated)
    if math.isinf(literal.high):
        return under(literal.slot, literal.low)
    return at_least(literal.slot, literal.edges[1])
