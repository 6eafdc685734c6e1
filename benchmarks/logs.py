"""Learning from logs: lift beside the peers, coverage, false claims, and time.

python benchmarks/logs.py lift [--logs 100]
python benchmarks/logs.py coverage [--logs 100] [--only NAME ...]
python benchmarks/logs.py candidates [--logs 100] [--only NAME ...]
python benchmarks/logs.py ranked --data FOLDER [--logs 5]
python benchmarks/logs.py long [--rows 1000000]
python benchmarks/logs.py experiments --data FOLDER
python benchmarks/logs.py scale [--rows 10000000]
python benchmarks/logs.py wide
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # before NumPy loads: products here are tiny

import argparse
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl
from simulated_logs import COLUMNS, Catalogue, Shop, visitors

import rulebandit as rb

ROWS = 6000
PEOPLE = visitors(30_000, np.random.default_rng(0))  # on whom true values are worked out
SCENARIOS = {  # the world's settings, the log's, and the analysis's
    "rules": ({}, {}, {}),
    "weak rules": ({"strength": 0.5}, {}, {}),
    "money": ({"money": 1.0}, {}, {}),
    "very skewed money": ({"money": 1.5}, {}, {}),
    "noise": ({"strength": 0}, {}, {}),
    "noise, money": ({"strength": 0, "money": 1.5}, {}, {}),
    "one best action": ({"strength": 0, "uneven": True}, {}, {}),
    "5 rows a person": ({}, {"repeats": 5}, {"group": "person"}),
    "noise, 5 rows a person": ({"strength": 0}, {"repeats": 5}, {"group": "person"}),
    "estimated propensities": ({"confounded": True}, {}, {"propensity": None}),
    "assigned by a hidden column": ({"confounded": True}, {}, {"context": [*COLUMNS, "!member"]}),
}
CATALOGUES = {  # the world's settings, and the analysis's
    "uniform": ({}, {}),
    "uniform, weak": ({"strength": 0.5}, {}),
    "uniform, noise": ({"strength": 0}, {}),
    "uniform, money": ({"money": 1.0}, {}),
    "uniform, 2 to 40": ({"sizes": (2, 40)}, {}),
    "uniform, unstated": ({}, {"propensity": None}),
    "skewed": ({"logger": "skewed"}, {}),
    "skewed, noise": ({"logger": "skewed", "strength": 0}, {}),
    "skewed, unstated": ({"logger": "skewed"}, {"propensity": None}),
    "skewed, noise, unstated": ({"logger": "skewed", "strength": 0}, {"propensity": None}),
    "adaptive": ({"logger": "adaptive"}, {}),
    "adaptive, weak": ({"logger": "adaptive", "strength": 0.5}, {}),
    "adaptive, noise": ({"logger": "adaptive", "strength": 0}, {}),
    "adaptive, unstated": ({"logger": "adaptive"}, {"propensity": None}),
    "adaptive, noise, unstated": ({"logger": "adaptive", "strength": 0}, {"propensity": None}),
}
_OPEN_BANDIT = "--action item_id --reward click --propensity propensity_score --context user*"
EXPERIMENTS = {
    "hillstrom": "--action segment --reward visit --randomized --context *,!conversion,!spend",
    "social_pressure": "--action messages --reward primary2006 --randomized --context *",
    "gss_welfare": "--action w --reward y --randomized --context *",
    "broockman_legislators": "--action treat_out --reward responded --randomized --context *",
    "actg175": "--action arms --reward cd420 --randomized --context "
    "*,!pidnum,!treat,!offtrt,!cd496,!r,!cd820,!cens,!days",
    "ist": "--action RXASP --reward ID14 --minimise --randomized --context SEX,AGE,STYPE,R*,!RXHEP",
    "obd_men_random": _OPEN_BANDIT,
    "obd_men_bts": _OPEN_BANDIT,
}


def learned(log, **options):
    return rb.learn_from_log(log, **{"context": COLUMNS, "propensity": "p", **options})


def earned(world, means, actions):
    """Each person's expected reward under these actions."""
    names, codes = np.unique(np.asarray(actions, str), return_inverse=True)
    return means[np.arange(len(means)), np.array([*map(world.actions.index, names)])[codes]]


def encoded(frame):
    """What a careful user does for the peers: flags for categories and blanks, scaled numbers."""
    columns = []
    for name, known in PEOPLE.to_dict().items():
        if known.dtype == pl.String:
            columns += [frame[name] == level for level in known.unique().sort()]
        else:
            cells, known = frame[name].cast(float), known.cast(float)
            columns.append(((cells - known.mean()) / known.std()).fill_null(0))
            columns += [cells.is_null()] * known.has_nulls()
    return np.column_stack([column.to_numpy().astype(float) for column in columns])


