"""Sums over a sheet for the weighted regression of rewards on terms, and its fitted values."""

from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Ints, Words
from rulebandit.core.jit import entry, kernel
from rulebandit.learners.rulebandit.link import RewardScale, logistic
from rulebandit.learners.rulebandit.sheet import Sheet, popcount


class Design(NamedTuple):
    """The regression's columns, besides each action's base."""

    rows: Words  # (words, terms)
    actions: Ints  # (terms,)
    reach: Floats  # (terms, 2)


class Sums(NamedTuple):
    gram: Floats  # (terms + 1, terms + 1) the last row and column hold the targets
    with_bases: Floats  # (terms + 1, actions)
    tries: Floats  # (terms, actions)


def sums_of(sheet: Sheet, design: Design) -> Sums:
    terms, actions = len(design.actions), len(sheet.starts) - 1
    sums = Sums(
        np.zeros((terms + 1, terms + 1)), np.zeros((terms + 1, actions)), np.zeros((terms, actions))
    )
    _accumulate(sheet, design, sums, np.empty((2, terms)))
    return sums


def refit(sheet: Sheet, design: Design, mean: Floats, scale: RewardScale, fits: Floats) -> None:
    """Set each row's expected reward under the weights `mean`."""
    _refit(sheet, design, mean, scale, np.empty(sheet.targets.shape), fits)


@kernel
def reach_of(design: Design, j: int, action: int) -> float:
    return float(design.reach[j, 0] * (design.actions[j] == action) + design.reach[j, 1])


@entry
def _accumulate(sheet: Sheet, design: Design, sums: Sums, work: Floats) -> None:
    terms, reach, weighted = design.actions.size, work[0], work[1]
    for action in range(sheet.starts.size - 1):
        for j in range(terms):
            reach[j] = reach_of(design, j, action)
        for word in range(sheet.starts[action], sheet.starts[action + 1]):
            rows, targets = design.rows[word], sheet.targets[word]
            sums.with_bases[terms, action] += _masked_sum(targets, sheet.used[word])
            for j in range(terms):
                weighted[j] = reach[j] * sheet.weights[word]
                own, line = rows[j], sums.gram[j]
                sums.tries[j, action] += popcount(own)
                if own and reach[j] != 0.0:
                    sums.with_bases[j, action] += weighted[j] * popcount(own)
                    sums.gram[terms, j] += reach[j] * _masked_sum(targets, own)
                    factor = reach[j]
                    for k in range(j + 1):
                        line[k] += factor * weighted[k] * popcount(own & rows[k])
    for j in range(terms + 1):
        for k in range(j):
            sums.gram[k, j] = sums.gram[j, k]


@entry
def _refit(
    sheet: Sheet, design: Design, mean: Floats, scale: RewardScale, scores: Floats, fits: Floats
) -> None:
    actions = sheet.starts.size - 1
    for action in range(actions):
        for word in range(sheet.starts[action], sheet.starts[action + 1]):
            line = scores[word]
            for bit in range(line.size):
                line[bit] = mean[action]
            for j in range(design.actions.size):
                rows, added = design.rows[word, j], mean[actions + j] * reach_of(design, j, action)
                if rows and added != 0.0:
                    for bit in range(line.size):
                        line[bit] += added if (rows >> np.uint64(bit)) & np.uint64(1) else 0.0
    for i in range(fits.size):
        place = sheet.places[i]
        fits[i] = scale.low + scale.span * logistic(scores[place >> 6, place & 63])


@kernel
def _masked_sum(values: Floats, rows: np.uint64) -> float:
    total = 0.0
    for bit in range(values.size):
        total += values[bit] * float((rows >> np.uint64(bit)) & np.uint64(1))
    return total
