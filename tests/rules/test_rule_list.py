"""From expected rewards to a short policy."""

from dataclasses import replace
from datetime import date, timedelta
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rulebandit as rb
from rulebandit.rules.literals import all_hold, at_least, equal, present, under
from rulebandit.rules.rule_list import Ban, distil
from rulebandit.tables.frames import as_table
from rulebandit.tables.schema import OTHER, Field, Schema


def distilled(table, values, seeds=(), **options):
    schema = Schema()
    rows = schema.encode_table(as_table(table), lambda fields: None)
    return distil(schema, range(values.shape[1]), rows, values, seeds, **options)


def paid_for(holds):
    return np.c_[~holds, holds].astype(float)


def bits(width, rows=3000):
    return np.random.default_rng(0).random((rows, width)) < 0.5


def words(policy):
    return [(rule.when, rule.action) for rule in policy.rules]


def shop(rows=6000):
    rng = np.random.default_rng(1)
    table = {
        "id": np.arange(rows),
        "device": rng.choice(["mobile", "tablet", "desktop", "tv", "watch"], rows),
        "age": rng.integers(18, 80, rows),
        "spend": np.where(rng.random(rows) < 0.1, np.nan, rng.integers(0, 40, rows) * 5),
        "noise": rng.normal(size=rows),
    }
    lifts = [
        np.full(rows, 0.02),
        0.3 * (np.isin(table["device"], ["mobile", "tablet"]) & (table["age"] < 35)),
        0.2 * ((table["spend"] >= 120) & (table["spend"] < 160)),
        0.1 * np.isnan(table["spend"]),
    ]
    return table, np.column_stack(lifts)


def smooth(rows=2000):
    rng = np.random.default_rng(2)
    x = rng.normal(size=(rows, 4))
    return x, np.tanh(x @ rng.normal(size=(4, 5)))


def test_a_conjunction_is_one_rule():
    i = bits(10)
    policy = distilled(i, np.where((i[:, 2] & ~i[:, 5])[:, None], [0.5, 0.9], [0.8, 0.6]))
    assert (words(policy), policy.default) == ([("i2 and not i5", 1)], 0)


def test_columns_that_matter_only_together_are_found():
    i = (np.arange(1024)[:, None] >> np.arange(10) & 1).astype(bool)
    policy = distilled(i, paid_for(i[:, 1] ^ i[:, 7]))
    assert (len(policy.rules), list(policy.columns), policy.given_up) == (2, ["i1", "i7"], 0)


@pytest.mark.parametrize("address", [3, 4])
def test_a_multiplexer_is_exact_on_new_rows(address):
    i = bits(address + 2**address, 20_000)
    addressed = i[np.arange(len(i)), address + i[:, :address] @ (1 << np.arange(address))]
    policy = distilled(i[:6000], paid_for(addressed[:6000]))
    assert policy.apply(i).tolist() == addressed.tolist()
    assert len(policy.rules) == 2**address


def test_three_true_rules_come_back_in_the_users_words_with_their_figures():
    table, values = shop()
    policy = distilled(table, values)
    assert sorted(words(policy)) == [
        ("120 <= spend < 160", 2),
        ("device in (mobile, tablet) and age < 35", 1),
        ("spend is missing", 3),
    ]
    assert policy.given_up == 0
    for index, rule in enumerate(policy.branches):
        decided = policy.fired(table) == index
        assert rule.traffic == pytest.approx(decided.mean())
        assert rule.reward == pytest.approx(values[decided, rule.action].mean())


def test_dates_missing_values_and_counts():
    rng = np.random.default_rng(3)
    days, size = rng.integers(0, 60, 2000), rng.choice([1, 2, 3, 4, 5, np.nan], 2000)
    table = {"day": [date(2024, 2, 1) + timedelta(int(d)) for d in days], "size": size}
    policy = distilled(table, paid_for((days >= 29) & ((size == 3) | np.isnan(size))))
    assert words(policy) == [("day >= 2024-03-01 and (size = 3 or missing)", 1)]


