"""Counting and picking among the allowed actions."""

from rulebandit.core.arrays import Flags
from rulebandit.core.jit import kernel
from rulebandit.core.rng import Rng, below


@kernel
def count_allowed(allowed: Flags, actions: int) -> int:
    for a in range(allowed.size):
        actions -= int(not allowed[a])
    return actions


@kernel
def nth_allowed(allowed: Flags, n: int) -> int:
    """The allowed action that has n allowed ones before it."""
    action = 0
    while allowed.size and (n > 0 or not allowed[action]):
        n -= int(allowed[action])
        action += 1
    return action + n


@kernel
def any_allowed(allowed: Flags, actions: int, rng: Rng) -> tuple[int, float]:
    """An allowed action at random, with its probability."""
    options = count_allowed(allowed, actions)
    return nth_allowed(allowed, below(rng, options)), 1.0 / options
