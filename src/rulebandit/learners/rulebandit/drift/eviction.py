"""Which rows leave a full buffer: the oldest, but for some that took an action other than the best.

This is our own heuristic. A learner that has learned well seldom takes the other actions, so by
age alone it would lose all evidence of why they are worse, and its rules with it. Where the rows
are sorted, age means nothing, and an even sample of all steps is kept instead.
"""

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.core.jit import entry
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.exploration import leader_of
from rulebandit.learners.rulebandit.model.link import Link
from rulebandit.learners.rulebandit.model.rule_ensemble import (
    RuleEnsemble,
    find_active,
    score_rules,
)
from rulebandit.learners.rulebandit.replay_buffer import Rows


def evicted(
    rows: Rows, rules: RuleEnsemble, link: Link, costs: Floats, limit: int
) -> tuple[int, Ints]:
    """How many of the oldest rows leave a buffer with this `limit`, and which are spared."""
    oldest = max(rows.size - int(limit * config.KEPT_NEWEST), 0)
    off_policy = np.empty(oldest, np.bool_)
    active, scores = np.empty(len(rules.tries), np.int64), np.empty(len(costs))
    _find_off_policy(rules, link, costs, rows.contexts, rows.actions, active, scores, off_policy)
    if len(costs) == 1:  # a candidate's rivals are not at hand
        off_policy = ~rows.greedy[:oldest]
    needed = config.OFF_POLICY_ROWS_PER_WEIGHT * len(rules.mean)
    return oldest, np.flatnonzero(off_policy)[-min(int(limit * config.KEPT_OFF_POLICY), needed) :]


def evenly_spread(rows: Rows, limit: int) -> Ints:
    """Which rows stay so that all their steps are covered alike."""
    wanted = np.linspace(rows.steps[0], rows.steps[-1], int(limit * config.KEPT_NEWEST))
    return np.unique(rows.steps.searchsorted(wanted))


@entry
def _find_off_policy(
    rules: RuleEnsemble,
    link: Link,
    costs: Floats,
    contexts: Floats,
    taken: Ints,
    active: Ints,
    scores: Floats,
    off_policy: Flags,
) -> None:
    for i in range(off_policy.size):
        score_rules(rules, active[: find_active(rules, contexts[i], active)], scores)
        off_policy[i] = leader_of(link, scores, costs, off_policy[:0]) != taken[i]
