"""The kernel expert: kernel logistic regression on a budget of support vectors.

It follows curved and slanted boundaries, which would take very many rules.

    f_a(z) = level + sum over support vectors i of  alpha_ai k(z, z_i)
    k = 0.8 (1 + r/4)^-16 + 0.2 (1 + r/4)^-64,    r = sum of weight_j (z_j - z_ij)^2

k is a mixture of two rational quadratic kernels. Under a Gaussian process prior of variance v,
the posterior mode has (Rasmussen and Williams 2006, section 3.4)

    alpha_i = d_i * v (y_i - p_i) / dispersion

where d_i is the gradient of row i's logit (see `softmax`). Each step solves that for the new row
and for an old one or two, given the others: dual coordinate ascent. Our own heuristics: keeping
only rows that surprise, evicting the weakest of a few, and the choice of v.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints, Singles
from rulebandit.core.jit import kernel, routine
from rulebandit.core.rng import Rng, below
from rulebandit.core.shapes import Shape
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.model.features import dot
from rulebandit.learners.rulebandit.model.link import Link, logistic
from rulebandit.learners.rulebandit.model.softmax import (
    INDEPENDENT,
    SOFTMAX,
    VIEWS,
    logit_and_gradient,
)

_NEWTON_STEPS = 5


class KernelModel(NamedTuple):
    """The first places of the room are `filled` with support vectors."""

    vectors: Annotated[Singles, Shape("features + 1, room")]
    feature_weights: Annotated[Singles, Shape("features + 1")]
    norms: Annotated[Singles, Shape("room")]  # each vector's r from the origin
    duals: Annotated[Singles, Shape("2, actions, room")]  # alpha, in each view
    steps: Annotated[Ints, Shape("room", below="steps + 1")]  # at which each was learned
    actions: Annotated[Ints, Shape("room", below="actions")]
    y: Annotated[Floats, Shape("room")]
    filled: Annotated[Ints, Shape("1", below="room + 1")]
    level: float  # the score far from every vector


class KernelScratch(NamedTuple):
    kernel_values: Singles  # (room,)
    vector: Singles  # (features + 1,)
    scores: Floats  # (views, actions)
    gradient: Floats  # (actions,)


def new_kernel(actions: int, feature_weights: Floats, room: int, level: float) -> KernelModel:
    return KernelModel(
        vectors=np.zeros((len(feature_weights), room), np.float32),
        feature_weights=feature_weights.astype(np.float32),
        norms=np.zeros(room, np.float32),
        duals=np.zeros((VIEWS, actions, room), np.float32),
        steps=np.zeros(room, np.int64),
        actions=np.zeros(room, np.int64),
        y=np.zeros(room),
        filled=np.zeros(1, np.int64),
        level=level,
    )


def inherit(model: KernelModel, old: KernelModel, kept: Ints, vectors: Singles, y: Floats) -> None:
    """Fill a new model with some of an old one's rows, described and scaled afresh."""
    model.filled[0] = count = len(kept)
    model.vectors[:, :count] = vectors
    model.norms[:count] = np.einsum("f,fi->i", model.feature_weights, vectors * vectors)
    model.duals[:, : old.duals.shape[1], :count] = old.duals[..., kept]
    model.steps[:count] = old.steps[kept]
    model.actions[:count] = old.actions[kept]
    model.y[:count] = y


def kernel_scratch(model: KernelModel) -> KernelScratch:
    actions = model.duals.shape[1]
    values, vector = np.zeros_like(model.norms), np.zeros_like(model.feature_weights)
    return KernelScratch(values, vector, np.zeros((VIEWS, actions)), np.zeros(actions))


@routine
def score_kernel(
    model: KernelModel, awake: Flags, values: Singles, scratch: Singles, scores: Floats
) -> None:
    """Every action's raw score, in each view that is awake."""
    k = scratch[: model.filled[0]]
    _kernel_values(model, values, k)
    for view in range(VIEWS):
        if awake[view]:
            for a in range(scores.shape[1]):
                scores[view, a] = model.level + dot(k, model.duals[view, a])


@kernel
def _kernel_values(model: KernelModel, values: Singles, out: Singles) -> None:
    """k(z, z_i) for each vector. To stay in the cache, `out` first gathers r, then becomes k."""
    norm, one = np.float32(_norm(model, values)), np.float32(1.0)
    for i in range(out.size):
        out[i] = model.norms[i] + norm
    for j in range(values.size):
        factor, others = np.float32(-2.0) * model.feature_weights[j] * values[j], model.vectors[j]
        if factor != 0.0:
            for i in range(out.size):
                out[i] += factor * others[i]
    for i in range(out.size):  # the powers are squarings, so that the loop vectorises
        wide = one / (one + np.float32(config.KERNEL_DECAY) * out[i])
        for _ in range(4):
            wide *= wide
        root = max(wide * wide, np.float32(1e-9))  # squaring less would reach slow subnormals
        narrow = np.float32(config.NARROW_WEIGHT) * root * root
        out[i] = np.float32(config.WIDE_WEIGHT) * wide + narrow


