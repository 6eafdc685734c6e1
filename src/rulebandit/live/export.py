"""A journal's decisions as a log that `learn` and `evaluate` read: for candidates, a long table."""

import math
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rulebandit.core.errors import InputError
from rulebandit.core.saving import PathLike, replacing
from rulebandit.live import database
from rulebandit.live.census import Census
from rulebandit.live.clock import Clock
from rulebandit.live.contexts import LOG_COLUMNS, LONG_LOG_COLUMNS, Batch, exported_name
from rulebandit.live.layout import DEFAULT_REWARD, OFFERED
from rulebandit.live.sets import PackedSet, SetBatch
from rulebandit.live.store import BATCH
from rulebandit.tables.candidates import PREFIX
from rulebandit.tables.files import write_table
from rulebandit.tables.frames import as_table
from rulebandit.tables.schema import Field
from rulebandit.tables.table import Column, Table

_CELLS_AT_ONCE = 500_000  # more is quicker, and takes more memory
_FACTS = f"id, time, context, probability, ifnull(reward, {DEFAULT_REWARD})"


class Export(NamedTuple):
    rows: int  # decisions
    pending: int  # decisions in the journal that may still get a reward
    context: dict[str, str]  # the name in the file of each context column and attribute
    restricted: bool  # whether the file has an `allowed` column
    left_out: int  # cells of another type than most in their column, or of too rare a column
    is_long: bool  # whether the file has a row for each candidate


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
        is_long = not database.actions(db)
        log = (_LongLog if is_long else _Log)(db, end, restricted)
        _write_privately(log.pieces(), path)
    return Export(rows, pending, log.names, bool(restricted), log.left_out, is_long)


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


def _fields(batches: Iterable[Batch]) -> list[Field]:
    """The columns, each of the type that most of its cells have."""
    census = Census(half_life=math.inf)
    for batch in batches:
        census.count(batch)
    return census.commonest()


class _Log:
    """The decisions before the number `end`, with a row for each."""

    reserved: tuple[str, ...] = LOG_COLUMNS

    def __init__(self, db: sqlite3.Connection, end: int, restricted: bool) -> None:
        self._db, self._end, self._restricted = db, end, restricted
        self._actions = [str(name) for name, _ in database.actions(db)]
        self._fields = self._find_fields()
        self.names = _free_names([field.name for field in self._fields], self.reserved)
        self.left_out = 0

    def pieces(self) -> Iterator[Table]:
        cursor = self._select(f"{_FACTS}, action, allowed", "decisions")
        while rows := cursor.fetchmany(self._rows_at_once()):
            ids, times, stored, probabilities, rewards, chosen, allowed = zip(*rows, strict=True)
            batch = Batch(stored)
            columns = {
                **as_table({"id": ids}).columns,
                "time": _moments(times),
                **self._written(batch, self._fields, batch.names.total()),
                "action": Column("text", np.array(chosen, np.float64), self._actions),
                **as_table({"probability": probabilities, "reward": rewards}).columns,
                **as_table({"allowed": allowed} if self._restricted else {}).columns,
            }
            yield Table(columns, len(rows))

    def _find_fields(self) -> list[Field]:
        cursor = self._select("context", "decisions")
        parts = iter(lambda: cursor.fetchmany(BATCH), [])
        return _fields(Batch([context for (context,) in rows]) for rows in parts)

    def _select(self, what: str, source: str) -> sqlite3.Cursor:
        return self._db.execute(
            f"SELECT {what} FROM {source} CROSS JOIN state"
            " WHERE decisions.number < ? ORDER BY decisions.number",
            (self._end,),
        )

    def _rows_at_once(self) -> int:
        return _CELLS_AT_ONCE // (len(self._fields) + len(self.reserved))

    def _written(self, batch: Batch, fields: list[Field], cells: int) -> dict[str, Column]:
        """Some fields under their names in the file, which should have so many cells."""
        columns = batch.table(fields).columns
        self.left_out += cells - sum(int(np.sum(~np.isnan(c.codes))) for c in columns.values())
        return {self.names[name]: column for name, column in columns.items()}


class _LongLog(_Log):
    """With a row for each candidate. Only the chosen one has a probability and a reward."""

    reserved = LONG_LOG_COLUMNS

    def pieces(self) -> Iterator[Table]:
        for rows, sets in self._with_sets(f"{_FACTS}, action", self._rows_at_once()):
            ids, times, stored, probabilities, rewards, positions = zip(*rows, strict=True)
            batch = Batch(stored)
            cells = sum(n for name, n in batch.names.items() if not name.startswith(PREFIX))
            shared = {
                **as_table({"decision": ids}).columns,
                "time": _moments(times),
                **self._written(batch, self._context, cells),
            }
            owners = np.repeat(np.arange(len(rows)), np.diff(sets.starts))
            chosen = np.arange(len(sets)) == (sets.starts[:-1] + positions)[owners]
            outcomes = {"probability": probabilities, "reward": rewards}
            columns = {
                **Table(shared, len(rows)).take(owners).columns,
                **self._written(sets, self._attributes, sets.names.total()),
                "chosen": Column("boolean", chosen.astype(np.float64)),
                **{
                    name: Column("number", np.where(chosen, np.take(values, owners), np.nan))
                    for name, values in outcomes.items()
                },
            }
            yield Table(columns, len(sets))

    def _find_fields(self) -> list[Field]:
        self._context = [f for f in super()._find_fields() if not f.name.startswith(PREFIX)]
        self._attributes = _fields(sets for _, sets in self._with_sets("id", 10 * BATCH))
        return self._context + self._attributes

    def _with_sets(self, what: str, candidates: int) -> Iterator[tuple[list[Any], SetBatch]]:
        """Runs of decisions that have about so many candidates together."""
        rows, sets, room = [], [], candidates
        for *row, size, cells in self._select(f"{what}, size, cells", OFFERED):
            rows.append(row)
            sets.append(PackedSet(size, cells))
            if (room := room - size) <= 0:
                yield rows, SetBatch(sets)
                rows, sets, room = [], [], candidates
        if rows:
            yield rows, SetBatch(sets)


def _moments(times: Sequence[float]) -> Column:
    return Column("date", np.round(times, 3) / 86_400)


def _free_names(names: list[str], reserved: tuple[str, ...]) -> dict[str, str]:
    """A name in the file for each context column. Readers take no notice of case."""
    taken: set[str] = set()
    free = {}
    for name in sorted(names, key=lambda name: exported_name(name, reserved) != name):
        free[name] = exported_name(name, reserved)
        while free[name].strip().lower() in taken:
            free[name] += "_"
        taken.add(free[name].strip().lower())
    return {name: free[name] for name in names}
