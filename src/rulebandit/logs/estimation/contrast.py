"""What other actions would lose against a reference policy μ, on any of the rows in memory.

For a policy π, the loss is the mean over those rows of

    ([a = μ(x)] - [a = π(x)]) (r - m(x, μ(x))) / p

This is inverse propensity weighting with a baseline, and is unbiased whatever the reward model m.
Unlike the doubly robust score it takes nothing on the model's word: where neither action was tried,
it shows no loss.

With the rewards' ranks for r and their mean for m, it is a weighted rank-sum test (Wilcoxon 1945),
in which no one reward counts for much. Our own heuristic puts ranks in the rewards' unit, by least
squares, so that costs can come off them. Rewards of two values are then as they were.
"""

from dataclasses import dataclass, replace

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
    ranks: Floats  # after costs

    def loss(self, actions: Ints, where: Flags) -> Mean:
        at = np.flatnonzero(where)
        logged, buckets = self.rows.actions[at], self.rows.buckets[at]
        sides = 1.0 * (logged == self.reference[at]) - (logged == actions[at])
        amounts = sides * self.residuals[at] * self.weights[at], None
        sums, counts = (np.bincount(buckets, a, BUCKETS).astype(np.float64) for a in amounts)
        return Mean.ratio(sums, counts)

    def lead_in_ranks(self, actions: Ints, others: Ints, where: Flags) -> Mean:
        residuals = self.ranks - (self.ranks[where].mean() if where.any() else 0)
        return replace(self, reference=actions, residuals=residuals).loss(others, where)

    def effective_rows(self, actions: Ints, where: Flags) -> float:
        weights = self.weights[where & (self.rows.actions == actions)]
        return float(weights.sum() ** 2 / (weights @ weights or 1))


def ranked(rewards: Floats) -> Floats:
    """Mid-ranks, in the rewards' unit."""
    _, places, counts = np.unique(rewards, return_inverse=True, return_counts=True)
    ranks = (counts.cumsum() - (counts + len(rewards)) / 2)[places]
    return np.asarray(rewards.mean() + ranks * (ranks @ rewards) / (ranks @ ranks or 1))
