"""What other actions would lose against a reference policy μ, on any of the rows in memory.

For a policy π, the loss is the mean over those rows of

    (μ(a | x) - π(a | x)) (r - m(x, μ)) / p

This is inverse propensity weighting with a baseline, and is unbiased whatever the reward model m.
Unlike the doubly robust score it takes nothing on the model's word: where neither action was tried,
it shows no loss.

With the rewards' ranks for r and their mean for m, it is a weighted rank-sum test (Wilcoxon 1945),
in which no one reward counts for much. Our own heuristic puts ranks in the rewards' unit, by least
squares, so that costs can come off them. Rewards of two values are then as they were.
"""

from dataclasses import dataclass, replace

import numpy as np

from rulebandit.core.arrays import Flags, Floats
from rulebandit.logs.estimation.intervals import Mean
from rulebandit.logs.estimation.space import Choices
from rulebandit.logs.reading.rows import Rows
from rulebandit.logs.tuning import BUCKETS


@dataclass(frozen=True, eq=False)
class Contrasts:
    rows: Rows
    reference: Choices  # μ
    residuals: Floats  # r - m(x, μ)
    weights: Floats  # 1 / p
    ranks: Floats  # after costs

    def loss(self, choices: Choices, where: Flags) -> Mean:
        at = np.flatnonzero(where)
        sides, buckets = self.reference.taken[at] - choices.taken[at], self.rows.buckets[at]
        amounts = sides * self.residuals[at] * self.weights[at], None
        sums, counts = (np.bincount(buckets, a, BUCKETS).astype(np.float64) for a in amounts)
        return Mean.ratio(sums, counts)

    def lead_in_ranks(self, choices: Choices, others: Choices, where: Flags) -> Mean:
        residuals = self.ranks - (self.ranks[where].mean() if where.any() else 0)
        return replace(self, reference=choices, residuals=residuals).loss(others, where)

    def effective_rows(self, choices: Choices, where: Flags) -> float:
        weights = self.weights[where] * choices.taken[where]
        return float(weights.sum() ** 2 / (weights @ weights or 1))


def ranked(rewards: Floats) -> Floats:
    """Mid-ranks, in the rewards' unit."""
    _, places, counts = np.unique(rewards, return_inverse=True, return_counts=True)
    ranks = (counts.cumsum() - (counts + len(rewards)) / 2)[places]
    return np.asarray(rewards.mean() + ranks * (ranks @ rewards) / (ranks @ ranks or 1))
