"""A world that changes once, without warning."""

from collections.abc import Iterator

from rulebandit.core.actions import CANDIDATES
from rulebandit.core.errors import InputError, whole
from rulebandit.worlds.base import Random
from rulebandit.worlds.dealt import Deal, DealtWorld


class Switching(DealtWorld):
    """Is `before` for `at` steps and `after` from then on.

    With no `after`, the actions of `before` trade rewards: the first with the last, and so on.
    `sample` draws from the world as it is after the switch.
    """

    def __init__(self, before: DealtWorld, at: int, after: DealtWorld | None = None) -> None:
        self.before, self.after = before, after or before
        if not (isinstance(before, DealtWorld) and isinstance(self.after, DealtWorld)):
            raise InputError("only dealt worlds can switch, such as Expression, Shop or Labelled")
        if before.actions != self.after.actions:
            raise InputError(f"the actions differ: {before.actions} and {self.after.actions}")
        if after is None and before.actions is CANDIDATES:
            raise InputError("only listed actions can trade rewards, and this world has candidates")
        self.actions, self.at = before.actions, whole("at", at, 1, before.length)
        self.trades = after is None
        self.steps, self.length = 2 * self.at, self.at + self.after.length

    def deal(self, rows: int, random: Random) -> Deal:
        return self._switched(self.after.deal(rows, random))

    def exam(self, steps: int, seed: int | None = None) -> Deal:
        if steps <= self.at:
            return self.before.exam(steps, seed)
        return self._switched(self.after.exam(steps - self.at, seed))

    def deals(self, random: Random) -> Iterator[Deal]:
        left, early = self.at, self.before.deals(random)
        while left > 0:
            deal = next(early)
            yield deal.take(slice(left))
            left -= len(deal.contexts)
        yield from map(self._switched, self.after.deals(random))

    def _switched(self, deal: Deal) -> Deal:
        if not self.trades:
            return deal
        return Deal(deal.contexts, deal.means[:, ::-1], deal.rewards[:, ::-1])
