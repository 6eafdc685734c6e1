"""Candidates, which differ from one decision to the next. The one baseline chooses at random.

A policy is scored as if it broke ties at random. The order of a log's rows may give the choice
away, as when the chosen one is written first, and "the first of equals" would then follow the
logger. It also makes a scorecard with no rules the baseline, and lets more rows speak for a policy.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.core.errors import InputError
from rulebandit.learners.rulebandit.agent import RuleBandit
from rulebandit.logs.estimation.estimators import Matches, Targets
from rulebandit.logs.estimation.propensity import ChoiceModel
from rulebandit.logs.estimation.space import ActionSpace, Propensity
from rulebandit.logs.reading.log import Log
from rulebandit.logs.reading.origin import Offers
from rulebandit.logs.reading.rows import Rows
from rulebandit.rules.conditions import Condition, covered
from rulebandit.rules.scorecard import Scorecard
from rulebandit.tables.candidates import PREFIX
from rulebandit.tables.table import Table

RANDOM = 0  # the baseline


@dataclass(frozen=True, eq=False)
class Ties:
    """`Choices` that are even among the `best` of each set. Segment 1 is where all are best."""

    offers: Offers
    best: Flags  # (candidates,)

    @classmethod
    def highest(cls, offers: Offers, scores: Floats) -> "Ties":
        most = np.maximum.reduceat(scores, offers.sets.starts[:-1])
        return cls(offers, scores == np.repeat(most, offers.sets.sizes))

    @cached_property
    def counts(self) -> Floats:
        return self._summed(self.best)

    @property
    def segments(self) -> Ints:
        return np.asarray(self.counts == self.offers.sets.sizes, np.int64)

    @cached_property
    def taken(self) -> Floats:
        return np.asarray(self.best[self.offers.taken] / self.counts)

    def mean(self, expected: Floats) -> Floats:
        return self._summed(expected * self.best) / self.counts

    def apart(self, other: "Ties") -> Floats:
        return 1 - self._summed(self.best & other.best) / np.maximum(self.counts, other.counts)

    def merged(self, other: "Ties", where: Flags) -> "Ties":
        theirs = np.repeat(where, self.offers.sets.sizes)
        return replace(self, best=np.where(theirs, other.best, self.best))

    def _summed(self, amounts: Floats | Flags) -> Floats:
        return np.add.reduceat(amounts, self.offers.sets.starts[:-1], dtype=np.float64)


class CandidateSpace(ActionSpace):
    shares_model = True

    def __init__(self, log: Log, costs: Mapping[Any, float]) -> None:
        super().__init__(log, costs)
        assert log.offers is not None
        self._offers, self._sizes = log.offers, log.offers.sets.sizes
        self.width = float(self._sizes[log.sample.positions].mean())

    def offers(self, rows: Rows) -> Offers:
        return self._offers.take(rows.positions)

    def taken(self, rows: Rows, columns: list[str]) -> Table:
        chosen = self._offers.sets.table.take(self._offers.taken[rows.positions])
        return paired(rows.contexts.select(columns), chosen)

    def even_chances(self, rows: Rows) -> Floats:
        return 1 / self._sizes[rows.positions]

    def propensity_model(self, rows: Rows) -> Propensity:
        model = ChoiceModel(rows.contexts, self.offers(rows), self.log.seed)
        return lambda rows: model.propensities(rows.contexts, self.offers(rows))

    def study(
        self,
        rows: Rows,
        columns: list[str],
        values: Floats,
        weights: Floats | None = None,
        advising: bool = False,
    ) -> RuleBandit:
        agent, (sets, chosen) = RuleBandit(seed=self.log.seed), self.offers(rows)
        contexts, offered = rows.contexts.select(columns), sets if advising else None
        agent.study(contexts, sets.chosen(chosen), values, weights=weights, candidates=offered)
        return agent

    def expected(self, agent: RuleBandit, rows: Rows, columns: list[str]) -> Floats:
        return agent.expected(rows.contexts.select(columns), candidates=self.offers(rows).sets)

    def logged(self, rows: Rows) -> Ties:
        offers = self.offers(rows)
        return _only(offers, offers.taken)

    def choosing(self, rows: Rows) -> Callable[[Any], Ties]:
        offers = self.offers(rows)
        sets, owners = offers.sets, offers.sets.owners

        @cache
        def holds(conditions: tuple[Condition, ...]) -> Flags:
            names = {name for c in conditions for name in c.columns} & {*rows.contexts.columns}
            return covered(conditions, paired(rows.contexts.select(names).take(owners), sets.table))

        def choose(policy: Any) -> Ties:
            if isinstance(policy, Scorecard):
                points = np.zeros(len(owners))
                for rule in policy.rules:
                    points += rule.points * holds(rule.conditions)
                return Ties.highest(offers, points)
            if callable(policy):
                return _only(offers, self._asked(policy, rows, offers))
            contexts = rows.contexts.select(policy.schema.context.slots)
            return Ties.highest(offers, policy.expected(contexts, candidates=sets))

        return choose

    def targets(
        self, rows: Rows, expected: Floats, policies: list[Ties], first_choices: bool
    ) -> Targets:
        random = replace(policies[0], best=np.ones(len(expected), np.bool_))
        each, every = np.arange(len(rows)), [random, *policies]
        matches = [Matches(target, each, ties.taken) for target, ties in enumerate(every)]
        return Targets([ties.mean(expected) for ties in every], matches)

    def segments(self, policy: Any) -> list[int | None]:
        return [None, RANDOM]

    def simpler(self, policy: Scorecard, banned: Flags) -> Iterator[Scorecard]:
        for j, rule in enumerate(policy.rules):
            for rules in self.variants(rule):
                yield Scorecard((*policy.rules[:j], *rules, *policy.rules[j + 1 :]))

    def baseline(self, index: int, value: float) -> Scorecard:
        return Scorecard(())

    def _asked(self, policy: Callable[..., Any], rows: Rows, offers: Offers) -> Ints:
        """The candidates that a function picks when it is shown each set in a random order."""
        sets, picked = offers.sets, []
        keys = np.random.default_rng(self.log.seed).random(len(sets.table))
        order = np.lexsort([keys, sets.owners])
        shuffled = replace(sets, table=sets.table.take(order))
        for i, context in enumerate(rows.contexts.select(self.log.roles.context).records()):
            candidates = shuffled.records(i)
            choice = policy(context, candidates.copy())
            if not isinstance(choice, dict) or choice not in candidates:
                raise InputError(f"a policy returns one of its candidates, not {choice!r}")
            picked.append(candidates.index(choice))
        return np.asarray(order[sets.starts[:-1] + picked])


def paired(contexts: Table, candidates: Table) -> Table:
    """Side by side."""
    attributes = {PREFIX + name: column for name, column in candidates.columns.items()}
    return Table(contexts.columns | attributes, len(candidates))


def _only(offers: Offers, candidates: Ints) -> Ties:
    return Ties(offers, np.bincount(candidates, minlength=len(offers.sets.table)) > 0)
