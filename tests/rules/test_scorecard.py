"""Choosing with a scorecard, and the way between a pair's literals and its conditions."""

import pickle
from datetime import date
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest

import rulebandit as rb
from rulebandit.rules.conditions import covered
from rulebandit.rules.document import parsed_condition, written_condition
from rulebandit.rules.literals import all_hold, at_least, equal, present, under
from rulebandit.rules.translation import conditions_of, described, literal_of
from rulebandit.tables.frames import as_table
from rulebandit.tables.pairs import PairSchema, Relation


def card_of(*rules):
    rules = [{"if": [test], "points": points} for test, points in rules]
    return rb.Scorecard.from_dict({"format": 1, "kind": "scorecard", "rules": rules})


CARD = card_of(
    ({"column": "candidate.price", "type": "number", "<=": {"column": "budget"}}, 3),
    ({"column": "candidate.id", "in": [17, "2.5", 2**60 + 1]}, 1),
)
OFFERS = [{"id": 16, "price": 30}, {"id": 17, "price": 50}, {"id": 18, "price": 30}]
VISITORS = [{"budget": 40}, {"budget": 50}, {}]


@pytest.mark.parametrize("frame", [list, pd.DataFrame, pl.DataFrame])
def test_it_chooses_the_first_with_the_most_points(frame):
    offers, chosen = frame(OFFERS), [OFFERS[0], OFFERS[1], OFFERS[1]]
    assert CARD.points(frame(VISITORS), offers).tolist() == [3, 1, 3, 3, 4, 3, 0, 1, 0]
    assert CARD.apply(frame(VISITORS), candidates=offers).tolist() == chosen
    assert [CARD.best(visitor, candidates=offers) for visitor in VISITORS] == chosen


def test_each_row_may_have_its_own_set(monkeypatch):
    monkeypatch.setattr("rulebandit.rules.scorecard._PIECE", 7)
    sets = [OFFERS[1:], OFFERS, [{"colour": "red"}]]
    assert CARD.points(VISITORS, sets).tolist() == [1, 3, 3, 4, 3, 0]
    assert CARD.positions(VISITORS, sets).tolist() == [1, 1, 0]
    assert CARD.apply([], OFFERS).tolist() == []


def test_an_id_is_text_however_it_is_given():
    ids = [17, 17.0, "17", np.int8(17), 2.5, 2**60 + 1, 2**60, "17.0", None]
    points, scope = [1] * 6 + [0] * 3, {}
    exec(CARD.to_python(), scope)
    offers = [{"id": each} for each in ids]
    assert scope["points"]({}, offers) == CARD.apply(offers).tolist() == points
    assert CARD.points([{}] * len(ids), [[offer] for offer in offers]).tolist() == points
    joined = {"budget": [9, 9], "price": [10, 10], "id": [17.0, 18.0]}
    assert CARD.apply(joined).tolist() == [1, 0]
    with pytest.raises(rb.InputError, match="too many digits"):
        CARD.apply(joined | {"id": [2**60, 2**60 + 1]})


@pytest.mark.parametrize(
    ("context", "candidates", "message"),
    [
        ({}, [], "no candidates"),
        ({}, [{"id": 1}, {"id": "1"}], "the id '1' is given to 2"),
        ({}, ["a17"], "a candidate is a dict"),
        ({}, [OFFERS], "one set"),
        ({}, [{"price": "30"}], "'candidate.price' is of type text"),
        ({"budget": date(2025, 1, 1)}, OFFERS, "'budget' is of type date"),
        ({"budget": [1, 2]}, OFFERS, "'budget' holds a list"),
        ({}, pl.DataFrame({"id": [1], "Price": [1]}), "lacks a column.*'Price'"),
    ],
)
def test_bad_input_gets_one_line(context, candidates, message):
    with pytest.raises(rb.InputError, match=message):
        CARD.best(context, candidates)


def test_names_need_not_be_text():
    card = card_of(({"column": "candidate.0", "type": "number", "=": {"column": "1"}}, 1))
    assert card.best({1: 5}, [{0: 4}, {0: 5}]) == {0: 5}
    assert card.best({1: 5}, [{"0": 4}, {"0": 5}]) == {"0": 5}


def test_a_set_for_each_row_means_each():
    with pytest.raises(rb.InputError, match="3 rows and 2 sets"):
        CARD.apply(VISITORS, [OFFERS, OFFERS])


def test_a_used_scorecard_can_be_pickled():
    CARD.best({}, OFFERS)
    assert pickle.loads(pickle.dumps(CARD)) == CARD


@pytest.fixture(scope="module")
def pairs():
    days = [date(2025, 1, 1), date(2025, 1, 2), None]
    cells = [*product(["a", "b", None], [1, 2, None], days, [True, False, None])]
    contexts = as_table(
        [dict(zip(["interest", "budget", "day", "vip"], c, strict=True)) for c in cells]
    )
    offers = [dict(zip(["topic", "price", "day", "gold"], c, strict=True)) for c in cells[::-1]]
    schema = PairSchema()
    schema.pairs(contexts, offers, lambda fields: None)
    related = ["topic = interest", "price = budget", "price <= budget", "day < day", "gold = vip"]
    schema = PairSchema([*schema.fields, *(Relation.of(*each.split()) for each in related)])
    return schema, schema.pairs(contexts, offers)


def test_a_literal_of_a_pair_is_stored_and_read_back(pairs):
    schema, rows = pairs
    everyone, table = np.arange(len(rows)), schema.table(rows)
    for slot, field in list(enumerate(schema.fields))[1:]:
        top = np.nanmax(rows[:, slot])
        split = [equal(slot, top), equal(slot, top, True)]
        split = split if field.kind == "text" else [at_least(slot, top), under(slot, top)]
        for literal in [*split, present(slot), present(slot, True)]:
            (condition,) = conditions_of(schema, (literal,))
            holds = all_hold((literal,), rows, everyone)
            assert np.array_equal(covered([condition], table), holds), condition
            read = literal_of(schema, parsed_condition(written_condition(condition)))
            assert np.array_equal(all_hold((read,), rows, everyone), holds), condition
            # Two relations of the same columns are missing alike, so either may stand for that.
            assert read == literal or (literal not in split and "budget" in field.name)


def test_a_relation_that_the_learner_lacks_is_refused(pairs):
    entry = {"column": "candidate.price", "type": "number", "<": {"column": "budget"}}
    with pytest.raises(rb.InputError, match="not a relation that the learner knows"):
        literal_of(pairs[0], parsed_condition(entry))


def test_a_term_of_a_pair_in_words(pairs):
    schema, slots = pairs[0], pairs[0].slots
    terms = {
        "topic = interest": [at_least(slots["candidate.topic = interest"], 1)],
        "price > budget": [under(slots["candidate.price <= budget"], 1)],
        "candidate.day < day": [at_least(slots["candidate.day < day"], 1)],
        "vip and price < 2": [under(slots["candidate.price"], 2), at_least(slots["vip"], 1)],
    }
    assert [described(schema, tuple(term)) for term in terms.values()] == list(terms)
