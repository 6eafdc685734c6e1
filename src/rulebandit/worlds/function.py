"""A world made of the user's own Python functions."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from rulebandit.core.actions import as_actions
from rulebandit.core.errors import InputError
from rulebandit.worlds.base import Outcome, Random, Round, World, world_random


class Function(World):
    """`context(random)` draws a context, and `reward(context, action, random)` pays for an action.

    `random` is a NumPy generator: draw from it, and a seed repeats the run. If the world knows
    `regret(context, action)`, the expected reward lost against the best action, runs report it.
    """

    def __init__(
        self,
        actions: Iterable[Any],
        context: Callable[[Random], Any],
        reward: Callable[[Any, Any, Random], float],
        regret: Callable[[Any, Any], float] | None = None,
    ) -> None:
        if not (callable(context) and callable(reward) and (regret is None or callable(regret))):
            raise InputError("context, reward and regret must be functions")
        self.actions = as_actions(actions)
        self.context, self.reward, self.regret = context, reward, regret

    def rounds(self, seed: int | None = None) -> Iterator[Round]:
        # Two streams, so that every learner meets the same contexts whatever it chooses.
        for_contexts, for_rewards = world_random(seed).spawn(2)

        def pay(context: Any, action: Any) -> Outcome:
            regret = self.regret(context, action) if self.regret else math.nan
            return Outcome(self.reward(context, action, for_rewards), regret)

        while True:
            context = self.context(for_contexts)
            yield Round(context, partial(pay, context))
