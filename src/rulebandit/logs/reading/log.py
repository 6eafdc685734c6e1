"""A log of decisions: checked once, sampled, and then read again in pieces of bounded size.

Rows are hashed into buckets, and a group's rows share one. Folds are made of whole buckets, and
intervals come from the buckets' sums, so memory grows with neither rows nor groups.
"""

import copy
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, Literal

import numpy as np

from rulebandit.core.actions import Named
from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.core.errors import InputError, real, unknown, whole
from rulebandit.logs import tuning
from rulebandit.logs.reading import allowed
from rulebandit.logs.reading.origin import Offers, Origin
from rulebandit.logs.reading.roles import Roles
from rulebandit.logs.reading.rows import Rows, Spool, joined
from rulebandit.logs.reading.time import time_columns
from rulebandit.logs.tuning import BUCKETS
from rulebandit.rules.conditions import shown
from rulebandit.tables.files import as_numbers
from rulebandit.tables.table import Column, Table, decode

MAX_ACTIONS = 500
MAX_REWARD = 1e50  # weighted sums of its fourth power must stay finite
MIN_PROPENSITY = 1e-20
_BATCH_CELLS = 3_000_000

MissingReward = float | Literal["drop"] | None


class Log:
    """`sample` holds all rows or, where they are too many to learn from, a random `share`.

    `times` are the context's columns that say when a row was decided, and `features` the others,
    which rules may read. `clock` is the best such column, even from outside the context.

    Where decisions were among candidates, a row is a decision and finds its own in the `offers` by
    its position. All rows then have one and the same action, "a candidate".
    """

    def __init__(
        self,
        origin: Origin,
        roles: Roles,
        offers: Offers | None = None,
        missing_reward: MissingReward = None,
        seed: int = 0,
    ) -> None:
        if not len(origin):
            raise InputError("the log has no rows")
        if missing_reward not in (None, "drop"):
            real('missing_reward, unless it is "drop",', missing_reward)
        self.origin, self.roles, self.missing_reward = origin, roles, missing_reward
        self.offers, self.seed = offers, whole("seed", seed)
        self.cells = len(roles.context)  # that a row takes, to learn from it
        if offers:
            self.cells += len(offers.sets.table.columns) + int(offers.sets.sizes.mean())
        most = min(tuning.SAMPLE_ROWS, tuning.SAMPLE_CELLS // max(self.cells, 1))
        self.share = 1.0 if len(origin) <= most else min(most / len(origin), 0.5)
        self._indices: dict[float, int] = {}  # of each action's code, in order of appearance
        self._names: list[Any] = []
        self._allowed_sets: list[str] = []
        self._dropped: Counter[float] = Counter()  # for an empty reward, by the action's code
        self._spool = Spool()
        self._filters: list[Callable[[Rows], Flags]] = []
        self._survey()
        contexts = self.sample.contexts
        self.times = time_columns(contexts.select(roles.context))
        self.features = [name for name in roles.context if name not in self.times]
        dated = [roles.clock] if roles.clock and contexts[roles.clock].kind == "date" else []
        self.clock = next(iter(self.times + time_columns(contexts.select(dated))), None)

    def __len__(self) -> int:
        return int(self.counts.sum())

    def batches(self) -> Iterable[Rows]:
        if self.share == 1:
            return [self.sample]
        return map(self._filtered, self._spool.read(like=self.sample))

    def where(self, keep: Callable[[Rows], Flags]) -> "Log":
        """Some of the rows, with the same actions."""
        log = copy.copy(self)
        log._filters, log.sample = [*self._filters, keep], self.sample.take(keep(self.sample))
        log._count()
        return log

    def action_index(self, name: Any) -> int:
        """The log's action that `name` means, even if one is a number and the other is text."""
        spelled = {shown(action): index for index, action in enumerate(self.actions)}
        if name in self._names:
            return self.actions.index(name)
        if shown(name) in spelled:
            return spelled[shown(name)]
        with suppress(ValueError, RecursionError):  # typed as 1.0, 0.10 or True
            if isinstance(name, str) and (value := json.loads(name.lower())) in self._names:
                return self.actions.index(value)
        raise InputError(f"{unknown('action', name, self.actions)} (the log has no such rows)")

    def allowed(self, rows: Rows) -> Flags:
        """For each row and action. Whatever a row lists, the action that it took was allowed."""
        flags: Flags = ~self.ruled_out[rows.allowed]
        flags[np.arange(len(rows)), rows.actions] = True
        return flags

    def _filtered(self, rows: Rows) -> Rows:
        for keep in self._filters:
            rows = rows.take(keep(rows))
        return rows

    def _survey(self) -> None:
        lowest, highest = np.inf, -np.inf
        pieces: list[Rows] = []
        for rows, sampled in self._read():
            if not pieces:
                values, times = np.unique(rows.rewards, return_counts=True)
                self.usual_reward = float(values[times.argmax()])
            if self.share < 1:
                self._spool.append(rows)
            pieces.append(rows.take(sampled))
            lowest, highest = min(lowest, rows.rewards.min()), max(highest, rows.rewards.max())
        if not pieces:
            raise InputError(f"the reward column {self.roles.reward!r} is empty")
        if len(self._names) < 2 and not self.offers:
            raise InputError(
                f"every row has the action {self._names[0]!r}, so there is nothing to compare it "
                "with; use a log in which actions vary"
            )
        self.actions, self.sample = Named(self._names), joined(pieces)
        self.ruled_out = allowed.ruled_out(self._allowed_sets, self.actions)
        self._count()
        self.rows_read = len(self)
        self.dropped = np.array([self._dropped[code] for code in self._indices])  # by action
        # Rewards that are all 0 or all 1 are taken for a yes or no that could have differed.
        binary = lowest == highest and lowest in (0, 1)
        self.reward_range = (0.0, 1.0) if binary else (float(lowest), float(highest))

    def _count(self) -> None:
        self.counts, self.bucket_sizes = np.zeros(len(self.actions)), np.zeros(BUCKETS)
        self.events, sets = 0, np.zeros(len(self.ruled_out))
        for rows in self.batches():
            sets += np.bincount(rows.allowed % len(sets), minlength=len(sets))
            self.counts += np.bincount(rows.actions, minlength=len(self.actions))
            self.bucket_sizes += np.bincount(rows.buckets, minlength=BUCKETS)
            self.events += int(np.count_nonzero(rows.rewards != self.usual_reward))
        self.ruled_out_rows = sets @ self.ruled_out  # by action
        self.always_allowed = self.ruled_out_rows == 0

    def _read(self) -> Iterator[tuple[Rows, Flags]]:
        """Each piece, and which of its rows belong to the sample."""
        self.blank_rewards, start = 0, 0
        for table in self.origin.batches(_BATCH_CELLS // max(len(self.roles.names), 8)):
            numbers = np.arange(start, start + len(table))
            start += len(table)
            rewards = self._numbers(table, self.roles.reward, numbers)
            blank = np.isnan(rewards)
            self.blank_rewards += int(np.count_nonzero(blank))
            if self.missing_reward == "drop":
                codes, counts = np.unique(self._actions(table).codes[blank], return_counts=True)
                self._dropped.update(dict(zip(codes.tolist(), counts.tolist(), strict=True)))
                table, numbers, rewards = table.take(~blank), numbers[~blank], rewards[~blank]
            elif self.missing_reward is not None:
                rewards = np.where(blank, self.missing_reward, rewards)
            if len(table):
                buckets = _buckets(numbers, self.seed)
                yield (
                    self._checked(table, numbers, rewards, buckets),
                    buckets < self.share * BUCKETS,
                )

    def _checked(self, table: Table, numbers: Ints, rewards: Floats, buckets: Ints) -> Rows:
        roles = self.roles

        def require(name: str, cells: Floats, fine: Flags, need: str) -> None:
            if not fine.all():
                cell = cells[fine.argmin()]
                found = "the cell is empty" if np.isnan(cell) else f"{cell:.10g} is out of range"
                place = self.origin.where(int(numbers[fine.argmin()]))
                raise InputError(f"{place}, column {name!r}: {found}; {need}")

        action = self._actions(table)
        require(
            str(roles.action), action.codes, ~np.isnan(action.codes), "every row needs an action"
        )
        need = "say what an empty reward means with --missing-reward 0 or --missing-reward drop"
        require(roles.reward, rewards, ~np.isnan(rewards), need)
        need = f"a reward lies within {MAX_REWARD:g} of zero"
        require(roles.reward, rewards, np.abs(rewards) <= MAX_REWARD, need)
        chances = np.full(len(table), np.nan)
        if roles.propensity is not None:
            chances = self._numbers(table, roles.propensity, numbers)
            need = "a propensity is the logged action's probability, above 0 and at most 1"
            require(roles.propensity, chances, (chances >= MIN_PROPENSITY) & (chances <= 1), need)
        if roles.group is not None:
            groups = table[roles.group].codes + 0.0  # a row with no group is one of its own
            grouped = _buckets(groups.view(np.int64), self.seed)
            buckets = np.where(np.isnan(groups), buckets, grouped)
        sets = np.full(len(table), allowed.UNRESTRICTED)
        if roles.allowed is not None:
            sets = allowed.set_numbers(table[roles.allowed])
            self._allowed_sets = table[roles.allowed].levels
        contexts = table.select([*roles.context, *filter(None, [roles.clock])])
        return Rows(contexts, self._indexed(action), rewards, chances, buckets, sets, numbers)

    def _actions(self, table: Table) -> Column:
        if self.offers:
            return Column("text", np.zeros(len(table)), ["a candidate"])
        return table[str(self.roles.action)]

    def _numbers(self, table: Table, name: str, numbers: Ints) -> Floats:
        return as_numbers(name, table[name], lambda row: self.origin.where(int(numbers[row])))

    def _indexed(self, action: Column) -> Ints:
        codes = np.unique(action.codes)
        if len(self._indices.keys() | set(codes.tolist())) > MAX_ACTIONS:
            raise InputError(
                f"column {self.roles.action!r} holds more than {MAX_ACTIONS} different actions; "
                "name the column of actions, or merge them into fewer"
            )
        new = [code for code in codes.tolist() if code not in self._indices]
        names = {code: decode(action.kind, code, action.levels) for code in new}
        for code in sorted(new, key=names.__getitem__):
            self._indices[code] = len(self._names)
            self._names.append(str(names[code]) if action.kind == "date" else names[code])
        indices = np.array([self._indices[code] for code in codes.tolist()])
        return indices[np.searchsorted(codes, action.codes)]


def _buckets(keys: Ints, seed: int) -> Ints:
    """SplitMix64's mixing, so that a bucket says nothing of a row's place in the file."""
    z = keys.view(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        z = (z ^ (z >> np.uint64(shift))) * np.uint64(factor)
    return (z >> np.uint64(32)).view(np.int64) % BUCKETS
