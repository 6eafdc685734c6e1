"""RuleBandit's speed, as ratios to its peers in one run, and its time and memory as input grows.

    python benchmarks/speed.py --data FOLDER [PART ...]

Times are by the wall clock, so the machine should be idle. Exits with 1 if a target is missed.
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # before NumPy loads: products here are tiny

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import cycle, islice, product
from pathlib import Path

import candidate_players
import candidate_tasks
import numpy as np
import psutil
import tasks
from players import PLAYERS, matrix, vowpal_features

import rulebandit as rb

PARTS = {}


def part(measure):
    PARTS[measure.__name__] = measure
    return measure


def drive(player, task, steps):
    """A bare loop: `simulate` would add its own time to each step, and blur the comparison."""
    act, learn, contexts, reward = player.act, player.learn, player.contexts, task.rewards.item
    for t in steps:
        action = act(context := contexts[t])
        learn(context, action, reward(t, action))


class Bench:
    def __init__(self, data, shrink, cpu):
        self.data, self.shrink, self.missed = data, shrink, 0
        self.clock = time.process_time if cpu else time.perf_counter

    def size(self, full):
        return full // self.shrink

    def seconds(self, call, *arguments):
        start = self.clock()
        call(*arguments)
        return self.clock() - start

    def rate(self, learner, task, start=0):
        """Steps a second from `start` on."""
        player = PLAYERS[learner](task, 0)
        drive(player, task, range(start))
        return (task.steps - start) / self.seconds(drive, player, task, range(start, task.steps))

    def show(self, what, figure, target="", met=True):
        self.missed += not met
        verdict = ("met" if met else "MISSED") if target else ""
        print(f"| {what} | {figure} | {target} | {verdict} |", flush=True)

    def versus(self, what, ours, peer, theirs, times):
        figure = f"{ours:,.0f}/s, {ours / theirs:.1f} times {peer} ({theirs:,.0f}/s)"
        self.show(what, figure, f"{times} times" if times else "", ours >= times * theirs)


def segments(steps):
    return tasks.segments(np.random.default_rng(0), steps)


def logged(task):
    """Actions drawn at random, and their rewards."""
    actions = np.random.default_rng(1).integers(task.actions, size=task.steps)
    return actions, task.rewards[np.arange(task.steps), actions]


def warm_up():
    """Compile, or load compiled code, before anything is timed."""
    task = segments(3000)
    player = PLAYERS["rulebandit"](task, 0)
    drive(player, task, range(task.steps))
    player.agent.learn_many(task.contexts, *logged(task))
    player.agent.act_many(task.contexts)
    return player.agent


@part
def steps(bench):
    """`act` plus `learn`, one call each."""
    n = bench.size(100_000)
    ours, vw = (bench.rate(learner, segments(n)) for learner in ("rulebandit", "vw/default"))
    bench.show(f"segments, first {n:,} steps", f"{ours:,.0f}/s", "50,000/s", ours >= 50_000)
    bench.versus(f"segments, first {n:,} steps", ours, "vw", vw, 3)
    multiplexer = tasks.multiplexer(np.random.default_rng(0), 4, 2 * n)
    for name, task in {"segments": segments(2 * n), "mux-20": multiplexer}.items():
        ours, what = bench.rate("rulebandit", task, n), f"{name}, steps {n:,} to {2 * n:,}"
        bench.versus(what, ours, "gittins", bench.rate("gittins/default", task, n), 2)
        bench.versus(what, ours, "vw", bench.rate("vw/default", task, n), 10)


@part
def tables(bench):
    """A whole run, searches included, against Vowpal Wabbit's cheapest setting."""
    if bench.data is None:
        bench.show("a whole run on each table", "not run: name the tables' folder with --data")
        return
    for name in tasks.TABLES:
        task = tasks.make(name, 0, bench.data)
        ours, vw = (bench.rate(learner, task) for learner in ("rulebandit", "vw/default"))
        bench.versus(f"a whole run on {name}", ours, "vw", vw, 3)


class VowpalOnDicts(candidate_players.Vowpal):
    """Is given RuleBandit's dicts, and writes its lines once a step."""

    def __init__(self, task, seed):
        super().__init__(task, seed, options="")
        self.contexts = candidate_players.as_dicts(task)

    def act(self, shown):
        def words(row):
            return " ".join([f"{k}={v}" if type(v) in text else f"{k}:{v}" for k, v in row.items()])

        text, (context, offered) = (str, bool), shown
        return super().act((f"shared |c {words(context)}", [f"|a {words(c)}" for c in offered]))


class RuleBanditOnFrames(candidate_players.RuleBandit):
    """Is given each set as a Polars data frame."""

    def __init__(self, task, seed):
        super().__init__(task, seed)
        self.contexts = list(zip(task.contexts.to_dicts(), task.sets(task.candidates), strict=True))


