"""What every world offers: its actions, and round after round in which to choose among them."""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rulebandit.core.actions import Actions
from rulebandit.core.errors import whole
from rulebandit.core.rng import new_rng

if TYPE_CHECKING:
    from rulebandit.learners.base import Learner

Random = np.random.Generator
MAX_STEPS = 10**15
_WORLD_STREAM = 1_000  # apart from a learner's streams, so that both may be given one seed


class Outcome(NamedTuple):
    reward: float
    regret: float = math.nan  # expected reward lost against the best action, if that is known
    ended: bool = False  # whether this was the last step of an episode


class Round(NamedTuple):
    """A plain context, and a function from the action chosen in it to the `Outcome`."""

    context: Any
    pay: Callable[[Any], Outcome]


class CandidateRound(NamedTuple):
    """A context with its candidates as dicts. `pay` takes the position of the chosen one."""

    context: Any
    candidates: list[Any]
    pay: Callable[[int], Outcome]


class World:
    """A task. It holds no progress, so one world serves any number of runs.

    A subclass sets `actions` and writes `rounds`. Where each round has its own candidates,
    `actions` is `CANDIDATES` and the rounds are `CandidateRound`s.
    """

    actions: Actions
    steps = 10_000  # the length of a run, unless the caller gives one
    length: float = math.inf  # the most steps that a run can have

    def rounds(self, seed: int | None = None) -> Iterator[Round | CandidateRound]:
        """The rounds of one run, for playing by single calls."""
        raise NotImplementedError

    def run_length(self, steps: int | None = None) -> int:
        """How many steps a run has, if so many are asked for."""
        wanted = self.steps if steps is None else whole("steps", steps, 1, MAX_STEPS)
        return int(min(wanted, self.length))


class CompiledWorld(World):
    """A world that can draw its rounds in advance, so that the loop over them runs compiled."""

    def states(self, learner: "Learner", seed: int | None) -> Iterator[tuple[Any, int]]:
        """The same rounds as `core.playing` states coded for a learner, each with its length."""
        raise NotImplementedError


def world_random(seed: int | None) -> Random:
    return np.random.default_rng(new_rng(seed, _WORLD_STREAM))


def stretches(width: int) -> Iterator[int]:
    """How many steps of `width` numbers to draw at a time: few at first, as most runs are short.

    The sizes do not depend on the length of a run, so a longer run starts as a shorter one did.
    """
    most = max(1, (1 << 18) // width)
    size = min(3_000, most)
    while True:
        yield size
        size = min(2 * size, most)
