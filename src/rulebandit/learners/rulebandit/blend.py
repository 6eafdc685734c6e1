"""How far to trust each part of the model: a logistic regression on their forecasts."""

from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Flags, Floats
from rulebandit.core.jit import routine
from rulebandit.core.saving import storable
from rulebandit.learners.rulebandit.link import RewardScale, compete, logistic, weight

# Trends and cases each have a view in which actions stand alone, then one in which they compete.
TERMS, TRENDS, CASES, PARTS = 0, 1, 3, 5

_LEAST_TRUST = 0.04  # in the terms
_WORTHWHILE = np.array([0, 0.05, 0.05, 0.1, 0.1])  # cases take the most time
_WANDER = 2e-5  # the variance that trust gains with each error


@storable
class Blend(NamedTuple):
    awake: Flags  # (parts,) a part that earns no trust is put to sleep, and then costs nothing
    trust: Floats  # (parts,)
    covariance: Floats  # (parts, parts)
    savings: Floats  # (2,) squared error saved against the terms alone, and its variance
    gain: Floats  # (parts,) scratch


def terms_alone() -> Blend:
    trust = np.eye(PARTS)[TERMS].copy()
    return Blend(trust > 0, trust, np.zeros((PARTS, PARTS)), np.zeros(2), np.zeros(PARTS))


def woken(blend: Blend, at_start: bool) -> Blend:
    """Wake every part. At the start they share the trust; later a sleeper must earn its share."""
    awake, savings = np.ones(PARTS, np.bool_), np.zeros(2)
    if at_start:
        trust = np.where(np.arange(PARTS) == TERMS, 0.5, 0.5 / (PARTS - 1))
        return Blend(awake, trust, 0.05 * np.eye(PARTS), savings, blend.gain)
    known = blend.awake & blend.awake[TRENDS:].any()
    covariance = blend.covariance * np.outer(known, known) + np.diag(0.01 * ~known)
    return Blend(awake, blend.trust.copy(), covariance, savings, blend.gain)


def pruned(blend: Blend, old: float, proof: float) -> Blend:
    """Put to sleep the parts with little trust, or all aides unless they have beaten the terms by
    `proof` standard errors. The share of steps that is `old` sets how much is carried forward."""
    saved, variance = blend.savings
    awake = blend.awake & (blend.trust >= _WORTHWHILE)
    if saved <= 0.5 + proof * variance**0.5 or not awake[TRENDS:].any():
        return terms_alone()
    savings = blend.savings * (old**2, old**4)
    return blend._replace(awake=awake, trust=blend.trust * awake, savings=savings)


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
    saved = ((y - logistic(forecasts[TERMS, action])) ** 2 - (y - p) ** 2) / scale.dispersion
    blend.savings[0] += saved
    blend.savings[1] += saved * saved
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
