"""The experiments of Kaelbling (1994), Associative reinforcement learning: functions in k-DNF."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Unpack

import numpy as np

from rulebandit import worlds
from rulebandit.experiments.findings import Finding, Reproduction
from rulebandit.experiments.results import Results
from rulebandit.experiments.sweeps import Case, Make, Options, sweep
from rulebandit.experiments.tuning import search
from rulebandit.learners.registry import named
from rulebandit.worlds.boolean import Expression

TASKS = {str(task): worlds.kaelbling(task) for task in (1, 2, 3)}
PAPER_RUNS = 100
UNTUNED = "RuleBandit"

# Each list has a value for tasks 1, 2 and 3.
TABLE_2: dict[str, dict[str, list[float]]] = {
    "IE": {"z": [3.0, 1.5, 2.0]},
    "LARC": {"alpha": [0.125, 0.0625, 0.03]},
    "BPRC": {
        "beta": [0.1, 0.25, 0.1],
        "beta_hidden": [0.2, 0.3, 0.1],
        "rho": [0.15, 0.15, 0.3],
        "rho_hidden": [0.2, 0.05, 0.3],
    },
    "LARCKDNF": {"alpha": [0.125, 0.25, 0.001]},
    "IEKDNF": {"z": [3.0, 3.5, 2.5], "z_test": [1.0, 2.5, 3.5], "min_trials": [15, 5, 30]},
}
FIXED: dict[str, dict[str, list[Any]]] = {
    "IE": {"statistics": ["bernoulli"] * 3},
    "LARC": {"beta": [0.1] * 3},
    "BPRC": {"hidden": [4, 4, 11]},  # the paper is silent; Anderson has one more than the bits
    "LARCKDNF": {"beta": [0.1, 0.1, 0.001]},  # footnote 4
    "IEKDNF": {"statistics": ["bernoulli"] * 3},
}
TABLE_3 = {
    "IE": [0.5827, 0.8966, 0.7205],
    "LARC": [0.5456, 0.7459, 0.7644],
    "BPRC": [0.5456, 0.7406, 0.7620],
    "LARCKDNF": [0.5783, 0.8903, 0.7474],
    "IEKDNF": [0.5789, 0.8900, 0.7939],
    "random": [0.5, 0.5, 0.7],
    "optimal": [0.6, 0.9, 0.825],
}
# The paper does not print what it tried. These lists take in every value of its Table 2.
GRID: dict[str, list[float]] = {
    "z": [1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0],
    "z_test": [0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0],
    "min_trials": [5, 10, 15, 20, 30, 40],
    "alpha": [0.001, 0.004, 0.015, 0.03, 0.0625, 0.125, 0.25, 0.5],
    **{rate: [0.05, 0.1, 0.15, 0.2, 0.25, 0.3] for rate in TABLE_2["BPRC"]},
}


def reproduce(runs: int = 400, **options: Unpack[Options]) -> Reproduction:
    """Table 3 and the runs behind Figures 7 to 10, with the untuned RuleBandit beside her learners.

    More runs than her 100 keep our own error small beside hers. RuleBandit takes far longer
    over a run, so it gets a tenth as many.
    """
    cases = []
    for task, world in TASKS.items():
        for learner in TABLE_2:
            make = partial(_fixed(learner, task), **_column(TABLE_2[learner], task))
            cases.append(Case({"learner": learner, "world": task}, make, world, runs))
        labels = {"learner": UNTUNED, "world": task}
        cases.append(Case(labels, named(UNTUNED), world, max(2, runs // 10)))
    results = sweep(cases, **options)
    return Reproduction(results, list(_findings(results)))


def search_table_2(runs: int = PAPER_RUNS, **options: Unpack[Options]) -> Iterator[Finding]:
    """Repeat her parameter search, and measure what it finds on seeds that it did not use."""
    fresh: Options = {**options, "seed": options.get("seed", 0) + runs}
    for learner, tuned in TABLE_2.items():
        for column, (task, world) in enumerate(TASKS.items()):
            make, grid = _fixed(learner, task), {name: GRID[name] for name in tuned}
            best = search(make, grid, world, runs=runs, one_at_a_time=True, **options).best
            for name, value in best.items():
                yield Finding(f"table-2-{name}", learner, task, tuned[name][column], value)
            again = sweep([Case({}, partial(make, **best), world, runs)], **fresh)
            published = TABLE_3[learner][column]
            yield Finding("table-2-reward", learner, task, published, again.values().mean())


def partial_order(results: Results, task: str) -> set[tuple[str, str]]:
    """Figure 7. It takes only as many runs as she had, as more would part more pairs."""
    learners = results.where(world=task).by("learner").values()
    return Results([row for runs in learners for row in runs.rows[:PAPER_RUNS]]).dominance()


def baselines(world: Expression) -> dict[str, float]:
    """The exact expected rewards of random and of optimal choices."""
    inputs = np.arange(1 << world.width) >> np.arange(world.width)[:, None] & 1 == 1
    means = world.means(inputs)
    return {"random": means.mean(), "optimal": means.max(axis=1).mean()}


def _findings(results: Results) -> Iterator[Finding]:
    for learner, runs in results.by("learner").items():
        for column, task in enumerate(TASKS):
            reward = runs.where(world=task).values().mean()
            if learner == UNTUNED:
                yield Finding("untuned", learner, task, None, reward)
            else:
                yield Finding("table-3", learner, task, TABLE_3[learner][column], reward)
    for column, (task, world) in enumerate(TASKS.items()):
        for name, reward in baselines(world).items():
            yield Finding("baseline", name, task, TABLE_3[name][column], reward)


def _fixed(learner: str, task: str) -> Make:
    return partial(named(learner), **_column(FIXED[learner], task))


def _column(table: dict[str, list[Any]], task: str) -> dict[str, Any]:
    return {name: values[int(task) - 1] for name, values in table.items()}
