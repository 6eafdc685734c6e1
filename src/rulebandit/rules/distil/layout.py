"""Which columns, thresholds and categories a policy may use, and boxes over them as conditions."""

import math
from collections.abc import Sequence

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.rules.conditions import Condition, between, flag, listing
from rulebandit.rules.distil.boxes import Board, fill_members
from rulebandit.rules.literals import Term, holds
from rulebandit.tables.binning import MAX_EDGES, Binning, binned, fit_binning
from rulebandit.tables.schema import OTHER, Field

_SEEDED_COLUMNS = 160
_OTHER_COLUMNS = 24
_UNSEEDED = 0.125  # the extra cost of a threshold that the model does not use


class Layout:
    """The bins of the columns worth searching, in an order that the table's own does not affect."""

    def __init__(
        self, fields: list[Field], rows: Floats, best: Ints, seeds: Sequence[Term]
    ) -> None:
        binning = fit_binning(fields, rows)
        offered = {
            int(slot): binning.edges[c, : binning.sizes[c]] for c, slot in enumerate(binning.slots)
        }
        seeded: dict[int, list[float]] = {}
        for literal in (literal for term in seeds for literal in term if literal.slot in offered):
            edges = [literal.low] if literal.low == literal.high else literal.edges
            seeded.setdefault(literal.slot, []).extend(e for e in edges if abs(e) < 1e300)

        def by_name(slot: int) -> tuple[bool, int, str]:
            return fields[slot].kind != "text", len(fields[slot].name), fields[slot].name

        chosen = set(list(seeded)[:_SEEDED_COLUMNS])
        others = sorted(offered.keys() - chosen, key=by_name)
        if len(others) > _OTHER_COLUMNS:
            strength = dict(zip(offered, _strengths(binning, rows, best), strict=True))
            others.sort(key=lambda slot: -strength[slot])
        self.slots = sorted([*chosen, *others[:_OTHER_COLUMNS]], key=by_name)
        self.fields = [fields[slot] for slot in self.slots]
        self.cells = [rows[:, slot] for slot in self.slots]
        self.marks: list[Floats] = []
        tolls = []
        for slot, field in zip(self.slots, self.fields, strict=True):
            marks, extra = _marks(field, offered[slot], seeded.get(slot, []))
            self.marks.append(marks)
            tolls += [0.0, 0.0, *(1 + extra)]
        self.tolls = np.array(tolls, np.float64)
        self.starts = np.cumsum([0, *(len(marks) + 2 for marks in self.marks)])
        self.columns = {slot: column for column, slot in enumerate(self.slots)}

    def board(self, rows: Floats, values: Floats) -> Board:
        sizes = np.diff(self.starts) - 2
        marks = np.full((len(sizes), sizes.max()), np.inf)
        marks[np.arange(sizes.max()) < sizes[:, None]] = np.concatenate(self.marks)
        ordered = np.array([field.kind != "text" for field in self.fields])
        bins = binned(Binning(np.array(self.slots), ordered, marks, sizes), rows)
        members = np.zeros((len(self.tolls), -(-len(rows) // 64)), np.uint64)
        board = Board(bins, values, self.starts, ordered, self.tolls, members)
        fill_members(board)
        return board

    def box(self, term: Term) -> Flags:
        """The smallest box around a term."""
        box = np.ones(len(self.tolls), np.bool_)
        for literal in term:
            if (column := self.columns.get(literal.slot)) is None:
                continue
            text = self.fields[column].kind == "text"
            rest = OTHER if text else 0 if self.fields[column].kind == "boolean" else -math.inf
            samples = np.r_[math.nan, rest, self.marks[column]]
            flags = holds(literal, samples)
            if not text and (inside := np.flatnonzero(flags[1:]) + 1).size:
                flags[inside[0] : inside[-1]] = True
            box[self.starts[column] : self.starts[column + 1]] &= flags
        return box

    def conditions(self, box: Flags) -> tuple[Condition, ...]:
        parts = enumerate(np.split(box, self.starts[1:-1]))
        return tuple(self._condition(column, flags) for column, flags in parts if not flags.all())

    def _condition(self, column: int, flags: Flags) -> Condition:
        field, marks, cells = self.fields[column], self.marks[column], self.cells[column]
        missing, rest = bool(flags[0]), bool(flags[1])
        if field.kind == "boolean":
            # Where no value was missing, "not x" says the same as "x = false".
            return flag(field.name, rest, bool(flags[2]), missing or (rest and _filled(cells)))
        if field.kind == "text" or not flags[1:].any():
            return listing(
                field, "not in" if rest else "in", marks[flags[2:] != rest].tolist(), missing
            )
        inside, edges = np.flatnonzero(flags[1:]), [-math.inf, *marks.tolist(), math.inf]
        low, high = edges[inside[0]], edges[inside[-1] + 1]
        values = np.unique(cells[cells == cells])
        within = values[(low <= values) & (values < high)]
        one_count = high - low == 1 and np.all(values == np.floor(values))
        if len(within) == 1 and (one_count or values.tolist() == [0, 1]):
            return listing(field, "in", within.tolist(), missing)
        return between(field, low, high, missing)


def _filled(cells: Floats) -> bool:
    return not np.isnan(cells).any()


def _marks(field: Field, offered: Floats, seeded: list[float]) -> tuple[Floats, Floats]:
    """A column's thresholds or categories, and what each costs beyond a plain condition."""
    if field.kind == "boolean":
        return np.ones(1), np.full(1, -(2.0**-6))  # a little under "is not missing"
    wanted = dict.fromkeys([*seeded, *offered.tolist()])
    marks = np.sort([m for m in wanted if field.kind != "text" or m != OTHER][:MAX_EDGES])
    digits = [len(f"{mark:.15e}".partition("e")[0].strip("-0").rstrip(".")) for mark in marks]
    return marks, _UNSEEDED * ~np.isin(marks, seeded) + np.array(digits) / 256


def _strengths(binning: Binning, rows: Floats, best: Ints) -> list[float]:
    """How much each column tells of the best action: chi-squared, less what chance would give."""
    strengths = []
    actions = int(best.max()) + 1
    for bins in binned(binning, rows).T.astype(np.int64):
        counts = np.bincount(bins * actions + best, minlength=(bins.max() + 1) * actions)
        counts = counts.reshape(-1, actions)
        expected = np.outer(counts.sum(1), counts.sum(0)) / len(rows)
        seen = expected > 0
        chance = (seen.any(1).sum() - 1) * (seen.any(0).sum() - 1)
        strengths.append(float(((counts - expected)[seen] ** 2 / expected[seen]).sum() - chance))
    return strengths
