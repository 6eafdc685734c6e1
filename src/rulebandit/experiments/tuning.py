"""Parameter search, as in Kaelbling (1994), section 6.2."""

import itertools
import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Unpack

from rulebandit.core.actions import as_list
from rulebandit.core.errors import InputError, whole
from rulebandit.experiments.results import Results
from rulebandit.experiments.sweeps import MAX_RUNS, Case, Make, Options, Performance, sweep
from rulebandit.worlds.base import World


class Search(NamedTuple):
    best: dict[str, Any]
    reward: float  # the best of many means, so too hopeful: measure `best` again on other seeds
    results: Results  # every run, labelled with its parameters


def search(
    make: Make,
    grid: Mapping[str, Sequence[Any]],
    world: World,
    steps: int | None = None,
    runs: int = 100,
    *,
    one_at_a_time: bool = False,
    **options: Unpack[Options],
) -> Search:
    """Find the parameters with the highest mean reward, trying every combination in `grid`.

    `one_at_a_time` is her cheaper way: start in the middle of the grid, and vary each parameter
    in turn while the others keep their best values, until none moves.
    """
    if not callable(make):
        raise InputError("a search needs a learner's class, or a function that makes a learner")
    if not isinstance(grid, Mapping):
        raise InputError('give the grid as a dict of lists, such as {"z": [1, 2, 4]}')
    choices = {name: as_list(f"the values of {name}", values) for name, values in grid.items()}
    if not choices or not all(choices.values()):
        raise InputError("the grid needs at least one parameter, each with at least one value")
    spans = [range(len(values)) for values in choices.values()]
    tried: dict[tuple[int, ...], Results] = {}

    def settings(point: tuple[int, ...]) -> dict[str, Any]:
        return {name: choices[name][i] for name, i in zip(choices, point, strict=True)}

    def best_of(points: list[tuple[int, ...]]) -> tuple[int, ...]:
        if new := [point for point in dict.fromkeys(points) if point not in tried]:
            cases = [
                Case(given, partial(make, **given), world, runs, Performance(steps))
                for given in map(settings, new)
            ]
            rows = sweep(cases, **options).rows
            tried.update({p: Results(rows[i * runs : (i + 1) * runs]) for i, p in enumerate(new)})
        return max(points, key=lambda point: tried[point].values().mean())

    if one_at_a_time:
        best, before = tuple(len(span) // 2 for span in spans), None
        while best != before:
            before = best
            for axis, span in enumerate(spans):
                best = best_of([best, *((*best[:axis], i, *best[axis + 1 :]) for i in span)])
    else:
        whole("the number of combinations", math.prod(map(len, spans)), 1, MAX_RUNS)
        best = best_of(list(itertools.product(*spans)))
    everything = Results([row for results in tried.values() for row in results.rows])
    return Search(settings(best), float(tried[best].values().mean()), everything)
