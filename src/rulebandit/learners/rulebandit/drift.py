"""Find the moment at which the world changed, so that the rows from before can be forgotten.

A change in the general level of rewards does not count. Actions or contexts must have changed
relative to each other, in a way that no term explains.
"""

import math

import numpy as np

from rulebandit.core.arrays import Floats, Ints
from rulebandit.core.jit import entry, kernel
from rulebandit.learners.rulebandit.link import RewardScale, shares
from rulebandit.learners.rulebandit.regress import Design, reach_of
from rulebandit.learners.rulebandit.sheet import Sheet, popcount
from rulebandit.learners.rulebandit.watch import LEAST_ROWS, PROBING, RISING, Watch
from rulebandit.learners.rulebandit.window import Window

_PROOF = 5.0  # standard errors
_BLOCK = 50  # rows whose common level is taken out of their residuals


def outdated_rows(
    window: Window, scale: RewardScale, sheet: Sheet, design: Design, watch: Watch
) -> tuple[int, bool]:
    """How many of the oldest rows come from a world that has since changed; and, if a probe has
    not shown that, whether it has come close."""
    size = len(window.rows)
    if size < LEAST_ROWS:
        return 0, False
    change, proof = _change_in_a_term(window, scale, sheet, design)
    suspicious = False
    if watch.counts[PROBING] != 0:  # an alarm is evidence too, and dates the change
        change = max(size - int(watch.counts[RISING]), 0)
        upset = _upset(window.held(change), scale)
        proof, suspicious = max(proof + 1, upset + 1.5), proof > 2.5 or upset > 1
        proof += 0.7 * watch.prolonged()  # each earlier probe came close, too
    if proof <= _PROOF or (change and arrive_sorted(window.before(change), scale)):
        return 0, suspicious
    return change, False


def arrive_sorted(window: Window, scale: RewardScale) -> bool:
    """Whether like outcomes come in runs, as when failures are reported in a batch of their own.
    Forecasts then chase the latest run, and their errors are no guide to anything."""
    errors = shares(scale, window.rewards[-20_000:]) - shares(scale, window.fits[-20_000:])
    echo = np.sum(errors[1:] * errors[:-1]) / (np.sum(errors * errors) + 25 * scale.dispersion)
    return bool(echo > 0.25)


def _upset(window: Window, scale: RewardScale) -> float:
    """By how many standard errors the leading actions' edge over the others has fallen short of
    the forecast; 0 unless half of it is gone, and a search has failed to explain their fall."""
    y, led = shares(scale, window.rewards), window.leading
    if not 1 < led.sum() < len(led) - 1:
        return 0.0
    forecasts = _levelled(y, shares(scale, window.forecasts))
    seen, foreseen = (cells[led].mean() - cells[~led].mean() for cells in (y, forecasts))
    deviation = math.sqrt(y.var() + scale.dispersion / len(y))
    shortfall = np.sum((shares(scale, window.fits) - y)[led]) / deviation / math.sqrt(led.sum())
    if seen > foreseen / 2 or shortfall < 3.5:
        return 0.0
    return float((foreseen - seen) / deviation / math.sqrt(1 / led.sum() + 1 / (~led).sum()))


def _change_in_a_term(
    window: Window, scale: RewardScale, sheet: Sheet, design: Design
) -> tuple[int, float]:
    """The row from which some term or action most clearly behaves otherwise, and by how many
    standard errors.

    The residuals after it must differ from those before, although the model was fitted to them
    all, and the forecasts must have erred the same way.
    """
    size = len(window.rows)
    lengths = size * 0.8 ** np.arange(int(math.log(size / _BLOCK, 1.25)) + 1)
    starts = size - lengths.astype(np.int64)
    periods = np.repeat(np.arange(len(starts)), np.diff(starts, append=size))
    y = shares(scale, window.rewards)
    fits, forecasts = (_levelled(y, shares(scale, p)) for p in (window.fits, window.forecasts))
    noise = scale.dispersion * fits * (1 - fits)
    cells = np.stack([y - fits, y - forecasts, (y - fits) ** 2, noise], axis=1)
    sums = np.zeros((len(design.actions) + len(sheet.starts) - 1, len(starts), 4))
    _sum_by_period(window, sheet, design, periods, cells, sums)
    fit, forecast, seen, foreseen = np.cumsum(sums[:, ::-1], 1)[:, ::-1].transpose(2, 0, 1)
    # Either estimate of the variance alone is too small now and then, where successes are rare.
    after = np.maximum(seen, foreseen) + 0.25 * scale.dispersion
    before = np.maximum(seen[:, :1] - seen, foreseen[:, :1] - foreseen) + 0.25 * scale.dispersion
    changed = (fit / after - (fit[:, :1] - fit) / before) / np.sqrt(1 / after + 1 / before)
    erred = np.sign(changed) * forecast / np.sqrt(after)
    proof = np.minimum(erred, np.abs(changed)).max(0)
    return int(starts[proof.argmax()]), float(proof.max())


def _levelled(y: Floats, p: Floats) -> Floats:
    """Expected shares, scaled block by block to the total that was seen. A block of nothing but
    failures, or nothing but successes, is then fitted exactly."""
    blocks = np.arange(0, len(y), _BLOCK)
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
def _sum_by_period(
    window: Window, sheet: Sheet, design: Design, periods: Ints, cells: Floats, sums: Floats
) -> None:
    """Sum two residuals and two variances for each term, then for each action."""
    terms = design.actions.size
    for i in range(periods.size):
        _add(sums[terms + window.actions[i], periods[i]], cells[i], 1.0)
    for action in range(sheet.starts.size - 1):
        for j in range(1, terms):
            reach = reach_of(design, j, action)
            if abs(reach) < 0.3:
                continue
            for word in range(sheet.starts[action], sheet.starts[action + 1]):
                rows = design.rows[word, j]
                while rows:
                    rest = rows & (rows - np.uint64(1))
                    i = sheet.occupants[word, int(popcount((rows ^ rest) - np.uint64(1)))]
                    _add(sums[j, periods[i]], cells[i], reach)
                    rows = rest


@kernel
def _add(sums: Floats, cells: Floats, reach: float) -> None:
    for k in range(2):
        sums[k] += reach * cells[k]
        sums[k + 2] += reach * reach * cells[k + 2]
