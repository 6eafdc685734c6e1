"""How far to trust each part of the model: a logistic regression on their forecasts."""

from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Flags, Floats
from rulebandit.core.jit import routine
from rulebandit.core.saving import storable
from rulebandit.learners.rulebandit.link import RewardScale, compete, logistic, weight

# Trends and cases each have a view in which actions stand alone, then one in which they compete.
TERMS, TRENDS, CASES, PARTS = 0, 1, 3, 5

_LEAST_TRUST = 0.04
_WANDER = 2e-5  # the variance that trust gains with each error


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


def woken(blend: Blend, at_start: bool) -> Blend:
    """Wake every part. At the start they share the trust; later a sleeper must earn its share."""
    awake, losses = np.ones(PARTS, np.bool_), np.zeros(2)
    if at_start:
        trust = np.where(np.arange(PARTS) == TERMS, 0.5, 0.5 / (PARTS - 1))
        return Blend(awake, trust, 0.12 * np.eye(PARTS), losses, blend.gain)
    known = blend.awake & blend.awake[TRENDS:].any()
    covariance = blend.covariance * np.outer(known, known) + np.diag(0.01 * ~known)
    return Blend(awake, blend.trust.copy(), covariance, losses, blend.gain)


def pruned(blend: Blend, old: float) -> Blend:
    """Put to sleep the parts with no trust, or all aides if the terms do as well without them.
    The share of all steps that is `old` sets how much of the losses is carried forward."""
    blended, alone = blend.losses
    awake = blend.awake & (blend.trust >= _LEAST_TRUST)
    if alone <= blended + 0.5 or not awake[TRENDS:].any():
        return terms_alone()
    return blend._replace(awake=awake, trust=blend.trust * awake, losses=old**2 * blend.losses)


@routine
def mix(blend: Blend, raw: Floats, logits: Floats, blended: Floats) -> None:
    """Turn each waking part's raw scores into logits, and add them up by trust."""
    for a in range(blended.size):
        blended[a] = 0.0
    for part in range(PARTS):
        if blend.awake[part]:
            own = logits[part]
            for a in range(own.size):
                own[a] = raw[part, a]
            if part == TRENDS + 1 or part == CASES + 1:
                compete(own)
            for a in range(own.size):
                blended[a] += blend.trust[part] * own[a]


@routine
def update_blend(
    blend: Blend, scale: RewardScale, forecasts: Floats, action: int, y: float, p: float
) -> None:
    """One extended Kalman step. Trust drifts, since the parts learn at different speeds."""
    variance, gain = 0.0, blend.gain
    blend.losses[0] += (y - p) ** 2 / scale.dispersion
    blend.losses[1] += (y - logistic(forecasts[TERMS, action])) ** 2 / scale.dispersion
    precision = weight(scale, y, p)
    for i in range(PARTS):
        gain[i] = 0.0
        if blend.awake[i]:
            blend.covariance[i, i] += _WANDER * (y - p) ** 2 / scale.dispersion * scale.spread
            for k in range(PARTS):
                gain[i] += blend.covariance[i, k] * forecasts[k, action] * blend.awake[k]
            variance += gain[i] * forecasts[i, action]
    damping = 1.0 / (1.0 + precision * variance)
    for i in range(PARTS):
        moved = blend.trust[i] + gain[i] * (y - p) / scale.dispersion * damping
        blend.trust[i] = max(moved, _LEAST_TRUST if i == TERMS else 0.0)
        for k in range(PARTS):
            blend.covariance[i, k] -= gain[i] * gain[k] * precision * damping
