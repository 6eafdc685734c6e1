"""What a log says about a policy, in figures."""

from dataclasses import dataclass
from typing import Any, Literal

from rulebandit.logs.diagnostics.design import Suspects
from rulebandit.logs.diagnostics.obstacles import Obstacle
from rulebandit.logs.estimation.estimators import Estimator
from rulebandit.logs.estimation.intervals import Estimate
from rulebandit.logs.estimation.setup import Setup

Method = Literal["cross-fitted", "held out", "given"]


@dataclass(frozen=True)
class RuleEstimate:
    """`gain` is over the best fixed action, per row that the rule decides; None for that action."""

    when: str
    action: Any
    traffic: float
    reward: Estimate
    gain: Estimate | None


@dataclass(frozen=True)
class PointsEstimate:
    """A scorecard's rule. `traffic` is the share of decisions whose best candidates would be others
    without it."""

    when: str
    points: int
    traffic: float


@dataclass(frozen=True)
class ActionEstimate:
    """`value` is that of giving the action to everybody. `support` is the share of rows on which
    the logger could have taken it, and `ruled_out_rows` counts those that did not allow it. From
    `learn_from_log`, those rows get the best allowed action in its place."""

    action: Any
    rows: int
    effective_rows: float
    support: float
    ruled_out_rows: int
    value: Estimate


@dataclass(frozen=True)
class Timing:
    """`columns` are those of the context that say when a row was decided. The split between the
    actions held still within each of so many `periods`, by the column `split_by` or else by the
    order of the rows. The effect has been the same `since` a time in the first of `columns`.
    Rows before that are left out, as are periods in which a test lacked an action."""

    columns: list[str]
    periods: int
    split_by: str | None
    since: str | None
    rows_left_out: int


@dataclass(frozen=True)
class Health:
    """`effective_rows` is the effective sample size behind the result's value, and `events` counts
    the rewards that differ from the commonest one. On `ruled_out_rows` of the scored rows, the
    result's policy gives an action that the log's `allowed` column leaves out. Among candidates, a
    row is a decision. A mean one had so many `options`."""

    rows: int
    options: float
    learned_rows: int
    scored_rows: int
    effective_rows: float
    events: int
    usual_reward: float
    blank_rewards: int
    ruled_out_rows: int
    folds: int
    timing: Timing
    suspects: Suspects
    obstacle: Obstacle | None


@dataclass(frozen=True)
class Trial:
    """The rules or function that were put to the test. A list's last rule is the default."""

    policy: Any
    value: Estimate
    rules: list[RuleEstimate] | list[PointsEstimate]


@dataclass(frozen=True, repr=False)
class Findings:
    """Values are rewards per row, after costs. A lift is an improvement, also when minimising.

    `policy` is what to use: the rules if `personalise`, or else `best_fixed_action` for everybody.
    Where every action is banned somewhere, it is the rules all the same.
    `value` and `lift_over_logged` are about `policy`. `lift` is about the rules in `trial`, against
    the best fixed action. From `evaluate`, `policy` is always the one that was given.

    Among candidates a random choice takes the place of the best fixed action, which is None. As a
    policy it is a scorecard with no rules. Either one is the *baseline*.
    """

    policy: Any
    personalise: bool
    best_fixed_action: Any
    value: Estimate
    lift: Estimate
    lift_over_logged: Estimate
    logged_value: Estimate
    baseline_value: Estimate
    estimators: dict[Estimator, Estimate]  # the value, by each
    actions: list[ActionEstimate]
    rivals: list[Any]  # the fixed actions that the best one does not clearly beat
    trial: Trial
    health: Health
    method: Method
    setup: Setup
