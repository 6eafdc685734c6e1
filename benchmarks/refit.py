"""How much reward a saved RuleBandit keeps when it must be refitted from its evidence.

    python benchmarks/refit.py --data FOLDER

An agent learns the first 70% of a task and is saved. The file is stripped of its checkpoint, and of
its seed, so that the refit cannot simply repeat the first run. Both agents then choose for the
rest of the task, without learning.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import tasks

import rulebandit as rb
from rulebandit.core import archive

LEARNED = 0.7


def compare(task, seed, window, path):
    agent, end = rb.RuleBandit(range(task.actions), seed, window=window), int(LEARNED * task.steps)
    for context, rewards in zip(task.contexts[:end].to_dicts(), task.rewards, strict=False):
        action = agent.act(context).action
        agent.learn(context, action, rewards[action])
    agent.save(path)
    with archive.reading(path) as (_, parts):
        evidence, model = parts["evidence"] | {"seed": 1000 + seed}, parts["model"]
    archive.write(path, {"evidence": evidence, "model": model})
    start = time.process_time()
    refitted = rb.load(path)
    seconds = time.process_time() - start
    means, rest = task.means[end:], task.contexts[end:]
    if task.drifts:  # the world of the last rows learned
        means, rest = task.means[end - 500 : end], task.contexts[end - 500 : end]
    chosen = (each.best_many(rest).astype(int) for each in (agent, refitted))
    saved, kept = (means[np.arange(len(means)), actions].mean() for actions in chosen)
    return kept / saved, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, help="folder with NAME.csv.gz for each table")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--window", type=int, help="so that rows have been forgotten")
    parser.add_argument(
        "--tasks", nargs="+", default=[*tasks.SIMULATED, *tasks.TABLES, *tasks.STRAINS]
    )
    options = parser.parse_args()
    print("| Task | Reward kept, mean | Worst seed | CPU seconds |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.tasks:
            made = ((tasks.make(name, seed, options.data), seed) for seed in range(options.seeds))
            runs = [compare(*each, options.window, Path(folder, "agent.npz")) for each in made]
            kept, seconds = np.transpose(runs)
            print(f"| {name} | {kept.mean():.1%} | {kept.min():.1%} | {np.median(seconds):.2f} |")


if __name__ == "__main__":
    main()
