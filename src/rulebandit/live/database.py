"""The journal's SQLite file: its format, and opening it for its one writer or for readers."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from rulebandit.core.errors import InputError
from rulebandit.tables.table import Kind

NAME = "journal.sqlite"
FORMAT = 1

# `state` has one row. Decisions up to `closed` are past their wait; those up to `released` are
# learned as soon as they have a reward. `lessons` is the order of learning, and a position in it
# says how many rewards an agent has learned. An action joins the agent at its `position`.
TABLES = f"""
CREATE TABLE state (wait REAL, default_reward REAL, explore REAL, closed INTEGER, released INTEGER);
CREATE TABLE actions (number INTEGER PRIMARY KEY, name TEXT NOT NULL, position INTEGER);
CREATE TABLE columns (slot INTEGER PRIMARY KEY, name TEXT NOT NULL, kind TEXT NOT NULL);
CREATE TABLE decisions (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    time REAL NOT NULL,
    cells TEXT NOT NULL,
    allowed TEXT,
    action INTEGER NOT NULL,
    probability REAL NOT NULL,
    reward REAL,
    reported INTEGER
);
CREATE TABLE lessons (position INTEGER PRIMARY KEY AUTOINCREMENT, decision INTEGER NOT NULL);
CREATE TRIGGER straggler AFTER UPDATE OF reward ON decisions
WHEN new.number <= (SELECT released FROM state)
BEGIN INSERT INTO lessons (decision) VALUES (new.number); END;
PRAGMA user_version = {FORMAT}
""".split(";\n")


def claim(folder: Path) -> sqlite3.Connection:
    """Be the folder's only writer until the result is closed or the process ends."""
    with explained(folder):
        lock = sqlite3.connect(folder / "writer.lock", timeout=0, check_same_thread=False)
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.Error as error:
            lock.close()
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise InputError(
                f"{folder} already has a writer; stop it first, or use another folder"
            ) from None
    return lock


def connect(folder: Path, writing: bool = False) -> sqlite3.Connection:
    """Open the file. A writer creates it, and each of its commits is on disk when it returns."""
    address = f"{(folder / NAME).resolve().as_uri()}?mode={'rwc' if writing else 'ro'}"
    db = sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False)
    try:
        if (found := format_of(db)) > FORMAT:
            raise InputError(f"{folder / NAME} has format {found}; upgrade rulebandit")
        if writing:
            db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
                "PRAGMA journal_size_limit = 33554432"
            )
    except BaseException:
        db.close()
        raise
    return db


def format_of(db: sqlite3.Connection) -> int:
    """0 for a file that holds no journal yet."""
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def actions(db: sqlite3.Connection) -> list[tuple[Any, int | None]]:
    """Each action, with the position at which it was added unless it was there at the start."""
    rows = db.execute("SELECT name, position FROM actions ORDER BY number")
    return [(json.loads(name), position) for name, position in rows]


def columns(db: sqlite3.Connection) -> dict[str, Kind]:
    return dict(db.execute("SELECT name, kind FROM columns ORDER BY slot"))


@contextmanager
def reading(folder: Path) -> Iterator[sqlite3.Connection]:
    """The journal as it is at this moment. Its writer carries on meanwhile."""
    missing = InputError(f"{folder} holds no journal; name the folder that was served")
    if not (folder / NAME).is_file():
        raise missing
    with explained(folder), closing(connect(folder)) as db:
        db.execute("BEGIN")
        if not format_of(db):
            raise missing
        yield db


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    """Turn SQLite's errors into ones that name the file."""
    try:
        yield
    except sqlite3.OperationalError as error:
        raise OSError(f"cannot use {folder / NAME}: {error}") from error
    except sqlite3.DatabaseError as error:
        if type(error) is not sqlite3.DatabaseError:
            raise
        raise OSError(f"{folder / NAME} is damaged: {error}") from error
