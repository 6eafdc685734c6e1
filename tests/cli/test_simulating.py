import csv
import json
import signal
import socket
import subprocess
import sys

import pytest

import rulebandit as rb
from rulebandit.experiments import kaelbling

COMMAND = [sys.executable, "-m", "rulebandit"]


def test_the_demo_prints_what_it_learned_beside_the_truth(command):
    status, out, _ = command("demo")
    learned, truth = out.split("The truth")
    assert status == 0
    for part in (learned, truth):
        assert "device = mobile and age < 35" in part


def test_a_table_is_shown_once_and_its_rules_can_be_saved(command, tmp_path):
    rows = [f"{i % 7};{'yes' if i % 7 > 3 else 'no'} [b]" for i in range(300)]
    (tmp_path / "t.csv").write_text("\n".join(["size;Is Big", *rows, "3;"]))
    words = [
        "run",
        "t.csv",
        "--label",
        "is_big",
        "--steps",
        "999",
        "--json",
        "--policy",
        "p.json",
        "--plot",
        "p.svg",
    ]
    status, out, err = command(*words)
    found = json.loads(out)
    assert (status, found["steps"], found["policy_accuracy"], len(found["rules"])) == (0, 300, 1, 1)
    assert found["regret"] == pytest.approx(300 * (1 - found["reward"]))
    assert "no label are left out: 1" in err
    assert rb.Policy.load("p.json").best({"size": 6}) == "yes [b]"
    assert "total regret" in (tmp_path / "p.svg").read_text()


def test_learners_are_compared_with_their_parameters(command):
    formula = ["i0 and not i1", "--bits", "3", "--chances", ".9,.1,.1,.9", "--switch-at", "900"]
    names = ["IE", "ie(z=1, decay=0.05, statistics=bernoulli)"]
    learners = [word for name in names for word in ("--learner", name)]
    _, out, _ = command("run", *formula, *learners, "--runs", "4", "--json")
    plain, forgetful = json.loads(out)["learners"]
    assert (plain["steps"], plain["rules"]) == (1_800, [])
    assert forgetful["regret_interval"][1] < plain["regret_interval"][0]
    assert all(name in command("run", *formula, *learners)[1] for name in names)


