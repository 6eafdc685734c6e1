"""The agent that learns from a journal's examples, and its recovery after a crash or a loss."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np

from rulebandit.core.actions import CANDIDATES
from rulebandit.core.arrays import Flags
from rulebandit.core.errors import InputError
from rulebandit.learners.rulebandit.agent import RuleBandit
from rulebandit.learners.rulebandit.config import MAX_SAMPLED_SET
from rulebandit.live import snapshots
from rulebandit.live.census import HALF_LIFE, Census
from rulebandit.live.contexts import Batch
from rulebandit.live.sets import SetBatch, sides
from rulebandit.live.store import Example, Store
from rulebandit.tables.pairs import Attribute
from rulebandit.tables.schema import Field
from rulebandit.tables.table import Table

REPLAY_EXAMPLES = 1_000_000  # at most, to replace a lost snapshot: more delays the start
# The agent needs whole sets only as a sample, on which to judge its scorecard. It is shown the
# first so many, then about so many candidates an example: more judges better, and learns slower.
FIRST_SETS, SHOWN_CANDIDATES = 300, 50
CANDIDATES_AT_ONCE = 20_000  # more is quicker, and takes more memory
FIRST_AGENT, CENSUS = "first agent", "census"  # names of the store's blobs
_BLOCK = 8  # examples that are shown their sets together, since each run is a call to the agent

log = logging.getLogger("rulebandit")


class Training:
    """`agent` has learned the examples up to `position`, each once. For one thread at a time."""

    agent: RuleBandit
    position: int
    dirty: bool  # whether an error or Ctrl-C left those two out of step
    saved_position: int
    _saved_version: int
    _census: Census

    def __init__(self, store: Store) -> None:
        self._store = store
        self.version = 0  # counts the changes to the agent
        self._restore()

    def advance(self) -> bool:
        """Learn the next batch of examples, or add the next action; False if there is neither."""
        store = self._store
        if self.dirty:
            self._restore()
        with store.transaction():
            coming = store.actions()[len(self.agent.actions) :]
            end = store.batch_end(self.position)
            end = min([end, *(max(at, self.position) for _, at in coming if at is not None)])
            examples = store.examples(self.position, end)
        if len(examples) != end - self.position:
            raise InputError(f"the journal in {store.folder} has lost decisions; restore it")
        if examples:
            with self._changing():
                self._learn(examples)
        elif coming:
            with self._changing():
                self.agent.add_action(coming[0][0])
        return bool(examples or coming)

    def leads(self) -> dict[str, float]:
        """By how many cells the type of each of the agent's attributes is ahead of any other."""
        return self._census.leads([f for f in self.agent.schema.fields if type(f) is Attribute])

    def save(self) -> None:
        """Write a snapshot, if anything has changed."""
        if self._saved_version != self.version:
            snapshots.save(self._store.folder, self.agent, self.position)
            with self._store.transaction():
                self._store.set_blob(CENSUS, self._census.dumps())
            self.saved_position, self._saved_version = self.position, self.version

    def forget(self, end: int) -> None:
        """Take the examples up to a position out of every saved agent, and with them the rows that
        the first agent had brought along."""
        with self._changing():
            unseen = self._census.forget(end)
            self.agent.forget(
                columns=[known.name for known in _columns(self.agent) if known.name in unseen],
                before=max(self.agent.steps - (self.position - end), 0),
            )
        self.save()
        snapshots.delete_set_aside(self._store.folder)
        untaught = snapshots.as_bytes(_untaught(self.agent))
        with self._store.transaction():
            self._store.set_blob(FIRST_AGENT, untaught)
            self._store.set_forgotten(end, unseen)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        self.dirty = True
        yield
        self.dirty, self.version = False, self.version + 1

    def _learn(self, examples: list[Example]) -> None:
        """Bring the agent's columns in line with the traffic, and teach it."""
        agent, census, end = self.agent, self._census, self.position + len(examples)
        stored, allowed, actions, rewards = zip(*examples, strict=True)
        batch = Batch(stored)
        census.count(batch, _columns(agent), end)
        if dropped := census.to_drop(_columns(agent)):
            agent.forget(columns=dropped)
        fields = _columns(agent)
        # An attribute could have the name of a column that the agent derives.
        fields += [new for new in census.to_add(fields) if new.name not in agent.schema.slots]
        table = batch.table(known for known in fields if known.name in batch.names)
        if agent.actions is CANDIDATES:
            self._learn_choices(table, fields, rewards)
        else:
            names = [agent.actions[action] for action in actions]
            agent.learn_many(table, names, rewards, _offered(agent, allowed), in_order=True)
        self.position = end

    def _learn_choices(self, pairs: Table, fields: list[Field], rewards: Sequence[float]) -> None:
        store, first = self._store, self.position
        with store.transaction():
            sizes = store.set_sizes(first, first + len(pairs))
        for run, is_shown in _runs(first, sizes):
            sets = None
            if is_shown:
                with store.transaction():
                    packed = store.sets(first + run.start, first + run.stop)
                sets = SetBatch(packed, MAX_SAMPLED_SET).sets(fields)
            contexts, chosen = sides(pairs.take(run))
            self.agent.learn_many(contexts, chosen, rewards[run], candidates=sets, in_order=True)

    def _restore(self) -> None:
        """Go back to the snapshot or, failing that, rebuild the agent from the decisions."""
        store = self._store
        with store.transaction():
            oldest, newest = max(store.pruned(), store.forgotten()), store.total("examples")
            actions = [name for name, _ in store.actions()]
        try:
            agent, position = snapshots.load(store.folder)
            known = listed(agent)  # the first of the journal's actions, or else it has none
            if not oldest <= position <= newest or known != actions[: len(known) or None]:
                raise InputError(f"the snapshot in {store.folder} is of another journal")
        except InputError as error:
            start = max(oldest, newest - REPLAY_EXAMPLES)
            log.warning("%s; learning again from %s decisions", error, f"{newest - start:,}")
            self._rebuild(actions, start, newest)
        else:
            self._resume(agent, position, oldest)

    def _resume(self, agent: RuleBandit, position: int, oldest: int) -> None:
        store, fields = self._store, _columns(agent)
        with store.transaction():
            if not store.has_blob(FIRST_AGENT):  # format 1 kept none
                store.set_blob(FIRST_AGENT, snapshots.as_bytes(_untaught(agent)))
            if saved := store.blob(CENSUS):
                census = Census.loads(saved)
            elif position:  # nor a census
                recent = store.examples(max(oldest, position - HALF_LIFE), position)
                census = Census()
                census.count(Batch([context for context, *_ in recent]), fields, position)
            else:
                census = Census.of_agent(fields, agent.steps)
        with self._changing():
            self.agent, self.position, self._census = agent, position, census
        self.saved_position, self._saved_version = position, self.version

    def _rebuild(self, actions: list[Any], start: int, end: int) -> None:
        with self._store.transaction():
            first = self._store.blob(FIRST_AGENT)
        with self._changing():
            self.agent = snapshots.from_bytes(first) if first else RuleBandit(actions or CANDIDATES)
            self.position = start
            self._census = Census.of_agent(_columns(self.agent), self.agent.steps)
            snapshots.set_aside(self._store.folder)
        self.saved_position, self._saved_version = start, -1
        while self.position < end:
            self.advance()
        self.save()


