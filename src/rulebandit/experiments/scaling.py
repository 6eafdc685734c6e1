"""Time to solution and how it grows with size, as in Ackley and Littman (1989), section 3."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rulebandit.core.arrays import Ints
from rulebandit.core.errors import InputError, whole
from rulebandit.experiments.executors import Report
from rulebandit.experiments.learners import AnyLearner, compiles, offers
from rulebandit.experiments.simulation import Simulation
from rulebandit.worlds.puzzles import Puzzle

MAX_INPUT_BITS = 24  # every input is checked


@dataclass(frozen=True)
class TimeToSolution:
    """Measures `time`, the step of the last mistake before more than `quiet` steps without one.

    `quiet` is the paper's max(2000, 2^(n+1)) unless given. A run that still errs after `budget`
    steps takes an infinite time. A quiet spell can miss rare inputs, so the greedy output for every
    input is checked as well: `accuracy` is the share right, `patterns` how many outputs differ.
    Those two are left out for a learner that has no `best`.
    """

    budget: int = 10_000_000
    quiet: int | None = None

    def __call__(
        self, learner: AnyLearner, world: Any, seed: int | None = None, report: Report | None = None
    ) -> dict[str, Any]:
        if not isinstance(world, Puzzle) or world.n > MAX_INPUT_BITS:
            raise InputError(f"time to solution needs a Puzzle of at most {MAX_INPUT_BITS} bits")
        budget = whole("budget", self.budget, 1)
        quiet = max(2000, 2 << world.n) if self.quiet is None else whole("quiet", self.quiet, 1)
        simulation, last = Simulation(learner, world, seed), 0
        while last <= budget and simulation.steps < (horizon := last + quiet + 1):
            while simulation.steps < horizon:
                wrong = simulation.advance(horizon - simulation.steps)[1] > 0
                if wrong.any():
                    last = simulation.steps - int(wrong[::-1].argmax())
                if report:
                    report(min(1.0, simulation.steps / budget))
        found = {"time": last if last <= budget else math.inf}
        if offers(learner, "best", 1):
            outputs = greedy_outputs(learner, world)
            found["accuracy"] = float(world.right(np.arange(len(outputs)), outputs).mean())
            found["patterns"] = len(np.unique(outputs))
        return found


def greedy_outputs(learner: Any, world: Puzzle) -> Ints:
    """The learner's best output for each of the 2^n inputs."""
    parts = np.split(np.arange(1 << world.n), 1 << max(0, world.n - 16))
    if not compiles(learner):
        contexts = (context for inputs in parts for context in world.contexts(inputs).records())
        return world.actions.indices(map(learner.best, contexts))
    coded = (learner.schema.encode_table(world.contexts(inputs)) for inputs in parts)
    return np.concatenate([learner.best_rows(rows) for rows in coded])


class Growth(NamedTuple):
    """The law a * b^n."""

    a: float
    b: float


def fit_growth(times: Mapping[int, float]) -> Growth:
    """Least squares on the logarithm of the time at each size n."""
    if len(times) < 2 or not all(0 < time < math.inf for time in times.values()):
        raise InputError("a fit needs times at two sizes or more, all finite and above 0")
    slope, intercept = np.polyfit(list(times), np.log(list(times.values())), 1)
    return Growth(math.exp(intercept), math.exp(slope))


def crossover(times: Mapping[int, float], reference: Mapping[int, float]) -> int | None:
    """The size from which `times` stay below `reference`, among the sizes in both; else None."""
    found = None
    for n in sorted(times.keys() & reference.keys(), reverse=True):
        if not times[n] < reference[n]:
            break
        found = n
    return found
