"""Actions from one list of names. A policy gives each row one, and each of them is a baseline."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.core.errors import InputError
from rulebandit.learners.rulebandit.agent import RuleBandit
from rulebandit.logs.estimation.estimators import Matches, Targets
from rulebandit.logs.estimation.propensity import PropensityModel
from rulebandit.logs.estimation.space import ActionSpace, Propensity
from rulebandit.logs.reading.log import Log
from rulebandit.logs.reading.rows import Rows
from rulebandit.rules.conditions import Condition, covered
from rulebandit.rules.policy import Policy
from rulebandit.tables.table import Table


@dataclass(frozen=True, eq=False)
class Picks:
    """`Choices` of one action for each row. A segment is the rows that one rule decides."""

    segments: Ints
    actions: Ints
    logged: Ints

    @cached_property
    def taken(self) -> Floats:
        return np.asarray(self.actions == self.logged, np.float64)

    def mean(self, expected: Floats) -> Floats:
        return np.asarray(expected[np.arange(len(expected)), self.actions])

    def apart(self, other: "Picks") -> Floats:
        return np.asarray(self.actions != other.actions)

    def merged(self, other: "Picks", where: Flags) -> "Picks":
        return replace(self, actions=np.where(where, other.actions, self.actions))


class NamedSpace(ActionSpace):
    def __init__(self, log: Log, costs: Mapping[Any, float]) -> None:
        super().__init__(log, costs)
        self.width, self.shares = len(log.actions), log.counts / len(log)

    def taken(self, rows: Rows, columns: list[str]) -> Table:
        return rows.contexts.select(columns)

    def even_chances(self, rows: Rows) -> Floats:
        return np.asarray(self.shares[rows.actions])

    def propensity_model(self, rows: Rows) -> Propensity:
        model = PropensityModel(rows, self.shares, self.log.seed)
        return lambda rows: model.propensities(rows.contexts, rows.actions)

    def study(
        self,
        rows: Rows,
        columns: list[str],
        values: Floats,
        weights: Floats | None = None,
        advising: bool = False,
    ) -> RuleBandit:
        log = self.log
        agent = RuleBandit(log.actions, log.seed, costs=self.costs if advising else None)
        contexts, actions = rows.contexts.select(columns), log.actions.names(rows.actions)
        allowed = self._allowed(rows) if advising else None
        agent.study(contexts, actions, values, weights=weights, allowed=allowed)
        return agent

    def expected(self, agent: RuleBandit, rows: Rows, columns: list[str]) -> Floats:
        return agent.expected(rows.contexts.select(columns))

    def logged(self, rows: Rows) -> Picks:
        return Picks(0 * rows.actions, rows.actions, rows.actions)

    def choosing(self, rows: Rows) -> Callable[[Any], Picks]:
        @cache
        def holds(conditions: tuple[Condition, ...]) -> Flags:
            return covered(conditions, rows.contexts)

        def choose(policy: Any) -> Picks:
            if not isinstance(policy, Policy):
                return Picks(0 * rows.actions, self._asked(policy, rows), rows.actions)
            fired = np.full(len(rows), len(policy.rules))
            for j, rule in reversed([*enumerate(policy.rules)]):
                np.putmask(fired, holds(rule.conditions), j)
            return Picks(fired, np.array(self.segments(policy))[fired], rows.actions)

        return choose

    def targets(
        self, rows: Rows, expected: Floats, policies: list[Picks], first_choices: bool
    ) -> Targets:
        choices = [picks.actions for picks in policies]
        return named_targets(rows.actions, expected, choices, self._allowed(rows), first_choices)

    def segments(self, policy: Any) -> list[int | None]:
        if not isinstance(policy, Policy):
            return [None]
        return [self.log.action_index(rule.action) for rule in policy.branches]

    def simpler(self, policy: Policy, banned: Flags) -> Iterator[Policy]:
        branches = policy.branches
        for j, rule in enumerate(policy.rules):
            free = not banned[self.log.action_index(rule.action)]
            for rules in self.variants(rule, free):
                yield Policy.of([*branches[:j], *rules, *branches[j + 1 :]])

    def baseline(self, index: int, value: float) -> Policy:
        return Policy([], self.log.actions[index], 1.0, value)

    def _allowed(self, rows: Rows) -> Flags | None:
        return None if self.log.always_allowed.all() else self.log.allowed(rows)

    def _asked(self, policy: Any, rows: Rows) -> Ints:
        """A function's or a learner's actions."""
        if callable(policy):
            names = list(map(policy, rows.contexts.select(self.log.roles.context).records()))
        else:
            names = list(policy.best_many(rows.contexts.select(policy.schema.slots)))
        try:
            indices = {name: self.log.action_index(name) for name in set(names)}
        except TypeError:
            raise InputError(f"a policy returns one action, not {names[0]!r}") from None
        return np.array([indices[name] for name in names])


def named_targets(
    logged: Ints,
    expected: Floats,
    choices: Sequence[Ints],
    allowed: Flags | None = None,
    first_choices: bool = False,
) -> Targets:
    """Each fixed action, and then policies with these `choices`. If those are `first_choices`, a
    row that does not allow one gets the allowed action of which the model expects most."""
    each, refused = np.arange(len(logged)), []
    matches = [Matches(logged, each)]
    if allowed is not None:
        refused = [*~allowed.T, *(~allowed[each, chosen] for chosen in choices)]
    if allowed is not None and first_choices:
        second = np.where(allowed, expected, -np.inf).argmax(axis=1)
        choices = [np.where(allowed[each, chosen], chosen, second) for chosen in choices]
        expected = np.where(allowed, expected, expected[each, second, None])
        matched, first = np.nonzero(~allowed & (second == logged)[:, None])
        matches.append(Matches(first, matched))
    for target, chosen in enumerate(choices, expected.shape[1]):
        matches.append(Matches(target, np.flatnonzero(chosen == logged)))
    return Targets([*expected.T, *(expected[each, chosen] for chosen in choices)], matches, refused)
