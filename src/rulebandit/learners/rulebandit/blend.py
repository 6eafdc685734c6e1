"""How far to trust each part of the model: a logistic regression on their forecasts."""

from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Flags, Floats
from rulebandit.core.jit import routine
from rulebandit.core.saving import storable
from rulebandit.learners.rulebandit.link import RewardScale, logistic, weight

# Trends and cases each have a view in which actions stand alone, then one in which they compete.
TERMS, TRENDS, CASES, PARTS = 0, 1, 3, 5


@storable
class Blend(NamedTuple):
    awake: Flags  # (parts,) a part that earns no trust is put to sleep, and then costs nothing
    trust: Floats  # (parts,)
    covariance: Floats  # (parts, parts)
    losses: Floats  # (2,) squared errors of the blend and of the terms alone
    gain: Floats  # (parts,) scratch


def terms_alone() -> Blend:
    trust = np.eye(PARTS)[TERMS].copy()
    return Blend(trust > 0, trust, np.zeros((PARTS, PARTS)), np.zeros(2), np.zeros(PARTS))


@routine
def update_blend(
    blend: Blend,
    scale: RewardScale,
    forecasts: Floats,
    action: int,
    y: float,
    score: float,
    kn: Floats,
) -> None:
    """One extended Kalman step. Trust drifts, since the parts learn at different speeds."""
    p, variance, gain = logistic(score), 0.0, blend.gain
    blend.losses[0] += (y - p) ** 2
    blend.losses[1] += (y - logistic(forecasts[TERMS, action])) ** 2
    precision = weight(scale, y, p)
    for i in range(PARTS):
        gain[i] = 0.0
        if blend.awake[i]:
            blend.covariance[i, i] += (
                kn[3] * 4.0 * abs(y - p) ** 2 / scale.dispersion * scale.spread / 4.0
            )
            for k in range(PARTS):
                gain[i] += blend.covariance[i, k] * forecasts[k, action] * blend.awake[k]
            variance += gain[i] * forecasts[i, action]
    damping = 1.0 / (1.0 + precision * variance)
    for i in range(PARTS):
        moved = blend.trust[i] + gain[i] * (y - p) / scale.dispersion * damping
        blend.trust[i] = max(moved, 0.05 if i == TERMS else 0.0)
        for k in range(PARTS):
            blend.covariance[i, k] -= gain[i] * gain[k] * precision * damping
