"""Worlds whose contexts, rewards and any candidates are dealt a table at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rulebandit.core.actions import CANDIDATES, Actions
from rulebandit.core.arrays import Floats, Ints
from rulebandit.core.errors import InputError, whole
from rulebandit.tables.candidates import CandidateSets, identified, spans
from rulebandit.tables.frames import as_table
from rulebandit.tables.table import Table
from rulebandit.worlds.base import (
    CandidateRound,
    CompiledWorld,
    Outcome,
    Random,
    Round,
    stretches,
    world_random,
)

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

    @property
    def at_random(self) -> float:
        """The expected reward per row of choosing at random."""
        return float(self.means.mean())

    def cells(self, actions: Ints) -> Any:
        """Where `means` has the action of the given index in each row."""
        return np.arange(len(actions)), actions

    def share_best(self, actions: Ints) -> float:
        """The share of rows in which the action of the given index is a best one."""
        return float(np.mean(self.regrets[self.cells(actions)] == 0))

    def take(self, rows: Any) -> "Deal":
        return Deal(self.contexts.take(rows), self.means[rows], self.rewards[rows])

    def rounds(self, actions: Actions) -> Iterator[Round | CandidateRound]:
        def pay(rewards: list[float], regrets: list[float], action: Any) -> Outcome:
            index = actions.index(action)
            return Outcome(rewards[index], regrets[index])

        rows = self.contexts.records(), self.rewards.tolist(), self.regrets.tolist()
        for context, rewards, regrets in zip(*rows, strict=True):
            yield Round(context, partial(pay, rewards, regrets))


@dataclass(frozen=True, eq=False)
class CandidateDeal(Deal):
    """Each context has its own set of candidates. `means` and `rewards` are flat, with a number
    for each candidate, and an action's index is its position in its set."""

    candidates: CandidateSets

    @classmethod
    def of(
        cls, contexts: Any, candidates: Any, sizes: Any, means: Any, rewards: Any
    ) -> "CandidateDeal":
        """From any two tables. `candidates` holds one set after another, and `sizes` is the size
        of each set, or one size for all."""
        rows, offered = as_table(contexts), identified(candidates)
        each = np.full(len(rows), sizes) if np.ndim(sizes) == 0 else np.asarray(sizes)
        expected, paid = (np.asarray(values, np.float64).ravel() for values in (means, rewards))
        if each.shape != (len(rows),) or each.dtype.kind not in "iu" or np.any(each < 0):
            raise InputError(f"sizes must be a whole number, or one for each of {len(rows):,} rows")
        if not each.sum() == len(offered) == len(expected) == len(paid):
            raise InputError(
                f"the sizes add up to {each.sum():,}, but there are {len(offered):,} candidates, "
                f"{len(expected):,} means and {len(paid):,} rewards"
            )
        sets = CandidateSets(offered, np.append(0, each.astype(np.int64).cumsum()))
        return cls(rows, expected, paid, sets.check())

    @property
    def regrets(self) -> Floats:
        sets = self.candidates
        return np.maximum.reduceat(self.means, sets.starts[:-1])[sets.owners] - self.means

    @property
    def at_random(self) -> float:
        sets = self.candidates
        return float(np.average(self.means, weights=1 / sets.sizes[sets.owners]))

    def cells(self, actions: Ints) -> Any:
        return self.candidates.starts[:-1] + actions

    def take(self, rows: Any) -> "CandidateDeal":
        sets = self.candidates
        kept, starts = spans(sets.starts[:-1][rows], sets.sizes[rows])
        taken = CandidateSets(sets.table.take(kept), starts)
        return CandidateDeal(self.contexts.take(rows), self.means[kept], self.rewards[kept], taken)

    def rounds(self, actions: Actions) -> Iterator[CandidateRound]:
        def pay(rows: range, position: int) -> Outcome:
            row = rows[whole("the chosen position", position, 0, len(rows) - 1)]
            return Outcome(self.rewards.item(row), regrets.item(row))

        regrets, starts = self.regrets, self.candidates.starts.tolist()
        for i, context in enumerate(self.contexts.records()):
            rows = range(starts[i], starts[i + 1])
            yield CandidateRound(context, self.candidates.records(i), partial(pay, rows))


class DealtWorld(CompiledWorld):
    """A subclass sets `actions` and writes `deal`. Only listed actions are played compiled."""

    width = 16  # about how many cells a step has, with any candidates; sets the size of a deal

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

    def rounds(self, seed: int | None = None) -> Iterator[Round | CandidateRound]:
        for deal in self.deals(world_random(seed)):
            if isinstance(deal, CandidateDeal) != (self.actions is CANDIDATES):
                raise InputError(
                    "a CandidateDeal goes with actions = CANDIDATES, a Deal with a list"
                )
            yield from deal.rounds(self.actions)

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
