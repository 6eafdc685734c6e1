"""Any table with a column of labels, as a world that pays for naming the label."""

from typing import Any

import numpy as np

from rulebandit.core.actions import Named
from rulebandit.core.arrays import Ints
from rulebandit.core.errors import InputError
from rulebandit.tables.frames import as_table
from rulebandit.tables.table import decode
from rulebandit.worlds.base import Random
from rulebandit.worlds.dealt import Deal
from rulebandit.worlds.shuffled import Shuffled

MAX_LABELS = 1_000


class Labelled(Shuffled):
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
        super().__init__(len(rows), passes)

    def situations(self, which: Ints, random: Random) -> Deal:
        right = (self.labels[which, None] == np.arange(len(self.actions))).astype(np.float64)
        return Deal(self.contexts.take(which), right, right)
