import math
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import rulebandit as rb
from rulebandit import experiments, worlds
from rulebandit.experiments import Case, Performance, Results, TimeToSolution, compare, sweep
from rulebandit.experiments.checkpoint import fingerprint
from rulebandit.learners.registry import LEARNERS as LEARNER_NAMES

LEARNERS = {"bold": partial(rb.IE, z=1.5), "timid": partial(rb.IE, z=8.0)}
WORLDS = {"one": worlds.kaelbling(1), "two": worlds.kaelbling(2)}


def small(**options):
    return compare(LEARNERS, WORLDS, steps=600, runs=6, seed=5, **options)


def test_each_row_of_the_tidy_table_is_the_run_of_its_seed():
    table = pd.DataFrame(small().table())
    assert list(table) == ["learner", "world", "seed", "steps", "reward", "regret", "episodes"]
    assert len(table) == 24
    row = table.query("learner == 'bold' and world == 'two' and seed == 7").iloc[0]
    run = rb.simulate(rb.IE([0, 1], seed=7, z=1.5), WORLDS["two"], 600, seed=7)
    assert (row.reward, row.regret) == pytest.approx((run.reward, run.regret))


def test_intervals_are_students():
    runs = small().where(learner="bold", world="one")
    _, low, high = runs.interval("regrets", level=0.9)
    expected = stats.ttest_1samp(runs.values("regret"), 0).confidence_interval(0.9)
    assert (low[-1], high[-1]) == pytest.approx(expected)
    assert np.isnan(Results(runs.rows[:1]).interval().low)


def test_dominance_is_a_one_sided_welch_test():
    random = np.random.default_rng(0)
    samples = {name: random.normal(name / 4, 1 + name % 2, 30) for name in range(7)}
    results = Results([{"learner": k, "reward": x} for k in samples for x in samples[k]])
    expected = {
        (a, b)
        for a, x in samples.items()
        for b, y in samples.items()
        if stats.ttest_ind(x, y, equal_var=False, alternative="greater").pvalue < 0.05
    }
    assert results.dominance() == expected
    assert 0 < len(expected) < 21


def test_learners_that_never_vary_can_be_ordered():
    rows = [{"learner": name, "reward": r} for name, r in zip("abc", [1, 1, 0], strict=True)]
    assert Results(rows * 3).dominance() == {("a", "c"), ("b", "c")}


@pytest.mark.parametrize("one_at_a_time", [False, True])
def test_search_finds_the_better_setting(one_at_a_time):
    grid = {"z": [1.5, 6.0, 8.0]}
    found = experiments.search(rb.IE, grid, WORLDS["two"], 600, 5, one_at_a_time=one_at_a_time)
    assert found.best == {"z": 1.5}
    assert len(found.results) == 15
    assert found.reward == found.results.where(z=1.5).values().mean()


def test_an_interrupted_sweep_continues_from_its_finished_runs(tmp_path):
    path, shares = tmp_path / "runs.jsonl", []

    def interrupt(share):
        if path.read_text().count("\n") > 10:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), ThreadPoolExecutor(1) as one:
        small(checkpoint=path, progress=interrupt, executor=one)
    path.write_bytes(path.read_bytes()[:-40] + b"\n3")
    with ThreadPoolExecutor(1) as one:
        resumed = small(checkpoint=path, progress=shares.append, executor=one)
    assert len(shares) == 24 - 9
    np.testing.assert_equal(resumed.rows, small().rows)


def test_a_checkpoint_is_not_used_for_other_settings(tmp_path):
    def reward(z=1.5, at=100, steps=300, checkpoint=tmp_path / "runs.jsonl"):
        learners = {"IE": lambda actions, seed: rb.IE(actions, seed, z=z)}
        world = {"world": worlds.Switching(WORLDS["two"], at)}
        return compare(learners, world, steps, 1, checkpoint=checkpoint).values()[0]

    first = reward()
    for change in [{"z": 8.0}, {"at": 200}, {"steps": 200}]:
        assert reward(**change) == reward(**change, checkpoint=None) != first


@pytest.mark.parametrize("name", LEARNER_NAMES)
def test_every_new_learner_has_a_steady_fingerprint(name):
    make = LEARNER_NAMES[name]
    assert (
        fingerprint(make([0, 1], 0)) == fingerprint(make([0, 1], 0)) != fingerprint(make([0, 2], 0))
    )


