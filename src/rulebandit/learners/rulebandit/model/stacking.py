"""Stacking (Wolpert 1992; Breiman 1996): a logistic regression on the parts' logits.

    score_a = c + sum over the parts m that are awake of  weight_m * (logit_ma - c),  weight_m >= 0

Each logit is a forecast made before its reward was known, so no rows need be held out. The weights
take one `kalman` step for each reward, and diffuse, since the parts learn at different speeds.
The centre c is the link's level, so that this wandering does not move the level of all forecasts.

Our own heuristics: clipping the weights after the step, and putting experts to sleep.
"""

from typing import Annotated, NamedTuple

import numpy as np

from rulebandit.core.arrays import Flags, Floats
from rulebandit.core.jit import routine
from rulebandit.core.shapes import Shape
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.model.kalman import kalman_rates, kalman_update
from rulebandit.learners.rulebandit.model.link import Link, logistic
from rulebandit.learners.rulebandit.model.softmax import SOFTMAX, VIEWS, softmax_logits

# The parts: the rules, then each expert in each view.
RULES = 0
LINEAR = RULES + 1
KERNEL = LINEAR + VIEWS
PARTS = KERNEL + VIEWS

_MIN_WEIGHTS = np.repeat([0, config.MIN_LINEAR_WEIGHT, config.MIN_KERNEL_WEIGHT], [1, VIEWS, VIEWS])


class Stacking(NamedTuple):
    awake: Annotated[Flags, Shape("5")]  # a part that is asleep costs no time
    weights: Annotated[Floats, Shape("5", low=0)]
    covariance: Annotated[Floats, Shape("5, 5")]
    saving: Annotated[Floats, Shape("1")]  # squared error saved against the rules alone
    saving_variance: Annotated[Floats, Shape("1", low=0)]
    centre: float = 0.0


def rules_alone() -> Stacking:
    weights = np.eye(PARTS)[RULES].copy()
    return Stacking(weights > 0, weights, np.zeros((PARTS, PARTS)), np.zeros(1), np.zeros(1))


def usable_parts(actions: int) -> Flags:
    """One action has no rivals, and so no SOFTMAX view."""
    usable = np.ones(PARTS, np.bool_)
    usable[LINEAR + SOFTMAX] = usable[KERNEL + SOFTMAX] = actions > 1
    return usable


def woken(stacking: Stacking, usable: Flags, at_start: bool) -> Stacking:
    """Wake every usable part. At the start they share the weight; later it must be earned."""
    if at_start:
        rest = (1 - config.FIRST_RULES_WEIGHT) / (PARTS - 1)
        weights = np.where(np.arange(PARTS) == RULES, config.FIRST_RULES_WEIGHT, rest * usable)
        if not usable.all():
            weights[usable] = config.FIRST_PAIR_WEIGHTS
        covariance = config.FIRST_WEIGHT_VARIANCE * np.diag(usable.astype(np.float64))
    else:
        known = stacking.awake & stacking.awake[LINEAR:].any()
        weights = stacking.weights.copy()
        covariance = stacking.covariance * np.outer(known, known)
        covariance += np.diag(config.WOKEN_WEIGHT_VARIANCE * (usable & ~known))
    return Stacking(usable, weights, covariance, np.zeros(1), np.zeros(1))


def pruned(stacking: Stacking, old: float, proof: float) -> Stacking:
    """Put to sleep the parts with little weight, or all experts unless they have beaten the rules
    by `proof` standard errors. The fraction of steps that is `old` sets how much is carried on."""
    awake = stacking.awake & (stacking.weights >= _MIN_WEIGHTS)
    needed = config.MIN_SAVING + proof * stacking.saving_variance[0] ** 0.5
    if stacking.saving[0] <= needed or not awake[LINEAR:].any():
        return rules_alone()
    return stacking._replace(
        awake=awake,
        weights=stacking.weights * awake,
        saving=stacking.saving * old**2,
        saving_variance=stacking.saving_variance * old**4,
    )


@routine
def stack(stacking: Stacking, raw: Floats, logits: Floats, scores: Floats) -> None:
    """Turn each waking part's raw scores into logits, and add them up by weight."""
    for a in range(scores.size):
        scores[a] = stacking.centre
    for part in range(PARTS):
        if stacking.awake[part]:
            own = logits[part]
            if part == LINEAR + SOFTMAX or part == KERNEL + SOFTMAX:
                softmax_logits(raw[part], own)
            else:
                for a in range(own.size):
                    own[a] = raw[part, a]
            for a in range(own.size):
                scores[a] += stacking.weights[part] * (own[a] - stacking.centre)


@routine
def update_stacking(
    stacking: Stacking, link: Link, logits: Floats, action: int, y: float, p: float, gain: Floats
) -> None:
    """Take in a scaled reward that was forecast as `p`, from these logits of each part."""
    saved = ((y - logistic(logits[RULES, action])) ** 2 - (y - p) ** 2) / link.dispersion
    stacking.saving[0] += saved
    stacking.saving_variance[0] += saved * saved
    diffusion = config.WEIGHT_DIFFUSION * (y - p) ** 2 / link.dispersion * link.prior_variance
    variance = 0.0
    for i in range(PARTS):
        gain[i] = 0.0
        if stacking.awake[i]:
            stacking.covariance[i, i] += diffusion
            for k in range(PARTS):
                value = (logits[k, action] - stacking.centre) * stacking.awake[k]
                gain[i] += stacking.covariance[i, k] * value
            variance += gain[i] * (logits[i, action] - stacking.centre)
    step, shrinkage = kalman_rates(link, y, p, variance)
    kalman_update(stacking.weights, stacking.covariance, gain, step, shrinkage)
    for i in range(PARTS):
        least = config.MIN_RULES_WEIGHT if i == RULES else 0.0
        stacking.weights[i] = max(stacking.weights[i], least)
