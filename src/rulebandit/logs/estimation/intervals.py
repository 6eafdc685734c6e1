"""Means with 95% intervals, from sums over independent buckets of rows.

A mean is a ratio of sums over B buckets, θ = Σ s / Σ c. By the delta method, a bucket's influence
is u = (s - θ c) / Σ c, and the cluster-robust standard error is se = √(Σ u² B / (B - 1)). With
v = u / √(Σ u²), each end of the interval lies this far from θ:

    (t + k g (2 t² + 1) / 6) se

t is Student's quantile, with 2 / (Σ v⁴ - 1 / B) degrees of freedom, at most B - 1 (after
Satterthwaite 1946). g = Σ v³ is the mean's skewness, and its term is the Cornish-Fisher correction
for a studentised mean (Johnson 1978).

Our own heuristics: the correction only ever lengthens the long side, k is `SKEW_FACTOR` and not 1,
and t stands in it for the normal quantile.

That formula gives no width to a sample without a success. But n rows miss, one time in 40, a kind
of outcome that makes up 1 - 0.025^(1/n) of all (Clopper and Pearson 1934), and `unseen` gives that
fraction, for a floor under the interval's reach.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from rulebandit.core.arrays import Floats
from rulebandit.logs import tuning

_TAIL = 0.025
_NORMAL_REACH = 2  # a 95% interval's half-width in standard errors, rounded up


class Estimate(NamedTuple):
    """An estimate and its 95% interval."""

    mean: float
    low: float
    high: float

    def within(self, least: float, most: float) -> "Estimate":
        """Without what no true value could reach."""
        return Estimate(*(min(max(figure, least), most) for figure in self))

    def negated(self) -> "Estimate":
        return Estimate(0.0 - self.mean, 0.0 - self.high, 0.0 - self.low)


@dataclass(frozen=True, eq=False)
class Mean:
    """A mean, and each bucket's part in its error. Means over the same buckets can be subtracted,
    and the error that they share then cancels."""

    value: float
    influence: Floats

    @classmethod
    def ratio(cls, sums: Floats, counts: Floats) -> "Mean":
        """The mean of rows that are summed and counted by bucket; zero if there are none."""
        total = float(counts.sum()) or 1.0
        value = float(sums.sum() / total)
        return cls(value, (sums - value * counts) / total)

    def __add__(self, other: "Mean") -> "Mean":
        return Mean(self.value + other.value, self.influence + other.influence)

    def __sub__(self, other: "Mean") -> "Mean":
        return Mean(self.value - other.value, self.influence - other.influence)

    @property
    def error(self) -> float:
        """The standard error."""
        buckets = np.count_nonzero(self.influence)
        return math.sqrt(self.influence @ self.influence * buckets / np.maximum(buckets - 1, 1))

    @property
    def z(self) -> float:
        """The mean in standard errors, or zero if nothing varies."""
        return self.value / self.error if self.error else 0.0

    def estimate(
        self, extra_error: float = 0.0, low_among: int = 1, high_among: int = 1, floor: float = 0.0
    ) -> Estimate:
        """A t interval that also holds for skewed rewards, and where a few buckets dominate.

        `extra_error` is a further, independent standard error. A mean that was picked as the
        highest among several gets a lower `low` by Bonferroni's rule, and the reverse for `high`.
        Neither end lies closer than `floor`.
        """
        if not self.error:
            least = max(_NORMAL_REACH * extra_error, floor)
            return Estimate(self.value, self.value - least, self.value + least)
        parts = self.influence[self.influence != 0]
        parts = parts / math.sqrt(parts @ parts)
        skew = np.sum(parts**3)
        freedom = 2 / max(np.sum(parts**4) - 1 / len(parts), 2 / max(len(parts) - 1, 1))

        def reach(side: int, among: int) -> float:
            t = stdtrit(freedom, 1 - _TAIL / among)
            stretch = tuning.SKEW_FACTOR * max(side * skew, 0) * (2 * t**2 + 1) / 6
            return max(math.hypot((t + stretch) * self.error, _NORMAL_REACH * extra_error), floor)

        return Estimate(
            self.value, self.value - reach(-1, low_among), self.value + reach(1, high_among)
        )


def unseen(rows: float) -> float:
    """The largest fraction of all outcomes that so many rows may have missed."""
    return float(1 - _TAIL ** (1 / rows)) if rows else 1.0
