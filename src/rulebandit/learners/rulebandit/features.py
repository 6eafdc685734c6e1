"""A context as a short vector of numbers, for the parts of the model that are not rules."""

import math
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Bytes, Floats, Ints, Singles
from rulebandit.core.jit import entry, routine
from rulebandit.core.saving import storable
from rulebandit.tables.grid import Grid

_SAMPLE = 2048


@storable
class Features(NamedTuple):
    """Feature 0 is the constant 1, and has no entry here."""

    slots: Ints
    centres: Floats  # a number's mean; or the category that is flagged, NaN to flag a gap
    factors: Floats  # scales a number; 0 for a flag
    values: Singles  # (features,) scratch


def no_features() -> Features:
    return Features(np.zeros(0, np.int64), np.zeros(0), np.zeros(0), np.ones(1, np.float32))


def features_of(grid: Grid, rows: Floats, bins: Bytes, relevance: Floats, most: int) -> Features:
    """Standardised numbers and flags for common categories and gaps; the `most` useful of them."""
    found = []
    stride = 1 + len(rows) // _SAMPLE
    for column, slot in enumerate(grid.slots.tolist()):
        shares = np.bincount(bins[::stride, column], minlength=2) / len(bins[::stride])
        if grid.ordered[column]:
            cells = rows[::stride, slot]
            cells = cells[np.abs(cells) < 1e100]
            if len(cells) and (deviation := cells.std()) > 0:
                found.append((relevance[slot], slot, cells.mean(), 0.5 / deviation))
        flagged = [math.nan, math.nan, *grid.marks[column]]
        for b in np.flatnonzero(shares[: 1 if grid.ordered[column] else None] > 0.002):
            if b != 1:
                found.append(
                    (relevance[slot] * 4 * shares[b] * (1 - shares[b]), slot, flagged[b], 0)
                )
    table = np.array(found).reshape(-1, 4)
    table = table[np.sort(np.argsort(-table[:, 0], kind="stable")[: most - 1])]
    values = np.ones(len(table) + 1, np.float32)
    return Features(table[:, 1].astype(np.int64), table[:, 2].copy(), table[:, 3].copy(), values)


def described(features: Features, rows: Floats) -> Singles:
    """The features of many rows: (rows, features)."""
    values = np.ones((len(rows), len(features.values)), np.float32)
    _describe_rows(features, rows, values)
    return values


@entry
def _describe_rows(features: Features, rows: Floats, values: Singles) -> None:
    for i in range(len(rows)):
        describe(features, rows[i], values[i])


@routine
def describe(features: Features, x: Floats, values: Singles) -> None:
    for j in range(features.slots.size):
        value, centre, factor = x[features.slots[j]], features.centres[j], features.factors[j]
        if factor == 0.0:
            values[j + 1] = (value == centre) | ((value != value) & (centre != centre))
        else:
            values[j + 1] = (
                min(max((value - centre) * factor, -2.0), 2.0) if value == value else 0.0
            )
