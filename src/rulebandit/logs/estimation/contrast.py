"""What other actions would lose against a reference policy μ, on any of the rows in memory.

For a policy π, the loss is the mean over those rows of

    ([a = μ(x)] - [a = π(x)]) (r - m(x, μ(x))) / p

This is inverse propensity weighting with a baseline, and is unbiased whatever the reward model m.
Unlike the doubly robust score it takes nothing on the model's word: where neither action was tried,
it shows no loss.
"""

from dataclasses import dataclass

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.logs.estimation.intervals import Mean
from rulebandit.logs.reading.rows import Rows
from rulebandit.logs.tuning import BUCKETS


@dataclass(frozen=True, eq=False)
class Contrasts:
    rows: Rows
    reference: Ints  # μ(x)
    residuals: Floats  # r - m(x, μ(x))
    weights: Floats  # 1 / p

    def loss(self, actions: Ints, where: Flags) -> Mean:
        logged, buckets = self.rows.actions, self.rows.buckets[where]
        sides = 1.0 * (logged == self.reference) - (logged == actions)
        amounts = (sides * self.residuals * self.weights)[where], None
        sums, counts = (np.bincount(buckets, a, BUCKETS).astype(np.float64) for a in amounts)
        return Mean.ratio(sums, counts)

    def effective_rows(self, actions: Ints, where: Flags) -> float:
        weights = self.weights[where & (self.rows.actions == actions)]
        return float(weights.sum() ** 2 / (weights @ weights or 1))
