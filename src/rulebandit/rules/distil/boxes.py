"""The compiled steps of the search, which shape one rule to fit among the others.

A rule's conditions are a box, with one flag per bin of each column: may a row lie there? Columns
have the bins of `tables.binning`. Sets of rows are bitsets. Values are in units of one condition.
"""

from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Bytes, Flags, Floats, Ints, Words
from rulebandit.core.jit import entry, kernel, routine
from rulebandit.rules.distil.column import best_bins, cost_of, net_gain

_LEAST_GAIN = 2.0**-12
_ONE = np.uint64(1)


class Board(NamedTuple):
    bins: Bytes  # (rows, columns)
    values: Floats  # (rows, actions) at most 0, which is the value of a row's best action
    starts: Ints  # (columns + 1,) where each column's bins lie among all bins
    ordered: Flags  # (columns,)
    tolls: Floats  # (bins,) the cost of a threshold at the start of each bin
    members: Words  # (bins, words) the rows in each bin


class Scratch(NamedTuple):
    live: Words  # (words,) rows that reach the rule and care what it does
    near: Words  # (words,) rows that fail on exactly one column
    fails: Words  # (columns, words) rows that fail on each column
    picked: Ints  # (rows,)
    gains: Floats  # (rows,)
    sums: Floats  # (bins,)
    trial: Flags  # (bins,)
    places: Floats  # (most rules + 2, actions)
    work: Ints  # (1,) cells visited so far: a clock that runs the same on every machine


@entry
def fill_members(board: Board) -> None:
    for row in range(board.bins.shape[0]):
        for column in range(board.bins.shape[1]):
            at = board.starts[column] + board.bins[row, column]
            board.members[at, row >> 6] |= _ONE << np.uint64(row & 63)


@entry
def decide(
    board: Board, pad: Scratch, covers: Words, actions: Ints, fired: Ints, earned: Floats,
    worth: Floats,
) -> float:  # fmt: skip
    """Find each row's rule and what it earns, and what would be lost without each rule."""
    last, total = len(actions) - 1, 0.0
    for row in range(fired.size):
        fired[row], earned[row] = last, board.values[row, actions[last]]
    for rule in range(last - 1, -1, -1):
        for i in range(_unpack(covers[rule], covers[rule], pad.picked)):
            row = pad.picked[i]
            value = board.values[row, actions[rule]]
            if fired[row] < last:
                worth[fired[row]] -= pad.gains[row]
            pad.gains[row] = value - earned[row]
            worth[rule] += pad.gains[row]
            fired[row], earned[row] = rule, value
    for row in range(fired.size):
        total += earned[row]
    pad.work[0] += 4 * fired.size
    return total


@entry
def aim(
    board: Board, pad: Scratch, fired: Ints, earned: Floats, action: int, position: int
) -> None:
    """Note what each row would gain from a rule with this action and position."""
    for word in range(pad.live.size):
        bits = np.uint64(0)
        for row in range(64 * word, min(64 * word + 64, fired.size)):
            pad.gains[row] = board.values[row, action] - earned[row]
            counts = (pad.gains[row] != 0) & (fired[row] >= position)
            bits |= np.uint64(counts) << np.uint64(row & 63)
        pad.live[word] = bits
    pad.work[0] += 3 * fired.size


@entry
def step(board: Board, pad: Scratch, box: Flags, cover: Words, anchor: int, caution: float) -> bool:
    """Make the best change to one column: add, drop or move its condition. False if none helps.

    A column's histogram counts the rows that pass on all the other columns.
    """
    columns, sums, starts = board.ordered.size, pad.sums, board.starts
    for at in range(sums.size):
        sums[at] = 0
    inside = _unpack(cover, pad.live, pad.picked)
    for i in range(inside):
        bins, gain = board.bins[pad.picked[i]], _weighed(pad.gains[pad.picked[i]], caution)
        for column in range(columns):
            sums[np.uint64(starts[column] + bins[column])] += gain
    pad.work[0] += inside * (columns + 4) + 12 * sums.size
    best, chosen = _LEAST_GAIN, -1
    for column in range(columns):
        low, high = starts[column], starts[column + 1]
        own, tolls, ordered = sums[low:high], board.tolls[low:high], board.ordered[column]
        if _narrows(box[low:high]):
            for i in range(_unpack(pad.near, pad.fails[column], pad.picked)):
                row = pad.picked[i]
                own[board.bins[row, column]] += _weighed(pad.gains[row], caution)
        if anchor >= 0:
            own[board.bins[anchor, column]] += 2.0**24
        gain = best_bins(own, tolls, ordered, pad.trial[low:high])
        gain -= net_gain(own, tolls, ordered, box[low:high])
        if gain > best:
            best, chosen = gain, column
    if chosen >= 0:
        for at in range(starts[chosen], starts[chosen + 1]):
            box[at] = pad.trial[at]
    return chosen >= 0


