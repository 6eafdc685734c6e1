"""A journal's decisions as a log that `learn` and `evaluate` read."""

import math
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rulebandit.core.errors import InputError
from rulebandit.core.saving import PathLike, replacing
from rulebandit.live import database
from rulebandit.live.census import Census
from rulebandit.live.clock import Clock
from rulebandit.live.contexts import LOG_COLUMNS, Batch, exported_name
from rulebandit.live.layout import DEFAULT_REWARD
from rulebandit.live.store import BATCH
from rulebandit.tables.files import write_table
from rulebandit.tables.frames import as_table
from rulebandit.tables.schema import Field
from rulebandit.tables.table import Column, Table

_CELLS_AT_ONCE = 500_000  # more is quicker, and takes more memory


class Export(NamedTuple):
    rows: int
    pending: int  # decisions in the journal that may still get a reward
    context: dict[str, str]  # each context column's name in the file
    restricted: bool  # whether the file has an `allowed` column
    left_out: int  # cells of another type than most in their column, or of too rare a column


def export(folder: PathLike, path: PathLike, settled: bool = False) -> Export:
    """Write every decision with the reward that it has so far, even while the journal is in use.

    A pending decision has the default reward. `settled` ends the log before the first such one:
    leaving out only those would keep the latest successes and drop the latest failures.
    """
    with database.reading(Path(folder)) as db:
        wait, closed = db.execute("SELECT wait, closed FROM state").fetchone()
        pending, first_pending = db.execute(
            "SELECT count(*), min(number) FROM decisions"
            " WHERE number > ? AND reward IS NULL AND clock > ?",
            (closed, Clock(db).now() - wait),
        ).fetchone()
        end = first_pending if settled and pending else 2**62
        rows, restricted = db.execute(
            "SELECT count(*), count(allowed) > 0 FROM decisions WHERE number < ?", (end,)
        ).fetchone()
        if not rows:
            raise InputError(f"{folder} holds no {'settled ' * settled}decisions yet")
        fields = _fields(db, end)
        names = _free_names([field.name for field in fields])
        cells: Counter[str] = Counter()
        _write_privately(_pieces(db, end, fields, names, restricted, cells), path)
    return Export(rows, pending, names, bool(restricted), cells["stored"] - cells["written"])


def _write_privately(pieces: Iterator[Table], path: PathLike) -> None:
    """DuckDB makes files that others can read, so it writes in a folder that they cannot enter."""
    with (
        replacing(path, private=True) as scratch,
        tempfile.TemporaryDirectory(prefix=".", dir=scratch.parent) as folder,
    ):
        hidden = Path(folder, Path(path).name)
        try:
            write_table(pieces, hidden)
        except InputError as error:
            raise InputError(str(error).replace(str(hidden), str(path))) from None
        hidden.replace(scratch)


def _fields(db: sqlite3.Connection, end: int) -> list[Field]:
    """The context's columns, each of the type that most of its cells have."""
    census = Census(half_life=math.inf)
    cursor = db.execute("SELECT context FROM decisions WHERE number < ? ORDER BY number", (end,))
    while rows := cursor.fetchmany(BATCH):
        census.count(Batch([context for (context,) in rows]))
    return census.commonest()


def _pieces(
    db: sqlite3.Connection,
    end: int,
    fields: list[Field],
    names: dict[str, str],
    restricted: bool,
    cells: Counter[str],
) -> Iterator[Table]:
    """The log. `cells` counts those of the contexts that are stored, and that are written."""
    actions = [str(name) for name, _ in database.actions(db)]
    cursor = db.execute(
        f"SELECT id, time, context, action, probability, ifnull(reward, {DEFAULT_REWARD}),"
        " allowed FROM decisions, state WHERE number < ? ORDER BY number",
        (end,),
    )
    while rows := cursor.fetchmany(_CELLS_AT_ONCE // (len(fields) + len(LOG_COLUMNS))):
        ids, times, stored, chosen, probabilities, rewards, allowed = zip(*rows, strict=True)
        batch = Batch(stored)
        context = batch.table(fields).columns
        cells["stored"] += batch.names.total()
        cells["written"] += sum(int(np.sum(~np.isnan(c.codes))) for c in context.values())
        columns = {
            **as_table({"id": ids}).columns,
            "time": Column("date", np.round(times, 3) / 86_400),
            **{names[name]: column for name, column in context.items()},
            "action": Column("text", np.array(chosen, np.float64), actions),
            **as_table({"probability": probabilities, "reward": rewards}).columns,
            **as_table({"allowed": allowed} if restricted else {}).columns,
        }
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
