"""Notices an action that has become better where it is not the leader.

The leader's rewards show nothing of that, so each action has a CUSUM (Page 1954) of its own, over
the rows in which it was explored. Its increment is the log likelihood ratio of a score that is
higher by `shift`:

    S <- max(0, S + (shift * y - log(1 - p + p exp(shift))) / dispersion),    alarm if S > 16

Past 3.5 + log(actions - 1) the action is explored more, which soon settles the matter. At an alarm,
a z-test compares the residuals of its explored rows before and since. If they differ, the earlier
ones are forgotten, and all else that was learned stands. Those remedies are our own.
"""

import math
from collections.abc import Iterator
from typing import Annotated, NamedTuple

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.core.jit import kernel
from rulebandit.core.shapes import Shape
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.model.link import Link
from rulebandit.learners.rulebandit.replay_buffer import Rows


class Rises(NamedTuple):
    statistics: Annotated[Floats, Shape("actions")]
    run_lengths: Annotated[Ints, Shape("actions")]  # explored rows since each was 0


def no_rises(actions: int) -> Rises:
    return Rises(np.zeros(actions), np.zeros(actions, np.int64))


@kernel
def update_rises(rises: Rises, link: Link, action: int, y: float, p: float) -> bool:
    """Weigh an explored action's scaled reward against its forecast. True for an alarm."""
    shift = config.RISE_SHIFT * math.sqrt(link.prior_variance)
    ratio = (shift * y - math.log1p(p * math.expm1(shift))) / link.dispersion
    rises.statistics[action] += min(ratio, config.MAX_RISE_STEP)
    rises.run_lengths[action] += 1
    if rises.statistics[action] <= 0.0:
        rises.statistics[action], rises.run_lengths[action] = 0.0, 0
    return bool(rises.statistics[action] > config.RISE_THRESHOLD)


@kernel
def rise_odds(rises: Rises, action: int) -> float:
    excess = rises.statistics[action] - config.RISE_WARNING
    warned = excess > 0.0 and excess > math.log(max(rises.statistics.size - 1, 1))
    return config.RISE_ODDS if warned else 0.0


def risen(rises: Rises, rows: Rows, link: Link) -> Iterator[tuple[Ints, Ints]]:
    """For each action that has truly risen, its explored rows before the rise, and since."""
    for action in np.flatnonzero(rises.statistics > config.RISE_THRESHOLD):
        explored = np.flatnonzero((rows.actions == action) & ~rows.greedy)
        before, since = np.split(explored, [max(len(explored) - rises.run_lengths[action], 0)])
        # Of an action that is often taken, `changepoint` can tell with more care.
        if len(since) and 1 < len(before) < config.SELDOM_TAKEN * since[0]:
            old, new = (each.errors(link, each.fits) for each in map(rows.take, (before, since)))
            variance = (old.var() + link.dispersion / len(old)) * (1 / len(old) + 1 / len(new))
            if new.mean() - old.mean() > config.RISE_Z * math.sqrt(variance):
                yield before, since


def after_alarms(rises: Rises) -> Rises:
    quiet: Flags = rises.statistics <= config.RISE_THRESHOLD
    return Rises(rises.statistics * quiet, rises.run_lengths * quiet)
