"""What a log says about a policy."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple

from rulebandit.learners.base import Learner
from rulebandit.logs.columns import Roles
from rulebandit.logs.estimates import Estimate
from rulebandit.logs.log import MissingReward
from rulebandit.logs.tally import Estimator
from rulebandit.logs.verdict import sentences, summary
from rulebandit.rules.policy import Policy

Propensities = Literal["logged", "randomized", "estimated"]
Method = Literal["cross-fitted", "held out", "given"]


class Obstacle(NamedTuple):
    """Why no lift can be claimed, whatever the estimates say."""

    kind: Literal["too little data", "poor overlap", "deterministic logger"]
    reason: str


class Suspects(NamedTuple):
    """Context columns that deserve a second look."""

    action_depends_on: list[str]
    reveal_reward: list[str]


@dataclass(frozen=True)
class Setup:
    """The question that was put to the log."""

    roles: Roles
    propensities: Propensities
    estimator: Estimator
    minimise: bool
    costs: dict[Any, float]
    missing_reward: MissingReward


@dataclass(frozen=True)
class RuleEstimate:
    """`gain` is over the best fixed action, per row that the rule decides; None for that action."""

    when: str
    action: Any
    traffic: float
    reward: Estimate
    gain: Estimate | None


@dataclass(frozen=True)
class ActionEstimate:
    """`value` is that of giving the action to everybody. `support` is the share of rows on which
    the logger could have taken it."""

    action: Any
    rows: int
    effective_rows: float
    support: float
    value: Estimate


@dataclass(frozen=True)
class Health:
    """`effective_rows` is the effective sample size behind the result's value, and `events` counts
    the rewards that differ from the commonest one. On `ruled_out_rows` of the scored rows, the
    result's policy gives an action that the log's `allowed` column leaves out."""

    rows: int
    learned_rows: int
    scored_rows: int
    effective_rows: float
    events: int
    usual_reward: float
    blank_rewards: int
    ruled_out_rows: int
    folds: int
    suspects: Suspects
    obstacle: Obstacle | None


@dataclass(frozen=True)
class Trial:
    """The rules or function that were put to the test. Its last rule is the default."""

    policy: Any
    value: Estimate
    rules: list[RuleEstimate]


@dataclass(frozen=True, repr=False)
class Result:
    """Values are rewards per row, after costs. A lift is an improvement, also when minimising.

    `policy` is what to use: the rules if `personalise`, or else `best_fixed_action` for everybody.
    `value` and `lift_over_logged` are about `policy`. `lift` is about the rules in `trial`, against
    the best fixed action. From `evaluate`, `policy` is always the one that was given.
    """

    policy: Any
    personalise: bool
    best_fixed_action: Any
    value: Estimate
    lift: Estimate
    lift_over_logged: Estimate
    logged_value: Estimate
    estimators: dict[Estimator, Estimate]  # the value, by each
    actions: list[ActionEstimate]
    rivals: list[Any]  # the fixed actions that the best one does not clearly beat
    trial: Trial
    health: Health
    method: Method
    setup: Setup
    agent: Learner | None = field(default=None, compare=False)

    @property
    def verdict(self) -> list[str]:
        """The answer in sentences, of which the first can stand alone."""
        return sentences(self)

    def to_dict(self) -> dict[str, Any]:
        """Everything but the agent, as plain values for JSON."""
        trial = {"value": self.trial.value, "rules": self.trial.rules}
        in_use = self.policy is self.trial.policy
        fields = vars(self) | {
            "verdict": self.verdict,
            "policy": self.policy.to_dict() if isinstance(self.policy, Policy) else None,
            "rules": self.trial.rules[:-1] if in_use else [],
            "trial": trial,
        }
        return {name: _plain(value) for name, value in fields.items() if name != "agent"}

    def __repr__(self) -> str:
        return summary(self)


def _plain(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        value = value._asdict()
    elif hasattr(value, "__dataclass_fields__"):
        value = asdict(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return list(map(_plain, value)) if isinstance(value, list) else value
