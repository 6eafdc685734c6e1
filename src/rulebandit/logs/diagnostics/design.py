"""Checks, before anything is learned, that a log agrees with its stated design."""

from typing import NamedTuple

from rulebandit.core.errors import InputError
from rulebandit.logs.diagnostics.balance import (
    cuts_of,
    dependent_columns,
    overrepresented,
    telltale_columns,
)
from rulebandit.logs.estimation.cross_fitting import CrossFitter
from rulebandit.logs.wording import listed


class Suspects(NamedTuple):
    """Context columns that deserve a second look."""

    action_depends_on: list[str]
    reveal_reward: list[str]


def check_design(fitter: CrossFitter) -> Suspects:
    """Refuse a log that contradicts its stated propensities, and name lesser doubts."""
    log, roles, stated = fitter.log, fitter.log.roles, fitter.setup.propensities
    chances = fitter.propensities(log.sample)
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
