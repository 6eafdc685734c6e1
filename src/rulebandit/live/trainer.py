"""The thread that learns from the journal, so that no decision waits for a rule search."""

import copy
import logging
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from rulebandit.core.errors import InputError
from rulebandit.learners.rulebandit.agent import RuleBandit
from rulebandit.live import snapshots
from rulebandit.live.columns import table_of
from rulebandit.live.store import STRIDE, Settings, Store

PAUSE = 0.1  # seconds between looks at an idle journal
SNAPSHOT_SECONDS = 60.0
SNAPSHOT_LESSONS = 100_000

log = logging.getLogger("rulebandit")


class Trainer:
    """`agent` has learned exactly the first `position` lessons, and `latest` is a recent copy of
    it for others to act with. Learning is deterministic, so a snapshot and the lessons after it
    rebuild the same agent."""

    def __init__(self, store: Store, settings: Settings, keep: float | None) -> None:
        self._store, self._settings, self._keep = store, settings, keep
        self.agent, self.position = snapshots.load(store.folder)
        self.latest = self._actor()
        self.problem: str | None = None
        self._torn = False  # whether an error or Ctrl-C left `agent` and `position` out of step
        self._copied = self._saved = self._version()
        self._copy_due, self._snapshot_due = 0.0, time.monotonic() + SNAPSHOT_SECONDS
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
            if not self._torn:
                self._snapshot()

    def catch_up(self) -> None:
        with self._working:
            while self._learn():
                pass
            self._publish()

    def add_action(self, name: Any) -> None:
        """Record an action, and return once `latest` has it."""
        with self._working:
            self._learn_actions()
            if name not in list(self.agent.actions):
                if str(name) in map(str, self.agent.actions):
                    raise InputError(f"the action {name!r} differs from another only in its type")
                self.copy().add_action(name)  # what the agent would refuse must not be recorded
                with self._store.transaction():
                    self._store.add_action(len(self.agent.actions), name)
                self._learn_actions()
                self._snapshot()

    def copy(self) -> RuleBandit:
        with self.agent.lock:
            return copy.deepcopy(self.agent)

    def _actor(self) -> RuleBandit:
        actor = self.copy()
        actor.explore = self._settings.explore
        return actor

    def _run(self) -> None:
        busy = True
        while not self._stopping.wait(0 if busy else PAUSE):
            try:
                with self._working:
                    busy = self._step()
            except OSError as error:
                if self.problem != str(error):
                    log.error("%s; trying again", error)
                self.problem, busy = str(error), False
                self._stopping.wait(1)
            except Exception as error:
                self.problem = f"learning has stopped: {error}"
                log.exception(self.problem)
                return

    def _step(self) -> bool:
        busy = self._learn()
        now = time.monotonic()
        if now >= self._copy_due:
            self._publish()
        if now >= self._snapshot_due or self.position - self._saved[0] >= SNAPSHOT_LESSONS:
            self._snapshot()
        self.problem = None
        return busy

    def _learn(self) -> bool:
        """Take one stride through the journal; False if there was nothing to do."""
        store = self._store
        if self._torn:
            self.agent, self.position = snapshots.load(store.folder)
        with store.transaction():
            moved = store.expire(time.time() - self._settings.wait) | store.release()
            coming = store.actions()[len(self.agent.actions) :]
            end = min(store.total("lessons"), self.position + STRIDE)
            end = min([end, *(at for _, at in coming if at is not None)])
            kinds, lessons = store.columns(), store.lessons(self.position, end)
        if len(lessons) != end - self.position:
            raise InputError(f"the snapshot in {store.folder} does not belong to its journal")
        self._torn = True
        if lessons:
            cells, actions, rewards = zip(*lessons, strict=True)
            table = table_of(kinds, cells)
            self.agent.learn_many(table, [self.agent.actions[a] for a in actions], rewards)
            self.position = end
        elif coming:
            self.agent.add_action(coming[0][0])
        self._torn = False
        return bool(moved or lessons or coming)

    def _learn_actions(self) -> None:
        """Learn as far as the last action that was added. Decisions may name any of them."""
        with self._store.transaction():
            actions = len(self._store.actions())
        while self._torn or len(self.agent.actions) < actions:
            self._learn()
        self._publish()

    def _version(self) -> tuple[int, int]:
        return self.position, len(self.agent.actions)

    def _publish(self) -> None:
        if self._copied != self._version():
            start = time.thread_time()
            self.latest, self._copied = self._actor(), self._version()
            # A large agent is copied less often, so that copying takes a twentieth of the time.
            self._copy_due = time.monotonic() + 20 * (time.thread_time() - start)

    def _snapshot(self) -> None:
        """Save the agent, then delete what is no longer needed to rebuild it."""
        if self._saved != self._version():
            snapshots.save(self._store.folder, self.agent, self.position)
            self._saved = self._version()
        self._repeat(lambda: self._store.forget_lessons(self.position))
        if self._keep is not None:
            with self._store.transaction():
                until, needless = time.time() - self._keep, self._store.needless()
            self._repeat(lambda: self._store.prune(until, needless))
        self._snapshot_due = time.monotonic() + SNAPSHOT_SECONDS

    def _repeat(self, stride: Callable[[], bool]) -> None:
        more = True
        while more:
            with self._store.transaction():
                more = stride()
            time.sleep(0.001)  # locks are not fair, so let a waiting decision in


def warm_up() -> None:
    """Compile all that serving runs, on a throwaway agent, so that no request waits for it."""
    agent = RuleBandit([0, 1], seed=0, window=500)  # small, so that it fills and is thinned
    steps = np.arange(1000)
    agent.learn_many({"x": steps % 3 / 2}, steps % 2, (steps % 3 > 0) == steps % 2)
    agent.act({})
    agent.policy()
