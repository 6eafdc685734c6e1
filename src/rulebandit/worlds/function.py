"""A world made of the user's own Python functions."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from rulebandit.core.actions import CANDIDATES, as_actions
from rulebandit.core.errors import InputError
from rulebandit.tables.candidates import as_candidates, candidate_reader
from rulebandit.worlds.base import CandidateRound, Outcome, Random, Round, World, world_random


class Function(World):
    """`context(random)` draws a context, and `reward(context, action, random)` pays for an action.

    `random` is a NumPy generator: draw from it, and a seed repeats the run. If the world knows
    `regret(context, action)`, the expected reward lost against the best action, runs report it.

    In place of a list of `actions`, a function `(context, random)` may draw each round's
    candidates. An action is then one of them, and `regret` is also given them all.
    """

    def __init__(
        self,
        actions: Iterable[Any] | Callable[[Any, Random], Any],
        context: Callable[[Random], Any],
        reward: Callable[[Any, Any, Random], float],
        regret: Callable[..., float] | None = None,
    ) -> None:
        if not (callable(context) and callable(reward) and (regret is None or callable(regret))):
            raise InputError("context, reward and regret must be functions")
        if actions is None or actions is CANDIDATES:
            raise InputError("give a list of actions, or a function that draws candidates")
        self.candidates = None if np.iterable(actions) or not callable(actions) else actions
        self.actions = CANDIDATES if self.candidates else as_actions(actions)  # type: ignore[arg-type]
        self.context, self.reward, self.regret = context, reward, regret

    def rounds(self, seed: int | None = None) -> Iterator[Round | CandidateRound]:
        # Two streams, so that every learner meets the same contexts whatever it chooses.
        for_contexts, for_rewards = world_random(seed).spawn(2)

        def pay(context: Any, action: Any, *candidates: list[Any]) -> Outcome:
            regret = self.regret(context, action, *candidates) if self.regret else math.nan
            return Outcome(self.reward(context, action, for_rewards), regret)

        def pay_at(context: Any, candidates: list[Any], position: int) -> Outcome:
            return pay(context, candidates[position], candidates)

        while True:
            context = self.context(for_contexts)
            if self.candidates is None:
                yield Round(context, partial(pay, context))
            else:
                offered = _listed(self.candidates(context, for_contexts))
                yield CandidateRound(context, offered, partial(pay_at, context, offered))


def _listed(candidates: Any) -> list[Any]:
    """One set, checked, with the values that the user's functions expect."""
    return list(map(candidate_reader(candidates), range(len(as_candidates(candidates)))))
