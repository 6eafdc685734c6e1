"""Actions of N bits from N learners of one bit each."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from rulebandit.core.actions import Named
from rulebandit.core.arrays import Flags, Floats
from rulebandit.core.jit import kernel
from rulebandit.core.learning import act, best, end_episode, learn
from rulebandit.core.rng import Rng
from rulebandit.learners.base import Factory
from rulebandit.learners.classic.larckdnf import LARCKDNF
from rulebandit.learners.classic.shared.wrapper import Wrapper
from rulebandit.tables.schema import Field


class Cascade(Wrapper):
    """Choose an action bit by bit: learner j sees the context and bits 0 to j - 1.

    All get the same reward. Cost grows with the number of bits, not of actions. Named actions
    are numbered, and the cascade spells the number in binary, lowest bit first.

    Parameters
    ----------
    learner : makes each member from the actions [0, 1] and a seed: a class, or such a function
        as `functools.partial(rb.IE, decay=0.01)`. Decay suits a member that keeps statistics,
        since its rewards change as the others learn.

    Examples
    --------
    >>> import rulebandit as rb
    >>> agent = Cascade(rb.Bits(2), seed=0)
    >>> run = rb.simulate(agent, rb.worlds.Copy(2), steps=2000, seed=0)
    >>> agent.best([False, True])
    (0, 1)

    References
    ----------
    Kaelbling (1994), Associative reinforcement learning: functions in k-DNF, section 7, names
    the method. The details are this project's own.
    """

    def __init__(
        self, actions: Iterable[Any], seed: int | None = None, *, learner: Factory = LARCKDNF
    ) -> None:
        super().__init__(actions, seed)
        bits = max(1, (len(self.actions) - 1).bit_length())
        self.recruit(learner, Named([0, 1]), bits)
        due, options = np.zeros(bits, np.bool_), np.zeros(2, np.bool_)
        self.state = CascadeState((), due, np.zeros(0), options, len(self.actions))
        self.widen([])

    def fields_of(self, member: int, fields: list[Field]) -> list[Field]:
        return [Field(f"action bit {j}", "boolean") for j in reversed(range(member))] + fields

    def resize(self, fields: list[Field]) -> None:
        self.reward_range = self._members[0].reward_range
        self.state = self.state._replace(seen=np.zeros(len(self._members) + len(fields)))


class CascadeState(NamedTuple):
    members: tuple[Any, ...]
    due: Flags  # (bits,)
    seen: Floats  # scratch: the bits, last first, then the context; each member reads a tail
    options: Flags  # (2,) scratch
    actions: int

    def act(self, x: Floats, allowed: Flags, rng: Rng) -> tuple[int, float]:
        action, probability = 0, 1.0
        for j in range(self.due.size):
            seen = self.seen[_show(self, j, x, action) :]
            options = self.options[: _limit(self, j, allowed, action)]
            bit, chance = act(self.members[j], seen, options, rng)
            action, probability = action | int(bit) << j, probability * chance
        return action, probability

    def best(self, x: Floats, allowed: Flags) -> int:
        action = 0
        for j in range(self.due.size):
            seen = self.seen[_show(self, j, x, action) :]
            options = self.options[: _limit(self, j, allowed, action)]
            action |= int(best(self.members[j], seen, options)) << j
        return action

    def learn(self, x: Floats, action: int, reward: float, rng: Rng) -> bool:
        due = False
        for j in range(self.due.size):
            seen = self.seen[_show(self, j, x, action) :]
            if learn(self.members[j], seen, action >> j & 1, reward, rng):
                self.due[j] = due = True
        return due

    def end_episode(self, rng: Rng) -> bool:
        due = False
        for j in range(self.due.size):
            if end_episode(self.members[j], rng):
                self.due[j] = due = True
        return due


@kernel
def _show(cascade: CascadeState, j: int, x: Floats, action: int) -> int:
    """Add what member j sees beyond member j - 1, and return where its view starts."""
    start = cascade.due.size - j
    if j > 0:
        cascade.seen[start] = action >> j - 1 & 1
    else:
        for slot in range(x.size):
            cascade.seen[start + slot] = x[slot]
    return start


@kernel
def _limit(cascade: CascadeState, j: int, allowed: Flags, so_far: int) -> int:
    """Flag the values of bit j that can still lead to an allowed action. Returns how many flags
    to pass on: none if both can."""
    for bit in range(2):
        first = so_far | bit << j
        cascade.options[bit] = allowed.size == 0 and first < cascade.actions
        for action in range(first, allowed.size, 2 << j):
            cascade.options[bit] |= allowed[action]
    return 0 if cascade.options[0] and cascade.options[1] else 2
