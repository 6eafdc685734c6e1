"""A smooth stand-in for a scorecard's choice: the conditional logit (McFadden 1974),

    p(i) = exp(sum of the weights of the rules that hold for i) / the same, summed over i's set

It is fitted to soft targets, as in distillation (Hinton, Vinyals and Dean 2015), by maximising

    likelihood = sum over sets of importance * sum over i of q(i) log p(i),  q = softmax(b * scores)

Whatever is the same throughout a set cancels. Where the scores are a sum of rules, the best weights
are b times their effects. Our own heuristics: a set's importance is what is at stake in it, and b
is such that drawing from q would lose a given share of the stake.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from rulebandit.core.arrays import Flags, Floats
from rulebandit.rules.scorecard_search import config
from rulebandit.rules.scorecard_search.binned_sets import BinnedSets

_SHARPNESS = (-10.0, 30.0)  # the range of log b, for scores of spread 1
_SETTLED = 0.05  # a step of the weights


class Fit(NamedTuple):
    masks: list[Flags]
    covers: Floats  # (rules, pairs) 0 or 1
    weights: Floats  # (rules,)
    chances: Floats  # (pairs,) p
    likelihood: float
    covariance: Floats  # (rules, rules) the inverse of the likelihood's curvature


class ConditionalLogit:
    def __init__(self, sets: BinnedSets, values: Floats, scores: Floats, regret: float) -> None:
        self.sets, firsts = sets, sets.starts[:-1]
        regrets = sets.spread(np.maximum.reduceat(values, firsts)) - values
        stakes = sets.sums(regrets) / sets.sizes
        self.importance = stakes / stakes.sum()

        def targets(sharpness: float, scores: Floats) -> Floats:
            return self.chances(np.exp(sharpness) * scores)

        def excess(sharpness: float, scores: Floats) -> float:
            return float(targets(sharpness, scores) @ regrets / stakes.sum() - regret)

        gaps = scores - sets.spread(np.maximum.reduceat(scores, firsts))
        gaps /= gaps.std() or 1.0
        if excess(_SHARPNESS[1], gaps) >= 0:  # the values hold more than the scores do
            gaps = -regrets / regrets.std()
        self.targets = targets(brentq(excess, *_SHARPNESS, (gaps,), xtol=0.05), gaps)
        self.pair_importance = sets.spread(self.importance)
        self._weighted = self.pair_importance * self.targets

    def chances(self, logits: Floats) -> Floats:
        odds = np.exp(logits - self.sets.spread(np.maximum.reduceat(logits, self.sets.starts[:-1])))
        return np.asarray(odds / self.sets.spread(self.sets.sums(odds)))

    def likelihood(self, chances: Floats) -> float:
        return float(self._weighted @ np.log(chances + 1e-300))

    def fitted(self, masks: list[Flags], weights: Floats) -> Fit:
        """The best weights for some rules, by Newton's method from the given ones."""
        covers = np.array([*map(self.sets.cover, masks)], np.float64).reshape(-1, len(self.targets))
        chances = self.chances(weights @ covers)
        likelihood = self.likelihood(chances)
        for _ in range(config.NEWTON_STEPS):
            shares, mass = self.sets.sums(covers * chances), self.pair_importance * chances
            hessian = (covers * mass) @ covers.T - (shares * self.importance) @ shares.T
            covariance = np.linalg.inv(hessian + config.RIDGE * np.eye(len(masks)))
            step = covariance @ (covers @ (self._weighted - mass) - config.RIDGE * weights)
            size = np.abs(step).max(initial=0)
            while size > _SETTLED / 8:
                trial = weights + step * min(size, config.MAX_STEP) / np.abs(step).max()
                if (found := self.likelihood(new := self.chances(trial @ covers))) > likelihood:
                    weights, chances, likelihood = trial, new, found
                    break
                size = min(size, config.MAX_STEP) / 4
            if size < _SETTLED:
                break
        return Fit(masks, covers, weights, chances, likelihood, covariance)

    def best_weight(self, chances: Floats, cover: Flags) -> tuple[float, float]:
        """For one more rule, with the others held fixed; and what it adds to the likelihood.
        With P and Q the sums of p and q over the candidates that it covers in a set, that is

            sum over sets of importance * (w Q - log(1 + P (exp(w) - 1)))
        """
        share, wanted = self.sets.sums(chances * cover), self._weighted @ cover
        weight = 0.0
        for _ in range(config.NEWTON_STEPS):
            moved = share * np.exp(weight) / (1 + share * np.expm1(weight))
            curvature = self.importance @ (moved * (1 - moved)) + config.RIDGE
            step = (wanted - self.importance @ moved) / curvature
            weight += max(-config.MAX_STEP / 2, min(step, config.MAX_STEP / 2))
            if abs(step) < _SETTLED:
                break
        return weight, float(weight * wanted - self.importance @ np.log1p(share * np.expm1(weight)))

    def gains(self, chances: Floats, cover: Flags, weight: float) -> Floats:
        """That sum, shared among the pairs by the chord of the logarithm. It is exact for a rule
        that covers, in each set, these candidates or none."""
        share = np.maximum(self.sets.sums(chances * cover), 1e-12)
        slope = self.importance * np.log1p(share * np.expm1(weight)) / share
        return np.asarray(weight * self._weighted - self.sets.spread(slope) * chances)


def eliminated(fit: Fit, costs: Floats) -> tuple[list[int], Floats]:
    """The rules that are worth their costs, by backward elimination, and about their weights.

    To second order, the likelihood loses w_j^2 / 2 C_jj without rule j, and the other weights move
    by -C_j w_j / C_jj (Hassibi and Stork 1993).
    """
    kept, weights, covariance = list(range(len(costs))), fit.weights, fit.covariance
    while kept:
        margins = weights[kept] ** 2 / (2 * covariance.diagonal()[kept]) - costs[kept]
        if margins.min() > 0:
            break
        j = kept.pop(int(margins.argmin()))
        pull = covariance[j] / covariance[j, j]
        weights, covariance = (
            weights - pull * weights[j],
            covariance - np.outer(pull, covariance[j]),
        )
    return kept, weights[kept]
