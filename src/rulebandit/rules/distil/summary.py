"""Set up the search for a policy, and measure what it finds."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rulebandit.core.arrays import Floats, Ints
from rulebandit.core.errors import real, whole
from rulebandit.rules.coded import Term
from rulebandit.rules.distil.layout import Layout
from rulebandit.rules.distil.search import Search
from rulebandit.rules.policy import Policy
from rulebandit.rules.rule import Rule
from rulebandit.tables.schema import Schema

# Shares of the stake, which is what the model gains over the best fixed action.
CONDITION_SHARE = 0.002
LONG_LIST_SHARE = 0.0125  # what each rule past the first READABLE must add
READABLE = 20
MAX_RULES = 200

_MAX_ACTIONS = 64
_MAX_SEEDS = 200
_SEARCH_ROWS, _POLISH_ROWS = 4096, 24_576
_EFFORT = 200e6


def distil(
    schema: Schema, actions: Sequence[Any], rows: Floats, values: Floats, seeds: Sequence[Term],
    *, price: float = 0.0, max_rules: int | None = None,
) -> Policy:  # fmt: skip
    """The rule list with the most mean value, less a cost per condition.

    `values` holds a model's expected reward for each of the coded `rows` and each action. `seeds`
    are the model's terms, most believed first. A condition must add at least `price` to the mean
    value, and at least a small share of the stake.
    """
    price = real("price", price, 0)
    most = MAX_RULES if max_rules is None else min(whole("max_rules", max_rules), MAX_RULES)
    if not len(rows):
        return Policy([], actions[0])
    means, top = values.mean(axis=0), values.max(axis=1)
    default = int(means.argmax())
    stake = float((top - values[:, default]).mean())
    found: list[tuple[Any, int]] = []
    if most and stake > max(price, 1e-12 * np.abs(top).mean()):
        # Rounded to fractions of the stake, values are the same in whatever unit they came.
        share = max(round(price / stake * 2**20) / 2**20, CONDITION_SHARE)
        sample = np.random.default_rng(0).permutation(len(rows))[:_POLISH_ROWS]
        losses = np.round((values[sample] - top[sample, None]) / stake * 2**12) / 2**12
        charges = np.zeros(most)
        charges[READABLE:] = LONG_LIST_SHARE / share * (max_rules is None)
        found, default = _search(schema, rows[sample], losses / share, seeds, charges, default)
    found.append(((), default))
    fired = Policy.of(Rule(*line) for line in found).fired(schema.table(rows))
    earned = values[np.arange(len(rows)), np.array([action for _, action in found])[fired]]
    counts, sums = (np.bincount(fired, weights, len(found)).tolist() for weights in (None, earned))
    branches = (
        Rule(conditions, actions[action], count / len(rows), total / count if count else None)
        for (conditions, action), count, total in zip(found, counts, sums, strict=True)
    )
    return Policy.of(branches, float((top - earned).mean()))


def _search(
    schema: Schema, rows: Floats, values: Floats, seeds: Sequence[Term], charges: Floats, fixed: int
) -> tuple[list[tuple[Any, int]], int]:
    """Search on a few rows, then polish on all. Gives the rules, and the default."""
    few = slice(_SEARCH_ROWS)
    useful = _useful_actions(values[few], fixed)
    values = values.take(useful, axis=1)
    layout = Layout(schema.fields, rows[few], values[few].argmax(axis=1), seeds)
    if not layout.slots:
        return [], fixed
    starts = [layout.box(term) for term in seeds[:_MAX_SEEDS]]

    def search_on(count: int) -> Search:
        return Search(layout.board(rows[:count], values[:count] / count), charges, starts)

    draft = search_on(min(len(rows), _SEARCH_ROWS)).best(_EFFORT)
    if len(rows) > _SEARCH_ROWS:
        search = search_on(len(rows))
        draft = search.improved(search.adopted(draft), _EFFORT / 4)
    rules = [(layout.conditions(line.box), int(useful[line.action])) for line in draft.lines]
    return rules, int(useful[draft.default])


def _useful_actions(values: Floats, fixed: int) -> Ints:
    """The best fixed action, and those that could add most to it."""
    promise = np.maximum(values - values[:, [fixed]], 0).sum(axis=0)
    promise[fixed] = np.inf
    return np.sort(np.argsort(-promise, kind="stable")[:_MAX_ACTIONS])
