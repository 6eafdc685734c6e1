"""RuleBandit between refits: predict, explore, and take in one reward."""

from typing import Annotated, NamedTuple

import numpy as np

from rulebandit.core.arrays import Flags, Floats
from rulebandit.core.jit import entry
from rulebandit.core.rng import Rng, choose
from rulebandit.core.shapes import Shape
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.drift.monitor import Monitor, probe_odds, update_monitor
from rulebandit.learners.rulebandit.exploration import (
    Exploration,
    Uncertainty,
    add_linear_uncertainty,
    add_moments,
    find_odds,
    leader_of,
    linear_fraction,
    raise_odds,
    spread_odds,
)
from rulebandit.learners.rulebandit.model.experts import (
    Experts,
    ExpertScratch,
    expert_scratch,
    in_use,
    update_experts,
)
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
from rulebandit.learners.rulebandit.replay_buffer import ReplayBuffer, append


class Controls(NamedTuple):
    """What the user has said of the actions."""

    costs: Floats  # (actions,)
    owed: Floats  # (actions,) tries still owed to an action that was added late
    explore: float  # the fraction of decisions that is spread evenly over the allowed actions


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


def workspace_for(rules: RuleEnsemble, experts: Experts, buffer: ReplayBuffer) -> Workspace:
    variances, optimism, tries, odds = np.zeros((4, rules.tries.shape[1]))
    return Workspace(
        no_prediction(rules, experts, buffer.slots),
        np.zeros(len(rules.mean)),
        expert_scratch(experts),
        Uncertainty(variances, optimism, tries),
        odds,
    )


class RuleBanditState(NamedTuple):
    controls: Controls
    buffer: ReplayBuffer
    link: Link
    rules: RuleEnsemble
    experts: Experts
    exploration: Exploration
    monitor: Monitor
    schedule: Schedule
    work: Workspace

    def with_workspace(self) -> "RuleBanditState":
        """Call this once the rules, the experts or the buffer have changed shape."""
        return self._replace(work=workspace_for(self.rules, self.experts, self.buffer))

    def act(self, x: Floats, allowed: Flags, rng: Rng) -> tuple[int, float]:
        work, link, costs = self.work, self.link, self.controls.costs
        prediction, uncertainty, odds = work.prediction, work.uncertainty, work.odds
        predict(self.rules, self.experts, x, prediction)
        scores, active = prediction.scores, prediction.active[: prediction.active_count[0]]
        leader = leader_of(link, scores, costs, allowed)

        gap_variances(self.rules, active, leader, work.rules_gain, uncertainty.variances)
        fewest_tries(self.rules, active, uncertainty.tries)
        linear, gain = self.experts.linear[INDEPENDENT], work.experts.linear.gains[0]
        fraction = linear_fraction(self.experts.stacking.weights)
        add_linear_uncertainty(linear, prediction.features, fraction, leader, gain, uncertainty)

        find_odds(self.exploration, link, scores, costs, leader, uncertainty, 1.0 - fraction, odds)
        least = max(self.exploration.min_odds, probe_odds(self.monitor, odds.size))
        raise_odds(odds, least, self.controls.owed)
        spread_odds(odds, allowed, self.controls.explore)
        return choose(rng, odds)

    def best(self, x: Floats, allowed: Flags) -> int:
        predict(self.rules, self.experts, x, self.work.prediction)
        return leader_of(self.link, self.work.prediction.scores, self.controls.costs, allowed)

    def learn(self, x: Floats, action: int, reward: float, rng: Rng) -> bool:
        link, buffer, experts, work = self.link, self.buffer, self.experts, self.work
        if buffer.filled[0] == buffer.room.actions.size:  # even making room was interrupted
            return True
        prediction, step = work.prediction, buffer.forgotten + buffer.filled[0]
        predict(self.rules, experts, x, prediction)
        scores, active = prediction.scores, prediction.active[: prediction.active_count[0]]
        y, p = scaled(link, reward), logistic(scores[action])
        greedy = leader_of(link, scores, self.controls.costs, buffer.room.greedy[:0]) == action

        before = prediction.raw[RULES, action]
        fit = logistic(update_rules(self.rules, link, active, action, y, before, work.rules_gain))
        append(buffer, x, action, reward, unscaled(link, fit), unscaled(link, p), greedy)
        if in_use(experts):
            gain, signal = work.experts.stacking_gain, self.exploration.signal_variance
            update_stacking(experts.stacking, link, prediction.logits, action, y, p, gain)
            values, raw = prediction.features, prediction.raw
            update_experts(experts, link, signal, values, step, action, y, raw, work.experts)
        if buffer.filled[0] % config.MOMENT_STRIDE == 0:
            add_moments(self.exploration.moments, scores)
        expire(prediction)

        self.controls.owed[action] = max(self.controls.owed[action] - 1.0, 0.0)
        schedule = self.schedule
        schedule.error_budget[0] -= (y - p) * (y - p)
        due = schedule.earliest if schedule.error_budget[0] < 0.0 else schedule.latest
        probed = update_monitor(self.monitor, link, y, p, greedy)
        return bool(probed or buffer.filled[0] >= min(due, schedule.latest))


def expected_rewards(state: RuleBanditState, contexts: Floats) -> Floats:
    """(rows, actions), before costs. Leaves the last row's prediction in the workspace."""
    rewards = np.empty((len(contexts), len(state.controls.costs)))
    _expect(state.rules, state.experts, state.link, contexts, state.work.prediction, rewards)
    return rewards


@entry
def _expect(
    rules: RuleEnsemble,
    experts: Experts,
    link: Link,
    contexts: Floats,
    prediction: Prediction,
    rewards: Floats,
) -> None:
    for i in range(len(contexts)):
        predict(rules, experts, contexts[i], prediction)
        for a in range(rewards.shape[1]):
            rewards[i, a] = unscaled(link, logistic(prediction.scores[a]))
