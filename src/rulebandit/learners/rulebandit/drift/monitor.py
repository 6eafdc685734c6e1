"""Watches each reward with a `cusum`, answers an alarm with a `probe`, and watches for a `rise`.

A fall is no proof of change: it may be a quiet season, or late failures arriving together. So an
alarm forgets nothing by itself. All of this is our own heuristic.
"""

import math
from typing import NamedTuple

import numpy as np

from rulebandit.core.jit import kernel, routine
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.drift.cusum import Cusum, new_cusum, update_cusum
from rulebandit.learners.rulebandit.drift.probe import Probe, new_probe, update_probe
from rulebandit.learners.rulebandit.drift.rise import (
    Rises,
    after_alarms,
    no_rises,
    rise_odds,
    update_rises,
)
from rulebandit.learners.rulebandit.model.link import Link
from rulebandit.learners.rulebandit.replay_buffer import Rows


class Monitor(NamedTuple):
    cusum: Cusum
    probe: Probe
    rises: Rises

    @property
    def alarmed(self) -> bool:
        return bool(self.probe.length[0])

    @property
    def vain_probes(self) -> float:
        """About how many probes have lately proved nothing: each doubled the threshold."""
        return min(math.log2(self.cusum.threshold / config.CUSUM_THRESHOLD), config.MAX_PROLONGED)


def new_monitor(actions: int) -> Monitor:
    """One that raises no alarm until a refit sets its threshold."""
    return Monitor(new_cusum(), new_probe(), no_rises(actions))


def next_monitor(old: Monitor, rows: Rows, link: Link, suspicious: bool) -> Monitor:
    """After a refit that found no change. A finished probe makes the next one harder to start,
    and is prolonged if its result was `suspicious`."""
    if rows.size < config.MIN_DRIFT_ROWS:
        return new_monitor(len(old.rises.statistics))
    old = old._replace(rises=after_alarms(old.rises))
    threshold, least, finished = old.cusum.threshold, config.CUSUM_THRESHOLD, old.probe.finished[0]
    # A fall that has just been probed is the new normal, and must not set off another probe.
    probed = finished or least < threshold < math.inf
    latest = rows.size // (config.PROBED_BIAS_DIVISOR if probed else config.BIAS_DIVISOR)
    recent = rows.take(slice(-latest, None))
    bias = max(-float(np.mean(recent.errors(link, recent.forecasts))), 0.0)
    if not finished:
        eased = least if threshold == math.inf else max(config.THRESHOLD_DECAY * threshold, least)
        return old._replace(cusum=old.cusum._replace(threshold=eased, bias=bias))
    prolonged = suspicious and old.vain_probes < config.MAX_PROLONGED
    run_length = int(old.cusum.run_length[0]) if prolonged else 0
    probe = new_probe(min(run_length // 2, config.MAX_PROBE_STEPS))
    return Monitor(new_cusum(2 * threshold, bias, run_length), probe, old.rises)


@routine
def update_monitor(
    monitor: Monitor, link: Link, action: int, y: float, p: float, greedy: bool
) -> bool:
    """Take in a scaled reward and its forecast. True when a probe has finished, or at a rise."""
    cusum, probe = monitor.cusum, monitor.probe
    armed = cusum.threshold < math.inf
    rose = armed and not greedy and update_rises(monitor.rises, link, action, y, p)
    if probe.length[0]:
        cusum.run_length[0] += 1
        return update_probe(probe, link, y, greedy) or rose
    if update_cusum(cusum, link, y, p):
        steps = config.MIN_PROBE_STEPS + config.PROBE_STEPS_PER_RUN * cusum.run_length[0]
        probe.length[0] = min(steps, config.MAX_PROBE_STEPS)
    return rose


@kernel
def probe_odds(monitor: Monitor, action: int) -> float:
    """The least odds of an action against the leader."""
    running = monitor.probe.length[0] > 0 and not monitor.probe.finished[0]
    others = max(monitor.rises.statistics.size - 1, 1)
    return max(running * config.PROBE_ODDS / others, rise_odds(monitor.rises, action))
