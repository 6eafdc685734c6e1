"""Sets of pairs as the search reads them. A rule's conditions are a mask, as in `rule_list`.

A column is *fixed* if it belongs to the context, since it is then the same throughout a set.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints, Words
from rulebandit.rules.rule_list import kernels
from rulebandit.rules.rule_list.best_condition import penalty_of
from rulebandit.rules.rule_list.binned_data import BinnedData, binned_data, tested_columns
from rulebandit.rules.rule_list.config import RULE_PENALTY
from rulebandit.rules.scorecard_search import config
from rulebandit.tables.binning import FIRST_EDGE_BIN, MISSING_BIN, REST_BIN, has_missing


class BinnedSets:
    """Set i is the rows `starts[i]:starts[i + 1]` of the data."""

    def __init__(self, data: BinnedData, starts: Ints, fixed: Flags) -> None:
        self.data, self.starts, self.sizes, self.fixed = data, starts, np.diff(starts), fixed
        self.everything = np.ones(data.starts[-1], np.bool_)
        self._fixed_bins = np.repeat(fixed, np.diff(data.starts))
        self._blanks = has_missing(data.bins)
        self._gains, self._coverage, self._scratch = kernels.new_buffers(data, 0)
        self._gains.affected[:] = ~np.uint64(0)
        self._remembered: dict[bytes, tuple[Words, float]] = {}

    def sums(self, cells: Floats) -> Floats:
        """For each set, along the last axis."""
        return np.asarray(np.add.reduceat(cells, self.starts[:-1], axis=-1))

    def spread(self, cells: Floats) -> Floats:
        """Each set's cell, for each of its pairs."""
        return np.repeat(cells, self.sizes)

    def cover(self, mask: Flags) -> Flags:
        """The pairs for which a rule holds."""
        bits = self._covered(mask)[0].view(np.uint8)
        return np.unpackbits(bits, count=len(self.data.bins), bitorder="little").view(np.bool_)

    def improved(self, mask: Flags, gains: Floats) -> Flags | None:
        """With the one condition added, moved or dropped that adds most to the sum of the `gains`
        that it covers, less its penalty. None if there is no such change."""
        kernels.find_coverage(self.data, mask := mask.copy(), self._coverage)
        changed = kernels.improve_condition(
            self.data, self._gains._replace(of_rows=gains), self._coverage, mask,
            kernels.NO_ANCHOR, 1.0, self._scratch,
        )  # fmt: skip
        return mask if changed else None

    def in_best_contexts(self, mask: Flags, gains: Floats) -> tuple[Flags, float]:
        """With its conditions on the context improved for the `gains` of whole sets; and the sum
        of those that it then covers."""
        mask, own = mask.copy(), mask[self._fixed_bins]
        while (better := self._contexts.improved(own, gains)) is not None:
            own = better
        mask[self._fixed_bins] = own
        return mask, float(gains @ self._contexts.cover(own))

    @cached_property
    def _contexts(self) -> "BinnedSets":
        """The fixed columns, with a row for each set."""
        data, fixed = self.data, self.fixed
        bins = np.ascontiguousarray(data.bins[self.starts[:-1]][:, fixed])
        starts = np.cumsum([0, *np.diff(data.starts)[fixed]])
        penalties = data.penalties[self._fixed_bins]
        own = binned_data(bins, data.values, starts, data.ordered[fixed], penalties)
        return BinnedSets(own, np.arange(len(bins) + 1), fixed[fixed])

    def tested(self, mask: Flags) -> list[int]:
        return tested_columns(self.data.starts, mask)

    def bins(self, column: int) -> slice:
        return slice(*self.data.starts[column : column + 2])

    def condition_penalty(self, mask: Flags, column: int) -> float:
        bins = self.bins(column)
        return float(penalty_of(self.data.penalties[bins], self.data.ordered[column], mask[bins]))

    def penalty(self, mask: Flags) -> float:
        """For a rule, in conditions."""
        return RULE_PENALTY + self._covered(mask)[1]

    def _covered(self, mask: Flags) -> tuple[Words, float]:
        if (key := mask.tobytes()) not in self._remembered:
            if len(self._remembered) == config.REMEMBERED_RULES:
                self._remembered.clear()
            penalty = kernels.find_coverage(self.data, mask, self._coverage)
            self._remembered[key] = self._coverage.inside.copy(), penalty
        return self._remembered[key]

    def in_any_context(self, mask: Flags) -> Flags:
        return mask | self._fixed_bins

    def tells_apart(self, mask: Flags) -> bool:
        """Whether a rule has a condition on more than the context."""
        return not self.in_any_context(mask).all()

    def with_condition(self, mask: Flags, column: int, flags: Flags | bool) -> Flags:
        changed = mask.copy()
        changed[self.bins(column)] = flags
        return changed

    def relaxed(self, mask: Flags) -> Iterator[Flags]:
        """The rule without each condition in turn, where it still tells candidates apart."""
        wider = (self.with_condition(mask, column, True) for column in self.tested(mask))
        return filter(self.tells_apart, wider)

    def nudged(self, mask: Flags, column: int) -> Iterator[Flags]:
        """The rule with a threshold moved a little, or with a common category more or less."""
        flags = mask[self.bins(column)]
        if self.data.ordered[column]:
            edges = FIRST_EDGE_BIN + np.flatnonzero(np.diff(flags[REST_BIN:]))
            moves = [(edge, step) for edge in edges.tolist() for step in config.THRESHOLD_STEPS]
            changes = [slice(edge, edge + step) for edge, step in moves]
            changes += [slice(max(edge - step, REST_BIN), edge) for edge, step in moves]
        else:
            changes = [slice(place, place + 1) for place in self.commonest(column)]
        for change in changes:
            (new := flags.copy())[change] ^= True
            if new[REST_BIN:].any() and not new[REST_BIN:].all():
                yield from self.worded(mask, column, new)

    def counts(self, column: int) -> Ints:
        """How many pairs each of a column's bins holds."""
        members = np.bitwise_count(self.data.members[self.bins(column)])
        return np.asarray(members.sum(axis=1), np.int64)

    def commonest(self, column: int) -> Ints:
        """The bins of a text column's commonest categories."""
        order = np.argsort(-self.counts(column)[FIRST_EDGE_BIN:], kind="stable")
        return FIRST_EDGE_BIN + order[: config.CATEGORY_SPLITS]

    def complement(self, mask: Flags) -> Iterator[Flags]:
        """The rule for the other candidates in the same contexts, if one rule can say that. With
        the opposite points, it makes the same choices."""
        column, *others = self.tested(self.in_any_context(mask))
        if not others:
            yield from self.worded(mask, column, ~mask[self.bins(column)])

    def worded(self, mask: Flags, column: int, flags: Flags) -> Iterator[Flags]:
        """The rule with a new condition, if that can be one: on an ordered column, a single range.
        It says nothing of blanks where there are none."""
        flags, ordered = flags.copy(), self.data.ordered[column]
        if not self._blanks[column]:
            flags[MISSING_BIN] = flags[REST_BIN:].all() if ordered else flags[REST_BIN]
        edges = np.count_nonzero(np.diff(flags[REST_BIN:], prepend=0, append=0))
        if flags.any() and (edges <= 2 or not ordered):
            yield self.with_condition(mask, column, flags)
