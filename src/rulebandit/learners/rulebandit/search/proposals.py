"""Proposes terms that would explain what the model still gets wrong.

*Children* come from a randomised greedy search. A parent is the empty term, a random literal, or
a term of the model: whole, cut short, or with a literal flipped. Its best splits by `split_gain`
each give two children, and the search goes on down through one of the very best while that has
merit. *Variants* are small random changes to children and to the model's terms. Residuals say
little of those, since they overlap the term that they would replace.

All of this is our own heuristic. It only decides which terms `spike_slab` gets to weigh.
"""

from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Ints
from rulebandit.core.jit import entry, kernel, routine
from rulebandit.core.rng import Rng, below, choose, uniform
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.model.action_coding import SCOPES, SHARED
from rulebandit.learners.rulebandit.search.bitsets import Bitsets
from rulebandit.learners.rulebandit.search.pool import Pool, blank_pool, joined
from rulebandit.learners.rulebandit.search.prior import Prior, term_log_odds
from rulebandit.learners.rulebandit.search.split_gain import (
    NO_MERIT,
    SplitGains,
    find_split_gains,
    new_split_gains,
)
from rulebandit.learners.rulebandit.search.splits import (
    NONE,
    Splits,
    copy_term,
    drop,
    extend,
    length_of,
)

_LENGTH, _SCOPES = config.MAX_TERM_LENGTH, len(SCOPES)


class _Growth(NamedTuple):
    bitsets: Bitsets
    splits: Splits
    prior: Prior
    children: Pool  # the best so far
    merits: Floats  # (children,) their estimated log odds
    gains: SplitGains
    parent: Ints
    child: Ints
    rng: Rng


def propose(
    bitsets: Bitsets, splits: Splits, pool: Pool, prior: Prior, effort: float, rng: Rng
) -> Pool:
    model = pool.take(np.flatnonzero(pool.sampled)[1:])
    children = blank_pool(int(config.CHILDREN * effort**0.5))
    merits = np.full(children.size, NO_MERIT / 10)  # so that a split with none takes no place
    gains, (parent, child) = new_split_gains(len(splits.columns)), blank_pool(2).terms
    growth = _Growth(bitsets, splits, prior, children, merits, gains, parent, child, rng)
    random_parents = int(config.RANDOM_PARENTS * effort)
    model_parents = min(int(config.MODEL_PARENTS * effort), config.PARENTS_PER_TERM * model.size)
    _grow(growth, model.terms, np.exp(-prior.split_costs), random_parents, model_parents)

    variants = blank_pool(int(config.VARIANTS * effort**0.5))
    half = variants.size // 2
    for source, part in ((children, slice(half)), (model, slice(half, None))):
        _vary(splits, source, bitsets.actions, variants.take(part), rng)
    return joined(children, variants)


@entry
def _grow(
    growth: _Growth, model: Ints, chances: Floats, random_parents: int, model_parents: int
) -> None:
    parent, rng = growth.parent, growth.rng
    first = below(rng, len(model))
    for turn in range(1 + random_parents + model_parents):
        from_model = turn > random_parents
        for place in range(_LENGTH):
            parent[place] = model[(first + turn) % len(model), place] if from_model else NONE
        if from_model:
            length = length_of(parent)
            if uniform(rng) < config.FLIP_CHANCE:
                parent[below(rng, length)] ^= 1
            if uniform(rng) < config.DROP_CHANCE or length == _LENGTH:
                drop(parent, below(rng, length))
        elif turn:
            parent[0] = 2 * choose(rng, chances)[0] + below(rng, 2)
        for _ in range(config.DEPTH):
            wanted = config.SPLITS_OF_ROOT if parent[0] == NONE else config.SPLITS_OF_PARENT
            split, merit = _add_children(growth, parent, wanted)
            if merit < 0.0 or length_of(parent) >= _LENGTH - 1:
                break
            extend(growth.splits, parent, 2 * split + below(rng, 2))


@kernel
def _add_children(growth: _Growth, parent: Ints, wanted: int) -> tuple[int, float]:
    """Controls both sides of the parent's best splits, one split a column; return the very best."""
    child, splits, gains = growth.child, growth.splits, growth.gains
    find_split_gains(growth.bitsets, splits, growth.prior, parent, gains)
    log_odds, best = term_log_odds(growth.prior, splits, parent, 0.0), (0, NO_MERIT)
    for rank in range(wanted):
        split = _argmax(gains.merits, 1.0)
        merit, scope, column = gains.merits[split], gains.scopes[split], splits.columns[split]
        action = 0 if scope == SHARED else int(gains.actions[split])
        if rank == 0:
            best = split, merit
        for side in range(2):
            copy_term(parent, child)
            extend(splits, child, 2 * split + side)
            _offer(growth.children, growth.merits, child, action, scope, merit + log_odds)
        for other in range(splits.starts[column], splits.starts[column + 1]):
            gains.merits[other] = NO_MERIT
    return best


@routine
def _offer(pool: Pool, merits: Floats, term: Ints, action: int, scope: int, merit: float) -> None:
    """Put a term in the place of the worst, if it is better and not there already."""
    worst = _argmax(merits, -1.0)
    if merit <= merits[worst]:
        return
    for j in range(merits.size):
        same = merits[j] == merit
        for place in range(_LENGTH if same else 0):
            same &= pool.terms[j, place] == term[place]
        if same:
            return
    copy_term(term, pool.terms[worst])
    pool.actions[worst], pool.scopes[worst], merits[worst] = action, scope, merit


@entry
def _vary(splits: Splits, source: Pool, actions: int, out: Pool, rng: Rng) -> None:
    """Terms of another scope, with a nearby threshold or category, or with a literal dropped."""
    for j in range(out.scopes.size if source.scopes.size else 0):
        picked, term, chance = below(rng, source.scopes.size), out.terms[j], uniform(rng)
        copy_term(source.terms[picked], term)
        action, scope = source.actions[picked], source.scopes[picked]
        place = below(rng, length_of(term))
        old = term[place] >> 1
        distance = 1 + below(rng, 1 + below(rng, config.MAX_SHIFT))
        new = old + distance * (2 * below(rng, 2) - 1)
        near = old >= 0 and 0 <= new < splits.columns.size
        near = near and splits.columns[new] == splits.columns[old]
        if chance < config.RESCOPE_BELOW:
            action = below(rng, actions) if scope == SHARED else action
            scope = (scope + 1 + below(rng, _SCOPES - 1)) % _SCOPES
        elif chance < config.SHIFT_BELOW and near and splits.ordered[old] and splits.ordered[new]:
            term[place] += 2 * (new - old)
        elif chance < config.RECATEGORISE_BELOW and near and not splits.ordered[old]:
            for other in range(_LENGTH - 1, -1, -1):
                if term[other] >= 0 and splits.columns[term[other] >> 1] == splits.columns[old]:
                    drop(term, other)
            extend(splits, term, 2 * new + below(rng, 2))
        else:
            drop(term, place)
        out.actions[j], out.scopes[j] = 0 if scope == SHARED else action, scope


@routine
def _argmax(values: Floats, sign: float) -> int:
    at, top = 0, -np.inf
    for i in range(values.size):
        if sign * values[i] > top:
            at, top = i, sign * values[i]
    return at
