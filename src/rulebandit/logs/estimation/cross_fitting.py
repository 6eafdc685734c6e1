"""Cross-fitting: each row is scored with models that were fitted without it.

For each fold, a reward model, a policy and, if need be, a propensity model are fitted to the other
folds (Chernozhukov and others 2018, "Double/debiased machine learning"). Two policies are scored:

    IN_SAMPLE     the one under test, which may have been learned from the scored rows
    OUT_OF_FOLD   on each row, the policy of its fold model; a given policy is its own

The second measures the procedure that made the first, free of overfitting.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Ints
from rulebandit.learners.rulebandit.agent import RuleBandit
from rulebandit.logs.estimation.contrast import Contrasts, ranked
from rulebandit.logs.estimation.estimators import Estimators
from rulebandit.logs.estimation.folds import Folds
from rulebandit.logs.estimation.periods import Periods
from rulebandit.logs.estimation.propensity import PropensityModel
from rulebandit.logs.estimation.setup import Setup
from rulebandit.logs.estimation.weighting import stabilised_weights
from rulebandit.logs.reading.log import Log
from rulebandit.logs.reading.rows import Rows
from rulebandit.rules.policy import Policy
from rulebandit.tables.table import Column, Table

IN_SAMPLE, OUT_OF_FOLD = -2, -1  # as targets of `Estimators`
_EXPECTED_CELLS = 4_000_000


class Choices(NamedTuple):
    """For each row, the rule that decides it and that rule's action."""

    rules: Ints
    actions: Ints


Chooser = Callable[[Table], Choices]


@dataclass(frozen=True)
class FoldModel:
    """What was learned from some rows, to score others."""

    agent: RuleBandit
    features: list[str]  # the columns that it read
    policy: Policy | None
    propensity: PropensityModel | None


class CrossFitter:
    """Inside it, higher is better and costs are paid."""

    def __init__(self, log: Log, setup: Setup, periods: Periods | None) -> None:
        self.log, self.setup, self.periods = log, setup, periods
        self.sign = -1.0 if setup.minimise else 1.0
        self.costs: Floats = np.array([setup.costs.get(action, 0.0) for action in log.actions])
        self.shares: Floats = log.counts / len(log)
        self._weights = self._sample_weights()

    def propensities(self, rows: Rows, model: PropensityModel | None) -> Floats:
        if model:
            return model.propensities(self._confounders(rows), rows.actions)
        if self.setup.propensities == "logged":
            return rows.propensities
        if self.periods:
            return np.asarray(self.periods.shares[self.periods.of(rows), rows.actions])
        return self.shares[rows.actions]

    def fit(
        self,
        places: Ints,
        distil: Callable[[RuleBandit], Policy | None],
        features: list[str] | None = None,
        scores: bool = True,
    ) -> FoldModel:
        """Fit to the rows at these `places` in the sample, by default on the log's features."""
        log, rows = self.log, self.log.sample.take(places)
        features = log.features if features is None else features
        agent = RuleBandit(log.actions, log.seed, costs=self.setup.costs)
        actions, rewards = log.actions.names(rows.actions), self.sign * rows.rewards
        weights = None if self._weights is None else self._weights[places]
        allowed = None if log.always_allowed.all() else log.allowed(rows)
        agent.study(
            rows.contexts.select(features), actions, rewards, weights=weights, allowed=allowed
        )
        propensity = self._propensity_model(rows) if scores else None
        return FoldModel(agent, features, distil(agent), propensity)

    def _sample_weights(self) -> Floats | None:
        log, rows = self.log, self.log.sample
        if self.setup.propensities == "estimated" and not (self.periods or log.times):
            return None  # estimated from the features, so they hold nothing more
        propensities = self.propensities(rows, self._propensity_model(rows))
        return stabilised_weights(
            rows.contexts.select(log.features), rows.actions, rows.rewards, propensities, log.seed
        )

    def _propensity_model(self, rows: Rows) -> PropensityModel | None:
        if self.setup.propensities != "estimated":
            return None
        rows = replace(rows, contexts=self._confounders(rows))
        return PropensityModel(rows, self.shares, self.log.seed)

    def _confounders(self, rows: Rows) -> Table:
        """The whole context, time included, and the period, under the action's unused name."""
        columns = rows.contexts.select(self.log.roles.context).columns
        if self.periods:
            columns[self.log.roles.action] = Column("number", self.periods.of(rows).astype(float))
        return Table(columns, len(rows))

    def chooser(self, policy: Policy) -> Chooser:
        actions = np.array([self.log.action_index(rule.action) for rule in policy.branches])

        def choose(contexts: Table) -> Choices:
            fired = policy.fired(contexts)
            return Choices(fired, actions[fired])

        return choose

    def net_rewards(self, rows: Rows) -> Floats:
        return self.sign * rows.rewards - self.costs[rows.actions]

    def contrasts(
        self, rows: Rows, folds: Ints, models: list[FoldModel], reference: Ints | None = None
    ) -> Contrasts:
        """`folds` picks each row's model, whose policy is the `reference` unless one is given."""
        chosen = np.zeros(len(rows), np.int64) if reference is None else reference
        baselines, weights = np.zeros((2, len(rows)))
        for at, part, model in self._parts(rows, folds, models):
            if reference is None and model.policy:
                chosen[at] = self.chooser(model.policy)(part.contexts).actions
            baselines[at] = self._expected(part, model)[np.arange(len(at)), chosen[at]]
            weights[at] = 1 / self.propensities(part, model.propensity)
        ranks = ranked(self.sign * rows.rewards) - self.costs[rows.actions]
        return Contrasts(rows, chosen, self.net_rewards(rows) - baselines, weights, ranks)

    def score(
        self,
        choose: Chooser,
        rules: int,
        folds: Folds,
        models: list[FoldModel],
        first_choices: bool = False,
    ) -> Estimators:
        """Score the whole log. A fold model's policy, if it has one, is the out-of-fold policy."""
        estimators = Estimators(len(self.costs), 2, rules, first_choices)
        for batch in self.log.batches():
            for _, rows, model in self._parts(batch, folds.of_bucket[batch.buckets], models):
                self._add(estimators, rows, choose, model)
        return estimators

    def _parts(
        self, rows: Rows, folds: Ints, models: list[FoldModel]
    ) -> Iterator[tuple[Ints, Rows, FoldModel]]:
        """Each model's rows and their places, in pieces that bound the memory for its forecasts."""
        step = _EXPECTED_CELLS // len(self.costs)
        for fold, model in enumerate(models):
            places = np.flatnonzero(folds == fold)
            for start in range(0, len(places), step):
                at = places[start : start + step]
                yield at, rows.take(at), model

    def _expected(self, rows: Rows, model: FoldModel) -> Floats:
        return model.agent.expected(rows.contexts.select(model.features)) - self.costs

    def _add(self, estimators: Estimators, rows: Rows, choose: Chooser, model: FoldModel) -> None:
        in_sample = choose(rows.contexts)
        out_of_fold = (
            in_sample if model.policy is None else self.chooser(model.policy)(rows.contexts)
        )
        estimators.add(
            in_sample.rules,
            rows.buckets,
            rows.actions,
            self.net_rewards(rows),
            1 / self.propensities(rows, model.propensity),
            self._expected(rows, model),
            [in_sample.actions, out_of_fold.actions],
            None if self.log.always_allowed.all() else self.log.allowed(rows),
        )
