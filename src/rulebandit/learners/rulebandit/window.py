"""The latest rows, which searches read. Its size bounds the learner's time and memory."""

from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Array, Flags, Floats, Ints
from rulebandit.core.jit import kernel
from rulebandit.core.saving import storable


@storable
class Window(NamedTuple):
    """Oldest first, with room for the rows that may come before the next search."""

    rows: Floats  # (room, slots or more)
    actions: Ints
    rewards: Floats
    fits: Floats  # the reward that the terms expect, knowing the outcome
    forecasts: Floats  # the reward that the whole model expected beforehand
    leading: Flags  # whether it then thought the action the best
    filled: Ints  # (1,)

    def held(self, start: int = 0) -> "Window":
        """A view of the filled rows from `start` on."""
        end = int(self.filled[0])
        return Window._make([*(column[start:end] for column in self[:-1]), np.array([end - start])])

    def before(self, end: int) -> "Window":
        """A view of the oldest rows."""
        return self._replace(filled=np.array([end])).held()

    def last(self, size: int) -> "Window":
        """A view of so many of the latest rows, and of the room after them."""
        start = int(self.filled[0]) - size
        return Window._make([*(column[start:] for column in self[:-1]), np.array([size])])

    def taken(self, rows: Ints, more: int) -> "Window":
        """A copy of some rows, with room for `more`."""
        copy = [np.zeros((len(rows) + more, *c.shape[1:]), c.dtype) for c in self[:-1]]
        for old, new in zip(self, copy, strict=False):
            old.take(rows, 0, new[: len(rows)], "clip")
        return Window._make([*copy, np.array([len(rows)])])

    def unfit(self) -> None:
        """Set every expectation back to the mean reward."""
        self.fits[:] = self.forecasts[:] = self.rewards.mean()

    def with_room(self, more: int, slots: int = 0) -> "Window":
        """A copy that can take `more` rows, of at least so many `slots`."""
        held = self.held()
        size, width = held.rows.shape
        rows = np.zeros((size + more, max(width, slots)))
        rows[:size, :width], rows[:size, width:] = held.rows, np.nan
        return Window._make([rows, *(_longer(column, more) for column in held[1:-1]), held.filled])


def window_of(rows: Floats, actions: Ints, rewards: Floats) -> Window:
    """A full window of rows for which nothing was forecast."""
    size = len(rows)
    return Window(
        rows,
        actions,
        rewards,
        np.zeros(size),
        np.zeros(size),
        np.ones(size, np.bool_),
        np.array([size]),
    )


def empty_window() -> Window:
    return window_of(np.zeros((0, 0)), np.zeros(0, np.int64), np.zeros(0))


def _longer(column: Array, more: int) -> Array:
    return np.concatenate([column, np.zeros(more, column.dtype)])


@kernel
def append(
    window: Window, x: Floats, action: int, reward: float, fit: float, forecast: float, led: bool
) -> None:
    i = window.filled[0]
    for slot in range(x.size):
        window.rows[i, slot] = x[slot]
    for slot in range(x.size, window.rows.shape[1]):
        window.rows[i, slot] = np.nan
    window.actions[i], window.rewards[i] = action, reward
    window.fits[i], window.forecasts[i], window.leading[i] = fit, forecast, led
    window.filled[0] += 1
