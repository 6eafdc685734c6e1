"""From scores to the exact probability of each action.

The *leader* is the allowed action with the most expected reward after costs, and has odds 1. Any
other, whose score falls short of a tie by `gap`, has the largest of these odds:

    q / (1 - q),  q = Phi(-sharpness * (gap - optimism) / sd)    Thompson (1933), pair by pair
    headroom / (1 + 4 * age * gap / sqrt(noise variance))        inverse-gap weighting
    1 / (1 + 80 * age * gap / sqrt(prior variance))              the same, as a floor
    0.003 * mean |reward| / ((actions - 1) * reward gap)         vigilance, which never fades
    set odds for a new action, during a probe, and once rows have been forgotten

where age = sqrt(rows * actions), as in Abe and Long (1999) and Foster and Rakhlin (2020).
Probabilities are in proportion to odds, so they are exact.

Our own heuristics: the sharpness, taking the largest, and the *headroom*. A sparse model is sure of
too much: an action that was seldom tried may be the best in a corner that no term describes yet.
The headroom, from 0 to 1, is the scope for such a find. There is none where the leader earns the
most possible, where one action's success means the others' failure, or where the world is linear.
*Vigilance* spends a fixed fraction of the reward on the chance that another action has improved, or
has a large reward that is rare. Only rewards of 0 or 1 are taken to have a ceiling that limits it.
Other rewards may be near 0 by their choice of origin, so there it has odds of 0.5% in all at least.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints, Singles
from rulebandit.core.jit import kernel, routine
from rulebandit.core.learning import permits
from rulebandit.core.shapes import NonNegative, Positive, Shape
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.model.linear import Linear, quadratic_form
from rulebandit.learners.rulebandit.model.link import Link, logistic, logit, scaled, unscaled
from rulebandit.learners.rulebandit.model.stacking import LINEAR, RULES
from rulebandit.learners.rulebandit.replay_buffer import ReplayBuffer

Sum = Annotated[Floats, Shape("1")]


class Moments(NamedTuple):
    """Sums over a sample of the steps since the last refit."""

    steps: Annotated[Ints, Shape("1")]
    means: Sum  # of the actions' scores
    squares: Sum  # likewise, of their squares
    totals: Sum  # of the actions' expected scaled rewards


class Exploration(NamedTuple):
    """How to explore until the next refit."""

    moments: Moments
    signal_variance: Positive = config.MAX_PRIOR_VARIANCE  # of scores, over contexts and actions
    exclusivity: NonNegative = 0.0  # how nearly the actions' p sum to one, from 0 to 1
    sharpness: Positive = config.SHARPNESS
    age: Positive = 1.0
    min_odds: NonNegative = 0.0
    vigilance: NonNegative = 0.0  # the scaled reward that each other action may cost a step
    has_ceiling: bool = False
    affordable_loss: NonNegative = 0.0  # in scaled reward


class Uncertainty(NamedTuple):
    """Of each action against the leader, in one context."""

    variances: Floats  # (actions,) of the gap
    optimism: Floats  # (actions,)
    tries: Floats  # (actions,) the fewest inside a term that holds


def no_moments() -> Moments:
    return Moments(np.zeros(1, np.int64), np.zeros(1), np.zeros(1), np.zeros(1))


def next_exploration(
    old: Exploration, link: Link, buffer: ReplayBuffer, actions: int
) -> Exploration:
    rows, latest = int(buffer.filled[0]), buffer.rows.take(slice(-config.MIN_BUFFER_ROWS, None))
    has_ceiling = link.dispersion == 1 and link.low + link.span == 1
    noise = float(np.mean(latest.errors(link, latest.fits) ** 2)) ** 0.5
    nothing = np.mean(latest.rewards == 0) > config.MOSTLY_NOTHING
    size = float(np.abs(unscaled(link, scaled(link, latest.rewards))).mean())
    maturity = buffer.steps / (buffer.steps + config.VIGILANCE_STEPS)
    signal, exclusivity = min(old.signal_variance, link.prior_variance), old.exclusivity
    if steps := int(old.moments.steps[0]):
        mean, square, total = (float(sums[0]) / steps for sums in old.moments[1:])
        seen = max(square - mean**2, link.prior_variance * config.MIN_SIGNAL_FRACTION)
        prior = config.SIGNAL_PRIOR_ROWS
        signal = (prior * link.prior_variance + rows * seen) / (prior + rows)
        exclusivity = math.exp(-((math.log(max(total, 1e-13)) / config.EXCLUSIVE_WIDTH) ** 2))
    blunting = 1 + config.SHARPNESS_DECAY * math.log1p(rows / config.SHARPNESS_ROWS)
    return Exploration(
        no_moments(),
        signal_variance=signal,
        exclusivity=exclusivity,
        sharpness=config.SHARPNESS / blunting,
        age=math.sqrt(rows * actions),
        min_odds=(buffer.forgotten > 0) * config.TRICKLE / actions,
        vigilance=config.VIGILANCE * maturity * size / link.span / max(actions - 1, 1),
        has_ceiling=has_ceiling,
        affordable_loss=0.0 if has_ceiling else 1.0 if nothing else config.AFFORDABLE_LOSS * noise,
    )


@routine
def add_moments(moments: Moments, scores: Floats) -> None:
    moments.steps[0] += 1
    for a in range(scores.size):
        moments.means[0] += scores[a] / scores.size
        moments.squares[0] += scores[a] * scores[a] / scores.size
        moments.totals[0] += logistic(scores[a])


@routine
def leader_of(link: Link, scores: Floats, costs: Floats, allowed: Flags) -> int:
    leader = -1
    for a in range(scores.size):
        if permits(allowed, a) and (leader < 0 or scores[a] > _tie(link, scores, costs, leader, a)):
            leader = a
    return leader


@kernel
def linear_fraction(weights: Floats) -> float:
    """How far the world seems linear rather than made of rules, by the stacking weights."""
    fraction = weights[LINEAR] / (weights[LINEAR] + weights[RULES])
    return float(fraction) if fraction > config.MIN_LINEAR_FRACTION else 0.0


@routine
def add_linear_uncertainty(
    linear: Linear, values: Singles, fraction: float, leader: int, gain: Singles, out: Uncertainty
) -> None:
    """Let the linear expert's variances v take the place of a `fraction` of the rules', and favour
    the actions that it knows less of than the leader, as LinUCB would (Li et al. 2010):

        optimism_a = fraction * 2.5 * (sqrt(v_a) - sqrt(v_leader))
    """
    leading = quadratic_form(linear.covariance[leader], values, gain) if fraction else 0.0
    for a in range(out.variances.size):
        rival = fraction > 0.0 and a != leader
        own = quadratic_form(linear.covariance[a], values, gain) if rival else leading
        kept = (1.0 - fraction) * max(out.variances[a], 0.0)
        out.variances[a] = kept + fraction * config.LINEAR_VARIANCE * (leading + own)
        out.optimism[a] = fraction * config.OPTIMISM * (math.sqrt(own) - math.sqrt(leading))


@routine
def find_odds(
    exploration: Exploration,
    link: Link,
    scores: Floats,
    costs: Floats,
    leader: int,
    uncertainty: Uncertainty,
    rules_fraction: float,
    odds: Floats,
) -> None:
    """Each action's odds against the leader, by the first four formulas."""
    lead = logistic(scores[leader])
    # Where the p sum to one, the leader's own rewards show whether another action is better.
    exclusive = exploration.exclusivity * min(2.0 * lead, 1.0) ** 2
    sharpness = exploration.sharpness * (1.0 + config.EXCLUSIVE_SHARPNESS * exclusive * lead * lead)
    hope = (1.0 - exclusive) ** 2 * rules_fraction * math.sqrt(rules_fraction)
    floor_rate = config.FLOOR_GAP_WEIGHT * exploration.age / math.sqrt(link.prior_variance)
    rate = config.GAP_WEIGHT * exploration.age / math.sqrt(link.noise_variance)
    least_vigilant = config.MIN_VIGILANCE_ODDS / max(scores.size - 1, 1)
    most_vigilant = config.MAX_VIGILANCE_ODDS / max(scores.size - 1, 1)
    for a in range(scores.size):
        tie, tries = _tie(link, scores, costs, leader, a), uncertainty.tries[a]
        gap = max(tie - scores[a], 0.0)
        above = 1.0 - (lead if costs[a] == costs[leader] else logistic(tie))
        room = min(2.0 * above, 1.0) ** 2
        headroom = hope * room
        variance = uncertainty.variances[a] + rules_fraction * _untried_variance(link, tries)
        variance += headroom / _hidden_precision(exploration, link, tries)
        odds[a] = max(
            _thompson_odds(sharpness * (gap - uncertainty.optimism[a]), variance),
            headroom / (1.0 + rate * gap),
            1.0 / (1.0 + floor_rate * gap),
        )
        if odds[a] < most_vigilant:
            loss = lead - logistic(scores[a]) + (costs[a] - costs[leader]) / link.span
            budget = exploration.vigilance * (room if exploration.has_ceiling else 1.0)
            budget = max(budget, least_vigilant * min(loss, exploration.affordable_loss))
            odds[a] = max(odds[a], min(budget / max(loss, 1e-12), most_vigilant))
    odds[leader] = 1.0


