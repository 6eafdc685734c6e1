"""The best condition on one column, given the gain in each of its bins, and what it costs.

A condition is a flag for each bin. Bin 0 holds missing values, and bin 1 what lies under the first
threshold or in no listed category. `tolls` is the cost of a threshold at the start of each bin.
"""

import numpy as np

from rulebandit.core.arrays import Flags, Floats
from rulebandit.core.jit import kernel, routine

# What a reader pays for the parts of a condition. A first category, or "is missing", costs 1.
_NEXT_CATEGORY = 0.3125
_NEGATION = 0.03125
_OR_MISSING = 0.5


@routine
def best_bins(sums: Floats, tolls: Floats, ordered: bool, flags: Flags) -> float:
    """Flag the bins of the best condition on one column, and give its sum less its cost."""
    present = 0.0
    for b in range(1, sums.size):
        present += sums[b]
    if ordered:
        best = _best_range(sums, tolls, flags)
    else:
        listed = _best_listing(sums, present > 0, flags)
        best = _best_listing(sums, present <= 0, flags)
        if listed > best:
            best = _best_listing(sums, present > 0, flags)
    # Against it stand no condition at all, "is not missing" and "is missing".
    plain = max(present + sums[0], present - 1, sums[0] - 1 if sums[0] else -np.inf)
    if plain >= best:
        flags[0] = plain != present - 1 or plain == present + sums[0]
        for b in range(1, sums.size):
            flags[b] = plain == present + sums[0] or not flags[0]
    return max(plain, best)


@kernel
def _best_range(sums: Floats, tolls: Floats, flags: Flags) -> float:
    best, low, high, run, start = -np.inf, 1, 1, 0.0, 1
    for b in range(1, sums.size):
        if b > 1 and run < -tolls[b]:
            run, start = -tolls[b], b
        run += sums[b]
        closed = run - tolls[b + 1] if b + 1 < sums.size else run if start > 1 else -np.inf
        if closed > best:
            best, low, high = closed, start, b
    for b in range(sums.size):
        flags[b] = low <= b <= high
    flags[0] = sums[0] > _OR_MISSING
    return best + max(float(sums[0]) - _OR_MISSING, 0.0)


@routine
def _best_listing(sums: Floats, negated: bool, flags: Flags) -> float:
    sign, top = -1.0 if negated else 1.0, 2
    if sums.size <= top:
        return -np.inf
    for b in range(2, sums.size):
        flags[b] = (sign * sums[b] > _NEXT_CATEGORY) != negated
        top = b if sign * sums[b] > sign * sums[top] else top
    flags[0], flags[1], flags[top] = (sign * sums[0] > _OR_MISSING) != negated, negated, not negated
    return net_gain(sums, sums, False, flags)


@routine
def net_gain(sums: Floats, tolls: Floats, ordered: bool, flags: Flags) -> float:
    total = 0.0
    for b in range(sums.size):
        total += sums[b] * flags[b]
    return total - cost_of(tolls, ordered, flags)


@routine
def cost_of(tolls: Floats, ordered: bool, flags: Flags) -> float:
    cost = 0.0
    for b in range(2, flags.size):
        if ordered:
            cost += tolls[b] * (flags[b] != flags[b - 1])
        else:
            cost += _NEXT_CATEGORY * (flags[b] != flags[1])
    if cost == 0:
        return 1.0 if flags[0] != flags[1] else 0.0
    if ordered:
        return cost + _OR_MISSING * int(flags[0])
    cost += 1 - _NEXT_CATEGORY + _NEGATION * int(flags[1])
    return cost + _OR_MISSING * int(flags[0] != flags[1])
