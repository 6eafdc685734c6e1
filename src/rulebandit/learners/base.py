"""What users call on every learner: it checks and codes their input, then runs the state."""

import math
import threading
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np

from rulebandit.core import archive, learning, saving
from rulebandit.core.actions import (
    ANY_ACTION,
    CANDIDATES,
    REMOVED,
    Decision,
    Decisions,
    as_actions,
    as_list,
)
from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.core.errors import InputError
from rulebandit.core.jit import compiled, pinned
from rulebandit.core.rng import new_rng
from rulebandit.learners import choosing, storage
from rulebandit.learners.feedback import Feedback, check_counts, checked_weights, offered_flags
from rulebandit.learners.forking import renew_after_fork
from rulebandit.learners.storage import Stored
from rulebandit.tables.frames import aligned, as_table
from rulebandit.tables.pairs import PairSchema
from rulebandit.tables.schema import Field, Schema

MAX_REWARD = 1e100  # squares and their sums must stay finite
_CHUNK = 1 << 16  # signals wait for compiled code, so long loops come back for Ctrl-C


class Learner:
    """Chooses actions and learns from their rewards. One learner may be shared among threads.

    A subclass sets `state` (see `core.learning`), whose type then never changes, and fills in
    `widen` and `upkeep` if it needs them. All of its attributes are saved.
    """

    state: Any
    reward_range = (-MAX_REWARD, MAX_REWARD)
    takes_candidates = False  # if so, it fills in what `choosing.Chooser` needs

    # The attributes that the package's own learners give a stable form, in `_store_parts`.
    _stored_attributes = frozenset(["actions", "schema", "rng", "_given_seed", "_given_settings"])
    _offer_log: Any = None  # true while even unrestricted offers are to be noted
    _state_version = 1  # of what `_store_parts` puts in the checkpoint

    def __init__(self, actions: Iterable[Any] | None, seed: int | None = None) -> None:
        self.actions = as_actions(actions)
        if self.actions is CANDIDATES and not self.takes_candidates:
            name = type(self).__name__
            raise InputError(f"{name} needs a list of actions; RuleBandit can take candidates")
        self.schema = PairSchema() if self.actions is CANDIDATES else Schema()
        self.rng = new_rng(seed)
        self.lock = threading.RLock()
        self._given_seed = None if seed is None else int(seed)
        self._given_settings: dict[str, Any] = {}  # the constructor's other arguments
        renew_after_fork(self)

    def __init_subclass__(cls) -> None:
        saving.storable(cls)

    def widen(self, fields: list[Field]) -> None:
        """Make the state ready for contexts with these columns, or raise and change nothing."""

    def upkeep(self) -> None:
        """Do what the state asked for and cannot do in place, such as growing."""

    def act(
        self, context: Any, allowed: Iterable[Any] | None = None, candidates: Any = None
    ) -> Decision:
        """Choose an action for a context, from those `allowed` if they are given. A learner with
        no list of actions chooses among `candidates`: dicts of attributes, or a table."""
        with self.lock:
            if candidates is not None:
                return choosing.act(self._chooser(allowed), context, candidates)
            mask = ANY_ACTION if allowed is None else self.actions.mask(allowed)
            x = self.schema.encode(context, self.widen)
            action, probability = self._act(self.state, x, mask, self.rng)
            if allowed is not None or self._offer_log:
                self._note_offers(x, mask)
            return tuple.__new__(Decision, (self.actions[action], probability))

    def learn(
        self,
        context: Any,
        action: Any,
        reward: float,
        allowed: Iterable[Any] | None = None,
        candidates: Any = None,
    ) -> None:
        """Take in the reward that an action earned, at any time and in any order. Give what was
        `allowed`, or the `candidates`, only if it was not this learner that acted."""
        with self.lock:
            if candidates is not None or self.actions is CANDIDATES:
                choosing.learn(self._chooser(allowed), context, action, reward, candidates)
                return
            index, value = self.actions.index(action), self.check_reward(reward)
            if index == REMOVED:
                return
            mask = (
                None if allowed is None else offered_flags(self.actions, allowed, np.array([index]))
            )
            x = self.schema.encode(context, self.widen)
            if mask is not None:
                self._note_offers(x, mask.ravel())
            if self._learn(self.state, x, index, value, self.rng):
                self.upkeep()

    def end_episode(self) -> None:
        """Say that the last reward ended an episode. Only learners of delayed reward care."""
        with self.lock:
            if self._end_episode(self.state, self.rng):
                self.upkeep()

    def best(
        self, context: Any, allowed: Iterable[Any] | None = None, candidates: Any = None
    ) -> Any:
        """The greedy action. Draws no random number and changes nothing."""
        with self.lock:
            if candidates is not None:
                return choosing.best(self._chooser(allowed), context, candidates)
            rows = self.schema.encode(context)[None]
            return self.actions[self.best_rows(rows, self._mask(allowed))[0]]

    def act_many(
        self, table: Any, allowed: Iterable[Any] | None = None, candidates: Any = None
    ) -> Decisions:
        """`act` for each row of a table. `candidates` are one set for all, or a list of sets."""
        with self.lock:
            if candidates is not None:
                return choosing.act_many(self._chooser(allowed), table, candidates)
            mask = self._mask(allowed)
            rows = self.schema.encode_table(as_table(table), self.widen)
            actions, probabilities = np.empty(len(rows), np.int64), np.empty(len(rows))
            for part in _chunks(len(rows)):
                self._act_rows(
                    self.state, rows[part], mask, self.rng, actions[part], probabilities[part]
                )
            self._note_offers(rows, mask)
            return Decisions(self.actions.names(actions), probabilities)

    def learn_many(
        self,
        table: Any,
        actions: Any,
        rewards: Any,
        allowed: Any = None,
        *,
        candidates: Any = None,
        in_order: bool = False,
    ) -> None:
        """`learn` for each row of a table. If any row is refused, none is learned.

        `allowed` is one list of actions for all rows, or an array of flags: (rows, actions).
        RuleBandit shuffles a large table that it finds sorted, unless it is to go `in_order`.
        """
        with self.lock:
            feedback = self.code_feedback(table, actions, rewards, allowed, None, candidates)
            feedback = self._ordered(feedback, in_order)
            if feedback.sets:
                choosing.learn_among(self._chooser(allowed), feedback)
                return
            if allowed is not None:
                self._note_offers(feedback.rows, feedback.allowed)
            self.learn_rows(feedback.rows, feedback.actions, feedback.rewards)

    def best_many(
        self, table: Any, allowed: Iterable[Any] | None = None, candidates: Any = None
    ) -> Any:
        """`best` for each row of a table, as an array."""
        with self.lock:
            if candidates is not None:
                return choosing.best_many(self._chooser(allowed), table, candidates)
            rows = self.schema.encode_table(as_table(table))
            return self.actions.names(self.best_rows(rows, self._mask(allowed)))

    def save(self, path: saving.PathLike) -> None:
        """Write the learner to a file, whole or not at all. `rulebandit.load` continues from it."""
        with self.lock:
            archive.write(path, self._to_stored())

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
                self.state,
                self.schema.up_to_date(rows[part]),
                actions[part],
                rewards[part],
                self.rng,
            )
            start += taken
            if due:
                self.upkeep()

    def code_feedback(
        self,
        table: Any,
        actions: Any,
        rewards: Any,
        allowed: Any = None,
        weights: Any = None,
        candidates: Any = None,
    ) -> Feedback:
        """Check and code what `learn_many` takes, leaving out the rows of removed actions."""
        if candidates is not None or self.actions is CANDIDATES:
            chooser = self._chooser(allowed)
            return choosing.feedback(chooser, table, actions, rewards, candidates, weights)
        contexts = as_table(table)
        indices = self.actions.indices(aligned(table, actions, "actions"))
        values = self.check_rewards(aligned(table, rewards, "rewards"))
        check_counts(len(contexts), len(indices), len(values))
        offered = offered_flags(self.actions, aligned(table, allowed, "allowed"), indices)
        each = checked_weights(aligned(table, weights, "weights"), len(indices))
        if not (kept := indices != REMOVED).all():
            contexts, indices, values, each = (
                contexts.take(kept),
                indices[kept],
                values[kept],
                each[kept],
            )
            offered = offered[kept] if offered.ndim > 1 else offered
        rows = self.schema.encode_table(contexts, self.widen)
        return Feedback(rows, indices, values, offered, each)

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

    def _chooser(self, allowed: Any = None) -> Any:
        """Itself, for a call with candidates."""
        if self.actions is not CANDIDATES:
            cure = "make a RuleBandit with no actions, or use allowed="
            raise InputError(f"a learner with a list of actions takes no candidates; {cure}")
        if allowed is not None:
            self.actions.mask(allowed)  # which refuses
        return self

    def _mask(self, allowed: Iterable[Any] | None) -> Flags:
        return ANY_ACTION if allowed is None else self.actions.mask(allowed)

    def _ordered(self, feedback: Feedback, in_order: bool) -> Feedback:
        """A table's rows in the order in which to learn them."""
        return feedback

    def _note_offers(self, contexts: Floats, allowed: Flags) -> None:
        """Hear what was on offer in one coded context, or in many."""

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

    def _store_parts(self, stored: Stored) -> None:
        """Add what this class has learned to the parts of a file."""

    def _restore_parts(self, stored: Stored) -> None:
        """Check and take what `_store_parts` added, into a new learner that has its schema. A
        checkpoint of another version is left empty."""

    def _to_stored(self) -> Stored:
        stored = storage.opening(self)
        self._store_parts(stored)
        return stored

    @classmethod
    def _from_stored(cls, stored: Stored) -> Self:
        return storage.restored(cls, stored)  # type: ignore[no-any-return]

    def __getstate__(self) -> dict[str, Any]:
        def kept(name: str) -> bool:
            return name != "lock" and not isinstance(
                getattr(type(self), name, None), cached_property
            )

        return {name: value for name, value in vars(self).items() if kept(name)}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved, lock=threading.RLock())
        renew_after_fork(self)


Factory = Callable[[Any, int | None], Learner]  # from actions and a seed

_X, _ROWS, _INDICES = np.empty(0), np.empty((0, 0)), np.empty(0, np.int64)


def _chunks(rows: int) -> Iterable[slice]:
    return (slice(start, start + _CHUNK) for start in range(0, rows, _CHUNK))
