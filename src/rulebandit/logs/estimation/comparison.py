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
"""

from collections.abc import Callable
from typing import Any

from rulebandit.logs import tuning
from rulebandit.logs.estimation.cross_fitting import IN_SAMPLE, OUT_OF_FOLD
from rulebandit.logs.estimation.estimators import EVERYWHERE, Estimator, Estimators
from rulebandit.logs.estimation.intervals import Estimate, Mean


class Comparison:
    def __init__(self, estimators: Estimators, estimator: Estimator) -> None:
        self.estimators, self.estimator = estimators, estimator
        actions = range(estimators.actions)
        fixed = [self._value(action) for action in actions]
        tried = [
            action
            for action in actions
            if estimators.effective_rows(action) >= tuning.MIN_EFFECTIVE_ROWS
            and estimators.support(action).value > tuning.MIN_BASELINE_SUPPORT
        ]
        self.best = max(tried or actions, key=lambda action: fixed[action].value)
        self.leads = {a: fixed[self.best] - fixed[a] for a in actions if a != self.best}
        close = [
            a for a, lead in self.leads.items() if lead.value < tuning.RIVAL_ERRORS * lead.error
        ]
        self._among = 1 + len(close)

    def value(self, target: int, where: Any = EVERYWHERE, by: Estimator | None = None) -> Estimate:
        return self._estimate(target, lambda t: self._value(t, where, by))

    def over_logged(self, target: int) -> Estimate:
        return self._estimate(target, lambda t: self._value(t) - self.estimators.logged())

    def lift(self, where: Any = EVERYWHERE) -> Estimate:
        """Of the policy under test, over the best fixed action."""
        fixed = self._value(self.best, where)
        return self._estimate(OUT_OF_FOLD, lambda t: self._value(t, where) - fixed, self._among)

    def rivals(self) -> dict[int, float]:
        """The fixed actions that may truly be better than the best, and by how much at most."""
        lows = {
            a: lead.estimate(low_among=self._among - 1 or 1).low for a, lead in self.leads.items()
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
        """The share of rows whose allowed set leaves out the target's action."""
        rows = self.estimators.rows[where].sum()
        return float(self.estimators.ruled_out[target][where].sum() / (rows or 1))

    def _value(self, target: int, where: Any = EVERYWHERE, by: Estimator | None = None) -> Mean:
        return self.estimators.value(target, by or self.estimator, where)

    def _estimate(
        self, target: int, mean_of: Callable[[int], Mean], high_among: int = 1
    ) -> Estimate:
        mean = mean_of(target)
        if target != OUT_OF_FOLD:
            return mean.estimate(low_among=self._among if target == self.best else 1)
        in_sample = mean_of(IN_SAMPLE)
        honest = mean.estimate((in_sample - mean).error, high_among=high_among)
        return honest._replace(
            high=max(honest.high, in_sample.estimate(high_among=high_among).high)
        )
