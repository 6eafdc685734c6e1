"""Trials until the greedy action is right on 99% of fresh multiplexer inputs, from reward alone.

    python benchmarks/multiplexers.py [--bits 20 37 70 135] [--run rulebandit xcsf]

Accuracy is checked each time the trials have grown by 5%. XCSF explores on every trial, which is
its quickest way to learn. A run that does not get there shows the accuracy that it ended with.
"""

import argparse
import time
from statistics import geometric_mean

import numpy as np
import tasks
from players import RuleBandit, Xcsf, play

SIZES = {20: (4, 40_000), 37: (5, 100_000), 70: (6, 200_000), 135: (7, 300_000)}  # address, budget
TEST_ROWS = 2000


def trials_needed(learner, address_bits, budget, seed):
    """The trials taken, and the accuracy then."""
    task = tasks.multiplexer(np.random.default_rng(seed), address_bits, budget)
    test = tasks.multiplexer(np.random.default_rng([seed, 2]), address_bits, TEST_ROWS)
    if learner == "xcsf":
        player = Xcsf(task, seed, explore=1.0)
        best, inputs = player.best_many, np.ascontiguousarray(test.contexts.to_numpy(), float)
    else:
        player = RuleBandit(task, seed)
        best, inputs = player.agent.best_many, test.contexts
    done, accuracy = 0, 0.0
    while done < budget and accuracy < 0.99:
        stretch = range(done, min(budget, max(done + 100, int(1.05 * done))))
        play(player, task, stretch)
        done, accuracy = stretch.stop, np.mean(best(inputs) == test.means.argmax(axis=1))
    return done, accuracy


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--bits", nargs="+", type=int, choices=SIZES, default=list(SIZES))
    parser.add_argument("--run", nargs="+", choices=["rulebandit", "xcsf"], default=["rulebandit"])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument(
        "--budget", type=int, help="most trials per run; by default grows with size"
    )
    options = parser.parse_args()
    print("| Bits | Learner | Geometric mean | Each seed | CPU s per run |\n" + "| --- " * 5 + "|")
    for bits in options.bits:
        address_bits, budget = SIZES[bits][0], options.budget or SIZES[bits][1]
        for learner in options.run:
            start = time.process_time()
            runs = [trials_needed(learner, address_bits, budget, s) for s in range(options.seeds)]
            each = "; ".join(f"{n:,}" if a >= 0.99 else f"{a:.1%} at {n:,}" for n, a in runs)
            reached = all(accuracy >= 0.99 for _, accuracy in runs)
            mean = f"{geometric_mean(n for n, _ in runs):,.0f}" if reached else "not reached"
            seconds = (time.process_time() - start) / options.seeds
            print(f"| {bits} | {learner} | {mean} | {each} | {seconds:.1f} |", flush=True)


if __name__ == "__main__":
    main()
