"""The thread that learns from the journal, so that no decision waits for a rule search."""

import copy
import logging
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from rulebandit.core.actions import CANDIDATES
from rulebandit.core.errors import InputError
from rulebandit.learners.rulebandit.agent import RuleBandit
from rulebandit.live.store import BATCH, Settings, Store
from rulebandit.live.training import Training

POLL_SECONDS = 0.1  # between looks at an idle journal: fewer learns sooner, and idles less
GATHER_SECONDS = 0.03  # after a batch that was not full, since many small ones slow decisions down
RETRY_SECONDS = 1.0  # after the disk failed
YIELD_SECONDS = 0.001  # between batches of pruning, since locks are not fair to decisions
COPY_SHARE = 0.05  # of the time, to copy the agent for decisions: more keeps the copy fresher
# A snapshot is written after so long or so many examples: more leaves more to replay after a crash.
SNAPSHOT_SECONDS, SNAPSHOT_EXAMPLES = 60.0, 100_000
PRUNE_SECONDS = 3600.0  # at most between prunings, each of which costs a refit

T = TypeVar("T")

log = logging.getLogger("rulebandit")


class Trainer:
    """Says when to learn, save and prune. `actor` is a recent copy of the agent, to decide with,
    and `leads` says how firm its attributes' types are."""

    def __init__(self, store: Store, settings: Settings, keep: float | None) -> None:
        self._store, self._settings = store, settings
        self._keep = None if keep is None else max(keep, settings.wait)
        self.training = Training(store)
        self.problem: str | None = None
        self._copied = -1  # the version of the agent that `actor` is
        self._snapshot_due, self._prune_due = time.monotonic() + SNAPSHOT_SECONDS, 0.0
        self._wal_is_clean = keep is None
        self._working = threading.Lock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="rulebandit-trainer", daemon=True)

    def start(self) -> None:
        self._learn_actions()
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()
        with self._working:
            if not self.training.dirty:
                self.training.save()
                self._prune()
            self._note_skew()

    def catch_up(self) -> None:
        with self._working:
            while self._learn():
                pass
            self._publish()

    def add_action(self, name: Any) -> None:
        """Record an action, and return once `actor` has it."""
        with self._working:
            self._learn_actions()
            if name not in (actions := list(self.training.agent.actions)):
                if str(name) in map(str, actions):
                    raise InputError(f"the action {name!r} differs from another only in its type")
                self.copy().add_action(name)  # what the agent would refuse must not be recorded
                with self._store.transaction():
                    self._store.add_action(len(actions), name)
                self._learn_actions()
                self.training.save()

    def copy(self) -> RuleBandit:
        agent = self.training.agent
        with agent.lock:
            return copy.deepcopy(agent)

    def _run(self) -> None:
        pause = 0.0
        while not self._stopping.wait(pause):
            try:
                with self._working:
                    pause = self._step()
            except OSError as error:
                if self.problem != str(error):
                    log.error("%s; trying again", error)
                self.problem, pause = str(error), RETRY_SECONDS
            except Exception as error:
                self.problem = f"learning has stopped: {error}"
                log.exception(self.problem)
                return

    def _step(self) -> float:
        """Do what is due, and return the seconds until the next step."""
        training, start = self.training, self.training.position
        busy = self._learn()
        now, unsaved = time.monotonic(), training.position - training.saved_position
        if now >= self._prune_due:
            self._prune()
        if now >= self._copy_due:
            self._publish()
        if now >= self._snapshot_due or unsaved >= SNAPSHOT_EXAMPLES:
            training.save()
            self._snapshot_due = time.monotonic() + SNAPSHOT_SECONDS
        self._wal_is_clean = self._wal_is_clean or self._store.empty_wal()
        self.problem = None
        if training.position - start >= BATCH:
            return 0.0
        return GATHER_SECONDS if busy else POLL_SECONDS

    def _learn(self) -> bool:
        """Take one batch through each stage; False if there was nothing to do."""
        store = self._store
        with store.transaction():
            self._note_skew()
            moved = store.expire(store.clock.now() - self._settings.wait) | store.release()
            store.batch_end(self.training.position)  # so that one write to disk keeps it too
        return self.training.advance() or moved

    def _learn_actions(self) -> None:
        """Learn as far as the last action that was added. Decisions may name any of them."""
        with self._store.transaction():
            actions = len(self._store.actions())
        while self.training.dirty or len(self.training.agent.actions) < actions:
            self.training.advance()
        self._publish()

    def _publish(self) -> None:
        if self._copied != self.training.version:
            start = time.thread_time()
            actor = self.copy()
            actor.explore = self._settings.explore
            self.leads = self.training.leads()
            self.actor, self._copied = actor, self.training.version
            self._copy_due: float = time.monotonic() + (time.thread_time() - start) / COPY_SHARE

    def _note_skew(self) -> None:
        with self._store.transaction():
            jump = self._store.note_skew()
        if jump:
            log.warning("the computer's clock has jumped by %+.0f s; waits take no notice", jump)

    def _prune(self) -> None:
        """Delete every copy of the decisions that are too old. The agent's go first, so that a
        crash leaves none that the journal no longer knows of."""
        if self._keep is None:
            return
        store = self._store
        with store.transaction():
            until, forgotten = store.clock.now() - self._keep, store.forgotten()
            end = max(forgotten, store.pruned())
        old_after = partial(store.old_examples, until, self.training.position)
        while (further := self._briefly(old_after, end)) > end:
            end = further
        if end > forgotten:
            self.training.forget(end)
        while self._briefly(store.prune):
            pass
        self._wal_is_clean = store.empty_wal()
        self._prune_due = time.monotonic() + min(max(self._keep, SNAPSHOT_SECONDS), PRUNE_SECONDS)

    def _briefly(self, batch: Callable[..., T], *arguments: Any) -> T:
        time.sleep(YIELD_SECONDS)
        with self._store.transaction():
            return batch(*arguments)


def warm_up(candidates: bool) -> None:
    """Compile all that serving runs, on a throwaway agent, so that no request waits for it."""
    agent = RuleBandit(CANDIDATES if candidates else [0, 1], seed=0, window=500)  # it is thinned
    steps = np.arange(1000)
    rewards = np.where(steps % 97, (steps % 3 > 0) == steps % 2, 100)  # with a tail
    offer = [{"id": "a", "y": 0}, {"id": "b", "y": 1}] if candidates else None
    actions = [offer[step % 2] for step in steps] if offer else steps % 2
    agent.learn_many({"x": steps % 3 / 2}, actions, rewards, candidates=offer)
    agent.act({"z": 0}, candidates=offer)  # a new column between refits
    agent.forget(before=900)
    agent.policy()
