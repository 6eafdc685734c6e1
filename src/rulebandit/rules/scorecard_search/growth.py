"""Grows rules by forward selection and backfitting, on the likelihood less a cost per condition.

A new rule starts from one of the model's terms, a rule already there, or a coarse split of an
attribute, each alone or with a coarse split of the context. All are ranked at once by the score
test, G^2 / 2H. Trying both sides together finds tastes, which neither side shows alone.

Each short-lived id has luck of its own, so a condition on attributes has as many observations as
there are ids. With n of them, it must explain the share 1 - exp(-z^2 / n) of what is unexplained
between ids, which is a likelihood-ratio test at z standard errors. The rest is our own heuristic.
"""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.rules.scorecard_search import config
from rulebandit.rules.scorecard_search.conditional_logit import ConditionalLogit, Fit, eliminated
from rulebandit.tables.binning import FIRST_EDGE_BIN, MISSING_BIN, REST_BIN


class Luck(NamedTuple):
    """Of ids that come and go."""

    ids: Ints  # (pairs,) numbered from 0
    columns: Flags  # (columns,) the attributes, through which it can enter a rule


class _Proposal(NamedTuple):
    gain: float  # less its cost
    mask: Flags
    weight: float


_gain = attrgetter("gain")


class Growth:
    """`cost` is that of a condition, as a share of what perfect rules would add."""

    def __init__(
        self, logit: ConditionalLogit, seeds: Sequence[Flags], cost: float, luck: Luck | None
    ) -> None:
        self.logit, self.sets, self.luck = logit, logit.sets, luck
        sets, self.empty = logit.sets, logit.fitted([], np.zeros(0))
        self.unit = cost * max(logit.likelihood(logit.targets) - self.empty.likelihood, 1e-9)
        self._luck_unit = 0.0
        self._starts = [
            *seeds,
            *(m for c in np.flatnonzero(~sets.fixed).tolist() for m in self._splits(c)),
        ]
        self._covers = np.array([*map(sets.cover, self._starts)]).reshape(-1, len(logit.targets))
        self._penalties = [*map(sets.penalty, self._starts)]
        self._contexts = [sets.everything]
        for column in np.flatnonzero(sets.fixed).tolist():
            for mask in self._splits(column):
                self._contexts += [mask, *sets.worded(mask, column, ~mask[sets.bins(column)])]
        inside = [sets.cover(mask)[sets.starts[:-1]] for mask in self._contexts]
        self._inside = np.array(inside) * logit.importance

    def grown(self, fit: Fit) -> Fit | None:
        """With one more rule, or with its parts, if any pays."""
        self._weigh_luck(fit)
        climbed = (self._climbed(fit.chances, mask) for mask in self._promising(fit))
        best = max(climbed, key=_gain, default=None)
        if best is None or best.gain <= 0:
            return None
        fit = self.logit.fitted([*fit.masks, best.mask], np.append(fit.weights, best.weight))
        return self._regrouped(fit, [best.mask])

    def refitted(self, fit: Fit) -> Fit:
        """Each rule's conditions in turn, with the other rules held fixed."""
        self._weigh_luck(fit)
        masks, weights, logits = list(fit.masks), fit.weights.copy(), fit.weights @ fit.covers
        for j, cover in enumerate(fit.covers):
            logits -= weights[j] * cover
            _, masks[j], weights[j] = self._climbed(self.logit.chances(logits), masks[j])
            logits += weights[j] * self.sets.cover(masks[j])
        return self._regrouped(self.logit.fitted(masks, weights), masks)

    def _regrouped(self, fit: Fit, doubted: list[Flags]) -> Fit:
        """Two effects that add up look at first like one rule for both. So the parts of some rules
        join the others, and then those leave that do not pay."""
        parts = {part.tobytes(): part for mask in doubted for part in self.sets.relaxed(mask)}
        masks = [*fit.masks, *parts.values()]
        wide = self.logit.fitted(masks, np.append(fit.weights, np.zeros(len(parts))))
        kept, weights = eliminated(wide, np.array([*map(self._cost, masks)]))
        if kept == list(range(len(fit.masks))):
            return fit
        narrow = self.logit.fitted([masks[j] for j in kept], weights)
        return max(fit, narrow, key=lambda f: f.likelihood - sum(map(self._cost, f.masks)))

    def _cost(self, mask: Flags) -> float:
        cost = self.unit * self.sets.penalty(mask)
        if self.luck:
            exposed = (c for c in self.sets.tested(mask) if self.luck.columns[c])
            cost += self._luck_unit * sum(self.sets.condition_penalty(mask, c) for c in exposed)
        return cost

    def _weigh_luck(self, fit: Fit) -> None:
        if self.luck:
            importance, ids = self.logit.pair_importance, self.luck.ids
            wanted = np.bincount(ids, importance * self.logit.targets) + 1e-300
            given = np.bincount(ids, importance * fit.chances) + 1e-300
            unexplained, count = wanted @ np.log(wanted / given), 1 / (given @ given)
            self._luck_unit = -np.expm1(-config.CHANCE_SQUARED / count) * unexplained

    def _splits(self, column: int) -> Iterator[Flags]:
        """A few plain conditions on a column: its commonest categories, or some quantiles."""
        sets, counts = self.sets, self.sets.counts(column)
        places = np.arange(len(counts))
        if sets.data.ordered[column]:
            below = np.cumsum(counts[REST_BIN:])
            ranks = np.linspace(0, below[-1], config.THRESHOLD_SPLITS + 2)[1:-1]
            edges = np.minimum(below.searchsorted(ranks) + FIRST_EDGE_BIN, len(counts) - 1)
            splits = [places >= edge for edge in np.unique(edges)]
        else:
            splits = [places == place for place in sets.commonest(column)]
        for flags in [*splits, places == MISSING_BIN]:
            if 0 < counts @ flags < counts.sum():
                yield sets.with_condition(sets.everything, column, flags)

    def _promising(self, fit: Fit) -> Iterator[Flags]:
        sets, masks = self.sets, [*self._starts, *fit.masks]
        covers, residuals = [*self._covers, *fit.covers], self.logit.targets - fit.chances
        if not masks:
            return
        gradients = np.array([sets.sums(cover * residuals) for cover in covers])
        shares = np.array([sets.sums(cover * fit.chances) for cover in covers])
        curvatures = (shares * (1 - shares)) @ self._inside.T + config.RIDGE
        gains = (gradients @ self._inside.T) ** 2 / (2 * curvatures)
        gains[:, 1:] -= self.unit
        gains -= self.unit * np.array([*self._penalties, *map(sets.penalty, fit.masks)])[:, None]
        for start in np.argsort(-gains.max(axis=1), kind="stable")[: config.STARTS]:
            yield masks[start] & self._contexts[gains[start].argmax()]

    def _climbed(self, chances: Floats, mask: Flags) -> _Proposal:
        """The best rule on the way as one condition after another is improved."""

        def proposal(mask: Flags) -> _Proposal:
            weight, gain = self.logit.best_weight(chances, self.sets.cover(mask))
            return _Proposal(gain - self._cost(mask), mask, weight)

        best = latest = proposal(mask)
        for _ in range(config.MAX_CLIMB_STEPS):
            wide = self.sets.cover(self.sets.in_any_context(latest.mask))
            gains = self.logit.gains(chances, wide, latest.weight) / self.unit
            better = self.sets.improved(latest.mask, gains)
            if better is None or not self.sets.tells_apart(better):
                break
            latest = proposal(better)
            best = max(best, latest, key=_gain)
        # The chord overrates a condition that is in place, and knows nothing of luck.
        while wider := [*map(proposal, self.sets.relaxed(latest.mask))]:
            if (widest := max(wider, key=_gain)).gain <= latest.gain:
                break
            latest = widest
        return max(best, latest, key=_gain)
