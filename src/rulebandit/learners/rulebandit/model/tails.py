"""What lies beyond the ends of the link: rare large rewards and losses.

    E[reward] = E[clipped reward] + E[excess above the scale] - E[excess below it]

The rest of the model learns the first part, where no outlier can earn a term. Each tail is a small
regression tree over the action and the context, which `search.tail_trees` grows. A leaf's value is
S / n, the plain mean of the excesses in its n rows. The division into parts is our own.
"""

import math
from typing import NamedTuple

from rulebandit.core.arrays import Array, Floats, Ints
from rulebandit.core.jit import entry, kernel, routine
from rulebandit.learners.rulebandit.model.rule_ensemble import find_active

HIGH, LOW, SIDES = range(3)
ANY = -1


class Tails(NamedTuple):
    """The leaves of both trees. On each side a row belongs to the first leaf that holds for it."""

    literals: Array  # records
    starts: Ints  # (leaves + 1,)
    actions: Ints  # (leaves,) or ANY
    sides: Ints  # (leaves,)
    totals: Floats  # (leaves,) S, negative on the low side
    deviations: Floats  # (leaves,) of S
    rows: Floats  # (leaves,) n at the last refit
    fresh_rows: Ints  # (leaves,) since then; an excess among them brings the next refit
    tries: Ints  # (actions,)


@routine
def find_leaves(tails: Tails, x: Floats, active: Ints, leaves: Ints) -> None:
    """Each action's leaf on each side, or ANY on a side that has no tree."""
    for i in range(find_active(tails, x, active) - 1, -1, -1):
        leaf = active[i]
        for a in range(leaves.shape[1]):
            if tails.actions[leaf] == ANY or tails.actions[leaf] == a:
                leaves[tails.sides[leaf], a] = leaf


@kernel
def tail_mean(tails: Tails, leaves: Ints, action: int, optimism: float) -> float:
    """An action's expected excess, plus so many standard errors. Those are of its own tries if they
    are fewer than the leaf's rows, since it may yet turn out to differ from the rest."""
    mean = 0.0
    for side in range(SIDES):
        leaf = leaves[side, action]
        if leaf != ANY:
            rows = tails.rows[leaf] + tails.fresh_rows[leaf]
            error = tails.deviations[leaf] / math.sqrt(rows * min(rows, tails.tries[action] + 1))
            hoped = tails.totals[leaf] / rows + optimism * error
            mean += hoped if side == HIGH else min(hoped, 0.0)
    return mean


@kernel
def count_row(tails: Tails, leaves: Ints, action: int) -> None:
    tails.tries[action] += 1
    for side in range(SIDES):
        if leaves[side, action] != ANY:
            tails.fresh_rows[leaves[side, action]] += 1


@entry
def count_rows(tails: Tails, contexts: Floats, taken: Ints, active: Ints, leaves: Ints) -> None:
    for i in range(taken.size):
        find_leaves(tails, contexts[i], active, leaves)
        count_row(tails, leaves, taken[i])
