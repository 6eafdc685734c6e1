"""Upper bounds and tests of equality on rewards, for the interval estimation learners.

Kaelbling (1994) gives the Bernoulli formulas. Her section 7 only names the normal and the
non-parametric ones and decay, so their details are this project's own.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Array, Floats, Ints
from rulebandit.core.errors import real, unknown, whole
from rulebandit.core.jit import kernel, routine
from rulebandit.core.shapes import check_range
from rulebandit.learners.classic.shared.base import with_rows

KINDS = ["auto", "bernoulli", "normal", "nonparametric"]
BERNOULLI, NORMAL, NONPARAMETRIC = range(3)
TRIALS, TOTAL, SQUARES, LATEST = range(4)  # a cell: squares are about the mean; newest reward first
_TABULATED = 256


class Tallies(NamedTuple):
    cells: Floats  # (rows, actions, LATEST + window)
    kind: Ints  # (1,) "auto" turns from BERNOULLI to NORMAL at a reward outside [0, 1]
    highest: Floats  # (1,) reward so far
    widths: Floats  # by degrees of freedom Student's t for z, or by sample size a rank
    cutoffs: Floats  # by degrees of freedom Student's t for z_test
    z: float
    z_test: float
    keep: float  # the share of its past that a row keeps at each visit

    @property
    def row_bytes(self) -> int:
        return int(math.prod(self.cells.shape[1:]) * self.cells.itemsize)

    def grown(self, rows: int) -> "Tallies":
        tallies = self._replace(cells=with_rows(self.cells, rows))
        if self.kind[0] != NORMAL or len(self.widths):
            return tallies
        return tallies._replace(widths=_students(self.z), cutoffs=_students(self.z_test))

    def parameters(self) -> dict[str, Array]:
        return {"tallies": self.cells, "kind": self.kind, "highest reward": self.highest}

    def check(self, statistics: str) -> None:
        """Refuse a loaded kind that these `statistics` cannot have."""
        first = _first_kind(statistics)
        check_range(self.kind, first, max(first, NORMAL), "model.kind")


def _first_kind(statistics: str) -> int:
    return max(BERNOULLI, KINDS.index(statistics) - 1)


def new_tallies(
    actions: int, statistics: str, window: int, decay: float, z: float, z_test: float = 1.0
) -> Tallies:
    if statistics not in KINDS:
        raise unknown("statistics", statistics, KINDS)
    kind = _first_kind(statistics)
    z, window = real("z", z, 0, 8, strict=True), whole("window", window, 2, 1000)
    kept = window if kind == NONPARAMETRIC else 0
    return Tallies(
        cells=np.zeros((0, actions, LATEST + kept)),
        kind=np.array([kind]),
        highest=np.array([-math.inf]),
        widths=np.array([_median_rank(n, z) for n in range(kept + 1) if kept], np.float64),
        cutoffs=np.zeros(0),
        z=z,
        z_test=real("z_test", z_test, 0, 8, strict=True),
        keep=1.0 - real("decay", decay, 0, 0.5),
    )


@kernel
def record(tallies: Tallies, row: int, action: int, reward: float) -> None:
    if tallies.keep < 1.0:
        for other in range(tallies.cells.shape[1]):
            for i in range(LATEST):
                tallies.cells[row, other, i] *= tallies.keep
    cell = tallies.cells[row, action]
    if cell[TRIALS] > 0.0:
        cell[SQUARES] += (reward - mean(cell)) ** 2 * cell[TRIALS] / (cell[TRIALS] + 1.0)
    cell[TRIALS] += 1.0
    cell[TOTAL] += reward
    for i in range(cell.size - 1, LATEST - 1, -1):
        cell[i] = cell[i - 1] if i > LATEST else reward


@kernel
def notice(tallies: Tallies, reward: float) -> bool:
    """Look at a reward once. True if it changes the kind of statistics, which takes upkeep."""
    tallies.highest[0] = max(tallies.highest[0], reward)
    if tallies.kind[0] != BERNOULLI or 0.0 <= reward <= 1.0:
        return False
    tallies.kind[0] = NORMAL
    return True


@kernel
def mean(cell: Floats) -> float:
    return float(cell[TOTAL] / cell[TRIALS])


@kernel
def upper(tallies: Tallies, cell: Floats) -> float:
    """How high the cell's expected reward, or its median, could plausibly be."""
    if tallies.kind[0] == BERNOULLI:
        return wilson(cell[TOTAL], cell[TRIALS], tallies.z)
    if tallies.kind[0] == NORMAL:
        return _upper_mean(cell, tallies.widths, tallies.z, tallies.highest[0])
    return _upper_median(cell[_latest(cell)], tallies.widths)


