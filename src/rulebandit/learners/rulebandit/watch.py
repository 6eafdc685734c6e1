"""Watch for a fall in reward, and answer one with a *probe*: a spell of extra exploration.

A fall is no proof of change: it may be a quiet season, or late failures arriving together. What
the probe finds is judged in `drift`.
"""

import math
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats
from rulebandit.core.jit import routine
from rulebandit.core.saving import storable
from rulebandit.learners.rulebandit.link import RewardScale, shares
from rulebandit.learners.rulebandit.window import Window

LEAST_ROWS = 300  # with fewer, there is little to unlearn
EVIDENCE, RISING, PROBING = range(3)

_ALARM = 9.0  # nats
_LONGEST_PROBE = 10_000
_CLEAR = 3.5  # standard errors between the leader and the rest that end a probe early


@storable
class Watch(NamedTuple):
    """Page's test. A probe that has ended has -1 steps left."""

    counts: Floats  # the EVIDENCE so far, the steps since it began RISING, steps left of PROBING
    tally: Floats  # (2, 2) in this probe, other and leading actions' rows and their total share
    alarm: float = math.inf
    bias: float = 0.0  # how much too hopeful the forecasts have been anyway, in shares

    def prolonged(self) -> float:
        """About how many probes have lately proved nothing."""
        return min(math.log2(self.alarm / _ALARM), 3)


def new_watch() -> Watch:
    return Watch(np.zeros(3), np.zeros((2, 2)))


def next_watch(old: Watch, window: Window, scale: RewardScale, suspicious: bool) -> Watch:
    """After a search. A probe that proved nothing is prolonged if its result was `suspicious`,
    and makes the next one harder to start."""
    size = len(window.rows)
    if size < LEAST_ROWS:
        return new_watch()
    # A fall that has just been probed is the new normal, and must not set off another probe.
    probed = old.counts[PROBING] < 0 or _ALARM < old.alarm < math.inf
    recent = window.held(size - size // (16 if probed else 2))
    bias = max(float(np.mean(shares(scale, recent.forecasts) - shares(scale, recent.rewards))), 0.0)
    if old.counts[PROBING] >= 0:
        eased = _ALARM if old.alarm == math.inf else max(0.8 * old.alarm, _ALARM)
        return Watch(old.counts.copy(), old.tally.copy(), eased, bias)
    longer = np.array([0, old.counts[RISING], min(old.counts[RISING] // 2, _LONGEST_PROBE)])
    return Watch(
        longer * (suspicious and old.prolonged() < 3), np.zeros((2, 2)), 2 * old.alarm, bias
    )


@routine
def watch_for_fall(watch: Watch, scale: RewardScale, y: float, p: float, led: bool) -> bool:
    """Weigh one share against its forecast. True when a probe has just ended."""
    counts, tally = watch.counts, watch.tally
    counts[RISING] += 1.0
    if counts[PROBING] != 0.0:
        tally[int(led), 0] += 1.0
        tally[int(led), 1] += y
        others, leaders = tally[0, 0] + 1e-9, tally[1, 0] + 1e-9
        mean = (tally[0, 1] + tally[1, 1] + 1.0) / (others + leaders + 2.0)
        variance = scale.dispersion * mean * (1.0 - mean) * (1.0 / others + 1.0 / leaders)
        clear = abs(tally[1, 1] / leaders - tally[0, 1] / others) > _CLEAR * math.sqrt(variance)
        over = counts[PROBING] <= 1.0 or (clear and others > 5.0)
        counts[PROBING] = -1.0 if over else counts[PROBING] - 1.0
        return bool(over)
    fall, usual = 0.25 * math.sqrt(scale.spread), max(p - watch.bias, 0.0)
    allowance = 0.5 * fall * max(usual * (1.0 - usual), 0.02 * usual)
    counts[EVIDENCE] += fall * (usual - y - allowance) / scale.dispersion
    if counts[EVIDENCE] <= 0.0:
        counts[EVIDENCE] = counts[RISING] = 0.0
    elif counts[EVIDENCE] > watch.alarm:
        # The longer the fall took to show, the longer its cause will.
        counts[PROBING] = min(100.0 + 2.0 * counts[RISING], _LONGEST_PROBE)
    return False