def test_the_models_own_threshold_is_used():
    x = np.random.default_rng(4).random((3000, 1))
    policy = distilled(x, paid_for(x[:, 0] >= 0.7137), [(at_least(0, 0.7137),)])
    assert policy.rules[0].when in ("i0 >= 0.7137", "i0 < 0.7137")


def test_the_unit_and_the_order_of_columns_do_not_matter():
    x, values = smooth()
    table = {name: x[:, j] for j, name in enumerate("abcd")}
    expected = words(distilled(table, values, price=0.003))
    assert len(expected) > 3
    assert words(distilled(dict(reversed(table.items())), 700 * values - 9, price=2.1)) == expected


def test_every_condition_pays_its_price():
    x, values = smooth()
    policy = distilled(x, values, price=0.004)

    def mean_value(policy):
        return values[np.arange(len(x)), policy.apply(x).astype(int)].mean()

    assert policy.given_up == pytest.approx(values.max(axis=1).mean() - mean_value(policy))
    for i, rule in enumerate(policy.rules):
        for dropped in rule.conditions:
            rules = list(policy.rules)
            rules[i] = replace(rule, conditions=tuple(c for c in rule.conditions if c != dropped))
            assert mean_value(policy) - mean_value(replace(policy, rules=rules)) > 0.0039


def test_more_rules_give_up_less():
    policies = [distilled(*smooth(), max_rules=most) for most in (0, 1, 3)]
    assert [len(policy.rules) for policy in policies] == [0, 1, 3]
    assert policies[0].given_up > policies[1].given_up > policies[2].given_up
    with pytest.raises(rb.InputError, match="max_rules"):
        distilled(*smooth(), max_rules=-1)


def test_the_few_columns_and_actions_that_matter_are_found_among_hundreds():
    rng = np.random.default_rng(5)
    x, values = rng.integers(0, 10, (3000, 300)), np.tile(rng.random(300) / 10, (3000, 1))
    values[:, 250] += (x[:, 211] >= 6) & (x[:, 17] < 5)
    assert words(distilled(x, values)) == [("i17 < 5 and i211 >= 6", 250)]


@pytest.mark.parametrize(
    ("table", "values", "default"),
    [
        ([], np.zeros((0, 2)), 0),
        ([{"x": 1}], np.array([[0, 1.0]]), 1),
        ([{"x": 1}, {"x": 2}], np.ones((2, 1)), 0),
        ([{}, {}], np.array([[0, 2.0], [1, 0]]), 1),
        ([{"x": 1}, {"x": 1}], np.array([[0, 2.0], [1, 0]]), 1),
    ],
)
def test_with_nothing_to_tell_apart_there_is_only_a_default(table, values, default):
    policy = distilled(table, values)
    assert (policy.rules, policy.default) == ([], default)


LITERALS = st.builds(
    lambda literal, negated: literal._replace(negated=negated),
    st.sampled_from(
        [under(0, 2), at_least(0, 4), present(0), equal(1, 0), equal(1, 2), at_least(2, 1)]
    ),
    st.booleans(),
)
BANS = st.builds(Ban, st.integers(1, 3), st.lists(LITERALS, max_size=2).map(tuple))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(BANS, max_size=4), st.sampled_from([None, 0, 1, 2]), st.integers(0, 99))
def test_no_context_in_a_ban_gets_its_action_though_few_were_seen(bans, max_rules, seed):
    codes = {"a": 0.0, "b": 1.0, "c": 2.0}
    schema = Schema([Field("n", "number"), Field("t", "text", codes), Field("b", "boolean")])
    cells = [*range(6), np.nan], [OTHER, 0, 1, 2, np.nan], [0, 1, np.nan]
    every, rng = np.array(list(product(*cells))), np.random.default_rng(seed)
    rows, values = rng.choice(every, 8), rng.random((8, 4)) + [0, 1, 1, 1]  # noqa: RUF005
    policy = distil(schema, range(4), rows, values, [], max_rules=max_rules, bans=bans)
    assert max_rules is None or len(policy.rules) <= max_rules
    chosen = policy.apply(schema.table(every))
    for action, term in bans:
        assert not all_hold(term, every, np.flatnonzero(chosen == action)).any()
