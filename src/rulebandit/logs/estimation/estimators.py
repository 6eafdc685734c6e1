"""Off-policy estimators of a policy's value, as running sums over a log of any length.

Row i has context x, action a, reward r and propensity p. For a policy π, its importance weight is
w = [a = π(x)] / p. With n rows and a reward model m:

    ips     Σ w r / n                             Horvitz and Thompson (1952)
    snips   Σ w r / Σ w                           Swaminathan and Joachims (2015)
    dr      Σ (m(x, π(x)) + w (r - m(x, a))) / n  Dudík, Langford and Li (2011)

`ips` is unbiased if p is right. `snips` trades a slight bias for less variance. `dr` is consistent
if either p or m is right. The effective sample size is (Σ w)² / Σ w² (Kish 1965).

No weight is clipped. Our own heuristic is to read Σ w / n as support: its expectation is the
fraction of rows on which π's action had any chance.
"""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.logs.estimation.intervals import Mean
from rulebandit.logs.tuning import BUCKETS

Estimator = Literal["dr", "ips", "snips"]
ESTIMATORS: dict[Estimator, str] = {
    "dr": "doubly robust",
    "ips": "inverse propensity",
    "snips": "self-normalised inverse propensity",
}
EVERYWHERE = slice(None)
_CELLS, _MIN_BUCKETS = 1 << 21, 64  # with many targets and segments, buckets merge to save memory


class Estimators:
    """Sums by target, by segment of the rows and by bucket.

    A target is a way to choose actions. The first ones each give a fixed action; after them come
    the `policies`. A segment is the rows that one rule decides. If targets name `first_choices`,
    a row that does not allow one gets the allowed action of which the model expects most.
    """

    def __init__(
        self, actions: int, policies: int, segments: int, first_choices: bool = False
    ) -> None:
        self.actions, self.first_choices = actions, first_choices
        targets = actions + policies
        shape = segments, int(np.clip(_CELLS // (targets * segments), _MIN_BUCKETS, BUCKETS))
        self.rows, self.rewards = np.zeros((2, *shape))
        self.dr, self.ips, self.weights, self.squares = np.zeros((4, targets, *shape))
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
        allowed: Flags | None = None,
    ) -> None:
        """Take in rows, with a model's `expected` reward for each action, each policy's choice,
        and which actions were `allowed`, unless all were."""
        cells = segments * self.rows.shape[1] + buckets % self.rows.shape[1]
        each = np.arange(len(cells))
        corrections = weights * (rewards - expected[each, actions])
        amounts = corrections, weights * rewards, weights, weights**2
        sums = self.dr, self.ips, self.weights, self.squares
        _add(self.rows, cells, None)
        _add(self.rewards, cells, rewards)
        by_action = actions * self.rows.size + cells
        for total, amount in zip(sums, amounts, strict=True):
            _add(total[: self.actions], by_action, amount)
        if allowed is not None:
            for target, flags in enumerate([*allowed.T, *(allowed[each, c] for c in choices)]):
                _add(self.ruled_out[target], segments[~flags], None)
        if allowed is not None and self.first_choices:
            second = np.where(allowed, expected, -np.inf).argmax(axis=1)
            choices = [np.where(allowed[each, chosen], chosen, second) for chosen in choices]
            expected = np.where(allowed, expected, expected[each, second, None])
            matched, first = np.nonzero(~allowed & (second == actions)[:, None])
            for total, amount in zip(sums, amounts, strict=True):
                _add(total, first * self.rows.size + cells[matched], amount[matched])
        for action in range(self.actions):
            _add(self.dr[action], cells, expected[:, action])
        for target, chosen in enumerate(choices, self.actions):
            _add(self.dr[target], cells, expected[each, chosen])
            matched = np.flatnonzero(chosen == actions)
            for total, amount in zip(sums, amounts, strict=True):
                _add(total[target], cells[matched], amount[matched])

    def value(self, target: int, estimator: Estimator, where: Any = EVERYWHERE) -> Mean:
        """The mean reward that a target would earn on some segments."""
        sums = (self.dr if estimator == "dr" else self.ips)[target]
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
