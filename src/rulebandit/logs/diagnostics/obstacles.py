"""Checks, once a log is scored, that it has the data and the overlap to support a claim."""

from typing import Any, Literal, NamedTuple

import numpy as np

from rulebandit.logs import tuning
from rulebandit.logs.estimation.comparison import Comparison
from rulebandit.logs.estimation.cross_fitting import OUT_OF_FOLD, CrossFitter
from rulebandit.logs.estimation.estimators import EVERYWHERE
from rulebandit.rules.conditions import shown


class Obstacle(NamedTuple):
    """Why no lift can be claimed, whatever the estimates say."""

    kind: Literal["too little data", "poor overlap", "deterministic logger", "no common action"]
    reason: str


def obstacle(fitter: CrossFitter, comparison: Comparison, departures: list[int]) -> Obstacle | None:
    """`departures` are the segments in which the policy leaves the best baseline."""
    log, estimators, best = fitter.log, comparison.estimators, comparison.best
    if not comparison.has_baseline:
        return Obstacle(
            "no common action",
            f"Column {shown(log.roles.allowed)} rules out each action on some rows, so there is no "
            "one action for everybody to compare with.",
        )
    needed = max(tuning.MIN_EVENTS, tuning.MIN_EVENTS_PER_ACTION * len(log.actions))
    if log.events < needed:
        compared = "candidates" if log.offers else f"{len(log.actions)} actions"
        return Obstacle(
            "too little data",
            f"Only {log.events:,} of {len(log):,} rewards differ from {log.usual_reward:g}; "
            f"comparing {compared} takes at least {needed:,}.",
        )
    if (groups := np.count_nonzero(log.bucket_sizes)) < tuning.MIN_GROUPS:
        return Obstacle(
            "too little data",
            f"There are only {groups} groups; an interval takes {tuning.MIN_GROUPS}.",
        )
    choices = estimators.possible / estimators.rows.sum()  # on a mean row
    if choices < tuning.MIN_CHOICES and comparison.unsupported(best):
        return Obstacle(
            "deterministic logger",
            "The logger all but always gave the same action in the same context, so the log does "
            "not show what another would have earned. Nothing here speaks against the logged "
            "policy. To learn more, choose some actions at random.",
        )
    fixed = (
        "the candidate that chance picks"
        if log.offers
        else f"the action {shown(log.actions[best])}"
    )
    units = f"{log.roles.unit}s"
    changed = f"the {units} that the policy changes"
    checks: list[tuple[int, Any, str, str]] = [(best, EVERYWHERE, fixed, f"all {units}")]
    if departures:
        checks += [
            (OUT_OF_FOLD, departures, "its actions", changed),
            (best, departures, fixed, changed),
        ]
    for target, where, what, rows in checks:
        if missing := comparison.unsupported(target, where):
            return Obstacle(
                "poor overlap",
                f"On about {missing:.0%} of {rows}, the logger never or hardly ever took {what}. "
                f"Keep only {units} on which every action had a chance, or explore more.",
            )
        if (effective := estimators.effective_rows(target, where)) < tuning.MIN_EFFECTIVE_ROWS:
            even = estimators.rows[where].sum() / fitter.space.width
            return Obstacle(
                "poor overlap" if effective < tuning.OVERLAP_BLAMED * even else "too little data",
                f"On {rows}, the effective sample size for {what} is only {effective:.0f}; "
                f"an interval takes {tuning.MIN_EFFECTIVE_ROWS}.",
            )
    return None
