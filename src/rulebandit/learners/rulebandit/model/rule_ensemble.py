"""The readable part of the model: a rule ensemble (Friedman and Popescu 2008) over actions.

    score(x, a) = base_a + sum over the terms j that hold for x of  w_j * code(j, a)

A term is a conjunction of literals, and `action_coding` gives the codes. The bases and weights
have one joint Gaussian belief, which a search sets and `kalman` then updates with each reward.

`active` lists the terms that hold for a context, as `find_active` gives them.
"""

from typing import Any, NamedTuple

import numpy as np

from rulebandit.core.arrays import Array, Flags, Floats, Ints
from rulebandit.core.jit import kernel, routine
from rulebandit.learners.rulebandit.model.action_coding import ActionCoding, code
from rulebandit.learners.rulebandit.model.kalman import kalman_rates, kalman_update
from rulebandit.learners.rulebandit.model.link import Link, logistic
from rulebandit.rules.literals import Term, as_literals, holds


class RuleEnsemble(NamedTuple):
    """Term 0 is the root, which always holds. The others are sorted by their own action."""

    literals: Array  # records
    starts: Ints  # (terms + 1,) term j has literals[starts[j]:starts[j + 1]]
    coding: ActionCoding
    mean: Floats  # (actions + terms,) the bases, then the weights
    covariance: Floats  # (actions + terms, actions + terms)
    tries: Floats  # (terms, actions) how often each action was taken where each term held

    def term(self, j: int) -> Term:
        return as_literals(self.literals[self.starts[j] : self.starts[j + 1]])

    @property
    def weights(self) -> Floats:
        return self.mean[self.tries.shape[1] :]

    @property
    def coverage(self) -> Floats:
        """The fraction of rows on which each term holds."""
        return np.asarray(self.tries.sum(1) / max(self.tries[0].sum(), 1))


@kernel
def find_active(rules: Any, x: Floats, active: Ints) -> int:
    """List which of any `literals` and `starts` hold as terms, and return how many they are."""
    count = 0
    for j in range(active.size):
        all_hold = True
        # Unsigned indices spare the test for negative ones.
        for i in range(np.uint64(rules.starts[j]), np.uint64(rules.starts[j + 1])):
            literal = rules.literals[i]
            all_hold &= holds(literal, x[np.uint64(literal.slot)])
        active[count] = j
        count += int(all_hold)
    return count


@kernel
def score_rules(rules: RuleEnsemble, active: Ints, scores: Floats) -> None:
    actions, coding, common = scores.size, rules.coding, 0.0
    for a in range(actions):
        scores[a] = rules.mean[a]
    for j in active:
        scores[coding.actions[j]] += coding.own[j] * rules.mean[actions + j]
        common += coding.common[j] * rules.mean[actions + j]
    for a in range(actions):
        scores[a] += common


@routine
def gap_variances(
    rules: RuleEnsemble, active: Ints, leader: int, gain: Floats, variances: Floats
) -> None:
    """Var[s_a - s_leader] = Var[s_leader] + Var[s_a] - 2 Cov[s_a, s_leader] for each action a.

    One pass over the active terms serves all actions, since an action's terms stand together.
    """
    actions, covariance, coding = variances.size, rules.covariance, rules.coding
    leader_variance = _find_gain(rules, active, leader, False, gain)
    for a in range(actions):
        variances[a] = leader_variance + covariance[a, a] - 2.0 * gain[a]
    for i in range(active.size):
        j = active[i]
        a, row = coding.actions[j], covariance[actions + j]
        added = coding.own[j] * row[actions + j] + 2.0 * (row[a] - gain[actions + j])
        for k in active[i + 1 :]:
            if coding.actions[k] != a:
                break
            added += 2.0 * coding.own[k] * row[actions + k]
        variances[a] += coding.own[j] * added


@routine
def difference_variance(rules: RuleEnsemble, held: Flags, other: Flags, differing: Ints) -> float:
    """The variance of the gap between two pairs, given which terms hold for each; or, with no
    flags for the `other`, that of one pair's score."""
    count, variance = 0, 0.0 if other.size else rules.covariance[0, 0]
    for j in range(held.size):
        differing[count] = j
        count += int(held[j] != (other.size > 0 and other[j]))
    for j in differing[:count]:
        variance += 0.0 if other.size else 2.0 * rules.covariance[0, 1 + j]
        for k in differing[:count]:
            variance += rules.covariance[1 + j, 1 + k] * (1.0 if held[j] == held[k] else -1.0)
    return max(variance, 0.0)


@kernel
def fewest_tries(rules: RuleEnsemble, active: Ints, fewest: Floats) -> None:
    """For each action, the least number of times that it was taken inside an active term."""
    for a in range(fewest.size):
        fewest[a] = np.inf
    for j in active:
        for a in range(fewest.size):
            fewest[a] = min(fewest[a], rules.tries[j, a])


@routine
def update_rules(
    rules: RuleEnsemble, link: Link, active: Ints, action: int, y: float, score: float, gain: Floats
) -> float:
    """Take in a scaled reward for an action that had this score; return its score afterwards."""
    variance = _find_gain(rules, active, action, True, gain)
    step, shrinkage = kalman_rates(link, y, logistic(score), variance)
    kalman_update(rules.mean, rules.covariance, gain, step, shrinkage)
    for j in active:
        rules.tries[j, action] += 1.0
    return score + step * variance


@routine
def _find_gain(
    rules: RuleEnsemble, active: Ints, action: int, with_common: bool, gain: Floats
) -> float:
    """Put each weight's covariance with an action's score in `gain`; return that score's own."""
    actions = rules.tries.shape[1]
    for k in range(gain.size):
        gain[k] = rules.covariance[action, k]
    for j in active:
        value, row = code(rules.coding, j, action, with_common), rules.covariance[actions + j]
        if value != 0.0:
            for k in range(gain.size):
                gain[k] += value * row[k]
    variance = gain[action]
    for j in active:
        variance += code(rules.coding, j, action, with_common) * gain[actions + j]
    return float(max(variance, 0.0))
