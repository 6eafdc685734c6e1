"""Conjunctions of at most k literals, each with a row in a learner's arrays.

Terms are numbered as sets of literals in binary order, so a new literal only adds rows.
Row 0 is the empty term, which always holds: with k = 1 it is a network's constant input.
"""

import math
from bisect import bisect_right
from typing import Any, NamedTuple

import numpy as np

from rulebandit.core.arrays import Array, Floats, Ints
from rulebandit.core.errors import InputError, whole
from rulebandit.core.jit import kernel
from rulebandit.core.rng import Rng
from rulebandit.learners.classic.shared.literals import Literals, is_true, new_literals, scrambled
from rulebandit.rules.literals import Term, as_literals

MAX_BYTES = 1 << 30
MAX_DERIVED_TERMS = 250_000  # conditions on other columns than booleans are not added past this
_SCRATCH_BYTES = 16
_BLOCK = 4096


class Conjunctions(NamedTuple):
    literals: Literals
    before: Ints  # (k + 1, literals + 1) how many terms of at most j literals the first i make
    true: Ints  # scratch: the literals that hold
    found: Ints  # scratch: the terms that hold, shortest first
    last: Ints  # scratch: where in `true` the last literal of each is
    k: int
    row_bytes: int

    @property
    def rows(self) -> int:
        return int(self.before[-1, -1])

    @property
    def room(self) -> int:
        """How many literals there may be before derived ones are turned away."""
        most = min(MAX_DERIVED_TERMS, MAX_BYTES // 4 // self.row_bytes)
        return bisect_right(range(most + 1), most, key=lambda n: _count(n, self.k)) - 1

    def over(self, literals: Literals) -> "Conjunctions":
        """The terms over these literals, unless they cannot fit."""
        k, rows = self.k, _count(literals.size, self.k)
        if rows == len(self.found):
            return self._replace(literals=literals)
        if rows * self.row_bytes > MAX_BYTES:
            raise InputError(
                f"with k={k} these columns make {rows:,} terms of {self.row_bytes:,} bytes, "
                f"over the limit of {MAX_BYTES >> 30} GiB; lower k, or give fewer columns"
            )
        before = np.ones((k + 1, literals.size + 1), np.int64)
        for j in range(k):
            before[j + 1, 1:] += np.cumsum(before[j, :-1])
        true, found, last = (np.zeros(n, np.int64) for n in (literals.size + 1, rows, rows))
        return Conjunctions(literals, before, true, found, last, k, self.row_bytes)

    def parameters(self) -> dict[str, Array]:
        """None, since the literals decide the terms."""
        return {}

    def restored(self, literals: Literals, model: dict[str, Any]) -> "Conjunctions":
        return self.over(literals)

    def members(self, rows: Ints) -> Ints:
        """The literals of each term, highest first, then -1 to make up k."""
        members = np.empty((len(rows), self.k), np.int64)
        for place, counts in enumerate(self.before[:0:-1]):
            members[:, place] = np.searchsorted(counts, rows, "right") - 1
            rows = np.where(rows > 0, rows - counts[members[:, place]], 0)
        return members

    def spelled(self, rows: Ints) -> dict[int, Term]:
        """The conditions of each term, but for those too short to count on a row without blanks."""
        literals = as_literals(self.literals.records)
        least = min(shortest(self), len({literal.slot for literal in literals}))
        terms = (tuple(literals[i] for i in row if i >= 0) for row in self.members(rows).tolist())
        return {row: t for row, t in zip(rows.tolist(), terms, strict=True) if len(t) >= least}

    def weighted(self, weights: Floats, spread: float) -> Floats:
        """`weights` with a row for each new term, uniform within `spread` of zero.

        A weight depends on the seed and on what its term says, not on when the term was added.
        """
        blocks, known = [weights], np.append(self.literals.keys, self.literals.salt)
        columns = np.arange(weights.shape[1], dtype=np.uint64)
        for start in range(len(weights), self.rows, _BLOCK):
            keys = known[self.members(np.arange(start, min(start + _BLOCK, self.rows)))].sum(axis=1)
            blocks.append((scrambled(scrambled(keys)[:, None] + columns) * 2.0**-63 - 1) * spread)
        return np.concatenate(blocks) if len(blocks) > 1 else weights


def new_terms(rng: Rng, k: int, row_bytes: int) -> Conjunctions:
    """Kaelbling's set T, to which `over` adds columns."""
    return _first(new_literals(rng, negations=True), whole("k", k, 1, 32), row_bytes)


def new_inputs(rng: Rng, row_bytes: int) -> Conjunctions:
    """A network's inputs: a constant, and each bit as 0 or 1."""
    return _first(new_literals(rng, negations=False), 1, row_bytes)


@kernel
def shortest(terms: Conjunctions) -> int:
    """Terms over bits have exactly k literals, as in the paper. On other tables, where a row may
    hold few literals, shorter terms count too."""
    return terms.k if terms.literals.negations and terms.literals.plain else 0


@kernel
def satisfied(terms: Conjunctions, x: Floats) -> slice:
    """List the rows of the terms that x satisfies in `found`, and return where they are."""
    true, found, last = terms.true, terms.found, terms.last
    holding = 0
    for i in range(terms.literals.records.size):
        true[holding] = i
        holding += int(is_true(terms.literals, i, x))
    found[0], last[0] = 0, holding
    first, start, end = 0, 0, 1
    for length in range(min(terms.k, holding)):
        before, longer = terms.before[terms.k - length], end
        for term in range(start, end):
            row = found[term]
            for i in range(last[term]):
                found[longer], last[longer] = row + before[true[i]], i
                longer += 1
        start, end = end, longer
        if length < shortest(terms):
            first = start
    return slice(first, end)


def _first(literals: Literals, k: int, row_bytes: int) -> Conjunctions:
    none = np.zeros(0, np.int64)
    return Conjunctions(literals, none, none, none, none, k, row_bytes + _SCRATCH_BYTES).over(
        literals
    )


def _count(literals: int, k: int) -> int:
    return sum(math.comb(literals, length) for length in range(k + 1))
