"""The experiments of Ackley and Littman (1989), Generalization and scaling in reinforcement
learning."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

import numpy as np

from rulebandit import worlds
from rulebandit.core.errors import whole
from rulebandit.experiments.executors import Report
from rulebandit.experiments.findings import Finding, Reproduction
from rulebandit.experiments.learners import AnyLearner
from rulebandit.experiments.results import Results
from rulebandit.experiments.scaling import (
    Growth,
    TimeToSolution,
    crossover,
    fit_growth,
    greedy_outputs,
)
from rulebandit.experiments.sweeps import Case, Make, Options, sweep
from rulebandit.learners.classic.crbp import CRBP
from rulebandit.learners.classic.table_lookup import TableLookup

TABLE = "table"
# Footnote 1: eta+ for n = 1 to 12.
RATES = [2.000, 1.550, 1.130, 0.979, 0.783, 0.709, 0.623, 0.525, 0.280, 0.219, 0.170, 0.121]
TASKS = {"majority": worlds.Majority, "copy": worlds.Copy, "excluded-middle": worlds.ExcludedMiddle}
SMALL = 8  # up to this size runs are cheap, so there are five times as many
_ALL = tuple(range(1, len(RATES) + 1))


@dataclass(frozen=True)
class Series:
    """A line of Figure 3, 4 or 6, with what the paper prints of it and the sizes that we fit."""

    task: str
    learner: str
    a: float | None = None
    b: float | None = None
    crossover: int | None = None
    fitted: tuple[int, ...] = _ALL

    def times(self, results: Results) -> dict[int, float]:
        return medians(results.where(experiment="time", task=self.task, learner=self.learner), "n")

    def solved(self, results: Results) -> dict[int, float]:
        """The median times that go into the fit."""
        return {
            n: t for n, t in self.times(results).items() if n in self.fitted and 0 < t < math.inf
        }

    def growth(self, results: Results) -> Growth | None:
        return fit_growth(times) if len(times := self.solved(results)) > 1 else None


SERIES = [
    Series("majority", TABLE, b=4.2),
    Series("majority", "n-n-n", b=1.6, crossover=6),
    Series("majority", "n-n"),
    Series("copy", TABLE, b=4.2),
    Series("copy", "n-n-n", a=150, b=2.0),
    Series("copy", "n-n", a=12, b=2.2, fitted=_ALL[:10]),  # it does not finish at 11 or 12
    Series("excluded-middle", TABLE, b=4.2),
    # At n = 1 and 3 the answer is the same for every input.
    Series("excluded-middle", "n-n-n/s", a=1700, b=1.6, crossover=8, fitted=(2, *_ALL[3:])),
]


def reproduce(runs: int = 5, largest: int = 12, **options: Unpack[Options]) -> Reproduction:
    """Figures 3 to 7, Bit Count and the hidden-unit sweep, as medians of at least `runs` runs."""
    whole("largest", largest, 2, len(RATES))
    # The longest runs go first, so that no core is left with one at the end.
    cases = [*_scaling(runs, largest), *_degenerate(runs), *_eight_bits(5 * runs)]
    results = sweep(cases, **options)
    return Reproduction(results, list(_findings(results)))


def medians(results: Results, label: str) -> dict[Any, float]:
    """The median time for each value of a label. A run that did not finish counts as infinite."""
    groups = sorted(results.by(label).items())
    return {value: float(np.median(runs.values("time"))) for value, runs in groups}


def _learner(shape: str, n: int, **rates: float) -> Make:
    """`table`, or CRBP in the paper's notation, such as `n-n-n` or `8-10-8/s`."""
    if shape == TABLE:
        return TableLookup
    hidden = [int(size.replace("n", str(n))) for size in shape.removesuffix("/s").split("-")[1:-1]]
    settings: dict[str, Any] = {"reward_rate": RATES[n - 1], **rates}
    return partial(CRBP, hidden=hidden, shortcuts=shape.endswith("/s"), **settings)


def _timed(shape: str, world: worlds.Puzzle, runs: int, **labels: Any) -> Case:
    budget = 10**9 if shape == TABLE else 300_000 if world.n <= SMALL else 3_000_000
    labels = {"learner": shape, **labels}
    return Case(labels, _learner(shape, world.n), world, runs, TimeToSolution(budget))


