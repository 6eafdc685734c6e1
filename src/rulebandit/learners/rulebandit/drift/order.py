"""Tells rows that were sorted from a world that has changed. All of it is our own heuristic.

Learning one row after another takes their order for time. Where it is instead the order of a
column, each new stretch of that column looks like a change, and the oldest rows are no fair sample.
"""

import numpy as np

from rulebandit.core.arrays import Array, Bytes, Flags, Floats, Ints
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.model.link import Link
from rulebandit.learners.rulebandit.replay_buffer import Rows
from rulebandit.tables.binning import MAX_BINS, Binning, binned, fit_binning
from rulebandit.tables.schema import Field

_MIN_UNLIKE = 4


def is_sorted(
    fields: list[Field], contexts: Floats, actions: Ints, rewards: Floats, overflows: bool
) -> bool:
    """Whether a batch is in the order of its rewards, its actions or a column that terms can read,
    or of something close to such a column. Identifiers do not count: they are how rows in the order
    of time are numbered. Nor does a column of few values, unless the batch `overflows` the buffer,
    since its groups can be learned one after another."""
    if len(actions) < config.MIN_SORTED_ROWS:
        return False
    sample = slice(0, None, 1 + len(actions) // config.SORTED_SAMPLE_ROWS)
    median = np.quantile(rewards[sample], 0.5, method="lower")
    if _grouped(actions[sample]) or _grouped(np.sign(rewards[sample] - median)):
        return True
    binning = fit_binning(fields, contexts[sample])
    bins, end = binned(binning, contexts[sample]), len(actions[sample]) // config.SORTED_ENDS
    tested = overflows | (binning.sizes + binning.ordered > config.FEW_VALUES)
    ends = bins[:, tested & in_context(fields, binning)]
    if _separation(ends[:end], ends[-end:]) > config.SORTED_SEPARATION:
        return True
    return any(map(_grouped, bins.T[tested]))


def in_context(fields: list[Field], binning: Binning) -> Flags:
    """Which columns are the context's. A candidate's come and go, and shift with the policy."""
    return np.array([type(field) is Field for field in fields], np.bool_)[binning.slots]


def dries_up(cells: Array) -> bool:
    """Whether the first or the last quarter has one value only, though others are common."""
    quarter = len(cells) // 4
    return any(
        np.all(end == end[0]) and np.count_nonzero(cells != end[0]) > config.MIN_DRIED_UP
        for end in (cells[:quarter], cells[-quarter:])
    )


def _grouped(cells: Array) -> bool:
    """Whether equal values stand together. Chance does that where nearly all are alike."""
    counts = np.unique(cells, return_counts=True)[1]
    runs = 1 + np.count_nonzero(cells[1:] != cells[:-1])
    return bool(runs == len(counts) and len(cells) - counts.max() >= _MIN_UNLIKE)


def arrive_sorted(rows: Rows, link: Link) -> bool:
    """Whether like outcomes come in runs, by the residuals' autocorrelation, as when failures are
    reported in a batch. Forecasts then chase the latest run, and their errors are no guide."""
    rows = rows.take(slice(-config.SORTED_ROWS, None))
    errors = rows.errors(link, rows.fits)
    squares = np.sum(errors * errors) + config.SORTED_PRIOR_ROWS * link.dispersion
    return bool(np.sum(errors[1:] * errors[:-1]) / squares > config.SORTED_CORRELATION)


def clocks(bins: Bytes) -> Flags:
    """The columns that only rise or fall. If the rows are in the order of time they tell it, as the
    day does, and are never the same after a change."""
    sample = bins[:: 1 + len(bins) // config.SORTED_SAMPLE_ROWS].astype(np.float64)
    time = np.linspace(-1, 1, len(sample))
    correlations = time @ sample / (len(sample) * time.std() * sample.std(0) + 1e-9)
    return np.asarray(np.abs(correlations) >= config.CLOCK_CORRELATION)


def comparable(before: Bytes, after: Bytes) -> bool:
    """Whether no column tells two sets of binned rows apart. If one does, they may differ in reward
    because they differ in context."""
    return _separation(before, after) <= config.MAX_SEPARATION


def _separation(before: Bytes, after: Bytes) -> float:
    """The largest area under the ROC curve that a column has for telling the two apart."""
    offsets = MAX_BINS * np.arange(before.shape[1])
    old, new = (
        np.bincount((bins + offsets).ravel(), minlength=MAX_BINS * len(offsets)) / max(len(bins), 1)
        for bins in (
            rows[:: 1 + len(rows) // config.SORTED_SAMPLE_ROWS] for rows in (before, after)
        )
    )
    old, new = old.reshape(-1, MAX_BINS), new.reshape(-1, MAX_BINS)
    areas = np.sum(new * (old.cumsum(1) - old / 2), axis=1)
    return float(0.5 + np.abs(areas - 0.5).max(initial=0))
