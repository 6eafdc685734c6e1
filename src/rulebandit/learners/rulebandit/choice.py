"""RuleBandit's choice among candidates: score each pair, then give each an exact probability.

Each score is first raised by some standard deviations, as in LinUCB (Li et al. 2010): those of the
linear expert as far as it carries the weight, and otherwise those of the terms and the id. The
leader is the best candidate after that, and the odds of the rest are those of `exploration`, with
these differences, which are our own heuristics:

- Candidates share their terms and slopes, so a gap's variance is that of the difference between two
  pairs. Both ids' variances add to it, which gets a promising new candidate tried. Any other new id
  has a part of some set odds, the more where sets change so little that its turn would never come.
- Sets that change explore by themselves (Bastani, Bayati and Khosravi 2021). So the odds are the
  sharper, the more candidates have been taken than one set holds, and the rules' optimism is
  the less. There is no headroom.
- Trying one candidate teaches of others like it, so more candidates need no more exploring. All
  rivals together have at most so many times the odds of the likeliest. A crowd of new candidates
  therefore cannot flood the traffic.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Singles
from rulebandit.core.jit import kernel, pinned, routine, unpinned
from rulebandit.core.rng import NO_RNG, Rng, choose
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.drift.marks import mark
from rulebandit.learners.rulebandit.drift.monitor import probe_odds
from rulebandit.learners.rulebandit.exploration import (
    Exploration,
    Uncertainty,
    find_odds,
    linear_fraction,
    spread_odds,
)
from rulebandit.learners.rulebandit.model.crosses import project
from rulebandit.learners.rulebandit.model.effects import effect_of
from rulebandit.learners.rulebandit.model.exposure import unit
from rulebandit.learners.rulebandit.model.features import dot
from rulebandit.learners.rulebandit.model.linear import quadratic_form
from rulebandit.learners.rulebandit.model.link import logistic, unscaled
from rulebandit.learners.rulebandit.model.prediction import predict
from rulebandit.learners.rulebandit.model.rule_ensemble import difference_variance
from rulebandit.learners.rulebandit.model.softmax import INDEPENDENT
from rulebandit.learners.rulebandit.model.stacking import RULES
from rulebandit.learners.rulebandit.model.tails import tail_mean
from rulebandit.learners.rulebandit.state import RuleBanditState
from rulebandit.tables.candidates import MAX_CANDIDATES
from rulebandit.tables.joining import CodedSets, Layout, place_candidate, place_context
from rulebandit.tables.pairs import KEY_SLOT


class SetScratch(NamedTuple):
    """Room for what is kept of each candidate while one set is weighed."""

    numbers: Floats  # (the fields of `_Weighed`, candidates)
    held: Flags  # (candidates, terms) the terms that hold
    attributes: Singles  # (candidates, attributes) the v of `crosses`


class _Weighed(NamedTuple):
    """For each candidate of one set."""

    rewards: Floats  # expected
    scores: Floats
    units: Floats  # of `exposure`
    costs: Floats  # per unit; the tails count as a rebate
    id_variances: Floats
    id_tries: Floats
    linear_variances: Floats
    hopes: Floats  # the reward, with optimism
    gap_variances: Floats
    zeros: Floats
    odds: Floats


class Weigher:
    """Runs the compiled code below for one agent, and keeps its scratch between calls."""

    def __init__(self, state: RuleBanditState, layout: Layout) -> None:
        self._prepare(state, 0)
        sets = CodedSets(np.empty((0, 0)), np.empty((0, 0)), np.empty((0, 2), np.int64))
        self._run = pinned(
            _weigh_sets, state, layout, sets, self._scratch, NO_RNG, np.empty((0, 2))
        )

    def weigh(
        self, state: RuleBanditState, layout: Layout, sets: CodedSets, rng: Rng, out: Floats
    ) -> None:
        """Fill `out` with each set's drawn position and its probability; or, given no `rng`, with
        each pair's expected reward and its score."""
        size = min(len(sets.candidates), MAX_CANDIDATES)
        if state is not self._state or size > len(self._scratch.held):
            self._prepare(state, size)
        self._run(state, layout, sets, self._scratch, rng, out)

    def _prepare(self, state: RuleBanditState, size: int) -> None:
        self._scratch = SetScratch(
            np.zeros((len(_Weighed._fields), size)),
            np.empty((size, len(state.rules.tries)), np.bool_),
            np.empty((size, len(state.experts.crosses.factors)), np.float32),
        )
        self._state = state


