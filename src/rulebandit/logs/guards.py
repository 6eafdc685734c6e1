"""The ways in which a log can mislead, and what is said about each."""

from typing import Any

import numpy as np

from rulebandit.core.errors import InputError
from rulebandit.logs.balance import cuts_of, dependent_columns, overrepresented, telltale_columns
from rulebandit.logs.findings import ENOUGH_ROWS, Findings
from rulebandit.logs.result import Obstacle, Suspects
from rulebandit.logs.scoring import STAND_IN, Scorer
from rulebandit.logs.tally import EVERYWHERE
from rulebandit.logs.wording import listed
from rulebandit.rules.conditions import shown

_EVENTS, _EVENTS_PER_ACTION = 30, 10
_GROUPS = 10


def check_design(scorer: Scorer) -> Suspects:
    """Refuse a log that contradicts its stated propensities, and name lesser doubts."""
    log, roles, stated = scorer.log, scorer.log.roles, scorer.setup.propensities
    chances = scorer.propensities(log.sample)
    if stated == "logged":
        for action, factor in overrepresented(log.sample, chances, len(log.actions)).items():
            raise InputError(
                f"column {roles.propensity!r} cannot be right: action {log.actions[action]!r} was "
                f"taken {factor:.2g} times as often as it says; it must hold the probability of "
                "the action that each row got"
            )
    cuts = cuts_of(log.sample.contexts)
    columns = dependent_columns(log.sample, cuts, chances, len(log.actions))
    if columns and stated != "estimated":
        names, one = listed([repr(name) for name in columns]), len(columns) == 1
        design = "--randomized" if stated == "randomized" else "--propensity"
        raise InputError(
            f"context {'column' if one else 'columns'} {names} {'depends' if one else 'depend'} on "
            f"the action, like an outcome; take {'it' if one else 'them'} out of the context or, "
            f"if the action was chosen by {'it' if one else 'them'}, leave out {design}"
        )
    return Suspects(columns, telltale_columns(cuts, log.sample.rewards != log.usual_reward))


def obstacle(scorer: Scorer, findings: Findings, departures: list[int]) -> Obstacle | None:
    """`departures` are the rules that give another action than the best fixed one."""
    log, tally, best = scorer.log, findings.tally, findings.best
    needed = max(_EVENTS, _EVENTS_PER_ACTION * len(log.actions))
    if log.events < needed:
        return Obstacle(
            "too little data",
            f"Only {log.events:,} of {len(log):,} rewards differ from {log.usual_reward:g}; "
            f"comparing {len(log.actions)} actions takes at least {needed:,}.",
        )
    if (groups := np.count_nonzero(log.bucket_sizes)) < _GROUPS:
        return Obstacle(
            "too little data", f"There are only {groups} groups; an interval takes {_GROUPS}."
        )
    choices = tally.weights[: tally.actions].sum() / tally.rows.sum()  # possible on a mean row
    if choices < 1.1 and findings.unsupported(best):
        return Obstacle(
            "deterministic logger",
            "The logger all but always gave the same action in the same context, so the log does "
            "not show what another would have earned. Nothing here speaks against the logged "
            "policy. To learn more, choose some actions at random.",
        )
    fixed, changed = f"the action {shown(log.actions[best])}", "the rows that the policy changes"
    checks: list[tuple[int, Any, str, str]] = [(best, EVERYWHERE, fixed, "all rows")]
    if departures:
        checks += [
            (STAND_IN, departures, "its actions", changed),
            (best, departures, fixed, changed),
        ]
    for target, where, what, rows in checks:
        if missing := findings.unsupported(target, where):
            return Obstacle(
                "poor overlap",
                f"On about {missing:.0%} of {rows}, the logger never or hardly ever took {what}. "
                "Keep only rows on which every action had a chance, or explore more.",
            )
        if (effective := tally.effective_rows(target, where)) < ENOUGH_ROWS:
            even = tally.rows[where].sum() / tally.actions
            return Obstacle(
                "poor overlap" if effective < even / 3 else "too little data",
                f"On {rows}, the effective sample size for {what} is only {effective:.0f}; "
                f"an interval takes {ENOUGH_ROWS}.",
            )
    return None
