"""The compiled steps that fit one rule among the others. Values are in units of one condition.

A rule with action a, put at position p, decides the rows that it covers and no earlier rule does:

    gain(row) = value(row, a) - what the row earns now,  if its present rule is at p or later

Its conditions are improved by coordinate ascent on the sum of gains less its penalty, a column at a
time, from histograms of gains as in gradient-boosted trees. Our own heuristic: with a `caution`
above 1, a row's loss counts so many times over.
"""

from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints, Words
from rulebandit.core.jit import entry, kernel, routine
from rulebandit.rules.rule_list.best_condition import find_best_condition, net_gain, penalty_of
from rulebandit.rules.rule_list.binned_data import BinnedData

NO_ANCHOR = -1
_LEAST_GAIN = 2.0**-12  # less may be rounding
_ANCHOR_GAIN = 2.0**24  # outweighs all other rows
_ONE = np.uint64(1)


class Gains(NamedTuple):
    """For a rule of one action and position, whatever its conditions."""

    of_rows: Floats  # (rows,)
    affected: Words  # (words,) rows that reach the position, and would gain or lose


class Coverage(NamedTuple):
    """Where a rule's conditions hold."""

    inside: Words  # (words,)
    near: Words  # (words,) rows that fail on exactly one column
    failing: Words  # (columns, words) rows that fail on each column that is tested


class Scratch(NamedTuple):
    """But for `effort`, these mean nothing between calls."""

    listed: Ints  # (rows,)
    margins: Floats  # (rows,)
    near: Words  # (words,)
    histogram: Floats  # (bins,)
    trial: Flags  # (bins,)
    by_rule: Floats  # (most rules + 1, actions)
    from_here: Floats  # (actions,)
    effort: Ints  # (1,) cells visited so far: a clock that runs the same on every machine


def new_buffers(data: BinnedData, most_rules: int) -> tuple[Gains, Coverage, Scratch]:
    (rows, columns), (bins, words) = data.bins.shape, data.members.shape
    affected, inside, near, affected_near = np.zeros((4, words), np.uint64)
    actions = data.values.shape[1]
    scratch = Scratch(
        listed=np.zeros(rows, np.int64),
        margins=np.zeros(rows),
        near=affected_near,
        histogram=np.zeros(bins),
        trial=np.zeros(bins, np.bool_),
        by_rule=np.zeros((most_rules + 1, actions)),
        from_here=np.zeros(actions),
        effort=np.zeros(1, np.int64),
    )
    coverage = Coverage(inside, near, np.zeros((columns, words), np.uint64))
    return Gains(np.zeros(rows), affected), coverage, scratch


@entry
def evaluate(
    data: BinnedData, covers: Words, actions: Ints, fired: Ints, earned: Floats, worth: Floats,
    scratch: Scratch,
) -> float:  # fmt: skip
    """A list's total value. Fills in the rule that `fired` for each row and what it `earned`, and
    adds to each rule's `worth` what would be lost without it. The last action is the default."""
    last, total = len(actions) - 1, 0.0
    margins = scratch.margins  # of each row's rule over the next one that holds
    for row in range(fired.size):
        fired[row], earned[row] = last, data.values[row, actions[last]]
    for rule in range(last - 1, -1, -1):
        for i in range(_list_common(covers[rule], covers[rule], scratch.listed)):
            row = scratch.listed[i]
            value = data.values[row, actions[rule]]
            if fired[row] < last:
                worth[fired[row]] -= margins[row]
            margins[row] = value - earned[row]
            worth[rule] += margins[row]
            fired[row], earned[row] = rule, value
    for row in range(fired.size):
        total += earned[row]
    scratch.effort[0] += 4 * fired.size
    return total


@entry
def find_gains(
    values: Floats, fired: Ints, earned: Floats, action: int, position: int, out: Gains,
    effort: Ints,
) -> None:  # fmt: skip
    for word in range(out.affected.size):
        bits = np.uint64(0)
        for row in range(64 * word, min(64 * word + 64, fired.size)):
            out.of_rows[row] = values[row, action] - earned[row]
            affected = (out.of_rows[row] != 0) & (fired[row] >= position)
            bits |= np.uint64(affected) << np.uint64(row & 63)
        out.affected[word] = bits
    effort[0] += 3 * fired.size


@entry
def find_coverage(data: BinnedData, mask: Flags, out: Coverage) -> float:
    """Also gives the penalty for the mask's conditions."""
    penalty, inside, near = 0.0, out.inside, out.near
    for word in range(inside.size):
        inside[word], near[word] = ~np.uint64(0), 0
    inside[-1] >>= np.uint64(-len(data.bins) & 63)
    for column in range(data.ordered.size):
        low, high = data.starts[column], data.starts[column + 1]
        if _is_tested(mask[low:high]):
            penalty += penalty_of(data.penalties[low:high], data.ordered[column], mask[low:high])
            failing = out.failing[column]
            for word in range(inside.size):
                failing[word] = 0
            for at in range(low, high):
                members = data.members[at]
                for word in range(0 if mask[at] else inside.size):
                    failing[word] |= members[word]
            for word in range(inside.size):
                near[word] = near[word] & ~failing[word] | inside[word] & failing[word]
                inside[word] &= ~failing[word]
    return penalty


