"""The question that is put to a log."""

from dataclasses import dataclass
from typing import Any, Literal

from rulebandit.logs.estimation.estimators import Estimator
from rulebandit.logs.reading.log import MissingReward
from rulebandit.logs.reading.roles import Roles

# "uniform" is assumed, of a choice among candidates that shows no tie to anything.
Propensities = Literal["logged", "randomized", "uniform", "estimated"]


@dataclass(frozen=True)
class Setup:
    roles: Roles
    propensities: Propensities
    estimator: Estimator
    minimise: bool
    costs: dict[Any, float]
    missing_reward: MissingReward
