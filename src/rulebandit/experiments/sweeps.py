"""Many seeded runs, to one table."""

import math
import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any, TypedDict, Unpack

from rulebandit.core.errors import InputError, whole
from rulebandit.core.saving import PathLike
from rulebandit.experiments.checkpoint import Checkpoint, fingerprint
from rulebandit.experiments.executors import Report, spread
from rulebandit.experiments.learners import (
    AnyLearner,
    check_fit,
    compiles,
    new_learner,
    runs_compiled,
)
from rulebandit.experiments.results import Results
from rulebandit.experiments.simulation import simulate
from rulebandit.worlds.base import World

MAX_RUNS = 1_000_000

Make = Callable[..., AnyLearner]  # called as make(actions, seed=seed); a learner's class is one
Measure = Callable[[AnyLearner, World, int, Report | None], dict[str, Any]]


class Options(TypedDict, total=False):
    """The options of `sweep`, which every experiment passes on."""

    seed: int
    executor: Executor | None
    checkpoint: PathLike | None
    progress: Report | None


@dataclass(frozen=True)
class Performance:
    """Measures mean reward and total regret, and their curves at up to so many points."""

    steps: int | None = None
    points: int = 30

    def __call__(
        self, learner: AnyLearner, world: World, seed: int, report: Report | None
    ) -> dict[str, Any]:
        steps = world.run_length(self.steps)
        block = math.ceil(steps / whole("points", self.points, 1))
        progress = report and (lambda taken: report(taken / steps))
        run = simulate(learner, world, steps, seed, block=block, progress=progress)
        return {
            "steps": run.steps,
            "reward": run.reward,
            "regret": run.regret,
            "episodes": run.episodes,
            "ends": run.ends,
            "rewards": run.rewards,
            "endings": run.endings,
            "regrets": (run.regrets * run.sizes).cumsum(),
        }


@dataclass(frozen=True)
class Case:
    """So many `runs` of a learner in a world. `labels` go into each of their rows.

    `measure(learner, world, seed, report)` carries out one run and returns a dict of numbers,
    text and lists. If `report` is not None, it calls it now and then with the share done.
    """

    labels: dict[str, Any]
    make: Make | AnyLearner
    world: World
    runs: int
    measure: Measure = Performance()

    def example(self) -> AnyLearner:
        check_fit(learner := new_learner(self.make, self.world.actions, 0), self.world)
        return learner

    def run(self, seed: int, report: Report | None) -> dict[str, Any]:
        learner = new_learner(self.make, self.world.actions, seed)
        return self.measure(learner, self.world, seed, report)


def compare(
    learners: Mapping[str, Make | AnyLearner],
    worlds: Mapping[str, World],
    steps: int | None = None,
    runs: int = 100,
    *,
    points: int = 30,
    **options: Unpack[Options],
) -> Results:
    """Run every learner in every world.

    A learner is given as `make(actions, seed=seed)`, or as an object that each run copies.
    """
    if not (isinstance(learners, Mapping) and isinstance(worlds, Mapping)):
        raise InputError('give learners and worlds as dicts by name, such as {"IE": rb.IE}')
    cases = [
        Case({"learner": learner, "world": name}, make, world, runs, Performance(steps, points))
        for name, world in worlds.items()
        for learner, make in learners.items()
    ]
    return sweep(cases, **options)


def sweep(
    cases: Iterable[Case],
    *,
    seed: int = 0,
    executor: Executor | None = None,
    checkpoint: PathLike | None = None,
    progress: Report | None = None,
) -> Results:
    """Carry out cases on all cores, or through `executor`; the results are the same.

    Run r of each case gives the seed `seed + r` to both its learner and its world. Finished runs
    are added to the file `checkpoint`, and a later sweep with the same settings skips them.
    `progress` is told the share of the work done.
    """
    cases, seed = list(cases), whole("seed", seed)
    total = sum(whole("runs", case.runs, 1) for case in cases)
    whole("the total number of runs", total, 1, MAX_RUNS)
    if executor is not None and not hasattr(executor, "submit"):
        raise InputError(f"executor must be a concurrent.futures.Executor, not {executor!r}")
    saved = Checkpoint(checkpoint) if checkpoint else None
    for case in cases:
        if not isinstance(case.world, World):
            raise InputError(f"{case.labels} needs a world, not {type(case.world).__name__}")
    holds_gil = not all(runs_compiled(case.example(), case.world) for case in cases)
    plan = []
    for case in cases:
        example = case.example()  # refuses bad settings before any run
        settings = fingerprint(case.labels, example, case.world, case.measure) if saved else ""
        if holds_gil and executor is None and compiles(example):
            simulate(example, case.world, 1, seed)  # compiles once here, not in every process
        plan += [(case, seed + r, f"{settings}-{seed + r}") for r in range(case.runs)]
    values = {i: saved.runs[key] for i, (*_, key) in enumerate(plan) if saved and key in saved.runs}
    under_way: dict[int, float] = {}
    lock = threading.Lock()

    def advanced(i: int, share: float) -> None:
        if progress:
            with lock:
                under_way[i] = share
                if i in values:
                    del under_way[i]
                progress((len(values) + sum(under_way.values())) / len(plan))

    def finished(i: int, found: dict[str, Any]) -> None:
        if saved:
            saved.add(plan[i][2], found)
        values[i] = found
        advanced(i, 1.0)

    jobs = {i: partial(case.run, s) for i, (case, s, _) in enumerate(plan) if i not in values}
    spread(jobs, finished, advanced, executor, holds_gil)
    return Results([{**case.labels, "seed": s, **values[i]} for i, (case, s, _) in enumerate(plan)])
