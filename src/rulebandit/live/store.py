"""Every statement that the journal's writer runs."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rulebandit.live import database
from rulebandit.tables.table import Kind

STRIDE = 2_000  # rows per step of background work, so that it never holds the writer up for long
# Where only successes are reported, they arrive long before failures time out. Learning each
# reward at once would flatter whichever action is gaining traffic. So decisions are released to
# the learner in their own order, in runs of which at least this share has a reward.
SETTLED_SHARE = 0.95


class Record(NamedTuple):
    """A stored decision. `action` is an index; `cells` and `allowed` are JSON."""

    id: str
    time: float
    cells: str
    allowed: str | None
    action: int
    probability: float
    reward: float | None = None
    reported: int | None = None


class Settings(NamedTuple):
    """What a folder remembers."""

    wait: float = 600.0
    default_reward: float = 0.0
    explore: float = 0.02


class Store:
    """Threads share one store, and use it only inside `transaction`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.lock = threading.RLock()
        self._depth = 0
        with database.explained(folder):
            self._db = database.connect(folder, writing=True)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit at the end of the outermost block, or change nothing."""
        with self.lock, database.explained(self.folder):
            outermost = not self._depth
            self._depth += 1
            try:
                if outermost:
                    self._db.execute("BEGIN")
                yield
                if outermost:
                    self._db.execute("COMMIT")
            finally:
                self._depth -= 1
                if outermost and self._db.in_transaction:
                    self._db.rollback()

    def close(self) -> None:
        with self.lock:
            self._db.close()

    def is_new(self) -> bool:
        return not database.format_of(self._db)

    def create(self, actions: list[Any], settings: Settings) -> None:
        for statement in database.TABLES:
            self._db.execute(statement)
        self._db.execute("INSERT INTO state VALUES (?, ?, ?, 0, 0)", settings)
        self._db.executemany(
            "INSERT INTO actions VALUES (?, ?, NULL)", enumerate(map(json.dumps, actions))
        )

    def settings(self, *given: float | None) -> Settings:
        """Keep the settings that are not None, and return them all."""
        self._db.execute(
            "UPDATE state SET wait = ifnull(?, wait), default_reward = ifnull(?, default_reward),"
            " explore = ifnull(?, explore)",
            given,
        )
        return Settings(*self._row("SELECT wait, default_reward, explore FROM state"))

    def actions(self) -> list[tuple[Any, int | None]]:
        return database.actions(self._db)

    def add_action(self, number: int, name: Any) -> None:
        row = number, json.dumps(name), self.total("lessons")
        self._db.execute("INSERT INTO actions VALUES (?, ?, ?)", row)

    def columns(self) -> dict[str, Kind]:
        return database.columns(self._db)

    def add_columns(self, kinds: dict[str, Kind]) -> None:
        rows = [(slot, *column) for slot, column in enumerate(kinds.items())]
        self._db.executemany("INSERT OR IGNORE INTO columns VALUES (?, ?, ?)", rows)

    def total(self, table: str) -> int:
        """How many decisions or lessons there have ever been, pruned ones included."""
        return int(self._row("SELECT total(seq) FROM sqlite_sequence WHERE name = ?", table)[0])

    def find(self, id: str) -> Record | None:
        row = self._row(f"SELECT {_FIELDS} FROM decisions WHERE id = ?", id)
        return Record(*row) if row else None

    def add(self, records: list[Record]) -> None:
        self._db.executemany(f"INSERT INTO decisions ({_FIELDS}) VALUES (?,?,?,?,?,?,?,?)", records)

    def reward(self, id: str, reward: float, since: float) -> bool:
        """Keep the reward, if the decision was made after `since` and has none yet."""
        update = self._db.execute(
            "UPDATE decisions SET reward = ?, reported = 1"
            " WHERE id = ? AND reward IS NULL AND time > ?",
            (reward, id, since),
        )
        return update.rowcount > 0

    def expire(self, until: float) -> bool:
        """Give the default reward to the next decisions made by `until`; False if none."""
        (closed,) = self._row("SELECT closed FROM state")
        end = min(closed + STRIDE, self.total("decisions"))
        end = self._last_before(until, closed, end)
        if end > closed:
            self._db.execute(
                "UPDATE decisions SET reward = (SELECT default_reward FROM state), reported = 0"
                " WHERE number > ? AND number <= ? AND reward IS NULL",
                (closed, end),
            )
            self._db.execute("UPDATE state SET closed = ?", (end,))
        return bool(end > closed)

    def release(self) -> bool:
        """Make lessons of the next run of settled decisions; False if there is none."""
        released, start = self._row("SELECT released, max(released, closed) FROM state")
        rewarded = "FROM decisions WHERE number > ? AND number <= ? AND reward IS NOT NULL"
        (found,) = self._row(f"SELECT json_group_array(number) {rewarded}", start, start + STRIDE)
        numbers = np.sort(json.loads(found))
        settled = np.arange(1, len(numbers) + 1) >= SETTLED_SHARE * (numbers - start)
        end = int(numbers[settled].max(initial=start))
        if end > released:
            self._db.execute(
                f"INSERT INTO lessons (decision) SELECT number {rewarded} ORDER BY number",
                (released, end),
            )
            self._db.execute("UPDATE state SET released = ?", (end,))
        return bool(end > released)

    def lessons(self, start: int, end: int) -> list[tuple[str, int, float]]:
        """The cells, action and reward of each lesson after position `start`, up to `end`."""
        return self._db.execute(
            "SELECT cells, action, reward FROM lessons JOIN decisions ON number = decision"
            " WHERE position > ? AND position <= ? ORDER BY position",
            (start, end),
        ).fetchall()

    def forget_lessons(self, saved: int) -> bool:
        """Delete the next lessons that a snapshot at `saved` holds; False if there are none."""
        deletion = self._db.execute(
            "DELETE FROM lessons WHERE position <= min(?, (SELECT min(position) + ? FROM lessons))",
            (saved, STRIDE),
        )
        return deletion.rowcount > 0

    def needless(self) -> int:
        """The number up to which no decision is needed to rebuild the agent."""
        query = (
            "SELECT min(closed, released, ifnull((SELECT min(decision) - 1 FROM lessons), closed))"
        )
        return int(self._row(f"{query} FROM state")[0])

    def prune(self, until: float, needless: int) -> bool:
        """Delete the next needless decisions made by `until`; False if there are none."""
        (start,) = self._row("SELECT ifnull(min(number), 1) - 1 FROM decisions")
        end = self._last_before(until, start, min(start + STRIDE, needless))
        return self._db.execute("DELETE FROM decisions WHERE number <= ?", (end,)).rowcount > 0

    def _last_before(self, until: float, start: int, end: int) -> int:
        """Where the run of decisions made by `until` stops, between two numbers."""
        later = self._row(
            "SELECT number FROM decisions WHERE number > ? AND number <= ? AND time > ?"
            " ORDER BY number LIMIT 1",
            start, end, until,
        )  # fmt: skip
        return int(later[0]) - 1 if later else end

    def _row(self, query: str, *values: Any) -> tuple[Any, ...]:
        return self._db.execute(query, values).fetchone() or ()


_FIELDS = ", ".join(Record._fields)
