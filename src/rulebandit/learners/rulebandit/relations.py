"""Finds the relations between a candidate and its context that are worth a slot of their own.

Any attribute may be compared with any column of its type: for equality, and if they are ordered by
<= and <. There are too many to keep, so before each search they are screened by a score test (Rao
1948) on the rules' residuals. With r the relation, g the gradients and h the curvatures:

    z = sum of (r - mean r) g / sqrt(sum of (r - mean r)^2 h)

One gets a slot if z^2 > 2 log(the number tested), which chance seldom reaches. Whether it then
earns a term is for the search to say. Once the slots are full, it takes one that no term uses.
"""

import math
from collections.abc import Iterator

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.core.jit import entry
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.fit import Fit
from rulebandit.learners.rulebandit.model.link import scaled
from rulebandit.learners.rulebandit.search.term_search import rebinned
from rulebandit.tables.candidates import PREFIX
from rulebandit.tables.joining import AT_MOST, EQUAL, SIGNS, UNDER, related
from rulebandit.tables.pairs import Attribute, PairSchema, Relation, slots_of
from rulebandit.tables.schema import Field


def with_relations(fit: Fit, schema: PairSchema) -> tuple[Fit, PairSchema]:
    """With a slot for the most promising relations that have none. Changes neither argument."""
    fields, used = [*schema.fields], set(fit.state.rules.literals["slot"].tolist())
    held = slots_of(fields, Relation)
    free = [*range(len(fields), len(fields) + config.MAX_RELATIONS - len(held))]
    idle = sorted(set(held) - used - set(fit.state.experts.features.slots.tolist()))
    free += np.roll(idle, fit.state.buffer.steps).astype(int).tolist()
    for slot, relation in zip(free[: config.NEW_RELATIONS], _promising(fit, schema), strict=False):
        fields[slot : slot + 1] = [relation]
    if [field.name for field in fields] == [*schema.slots]:
        return fit, schema
    schema, buffer = PairSchema(fields), fit.state.buffer
    buffer = buffer.with_room(buffer.room.size - int(buffer.filled[0]), len(fields))
    schema.relate(buffer.rows.contexts)
    binned = len(fit.search.bins)
    search = rebinned(fit.search, fields, buffer)
    search = search._replace(bins=search.bins[:binned])  # or no row would count as fresh
    return fit._replace(search=search).with_state(buffer=buffer).ready(), schema


def _promising(fit: Fit, schema: PairSchema) -> Iterator[Relation]:
    """The best first, and one at most for each attribute."""
    fields, link, buffer = schema.fields, fit.state.link, fit.state.buffer
    rows = buffer.rows.take(slice(-config.RELATION_ROWS, None))
    sides = slots_of(fields, Attribute), slots_of(fields, Field)
    kinds = np.array([field.kind for field in fields])
    own, other = np.nonzero(kinds[sides[0], None] == kinds[sides[1]])
    if not (len(own) and rows.size >= config.MIN_RELATION_ROWS and np.ptp(rows.rewards)):
        return
    cells = np.stack([schema.comparable(s, rows.contexts[:, s]) for s in range(len(fields))])
    couples = np.stack([np.take(sides[0], own), np.take(sides[1], other)], 1)
    couples = couples[_on_one_scale(cells, couples) | (kinds[couples[:, 0]] == "text")]
    most = max(config.RELATION_CELLS // rows.size, 1)
    couples = np.roll(couples, -buffer.steps * most, 0)[:most]  # the others get their turn later
    p = scaled(link, rows.fits)
    gradients = rows.weights * (scaled(link, rows.rewards) - p)
    curvatures = rows.weights * np.maximum(p * (1 - p), link.min_curvature) * link.dispersion
    squares = np.zeros((len(couples), len(SIGNS)))
    _score_tests(cells, np.ascontiguousarray(couples), gradients, curvatures, squares)
    squares[np.isin(kinds[couples[:, 0]], ["text", "boolean"]), AT_MOST:] = 0
    tested = int(squares.any(1).sum())
    bar = 2 * math.log(max(tested, 1)) + config.RELATION_MARGIN
    seen = set()
    for at in np.argsort(-squares, None, kind="stable")[: np.count_nonzero(squares > bar)]:
        (attribute, column), sign = couples[at // len(SIGNS)], SIGNS[at % len(SIGNS)]
        new = Relation.of(fields[attribute].name.removeprefix(PREFIX), sign, fields[column].name)
        if attribute not in seen and new.name not in schema.slots:
            seen.add(attribute)
            yield new


def _on_one_scale(cells: Floats, couples: Ints) -> Flags:
    """Whether the middles of two columns overlap, and neither is far the narrower. Otherwise their
    comparison says little more than a threshold on one of them."""
    ordered = np.sort(cells[:, :: 1 + cells.shape[1] // config.COVERAGE_SAMPLE_ROWS])
    last = np.count_nonzero(ordered == ordered, axis=1) - 1
    ranks = np.rint(np.outer(last, [config.SCALE_TAIL, 1 - config.SCALE_TAIL])).astype(np.intp)
    low, high = np.take_along_axis(ordered, ranks, 1).T[:, couples]
    common = high.min(1) - low.max(1)
    return np.asarray(common > config.SCALE_OVERLAP * (high - low).max(1))


@entry
def _score_tests(
    cells: Floats, couples: Ints, gradients: Floats, curvatures: Floats, squares: Floats
) -> None:
    """z^2 for each couple of slots and each sign. It stays 0 for a relation that seldom holds or
    seldom fails, and for `<` where that is the same as `<=`."""
    for c in range(len(couples)):
        own, other, at_most = cells[couples[c, 0]], cells[couples[c, 1]], -1.0
        for sign in (EQUAL, AT_MOST, UNDER):
            count = g = h = all_g = all_h = 0.0
            for i in range(own.size):
                holds = 1.0 * related(own[i], sign, other[i])
                count, g, h = count + holds, g + holds * gradients[i], h + holds * curvatures[i]
                all_g, all_h = all_g + gradients[i], all_h + curvatures[i]
            if min(count, own.size - count) >= config.MIN_RELATED_ROWS and count != at_most:
                squares[c, sign] = (g - all_g * h / all_h) ** 2 / (h * (1.0 - h / all_h))
            at_most = count if sign == AT_MOST else -1.0
