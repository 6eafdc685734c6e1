"""Cross-fitting: each row is scored with models that were fitted without it.

For each fold, a reward model, a policy and, if need be, a propensity model are fitted to the other
folds (Chernozhukov and others 2018, "Double/debiased machine learning"). Two policies are scored:

    IN_SAMPLE     the one under test, which may have been learned from the scored rows
    OUT_OF_FOLD   on each row, the policy of its fold model; a given policy is its own

The second measures the procedure that made the first, free of overfitting.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Ints
from rulebandit.learners.rulebandit.agent import RuleBandit
from rulebandit.logs.estimation.contrast import Contrasts
from rulebandit.logs.estimation.estimators import Estimators
from rulebandit.logs.estimation.folds import Folds
from rulebandit.logs.estimation.propensity import PropensityModel
from rulebandit.logs.estimation.setup import Setup
from rulebandit.logs.reading.log import Log
from rulebandit.logs.reading.rows import Rows
from rulebandit.rules.policy import Policy
from rulebandit.tables.table import Table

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
    policy: Policy | None
    propensity: PropensityModel | None


class CrossFitter:
    """Inside it, higher is better and costs are paid."""

    def __init__(self, log: Log, setup: Setup) -> None:
        self.log, self.setup = log, setup
        self.sign = -1.0 if setup.minimise else 1.0
        self.costs: Floats = np.array([setup.costs.get(action, 0.0) for action in log.actions])
        self.shares: Floats = log.counts / len(log)

    def propensities(self, rows: Rows, model: PropensityModel | None = None) -> Floats:
        if model:
            return model.propensities(rows.contexts, rows.actions)
        return self.shares[rows.actions] if self.log.roles.propensity is None else rows.propensities

    def fit(
        self, rows: Rows, distil: Callable[[RuleBandit], Policy | None], scores: bool = True
    ) -> FoldModel:
        log = self.log
        agent = RuleBandit(log.actions, log.seed, costs=self.setup.costs)
        agent.study(rows.contexts, log.actions.names(rows.actions), self.sign * rows.rewards)
        unknown = scores and self.setup.propensities == "estimated"
        return FoldModel(
            agent, distil(agent), PropensityModel(rows, self.shares, log.seed) if unknown else None
        )

    def chooser(self, policy: Policy) -> Chooser:
        actions = np.array([self.log.action_index(rule.action) for rule in policy.branches])

        def choose(contexts: Table) -> Choices:
            fired = policy.fired(contexts)
            return Choices(fired, actions[fired])

        return choose

    def net_rewards(self, rows: Rows) -> Floats:
        return self.sign * rows.rewards - self.costs[rows.actions]

    def contrasts(self, rows: Rows, folds: Ints, models: list[FoldModel]) -> Contrasts:
        """Against the policy of each row's model, whose index is in `folds`."""
        reference, (baselines, weights) = np.zeros(len(rows), np.int64), np.zeros((2, len(rows)))
        for at, part, model in self._parts(rows, folds, models):
            assert model.policy is not None
            reference[at] = self.chooser(model.policy)(part.contexts).actions
            baselines[at] = self._expected(part, model)[np.arange(len(at)), reference[at]]
            weights[at] = 1 / self.propensities(part, model.propensity)
        return Contrasts(rows, reference, self.net_rewards(rows) - baselines, weights)

    def score(
        self, choose: Chooser, rules: int, folds: Folds, models: list[FoldModel]
    ) -> Estimators:
        """Score the whole log. A fold model's policy, if it has one, is the out-of-fold policy."""
        estimators = Estimators(len(self.costs), 2, rules)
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
        return model.agent.expected(rows.contexts.select(self.log.features)) - self.costs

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
        )
        if self.log.ruled_out.any():
            ruled_out = self.log.ruled_out[rows.allowed]
            estimators.add_ruled_out(
                in_sample.rules, ruled_out, [in_sample.actions, out_of_fold.actions]
            )