@part
def candidates(bench):
    """`act` plus `learn` on a whole run of news. The trained learners then go on with sets of each
    size, so that the sizes are compared on models that are alike."""
    players = {
        "dicts": (candidate_players.RuleBandit, "agent"),
        "frames": (RuleBanditOnFrames, "agent"),
        "vw on dicts": (VowpalOnDicts, "model"),
        "vw on lines": (candidate_players.PLAYERS["vw/default"], "model"),
    }
    n, trained, costs = bench.size(20_000), {}, []
    small = candidate_tasks.news(np.random.default_rng(0), 3000)
    for make in (candidate_players.RuleBandit, RuleBanditOnFrames):
        drive(make(small, 0), small, range(small.steps))  # compiles
    for steps, shown in [(n, 20), (n // 4, 20), (n // 10, 200), (n // 100, 2000)]:
        task, rates = candidate_tasks.news(np.random.default_rng(0), steps, shown), {}
        for name, (make, learner) in players.items():
            player = make(task, 0)
            setattr(player, learner, trained.setdefault(name, getattr(player, learner)))
            rates[name] = steps / bench.seconds(drive, player, task, range(steps))
        what = f"{shown:,} candidates, {'first' if steps == n else 'next'} {steps:,} steps"
        for ours, peer in product(("dicts", "frames"), ("vw on dicts", "vw on lines")):
            times = 3 if (shown, ours, peer) == (20, "dicts", "vw on dicts") else 0
            bench.versus(f"{what}, as {ours}", rates[ours], peer, rates[peer], times)
        costs.append(1e6 / rates["dicts"] / shown)
    figure, met = ", ".join(f"{cost:.2f}" for cost in costs[1:]), max(costs[2:]) <= costs[1]
    bench.show("microseconds a candidate, of 20, 200 and 2,000", figure, "none above 20's", met)


@part
def batches(bench):
    """`learn_many` and `act_many`. Each peer is given its input ready-made, as a matrix or file."""
    from mabwiser.mab import MAB, LearningPolicy
    from vowpalwabbit import Workspace

    task = segments(bench.size(1_000_000))
    (actions, rewards), x = logged(task), matrix(task.contexts)
    agent = rb.RuleBandit(range(task.actions), seed=0)
    mab = MAB(list(range(task.actions)), LearningPolicy.LinUCB(alpha=0.5))

    def run_vw(options):
        Workspace(f"--cb_explore {task.actions} --quiet -d {folder}/log {options}").finish()

    with tempfile.TemporaryDirectory() as folder:
        lines = zip(actions, rewards, vowpal_features(task.contexts), strict=True)
        with open(f"{folder}/log", "w") as file:
            file.writelines(f"{a + 1}:{-r}:{1 / task.actions:.4f} | {row}\n" for a, r, row in lines)
        calls = {
            "learn_many": [
                (agent.learn_many, task.contexts, actions, rewards),
                (mab.fit, actions, rewards, x),
                (run_vw, f"-f {folder}/model"),
            ],
            "act_many": [
                (agent.act_many, task.contexts),
                (mab.predict, x),
                (run_vw, f"-t -i {folder}/model"),
            ],
        }
        for name, trio in calls.items():
            ours, by_mab, by_vw = (task.steps / bench.seconds(*call) for call in trio)
            figure = (
                f"{ours:,.0f}/s, {ours / by_mab:.1f} times MABWiser ({by_mab:,.0f}/s), "
                f"{ours / by_vw:.1f} times vw's driver ({by_vw:,.0f}/s)"
            )
            met = ours >= 10 * by_mab or ours >= 4 * by_vw
            bench.show(f"{name}, {task.steps:,} rows", figure, "10 times, or 4 times", met)


@part
def pause(bench):
    """The slowest single `learn`, once the window is full."""
    full, total = bench.size(100_000), bench.size(400_000)
    multiplexer = tasks.multiplexer(np.random.default_rng(0), 4, total)
    for name, task in {"segments": segments(total), "mux-20": multiplexer}.items():
        player = PLAYERS["rulebandit"](task, 0)
        drive(player, task, range(full))
        ms = 0.0
        for context, rewards in zip(player.contexts[full:], task.rewards[full:], strict=True):
            action = player.act(context)
            ms = max(ms, 1000 * bench.seconds(player.learn, context, action, rewards.item(action)))
        bench.show(f"longest pause in learn, {name}", f"{ms:.0f} ms", "under 100 ms", ms < 100)


@part
def memory(bench):
    """Resident memory after each tenth of a long run, which goes round one stream."""
    task, tenth = segments(bench.size(250_000)), bench.size(1_000_000)
    player, stream, sizes = PLAYERS["rulebandit"](task, 0), cycle(range(task.steps)), []
    for _ in range(10):
        drive(player, task, islice(stream, tenth))
        sizes.append(psutil.Process().memory_info().rss / 2**20)
    figure = (
        f"{sizes[0]:.0f} MB, then at most {max(sizes):.0f} MB, and {sizes[-1]:.0f} MB at the end"
    )
    what = f"memory from {tenth:,} to {10 * tenth:,} steps"
    bench.show(what, figure, "within 20 MB", max(sizes) <= sizes[0] + 20)


def in_new_process(code, **environment):
    """The wall time of a fresh interpreter, its peak memory in MB, and the numbers it printed."""
    begun, peak = time.perf_counter(), 0
    command = [sys.executable, "-c", code]
    with psutil.Popen(command, env=os.environ | environment, stdout=subprocess.PIPE) as child:
        while child.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, child.memory_info().rss)
            time.sleep(0.005)
        if child.returncode:
            sys.exit(f"failed: {code}")
        return time.perf_counter() - begun, peak / 2**20, *map(float, child.stdout.read().split())


@part
def start(bench):
    """A fresh interpreter, up to the first decisions and searches."""
    first_use = """
import rulebandit as rb
agent = rb.RuleBandit(["a", "b"], seed=0)
for t in range(500):
    agent.learn({"x": t % 7}, action := agent.act({"x": t % 7}).action, float(action == "a"))
"""
    for code in ("pass", "import rulebandit", "from rulebandit import RuleBandit"):
        bench.show(f"python -c '{code}'", f"{in_new_process(code)[0]:.2f} s")
    with tempfile.TemporaryDirectory() as cache:
        for what in ("compiling", "already compiled"):
            seconds, _ = in_new_process(first_use, NUMBA_CACHE_DIR=cache)
            bench.show(f"first 500 steps, {what}", f"{seconds:.1f} s")


@part
def calls(bench):
    """Everything else that users call, on a young agent and on one whose window is full."""
    for rows in (2000, bench.size(1_000_000)):
        task, agent = segments(rows), rb.RuleBandit(range(6), seed=0)
        agent.learn_many(task.contexts, *logged(task))
        context, policy = task.contexts.row(0, named=True), agent.policy()
        with tempfile.TemporaryDirectory() as folder:
            timed = {
                "save": (agent.save, f"{folder}/agent.npz"),
                "load": (rb.load, f"{folder}/agent.npz"),
                "policy": (agent.policy,),
                "explain": (agent.explain, context),
                "best": (agent.best, context),
                "best_many": (agent.best_many, task.contexts),
                "Policy.apply": (policy.apply, task.contexts),
                "Policy.to_sql": (policy.to_sql,),
            }
            for name, call in timed.items():
                ms = 1000 * min(bench.seconds(*call) for _ in range(3))
                bench.show(f"{name}, {rows:,} rows", f"{ms:,.3f} ms")


def grown(rows, columns, actions):
    """Print a run's CPU time, and the memory in use before it. Each action suits a high column."""
    warm_up()
    rng = np.random.default_rng(0)
    x = rng.random((columns, 20_000)).round(3)
    means = 0.2 + 0.3 * (x[np.arange(actions) % 10].T > 0.7) * rng.random(actions)
    task = tasks.clicks(rng, tasks.numbered("x", x), means)
    player = PLAYERS["rulebandit"](task, 0)
    before, begun = psutil.Process().memory_info().rss, time.process_time()
    drive(player, task, islice(cycle(range(20_000)), rows))
    print(time.process_time() - begun, before / 2**20)


@part
def growth(bench):
    """A usual run, then ten times the rows, the columns and the actions."""
    n, here = bench.size(20_000), str(Path(__file__).parent)
    for shape in [(n, 10, 6), (10 * n, 10, 6), (n, 100, 6), (n, 10, 60)]:
        code = f"import sys; sys.path.insert(0, {here!r}); import speed; speed.grown{shape}"
        what = "{:,} steps, {} columns, {} actions".format(*shape)
        _, peak, cpu, before = in_new_process(code)
        bench.show(what, f"{cpu:.2f} CPU s, {peak - before:.0f} MB more at peak")


@part
def files(bench):
    """Reading a ten-column log in batches."""
    from rulebandit.tables.files import write_table
    from rulebandit.tables.frames import as_table

    piece = as_table(segments(bench.size(1_000_000)).contexts)
    code = """
import os, time
from rulebandit.tables.files import read_batches
print(sum(map(len, read_batches(os.environ["LOG"]))), time.process_time())
"""
    with tempfile.TemporaryDirectory() as folder:
        for name in ("log.csv", "log.parquet"):
            seconds = bench.seconds(write_table, [piece] * 10, f"{folder}/{name}")
            bench.show(f"write {name}, {10 * len(piece):,} rows", f"{seconds:.1f} s")
            seconds, peak, rows, cpu = in_new_process(code, LOG=f"{folder}/{name}")
            figure = f"{seconds:.1f} s, {cpu:.1f} CPU s, {peak:,.0f} MB at peak"
            bench.show(f"read {name}, {rows:,.0f} rows", figure, "under 2 GB", peak < 2000)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--data", type=Path, help="folder with NAME.csv.gz for each table")
    parser.add_argument("--shrink", type=int, default=1, help="divide sizes by this, for a trial")
    parser.add_argument("--cpu", action="store_true", help="use CPU time, on a busy machine")
    options = parser.parse_args()
    for name in set(options.parts) - set(PARTS):
        parser.error(f"unknown part {name}; choose from {', '.join(PARTS)}")
    bench = Bench(options.data, options.shrink, options.cpu)
    warm_up()
    print("| What | Measured | Target | |\n| --- | --- | --- | --- |")
    for name in options.parts or PARTS:
        PARTS[name](bench)
    sys.exit(bench.missed > 0)


if __name__ == "__main__":
    main()
