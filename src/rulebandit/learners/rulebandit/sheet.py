"""The window as bitsets, on which a sum over rows is a count of bits.

Rows are sorted so that the 64 in a word took the same action and have about the same residual.
One weight and one residual then serve the whole word.
"""

import warnings
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Bytes, Floats, Ints, Words
from rulebandit.core.jit import entry, kernel
from rulebandit.learners.rulebandit.link import RewardScale, logit, share, weight
from rulebandit.learners.rulebandit.splits import Splits
from rulebandit.learners.rulebandit.window import Window

# With the JIT off, NumPy warns of the wrap-around that `popcount` relies on.
warnings.filterwarnings("ignore", "overflow", RuntimeWarning, __name__)

_SIZES = 7  # residuals of one sign are told apart in so many steps, each a factor of 2.5
_LEVELS = 2 * _SIZES


class Sheet(NamedTuple):
    starts: Ints  # (actions + 1,) each action's first word
    places: Ints  # (rows,) each row's bit
    occupants: Ints  # (words, 64) each bit's row
    used: Words  # (words,) the bits that stand for a row
    weights: Floats  # (words,) per row
    residuals: Floats  # (words,) per row: the likelihood's slope
    targets: Floats  # (words, 64) weight times the score that one Newton step asks for
    answers: Words  # (words, splits) the rows on each split's yes side


def sheet_of(
    window: Window, scale: RewardScale, actions: int, splits: Splits, bins: Bytes
) -> Sheet:
    groups, sums = np.empty(len(bins), np.int64), np.zeros((actions * _LEVELS, 3))
    _group(window, scale, groups, sums)
    words = -(-sums[:, 0].astype(np.int64) // 64)
    firsts = np.concatenate([[0], np.cumsum(words)])
    means = np.repeat(sums[:, 1:] / np.maximum(sums[:, :1], 1), words, axis=0)
    sheet = Sheet(
        firsts[::_LEVELS].copy(),
        groups,
        np.empty((len(means), 64), np.int64),
        np.zeros(len(means), np.uint64),
        means[:, 0].copy(),
        means[:, 1].copy(),
        np.zeros((len(means), 64)),
        np.empty((len(means), len(splits.columns)), np.uint64),
    )
    _place(sheet, window, scale, firsts * 64)
    _answer(sheet, splits, bins, np.zeros((bins.shape[1], 256), np.uint64))
    return sheet


def rows_of(sheet: Sheet, splits: Splits, terms: Ints) -> Words:
    """The rows where each term holds: (words, terms)."""
    bits = np.empty((len(sheet.used), len(terms)), np.uint64)
    _conjoin(sheet, splits, np.ascontiguousarray(terms), bits)
    return bits


@entry
def _group(window: Window, scale: RewardScale, groups: Ints, sums: Floats) -> None:
    for i in range(groups.size):
        y, p = share(scale, window.rewards[i]), share(scale, window.fits[i])
        level, bound = _SIZES * int(y > p), 1.0
        for _ in range(_SIZES - 1):
            bound *= 0.4
            level += int(abs(y - p) < bound)
        group = groups[i] = window.actions[i] * _LEVELS + level
        sums[group, 0] += 1.0
        sums[group, 1] += weight(scale, y, p)
        sums[group, 2] += (y - p) / scale.dispersion


@entry
def _place(sheet: Sheet, window: Window, scale: RewardScale, free: Ints) -> None:
    """Replace each row's group, in `places`, by the next free bit of that group."""
    for i in range(sheet.places.size):
        group = sheet.places[i]
        place = sheet.places[i] = free[group]
        free[group] += 1
        word, bit = place >> 6, place & 63
        y, p = share(scale, window.rewards[i]), share(scale, window.fits[i])
        score = min(max(logit(p), -20.0), 20.0)
        sheet.targets[word, bit] = sheet.weights[word] * score + (y - p) / scale.dispersion
        sheet.used[word] |= np.uint64(1) << np.uint64(bit)
        sheet.occupants[word, bit] = i


@entry
def _answer(sheet: Sheet, splits: Splits, bins: Bytes, upto: Words) -> None:
    for word in range(sheet.used.size):
        for bit in range(int(popcount(sheet.used[word]))):
            row, flag = bins[sheet.occupants[word, bit]], np.uint64(1) << np.uint64(bit)
            for column in range(row.size):
                upto[column, row[column]] |= flag
        for column in range(len(upto)):
            first, rows, last = splits.starts[column], upto[column], splits.sizes[column] + 1
            for b in range(last):
                rows[b + 1] |= rows[b]
            for s in range(first, splits.starts[column + 1]):
                sheet.answers[word, s] = rows[splits.bins[s, 1]] ^ rows[splits.bins[s, 0] - 1]
            for b in range(last + 1):
                rows[b] = 0


@entry
def _conjoin(sheet: Sheet, splits: Splits, terms: Ints, bits: Words) -> None:
    for word in range(sheet.used.size):
        for j in range(len(terms)):
            bits[word, j] = holding(sheet, splits, terms[j], word)


@kernel
def holding(sheet: Sheet, splits: Splits, term: Ints, word: int) -> np.uint64:
    """The rows of one word where a term holds."""
    rows, answers = sheet.used[word], sheet.answers[word]
    for literal in term:
        if literal < 0:
            break
        split = np.uint64(literal >> 1)
        rows &= answers[split] ^ (~np.uint64(0) if literal & 1 else np.uint64(0))
        column = splits.columns[split]
        if splits.gaps[column] and literal & 1 and splits.ordered[split]:
            rows &= answers[splits.starts[column]]
    return np.uint64(rows)


@kernel
def popcount(word: np.uint64) -> float:
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    pairs = np.uint64(0x3333333333333333)
    word = (word & pairs) + ((word >> np.uint64(2)) & pairs)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return float((word * np.uint64(0x0101010101010101)) >> np.uint64(56))
