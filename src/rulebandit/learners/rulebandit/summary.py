"""The model as a policy: a short rule list, distilled from its expectations on remembered rows.
It keeps out of the places where an action is not on offer, which `bans` finds.

A condition must add at least a *price* to the mean reward. It is a part of that mean's standard
error, by a heuristic of our own:

    price = max(0.12 sqrt(sum of squared forecast errors), 0.35 sqrt(sum of squared residuals)) / n

The second sum is over rows learned online, which say little of the actions that were not taken.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.bans import find_bans
from rulebandit.learners.rulebandit.fit import Fit
from rulebandit.learners.rulebandit.model.link import Link
from rulebandit.learners.rulebandit.offers import Offers
from rulebandit.learners.rulebandit.replay_buffer import Rows
from rulebandit.learners.rulebandit.state import expected_rewards
from rulebandit.rules.policy import Policy
from rulebandit.rules.rule_list import distil
from rulebandit.tables.schema import Schema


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
    likeliest = np.argsort(-fit.search.pool.inclusion, kind="stable")
    seeds = [state.rules.term(j) for j in likeliest if j]
    price = _price(rows, link)
    return distil(
        schema, actions, contexts, values, seeds, price=price, max_rules=max_rules, bans=bans
    )


def _price(rows: Rows, link: Link) -> float:
    errors = rows.errors(link, rows.forecasts) * rows.weights
    residuals = (rows.errors(link, rows.fits) * rows.weights)[rows.fits != rows.forecasts]
    most = max(
        config.PRICE_OF_ERRORS * float(np.sum(errors**2)) ** 0.5,
        config.PRICE_OF_NOISE * float(np.sum(residuals**2)) ** 0.5,
    )
    return float(link.span * most / (rows.weights.sum() or 1))
