"""Takes out the rules that owe their place to luck.

A rule is in doubt if few rows tried its action or the one that they would get without it, or if
the fold models mostly did not find it again (as in stability selection, Meinshausen and Bühlmann
2010). Such rules are dropped, the least useful first, for as long as the out-of-fold policy does
not clearly beat what is left on the rows that have changed. So many small rules stay if together
they show a gain. The procedure and its thresholds are our own heuristic.

Fold policies are not pruned, so the estimate of the lift gains nothing from this look at the rows.
"""

import numpy as np

from rulebandit.core.arrays import Flags, Ints
from rulebandit.logs import tuning
from rulebandit.logs.estimation.contrast import Contrasts
from rulebandit.logs.reading.log import Log
from rulebandit.logs.selection.confinement import first_breach
from rulebandit.rules.policy import Policy


def pruned(policy: Policy, log: Log, contrasts: Contrasts) -> Policy:
    """`contrasts` are against the out-of-fold policy. No removal may breach what was allowed."""
    actions = np.array([log.action_index(rule.action) for rule in policy.branches])
    alone = (Policy([rule], policy.default) for rule in policy.branches)
    holds = np.array([single.fired(contrasts.rows.contexts) == 0 for single in alone])
    original = actions[holds.argmax(axis=0)]
    while True:
        for j in _dispensable(holds, actions, original, contrasts):
            shorter = Policy.of(policy.branches[:j] + policy.branches[j + 1 :])
            if not first_breach(shorter, log):
                policy, holds, actions = shorter, np.delete(holds, j, 0), np.delete(actions, j)
                break
        else:
            return policy


def _dispensable(holds: Flags, actions: Ints, original: Ints, contrasts: Contrasts) -> list[int]:
    """The rules that may go, the least useful first. `holds` is (branches, rows)."""
    fired, losses = holds.argmax(axis=0), {}
    given = actions[fired]
    for j in range(len(holds) - 1):
        instead, decided = given.copy(), fired == j
        instead[decided] = actions[j + 1 + holds[j + 1 :, decided].argmax(axis=0)]
        changed = instead != given
        tried = min(contrasts.effective_rows(either, changed) for either in (given, instead))
        found_again = np.count_nonzero(changed & (contrasts.reference == given))
        if tried < tuning.MIN_EFFECTIVE_ROWS or found_again < tuning.STABILITY * changed.sum():
            loss, in_all = (contrasts.loss(instead, at).z for at in (changed, instead != original))
            if max(loss, in_all) < tuning.PRUNING_ERRORS:
                losses[j] = loss
    return sorted(losses, key=losses.__getitem__)
