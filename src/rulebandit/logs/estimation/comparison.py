"""Compares a policy with the best fixed action, allowing for how both were chosen.

    lift = V(out-of-fold policy) - V(b),   b = the fixed action with the highest estimate V

Both are estimated on the same rows, so the interval is that of a paired difference.

The luck of b counts against the policy, so the low end of a lift is safe. The high end, and the low
end of b's own value, allow for its having been picked among close rivals, by Bonferroni's rule.

Our own heuristics, whose coverage benchmarks/logs.py measures:
- The returned policy and the out-of-fold ones differ where the data could not decide between them.
  So their true values differ by about the standard error of their difference, which is added to
  the interval's in quadrature.
- Out-of-fold policies saw fewer rows and tend to be worse. So the high end is at least that of the
  in-sample score, which tends to flatter.
- Out-of-fold policies also leave b on some rows where the returned one keeps it. What they win or
  lose there is the price of not knowing the rules' edges. It is spread evenly over the rows of the
  rules that leave b, so that the rules' gains, weighted by traffic, add up to the lift.
- A value is moved into the range of the rewards. An interval reaches at least as far as unseen
  outcomes would move it, if each differed by the usual step between a low and a high reward.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rulebandit.core.arrays import Flags, Floats
from rulebandit.logs import tuning
from rulebandit.logs.estimation.cross_fitting import IN_SAMPLE, OUT_OF_FOLD
from rulebandit.logs.estimation.estimators import EVERYWHERE, Estimator, Estimators
from rulebandit.logs.estimation.intervals import Estimate, Mean, unseen


class Scale(NamedTuple):
    """The least and the most that each action can earn, and the usual step between rewards."""

    least: Floats
    most: Floats
    step: float

    @classmethod
    def of(cls, rewards: Floats, ends: Floats, costs: Floats) -> "Scale":
        """From a sample of rewards, and both `ends` of all of them."""
        high = rewards > rewards.mean()
        varied = high.any() and not high.all()
        step = rewards[high].mean() - rewards[~high].mean() if varied else np.ptp(ends)
        return cls(ends.min() - costs, ends.max() - costs, float(step))

    def bounds(self, target: int = OUT_OF_FOLD) -> tuple[float, float]:
        actions = slice(None) if target in (IN_SAMPLE, OUT_OF_FOLD) else [target]
        return float(self.least[actions].min()), float(self.most[actions].max())


class Comparison:
    """`candidates` flags the actions that could be given to everybody, if there are any."""

    def __init__(
        self, estimators: Estimators, estimator: Estimator, scale: Scale, candidates: Flags
    ) -> None:
        self.estimators, self.estimator, self.scale = estimators, estimator, scale
        self.has_baseline = bool(candidates.any())
        candidates = candidates | (not self.has_baseline)
        fixed = {action: self._value(action) for action in np.flatnonzero(candidates).tolist()}
        tried = [
            action
            for action in fixed
            if estimators.effective_rows(action) >= tuning.MIN_EFFECTIVE_ROWS
            and estimators.support(action).value > tuning.MIN_BASELINE_SUPPORT
        ]
        self.best: int = max(tried or fixed, key=lambda action: fixed[action].value)
        self.leads = {a: fixed[self.best] - fixed[a] for a in fixed if a != self.best}
        close = [lead.value < tuning.RIVAL_ERRORS * lead.error for lead in self.leads.values()]
        self._among = 1 + sum(close)

    def value(self, target: int, where: Any = EVERYWHERE, by: Estimator | None = None) -> Estimate:
        floor = self._floor([target], where)
        return self._estimate(target, lambda t: self._value(t, where, by), floor)

    def logged(self) -> Estimate:
        floor = self.scale.step * unseen(self.estimators.rows.sum())
        return self.estimators.logged().estimate(floor=floor).within(*self.scale.bounds())

    def over_logged(self, target: int) -> Estimate:
        logged = self.estimators.logged()
        return self._estimate(target, lambda t: self._value(t) - logged, self._floor([target]))

    def lift(self) -> Estimate:
        """Of the policy under test, over the best fixed action."""
        return self._estimate(
            OUT_OF_FOLD, self._lift, self._floor([OUT_OF_FOLD, self.best]), self._among
        )

    def gains(self, departures: list[int]) -> dict[int, Estimate]:
        """The lift, shared out among the segments that leave the best fixed action, per row."""
        rows = self.estimators.rows.sum(axis=1)
        others = [j for j in range(len(rows)) if j not in departures]

        def remainder(target: int) -> Mean:
            shown = sum(rows[j] * self._lift(target, [j]).value for j in departures)
            total, spread = rows.sum() * self._lift(target).value, rows[departures].sum() or 1
            influence = self._lift(target, others).influence * rows[others].sum() / spread
            return Mean(float((total - shown) / spread), influence)

        remainders = {target: remainder(target) for target in (IN_SAMPLE, OUT_OF_FOLD)}

        def gain(where: list[int]) -> Estimate:
            floor = self._floor([OUT_OF_FOLD, self.best], where)
            return self._estimate(
                OUT_OF_FOLD, lambda t: self._lift(t, where) + remainders[t], floor, self._among
            )

        return {j: gain([j]) for j in departures}

    def rivals(self) -> dict[int, float]:
        """The fixed actions that may truly be better than the best, and by how much at most."""
        among = self._among - 1 or 1
        lows = {
            a: lead.estimate(low_among=among, floor=self._floor([a, self.best])).low
            for a, lead in self.leads.items()
        }
        return {a: max(-low, 0.0) for a, low in lows.items() if low <= 0 or self.unsupported(a)}

    def unsupported(self, target: int, where: Any = EVERYWHERE) -> float:
        """The share of rows on which the logger clearly never takes the target's action."""
        support = self.estimators.support(target, where)
        clear = support.value < min(
            1 - tuning.SUPPORT_SLACK, 1 - tuning.SUPPORT_ERRORS * support.error
        )
        untried = 1 - support.value if clear and self.estimators.rows[where].any() else 0.0
        ruled_out = self.ruled_out(target, where)
        return max(untried, ruled_out) if ruled_out > tuning.SUPPORT_SLACK else untried

    def ruled_out(self, target: int, where: Any = EVERYWHERE) -> float:
        """The share of rows whose allowed set leaves the target with no action."""
        if self.estimators.first_choices:
            return 0.0
        rows = self.estimators.rows[where].sum()
        return float(self.estimators.ruled_out[target][where].sum() / (rows or 1))

    def _value(self, target: int, where: Any = EVERYWHERE, by: Estimator | None = None) -> Mean:
        mean = self.estimators.value(target, by or self.estimator, where)
        return replace(mean, value=float(np.clip(mean.value, *self.scale.bounds(target))))

    def _lift(self, target: int, where: Any = EVERYWHERE) -> Mean:
        return self._value(target, where) - self._value(self.best, where)

    def _floor(self, targets: list[int], where: Any = EVERYWHERE) -> float:
        rows = min(self.estimators.effective_rows(target, where) for target in targets)
        return self.scale.step * unseen(rows)

    def _estimate(
        self, target: int, mean_of: Callable[[int], Mean], floor: float, high_among: int = 1
    ) -> Estimate:
        mean = mean_of(target)
        if target != OUT_OF_FOLD:
            return mean.estimate(low_among=self._among if target == self.best else 1, floor=floor)
        in_sample = mean_of(IN_SAMPLE)
        honest = mean.estimate((in_sample - mean).error, high_among=high_among, floor=floor)
        flattering = in_sample.estimate(high_among=high_among)
        return honest._replace(high=max(honest.high, flattering.high))
