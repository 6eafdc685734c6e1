"""The parts of the model that are not rules, and their blend with the terms."""

from typing import NamedTuple

from rulebandit.core.arrays import Floats
from rulebandit.core.jit import kernel
from rulebandit.core.rng import Rng
from rulebandit.core.saving import storable
from rulebandit.learners.rulebandit.blend import CASES, TRENDS, Blend
from rulebandit.learners.rulebandit.cases import Cases, score_cases, update_cases
from rulebandit.learners.rulebandit.features import Features, describe
from rulebandit.learners.rulebandit.link import RewardScale
from rulebandit.learners.rulebandit.trends import Trends, score_trends, update_trends


@storable
class Aides(NamedTuple):
    """Each aide has two views: in view 0 the actions stand alone, and in view 1 they compete, as
    when exactly one is right and so a reward for one says something of them all."""

    features: Features
    trends: tuple[Trends, Trends]
    cases: Cases
    blend: Blend
    rng: Rng  # their own, so that what is learned does not depend on how often `act` was called


@kernel
def score_aides(aides: Aides, x: Floats, raw: Floats, kn: Floats) -> None:
    """Fill the rows of `raw` that belong to waking parts."""
    awake, values = aides.blend.awake, aides.features.values
    describe(aides.features, x, values)
    for view in range(2):
        if awake[TRENDS + view]:
            score_trends(aides.trends[view], values, raw[TRENDS + view])
    if awake[CASES] or awake[CASES + 1]:
        score_cases(aides.cases, awake[CASES:], values, raw[CASES:], kn)


@kernel
def update_aides(
    aides: Aides, scale: RewardScale, signal: float, raw: Floats, action: int, y: float, kn: Floats
) -> None:
    """Take in a share `y`, for the context that was scored last."""
    awake, values = aides.blend.awake, aides.features.values
    for view in range(2):
        if awake[TRENDS + view]:
            update_trends(aides.trends[view], scale, values, action, y, raw[TRENDS + view])
    if awake[CASES] or awake[CASES + 1]:
        update_cases(
            aides.cases, scale, signal, awake[CASES:], values, action, y, raw[CASES:], aides.rng, kn
        )