@routine
def update_kernel(
    model: KernelModel,
    link: Link,
    signal_variance: float,
    awake: Flags,
    values: Singles,
    step: int,
    action: int,
    y: float,
    scores: Floats,
    scratch: KernelScratch,
    rng: Rng,
) -> None:
    """Take in a scaled reward for features that had these raw `scores`."""
    surprise = 0.0
    for view in range(VIEWS):
        if awake[view]:
            p = logistic(logit_and_gradient(scores[view], action, view, scratch.gradient))
            surprise = max(surprise, abs(y - p))
    if surprise < config.MIN_SURPRISE * link.dispersion:
        return
    i = _admit(model, values, step, action, y, rng)
    _solve(model, link, signal_variance, awake, i, scores, scratch)
    for _ in range(config.REVISITS if model.filled[0] < config.MANY_SUPPORT else 1):
        i = below(rng, model.filled[0])
        for j in range(values.size):
            scratch.vector[j] = model.vectors[j, i]
        score_kernel(model, awake, scratch.vector, scratch.kernel_values, scratch.scores)
        _solve(model, link, signal_variance, awake, i, scratch.scores, scratch)


@kernel
def _admit(model: KernelModel, values: Singles, step: int, action: int, y: float, rng: Rng) -> int:
    """Make a row a support vector that has no effect yet, and return its place."""
    i = int(model.filled[0])
    if i < model.norms.size:
        model.filled[0] += 1
    else:
        i = _weakest(model, rng)
    for j in range(values.size):
        model.vectors[j, i] = values[j]
    model.norms[i] = _norm(model, values)
    model.steps[i], model.actions[i], model.y[i] = step, action, y
    for view in range(VIEWS):
        for a in range(model.duals.shape[1]):
            model.duals[view, a, i] = 0.0
    return i


@routine
def _solve(
    model: KernelModel,
    link: Link,
    signal_variance: float,
    awake: Flags,
    i: int,
    scores: Floats,
    scratch: KernelScratch,
) -> None:
    """Set alpha_i to what the posterior mode asks, given the raw `scores` at z_i."""
    d = scratch.gradient
    for view in range(VIEWS):
        if awake[view]:
            others = scratch.scores[view]  # the scores without vector i, since k(z_i, z_i) = 1
            for a in range(d.size):
                others[a] = scores[view, a] - model.duals[view, a, i]
            score, length = logit_and_gradient(others, model.actions[i], view, d), 0.0
            for a in range(d.size):
                length += d[a] * d[a]
            # To be the one right action among many, a score must stand far above the rest.
            needed = math.log(d.size) ** 2 * link.prior_variance if view == SOFTMAX else 0.0
            most = config.MAX_KERNEL_VARIANCE * link.prior_variance
            variance = min(max(signal_variance, needed), most)
            alpha = _fixed_point(score, length, variance / link.dispersion, model.y[i])
            for a in range(d.size):
                model.duals[view, a, i] = alpha * d[a]


@kernel
def _fixed_point(score: float, length: float, strength: float, y: float) -> float:
    """Solve alpha = strength * (y - logistic(score + alpha * length)) by bracketed Newton steps."""
    low, high, alpha = strength * (y - 1.0), strength * y, 0.0
    for _ in range(_NEWTON_STEPS):
        p = logistic(score + alpha * length)
        excess = alpha - strength * (y - p)
        low, high = (low, alpha) if excess > 0.0 else (alpha, high)
        alpha -= excess / (1.0 + strength * length * p * (1.0 - p))
        if not low <= alpha <= high:
            alpha = 0.5 * (low + high)
    return alpha


@kernel
def _weakest(model: KernelModel, rng: Rng) -> int:
    """The vector with the smallest alpha, among a few drawn at random."""
    weakest, least = 0, np.inf
    for _ in range(config.EVICTION_DRAWS):
        i = below(rng, model.norms.size)
        a = model.actions[i]
        size = abs(model.duals[INDEPENDENT, a, i]) + abs(model.duals[SOFTMAX, a, i])
        if size < least:
            weakest, least = i, size
    return weakest


@kernel
def _norm(model: KernelModel, values: Singles) -> float:
    total = 0.0
    for j in range(values.size):
        total += model.feature_weights[j] * values[j] * values[j]
    return total
