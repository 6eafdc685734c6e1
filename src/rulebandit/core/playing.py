"""The world contract as compiled code sees it, and the loop in which a learner meets a world.

A world's *state* covers a stretch of steps, numbered from 0, and has its chance events drawn
already. Like a learner's state it is a NamedTuple whose methods neither check nor allocate.
Uncompiled, the loop takes any pair of objects with these methods that agree on what a context and
an action are.
"""

from typing import Any

from rulebandit.core.arrays import Flags, Floats
from rulebandit.core.jit import generic
from rulebandit.core.learning import act, end_episode, learn
from rulebandit.core.rng import Rng


@generic
def observe(world: Any, step: int) -> None:
    """Put a step's coded context in the state's field `x`."""
    raise NotImplementedError


@generic
def pay(world: Any, step: int, action: int) -> tuple[float, float, bool]:
    """The reward, the expected reward lost against the best action, and whether an episode ends."""
    raise NotImplementedError


def play(
    learner: Any, world: Any, start: int, allowed: Flags, rng: Rng, outcomes: Floats
) -> tuple[int, bool]:
    """Take a step for each column of `outcomes`, and write there what `pay` returned.

    Stops early when upkeep is due. Returns how many steps were taken, and whether it is.
    """
    for i in range(outcomes.shape[1]):
        observe(world, start + i)
        action, _ = act(learner, world.x, allowed, rng)
        reward, regret, ended = pay(world, start + i, action)
        due = learn(learner, world.x, action, reward, rng)
        outcomes[0, i], outcomes[1, i], outcomes[2, i] = reward, regret, ended
        if ended:
            due |= end_episode(learner, rng)
        if due:
            return i + 1, True
    return outcomes.shape[1], False
