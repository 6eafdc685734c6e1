"""Off-policy estimators, as running sums over a log of any length.

Dudík, Langford and Li (2011), "Doubly robust policy evaluation and learning"; Swaminathan and
Joachims (2015), "The self-normalized estimator for counterfactual learning".
"""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.logs.estimates import Mean
from rulebandit.logs.log import BUCKETS

Estimator = Literal["dr", "ips", "snips"]
ESTIMATORS: dict[Estimator, str] = {
    "dr": "doubly robust",
    "ips": "inverse propensity",
    "snips": "self-normalised inverse propensity",
}
EVERYWHERE = slice(None)
_CELLS = 1 << 21


class Tally:
    """Sums by target, by segment of the rows and by bucket.

    A target is a way to choose actions. The first ones each give a fixed action; after them come
    the `policies`. A row's weight is one over its propensity if it got the target's action, else 0.
    """

    def __init__(self, actions: int, policies: int, segments: int) -> None:
        self.actions = actions
        targets = actions + policies
        shape = segments, int(np.clip(_CELLS // (targets * segments), 64, BUCKETS))
        self.rows, self.rewards = np.zeros((2, *shape))
        self.robust, self.weighted, self.weights, self.squares = np.zeros((4, targets, *shape))
        self.ruled_out = np.zeros((targets, segments))  # rows that did not allow a target's action

    def add(
        self,
        segments: Ints,
        buckets: Ints,
        actions: Ints,
        rewards: Floats,
        weights: Floats,
        expected: Floats,
        choices: Sequence[Ints],
    ) -> None:
        """Take in rows, with a model's `expected` reward for each action, and each policy's."""
        cells = segments * self.rows.shape[1] + buckets % self.rows.shape[1]
        each = np.arange(len(cells))
        surprises = weights * (rewards - expected[each, actions])
        amounts = surprises, weights * rewards, weights, weights**2
        sums = self.robust, self.weighted, self.weights, self.squares
        _add(self.rows, cells, None)
        _add(self.rewards, cells, rewards)
        by_action = actions * self.rows.size + cells
        for total, amount in zip(sums, amounts, strict=True):
            _add(total[: self.actions], by_action, amount)
        for action in range(self.actions):
            _add(self.robust[action], cells, expected[:, action])
        for target, chosen in enumerate(choices, self.actions):
            _add(self.robust[target], cells, expected[each, chosen])
            matched = np.flatnonzero(chosen == actions)
            for total, amount in zip(sums, amounts, strict=True):
                _add(total[target], cells[matched], amount[matched])

    def add_ruled_out(self, segments: Ints, ruled_out: Flags, choices: Sequence[Ints]) -> None:
        """Take in which actions each row did not allow."""
        each = np.arange(len(segments))
        for target, flags in enumerate([*ruled_out.T, *(ruled_out[each, c] for c in choices)]):
            _add(self.ruled_out[target], segments[flags], None)

    def value(self, target: int, estimator: Estimator, where: Any = EVERYWHERE) -> Mean:
        """The mean reward that a target would earn on some segments."""
        sums = (self.robust if estimator == "dr" else self.weighted)[target]
        return _ratio(sums, self.weights[target] if estimator == "snips" else self.rows, where)

    def logged(self) -> Mean:
        return _ratio(self.rewards, self.rows, EVERYWHERE)

    def support(self, target: int, where: Any = EVERYWHERE) -> Mean:
        """The mean weight: the share of rows on which the logger could take the target's action."""
        return _ratio(self.weights[target], self.rows, where)

    def effective_rows(self, target: int, where: Any = EVERYWHERE) -> float:
        """Kish's effective sample size: so many rows of equal weight would tell as much."""
        squares = self.squares[target][where].sum()
        return float(self.weights[target][where].sum() ** 2 / squares) if squares else 0.0


def _add(total: Floats, cells: Ints, amounts: Floats | None) -> None:
    total += np.bincount(cells, amounts, total.size).reshape(total.shape)


def _ratio(sums: Floats, counts: Floats, where: Any) -> Mean:
    return Mean.ratio(sums[where].sum(axis=0), counts[where].sum(axis=0))
