"""Coded terms as conditions, and a disjunction of them as a policy."""

import itertools
import math

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from rulebandit.rules import literals
from rulebandit.rules.formula import policy_of
from rulebandit.rules.literals import at_least, equal, present, under
from rulebandit.rules.translation import described
from rulebandit.tables.schema import OTHER, Field, Schema

SCHEMA = Schema(
    [
        Field("a", "boolean"),
        Field("b", "boolean"),
        Field("age", "number"),
        Field("city", "text", {"Oslo": 0.0, "Lima": 1.0, "Pune": 2.0}),
        Field("day", "date"),
    ]
)
CELLS = [[0, 1], [0, 1], [0, 1, 1.5, 2, 3, 4], [OTHER, 0, 1, 2], [0]]
ROWS = np.array(list(itertools.product(*([*cells, math.nan] for cells in CELLS))))
SPANS = st.one_of(
    st.builds(equal, st.integers(0, 1), st.sampled_from([0.0, 1.0]), st.booleans()),
    st.builds(equal, st.integers(2, 3), st.sampled_from([0.0, 1.0, 2.0]), st.booleans()),
    st.builds(present, st.integers(0, 3), st.booleans()),
    st.builds(under, st.just(2), st.sampled_from([1.0, 2.0, 3.0])),
    st.builds(at_least, st.just(2), st.sampled_from([1.0, 2.0, 3.0])),
)


def any_holds(terms):
    holds = np.zeros(len(ROWS), bool)
    for term in terms:
        holds |= np.all(
            [np.ones(len(ROWS)), *(literals.holds(c, ROWS[:, c.slot]) for c in term)], 0
        )
    return holds


def words(*terms):
    return [rule.when for rule in policy_of(SCHEMA, terms, 1, 0).rules]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.lists(SPANS, min_size=1, max_size=4).map(tuple), max_size=6))
def test_the_policy_decides_as_the_terms_do(terms):
    policy = policy_of(SCHEMA, terms, True, False)
    assert policy.apply(SCHEMA.table(ROWS)).tolist() == any_holds(terms).tolist()
    assert type(policy).from_dict(policy.to_dict()) == policy


def test_spans_on_one_column_merge():
    term = at_least(2, 18), under(2, 60), under(2, 35), equal(3, 0, True), equal(3, 1, True)
    assert described(SCHEMA, term) == "18 <= age < 35 and city not in (Lima, Oslo)"
    assert described(SCHEMA, (under(4, 19_783), equal(0, 1, True))) == "not a and day < 2024-03-01"


def test_needless_conditions_and_terms_go():
    a, b, not_a, not_b = equal(0, 1), equal(1, 1), equal(0, 1, True), equal(1, 1, True)
    young = under(2, 30)
    assert words((a, b), (a, not_b), (a, young), (b, not_b)) == ["a"]
    assert words((a, b), (not_a, young), (b, young)) == ["a and b", "not a and age < 30"]
    assert words((a, equal(3, 0)), (a, equal(3, 2))) == ["a and city in (Oslo, Pune)"]
    assert policy_of(SCHEMA, [(a,), (not_a,)], 1, 0).branches[0].action == 1
