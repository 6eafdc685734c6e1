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
