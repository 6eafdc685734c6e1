"""`rulebandit apply`"""

import polars as pl
import pytest
from typer.testing import CliRunner

import rulebandit as rb
from rulebandit.cli.main import app


@pytest.fixture
def apply(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    young = [{"column": "zone", "=": "7"}, {"column": "age", "<": 35}]
    rules = [{"if": young, "then": "10%"}]
    rb.Policy.from_dict({"format": 1, "rules": rules, "else": "=none"}).save("policy.json")

    def run(content, *options):
        (tmp_path / "people.csv").write_text(content)
        arguments = ["apply", "policy.json", "people.csv", *options]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    return run


def test_it_prints_the_table_with_an_action_for_each_row(apply):
    printed = apply("id;Zone;Age\n00123;7;34,5\n00124;7;\n00125;8;20\n")
    assert printed.splitlines() == [
        "id,Zone,Age,action",
        "00123,7,34.5,10%",
        "00124,7,,'=none",
        "00125,8,20.0,'=none",
    ]


def test_it_writes_chosen_columns_and_spares_one_named_action(apply):
    apply("action,zone,age\nold,7,20\nold,7,50\n", "--keep", "action", "--out", "out.parquet")
    written = pl.read_parquet("out.parquet").to_dict(as_series=False)
    assert written == {"action": ["old", "old"], "policy_action": ["10%", "=none"]}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("zone,aged\n7,1\n", [], "people.csv lacks a column.*did you mean 'aged'"),
        ("zone,age\n7,young\n", [], "'age' is of type text"),
        ("zone,age\n7,1\n", ["--column", "age"], "already"),
    ],
)
def test_a_refusal_leaves_an_earlier_output_whole(apply, tmp_path, content, options, message):
    (out := tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(rb.InputError, match=message):
        apply(content, "--out", "out.csv", *options)
    assert out.read_text() == "earlier"


@pytest.fixture
def score(apply):
    near = {"column": "candidate.zone", "type": "text", "=": {"column": "zone"}}
    tests = [near, {"column": "candidate.price", "<": 10}, {"column": "candidate.id", "=": 17}]
    rules = [{"if": [test], "points": p} for test, p in zip(tests, (4, 2, -1), strict=True)]
    rb.Scorecard.from_dict({"format": 1, "kind": "scorecard", "rules": rules}).save("policy.json")
    return apply


OFFERS = """visit,item,zone,candidate.zone,Price,chosen
01,17,7,7,5,0
1,17,7,8,20,1
01,18,7,7,5,1
1,19,7,,20,0
01,19,7,7,9,0
"""


@pytest.mark.parametrize("cells", [16, 4_000_000], ids=["in pieces", "whole"])
def test_a_scorecard_gives_points_and_flags_the_first_best_of_each_decision(
    score, monkeypatch, cells
):
    monkeypatch.setattr("rulebandit.tables.files.source._BATCH_CELLS", cells)
    options = ["--action", "item", "--keep", "visit,chosen"]
    assert score(OFFERS, *options, "--decision", "Visit").splitlines() == [
        "visit,chosen,points,policy_chosen",
        "01,0,5,false",
        "1,1,-1,false",
        "01,1,6,true",
        "1,0,0,true",
        "01,0,6,false",
    ]
    assert score(OFFERS, *options).splitlines()[:2] == ["visit,chosen,points", "01,0,5"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (OFFERS, [], "name the candidates' ids with --action"),
        ("id,zone,price\n1,7,5\n", [], "lacks a column.*'candidate.zone'"),
        (OFFERS + ",20,7,7,5,0\n", ["--action", "item", "--decision", "visit"], "row 6 has no"),
    ],
)
def test_a_table_that_a_scorecard_cannot_read_is_refused(score, content, options, message):
    with pytest.raises(rb.InputError, match=message):
        score(content, *options)


def test_a_list_of_rules_has_no_decisions(apply):
    with pytest.raises(rb.InputError, match="for a scorecard"):
        apply("zone,age\n7,1\n", "--decision", "zone")
