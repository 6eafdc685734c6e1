"""The bins that a rule list may use, and the one way from literals to masks and on to conditions.

The columns are those of the model's terms, and the others that tell most of the best action by
Pearson's chi-squared. Their edges are the model's own, then those of `tables.binning`. Our own
heuristic: a threshold's penalty grows with its digits, and if the model does not use it.
"""

import math
from collections.abc import Sequence

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.rules.conditions import Condition, between, flag, listing
from rulebandit.rules.literals import Term, holds
from rulebandit.rules.rule_list import config
from rulebandit.rules.rule_list.binned_data import BinnedData, binned_data, tested_columns
from rulebandit.tables.binning import (
    FIRST_EDGE_BIN,
    MAX_EDGES,
    MISSING_BIN,
    REST_BIN,
    Binning,
    binned,
    binning_of,
    fit_binning,
)
from rulebandit.tables.schema import OTHER, Field

_IN_REST_BIN = {"text": OTHER, "boolean": 0.0, "number": -math.inf, "date": -math.inf}
_UNBOUNDED = 1e300


class BinMasks:
    """Bins for coded `rows` with these `best` actions. The table's order of columns is ignored.

    The `binding` terms get all of their columns and edges. If there are any, conditions say exactly
    what masks do; otherwise they may be simpler ones that agree on these rows.
    """

    def __init__(
        self, fields: list[Field], rows: Floats, best: Ints, seeds: Sequence[Term],
        binding: Sequence[Term], other_columns: int = config.OTHER_COLUMNS,
    ) -> None:  # fmt: skip
        quantiles = fit_binning(fields, rows)
        usual = dict(zip(quantiles.slots.tolist(), _edges_of(quantiles), strict=True))
        bound = _edges_in(binding).keys()
        used = _edges_in([*binding, *seeds])
        seeded = {slot: edges for slot, edges in used.items() if slot in usual or slot in bound}

        def by_name(slot: int) -> tuple[bool, int, str]:
            return fields[slot].kind != "text", len(fields[slot].name), fields[slot].name

        chosen = bound | list(seeded)[: config.SEEDED_COLUMNS]
        others = sorted(usual.keys() - chosen, key=by_name)
        if len(others) > other_columns:
            strength = dict(zip(usual, _chi_squared(quantiles, rows, best), strict=True))
            others.sort(key=lambda slot: -strength[slot])
        self.slots = sorted([*chosen, *others[:other_columns]], key=by_name)
        self._fields, self._rows, self._exact = fields, rows, bool(binding)
        self._edges = [
            _edges(fields[s], [*seeded.get(s, []), *usual.get(s, [])]) for s in self.slots
        ]
        self._penalties = [
            _penalties(fields[slot], edges, seeded.get(slot, []))
            for slot, edges in zip(self.slots, self._edges, strict=True)
        ]
        self.starts = np.cumsum([0, *map(len, self._penalties)])
        self._columns = {slot: column for column, slot in enumerate(self.slots)}

    def data(self, rows: Floats, values: Floats) -> BinnedData:
        binning = binning_of(self._fields, self.slots, self._edges)
        bins, penalties = binned(binning, rows), np.concatenate(self._penalties)
        return binned_data(bins, values, self.starts, binning.ordered, penalties)

    def mask(self, term: Term) -> Flags:
        """The narrowest mask that holds wherever a term does."""
        mask = np.ones(self.starts[-1], np.bool_)
        for literal in term:
            if (column := self._columns.get(literal.slot)) is None:
                continue
            kind = self._fields[literal.slot].kind
            flags = holds(literal, np.array([math.nan, _IN_REST_BIN[kind], *self._edges[column]]))
            if kind == "text":
                flags[REST_BIN] |= not flags.any()  # a category that has no bin of its own
            elif (inside := REST_BIN + np.flatnonzero(flags[REST_BIN:])).size:
                flags[inside[0] : inside[-1]] = True
            mask[self.starts[column] : self.starts[column + 1]] &= flags
        return mask

    def conditions(self, mask: Flags) -> tuple[Condition, ...]:
        flags = np.split(mask, self.starts[1:-1])
        return tuple(self._condition(c, flags[c]) for c in tested_columns(self.starts, mask))

    def _condition(self, column: int, flags: Flags) -> Condition:
        slot, edges = self.slots[column], self._edges[column]
        field, cells = self._fields[slot], self._rows[:, slot]
        missing, rest = bool(flags[MISSING_BIN]), bool(flags[REST_BIN])
        if field.kind == "boolean":
            # Where no value was missing, "not x" says the same as "x = false".
            missing |= rest and not (self._exact or np.isnan(cells).any())
            return flag(field.name, rest, bool(flags[FIRST_EDGE_BIN]), missing)
        if field.kind == "text" or not flags[REST_BIN:].any():
            listed = np.array(edges)[flags[FIRST_EDGE_BIN:] != rest].tolist()
            return listing(field, "not in" if rest else "in", listed, missing)
        inside, bounds = np.flatnonzero(flags[REST_BIN:]), [-math.inf, *edges, math.inf]
        low, high = bounds[inside[0]], bounds[inside[-1] + 1]
        values = np.unique(cells[cells == cells])
        within = values[(low <= values) & (values < high)]
        one_count = high - low == 1 and np.all(values == np.floor(values))
        if not self._exact and len(within) == 1 and (one_count or values.tolist() == [0, 1]):
            return listing(field, "in", within.tolist(), missing)
        return between(field, low, high, missing)


