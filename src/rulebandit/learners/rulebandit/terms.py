"""The readable part of the model: an action's score is a sum of weights of the terms that hold.

The weights have a joint Gaussian belief, which a search sets and each reward then updates.
"""

from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Ints
from rulebandit.core.jit import kernel, routine
from rulebandit.core.saving import storable
from rulebandit.learners.rulebandit.link import RewardScale, logistic, weight
from rulebandit.learners.rulebandit.splits import as_span
from rulebandit.rules.coded import Term


@storable
class Terms(NamedTuple):
    """Terms are sorted by action. The weights are each action's base, then one per term."""

    spans: Floats  # (conditions, 4) each a `rules.coded.Span`
    ends: Ints  # (terms + 1,) term j has spans[ends[j]:ends[j + 1]]
    actions: Ints  # (terms,)
    reach: Floats  # (terms, 2) a weight's multiplier for its own action, and for all actions
    mean: Floats  # (weights,)
    covariance: Floats  # (weights, weights)
    tries: Floats  # (terms, actions) how often each action was taken where each term held
    holding: Ints  # (terms,) scratch: the terms that hold
    held: Ints  # (1,) and how many they are
    gain: Floats  # (weights,) scratch

    def term(self, j: int) -> Term:
        return tuple(map(as_span, self.spans[self.ends[j] : self.ends[j + 1]]))


@routine
def score_terms(terms: Terms, x: Floats, scores: Floats) -> None:
    """Find the terms that hold, which the functions below rely on, and score every action."""
    spans, count = terms.spans, 0
    for j in range(terms.actions.size):
        holds = True
        for c in range(np.uint64(terms.ends[j]), np.uint64(terms.ends[j + 1])):
            value = x[np.uint64(spans[c, 0])]
            holds &= ((spans[c, 1] <= value) & (value <= spans[c, 2])) != (spans[c, 3] > 0.0)
        terms.holding[count] = j
        count += int(holds)
    terms.held[0] = count
    actions, common = scores.size, 0.0
    for a in range(actions):
        scores[a] = terms.mean[a]
    for j in terms.holding[: terms.held[0]]:
        scores[terms.actions[j]] += terms.reach[j, 0] * terms.mean[actions + j]
        common += terms.reach[j, 1] * terms.mean[actions + j]
    for a in range(actions):
        scores[a] += common


@routine
def doubt_terms(terms: Terms, leader: int, variances: Floats, fewest: Floats) -> None:
    """The variance of each action's gap to the leader, and its fewest tries in a holding term."""
    actions, covariance, holding = variances.size, terms.covariance, terms.holding[: terms.held[0]]
    own = _covary(terms, actions, leader, 0.0)
    for a in range(actions):
        variances[a] = own + covariance[a, a] - 2.0 * terms.gain[a]
        fewest[a] = np.inf
    for i in range(holding.size):
        j = holding[i]
        a, reach, row = terms.actions[j], terms.reach[j, 0], covariance[actions + j]
        added = reach * row[actions + j] + 2.0 * (row[a] - terms.gain[actions + j])
        for k in holding[i + 1 :]:
            if terms.actions[k] != a:
                break
            added += 2.0 * terms.reach[k, 0] * row[actions + k]
        variances[a] += reach * added
        for b in range(actions):
            fewest[b] = min(fewest[b], terms.tries[j, b])


@routine
def update_terms(terms: Terms, scale: RewardScale, action: int, y: float, score: float) -> float:
    """One extended Kalman step; returns the action's score after it."""
    variance = _covary(terms, terms.tries.shape[1], action, 1.0)
    p = logistic(score)
    precision = weight(scale, y, p)
    damping = 1.0 / (1.0 + precision * variance)
    step, gain = (y - p) / scale.dispersion * damping, terms.gain
    for i in range(gain.size):
        terms.mean[i] += step * gain[i]
        row, shrink = terms.covariance[i], gain[i] * precision * damping
        for k in range(gain.size):
            row[k] -= shrink * gain[k]
    for j in terms.holding[: terms.held[0]]:
        terms.tries[j, action] += 1.0
    return score + step * variance


@routine
def _covary(terms: Terms, actions: int, action: int, common: float) -> float:
    """Put each weight's covariance with an action's score in `gain`; return the score's variance.
    With `common` 0, the part of the score that all actions share is left out."""
    gain = terms.gain
    for k in range(gain.size):
        gain[k] = terms.covariance[action, k]
    for j in terms.holding[: terms.held[0]]:
        reach, row = _reach(terms, j, action, common), terms.covariance[actions + j]
        if reach != 0.0:
            for k in range(gain.size):
                gain[k] += reach * row[k]
    variance = gain[action]
    for j in terms.holding[: terms.held[0]]:
        variance += _reach(terms, j, action, common) * gain[actions + j]
    return float(max(variance, 0.0))


@kernel
def _reach(terms: Terms, j: int, action: int, common: float) -> float:
    return float(terms.reach[j, 0] * (terms.actions[j] == action) + terms.reach[j, 1] * common)
