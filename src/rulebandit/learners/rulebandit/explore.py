"""From scores to the exact probability of each action."""

import math
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Flags, Floats
from rulebandit.core.jit import kernel, routine
from rulebandit.core.learning import permits
from rulebandit.core.saving import storable
from rulebandit.learners.rulebandit.link import RewardScale, logistic, logit, reward_at

from .knobs import P

_OWED_ODDS = 0.25


@storable
class Temper(NamedTuple):
    """What the scores were like before the last search, and the sums that will say so next."""

    signal: float  # their variance, over contexts and actions
    exclusive: float  # how nearly the actions' expected shares sum to one, from 0 to 1
    sums: Floats  # steps; then the sums of the mean score, the mean square and the total share


def next_temper(old: Temper, scale: RewardScale, size: int) -> Temper:
    if not old.sums[0]:
        return Temper(min(old.signal, scale.spread), old.exclusive, np.zeros(4))
    mean, square, total = (old.sums[1:] / old.sums[0]).tolist()
    signal = (20 * scale.spread + size * max(square - mean**2, scale.spread / 100)) / (20 + size)
    return Temper(signal, math.exp(-((math.log(total) / P["esd"]) ** 2)), np.zeros(4))


@routine
def observe(temper: Temper, scores: Floats) -> None:
    temper.sums[0] += 1.0
    for a in range(scores.size):
        temper.sums[1] += scores[a] / scores.size
        temper.sums[2] += scores[a] * scores[a] / scores.size
        temper.sums[3] += logistic(scores[a])


@routine
def leader_of(scale: RewardScale, scores: Floats, costs: Floats, allowed: Flags) -> int:
    leader = -1
    for a in range(scores.size):
        if not permits(allowed, a):
            continue
        if leader < 0:
            leader = a
        elif costs[a] == costs[leader]:
            leader = a if scores[a] > scores[leader] else leader
        elif (
            reward_at(scale, scores[a]) - costs[a]
            > reward_at(scale, scores[leader]) - costs[leader]
        ):
            leader = a
    return leader


@kernel
def gap_to(scale: RewardScale, scores: Floats, costs: Floats, leader: int, action: int) -> float:
    """How far an action's score would have to rise for it to lead."""
    needed = scores[leader]
    if costs[action] != costs[leader]:
        needed = logit(logistic(needed) + (costs[action] - costs[leader]) / scale.span)
    return float(max(needed - scores[action], 0.0))
