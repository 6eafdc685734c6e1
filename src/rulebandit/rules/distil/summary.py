"""Set up the search for a policy, and measure what it finds."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.core.errors import real, whole
from rulebandit.rules.distil.boxes import Board
from rulebandit.rules.distil.drafts import Draft, Line
from rulebandit.rules.distil.layout import Layout
from rulebandit.rules.distil.search import CAUTIOUS, Search
from rulebandit.rules.literals import Term
from rulebandit.rules.policy import Policy
from rulebandit.rules.rule import Rule
from rulebandit.tables.schema import Schema

# Costs are shares of the stake, which is what the model gains over the best fixed action.
_CONDITION_COST = 0.002
_FINISHING_COST = 0.0003  # near a perfect list, conditions become this cheap
_LONG_LIST_COST = 0.0125  # for each rule past the readable ones
_NEARLY_ALL = 0.1  # a formula that loses more is not what the model is
_READABLE = 20
_MAX_RULES = 200

_MAX_ACTIONS = 64
_MAX_SEEDS = 300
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
    max_rules = None if max_rules is None else whole("max_rules", max_rules)
    if not len(rows):
        return Policy([], actions[0])
    values = np.asarray(values, np.float64)
    top, fixed = values.max(axis=1), int(values.mean(axis=0).argmax())
    stake = float((top - values[:, fixed]).mean())
    rules = [Rule((), fixed)]
    if max_rules != 0 and stake > max(price, 1e-12 * np.abs(top).mean()):
        sample = np.random.default_rng(0).permutation(len(rows))[:_POLISH_ROWS]
        useful = _useful_actions(values[sample[:_SEARCH_ROWS]], fixed)
        # As rounded shares of the stake, values are the same in whatever unit they came.
        shares = values[sample].take(useful, axis=1)
        shares = np.maximum((shares - shares.max(axis=1)[:, None]) / stake, -(2.0**20))
        shares, floor = np.round(shares * 2**12) / 2**12, round(price / stake * 2**20) / 2**20
        found = _rules(schema, rows[sample], shares, seeds, floor, max_rules)
        rules = [Rule(rule.conditions, useful[rule.action]) for rule in found]
    fired = Policy.of(rules).fired(schema.table(rows))
    earned = values[np.arange(len(rows)), np.array([rule.action for rule in rules])[fired]]
    counts, sums = (np.bincount(fired, weights, len(rules)).tolist() for weights in (None, earned))
    branches = (
        Rule(rule.conditions, actions[int(rule.action)], n / len(rows), total / n if n else None)
        for rule, n, total in zip(rules, counts, sums, strict=True)
    )
    return Policy.of(branches, float((top - earned).mean()))


def _rules(
    schema: Schema, rows: Floats, shares: Floats, seeds: Sequence[Term], floor: float,
    max_rules: int | None,
) -> list[Rule]:  # fmt: skip
    """A policy's branches, with actions as columns of `shares`."""
    layout = Layout(schema.fields, rows[:_SEARCH_ROWS], shares[:_SEARCH_ROWS].argmax(1), seeds)
    if not layout.slots:
        return [Rule((), shares.sum(axis=0).argmax())]
    starts = [layout.box(term) for term in seeds[:_MAX_SEEDS]]
    draft = _Plan(layout.board(rows, shares), starts, floor, max_rules).draft()
    # Neighbours with one action may stand in any order, so the broadest comes first.
    runs = groupby(draft.lines, lambda line: line.action)
    lines = [line for _, run in runs for line in sorted(run, key=_breadth, reverse=True)]
    rules = [Rule(layout.conditions(line.box), line.action) for line in lines]
    return [*rules, Rule((), draft.default)]


class _Plan:
    """The searches that lead to one list, on a board whose values are shares of the stake."""

    def __init__(
        self, board: Board, seeds: list[Flags], floor: float, max_rules: int | None
    ) -> None:
        self.board, self.seeds, self.floor, self.max_rules = board, seeds, floor, max_rules

    def draft(self) -> Draft:
        """Search on a few rows, then polish on all."""
        draft = self._search(_CONDITION_COST, _SEARCH_ROWS).best(_EFFORT)
        search = self._search(max(min(self._loss(draft) / 20, _CONDITION_COST), _FINISHING_COST))
        draft = search.improved(search.adopted(draft), _EFFORT / 3)
        two_actions = self.board.values.shape[1] == 2
        if two_actions and (len(draft.lines) > 8 or self._loss(draft) > 0.25):
            formula = self._formula(draft.default)
            loss, limit = self._loss(formula), self._loss(draft)
            shorter = len(formula.lines) < len(draft.lines)
            if loss < min(limit / 2, _NEARLY_ALL) or (shorter and loss <= limit + _FINISHING_COST):
                return formula
        return draft

    def _formula(self, default: int) -> Draft:
        """Rules that make next to no mistakes, however many it takes. Where the model is a long
        Boolean formula, such as a multiplexer, these are its terms."""
        search = self._search(_FINISHING_COST, charge=16 * _FINISHING_COST)
        formula = search.settled(search.built(default, CAUTIOUS, self.seeds))
        if 0 < self._loss(formula) < _NEARLY_ALL:
            return search.improved(formula, search.work + _EFFORT)
        return formula

    def _search(self, cost: float, rows: int | None = None, charge: float | None = None) -> Search:
        cost, whole = max(cost, self.floor), self.board
        bins = whole.bins[:rows]
        members = np.ascontiguousarray(whole.members[:, : -(-len(bins) // 64)])
        values = whole.values[:rows] / (cost * len(bins))
        charges = np.full(min(self.max_rules or _MAX_RULES, _MAX_RULES), charge or 0.0)
        if self.max_rules is None and charge is None:
            charges[_READABLE:] = _LONG_LIST_COST
        board = whole._replace(bins=bins, values=values, members=members)
        return Search(board, charges / cost, self.seeds)

    def _loss(self, draft: Draft) -> float:
        actions = np.array([*(line.action for line in draft.lines), draft.default])[draft.fired]
        return -float(self.board.values[np.arange(len(actions)), actions].mean())


def _breadth(line: Line) -> int:
    return int(np.bitwise_count(line.cover).sum())


def _useful_actions(values: Floats, fixed: int) -> Ints:
    """The best fixed action, and those that could add most to it."""
    promise = np.maximum(values - values[:, [fixed]], 0).sum(axis=0)
    promise[fixed] = np.inf
    return np.sort(np.argsort(-promise, kind="stable")[:_MAX_ACTIONS])
