"""Between rewards and scores. Every part of the model predicts the logit of a reward's *share*.

A share places a reward between the lowest and the highest, so the unit does not matter. Its
variance is taken to be `dispersion * p * (1 - p)`: exact for two-valued rewards, close to constant
for bell-shaped ones, and growing with the mean for counts and money.
"""

import math
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats
from rulebandit.core.jit import kernel, routine
from rulebandit.core.saving import storable

_LEAST_WEIGHT = 0.005
_LONGEST_STEP = 4.5  # how far from its score one row may ask to be


@storable
class RewardScale(NamedTuple):
    low: float = 0.0
    span: float = 1.0
    dispersion: float = 1.0
    level: float = 0.0  # the score to expect of an untried action
    noise: float = 4.0  # the variance of a score that rests on one reward
    spread: float = 4.0  # the variance of scores to expect before any evidence
    least_weight: float = _LEAST_WEIGHT
    varied: bool = False  # whether two different rewards have been seen


def scale_of(rewards: Floats, fits: Floats) -> RewardScale:
    """A scale for these rewards, which the model expected to be `fits`."""
    low, high = float(rewards.min()), float(rewards.max())
    if low == high:
        return RewardScale(low - 0.5) if low not in (0, 1) else RewardScale()
    two_valued = bool(np.all((rewards == low) | (rewards == high)))
    if not two_valued:
        ordered = np.sort(rewards)
        low, high = -_upper_end(-ordered[::-1]), _upper_end(ordered)
    ys = np.clip((rewards - low) / (high - low), 0, 1)
    mean = float(ys.mean())
    most = mean * (1 - mean)
    dispersion = 1.0
    if not two_valued:
        fitted = np.clip((fits - low) / (high - low), 0, 1)
        # A few rows are fitted too well; the rewards' own variance stands in for them.
        variance = float(ys.var())
        squares = min(float(np.sum((ys - fitted) ** 2)), variance * len(ys))
        dispersion = max((squares + 10 * variance) / (len(ys) + 10), variance / 200) / most
    spread = min(4.0, float(ys.var()) / most**2)
    # A high rate of successes is mostly the learner's doing, and says little of untried actions.
    typical = min(mean, 0.5) if two_valued else mean
    noise = dispersion / (typical * (1 - typical))
    least = min(_LEAST_WEIGHT, mean / 8)
    return RewardScale(low, high - low, dispersion, logit(typical), noise, spread, least, True)


def shares(scale: RewardScale, rewards: Floats) -> Floats:
    return ((rewards - scale.low) / scale.span).clip(0, 1)


def _upper_end(ordered: Floats) -> float:
    """Where shares reach 1: at a ceiling that many rewards touch, or else well past the bulk, so
    that the link is nearly straight, but not out at a freak value."""
    median = float(ordered[len(ordered) // 2])
    above = len(ordered) - int(np.searchsorted(ordered, median, "right"))
    if ordered[-2 - len(ordered) // 20] == ordered[-1]:
        return float(ordered[-1])
    bulk = float(ordered[-1 - int(math.sqrt(above) / 3)])
    below = median - float(ordered[0])
    if above < 9 and bulk - median > 100 * below > 0:  # nothing but freaks lies above the median
        return median + below
    far = bulk + (bulk - median)
    # In a heavy tail one value could carry a term by itself. Where most rewards are nothing, the
    # tail is the signal, and is left long.
    return bulk if ordered[-1] > far and above > 0.4 * len(ordered) else far


@kernel
def share(scale: RewardScale, reward: float) -> float:
    return min(max((reward - scale.low) / scale.span, 0.0), 1.0)


@kernel
def logistic(score: float) -> float:
    return 1.0 / (1.0 + math.exp(-min(max(score, -30.0), 30.0)))


@kernel
def reward_at(scale: RewardScale, score: float) -> float:
    return scale.low + scale.span * logistic(score)


@kernel
def logit(p: float) -> float:
    p = min(max(p, 1e-13), 1.0 - 1e-13)
    return math.log(p / (1.0 - p))


@kernel
def weight(scale: RewardScale, y: float, p: float) -> float:
    """How much a share `y`, predicted as `p`, says about the score: the likelihood's curvature,
    raised where a confident mistake would otherwise throw the score far."""
    return max(p * (1.0 - p), scale.least_weight, abs(y - p) / _LONGEST_STEP) / scale.dispersion


@routine
def compete(scores: Floats) -> None:
    """Turn scores into the logits of their softmax, as if exactly one action were right."""
    leader = 0
    for a in range(scores.size):
        if scores[a] > scores[leader]:
            leader = a
    top, rest = scores[leader], 1e-13
    for a in range(scores.size):
        scores[a] -= top
        if a != leader and scores[a] > -30.0:
            rest += math.exp(scores[a])
    whole = math.log(1.0 + rest)
    for a in range(scores.size):
        if a == leader:
            scores[a] = -math.log(rest)
        elif scores[a] > -5.0:
            scores[a] -= math.log(1.0 + rest - math.exp(scores[a]))
        else:
            scores[a] -= whole


@routine
def blame(scores: Floats, action: int, competing: int, out: Floats) -> float:
    """Return the logit of `action`, and put its derivative by each raw score in `out`."""
    top, total = -1e30, 0.0
    for a in range(scores.size):
        if a != action:
            top = max(top, scores[a])
    for a in range(scores.size):
        near = competing > 0 and a != action and scores[a] > top - 6.0
        out[a] = math.exp(scores[a] - top) if near else 0.0
        total += out[a]
    for a in range(scores.size):
        out[a] /= -max(total, 1.0)
    out[action] = 1.0
    return float(scores[action] - (top + math.log(total) if total > 0.0 else 0.0))
