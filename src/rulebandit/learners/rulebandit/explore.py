"""From scores to the exact probability of each action.

An action's odds against the leader are those of its being the better of the two under a sharpened
belief. A sparse model is also sure of too much: an action that was seldom tried may be the best in
a corner that no term describes yet. So exploration grows with the *headroom* for such a find.
"""

import math
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Flags, Floats
from rulebandit.core.jit import kernel, routine
from rulebandit.core.learning import permits
from rulebandit.core.saving import storable
from rulebandit.learners.rulebandit.link import RewardScale, logistic, logit

# Rows of the array that `set_odds` works on. It turns tries into odds.
VARIANCE, OPTIMISM, TRIES = range(3)
ODDS = TRIES

_OWED_ODDS = 0.25
_TRICKLE = 0.002  # traffic for all actions together, once rows have begun to be forgotten


@storable
class Temper(NamedTuple):
    """How to explore until the next search."""

    sums: Floats  # since the last: steps, and their mean scores, mean squares and total shares
    signal: float = 4.0  # the variance of scores, over contexts and actions
    exclusive: float = 0.0  # how nearly the actions' expected shares sum to one, from 0 to 1
    sharpness: float = 3.5  # divides the belief's standard deviation
    age: float = 1.0  # the root of rows times actions: floors fall as it grows
    least: float = 0.0  # odds


def next_temper(old: Temper, scale: RewardScale, rows: int, actions: int, forgets: bool) -> Temper:
    signal, exclusive = min(old.signal, scale.spread), old.exclusive
    if old.sums[0]:
        mean, square, total = (old.sums[1:] / old.sums[0]).tolist()
        seen = max(square - mean**2, scale.spread / 100)
        signal = (20 * scale.spread + rows * seen) / (20 + rows)
        exclusive = math.exp(-((math.log(total) / 0.4) ** 2))
    sharpness = 3.5 / (1 + 0.17 * math.log1p(rows / 100))
    least = forgets * _TRICKLE / actions
    return Temper(np.zeros(4), signal, exclusive, sharpness, math.sqrt(rows * actions), least)


@routine
def observe(temper: Temper, scores: Floats) -> None:
    temper.sums[0] += 1.0
    for a in range(scores.size):
        temper.sums[1] += scores[a] / scores.size
        temper.sums[2] += scores[a] * scores[a] / scores.size
        temper.sums[3] += logistic(scores[a])


@routine
def leader_of(scale: RewardScale, scores: Floats, costs: Floats, allowed: Flags) -> int:
    """The allowed action with the most expected reward after costs."""
    leader = -1
    for a in range(scores.size):
        if permits(allowed, a) and (
            leader < 0 or scores[a] > _needed(scale, scores, costs, leader, a)
        ):
            leader = a
    return leader


@routine
def set_odds(
    temper: Temper, scale: RewardScale, scores: Floats, costs: Floats, owed: Floats,
    leader: int, ruled: float, least: float, work: Floats,
) -> None:  # fmt: skip
    """`ruled` is how far the world seems to follow rules rather than trends, from 0 to 1."""
    lead = logistic(scores[leader])
    # Where shares sum to one, the leader's own rewards show whether another action is better.
    competing = temper.exclusive * min(2.0 * lead, 1.0) ** 2
    sharpness = temper.sharpness * (1.0 + 2.7 * competing * lead * lead)
    hopeful = (1.0 - competing) ** 2 * ruled * math.sqrt(ruled)
    floor, hunt = (
        80.0 * temper.age / math.sqrt(scale.spread),
        4.0 * temper.age / math.sqrt(scale.noise),
    )
    for a in range(scores.size):
        needed, tries = _needed(scale, scores, costs, leader, a), work[TRIES, a]
        gap = max(needed - scores[a], 0.0)
        above = 1.0 - (lead if costs[a] == costs[leader] else logistic(needed))
        headroom = hopeful * min(2.0 * above, 1.0) ** 2
        variance = work[VARIANCE, a] + 0.5 * ruled * min(scale.noise / (1.0 + tries), scale.spread)
        variance += headroom / (0.5 / temper.signal + tries / (8.0 * scale.noise))
        z = sharpness * (gap - work[OPTIMISM, a]) / math.sqrt(2.0 * variance + 1e-24)
        better = 0.5 * math.erfc(max(z, -1.0)) if z < 3.0 else 0.0
        work[ODDS, a] = max(
            better / (1.0 - better),
            headroom / (1.0 + hunt * gap),
            1.0 / (1.0 + floor * gap),
            _OWED_ODDS if owed[a] > 0.0 else max(least, temper.least),
        )
    work[ODDS, leader] = 1.0


@routine
def spread_odds(odds: Floats, allowed: Flags, evenly: float) -> None:
    """Bar the actions that are not allowed, and spread a share of the odds evenly on the rest."""
    total = count = 0.0
    for a in range(odds.size):
        if permits(allowed, a):
            total += odds[a]
            count += 1.0
    for a in range(odds.size):
        odds[a] = odds[a] + evenly * (total / count - odds[a]) if permits(allowed, a) else 0.0


@kernel
def _needed(scale: RewardScale, scores: Floats, costs: Floats, leader: int, action: int) -> float:
    """The score at which an action would be worth as much as the leader."""
    if costs[action] == costs[leader]:
        return float(scores[leader])
    share = logistic(scores[leader]) + (costs[action] - costs[leader]) / scale.span
    return logit(share) if 0.0 < share < 1.0 else math.copysign(1e3, share - 0.5)
