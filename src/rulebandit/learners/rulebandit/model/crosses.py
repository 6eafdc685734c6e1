"""The linear expert's inputs for a pair: the context's features times the candidate's.

    f = sum over inputs (i, j) of  w_ij u_i v_j

u and v both start with a constant, so the inputs include each side's own features, as in a bilinear
model (Chu and Park 2009). v also has the square of each number, so that an ordered attribute such
as a price can have its best value in the middle, and at another place in each context.

For one context the model is linear in v alone, with the covariance

    C_jl = sum over i and k of  u_i u_k S_(ij),(kl)

so each candidate's variance v'Cv costs the square of v's length, and not of the inputs'.
"""

from typing import Annotated, NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Ints, Singles
from rulebandit.core.jit import kernel, routine
from rulebandit.core.shapes import Shape
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.model.features import Features
from rulebandit.tables.pairs import Attribute, id_slots, slots_of
from rulebandit.tables.schema import Field

_OWN, _SQUARE, _ID, _RELATION, _CONTEXT, _CROSSED = range(6)


class Crosses(NamedTuple):
    """There are none if the actions are listed: the inputs are then the features themselves."""

    # The two features whose product is each v_j.
    factors: Annotated[Ints, Shape("attributes, 2", "features + 1")] = np.zeros((0, 2), np.int64)
    # For each input, the feature that is u_i, and j.
    contexts: Annotated[Ints, Shape("crosses", below="features + 1")] = np.zeros(0, np.int64)
    attributes: Annotated[Ints, Shape("crosses", below="attributes")] = np.zeros(0, np.int64)


NO_CROSSES = Crosses()


def fit_crosses(fields: list[Field], features: Features, relevance: Floats) -> tuple[Crosses, Ints]:
    """The most useful inputs, given each slot's `relevance`, and three ways to group them so that
    slopes may share a variance: by kind, by the context's slot, and by the candidate's."""
    slots, variances = np.concatenate([[-1], features.slots]), features.variances
    in_context = np.isin(slots, slots_of(fields, Field))
    roles = np.where(np.isin(slots, slots_of(fields, Attribute)), _OWN, _RELATION)
    roles[np.isin(slots, id_slots(fields))] = _ID
    own = np.flatnonzero(~in_context)
    numbers = [f for f in own[1:] if features.factors[f - 1] and fields[slots[f]].kind != "boolean"]
    first = np.concatenate([own, numbers]).astype(np.int64)
    second = np.where(np.arange(len(first)) < len(own), 0, first)
    kinds = np.where(second > 0, _SQUARE, roles[first])
    kinds[0] = _CONTEXT

    worth = np.concatenate([[0], relevance[slots[1:]] * variances[1:]])
    left = np.concatenate([[0], np.flatnonzero(in_context)])
    i, j = (grid.ravel() for grid in np.meshgrid(left, np.arange(len(first)), indexing="ij"))
    crossed = (i > 0) & (j > 0)
    merits = worth[i] * worth[first[j]] * np.where(second[j] > 0, config.SQUARE_WORTH, 1)
    merits[kinds[j] == _RELATION] = 0
    merits[~crossed] = np.inf
    kept = np.argsort(-merits, kind="stable")[: max(config.MAX_INPUTS, np.sum(~crossed))]
    kept = np.sort(kept[merits[kept] > 0])
    i, j = i[kept], j[kept]
    groups = np.stack([kinds[j] + _CROSSED * crossed[kept], 1 + slots[i], 1 + slots[first[j]]])
    return Crosses(np.stack([first, second], 1), i, j), groups


def crossed(crosses: Crosses, values: Singles) -> Singles:
    """The inputs of many rows, from their features."""
    first, second = crosses.factors[crosses.attributes].T
    return np.asarray(values[:, crosses.contexts] * values[:, first] * values[:, second])


def by_feature(crosses: Crosses, squares: Floats, variances: Floats) -> Floats:
    """The mean square of each feature's slope, given those of the inputs that it is a factor of."""
    factors = np.column_stack([crosses.contexts, crosses.factors[crosses.attributes]])
    each = np.where(factors > 0, variances[factors], 1.0)
    totals = np.bincount(factors.ravel(), (squares * each.prod(1)).repeat(3), len(variances))
    return np.asarray(totals / (variances + 1e-9))


@kernel
def cross(crosses: Crosses, values: Singles, attributes: Singles, inputs: Singles) -> None:
    """From one row's features, fill in its v and its inputs."""
    for j in range(len(crosses.factors)):
        attributes[j] = values[crosses.factors[j, 0]] * values[crosses.factors[j, 1]]
    for f in range(crosses.contexts.size):
        u, v = np.uint64(crosses.contexts[f]), np.uint64(crosses.attributes[f])
        inputs[f] = values[u] * attributes[v]


@routine
def project(
    crosses: Crosses, covariance: Singles, values: Singles, halfway: Singles, out: Singles
) -> None:
    """Put C in `out`, for the context of a row with these features."""
    for j in range(len(out)):
        for g in range(halfway.shape[1]):
            halfway[j, g] = 0.0
        for k in range(len(out)):
            out[j, k] = 0.0
    for f in range(crosses.contexts.size):
        u, row, sums = values[crosses.contexts[f]], covariance[f], halfway[crosses.attributes[f]]
        if u != 0.0:
            for g in range(sums.size):
                sums[g] += u * row[g]
    for g in range(crosses.contexts.size):
        u, sums = values[crosses.contexts[g]], out[crosses.attributes[g]]
        if u != 0.0:
            for j in range(sums.size):
                sums[j] += u * halfway[j, g]
