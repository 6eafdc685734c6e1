"""The journal's SQLite file: opening it for its one writer, or for readers."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from rulebandit.core.errors import InputError
from rulebandit.live.layout import FORMAT, format_of, migrate

NAME = "journal.sqlite"
OWNER_ONLY = 0o600
WAL_BYTES = 1 << 25  # the size to which the write-ahead log shrinks again after a burst


def lock_folder(folder: Path) -> sqlite3.Connection:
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


def writing(folder: Path) -> sqlite3.Connection:
    """Create or migrate the file. Each commit is on disk when it returns, and what is deleted is
    overwritten."""
    with suppress(FileExistsError):  # SQLite gives its other files the mode of this one
        (folder / NAME).touch(OWNER_ONLY, exist_ok=False)
    with explained(folder), ExitStack() as on_error:
        db = on_error.enter_context(closing(_connect(folder, "rw")))
        db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
            f"PRAGMA secure_delete = ON; PRAGMA journal_size_limit = {WAL_BYTES}"
        )
        if format_of(db) == 1:
            for path in [*folder.glob(f"{NAME}*"), *folder.glob("snapshot-*.npz")]:
                with suppress(PermissionError):  # only its owner may change a file's mode
                    path.chmod(OWNER_ONLY)
            migrate(db)
            db.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")  # frees the old tables
        on_error.pop_all()
    return db


@contextmanager
def reading(folder: Path) -> Iterator[sqlite3.Connection]:
    """The journal as it is at this moment. Its writer carries on meanwhile."""
    missing = InputError(f"{folder} holds no journal; name the folder that was served")
    if not (folder / NAME).is_file():
        raise missing
    with explained(folder), ExitStack() as opened:
        db = opened.enter_context(closing(_connect(folder, "ro")))
        if not format_of(db):
            raise missing
        if format_of(db) < FORMAT:  # an older release may be serving it, so migrate a copy
            copy = opened.enter_context(closing(sqlite3.connect("", isolation_level=None)))
            db.backup(copy)
            migrate(db := copy)
        db.execute("BEGIN")
        yield db


def actions(db: sqlite3.Connection) -> list[tuple[Any, int | None]]:
    """Each action, with the position at which it was added unless it was there at the start. A
    journal of candidates has none."""
    rows = db.execute("SELECT name, position FROM actions ORDER BY number")
    return [(json.loads(name), position) for name, position in rows]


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


def _connect(folder: Path, mode: str) -> sqlite3.Connection:
    address = f"{(folder / NAME).resolve().as_uri()}?mode={mode}"
    db = sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False)
    try:
        if (found := format_of(db)) > FORMAT:
            raise InputError(f"{folder / NAME} has format {found}; upgrade rulebandit")
    except BaseException:
        db.close()
        raise
    return db
