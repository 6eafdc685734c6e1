"""Judges rules by the reward of their choices, makes them simpler, and gives them whole points.

Points are the conditional logit's weights, scaled and rounded. Our own heuristics: the scale is the
smallest that keeps both their proportions and the reward, and a rule leaves what the logit made of
it only where that pays.
"""

from collections.abc import Iterator
from operator import attrgetter, itemgetter
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Array, Flags, Floats, Ints
from rulebandit.core.jit import entry
from rulebandit.rules.scorecard_search import config
from rulebandit.rules.scorecard_search.binned_sets import BinnedSets
from rulebandit.rules.scorecard_search.conditional_logit import ConditionalLogit


class _Change(NamedTuple):
    old: list[Flags]  # the rules that leave
    new: list[Flags]  # the one, if any, that comes in their place
    factor: float = 1.0  # its weight over that of the first to leave


class Card(NamedTuple):
    masks: list[Flags]
    weights: Floats
    points: Ints  # the weights on the finest scale
    totals: Array  # (pairs,) each candidate's points
    merit: float  # the mean reward in units of a condition's cost, less the penalties


merit = attrgetter("merit")


class Selection:
    """On all of the sets, with `values` in units of a condition's cost. It leaves the thresholds
    and categories of the `settled` columns to other steps."""

    def __init__(self, sets: BinnedSets, values: Floats, settled: Flags) -> None:
        self.sets, self.settled = sets, settled
        self.values = values / len(sets.sizes)  # so that sums are means

    def judged(self, masks: list[Flags], weights: Floats) -> Card:
        totals = self._totals(masks, points := _rounded(weights))
        penalty = sum(map(self.sets.penalty, masks))
        return Card(masks, weights, points, totals, self._rewards(totals).sum() - penalty)

    def simplified(self, card: Card, logit: ConditionalLogit, most_rules: int) -> Card:
        """Drop or merge rules, and drop conditions, while that pays or there are too many."""

        def refitted(card: Card) -> Card:
            return self.judged(card.masks, logit.fitted(card.masks, card.weights).weights)

        while len(card.masks) > most_rules:
            trials = (self._changed(card, _Change([mask], [])) for mask in card.masks)
            card = refitted(max(trials, key=merit))
        while True:
            before, refits = card, config.MAX_REFITS
            for change in self._promising(card):
                if all(any(mask is old for mask in card.masks) for old in change.old):
                    trial = self._changed(card, change)
                    if trial.merit <= card.merit and refits:
                        trial, refits = refitted(trial), refits - 1
                    card = max(card, trial, key=merit)
            if card is before:
                return card
            refit = refitted(card)  # for weights that are in proportion again
            if refit.merit > max(before.merit, card.merit - config.ADJUSTMENT_COST):
                card = refit

    def adjusted(self, card: Card) -> Card:
        """Each rule in turn with other points or a nudged condition, if that pays, and in the
        contexts that then suit it best."""
        masks, points, totals = list(card.masks), card.points.copy(), card.totals
        for j, (mask, own) in enumerate(zip(card.masks, card.points.tolist(), strict=True)):
            rest = totals - self._totals([mask], [own])
            without = self._rewards(rest)
            bar = (self._rewards(totals) - without).sum() - self.sets.penalty(mask)
            bar += config.ADJUSTMENT_COST
            for near, each in self._neighbours(mask, own):
                anywhere = self._totals([self.sets.in_any_context(near)], [each])
                gains = self._rewards(rest + anywhere) - without
                if gains.clip(0).sum() > bar:
                    near, gain = self.sets.in_best_contexts(near, gains)
                    if (gain := gain - self.sets.penalty(near)) > bar:
                        bar, masks[j], points[j] = gain, near, each
            totals = rest + self._totals([masks[j]], [points[j]])
        unit = np.abs(card.weights).max(initial=0) / config.MAX_POINTS
        return self.judged(masks, points * unit)

    def points(self, card: Card) -> Ints:
        """Small whole numbers that choose about as well as the weights."""
        enough = self._rewards(card.totals).sum() - config.ROUNDING_LOSS
        for top in range(1, config.MAX_POINTS):
            points, exact = _rounded(card.weights, top), _scaled(card.weights, top)
            close = np.all(np.abs(points - exact) <= config.MAX_DISTORTION * np.abs(exact))
            if close and self._rewards(self._totals(card.masks, points)).sum() >= enough:
                return points
        return card.points

    def _neighbours(self, mask: Flags, points: int) -> Iterator[tuple[Flags, int]]:
        for step in (0, *config.POINT_STEPS, *(-step for step in config.POINT_STEPS)):
            if 0 < abs(points + step) <= config.MAX_POINTS:
                yield mask, points + step
        for column in self.sets.tested(mask):
            if not self.settled[column]:
                yield from ((near, points) for near in self.sets.nudged(mask, column))

    def _changed(self, card: Card, change: _Change) -> Card:
        places = [[mask is old for mask in card.masks].index(True) for old in change.old]
        kept = [mask for j, mask in enumerate(card.masks) if j not in places]
        weight = [card.weights[places[0]] * change.factor] * len(change.new)
        return self.judged(kept + change.new, np.append(np.delete(card.weights, places), weight))

    def _promising(self, card: Card) -> list[_Change]:
        """The simplifications that pay, or might with new weights; the best first."""
        points = dict(zip(map(id, card.masks), card.points.tolist(), strict=True))
        reward, found = self._rewards(card.totals).sum(), []
        for old, new, factor in self._simplifications(card):
            moves = [-points[id(mask)] for mask in old] + [points[id(old[0])] * factor] * len(new)
            loss = reward - self._rewards(card.totals + self._totals(old + new, moves)).sum()
            saving = sum(map(self.sets.penalty, old)) - sum(map(self.sets.penalty, new))
            if loss < config.REFIT_WITHIN * saving:
                found.append((loss - saving, _Change(old, new, factor)))
        return [change for _, change in sorted(found, key=itemgetter(0))]

    def _simplifications(self, card: Card) -> Iterator[_Change]:
        sets = self.sets
        for j, (mask, points) in enumerate(zip(card.masks, card.points, strict=True)):
            yield _Change([mask], [])
            yield from (_Change([mask], [wider]) for wider in sets.relaxed(mask))
            # Two rules that differ in one column become one, for where just one of them holds.
            for form, weight in [(mask, points), *((m, -points) for m in sets.complement(mask))]:
                for other, its in zip(card.masks[:j], card.points, strict=False):
                    if its and len(columns := sets.tested(form == other)) == 1:
                        own, theirs = (each[sets.bins(columns[0])] for each in (form, other))
                        factor = (weight * own + its * theirs)[own != theirs].mean() / its
                        merged = sets.worded(form, columns[0], own != theirs)
                        for each in filter(sets.tells_apart, merged):
                            yield _Change([other, mask], [each], factor)

    def _totals(self, masks: list[Flags], points: Array | list[float]) -> Array:
        totals = np.zeros(len(self.values), np.int16)
        for mask, each in zip(masks, points, strict=True):
            totals += self.sets.cover(mask).view(np.int8) * round(each)
        return totals

    def _rewards(self, totals: Array) -> Floats:
        return rewards(totals, self.values, self.sets.starts)


def _scaled(weights: Floats, top: int) -> Floats:
    return np.asarray(weights * top / (np.abs(weights).max(initial=0) or 1))


def _rounded(weights: Floats, top: int = config.MAX_POINTS) -> Ints:
    """A small weight still breaks ties, so it keeps a point."""
    scaled = _scaled(weights, top)
    return np.asarray(np.sign(scaled) * np.maximum(np.abs(scaled).round(), 1), np.int64)


def rewards(totals: Array, values: Floats, starts: Ints) -> Floats:
    """For each set, the mean value of its candidates with the most points."""
    _fill_rewards(totals, values, starts, earned := np.empty(len(starts) - 1))
    return earned


@entry
def _fill_rewards(totals: Array, values: Floats, starts: Ints, out: Floats) -> None:
    for i in range(out.size):
        first, end = np.uint64(starts[i]), np.uint64(starts[i + 1])
        most, tied, earned = totals[first], 0, 0.0
        for k in range(first, end):
            most = max(most, totals[k])
        for k in range(first, end):
            tied += int(totals[k] == most)
            earned += values[k] * (totals[k] == most)
        out[i] = earned / tied
