"""An attribute that the reward is in proportion to, such as a price that is paid if it sells.

    E[reward] = a * E[reward / a]

This holds for any positive attribute a, as it does for the exposure of a rate model (McCullagh and
Nelder 1989), so a wrong choice costs only time. With the right one the model learns a
chance of success, which is simpler and less noisy than the reward. The buffer then holds rewards
per unit. A candidate whose attribute is missing or negative counts as having a typical one.

Our own heuristic: an attribute is taken once dividing by it leaves a small part of the variance of
the logarithms of the rewards that are not 0, provided that many are 0.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Ints
from rulebandit.core.jit import entry, kernel
from rulebandit.core.shapes import Positive, Shape
from rulebandit.learners.rulebandit import config

_LEAST, _MOST = 1e-30, 1e30  # so that neither a reward per unit nor its square overflows
_BITS = 2.0**40


class Exposure(NamedTuple):
    slots: Annotated[Ints, Shape("exposures", below="slots")] = np.zeros(0, np.int64)  # 0 or 1
    typical: Positive = 1.0


NO_EXPOSURE = Exposure()


def fit_exposure(old: Exposure, slots: list[int], pairs: Floats, rewards: Floats) -> Exposure:
    """The `old` one, unless another of these slots, or none, suits the whole rewards far better."""
    paid = np.flatnonzero(rewards)[-config.EXPOSURE_ROWS :]
    if len(paid) < config.MIN_EXPOSURE_ROWS:
        return old
    if np.mean(rewards == 0) < config.MIN_UNPAID:
        return NO_EXPOSURE
    cells, logs = pairs[paid][:, slots], np.log(np.abs(rewards[paid]))
    usable = (cells > _LEAST) & (cells < _MOST)
    best, least = old, config.EXPOSURE_GAIN * np.var(logs - np.log(units(old, pairs[paid]))) - 1e-9
    rivals = [NO_EXPOSURE] + [
        Exposure(np.array([slots[j]]), float(np.median(cells[usable[:, j], j])))
        for j in np.flatnonzero(usable.mean(0) > 0.5)
    ]
    for rival in rivals:
        if (variance := np.var(logs - np.log(units(rival, pairs[paid])))) < least:
            best, least = rival, variance
    return best


def units(exposure: Exposure, pairs: Floats) -> Floats:
    """`unit` for many pairs."""
    return _each(exposure, pairs, np.ones(len(pairs)))[0]


def per_units(exposure: Exposure, pairs: Floats, rewards: Floats) -> Floats:
    """`per_unit` for many pairs."""
    return _each(exposure, pairs, rewards)[1]


def _each(exposure: Exposure, pairs: Floats, rewards: Floats) -> tuple[Floats, Floats]:
    each, rates = np.ones(len(pairs)), rewards.copy()
    if exposure.slots.size:
        _fill(exposure, np.ascontiguousarray(pairs), each, rates)
    return each, rates


@entry
def _fill(exposure: Exposure, pairs: Floats, each: Floats, rates: Floats) -> None:
    for i in range(len(pairs)):
        each[i], rates[i] = unit(exposure, pairs[i]), per_unit(exposure, pairs[i], rates[i])


@kernel
def unit(exposure: Exposure, pair: Floats) -> float:
    """a, or 1 if there is no exposure."""
    cell = pair[exposure.slots[0]] if exposure.slots.size else 1.0
    if cell == 0.0:
        return exposure.typical * config.FREE_UNITS
    return float(cell) if _LEAST < cell < _MOST else exposure.typical


@kernel
def per_unit(exposure: Exposure, pair: Floats, reward: float) -> float:
    """Rounded, so that equal rates are equal, and stay so on the way back from a whole reward."""
    if not exposure.slots.size:
        return reward
    fraction, power = math.frexp(reward / unit(exposure, pair))
    return math.ldexp(np.rint(fraction * _BITS) / _BITS, power)
