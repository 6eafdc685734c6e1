"""Generate: find terms that would explain what the model still gets wrong."""

from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Ints, Words
from rulebandit.core.jit import entry, kernel
from rulebandit.learners.rulebandit.pool import (
    OWN,
    SHARED,
    VERSUS,
    Pool,
    Prior,
    candidates,
    joined,
    reaches,
)
from rulebandit.learners.rulebandit.sheet import Sheet, popcount, rows_of
from rulebandit.learners.rulebandit.splits import MAX_LENGTH, Splits, extended, tidied

from .knobs import P


class Scoring(NamedTuple):
    kinds: Floats  # (3,) log prior of each kind
    split_costs: Floats  # (splits,)
    ridge: float  # a weight's prior precision
    rest: float  # a VERSUS term's pull on each other action


def propose(
    sheet: Sheet,
    splits: Splits,
    pool: Pool,
    prior: Prior,
    ridge: float,
    effort: float,
    rng: np.random.Generator,
) -> Pool:
    """Refine parents by one condition, then the best results again, and vary the model's terms."""
    actions = len(sheet.starts) - 1
    scoring = Scoring(
        prior.kinds, P["gamma"] * prior.split_costs, ridge, -reaches(actions)[VERSUS, 1]
    )
    model = pool.take((pool.sampled > 0) & (pool.literals[:, 0] >= 0))
    parents = _parents(splits, model, prior, effort, rng)
    found, merits = [], []
    for _ in range(int(P["rounds"])):
        children, merit = _children(sheet, splits, parents, prior, scoring)
        found.append(children)
        merits.append(merit)
        best = children.literals[np.argsort(-merit, kind="stable")[: int(P["roots"] * effort)]]
        parents = best[best[:, -1] < 0]
    best = np.argsort(-np.concatenate(merits), kind="stable")[: int(P["new"] * effort**0.5)]
    fresh = joined(*found).take(best)
    return joined(
        fresh,
        _variants(splits, joined(fresh, model), int(P["shifts"] * effort**0.5), rng),
        _variants(splits, model, int(P["shifts"] * effort**0.5), rng),
    )


def _parents(
    splits: Splits, model: Pool, prior: Prior, effort: float, rng: np.random.Generator
) -> Ints:
    """The empty term; random conditions; the model's terms, whole, cut short or turned round."""
    weights = np.cumsum(np.exp(-prior.split_costs))
    roots = np.full((1 + int(P["roots"] * effort), MAX_LENGTH), -1)
    drawn = np.searchsorted(weights, rng.random(len(roots) - 1) * weights[-1])
    roots[1:, 0] = 2 * drawn + rng.integers(2, size=len(drawn))
    count = min(int(P["parents"] * effort), 4 * len(model.kinds))
    terms = model.literals[np.resize(rng.permutation(len(model.kinds)), count)]
    each, lengths = np.arange(count), (terms >= 0).sum(1)
    flipped, dropped, chance = rng.random((3, count))
    terms[each, (flipped * lengths).astype(int)] ^= rng.random(count) < 0.25
    cut = (chance < 0.65) | (lengths == MAX_LENGTH)
    terms[each[cut], (dropped * lengths).astype(int)[cut]] = -1
    parents = np.concatenate([roots, tidied(terms)])
    return parents[np.unique(parents @ (1_000_003 ** np.arange(MAX_LENGTH)), return_index=True)[1]]


