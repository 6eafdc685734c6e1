"""How much evidence a term needs: the log odds that it belongs in the model, before the data.

Long terms are many, so each is unlikely; but the columns, lengths and kinds that the model already
uses are likely to be used again.
"""

import math
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Ints
from rulebandit.core.jit import entry, kernel, routine
from rulebandit.learners.rulebandit.pool import Pool
from rulebandit.learners.rulebandit.splits import MAX_LENGTH, Splits, length_of

_MADE_UP_USES = 18.0  # of all columns together
_MADE_UP_TERMS = 1.5  # of each length
_MOST_ODDS = -2.0  # more, and terms that explain nothing would fill the model


class Prior(NamedTuple):
    columns: Floats  # uses of each column
    uses: float  # of all columns
    lengths: Floats  # terms of each length
    kinds: Floats  # the log probability of each kind, with one given action
    discount: float  # multiplies the cost of a term with several conditions
    split_costs: Floats  # roughly what one more condition takes off a term's log odds
    ridge: float  # a weight's precision
    rest: float  # a VERSUS term's pull on each other action


def prior_of(
    splits: Splits, pool: Pool, actions: int, shared: float, ridge: float, discount: float
) -> Prior:
    """`shared` scales the odds of SHARED terms. The `discount` fades as the model grows."""
    real, count = pool.literals >= 0, len(splits.starts) - 1
    beliefs, lengths = pool.beliefs * real[:, 0], real.sum(1)
    used = np.bincount(splits.columns[pool.literals[real] >> 1], beliefs.repeat(lengths), count)
    columns, uses = used + _MADE_UP_USES / count, float(used.sum()) + _MADE_UP_USES
    kinds = (np.bincount(pool.kinds, beliefs, 3) + 0.5) * (1, 1, shared)
    discount = 1 - (1 - discount) / (1 + (float(beliefs.sum()) / 45) ** 2)
    return Prior(
        columns=columns.astype(np.float64),
        uses=uses,
        lengths=np.bincount(lengths, beliefs, MAX_LENGTH + 1).astype(np.float64),
        kinds=np.log(kinds / kinds.sum() / (actions, actions if actions > 2 else 1, 1)),
        discount=discount,
        split_costs=discount * (splits.rarity - np.log(columns / uses)[splits.columns]),
        ridge=ridge,
        rest=1 / max(actions - 1, 1),
    )


def log_odds(prior: Prior, splits: Splits, pool: Pool) -> Floats:
    odds = prior.kinds[pool.kinds]
    _add_odds(prior, splits, pool, odds)
    return np.minimum(odds, _MOST_ODDS)


@entry
def _add_odds(prior: Prior, splits: Splits, pool: Pool, odds: Floats) -> None:
    for j in range(odds.size):
        odds[j] += term_odds(prior, splits, pool.literals[j], pool.beliefs[j])


@routine
def term_odds(prior: Prior, splits: Splits, term: Ints, belief: float) -> float:
    """For any kind. A term that is believed in already does not count in its own favour."""
    length, cost, least = length_of(term), 0.0, _MADE_UP_USES / prior.columns.size
    idleness = 0.0
    for place in range(length):
        idleness += splits.idleness[term[place]]
        split = term[place] >> 1
        uses = max(prior.columns[splits.columns[split]] - belief, least)
        cost += splits.rarity[split] - math.log(uses / prior.uses * (place + 1))
    peers = _MADE_UP_TERMS + max(prior.lengths[length] - belief, 0.0)
    # A condition that nearly always holds would otherwise ride along on any true term.
    cost = cost * prior.discount + idleness if length > 1 else cost
    return rounded(math.log(peers) - cost)


@kernel
def rounded(odds: float) -> float:
    """Equal odds must compare equal, in whatever order their sums were taken."""
    return float(np.floor(odds * 65536.0 + 0.3) / 65536.0)
