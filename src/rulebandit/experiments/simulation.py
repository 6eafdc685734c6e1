"""One learner in one world."""

import math
import operator
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulebandit.core.actions import ANY_ACTION, CANDIDATES, Decision, as_actions
from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.core.errors import InputError, whole
from rulebandit.core.jit import compiled
from rulebandit.core.playing import play
from rulebandit.core.rng import Rng
from rulebandit.experiments.learners import AnyLearner, check_fit, check_methods, runs_compiled
from rulebandit.learners.base import Learner
from rulebandit.worlds.base import World

MAX_BLOCKS = 20_000_000
_PAUSE = 0.05  # seconds; signals wait for compiled code, so it comes back this often for Ctrl-C
_STRETCH = 1 << 16
_NO_RNG: Rng = np.zeros(0, np.uint64)  # in single calls a learner draws from its own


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
    learner: AnyLearner,
    world: World,
    steps: int | None = None,
    seed: int | None = None,
    *,
    block: int = 1,
    progress: Callable[[int], object] | None = None,
) -> Run:
    """Let a learner, new or trained, act and learn in a world.

    The learner is any object with `act(context)` and `learn(context, action, reward)`; in a
    world with candidates, `act(context, candidates=...)` returns one of them.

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

    def __init__(self, learner: AnyLearner, world: World, seed: int | None = None) -> None:
        if not isinstance(world, World):
            given = f"{type(learner).__name__} and {type(world).__name__}"
            raise InputError(f"a simulation needs a learner and a world, not {given}")
        check_methods(learner)
        check_fit(learner, world)
        self._loop: _CompiledLoop | _PythonLoop
        if runs_compiled(learner, world):
            self._loop = _CompiledLoop(learner, world.states(learner, seed))  # type: ignore[arg-type, attr-defined]
        else:
            calls = _CandidateCalls if world.actions is CANDIDATES else _Calls
            self._loop = _PythonLoop(calls(learner, world), _Rounds(world.rounds(seed)))
        self.steps, self._stride = 0, 64

    def advance(self, most: int) -> Floats:
        """Take from 1 to `most` steps. Returns three rows: reward, regret, end of an episode."""
        outcomes, seconds = self._loop.take(min(most, self._stride))
        pace = outcomes.shape[1] / max(seconds, 1e-6)
        self._stride = max(1, min(int(pace * _PAUSE), 16 * self._stride, _STRETCH))
        self.steps += outcomes.shape[1]
        return outcomes


class _CompiledLoop:
    """`play`, compiled, for a learner's state and one state of the world after another."""

    def __init__(self, learner: Learner, states: Iterator[tuple[Any, int]]) -> None:
        self._learner, self._states = learner, states
        self._state: Any = None
        self._play: Any = None
        self._at = self._length = 0

    def take(self, most: int) -> tuple[Floats, float]:
        """The outcomes of up to so many steps, and the seconds spent in the loop itself."""
        learner = self._learner
        with learner.lock:
            if self._at == self._length:
                (self._state, self._length), self._at = next(self._states), 0
            outcomes = np.empty((3, min(most, self._length - self._at)))
            arguments = learner.state, self._state, self._at, ANY_ACTION, learner.rng, outcomes
            self._play = self._play or compiled(play, *arguments)
            began = time.perf_counter()
            taken, due = self._play(*arguments)
            seconds = time.perf_counter() - began
            self._at += taken
            if due:
                learner.upkeep()
        return outcomes[:, :taken], seconds


@dataclass
class _PythonLoop:
    """The same `play`, uncompiled, for single calls and the world's rounds."""

    learner: "_Calls"
    world: "_Rounds"

    def take(self, most: int) -> tuple[Floats, float]:
        outcomes, began = np.empty((3, most)), time.perf_counter()
        play(self.learner, self.world, 0, ANY_ACTION, _NO_RNG, outcomes)
        return outcomes, time.perf_counter() - began


@dataclass
class _Rounds:
    """A world's rounds, as the loop sees them. The whole round stands for its context."""

    rounds: Iterator[Any]

    def observe(self, step: int) -> None:
        try:
            self.x = next(self.rounds)
        except StopIteration:
            raise InputError("the world ran out of rounds; give it a `length`") from None

    def pay(self, step: int, action: Any) -> tuple[float, float, bool]:
        reward, regret, ended = self.x[-1](action)
        try:
            if math.isfinite(reward):
                return float(reward), regret, ended
        except (TypeError, ValueError, OverflowError):
            pass
        raise InputError(f"the reward must be a finite number, not {reward!r}")


class _Calls:
    """A learner's single calls, as the loop sees them."""

    def __init__(self, learner: AnyLearner, world: World) -> None:
        self._learner = learner
        self._actions = as_actions((learner if isinstance(learner, Learner) else world).actions)

    def act(self, situation: Any, allowed: Flags, rng: Rng) -> tuple[Any, float]:
        choice = self._learner.act(situation[0])
        try:
            index = self._actions.index(getattr(choice, "action", choice))
        except InputError as error:
            name = type(self._learner).__name__
            raise InputError(f"{name}.act must return an action or a Decision: {error}") from None
        return self._actions[index], math.nan  # the loop has no use for the probability

    def learn(self, situation: Any, action: Any, reward: float, rng: Rng) -> bool:
        self._learner.learn(situation[0], action, reward)
        return False

    def end_episode(self, rng: Rng) -> bool:
        if hasattr(self._learner, "end_episode"):
            self._learner.end_episode()
        return False


class _CandidateCalls(_Calls):
    """To the loop and the world, an action is the position of a candidate."""

    def act(self, situation: Any, allowed: Flags, rng: Rng) -> tuple[int, float]:
        context, candidates, _ = situation
        # A list of its own, which the learner may well sort.
        choice = self._learner.act(context, candidates=list(candidates))  # type: ignore[call-arg]
        chosen = choice.action if isinstance(choice, Decision) else choice
        for same in (operator.is_, operator.eq):  # equal candidates may earn different rewards
            for position, candidate in enumerate(candidates):
                if same(candidate, chosen) is True:
                    return position, math.nan
        name = type(self._learner).__name__
        raise InputError(f"{name}.act must return one of the candidates, not {chosen!r:.80}")

    def learn(self, situation: Any, action: int, reward: float, rng: Rng) -> bool:
        return super().learn(situation, situation[1][action], reward, rng)
