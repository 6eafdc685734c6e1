"""Weights under which the reward model is not confounded by what the context leaves out.

Where a propensity p depends on something outside the context x, the rows that got an action are not
like the others with their x. Weights 1 / p mend that, and so does g(x, a) / p for any g, which
stabilises them (Robins, Hernán and Brumback 2000). Here

    w = exp(-u),   u = log p - E[log p | x, a],

which is 1 wherever the context explains p. An error in that regression costs only precision.
Weights are truncated at √n times their mean (Ionides 2008).

Weights can cost most of a log's precision, as in that of a bandit which learned as it went. So they
are used only if u is tied to the reward's residual e = r - E[r | x, a], after DuMouchel and Duncan
(1983): z = Σ u e / √(Σ (u e)²), for each action, on all rows and on those that one column picks.

Our own heuristics: the geometric mean as g, RuleBandit for both regressions, and the sets of rows.
The test also sees the rewards of rows that are later scored, but passes on only its yes or no.
"""

import numpy as np
from scipy.special import ndtri

from rulebandit.core.arrays import Bytes, Flags, Floats, Ints
from rulebandit.logs import tuning
from rulebandit.logs.estimation.space import ActionSpace
from rulebandit.logs.reading.cuts import cuts_of
from rulebandit.tables.table import Table


def stabilised_weights(space: ActionSpace, propensities: Floats) -> Floats | None:
    """For the log's sample, or None where no weights are needed. An infinite propensity, which was
    trimmed, counts as 1."""
    rows = space.log.sample
    logs, actions = np.log(np.minimum(propensities, 1) / space.even_chances(rows)), rows.actions
    logs -= (np.bincount(actions, logs) / np.maximum(np.bincount(actions), 1))[actions]
    if logs.std() < tuning.EVEN_WEIGHTS:
        return None
    unexplained = _residuals(space, logs)
    if unexplained.std() < tuning.EVEN_WEIGHTS:
        return None
    taken = space.taken(rows, space.log.features)
    if not _differs_from_zero(taken, actions, unexplained * _residuals(space, rows.rewards)):
        return None
    weights = np.exp(-unexplained)
    return np.asarray(np.minimum(weights, weights.mean() * np.sqrt(len(weights))))


def _residuals(space: ActionSpace, values: Floats) -> Floats:
    """What the context and the action leave unexplained."""
    rows, features, step = space.log.sample, space.log.features, tuning.WEIGHTING_ROWS
    some = np.random.default_rng(space.log.seed).permutation(len(values))[:step]
    model = space.study(rows.take(some), features, values[some])
    pieces = map(rows.take, np.array_split(np.arange(len(values)), 1 + len(values) // step))
    fits = [space.logged(part).mean(space.expected(model, part, features)) for part in pieces]
    return np.asarray(values - np.concatenate(fits))


def _differs_from_zero(contexts: Table, actions: Ints, products: Floats) -> bool:
    count = actions.max() + 1

    def scores(bins: Bytes, members: Flags) -> Floats:
        cells, size = bins.astype(np.intp) * count + actions, members.shape[1] * count
        sums, squares = (
            members @ np.bincount(cells, amounts, size).reshape(-1, count)
            for amounts in (products, products**2)
        )
        return np.asarray(np.abs(sums) / np.sqrt(np.where(squares, squares, 1)))

    overall = scores(np.zeros(len(actions), np.uint8), np.ones((1, 1), np.bool_))
    within = np.vstack([overall, *(scores(cut.bins, cut.members) for cut in cuts_of(contexts))])
    tail = tuning.NEEDLESS_WEIGHTING / 2
    return any(z.max() > -ndtri(tail / z.size) for z in (overall, within))
