"""Similar cases: kernel logistic regression on a bounded stock of surprising rows.

It follows curved and slanted boundaries, which would take very many rules. Like the trends it has
two views: in view 0 each action stands alone, and in view 1 the actions compete.
"""

from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints, Singles
from rulebandit.core.jit import kernel, routine
from rulebandit.core.rng import Rng, below
from rulebandit.core.saving import storable
from rulebandit.learners.rulebandit.link import RewardScale, blame, logistic, share
from rulebandit.learners.rulebandit.trends import dot
from rulebandit.learners.rulebandit.window import Window


@storable
class Cases(NamedTuple):
    values: Singles  # (features, room)
    emphasis: Singles  # (features,) each feature's weight in a squared distance
    norms: Singles  # (room,) squared distances from the origin
    pulls: Singles  # (2, actions, room) what each case adds to the scores at its own place
    rows: Ints  # (room,) where each case is in the window
    filled: Ints  # (1,)
    likeness: Singles  # (room,) scratch
    work: Floats  # (3, actions) scratch


def cases_of(values: Singles, emphasis: Singles, pulls: Singles, rows: Ints, room: int) -> Cases:
    more = room - len(rows)
    padded = np.zeros((len(values), room), np.float32)
    padded[:, : len(rows)] = values
    longer = np.zeros((*pulls.shape[:2], room), np.float32)
    longer[..., : len(rows)] = pulls
    return Cases(
        padded,
        emphasis,
        np.einsum("f,fi,fi->i", emphasis, padded, padded),
        longer,
        np.concatenate([rows, np.zeros(more, np.int64)]),
        np.array([len(rows)]),
        np.zeros(room, np.float32),
        np.zeros((3, pulls.shape[1])),
    )


@routine
def score_cases(
    cases: Cases, level: float, views: Flags, values: Singles, scores: Floats, kn: Floats
) -> None:
    """Score every action in each view that is in use."""
    likeness, one = cases.likeness[: cases.filled[0]], np.float32(1.0)
    norm = np.float32(_norm(cases, values))
    for i in range(likeness.size):
        likeness[i] = cases.norms[i] + norm
    for j in range(values.size):
        factor, others = np.float32(-2.0) * cases.emphasis[j] * values[j], cases.values[j]
        if factor != 0.0:
            for i in range(likeness.size):
                likeness[i] += factor * others[i]
    total = kn[7] + kn[8] + kn[9]
    k1, k2, k3 = np.float32(kn[7] / total), np.float32(kn[8] / total), np.float32(kn[9] / total)
    for i in range(likeness.size):
        near = one / (one + np.float32(0.25) * likeness[i])
        near *= near
        near *= near
        nearer = near * near
        nearer *= nearer
        nearest = nearer * nearer
        likeness[i] = k1 * near + k2 * nearer + k3 * nearest * nearest
    for view in range(2):
        if views[view]:
            for a in range(scores.shape[1]):
                scores[view, a] = level + dot(likeness, cases.pulls[view, a])


@routine
def update_cases(
    cases: Cases,
    scale: RewardScale,
    window: Window,
    views: Flags,
    values: Singles,
    scores: Floats,
    rng: Rng,
    kn: Floats,
) -> None:
    """Keep the window's newest row if it surprises, then settle an earlier case again."""
    row, filled = window.filled[0] - 1, cases.filled[0]
    surprise = 0.0
    for view in range(2):
        if views[view]:
            p = logistic(blame(scores[view], window.actions[row], view == 1, cases.work[2]))
            surprise = max(surprise, abs(share(scale, window.rewards[row]) - p))
    if surprise < kn[6] * scale.dispersion:
        return
    case = filled
    if filled < cases.rows.size:
        cases.filled[0] += 1
    else:
        case = _weakest(cases, window, rng)
    for j in range(values.size):
        cases.values[j, case] = values[j]
    cases.norms[case], cases.rows[case] = _norm(cases, values), row
    for view in range(2):
        for a in range(scores.shape[1]):
            cases.pulls[view, a, case] = 0.0
    _settle(cases, scale, window, views, case, scores, kn)
    for _ in range(int(kn[5])):
        case = below(rng, cases.filled[0])
        for j in range(values.size):
            values[j] = cases.values[j, case]
        score_cases(cases, offset(scale), views, values, cases.work[:2], kn)
        _settle(cases, scale, window, views, case, cases.work[:2], kn)


@routine
def _settle(
    cases: Cases,
    scale: RewardScale,
    window: Window,
    views: Flags,
    case: int,
    scores: Floats,
    kn: Floats,
) -> None:
    """Set a case's pull to what the posterior mode asks, given all the others."""
    row, blames = cases.rows[case], cases.work[2]
    y, strength = share(scale, window.rewards[row]), kn[4] * scale.spread / 4.0 / scale.dispersion
    for view in range(2):
        if views[view]:
            for a in range(blames.size):
                scores[view, a] -= cases.pulls[view, a, case]
            score, length = blame(scores[view], window.actions[row], view == 1, blames), 0.0
            for a in range(blames.size):
                length += blames[a] ** 2
            low, high = strength * (y - 1.0), strength * y
            pull = 0.0
            for _ in range(5):
                p = logistic(score + pull * length)
                excess = pull - strength * (y - p)
                low, high = (low, pull) if excess > 0.0 else (pull, high)
                pull -= excess / (1.0 + strength * length * p * (1.0 - p))
                if not low <= pull <= high:
                    pull = 0.5 * (low + high)
            for a in range(blames.size):
                cases.pulls[view, a, case] = pull * blames[a]


@kernel
def offset(scale: RewardScale) -> float:
    return min(scale.level, 0.0) if scale.spread >= 4 else scale.level


@kernel
def _weakest(cases: Cases, window: Window, rng: Rng) -> int:
    weakest, least = 0, np.inf
    for _ in range(8):
        case = below(rng, cases.rows.size)
        action = window.actions[cases.rows[case]]
        pull = abs(cases.pulls[0, action, case]) + abs(cases.pulls[1, action, case])
        if pull < least:
            weakest, least = case, pull
    return weakest


@kernel
def _norm(cases: Cases, values: Singles) -> float:
    total = 0.0
    for j in range(values.size):
        total += cases.emphasis[j] * values[j] ** 2
    return total
