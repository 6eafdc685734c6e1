"""The learner contract, as compiled code sees it.

A learner's logic is a NamedTuple, its *state*: arrays change in place and scalars are settings.
Its methods have the names and arguments of the functions below, and neither check nor allocate.
Loops and wrappers call these functions, so one piece of logic serves every interface.

`x` is a coded context (see `tables.schema`) and an action is its index. `allowed` has a flag for
each action, or is empty when every action is allowed.
"""

from typing import Any

from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.core.jit import generic, kernel, unpinned
from rulebandit.core.rng import Rng


@generic
def act(state: Any, x: Floats, allowed: Flags, rng: Rng) -> tuple[int, float]:
    """Choose an action; return it with the exact probability that it had of being chosen."""
    raise NotImplementedError


@generic
def best(state: Any, x: Floats, allowed: Flags) -> int:
    """The greedy action. Nothing that follows may depend on this call."""
    raise NotImplementedError


@generic
def learn(state: Any, x: Floats, action: int, reward: float, rng: Rng) -> bool:
    """Take in one reward. True asks for the learner's `upkeep`, which may replace the state."""
    raise NotImplementedError


@generic
def end_episode(state: Any, rng: Rng) -> bool:
    """Hear that the last step ended an episode; returns as `learn` does. Optional."""
    return False


@kernel
def permits(allowed: Flags, action: int) -> bool:
    return allowed.size == 0 or bool(allowed[action])


def act_rows(
    state: Any, rows: Floats, allowed: Flags, rng: Rng, actions: Ints, probabilities: Floats
) -> None:
    for i in range(len(rows)):
        actions[i], probabilities[i] = act(state, rows[i], allowed, rng)


def best_rows(state: Any, rows: Floats, allowed: Flags, actions: Ints) -> None:
    for i in range(len(rows)):
        actions[i] = best(state, rows[i], allowed)


def learn_rows(
    state: Any, rows: Floats, actions: Ints, rewards: Floats, rng: Rng
) -> tuple[int, bool]:
    """Learn until the rows end or upkeep is due; return how many were taken, and whether it is."""
    for i in range(len(rows)):
        if learn(state, rows[i], actions[i], rewards[i], rng):
            return i + 1, True
    return len(rows), False


def act_once(kind: Any, address: int, x: Floats, allowed: Flags, rng: Rng) -> tuple[int, float]:
    return act(unpinned(kind, address), x, allowed, rng)


def learn_once(kind: Any, address: int, x: Floats, action: int, reward: float, rng: Rng) -> bool:
    return learn(unpinned(kind, address), x, action, reward, rng)


def end_episode_once(kind: Any, address: int, rng: Rng) -> bool:
    return end_episode(unpinned(kind, address), rng)
