"""The rows that a refit reads. The buffer's size bounds the learner's time and memory."""

from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Array, Flags, Floats, Ints
from rulebandit.core.jit import kernel
from rulebandit.learners.rulebandit.model.link import Link, scaled


class Rows(NamedTuple):
    """Oldest first."""

    contexts: Floats  # (rows, slots or more)
    actions: Ints
    rewards: Floats
    steps: Ints  # how many rewards had been learned before
    weights: Floats  # 1, but for the rows of a weighted log
    fits: Floats  # the reward that the rules expect, knowing the outcome
    forecasts: Floats  # the reward that the whole model expected beforehand
    greedy: Flags  # whether it then thought the action the best

    @property
    def size(self) -> int:
        return len(self.actions)

    def take(self, which: slice | Array) -> "Rows":
        """A view of a slice, or a copy of the rows at some indices."""
        return Rows._make([column[which] for column in self])

    def reset_fits(self) -> None:
        """Set every expectation back to the mean reward."""
        self.fits[:] = self.forecasts[:] = self.rewards.mean()

    def errors(self, link: Link, expected: Floats) -> Floats:
        """y - p, where `expected` is the `fits` or the `forecasts`."""
        return np.asarray(scaled(link, self.rewards) - scaled(link, expected))


def new_rows(
    contexts: Floats, actions: Ints, rewards: Floats, steps: Ints, weights: Floats
) -> Rows:
    """Rows for which nothing was forecast."""
    size = len(actions)
    fits, forecasts = np.zeros((2, size))
    return Rows(
        contexts, actions, rewards, steps, weights, fits, forecasts, np.ones(size, np.bool_)
    )


class ReplayBuffer(NamedTuple):
    """Rows, and room for those that may come before the next refit."""

    room: Rows
    filled: Ints  # (1,)
    forgotten: int  # how many rows have left

    @property
    def rows(self) -> Rows:
        return self.room.take(slice(self.filled[0]))

    @property
    def steps(self) -> int:
        return self.forgotten + int(self.filled[0])

    @property
    def slots(self) -> int:
        return int(self.room.contexts.shape[1])

    def with_room(self, more: int, slots: int = 0) -> "ReplayBuffer":
        """A copy that can take `more` rows, of at least so many `slots`."""
        return self._replace(room=_roomy(self.rows, more, slots), filled=self.filled.copy())

    def without(self, oldest: int) -> "ReplayBuffer":
        """A view that lacks so many of the oldest rows."""
        room = self.room.take(slice(oldest, None))
        return ReplayBuffer(room, self.filled - oldest, self.forgotten + oldest)

    def sparing(self, spared: Ints, oldest: int, more: int) -> "ReplayBuffer":
        """A copy that lacks the `oldest` rows but for those `spared`, and can take `more`."""
        kept = np.concatenate([spared, np.arange(oldest, self.filled[0])])
        room = _zeros(self.room, len(kept) + more, self.slots)
        for old, new in zip(self.room, room, strict=True):
            old.take(kept, 0, new[: len(kept)], "clip")
        return ReplayBuffer(room, np.array([len(kept)]), self.steps - len(kept))


def buffer_of(rows: Rows, more: int, slots: int = 0) -> ReplayBuffer:
    """A buffer with a copy of all the rows learned so far, and room for `more`."""
    return ReplayBuffer(_roomy(rows, more, slots), np.array([rows.size]), 0)


def _roomy(rows: Rows, more: int, slots: int) -> Rows:
    size, width = rows.contexts.shape
    room = _zeros(rows, size + more, max(width, slots))
    room.contexts[:size, :width] = rows.contexts
    room.contexts[:size, width:] = np.nan
    for old, new in zip(rows[1:], room[1:], strict=True):
        new[:size] = old
    return room


def _zeros(like: Rows, size: int, slots: int) -> Rows:
    others = (np.zeros((size, *column.shape[1:]), column.dtype) for column in like[1:])
    return Rows._make([np.zeros((size, slots)), *others])


@kernel
def append(
    buffer: ReplayBuffer,
    x: Floats,
    action: int,
    reward: float,
    fit: float,
    forecast: float,
    greedy: bool,
) -> None:
    i, room = buffer.filled[0], buffer.room
    for slot in range(x.size):
        room.contexts[i, slot] = x[slot]
    for slot in range(x.size, room.contexts.shape[1]):
        room.contexts[i, slot] = np.nan
    room.actions[i], room.rewards[i], room.steps[i] = action, reward, buffer.forgotten + i
    room.weights[i] = 1.0
    room.fits[i], room.forecasts[i], room.greedy[i] = fit, forecast, greedy
    buffer.filled[0] += 1
