"""A context as a short vector of numbers, for the experts.

    a constant                              1
    a number, date or boolean               clip((x - mean) / (2 sd), -2, 2), or 0 if it is missing
    a common category, or a missing value   1 or 0

Dividing by two standard deviations puts numbers on the scale of flags (Gelman 2008). Our own
heuristic: in a wide table, the features of the columns that the terms use come first.
"""

from typing import Annotated, NamedTuple

import numpy as np

from rulebandit.core.arrays import Array, Bytes, Floats, Ints, Singles
from rulebandit.core.jit import entry, kernel, routine
from rulebandit.core.shapes import Shape
from rulebandit.learners.rulebandit import config
from rulebandit.tables.binning import FIRST_EDGE_BIN, REST_BIN, Binning


class Features(NamedTuple):
    """Feature 0 is the constant, and has an entry only in `variances`."""

    slots: Annotated[Ints, Shape("features", below="slots")]
    # A number's mean; or the category that is flagged, NaN to flag a missing value.
    centres: Annotated[Floats, Shape("features", finite=False)]
    factors: Annotated[Floats, Shape("features")]  # scales a number; 0 for a flag
    variances: Annotated[Floats, Shape("features + 1")]  # over the rows that the experts relearned


def no_features() -> Features:
    return Features(np.zeros(0, np.int64), np.zeros(0), np.zeros(0), np.zeros(1))


def fit_features(
    binning: Binning, rows: Floats, bins: Bytes, relevance: Floats, most: int
) -> Features:
    """The `most` useful features, given each slot's `relevance`; none where that is 0."""
    stride = 1 + len(rows) // config.FEATURE_SAMPLE_ROWS
    numbers, flags = _numbers(binning, rows[::stride]), _flags(binning, bins[::stride])
    both: list[Array] = [np.concatenate(pair) for pair in zip(numbers, flags, strict=True)]
    slots, centres, factors, sizes = both
    ranked = np.argsort(-relevance[slots] * sizes, kind="stable")
    kept = np.sort(ranked[relevance[slots[ranked]] > 0][: most - 1])
    return Features(slots[kept], centres[kept], factors[kept], np.zeros(len(kept) + 1))


def _numbers(binning: Binning, rows: Floats) -> tuple[Ints, Floats, Floats, Floats]:
    """Slots, centres and factors, and each feature's variance over that of an even flag."""
    cells = rows[:, binning.slots]
    known = np.abs(cells) < 1e100
    counts = np.maximum(known.sum(0), 1)
    means = np.where(known, cells, 0).sum(0) / counts
    deviations = np.sqrt((np.where(known, cells - means, 0) ** 2).sum(0) / counts)
    varied = binning.ordered & (deviations > 0)
    factors = config.FEATURE_DEVIATION / deviations[varied]
    return binning.slots[varied], means[varied], factors, np.ones(len(factors))


def _flags(binning: Binning, bins: Bytes) -> tuple[Ints, Floats, Floats, Floats]:
    """As `_numbers`."""
    values = np.pad(binning.edges, ((0, 0), (FIRST_EDGE_BIN, 0)), constant_values=np.nan)
    places = bins + values.shape[1] * np.arange(len(binning.slots))
    fractions = np.bincount(places.ravel(), minlength=values.size).reshape(values.shape) / len(bins)
    fractions[:, REST_BIN] = 0
    fractions[binning.ordered, FIRST_EDGE_BIN:] = 0
    columns, flagged = np.nonzero(fractions > config.MIN_FLAG_FRACTION)
    p = fractions[columns, flagged]
    return binning.slots[columns], values[columns, flagged], np.zeros(len(p)), 4 * p * (1 - p)


def transformed(features: Features, rows: Floats) -> Singles:
    """The features of many rows: (rows, features)."""
    values = np.empty((len(rows), len(features.variances)), np.float32)
    _transform_rows(features, rows, values)
    return values


@entry
def _transform_rows(features: Features, rows: Floats, values: Singles) -> None:
    for i in range(len(rows)):
        transform(features, rows[i], values[i])


@routine
def transform(features: Features, x: Floats, values: Singles) -> None:
    values[0], limit = 1.0, config.FEATURE_LIMIT
    for j in range(features.slots.size):
        value, centre, factor = x[features.slots[j]], features.centres[j], features.factors[j]
        if factor == 0.0:
            values[j + 1] = same(value, centre)
        elif value == value:
            values[j + 1] = min(max((value - centre) * factor, -limit), limit)
        else:
            values[j + 1] = 0.0


@kernel
def same(one: float, other: float) -> bool:
    """Whether two cells are equal, or both missing."""
    return (one == other) | ((one != one) & (other != other))


@kernel
def dot(left: Singles, right: Singles) -> float:
    total = np.float32(0.0)
    for k in range(left.size):
        total += left[k] * right[k]
    return float(total)
