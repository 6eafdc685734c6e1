"""Tests whether the log's actions fall on its rows as its propensities say they should.

Weight the rows that got an action by one over their propensity. They then stand for all rows, so
within any set of rows that was settled before the action, their weights add up to at most the size
of the set. Less can mean that the action was never possible there. More means that the set was not
settled before the action, or that the propensities are wrong.

This is the balancing property of propensities (Rosenbaum and Rubin 1983). For a set S and the
weights w = 1 / p of its rows that got one action,

    z = (Σ w - |S|) / √(Σ w (w - 1))

is tested on one side, with Bonferroni's rule over all sets and actions. Among candidates, S is a
set of those on offer, and w runs over its chosen ones. Our own heuristics: the choice of sets, and
passing over a slight excess.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.logs import tuning
from rulebandit.logs.reading.cuts import Cuts
from rulebandit.logs.reading.rows import Rows
from rulebandit.logs.tuning import BUCKETS


class Entries(NamedTuple):
    """What cuts are made of: the rows themselves, or else their candidates."""

    owners: Ints | slice = slice(None)  # each entry's row
    taken: Ints | slice = slice(None)  # each row's entry


_ROWS = Entries()


def overrepresented(
    rows: Rows, propensities: Floats, actions: int, entries: Entries = _ROWS
) -> dict[int, float]:
    """The actions whose weights stand for clearly more rows than there are, and by what factor."""
    whole = Cuts("", np.zeros(len(rows), np.uint8)[entries.owners], np.ones((1, 1), np.bool_))
    found = _excesses(rows, propensities, actions, whole, actions, entries)
    return {action: factor for _, action, factor in found}


def always_chance_of(rows: Rows) -> int | None:
    """Of two actions, the one whose chance the propensities hold on every row, if they clearly are
    not those of the action taken. Each reading implies a chance of action 1, which is tested for
    calibration."""
    bins, stated = tuning.CALIBRATION_BINS, rows.propensities

    def miscalibration(chances: Floats) -> float:
        cells = np.minimum(chances * bins, bins - 1).astype(np.intp) * BUCKETS + rows.buckets
        errors, variances = (
            np.bincount(cells, amounts, bins * BUCKETS).reshape(bins, -1)
            for amounts in (rows.actions - chances, chances * (1 - chances))
        )
        spread = np.sqrt(np.maximum((errors**2).sum(axis=1), variances.sum(axis=1)) + 1)
        return float(np.max(np.abs(errors.sum(axis=1)) / spread))

    limit = -ndtri(tuning.FALSE_ALARMS / (2 * bins))
    if miscalibration(np.where(rows.actions, stated, 1 - stated)) <= limit:
        return None
    readings = [miscalibration(1 - stated), miscalibration(stated)]
    return int(np.argmin(readings)) if min(readings) < tuning.CALIBRATION_ERRORS else None


def dependent_columns(
    rows: Rows, cuts: list[Cuts], propensities: Floats, actions: int, entries: Entries = _ROWS
) -> list[str]:
    """The columns that are tied to the action in a way that the propensities do not
    explain, the clearest first."""
    tests = actions * sum(len(cut.members) for cut in cuts)
    scores = {
        cut.column: score
        for cut in cuts
        for score, _, _ in islice(_excesses(rows, propensities, actions, cut, tests, entries), 1)
    }
    return sorted(scores, key=scores.__getitem__, reverse=True)


def telltale_columns(cuts: list[Cuts], rewarded: Flags) -> list[str]:
    """The columns that pick out rows which are all but surely rewarded, although most are not.
    This finds an outcome even when all actions are equally good on average."""
    found = []
    for column, bins, members in cuts if rewarded.mean() < 0.5 else []:
        sizes, hits = (members @ np.bincount(bins, w, members.shape[1]) for w in (None, rewarded))
        if np.any((sizes >= tuning.TELLTALE_ROWS) & (hits >= tuning.TELLTALE_RATE * sizes)):
            found.append(column)
    return found


def _excesses(
    rows: Rows, propensities: Floats, actions: int, cut: Cuts, tests: int, entries: Entries
) -> Iterator[tuple[float, int, float]]:
    """The z score, action and factor of the clearest excesses of weight in sets of bins."""
    (_, bins, members), (owners, taken) = cut, entries
    weights, cells = 1 / propensities, bins[taken].astype(np.intp) * actions + rows.actions

    def summed(values: Floats) -> Floats:
        sums = np.bincount(cells, values, members.shape[1] * actions).reshape(-1, actions)
        return np.asarray(members @ sums.astype(np.float64))

    sizes = members @ np.bincount(bins, minlength=members.shape[1]).astype(np.float64)[:, None]
    totals, variances = summed(weights), summed(weights * (weights - 1))
    scores = (totals - sizes) / np.sqrt(np.maximum(variances, 1e-9))
    # An action that nearly everybody gets has little room to be in excess.
    room = np.minimum(variances / np.maximum(totals, 1), 1)
    scores[totals - sizes <= tuning.SLIGHT_EXCESS * room * sizes] = 0
    limit = -ndtri(tuning.FALSE_ALARMS / tests)
    suspects = np.argsort(-scores, axis=None)[
        : min(np.count_nonzero(scores > limit), tuning.RECHECKED_EXCESSES)
    ]
    for which, action in zip(*np.unravel_index(suspects, scores.shape), strict=True):
        # Rows of a group move together, so the excess must also stand out among buckets.
        inside = members[which][bins]
        own = inside[taken] * weights * (rows.actions == action)
        sums = np.bincount(rows.buckets, own, BUCKETS)
        excess = sums - np.bincount(rows.buckets[owners], inside, BUCKETS)
        if excess.sum() > limit * np.sqrt(max(excess @ excess, excess @ sums)):
            yield scores[which, action], int(action), totals[which, action] / sizes[which, 0]
