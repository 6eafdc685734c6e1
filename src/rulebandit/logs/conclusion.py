"""From a tally to a result: what to use, and what it is worth in the user's units."""

from dataclasses import replace
from typing import Any

import numpy as np

from rulebandit.logs.estimates import Estimate
from rulebandit.logs.findings import Findings
from rulebandit.logs.guards import obstacle
from rulebandit.logs.result import (
    ActionEstimate,
    Health,
    Method,
    Result,
    RuleEstimate,
    Suspects,
    Trial,
)
from rulebandit.logs.scoring import OWN, STAND_IN, Scorer
from rulebandit.logs.tally import ESTIMATORS, EVERYWHERE, Tally
from rulebandit.rules.policy import Policy
from rulebandit.rules.rule import Rule


class Conclusion:
    """`branches` are the tally's segments: a policy's rules, or a lone one for a function."""

    def __init__(self, scorer: Scorer, tally: Tally, branches: list[Rule], method: Method) -> None:
        self.scorer, self.log, self.tally, self.branches = scorer, scorer.log, tally, branches
        self.method, self.findings = method, Findings(tally, scorer.setup.estimator)
        self.departures = [
            j
            for j, rule in enumerate(branches)
            if tally.rows[j].any()
            and (rule.action is None or self.log.action_index(rule.action) != self.findings.best)
        ]
        # Learned rules that fail anyway need no excuse.
        at_stake = method == "given" or (len(branches) > 1 and self.findings.lift().low > 0)
        self.obstacle = obstacle(scorer, self.findings, self.departures if at_stake else [])
        ends = scorer.sign * np.array(self.log.reward_range) - scorer.costs[:, None]
        self.least, self.most = float(ends.min()), float(ends.max())
        self.span = self.most - self.least

    def result(self, tested: Any, folds: int, learned_rows: int, suspects: Suspects) -> Result:
        log, findings, tally = self.log, self.findings, self.tally
        best, rivals = log.actions[findings.best], findings.rivals()
        lift, rules, learned = self._gain(EVERYWHERE), self._rules(), self.method != "given"
        if (learned and not tested.rules) or not self.departures:
            behind = Estimate(0.0, 0.0 - max(rivals.values(), default=0.0), 0.0)
            lift = self._cautious(behind, [findings.best], EVERYWHERE)
        personalise = lift.low > 0 and not self.obstacle
        target = STAND_IN if personalise or not learned else findings.best
        policy, value = tested, self._value(target)
        if learned:
            measured = zip(self.branches, rules, strict=True)
            branches = [replace(b, traffic=r.traffic, reward=r.reward.mean) for b, r in measured]
            tested = Policy.of(branches, tested.given_up)
            policy = tested if personalise else Policy([], best, 1.0, value.mean)
        scored = int(tally.rows.sum())
        return Result(
            policy=policy,
            personalise=personalise,
            best_fixed_action=best,
            value=value,
            lift=lift,
            lift_over_logged=self._cautious(findings.over_logged(target), [target], EVERYWHERE),
            logged_value=self._signed(tally.logged().estimate()),
            estimators={name: self._value(target, by=name) for name in ESTIMATORS},
            actions=self._actions(),
            rivals=[log.actions[action] for action in rivals],
            trial=Trial(tested, self._value(STAND_IN), rules),
            health=Health(
                rows=len(log),
                learned_rows=learned_rows,
                scored_rows=scored,
                effective_rows=tally.effective_rows(target),
                events=log.events,
                usual_reward=log.usual_reward,
                blank_rewards=log.blank_rewards,
                ruled_out_rows=int(tally.ruled_out[OWN if target == STAND_IN else target].sum()),
                folds=folds,
                suspects=suspects,
                obstacle=self.obstacle,
            ),
            method=self.method,
            setup=self.scorer.setup,
        )

    def _rules(self) -> list[RuleEstimate]:
        traffic = self.tally.rows.sum(axis=1) / self.tally.rows.sum()
        return [
            RuleEstimate(
                rule.when if rule.conditions else "else",
                rule.action,
                float(traffic[j]),
                self._value(STAND_IN, [j]),
                self._gain([j]) if j in self.departures else None,
            )
            for j, rule in enumerate(self.branches)
        ]

    def _actions(self) -> list[ActionEstimate]:
        return [
            ActionEstimate(
                action,
                int(self.log.counts[a]),
                self.tally.effective_rows(a),
                1 - self.findings.unsupported(a),
                self._value(a),
            )
            for a, action in enumerate(self.log.actions)
        ]

    def _value(self, target: int, where: Any = EVERYWHERE, by: Any = None) -> Estimate:
        value = self.findings.value(target, where, by)
        return self._signed(self._widened(value, [target], where).within(self.least, self.most))

    def _gain(self, where: Any) -> Estimate:
        return self._cautious(self.findings.lift(where), [STAND_IN, self.findings.best], where)

    def _cautious(self, lift: Estimate, targets: list[int], where: Any) -> Estimate:
        """Behind an obstacle, no interval may suggest a gain."""
        lift = self._widened(lift, targets, where).within(-self.span, self.span)
        return lift._replace(low=min(lift.low, 0.0)) if self.obstacle else lift

    def _widened(self, estimate: Estimate, targets: list[int], where: Any) -> Estimate:
        """Where an action was untried or not allowed, it might have earned any logged reward."""
        shares = self.findings.unsupported, self.findings.ruled_out
        unknown = max(share(t, where) for share in shares for t in targets) * self.span
        return Estimate(estimate.mean, estimate.low - unknown, estimate.high + unknown)

    def _signed(self, value: Estimate) -> Estimate:
        return value.negated() if self.scorer.setup.minimise else value