def _edges_of(binning: Binning) -> list[list[float]]:
    return [edges[:size].tolist() for edges, size in zip(binning.edges, binning.sizes, strict=True)]


def _edges_in(terms: Sequence[Term]) -> dict[int, list[float]]:
    """The thresholds and categories that some terms use, by slot."""
    used: dict[int, list[float]] = {}
    for literal in (literal for term in terms for literal in term):
        edges = [literal.low] if literal.low == literal.high else literal.edges
        used.setdefault(literal.slot, []).extend(e for e in edges if abs(e) < _UNBOUNDED)
    return used


def _edges(field: Field, wanted: list[float]) -> list[float]:
    """As many of the wanted edges as fit, in ascending order."""
    if field.kind == "boolean":
        return [1.0]
    distinct = [edge for edge in dict.fromkeys(wanted) if field.kind != "text" or edge != OTHER]
    return sorted(map(float, distinct[:MAX_EDGES]))


def _penalties(field: Field, edges: list[float], seeded: list[float]) -> Floats:
    """For a threshold at the start of each of a column's bins."""
    digits = [len(f"{edge:.15e}".partition("e")[0].strip("-0").rstrip(".")) for edge in edges]
    unseeded = config.UNSEEDED_PENALTY * ~np.isin(edges, seeded)
    extra = unseeded + config.DIGIT_PENALTY * np.array(digits)
    at_edges = [1 - config.BOOLEAN_DISCOUNT] if field.kind == "boolean" else 1 + extra
    return np.concatenate([np.zeros(FIRST_EDGE_BIN), at_edges])


def _chi_squared(binning: Binning, rows: Floats, best: Ints) -> list[float]:
    """For each column's bins against the best action, less its degrees of freedom."""
    strengths = []
    actions = int(best.max()) + 1
    for bins in binned(binning, rows).T.astype(np.int64):
        cells = np.bincount(bins * actions + best, minlength=(bins.max() + 1) * actions)
        counts = cells.reshape(-1, actions)
        expected = np.outer(counts.sum(1), counts.sum(0)) / len(rows)
        seen = expected > 0
        freedom = (seen.any(1).sum() - 1) * (seen.any(0).sum() - 1)
        strengths.append(float(((counts - expected)[seen] ** 2 / expected[seen]).sum() - freedom))
    return strengths
