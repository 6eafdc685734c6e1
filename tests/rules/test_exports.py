"""A policy or a scorecard means the same in `apply`, in SQL, in Python, and after saving."""

import math
import sqlite3
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sqlglot
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlglot import exp

import rulebandit as rb
from rulebandit.rules.sql import DIALECTS

NAMES = {"text": 'it\'s "a"\\\n`név`', "number": "价格; --", "boolean": "select", "date": "a.b"}
VALUES = {
    "text": [
        "a",
        "A",
        " a",
        "o'neil",
        'x"y',
        "b\\",
        "\\'",
        "two\nlines",
        "\t",
        "\xa0",
        "नई",
        "nan",
    ],
    "number": [-3, 0, 0.1, 0.7, 1, 35, 1e-7, 0.30000000000000004, 1e18],
    "boolean": [False, True],
    "date": [datetime(1960, 5, 1), datetime(2024, 2, 29), datetime(2024, 2, 29, 6, 30, 1)],
}
OTHERS = {"text": ["", "  ", "unseen"], "number": [math.nan, -math.inf], "boolean": [], "date": []}
ACTIONS = [["a'b", 'c"\\', "d\ne", "ü"], [0, -1, 7], [0.1, 2.5], [True, False], [[0, 1], [1, 1]]]
TYPES = {
    "text": pa.string(),
    "number": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.timestamp("us"),
}


@st.composite
def conditions(draw, prefix=""):
    kind = draw(st.sampled_from(list(NAMES)))
    value = st.sampled_from([str(v) if kind == "date" else v for v in VALUES[kind]])
    forms = [("is",), ("=",), ("!=",), ("in",), ("not in",)]
    if kind in ("number", "date"):
        forms += [("<",), ("<=",), (">",), (">=",), (">=", "<"), (">", "<=")]
    entry = {"column": prefix + NAMES[kind], "type": kind}
    sign, *upper = draw(st.sampled_from(forms))
    if sign == "is":
        return {**entry, "is": draw(st.sampled_from(["missing", "not missing"]))}
    if upper:
        entry[sign], entry[upper[0]] = sorted([draw(value), draw(value)])
    else:
        entry[sign] = draw(st.lists(value, min_size=1, max_size=3) if "in" in sign else value)
    return {**entry, "or missing": draw(st.booleans())}


@st.composite
def policies(draw):
    action = st.sampled_from(draw(st.sampled_from(ACTIONS)))
    rule = st.fixed_dictionaries({"if": st.lists(conditions(), max_size=2), "then": action})
    rules = draw(st.lists(rule, max_size=4))
    return rb.Policy.from_dict({"format": 1, "rules": rules, "else": {"then": draw(action)}})


@st.composite
def relations(draw):
    kind = draw(st.sampled_from(list(NAMES)))
    own, other = draw(st.permutations(["candidate." + NAMES[kind], NAMES[kind]]))
    sign = draw(st.sampled_from(["is", "=", "!=", *["<", "<=", ">", ">="] * (kind != "text")]))
    entry = {"column": own, "type": kind}
    if sign == "is":
        return {**entry, "with": other, "is": draw(st.sampled_from(["missing", "not missing"]))}
    return {**entry, sign: {"column": other}, "or missing": draw(st.booleans())}


@st.composite
def scorecards(draw):
    tests = st.tuples(relations() | conditions("candidate."), st.lists(conditions(), max_size=1))
    rules = draw(st.lists(st.tuples(tests, st.integers(-20, 20)), max_size=4))
    return card_of(*(([own, *others], points) for (own, others), points in rules))


def card_of(*rules, **more):
    rules = [{"if": tests, "points": points} for tests, points in rules]
    return rb.Scorecard.from_dict({"format": 1, "kind": "scorecard", "rules": rules, **more})


rng = np.random.default_rng(0)
CELLS = {kind: [*VALUES[kind], *OTHERS[kind], None] for kind in NAMES}
ROWS = [{NAMES[k]: c[rng.integers(len(c))] for k, c in CELLS.items()} for _ in range(300)]
ARROW = pa.Table.from_pylist(ROWS, pa.schema({NAMES[kind]: TYPES[kind] for kind in NAMES}))


def one_rule(*conditions, then="yes", otherwise="no"):
    rules = [{"if": list(conditions), "then": then}]
    return rb.Policy.from_dict({"format": 1, "rules": rules, "else": otherwise})


def as_function(policy, name="policy"):
    scope = {}
    exec(policy.to_python(), scope)
    return scope[name]


def in_sql(action):
    return "".join(map(str, action)) if isinstance(action, tuple) else action


