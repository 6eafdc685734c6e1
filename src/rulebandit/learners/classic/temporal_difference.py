"""Sutton's temporal-difference method, as a module in front of any learner."""

import math
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rulebandit.core.arrays import Array, Flags, Floats, Ints
from rulebandit.core.errors import InputError, real
from rulebandit.core.jit import routine
from rulebandit.core.learning import act, best, learn
from rulebandit.core.rng import Rng
from rulebandit.core.shapes import check_range
from rulebandit.learners.base import Factory
from rulebandit.learners.classic.ie import IE
from rulebandit.learners.classic.shared.base import BitLearner, with_rows
from rulebandit.learners.classic.shared.situations import (
    Situations,
    admit,
    key_of,
    needs_upkeep,
    new_situations,
)
from rulebandit.learners.classic.shared.wrapper import Wrapper
from rulebandit.tables.schema import Field

_NONE = -1
_FORGETFUL_IE = partial(IE, statistics="normal", decay=0.003)


class TemporalDifference(Wrapper, BitLearner):
    """Turn rewards that come many steps late into an immediate signal for another learner.

    It keeps a value V for each distinct input: the discounted reward to come. Once it has seen
    where a step led, it teaches the learner inside with `reward + discount * V(next) - V(this)`.
    So call `learn` for the steps in the order in which they happened, and `end_episode` after
    the last step of each episode.

    Parameters
    ----------
    learner : makes the learner inside from the actions and a seed. The signal drifts as V is
        learned, so the default is IE with normal statistics that decay.
    discount : the worth of a reward one step later.
    rate : how far each step moves V.

    Examples
    --------
    >>> import rulebandit as rb
    >>> corridor = rb.worlds.Corridor(6)
    >>> agent = TemporalDifference(corridor.actions, seed=0)
    >>> run = rb.simulate(agent, corridor, steps=3000, seed=0)
    >>> {agent.best({"cell": cell}) for cell in "01234"}
    {'right'}

    References
    ----------
    Kaelbling (1994), Associative reinforcement learning: functions in k-DNF, section 7, names
    the method. The details are this project's own. Taking away V(this) changes no action's rank,
    and lets learners that know only success and failure use the signal.
    """

    lists_actions = False

    def __init__(
        self,
        actions: Iterable[Any],
        seed: int | None = None,
        *,
        learner: Factory = _FORGETFUL_IE,
        discount: float = 0.99,
        rate: float = 0.03,
    ) -> None:
        super().__init__(actions, seed)
        self._given_settings = {"discount": discount, "rate": rate}
        self.recruit(learner, self.actions, 1)
        if self._members[0].reward_range[0] >= 0:
            raise InputError("learner must take negative rewards; Bernoulli statistics do not")
        inputs = new_situations(self.rng, row_bytes=8)
        self.state = TemporalDifferenceState(
            members=(self._members[0].state,),
            due=np.zeros(1, np.bool_),
            inputs=inputs,
            survey_due=np.zeros(1, np.bool_),
            values=np.zeros(inputs.rows),
            last_x=np.zeros(0),
            last=np.full(2, _NONE),
            last_reward=np.zeros(1),
            discount=real("discount", discount, 0, 1),
            rate=real("rate", rate, 0, 1, strict=True),
        )

    def grow(self, inputs: Situations) -> None:
        values = with_rows(self.state.values, inputs.rows)
        self.state = self.state._replace(inputs=inputs, values=values)

    def widen(self, fields: list[Field]) -> None:
        Wrapper.widen(self, fields)
        BitLearner.widen(self, fields)

    def resize(self, fields: list[Field]) -> None:
        missing = [math.nan] * (len(fields) - self.state.last_x.size)
        self.state = self.state._replace(last_x=np.append(self.state.last_x, missing))

    def upkeep(self) -> None:
        Wrapper.upkeep(self)
        if self.state.survey_due[0]:
            self.state.survey_due[0] = False
            BitLearner.upkeep(self)

    def parameters(self) -> dict[str, Array]:
        state = self.state
        return {
            "values": state.values,
            "last context": state.last_x,
            "last situation": state.last[:1],
            "last action": state.last[1:],
            "last reward": state.last_reward,
            "survey due": state.survey_due,
        }

    def check_parameters(self) -> None:
        situation, action = np.split(self.state.last, 2)
        check_range(situation, _NONE, self.state.inputs.rows - 1, "model.last situation")
        check_range(action, min(situation[0], 0), len(self.actions) - 1, "model.last action")


class TemporalDifferenceState(NamedTuple):
    members: tuple[Any]
    due: Flags  # (1,)
    inputs: Situations
    survey_due: Flags  # (1,)
    values: Floats  # (situations,)
    last_x: Floats  # (slots,) of the step that waits to see where it led
    last: Ints  # its situation, or -1 if no step waits, and its action
    last_reward: Floats  # (1,)
    discount: float
    rate: float

    def act(self, x: Floats, allowed: Flags, rng: Rng) -> tuple[int, float]:
        return act(self.members[0], x, allowed, rng)

    def best(self, x: Floats, allowed: Flags) -> int:
        return best(self.members[0], x, allowed)

    def learn(self, x: Floats, action: int, reward: float, rng: Rng) -> bool:
        situation = admit(self.inputs, key_of(self.inputs, x))
        _settle(self, self.values[situation], rng)
        for slot in range(x.size):
            self.last_x[slot] = x[slot]
        self.last[0], self.last[1], self.last_reward[0] = situation, action, reward
        self.survey_due[0] |= needs_upkeep(self.inputs, x)
        return bool(self.due[0] or self.survey_due[0])

    def end_episode(self, rng: Rng) -> bool:
        _settle(self, 0.0, rng)
        return bool(self.due[0])


@routine
def _settle(state: TemporalDifferenceState, next_value: float, rng: Rng) -> None:
    situation, action = state.last[0], int(state.last[1])
    if situation != _NONE:
        error = float(state.last_reward[0] + state.discount * next_value - state.values[situation])
        state.values[situation] += state.rate * error
        state.due[0] |= learn(state.members[0], state.last_x, action, error, rng)
        state.last[0] = _NONE
