"""Gathers sparse features into columns, and names the actions or lists them as candidates."""

import math
from array import array
from collections import defaultdict
from contextlib import suppress

import numpy as np

from rulebandit.core.errors import InputError
from rulebandit.logs.vowpal.events import NAMED_ONLY, Arm, Event, Feature
from rulebandit.tables.candidates import ID, CandidateSets, check_set, identified
from rulebandit.tables.schema import MAX_COLUMNS
from rulebandit.tables.table import Column, Table, column_of

MAX_CELLS = 200_000_000


class _Cells:
    def __init__(self) -> None:
        self.rows, self.codes = array("q"), array("d")
        self.levels: dict[str, int] = {}
        self.only_flags = True


class Features:
    """A number or flag that a row lacks is 0 in the text formats; in JSON a number is missing."""

    def __init__(self) -> None:
        self.numbers: dict[str, _Cells] = defaultdict(_Cells)
        self.categories: dict[str, _Cells] = defaultdict(_Cells)

    def add(self, row: int, features: list[Feature]) -> None:
        for name, value in features:
            if not isinstance(value, str):
                cells, code = self.numbers[name], value
                cells.only_flags &= isinstance(value, bool)
            elif value.strip():
                cells = self.categories[name]
                code = cells.levels.setdefault(value, len(cells.levels))
            else:
                continue
            cells.rows.append(row)
            cells.codes.append(code)
        _check_size(row + 1, len(self.numbers) + len(self.categories))

    def columns(self, height: int, absent: float) -> dict[str, Column]:
        columns: dict[str, Column] = {}
        for name, cells in self.categories.items():
            rows, codes = np.asarray(cells.rows), np.asarray(cells.codes)
            if name in self.numbers or np.any((rows[1:] == rows[:-1]) & (codes[1:] != codes[:-1])):
                # Several values in one row, such as tags: each gets a flag of its own.
                _check_size(height, len(columns) + len(self.numbers) + len(cells.levels))
                for text, code in cells.levels.items():
                    flags = np.bincount(rows[codes == code], minlength=height) > 0
                    columns[f"{name}={text}"] = Column("boolean", flags.astype(np.float64))
            else:
                columns[name] = Column("text", np.full(height, math.nan), list(cells.levels))
                columns[name].codes[rows] = codes
        for name, cells in self.numbers.items():
            sums = np.bincount(cells.rows, cells.codes, height).astype(np.float64)
            if not cells.only_flags:
                sums[np.bincount(cells.rows, minlength=height) == 0] = absent
            columns[name] = Column(
                "boolean" if cells.only_flags and sums.max() <= 1 else "number", sums
            )
        return columns


class NotFixedError(InputError):
    """The actions are not one list of names, and so must be read as candidates."""


class ActionNames:
    """Names an action by its tag, else by a category that tells the actions apart, else by all
    its features. Every decision must offer the same actions, in any order, and if `strict`,
    with the same features."""

    def __init__(self, first: Event, strict: bool) -> None:
        self.tagged = all(arm.tag for arm in first.arms)
        self.key = _distinguishing(first.arms)
        self.on_offer = self._on_offer(first, [self._name(arm) for arm in first.arms])
        self.features = {self._name(arm): arm.features for arm in first.arms} if strict else {}

    def chosen(self, event: Event) -> tuple[str | int, float]:
        """The action taken, and its probability."""
        names = [self._name(arm) for arm in event.arms]
        if changed := self._on_offer(event, names) ^ self.on_offer:
            raise NotFixedError(
                f"the actions on offer differ from the first decision's, in {min(changed)[:60]!r}, "
                f"but {NAMED_ONLY}"
            )
        for name, arm in zip(names, event.arms, strict=True) if self.features else ():
            if arm.features != (known := self.features[name]) and {*arm.features} != {*known}:
                raise NotFixedError(f"the features of the action {name[:60]!r} vary")
        if not names:
            return event.chosen, event.probability
        name = names[event.chosen]
        chances = [
            arm.chance for arm, other in zip(event.arms, names, strict=True) if other == name
        ]
        if len(chances) == 1:
            return name, event.probability
        if None in chances:
            raise NotFixedError(
                f"the action {name[:60]!r} is on offer twice; give each its own tag"
            )
        return name, min(1.0, sum(filter(None, chances)))

    @staticmethod
    def _on_offer(event: Event, names: list[str]) -> set[str]:
        return {*names, *map(str, event.offered)}

    def _name(self, arm: Arm) -> str:
        if self.tagged and arm.tag:
            return arm.tag
        named = (value for name, value in arm.features if name == self.key)
        return str(next(named, "")) or " ".join(sorted(map(_written, arm.features))) or "(none)"


class Candidates:
    """Every feature of an action is an attribute, and its tag, or in cb its number, is its id."""

    def __init__(self, numbered: frozenset[int]) -> None:
        self.numbered = numbered  # all of cb's actions, for a line that lists none
        self.features, self.starts = Features(), array("q", [0])
        self.tags: list[str] = []

    def chosen(self, event: Event) -> tuple[int, float]:
        """The position of the action taken, and its probability."""
        arms, position = event.arms, event.chosen
        if not arms:
            numbers = sorted(event.offered or self.numbered)
            arms, position = [Arm(str(n), []) for n in numbers], numbers.index(event.chosen)
        check_set([None] * len(arms))
        for arm in arms:
            self.features.add(len(self.tags), arm.features)
            self.tags.append(arm.tag)
        self.starts.append(len(self.tags))
        return position, event.probability

    def sets(self, absent: float) -> CandidateSets:
        """What would be the id is a plain attribute if some decision has it twice."""
        found, starts = self.features.columns(len(self.tags), absent), np.array(self.starts)
        columns = {name or "value": column for name, column in found.items()}
        spare = "tag" if any(self.tags) else "action.id"
        if any(self.tags):
            columns = {f"action.{n}" if n in (ID, spare) else n: c for n, c in columns.items()}
            columns[ID] = column_of(ID, self.tags)
        with suppress(InputError):
            return CandidateSets(identified(Table(columns, len(self.tags))), starts).check()
        columns[spare] = columns.pop(ID)
        return CandidateSets(Table(columns, len(self.tags)), starts)


def _distinguishing(arms: list[Arm]) -> str | None:
    features = [{n: v for n, v in reversed(arm.features) if isinstance(v, str)} for arm in arms]
    shared = [name for name in (features or [{}])[0] if all(name in other for other in features)]
    keys = [name for name in shared if len({other[name] for other in features}) == len(arms)]
    ids = [name for name in keys if name.lower().endswith(("id", "name"))]
    return (ids or keys)[-1] if keys else None


def _written(feature: Feature) -> str:
    name, value = feature
    return name if value is True else f"{name}={value}"


def _check_size(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS - 3 or rows * columns > MAX_CELLS:
        raise InputError(
            f"{columns:,} different features in {rows:,} examples are too many; a log may have "
            f"{MAX_COLUMNS - 3:,} features and {MAX_CELLS:,} cells, so leave out the rare ones"
        )
