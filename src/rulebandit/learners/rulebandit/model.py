"""RuleBandit between searches: score the actions, explore, and take in one reward."""

from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Flags, Floats
from rulebandit.core.jit import entry, kernel
from rulebandit.core.rng import Rng, choose
from rulebandit.core.saving import storable
from rulebandit.learners.rulebandit.aides import Aides, doubt_aides, score_aides, update_aides
from rulebandit.learners.rulebandit.blend import PARTS, TERMS, mix, update_blend
from rulebandit.learners.rulebandit.explore import (
    ODDS,
    OPTIMISM,
    TRIES,
    VARIANCE,
    Temper,
    leader_of,
    observe,
    set_odds,
    spread_odds,
)
from rulebandit.learners.rulebandit.link import RewardScale, logistic, reward_at, share
from rulebandit.learners.rulebandit.terms import Terms, doubt_terms, score_terms, update_terms
from rulebandit.learners.rulebandit.watch import PROBING, Watch, watch_for_fall
from rulebandit.learners.rulebandit.window import Window, append

_PROBE_ODDS = 0.6  # of all the other actions together


@storable
class Scores(NamedTuple):
    """The last context's scores, kept so that `learn` need not repeat the work of `act`."""

    context: Floats  # (1 + slots or more,) 1 + its size, or 0 if the scores are stale; then itself
    raw: Floats  # (parts, actions)
    logits: Floats  # (parts, actions)
    blended: Floats  # (actions,)
    work: Floats  # (3, actions) scratch


def new_scores(actions: int, slots: int) -> Scores:
    raw, logits = np.zeros((2, PARTS, actions))
    return Scores(np.zeros(slots + 1), raw, logits, np.zeros(actions), np.zeros((3, actions)))


@storable
class RuleModel(NamedTuple):
    scale: RewardScale
    window: Window
    terms: Terms
    aides: Aides
    watch: Watch
    temper: Temper
    costs: Floats  # (actions,)
    explore: float  # the share of decisions that is spread evenly over the allowed actions
    owed: Floats  # (actions,) tries still owed to an action that was added late
    patience: Floats  # (1,) squared error that may pass before the next search
    earliest: int  # the rows that the window holds by then, at the least
    latest: int  # and at the most
    scores: Scores

    def act(self, x: Floats, allowed: Flags, rng: Rng) -> tuple[int, float]:
        scores, work, costs = self.scores.blended, self.scores.work, self.costs
        score(self, x)
        leader = leader_of(self.scale, scores, costs, allowed)
        doubt_terms(self.terms, leader, work[VARIANCE], work[TRIES])
        ruled = doubt_aides(self.aides, leader, work[VARIANCE], work[OPTIMISM])
        least = _PROBE_ODDS / max(scores.size - 1, 1) if self.watch.counts[PROBING] > 0.0 else 0.0
        set_odds(self.temper, self.scale, scores, costs, self.owed, leader, ruled, least, work)
        spread_odds(work[ODDS], allowed, self.explore)
        return choose(rng, work[ODDS])

    def best(self, x: Floats, allowed: Flags) -> int:
        score(self, x)
        return leader_of(self.scale, self.scores.blended, self.costs, allowed)

    def learn(self, x: Floats, action: int, reward: float, rng: Rng) -> bool:
        scale, window, scores, aides = self.scale, self.window, self.scores, self.aides
        if window.filled[0] == window.actions.size:  # even making room was interrupted
            return True
        score(self, x)
        y, blended = share(scale, reward), scores.blended[action]
        fit = update_terms(self.terms, scale, action, y, scores.raw[TERMS, action])
        led = leader_of(scale, scores.blended, self.costs, window.leading[:0]) == action
        p = logistic(blended)
        append(window, x, action, reward, reward_at(scale, fit), scale.low + scale.span * p, led)
        if aides.features.slots.size:
            update_blend(aides.blend, scale, scores.logits, action, y, p)
            update_aides(aides, scale, self.temper.signal, scores.raw, action, y)
        if window.filled[0] % 4 == 0:  # a sample is enough
            observe(self.temper, scores.blended)
        scores.context[0] = 0.0
        self.owed[action] = max(self.owed[action] - 1.0, 0.0)
        self.patience[0] -= (y - p) * (y - p)
        probed = watch_for_fall(self.watch, scale, y, p, led)
        due = self.earliest if self.patience[0] < 0.0 else self.latest
        return bool(probed or window.filled[0] >= min(due, self.latest))


@kernel
def score(model: RuleModel, x: Floats) -> None:
    """Fill `model.scores` for a context."""
    scores, aides = model.scores, model.aides
    last = scores.context
    current = last[0] == x.size + 1
    for slot in range(x.size):
        value, before = x[slot], last[slot + 1]
        current &= (value == before) | ((value != value) & (before != before))
        last[slot + 1] = value
    if not current:
        last[0] = x.size + 1
        score_terms(model.terms, x, scores.raw[TERMS])
        if aides.features.slots.size:
            score_aides(aides, x, scores.raw)
        mix(aides.blend, scores.raw, scores.logits, scores.blended)


@entry
def expect_rows(model: RuleModel, rows: Floats, rewards: Floats) -> None:
    for i in range(len(rows)):
        score(model, rows[i])
        for a in range(rewards.shape[1]):
            rewards[i, a] = reward_at(model.scale, model.scores.blended[a])