@kernel
def evidence(tallies: Tallies, one: Floats, other: Floats) -> float:
    """A two-sided test's statistic over its critical value: from 1 up, equality is rejected."""
    if min(one[TRIALS], other[TRIALS]) < 1.0:
        return 0.0
    if tallies.kind[0] == BERNOULLI:
        return _proportions_z(one, other) / tallies.z_test
    if tallies.kind[0] == NORMAL:
        return _welch(one, other, tallies.cutoffs, tallies.z_test)
    return _mann_whitney_z(one[_latest(one)], other[_latest(other)]) / tallies.z_test


@kernel
def wilson(successes: float, n: float, z: float) -> float:
    """Figure 1's ub(x, n), with its last term inside the root, where it belongs."""
    if successes >= n:  # exactly 1, or rounding would decide ties
        return 1.0
    spread = math.sqrt(successes * (n - successes) / n + z * z / 4)
    return (successes + z * z / 2 + z * spread) / (n + z * z)


@kernel
def _proportions_z(one: Floats, other: Floats) -> float:
    pooled = (one[TOTAL] + other[TOTAL]) / (one[TRIALS] + other[TRIALS])
    variance = pooled * (1.0 - pooled) * (1.0 / one[TRIALS] + 1.0 / other[TRIALS])
    return abs(mean(one) - mean(other)) / math.sqrt(variance) if variance > 0.0 else 0.0


@routine
def _upper_mean(cell: Floats, widths: Floats, z: float, highest: float) -> float:
    n = cell[TRIALS]
    if n < 2.0:
        return math.inf
    if cell[SQUARES] <= 1e-20 * cell[TOTAL] * mean(cell):
        # Equal rewards show no spread, yet a rare large one may be still to come.
        return float(mean(cell) + (highest - mean(cell)) * wilson(0.0, n, z))
    return mean(cell) + _student(widths, z, n - 1.0) * math.sqrt(_error(cell))


@routine
def _welch(one: Floats, other: Floats, cutoffs: Floats, z: float) -> float:
    if min(one[TRIALS], other[TRIALS]) < 2.0:
        return 0.0
    gap, variance = abs(mean(one) - mean(other)), _error(one) + _error(other)
    if variance <= 1e-20 * mean(one) ** 2:
        return math.inf if gap > 1e-9 * abs(mean(one)) else 0.0
    share = _error(one) / variance
    freedom = 1.0 / (share**2 / (one[TRIALS] - 1.0) + (1.0 - share) ** 2 / (other[TRIALS] - 1.0))
    return gap / math.sqrt(variance) / _student(cutoffs, z, freedom)


@kernel
def _error(cell: Floats) -> float:
    """The variance of the mean."""
    return float(cell[SQUARES] / (cell[TRIALS] - 1.0) / cell[TRIALS])


@kernel
def _student(table: Floats, z: float, freedom: float) -> float:
    """Degrees of freedom are rounded down. Past the table, t nears z as their reciprocal."""
    last = table.size - 1
    if not freedom <= last:
        return float(z + (table[last] - z) * last / freedom)
    return float(table[int(freedom + 1e-9)])


@kernel
def _latest(cell: Floats) -> slice:
    return slice(LATEST, LATEST + int(cell[TRIALS]))


@routine
def _upper_median(rewards: Floats, ranks: Floats) -> float:
    """The sign test's bound: the lowest reward that enough others do not exceed."""
    bound = math.inf
    for i in range(rewards.size):
        if rewards[i] < bound:
            reached = 0
            for j in range(rewards.size):
                reached += int(rewards[j] <= rewards[i])
            if reached >= ranks[rewards.size]:
                bound = rewards[i]
    return bound


@routine
def _mann_whitney_z(one: Floats, other: Floats) -> float:
    """With the correction for ties, and none for continuity."""
    lead = ties = 0
    for i in range(one.size):
        for j in range(other.size):
            lead += int(one[i] > other[j]) - int(one[i] < other[j])
    for sample in (one, other):
        for i in range(sample.size):
            ties += (_times(one, sample[i]) + _times(other, sample[i])) ** 2 - 1
    n = one.size + other.size
    variance = one.size * other.size * (n + 1 - ties / (n * (n - 1))) / 3
    return abs(lead) / math.sqrt(variance) if variance > 0.0 else 0.0


@kernel
def _times(rewards: Floats, value: float) -> int:
    times = 0
    for i in range(rewards.size):
        times += int(rewards[i] == value)
    return times


def _students(z: float) -> Floats:
    from scipy.special import stdtrit

    return np.asarray(-stdtrit(np.arange(_TABULATED).clip(1), NormalDist().cdf(-z)))


def _median_rank(n: int, z: float) -> int:
    """The lowest rank among n rewards that is under the median as rarely as z says, or n + 1."""
    rank, tail, ways, level = n + 1, 0, 1, NormalDist().cdf(-z)
    while (tail := tail + ways) / 2**n <= level:
        rank -= 1
        ways = ways * rank // (n - rank + 1)
    return rank
