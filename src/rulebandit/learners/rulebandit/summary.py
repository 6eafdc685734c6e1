"""The model as a policy: a short rule list, distilled from its expectations on remembered rows.
It keeps out of the places where an action is not on offer, which `bans` finds. For candidates it is
a scorecard, distilled on a sample of the sets that were on offer.

A condition must add at least a *price* to the mean reward. It is a part of that mean's standard
error, by a heuristic of our own:

    price = max(0.12 sqrt(sum of squared forecast errors), 0.35 sqrt(sum of squared residuals)) / n

The second sum is over rows learned online, which say little of the actions that were not taken. For
a scorecard it is over all rows, since the best of many candidates gains from the least false term.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rulebandit.core.arrays import Flags, Floats
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.bans import find_bans
from rulebandit.learners.rulebandit.fit import Fit
from rulebandit.learners.rulebandit.model.link import Link
from rulebandit.learners.rulebandit.offers import Offers
from rulebandit.learners.rulebandit.replay_buffer import Rows
from rulebandit.learners.rulebandit.set_sample import SampledSets
from rulebandit.learners.rulebandit.state import expected_rewards
from rulebandit.rules.literals import Term
from rulebandit.rules.policy import Policy
from rulebandit.rules.rule_list import distil
from rulebandit.rules.scorecard import Scorecard
from rulebandit.rules.scorecard_search import distil_scorecard
from rulebandit.tables.joining import CodedSets
from rulebandit.tables.pairs import PairSchema
from rulebandit.tables.schema import OTHER, Schema


def summary(
    fit: Fit, offers: Offers, schema: Schema, actions: Sequence[Any], max_rules: int | None
) -> Policy:
    state, link, rows = fit.state, fit.state.link, fit.state.buffer.rows
    sample = rows.take(slice(0, None, 1 + rows.size // config.POLICY_ROWS))
    contexts = np.ascontiguousarray(sample.contexts[:, : len(schema.fields)])
    bans = find_bans(offers, rows, schema.fields)
    if bans and not sample.size:
        contexts = offers.contexts
    values = expected_rewards(state, contexts) - state.controls.costs
    seeds, price = _seeds(fit), _price(rows, link, rows.fits != rows.forecasts)
    return distil(
        schema, actions, contexts, values, seeds, price=price, max_rules=max_rules, bans=bans
    )


def scorecard(
    fit: Fit,
    sampled: SampledSets,
    schema: PairSchema,
    expect: Callable[[CodedSets], Floats],
    max_rules: int | None,
) -> Scorecard:
    """`expect` gives each pair's expected reward and its score."""
    rows = fit.state.buffer.rows
    sets = schema.split(sampled.contexts, sampled.starts)
    if sets.sizes.max(initial=0) < 2:
        sets = _made_up_sets(schema, rows)
    values, scores = np.ascontiguousarray(expect(sets).T)
    pairs, price = (
        schema.joined(sets),
        _price(rows, fit.state.link, rows.weights > 0) * fit.state.exposure.typical,
    )
    texts = [slot for slot, field in enumerate(schema.fields) if field.kind == "text"]
    pairs[:, texts] = np.maximum(pairs[:, texts], OTHER)  # digests are for matches alone
    return distil_scorecard(
        schema, pairs, sets.starts, values, scores, _seeds(fit), price=price, max_rules=max_rules
    )


def _made_up_sets(schema: PairSchema, rows: Rows) -> CodedSets:
    """Remembered contexts, each with some of the candidates that were chosen just after it."""
    size = min(config.MADE_UP_SET, rows.size)
    most = min(config.SAMPLED_PAIRS, config.SAMPLED_CELLS // len(schema.fields))
    order = np.sort(np.random.default_rng(0).permutation(rows.size)[: most // max(size, 1)])
    own = schema.split(rows.contexts[order], np.arange(len(order) + 1))
    firsts = np.minimum(np.arange(len(order)), len(order) - size)
    return own._replace(bounds=np.stack([firsts, firsts + size], 1))


def _seeds(fit: Fit) -> list[Term]:
    likeliest = np.argsort(-fit.search.pool.inclusion, kind="stable")
    return [fit.state.rules.term(j) for j in likeliest if j]


def _price(rows: Rows, link: Link, counted: Flags) -> float:
    errors = rows.errors(link, rows.forecasts) * rows.weights
    residuals = (rows.errors(link, rows.fits) * rows.weights)[counted]
    most = max(
        config.PRICE_OF_ERRORS * float(np.sum(errors**2)) ** 0.5,
        config.PRICE_OF_NOISE * float(np.sum(residuals**2)) ** 0.5,
    )
    return float(link.span * most / (rows.weights.sum() or 1))