@pytest.fixture(scope="module")
def engines():
    duck, lite = duckdb.connect(config={"threads": 1}), sqlite3.connect(":memory:")
    duck.from_arrow(ARROW).create("t")
    quoted = ", ".join('"' + name.replace('"', '""') + '"' for name in NAMES.values())
    lite.execute(f"CREATE TABLE t ({quoted})")
    cells = [[str(v) if isinstance(v, date) else v for v in row.values()] for row in ROWS]
    lite.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", cells)
    yield duck, lite
    duck.close()
    lite.close()


@settings(max_examples=150, derandomize=True, deadline=None)
@given(policy=policies())
def test_every_form_of_a_policy_gives_the_same_actions(policy, engines, tmp_path_factory):
    duck, lite = engines
    actions = policy.apply(ROWS).tolist()
    assert policy.apply(ARROW).tolist() == actions
    assert list(map(as_function(policy), ROWS)) == actions
    runs = [(duck, None), (duck, "duckdb"), (lite, "sqlite")]
    for engine, dialect in runs + [(lite, None)] * ("date" not in policy.columns.values()):
        found = engine.execute(f"SELECT {policy.to_sql(dialect)} FROM t ORDER BY rowid").fetchall()
        assert [action for (action,) in found] == list(map(in_sql, actions)), dialect
    policy.save(path := tmp_path_factory.getbasetemp() / "policy.json")
    assert rb.Policy.load(path) == policy


@settings(max_examples=120, derandomize=True, deadline=None)
@given(card=scorecards())
def test_every_form_of_a_scorecard_gives_the_same_points(card, engines, tmp_path_factory):
    (duck, lite), contexts, offered = engines, ROWS[:24], ROWS[24:48]
    points = card.points(contexts, offered).tolist()
    assert card.points(ARROW[:24], ARROW[24:48]).tolist() == points
    assert card.points(contexts, [offered] * 24).tolist() == points
    joined = [x | {f"candidate.{k}": v for k, v in c.items()} for x in contexts for c in offered]
    assert card.apply(joined).tolist() == points
    exported, best = as_function(card, "points"), as_function(card, "best")
    assert [each for context in contexts for each in exported(context, offered)] == points
    firsts = np.reshape(points, (24, 24)).argmax(axis=1)
    for context, first, applied in zip(
        contexts, firsts, card.apply(contexts, offered), strict=True
    ):
        assert offered[first] is applied is card.best(context, offered) is best(context, offered)
    runs = [(duck, None), (duck, "duckdb"), (lite, "sqlite")]
    for engine, dialect in runs + [(lite, None)] * ("date" not in card.columns.values()):
        query = f"""SELECT {card.to_sql(dialect, context="x", candidate="my offer")}
            FROM t x, t "my offer" WHERE x.rowid - (SELECT min(rowid) FROM t) < 24
            AND "my offer".rowid - (SELECT min(rowid) FROM t) BETWEEN 24 AND 47
            ORDER BY x.rowid, "my offer".rowid"""
        assert [each for (each,) in engine.execute(query).fetchall()] == points, dialect
    card.save(path := tmp_path_factory.getbasetemp() / "card.json")
    assert rb.Scorecard.load(path) == card


SHOP = """WITH context(city, budget) AS (VALUES ('Oslo', 40)),
    candidate(id, city, price) AS (VALUES (7, 'Rome', 30), (8, 'Oslo', 50), (9, 'Oslo', 40))"""
NEAR = {"column": "candidate.city", "type": "text", "=": {"column": "city"}}
CHEAP = {"column": "candidate.price", "type": "number", "<=": {"column": "budget"}}


@pytest.mark.parametrize(
    ("card", "order"),
    [
        (card_of(([NEAR], 2), ([CHEAP], 1)), [9, 8, 7]),
        (card_of(([{"column": "candidate.id", "in": [8, "x"]}], -1)), [7, 9, 8]),
        (card_of(([{"column": "candidate.city", "=": "Oslo"}], 1), **{"shared names": ["city"]}),
         [8, 9, 7]),
        (card_of(), [7, 8, 9]),
    ],
)  # fmt: skip
def test_a_scorecard_orders_a_join(card, order, engines):
    query = f"{SHOP} SELECT id FROM context, candidate ORDER BY {card.to_sql()} DESC, id"
    for engine in engines:
        assert [each for (each,) in engine.execute(query).fetchall()] == order


