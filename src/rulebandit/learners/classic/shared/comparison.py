"""How the reinforcement-comparison learners turn outputs into an action, and reward into error.

For two actions there is one output, as in the paper. More actions get an output each.
"""

import math

from rulebandit.core.arrays import Flags, Floats
from rulebandit.core.jit import kernel
from rulebandit.core.learning import permits
from rulebandit.core.rng import Rng, choose, uniform

STABLE = 1.5  # a linear predictor diverges once its rate times its input's squared length is 2
_PROBIT = 1.702  # logistic(1.702 y) is within 0.01 of the normal distribution function


def outputs_for(actions: int) -> int:
    return 1 if actions == 2 else actions


@kernel
def noisy_choice(
    y: Floats, actions: int, noise: float, allowed: Flags, rng: Rng
) -> tuple[int, float]:
    """Action 1 if y plus normal noise is positive; among more actions, a softmax as sharp."""
    if actions != 2:
        top = y[greedy_choice(y, actions, allowed)]
        for a in range(actions):
            y[a] = math.exp((y[a] - top) * _PROBIT / noise) if permits(allowed, a) else 0.0
        return choose(rng, y)
    if not (permits(allowed, 0) and permits(allowed, 1)):
        return int(permits(allowed, 1)), 1.0
    slip = 0.5 * math.erfc(abs(y[0]) / (noise * math.sqrt(2.0)))
    return (int(y[0] <= 0.0), slip) if uniform(rng) < slip else (int(y[0] > 0.0), 1.0 - slip)


@kernel
def greedy_choice(y: Floats, actions: int, allowed: Flags) -> int:
    if actions == 2:
        return int(permits(allowed, 1) and (y[0] > 0.0 or not permits(allowed, 0)))
    chosen = -1
    for a in range(actions):
        if permits(allowed, a) and (chosen < 0 or y[a] > y[chosen]):
            chosen = a
    return chosen


@kernel
def credit(action: int, actions: int) -> tuple[int, float]:
    """The output that answers for an action, and the paper's factor a - 1/2."""
    return (0, action - 0.5) if actions == 2 else (action, 0.5)


@kernel
def scaled(unit: Floats, reward: float) -> float:
    """The reward in units of the largest so far, or of 1: the rates suit rewards of that size."""
    unit[0] = max(unit[0], abs(reward))
    return float(reward / unit[0])
