"""The tables of the journal's file, and the migration from their earlier format."""

import json
import sqlite3
import time
from collections.abc import Iterator
from typing import Any

from rulebandit.live.contexts import stored_cell, to_json

FORMAT = 2

_TABLES = f"""
CREATE TABLE state (  -- one row
    wait REAL NOT NULL,
    default_reward REAL,  -- NULL stands for lowest_reward
    explore REAL NOT NULL,
    lowest_reward REAL NOT NULL DEFAULT 0,  -- of 0 and all that were reported
    skew REAL NOT NULL DEFAULT 0,  -- the computer's time less the journal's clock
    closed INTEGER NOT NULL DEFAULT 0,  -- decisions up to this number are past their wait
    released INTEGER NOT NULL DEFAULT 0,  -- and up to this one, learned once they have a reward
    forgotten INTEGER NOT NULL DEFAULT 0  -- the snapshot holds no example up to this position
);
CREATE TABLE actions (  -- none in a journal of candidates
    number INTEGER PRIMARY KEY,
    name TEXT NOT NULL,  -- JSON
    position INTEGER  -- where among the examples it joined the agent, or NULL for the start
);
CREATE TABLE decisions (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    time REAL NOT NULL,  -- by the computer's clock
    clock REAL NOT NULL,  -- by the journal's
    context TEXT NOT NULL,  -- JSON, with the attributes of a chosen candidate
    allowed TEXT,  -- JSON
    action INTEGER NOT NULL,  -- its number, or a candidate's position in its set
    probability REAL NOT NULL,
    reward REAL,
    reported INTEGER  -- 0 where the reward is the default
);
CREATE TABLE examples (  -- the order of learning
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    decision INTEGER NOT NULL
);
CREATE TABLE misfits (name TEXT PRIMARY KEY, cells INTEGER NOT NULL);
CREATE TABLE blobs (name TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TRIGGER straggler AFTER UPDATE OF reward ON decisions
WHEN new.number <= (SELECT released FROM state)
BEGIN INSERT INTO examples (decision) VALUES (new.number); END;
PRAGMA user_version = {FORMAT}
""".split(";\n")

# Only a journal of candidates has these. A set is stored once, for as long as a decision has it.
_TABLES_OF_SETS = """
CREATE TABLE sets (number INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, cells BLOB NOT NULL);
CREATE TABLE offers (
    decision INTEGER PRIMARY KEY,
    offered INTEGER NOT NULL,  -- the number of a set
    size INTEGER NOT NULL,
    ends_batch INTEGER NOT NULL DEFAULT 0  -- whether it was the last of some learned together
);
CREATE INDEX offers_of_set ON offers (offered);
CREATE TRIGGER pruned_offer AFTER DELETE ON decisions
BEGIN DELETE FROM offers WHERE decision = old.number; END;
CREATE TRIGGER unused_set AFTER DELETE ON offers
WHEN NOT EXISTS (SELECT 1 FROM offers WHERE offered = old.offered)
BEGIN DELETE FROM sets WHERE number = old.offered; END
""".split(";\n")  # noqa: SIM905

OFFERED = (  # decisions, each with the size and the cells of its set
    "decisions CROSS JOIN offers ON decision = decisions.number"
    " CROSS JOIN sets ON sets.number = offered"
)
DEFAULT_REWARD = "ifnull(default_reward, lowest_reward)"


def format_of(db: sqlite3.Connection) -> int:
    """0 for a file that holds no journal yet."""
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def create(db: sqlite3.Connection, candidates: bool = False) -> None:
    for statement in _TABLES + _TABLES_OF_SETS * candidates:
        db.execute(statement)


def migrate(db: sqlite3.Connection) -> None:
    """From format 1, whole or not at all."""
    with db:
        db.execute("BEGIN")
        db.execute("DROP TRIGGER straggler")
        for table in ("state", "actions", "decisions"):
            db.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
        create(db)
        db.executemany("INSERT INTO decisions VALUES (?,?,?,?,?,?,?,?,?,?)", _decisions(db))
        for statement in _FROM_FORMAT_1.split(";"):
            db.execute(statement)
        for table in ("old_state", "old_actions", "old_decisions", "lessons", "columns"):
            db.execute(f"DROP TABLE {table}")


# Format 1 stored a default reward of 0 whether or not it was asked for. Beside losses it is taken
# as meant if silence is the usual outcome of every action, as where only refunds are reported.
# Examples were called lessons, and deleted once in a snapshot: they return in decisions' order.
_FROM_FORMAT_1 = """
INSERT INTO state (wait, default_reward, explore, lowest_reward, closed, released)
SELECT wait, default_reward, explore,
    (SELECT ifnull(min(reward), 0) FROM decisions WHERE reported AND reward < 0), closed, released
FROM old_state;
UPDATE state SET default_reward = NULL WHERE default_reward = 0 AND (
    lowest_reward = 0 OR EXISTS (SELECT 1 FROM decisions GROUP BY action HAVING avg(reported) > 0.5)
);
INSERT INTO actions SELECT * FROM old_actions;
INSERT INTO examples
SELECT ifnull(
        (SELECT min(position) FROM lessons),
        (SELECT seq + 1 FROM sqlite_sequence WHERE name = 'lessons')
    ) - row_number() OVER (ORDER BY number DESC), number
FROM decisions, state
WHERE number <= released AND reward IS NOT NULL AND number NOT IN (SELECT decision FROM lessons);
INSERT INTO examples SELECT * FROM lessons;
DELETE FROM sqlite_sequence WHERE name IN ('decisions', 'examples');
UPDATE sqlite_sequence SET name = iif(name = 'lessons', 'examples', 'decisions')
"""


def _decisions(db: sqlite3.Connection) -> Iterator[tuple[Any, ...]]:
    """Format 1 stored a context as a list of codes, and had only the computer's clock. A decision
    stamped in the future takes the time of the next one that is not."""
    columns = db.execute("SELECT name, kind FROM columns ORDER BY slot").fetchall()
    now = clock = time.time()
    for number, id, stamp, cells, *rest in db.execute(
        "SELECT * FROM old_decisions ORDER BY number DESC"
    ):
        clock = stamp if stamp <= now else clock
        named = zip(columns, json.loads(cells), strict=False)
        context = {name: stored_cell(kind, c) for (name, kind), c in named if c is not None}
        yield number, id, stamp, clock, to_json(context), *rest
