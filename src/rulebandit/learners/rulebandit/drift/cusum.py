"""A one-sided CUSUM (Page 1954) for a fall in reward.

    S <- max(0, S + shift * (p - y - shift * p (1 - p) / 2) / dispersion),    alarm if S > threshold

The increment is, to second order, the log likelihood ratio of a score that is lower by `shift`.
Our own heuristic: p is first lowered by the forecasts' recent bias, so that a model that is merely
too hopeful raises no alarm.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Ints
from rulebandit.core.jit import kernel
from rulebandit.core.shapes import Shape
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.model.link import Link


class Cusum(NamedTuple):
    statistic: Annotated[Floats, Shape("1")]
    run_length: Annotated[Ints, Shape("1")]  # steps since it was 0, which dates a change
    threshold: Annotated[float, Shape(low=config.CUSUM_THRESHOLD, finite=False)]
    bias: float


def new_cusum(threshold: float = math.inf, bias: float = 0.0, run_length: int = 0) -> Cusum:
    return Cusum(np.zeros(1), np.array([run_length]), threshold, bias)


@kernel
def update_cusum(cusum: Cusum, link: Link, y: float, p: float) -> bool:
    """Weigh one scaled reward against its forecast. True for an alarm."""
    shift, usual = config.CUSUM_SHIFT * math.sqrt(link.prior_variance), max(p - cusum.bias, 0.0)
    slack = 0.5 * shift * max(usual * (1.0 - usual), config.MIN_CUSUM_SLOPE * usual)
    cusum.statistic[0] += shift * (usual - y - slack) / link.dispersion
    cusum.run_length[0] += 1
    if cusum.statistic[0] <= 0.0:
        cusum.statistic[0], cusum.run_length[0] = 0.0, 0
    return bool(cusum.statistic[0] > cusum.threshold)
