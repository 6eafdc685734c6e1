"""A long table with every candidate's reward, as a world."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rulebandit.core.actions import CANDIDATES
from rulebandit.core.arrays import Floats, Ints
from rulebandit.core.errors import InputError
from rulebandit.tables.candidates import ID, CandidateSets, LongTable, check_set, from_long
from rulebandit.tables.files import as_numbers
from rulebandit.tables.frames import as_table
from rulebandit.tables.table import Column, Table
from rulebandit.worlds.base import Random
from rulebandit.worlds.dealt import CandidateDeal
from rulebandit.worlds.shuffled import Shuffled

# A column gives the reward away if, of at least so many pairs, it orders this share as that does.
_MIN_PAIRS = 100
_CONCORDANT = 0.99
_ROWS_PER_CATEGORY = 20  # with fewer, a category's mean reward is mostly its rows' own


class Rated(Shuffled):
    """A table with a row for each candidate of each `decision`, and the `reward` that it would
    earn. The column `action` gives candidates their ids. Any other column is context if it never
    varies within a decision, and else an attribute.

    Each decision is shown once per pass. Decisions and their candidates come in random order, and
    the learner sees only the reward of its choice. Rows with no reward are left out, and counted
    in `unrated`.
    """

    actions = CANDIDATES

    def __init__(
        self, table: Any, decision: str, reward: str, action: str | None = None, passes: int = 1
    ) -> None:
        rows = as_table(table)
        _check_columns(rows, decision, reward, action)
        long = from_long(rows, decision, action, skip=[reward])
        _check_sets(long, rows[decision])
        rewards = as_numbers(reward, rows[reward], lambda row: f"data row {row + 1}")[long.rows]
        if np.isinf(rewards).any():
            raise InputError(f"the rewards in {reward!r} must be finite numbers")
        rated = ~np.isnan(rewards)
        shown, sizes = np.unique(long.sets.owners[rated], return_counts=True)
        contexts, offered = long.contexts.take(shown), long.sets.table.take(rated)
        self.unrated, rewards = int(np.sum(~rated)), rewards[rated]
        if not np.diff(rewards)[np.diff(long.sets.owners[rated]) == 0].any():
            raise InputError(
                f"no {decision!r} has two candidates that differ in {reward!r}; a world needs "
                "every candidate's reward, and a log of past choices is for `rulebandit learn`"
            )
        self.whole = CandidateDeal.of(contexts, offered, sizes, rewards, rewards)
        self.width = len(contexts.columns) + int(sizes.mean()) * (len(offered.columns) + 2)
        super().__init__(len(sizes), passes)

    def situations(self, which: Ints, random: Random) -> CandidateDeal:
        """A table may well list the best candidate first, so its order is not kept."""
        deal = self.whole.take(which)
        sets = deal.candidates
        order = np.lexsort([random.random(len(sets.table)), sets.owners])
        shuffled, rewards = CandidateSets(sets.table.take(order), sets.starts), deal.rewards[order]
        return CandidateDeal(deal.contexts, rewards, rewards, shuffled)

    def giveaways(self) -> list[str]:
        """The attributes that, each alone, all but always tell which of two candidates earns more,
        and so may be known only after acting. Our own heuristic: it is the share of concordant
        pairs, as in Goodman and Kruskal's gamma, among neighbours in a shuffled set."""
        deal = self.situations(np.arange(self.size), np.random.default_rng(0))
        within = np.diff(deal.candidates.owners) == 0
        gains, found = np.sign(np.diff(deal.rewards)), []
        for name, values in _rankings(deal.candidates.table, deal.rewards):
            rises = np.subtract(values[1:] > values[:-1], values[1:] < values[:-1], dtype=float)
            same, opposite = (np.sum((rises * gains)[within] == sign) for sign in (1, -1))
            pairs = same + opposite
            if pairs >= _MIN_PAIRS and max(same, opposite) >= _CONCORDANT * pairs:
                found.append(name)
        return found


def _rankings(attributes: Table, rewards: Floats) -> Iterator[tuple[str, Floats]]:
    """Each attribute as numbers. A category, or a blank among them, stands for its mean reward."""
    for name, column in attributes.columns.items():
        if column.kind != "text":
            yield name, column.codes
        elif name != ID and len(column.levels) * _ROWS_PER_CATEGORY <= len(rewards):
            _, level, counts = np.unique(column.codes, return_inverse=True, return_counts=True)
            yield name, (np.bincount(level, rewards) / counts)[level]


def _check_columns(rows: Table, decision: str, reward: str, action: str | None) -> None:
    if len({decision, reward, action}) < 3:
        raise InputError("the decision, the reward and the action must be different columns")
    for name in filter(None, (decision, action)):
        if rows[name].kind == "number" and np.any(np.abs(rows[name].codes) >= 2.0**53):
            raise InputError(
                f"the numbers in {name!r} are too long to tell apart; give them as text"
            )


def _check_sets(long: LongTable, decisions: Column) -> None:
    """As `CandidateSets.check`, but naming the decision at fault."""
    try:
        long.sets.check()
    except InputError:
        names = decisions.values()
        for i, row in enumerate(long.rows[long.sets.starts[:-1]]):
            check_set([c.get(ID) for c in long.sets.records(i)], f" of decision {names[row]!r}")
        raise