def policy_tree(depth):
    def play(world, log):
        from econml.policy import DRPolicyTree

        tree = DRPolicyTree(max_depth=depth, min_samples_leaf=100, honest=False, **_nuisances())
        tree.fit(log["reward"].to_numpy(), log["action"].to_numpy(), X=encoded(log))
        return np.array(world.actions)[tree.predict(encoded(PEOPLE))]

    return play


def _nuisances():
    from sklearn.linear_model import LogisticRegression, Ridge

    return {
        "model_regression": Ridge(),
        "model_propensity": LogisticRegression(),
        "random_state": 0,
    }


def vowpal(flags, passes):
    def play(world, log):
        import vowpalwabbit

        def features(frame):
            return [" ".join(f"f{j}:{x:.3f}" for j, x in enumerate(r) if x) for r in encoded(frame)]

        model = vowpalwabbit.Workspace(f"--cb {len(world.actions)} {flags} --quiet")
        labels = log.select("action", "reward", "p").iter_rows()
        lines = [
            f"{world.actions.index(action) + 1}:{-reward}:{p} |c {cells}"
            for (action, reward, p), cells in zip(labels, features(log), strict=True)
        ]
        for line in lines * passes:
            model.learn(line)
        chosen = [model.predict(f"|c {cells}") - 1 for cells in features(PEOPLE[:5000])]
        return np.array(world.actions)[chosen]

    return play


PEERS = {
    **{f"EconML DRPolicyTree, depth {depth}": policy_tree(depth) for depth in (2, 3, 4)},
    "Vowpal Wabbit --cb": vowpal("", 1),
    "Vowpal Wabbit --cb -l 0.05, 3 passes": vowpal("-l 0.05", 3),
    "Vowpal Wabbit --cb -l 0.05 -q cc, 3 passes": vowpal("-l 0.05 -q cc", 3),
}


def lift(options):
    """The share of the possible lift over the best fixed action that each policy captures."""
    found = defaultdict(list)
    for seed in range(options.first, options.first + options.logs):
        world = Shop(seed, options.strength)
        log, means = world.log(ROWS), world.means(PEOPLE)
        result = learned(log)
        policies = {
            "rulebandit": result.policy.apply(PEOPLE),
            "rulebandit's rules, even if not advised": result.trial.policy.apply(PEOPLE),
        }
        if not options.alone:
            policies |= {name: play(world, log) for name, play in PEERS.items()}
        for name, actions in policies.items():
            seen = means[: len(actions)]
            fixed, most = seen.mean(0).max(), seen.max(1).mean()
            found[name].append((earned(world, seen, actions).mean() - fixed) / (most - fixed))
        extra = len(result.policy.rules) - len(world.rules)
        found["personalise"].append(result.personalise)
        found["at most two rules more than the truth"].append(extra <= 2)
        found["reward rate of the logs"].append(log["reward"].mean())
    for name, shares in found.items():
        print(f"{name:45} {np.mean(shares):6.1%} ± {np.std(shares) / len(shares) ** 0.5:.1%}")


def coverage(options):
    """How often each interval holds the truth, and how often a lift is claimed."""
    pooled = defaultdict(list)
    for name in options.only or SCENARIOS:
        settings, logging, analysis = SCENARIOS[name]
        found = defaultdict(list)
        for seed in range(options.first, options.first + options.logs):
            world = Shop(seed, **settings)
            result = learned(world.log(ROWS, **logging), **analysis)
            for check, outcomes in _checks(world, result).items():
                found[check] += outcomes
                pooled[check] += outcomes
        _print_shares(name, found)
    _print_shares(f"all {len(pooled['value']):,} logs", pooled)


def _print_shares(name, found):
    shares = [f"{check} {np.mean(hits):.1%}" for check, hits in found.items() if hits]
    print(f"{name}: {', '.join(shares)}", flush=True)


def holds(estimate, truth):
    return estimate.low - 1e-9 <= truth <= estimate.high + 1e-9


