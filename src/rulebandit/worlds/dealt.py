"""Worlds with a few named actions, whose contexts and rewards are dealt a table at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Ints
from rulebandit.core.errors import whole
from rulebandit.tables.table import Table
from rulebandit.worlds.base import CompiledWorld, Outcome, Random, Round, stretches, world_random

if TYPE_CHECKING:
    from rulebandit.learners.base import Learner


@dataclass(frozen=True, eq=False)
class Deal:
    """Contexts, with what every action would earn in each."""

    contexts: Table
    means: Floats  # (rows, actions) expected rewards
    rewards: Floats  # (rows, actions)

    @classmethod
    def by_chance(cls, contexts: Table, means: Floats, random: Random) -> "Deal":
        """Rewards of 1 with the probabilities `means`, and otherwise 0."""
        return cls(contexts, means, (random.random((len(means), 1)) < means).astype(np.float64))

    @property
    def regrets(self) -> Floats:
        by_action = np.ascontiguousarray(self.means.T)  # NumPy is slow along a short last axis
        return np.asarray(by_action.max(axis=0) - by_action).T

    def share_best(self, actions: Ints) -> float:
        """The share of rows in which the action of the given index is a best one."""
        return float(np.mean(self.regrets[np.arange(len(actions)), actions] == 0))

    def take(self, rows: Any) -> "Deal":
        return Deal(self.contexts.take(rows), self.means[rows], self.rewards[rows])


class DealtWorld(CompiledWorld):
    """A subclass sets `actions` and writes `deal`."""

    width = 16  # about how many columns a context has; wider ones are dealt fewer at a time

    def deal(self, rows: int, random: Random) -> Deal:
        raise NotImplementedError

    def deals(self, random: Random) -> Iterator[Deal]:
        """The deals of one run."""
        return (self.deal(rows, random) for rows in stretches(self.width + len(self.actions)))

    def sample(self, rows: int = 10_000, seed: int | None = None) -> Deal:
        """Fresh contexts with every action's reward, to make a log or to judge a policy."""
        return self.deal(whole("rows", rows, 1), world_random(seed))

    def exam(self, steps: int, seed: int | None = None) -> Deal:
        """The contexts on which to judge what was learned in so many steps."""
        return self.sample(min(20_000, 2_000_000 // self.width), seed)

    def rounds(self, seed: int | None = None) -> Iterator[Round]:
        def pay(rewards: list[float], regrets: list[float], action: Any) -> Outcome:
            index = self.actions.index(action)
            return Outcome(rewards[index], regrets[index])

        for deal in self.deals(world_random(seed)):
            rows = deal.contexts.records(), deal.rewards.tolist(), deal.regrets.tolist()
            for context, rewards, regrets in zip(*rows, strict=True):
                yield Round(context, partial(pay, rewards, regrets))

    def states(self, learner: "Learner", seed: int | None) -> Iterator[tuple[Any, int]]:
        order = self.actions.indices(learner.actions)
        for deal in self.deals(world_random(seed)):
            learner.check_rewards([deal.rewards.min(), deal.rewards.max()])
            rewards, regrets = (
                np.ascontiguousarray(values.T[order], np.float64)
                for values in (deal.rewards, deal.regrets)
            )
            rows = learner.schema.encode_table(deal.contexts, learner.widen)
            yield DealtState(np.empty(rows.shape[1]), rows, rewards, regrets), len(rows)


class DealtState(NamedTuple):
    x: Floats  # (slots,)
    rows: Floats  # (steps, slots)
    rewards: Floats  # (actions, steps)
    regrets: Floats  # (actions, steps)

    def observe(self, step: int) -> None:
        for slot in range(self.x.size):
            self.x[slot] = self.rows[step, slot]

    def pay(self, step: int, action: int) -> tuple[float, float, bool]:
        return self.rewards[action, step], self.regrets[action, step], False