def listed(agent: RuleBandit) -> list[Any]:
    """Its actions as a store has them: none for an agent that takes candidates."""
    return [] if agent.actions is CANDIDATES else list(agent.actions)


def _columns(agent: RuleBandit) -> list[Field]:
    """Those that requests fill, as against those that the agent derives from them."""
    return [field for field in agent.schema.fields if type(field) in (Field, Attribute)]


def _runs(first: int, sizes: list[int]) -> Iterator[tuple[slice, bool]]:
    """Split the examples after a position into runs whose sets are all shown, or all not."""
    positions = first + 1 + np.arange(len(sizes))
    shares = np.maximum(FIRST_SETS / positions, SHOWN_CANDIDATES / np.array(sizes))
    # Multiples of an irrational number spread evenly, and fall in step with no cycle of traffic.
    shown = positions // _BLOCK * 2**0.5 % 1 < shares
    pieces = np.cumsum(shown * sizes) // CANDIDATES_AT_ONCE
    cuts = 1 + np.flatnonzero(np.diff(shown) | (np.diff(pieces) > 0))
    for start, end in pairwise([0, *cuts.tolist(), len(sizes)]):
        yield slice(start, end), bool(shown[start])


def _offered(agent: RuleBandit, allowed: Sequence[str | None]) -> Flags:
    """Stored allowed sets as flags: (rows, actions)."""
    rows = {stored: row for row, stored in enumerate(set(allowed))}
    masks = [agent.actions.mask(json.loads(stored) if stored else agent.actions) for stored in rows]
    return np.array(masks)[[rows[stored] for stored in allowed]]


def _untaught(agent: RuleBandit) -> RuleBandit:
    """A new agent with the same actions and settings."""
    costs = dict(zip(listed(agent), agent.state.controls.costs.tolist(), strict=False))
    return RuleBandit(
        agent.actions, costs=costs or None, explore=agent.explore, window=agent.window
    )