def _checks(world, result):
    means, tested = world.means(PEOPLE), result.trial.policy
    fired, fixed = tested.fired(PEOPLE), means.mean(0).max()
    advised, tried = (earned(world, means, p.apply(PEOPLE)) for p in (result.policy, tested))
    gains = tried - means[:, world.actions.index(result.best_fixed_action)]
    rules, default = result.policy.rules, result.policy.default
    shorter = [rb.Policy(rules[:j] + rules[j + 1 :], default) for j in range(len(rules))]
    total = sum(rule.traffic * rule.gain.mean for rule in result.trial.rules if rule.gain)
    return {
        "value": [holds(result.value, advised.mean())],
        "lift": [holds(result.lift, tried.mean() - fixed)],
        "lift overstated": [result.lift.low > tried.mean() - fixed + 1e-9],
        "rules' gains": [
            holds(rule.gain, gains[fired == j].mean())
            for j, rule in enumerate(result.trial.rules)
            if rule.gain and np.any(fired == j)
        ],
        "gains add up": [abs(total / result.lift.mean - 1) < 0.01] if rules else [],
        "junk rules": [
            earned(world, means, policy.apply(PEOPLE)).mean() >= advised.mean()
            for policy in shorter
        ],
        "personalise": [result.personalise],
        "false claims": [result.personalise and advised.mean() <= fixed + 1e-9],
        "beats the logger": [result.lift_over_logged.low > 0],
    }


def candidates(options):
    """The same for scorecards, from logs of 4,000 decisions."""
    pooled = defaultdict(list)
    for name in options.only or CATALOGUES:
        (settings, analysis), found = CATALOGUES[name], defaultdict(list)
        for seed in range(options.first, options.first + options.logs):
            seed = 100 * seed + [*CATALOGUES].index(name)
            world = Catalogue(seed, **settings)
            log, fresh = world.log(4000), world.offers(20_000, np.random.default_rng(seed))
            for check, outcomes in _card_checks(log, fresh, **analysis).items():
                found[check] += outcomes
                pooled[check] += outcomes
        _print_shares(name, found)
    _print_shares(f"all {len(pooled['refused']):,} logs", pooled)


def _card_checks(log, fresh, propensity="p", ignore=()):
    """True values are those on the `fresh` offers. The logged policy's is its own on the log's."""
    ignore = ["mean", "chance", *ignore, *["p"] * (propensity is None)]
    try:
        result = rb.learn_from_log(log, propensity=propensity, decision="decision", ignore=ignore)
    except rb.InputError:
        return {"refused": [True]}

    def value(card, table):
        table = table.with_columns(points=card.points(table.rename({"action": "id"})))
        top = table.filter(pl.col("points") == pl.max("points").over("decision"))
        return top.group_by("decision").agg(pl.mean("mean"))["mean"].mean()

    tried, advised, random = (
        value(card, fresh) for card in (result.trial.policy, result.policy, rb.Scorecard(()))
    )
    logged = (log["chance"] * log["mean"]).sum() / log["chosen"].sum()
    over_logged = value(result.policy, log) - logged
    possible = fresh.group_by("decision").agg(pl.max("mean"))["mean"].mean() - random
    return {
        "refused": [False],
        "value": [holds(result.value, advised)],
        "lift": [holds(result.lift, tried - random)] * bool(result.trial.rules),
        "lift over logged": [holds(result.lift_over_logged, over_logged)],
        "advised": [result.personalise],
        "false claims": [result.personalise and advised <= random + 1e-9],
        "beats the logger": [result.lift_over_logged.low > 0],
        "falsely": [result.lift_over_logged.low > 0 and over_logged <= 1e-9],
        "captured": [(advised - random) / possible] if possible > 1e-9 else [],
        "taken for uniform": [result.setup.propensities == "uniform"] * (propensity is None),
    }


def ranked(options):
    """Logs made from public tables that hold every candidate's reward. Decisions are drawn with
    replacement, so that the table itself is the population and true values are known."""
    for path in sorted(options.data.glob("*.csv.gz")):
        table, found = pl.read_csv(path, infer_schema_length=None), defaultdict(list)
        table = table.select(pl.exclude("^outcome_.*$")).rename({"reward": "mean"})
        for seed in range(options.first, options.first + options.logs):
            rng = np.random.default_rng(seed)
            drawn = pl.DataFrame({"decision": rng.choice(table["decision"].unique().sort(), 4000)})
            log = drawn.with_row_index().join(table, "decision", maintain_order="left_right")
            log = log.with_columns(decision="index", wait=rng.random(len(log)))
            log = log.with_columns(
                chosen=pl.col("wait") == pl.min("wait").over("decision"),
                chance=1 / pl.len().over("decision"),
            ).with_columns(p="chance", reward=pl.when("chosen").then("mean"))
            for check, outcomes in _card_checks(log, table, ignore=["index", "wait"]).items():
                found[check] += outcomes
        _print_shares(path.name, found)


