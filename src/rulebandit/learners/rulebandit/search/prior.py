"""How much evidence a term needs: the log odds that it belongs in the model, before the data.

    log odds = log P(scope and action) + log(1.5 + terms of its length) - cost
    cost     = discount * (sum over its L literals of (choice cost - log P(column)) - log L!)
               + their idle costs

With one literal there is no discount and no idle cost. It is a multiplicity correction in the
spirit of Scott and Berger (2010): long terms are many, so each is unlikely. The form is our own.
The probabilities and counts are those of the current model, weighted by inclusion, plus
pseudo-counts, so the columns, lengths and scopes in use are likely to be used again.
"""

import math
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Ints
from rulebandit.core.jit import entry, kernel, routine
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.model.action_coding import SCOPES, versus_code
from rulebandit.learners.rulebandit.search.pool import Pool
from rulebandit.learners.rulebandit.search.splits import NONE, Splits, length_of


class Prior(NamedTuple):
    column_uses: Floats  # (columns,)
    total_uses: float
    length_counts: Floats  # (lengths,)
    scope_log_odds: Floats  # (scopes,) each with one given action
    discount: float
    split_costs: Floats  # (splits,) roughly what one more literal takes off a term's log odds
    precision: float  # of a weight: the slab's, and the L2 penalty in a split's gain
    versus_code: float


def fit_prior(
    splits: Splits, pool: Pool, actions: int, shared: float, precision: float, discount: float
) -> Prior:
    """`shared` scales the odds of SHARED terms. The `discount` fades as the model grows."""
    columns, lengths = len(splits.starts) - 1, pool.lengths
    inclusion = pool.inclusion * (lengths > 0)
    used_columns = splits.columns[pool.terms[pool.terms != NONE] >> 1]
    used = np.bincount(used_columns, inclusion.repeat(lengths), columns)
    uses = used + config.PRIOR_COLUMN_USES / columns
    total = float(used.sum()) + config.PRIOR_COLUMN_USES
    scopes = np.bincount(pool.scopes, inclusion, len(SCOPES)) + config.PRIOR_TERMS_PER_SCOPE
    scopes *= (1, 1, shared)
    # With one action the scopes are all alike, and SHARED stands for them.
    chances = scopes / scopes.sum() if actions > 1 else np.array([1e-12, 1e-12, shared])
    variants = actions, actions if actions > 2 else 1, 1  # of each scope
    discount = 1 - (1 - discount) / (1 + (float(inclusion.sum()) / config.DISCOUNT_FADES_AT) ** 2)
    return Prior(
        column_uses=uses.astype(np.float64),
        total_uses=total,
        length_counts=np.bincount(lengths, inclusion, config.MAX_TERM_LENGTH + 1).astype(float),
        scope_log_odds=np.log(chances / variants),
        discount=discount,
        split_costs=discount * (splits.choice_costs - np.log(uses / total)[splits.columns]),
        precision=precision,
        versus_code=versus_code(actions),
    )


def prior_log_odds(prior: Prior, splits: Splits, pool: Pool) -> Floats:
    log_odds = prior.scope_log_odds[pool.scopes]
    _add_log_odds(prior, splits, pool, log_odds)
    return np.minimum(log_odds, config.MAX_LOG_ODDS)


@entry
def _add_log_odds(prior: Prior, splits: Splits, pool: Pool, log_odds: Floats) -> None:
    for j in range(log_odds.size):
        log_odds[j] += term_log_odds(prior, splits, pool.terms[j], pool.inclusion[j])


@routine
def term_log_odds(prior: Prior, splits: Splits, term: Ints, inclusion: float) -> float:
    """But for its scope. A term that is in the model does not count in its own favour."""
    length, least = length_of(term), config.PRIOR_COLUMN_USES / prior.column_uses.size
    cost = idle_cost = 0.0
    for place in range(length):
        idle_cost += splits.idle_costs[term[place]]
        split = term[place] >> 1
        uses = max(prior.column_uses[splits.columns[split]] - inclusion, least)
        cost += splits.choice_costs[split] - math.log(uses / prior.total_uses * (place + 1))
    peers = config.PRIOR_TERMS_PER_LENGTH + max(prior.length_counts[length] - inclusion, 0.0)
    cost = cost * prior.discount + idle_cost if length > 1 else cost
    return rounded(math.log(peers) - cost)


@kernel
def rounded(log_odds: float) -> float:
    """Equal odds must compare equal, in whatever order their sums were taken."""
    return float(np.floor(log_odds * 65536.0 + 0.3) / 65536.0)
