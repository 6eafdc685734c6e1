"""Distils a model into the rule list that maximises

    mean over rows of value(row, the list's action) / stake - cost * penalties

which is policy learning as cost-sensitive classification (Zadrozny, Langford and Abe 2003), with a
penalty on size as in CORELS (Angelino and others 2017). The *stake* is what the model gains over
the best fixed action, so the reward's unit does not matter. A plain condition's penalty is 1.
The model and the fixed action are both held to what is allowed.

Our own heuristics: the cost falls as the list nears the model, rules past the twentieth cost more,
and with two actions a long list is kept if it is nearly exact and the short one is not.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from rulebandit.core.arrays import Flags, Floats
from rulebandit.core.errors import InputError, real, whole
from rulebandit.rules.literals import Term, all_hold
from rulebandit.rules.policy import Policy
from rulebandit.rules.rule import Rule
from rulebandit.rules.rule_list import config
from rulebandit.rules.rule_list.bin_masks import BinMasks
from rulebandit.rules.rule_list.binned_data import BinnedData, head, size_of
from rulebandit.rules.rule_list.confinement import Ban, Branch, confined
from rulebandit.rules.rule_list.edits import RuleList
from rulebandit.rules.rule_list.local_search import LocalSearch
from rulebandit.tables.schema import Schema

_LOWEST_SHARE = -(2.0**20)  # so that sums of shares stay exact


def distil(
    schema: Schema, actions: Sequence[Any], rows: Floats, values: Floats, seeds: Sequence[Term],
    *, price: float = 0.0, max_rules: int | None = None, bans: Sequence[Ban] = (),
) -> Policy:  # fmt: skip
    """`values` holds a model's expected reward for each of the coded `rows` and each action.
    `seeds` are its terms, most believed first. A condition must add at least `price` to the mean,
    unless it keeps an action out of one of the `bans`.
    """
    price = real("price", price, 0)
    max_rules = None if max_rules is None else whole("max_rules", max_rules)
    if not len(rows):
        return Policy([], actions[0])
    banned = _banned(rows, len(actions), bans)
    permitted = np.where(banned, -np.inf, values) if bans else np.asarray(values, np.float64)
    rules = _best_rules(schema, rows, permitted, seeds, bans, price, max_rules)
    fired = Policy.of(rules).fired(schema.table(rows))
    earned = permitted[np.arange(len(rows)), np.array([rule.action for rule in rules])[fired]]
    if np.isneginf(earned).any():
        raise InputError(
            "no action is allowed everywhere, and no policy of at most "
            f"{_most_rules(max_rules)} rules was found that keeps to what is allowed"
        )
    counts, sums = (np.bincount(fired, weights, len(rules)).tolist() for weights in (None, earned))
    branches = (
        Rule(rule.conditions, actions[int(rule.action)], n / len(rows), total / n if n else None)
        for rule, n, total in zip(rules, counts, sums, strict=True)
    )
    return Policy.of(branches, float((permitted.max(axis=1) - earned).mean()))


def _banned(rows: Floats, actions: int, bans: Sequence[Ban]) -> Flags:
    """For each row and action. Where every action is banned, none is."""
    banned = np.zeros((len(rows), actions), np.bool_)
    for action, term in bans:
        banned[:, action] |= all_hold(term, rows, np.arange(len(rows)))
    banned[banned.all(axis=1)] = False
    return banned


def _best_rules(
    schema: Schema, rows: Floats, values: Floats, seeds: Sequence[Term], bans: Sequence[Ban],
    price: float, max_rules: int | None,
) -> list[Rule]:  # fmt: skip
    """A policy's branches, with actions as indices. A banned action's value is minus infinity."""
    top, means = values.max(axis=1), values.mean(axis=0)
    free = np.setdiff1d(np.arange(len(means)), [ban.action for ban in bans])
    if len(free):
        fixed = int(free[means[free].argmax()])
        stake = float((top - values[:, fixed]).mean())
        if max_rules == 0 or stake <= max(price, 1e-12 * np.abs(top).mean()):
            return [Rule((), fixed)]
    else:  # no fixed action will do, so the worst choice among those allowed stands in
        fixed = int(np.lexsort((means, np.isfinite(values).sum(axis=0)))[-1])
        worst = values.min(axis=1, where=np.isfinite(values), initial=np.inf)
        stake = max(float((top - worst).mean()), price) or 1.0
        if max_rules == 0:
            return [Rule((), fixed)]
    sample = np.random.default_rng(0).permutation(len(rows))[: config.POLISH_ROWS]
    costed = np.where(np.isfinite(values), values, top[:, None] - config.BAN_COST * stake)[sample]
    retired = {ban.action for ban in bans if not ban.term} - {fixed}
    useful = [a for a in _useful_actions(costed[: config.SEARCH_ROWS], fixed) if a not in retired]
    shares = _shares(costed.take(useful, axis=1), stake)
    binding = [Ban(useful.index(a), term) for a, term in bans if term and a in useful]
    least_cost = round(price / stake * 2**20) / 2**20
    found = _branches(schema, rows[sample], shares, seeds, binding, least_cost, max_rules)
    return [Rule(rule.conditions, useful[rule.action]) for rule in found]


def _most_rules(max_rules: int | None) -> int:
    return config.MAX_RULES if max_rules is None else min(max_rules, config.MAX_RULES)


def _useful_actions(values: Floats, fixed: int) -> list[int]:
    """The best fixed action, and those that could add most to it."""
    promise = np.maximum(values - values[:, [fixed]], 0).sum(axis=0)
    promise[fixed] = np.inf
    return sorted(np.argsort(-promise, kind="stable")[: config.MAX_ACTIONS].tolist())


def _shares(values: Floats, stake: float) -> Floats:
    """Each value less its row's best, in stakes. Rounded, they are the same in any unit."""
    exact = np.maximum((values - values.max(axis=1)[:, None]) / stake, _LOWEST_SHARE)
    return np.asarray(np.round(exact * 2**12) / 2**12)


