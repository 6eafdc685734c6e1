"""Sets of pairs as the search reads them. A rule's conditions are a mask, as in `rule_list`.

A column is *fixed* if it belongs to the context, since it is then the same throughout a set.
"""

from collections.abc import Iterator

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.rules.rule_list import kernels
from rulebandit.rules.rule_list.best_condition import penalty_of
from rulebandit.rules.rule_list.binned_data import BinnedData, tested_columns
from rulebandit.rules.rule_list.config import RULE_PENALTY
from rulebandit.tables.binning import MISSING_BIN, REST_BIN, has_missing


class BinnedSets:
    """Set i is the rows `starts[i]:starts[i + 1]` of the data."""

    def __init__(self, data: BinnedData, starts: Ints, fixed: Flags) -> None:
        self.data, self.starts, self.sizes, self.fixed = data, starts, np.diff(starts), fixed
        self.everything = np.ones(data.starts[-1], np.bool_)
        self._fixed_bins = np.repeat(fixed, np.diff(data.starts))
        self._blanks = has_missing(data.bins)
        self._gains, self._coverage, self._scratch = kernels.new_buffers(data, 0)
        self._gains.affected[:] = ~np.uint64(0)

    def sums(self, cells: Floats) -> Floats:
        """For each set, along the last axis."""
        return np.asarray(np.add.reduceat(cells, self.starts[:-1], axis=-1))

    def spread(self, cells: Floats) -> Floats:
        """Each set's cell, for each of its pairs."""
        return np.repeat(cells, self.sizes)

    def cover(self, mask: Flags) -> Flags:
        """The pairs for which a rule holds."""
        kernels.find_coverage(self.data, mask, self._coverage)
        bits = self._coverage.inside.view(np.uint8)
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

    def tested(self, mask: Flags) -> list[int]:
        return tested_columns(self.data.starts, mask)

    def bins(self, column: int) -> slice:
        return slice(*self.data.starts[column : column + 2])

    def condition_penalty(self, mask: Flags, column: int) -> float:
        bins = self.bins(column)
        return float(penalty_of(self.data.penalties[bins], self.data.ordered[column], mask[bins]))

    def penalty(self, mask: Flags) -> float:
        """For a rule, in conditions."""
        return RULE_PENALTY + kernels.find_coverage(self.data, mask, self._coverage)

    def in_any_context(self, mask: Flags) -> Flags:
        return mask | self._fixed_bins

    def with_condition(self, mask: Flags, column: int, flags: Flags | bool) -> Flags:
        changed = mask.copy()
        changed[self.bins(column)] = flags
        return changed

    def relaxed(self, mask: Flags) -> Iterator[Flags]:
        """The rule without each condition in turn, where it still tells candidates apart."""
        for column in self.tested(mask):
            if not self.in_any_context(wider := self.with_condition(mask, column, True)).all():
                yield wider

    def complement(self, mask: Flags) -> Flags | None:
        """The rule for the other candidates in the same contexts, if one rule can say that. With
        the opposite points, it makes the same choices."""
        column, *others = self.tested(self.in_any_context(mask))
        flags = ~mask[self.bins(column)]
        return None if others or not flags.any() else self.worded(mask, column, flags)

    def worded(self, mask: Flags, column: int, flags: Flags) -> Flags | None:
        """With a new condition, if it can be one: on an ordered column, a single range. It says
        nothing of blanks where there are none."""
        ordered = self.data.ordered[column]
        if ordered and np.count_nonzero(np.diff(flags[REST_BIN:], prepend=0, append=0)) > 2:
            return None
        changed = self.with_condition(mask, column, flags)
        if not self._blanks[column]:
            blank = flags[REST_BIN:].all() if ordered else flags[REST_BIN]
            changed[self.data.starts[column] + MISSING_BIN] = blank
        return changed
