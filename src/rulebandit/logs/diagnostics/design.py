"""Checks, before anything is learned, that a log agrees with its stated design."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from rulebandit.core.arrays import Floats
from rulebandit.core.errors import InputError
from rulebandit.logs import tuning
from rulebandit.logs.diagnostics.balance import (
    always_chance_of,
    dependent_columns,
    overrepresented,
    telltale_columns,
)
from rulebandit.logs.estimation.periods import Periods
from rulebandit.logs.estimation.setup import Propensities
from rulebandit.logs.reading.cuts import cuts_of
from rulebandit.logs.reading.log import Log
from rulebandit.logs.wording import listed


class Suspects(NamedTuple):
    """Context columns that deserve a second look."""

    action_depends_on: list[str]
    reveal_reward: list[str]


def check_design(log: Log, stated: Propensities, periods: Periods | None) -> Suspects:
    """Refuse a log that contradicts its stated propensities, and name lesser doubts."""
    rows = log.sample
    chances = (log.counts / len(log))[rows.actions]
    if stated == "logged":
        _check_propensities(log)
        chances = rows.propensities
    elif stated == "randomized" and periods and periods.column in log.times:
        chances = periods.shares[periods.of(rows), rows.actions]
    cuts = cuts_of(rows.contexts.select(log.roles.context))
    columns = dependent_columns(rows, cuts, chances, len(log.actions))
    if columns and stated != "estimated":
        raise _tied_to_the_action(columns, stated)
    if stated == "randomized":
        _check_blanks(log)
        if periods:
            _check_periods(log, periods)
    return Suspects(columns, telltale_columns(cuts, rows.rewards != log.usual_reward))


def _check_propensities(log: Log) -> None:
    name, rows = log.roles.propensity, log.sample
    if len(log.actions) == 2 and (treatment := always_chance_of(rows)) is not None:
        raise InputError(
            f"column {name!r} holds the chance of {log.actions[treatment]!r} on every row, not "
            f"that of the action taken; where the action is {log.actions[1 - treatment]!r}, it "
            "must be 1 minus that"
        )
    for action, factor in overrepresented(rows, rows.propensities, len(log.actions)).items():
        _check_blanks(log)
        raise InputError(
            f"column {name!r} cannot be right: action {log.actions[action]!r} was taken "
            f"{factor:.2g} times as often as it says; it must hold the probability of the action "
            "that each row got, and not that of being treated"
        )


def _tied_to_the_action(columns: list[str], stated: Propensities) -> InputError:
    names, one = listed([repr(name) for name in columns]), len(columns) == 1
    it, design = "it" if one else "them", "--propensity" if stated == "logged" else "--randomized"
    return InputError(
        f"the split between the actions differs by {'column' if one else 'columns'} {names}, "
        f"which {design} does not explain. {'Was it' if one else 'Were they'} known before the "
        f"action? If so, keep {it} and leave out {design}, so that the chances are estimated; "
        f"only if not, take {it} out of the context"
    )


def _check_blanks(log: Log) -> None:
    """Dropping empty rewards is safe only if the action has no say in which are empty."""
    sizes = log.counts + log.dropped
    rates, rate = log.dropped / sizes, log.dropped.sum() / sizes.sum()
    most, least = rates.argmax(), rates.argmin()
    error = np.sqrt(rate * (1 - rate) * (1 / sizes[most] + 1 / sizes[least]))
    limit = -ndtri(tuning.FALSE_ALARMS / len(sizes) ** 2)
    if rates[most] - rates[least] > max(limit * error, tuning.SUPPORT_SLACK):
        raise InputError(
            f"the reward is empty on {rates[most]:.0%} of the rows with {log.actions[most]!r} and "
            f"{rates[least]:.0%} of those with {log.actions[least]!r}, so dropping them would "
            "compare unlike rows; say what an empty one stands for, as in --missing-reward 0"
        )


def _check_periods(log: Log, periods: Periods) -> None:
    """Adjusting for an order that came after the action is as wrong as ignoring one that came
    before. So where that matters, and the context does not vouch for the order, ask."""
    name, shares = periods.column, periods.shares
    action = int(np.ptp(shares, axis=0).argmax())
    change = (
        f"the split between the actions changed {f'with {name!r}' if name else 'down the file'}: "
        f"{log.actions[action]!r} got from {shares[:, action].min():.0%} to "
        f"{shares[:, action].max():.0%} of the rows"
    )
    if not periods.complete.any():
        raise InputError(
            f"{change}, and in no period did every action have a chance; keep only rows and "
            "actions that were tested side by side, each under one spelling"
        )
    if name in log.times or not _confounds(log, periods):
        return
    if name:
        raise InputError(
            f"{change}, and the rewards changed too. Was {name!r} known before the action? If so, "
            "add it to --context; if not, take it out of the log"
        )
    raise InputError(
        f"{change}, and the rewards changed too. Was the order of the rows settled before the "
        "action, as by time? If so, leave out --randomized, so that the chances are estimated for "
        "each stretch; if not, shuffle the rows"
    )


def _confounds(log: Log, periods: Periods) -> bool:
    """Do the actions' mean rewards compare otherwise within periods than over the whole log?
    The first are the least-squares m in reward = m[action] + level[period]."""
    rows, shape = log.sample, periods.counts.shape
    cells = periods.of(rows) * shape[1] + rows.actions

    def summed(amounts: Floats | None) -> Floats:
        return np.bincount(cells, amounts, periods.counts.size).reshape(shape).astype(np.float64)

    counts, sums = summed(None), summed(rows.rewards - rows.rewards.mean())
    sizes, shares = np.maximum(counts.sum(axis=0), 1), counts / counts.sum(axis=1, keepdims=True)
    within = np.linalg.lstsq(
        np.diag(sizes) - counts.T @ shares, sums.sum(axis=0) - sums.sum(axis=1) @ shares
    )[0]
    pooled = sums.sum(axis=0) / sizes
    shifts = within - np.average(within, weights=sizes) - pooled
    slight = np.maximum(rows.rewards.std() / np.sqrt(sizes), tuning.SLIGHT_SHIFT * np.ptp(pooled))
    return bool(np.any(np.abs(shifts) > slight))
