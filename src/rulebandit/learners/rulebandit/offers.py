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
    """The latest offers. When it is full, some older refusals of each action are kept as well, so
    that a ban outlives a long spell without such a context."""

    def __init__(self, slots: int, actions: int) -> None:
        cells = slots + 1 + actions // 8
        size = min(config.POLICY_ROWS, max(config.BUFFER_CELLS // cells, config.MIN_BUFFER_ROWS))
        contexts, allowed = np.zeros((size, slots)), np.zeros((size, actions), np.bool_)
        self._room, self._filled = Offers(contexts, allowed, np.zeros(size, np.int64)), 0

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
        self._make_room()
        room, place = self._room, self._filled
        room.contexts[place], room.steps[place] = x, step
        room.allowed[place] = allowed if len(allowed) else True
        self._filled += 1

    def extend(self, contexts: Floats, allowed: Flags, steps: Ints | int) -> None:
        """As `append`, with one row of `allowed` for each context or for all."""
        given = zip((contexts, allowed if allowed.size else True, steps), self._room, strict=True)
        rest = Offers._make(np.broadcast_to(new, (len(contexts), *c.shape[1:])) for new, c in given)
        while len(rest.steps):
            self._make_room()
            free = len(self._room.steps) - self._filled
            self._add(rest.take(slice(free)))
            rest = rest.take(slice(free, None))

    @property
    def offers(self) -> Offers:
        return self._room.take(slice(self._filled))

    def _add(self, offers: Offers) -> None:
        start, self._filled = self._filled, self._filled + len(offers.steps)
        for column, new in zip(self._room, offers, strict=True):
            column[start : self._filled] = new

    def _make_room(self) -> None:
        if (size := self._filled) == len(self._room.steps):
            oldest, refused = size - int(size * config.KEPT_NEWEST), ~self._room.allowed
            actions = np.flatnonzero(refused[:oldest].any(0))
            quota = max(int(size * config.KEPT_REFUSALS) // max(len(actions), 1), 1)
            kept = np.arange(size) >= oldest
            for action in actions[: int(size * config.KEPT_REFUSALS)]:
                places = np.flatnonzero(refused[:oldest, action])
                kept[places[:: 1 + len(places) // quota]] = True
            offers, self._filled = self._room.take(kept), 0
            self._add(offers)


def no_offers(slots: int, actions: int) -> Offers:
    return Offers(np.zeros((0, slots)), np.zeros((0, actions), np.bool_), np.zeros(0, np.int64))
