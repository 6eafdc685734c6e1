"""Every yes-or-no question that a search may ask of a row, and what the prior charges for it.

Split s gives two literals: number 2s is its yes side and 2s + 1 its no side. In a search, a term
is a row of such numbers, padded with NONE.

    choice cost = log(2 * the choices that the split's column offers)
    idle cost   = max(0, -log((the fraction of rows that the literal excludes + 0.001) / 0.15))

Both are our own heuristics. Neighbouring thresholds say nearly the same, so n of them count as
sqrt(n) choices. A literal that nearly always holds would otherwise ride along on any true term.
"""

from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Array, Bytes, Flags, Floats, Ints
from rulebandit.core.jit import kernel, routine
from rulebandit.learners.rulebandit import config
from rulebandit.rules.literals import RECORD, as_literals
from rulebandit.tables.binning import FIRST_EDGE_BIN, REST_BIN, Binning, has_missing

NONE = -1


class Splits(NamedTuple):
    """Sorted by column. The yes side of a split is a range of its column's bins."""

    starts: Ints  # (columns + 1,) each column's first split
    missing: Flags  # (columns,) if values may be missing, the first split asks if one is present
    last_bins: Ints  # (columns,)
    columns: Ints  # (splits,)
    ranges: Ints  # (splits, 2) the first and the last bin
    ordered: Flags  # (splits,) a threshold: a missing value is on neither side
    literals: Array  # (2 * splits,) records
    choice_costs: Floats  # (splits,)
    idle_costs: Floats  # (2 * splits,)


def fit_splits(binning: Binning, bins: Bytes) -> Splits:
    """The splits of a binning, given the rows that it has binned."""
    splits = splits_of(binning, has_missing(bins))
    sample = bins[:: 1 + len(bins) // config.COVERAGE_SAMPLE_ROWS]
    yes = sums_by_split(splits, sample, np.ones(len(sample))) / max(len(sample), 1)
    excluded = np.stack([1 - yes, yes], 1).ravel()
    costs = -np.log((excluded + config.IDLE_FLOOR) / config.IDLE_FRACTION)
    return splits._replace(idle_costs=np.maximum(costs, 0))


def splits_of(binning: Binning, missing: Flags) -> Splits:
    """The splits of a binning, with no idle costs."""
    sizes, last_bins = binning.sizes, REST_BIN + binning.sizes
    missing = missing | (sizes == 0)
    # A search weighs a yes side against all other rows. With missing values those are not just the
    # no side, so each threshold is then asked a second time, turned round.
    counts = missing + sizes * (1 + (missing & binning.ordered))
    starts = np.concatenate([[0], np.cumsum(counts)])
    columns = np.repeat(np.arange(len(counts)), counts)
    question = np.arange(starts[-1]) - starts[columns] - missing[columns]
    presence, turned = question < 0, question >= sizes[columns]
    edge_bins = FIRST_EDGE_BIN + question - sizes[columns] * turned
    ordered = binning.ordered[columns] & ~presence
    first = np.where(turned, REST_BIN, edge_bins)
    last = np.where(ordered | presence, last_bins[columns], edge_bins)
    last[turned] = edge_bins[turned] - 1

    edges = np.pad(binning.edges, ((0, 0), (FIRST_EDGE_BIN, 0)))[columns, edge_bins]
    sides = _sides(binning.slots[columns], edges, ordered, presence)
    sides[turned] = sides[turned, ::-1]
    choices = np.where(binning.ordered, np.sqrt(sizes), np.where(sizes == 2, 1, sizes))
    return Splits(
        starts=starts,
        missing=missing,
        last_bins=last_bins,
        columns=columns,
        ranges=np.stack([first, last], 1),
        ordered=ordered,
        literals=sides.ravel(),
        choice_costs=np.log(2 * np.maximum(choices + missing, 1))[columns],
        idle_costs=np.zeros(sides.size),
    )


def _sides(slots: Ints, edges: Floats, ordered: Flags, presence: Flags) -> Array:
    """Each split's two literals: `at_least` and `under`, or `present` or `equal` and its denial."""
    sides = np.zeros((len(slots), 2), RECORD)
    yes, no = sides.T
    sides["slot"] = slots[:, None]
    yes["low"] = np.where(presence, -np.inf, edges)
    yes["high"] = np.where(presence | ordered, np.inf, edges)
    no["low"] = np.where(ordered, -np.inf, yes["low"])
    no["high"] = np.where(ordered, np.nextafter(edges, -np.inf), yes["high"])
    no["negated"] = ~ordered
    return sides


def sums_by_split(splits: Splits, bins: Bytes, values: Floats) -> Floats:
    """The sum of some binned rows' values on each split's yes side."""
    (first, last), columns = splits.ranges.T, splits.columns
    width = last.max(initial=0) + 1
    cells = (bins + width * np.arange(bins.shape[1])).ravel()
    sums = np.bincount(cells, values.repeat(bins.shape[1]), width * bins.shape[1])
    upto = sums.reshape(-1, width).cumsum(1)
    return np.asarray(upto[columns, last] - upto[columns, first - 1], np.float64)


def renumbered(terms: Ints, old: Array, new: Array) -> tuple[Ints, Flags]:
    """Terms over the `old` literals as terms over the `new`, and which of them could be."""
    as_bytes = f"V{RECORD.itemsize}"
    numbers = {literal: number for number, literal in enumerate(new.view(as_bytes).tolist())}
    moved, real = terms.copy(), terms != NONE
    moved[real] = [numbers.get(key, NONE) for key in old[terms[real]].view(as_bytes).tolist()]
    return moved, np.all((moved != NONE) == real, axis=1)


def edges_in(terms: Ints, literals: Array) -> dict[int, list[float]]:
    """The thresholds and categories that terms use, by slot."""
    edges: dict[int, list[float]] = {}
    for literal in as_literals(literals[sorted(set(terms[terms != NONE].tolist()))]):
        low, high = literal.edges
        if (edge := low if low > -np.inf else high) < np.inf:
            edges.setdefault(literal.slot, []).append(edge)
    return edges


@routine
def length_of(term: Ints) -> int:
    length = 0
    for place in range(config.MAX_TERM_LENGTH):
        length += int(term[place] >= 0)
    return length


@routine
def copy_term(term: Ints, out: Ints) -> None:
    for place in range(config.MAX_TERM_LENGTH):
        out[place] = term[place]


@kernel
def drop(term: Ints, place: int) -> None:
    last = max(length_of(term) - 1, 0)
    term[place] = term[last]
    term[last] = NONE


@routine
def extend(splits: Splits, term: Ints, number: int) -> None:
    """Add a literal to a term that has room. It displaces a threshold that faces the same way."""
    for place in range(config.MAX_TERM_LENGTH):
        if term[place] == NONE or term[place] == number or _rivals(splits, term[place], number):
            term[place] = number
            return


@kernel
def _rivals(splits: Splits, held: int, added: int) -> bool:
    old, new = splits.literals[held], splits.literals[added]
    same_way = old.low == new.low or old.high == new.high
    return bool(splits.ordered[held >> 1] and old.slot == new.slot and same_way)
