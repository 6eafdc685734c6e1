"""Total regret of RuleBandit and its peers on the same streams, as a table and plots.

    python benchmarks/regret.py --data FOLDER

Each run adds a line to the cache. A peer's stored run is reused; RuleBandit's is redone.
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

import candidate_players
import numpy as np
import players
import tasks
from players import Unsuited, play
from regret_report import OURS, report, stored

CURVE_POINTS = 100
LEARNERS = list(players.PLAYERS | candidate_players.PLAYERS)
_task = lru_cache(maxsize=1)(tasks.make)


def players_for(name):
    return (candidate_players if name in tasks.WITH_CANDIDATES else players).PLAYERS


def run(job, data, cache):
    name, learner, seed = job
    result = {"task": name, "learner": learner, "seed": seed}
    try:
        task = _task(name, seed, data)
        player = players_for(name)[learner](task, seed)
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
        print(f"{seed} {name:12} {learner:22} {lost[-1]:9.1f} {seconds:6.1f} s", file=sys.stderr)
    cache.parent.mkdir(parents=True, exist_ok=True)
    with cache.open("a") as file:
        file.write(json.dumps(result) + "\n")


def arguments():
    everything = [name for group in tasks.GROUPS.values() for name in group]
    groups = tasks.GROUPS | {"candidates": tasks.WITH_CANDIDATES}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--data", type=Path, help="folder with NAME.csv.gz for each table")
    add("--cache", type=Path, default=Path("benchmarks/results/runs.jsonl"))
    add("--out", type=Path, default=Path("benchmarks/results"))
    add("--seeds", type=int, default=5)
    add("--jobs", type=int, default=1, help="processes to use")
    add("--tasks", nargs="+", default=everything, choices=[*groups, *everything],
        metavar="TASK", help=f"tasks, or groups of them: {', '.join(groups)}")  # fmt: skip
    add("--run", nargs="*", default=LEARNERS, metavar="LEARNER",
        help="learners or families to run; with none, only report stored runs")  # fmt: skip
    options = parser.parse_args()
    options.tasks = [name for given in options.tasks for name in groups.get(given, [given])]
    families = {learner: {learner, learner.partition("/")[0]} for learner in LEARNERS}
    for name in set(options.run).difference(*families.values()):
        parser.error(f"unknown learner {name}; choose from {', '.join(LEARNERS)}")
    options.run = [learner for learner, names in families.items() if names & set(options.run)]
    return options


def main():
    options = arguments()
    done = {job for job in stored(options.cache) if job[1] != OURS}
    jobs = [
        (name, learner, seed)
        for seed in range(options.seeds)
        for name in options.tasks
        for learner in options.run
        if learner in players_for(name) and (name, learner, seed) not in done
    ]
    work = partial(run, data=options.data, cache=options.cache)
    if options.jobs == 1:
        list(map(work, jobs))
    else:
        with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
            list(pool.map(work, jobs))
    print(report(options.cache, options.out, options.tasks, options.seeds))


if __name__ == "__main__":
    main()