def long(options):
    """A long table in CSV, with 2 to 18 candidates to a decision and 12 columns to learn from."""
    world = Catalogue(0, logger="skewed", sizes=(2, 18))
    rb.learn_from_log(world.log(1000), decision="decision", propensity="p", ignore="mean,chance")
    with tempfile.TemporaryDirectory() as folder:
        world.log(options.rows // 10).drop("mean", "chance").write_csv(
            path := Path(folder, "l.csv")
        )
        print(*command(path, "--decision decision --propensity p")[:2], sep="\n")


def timed(*command):
    """A command's output, seconds, CPU seconds and peak memory in MB, in a process of its own."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{command} failed")
    seconds, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    return output, f"{seconds:.1f} s, {cpu:.1f} CPU s, {usage.ru_maxrss / 1024:,.0f} MB", seconds


def command(path, arguments):
    with tempfile.TemporaryDirectory() as out:
        learn = sys.executable, "-m", "rulebandit", "learn"
        return timed(*learn, str(path), *arguments.split(), "--out", out)


def experiments(options):
    learned(Shop(0).log(ROWS))  # compile
    for name, arguments in EXPERIMENTS.items():
        output, cost, _ = command(options.data / f"{name}.csv.gz", arguments)
        print(f"== {name}: {cost}\n{output.rpartition('Wrote')[0]}", flush=True)


def scale(options):
    """One file with ten context columns, and the same rows as Vowpal Wabbit's driver reads them."""
    world, step = Shop(0), 500_000
    learned(world.log(ROWS))  # compile
    with tempfile.TemporaryDirectory() as folder:
        table, lines = Path(folder, "log.csv"), Path(folder, "log.vw")
        with table.open("wb") as csv, lines.open("wb") as vw:
            for part, start in enumerate(range(0, options.rows, step)):
                log = world.log(min(step, options.rows - start), part=part).drop("person")
                log.write_csv(csv, include_header=not part)
                _as_vowpal(log).write_csv(vw, include_header=False, quote_style="never")
        pl.scan_csv(table).sink_parquet(parquet := table.with_suffix(".parquet"))
        flags = f"--cb {len(world.actions)} -d {lines} --quiet"
        _, cost, theirs = timed(sys.executable, "-m", "vowpalwabbit", *flags.split())
        print(f"Vowpal Wabbit: {cost}")
        for path in table, parquet:
            _, cost, ours = command(path, "--context * --propensity p")
            print(f"rulebandit on {path.name}: {cost}, {theirs / ours:.2f} times the rows a second")


def _as_vowpal(log):
    cells = [
        pl.format(f"{name}{':' if log[name].dtype.is_numeric() else '='}{{}}", name)
        for name in COLUMNS
    ]
    action = pl.col("action").str.tail(1).cast(int) + 1
    label = pl.format("{}:{}:{} |", action, -pl.col("reward"), "p")
    return log.select(pl.concat_str(label, *cells, separator=" ", ignore_nulls=True))


def wide(options):
    """100,000 rows, 200 columns and 20 actions, with two true rules."""
    learned(Shop(0).log(ROWS))  # compile
    rng = np.random.default_rng(0)
    cells, actions = rng.normal(size=(100_000, 200)).round(2), rng.integers(20, size=100_000)
    best = np.where(cells[:, 7] > 0.5, 3, np.where(cells[:, 150] < -0.5, 11, 0))
    rewards = rng.random(len(cells)) < np.where(actions == best, 0.25, 0.1)
    with tempfile.TemporaryDirectory() as folder:
        log = pl.DataFrame(cells).with_columns(action=actions, reward=rewards)
        log.write_csv(path := Path(folder, "log.csv"))
        print(*command(path, "--context * --randomized")[:2], sep="\n")


if __name__ == "__main__":
    parts = {
        part.__name__: part
        for part in (lift, coverage, candidates, ranked, long, experiments, scale, wide)
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("--logs", type=int, default=100, help="how many of each kind")
    parser.add_argument("--first", type=int, default=0, help="the first world's seed")
    parser.add_argument("--strength", type=float, default=1.0, help="scales what the rules add")
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    parser.add_argument("--only", nargs="+", choices=[*SCENARIOS, *CATALOGUES])
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--data", type=Path, default=Path(), help="the folder of public data")
    options = parser.parse_args()
    parts[options.part](options)
