"""Speed of the papers' learners: the compiled loop, the same code uncompiled, and single calls.

    python benchmarks/learners.py [--data FOLDER]

Also how well they learn FrozenLake, and the labelled tables (*.csv.gz) in a folder, if one is
given. Takes about a minute once compiled. Rates are per CPU second, the best of three runs.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

import rulebandit as rb
from rulebandit.learners.registry import LEARNERS

PAPERS = [name for name in LEARNERS if name != "rulebandit"]
RATES = {8: 0.525, 12: 0.121}  # Ackley and Littman's eta+
# Trials a second of single-purpose compiled programs, measured on an AMD EPYC core.
SPECIALISED = {
    (8, 0, False): 2.4e6,
    (8, 8, False): 1.7e6,
    (8, 8, True): 1.2e6,
    (12, 0, False): 1.4e6,
    (12, 12, False): 1.0e6,
    (12, 12, True): 0.82e6,
}


def rate(work, steps, repeats=3):
    work(min(steps, 100))
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work(steps)
        times.append(time.process_time() - start)
    return steps / min(times)


def looped(make, world, steps):
    rb.simulate(make(world.actions, 0), world, steps, seed=0, block=1000)


def stepped(make, world, rounds, steps):
    agent = make(world.actions, 0)
    for context, rewards in rounds[:steps]:
        action = agent.act(context).action
        agent.learn(context, action, rewards[action])


def loop_rates(steps):
    world = rb.worlds.kaelbling(3)
    return {name: rate(partial(looped, LEARNERS[name], world), steps) for name in PAPERS}


def against_uncompiled():
    command = [sys.executable, __file__, "--only", "loop"]
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    slow = json.loads(subprocess.check_output(command, env=environment))
    fast, world = loop_rates(300_000), rb.worlds.kaelbling(3)
    played = islice(world.rounds(0), 30_000)
    rounds = [(context, [pay(0).reward, pay(1).reward]) for context, pay in played]
    print("Kaelbling's task 3, steps a second")
    print(f"{'':10}{'loop':>12}{'uncompiled':>12}{'ratio':>8}{'single calls':>14}")
    for name in PAPERS:
        single = rate(partial(stepped, LEARNERS[name], world, rounds), len(rounds))
        ratio = fast[name] / slow[name]
        print(f"{name:10}{fast[name]:12,.0f}{slow[name]:12,.0f}{ratio:8.0f}{single:14,.0f}")


def against_specialised():
    print("CRBP on the majority task, trials a second")
    print(f"{'':12}{'loop':>12}{'specialised':>13}{'share':>8}")
    for (n, hidden, shortcuts), theirs in SPECIALISED.items():
        make = partial(rb.CRBP, hidden=hidden, shortcuts=shortcuts, reward_rate=RATES[n])
        ours = rate(partial(looped, make, rb.worlds.Majority(n)), 200_000)
        shape = "-".join(str(size) for size in (n, hidden, n) if size) + "/s" * shortcuts
        print(f"{shape:12}{ours:12,.0f}{theirs:13,.0f}{ours / theirs:8.2f}")


def frozen_lake():
    world, wins, earned = rb.worlds.Gym("FrozenLake-v1"), [], []
    for seed in range(10):
        agent = rb.TemporalDifference(world.actions, seed)
        run = rb.simulate(agent, world, seed=seed)
        earned.append(run.reward * run.steps / run.episodes)
        played = (pay(agent.best(context)) for context, pay in world.rounds(1000 + seed))
        wins.append(np.mean(list(islice((end.reward for end in played if end.ended), 2000))))
    print(f"FrozenLake after {world.steps:,} steps, episodes won by `best`:", np.round(wins, 2))
    print(f"mean {np.mean(wins):.3f}; while learning {np.mean(earned):.3f}")


def tables(folder, names):
    print("Share right over one pass, mean of three seeds")
    print(f"{'':10}", *(f"{name:>8}" for name in names))
    for path in sorted(folder.glob("*.csv.gz")):
        world = rb.worlds.Labelled(pl.read_csv(path, infer_schema_length=None), "label")
        shares = (
            np.mean([rb.simulate(make(world.actions, s), world, seed=s).reward for s in range(3)])
            for make in map(LEARNERS.get, names)
        )
        print(f"{path.name.split('.')[0]:10}", *(f"{share:8.2f}" for share in shares))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["crbp", "all-learners", "loop", "lake", "tables"])
    parser.add_argument("--data", type=Path, help="a folder of tables with a column `label`")
    options = parser.parse_args()
    only = options.only
    if only == "loop":
        print(json.dumps(loop_rates(1000)))
    if only in (None, "crbp"):
        against_specialised()
    if only in (None, "all-learners"):
        against_uncompiled()
    if only in (None, "lake"):
        frozen_lake()
    if only in (None, "tables") and options.data:
        tables(options.data, [name for name in PAPERS if name != "td"])