@entry
def enclose(board: Board, pad: Scratch, box: Flags, cover: Words) -> float:
    """Find the rows in the box and the live rows just outside it. Gives the box's cost."""
    cost, near = 0.0, pad.near
    for word in range(cover.size):
        cover[word], near[word] = ~np.uint64(0), 0
    cover[-1] >>= np.uint64(-len(board.bins) & 63)
    for column in range(board.ordered.size):
        low, high = board.starts[column], board.starts[column + 1]
        if _narrows(box[low:high]):
            cost += cost_of(board.tolls[low:high], board.ordered[column], box[low:high])
            fails = pad.fails[column]
            for word in range(cover.size):
                fails[word] = 0
            for at in range(low, high):
                members = board.members[at]
                for word in range(0 if box[at] else cover.size):
                    fails[word] |= members[word]
            for word in range(cover.size):
                near[word] = near[word] & ~fails[word] | cover[word] & fails[word] & pad.live[word]
                cover[word] &= ~fails[word]
    return cost


@entry
def balance(pad: Scratch, cover: Words) -> tuple[float, float]:
    """The sum of the gains, and of the losses, among some rows."""
    won, lost = 0.0, 0.0
    for i in range(_unpack(cover, pad.live, pad.picked)):
        gain = pad.gains[pad.picked[i]]
        won, lost = won + max(gain, 0.0), lost + max(-gain, 0.0)
    return won, lost


@entry
def place(
    board: Board, pad: Scratch, fired: Ints, earned: Floats, rules: int, cover: Words,
    action: int, position: int, caution: float,
) -> tuple[float, int, int]:  # fmt: skip
    """The gain, action and position that are best for a rule. Ties leave it as it is."""
    places, actions = pad.places, board.values.shape[1]
    for at in range(rules + 2):
        for a in range(actions):
            places[at, a] = 0
    inside = _unpack(cover, cover, pad.picked)
    for i in range(inside):
        row = pad.picked[i]
        sums, values, now = places[fired[row]], board.values[row], earned[row]
        for a in range(actions):
            sums[a] += _weighed(values[a] - now, caution)
    pad.work[0] += inside * (6 + actions // 2)
    best, choice = -np.inf, (action, position)
    for at in range(rules, -1, -1):
        for a in range(actions):
            places[at, a] += places[at + 1, a]
            gain = places[at, a] + _LEAST_GAIN * (a == action and at == position)
            if gain > best:
                best, choice = gain, (a, at)
    return places[choice[1], choice[0]], choice[0], choice[1]


@routine
def _unpack(these: Words, those: Words, rows: Ints) -> int:
    """List the rows that are in both sets, and give their number."""
    count = 0
    for word in range(these.size):
        bits = these[word] & those[word]
        while bits:
            rest = bits & (bits - _ONE)
            # A power of two as a float holds its logarithm in its exponent.
            exponent = np.float64(bits ^ rest).view(np.int64) >> 52
            rows[count], bits, count = 64 * word + exponent - 1023, rest, count + 1
    return count


@kernel
def _weighed(gain: float, caution: float) -> float:
    return gain if gain > 0 else gain * caution


@kernel
def _narrows(flags: Flags) -> bool:
    whole = True
    for b in range(flags.size):
        whole &= flags[b]
    return not whole
