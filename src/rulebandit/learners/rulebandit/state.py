"""RuleBandit between refits: predict, explore, and take in one reward."""

from typing import Annotated, NamedTuple

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints, Words
from rulebandit.core.jit import entry, kernel
from rulebandit.core.rng import Rng, choose
from rulebandit.core.shapes import Shape
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.drift.marks import is_marked
from rulebandit.learners.rulebandit.drift.monitor import Monitor, probe_odds, update_monitor
from rulebandit.learners.rulebandit.exploration import (
    Exploration,
    Uncertainty,
    add_linear_uncertainty,
    add_moments,
    find_odds,
    leader_of,
    linear_fraction,
    spread_odds,
)
from rulebandit.learners.rulebandit.model.effects import NO_EFFECTS, Effects, update_effect
from rulebandit.learners.rulebandit.model.experts import (
    Experts,
    ExpertScratch,
    expert_scratch,
    in_use,
    update_experts,
)
from rulebandit.learners.rulebandit.model.exposure import NO_EXPOSURE, Exposure, per_unit
from rulebandit.learners.rulebandit.model.link import Link, logistic, scaled, unscaled
from rulebandit.learners.rulebandit.model.prediction import (
    Prediction,
    expire,
    no_prediction,
    predict,
)
from rulebandit.learners.rulebandit.model.rule_ensemble import (
    RuleEnsemble,
    fewest_tries,
    gap_variances,
    update_rules,
)
from rulebandit.learners.rulebandit.model.softmax import INDEPENDENT
from rulebandit.learners.rulebandit.model.stacking import RULES, update_stacking
from rulebandit.learners.rulebandit.model.tails import Tails, count_row, tail_mean
from rulebandit.learners.rulebandit.replay_buffer import ReplayBuffer, append
from rulebandit.tables.pairs import KEY_SLOT


class Controls(NamedTuple):
    """What the user has said or done, which outlasts every refit."""

    costs: Floats  # (actions,)
    owed: Floats  # (actions,) tries still owed to a new action, or to confirm a large reward
    explore: float  # the fraction of decisions that is spread evenly over the allowed actions
    live: Flags  # (1,) whether the rows' order is known to be time, as it is once it has acted
    marks: Words = np.zeros(0, np.uint64)  # of the candidates that it explored; see `drift.marks`

    @property
    def among_candidates(self) -> bool:
        return bool(self.marks.size)


class Schedule(NamedTuple):
    """The next refit comes once the budget is spent, with so many rows in the buffer."""

    error_budget: Annotated[Floats, Shape("1", finite=False)]  # of (y - p)^2
    earliest: int
    latest: int


class Workspace(NamedTuple):
    """Arrays that compiled code cannot allocate. Only the prediction outlasts a call."""

    prediction: Prediction
    rules_gain: Floats  # (actions + terms,)
    experts: ExpertScratch
    uncertainty: Uncertainty
    odds: Floats  # (actions,)
    net_costs: Floats  # (actions,)
    pair: Floats  # (slots,)
    differing: Ints  # (terms,)


def workspace_for(rules: RuleEnsemble, experts: Experts, tails: Tails, slots: int) -> Workspace:
    variances, optimism, tries, odds, net_costs = np.zeros((5, rules.tries.shape[1]))
    return Workspace(
        no_prediction(rules, experts, tails, slots),
        np.zeros(len(rules.mean)),
        expert_scratch(experts),
        Uncertainty(variances, optimism, tries),
        odds,
        net_costs,
        np.zeros(slots),
        np.zeros(len(rules.tries), np.int64),
    )


