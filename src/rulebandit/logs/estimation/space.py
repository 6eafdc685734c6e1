"""All that an analysis needs to know of what an action is. `logs/spaces` has one for each kind.

A policy is compared with *baselines* that take no learning: each fixed action where actions are
named, and a random choice among candidates. A row's entry in `Rows.actions` is the one baseline
that might have done what the logger did.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Protocol, Self

from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.learners.rulebandit.agent import RuleBandit
from rulebandit.logs.estimation.estimators import Targets
from rulebandit.logs.reading.log import Log
from rulebandit.logs.reading.rows import Rows
from rulebandit.rules.policy import Policy
from rulebandit.rules.scorecard import Scorecard
from rulebandit.tables.table import Table

Rules = Policy | Scorecard


class Choices(Protocol):
    """What a policy π does on some rows."""

    @property
    def segments(self) -> Ints:
        """Each row's index in the policy's `segments`."""

    @property
    def taken(self) -> Floats:
        """π(a | x) for the logged action a."""

    def mean(self, expected: Floats) -> Floats:
        """Σ π(a | x) m(x, a), for a space's `expected` rewards m."""

    def apart(self, other: Self) -> Floats:
        """The total variation distance: 0 where both do the same, 1 where they never do."""

    def merged(self, other: Self, where: Flags) -> Self:
        """The other's on some rows, and these on the rest."""


Chooser = Callable[[Rows], Choices]
Propensity = Callable[[Rows], Floats]


class ActionSpace(ABC):
    width: float  # how many actions a mean row had to choose from
    shares_model = False  # whether a row of one action tells about the others

    def __init__(self, log: Log, costs: Mapping[Any, float]) -> None:
        self.log, self.costs = log, costs

    @abstractmethod
    def taken(self, rows: Rows, columns: list[str]) -> Table:
        """These columns of the context, and any that describe the logged action."""

    @abstractmethod
    def even_chances(self, rows: Rows) -> Floats:
        """The propensities of a logger that looks at nothing."""

    @abstractmethod
    def propensity_model(self, rows: Rows) -> Propensity:
        """Fitted to these rows, on all of their context."""

    @abstractmethod
    def study(
        self,
        rows: Rows,
        columns: list[str],
        values: Floats,
        weights: Floats | None = None,
        advising: bool = False,
    ) -> RuleBandit:
        """A regression on context and action. If `advising`, it hears of costs and offers too."""

    @abstractmethod
    def expected(self, agent: RuleBandit, rows: Rows, columns: list[str]) -> Floats:
        """For every action of every row, in a layout that `Choices.mean` and `targets` know."""

    @abstractmethod
    def logged(self, rows: Rows) -> Choices:
        """What the logger did."""

    @abstractmethod
    def choosing(self, rows: Rows) -> Callable[[Any], Choices]:
        """What rules, a learner or a function do on these rows. It remembers where conditions
        hold, so that many variants of a policy are quick to try."""

    @abstractmethod
    def targets(
        self, rows: Rows, expected: Floats, policies: list[Any], first_choices: bool
    ) -> Targets:
        """The baselines, and then policies with these `Choices`."""

    @abstractmethod
    def segments(self, policy: Any) -> list[int | None]:
        """The kinds of row that are scored apart, each with the baseline that the policy follows
        there, if any."""

    @abstractmethod
    def simpler(self, policy: Any, banned: Flags) -> Iterator[Rules]:
        """The policy with a rule less, or with a condition less that is not there for a ban."""

    @abstractmethod
    def baseline(self, index: int, value: float) -> Rules:
        """A baseline as a policy."""

    def chooser(self, policy: Any) -> Chooser:
        return lambda rows: self.choosing(rows)(policy)

    @staticmethod
    def variants(rule: Any, loosen: bool = True) -> Iterator[list[Any]]:
        """What may stand in a rule's place: nothing, or the rule without one of its conditions."""
        yield []
        parts = rule.conditions
        for k in range(len(parts) if loosen and len(parts) > 1 else 0):
            yield [replace(rule, conditions=parts[:k] + parts[k + 1 :])]
