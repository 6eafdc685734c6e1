"""Reads values, lifts and their intervals off a tally."""

from collections.abc import Callable
from typing import Any

from rulebandit.logs.estimates import Estimate, Mean
from rulebandit.logs.scoring import OWN, STAND_IN
from rulebandit.logs.tally import EVERYWHERE, Estimator, Tally

ENOUGH_ROWS = 30  # effective ones, for an interval to be trusted
_SLACK = 0.05  # of the rows may lack support before it counts


class Findings:
    """Two choices are made on the scored rows themselves, and each is paid for in the intervals.

    The rules under test may have been learned from these rows. Their stand-ins were not, and are
    scored instead. The two differ where the data could not decide between them, so their true
    values differ by about the standard error of their difference, which is added as doubt.
    Stand-ins saw fewer rows and tend to be worse, so the high end is at least that of the rules'
    own score, which tends to flatter them.

    The best fixed action is the one that scores highest. Its luck counts against the rules, so the
    low end of a lift is safe; the other ends allow for its having been picked among close rivals.
    """

    def __init__(self, tally: Tally, estimator: Estimator) -> None:
        self.tally, self.estimator = tally, estimator
        actions = range(tally.actions)
        fixed = [self._value(action) for action in actions]
        tried = [
            action
            for action in actions
            if tally.effective_rows(action) >= ENOUGH_ROWS and tally.support(action).value > 0.5
        ]
        self.best = max(tried or actions, key=lambda action: fixed[action].value)
        self.leads = {a: fixed[self.best] - fixed[a] for a in actions if a != self.best}
        close = [a for a, lead in self.leads.items() if lead.value < 3 * lead.error]
        self._among = 1 + len(close)

    def value(self, target: int, where: Any = EVERYWHERE, by: Estimator | None = None) -> Estimate:
        return self._estimate(target, lambda t: self._value(t, where, by))

    def over_logged(self, target: int) -> Estimate:
        return self._estimate(target, lambda t: self._value(t) - self.tally.logged())

    def lift(self, where: Any = EVERYWHERE) -> Estimate:
        """Of the policy under test, over the best fixed action."""
        fixed = self._value(self.best, where)
        return self._estimate(STAND_IN, lambda t: self._value(t, where) - fixed, self._among)

    def rivals(self) -> dict[int, float]:
        """The fixed actions that may truly be better than the best, and by how much at most."""
        lows = {
            a: lead.estimate(low_among=self._among - 1 or 1).low for a, lead in self.leads.items()
        }
        return {a: max(-low, 0.0) for a, low in lows.items() if low <= 0 or self.unsupported(a)}

    def unsupported(self, target: int, where: Any = EVERYWHERE) -> float:
        """The share of rows on which the logger clearly never takes the target's action."""
        support = self.tally.support(target, where)
        clear = support.value < min(1 - _SLACK, 1 - 4 * support.error)
        untried = 1 - support.value if clear and self.tally.rows[where].any() else 0.0
        ruled_out = self.ruled_out(target, where)
        return max(untried, ruled_out) if ruled_out > _SLACK else untried

    def ruled_out(self, target: int, where: Any = EVERYWHERE) -> float:
        """The share of rows whose allowed set leaves out the target's action."""
        rows = self.tally.rows[where].sum()
        return float(self.tally.ruled_out[target][where].sum() / (rows or 1))

    def _value(self, target: int, where: Any = EVERYWHERE, by: Estimator | None = None) -> Mean:
        return self.tally.value(target, by or self.estimator, where)

    def _estimate(
        self, target: int, mean_of: Callable[[int], Mean], high_among: int = 1
    ) -> Estimate:
        mean = mean_of(target)
        if target != STAND_IN:
            return mean.estimate(low_among=self._among if target == self.best else 1)
        own = mean_of(OWN)
        honest = mean.estimate((own - mean).error, high_among=high_among)
        return honest._replace(high=max(honest.high, own.estimate(high_among=high_among).high))
