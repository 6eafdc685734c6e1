"""Cross-fitting: each row is scored with models that were fitted without it.

For each fold, a reward model, a policy and, if need be, a propensity model are fitted to the other
folds (Chernozhukov and others 2018, "Double/debiased machine learning"). Two policies are scored:

    IN_SAMPLE     the one under test, which may have been learned from the scored rows
    OUT_OF_FOLD   on each row, the policy of its fold model; a given policy is its own

The second measures the procedure that made the first, free of overfitting.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from rulebandit.core.arrays import Floats, Ints
from rulebandit.learners.rulebandit.agent import RuleBandit
from rulebandit.logs.estimation.contrast import Contrasts, ranked
from rulebandit.logs.estimation.estimators import Estimators
from rulebandit.logs.estimation.folds import Folds
from rulebandit.logs.estimation.periods import Periods
from rulebandit.logs.estimation.setup import Setup
from rulebandit.logs.estimation.space import ActionSpace, Chooser, Propensity, Rules
from rulebandit.logs.estimation.weighting import stabilised_weights
from rulebandit.logs.reading.rows import Rows
from rulebandit.tables.table import Column, Table

IN_SAMPLE, OUT_OF_FOLD = -2, -1  # as targets of `Estimators`
_EXPECTED_CELLS = 4_000_000


@dataclass(frozen=True)
class FoldModel:
    """What was learned from some rows, to score others."""

    agent: RuleBandit
    features: list[str]  # the columns that it read
    policy: Rules | None
    propensity: Propensity | None


class CrossFitter:
    """Inside it, higher is better and costs are paid."""

    def __init__(self, space: ActionSpace, setup: Setup, periods: Periods | None) -> None:
        self.space, self.log, self.setup, self.periods = space, space.log, setup, periods
        self.sign = -1.0 if setup.minimise else 1.0
        self.costs: Floats = np.array([setup.costs.get(a, 0.0) for a in self.log.actions])
        self._weights = self._sample_weights()

    def propensities(self, rows: Rows, model: Propensity | None) -> Floats:
        if model:
            return model(self._confounded(rows))
        if self.setup.propensities == "logged":
            return rows.propensities
        if self.periods:
            return np.asarray(self.periods.shares[self.periods.of(rows), rows.actions])
        return self.space.even_chances(rows)

    def fit(
        self,
        places: Ints,
        distil: Callable[[RuleBandit], Rules | None],
        features: list[str] | None = None,
        scores: bool = True,
    ) -> FoldModel:
        """Fit to the rows at these `places` in the sample, by default on the log's features."""
        rows = self.log.sample.take(places)
        features = self.log.features if features is None else features
        weights = None if self._weights is None else self._weights[places]
        agent = self.space.study(rows, features, self.sign * rows.rewards, weights, advising=True)
        propensity = self._propensity_model(rows) if scores else None
        return FoldModel(agent, features, distil(agent), propensity)

    def _sample_weights(self) -> Floats | None:
        log, rows = self.log, self.log.sample
        if self.setup.propensities == "estimated" and not (self.periods or log.times):
            return None  # estimated from the features, so they hold nothing more
        return stabilised_weights(self.space, self.propensities(rows, self._propensity_model(rows)))

    def _propensity_model(self, rows: Rows) -> Propensity | None:
        if self.setup.propensities != "estimated":
            return None
        return self.space.propensity_model(self._confounded(rows))

    def _confounded(self, rows: Rows) -> Rows:
        """With the whole context, time included, and the period, under the reward's unused name."""
        columns = rows.contexts.select(self.log.roles.context).columns
        if self.periods:
            columns[self.log.roles.reward] = Column("number", self.periods.of(rows).astype(float))
        return replace(rows, contexts=Table(columns, len(rows)))

    def net_rewards(self, rows: Rows) -> Floats:
        return self.sign * rows.rewards - self.costs[rows.actions]

    def contrasts(
        self, rows: Rows, folds: Ints, models: list[FoldModel], reference: Chooser | None = None
    ) -> Contrasts:
        """`folds` picks each row's model, whose policy is the `reference` unless one is given."""
        baselines, weights = np.zeros((2, len(rows)))
        for at, part, model in self._parts(rows, folds, models):
            choose = reference or self.space.chooser(model.policy)
            baselines[at] = choose(part).mean(self._expected(part, model))
            weights[at] = 1 / self.propensities(part, model.propensity)
        by = self.space.choosing(rows)
        chosen = reference(rows) if reference else by(models[0].policy)
        for fold, model in enumerate(models[1:], 1):
            chosen = chosen.merged(by(model.policy), folds == fold)
        ranks = ranked(self.sign * rows.rewards) - self.costs[rows.actions]
        return Contrasts(rows, chosen, self.net_rewards(rows) - baselines, weights, ranks)

    def score(
        self,
        choose: Chooser,
        segments: int,
        folds: Folds,
        models: list[FoldModel],
        first_choices: bool = False,
    ) -> Estimators:
        """Score the whole log. A fold model's policy, if it has one, is the out-of-fold policy."""
        estimators = Estimators(len(self.costs), 2, segments, first_choices)
        for batch in self.log.batches():
            for _, rows, model in self._parts(batch, folds.of_bucket[batch.buckets], models):
                self._add(estimators, rows, choose, model)
        return estimators

    def _parts(
        self, rows: Rows, folds: Ints, models: list[FoldModel]
    ) -> Iterator[tuple[Ints, Rows, FoldModel]]:
        """Each model's rows and their places, in pieces that bound the memory for its forecasts."""
        step = max(int(_EXPECTED_CELLS / self.space.width), 1)
        for fold, model in enumerate(models):
            places = np.flatnonzero(folds == fold)
            for start in range(0, len(places), step):
                at = places[start : start + step]
                yield at, rows.take(at), model

    def _expected(self, rows: Rows, model: FoldModel) -> Floats:
        return self.space.expected(model.agent, rows, model.features) - self.costs

    def _add(self, estimators: Estimators, rows: Rows, choose: Chooser, model: FoldModel) -> None:
        space, in_sample, expected = self.space, choose(rows), self._expected(rows, model)
        out_of_fold = in_sample if model.policy is None else space.chooser(model.policy)(rows)
        estimators.add(
            in_sample.segments,
            rows.buckets,
            self.net_rewards(rows),
            1 / self.propensities(rows, model.propensity),
            space.logged(rows).mean(expected),
            space.targets(rows, expected, [in_sample, out_of_fold], estimators.first_choices),
        )
