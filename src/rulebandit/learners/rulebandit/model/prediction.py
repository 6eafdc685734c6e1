"""The whole model's scores for one context, with the steps that led to them.

    expected reward of a = low + span * logistic(stacked score of a) + the tails' mean for a

The last prediction is kept, so that `learn` need not repeat the work of `act`.
"""

from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Ints, Singles
from rulebandit.core.jit import kernel
from rulebandit.learners.rulebandit.model.crosses import cross
from rulebandit.learners.rulebandit.model.effects import Effects, effect_of
from rulebandit.learners.rulebandit.model.experts import Experts, in_use, score_experts
from rulebandit.learners.rulebandit.model.features import same, transform
from rulebandit.learners.rulebandit.model.rule_ensemble import (
    RuleEnsemble,
    find_active,
    score_rules,
)
from rulebandit.learners.rulebandit.model.stacking import PARTS, RULES, stack
from rulebandit.learners.rulebandit.model.tails import ANY, SIDES, Tails, find_leaves
from rulebandit.tables.pairs import KEY_SLOT

_STALE = -1


class Prediction(NamedTuple):
    context: Floats  # (slots or more,)
    context_size: Ints  # (1,) or _STALE
    active: Ints  # (terms,) first come the terms that hold
    active_count: Ints  # (1,)
    features: Singles  # (features + 1,)
    attributes: Singles  # (attributes,) the v of `crosses`
    inputs: Singles  # (inputs,) of the linear expert: with no crosses, the very same as `features`
    kernel_values: Singles  # (room,)
    raw: Floats  # (parts, actions)
    logits: Floats  # (parts, actions)
    scores: Floats  # (actions,) stacked
    active_leaves: Ints  # (leaves,)
    leaves: Ints  # (sides, actions) of the tails


def no_prediction(rules: RuleEnsemble, experts: Experts, tails: Tails, slots: int) -> Prediction:
    terms, actions = rules.tries.shape
    features, crosses = np.ones(len(experts.features.variances), np.float32), experts.crosses
    return Prediction(
        context=np.zeros(slots),
        context_size=np.array([_STALE]),
        active=np.zeros(terms, np.int64),
        active_count=np.zeros(1, np.int64),
        features=features,
        attributes=np.ones(len(crosses.factors), np.float32),
        inputs=np.ones(len(crosses.contexts), np.float32) if len(crosses.contexts) else features,
        kernel_values=np.zeros_like(experts.kernel.norms),
        raw=np.zeros((PARTS, actions)),
        logits=np.zeros((PARTS, actions)),
        scores=np.zeros(actions),
        active_leaves=np.zeros(len(tails.actions), np.int64),
        leaves=np.full((SIDES, actions), ANY),
    )


@kernel
def predict(
    rules: RuleEnsemble,
    effects: Effects,
    experts: Experts,
    tails: Tails,
    x: Floats,
    out: Prediction,
) -> None:
    """Make `out` the prediction for a context, unless it is already."""
    current = out.context_size[0] == x.size
    for slot in range(x.size):
        current &= same(x[slot], out.context[slot])
        out.context[slot] = x[slot]
    if not current:
        out.context_size[0] = x.size
        out.active_count[0] = find_active(rules, x, out.active)
        score_rules(rules, out.active[: out.active_count[0]], out.raw[RULES])
        if effects.keys.size:
            out.raw[RULES, 0] += effect_of(effects, x[KEY_SLOT])[0]
        if in_use(experts):
            transform(experts.features, x, out.features)
            cross(experts.crosses, out.features, out.attributes, out.inputs)
            score_experts(experts, out.features, out.inputs, out.kernel_values, out.raw)
        stack(experts.stacking, out.raw, out.logits, out.scores)
        if tails.actions.size:
            find_leaves(tails, x, out.active_leaves, out.leaves)


@kernel
def expire(prediction: Prediction) -> None:
    """Note that the model has changed."""
    prediction.context_size[0] = _STALE
