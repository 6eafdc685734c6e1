"""Candidates in any form are coded alike, and a relation says what its two cells say."""

import operator
import pickle
import uuid
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulebandit import InputError
from rulebandit.tables import schema
from rulebandit.tables.candidates import as_sets, first_highest, from_long, id_text, picked
from rulebandit.tables.frames import as_table
from rulebandit.tables.joining import SIGNS
from rulebandit.tables.pairs import KEY_SLOT, PairSchema, Relation

CELLS = {
    "kind": st.sampled_from(["a", "b", "c", "é", " "]),
    "size": st.integers(0, 3) | st.floats(0, 3),
    "new": st.booleans(),
    "day": st.dates(date(2020, 1, 1), date(2020, 1, 3)),
}
ROW = st.fixed_dictionaries({}, optional={name: st.none() | each for name, each in CELLS.items()})
SETS = st.lists(st.tuples(ROW, st.lists(ROW, min_size=1, max_size=4)), min_size=1, max_size=5)
FULL = {"kind": "z", "size": 1, "new": True, "day": date(2020, 1, 1)}


def admit(fields):
    pass


def knowing_every_column():
    pairs = PairSchema()
    pairs.encode_set(FULL, [FULL], admit)
    related = [Relation.of(name, sign, name) for name in ("size", "day") for sign in SIGNS]
    matched = [Relation.of(name, "=", name) for name in ("kind", "new")]
    return PairSchema(pairs.fields + related + matched)


@settings(deadline=None)
@given(SETS)
def test_single_sets_are_coded_as_a_batch_of_them_is(decisions):
    one, many = knowing_every_column(), knowing_every_column()
    singly = [one.joined(one.encode_set(context, offered, admit)) for context, offered in decisions]
    contexts, sets = zip(*decisions, strict=True)
    np.testing.assert_equal(np.vstack(singly), many.pairs(as_table(contexts), list(sets), admit))


@settings(deadline=None)
@given(SETS)
def test_a_relation_holds_where_its_cells_compare_so(decisions):
    pairs, tests = knowing_every_column(), {"=": operator.eq, "<=": operator.le, "<": operator.lt}
    for context, offered in decisions:
        coded = pairs.joined(pairs.encode_set(context, offered, admit))
        for slot, field in enumerate(pairs.fields):
            if isinstance(field, Relation):
                cells = [(each.get(field.attribute), context.get(field.column)) for each in offered]
                wanted = [np.nan if {None, " "} & {*c} else tests[field.sign](*c) for c in cells]
                np.testing.assert_equal(coded[:, slot], np.array(wanted, float))


@pytest.mark.parametrize("widen", [admit, None])
@pytest.mark.parametrize("form", [list, pl.DataFrame])
def test_texts_match_though_they_have_no_code(form, widen, monkeypatch):
    monkeypatch.setattr(schema, "FREE_LEVELS", 1)
    pairs = knowing_every_column()
    offered = form([{"kind": kind} for kind in ("Oslo", "Rome", "z")])
    for kind, wanted in (("Rome", [0, 1, 0]), ("z", [0, 0, 1]), ("Bern", [0, 0, 0])):
        for coded in (
            pairs.joined(pairs.encode_set({"kind": kind}, offered, widen)),
            pairs.pairs(as_table([{"kind": kind}]), offered, widen),
        ):
            assert coded[:, pairs.slots["candidate.kind = kind"]].tolist() == wanted


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table, dict])
@pytest.mark.parametrize("first", [7, 2**60 + 1])
def test_a_table_is_coded_as_its_dicts_are_and_gives_back_its_own_values(form, first):
    columns = {"id": [first, first + 1], "topic": ["tech", None], "words": [350, 900]}
    dicts, pairs = pl.DataFrame(columns).to_dicts(), PairSchema()
    wanted = pairs.joined(pairs.encode_set({"age": 30}, dicts, admit))
    np.testing.assert_equal(pairs.joined(pairs.encode_set({"age": 30}, form(columns))), wanted)
    assert wanted[0, KEY_SLOT] != wanted[1, KEY_SLOT]
    assert picked(form(columns), np.array([0])) == dicts[:1]


def test_an_id_is_text_however_it_is_typed():
    assert {id_text(each) for each in (17, 17.0, np.int32(17), Decimal(17), "17")} == {"17"}
    assert {id_text(each) for each in (None, np.nan, " ")} == {None}
    assert id_text(uuid.UUID(int=1)) == "00000000-0000-0000-0000-000000000001"


def test_a_crowded_attribute_admits_a_text_that_keeps_coming_back(monkeypatch):
    monkeypatch.setattr(schema, "FREE_LEVELS", 5)
    pairs = PairSchema()
    for step in range(30):
        pairs.encode_set({}, [{"url": f"u{step}"}, {"url": "home" if step > 9 else None}], admit)
    copied = pickle.loads(pickle.dumps(pairs))
    assert copied.fields[1].levels == ["u0", "u1", "u2", "u3", "u4", "home"]
    assert copied.candidate.fields[0].codes is copied.fields[1].codes


@given(st.lists(st.lists(st.integers(0, 3), min_size=1), min_size=1))
def test_the_first_of_the_highest_is_found_in_each_span(spans):
    values, starts = np.concatenate(spans).astype(float), np.cumsum([0, *map(len, spans)])
    assert first_highest(values, starts).tolist() == [span.index(max(span)) for span in spans]


def test_a_fault_in_one_of_many_sets_names_the_set():
    with pytest.raises(InputError, match="the id 'a' is given to 2 candidates in set 2"):
        as_sets([[{"id": "a"}], [{"id": "a"}, {}, {}, {"id": "a"}]])
    with pytest.raises(InputError, match="no candidates in set 3"):
        as_sets([[{}], [{}], []])


def test_a_long_table_is_split_by_what_varies_within_a_decision():
    table = {
        "visit": ["y", "x", "y", "x"],
        "item": [1, 1, 2, 3],
        "age": [30, 40, 30, 40],
        "city": ["Rome", "Oslo", None, None],  # on first rows only, as in a spreadsheet
        "sponsored": [None, True, True, None],
        "candidate.shop": ["a", "a", "a", "a"],
        "paid": [0, 1, 0, 0],
    }
    contexts, sets, rows = from_long(as_table(table), "visit", "item", ["paid"])
    assert contexts.records() == [{"age": 30, "city": "Rome"}, {"age": 40, "city": "Oslo"}]
    assert sets.records(1) == [
        {"id": "1", "sponsored": True, "shop": "a"},
        {"id": "3", "sponsored": None, "shop": "a"},
    ]
    assert rows.tolist() == [0, 2, 1, 3]
