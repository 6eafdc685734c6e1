"""The best condition on one column, given the sum of the rows' gains in each of its bins.

A condition is a flag for each bin, and the best has the most

    net gain = sum of its bins' gains - its penalty

On an ordered column it is a range, found as a maximum subarray (Kadane's algorithm, in Bentley
1984). On a text column it lists the categories whose gain, or else loss, pays for a mention. Both
are exact. The penalties are our own guess at what a reader pays.
"""

import numpy as np

from rulebandit.core.arrays import Flags, Floats
from rulebandit.core.jit import kernel, routine
from rulebandit.rules.rule_list.config import (
    NEGATION_PENALTY,
    NEXT_CATEGORY_PENALTY,
    OR_MISSING_PENALTY,
)
from rulebandit.tables.binning import FIRST_EDGE_BIN, MISSING_BIN, REST_BIN


@routine
def find_best_condition(sums: Floats, penalties: Floats, ordered: bool, out: Flags) -> float:
    """Flag the best condition's bins, and give its net gain."""
    present, missing = 0.0, sums[MISSING_BIN]
    for b in range(REST_BIN, sums.size):
        present += sums[b]
    if ordered:
        best = _best_range(sums, penalties, out)
    else:
        likelier = _best_listing(sums, penalties, present > 0, out)
        best = _best_listing(sums, penalties, present <= 0, out)
        if likelier > best:
            best = _best_listing(sums, penalties, present > 0, out)
    always, not_missing = present + missing, present - 1
    plain = max(always, not_missing, missing - 1 if missing else -np.inf)
    if plain >= best:
        out[MISSING_BIN] = plain != not_missing or plain == always
        for b in range(REST_BIN, sums.size):
            out[b] = plain == always or not out[MISSING_BIN]
    return max(plain, best)


@kernel
def _best_range(sums: Floats, penalties: Floats, out: Flags) -> float:
    best, low, high = -np.inf, REST_BIN, REST_BIN
    run, start = 0.0, REST_BIN  # the best range that ends at the bin at hand
    for b in range(REST_BIN, sums.size):
        if b > REST_BIN and run < -penalties[b]:
            run, start = -penalties[b], b
        run += sums[b]
        unbounded = run if start > REST_BIN else -np.inf
        closed = run - penalties[b + 1] if b + 1 < sums.size else unbounded
        if closed > best:
            best, low, high = closed, start, b
    for b in range(sums.size):
        out[b] = low <= b <= high
    out[MISSING_BIN] = sums[MISSING_BIN] > OR_MISSING_PENALTY
    return best + max(float(sums[MISSING_BIN]) - OR_MISSING_PENALTY, 0.0)


@routine
def _best_listing(sums: Floats, penalties: Floats, negated: bool, out: Flags) -> float:
    sign, top = -1.0 if negated else 1.0, FIRST_EDGE_BIN
    if sums.size <= FIRST_EDGE_BIN:
        return -np.inf
    for b in range(FIRST_EDGE_BIN, sums.size):
        out[b] = (sign * sums[b] > NEXT_CATEGORY_PENALTY) != negated
        top = b if sign * sums[b] > sign * sums[top] else top
    out[MISSING_BIN] = (sign * sums[MISSING_BIN] > OR_MISSING_PENALTY) != negated
    out[REST_BIN] = negated
    out[top] = not negated  # a listing names at least one category
    return net_gain(sums, penalties, False, out)


@routine
def net_gain(sums: Floats, penalties: Floats, ordered: bool, flags: Flags) -> float:
    total = 0.0
    for b in range(sums.size):
        total += sums[b] * flags[b]
    return total - penalty_of(penalties, ordered, flags)


@routine
def penalty_of(penalties: Floats, ordered: bool, flags: Flags) -> float:
    missing, rest, penalty = flags[MISSING_BIN], flags[REST_BIN], 0.0
    for b in range(FIRST_EDGE_BIN, flags.size):
        if ordered:
            penalty += penalties[b] * (flags[b] != flags[b - 1])
        else:
            penalty += NEXT_CATEGORY_PENALTY * (flags[b] != rest)
    if penalty == 0:
        return 1.0 if missing != rest else 0.0
    if ordered:
        return penalty + OR_MISSING_PENALTY * int(missing)
    penalty += 1 - NEXT_CATEGORY_PENALTY + NEGATION_PENALTY * int(rest)
    return penalty + OR_MISSING_PENALTY * int(missing != rest)