def _branches(
    schema: Schema, rows: Floats, shares: Floats, seeds: Sequence[Term], bans: list[Ban],
    least_cost: float, max_rules: int | None,
) -> list[Rule]:  # fmt: skip
    """A policy's branches, with actions as columns of `shares`."""
    few, binding = slice(config.SEARCH_ROWS), [ban.term for ban in bans]
    masks = BinMasks(schema.fields, rows[few], shares[few].argmax(1), seeds, binding)
    if not masks.slots:
        return [Rule((), shares.sum(axis=0).argmax())]
    data = masks.data(rows, shares)
    starts = [masks.mask(term) for term in [*binding, *seeds][: config.MAX_SEEDS]]
    found = _Schedule(data, starts, least_cost, max_rules).best()
    # Neighbours with one action may stand in any order, so the broadest comes first.
    runs = groupby(found.rules, lambda rule: rule.action)
    ordered = [rule for _, run in runs for rule in sorted(run, key=lambda r: -size_of(r.cover))]
    rules, default = confined(
        data,
        [Branch(rule.mask, rule.action) for rule in ordered],
        found.default,
        [Branch(masks.mask(term), action) for action, term in bans],
        _most_rules(max_rules),
    )
    return [*(Rule(masks.conditions(mask), action) for mask, action in rules), Rule((), default)]


class _Schedule:
    """The searches that lead to one list, on data whose values are shares of the stake."""

    def __init__(
        self, data: BinnedData, seeds: list[Flags], least_cost: float, max_rules: int | None
    ) -> None:
        self.data, self.seeds, self.least_cost, self.max_rules = data, seeds, least_cost, max_rules

    def best(self) -> RuleList:
        """Search on a few rows, then polish on all."""
        rough = self._search(config.CONDITION_COST, config.SEARCH_ROWS).best(config.EFFORT)
        cost = min(self._loss(rough) / config.COST_PER_LOSS, config.CONDITION_COST)
        search = self._search(max(cost, config.FINISHING_COST))
        short = search.improved(search.adopted(rough), config.POLISH_EFFORT)
        limit = self._loss(short)
        poor = len(short.rules) > config.FORMULA_AFTER_RULES or limit > config.FORMULA_AFTER_LOSS
        if self.data.values.shape[1] == 2 and poor:
            formula = self._formula(short.default)
            loss, shorter = self._loss(formula), len(formula.rules) < len(short.rules)
            far_better = loss < min(limit / 2, config.MAX_FORMULA_LOSS)
            if far_better or (shorter and loss <= limit + config.FINISHING_COST):
                return formula
        return short

    def _formula(self, default: int) -> RuleList:
        """Rules that make next to no mistakes, however many it takes. Where the model is a long
        Boolean formula, such as a multiplexer, these are its terms."""
        search = self._search(config.FINISHING_COST, rule_cost=config.FORMULA_RULE_COST)
        formula = search.settled(search.greedy(default, config.HIGH_CAUTION, self.seeds))
        if 0 < self._loss(formula) < config.MAX_FORMULA_LOSS:
            return search.improved(formula, search.effort + config.EFFORT)
        return formula

    def _search(
        self, cost: float, rows: int | None = None, rule_cost: float | None = None
    ) -> LocalSearch:
        """A search on the first `rows`, in units of a condition that has this `cost`."""
        unit, data = max(cost, self.least_cost), head(self.data, rows)
        rule_costs = np.full(_most_rules(self.max_rules), rule_cost or 0.0)
        if self.max_rules is None and rule_cost is None:
            rule_costs[config.READABLE_RULES :] = config.LONG_LIST_COST
        values = data.values / (unit * len(data.bins))
        return LocalSearch(data._replace(values=values), rule_costs / unit, self.seeds)

    def _loss(self, found: RuleList) -> float:
        actions = np.array([*(rule.action for rule in found.rules), found.default])[found.fired]
        return -float(self.data.values[np.arange(len(actions)), actions].mean())
