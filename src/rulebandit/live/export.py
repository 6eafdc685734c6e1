"""A journal's decisions as a log that `learn` and `evaluate` read."""

import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rulebandit.core.errors import InputError
from rulebandit.core.saving import PathLike
from rulebandit.live import database
from rulebandit.live.columns import LOG_COLUMNS, column_from, exported_name, table_of
from rulebandit.tables.files import write_table
from rulebandit.tables.table import Column, Table

_CELLS_AT_ONCE = 500_000


class Export(NamedTuple):
    rows: int
    pending: int  # decisions in the journal that may still get a reward
    context: dict[str, str]  # each context column's name in the file
    restricted: bool  # whether the file has an `allowed` column


def export(folder: PathLike, path: PathLike, settled: bool = False) -> Export:
    """Write every decision with the reward that it has so far, even while the journal is in use.

    A pending decision has the default reward. `settled` ends the log before the first such one:
    leaving out only those would keep the latest successes and drop the latest failures.
    """
    with database.reading(Path(folder)) as db:
        wait, closed = db.execute("SELECT wait, closed FROM state").fetchone()
        pending, first_pending = db.execute(
            "SELECT count(*), min(number) FROM decisions"
            " WHERE number > ? AND reward IS NULL AND time > ?",
            (closed, time.time() - wait),
        ).fetchone()
        end = first_pending if settled and pending else 2**62
        rows, restricted = db.execute(
            "SELECT count(*), count(allowed) > 0 FROM decisions WHERE number < ?", (end,)
        ).fetchone()
        if not rows:
            raise InputError(f"{folder} holds no {'settled ' * settled}decisions yet")
        names = _free_names(list(database.columns(db)))
        write_table(_pieces(db, end, names, restricted), path)
    return Export(rows, pending, names, bool(restricted))


def _pieces(
    db: sqlite3.Connection, end: int, names: dict[str, str], restricted: bool
) -> Iterator[Table]:
    kinds = database.columns(db)
    actions = [str(name) for name, _ in database.actions(db)]
    cursor = db.execute(
        "SELECT id, time, cells, action, probability, ifnull(reward, default_reward), allowed"
        " FROM decisions, state WHERE number < ? ORDER BY number",
        (end,),
    )
    while rows := cursor.fetchmany(_CELLS_AT_ONCE // (len(kinds) + len(LOG_COLUMNS))):
        ids, times, cells, chosen, probabilities, rewards, allowed = zip(*rows, strict=True)
        columns = {
            "id": column_from("text", ids),
            "time": Column("date", np.round(times, 3) / 86_400),
            **{names[name]: column for name, column in table_of(kinds, cells).columns.items()},
            "action": Column("text", np.array(chosen, np.float64), actions),
            "probability": column_from("number", probabilities),
            "reward": column_from("number", rewards),
        }
        if restricted:
            columns["allowed"] = column_from("text", allowed)
        yield Table(columns, len(rows))


def _free_names(names: list[str]) -> dict[str, str]:
    """A name in the file for each context column. Readers take no notice of case."""
    taken: set[str] = set()
    free = {}
    for name in sorted(names, key=lambda name: exported_name(name) != name):
        free[name] = exported_name(name)
        while free[name].strip().lower() in taken:
            free[name] += "_"
        taken.add(free[name].strip().lower())
    return {name: free[name] for name in names}
