"""Every statement that the journal's writer runs."""

import hashlib
import json
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rulebandit.live import database, layout
from rulebandit.live.clock import MAX_DRIFT, Clock
from rulebandit.live.sets import PackedSet

BATCH = 2_000  # rows per step of background work: more is quicker, and holds decisions up longer
# Where only successes are reported, they arrive long before failures time out. Learning each
# reward at once would flatter whichever action is gaining traffic. So decisions are released to
# the learner in their own order, in runs of which at least this share has a reward.
SETTLED_SHARE = 0.95


Example = tuple[str, str | None, int, float]  # the context, allowed set, action and reward


class Record(NamedTuple):
    """A stored decision. `action` is an index or a position; `context` and `allowed` are JSON."""

    id: str
    time: float
    clock: float
    context: str
    allowed: str | None
    action: int
    probability: float
    reward: float | None = None
    reported: int | None = None


class Settings(NamedTuple):
    """What a folder remembers."""

    wait: float = 600.0
    default_reward: float | None = None  # None for 0, or the lowest reported if that is lower
    explore: float = 0.02


class Store:
    """Threads share one store, and use it only inside `transaction`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = threading.RLock()
        self._depth = 0
        self._db = database.writing(folder)

    @cached_property
    def clock(self) -> Clock:
        return Clock(self._db)

    @cached_property
    def _has_sets(self) -> bool:
        return not self.actions()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit at the end of the outermost block, or change nothing."""
        with self._lock, database.explained(self.folder):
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
        with self._lock:
            self._db.close()

    def is_new(self) -> bool:
        return not layout.format_of(self._db)

    def create(self, actions: list[Any], settings: Settings) -> None:
        layout.create(self._db, candidates=not actions)
        self._db.execute(
            "INSERT INTO state (wait, default_reward, explore) VALUES (?,?,?)", settings
        )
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

    def default_reward(self) -> float:
        """What a decision gets if its wait ends now."""
        return float(self._row(f"SELECT {layout.DEFAULT_REWARD} FROM state")[0])

    def note_reward(self, reward: float) -> None:
        """Keep track of the lowest reward that was reported."""
        self._db.execute("UPDATE state SET lowest_reward = ?1 WHERE lowest_reward > ?1", (reward,))

    def note_skew(self) -> float:
        """Keep track of the computer's clock, and return by how much it has been set forward."""
        skew = self.clock.skew()
        if abs(jump := float(skew - self._row("SELECT skew FROM state")[0])) <= MAX_DRIFT:
            return 0.0
        self._db.execute("UPDATE state SET skew = ?", (skew,))
        return jump

    def actions(self) -> list[tuple[Any, int | None]]:
        return database.actions(self._db)

    def add_action(self, number: int, name: Any) -> None:
        row = number, json.dumps(name), self.total("examples")
        self._db.execute("INSERT INTO actions VALUES (?, ?, ?)", row)

    def has_blob(self, name: str) -> bool:
        return bool(self._row("SELECT 1 FROM blobs WHERE name = ?", name))

    def blob(self, name: str) -> bytes | None:
        row = self._row("SELECT value FROM blobs WHERE name = ?", name)
        return row[0] if row else None

    def set_blob(self, name: str, value: bytes) -> None:
        self._db.execute("INSERT OR REPLACE INTO blobs VALUES (?, ?)", (name, value))

    def misfits(self) -> dict[str, int]:
        return dict(self._db.execute("SELECT name, cells FROM misfits ORDER BY cells DESC, name"))

    def add_misfits(self, counts: list[tuple[str, int]]) -> None:
        self._db.executemany(
            "INSERT INTO misfits VALUES (?1, ?2)"
            " ON CONFLICT (name) DO UPDATE SET cells = cells + ?2",
            counts,
        )

    def total(self, table: str) -> int:
        """How many decisions or examples there have ever been, pruned ones included."""
        return int(self._row("SELECT total(seq) FROM sqlite_sequence WHERE name = ?", table)[0])

    def find(self, id: str) -> Record | None:
        row = self._row(f"SELECT {_FIELDS} FROM decisions WHERE id = ?", id)
        return Record(*row) if row else None

    def add(self, records: list[Record]) -> None:
        self._db.executemany(_INSERT, records)

    def add_sets(self, offers: Mapping[str, PackedSet]) -> None:
        """Keep what was on offer in each of these decisions, which have just been added."""
        digests = {each: hashlib.sha256(each.cells).digest()[:16] for each in {*offers.values()}}
        self._db.executemany(
            "INSERT INTO sets (digest, cells) VALUES (?, ?) ON CONFLICT DO NOTHING",
            [(digest, each.cells) for each, digest in digests.items()],
        )
        self._db.executemany(
            "INSERT INTO offers SELECT decisions.number, sets.number, ?, 0 FROM decisions, sets"
            " WHERE id = ? AND digest = ?",
            [(each.size, id, digests[each]) for id, each in offers.items()],
        )

    def set_of(self, id: str) -> PackedSet:
        return PackedSet(*self._row(f"SELECT size, cells FROM {layout.OFFERED} WHERE id = ?", id))

    def reward(self, id: str, reward: float, since: float) -> bool:
        """Keep the reward, if the decision was made after `since` and has none yet."""
        update = self._db.execute(
            "UPDATE decisions SET reward = ?, reported = 1"
            " WHERE id = ? AND reward IS NULL AND clock > ?",
            (reward, id, since),
        )
        return update.rowcount > 0

    def expire(self, until: float) -> bool:
        """Give the default reward to the next decisions made by `until`; False if none."""
        (closed,) = self._row("SELECT closed FROM state")
        end = min(closed + BATCH, self.total("decisions"))
        end = self._last_before(until, "number", "decisions", closed, end)
        if end > closed:
            self._db.execute(
                "UPDATE decisions SET reward = ?, reported = 0"
                " WHERE number > ? AND number <= ? AND reward IS NULL",
                (self.default_reward(), closed, end),
            )
            self._db.execute("UPDATE state SET closed = ?", (end,))
        return bool(end > closed)

    def release(self) -> bool:
        """Make examples of the next run of settled decisions; False if there is none."""
        released, start = self._row("SELECT released, max(released, closed) FROM state")
        rewarded = "FROM decisions WHERE number > ? AND number <= ? AND reward IS NOT NULL"
        (found,) = self._row(f"SELECT json_group_array(number) {rewarded}", start, start + BATCH)
        numbers = np.sort(json.loads(found))
        settled = np.arange(1, len(numbers) + 1) >= SETTLED_SHARE * (numbers - start)
        end = int(numbers[settled].max(initial=start))
        if end > released:
            self._db.execute(
                f"INSERT INTO examples (decision) SELECT number {rewarded} ORDER BY number",
                (released, end),
            )
            self._db.execute("UPDATE state SET released = ?", (end,))
        return bool(end > released)

    def batch_end(self, start: int) -> int:
        """Where the next batch of examples stops. What an agent makes of candidates depends a
        little on which come together, so those bounds are kept, and a replay has the same."""
        end = min(self.total("examples"), start + BATCH)
        if end == start or not self._has_sets:
            return end
        kept = self._row(
            f"SELECT position FROM {_OFFERS} AND ends_batch ORDER BY position LIMIT 1", start, end
        )
        if not kept:
            self._db.execute(
                "UPDATE offers SET ends_batch = 1"
                " WHERE decision = (SELECT decision FROM examples WHERE position = ?)",
                (end,),
            )
        return int(kept[0]) if kept else end

    def examples(self, start: int, end: int) -> list[Example]:
        """Those after position `start`, up to `end`."""
        return self._db.execute(
            f"SELECT context, allowed, action, reward FROM {_EXAMPLES}"
            " WHERE position > ? AND position <= ? ORDER BY position",
            (start, end),
        ).fetchall()

    def set_sizes(self, start: int, end: int) -> list[int]:
        """Of the examples after position `start`, up to `end`."""
        rows = self._db.execute(f"SELECT size FROM {_OFFERS} ORDER BY position", (start, end))
        return [size for (size,) in rows]

    def sets(self, start: int, end: int) -> list[PackedSet]:
        """Of the examples after position `start`, up to `end`."""
        cells = "(SELECT cells FROM sets WHERE number = offered)"
        rows = self._db.execute(
            f"SELECT size, {cells} FROM {_OFFERS} ORDER BY position", (start, end)
        )
        return [*map(PackedSet._make, rows)]

    def pruned(self) -> int:
        """The position up to which examples have been deleted."""
        (first,) = self._row("SELECT min(position) FROM examples")
        return self.total("examples") if first is None else int(first) - 1

    def old_examples(self, until: float, end: int, start: int) -> int:
        """Where the next run of examples that were decided by `until` stops, at `end` at most."""
        return self._last_before(until, "position", _EXAMPLES, start, min(start + BATCH, end))

    def forgotten(self) -> int:
        """The position up to which the snapshot holds no example."""
        return int(self._row("SELECT forgotten FROM state")[0])

    def set_forgotten(self, position: int, columns: list[str]) -> None:
        self._db.execute("UPDATE state SET forgotten = ?", (position,))
        self._db.executemany("DELETE FROM misfits WHERE name = ?", zip(columns))

    def prune(self) -> bool:
        """Delete the next forgotten examples with their decisions; False if there are none."""
        doomed = "FROM examples WHERE position <= ?"
        end = [min(self.pruned() + BATCH, self.forgotten())]
        self._db.execute(f"DELETE FROM decisions WHERE number IN (SELECT decision {doomed})", end)
        return self._db.execute(f"DELETE {doomed}", end).rowcount > 0

    def empty_wal(self) -> bool:
        """Outside a transaction, empty the write-ahead log, which holds copies of deleted rows.
        False if a reader still needs it: decisions would wait too, so this does not."""
        with self._lock, database.explained(self.folder):
            (timeout,) = self._row("PRAGMA busy_timeout")
            self._db.execute("PRAGMA busy_timeout = 0")
            try:
                return not self._row("PRAGMA wal_checkpoint(TRUNCATE)")[0]
            finally:
                self._db.execute(f"PRAGMA busy_timeout = {timeout}")

    def _last_before(self, until: float, key: str, rows: str, start: int, end: int) -> int:
        """Where the run of rows that were decided by `until` stops, between two keys."""
        later = self._row(
            f"SELECT {key} FROM {rows} WHERE {key} > ? AND {key} <= ? AND clock > ?"
            f" ORDER BY {key} LIMIT 1",
            start, end, until,
        )  # fmt: skip
        return int(later[0]) - 1 if later else end

    def _row(self, query: str, *values: Any) -> tuple[Any, ...]:
        return self._db.execute(query, values).fetchone() or ()


_FIELDS = ", ".join(Record._fields)
_INSERT = f"INSERT INTO decisions ({_FIELDS}) VALUES ({', '.join('?' * len(Record._fields))})"
_EXAMPLES = "examples CROSS JOIN decisions ON number = decision"
_OFFERS = "examples CROSS JOIN offers USING (decision) WHERE position > ? AND position <= ?"
