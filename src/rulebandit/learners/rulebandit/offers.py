"""Which actions were on offer in the latest contexts, so that a policy can keep inside that.

Nothing is kept until an action is first left out.
"""

from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.learners.rulebandit import config


class Offers(NamedTuple):
    """Oldest first."""

    contexts: Floats  # (offers, slots)
    allowed: Flags  # (offers, actions)
    steps: Ints  # how many rewards had been learned by then

    def take(self, which: slice | Flags) -> "Offers":
        return Offers._make(column[which] for column in self)


class OfferLog:
    """A ring of the latest offers."""

    def __init__(self, slots: int, actions: int) -> None:
        cells = slots + 1 + actions // 8
        size = min(config.POLICY_ROWS, max(config.BUFFER_CELLS // cells, config.MIN_BUFFER_ROWS))
        contexts, allowed = np.zeros((size, slots)), np.zeros((size, actions), np.bool_)
        self._ring, self._count = Offers(contexts, allowed, np.zeros(size, np.int64)), 0

    @classmethod
    def of(cls, offers: Offers, slots: int, actions: int) -> "OfferLog | None":
        """A log of these offers. Further slots were missing, and further actions allowed."""
        if offers.allowed.all():
            return None
        log, (contexts, allowed, steps) = cls(slots, actions), offers
        wider = (0, 0), (0, slots - contexts.shape[1])
        contexts = np.pad(contexts, wider, constant_values=np.nan)
        allowed = np.pad(allowed, ((0, 0), (0, actions - allowed.shape[1])), constant_values=True)
        log.extend(contexts, allowed, steps)
        return log

    def append(self, x: Floats, allowed: Flags, step: int) -> None:
        """`allowed` is empty if every action is."""
        ring, place = self._ring, self._count % len(self._ring.steps)
        ring.contexts[place], ring.steps[place] = x, step
        ring.allowed[place] = allowed if len(allowed) else True
        self._count += 1

    def extend(self, contexts: Floats, allowed: Flags, steps: Ints | int) -> None:
        """As `append`, with one row of `allowed` for each context or for all."""
        size, rows = len(self._ring.steps), len(contexts)
        latest = np.arange(max(rows - size, 0), rows)
        given = contexts, allowed if allowed.size else True, steps
        for kept, new in zip(self._ring, given, strict=True):
            each = np.broadcast_to(new, (rows, *kept.shape[1:]))
            kept[(self._count + latest) % size] = each[latest]
        self._count += rows

    @property
    def offers(self) -> Offers:
        size = len(self._ring.steps)
        places = np.arange(max(self._count - size, 0), self._count) % size
        return Offers._make(column[places] for column in self._ring)


def no_offers(slots: int, actions: int) -> Offers:
    return Offers(np.zeros((0, slots)), np.zeros((0, actions), np.bool_), np.zeros(0, np.int64))
