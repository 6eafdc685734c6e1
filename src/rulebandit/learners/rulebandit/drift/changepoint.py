"""Finds the row at which the world changed, so that those before it can be forgotten.

For each column x of the regression and each of some points in time, a score test (as in Zeileis
and Hornik 2007) asks whether the column's weight differs before and after. With U the sum of
x (y - p) over a side and V its variance:

    z = (U_after / V_after - U_before / V_before) / sqrt(1 / V_after + 1 / V_before)

The p are fitted to all rows, so whatever a term explains is no change. Our own heuristics: the
forecasts must have erred in the same direction, the general level of rewards is taken out first,
and a probe's result counts as evidence too.
"""

import math
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Bytes, Floats, Ints
from rulebandit.core.jit import entry, kernel
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.drift.monitor import Monitor
from rulebandit.learners.rulebandit.drift.order import arrive_sorted, clocks, comparable
from rulebandit.learners.rulebandit.model.action_coding import code
from rulebandit.learners.rulebandit.model.link import Link, scaled
from rulebandit.learners.rulebandit.replay_buffer import Rows
from rulebandit.learners.rulebandit.search.bitsets import popcount
from rulebandit.learners.rulebandit.search.gram import Design


class Change(NamedTuple):
    outdated: int = 0  # how many of the oldest rows come from before it
    suspicious: bool = False  # whether a probe has come close to showing one


def find_change(
    rows: Rows, bins: Bytes, in_time: bool, link: Link, design: Design, monitor: Monitor
) -> Change:
    if rows.size < config.MIN_DRIFT_ROWS:
        return Change()
    start, z = _score_test(rows, link, design)
    suspicious = False
    if monitor.alarmed:  # an alarm is evidence too, and dates the change
        start = max(rows.size - int(monitor.cusum.run_length[0]), 0)
        clocked = in_time and bool(clocks(bins).any())
        upset, edge_left = _upset(rows.take(slice(start, None)), link, clocked)
        suspicious = z > config.SUSPICIOUS_CHANGE_Z or upset > config.SUSPICIOUS_UPSET_Z
        # A quiet season shrinks the edge, but leaves some. A probe stops when luck is with it, so
        # a middling result must stand through a second.
        most = config.MEASURED_EDGE_LEFT if monitor.vain_probes >= 2 else config.EDGE_LEFT
        if edge_left <= most and (monitor.vain_probes >= 1 or upset > config.CHANGE_Z):
            z = max(z, upset) + config.ALARM_Z + config.PROLONGED_Z * monitor.vain_probes
    if z <= config.CHANGE_Z or (start and arrive_sorted(rows.take(slice(start)), link)):
        return Change(suspicious=suspicious)
    bins = bins[:, ~(clocks(bins) & in_time)]
    return Change(outdated=start if start and comparable(bins[:start], bins[start:]) else 0)


def _upset(rows: Rows, link: Link, clocked: bool) -> tuple[float, float]:
    """By how many standard errors the greedy rows' edge over the others has fallen short of the
    forecast, and the fraction of it that is left. A fall that a search explains is no upset,
    unless it may have done so by a clock."""
    y, greedy = scaled(link, rows.rewards), rows.greedy
    leaders, others = greedy.sum(), (~greedy).sum()
    if min(leaders, others) <= 1:
        return 0.0, 1.0
    forecasts = _levelled(y, scaled(link, rows.forecasts))
    seen, foreseen = (cells[greedy].mean() - cells[~greedy].mean() for cells in (y, forecasts))
    deviation = math.sqrt(y.var() + link.dispersion / len(y))
    shortfall = -np.sum(rows.errors(link, rows.fits)[greedy]) / deviation / math.sqrt(leaders)
    if foreseen <= 0 or (shortfall < config.SHORTFALL_Z and not clocked):
        return 0.0, 1.0
    z = (foreseen - seen) / deviation / math.sqrt(1 / leaders + 1 / others)
    return float(z), float(seen / foreseen)


def _score_test(rows: Rows, link: Link, design: Design) -> tuple[int, float]:
    """The row from which some term or action most clearly behaves otherwise, and its z."""
    size, ratio = rows.size, config.CHANGE_POINT_RATIO
    points = int(math.log(size / config.LEVEL_BLOCK_ROWS, 1 / ratio)) + 1
    starts = size - (size * ratio ** np.arange(points)).astype(np.int64)
    periods = np.repeat(np.arange(points), np.diff(starts, append=size))
    y = scaled(link, rows.rewards)
    fits, forecasts = (_levelled(y, scaled(link, p)) for p in (rows.fits, rows.forecasts))
    noise = link.dispersion * fits * (1 - fits)
    cells = np.stack([y - fits, y - forecasts, (y - fits) ** 2, noise], axis=1)
    sums = np.zeros((design.terms + design.bitsets.actions, points, cells.shape[1]))
    _sum_by_period(design, rows.actions, periods, cells, sums)
    fit, forecast, seen, foreseen = np.cumsum(sums[:, ::-1], 1)[:, ::-1].transpose(2, 0, 1)
    # Either estimate of the variance alone is too small now and then, where successes are rare.
    floor = config.VARIANCE_FLOOR * link.dispersion
    after = np.maximum(seen, foreseen) + floor
    before = np.maximum(seen[:, :1] - seen, foreseen[:, :1] - foreseen) + floor
    changed = (fit / after - (fit[:, :1] - fit) / before) / np.sqrt(1 / after + 1 / before)
    erred = np.sign(changed) * forecast / np.sqrt(after)
    z = np.minimum(erred, np.abs(changed)).max(0)
    return int(starts[z.argmax()]), float(z.max())


def _levelled(y: Floats, p: Floats) -> Floats:
    """Expectations, scaled block by block to the total that was seen. A block of nothing but
    failures, or nothing but successes, is then fitted exactly."""
    blocks = np.arange(0, len(y), config.LEVEL_BLOCK_ROWS)
    sizes = np.diff(blocks, append=len(y))
    seen, foreseen = np.add.reduceat(y, blocks), np.add.reduceat(p, blocks)
    fell = seen < foreseen
    factor = np.where(fell, seen, sizes - seen) / (
        np.where(fell, foreseen, sizes - foreseen) + 1e-12
    )
    return np.asarray(
        np.repeat(np.where(fell, 0, 1 - factor), sizes) + np.repeat(factor, sizes) * p
    )


@entry
def _sum_by_period(design: Design, taken: Ints, periods: Ints, cells: Floats, sums: Floats) -> None:
    """Sum two residuals and two variances for each term, then for each action."""
    bitsets, terms = design.bitsets, design.masks.shape[1]
    for i in range(periods.size):
        _add(sums[terms + taken[i], periods[i]], cells[i], 1.0)
    for action in range(bitsets.starts.size - 1):
        for j in range(1, terms):
            value = code(design.coding, j, action, True)
            if abs(value) < config.MIN_TESTED_CODE:
                continue
            for word in range(bitsets.starts[action], bitsets.starts[action + 1]):
                mask = design.masks[word, j]
                while mask:
                    rest = mask & (mask - np.uint64(1))
                    i = bitsets.rows[word, int(popcount((mask ^ rest) - np.uint64(1)))]
                    _add(sums[j, periods[i]], cells[i], value)
                    mask = rest


@kernel
def _add(sums: Floats, cells: Floats, value: float) -> None:
    for k in range(2):
        sums[k] += value * cells[k]
        sums[k + 2] += value * value * cells[k + 2]