def _children(
    sheet: Sheet, splits: Splits, parents: Ints, prior: Prior, scoring: Scoring
) -> tuple[Pool, Floats]:
    """Both sides of each parent's best splits, with their estimated log odds."""
    columns = len(splits.starts) - 1
    best = np.empty((len(parents), columns, 3))
    _refine(
        sheet,
        splits.starts,
        rows_of(sheet, splits, parents),
        scoring,
        np.empty((10, len(splits.columns))),
        best,
    )
    merit = best[..., 0] + prior.log_odds(parents)[:, None]
    top = np.argsort(-merit, axis=1, kind="stable")[:, :6]
    parent, rank = np.nonzero((np.arange(top.shape[1]) < 3) | (parents[:, :1] < 0))
    parent, column = np.repeat(parent, 2), np.repeat(top[parent, rank], 2)
    asked, pattern = best[parent, column, 1:].astype(np.int64).T
    literals = extended(splits, parents[parent], 2 * asked + np.arange(len(asked)) % 2)
    return candidates(literals, pattern // 3, pattern % 3), merit[parent, column]


def _variants(splits: Splits, model: Pool, count: int, rng: np.random.Generator) -> Pool:
    """Terms with a threshold moved, a condition dropped or another kind. Residuals say little of
    these, since they overlap the term that they would replace."""
    if not len(model.kinds):
        return model
    picked = model.take(rng.integers(len(model.kinds), size=count))
    terms, each = picked.literals, np.arange(count)
    place = (rng.random(count) * (terms >= 0).sum(1)).astype(int)
    old = terms[each, place]
    moved = np.clip(
        old + 2 * rng.choice([-3, -2, -1, -1, 1, 1, 2, 3], count), 0, len(splits.spans) - 1
    )
    movable = (
        splits.ordered[old >> 1]
        & splits.ordered[moved >> 1]
        & (splits.columns[old >> 1] == splits.columns[moved >> 1])
    )
    chance = rng.random(count)
    rekind = (chance < 0.25) & (picked.kinds != SHARED)
    terms[each, place] = np.where(rekind, old, np.where(movable & (chance < 0.8), moved, -1))
    return candidates(
        tidied(terms), picked.actions, np.where(rekind, OWN + VERSUS - picked.kinds, picked.kinds)
    )


@entry
def _refine(
    sheet: Sheet, starts: Ints, parents: Words, scoring: Scoring, work: Floats, best: Floats
) -> None:
    """For each parent and column: the best split's score, the split, and 3 * action + kind.

    A split is scored by the residuals on its yes side, taken about the parent's mean for the same
    action. The inner loops run over splits, so that they vectorise.
    """
    pull, mass, all_pull, all_mass, score, pattern, rival, rival_pull, rival_mass, rival_action = (
        work[0],
        work[1],
        work[2],
        work[3],
        work[4],
        work[5],
        work[6],
        work[7],
        work[8],
        work[9],
    )
    ridge, rest = scoring.ridge, scoring.rest
    for p in range(len(parents)):
        for s in range(pull.size):
            pull[s] = mass[s] = all_pull[s] = all_mass[s] = 0.0
            rival[s] = rival_pull[s] = rival_mass[s] = rival_action[s] = 0.0
        for action in range(sheet.starts.size - 1):
            parent_pull = parent_mass = 0.0
            for word in range(sheet.starts[action], sheet.starts[action + 1]):
                rows, answers = parents[p, word], sheet.answers[word]
                if rows:
                    residual, weight = sheet.residuals[word], sheet.weights[word]
                    parent_pull += residual * popcount(rows)
                    parent_mass += weight * popcount(rows)
                    for s in range(answers.size):
                        count = popcount(rows & answers[s])
                        pull[s] += residual * count
                        mass[s] += weight * count
            if parent_mass > 0.0:
                for s in range(pull.size):
                    part = mass[s] * (1.0 / parent_mass)
                    g, h = pull[s] - part * parent_pull, mass[s] * (1.0 - part)
                    pull[s] = mass[s] = 0.0
                    all_pull[s] += g
                    all_mass[s] += h
                    gain = _gain(g, h, ridge)
                    better = gain > rival[s]
                    rival[s] = gain if better else rival[s]
                    rival_pull[s] = g if better else rival_pull[s]
                    rival_mass[s] = h if better else rival_mass[s]
                    rival_action[s] = float(action) if better else rival_action[s]
        for s in range(pull.size):
            g, h = rival_pull[s], rival_mass[s]
            own = rival[s] + scoring.kinds[OWN]
            versus = scoring.kinds[VERSUS] + _gain(
                g - rest * (all_pull[s] - g), h + rest * rest * (all_mass[s] - h), ridge
            )
            shared = scoring.kinds[SHARED] + _gain(all_pull[s], all_mass[s], ridge)
            top = max(own, versus, shared)
            kind = OWN if top == own else VERSUS
            pattern[s] = float(SHARED) if top == shared else 3.0 * rival_action[s] + kind
            score[s] = top - scoring.split_costs[s] if all_mass[s] > 1e-9 else -1e9
        for column in range(starts.size - 1):
            at = starts[column]
            for s in range(starts[column], starts[column + 1]):
                if score[s] > score[at]:
                    at = s
            best[p, column, 0], best[p, column, 1], best[p, column, 2] = score[at], at, pattern[at]


@kernel
def _gain(pull: float, mass: float, ridge: float) -> float:
    return 0.5 * pull * pull / (mass + ridge)