def test_a_world_can_come_from_the_users_own_file(command, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import rulebandit as rb\n"
        "def reward(context, action, random): return float(action == context['wants'])\n"
        "world = rb.worlds.Function(['a', 'b'], lambda r: {'wants': r.choice(['a', 'b'])}, reward)"
    )
    found = json.loads(
        command(*["run", "mine.py:world", "--learner", "ie", "--steps", "300", "--json"])[1]
    )
    assert (found["regret"], found["final_reward"]) == (None, 1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("rn", "No such command"),
        ("run", "Missing argument"),
        ("run shop --steps many", "--steps"),
        ("run shpo", "did you mean 'shop'"),
        ("run mux-21", "a multiplexer has"),
        ("run i0&", "the formula ends"),
        ("run i0 --chances high", "four numbers"),
        ("run shop --bits 3", "go with a formula"),
        ("run none.csv --label y", "none.csv"),
        ("run none.py:world", "none.py"),
        ("run shop --learner ie(zz=1)", "did you mean 'z'"),
        ("run shop --learner ie(z=-1)", "z must be"),
        ("run shop --learner ie(z=1)(z=2)", "cannot read"),
        ("run shop --learner ie(2)", "cannot read"),
        ("run shop --learner td(learner=ie(zz=1))", "did you mean 'z'"),
        ("run shop --learner ie --policy p.json", "ie has none"),
        ("run copy-20", "crbp, cascade and table"),
        ("run corridor --switch-at 5", "only dealt worlds"),
        ("run mine.py", "mine.py:NAME"),
        ("run shop --learner mine.py", "mine.py:NAME"),
        ("run gym:a:b:c", "cannot make"),
        (f"run i0 --switch-at {10**20}", "--switch-at must be"),
        ("run shop --plot p.jpg", "picture format"),
        ("run shop --plot no/p.png", "does not exist"),
        ("run shop --scheduler nonsense://", "no Dask scheduler"),
        ("reproduce kaelbling --runs 1", "at least 2"),
        ("reproduce ackley-littman --search", "goes with kaelbling"),
    ],
)
def test_a_mistake_ends_in_one_line(command, words, message):
    status, out, err = command(*words.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


@pytest.mark.parametrize(
    ("code", "words", "message"),
    [
        ("def it(:", "mine.py:it", "mine.py, line 2: SyntaxError"),
        ("import nothing", "mine.py:it", "mine.py, line 2: ModuleNotFoundError"),
        ("it = Function([0], lambda r: {}['x'], max)", "mine.py:it", "line 2: KeyError: 'x'"),
        ("it = Function([0], lambda: {}, max)", "mine.py:it", "using mine.py: TypeError"),
        ("it = 3", "shop --learner mine.py:it(z=1)", "using mine.py: TypeError"),
        ("def it(actions, seed): pass", "shop --learner mine.py:it(z=1)", "argument 'z'"),
    ],
)
def test_a_fault_in_the_users_file_is_located(command, tmp_path, code, words, message):
    (tmp_path / "mine.py").write_text(f"from rulebandit.worlds import Function\n{code}")
    status, out, err = command("run", *words.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    with pytest.raises((SyntaxError, ImportError, KeyError, TypeError)):
        command("run", *words.split(), "--traceback")


@pytest.mark.parametrize(
    ("rows", "note"),
    [
        (["1,a"], ""),
        (["1,a", "2,a"] * 20, ""),
        ([",a", ",b"] * 20, ""),
        ([f"1,{i}" for i in range(40)], "40 different labels"),
    ],
    ids=["one row", "one label", "a blank column", "a measurement as the label"],
)
def test_a_degenerate_table_gives_no_rules(command, tmp_path, rows, note):
    (tmp_path / "t.csv").write_text("\n".join(["x,y", *rows]))
    status, out, err = command("run", "t.csv", "--label", "y", "--json")
    assert (status, json.loads(out)["rules"], bool(err)) == (0, [], bool(note))
    assert note in err


def test_a_file_that_is_named_twice_is_run_once(command, tmp_path):
    (tmp_path / "mine.py").write_text("from rulebandit import IE\nprint('loaded')")
    learners = ["--learner", "mine.py:IE", "--learner", "./mine.py:IE(z=1)"]
    status, out, _ = command("run", "i0", "--steps", "9", *learners)
    assert (status, out.count("loaded")) == (0, 1)


def test_a_scheduler_that_does_not_answer_is_named():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(rb.InputError, match=address), rb.experiments.cluster(address, 0.2):
            pass


@pytest.mark.parametrize("words", [["--help"], ["run", "--help"]])
def test_help_loads_no_heavy_library(words):
    traced = [sys.executable, "-X", "importtime", *COMMAND[1:], *words]
    done = subprocess.run(traced, capture_output=True, text=True, check=True)
    assert "Usage" in done.stdout
    assert "numpy" not in done.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one process")
def test_ctrl_c_stops_a_compiled_run(tmp_path):
    (tmp_path / "loud.py").write_text(
        "import rulebandit as rb\n"
        "class Loud(rb.worlds.Shop):\n"
        "    def deal(self, rows, random):\n"
        "        if rows > 10_000: print('running', flush=True)\n"
        "        return super().deal(rows, random)\n"
        "world = Loud()\n"
    )
    words = ["run", f"{tmp_path}/loud.py:world", "--learner", "ie", "--steps", str(10**12)]
    with subprocess.Popen(
        [*COMMAND, *words],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a CI job may ignore it
    ) as child:
        try:
            assert child.stdout.readline() == "running\n"
            child.send_signal(signal.SIGINT)
            _, err = child.communicate(timeout=60)
        finally:
            child.kill()
    assert (child.returncode, err.splitlines()[-1]) == (130, "interrupted")


def read_results(folder):
    with (folder / "results.csv").open() as file:
        rows = list(csv.reader(file))
    assert rows[0] == ["experiment", "learner", "task", "published", "measured"]
    return {tuple(row[:3]): row[3:] for row in rows[1:]}


# Mean and deviation over 1,000 runs of separately written programs with the same readings.
REFERENCE = {
    "IE": [(0.5850, 0.0098), (0.8975, 0.0056), (0.7209, 0.0077)],
    "LARC": [(0.5459, 0.0152), (0.6986, 0.0087), (0.7673, 0.0132)],
    "BPRC": [(0.5469, 0.0157), (0.6986, 0.0107), (0.7802, 0.0191)],
    "LARCKDNF": [(0.5800, 0.0116), (0.8891, 0.0067), (0.7469, 0.0085)],
    "IEKDNF": [(0.5769, 0.0163), (0.8916, 0.0063), (0.7905, 0.0173)],
}


def test_kaelblings_table_3_is_reproduced(command, tmp_path):
    runs = 100
    status, out, _ = command("reproduce", "kaelbling", "--out", "k", "--runs", str(runs))
    assert status == 0
    assert "Not reproduced (*): LARC on task 2, BPRC on task 2, BPRC on task 3." in out
    results = read_results(tmp_path / "k")
    for learner, cells in REFERENCE.items():
        for task, (mean, deviation) in zip("123", cells, strict=True):
            error = deviation * (1 / runs + 1 / 1000) ** 0.5
            assert float(results["table-3", learner, task][1]) == pytest.approx(mean, abs=4 * error)
    assert float(results["untuned", "RuleBandit", "3"][1]) > 0.7939
    figures = {f"figure-{number}.png" for number in (7, 8, 9, 10)}
    assert {p.name for p in (tmp_path / "k").iterdir()} == {"results.csv", "report.html", *figures}


def test_the_search_behind_table_2_finds_a_setting_as_good_as_hers(monkeypatch):
    monkeypatch.setattr(kaelbling, "TABLE_2", {"LARCKDNF": kaelbling.TABLE_2["LARCKDNF"]})
    rewards = [f for f in kaelbling.search_table_2(runs=10) if f.experiment == "table-2-reward"]
    assert [f.measured > f.published - 0.015 for f in rewards] == [True] * 3


def test_ackley_and_littmans_small_sizes_are_reproduced(command, tmp_path):
    status, out, _ = command(
        *["reproduce", "ackley-littman", "--runs", "1", "--largest", "7", "--json"]
    )
    folder = tmp_path / json.loads(out)["folder"]
    measured = {key: float(value or "nan") for key, (_, value) in read_results(folder).items()}
    assert status == 0
    assert measured["growth", "n-n-n", "majority"] == pytest.approx(1.6, abs=0.15)
    # The paper's fits for copy need larger sizes; these are the separate programs' medians.
    for learner, reference in {"table": 18_447, "n-n-n": 11_555, "n-n": 1_397}.items():
        assert 1 / 1.5 < measured["time", learner, "copy-7"] / reference < 1.5
    assert measured["crossover", "n-n-n", "majority"] == pytest.approx(6, abs=1)
    assert measured["bit-count-chain", "9-9-9", "bit-count-9"] == 1
    assert measured["bit-count-patterns", "table", "bit-count-9"] > 100
    assert measured["inverse-arithmetic-solved", "5-30-13", "inverse-arithmetic"] > 0.5
    assert (folder / "report.html").read_text().count("<svg") == len([*folder.glob("*.png")]) == 6
