"""One learner in one world."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.core.errors import InputError, whole
from rulebandit.core.jit import compiled
from rulebandit.core.playing import play
from rulebandit.core.rng import Rng
from rulebandit.learners.base import ANY_ACTION, Learner
from rulebandit.worlds.base import CompiledWorld, Outcome, Round, World

MAX_BLOCKS = 20_000_000
_PAUSE = 0.05  # seconds; signals wait for compiled code, so it comes back this often for Ctrl-C
_STRETCH = 1 << 16


@dataclass(frozen=True, eq=False)
class Run:
    """What happened, in blocks of steps. Regret is NaN where a world does not know its best."""

    ends: Ints  # the steps taken by the end of each block
    rewards: Floats  # the mean per step in each block
    regrets: Floats  # likewise
    endings: Floats  # likewise, of episodes

    @property
    def steps(self) -> int:
        return int(self.ends[-1])

    @property
    def reward(self) -> float:
        """The mean per step."""
        return float(np.sum(self.rewards * self.sizes)) / self.steps

    @property
    def regret(self) -> float:
        """The expected reward lost against always choosing the best action, in total."""
        return float(np.sum(self.regrets * self.sizes))

    @property
    def episodes(self) -> int:
        """How many ended."""
        return round(float(np.sum(self.endings * self.sizes)))

    @property
    def sizes(self) -> Ints:
        return np.diff(self.ends, prepend=0)

    def __repr__(self) -> str:
        return f"Run(steps={self.steps}, reward={self.reward:.4f}, regret={self.regret:.1f})"


def simulate(
    learner: Learner,
    world: World,
    steps: int | None = None,
    seed: int | None = None,
    *,
    block: int = 1,
    progress: Callable[[int], object] | None = None,
) -> Run:
    """Let a learner, new or trained, act and learn in a world.

    A run lasts `steps`, or the world's usual number, unless the world runs out first. `seed` is
    the world's; the learner draws from its own. Results are kept as means over `block` steps, so
    a long run need not fill memory. `progress` is told the steps taken so far, now and then.
    """
    simulation = Simulation(learner, world, seed)
    steps = world.run_length(steps)
    blocks = -(-steps // whole("block", block, 1))
    if blocks > MAX_BLOCKS:
        raise InputError(f"at most {MAX_BLOCKS:,} blocks can be kept; give a larger block")
    sums = np.zeros((3, blocks))
    while (start := simulation.steps) < steps:
        outcomes = simulation.advance(steps - start)
        cuts = np.arange(-(start % block), outcomes.shape[1], block).clip(0)
        kept = sums[:, start // block :][:, : len(cuts)]
        kept += np.add.reduceat(outcomes, cuts, axis=1) if block > 1 else outcomes
        if progress:
            progress(simulation.steps)
    ends = np.minimum(np.arange(1, blocks + 1) * block, steps)
    sums /= np.diff(ends, prepend=0)
    return Run(ends, *sums)


class Simulation:
    """A run in progress, which can be taken forward a little at a time."""

    def __init__(self, learner: Learner, world: World, seed: int | None = None) -> None:
        if not isinstance(learner, Learner) or not isinstance(world, World):
            given = f"{type(learner).__name__} and {type(world).__name__}"
            raise InputError(f"a simulation needs a learner and a world, not {given}")
        ours, theirs = learner.actions, world.actions
        if ours != theirs and (len(ours) != len(theirs) or any(a not in theirs for a in ours)):
            raise InputError(f"the learner's actions are {ours}, but the world's are {theirs}")
        self.learner, self.steps = learner, 0
        self._states = (
            world.states(learner, seed)
            if isinstance(world, CompiledWorld)
            else _stepped(world.rounds(seed))
        )
        self._state: Any = None
        self._play: Any = None
        self._at = self._length = 0
        self._stride = 64

    def advance(self, most: int) -> Floats:
        """Take from 1 to `most` steps. Returns three rows: reward, regret, end of an episode."""
        learner = self.learner
        with learner.lock:
            if self._at == self._length:
                (self._state, self._length), self._at = next(self._states), 0
            outcomes = np.empty((3, min(most, self._stride, self._length - self._at)))
            in_python = isinstance(self._state, _Rounds)
            player = _Calls(learner) if in_python else learner.state
            arguments = player, self._state, self._at, ANY_ACTION, learner.rng, outcomes
            self._play = self._play or (play if in_python else compiled(play, *arguments))
            began = time.perf_counter()
            taken, due = self._play(*arguments)
            pace = taken / max(time.perf_counter() - began, 1e-6)
            self._stride = max(1, min(int(pace * _PAUSE), 16 * self._stride, _STRETCH))
            self._at += taken
            self.steps += taken
            if due:
                learner.upkeep()
        return outcomes[:, :taken]


def _stepped(rounds: Iterator[Round]) -> Iterator[tuple[Any, int]]:
    while True:
        yield _Rounds(rounds), _STRETCH


@dataclass
class _Rounds:
    """A world written in Python, as the loop sees it."""

    rounds: Iterator[Round]

    def observe(self, step: int) -> None:
        try:
            self.x, self._pay = next(self.rounds)
        except StopIteration:
            raise InputError("the world ran out of rounds; give it a `length`") from None

    def pay(self, step: int, action: Any) -> Outcome:
        return self._pay(action)


@dataclass
class _Calls:
    """A learner's checked single calls, as the loop sees them."""

    learner: Learner

    def act(self, context: Any, allowed: Flags, rng: Rng) -> tuple[Any, float]:
        return self.learner.act(context)

    def learn(self, context: Any, action: Any, reward: float, rng: Rng) -> bool:
        self.learner.learn(context, action, reward)
        return False

    def end_episode(self, rng: Rng) -> bool:
        self.learner.end_episode()
        return False