def _scaling(runs: int, largest: int) -> Iterator[Case]:
    for n in range(largest, 0, -1):
        for series in SERIES:
            world, many = TASKS[series.task](n), 5 * runs if n <= SMALL else runs
            yield _timed(series.learner, world, many, experiment="time", task=series.task, n=n)


def _eight_bits(runs: int) -> Iterator[Case]:
    for shape in (TABLE, "8-10-8", "8-8", "8-10-8/s"):
        for k in range(1, 9):
            yield _timed(shape, worlds.Attractors(8, k), runs, experiment="attractors", k=k)
    for h in (8, 10, 15, 20, 25):
        yield _timed(f"8-{h}-8", worlds.Copy(8), runs, experiment="hidden-units", hidden=h)


def _degenerate(runs: int) -> Iterator[Case]:
    """Section 4, for which the paper gives no settings."""
    patient = _WithOutputs(budget=1_500_000, quiet=10_000)
    hasty = _WithOutputs(budget=1_500_000)
    learners = {
        TABLE: (TableLookup, hasty),
        **{
            shape: (_learner(shape, 9, reward_rate=0.8, punishment_rate=0.24), patient)
            for shape in ("9-4-9", "9-9-9", "9-25-9")
        },
        "9-9-9 as in section 3": (_learner("9-9-9", 9), hasty),
    }
    for name, (make, measure) in learners.items():
        labels = {"experiment": "bit-count", "learner": name}
        yield Case(labels, make, worlds.BitCount(9), runs, measure)
    for shape in (TABLE, "5-30-13"):
        labels = {"experiment": "inverse-arithmetic", "learner": shape}
        make = _learner(shape, 5, reward_rate=0.28)
        yield Case(labels, make, worlds.InverseArithmetic(), 5 * runs, _WithOutputs(300_000))


@dataclass(frozen=True)
class _WithOutputs(TimeToSolution):
    def __call__(
        self, learner: AnyLearner, world: Any, seed: int | None = None, report: Report | None = None
    ) -> dict[str, Any]:
        found = super().__call__(learner, world, seed, report)
        return {**found, "outputs": greedy_outputs(learner, world).tolist()}


def is_chain(run: dict[str, Any]) -> bool:
    """Is Bit Count solved with ten patterns, each one bit away from the last?"""
    if run["accuracy"] < 1 or run["patterns"] != 10:
        return False
    chain = np.array(sorted(set(run["outputs"]), key=int.bit_count))
    return bool(np.all(np.bitwise_count(chain[1:] ^ chain[:-1]) == 1))


def operator_pairs(run: dict[str, Any]) -> int:
    """How many pairs of operators a solution of Inverse Arithmetic uses."""
    return len({output & 0b1111 for output in run["outputs"]})


def _findings(results: Results) -> Iterator[Finding]:
    for series in SERIES:
        about = series.learner, series.task
        a, b = series.growth(results) or (None, None)
        yield Finding("growth", *about, series.b, b)
        yield Finding("growth-factor", *about, series.a, a)
        if series.learner != TABLE:
            table = Series(series.task, TABLE).times(results)
            found = crossover(series.solved(results), table)
            yield Finding("crossover", *about, series.crossover, found)
    timed = {"time": "{task}-{n}", "attractors": "attractors-8-{k}", "hidden-units": "copy-8"}
    timed |= {"bit-count": "bit-count-9", "inverse-arithmetic": "inverse-arithmetic"}
    for experiment, world in timed.items():
        rows = [
            {**row, "world": world.format(**row)}
            for row in results.where(experiment=experiment).rows
        ]
        for learner, all_runs in Results(rows).by("learner").items():
            for task, runs in all_runs.by("world").items():
                for suffix, published, value in _summaries(experiment, learner, runs):
                    yield Finding(experiment + suffix, learner, task, published, float(value))


def _summaries(experiment: str, learner: str, runs: Results) -> Iterator[tuple[str, Any, Any]]:
    yield "", None, np.median(runs.values("time"))
    yield "-solved", None, np.mean(runs.values("accuracy") == 1)
    if experiment == "bit-count":
        yield "-patterns", None if learner == TABLE else 10, np.median(runs.values("patterns"))
        yield "-chain", None, np.mean([is_chain(run) for run in runs.rows])
    if experiment == "inverse-arithmetic":
        positional = [run["accuracy"] == 1 and operator_pairs(run) == 1 for run in runs.rows]
        yield "-one-form", None, np.mean(positional)
