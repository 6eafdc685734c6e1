"""RuleBandit between searches: score the actions, explore, and take in one reward."""

import math
from typing import NamedTuple

from rulebandit.core.arrays import Flags, Floats
from rulebandit.core.jit import kernel, routine
from rulebandit.core.learning import permits
from rulebandit.core.rng import Rng, choose
from rulebandit.core.saving import storable
from rulebandit.learners.rulebandit.blend import CASES, PARTS, TERMS, TRENDS, Blend, update_blend
from rulebandit.learners.rulebandit.cases import Cases, offset, score_cases, update_cases
from rulebandit.learners.rulebandit.features import Features, describe
from rulebandit.learners.rulebandit.link import RewardScale, compete, logistic, logit, share
from rulebandit.learners.rulebandit.terms import Terms, doubt_terms, score_terms, update_terms
from rulebandit.learners.rulebandit.trends import Trends, doubt_trend, score_trends, update_trends
from rulebandit.learners.rulebandit.window import Window, append


@storable
class Scores(NamedTuple):
    """The last context's scores, kept so that `learn` need not repeat the work of `act`."""

    context: Floats  # (1 + slots or more,) whether the scores are current, then the context
    raw: Floats  # (parts, actions)
    parts: Floats  # (parts, actions) as logits
    work: Floats  # (3, actions) blended scores, variances and odds


@storable
class RuleModel(NamedTuple):
    scale: RewardScale
    window: Window
    terms: Terms
    features: Features
    trends: tuple[Trends, Trends]
    cases: Cases
    blend: Blend
    costs: Floats  # (actions,)
    owed: Floats  # (actions,) tries still owed to an action that was added late
    watch: Floats  # surprise left until a search, earliest search
    scores: Scores
    rng: Rng
    kn: Floats

    def act(self, x: Floats, allowed: Flags, rng: Rng) -> tuple[int, float]:
        score(self, x)
        _odds(self, allowed)
        return choose(rng, self.scores.work[2])

    def best(self, x: Floats, allowed: Flags) -> int:
        score(self, x)
        return _leader(self, allowed)

    def learn(self, x: Floats, action: int, reward: float, rng: Rng) -> bool:
        score(self, x)
        return _learn(self, x, action, reward)


@routine
def score(model: RuleModel, x: Floats) -> None:
    """Fill `model.scores` for a context."""
    last, raw, parts = model.scores.context, model.scores.raw, model.scores.parts
    current = last[0] == x.size + 1
    for slot in range(x.size):
        value, before = x[slot], last[slot + 1]
        current &= (value == before) | ((value != value) & (before != before))
        last[slot + 1] = value
    if current:
        return
    last[0] = x.size + 1
    awake, values, blended = model.blend.awake, model.features.values, model.scores.work[0]
    score_terms(model.terms, x, raw[TERMS])
    if _blending(model):
        describe(model.features, x, values)
        for view in range(2):
            if awake[TRENDS + view]:
                score_trends(model.trends[view], values, raw[TRENDS + view])
        if awake[CASES] or awake[CASES + 1]:
            score_cases(
                model.cases, offset(model.scale), awake[CASES:], values, raw[CASES:], model.kn
            )
    for a in range(blended.size):
        blended[a] = 0.0
    for part in range(PARTS):
        if awake[part]:
            for a in range(blended.size):
                parts[part, a] = raw[part, a]
            if part == TRENDS + 1 or part == CASES + 1:
                compete(parts[part])
            for a in range(blended.size):
                blended[a] += model.blend.trust[part] * parts[part, a]


@routine
def _odds(model: RuleModel, allowed: Flags) -> None:
    """Each action's odds against the leader: those of its being the better, but never zero."""
    scores, variances, odds = model.scores.work[0], model.scores.work[1], model.scores.work[2]
    scale, trust, kn = model.scale, model.blend.trust, model.kn
    leader = _leader(model, allowed)
    doubt_terms(model.terms, leader, variances, odds)
    linear = trust[TRENDS] / (trust[TRENDS] + trust[TERMS])
    own = doubt_trend(model.trends[0], model.features.values, leader) if linear > 0.1 else 0.0
    floor = kn[1] * math.sqrt(scores.size * (model.window.filled[0] + 1) * 4.0 / scale.spread)
    for a in range(scores.size):
        if a == leader or not permits(allowed, a):
            odds[a] = 1.0 if a == leader else 0.0
            continue
        needed = scores[leader]
        if model.costs[a] != model.costs[leader]:
            needed = logit(logistic(needed) + (model.costs[a] - model.costs[leader]) / scale.span)
        gap, variance = (
            max(needed - scores[a], 0.0),
            max(variances[a], 0.0) + kn[2] * scale.spread / (1.0 + odds[a]),
        )
        if linear > 0.1:
            variance += linear * (
                kn[10] * (own + doubt_trend(model.trends[0], model.features.values, a)) - variance
            )
        z = gap / (kn[0] * math.sqrt(2.0 * variance) + 1e-12)
        better = 0.5 * math.erfc(z) if z < 4.0 else 0.0
        odds[a] = max(
            better / (1.0 - better), 1.0 / (1.0 + floor * gap), 0.25 * (model.owed[a] > 0.0)
        )


@routine
def _leader(model: RuleModel, allowed: Flags) -> int:
    scores, costs, leader = model.scores.work[0], model.costs, -1
    for a in range(scores.size):
        if permits(allowed, a):
            if leader < 0:
                leader = a
            elif costs[a] == costs[leader]:
                leader = a if scores[a] > scores[leader] else leader
            elif (
                expected(model, scores[a]) - costs[a]
                > expected(model, scores[leader]) - costs[leader]
            ):
                leader = a
    return leader


@routine
def _learn(model: RuleModel, x: Floats, action: int, reward: float) -> bool:
    scale, scores, awake, values = (
        model.scale,
        model.scores,
        model.blend.awake,
        model.features.values,
    )
    y, blended = share(scale, reward), scores.work[0, action]
    fit = update_terms(model.terms, scale, action, y, scores.raw[TERMS, action])
    led = _leader(model, awake[:0]) == action
    forecast = expected(model, blended)
    append(model.window, x, action, reward, expected(model, fit), forecast, led)
    if _blending(model):
        update_blend(model.blend, scale, scores.parts, action, y, blended, model.kn)
        for view in range(2):
            if awake[TRENDS + view]:
                update_trends(
                    model.trends[view], scale, values, action, y, scores.raw[TRENDS + view]
                )
        if awake[CASES] or awake[CASES + 1]:
            update_cases(
                model.cases,
                scale,
                model.window,
                awake[CASES:],
                values,
                scores.raw[CASES:],
                model.rng,
                model.kn,
            )
    scores.context[0] = 0.0
    model.owed[action] = max(model.owed[action] - 1.0, 0.0)
    model.watch[0] -= ((reward - forecast) / scale.span) ** 2
    filled = model.window.filled[0]
    return bool(
        filled == model.window.actions.size or (model.watch[0] < 0.0 and filled >= model.watch[1])
    )


@kernel
def expected(model: RuleModel, score: float) -> float:
    return model.scale.low + model.scale.span * logistic(score)


@kernel
def _blending(model: RuleModel) -> bool:
    return bool(model.features.slots.size > 0)
