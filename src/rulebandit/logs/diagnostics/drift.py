"""Finds the time since which the best actions have stayed the same.

A pilot policy π may read the decision's time, and each threshold t that it puts on it is a
candidate. Let D be what π as it stood just before t loses against π as it stands at t. The effect
changed at t if D is clearly higher on the rows from t on than on those before: a difference in
differences, so that a change in the level of all rewards counts for nothing.

The pilot, and a strict limit in place of an exact allowance for its search, are our own heuristics.
"""

from dataclasses import replace

import numpy as np

from rulebandit.core.arrays import Floats
from rulebandit.logs import tuning
from rulebandit.logs.estimation.contrast import Contrasts
from rulebandit.logs.estimation.cross_fitting import CrossFitter
from rulebandit.logs.estimation.space import Choices, Chooser, Rules
from rulebandit.logs.reading.rows import Rows
from rulebandit.tables.table import Column, Table


def last_change(fitter: CrossFitter) -> float | None:
    """The code of the first time after the latest change, if the context has the time."""
    log, rows = fitter.log, fitter.log.sample
    if not log.times:
        return None
    name = log.times[0]
    time = rows.contexts[name]
    pilot = fitter.fit(np.arange(len(rows)), lambda a: a.policy(), [*log.features, name])
    assert pilot.policy is not None
    choose = fitter.space.chooser(pilot.policy)
    moments = np.unique(time.codes[~np.isnan(time.codes)])

    def as_at(moment: float) -> Chooser:
        def frozen(rows: Rows) -> Rows:
            columns = rows.contexts.columns | {
                name: replace(time, codes=np.full(len(rows), moment))
            }
            return replace(rows, contexts=Table(columns, len(rows)))

        return lambda rows: choose(frozen(rows))

    starts = _thresholds(pilot.policy, name, replace(time, codes=moments))
    for at in reversed(starts):
        before, after = as_at(moments[at - 1])(rows), as_at(moments[at])
        contrasts = fitter.contrasts(rows, np.zeros(len(rows), np.int64), [pilot], after)
        # An earlier change may hide this one from all but the rows between the two.
        earliest = (moments[start] for start in [0, *starts] if start < at)
        if any(_changed(contrasts, before, time.codes, since, moments[at]) for since in earliest):
            return float(moments[at])
    return None


def _thresholds(policy: Rules, name: str, moments: Column) -> list[int]:
    """The indices of the sorted `moments` at which a condition begins or ceases to hold."""
    tests = [c for rule in policy.rules for c in rule.conditions]
    holds = [condition.holds(moments) for condition in tests if condition.columns == (name,)]
    return sorted({int(at) + 1 for flags in holds for at in np.flatnonzero(np.diff(flags))})


def _changed(contrasts: Contrasts, before: Choices, times: Floats, since: float, at: float) -> bool:
    differ = before.apart(contrasts.reference) > 0
    late, early = differ & (times >= at), differ & (since <= times) & (times < at)
    tried = min(
        contrasts.effective_rows(choices, where)
        for choices in (before, contrasts.reference)
        for where in (late, early)
    )
    change = contrasts.loss(before, late) - contrasts.loss(before, early)
    return tried >= tuning.MIN_EFFECTIVE_ROWS and change.z > tuning.DRIFT_ERRORS