def test_another_file_is_never_taken_for_a_checkpoint(tmp_path):
    (path := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(rb.InputError, match="not a checkpoint"):
        small(checkpoint=path)
    assert path.read_text() == "mine"


def deadly_cases(marker):
    """Runs of which one kills its process, the first time that it is tried."""
    parent = os.getpid()

    def measure(learner, world, seed, report):
        if seed == 3 and os.getpid() != parent and not marker.exists():
            marker.touch()
            os._exit(1)
        return Performance(600)(learner, world, seed, report)

    return [Case({}, LEARNERS["bold"], WORLDS["two"], 12, measure)]


def test_a_dask_cluster_gives_the_same_rows_though_a_worker_dies(tmp_path):
    from distributed import LocalCluster

    cases = deadly_cases(tmp_path / "died")
    expected = sweep(cases).rows
    settings = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    settings["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as local,
        experiments.cluster(local.scheduler_address) as executor,
    ):
        np.testing.assert_equal(sweep(cases, executor=executor).rows, expected)
    assert (tmp_path / "died").exists()


def test_the_runs_of_a_broken_pool_are_finished_here():
    spawn = multiprocessing.get_context("spawn")
    with (
        ProcessPoolExecutor(1, spawn, initializer=os._exit, initargs=(1,)) as pool,
        pytest.warns(UserWarning, match="a worker died"),
    ):
        np.testing.assert_equal(small(executor=pool).rows, small().rows)


def test_worlds_made_of_lambdas_give_the_same_rows_in_processes():
    world = worlds.Function([0, 1], lambda r: [r.random() < 0.5], lambda x, a, _: float(x[0] == a))
    with ThreadPoolExecutor(1) as one:
        here = compare(LEARNERS, {"own": world}, 200, 2, executor=one)
    np.testing.assert_equal(compare(LEARNERS, {"own": world}, 200, 2).rows, here.rows)


def test_time_to_solution_is_the_last_mistake_before_a_quiet_spell():
    world = worlds.Copy(4)
    for quiet in (5, 2_000):
        found = TimeToSolution(quiet=quiet)(rb.TableLookup(world.actions, 0), world, 0)
        rewards = rb.simulate(rb.TableLookup(world.actions, 0), world, 5_000, 0).rewards
        mistakes = np.r_[0, np.flatnonzero(rewards == 0) + 1, 5_001]
        assert found["time"] == mistakes[np.argmax(np.diff(mistakes) > quiet + 1)]
        assert (found["accuracy"] == 1) == (quiet == 2_000)
    assert found["patterns"] == 16
    late = TimeToSolution(budget=found["time"] - 1)(rb.TableLookup(world.actions, 0), world, 0)
    assert late["time"] == math.inf


def test_fits_and_crossovers():
    assert experiments.fit_growth({n: 12 * 2.2**n for n in (1, 2, 5)}) == pytest.approx((12, 2.2))
    reference = {1: 5, 2: 5, 3: 5, 4: 5}
    assert experiments.crossover({1: 1, 2: 9, 3: 1, 4: 1}, reference) == 3
    assert experiments.crossover({3: 1, 4: math.inf}, reference) is None


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: compare([rb.IE], WORLDS), "as dicts"),
        (lambda: compare({"IE": "ie"}, WORLDS), "str has no act"),
        (lambda: compare(LEARNERS, WORLDS, runs=0), "runs must be"),
        (lambda: compare(LEARNERS, WORLDS, runs=10**9), "runs must be"),
        (lambda: compare(LEARNERS, WORLDS, steps=-1), "steps must be"),
        (lambda: small().where(learner="bolt"), "did you mean 'bold'"),
        (lambda: small().dominance(), "one world at a time"),
        (lambda: experiments.search(rb.IE, {"z": []}, WORLDS["one"]), "at least one value"),
        (lambda: experiments.search(rb.IE, [1, 2], WORLDS["one"]), "a dict of lists"),
        (
            lambda: experiments.search(rb.IE, dict.fromkeys("abc", range(9999)), None),
            "combinations",
        ),
        (lambda: small(executor=4), "must be a concurrent"),
        (lambda: rb.check_learner(rb.IE([0, 1])), "a learner's class"),
        (lambda: experiments.fit_growth({1: 5, 2: math.inf}), "all finite"),
        (lambda: TimeToSolution()(rb.IE([0, 1]), WORLDS["one"]), "needs a Puzzle"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(rb.InputError, match=message):
        call()
