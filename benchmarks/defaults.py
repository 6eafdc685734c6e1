"""What the commands and the default learner achieve with no settings.

    python benchmarks/defaults.py [--data FOLDER] [--run tables commands memory papers learning ...]

`tables` needs a folder of labelled tables whose class is in the column `label`. Commands are
timed in a new process each; `cold` adds the demo's first run, from an empty cache.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import rulebandit as rb


def timed(*words, **environment):
    """Run Python; give its output, and its time and peak memory in words."""
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *map(str, words)], stdout=subprocess.PIPE, env=os.environ | environment
    ) as child:
        out = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, words
    wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    return out, f"{wall:.2f} s ({cpu:.2f} s of CPU), {usage.ru_maxrss / 1024:.0f} MB"


def command(*words, **environment):
    return timed("-m", "rulebandit", *words, **environment)


def trained(world, steps, seed):
    agent = rb.RuleBandit(world.actions, seed=seed)
    return agent, rb.simulate(agent, world, steps, seed)


def share_best(choose, world):
    deal = world.sample(20_000, seed=1_000)
    return deal.share_best(world.actions.indices(choose(deal.contexts)))


def learning(_):
    world = rb.worlds.kaelbling(3)
    runs = [trained(world, 3_000, seed) for seed in range(30)]
    exact = sum(share_best(agent.policy().apply, world) == 1 for agent, _ in runs)
    regret = np.mean([run.regret for _, run in runs])
    print(f"Kaelbling's task 3: mean regret {regret:.1f}; the exact policy in {exact} of 30 runs")

    world = rb.worlds.Multiplexer(20)
    shares = [share_best(trained(world, 3_000, seed)[0].best_many, world) for seed in range(10)]
    print("20-bit multiplexer, right after 3,000 trials:", *(f"{s:.1%}" for s in shares))

    two_rules = rb.worlds.Expression("i0 and i1 or i2 and not i3", 10, (0.7, 0.3, 0.3, 0.7))
    for name, before in [("two rules over 10 bits", two_rules), ("shop", rb.worlds.Shop())]:
        runs = [trained(rb.worlds.Switching(before, 20_000), 25_000, seed)[1] for seed in range(5)]
        shares = [np.mean(run.regrets[-500:] == 0) for run in runs]
        print(
            f"{name}, best chosen 4,500 to 5,000 steps after a swap:", *(f"{s:.0%}" for s in shares)
        )


def scorecards(_):
    """A true rule is found if a rule that gives points covers nearly the same candidates."""
    world = rb.worlds.News()
    deal = world.sample(5_000, seed=1_000)

    def covered(rule):
        return rb.Scorecard((rule,)).points(deal.contexts, deal.candidates) > 0

    truths = [covered(rule) for rule in world.truth.rules]
    for seed in range(5):
        rules = trained(world, world.steps, seed)[0].policy().rules
        ours = [covered(rule) for rule in rules]
        found = sum(any((a & b).sum() >= 0.8 * (a | b).sum() for a in ours) for b in truths)
        print(f"news, seed {seed}: {found} of the 4 true rules, and {len(rules) - found} others")


def tables(data):
    for path in sorted(data.glob("*.csv*")) if data else []:
        runs = 3 if path.name.startswith("mushroom") else 1
        out, cost = command("run", path, "--label", "label", "--runs", runs, "--json")
        found = json.loads(out)
        print(
            f"{path.name}: {found['steps']:,} steps, regret {found['regret']:,.1f}, "
            f"{len(found['rules'])} rules right on {found['policy_accuracy']:.1%}; {cost}"
        )


def commands(_):
    command("demo")
    for words in (["--help"], ["run", "--help"], ["demo"]):
        print(*words, command(*words)[1])


def cold(_):
    with tempfile.TemporaryDirectory() as empty:
        print("demo, the first time:", command("demo", NUMBA_CACHE_DIR=empty)[1])


def memory(_):
    command("run", "kaelbling-3")
    for steps in (1_000_000, 10_000_000):
        print(f"{steps:,} steps:", command("run", "kaelbling-3", "--steps", steps)[1])


def papers(_):
    with tempfile.TemporaryDirectory() as folder:
        for paper, *small in [("kaelbling", 2), ("ackley-littman", 1, "--largest", 2)]:
            command("reproduce", paper, "--out", folder, "--runs", *small)
            print(f"reproduce {paper}:", command("reproduce", paper, "--out", folder)[1])
            with Path(folder, "results.csv").open() as file:
                for experiment, learner, task, published, measured in csv.reader(file):
                    if experiment in ("table-3", "growth", "crossover") and published:
                        gap = float(measured) - float(published)
                        print(f"  {experiment} {learner} {task}: {published} {gap:+.4f}")


if __name__ == "__main__":
    # A child's peak memory starts from its parent's, so the parts that run here come last.
    in_order = (tables, commands, cold, memory, papers, learning, scorecards)
    parts = {part.__name__: part for part in in_order}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--run", nargs="+", choices=parts, default=parts)
    given = parser.parse_args()
    for name, part in parts.items():
        if name in given.run:
            part(given.data)
