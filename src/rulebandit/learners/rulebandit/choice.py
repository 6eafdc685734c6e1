"""RuleBandit's choice among candidates: score each pair, then give each an exact probability.

The odds are those of `exploration`, with these differences, which are our own heuristics:

- Candidates share their terms and slopes, so a gap's variance is that of the difference between two
  pairs. An id's variance adds to it, and that is what gets a new candidate tried.
- Optimism is added to the scores before the leader is picked, as in LinUCB.
- Trying one candidate teaches of others like it, so more candidates need no more exploring. All
  rivals together have at most so many times the odds of the likeliest. A crowd of new candidates
  therefore cannot flood the traffic.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Singles
from rulebandit.core.jit import kernel, routine, unpinned
from rulebandit.core.rng import Rng, choose
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.drift.marks import mark
from rulebandit.learners.rulebandit.drift.monitor import probe_odds
from rulebandit.learners.rulebandit.exploration import (
    Exploration,
    Uncertainty,
    find_odds,
    leader_of,
    linear_fraction,
    spread_odds,
)
from rulebandit.learners.rulebandit.model.crosses import project
from rulebandit.learners.rulebandit.model.effects import effect_of
from rulebandit.learners.rulebandit.model.features import dot
from rulebandit.learners.rulebandit.model.link import logistic, unscaled
from rulebandit.learners.rulebandit.model.prediction import predict
from rulebandit.learners.rulebandit.model.rule_ensemble import difference_variance
from rulebandit.learners.rulebandit.model.softmax import INDEPENDENT
from rulebandit.learners.rulebandit.model.tails import tail_mean
from rulebandit.learners.rulebandit.state import RuleBanditState
from rulebandit.tables.pairs import (
    KEY_SLOT,
    CodedSets,
    Layout,
    place_candidate,
    place_context,
)

_REWARDS, _SCORES, _COSTS, _ID_VARIANCES, _LINEAR_VARIANCES, _VARIANCES, _ZEROS, _TRIES, _ODDS = (
    range(9)
)
KNOBS = np.array([1.0, 1.0, 1.0, 0.5, 0.2, 8.0, 1.0, 0.0, 1.0, 0.0, 0.0, 0.0])


class SetScratch(NamedTuple):
    """What is kept of each candidate while one set is weighed."""

    numbers: Floats  # (9, candidates)
    held: Flags  # (candidates, terms) the terms that hold
    attributes: Singles  # (candidates, attributes) the v of `crosses`


def set_scratch(state: RuleBanditState, candidates: int) -> SetScratch:
    return SetScratch(
        np.empty((9, candidates)),
        np.empty((candidates, len(state.rules.tries)), np.bool_),
        np.empty((candidates, len(state.experts.crosses.factors)), np.float32),
    )


def weigh_sets(
    kind: Any,
    address: int,
    layout: Layout,
    sets: CodedSets,
    scratch: SetScratch,
    rng: Rng,
    out: Floats,
    knobs: Floats,
) -> None:
    """Fill `out` with each set's drawn position and its probability; or, given no `rng`, with each
    pair's expected reward and its score."""
    state, row = unpinned(kind, address), 0
    width = layout.context_slots.size + layout.candidate_slots.size + len(layout.relations)
    pair, rewards = state.work.pair[:width], scratch.numbers[_REWARDS]
    for i in range(len(sets.bounds)):
        candidates = sets.candidates[sets.bounds[i, 0] : sets.bounds[i, 1]]
        place_context(layout, sets.contexts[i], pair)
        top = _score(state, layout, candidates, pair, scratch)
        if rng.size:
            odds = scratch.numbers[_ODDS][: len(candidates)]
            _set_odds(state, scratch, odds, knobs)
            position, out[i, 1] = choose(rng, odds)
            out[i, 0] = position
            place_candidate(layout, candidates[position], pair)
            mark(state.controls.marks, pair, rewards[position] < top)
            state.controls.live[0] = True
        else:
            for k in range(len(candidates)):
                out[row, 0], out[row, 1] = rewards[k], scratch.numbers[_SCORES, k]
                row += 1


