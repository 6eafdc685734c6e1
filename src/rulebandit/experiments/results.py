"""The rows of a sweep, and what can be said from them."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats
from rulebandit.core.errors import InputError, real, unknown


class Interval(NamedTuple):
    """A mean over runs, and its confidence interval: numbers, or arrays along a curve."""

    mean: Any
    low: Any
    high: Any


@dataclass(frozen=True, eq=False)
class Results:
    """One dict for each run: its labels, its seed and what was measured."""

    rows: list[dict[str, Any]]

    def table(self) -> dict[str, list[Any]]:
        """The tidy table, without curves, as columns that any data frame library takes."""
        names = {name: None for row in self.rows for name in row if np.isscalar(row[name])}
        return {name: [row.get(name) for row in self.rows] for name in names}

    def where(self, **labels: Any) -> "Results":
        """The runs with the given labels, such as `learner="IE"`."""
        rows = self.rows
        for name, value in labels.items():
            groups = Results(rows).by(name)
            if value not in groups:
                raise unknown(name, value, groups)
            rows = groups[value].rows
        return Results(rows)

    def by(self, label: str) -> dict[Any, "Results"]:
        """The runs for each value of a label."""
        groups = defaultdict(list)
        for row in self._having(label):
            groups[row[label]].append(row)
        return {value: Results(rows) for value, rows in groups.items()}

    def values(self, name: str = "reward") -> Floats:
        """One number, or one curve, for each run."""
        cells = [row[name] for row in self._having(name)]
        if len({np.shape(cell) for cell in cells}) > 1:
            raise InputError(f"the runs' {name} differ in length; pick one world with `where`")
        return np.array(cells, np.float64)

    def interval(self, name: str = "reward", level: float = 0.95) -> Interval:
        """The mean of a number or a curve, with Student's interval; NaN for a single run."""
        from scipy.special import stdtrit

        values, tail = self.values(name), 0.5 + real("level", level, 0, 1, strict=True) / 2
        mean, runs = values.mean(axis=0), len(values)
        error = values.std(axis=0, ddof=1) / runs**0.5 if runs > 1 else np.nan
        margin = stdtrit(runs - 1, tail) * error
        return Interval(mean, mean - margin, mean + margin)

    def dominance(self, name: str = "reward", level: float = 0.95) -> set[tuple[str, str]]:
        """The pairs of learners (a, b) in which a scores higher, by Welch's one-sided t-test.

        This is the partial order of Kaelbling's Figure 7. Like hers, it makes no allowance for
        the number of pairs.
        """
        from scipy.stats import ttest_ind_from_stats

        level = real("level", level, 0.5, 1)
        if len({row.get("world") for row in self.rows}) > 1:
            raise InputError("learners are compared in one world at a time; pick it with `where`")
        samples = {learner: runs.values(name) for learner, runs in self.by("learner").items()}
        if min(map(len, samples.values())) < 2:
            raise InputError("a t-test needs at least 2 runs of each learner")
        moments = {learner: (x.mean(), x.std(ddof=1), len(x)) for learner, x in samples.items()}
        return {
            (a, b)
            for a, first in moments.items()
            for b, second in moments.items()
            if ttest_ind_from_stats(*first, *second, equal_var=False, alternative="greater").pvalue
            < 1 - level
        }

    def _having(self, name: str) -> list[dict[str, Any]]:
        if rows := [row for row in self.rows if name in row]:
            return rows
        raise unknown("column", name, self.rows[0])

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"Results({len(self):,} runs; {', '.join(self.table())})"
