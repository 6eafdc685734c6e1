"""From estimates to findings: what to use, and what it is worth in the user's units."""

from dataclasses import replace
from typing import Any

import numpy as np

from rulebandit.core.arrays import Flags
from rulebandit.logs.diagnostics.design import Suspects
from rulebandit.logs.diagnostics.obstacles import obstacle
from rulebandit.logs.estimation.comparison import Comparison, Scale
from rulebandit.logs.estimation.cross_fitting import IN_SAMPLE, OUT_OF_FOLD, CrossFitter
from rulebandit.logs.estimation.estimators import ESTIMATORS, EVERYWHERE, Estimators
from rulebandit.logs.estimation.intervals import Estimate
from rulebandit.logs.verdict.findings import (
    ActionEstimate,
    Findings,
    Health,
    Method,
    PointsEstimate,
    RuleEstimate,
    Timing,
    Trial,
)
from rulebandit.rules.policy import Policy
from rulebandit.rules.rule import Rule
from rulebandit.rules.scorecard import Scorecard
from rulebandit.tables.table import decode


class Conclusion:
    """`tested` is the policy that the estimators scored, and `common` flags the baselines that
    could be advised for everybody."""

    def __init__(
        self,
        fitter: CrossFitter,
        estimators: Estimators,
        tested: Any,
        method: Method,
        common: Flags,
    ) -> None:
        self.fitter, self.estimators = fitter, estimators
        self.log, self.tested, self.method = fitter.log, tested, method
        sign = fitter.sign
        ends = sign * np.array(self.log.reward_range)
        self.scale = Scale.of(sign * self.log.sample.rewards, ends, fitter.costs)
        self.span = float(np.ptp(self.scale.bounds()))
        self.comparison = Comparison(estimators, fitter.setup.estimator, self.scale, common)
        self.departures = [
            j
            for j, baseline in enumerate(fitter.space.segments(tested))
            if estimators.rows[j].any() and baseline != self.comparison.best
        ]
        # Learned rules that fail anyway need no excuse.
        at_stake = method == "given" or (tested.rules and self.comparison.lift().low > 0)
        self.obstacle = obstacle(fitter, self.comparison, self.departures if at_stake else [])

    def findings(
        self,
        folds: int,
        learned_rows: int,
        suspects: Suspects,
        change: float | None = None,
    ) -> Findings:
        log, comparison, estimators = self.log, self.comparison, self.estimators
        space, rivals, learned = self.fitter.space, comparison.rivals(), self.method != "given"
        tested, rules = self._scorecard() if log.offers else self._rule_list()
        lift = self._gain(comparison.lift())
        if (learned and not tested.rules) or not self.departures:
            behind = Estimate(0.0, 0.0 - max(rivals.values(), default=0.0), 0.0)
            lift = self._cautious(behind, [comparison.best], EVERYWHERE)
        personalise = lift.low > 0 and not self.obstacle
        in_use = personalise or not learned or not comparison.has_baseline
        target = OUT_OF_FOLD if in_use else comparison.best
        value = self._value(target)
        policy = tested if in_use else space.baseline(comparison.best, value.mean)
        scored = int(estimators.rows.sum())
        return Findings(
            policy=policy,
            personalise=personalise,
            best_fixed_action=None if log.offers else log.actions[comparison.best],
            value=value,
            lift=lift,
            lift_over_logged=self._cautious(comparison.over_logged(target), [target], EVERYWHERE),
            logged_value=self._signed(comparison.logged()),
            baseline_value=self._value(comparison.best),
            estimators={name: self._value(target, by=name) for name in ESTIMATORS},
            actions=[] if log.offers else self._actions(),
            rivals=[log.actions[action] for action in rivals],
            trial=Trial(tested, self._value(OUT_OF_FOLD), rules),
            health=Health(
                rows=len(log),
                options=space.width,
                learned_rows=learned_rows,
                scored_rows=scored,
                effective_rows=estimators.effective_rows(target),
                events=log.events,
                usual_reward=log.usual_reward,
                blank_rewards=log.blank_rewards,
                ruled_out_rows=int(estimators.ruled_out[IN_SAMPLE if in_use else target].sum()),
                folds=folds,
                timing=self._timing(change),
                suspects=suspects,
                obstacle=self.obstacle,
            ),
            method=self.method,
            setup=self.fitter.setup,
        )

    def _timing(self, change: float | None) -> Timing:
        log, periods, since = self.log, self.fitter.periods, None
        if change is not None:
            since = str(decode(log.sample.contexts[log.times[0]].kind, change, []))
        count, column = (len(periods.counts), periods.column) if periods else (1, None)
        return Timing(log.times, count, column, since, log.rows_read - len(log))

    def _rule_list(self) -> tuple[Any, list[RuleEstimate]]:
        """The tested policy and its rules' figures, which learned rules then carry."""
        tested = self.tested
        branches = tested.branches if isinstance(tested, Policy) else [Rule((), None)]
        traffic = self.estimators.rows.sum(axis=1) / self.estimators.rows.sum()
        gains = self.comparison.gains(self.departures)
        rules = [
            RuleEstimate(
                rule.when if rule.conditions else "else",
                rule.action,
                float(traffic[j]),
                self._value(OUT_OF_FOLD, [j]),
                self._gain(gains[j], [j]) if j in gains else None,
            )
            for j, rule in enumerate(branches)
        ]
        if self.method == "given":
            return tested, rules
        measured = zip(branches, rules, strict=True)
        branches = [replace(b, traffic=r.traffic, reward=r.reward.mean) for b, r in measured]
        return Policy.of(branches, tested.given_up), rules

    def _scorecard(self) -> tuple[Any, list[PointsEstimate]]:
        """Points add up, so no decision belongs to one rule, and a rule has no gain of its own."""
        card, choices = self.tested, self.fitter.space.choosing(self.log.sample)
        if not isinstance(card, Scorecard):
            return card, []
        whole, rules = choices(card), []
        for j, rule in enumerate(card.rules):
            without = choices(Scorecard(card.rules[:j] + card.rules[j + 1 :]))
            rules.append(
                PointsEstimate(rule.when, rule.points, float(np.mean(whole.apart(without) > 0)))
            )
        return card, rules

    def _actions(self) -> list[ActionEstimate]:
        return [
            ActionEstimate(
                action,
                int(self.log.counts[a]),
                self.estimators.effective_rows(a),
                1 - self.comparison.unsupported(a),
                int(self.log.ruled_out_rows[a]),
                self._value(a),
            )
            for a, action in enumerate(self.log.actions)
        ]

    def _value(self, target: int, where: Any = EVERYWHERE, by: Any = None) -> Estimate:
        value = self.comparison.value(target, where, by)
        return self._signed(
            self._widened(value, [target], where).within(*self.scale.bounds(target))
        )

    def _gain(self, gain: Estimate, where: Any = EVERYWHERE) -> Estimate:
        return self._cautious(gain, [OUT_OF_FOLD, self.comparison.best], where)

    def _cautious(self, lift: Estimate, targets: list[int], where: Any) -> Estimate:
        """Behind an obstacle, no interval may suggest a gain."""
        lift = self._widened(lift, targets, where).within(-self.span, self.span)
        return lift._replace(low=min(lift.low, 0.0)) if self.obstacle else lift

    def _widened(self, estimate: Estimate, targets: list[int], where: Any) -> Estimate:
        """Where an action was untried or not allowed, it might have earned any logged reward."""
        shares = self.comparison.unsupported, self.comparison.ruled_out
        unknown = max(share(t, where) for share in shares for t in targets) * self.span
        return Estimate(estimate.mean, estimate.low - unknown, estimate.high + unknown)

    def _signed(self, value: Estimate) -> Estimate:
        return value.negated() if self.fitter.setup.minimise else value