class RuleBanditState(NamedTuple):
    controls: Controls
    buffer: ReplayBuffer
    link: Link
    rules: RuleEnsemble
    experts: Experts
    tails: Tails
    exploration: Exploration
    monitor: Monitor
    schedule: Schedule
    work: Workspace
    effects: Effects = NO_EFFECTS
    exposure: Exposure = NO_EXPOSURE
    variety: int = 0  # how many different candidates it has taken
    ordered: bool = False  # whether they lie on a `curve`

    def act(self, x: Floats, allowed: Flags, rng: Rng) -> tuple[int, float]:
        work, link, costs = self.work, self.link, self.work.net_costs
        prediction, uncertainty, odds = work.prediction, work.uncertainty, work.odds
        predict(self.rules, self.effects, self.experts, self.tails, x, prediction)
        _set_net_costs(self.controls.costs, self.tails, prediction, config.TAIL_OPTIMISM, costs)
        scores, active = prediction.scores, prediction.active[: prediction.active_count[0]]
        leader = leader_of(link, scores, costs, allowed)

        gap_variances(self.rules, active, leader, work.rules_gain, uncertainty.variances)
        fewest_tries(self.rules, active, uncertainty.tries)
        linear, gain = self.experts.linear[INDEPENDENT], work.experts.linear.gains[0]
        fraction = linear_fraction(self.experts.stacking.weights)
        add_linear_uncertainty(linear, prediction.features, fraction, leader, gain, uncertainty)

        find_odds(self.exploration, link, scores, costs, leader, uncertainty, 1.0 - fraction, odds)
        for a in range(odds.size):
            least = config.OWED_ODDS if self.controls.owed[a] > 0.0 else self.exploration.min_odds
            odds[a] = max(odds[a], least, probe_odds(self.monitor, a))
        self.controls.live[0] = True
        spread_odds(odds, allowed, self.controls.explore)
        return choose(rng, odds)

    def best(self, x: Floats, allowed: Flags) -> int:
        prediction, costs = self.work.prediction, self.work.net_costs
        predict(self.rules, self.effects, self.experts, self.tails, x, prediction)
        _set_net_costs(self.controls.costs, self.tails, prediction, 0.0, costs)
        return leader_of(self.link, prediction.scores, costs, allowed)

    def learn(self, x: Floats, action: int, reward: float, rng: Rng) -> bool:
        link, buffer, experts, work = self.link, self.buffer, self.experts, self.work
        if buffer.filled[0] == buffer.room.actions.size:  # even making room was interrupted
            return True
        prediction, step = work.prediction, buffer.forgotten + buffer.filled[0]
        predict(self.rules, self.effects, experts, self.tails, x, prediction)
        _set_net_costs(self.controls.costs, self.tails, prediction, 0.0, work.net_costs)
        scores, active = prediction.scores, prediction.active[: prediction.active_count[0]]
        reward = per_unit(self.exposure, x, reward)
        y, p = scaled(link, reward), logistic(scores[action])
        greedy = leader_of(link, scores, work.net_costs, buffer.room.greedy[:0]) == action
        greedy = greedy and not is_marked(self.controls.marks, x)

        before = prediction.raw[RULES, action]
        if self.effects.keys.size:
            update_effect(self.effects, link, x[KEY_SLOT], y, logistic(before))
        fit = logistic(update_rules(self.rules, link, active, action, y, before, work.rules_gain))
        append(buffer, x, action, reward, unscaled(link, fit), unscaled(link, p), greedy)
        if in_use(experts):
            gain, signal = work.experts.stacking_gain, self.exploration.signal_variance
            update_stacking(experts.stacking, link, prediction.logits, action, y, p, gain)
            values, inputs, raw = prediction.features, prediction.inputs, prediction.raw
            update_experts(
                experts, link, signal, values, inputs, step, action, y, raw, work.experts
            )
        count_row(self.tails, prediction.leaves, action)
        if buffer.filled[0] % config.MOMENT_STRIDE == 0:
            add_moments(self.exploration.moments, scores)
        expire(prediction)

        self.controls.owed[action] = max(self.controls.owed[action] - 1.0, 0.0)
        schedule = self.schedule
        error = (reward - link.low) / link.span - p  # unclipped, so a large reward is soon weighed
        schedule.error_budget[0] -= error * error
        due = schedule.earliest if schedule.error_budget[0] < 0.0 else schedule.latest
        probed = update_monitor(self.monitor, link, action, y, p, greedy)
        return bool(probed or buffer.filled[0] >= min(due, schedule.latest))


@kernel
def _set_net_costs(
    costs: Floats, tails: Tails, prediction: Prediction, optimism: float, net_costs: Floats
) -> None:
    """What an action earns beyond the link's scale counts as a rebate on its cost."""
    for a in range(costs.size):
        net_costs[a] = costs[a] - tail_mean(tails, prediction.leaves, a, optimism)


def expected_rewards(state: RuleBanditState, contexts: Floats) -> Floats:
    """(rows, actions), per unit and before costs. The workspace keeps the last prediction."""
    rewards = np.empty((len(contexts), len(state.controls.costs)))
    _expect(
        state.rules,
        state.effects,
        state.experts,
        state.tails,
        state.link,
        contexts,
        state.work.prediction,
        rewards,
    )
    return rewards


@entry
def _expect(
    rules: RuleEnsemble,
    effects: Effects,
    experts: Experts,
    tails: Tails,
    link: Link,
    contexts: Floats,
    prediction: Prediction,
    rewards: Floats,
) -> None:
    for i in range(len(contexts)):
        predict(rules, effects, experts, tails, contexts[i], prediction)
        for a in range(rewards.shape[1]):
            body = unscaled(link, logistic(prediction.scores[a]))
            rewards[i, a] = body + tail_mean(tails, prediction.leaves, a, 0.0)
