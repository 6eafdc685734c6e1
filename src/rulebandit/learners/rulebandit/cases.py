"""Similar cases: kernel logistic regression on a bounded stock of surprising rows.

It follows curved and slanted boundaries, which would take very many rules.
"""

import math
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints, Singles
from rulebandit.core.jit import kernel, routine
from rulebandit.core.rng import Rng, below
from rulebandit.core.saving import storable
from rulebandit.learners.rulebandit.link import RewardScale, blame, logistic
from rulebandit.learners.rulebandit.trends import dot

STEP, ACTION, SHARE = range(3)

_SURPRISE = 0.03  # the least error, in shares, for which a row is kept
_MANY = 400  # cases, past which settling them takes most of a step's time


@storable
class Cases(NamedTuple):
    values: Singles  # (features, room)
    emphasis: Singles  # (features,) each feature's weight in a squared distance
    norms: Singles  # (room,) squared distances from the origin
    pulls: Singles  # (views, actions, room) what each case adds to the scores at its own place
    records: Floats  # (room, 3) each case's STEP, ACTION and SHARE
    counts: Ints  # (2,) how many cases there are, and the number of the next step
    likeness: Singles  # (room,) scratch
    work: Floats  # (3, actions) scratch
    level: float  # the score far from every case


def cases_of(
    values: Singles,
    emphasis: Floats,
    pulls: Singles,
    records: Floats,
    room: int,
    step: int,
    level: float,
) -> Cases:
    """A stock of these cases, with `room` for so many in all."""
    held = len(records)
    cases = Cases(
        np.zeros((len(values), room), np.float32),
        emphasis.astype(np.float32),
        np.zeros(room, np.float32),
        np.zeros((*pulls.shape[:2], room), np.float32),
        np.zeros((room, 3)),
        np.array([held, step]),
        np.zeros(room, np.float32),
        np.zeros((3, pulls.shape[1])),
        level,
    )
    cases.values[:, :held], cases.pulls[..., :held], cases.records[:held] = values, pulls, records
    cases.norms[:held] = np.einsum("f,fi->i", cases.emphasis, values * values)
    return cases


def no_cases(actions: int) -> Cases:
    values, pulls = np.zeros((1, 0), np.float32), np.zeros((2, actions, 0), np.float32)
    return cases_of(values, np.zeros(1), pulls, np.zeros((0, 3)), 0, 0, 0.0)


@routine
def score_cases(cases: Cases, views: Flags, values: Singles, scores: Floats) -> None:
    """Score every action in each view that is in use."""
    likeness, one = cases.likeness[: cases.counts[0]], np.float32(1.0)
    norm = np.float32(_norm(cases, values))
    for i in range(likeness.size):
        likeness[i] = cases.norms[i] + norm
    for j in range(values.size):
        factor, others = np.float32(-2.0) * cases.emphasis[j] * values[j], cases.values[j]
        if factor != 0.0:
            for i in range(likeness.size):
                likeness[i] += factor * others[i]
    # A heavy-tailed kernel at two widths, made of squarings so that the loop vectorises.
    for i in range(likeness.size):
        wide = one / (one + np.float32(0.25) * likeness[i])
        for _ in range(4):
            wide *= wide
        narrow = max(wide * wide, np.float32(1e-9))  # squaring less would reach slow subnormals
        likeness[i] = np.float32(0.8) * wide + np.float32(0.2) * narrow * narrow
    for view in range(2):
        if views[view]:
            for a in range(scores.shape[1]):
                scores[view, a] = cases.level + dot(likeness, cases.pulls[view, a])


@routine
def update_cases(
    cases: Cases,
    scale: RewardScale,
    signal: float,
    views: Flags,
    values: Singles,
    action: int,
    y: float,
    scores: Floats,
    rng: Rng,
) -> None:
    """Keep this row if it surprises, then settle a few earlier cases again. Spoils `values`."""
    step, surprise = cases.counts[1], 0.0
    cases.counts[1] += 1
    for view in range(2):
        if views[view]:
            surprise = max(
                surprise, abs(y - logistic(blame(scores[view], action, view, cases.work[2])))
            )
    if surprise < _SURPRISE * scale.dispersion:
        return
    case = cases.counts[0]
    if case < cases.norms.size:
        cases.counts[0] += 1
    else:
        case = _weakest(cases, rng)
    for j in range(values.size):
        cases.values[j, case] = values[j]
    cases.norms[case], record = _norm(cases, values), cases.records[case]
    record[STEP], record[ACTION], record[SHARE] = step, action, y
    for view in range(2):
        for a in range(scores.shape[1]):
            cases.pulls[view, a, case] = 0.0
    _settle(cases, scale, signal, views, case, scores)
    for _ in range(2 if cases.counts[0] < _MANY else 1):
        case = below(rng, cases.counts[0])
        for j in range(values.size):
            values[j] = cases.values[j, case]
        score_cases(cases, views, values, cases.work[:2])
        _settle(cases, scale, signal, views, case, cases.work[:2])


@routine
def _settle(
    cases: Cases, scale: RewardScale, signal: float, views: Flags, case: int, scores: Floats
) -> None:
    """Set a case's pull to what the posterior mode asks, given all the others."""
    action, y, blames = int(cases.records[case, ACTION]), cases.records[case, SHARE], cases.work[2]
    for view in range(2):
        if views[view]:
            for a in range(blames.size):
                scores[view, a] -= cases.pulls[view, a, case]
            score, length = blame(scores[view], action, view, blames), 0.0
            for a in range(blames.size):
                length += blames[a] * blames[a]
            # To be the one right action among many, a score must stand far above the rest.
            variance = max(signal, view * math.log(blames.size) ** 2 * scale.spread)
            strength = min(variance, 3.0 * scale.spread) / scale.dispersion
            pull = _balance(score, length, strength, y)
            for a in range(blames.size):
                cases.pulls[view, a, case] = pull * blames[a]


@kernel
def _balance(score: float, length: float, strength: float, y: float) -> float:
    """Solve pull = strength * (y - logistic(score + pull * length)) by bracketed Newton steps."""
    low, high, pull = strength * (y - 1.0), strength * y, 0.0
    for _ in range(5):
        p = logistic(score + pull * length)
        excess = pull - strength * (y - p)
        low, high = (low, pull) if excess > 0.0 else (pull, high)
        pull -= excess / (1.0 + strength * length * p * (1.0 - p))
        if not low <= pull <= high:
            pull = 0.5 * (low + high)
    return pull


@kernel
def _weakest(cases: Cases, rng: Rng) -> int:
    """The case that pulls least, among a few drawn at random."""
    weakest, least = 0, np.inf
    for _ in range(8):
        case = below(rng, cases.norms.size)
        action = int(cases.records[case, ACTION])
        pull = abs(cases.pulls[0, action, case]) + abs(cases.pulls[1, action, case])
        if pull < least:
            weakest, least = case, pull
    return weakest


@kernel
def _norm(cases: Cases, values: Singles) -> float:
    total = 0.0
    for j in range(values.size):
        total += cases.emphasis[j] * values[j] * values[j]
    return total