@kernel
def _score(
    state: RuleBanditState, layout: Layout, candidates: Floats, pair: Floats, scratch: SetScratch
) -> float:
    """Predict each pair, and return the highest expected reward."""
    prediction, numbers, top = state.work.prediction, scratch.numbers, -np.inf
    for k in range(len(candidates)):
        place_candidate(layout, candidates[k], pair)
        predict(state.rules, state.effects, state.experts, state.tails, pair, prediction)
        body = unscaled(state.link, logistic(prediction.scores[0]))
        numbers[_REWARDS, k] = body + tail_mean(state.tails, prediction.leaves, 0, 0.0)
        numbers[_SCORES, k], top = prediction.scores[0], max(top, numbers[_REWARDS, k])
        numbers[_COSTS, k] = -tail_mean(state.tails, prediction.leaves, 0, config.TAIL_OPTIMISM)
        numbers[_ID_VARIANCES, k] = effect_of(state.effects, pair[KEY_SLOT])[1]
        numbers[_TRIES, k] = np.inf
        for j in range(scratch.held.shape[1]):
            scratch.held[k, j] = False
        for j in prediction.active[: prediction.active_count[0]]:
            scratch.held[k, j] = True
            numbers[_TRIES, k] = min(numbers[_TRIES, k], state.rules.tries[j, 0])
        for j in range(prediction.attributes.size):
            scratch.attributes[k, j] = prediction.attributes[j]
    return float(top)


@kernel
def _set_odds(state: RuleBanditState, scratch: SetScratch, odds: Floats, knobs: Floats) -> None:
    size, numbers, work, experts = odds.size, scratch.numbers, state.work, state.experts
    scores, costs = numbers[_SCORES][:size], numbers[_COSTS][:size]
    ids, own = numbers[_ID_VARIANCES], numbers[_LINEAR_VARIANCES]
    fraction = linear_fraction(experts.stacking.weights)
    projected, gain = work.experts.projected, work.experts.projected_gain
    if fraction:
        covariance, values = experts.linear[INDEPENDENT].covariance[0], work.prediction.features
        project(experts.crosses, covariance, values, work.experts.halfway, projected)
    for k in range(size):
        own[k] = _linear_variance(projected, scratch.attributes[k], gain) if fraction else 0.0
        scores[k] += fraction * knobs[3] * math.sqrt(own[k])
        scores[k] += (1.0 - fraction) * knobs[7] * math.sqrt(ids[k])
        if knobs[9]:
            scores[k] += (
                (1.0 - fraction)
                * knobs[9]
                * math.sqrt(
                    ids[k]
                    + difference_variance(
                        state.rules, scratch.held[k], scratch.held[k][:0], work.differing
                    )
                )
            )
    leader = leader_of(state.link, scores, costs, state.buffer.room.greedy[:0])

    if fraction:
        _linear_variance(projected, scratch.attributes[leader], gain)
    uncertainty = Uncertainty(
        numbers[_VARIANCES][:size], numbers[_ZEROS][:size], numbers[_TRIES][:size]
    )
    for k in range(size):
        rules = difference_variance(
            state.rules, scratch.held[k], scratch.held[leader], work.differing
        )
        linear = own[k] + own[leader] - 2.0 * dot(gain, scratch.attributes[k]) if fraction else 0.0
        rules += knobs[8] * (ids[k] + ids[leader])
        uncertainty.variances[k] = (1.0 - fraction) * rules + fraction * knobs[4] * max(linear, 0.0)
        uncertainty.optimism[k] = 0.0
        uncertainty.tries[k] *= knobs[2]
    usual, rivals = state.exploration, max(size - 1, 1)
    exploration = Exploration(
        usual.moments,
        usual.signal_variance,
        0.0,
        usual.sharpness * knobs[0],
        usual.age * knobs[1] * size / math.sqrt(min(size, 20)),
        usual.min_odds,
        usual.vigilance / rivals,
        usual.has_ceiling,
        usual.affordable_loss,
    )
    find_odds(
        exploration,
        state.link,
        scores,
        costs,
        leader,
        uncertainty,
        knobs[6] * (1.0 - fraction),
        odds,
    )
    _thin_crowd(scores, costs, leader, odds, knobs[5])
    least = max(usual.min_odds, probe_odds(state.monitor, 0)) / rivals
    for k in range(size):
        odds[k] = max(odds[k], least)
    spread_odds(odds, state.buffer.room.greedy[:0], state.controls.explore)


@kernel
def _thin_crowd(scores: Floats, costs: Floats, leader: int, odds: Floats, crowd: float) -> None:
    """Those that tie with the leader share its odds."""
    ties = total = most = 0.0
    for k in range(odds.size):
        if scores[k] == scores[leader] and costs[k] == costs[leader]:
            ties += 1.0
        else:
            total, most = total + odds[k], max(most, odds[k])
    for k in range(odds.size):
        if scores[k] == scores[leader] and costs[k] == costs[leader]:
            odds[k] = min(crowd / ties, 1.0)
        else:
            odds[k] *= min(crowd * most / total, 1.0)


@routine
def _linear_variance(projected: Singles, attributes: Singles, gain: Singles) -> float:
    """Put Cv in `gain`, and return v'Cv."""
    for j in range(gain.size):
        gain[j] = 0.0
    for i in range(gain.size):
        value, row = attributes[i], projected[i]
        if value != 0.0:
            for j in range(gain.size):
                gain[j] += value * row[j]
    return max(dot(gain, attributes), 0.0)
