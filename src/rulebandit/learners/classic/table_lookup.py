"""Ackley and Littman's table-lookup reference algorithm."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from rulebandit.core.arrays import Array, Flags, Floats, Ints
from rulebandit.core.errors import real
from rulebandit.core.jit import kernel
from rulebandit.core.learning import permits
from rulebandit.core.rng import Rng
from rulebandit.core.shapes import check_range
from rulebandit.learners.classic.shared.allowed import any_allowed
from rulebandit.learners.classic.shared.base import BitLearner, with_rows
from rulebandit.learners.classic.shared.situations import (
    Situations,
    admit,
    find,
    key_of,
    needs_upkeep,
    new_situations,
)


class TableLookup(BitLearner):
    """Keep one action for each input, and move on to the next action whenever it fails.

    The yardstick of no generalisation, for rewards without noise. An input's random first
    entry is drawn when the input is met, so the table need not hold all 2^n of them.

    Parameters
    ----------
    success_above : a reward above this is a success, and any other a failure.

    Examples
    --------
    >>> import rulebandit as rb
    >>> agent = TableLookup(rb.Bits(3), seed=0)
    >>> run = rb.simulate(agent, rb.worlds.Copy(3), steps=500, seed=0)
    >>> agent.best([True, False, True])
    (1, 0, 1)

    References
    ----------
    Ackley and Littman (1989), Generalization and scaling in reinforcement learning, Figure 2.
    """

    lists_actions = False

    def __init__(
        self, actions: Iterable[Any], seed: int | None = None, *, success_above: float = 0.0
    ) -> None:
        super().__init__(actions, seed)
        self._given_settings = {"success_above": success_above}
        inputs = new_situations(self.rng, row_bytes=8)
        threshold = real("success_above", success_above)
        self.state = TableLookupState(
            inputs, np.zeros(inputs.rows, np.int64), len(self.actions), threshold
        )

    def grow(self, inputs: Situations) -> None:
        entries = with_rows(self.state.entries, inputs.rows)
        self.state = self.state._replace(inputs=inputs, entries=entries)

    def parameters(self) -> dict[str, Array]:
        return {"entries": self.state.entries}

    def check_parameters(self) -> None:
        check_range(self.state.entries, 0, len(self.actions), "model.entries")


class TableLookupState(NamedTuple):
    inputs: Situations
    entries: Ints  # (situations,) one more than the action, or 0 before any reward
    actions: int
    success_above: float

    def act(self, x: Floats, allowed: Flags, rng: Rng) -> tuple[int, float]:
        entry = self.entries[find(self.inputs, key_of(self.inputs, x))]
        if entry > 0:
            return _permitted(int(entry) - 1, self.actions, allowed), 1.0
        return any_allowed(allowed, self.actions, rng)

    def best(self, x: Floats, allowed: Flags) -> int:
        entry = self.entries[find(self.inputs, key_of(self.inputs, x))]
        return _permitted(max(int(entry) - 1, 0), self.actions, allowed)

    def learn(self, x: Floats, action: int, reward: float, rng: Rng) -> bool:
        kept = action if reward > self.success_above else _next(action, self.actions)
        self.entries[admit(self.inputs, key_of(self.inputs, x))] = kept + 1
        return needs_upkeep(self.inputs, x)


@kernel
def _permitted(action: int, actions: int, allowed: Flags) -> int:
    while not permits(allowed, action):
        action = _next(action, actions)
    return action


@kernel
def _next(action: int, actions: int) -> int:
    return action + 1 if action + 1 < actions else 0
