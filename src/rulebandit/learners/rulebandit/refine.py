"""Score every way of adding one condition to a term, from the residuals on a sheet."""

from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Ints
from rulebandit.core.jit import kernel, routine
from rulebandit.learners.rulebandit.pool import OWN, SHARED, VERSUS
from rulebandit.learners.rulebandit.prior import Prior, rounded
from rulebandit.learners.rulebandit.sheet import Sheet, holding, popcount
from rulebandit.learners.rulebandit.splits import Splits


class Refinements(NamedTuple):
    """For the yes side of each split. A *pull* is a sum of residuals, a *mass* one of weights."""

    merits: Floats  # the best log odds of any action and kind, before the parent's own prior
    kinds: Ints
    actions: Floats  # the action that gains most by itself
    best: Floats  # (3, splits) that action's gain, pull and mass
    sums: Floats  # (4, splits) the pull and mass of one action, then of all actions


def new_refinements(splits: int) -> Refinements:
    each = np.zeros(splits), np.zeros(splits, np.int64), np.zeros(splits)
    return Refinements(*each, np.zeros((3, splits)), np.zeros((4, splits)))


@routine
def refine(sheet: Sheet, splits: Splits, prior: Prior, parent: Ints, out: Refinements) -> None:
    """Residuals are taken about the parent's mean for the same action, so that a split is credited
    only with what it tells apart. The inner loops run over the splits, and vectorise."""
    pull, mass, all_pull, all_mass = out.sums[0], out.sums[1], out.sums[2], out.sums[3]
    best_gain, best_pull, best_mass = out.best[0], out.best[1], out.best[2]
    ridge, rest = prior.ridge, prior.rest
    for s in range(pull.size):
        all_pull[s] = all_mass[s] = best_gain[s] = best_pull[s] = best_mass[s] = 0.0
    for action in range(sheet.starts.size - 1):
        parent_pull = parent_mass = 0.0
        for word in range(sheet.starts[action], sheet.starts[action + 1]):
            rows, answers = holding(sheet, splits, parent, word), sheet.answers[word]
            if rows:
                residual, weight = sheet.residuals[word], sheet.weights[word]
                parent_pull += residual * popcount(rows)
                parent_mass += weight * popcount(rows)
                for s in range(answers.size):
                    count = popcount(rows & answers[s])
                    pull[s] += residual * count
                    mass[s] += weight * count
        if parent_mass > 0.0:
            for s in range(pull.size):
                part = mass[s] * (1.0 / parent_mass)
                g, h = pull[s] - part * parent_pull, mass[s] * (1.0 - part)
                pull[s] = mass[s] = 0.0
                all_pull[s] += g
                all_mass[s] += h
                gain = _gain(g, h, ridge)
                better = gain > best_gain[s] + 1e-9
                best_gain[s] = gain if better else best_gain[s]
                best_pull[s] = g if better else best_pull[s]
                best_mass[s] = h if better else best_mass[s]
                out.actions[s] = float(action) if better else out.actions[s]
    for s in range(pull.size):
        g, h = best_pull[s], best_mass[s]
        against = _gain(g - rest * (all_pull[s] - g), h + rest * rest * (all_mass[s] - h), ridge)
        own, versus = prior.kinds[OWN] + best_gain[s], prior.kinds[VERSUS] + against
        shared = prior.kinds[SHARED] + _gain(all_pull[s], all_mass[s], ridge)
        own, versus = rounded(own), rounded(versus)
        top = max(own, versus, shared)
        out.kinds[s] = OWN if top == own else VERSUS if top == versus else SHARED
        out.merits[s] = rounded(top - prior.split_costs[s]) if all_mass[s] > 1e-9 else -1e9


@kernel
def _gain(pull: float, mass: float, ridge: float) -> float:
    return 0.5 * pull * pull / (mass + ridge)
