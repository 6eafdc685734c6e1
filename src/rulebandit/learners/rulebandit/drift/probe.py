"""A *probe*: a spell of extra exploration, to see whether the leader still leads.

It ends at its length, or once a two-sample z-test tells the greedy rows from the others:

    |mean of greedy - mean of others| > 3.5 sqrt(dispersion * m (1 - m) (1/n_greedy + 1/n_others))

where m is the pooled mean. The probe is our own device; `changepoint` judges what it finds.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.core.jit import kernel
from rulebandit.core.shapes import Shape
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.model.link import Link


class Probe(NamedTuple):
    length: Annotated[Ints, Shape("1")]  # the most steps; 0 until it starts
    finished: Annotated[Flags, Shape("1")]
    counts: Annotated[Ints, Shape("2")]  # of the other rows, and of the greedy ones
    totals: Annotated[Floats, Shape("2")]  # their scaled rewards


def new_probe(length: int = 0) -> Probe:
    return Probe(np.array([length]), np.zeros(1, np.bool_), np.zeros(2, np.int64), np.zeros(2))


@kernel
def update_probe(probe: Probe, link: Link, y: float, greedy: bool) -> bool:
    """Count one row. True once the probe has finished."""
    counts, totals = probe.counts, probe.totals
    counts[int(greedy)] += 1
    totals[int(greedy)] += y
    others, leaders = counts[0] + 1e-9, counts[1] + 1e-9
    mean = (totals[0] + totals[1] + 1.0) / (others + leaders + 2.0)
    variance = link.dispersion * mean * (1.0 - mean) * (1.0 / others + 1.0 / leaders)
    gap = abs(totals[1] / leaders - totals[0] / others)
    clear = gap > config.PROBE_CLEAR_Z * math.sqrt(variance) and counts[0] >= config.MIN_PROBE_ROWS
    probe.finished[0] |= clear or counts[0] + counts[1] >= probe.length[0]
    return bool(probe.finished[0])