def _weigh_sets(
    kind: Any,
    address: int,
    layout: Layout,
    sets: CodedSets,
    scratch: SetScratch,
    rng: Rng,
    out: Floats,
) -> None:
    state, row = unpinned(kind, address), 0
    width = layout.context_slots.size + layout.candidate_slots.size + len(layout.relations)
    pair = state.work.pair[:width]
    for i in range(len(sets.bounds)):
        candidates = sets.candidates[sets.bounds[i, 0] : sets.bounds[i, 1]]
        each, top = _weighed(scratch.numbers, len(candidates)), -np.inf
        place_context(layout, sets.contexts[i], pair)
        for k in range(len(candidates)):
            place_candidate(layout, candidates[k], pair)
            _predict(state, pair, k, each, scratch)
            top = max(top, each.rewards[k])
        if rng.size:
            _set_odds(state, each, scratch)
            position, out[i, 1] = choose(rng, each.odds)
            out[i, 0] = position
            place_candidate(layout, candidates[position], pair)
            mark(state.controls.marks, pair, each.rewards[position] < top)
            state.controls.live[0] = True
        else:
            for k in range(len(candidates)):
                out[row, 0], out[row, 1] = each.rewards[k], each.scores[k] + math.log(each.units[k])
                row += 1


@kernel
def _weighed(rows: Floats, n: int) -> _Weighed:
    return _Weighed(
        rows[0][:n], rows[1][:n], rows[2][:n], rows[3][:n], rows[4][:n], rows[5][:n],
        rows[6][:n], rows[7][:n], rows[8][:n], rows[9][:n], rows[10][:n],
    )  # fmt: skip


@kernel
def _predict(
    state: RuleBanditState, pair: Floats, k: int, each: _Weighed, scratch: SetScratch
) -> None:
    prediction, tails = state.work.prediction, state.tails
    predict(state.rules, state.effects, state.experts, tails, pair, prediction)
    each.scores[k], each.units[k] = prediction.scores[0], unit(state.exposure, pair)
    body = unscaled(state.link, logistic(prediction.scores[0]))
    each.rewards[k] = each.units[k] * (body + tail_mean(tails, prediction.leaves, 0, 0.0))
    each.costs[k] = -tail_mean(tails, prediction.leaves, 0, config.TAIL_OPTIMISM)
    _, each.id_variances[k], each.id_tries[k] = effect_of(state.effects, pair[KEY_SLOT])
    for j in range(scratch.held.shape[1]):
        scratch.held[k, j] = False
    for j in prediction.active[: prediction.active_count[0]]:
        scratch.held[k, j] = True
    for j in range(prediction.attributes.size):
        scratch.attributes[k, j] = prediction.attributes[j]


@kernel
def _set_odds(state: RuleBanditState, each: _Weighed, scratch: SetScratch) -> None:
    link, odds, usual = state.link, each.odds, state.exploration
    fraction, rivals = linear_fraction(state.experts.stacking.weights), max(odds.size - 1, 1)
    breadth = odds.size / max(state.variety, 1)
    kept = min(breadth, config.FLOOD / breadth, 1.0)  # about how much of the set will be met again
    leader = _hopeful_leader(state, fraction, kept, each, scratch)
    _set_gap_variances(state, fraction, leader, each, scratch)
    lead = unscaled(link, logistic(each.scores[leader]))
    for k in range(odds.size):  # a rival ties where its own units would earn the leader's hope
        each.costs[k] += each.hopes[leader] / each.units[k] - lead
    each.costs[leader] = 0.0
    uncertainty = Uncertainty(each.gap_variances, each.zeros, each.zeros)
    exploration = _for_set(state, odds.size, 1.0 - kept)
    find_odds(exploration, link, each.scores, each.costs, leader, uncertainty, 0.0, odds)
    _thin_crowd(each.hopes, leader, odds)
    _welcome_new(state, each.id_tries, min(breadth, 1.0), odds)
    least = max(usual.min_odds, probe_odds(state.monitor, 0)) / rivals
    for k in range(odds.size):
        odds[k] = max(odds[k], least)
    spread_odds(odds, state.buffer.room.greedy[:0], state.controls.explore)


