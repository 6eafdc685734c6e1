"""Decisions now, rewards later, and nothing lost in a crash."""

import ctypes
import logging
import math
import os
import weakref
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from rulebandit.core.actions import CANDIDATES, Actions, Candidates, Named, as_list
from rulebandit.core.errors import InputError, real
from rulebandit.core.saving import PathLike
from rulebandit.learners.base import MAX_REWARD
from rulebandit.learners.rulebandit.agent import RuleBandit
from rulebandit.live import database, snapshots
from rulebandit.live.contexts import MAX_NAME_LENGTH, check_text
from rulebandit.live.decider import Decider, Draft, Request, Ticket
from rulebandit.live.export import Export, export
from rulebandit.live.store import Settings, Store
from rulebandit.live.trainer import Trainer
from rulebandit.live.training import FIRST_AGENT, listed
from rulebandit.tables.candidates import CandidateSets, are_sets
from rulebandit.tables.frames import aligned, as_table

Outcome = Literal["accepted", "duplicate", "conflict", "expired", "unknown"]

log = logging.getLogger("rulebandit")


class Status(NamedTuple):
    """Every decision so far is waiting, queued or learned."""

    decisions: int
    waiting: int
    queued: int
    learned: int


class Journal:
    """Makes decisions and learns from their rewards, keeping both in a folder.

    A call that returns is on disk; one that raises has changed nothing. Threads may share a
    journal, but a folder has one writer at a time, and a forked child may not use its parent's.
    Close it, or use it in a `with` block.

    Parameters
    ----------
    folder : created if it is new. An existing journal carries on where it stopped.
    actions : what a new journal chooses among.
    candidates : true for a new journal that has no actions, and is given candidates in each call.
    agent : a `RuleBandit` for a new journal to start from, instead of either. It is copied.
    wait : seconds until a decision with no reward gets `default_reward`. At first 600.
    default_reward : unless it is given, 0 or the lowest reward reported, whichever is lower.
    explore : the share of decisions spread evenly over the allowed actions, so that the log can
        judge other policies. At first 0.02, or the agent's own. The folder remembers these three.
    keep_days : delete decisions once they are learned and this old, from the agent's memory too.
        By default all are kept.
    seed : for the random choices.
    """

    def __init__(
        self,
        folder: PathLike,
        actions: Iterable[Any] | None = None,
        *,
        candidates: bool = False,
        agent: RuleBandit | None = None,
        wait: float | None = None,
        default_reward: float | None = None,
        explore: float | None = None,
        keep_days: float | None = None,
        seed: int | None = None,
    ) -> None:
        self.folder = Path(folder)
        if wait is not None:
            wait = real("wait", wait, 0, strict=True)
        if default_reward is not None:
            default_reward = real("the default reward", default_reward, -MAX_REWARD, MAX_REWARD)
        if explore is not None:
            explore = real("explore", explore, 0, 1)
        keep = None if keep_days is None else 86_400 * real("the days to keep", keep_days, 0)
        first = _first_agent(_asked_actions(actions, candidates), agent, seed)
        if first is None and not (self.folder / database.NAME).is_file():
            raise _nothing_to_start_from(self.folder)
        if self.folder.is_file():
            raise InputError(f"{self.folder} is a file; name a folder")
        self.folder.mkdir(0o700, parents=True, exist_ok=True)

        with ExitStack() as opened:
            opened.callback(database.lock_folder(self.folder).close)
            self._store = store = Store(self.folder)
            opened.callback(store.close)
            with store.transaction():
                self.is_new = store.is_new()
                if self.is_new:
                    _create(store, first)
                elif first is not None:
                    _check_same_actions(store, listed(first))
                settings = store.settings(wait, default_reward, explore)
                self.wait, self.explore = settings.wait, settings.explore
                self._decider = Decider(store, seed)
            self._trainer = Trainer(store, settings, keep)
            self._trainer.start()
            opened.callback(self._trainer.stop)
            self._pid = os.getpid()
            self._close = weakref.finalize(self, _close, opened.pop_all(), self._pid)

    @property
    def actions(self) -> Sequence[Any]:
        """A list, or `CANDIDATES`."""
        return listed(self._trainer.actor) or CANDIDATES

    @property
    def takes_candidates(self) -> bool:
        return self._trainer.actor.actions is CANDIDATES

    @property
    def default_reward(self) -> float:
        """What a decision gets if its wait ends now."""
        with self.together():
            return self._store.default_reward()

    def decide(
        self,
        context: Any,
        allowed: Iterable[Any] | None = None,
        id: str | None = None,
        *,
        candidates: Any = None,
    ) -> Ticket:
        """Choose an action and record it. With your own `id`, a retry gets the same ticket.

        `candidates` are dicts or any table. The ticket's action is then the chosen one, and it also
        has that one's `position`.
        """
        return self.answer([Request(context, allowed, id, candidates)])[0]

    def decide_many(
        self,
        table: Any,
        allowed: Iterable[Any] | None = None,
        ids: Iterable[str] | None = None,
        *,
        candidates: Any = None,
    ) -> list[Ticket]:
        """`decide` for each row of a table. If any row is refused, none is recorded.

        `candidates` is one set for all rows, or a list with a set for each.
        """
        contexts = table if isinstance(table, list) else as_table(table).records()
        names = (
            [None] * len(contexts) if ids is None else as_list("ids", aligned(table, ids, "ids"))
        )
        if len(names) != len(contexts):
            raise InputError(f"{len(contexts)} rows and {len(names)} ids: give one id per row")
        allowed = None if allowed is None else as_list("allowed", allowed)
        rows = zip(contexts, names, _a_set_each(candidates, len(contexts)), strict=True)
        return self.answer([Request(context, allowed, id, offer) for context, id, offer in rows])

    def answer(self, requests: list[Request]) -> list[Ticket]:
        """`decide` for requests that each have their own allowed set or candidates, all or none."""
        return self.record(self.draft(requests))

    def draft(self, requests: list[Request]) -> list[Draft]:
        """The first half of `answer`: it checks and chooses, and holds up no write meanwhile."""
        self._check_open()
        return self._decider.draft(requests, self._trainer.actor)

    def record(self, drafts: list[Draft]) -> list[Ticket]:
        """The second half of `answer`."""
        with self.together():
            return self._decider.record(drafts, self._trainer.actor.actions, self._trainer.leads)

    def reward(self, id: str, reward: float) -> Outcome:
        """Give a decision its reward. Only the first one within the wait is "accepted".

        The same reward again is a "duplicate", another one a "conflict", and a late one "expired".
        An id that was never given, or has been pruned, is "unknown". These four change nothing.
        """
        return self.reward_many([id], [reward])[0]

    def reward_many(self, ids: Iterable[str], rewards: Iterable[float]) -> list[Outcome]:
        """`reward` for each id. If any reward is not a finite number, none is recorded."""
        names = as_list("ids", ids)
        given = as_list("rewards", aligned(ids, rewards, "rewards"))
        values = [*map(self._trainer.actor.check_reward, given)]
        if len(names) != len(values):
            raise InputError(f"{len(names)} ids and {len(values)} rewards: give one reward per id")
        for id in names:
            if not isinstance(id, str):
                raise InputError(f"an id is text, not {id!r}")
        with self.together():
            return [self._reward(id, value) for id, value in zip(names, values, strict=True)]

    def add_action(self, name: Any) -> None:
        """Offer another action from now on. Adding one that is there already does nothing."""
        self._check_open()
        if self.takes_candidates:
            raise InputError("this journal has no list of actions; offer it among the candidates")
        self._trainer.add_action(_action_name(name))

    def together(self) -> AbstractContextManager[None]:
        """Put the decisions and rewards in this block on disk at its end, in one write. An error
        that leaves the block undoes them all. Call nothing else of the journal's inside it."""
        self._check_open()
        return self._store.transaction()

    def catch_up(self) -> None:
        """Learn all that is ready now, rather than in the background within moments."""
        self._check_open()
        self._trainer.catch_up()

    def agent(self) -> RuleBandit:
        """A copy of the agent, with all that it has learned so far."""
        self._check_process()
        return self._trainer.copy()

    def export(self, path: PathLike, settled: bool = False) -> Export:
        """Write the decisions as a CSV or Parquet log, as `rulebandit export` does."""
        self._check_process()
        return export(self.folder, path, settled)

    def status(self) -> Status:
        learned = self._trainer.training.position
        with self.together():
            decisions, examples = self._store.total("decisions"), self._store.total("examples")
        return Status(decisions, decisions - examples, examples - learned, learned)

    def misfits(self) -> dict[str, int]:
        """For each column, how many cells had another type, and were decided on as missing."""
        with self.together():
            return self._store.misfits()

    @property
    def version(self) -> object:
        """Differs whenever the agent has changed."""
        return self._trainer.training.version

    @property
    def problem(self) -> str | None:
        """Why learning in the background is failing, if it is."""
        return self._trainer.problem

    def close(self) -> None:
        """Save a snapshot and give up the folder."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _check_process(self) -> None:
        if os.getpid() != self._pid:
            raise InputError(
                f"the journal in {self.folder} was opened before this process was forked; "
                "open it in one process only, and let others call `rulebandit serve`"
            )

    def _check_open(self) -> None:
        self._check_process()
        if not self._close.alive:
            raise InputError(f"the journal in {self.folder} is closed")

    def _reward(self, id: str, reward: float) -> Outcome:
        if not id.isascii():
            return "unknown"
        if self._store.reward(id, reward, self._store.clock.now() - self.wait):
            if reward < 0:
                self._note_loss(reward)
            return "accepted"
        if (record := self._store.find(id)) is None:
            return "unknown"
        if not record.reported:
            return "expired"
        return "duplicate" if record.reward == reward else "conflict"

    def _note_loss(self, reward: float) -> None:
        before = self._store.default_reward()
        self._store.note_reward(reward)
        if before == 0 > self._store.default_reward():
            log.warning(
                "a reward of %g was reported, so a decision with none now gets the lowest that "
                "is reported; if no report means 0, set the default reward to 0",
                reward,
            )


def _close(opened: ExitStack, pid: int) -> None:
    if os.getpid() == pid:
        opened.close()
    else:
        # SQLite forbids even closing a connection that a fork carried over, since that may write
        # to the file. One more reference keeps Python from doing so, also at exit.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(opened))


def _a_set_each(candidates: Any, rows: int) -> list[Any]:
    if not are_sets(candidates):
        return [candidates] * rows
    if len(candidates) != rows:
        raise InputError(
            f"{rows} rows and {len(candidates)} sets of candidates: "
            "give one set for each row, or one for them all"
        )
    if isinstance(candidates, CandidateSets):
        return [*map(candidates.records, range(rows))]
    return list(candidates)


def _asked_actions(actions: Any, candidates: Any) -> Actions | None:
    if not isinstance(candidates, bool):
        raise InputError("candidates is True or False here; give the candidates to each decision")
    if actions is None:
        return CANDIDATES if candidates else None
    if isinstance(actions, Candidates):
        return actions
    if candidates:
        raise InputError("a journal has actions or takes candidates; ask for only one of these")
    return Named(actions)


def _first_agent(
    actions: Actions | None, agent: RuleBandit | None, seed: int | None
) -> RuleBandit | None:
    if agent is None:
        if isinstance(actions, Named):
            actions = Named(map(_action_name, actions))
        return None if actions is None else RuleBandit(actions, seed)
    if not isinstance(agent, RuleBandit):
        raise InputError(f"a journal starts from a RuleBandit, not from {type(agent).__name__}")
    asked = [] if actions is None or actions is CANDIDATES else actions
    if actions is not None and set(asked) != set(listed(agent)):
        raise InputError(f"the agent {_choosing(listed(agent))}; give it alone")
    return agent


def _action_name(name: Any) -> Any:
    """A name that JSON and an exported file can both hold."""
    (name,) = Named([name])
    check_text("an action's name", str(name), MAX_NAME_LENGTH)
    if not str(name).strip() or name in (math.inf, -math.inf):
        raise InputError(f"an action cannot be named {name!r}")
    return name


def _create(store: Store, agent: RuleBandit | None) -> None:
    if snapshots.newest(store.folder):
        raise InputError(f"{store.folder} has a snapshot but has lost its journal; restore it")
    if agent is None:
        raise _nothing_to_start_from(store.folder)
    snapshots.save(store.folder, agent, 0)
    store.create(listed(agent), Settings(explore=agent.explore) if agent.explore else Settings())
    store.set_blob(FIRST_AGENT, snapshots.as_bytes(agent))


def _check_same_actions(store: Store, given: list[Any]) -> None:
    """The call that made a journal may be repeated, with or without the actions added since."""
    known = dict(store.actions())
    if not {name for name, added in known.items() if added is None} <= set(given) <= set(known):
        raise InputError(
            f"{store.folder} {_choosing(list(known))}, not {given or 'candidates'}; "
            "give the folder alone, or use another"
        )


def _choosing(actions: list[Any]) -> str:
    return f"has the actions {actions}" if actions else "takes candidates"


def _nothing_to_start_from(folder: Path) -> InputError:
    return InputError(
        f"{folder} holds no journal yet; to start one, give actions or an agent, or have it take "
        "candidates (--candidates, or candidates=True)"
    )