def test_the_largest_scorecard_runs_everywhere(engines):
    card = card_of(([CHEAP] * 200, 10**6), *[([CHEAP], 10**6)] * 499)
    query = f"{SHOP} SELECT max({card.to_sql('sqlite')}) FROM context, candidate"
    assert [engine.execute(query).fetchone() for engine in engines] == [(5 * 10**8,)] * 2
    assert as_function(card, "points")({"budget": 1}, [{"price": 1}]) == [5 * 10**8]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_dialect_reads_back_a_scorecard(dialect):
    name = NAMES["text"]
    tests = [{"column": f"candidate.{name}", "type": "text", "!=": {"column": "x"}}]
    card = card_of(([*tests, {"column": "candidate.id", "=": "'; --"}], -3))
    parsed = sqlglot.parse_one(card.to_sql(dialect, candidate="a; b"), read=dialect)
    columns = {(column.table, column.name) for column in parsed.find_all(exp.Column)}
    assert columns == {("a; b", name), ("a; b", "id"), ("", "x")}
    assert "'; --" in {literal.this for literal in parsed.find_all(exp.Literal)}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_dialect_reads_back_the_names_and_values(dialect):
    policy = one_rule({"column": NAMES["text"], "in": VALUES["text"]}, then="'; DROP \\")
    parsed = sqlglot.parse_one(policy.to_sql(dialect), read=dialect)
    assert {column.name for column in parsed.find_all(exp.Column)} == {NAMES["text"]}
    texts = {literal.this for literal in parsed.find_all(exp.Literal)}
    assert texts == {*VALUES["text"], "'; DROP \\", "no"}


def test_what_is_missing_and_what_is_unseen():
    rows = [{"x": value} for value in ("a", "unseen", None, math.nan, "", "  ", pd.NA)] + [{}]
    differs = one_rule({"column": "x", "!=": "a"})
    absent = one_rule({"column": "x", "type": "text", "is": "missing"})
    for policy, expected in [(differs, ["no"] + ["yes"] * 7), (absent, ["no"] * 2 + ["yes"] * 6)]:
        assert policy.apply(rows).tolist() == list(map(as_function(policy), rows)) == expected


def test_numbers_of_other_types_meet_a_threshold_alike():
    policy = one_rule({"column": "x", ">=": 0.7})
    rows = [{"x": np.float32(0.7)}, {"x": Decimal("0.7")}, {"x": True}]
    assert (
        policy.apply(rows).tolist() == list(map(as_function(policy), rows)) == ["no", "yes", "yes"]
    )
    assert duckdb.sql(f"SELECT {policy.to_sql()} FROM (SELECT 0.7::FLOAT x)").fetchall() == [
        ("no",)
    ]


def test_dates_of_other_types_meet_a_threshold_alike():
    policy = one_rule({"column": "d", "type": "date", ">=": "2024-03-01"})
    days = [
        date(2024, 3, 1),
        datetime(2024, 3, 1, tzinfo=UTC),
        pd.Timestamp("2024-03-02"),
        np.datetime64("2024-03-01T00:00", "ns"),
        datetime(2024, 3, 1, tzinfo=timezone(timedelta(hours=2))),
        pd.NaT,
        np.datetime64("NaT"),
    ]
    rows, expected = [{"d": day} for day in days], ["yes"] * 4 + ["no"] * 3
    assert policy.apply(rows).tolist() == list(map(as_function(policy), rows)) == expected


def test_mixed_actions_become_text_in_sql():
    sql = one_rule({"column": "x", "<": 1}, then=5, otherwise="none").to_sql()
    assert duckdb.sql(f"SELECT {sql} FROM (VALUES (0), (1)) t(x)").fetchall() == [("5",), ("none",)]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_a_frame_needs_the_policys_columns_and_no_others(frame):
    policy = one_rule({"column": "age", "<": 35})
    assert policy.apply(frame({"tags": [[1], [2]], "age": [20, 50]})).tolist() == ["yes", "no"]
    assert rb.Policy([], "a").apply(frame({"age": [20, 50]})).tolist() == ["a", "a"]
    with pytest.raises(rb.InputError, match=r"lacks a column.*'age'.*'Age'"):
        policy.apply(frame({"Age": [20]}))
    with pytest.raises(rb.InputError, match=r"'age' is of type text.*number"):
        policy.apply(frame({"age": ["20"]}))


@pytest.mark.parametrize(("needed", "given"), [(7, "7"), ("7", 7), (True, "true"), (True, 2)])
def test_a_cell_of_another_type_is_refused_and_not_taken_to_differ(needed, given):
    policy = one_rule({"column": "x", "=": needed})
    with pytest.raises(rb.InputError, match="needs type"):
        policy.best({"x": given})
    with pytest.raises(TypeError, match="needs type"):
        as_function(policy)({"x": given})


def test_an_unknown_dialect_is_refused():
    with pytest.raises(rb.InputError, match="did you mean 'snowflake'"):
        rb.Policy([], "a").to_sql("snowflak")


def test_applying_a_policy_does_not_load_the_compiler():
    uses = "rb.Policy([], 1).apply([{}]); rb.Scorecard(()).apply([{}], [{}])"
    script = f"import sys, rulebandit as rb; {uses}; print(list(sys.modules))"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "rulebandit.rules.policy" in loaded
    assert "numba" not in loaded