@kernel
def _for_set(state: RuleBanditState, size: int, change: float) -> Exploration:
    usual, weights = state.exploration, state.experts.stacking.weights
    if not state.ordered:
        change = max(change, config.EXPERTS_CHANGE * (1.0 - weights[RULES] / weights.sum()))
    ageing = config.SET_AGEING + config.CHANGE_AGEING * change
    return Exploration(
        usual.moments,
        usual.signal_variance,
        0.0,
        usual.sharpness * (config.SET_SHARPENING + config.CHANGE_SHARPENING * change),
        usual.age * ageing * size / math.sqrt(min(size, config.USUAL_SET)),
        usual.min_odds,
        usual.vigilance * (1.0 - config.CHANGE_VIGILANCE * change) / max(size - 1, 1),
        usual.has_ceiling,
        usual.affordable_loss * (1.0 - change),
    )


@kernel
def _hopeful_leader(
    state: RuleBanditState, fraction: float, kept: float, each: _Weighed, scratch: SetScratch
) -> int:
    """Add the optimism to each score, and return the best candidate."""
    work, experts, leader = state.work.experts, state.experts, 0
    optimism = config.RULES_OPTIMISM + config.KEPT_OPTIMISM * kept
    if fraction:
        covariance = experts.linear[INDEPENDENT].covariance[0]
        features = state.work.prediction.features
        project(experts.crosses, covariance, features, work.halfway, work.projected)
    for k in range(each.scores.size):
        held, attributes, linear = scratch.held[k], scratch.attributes[k], 0.0
        if fraction:
            linear = quadratic_form(work.projected, attributes, work.projected_gain)
        rules = difference_variance(state.rules, held, held[:0], state.work.differing)
        each.linear_variances[k] = linear
        each.scores[k] += fraction * config.LINEAR_OPTIMISM * math.sqrt(linear)
        each.scores[k] += (1.0 - fraction) * optimism * math.sqrt(rules + each.id_variances[k])
        rate = unscaled(state.link, logistic(each.scores[k])) - each.costs[k]
        each.hopes[k] = each.units[k] * rate
        leader = k if each.hopes[k] > each.hopes[leader] else leader
    return leader


@kernel
def _set_gap_variances(
    state: RuleBanditState,
    fraction: float,
    leader: int,
    each: _Weighed,
    scratch: SetScratch,
) -> None:
    work, own, ids, held = (
        state.work.experts,
        each.linear_variances,
        each.id_variances,
        scratch.held,
    )
    if fraction:
        quadratic_form(work.projected, scratch.attributes[leader], work.projected_gain)
    for k in range(own.size):
        rules = difference_variance(state.rules, held[k], held[leader], state.work.differing)
        each.gap_variances[k] = (1.0 - fraction) * (rules + ids[k] + ids[leader])
        if fraction:
            linear = own[k] + own[leader] - 2.0 * dot(work.projected_gain, scratch.attributes[k])
            each.gap_variances[k] += fraction * config.SET_LINEAR_VARIANCE * max(linear, 0.0)


@kernel
def _welcome_new(state: RuleBanditState, tries: Floats, kept: float, odds: Floats) -> None:
    """The ids that have had only a few tries share some odds, however poor their attributes."""
    link, rows, count = state.link, state.buffer.filled[0], 0.0
    rarity = max(link.noise_variance / link.prior_variance, 1.0)  # of a telling reward
    owed = min(config.WELCOME_TRIES * rarity, config.MAX_OWED_TRIES)
    for k in range(odds.size):
        count += 1.0 * (tries[k] < owed)
    total = (
        config.WELCOME_ODDS
        * max(kept * kept, config.LEAST_KEPT)
        * rows
        / (rows + config.WELCOME_ROWS)
    )
    for k in range(odds.size):
        if tries[k] < owed:
            odds[k] = max(odds[k], total / count)


@routine
def _thin_crowd(hopes: Floats, leader: int, odds: Floats) -> None:
    """Those that tie with the leader are a crowd too."""
    ties = total = most = 0.0
    for k in range(odds.size):
        if hopes[k] == hopes[leader]:
            ties += 1.0
        else:
            total, most = total + odds[k], max(most, odds[k])
    for k in range(odds.size):
        if hopes[k] == hopes[leader]:
            odds[k] = min(config.CROWD / ties, 1.0)
        else:
            odds[k] *= min(config.CROWD * most / total, 1.0)
