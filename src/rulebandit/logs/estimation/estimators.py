"""Off-policy estimators of a policy's value, as running sums over a log of any length.

Row i has context x, action a, reward r and propensity p. For a policy π, its importance weight is
w = π(a | x) / p. With n rows, a reward model m, and m(x, π) = Σ π(a | x) m(x, a):

    ips     Σ w r / n                             Horvitz and Thompson (1952)
    snips   Σ w r / Σ w                           Swaminathan and Joachims (2015)
    dr      Σ (m(x, π) + w (r - m(x, a))) / n     Dudík, Langford and Li (2011)

`ips` is unbiased if p is right. `snips` trades a slight bias for less variance. `dr` is consistent
if either p or m is right. The effective sample size is (Σ w)² / Σ w² (Kish 1965).

No weight is clipped. Our own heuristic is to read Σ w / n as support: its expectation is the
fraction of rows on which π's action had any chance.
"""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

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


class Matches(NamedTuple):
    """Rows on which targets might do what the logger did, and with what probability."""

    targets: Ints | int
    rows: Ints
    chances: Floats | float = 1.0


class Targets(NamedTuple):
    """What each target does on some rows."""

    expected: Sequence[Floats]  # m(x, π)
    matches: Sequence[Matches]
    refused: Sequence[Flags] = ()  # the rows that did not allow its action, unless all did


class Estimators:
    """Sums by target, by segment of the rows and by bucket.

    A target is a way to choose actions: first the `baselines`, and after them the `policies`.
    If targets name `first_choices`, they do something else on a row that does not allow those.
    """

    def __init__(
        self, baselines: int, policies: int, segments: int, first_choices: bool = False
    ) -> None:
        self.baselines, self.first_choices = baselines, first_choices
        targets = baselines + policies
        shape = segments, int(np.clip(_CELLS // (targets * segments), _MIN_BUCKETS, BUCKETS))
        self.rows, self.rewards = np.zeros((2, *shape))
        self.dr, self.ips, self.weights, self.squares = np.zeros((4, targets, *shape))
        self.ruled_out = np.zeros((targets, segments))  # rows that did not allow a target's action
        self.possible = 0.0  # Σ 1 / p, which counts the actions that had a chance

    def add(
        self,
        segments: Ints,
        buckets: Ints,
        rewards: Floats,
        weights: Floats,
        expected: Floats,
        targets: Targets,
    ) -> None:
        """Take in rows, with `weights` 1 / p and the `expected` reward m(x, a)."""
        cells = segments * self.rows.shape[1] + buckets % self.rows.shape[1]
        _add(self.rows, cells, None)
        _add(self.rewards, cells, rewards)
        for target, at, chances in targets.matches:
            w, places = weights[at] * chances, cells[at] + target * self.rows.size
            amounts = w * (rewards[at] - expected[at]), w * rewards[at], w, w**2
            sums = self.dr, self.ips, self.weights, self.squares
            for total, amount in zip(sums, amounts, strict=True):
                _add(total, places, amount)
            self.possible += float(np.sum(weights[at], where=np.less(target, self.baselines)))
        for total, means in zip(self.dr, targets.expected, strict=True):
            _add(total, cells, means)
        for total, flags in zip(self.ruled_out, targets.refused, strict=False):
            _add(total, segments[flags], None)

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
