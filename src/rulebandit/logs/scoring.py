"""Fits RuleBandit to parts of a log, and scores each row with what was learned without it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Ints
from rulebandit.learners.rulebandit.agent import RuleBandit
from rulebandit.logs.folds import Folds
from rulebandit.logs.log import Log
from rulebandit.logs.propensity import LoggerModel
from rulebandit.logs.result import Setup
from rulebandit.logs.rows import Rows
from rulebandit.logs.tally import Tally
from rulebandit.rules.policy import Policy
from rulebandit.tables.table import Table

# The tally's two policies: the one under test, and what stands in for it on rows that chose it.
OWN, STAND_IN = -2, -1
_EXPECTED_CELLS = 4_000_000


class Choices(NamedTuple):
    """For each row, the rule that decides it and that rule's action."""

    rules: Ints
    actions: Ints


Chooser = Callable[[Table], Choices]


@dataclass(frozen=True)
class Judge:
    """What was learned from some rows, to score others."""

    agent: RuleBandit
    policy: Policy | None
    logger: LoggerModel | None


class Scorer:
    """Inside it, higher is better and costs are paid."""

    def __init__(self, log: Log, setup: Setup) -> None:
        self.log, self.setup = log, setup
        self.sign = -1.0 if setup.minimise else 1.0
        self.costs = np.array([setup.costs.get(action, 0.0) for action in log.actions])
        self.shares: Floats = log.counts / len(log)

    def propensities(self, rows: Rows, logger: LoggerModel | None = None) -> Floats:
        if logger:
            return logger.propensities(rows.contexts, rows.actions)
        return self.shares[rows.actions] if self.log.roles.propensity is None else rows.propensities

    def fit(
        self, rows: Rows, distil: Callable[[RuleBandit], Policy | None], judges: bool = True
    ) -> Judge:
        log = self.log
        agent = RuleBandit(log.actions, log.seed, costs=self.setup.costs)
        agent.study(rows.contexts, log.actions.names(rows.actions), self.sign * rows.rewards)
        unknown = judges and self.setup.propensities == "estimated"
        return Judge(
            agent, distil(agent), LoggerModel(rows, self.shares, log.seed) if unknown else None
        )

    def chooser(self, policy: Policy) -> Chooser:
        actions = np.array([self.log.action_index(rule.action) for rule in policy.branches])

        def choose(contexts: Table) -> Choices:
            fired = policy.fired(contexts)
            return Choices(fired, actions[fired])

        return choose

    def tally(self, choose: Chooser, rules: int, folds: Folds, judges: list[Judge]) -> Tally:
        """Score the whole log. A judge that has a policy of its own stands in for `choose`."""
        tally = Tally(len(self.costs), 2, rules)
        step = _EXPECTED_CELLS // len(self.costs)
        for batch in self.log.batches():
            for fold, judge in enumerate(judges):
                scored = batch.take(folds.of_bucket[batch.buckets] == fold)
                for start in range(0, len(scored), step):
                    self._add(tally, scored.take(slice(start, start + step)), choose, judge)
        return tally

    def _add(self, tally: Tally, rows: Rows, choose: Chooser, judge: Judge) -> None:
        own = choose(rows.contexts)
        stand_in = own if judge.policy is None else self.chooser(judge.policy)(rows.contexts)
        tally.add(
            own.rules,
            rows.buckets,
            rows.actions,
            self.sign * rows.rewards - self.costs[rows.actions],
            1 / self.propensities(rows, judge.logger),
            judge.agent.expected(rows.contexts) - self.costs,
            [own.actions, stand_in.actions],
        )
        if self.log.ruled_out.any():
            ruled_out = self.log.ruled_out[rows.allowed]
            tally.add_ruled_out(own.rules, ruled_out, [own.actions, stand_in.actions])
