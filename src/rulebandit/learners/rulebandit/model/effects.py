"""What a candidate's id adds to the rules' score: a random effect (Robinson 1991).

    b_id ~ N(0, tau^2)

Given the terms, an id whose rows have the curvature H and the working target T has the posterior
variance 1 / (H + 1 / tau^2) and the mean T times that. So an id is shrunk toward what its
attributes predict, and a new one is expected to earn just that. Each reward is one `kalman` step.
At a refit tau^2 takes MacKay's (1992) evidence update, with pseudo-counts of our own.

Only the ids of remembered rows have a place, so the table is bounded though ids never repeat.
"""

from typing import Annotated, NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Ints
from rulebandit.core.jit import entry, kernel
from rulebandit.core.shapes import Positive, Shape
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.model.kalman import kalman_rates
from rulebandit.learners.rulebandit.model.link import Link, expit

_FREE = -1.0
_PROBES = 16  # in a table that is this crowded, a new id waits for the next refit
_NEWTON_STEPS, _EVIDENCE_STEPS = 2, 4


class Effects(NamedTuple):
    """A hash table with linear probing. It has no places if the actions are listed."""

    keys: Annotated[Floats, Shape("places", low=_FREE)] = np.zeros(0)
    means: Annotated[Floats, Shape("places")] = np.zeros(0)
    variances: Annotated[Floats, Shape("places", low=0)] = np.zeros(0)
    tries: Annotated[Floats, Shape("places", low=0)] = np.zeros(0)
    prior_variance: Positive = 1.0


NO_EFFECTS = Effects()


def new_effects(ids: int, prior_variance: float) -> Effects:
    """With room for so many ids, and for those that come before the next refit."""
    places = config.PLACES_PER_ID * ids + config.SPARE_PLACES
    keys, variances = np.full(places, _FREE), np.full(places, prior_variance)
    return Effects(keys, np.zeros(places), variances, np.zeros(places), prior_variance)


def effects_of(effects: Effects, keys: Floats) -> Floats:
    """The mean effect for each of many keys."""
    means = np.empty(len(keys))
    _look_up(effects, np.ascontiguousarray(keys), means)
    return means


def fit_effects(
    old: Effects, link: Link, keys: Floats, scores: Floats, y: Floats, weights: Floats
) -> Effects:
    """The effects for rows to which the terms alone give these `scores`."""
    known = np.flatnonzero(keys == keys)
    ids, owners, counts = np.unique(keys[known], return_inverse=True, return_counts=True)
    scores, y, weights = scores[known], y[known], weights[known] / link.dispersion
    guess, prior = config.EFFECT_VARIANCE * link.prior_variance, config.EFFECT_PRIOR_COUNT
    means, variance, repeats = effects_of(old, ids), guess, counts > 1
    for _ in range(_NEWTON_STEPS):
        p = expit(scores + means[owners])
        h = np.bincount(owners, weights * np.maximum(p * (1 - p), link.min_curvature), len(ids))
        targets = np.bincount(owners, weights * (y - p), len(ids)) + h * means
        for _ in range(_EVIDENCE_STEPS):  # an id with one row cannot be told from noise
            variances = 1 / (h + 1 / variance)
            squares = np.sum((targets * variances) ** 2, where=repeats)
            determined = np.sum(h * variances, where=repeats)
            variance = float((squares + prior * guess) / (determined + prior))
        variances = 1 / (h + 1 / variance)
        step = np.clip(targets * variances - means, -config.MAX_EFFECT_STEP, config.MAX_EFFECT_STEP)
        means = means + step
    effects = new_effects(len(ids), variance)
    _fill(effects, ids, means, variances, counts)
    return effects


@kernel
def effect_of(effects: Effects, key: float) -> tuple[float, float, float]:
    """The mean, the variance and the id's tries. A candidate with no id has no effect to learn."""
    place = _place_of(effects, key)
    if place < 0:
        return (0.0, effects.prior_variance, 0.0) if key == key else (0.0, 0.0, np.inf)
    return effects.means[place], effects.variances[place], effects.tries[place]


@kernel
def update_effect(effects: Effects, link: Link, key: float, y: float, p: float) -> None:
    """Take in a scaled reward that the rules, with the effect, had forecast as `p`."""
    place = _place_of(effects, key)
    if place >= 0:
        variance = effects.variances[place]
        step, shrinkage = kalman_rates(link, y, p, variance)
        effects.keys[place] = key
        effects.tries[place] += 1.0
        effects.means[place] += step * variance
        effects.variances[place] -= shrinkage * variance * variance


@kernel
def _place_of(effects: Effects, key: float) -> int:
    """The key's place, or the free one that it would take, or -1."""
    if effects.keys.size and 0.0 <= key < 2.0**32:
        for probe in range(_PROBES):
            place = (int(key) + probe) % effects.keys.size
            if effects.keys[place] == key or effects.keys[place] == _FREE:
                return int(place)
    return -1


@entry
def _look_up(effects: Effects, keys: Floats, means: Floats) -> None:
    for i in range(keys.size):
        means[i] = effect_of(effects, keys[i])[0]


@entry
def _fill(effects: Effects, keys: Floats, means: Floats, variances: Floats, tries: Ints) -> None:
    for i in range(keys.size):
        place = _place_of(effects, keys[i])
        if place >= 0:
            effects.keys[place], effects.means[place] = keys[i], means[i]
            effects.variances[place], effects.tries[place] = variances[i], tries[i]
