"""RuleBandit between searches: score the actions, explore, and take in one reward."""

import math
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Flags, Floats
from rulebandit.core.jit import entry, kernel
from rulebandit.core.learning import permits
from rulebandit.core.rng import Rng, choose
from rulebandit.core.saving import storable
from rulebandit.learners.rulebandit.aides import Aides, score_aides, update_aides
from rulebandit.learners.rulebandit.blend import PARTS, TERMS, TRENDS, mix, update_blend
from rulebandit.learners.rulebandit.explore import Temper, gap_to, leader_of, observe
from rulebandit.learners.rulebandit.link import RewardScale, logistic, reward_at, share
from rulebandit.learners.rulebandit.terms import Terms, doubt_terms, score_terms, update_terms
from rulebandit.learners.rulebandit.trends import doubt_trend
from rulebandit.learners.rulebandit.watch import PROBING, Watch, watch_for_fall
from rulebandit.learners.rulebandit.window import Window, append

_PROBE_ODDS = 0.25


@storable
class Scores(NamedTuple):
    """The last context's scores, kept so that `learn` need not repeat the work of `act`."""

    context: Floats  # (1 + slots or more,) 1 + its size, or 0 if the scores are stale; then itself
    raw: Floats  # (parts, actions)
    logits: Floats  # (parts, actions)
    blended: Floats  # (actions,)
    work: Floats  # (2, actions) scratch


def new_scores(actions: int, slots: int) -> Scores:
    shapes = slots + 1, (PARTS, actions), (PARTS, actions), actions, (2, actions)
    return Scores(*map(np.zeros, shapes))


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
    settled: bool  # whether rows have begun to leave the window for their age
    scores: Scores
    kn: Floats

    def act(self, x: Floats, allowed: Flags, rng: Rng) -> tuple[int, float]:
        score(self, x)
        _set_odds(self, allowed)
        _level_odds(self.scores.work[1], self.explore)
        return choose(rng, self.scores.work[1])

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
            update_blend(aides.blend, scale, scores.logits, action, y, p, self.kn)
            update_aides(aides, scale, self.temper.signal, scores.raw, action, y, self.kn)
        if window.filled[0] % 4 == 0:  # a sample is enough
            observe(self.temper, scores.blended)
        scores.context[0] = 0.0
        self.owed[action] = max(self.owed[action] - 1.0, 0.0)
        miss = y - p
        self.patience[0] -= miss * miss
        probed, filled = watch_for_fall(self.watch, scale, y, p, led), window.filled[0]
        return bool(
            probed or filled >= self.latest or (self.patience[0] < 0.0 and filled >= self.earliest)
        )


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
            score_aides(aides, x, scores.raw, model.kn)
        mix(aides.blend, scores.raw, scores.logits, scores.blended)


@entry
def expect_rows(model: RuleModel, rows: Floats, rewards: Floats) -> None:
    for i in range(len(rows)):
        score(model, rows[i])
        for a in range(rewards.shape[1]):
            rewards[i, a] = reward_at(model.scale, model.scores.blended[a])


@kernel
def _level_odds(odds: Floats, explore: float) -> None:
    total = allowed = 0.0
    for a in range(odds.size):
        total += odds[a]
        allowed += 1.0 if odds[a] > 0.0 else 0.0
    for a in range(odds.size):
        if odds[a] > 0.0:
            odds[a] += explore * (total / allowed - odds[a])


@kernel
def _set_odds(model: RuleModel, allowed: Flags) -> None:
    """Each action's odds against the leader: those of its being the better, but never zero."""
    scores, variances, odds = model.scores.blended, model.scores.work[0], model.scores.work[1]
    scale, costs, kn = model.scale, model.costs, model.kn
    trust, trends, values = (
        model.aides.blend.trust,
        model.aides.trends[0],
        model.aides.features.values,
    )
    leader = leader_of(scale, scores, costs, allowed)
    doubt_terms(model.terms, leader, variances, odds)
    linear = trust[TRENDS] / (trust[TRENDS] + trust[TERMS])
    own = doubt_trend(trends, values, leader) if linear > 0.2 else 0.0
    competing = 0.999 * model.temper.exclusive * min(2.0 * logistic(scores[leader]), 1.0) ** kn[19]
    temp = (
        kn[0]
        * (1.0 + kn[21] * math.log(1.0 + model.window.filled[0] / 100.0))
        / (1.0 + kn[12] * competing * logistic(scores[leader]) ** kn[22])
    )
    floor = kn[1] * math.sqrt(scores.size * (model.window.filled[0] + 1) * 4.0 / scale.spread)
    headroom = (
        min(2.0 * (1.0 - logistic(scores[leader])), 1.0) ** kn[15] * (1.0 - competing) ** kn[14]
    )
    headroom *= (1.0 - linear) ** kn[20]
    hunt = kn[13] * math.sqrt(scores.size * (model.window.filled[0] + 1) / scale.noise)
    familiar = math.sqrt(min(scale.noise / (1.0 + odds[leader]), scale.spread))
    least = 0.6 / max(scores.size - 1, 1) if model.watch.counts[PROBING] > 0.0 else 0.0
    least = max(least, 0.001 / scores.size * 2 if model.settled else 0.0)
    for a in range(scores.size):
        if a == leader or not permits(allowed, a):
            odds[a] = 1.0 if a == leader else 0.0
            continue
        gap, tried = gap_to(scale, scores, costs, leader, a), odds[a]
        variance = max(variances[a], 0.0) + kn[2] * min(scale.noise / (1.0 + odds[a]), scale.spread)
        edge = 0.0
        if linear > 0.2:
            doubt = doubt_trend(trends, values, a)
            variance += linear * (kn[10] * (own + doubt) - variance)
            edge = kn[23] * linear * (math.sqrt(doubt) - math.sqrt(own))
        hidden = headroom / (1.0 / model.temper.signal + tried / (kn[16] * scale.noise))
        variance += hidden
        edge += (
            kn[24]
            * (1.0 - linear)
            * (1.0 - competing)
            * (math.sqrt(min(scale.noise / (1.0 + tried), scale.spread)) - familiar)
        )
        z = max((gap - edge) / (temp * math.sqrt(2.0 * variance) + 1e-12), -1.0)
        better = 0.5 * math.erfc(z) if z < 3.0 else 0.0
        owed = _PROBE_ODDS if model.owed[a] > 0.0 else least
        odds[a] = max(
            better / (1.0 - better), 1.0 / (1.0 + floor * gap), headroom / (1.0 + hunt * gap), owed
        )
