"""Turns logged events into one table."""

import logging
import math
import re
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby, islice
from pathlib import Path

import numpy as np

from rulebandit.core.errors import InputError
from rulebandit.logs.vowpal import text
from rulebandit.logs.vowpal.columns import ActionNames, Candidates, Features, NotFixedError
from rulebandit.logs.vowpal.dsjson import json_event
from rulebandit.logs.vowpal.events import Event
from rulebandit.tables.candidates import CandidateSets
from rulebandit.tables.files import Paths, files_matching, opened
from rulebandit.tables.table import Column, Table, column_of

ROLES = ("action", "reward", "probability")
_SAMPLE = 1000

Naming = Callable[[Event], ActionNames | Candidates]  # from the first event


@dataclass(frozen=True)
class VowpalLog:
    """`table` has the `context` columns, then action, reward (minus the cost) and probability.
    Where the actions are candidates, `sets` has each decision's, and `action` is a position."""

    table: Table
    sets: CandidateSets | None
    context: list[str]
    paths: list[Path]
    starts: list[int]  # each file's first row
    lines: "array[int]"

    def where(self, row: int) -> str:
        """The file and line of the table's row with this index."""
        return f"{self.paths[bisect_right(self.starts, row) - 1]}, line {self.lines[row]}"


def is_vowpal(paths: Paths) -> bool:
    """Whether the first of these files begins as a Vowpal Wabbit log does."""
    path = files_matching(paths)[0]
    if {".csv", ".tsv", ".parquet", ".xlsx"} & {suffix.lower() for suffix in path.suffixes}:
        return False
    try:
        with opened(path) as file:
            start = file.read(1 << 16).lstrip()
    except InputError:
        return False
    if start.startswith("{"):
        return bool(re.search(r'"(_label_cost|_label_ca|_multi|_outcomes)"\s*:', start))
    return bool(text.START.match(start.partition("\n")[0]))


def read_vowpal(paths: Paths, candidates: bool | None = None) -> VowpalLog:
    """Read cb, cb_adf or DSJSON files. The actions are named if every decision offers the same
    ones with the same features, and else are candidates, unless `candidates` says which."""
    files = files_matching(paths)
    if not candidates:
        try:
            return _read(files, lambda first: ActionNames(first, strict=candidates is None))
        except NotFixedError:
            if candidates is not None:
                raise
    return _read(files, lambda first: Candidates(frozenset() if first.arms else _numbered(files)))


def _numbered(files: list[Path]) -> frozenset[int]:
    events = filter(None, chain.from_iterable(_Reader(path).events() for path in files))
    return frozenset(n for event in events for n in (event.chosen, *event.offered))


def _read(files: list[Path], naming: Naming) -> VowpalLog:
    gathered, starts, warnings = _Gathered(naming), [], []
    for path in files:
        starts.append(len(gathered.lines))
        reader, unlabelled = _Reader(path), 0
        for event in reader.events():
            if event is None:
                unlabelled += 1
                continue
            try:
                gathered.add(event, reader.line)
            except InputError as error:
                raise reader.blamed(error) from None
        if unlabelled and gathered.lines:
            warnings.append(f"{path}: {unlabelled:,} examples have no label to learn from")
    for warning in warnings:
        logging.getLogger("rulebandit").warning(f"{warning}, and are left out")
    if not gathered.lines:
        raise InputError(f"{files[0]} holds no decision with a cost and a probability")
    absent, names = math.nan if reader.is_json else 0.0, gathered.names
    table, sets = (
        gathered.table(absent),
        names.sets(absent) if isinstance(names, Candidates) else None,
    )
    return VowpalLog(table, sets, list(table.columns)[: -len(ROLES)], files, starts, gathered.lines)


class _Reader:
    """The events of one file. `line` is where the latest began."""

    def __init__(self, path: Path) -> None:
        self.path, self.line, self.is_json = path, 0, False

    def events(self) -> Iterator[Event | None]:
        with opened(self.path) as file:
            sample = list(islice(file, _SAMPLE))
            self.is_json = next(filter(str.strip, sample), "").lstrip().startswith("{")
            multiline = not self.is_json and text.is_multiline(sample)
            numbered = enumerate(chain(sample, file), 1)
            for filled, block in groupby(numbered, lambda line: bool(line[1].strip())):
                if filled:
                    yield from self._block(block, multiline)

    def _block(self, block: Iterator[tuple[int, str]], multiline: bool) -> Iterator[Event | None]:
        lines = []
        try:
            for self.line, line in block:
                if self.is_json:
                    yield json_event(line)
                elif multiline:
                    lines.append(text.parse_line(line))
                else:
                    yield text.single_event(text.parse_line(line))
            if lines:
                self.line -= len(lines) - 1
                yield text.multiline_event(lines)
        except InputError as error:
            raise self.blamed(error) from None

    def blamed(self, error: InputError) -> InputError:
        return type(error)(f"{self.path}, line {self.line}: {error}")


class _Gathered:
    def __init__(self, naming: Naming) -> None:
        self.naming, self.features = naming, Features()
        self.actions: list[str | int] = []
        self.rewards, self.probabilities, self.lines = array("d"), array("d"), array("q")

    def add(self, event: Event, line: int) -> None:
        if not self.lines:
            self.names, self.first = self.naming(event), event
        action, probability = self.names.chosen(event)
        if not 0 < probability <= 1:
            raise InputError(f"the probability must be above 0 and at most 1, not {probability:g}")
        if event.dropped != self.first.dropped:
            raise InputError("events dropped at different rates (pdrop) cannot be represented")
        self.features.add(len(self.lines), event.context)
        self.actions.append(action)
        self.rewards.append(0.0 - event.cost)
        self.probabilities.append(probability)
        self.lines.append(line)

    def table(self, absent: float) -> Table:
        found = self.features.columns(len(self.lines), absent)
        columns = {f"context.{n}" if n in ROLES else n or "value": c for n, c in found.items()}
        columns["action"] = column_of("action", self.actions)
        columns["reward"] = Column("number", np.array(self.rewards))
        columns["probability"] = Column("number", np.array(self.probabilities))
        return Table(columns, len(self.lines))
