"""Scores every way of adding one literal to a term, by its second-order gain.

    gain = G^2 / (2 (H + precision))

as in gradient-boosted trees (Chen and Guestrin 2016). For one action, let g and h be the sums of
the gradients and curvatures on the split's yes side, and g_p and h_p those over the whole parent.
A split is credited only with what it tells apart:

    G = g - g_p h / h_p,    H = h (1 - h / h_p)

Over actions, G adds up with each action's code and H with its square. A split's *merit* is its
best gain over scopes, plus the prior's log odds of that scope, less the split's cost. Our own
shortcut: VERSUS is tried only for the action that gains most by itself.
"""

from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Ints
from rulebandit.core.jit import kernel, routine
from rulebandit.learners.rulebandit.model.action_coding import OWN, SHARED, VERSUS
from rulebandit.learners.rulebandit.search.bitsets import Bitsets, popcount, term_mask
from rulebandit.learners.rulebandit.search.prior import Prior, rounded
from rulebandit.learners.rulebandit.search.splits import Splits

NO_MERIT = -1e9


class SplitGains(NamedTuple):
    """For each split: the result, then the sums that lead to it."""

    merits: Floats
    scopes: Ints
    actions: Floats  # that gains most by itself; a float, so that the loop vectorises
    best_gain: Floats  # of that action
    best_g: Floats
    best_h: Floats
    all_g: Floats  # of all actions
    all_h: Floats
    g: Floats  # of the action at hand
    h: Floats


def new_split_gains(splits: int) -> SplitGains:
    merits, *sums = np.zeros((len(SplitGains._fields) - 1, splits))
    return SplitGains(merits, np.zeros(splits, np.int64), *sums)


@routine
def find_split_gains(
    bitsets: Bitsets, splits: Splits, prior: Prior, parent: Ints, out: SplitGains
) -> None:
    """The inner loops run over the splits, and vectorise."""
    for s in range(out.g.size):
        out.actions[s] = out.best_gain[s] = out.best_g[s] = out.best_h[s] = 0.0
        out.all_g[s] = out.all_h[s] = out.g[s] = out.h[s] = 0.0
    for action in range(bitsets.starts.size - 1):
        parent_g = parent_h = 0.0
        for word in range(bitsets.starts[action], bitsets.starts[action + 1]):
            mask, split_masks = term_mask(bitsets, splits, parent, word), bitsets.split_masks[word]
            if mask:
                g, h = bitsets.gradients[word], bitsets.curvatures[word]
                parent_g += g * popcount(mask)
                parent_h += h * popcount(mask)
                for s in range(split_masks.size):
                    count = popcount(mask & split_masks[s])
                    out.g[s] += g * count
                    out.h[s] += h * count
        if parent_h > 0.0:
            _close_action(out, action, parent_g, parent_h, prior.precision)
    _choose_scopes(out, prior)


@kernel
def _close_action(
    out: SplitGains, action: int, parent_g: float, parent_h: float, precision: float
) -> None:
    """Add an action's G and H to the totals, and clear its sums for the next."""
    for s in range(out.g.size):
        part = out.h[s] * (1.0 / parent_h)
        g, h = out.g[s] - part * parent_g, out.h[s] * (1.0 - part)
        out.g[s] = out.h[s] = 0.0
        out.all_g[s] += g
        out.all_h[s] += h
        gain = _gain(g, h, precision)
        better = gain > out.best_gain[s] + 1e-9
        out.best_gain[s] = gain if better else out.best_gain[s]
        out.best_g[s] = g if better else out.best_g[s]
        out.best_h[s] = h if better else out.best_h[s]
        out.actions[s] = float(action) if better else out.actions[s]


@kernel
def _choose_scopes(out: SplitGains, prior: Prior) -> None:
    log_odds, precision, other = prior.scope_log_odds, prior.precision, prior.versus_code
    for s in range(out.g.size):
        g, h, all_g, all_h = out.best_g[s], out.best_h[s], out.all_g[s], out.all_h[s]
        against = _gain(g + other * (all_g - g), h + other * other * (all_h - h), precision)
        own = rounded(log_odds[OWN] + out.best_gain[s])
        versus = rounded(log_odds[VERSUS] + against)
        top = max(own, versus, log_odds[SHARED] + _gain(all_g, all_h, precision))
        out.scopes[s] = OWN if top == own else VERSUS if top == versus else SHARED
        out.merits[s] = rounded(top - prior.split_costs[s]) if all_h > 1e-9 else NO_MERIT


@kernel
def _gain(g: float, h: float, precision: float) -> float:
    return 0.5 * g * g / (h + precision)
