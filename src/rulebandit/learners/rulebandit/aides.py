"""The parts of the model that are not rules, and their blend with the terms."""

import math
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats
from rulebandit.core.jit import routine
from rulebandit.core.rng import Rng
from rulebandit.core.saving import storable
from rulebandit.learners.rulebandit.blend import CASES, TERMS, TRENDS, Blend, terms_alone
from rulebandit.learners.rulebandit.cases import Cases, no_cases, score_cases, update_cases
from rulebandit.learners.rulebandit.features import Features, describe, no_features
from rulebandit.learners.rulebandit.link import RewardScale
from rulebandit.learners.rulebandit.trends import (
    Trends,
    doubt_trend,
    new_trends,
    score_trends,
    update_trends,
)

_OPTIMISM = 2.5  # standard deviations


@storable
class Aides(NamedTuple):
    """Each aide has two views: in view 0 the actions stand alone, and in view 1 they compete, as
    when exactly one is right and so a reward for one says something of them all."""

    features: Features
    trends: tuple[Trends, Trends]
    cases: Cases
    blend: Blend
    rng: Rng  # their own, so that what is learned does not depend on how often `act` was called


def no_aides(actions: int, rng: Rng) -> Aides:
    alone, competing = (new_trends(actions, 0, RewardScale(), view, 1.0) for view in range(2))
    return Aides(no_features(), (alone, competing), no_cases(actions), terms_alone(), rng)


def with_new_action(aides: Aides) -> Aides:
    """Asleep, but for cases that have no pull on the new action. Trends must be fitted afresh."""
    pulls = np.pad(aides.cases.pulls, ((0, 0), (0, 1), (0, 0)))
    return no_aides(pulls.shape[1], aides.rng)._replace(cases=aides.cases._replace(pulls=pulls))


@routine
def score_aides(aides: Aides, x: Floats, raw: Floats) -> None:
    """Fill the rows of `raw` that belong to waking parts."""
    awake, values = aides.blend.awake, aides.features.values
    describe(aides.features, x, values)
    for view in range(2):
        if awake[TRENDS + view]:
            score_trends(aides.trends[view], values, raw[TRENDS + view])
    if awake[CASES] or awake[CASES + 1]:
        score_cases(aides.cases, awake[CASES:], values, raw[CASES:])


@routine
def doubt_aides(aides: Aides, leader: int, variances: Floats, optimism: Floats) -> float:
    """Where trends are trusted, their doubt replaces the terms', and favours the actions that they
    know less of than the leader. Returns the terms' remaining share, from 0 to 1."""
    trust, trends, values = aides.blend.trust, aides.trends[0], aides.features.values
    linear = trust[TRENDS] / (trust[TRENDS] + trust[TERMS])
    linear = linear if linear > 0.2 else 0.0
    own = doubt_trend(trends, values, leader) if linear else 0.0
    for a in range(variances.size):
        doubt = doubt_trend(trends, values, a) if linear and a != leader else own
        variances[a] = (1.0 - linear) * max(variances[a], 0.0) + linear * 0.2 * (own + doubt)
        optimism[a] = linear * _OPTIMISM * (math.sqrt(doubt) - math.sqrt(own))
    return float(1.0 - linear)


@routine
def update_aides(
    aides: Aides, scale: RewardScale, signal: float, raw: Floats, action: int, y: float
) -> None:
    """Take in a share `y`, for the context that was scored last."""
    awake, values = aides.blend.awake, aides.features.values
    for view in range(2):
        if awake[TRENDS + view]:
            update_trends(aides.trends[view], scale, values, action, y, raw[TRENDS + view])
    if awake[CASES] or awake[CASES + 1]:
        update_cases(
            aides.cases, scale, signal, awake[CASES:], values, action, y, raw[CASES:], aides.rng
        )
