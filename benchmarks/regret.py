"""Total regret of RuleBandit and its peers on the same streams, as a table and plots.

    python benchmarks/regret.py --data FOLDER

Each run is stored by task, learner and seed. A peer's stored run is reused; RuleBandit's is redone.
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # before NumPy loads: products here are tiny

import argparse
import json
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache, partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import tasks
from players import PLAYERS, Unsuited, play

CURVE_POINTS = 100
_task = lru_cache(maxsize=1)(tasks.make)


def run(job, data, cache):
    seed, name, learner = job
    path = cache / name / f"{learner.replace('/', '_')}.{seed}.json"
    if path.exists() and learner != "rulebandit":
        return
    result = {"task": name, "learner": learner, "seed": seed}
    try:
        task = _task(name, seed, data)
        player = PLAYERS[learner](task, seed)
    except (FileNotFoundError, ImportError) as error:
        print(f"not run: {learner} on {name}: {error}", file=sys.stderr)
        return
    except Unsuited as reason:
        result["skipped"] = str(reason)
    else:
        start = time.process_time()
        chosen = play(player, task)
        seconds, lost = time.process_time() - start, np.cumsum(task.regrets(chosen))
        curve = lost[np.linspace(0, task.steps - 1, CURVE_POINTS).astype(int)].round(2).tolist()
        result |= {"regret": lost[-1], "steps": task.steps, "seconds": seconds, "curve": curve}
        print(f"{seed} {name:12} {learner:20} {lost[-1]:9.1f} {seconds:6.1f} s", file=sys.stderr)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".part").write_text(json.dumps(result))
    path.with_suffix(".part").replace(path)


def arguments():
    everything = [name for group in tasks.GROUPS.values() for name in group]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--data", type=Path, help="folder with NAME.csv.gz for each table")
    add("--cache", type=Path, default=Path("benchmarks/results/runs"))
    add("--out", type=Path, default=Path("benchmarks/results"))
    add("--seeds", type=int, default=5)
    add("--jobs", type=int, default=1, help="processes to use")
    add("--tasks", nargs="+", default=everything, choices=[*tasks.GROUPS, *everything],
        metavar="TASK", help=f"tasks, or groups of them: {', '.join(tasks.GROUPS)}")  # fmt: skip
    add("--run", nargs="*", default=list(PLAYERS), metavar="LEARNER",
        help="learners or families to run; with none, only report stored runs")  # fmt: skip
    options = parser.parse_args()
    options.tasks = [name for given in options.tasks for name in tasks.GROUPS.get(given, [given])]
    families = {learner: {learner, learner.partition("/")[0]} for learner in PLAYERS}
    for name in set(options.run).difference(*families.values()):
        parser.error(f"unknown learner {name}; choose from {', '.join(PLAYERS)}")
    options.run = [learner for learner, names in families.items() if names & set(options.run)]
    return options


def main():
    options = arguments()
    jobs = [(s, t, p) for s in range(options.seeds) for t in options.tasks for p in options.run]
    work = partial(run, data=options.data, cache=options.cache)
    if options.jobs == 1:
        list(map(work, jobs))
    else:
        with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
            list(pool.map(work, jobs))

    from regret_report import report

    print(report(options.cache, options.out, options.tasks, options.seeds))


if __name__ == "__main__":
    main()