@routine
def spread_odds(odds: Floats, allowed: Flags, evenly: float) -> None:
    """Bar the actions that are not allowed, and spread some of the odds evenly on the rest."""
    total = count = 0.0
    for a in range(odds.size):
        if permits(allowed, a):
            total += odds[a]
            count += 1.0
    for a in range(odds.size):
        odds[a] = odds[a] + evenly * (total / count - odds[a]) if permits(allowed, a) else 0.0


@kernel
def _thompson_odds(gap: float, variance: float) -> float:
    """The odds that N(-gap, variance) is positive, cut off in both tails."""
    z = gap / math.sqrt(2.0 * variance + 1e-24)
    better = 0.5 * math.erfc(max(z, -1.0)) if z < 3.0 else 0.0
    return better / (1.0 - better)


@kernel
def _untried_variance(link: Link, tries: float) -> float:
    """Of a term that holds here, had it a weight for an action that was tried so often in it."""
    return config.UNTRIED_VARIANCE * min(link.noise_variance / (1.0 + tries), link.prior_variance)


@kernel
def _hidden_precision(exploration: Exploration, link: Link, tries: float) -> float:
    """Of a term not yet found, in which only a part of those tries would have fallen."""
    prior = config.HEADROOM_PRECISION / exploration.signal_variance
    return prior + tries / (config.HEADROOM_TRIES * link.noise_variance)


@kernel
def _tie(link: Link, scores: Floats, costs: Floats, leader: int, action: int) -> float:
    """The score at which an action would be worth as much as the leader."""
    if costs[action] == costs[leader]:
        return float(scores[leader])
    p = logistic(scores[leader]) + (costs[action] - costs[leader]) / link.span
    return logit(p) if 0.0 < p < 1.0 else math.copysign(1e3, p - 0.5)
