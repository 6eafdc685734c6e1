"""The sufficient statistics of one Newton step of the regression, and its fitted values.

With X_ij = code(j, action of row i) where term j holds, B the rows' actions as indicators, H the
curvatures and t the working targets of `bitsets`, these are X'HX, X't, X'HB and B't: the normal
equations of iteratively reweighted least squares (Nelder and Wedderburn 1972).
"""

from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Words
from rulebandit.core.jit import entry, kernel
from rulebandit.learners.rulebandit.model.action_coding import ActionCoding, code
from rulebandit.learners.rulebandit.model.link import Link, logistic, unscaled
from rulebandit.learners.rulebandit.search.bitsets import Bitsets, popcount


class Design(NamedTuple):
    """The matrix X."""

    bitsets: Bitsets
    masks: Words  # (words, terms) the rows where each term holds
    coding: ActionCoding

    @property
    def terms(self) -> int:
        return int(self.masks.shape[1])


class Gram(NamedTuple):
    terms: Floats  # (terms + 1, terms + 1) X'HX, bordered by X't
    bases: Floats  # (terms + 1, actions) X'HB, then B't
    tries: Floats  # (terms, actions) the rows of each action where each term holds


def gram_of(design: Design) -> Gram:
    terms, actions = design.terms, design.bitsets.actions
    gram = Gram(
        np.zeros((terms + 1, terms + 1)), np.zeros((terms + 1, actions)), np.zeros((terms, actions))
    )
    _accumulate(design, gram, np.empty(terms), np.empty(terms))
    return gram


def set_fits(design: Design, mean: Floats, link: Link, fits: Floats) -> None:
    """Set each row's expected reward under the bases and weights `mean`."""
    _set_fits(design, mean, link, np.empty(design.bitsets.targets.shape), fits)


@entry
def _accumulate(design: Design, gram: Gram, codes: Floats, weighted: Floats) -> None:
    bitsets, terms = design.bitsets, codes.size
    for action in range(bitsets.starts.size - 1):
        for j in range(terms):
            codes[j] = code(design.coding, j, action, True)
        for word in range(bitsets.starts[action], bitsets.starts[action + 1]):
            masks, targets = design.masks[word], bitsets.targets[word]
            gram.bases[terms, action] += _masked_sum(targets, bitsets.used[word])
            for j in range(terms):
                weighted[j] = codes[j] * bitsets.curvatures[word]
                own, value, line = masks[j], codes[j], gram.terms[j]
                gram.tries[j, action] += popcount(own)
                if own and value != 0.0:
                    gram.bases[j, action] += weighted[j] * popcount(own)
                    gram.terms[terms, j] += value * _masked_sum(targets, own)
                    for k in range(j + 1):
                        line[k] += value * weighted[k] * popcount(own & masks[k])
    for j in range(terms + 1):
        for k in range(j):
            gram.terms[k, j] = gram.terms[j, k]


@entry
def _set_fits(design: Design, mean: Floats, link: Link, scores: Floats, fits: Floats) -> None:
    bitsets = design.bitsets
    actions = bitsets.starts.size - 1
    for action in range(actions):
        for word in range(bitsets.starts[action], bitsets.starts[action + 1]):
            line = scores[word]
            for bit in range(line.size):
                line[bit] = mean[action]
            for j in range(design.masks.shape[1]):
                mask = design.masks[word, j]
                added = mean[actions + j] * code(design.coding, j, action, True)
                if mask and added != 0.0:
                    for bit in range(line.size):
                        line[bit] += added if (mask >> np.uint64(bit)) & np.uint64(1) else 0.0
    for i in range(fits.size):
        place = bitsets.places[i]
        fits[i] = unscaled(link, logistic(scores[place >> 6, place & 63]))


@kernel
def _masked_sum(values: Floats, mask: np.uint64) -> float:
    total = 0.0
    for bit in range(values.size):
        total += values[bit] * float((mask >> np.uint64(bit)) & np.uint64(1))
    return total
