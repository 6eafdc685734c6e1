"""The parts of the model that are not rules, held together: `linear` and `kernel` in both views of
`softmax`, the `features` that they read, and the `stacking` that weighs them against the rules.
"""

from typing import Annotated, NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Singles, Words
from rulebandit.core.jit import kernel, routine
from rulebandit.core.rng import Rng
from rulebandit.core.shapes import Shape
from rulebandit.learners.rulebandit.model.crosses import NO_CROSSES, Crosses
from rulebandit.learners.rulebandit.model.features import Features, no_features
from rulebandit.learners.rulebandit.model.kernel import (
    KernelModel,
    KernelScratch,
    kernel_scratch,
    new_kernel,
    score_kernel,
    update_kernel,
)
from rulebandit.learners.rulebandit.model.linear import (
    Linear,
    LinearScratch,
    linear_scratch,
    new_linear,
    score_linear,
    update_linear,
)
from rulebandit.learners.rulebandit.model.link import Link
from rulebandit.learners.rulebandit.model.softmax import INDEPENDENT, SOFTMAX, VIEWS
from rulebandit.learners.rulebandit.model.stacking import (
    KERNEL,
    LINEAR,
    PARTS,
    Stacking,
    rules_alone,
)


class Experts(NamedTuple):
    features: Features
    linear: tuple[Linear, Linear]  # by view
    kernel: KernelModel
    stacking: Stacking
    # Their own, so that what is learned does not depend on how often `act` was called.
    rng: Annotated[Words, Shape("1")]
    crosses: Crosses = NO_CROSSES


class ExpertScratch(NamedTuple):
    linear: LinearScratch
    kernel: KernelScratch
    stacking_gain: Floats  # (parts,)
    halfway: Singles  # (attributes, crosses) on the way to
    projected: Singles  # (attributes, attributes) the C of `crosses`
    projected_gain: Singles  # (attributes,)


def no_experts(actions: int, rng: Rng) -> Experts:
    independent, softmax = (new_linear(actions, 1, Link(), v, 1.0) for v in (INDEPENDENT, SOFTMAX))
    empty = new_kernel(actions, np.zeros(1), 0, 0.0)
    return Experts(no_features(), (independent, softmax), empty, rules_alone(), rng)


def expert_scratch(experts: Experts) -> ExpertScratch:
    linear = linear_scratch(experts.linear[INDEPENDENT])
    size, inputs = len(experts.crosses.factors), len(experts.crosses.contexts)
    projection = (np.zeros(shape, np.float32) for shape in ((size, inputs), (size, size), size))
    return ExpertScratch(linear, kernel_scratch(experts.kernel), np.zeros(PARTS), *projection)


@kernel
def in_use(experts: Experts) -> bool:
    return experts.features.slots.size > 0


@routine
def score_experts(
    experts: Experts, values: Singles, inputs: Singles, scratch: Singles, raw: Floats
) -> None:
    """For a context's features and linear inputs, fill the waking experts' rows of `raw`."""
    awake = experts.stacking.awake
    for view in range(VIEWS):
        if awake[LINEAR + view]:
            score_linear(experts.linear[view], inputs, raw[LINEAR + view])
    if awake[KERNEL + INDEPENDENT] or awake[KERNEL + SOFTMAX]:
        score_kernel(experts.kernel, awake[KERNEL:], values, scratch, raw[KERNEL:])


@routine
def update_experts(
    experts: Experts,
    link: Link,
    signal_variance: float,
    values: Singles,
    inputs: Singles,
    step: int,
    action: int,
    y: float,
    raw: Floats,
    scratch: ExpertScratch,
) -> None:
    """Take in a scaled reward for features that had these `raw` scores."""
    awake = experts.stacking.awake
    for view in range(VIEWS):
        if awake[LINEAR + view]:
            linear, scores = experts.linear[view], raw[LINEAR + view]
            update_linear(linear, link, inputs, action, y, scores, scratch.linear)
    if awake[KERNEL + INDEPENDENT] or awake[KERNEL + SOFTMAX]:
        update_kernel(
            experts.kernel, link, signal_variance, awake[KERNEL:], values, step, action, y,
            raw[KERNEL:], scratch.kernel, experts.rng,
        )  # fmt: skip
