"""Reading a table with a row for each candidate."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rulebandit as rb
from rulebandit.logs.reading.opening import opened
from rulebandit.logs.reading.roles import Roles

TABLE = pl.DataFrame(
    {
        "request": ["r1", "r1", "r2", "r2", "r2", "r3"],
        "age": [30, 30, 41, 41, 41, None],
        "item": [7, 8, 7, 8, 9, 9],
        "price": [5, 6, 5, None, 2, 2],
        "shown": [False, True, True, False, False, True],
        "p": [None, 0.5, 0.25, None, None, 1],
        "click": [None, 1, 0, None, None, 1],
    }
)
DECISIONS = [
    (30, 1, 0.5, "8", [("7", 5), ("8", 6)]),
    (41, 0, 0.25, "7", [("7", 5), ("8", None), ("9", 2)]),
    (None, 1, 1, "9", [("9", 2)]),
]
SHOWN = pl.col("shown")


def roles(context=(), **changes):
    typed = {"action": "item", "reward": "click", "propensity": "p"}
    return Roles([*context], **typed | {"decision": "request", "chosen": "shown"} | changes)


def read(table, **changes):
    with opened(table, roles(**changes)) as (origin, _, (sets, chosen)):
        return [
            (row["age"], row["click"], row["p"], own[k][0], sorted(own))
            for i, (row, k) in enumerate(zip(origin.table.records(), chosen, strict=True))
            for own in [[(each["id"], each["price"]) for each in sets.records(i)]]
        ]


def changed(row, **cells):
    here = pl.int_range(pl.len()) == row
    return TABLE.with_columns(
        **{n: pl.when(here).then(pl.lit(cell)).otherwise(n) for n, cell in cells.items()}
    )


@pytest.mark.parametrize(
    "form",
    [
        SHOWN,
        SHOWN.cast(int),
        SHOWN.replace_strict({True: "Yes", False: "no"}),
        pl.when(SHOWN).then(1).alias("shown"),
        pl.col("p", "click").max().over("request"),
        pl.col("p", "click").fill_null(0.125),
    ],
    ids=str,
)
def test_the_forms_that_a_table_takes(form, tmp_path):
    TABLE.with_columns(form).write_csv(path := tmp_path / "log.csv")
    assert read(TABLE.with_columns(form)) == read(path) == DECISIONS


def test_without_a_flag_the_only_reward_or_propensity_marks_the_choice():
    assert read(TABLE.drop("shown"), chosen=None) == DECISIONS
    repeated = TABLE.drop("shown").with_columns(pl.max("click").over("request"))
    assert read(repeated, chosen=None) == DECISIONS


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.permutations(range(len(TABLE))))
def test_rows_may_stand_in_any_order(order):
    assert sorted(read(TABLE[order]), key=str) == sorted(DECISIONS, key=str)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_long_numbers_stay_apart_as_ids(tmp_path, suffix):
    table = TABLE.with_columns(request=pl.col("request").str.tail(1).cast(int) + 2**60)
    getattr(table, f"write_{suffix}")(path := tmp_path / f"log.{suffix}")
    assert read(path) == read(table) == DECISIONS


@pytest.mark.parametrize(
    ("table", "changes", "message"),
    [
        (changed(2, shown=False), {}, "row 3 .*no row of request 'r2' is chosen"),
        (changed(4, shown=True), {}, r"request 'r2' has 2 chosen rows \(row 3 .*row 5"),
        (changed(4, item=7), {}, "the id '7' is given to 2 .* starts at row 3"),
        (changed(3, request=None), {}, "row 4 .*every candidate needs its decision"),
        (changed(5, p=0.5), {}, "row 6 .*only candidate cannot have the probability 0.5"),
        (TABLE.with_columns(shown="price"), {}, "row 1 .*true/false, 1/0 or yes/no, not 5"),
        (TABLE.with_columns(pl.col("click").shift(-1)), {}, "row 5 .*put it on the chosen row"),
        (
            TABLE.sort("request", ~SHOWN).with_columns(dwell=pl.when(SHOWN).then("price")),
            {},
            "'dwell' is filled in only on chosen rows",
        ),
        (TABLE.filter(SHOWN), {}, "does not show what else was on offer"),
        (TABLE.drop("shown").fill_null(1), {"chosen": None}, "--chosen; .*rulebandit run"),
        (TABLE.drop("item", "price"), {"action": "action"}, "nothing tells the candidates"),
        (TABLE, {"decision": None}, "give --decision"),
        (TABLE, {"ignore": ["prize"]}, "--ignore: .*price"),
        (TABLE.clear(), {}, "no rows"),
    ],
)
def test_refusals_name_the_cause(table, changes, message):
    with pytest.raises(rb.InputError, match=message):
        read(table, **changes)


@pytest.mark.parametrize(
    ("typed", "context", "attributes", "unvouched"),
    [
        ({}, "age city", "item price size", "age city price size"),
        ({"ignore": ["s*e,city"]}, "age", "item price", "age price"),
        ({"ignore": ["item"], "context": ["!size"]}, "age city", "price", "age city price"),
        ({"context": ["age"]}, "age", "item price size", "price size"),
        ({"context": ["age,size"]}, "age", "item size", ""),
        ({"context": ["*,!price"], "group": "city"}, "age", "item size", ""),
    ],
)
def test_which_columns_are_used(typed, context, attributes, unvouched):
    table = TABLE.with_columns(city=pl.lit("Oslo"), size=np.arange(6))
    with opened(table, roles(**typed)) as (_, found, offers):
        assert [found.context, found.attributes, found.unvouched] == [
            names.split() for names in (context, attributes, unvouched)
        ]
        assert len(offers.sets.table.columns) == len(found.attributes)


def test_context_that_is_taken_for_an_attribute_is_pointed_out(paper, caplog):
    log, first = paper.log(50), pl.col("request").is_first_distinct()
    stray = pl.col("age") + (pl.int_range(pl.len()) == 1)
    columns = {"stray": stray, "once": pl.when(first).then("age"), "rare": pl.col("words") > 990}
    with opened(log.with_columns(**columns), roles(action="article")) as found:
        assert found.roles.context == ["interest", "age", "once"]
    places = [message.split(":")[0] for message in caplog.messages]
    assert places == ["row 2 (index 1), column 'stray'"]


def test_a_long_table_is_not_taken_for_a_decision_to_a_row(paper):
    log = paper.log(50)
    named = {"action": "article", "reward": "click", "missing_reward": 0}
    for context in None, "age":
        with pytest.raises(rb.InputError, match="add --decision request --chosen shown;"):
            rb.learn_from_log(log.fill_null(0), context, **named)
    with pytest.raises(rb.InputError, match=r"add --decision request; if .* --ignore request"):
        rb.learn_from_log(log.drop("shown"), "age", **named)
    assert rb.learn_from_log(log, "age", ignore="request", **named).health.rows == len(log)


def test_columns_with_such_names_alone_do_not_make_a_table_long(shop):
    log = shop.log(300).with_columns(session=pl.int_range(300) // 3, selected="bought")
    assert shop.learn(log.with_columns(pl.col("bought").replace(0, None)), missing_reward=0).actions
