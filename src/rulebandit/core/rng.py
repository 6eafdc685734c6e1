"""SplitMix64 held in a one-element array: cheap to pass into compiled code, and easy to save."""

import math
import warnings

import numpy as np

from rulebandit.core.arrays import Floats, Words
from rulebandit.core.errors import whole
from rulebandit.core.jit import kernel

Rng = Words
NO_RNG: Rng = np.zeros(0, np.uint64)  # for a call that is to draw nothing

# With the JIT off, NumPy warns of the wrap-around that the generator relies on.
warnings.filterwarnings("ignore", "overflow", RuntimeWarning, __name__)


def new_rng(seed: int | None, stream: int = 0) -> Rng:
    """A generator; streams of one seed are independent, and no seed means a fresh one."""
    entropy = None if seed is None else whole("seed", seed)
    seeds = np.random.SeedSequence(entropy, spawn_key=[stream])
    return np.asarray(seeds.generate_state(1, np.uint64), np.uint64)


@kernel
def random_word(rng: Rng) -> np.uint64:
    rng[0] += np.uint64(0x9E3779B97F4A7C15)
    z = rng[0]
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.uint64(z ^ (z >> np.uint64(31)))


@kernel
def uniform(rng: Rng) -> float:
    """A draw from [0, 1)."""
    return float(random_word(rng) >> np.uint64(11)) * 2.0**-53


@kernel
def below(rng: Rng, n: int) -> int:
    """A draw from 0 to n - 1."""
    return int(uniform(rng) * n)


@kernel
def normal(rng: Rng) -> float:
    return math.sqrt(-2.0 * math.log(1.0 - uniform(rng))) * math.cos(2.0 * math.pi * uniform(rng))


@kernel
def choose(rng: Rng, weights: Floats) -> tuple[int, float]:
    """Draw an index in proportion to its weight; return it with its probability."""
    total = 0.0
    for i in range(weights.size):
        total += weights[i]
    left, chosen = uniform(rng) * total, 0
    for i in range(weights.size):
        if weights[i] > 0.0:
            chosen = i
            left -= weights[i]
            if left < 0.0:
                break
    return chosen, weights[chosen] / total
