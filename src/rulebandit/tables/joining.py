"""Coded sets of candidates, and the compiled code that joins each to its context as a pair."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Ints
from rulebandit.core.jit import entry, kernel, routine, unpinned
from rulebandit.tables.schema import OTHER

SIGNS = ("=", "<=", "<")
EQUAL, AT_MOST, UNDER = range(len(SIGNS))
NOT_TEXT = -1
_PART_PAIRS = 1 << 15


class CodedSets(NamedTuple):
    """Contexts and their candidates, each coded by its own side's schema."""

    contexts: Floats  # (sets, columns)
    candidates: Floats  # (candidates, 1 + attributes) the key comes first
    bounds: Ints  # (sets, 2) each set's first candidate and its end; sets may share them

    @property
    def sizes(self) -> Ints:
        return np.asarray(self.bounds[:, 1] - self.bounds[:, 0])

    @property
    def starts(self) -> Ints:
        """Where each set's pairs start, when they stand one set after another."""
        return np.concatenate([[0], self.sizes.cumsum()])

    def take(self, which: Any) -> "CodedSets":
        return CodedSets(self.contexts[which], self.candidates, self.bounds[which])

    def parts(self) -> Iterator["CodedSets"]:
        """A few sets at a time, which bounds memory and lets Ctrl-C through."""
        cuts = np.flatnonzero(np.diff(self.starts[:-1] // _PART_PAIRS)) + 1
        return (self.take(slice(*ends)) for ends in pairwise([0, *cuts, len(self.bounds)]))


class Layout(NamedTuple):
    """How compiled code puts a pair together."""

    context_slots: Ints
    candidate_slots: Ints
    relations: Ints  # (relations, 6) slot, sign; then each side's slot, and start in `digests`
    digests: Floats  # of the categories that are matched, since two columns' codes differ


@kernel
def related(attribute: Any, sign: int, column: Any) -> Any:
    """Whether a relation holds, for two cells or two arrays of them."""
    return ((attribute == column) & (sign != UNDER)) | ((attribute < column) & (sign != EQUAL))


@kernel
def place_context(layout: Layout, context: Floats, pair: Floats) -> None:
    for column in range(layout.context_slots.size):
        pair[layout.context_slots[column]] = context[column]


@routine
def place_candidate(layout: Layout, candidate: Floats, pair: Floats) -> None:
    """Complete a pair whose context is in place."""
    for column in range(layout.candidate_slots.size):
        pair[layout.candidate_slots[column]] = candidate[column]
    _relate(layout, pair)


@kernel
def _relate(layout: Layout, pair: Floats) -> None:
    for relation in layout.relations:
        own = _comparable(layout, pair[relation[2]], relation[3])
        other = _comparable(layout, pair[relation[4]], relation[5])
        known = own == own and other == other
        pair[relation[0]] = 1.0 * related(own, relation[1], other) if known else np.nan


@kernel
def _comparable(layout: Layout, cell: float, start: int) -> float:
    if start == NOT_TEXT:
        return cell
    return float(layout.digests[start + int(cell)]) if cell >= 0.0 else OTHER - 1.0 - cell


@entry
def relate_rows(layout: Layout, pairs: Floats) -> None:
    for i in range(len(pairs)):
        _relate(layout, pairs[i])


@entry
def join_sets(layout: Layout, sets: CodedSets, pairs: Floats) -> None:
    row = 0
    for i in range(len(sets.bounds)):
        candidates = sets.candidates[sets.bounds[i, 0] : sets.bounds[i, 1]]
        _join(layout, sets.contexts[i], candidates, pairs[row:])
        row += len(candidates)


def join_once(kind: Any, address: int, context: Floats, candidates: Floats, pairs: Floats) -> None:
    _join(unpinned(kind, address), context, candidates, pairs)


@routine
def _join(layout: Layout, context: Floats, candidates: Floats, pairs: Floats) -> None:
    for k in range(len(candidates)):
        place_context(layout, context, pairs[k])
        place_candidate(layout, candidates[k], pairs[k])
