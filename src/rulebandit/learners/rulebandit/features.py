"""A context as a short vector of numbers, for the parts of the model that are not rules."""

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
    stride = 1 + len(rows) // _SAMPLE
    cells = rows[::stride, grid.slots]
    known = np.abs(cells) < 1e100
    counts = np.maximum(known.sum(0), 1)
    means = np.where(known, cells, 0).sum(0) / counts
    deviations = np.sqrt((np.where(known, cells - means, 0) ** 2).sum(0) / counts)
    numbers = np.stack([relevance[grid.slots], grid.slots, means, 0.5 / (deviations + 1e-300)], 1)
    flagged = np.pad(grid.marks, ((0, 0), (2, 0)), constant_values=np.nan)
    places = bins[::stride] + flagged.shape[1] * np.arange(len(grid.slots))
    shares = np.bincount(places.ravel(), minlength=flagged.size).reshape(flagged.shape) / len(cells)
    shares[grid.ordered, 1:] = shares[:, 1] = 0
    column, b = np.nonzero(shares > 0.002)
    worth = relevance[grid.slots[column]] * 4 * shares[column, b] * (1 - shares[column, b])
    flags = np.stack([worth, grid.slots[column], flagged[column, b], np.zeros(len(b))], 1)
    table = np.concatenate([numbers[grid.ordered & (deviations > 0)], flags])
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
