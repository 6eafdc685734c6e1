"""Generate: find terms that would explain what the model still gets wrong."""

from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Ints
from rulebandit.core.jit import entry, kernel, routine
from rulebandit.core.rng import Rng, below, choose, uniform
from rulebandit.learners.rulebandit.pool import SHARED, Pool, blank_pool, joined
from rulebandit.learners.rulebandit.prior import Prior, term_odds
from rulebandit.learners.rulebandit.refine import Refinements, new_refinements, refine
from rulebandit.learners.rulebandit.sheet import Sheet
from rulebandit.learners.rulebandit.splits import (
    MAX_LENGTH,
    Splits,
    copy_term,
    drop,
    extend,
    length_of,
)

# For an effort of 1.
_ROOTS, _PARENTS, _CHILDREN, _VARIANTS = 14, 68, 40, 32
_DEPTH = 3


class _Hunt(NamedTuple):
    sheet: Sheet
    splits: Splits
    prior: Prior
    found: Pool  # the best children so far; `beliefs` holds their estimated log odds
    scratch: Refinements
    terms: Ints  # (2, MAX_LENGTH) a parent and a child
    rng: Rng


def propose(
    sheet: Sheet, splits: Splits, pool: Pool, prior: Prior, effort: float, rng: Rng
) -> Pool:
    """New candidates: refinements of many parents, and variants of those and of the model."""
    model = pool.take(np.flatnonzero(pool.sampled)[1:])
    breadth = effort**0.5
    found, variants = blank_pool(int(_CHILDREN * breadth)), blank_pool(int(_VARIANTS * breadth))
    found.beliefs[:] = -1e8
    terms = np.empty((2, MAX_LENGTH), np.int64)
    hunt = _Hunt(sheet, splits, prior, found, new_refinements(len(splits.columns)), terms, rng)
    parents = min(int(_PARENTS * effort), 3 * len(model.kinds))
    _hunt(hunt, model.literals, np.exp(-prior.split_costs), int(_ROOTS * effort), parents)
    half = len(variants.kinds) // 2
    for source, part in ((found, slice(half)), (model, slice(half, None))):
        _vary(splits, source, len(sheet.starts) - 1, variants.take(part), rng)
    found.beliefs[:] = 0
    return joined(found, variants)


@entry
def _hunt(hunt: _Hunt, model: Ints, chances: Floats, roots: int, parents: int) -> None:
    """Parents are the empty term, random conditions, and the model's terms: whole, cut short or
    turned round. The search goes on down through the best child while that promises."""
    parent, rng, first = hunt.terms[0], hunt.rng, below(hunt.rng, len(model))
    for turn in range(1 + roots + parents):
        for place in range(MAX_LENGTH):
            parent[place] = -1 if turn <= roots else model[(first + turn) % len(model), place]
        length = length_of(parent)
        if turn > roots:
            if uniform(rng) < 0.25:
                parent[below(rng, length)] ^= 1
            if uniform(rng) < 0.65 or length == MAX_LENGTH:
                drop(parent, below(rng, length))
        elif turn:
            parent[0] = 2 * choose(rng, chances)[0] + below(rng, 2)
        for _ in range(_DEPTH):
            split, merit = _breed(hunt, 6 if parent[0] < 0 else 3)
            if merit < 0.0 or length_of(parent) >= MAX_LENGTH - 1:
                break
            extend(hunt.splits, parent, 2 * split + below(rng, 2))


@kernel
def _breed(hunt: _Hunt, wanted: int) -> tuple[int, float]:
    """Offer both sides of the parent's best splits, one split a column; return the very best."""
    parent, child, splits, scratch = hunt.terms[0], hunt.terms[1], hunt.splits, hunt.scratch
    refine(hunt.sheet, splits, hunt.prior, parent, scratch)
    odds, merits, best = term_odds(hunt.prior, splits, parent, 0.0), scratch.merits, (0, -1e9)
    for rank in range(wanted):
        split = _argmax(merits, 1.0)
        merit, kind, column = merits[split] + odds, scratch.kinds[split], splits.columns[split]
        action = 0 if kind == SHARED else int(scratch.actions[split])
        if rank == 0:
            best = split, merits[split]
        for side in range(2):
            copy_term(parent, child)
            extend(splits, child, 2 * split + side)
            _offer(hunt.found, child, action, kind, merit)
        for other in range(splits.starts[column], splits.starts[column + 1]):
            merits[other] = -1e9
    return best


@routine
def _offer(found: Pool, term: Ints, action: int, kind: int, merit: float) -> None:
    """Put a term in the place of the worst, if it is better and not there already."""
    worst = _argmax(found.beliefs, -1.0)
    if merit <= found.beliefs[worst]:
        return
    for j in range(found.kinds.size):
        same = found.beliefs[j] == merit
        for place in range(MAX_LENGTH if same else 0):
            same &= found.literals[j, place] == term[place]
        if same:
            return
    copy_term(term, found.literals[worst])
    found.actions[worst], found.kinds[worst], found.beliefs[worst] = action, kind, merit


@entry
def _vary(splits: Splits, source: Pool, actions: int, out: Pool, rng: Rng) -> None:
    """Terms of another kind, with a nearby threshold or category, or with a condition dropped.
    Residuals say little of these, since they overlap the term that they would replace."""
    for j in range(out.kinds.size if source.kinds.size else 0):
        picked, term, chance = below(rng, source.kinds.size), out.literals[j], uniform(rng)
        copy_term(source.literals[picked], term)
        action, kind = source.actions[picked], source.kinds[picked]
        place = below(rng, length_of(term))
        old = term[place] >> 1
        new = old + (1 + below(rng, 1 + below(rng, 4))) * (2 * below(rng, 2) - 1)
        near = 0 <= new < splits.columns.size and splits.columns[new] == splits.columns[old]
        if chance < 0.25:
            action = below(rng, actions) if kind == SHARED else action
            kind = (kind + 1 + below(rng, 2)) % 3
        elif chance < 0.8 and old >= 0 and near and splits.ordered[old] and splits.ordered[new]:
            term[place] += 2 * (new - old)
        elif chance < 0.65 and old >= 0 and near and not splits.ordered[old]:
            for other in range(MAX_LENGTH - 1, -1, -1):
                if term[other] >= 0 and splits.columns[term[other] >> 1] == splits.columns[old]:
                    drop(term, other)
            extend(splits, term, 2 * new + below(rng, 2))
        else:
            drop(term, place)
        out.actions[j], out.kinds[j] = 0 if kind == SHARED else action, kind


@routine
def _argmax(values: Floats, sign: float) -> int:
    at, top = 0, -np.inf
    for i in range(values.size):
        if sign * values[i] > top:
            at, top = i, sign * values[i]
    return at
