"""Straight-line trends: Bayesian logistic regression on the features, one for each action."""

from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Ints, Singles
from rulebandit.core.jit import entry, kernel, routine
from rulebandit.core.saving import storable
from rulebandit.learners.rulebandit.link import RewardScale, blame, logistic, share, weight
from rulebandit.learners.rulebandit.window import Window


@storable
class Trends(NamedTuple):
    mean: Singles  # (actions, features)
    covariance: Singles  # (actions, features, features)
    gains: Singles  # (actions, features) scratch
    blames: Floats  # (actions,) scratch
    competing: int  # the view: 1 if the actions' expected shares sum to one
    variance: float  # of a slope, before any evidence


def new_trends(
    actions: int, features: int, scale: RewardScale, view: int, variance: float
) -> Trends:
    mean = np.zeros((actions, features), np.float32)
    mean[:, :1] = scale.level
    variances = np.where(np.arange(features) > 0, variance, scale.spread).astype(np.float32)
    covariance = np.tile(np.diag(variances), (actions, 1, 1))
    return Trends(mean, covariance, np.zeros_like(mean), np.zeros(actions), view, variance)


def refitted(old: Trends, values: Singles, window: Window, scale: RewardScale) -> Trends:
    """New trends that have learned a window's rows, whose features are `values`. The slopes' prior
    variance is the one that the old slopes bear out (MacKay's update)."""
    guess = 0.8 * scale.spread / (1 + len(values) / 100)
    squares = float(np.sum(old.mean[:, 1:].astype(np.float64) ** 2))
    determined = float(np.sum(1 - np.einsum("aff->af", old.covariance)[:, 1:] / old.variance))
    variance = (squares + 2 * guess) / (max(determined, 0) + 2)
    variance *= 2.5 if old.competing else 1.0  # one pass understates slopes where there is no noise
    trends = new_trends(len(old.mean), values.shape[1], scale, old.competing, variance)
    _replay(trends, scale, values, window.actions, window.rewards, np.zeros(len(old.mean)))
    return trends


@entry
def _replay(
    trends: Trends,
    scale: RewardScale,
    values: Singles,
    taken: Ints,
    rewards: Floats,
    scores: Floats,
) -> None:
    for i in range(len(values)):
        score_trends(trends, values[i], scores)
        update_trends(trends, scale, values[i], taken[i], share(scale, rewards[i]), scores)


@routine
def score_trends(trends: Trends, values: Singles, scores: Floats) -> None:
    for a in range(scores.size):
        scores[a] = dot(trends.mean[a], values)


@routine
def doubt_trend(trends: Trends, values: Singles, action: int) -> float:
    """The variance of an action's score; leaves its covariance with the slopes in `gains`."""
    gain = trends.gains[action]
    for k in range(gain.size):
        gain[k] = 0.0
    for j in range(values.size):
        value, row = values[j], trends.covariance[action, j]
        if value != 0.0:
            for k in range(gain.size):
                gain[k] += value * row[k]
    return max(dot(gain, values), 0.0)


@routine
def update_trends(
    trends: Trends, scale: RewardScale, values: Singles, action: int, y: float, scores: Floats
) -> None:
    """One extended Kalman step for the action, and for its close rivals if actions compete."""
    blames, variance = trends.blames, 0.0
    p = logistic(blame(scores, action, trends.competing, blames))
    if y == 1.0 and p > 0.98:  # a success that was all but certain teaches little, at full cost
        return
    for a in range(blames.size):
        if abs(blames[a]) > 0.1:
            variance += blames[a] ** 2 * doubt_trend(trends, values, a)
    precision = weight(scale, y, p)
    damping = 1.0 / (1.0 + precision * variance)
    for a in range(blames.size):
        if abs(blames[a]) > 0.1:
            gain, step = trends.gains[a], blames[a] * (y - p) / scale.dispersion * damping
            for j in range(gain.size):
                trends.mean[a, j] += step * gain[j]
                row = trends.covariance[a, j]
                shrink = np.float32(gain[j] * blames[a] ** 2 * precision * damping)
                for k in range(gain.size):
                    row[k] -= shrink * gain[k]


@kernel
def dot(left: Singles, right: Singles) -> float:
    total = np.float32(0.0)
    for k in range(left.size):
        total += left[k] * right[k]
    return float(total)
