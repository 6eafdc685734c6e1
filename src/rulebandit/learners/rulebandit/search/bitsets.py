"""The rows as bitsets, on which a weighted sum over rows is a count of bits.

A search works on one Newton step of the regression, as iteratively reweighted least squares does.
Row i has the link's gradient g_i and curvature h_i, each times the row's weight, and the working
target h_i score_i + g_i.

Our own device: rows are sorted so that the 64 in a word took the same action and have about the
same residual. Their mean g and h then serve the whole word, and the sum of h over the rows where
a term holds is the sum over words of h * popcount(mask). Targets stay exact.
"""

import warnings
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Bytes, Floats, Ints, Words
from rulebandit.core.jit import entry, kernel
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.model.link import Link, curvature, gradient, logit, scaled
from rulebandit.learners.rulebandit.replay_buffer import Rows
from rulebandit.learners.rulebandit.search.splits import Splits
from rulebandit.tables.binning import MAX_BINS

# With the JIT off, NumPy warns of the wrap-around that `popcount` relies on.
warnings.filterwarnings("ignore", "overflow", RuntimeWarning, __name__)

_GROUPS = 2 * config.RESIDUAL_SIZES  # for each action
_MAX_SCORE = 20.0


class Bitsets(NamedTuple):
    starts: Ints  # (actions + 1,) each action's first word
    places: Ints  # (rows,) each row's bit
    rows: Ints  # (words, 64) each bit's row
    used: Words  # (words,) the bits that stand for a row
    curvatures: Floats  # (words,) h, per row
    gradients: Floats  # (words,) g, per row
    targets: Floats  # (words, 64)
    split_masks: Words  # (words, splits) the rows on each split's yes side

    @property
    def actions(self) -> int:
        return len(self.starts) - 1


def bitsets_of(rows: Rows, link: Link, actions: int, splits: Splits, bins: Bytes) -> Bitsets:
    groups, counts = np.empty(rows.size, np.int64), np.zeros(actions * _GROUPS, np.int64)
    sums = np.zeros((2, len(counts)))
    _group(rows, link, float(rows.weights.max()), groups, counts, sums)
    words = -(-counts // 64)
    firsts = np.concatenate([[0], np.cumsum(words)])
    curvatures, gradients = np.repeat(sums / np.maximum(counts, 1), words, axis=1)
    bitsets = Bitsets(
        starts=firsts[::_GROUPS].copy(),
        places=np.empty(rows.size, np.int64),
        rows=np.empty((firsts[-1], 64), np.int64),
        used=np.zeros(firsts[-1], np.uint64),
        curvatures=curvatures,
        gradients=gradients,
        targets=np.zeros((firsts[-1], 64)),
        split_masks=np.empty((firsts[-1], len(splits.columns)), np.uint64),
    )
    _place(bitsets, rows, link, groups, firsts * 64)
    _mask_splits(bitsets, splits, bins, np.zeros((bins.shape[1], MAX_BINS), np.uint64))
    return bitsets


def offset(bitsets: Bitsets, offsets: Floats) -> None:
    """Leave a known part of each row's score out of what the terms must fit."""
    bitsets.targets.reshape(-1)[bitsets.places] -= bitsets.curvatures[bitsets.places >> 6] * offsets


def term_masks(bitsets: Bitsets, splits: Splits, terms: Ints) -> Words:
    """The rows where each term holds: (words, terms)."""
    masks = np.empty((len(bitsets.used), len(terms)), np.uint64)
    _mask_terms(bitsets, splits, np.ascontiguousarray(terms), masks)
    return masks


@entry
def _group(
    rows: Rows, link: Link, heaviest: float, groups: Ints, counts: Ints, sums: Floats
) -> None:
    """Give each row its group, and sum each group's h and g."""
    for i in range(groups.size):
        y, p = scaled(link, rows.rewards[i]), scaled(link, rows.fits[i])
        size, bound = config.RESIDUAL_SIZES * int(y > p), heaviest
        for _ in range(config.RESIDUAL_SIZES - 1):
            bound *= config.RESIDUAL_RATIO
            size += int(rows.weights[i] * abs(y - p) < bound)
        group = groups[i] = rows.actions[i] * _GROUPS + size
        counts[group] += 1
        sums[0, group] += rows.weights[i] * curvature(link, y, p)
        sums[1, group] += rows.weights[i] * gradient(link, y, p)


@entry
def _place(bitsets: Bitsets, rows: Rows, link: Link, groups: Ints, free: Ints) -> None:
    """Give each row the next `free` bit of its group."""
    for i in range(groups.size):
        place = bitsets.places[i] = free[groups[i]]
        free[groups[i]] += 1
        word, bit = place >> 6, place & 63
        y, p = scaled(link, rows.rewards[i]), scaled(link, rows.fits[i])
        score = min(max(logit(p), -_MAX_SCORE), _MAX_SCORE)
        g = rows.weights[i] * gradient(link, y, p)
        bitsets.targets[word, bit] = bitsets.curvatures[word] * score + g
        bitsets.used[word] |= np.uint64(1) << np.uint64(bit)
        bitsets.rows[word, bit] = i


@entry
def _mask_splits(bitsets: Bitsets, splits: Splits, bins: Bytes, in_bin: Words) -> None:
    """A range of bins is the difference of two running unions, as with a prefix sum."""
    for word in range(bitsets.used.size):
        for bit in range(int(popcount(bitsets.used[word]))):
            row, flag = bins[bitsets.rows[word, bit]], np.uint64(1) << np.uint64(bit)
            for column in range(row.size):
                in_bin[column, row[column]] |= flag
        for column in range(len(in_bin)):
            upto, last = in_bin[column], splits.last_bins[column]
            for b in range(last):
                upto[b + 1] |= upto[b]
            for s in range(splits.starts[column], splits.starts[column + 1]):
                low, high = splits.ranges[s, 0], splits.ranges[s, 1]
                bitsets.split_masks[word, s] = upto[high] ^ upto[low - 1]
            for b in range(last + 1):
                upto[b] = 0


@entry
def _mask_terms(bitsets: Bitsets, splits: Splits, terms: Ints, masks: Words) -> None:
    for word in range(bitsets.used.size):
        for j in range(len(terms)):
            masks[word, j] = term_mask(bitsets, splits, terms[j], word)


@kernel
def term_mask(bitsets: Bitsets, splits: Splits, term: Ints, word: int) -> np.uint64:
    """The rows of one word where a term holds."""
    mask, split_masks = bitsets.used[word], bitsets.split_masks[word]
    for literal in term:
        if literal < 0:
            break
        split, no_side = np.uint64(literal >> 1), literal & 1
        mask &= split_masks[split] ^ (~np.uint64(0) if no_side else np.uint64(0))
        column = splits.columns[split]
        if splits.missing[column] and no_side and splits.ordered[split]:
            mask &= split_masks[splits.starts[column]]
    return np.uint64(mask)


@kernel
def popcount(word: np.uint64) -> float:
    """LLVM knows this idiom, and turns it into the processor's own instruction."""
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    pairs = np.uint64(0x3333333333333333)
    word = (word & pairs) + ((word >> np.uint64(2)) & pairs)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return float((word * np.uint64(0x0101010101010101)) >> np.uint64(56))