@entry
def improve_condition(
    data: BinnedData, gains: Gains, coverage: Coverage, mask: Flags, anchor: int, caution: float,
    scratch: Scratch,
) -> bool:  # fmt: skip
    """Add, drop or move the condition that helps most, keeping the row `anchor` inside. False if
    none helps. A column's histogram counts the rows that pass on all the other columns."""
    columns, starts = data.ordered.size, data.starts
    histogram, listed = scratch.histogram, scratch.listed
    for at in range(histogram.size):
        histogram[at] = 0
    for word in range(scratch.near.size):
        scratch.near[word] = coverage.near[word] & gains.affected[word]
    inside = _list_common(coverage.inside, gains.affected, listed)
    for i in range(inside):
        bins, gain = data.bins[listed[i]], _weighed(gains.of_rows[listed[i]], caution)
        for column in range(columns):
            histogram[np.uint64(starts[column] + bins[column])] += gain
    scratch.effort[0] += inside * (columns + 4) + 12 * histogram.size
    best, chosen = _LEAST_GAIN, -1
    for column in range(columns):
        low, high = starts[column], starts[column + 1]
        sums, penalties = histogram[low:high], data.penalties[low:high]
        if _is_tested(mask[low:high]):
            for i in range(_list_common(scratch.near, coverage.failing[column], listed)):
                sums[data.bins[listed[i], column]] += _weighed(gains.of_rows[listed[i]], caution)
        if anchor != NO_ANCHOR:
            sums[data.bins[anchor, column]] += _ANCHOR_GAIN
        gain = find_best_condition(sums, penalties, data.ordered[column], scratch.trial[low:high])
        gain -= net_gain(sums, penalties, data.ordered[column], mask[low:high])
        if gain > best:
            best, chosen = gain, column
    if chosen >= 0:
        for at in range(starts[chosen], starts[chosen + 1]):
            mask[at] = scratch.trial[at]
    return chosen >= 0


@entry
def won_and_lost(gains: Gains, rows: Words, scratch: Scratch) -> tuple[float, float]:
    """The sum of the gains, and of the losses, among some rows."""
    won, lost = 0.0, 0.0
    for i in range(_list_common(rows, gains.affected, scratch.listed)):
        gain = gains.of_rows[scratch.listed[i]]
        won, lost = won + max(gain, 0.0), lost + max(-gain, 0.0)
    return won, lost


@entry
def best_placement(
    values: Floats, fired: Ints, earned: Floats, rules: int, cover: Words, action: int,
    position: int, caution: float, scratch: Scratch,
) -> tuple[float, int, int]:  # fmt: skip
    """The gain, action and position that are best for a rule. Ties leave it as it is."""
    by_rule, from_here, actions = scratch.by_rule, scratch.from_here, values.shape[1]
    for a in range(actions):
        from_here[a] = 0
        for at in range(rules + 1):
            by_rule[at, a] = 0
    inside = _list_common(cover, cover, scratch.listed)
    for i in range(inside):
        row = scratch.listed[i]
        sums, own, now = by_rule[fired[row]], values[row], earned[row]
        for a in range(actions):
            sums[a] += _weighed(own[a] - now, caution)
    scratch.effort[0] += inside * (6 + actions // 2)
    best, choice = -np.inf, (0.0, action, position)
    for at in range(rules, -1, -1):
        for a in range(actions):
            from_here[a] += by_rule[at, a]
            merit = from_here[a] + _LEAST_GAIN * (a == action and at == position)
            if merit > best:
                best, choice = merit, (from_here[a], a, at)
    return choice


@routine
def _list_common(these: Words, those: Words, out: Ints) -> int:
    """List the rows that are in both sets, and give their number."""
    count = 0
    for word in range(these.size):
        bits = these[word] & those[word]
        while bits:
            rest = bits & (bits - _ONE)
            # A power of two as a float holds its logarithm in its exponent.
            exponent = np.float64(bits ^ rest).view(np.int64) >> 52
            out[count], bits, count = 64 * word + exponent - 1023, rest, count + 1
    return count


@kernel
def _weighed(gain: float, caution: float) -> float:
    return gain if gain > 0 else gain * caution


@kernel
def _is_tested(flags: Flags) -> bool:
    whole = True
    for b in range(flags.size):
        whole &= flags[b]
    return not whole
