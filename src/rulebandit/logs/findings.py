"""Reads values, lifts and their intervals off a tally."""

from typing import Any

import numpy as np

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
        return self._estimate(target, self._value(target, where, by), where)

    def over_logged(self, target: int) -> Estimate:
        return self._estimate(target, self._value(target) - self.tally.logged(), EVERYWHERE)

    def lift(self, where: Any = EVERYWHERE) -> Estimate:
        """Of the policy under test, over the best fixed action."""
        lift = self._value(STAND_IN, where) - self._value(self.best, where)
        return lift.estimate(self._doubt(where), high_among=self._among)

    def rivals(self) -> dict[int, float]:
        """The fixed actions that may truly be better than the best, and by how much at most."""
        lows = {
            a: lead.estimate(low_among=self._among - 1 or 1).low for a, lead in self.leads.items()
        }
        return {action: -low for action, low in lows.items() if low <= 0}

    def unsupported(self, target: int, where: Any = EVERYWHERE) -> float:
        """The share of rows on which the logger clearly never takes the target's action."""
        support = self.tally.support(target, where)
        clear = support.value < min(1 - _SLACK, 1 - 4 * support.error)
        return 1 - support.value if clear and np.any(self.tally.rows[where]) else 0.0

    def _value(self, target: int, where: Any = EVERYWHERE, by: Estimator | None = None) -> Mean:
        return self.tally.value(target, by or self.estimator, where)

    def _doubt(self, where: Any) -> float:
        return (self._value(OWN, where) - self._value(STAND_IN, where)).error

    def _estimate(self, target: int, mean: Mean, where: Any) -> Estimate:
        if target == STAND_IN:
            return mean.estimate(self._doubt(where))
        return mean.estimate(low_among=self._among if target == self.best else 1)
