"""Judges rules by the reward of their choices, makes them simpler, and gives them whole points.

Points are the conditional logit's weights, scaled and rounded. Our own heuristics: the scale is the
smallest that keeps both their proportions and the reward, and a rule's points then leave its weight
only where that pays.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Array, Flags, Floats, Ints
from rulebandit.core.jit import entry
from rulebandit.rules.scorecard_search import config
from rulebandit.rules.scorecard_search.binned_sets import BinnedSets
from rulebandit.rules.scorecard_search.conditional_logit import ConditionalLogit


class Card(NamedTuple):
    masks: list[Flags]
    weights: Floats
    merit: float  # the mean reward in units of a condition's cost, less the penalties


class Selection:
    """On all of the sets, with `values` in units of a condition's cost."""

    def __init__(self, sets: BinnedSets, values: Floats, logit: ConditionalLogit) -> None:
        self.sets, self.values, self.logit = sets, values, logit
        self._known: dict[bytes, tuple[Ints, float]] = {}

    def judged(self, masks: list[Flags], weights: Floats) -> Card:
        penalty = sum(self._rule(mask)[1] for mask in masks)
        return Card(masks, weights, self._reward(masks, _rounded(weights)) - penalty)

    def simplified(self, card: Card, most_rules: int) -> Card:
        """Drop or merge rules, and drop conditions, while that pays or there are too many."""
        while True:
            forced = len(card.masks) > most_rules
            trials = [(self.judged(m, w), saving) for m, w, saving in self._simpler(card, forced)]
            trials.sort(key=lambda trial: -trial[0].merit)
            for trial, saving in trials[: config.STARTS]:
                if forced or trial.merit > card.merit - (config.REFIT_WITHIN - 1) * saving:
                    refit = self.judged(trial.masks, self.logit.fitted(*trial[:2]).weights)
                    best = refit if refit.merit > trial.merit - config.ADJUSTMENT_COST else trial
                    if forced or best.merit > card.merit:
                        card = best
                        break
            else:
                return card

    def points(self, card: Card) -> Ints:
        """Small whole numbers that choose about as well as the weights."""
        enough = self._reward(card.masks, _rounded(card.weights)) - config.ROUNDING_LOSS
        for top in range(1, config.MAX_POINTS + 1):
            points, exact = _rounded(card.weights, top), _scaled(card.weights, top)
            close = np.all(np.abs(points - exact) <= config.MAX_DISTORTION * np.abs(exact))
            if close and self._reward(card.masks, points) >= enough:
                break
        return points

    def adjusted(self, card: Card) -> Card:
        """With other points for single rules, where the true objective and its stand-in differ."""
        card = card._replace(weights=_scaled(card.weights, config.MAX_POINTS))
        for j in range(len(card.masks)):
            trials = []
            for factor in (0.5, 0.75, 1.33, 2.0):
                (weights := card.weights.copy())[j] *= factor
                trials.append(self.judged(card.masks, weights))
            best = max(trials, key=lambda trial: trial.merit)
            card = best if best.merit > card.merit + config.ADJUSTMENT_COST else card
        return card

    def _simpler(self, card: Card, fewer: bool) -> Iterator[tuple[list[Flags], Floats, float]]:
        """Each simpler set of rules with its weights, and the penalty that it saves."""

        def replaced(
            old: list[int], *new: tuple[Flags, float]
        ) -> tuple[list[Flags], Floats, float]:
            kept = [rule for j, rule in enumerate(rules) if j not in old]
            saving = sum(self._rule(rules[j][0])[1] for j in old)
            saving -= sum(self._rule(mask)[1] for mask, _ in new)
            after = [*kept, *new]
            return [mask for mask, _ in after], np.array([weight for _, weight in after]), saving

        rules = list(zip(card.masks, card.weights.tolist(), strict=True))
        for j, (mask, weight) in enumerate(rules):
            yield replaced([j])
            for wider in () if fewer else self.sets.relaxed(mask):
                yield replaced([j], (wider, weight))
        for (i, first), (j, second) in combinations(enumerate(rules), 2):
            for merged in self._merged(first, second):
                yield replaced([i, j], merged)

    def _merged(
        self, first: tuple[Flags, float], second: tuple[Flags, float]
    ) -> Iterator[tuple[Flags, float]]:
        """Two rules that differ in one column, as one rule for where just one of them holds."""
        (mask, weight), (other, other_weight) = first, second
        for twin, sign in ((other, 1), (self.sets.complement(other), -1)):
            if twin is not None and len(columns := self.sets.tested(mask == twin)) == 1:
                own, theirs = (each[self.sets.bins(columns[0])] for each in (mask, twin))
                sums = (weight * own + sign * other_weight * theirs)[own != theirs]
                merged = self.sets.worded(mask, columns[0], own != theirs)
                if merged is not None and not self.sets.in_any_context(merged).all():
                    yield merged, float(sums.mean())

    def _rule(self, mask: Flags) -> tuple[Ints, float]:
        """The pairs that a rule covers, and its penalty."""
        if (key := mask.tobytes()) not in self._known:
            self._known[key] = self.sets.cover(mask).view(np.int8), self.sets.penalty(mask)
        return self._known[key]

    def _reward(self, masks: list[Flags], points: Ints) -> float:
        totals = np.zeros(len(self.values), np.int16)
        for mask, each in zip(masks, points.tolist(), strict=True):
            totals += self._rule(mask)[0] * each
        return mean_reward(totals, self.values, self.sets.starts)


def _scaled(weights: Floats, top: int) -> Floats:
    return np.asarray(weights * top / (np.abs(weights).max(initial=0) or 1))


def _rounded(weights: Floats, top: int = config.MAX_POINTS) -> Ints:
    """A small weight still breaks ties, so it keeps a point."""
    scaled = _scaled(weights, top)
    return np.asarray(np.sign(scaled) * np.maximum(np.abs(scaled).round(), 1), np.int64)


@entry
def mean_reward(totals: Array, values: Floats, starts: Ints) -> float:
    """Of the candidates with the most points. Where several tie, each is as likely."""
    reward = 0.0
    for i in range(len(starts) - 1):
        own, worth = totals[starts[i] : starts[i + 1]], values[starts[i] : starts[i + 1]]
        most, tied, earned = own[0], 0, 0.0
        for k in range(own.size):
            most = max(most, own[k])
        for k in range(own.size):
            tied += int(own[k] == most)
            earned += worth[k] * (own[k] == most)
        reward += earned / tied
    return reward / (len(starts) - 1)
