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

Where actions share a model, every row informs a rule, but a contrast sees only the few on which the
logger happened to follow it. Such a weak test would drop true rules, so there nothing is in doubt
that the fold models side with.

Fold policies are not pruned, so the estimate of the lift gains nothing from this look at the rows.
"""

import numpy as np

from rulebandit.core.arrays import Flags
from rulebandit.logs import tuning
from rulebandit.logs.estimation.contrast import Contrasts
from rulebandit.logs.estimation.space import ActionSpace, Choices, Rules
from rulebandit.logs.selection.confinement import breaches_of


def pruned(policy: Rules, space: ActionSpace, contrasts: Contrasts, banned: Flags) -> Rules:
    """`contrasts` are against the out-of-fold policy. No removal may give a `banned` action to
    more rows that did not allow it."""

    def breaches(policy: Rules) -> int:
        return breaches_of(policy, space, banned)[0] if banned.any() else 0

    choices = space.choosing(contrasts.rows)
    original = choices(policy)
    while True:
        given, options = choices(policy), []
        for simpler in space.simpler(policy, banned):
            instead, whole = choices(simpler), len(simpler.rules) < len(policy.rules)
            if space.shares_model and _folds_side_with(given, instead, contrasts.reference):
                continue
            if (loss := _loss(given, instead, original, contrasts, whole)) is not None:
                options.append((loss, simpler))
        for _, simpler in sorted(options, key=lambda option: option[0]):
            if breaches(simpler) <= breaches(policy):
                policy = simpler
                break
        else:
            return policy


def _loss(
    given: Choices, instead: Choices, original: Choices, contrasts: Contrasts, whole_rule: bool
) -> float | None:
    """What a removal loses out of fold, in standard errors, or None if it may not be made."""
    changed = (moved := instead.apart(given)) > 0
    luck = np.sqrt(2 * np.log(len(changed) / max(moved.sum(), 1)))
    if contrasts.lead_in_ranks(given, instead, changed).z < tuning.RANK_LEAD * luck:
        needed = tuning.ERRORS_AGAINST_RANKS
    elif whole_rule and _is_shaky(given, instead, changed, contrasts):
        needed = tuning.PRUNING_ERRORS
    else:
        return None
    loss, in_all = (contrasts.loss(instead, at).z for at in (changed, instead.apart(original) > 0))
    return loss if max(loss, in_all) < needed else None


def _folds_side_with(given: Choices, instead: Choices, folds: Choices) -> bool:
    nearer = folds.apart(instead) - folds.apart(given)
    return bool(np.maximum(nearer, 0).sum() > tuning.FOLD_SUPPORT * np.abs(nearer).sum())


def _is_shaky(given: Choices, instead: Choices, changed: Flags, contrasts: Contrasts) -> bool:
    tried = min(contrasts.effective_rows(either, changed) for either in (given, instead))
    folds = contrasts.reference
    found_again = np.count_nonzero(changed & (folds.apart(given) < folds.apart(instead)))
    return bool(tried < tuning.MIN_EFFECTIVE_ROWS or found_again < tuning.STABILITY * changed.sum())
