"""What users call on every learner: it checks and codes their input, then runs the state."""

import math
import threading
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np

from rulebandit.core import learning, saving
from rulebandit.core.actions import Decision, Decisions, as_actions, as_list
from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.core.errors import InputError
from rulebandit.core.jit import compiled, pinned
from rulebandit.core.rng import new_rng
from rulebandit.tables.frames import as_table
from rulebandit.tables.schema import Field, Schema

ANY_ACTION: Flags = np.zeros(0, np.bool_)
MAX_REWARD = 1e100  # squares and their sums must stay finite
_CHUNK = 1 << 16  # signals wait for compiled code, so long loops come back for Ctrl-C


class Learner:
    """Chooses actions and learns from their rewards. One learner may be shared among threads.

    A subclass sets `state` (see `core.learning`), whose type then never changes, and fills in
    `widen` and `upkeep` if it needs them. All of its attributes are saved.
    """

    state: Any
    reward_range = (-MAX_REWARD, MAX_REWARD)

    def __init__(self, actions: Iterable[Any], seed: int | None = None) -> None:
        self.actions = as_actions(actions)
        self.schema = Schema()
        self.rng = new_rng(seed)
        self.lock = threading.RLock()

    def __init_subclass__(cls) -> None:
        saving.storable(cls)

    def widen(self, fields: list[Field]) -> None:
        """Make the state ready for contexts with these columns, or raise and change nothing."""

    def upkeep(self) -> None:
        """Do what the state asked for and cannot do in place, such as growing."""

    def act(self, context: Any, allowed: Iterable[Any] | None = None) -> Decision:
        """Choose an action for a context, from those `allowed` if they are given."""
        with self.lock:
            mask = ANY_ACTION if allowed is None else self.actions.mask(allowed)
            x = self.schema.encode(context, self.widen)
            action, probability = self._act(self.state, x, mask, self.rng)
            return tuple.__new__(Decision, (self.actions[action], probability))

    def learn(self, context: Any, action: Any, reward: float) -> None:
        """Take in the reward that an action earned, at any time and in any order."""
        with self.lock:
            index, value = self.actions.index(action), self.check_reward(reward)
            x = self.schema.encode(context, self.widen)
            if self._learn(self.state, x, index, value, self.rng):
                self.upkeep()

    def end_episode(self) -> None:
        """Say that the last reward ended an episode. Only learners of delayed reward care."""
        with self.lock:
            if self._end_episode(self.state, self.rng):
                self.upkeep()

    def best(self, context: Any, allowed: Iterable[Any] | None = None) -> Any:
        """The greedy action. Draws no random number and changes nothing."""
        with self.lock:
            rows = self.schema.encode(context)[None]
            return self.actions[self.best_rows(rows, self._mask(allowed))[0]]

    def act_many(self, table: Any, allowed: Iterable[Any] | None = None) -> Decisions:
        """`act` for each row of a table."""
        with self.lock:
            mask = self._mask(allowed)
            rows = self.schema.encode_table(as_table(table), self.widen)
            actions, probabilities = np.empty(len(rows), np.int64), np.empty(len(rows))
            for part in _chunks(len(rows)):
                self._act_rows(
                    self.state, rows[part], mask, self.rng, actions[part], probabilities[part]
                )
            return Decisions(self.actions.names(actions), probabilities)

    def learn_many(self, table: Any, actions: Any, rewards: Any) -> None:
        """`learn` for each row of a table. If any row is refused, none is learned."""
        with self.lock:
            self.learn_rows(*self.code_feedback(table, actions, rewards))

    def best_many(self, table: Any, allowed: Iterable[Any] | None = None) -> Any:
        """`best` for each row of a table, as an array."""
        with self.lock:
            rows = self.schema.encode_table(as_table(table))
            return self.actions.names(self.best_rows(rows, self._mask(allowed)))

    def save(self, path: saving.PathLike) -> None:
        """Write the learner to a file, whole or not at all. `rulebandit.load` continues from it."""
        with self.lock:
            saving.write(path, self)

    def best_rows(self, rows: Floats, allowed: Flags = ANY_ACTION) -> Ints:
        """`best` for rows that `schema` has coded, as indices."""
        actions = np.empty(len(rows), np.int64)
        for part in _chunks(len(rows)):
            self._best_rows(self.state, rows[part], allowed, actions[part])
        return actions

    def learn_rows(self, rows: Floats, actions: Ints, rewards: Floats) -> None:
        """`learn` for rows that `schema` has coded, with checked indices and rewards."""
        start = 0
        while start < len(rows):
            part = slice(start, start + _CHUNK)
            taken, due = self._learn_rows(
                self.state, rows[part], actions[part], rewards[part], self.rng
            )
            start += taken
            if due:
                self.upkeep()

    def code_feedback(self, table: Any, actions: Any, rewards: Any) -> tuple[Floats, Ints, Floats]:
        """Check and code what `learn_many` takes."""
        contexts = as_table(table)
        indices, values = self.actions.indices(actions), self.check_rewards(rewards)
        if not len(contexts) == len(indices) == len(values):
            raise InputError(
                f"{len(contexts)} rows, {len(indices)} actions and {len(values)} rewards: "
                "give one action and one reward per row"
            )
        return self.schema.encode_table(contexts, self.widen), indices, values

    def check_reward(self, reward: Any) -> float:
        low, high = self.reward_range
        try:
            if low <= reward <= high:
                return float(reward)
            finite = math.isfinite(reward)
        except (TypeError, ValueError, ArithmeticError):
            finite = False
        need = (
            f"from {low:g} to {high:g} for {type(self).__name__}" if finite else "a finite number"
        )
        raise InputError(f"the reward must be {need}, not {reward!r}")

    def check_rewards(self, rewards: Any) -> Floats:
        given = rewards if hasattr(rewards, "__array__") else as_list("rewards", rewards)
        try:
            values = np.asarray(given)
        except ValueError:  # lists of unequal lengths, which are refused below
            values = np.zeros((0, 0))
        if values.ndim != 1 or values.dtype.kind not in "biuf":
            return np.array([self.check_reward(r) for r in as_list("rewards", given)], np.float64)
        low, high = self.reward_range
        values = np.array(values, np.float64)
        for refused in values[~((values >= low) & (values <= high))][:1].tolist():
            self.check_reward(refused)
        return values

    def _mask(self, allowed: Iterable[Any] | None) -> Flags:
        return ANY_ACTION if allowed is None else self.actions.mask(allowed)

    @cached_property
    def _act(self) -> Any:
        return pinned(learning.act_once, self.state, _X, ANY_ACTION, self.rng)

    @cached_property
    def _learn(self) -> Any:
        return pinned(learning.learn_once, self.state, _X, 0, 0.0, self.rng)

    @cached_property
    def _end_episode(self) -> Any:
        return pinned(learning.end_episode_once, self.state, self.rng)

    @cached_property
    def _act_rows(self) -> Any:
        return compiled(learning.act_rows, self.state, _ROWS, ANY_ACTION, self.rng, _INDICES, _X)

    @cached_property
    def _best_rows(self) -> Any:
        return compiled(learning.best_rows, self.state, _ROWS, ANY_ACTION, _INDICES)

    @cached_property
    def _learn_rows(self) -> Any:
        return compiled(learning.learn_rows, self.state, _ROWS, _INDICES, _X, self.rng)

    def __getstate__(self) -> dict[str, Any]:
        def kept(name: str) -> bool:
            return name != "lock" and not isinstance(
                getattr(type(self), name, None), cached_property
            )

        return {name: value for name, value in vars(self).items() if kept(name)}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved, lock=threading.RLock())


Factory = Callable[[Any, int | None], Learner]  # from actions and a seed

_X, _ROWS, _INDICES = np.empty(0), np.empty((0, 0)), np.empty(0, np.int64)


def _chunks(rows: int) -> Iterable[slice]:
    return (slice(start, start + _CHUNK) for start in range(0, rows, _CHUNK))
