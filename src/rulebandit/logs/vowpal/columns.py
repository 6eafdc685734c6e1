"""Gathers sparse features into columns, and gives lasting names to actions."""

import math
from array import array
from collections import defaultdict

import numpy as np

from rulebandit.core.errors import InputError
from rulebandit.logs.vowpal.events import Arm, Event, Feature
from rulebandit.tables.schema import MAX_COLUMNS
from rulebandit.tables.table import Column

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


class ActionNames:
    """Names an action by its tag, else by a category that tells the actions apart, else by all
    its features. Every decision must offer the same actions, in any order."""

    def __init__(self, first: Event) -> None:
        self.tagged = all(arm.tag for arm in first.arms)
        self.key = _distinguishing(first.arms)
        self.on_offer = self._on_offer(first, [self._name(arm) for arm in first.arms])

    def chosen(self, event: Event) -> tuple[str | int, float]:
        """The action taken, and its probability."""
        names = [self._name(arm) for arm in event.arms]
        if changed := self._on_offer(event, names) ^ self.on_offer:
            raise InputError(
                f"the actions on offer differ from the first decision's, in {min(changed)[:60]!r}; "
                "a changing set of actions cannot be represented, so keep decisions that share one"
            )
        if not names:
            return event.chosen, event.probability
        name = names[event.chosen]
        chances = [
            arm.chance for arm, other in zip(event.arms, names, strict=True) if other == name
        ]
        if len(chances) == 1:
            return name, event.probability
        if None in chances:
            raise InputError(f"the action {name[:60]!r} is on offer twice; give each its own tag")
        return name, min(1.0, sum(filter(None, chances)))

    @staticmethod
    def _on_offer(event: Event, names: list[str]) -> set[str]:
        return {*names, *map(str, event.offered)}

    def _name(self, arm: Arm) -> str:
        if self.tagged and arm.tag:
            return arm.tag
        named = (value for name, value in arm.features if name == self.key)
        return str(next(named, "")) or " ".join(sorted(map(_written, arm.features))) or "(none)"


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
            f"{columns:,} different features in {rows:,} decisions are too many; a log may have "
            f"{MAX_COLUMNS - 3:,} features and {MAX_CELLS:,} cells, so leave out the rare ones"
        )
