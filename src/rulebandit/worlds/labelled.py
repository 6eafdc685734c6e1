"""Any table with a column of labels, as a world that pays for naming the label."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rulebandit.core.actions import Named
from rulebandit.core.arrays import Ints
from rulebandit.core.errors import InputError, whole
from rulebandit.tables.frames import as_table
from rulebandit.tables.table import decode
from rulebandit.worlds.base import Random, stretches
from rulebandit.worlds.dealt import Deal, DealtWorld

MAX_LABELS = 1_000


class Labelled(DealtWorld):
    """Shows each row once per pass, in random order, and pays 1 for naming its `label`.

    The learner never sees the label, only whether its own guess was right. Rows without a label
    are left out, and counted in `unlabelled`.
    """

    def __init__(self, table: Any, label: str, passes: int = 1) -> None:
        rows = as_table(table)
        known = ~np.isnan(rows[label].codes)
        self.unlabelled = int(np.sum(~known))
        rows = rows.take(known) if self.unlabelled else rows
        column = rows[label]
        codes, found = np.unique(column.codes, return_inverse=True)
        if not 1 <= len(codes) <= MAX_LABELS:
            raise InputError(
                f"column {label!r} has {len(codes):,} different values; "
                f"name a column of 1 to {MAX_LABELS:,} labels"
            )
        names = [decode(column.kind, code, column.levels) for code in codes.tolist()]
        names = [str(name) for name in names] if column.kind == "date" else names
        self.actions = Named(sorted(names))
        self.labels: Ints = self.actions.indices(names)[found]
        self.contexts = rows.select(name for name in rows.columns if name != label)
        self.width = len(self.contexts.columns)
        self.passes = whole("passes", passes, 1)
        self.steps = self.length = len(rows) * self.passes

    def deal(self, rows: int, random: Random) -> Deal:
        """So many different rows, or all if the table has fewer."""
        return self._rows(random.permutation(len(self.labels))[:rows])

    def exam(self, steps: int, seed: int | None = None) -> Deal:
        return self.sample(
            min(len(self.labels), 50_000_000 // (self.width + len(self.actions))), seed
        )

    def deals(self, random: Random) -> Iterator[Deal]:
        sizes = stretches(self.width + len(self.actions))
        for _ in range(self.passes):
            order = random.permutation(len(self.labels))
            while len(order):
                now, order = np.split(order, [next(sizes)])
                yield self._rows(now)

    def _rows(self, rows: Ints) -> Deal:
        right = (self.labels[rows, None] == np.arange(len(self.actions))).astype(np.float64)
        return Deal(self.contexts.take(rows), right, right)
