import json
import shlex
from html.parser import HTMLParser
from pathlib import Path

import duckdb
import polars as pl
import pytest

import rulebandit as rb

COLUMNS = "--action", "offer", "--reward", "bought", "--propensity", "p"
LEARN = "learn", "log.csv", *COLUMNS, "--context", "device,age,spend", "--out", "out"


def written():
    return {path.name: path.read_bytes() for path in Path("out").iterdir()}


def test_learn_then_evaluate(command, shop, learned):
    log = shop.log()
    log.write_csv("log.csv")
    status, out, _ = command(*LEARN, "--json")
    answer, policy = json.loads(out), rb.Policy.load("out/policy.json")
    assert (status, answer["personalise"], answer["best_fixed_action"]) == (0, True, "banner")
    assert answer["lift"] == pytest.approx(learned.lift._asdict())
    assert set(written()) == {"policy.json", "policy.sql", "agent.npz", "report.html"}
    by_sql = duckdb.sql(f"SELECT {Path('out/policy.sql').read_text()} FROM 'log.csv'").fetchall()
    assert [offer for (offer,) in by_sql] == policy.apply(log).tolist()

    shop.log(seed=1).rename(str.title).write_csv("june.csv")
    status, out, _ = command("evaluate", "out/policy.json", "june.csv", *COLUMNS, "--out", "out")
    assert (status, out.split(",")[0]) == (0, "The policy beats the best fixed action")
    assert "evaluation.html" in written()


def test_without_support_for_rules_the_files_hold_the_fixed_action(command, shop):
    shop.log().with_columns(store=pl.int_range(3000) % 4).write_csv("log.csv")
    _, out, _ = command(*LEARN, "--group", "store")
    assert out.splitlines()[0].endswith("use banner.")
    assert "Rules that were tried and are not advised" in out
    assert rb.Policy.load("out/policy.json").rules == []
    assert "coupon" not in Path("out/policy.sql").read_text()


def test_without_context_it_offers_a_command_that_works(command, shop):
    shop.log(300).with_columns(basket=pl.col("bought") * 5).write_csv("my log.csv")
    status, _, error = command("learn", "my log.csv", *COLUMNS)
    assert status == 2
    assert "device, age, spend, basket" in error
    offered = shlex.split(error.splitlines()[-1])
    assert offered[-2:] == ["--context", "device,age,spend"]
    assert command(*offered[1:])[0] == 0


def test_a_failed_run_leaves_the_folder_whole(command, shop, monkeypatch):
    def full_disk(agent, path):
        raise OSError(28, "No space left on device")

    shop.log(300).write_csv("log.csv")
    command(*LEARN)
    before = written()
    shop.log(400, seed=1).write_csv("log.csv")
    costs = [("--cost", cost) for cost in ("coupon", "gift=1", "coupon=1e308")]
    for mistake in *costs, ("--dialect", "cobol"):
        status, out, error = command(*LEARN, *mistake)
        assert (status, out, len(error.splitlines())) == (2, "", 1)
    monkeypatch.setattr(rb.RuleBandit, "save", full_disk)
    assert command(*LEARN)[0] == 2
    assert written() == before


def test_numbered_actions_take_costs(command, shop):
    numbers = pl.col("offer").replace_strict({"banner": 0, "coupon": 1, "shipping": 2})
    shop.log(600).with_columns(numbers).write_csv("log.csv")
    _, out, _ = command(*LEARN, "--cost", "0=5", "--cost", "2=5", "--json")
    assert json.loads(out)["best_fixed_action"] == 1


def test_a_vowpal_wabbit_log_needs_no_options(command):
    lines = [f"{1 + i % 2}:{i % 2 ^ i // 2 % 2}:0.5 | side={i // 2 % 2}" for i in range(400)]
    Path("log.vw").write_text("\n".join(lines))
    answer = json.loads(command("learn", "log.vw", "--json")[1])
    assert answer["value"]["mean"] == pytest.approx(0, abs=0.02)
    assert answer["lift"]["mean"] == pytest.approx(0.5, abs=0.05)


def test_the_report_is_self_contained_and_users_text_stays_text(shop, tmp_path):
    hostile = "<script src=//x>'\"&{{ 7*7 }}"
    log = shop.log().with_columns(pl.col("offer").replace("coupon", hostile))
    result = shop.learn(log.rename({"age": "<img src=x>"}), context="*")
    rb.write_report(result, tmp_path)
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed((tmp_path / "report.html").read_text("utf-8"))
    assert {tag for tag, _ in tags} & {"script", "img", "svg"} == {"svg"}
    assert {found.get("src") or found.get("href") for _, found in tags} == {None, "data:,"}
    assert {hostile, result.verdict[0], result.policy.to_sql()} <= set(texts)


@pytest.mark.parametrize(
    ("written", "typed", "named"),
    [
        (["none", "10%", "20%"], "10%", "10%"),
        (["01", "02", "03"], "02", "02"),
        (["0.00", "0.10", "1.00"], "0.10", 0.1),
        (["0,0", "0,5", "1,0"], "0.5", 0.5),
        (["False", "True", "False"], "True", True),
    ],
)
def test_actions_keep_their_spelling_and_costs_find_them(command, shop, written, typed, named):
    log = shop.log(200).with_columns(pl.col("offer").replace(shop.offers, written))
    log.with_columns(p=pl.len().over("offer") / 200).write_csv("log.csv")
    _, out, _ = command(*LEARN[:-2], "--cost", f"{typed}=-50", "--json")
    assert repr(json.loads(out)["best_fixed_action"]) == repr(named)


def test_a_rule_that_decides_no_row_is_named(command, shop):
    shop.log(60).write_csv("log.csv")
    rule = {"if": [{"column": "device", "=": "Mobile"}], "then": "coupon"}
    Path("policy.json").write_text(json.dumps({"format": 1, "rules": [rule], "else": "banner"}))
    assert (
        "No row is decided by rule 1" in command("evaluate", "policy.json", "log.csv", *COLUMNS)[1]
    )


def test_apply_copies_other_columns_as_they_are(command):
    rows = [
        "store,off,owed,weight",
        "007,10%,-5 €,1.5",
        *(f"{n},5%,{n} €,{n}.5" for n in range(40)),
    ]
    rows.append("12,0%,3 €,heavy")
    Path("shops.csv").write_text("\n".join(rows), "utf-8")
    rb.Policy([], "a").save("policy.json")
    assert command("apply", "policy.json", "shops.csv", "--out", "scored.csv")[0] == 0
    assert Path("scored.csv").read_text("utf-8").splitlines()[1:] == [f"{r},a" for r in rows[1:]]
