"""Takes out the rules and conditions that owe their place to luck.

A rule is in doubt if few rows tried its action or the one that they would get without it, or if
the fold models mostly did not find it again (as in stability selection, Meinshausen and Bühlmann
2010). Such rules are dropped, the least useful first, for as long as the out-of-fold policy does
not clearly beat what is left on the rows that have changed. So many small rules stay if together
they show a gain.

The folds share most of their rows, so a few large rewards can earn a rule in all of them. A rule,
or one of its conditions, is therefore also in doubt if its lead in the rewards' ranks is under

    RANK_LEAD * sqrt(2 log(1 / share))   standard errors,

where `share` is that of the rows which it changes: the smaller a group, the more there are to pick
from (as in Dümbgen and Spokoiny 2001). Ranks are not what is earned, so it stays if the
out-of-fold rewards themselves leave no doubt. The procedure and its thresholds are our own.

Fold policies are not pruned, so the estimate of the lift gains nothing from this look at the rows.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from rulebandit.core.arrays import Flags, Ints
from rulebandit.logs import tuning
from rulebandit.logs.estimation.contrast import Contrasts
from rulebandit.logs.reading.log import Log
from rulebandit.logs.selection.confinement import breaches_of
from rulebandit.rules.conditions import Condition
from rulebandit.rules.policy import Policy
from rulebandit.rules.rule import Rule


def pruned(policy: Policy, log: Log, contrasts: Contrasts, banned: Flags) -> Policy:
    """`contrasts` are against the out-of-fold policy. No removal may give a `banned` action to
    more rows that did not allow it."""

    def breaches(branches: list[Rule]) -> int:
        return breaches_of(Policy.of(branches), log, banned)[0] if banned.any() else 0

    @cache
    def holds(conditions: tuple[Condition, ...]) -> Flags:
        alone = Policy([Rule(conditions, policy.default)], policy.default)
        return np.asarray(alone.fired(contrasts.rows.contexts) == 0)

    def choices(branches: list[Rule]) -> Ints:
        chosen = np.zeros(len(contrasts.rows), np.int64)
        for rule in reversed(branches):
            np.putmask(chosen, holds(rule.conditions), log.action_index(rule.action))
        return chosen

    branches, original = policy.branches, choices(policy.branches)
    while True:
        given, options = choices(branches), []
        for simpler in _simpler(branches, log, banned):
            whole = len(simpler) < len(branches)
            if (loss := _loss(given, choices(simpler), original, contrasts, whole)) is not None:
                options.append((loss, simpler))
        for _, simpler in sorted(options, key=lambda option: option[0]):
            if breaches(simpler) <= breaches(branches):
                branches, policy = simpler, Policy.of(simpler)
                break
        else:
            return policy


def _simpler(branches: list[Rule], log: Log, banned: Flags) -> Iterator[list[Rule]]:
    """Each list with a rule less, or with a condition less that cannot be there for a ban."""
    for j, rule in enumerate(branches[:-1]):
        before, after, parts = branches[:j], branches[j + 1 :], rule.conditions
        yield before + after
        if len(parts) > 1 and not banned[log.action_index(rule.action)]:
            for k in range(len(parts)):
                yield [*before, replace(rule, conditions=parts[:k] + parts[k + 1 :]), *after]


def _loss(
    given: Ints, instead: Ints, original: Ints, contrasts: Contrasts, whole_rule: bool
) -> float | None:
    """What a removal loses out of fold, in standard errors, or None if it may not be made."""
    changed = instead != given
    luck = np.sqrt(2 * np.log(len(changed) / max(changed.sum(), 1)))
    if contrasts.lead_in_ranks(given, instead, changed).z < tuning.RANK_LEAD * luck:
        needed = tuning.ERRORS_AGAINST_RANKS
    elif whole_rule and _is_shaky(given, instead, changed, contrasts):
        needed = tuning.PRUNING_ERRORS
    else:
        return None
    loss, in_all = (contrasts.loss(instead, at).z for at in (changed, instead != original))
    return loss if max(loss, in_all) < needed else None


def _is_shaky(given: Ints, instead: Ints, changed: Flags, contrasts: Contrasts) -> bool:
    tried = min(contrasts.effective_rows(either, changed) for either in (given, instead))
    found_again = np.count_nonzero(changed & (contrasts.reference == given))
    return bool(tried < tuning.MIN_EFFECTIVE_ROWS or found_again < tuning.STABILITY * changed.sum())
