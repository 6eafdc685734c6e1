"""pandas Series are paired with a table's rows by their index, or refused."""

import numpy as np
import pandas as pd
import pytest

import rulebandit as rb
from rulebandit.tables.frames import aligned, as_table

TABLE = pd.DataFrame({"x": [1, 2, 3]}, index=[7, 3, 5])


@pytest.mark.parametrize(
    ("table", "cells"),
    [
        (TABLE, pd.Series([2, 3, 1], [3, 5, 7])),
        (TABLE, pd.Series([1, 2, 3], [7, 3, 5])),
        (TABLE, pd.Series([1, 2, 3])),
        (TABLE, [1, 2, 3]),
        (TABLE.set_axis([*"aab"]), pd.Series([1, 2, 3], [*"aab"])),
        (TABLE.to_numpy(), pd.Series([1, 2, 3], [3, 5, 7])),
        ({"y": [0, 0, 0], "x": TABLE["x"]}, pd.Series([2, 3, 1], [3, 5, 7])),
    ],
)
def test_labels_decide_where_both_have_them(table, cells):
    assert list(aligned(table, cells, "rewards")) == [1, 2, 3]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ([7, 3, 5], [7, 3, 6]),
        ([7, 7, 5], [7, 5, 7]),
        ([0, 1, 2], [2, 0, 1]),
        ([2, 0, 1], [0, 1, 2]),
    ],
)
def test_labels_that_leave_a_doubt_are_refused(ours, theirs):
    table, cells = TABLE.set_axis(ours), pd.Series([1, 2, 3], theirs)
    with pytest.raises(rb.InputError, match=r"rewards\.to_numpy\(\)"):
        aligned(table, cells, "rewards")
    with pytest.raises(rb.InputError, match=r"table\['y'\]\.to_numpy\(\)"):
        as_table({"x": table["x"], "y": cells})


def test_a_dict_of_series_has_the_order_of_the_first_whichever_are_read():
    table = {"id": TABLE["x"], "x": TABLE["x"].sort_index()}
    assert as_table(table).records() == [{"id": n, "x": n} for n in (1, 2, 3)]
    rule = {"if": [{"column": "x", "=": 1}], "then": "one"}
    policy = rb.Policy.from_dict({"format": 1, "rules": [rule], "else": "more"})
    assert policy.apply(table).tolist() == ["one", "more", "more"]


def log():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.random(300) < 0.5}, index=1000 + rng.permutation(300))
    rows["action"], rows["weight"] = rng.integers(0, 2, 300), 1 + rng.random(300)
    return rows.assign(reward=1.0 * (rows["action"] == rows["x"]))


@pytest.mark.parametrize("call", ["learn_many", "study"])
def test_an_agent_learns_the_same_from_series_in_any_order(call):
    rows, expected = log(), []
    for other in (rows, rows.sort_index()):
        agent = rb.RuleBandit([0, 1], seed=0)
        extra = {"allowed": pd.get_dummies(other["action"])}
        extra |= {"weights": other["weight"]} if call == "study" else {}
        getattr(agent, call)(rows[["x"]], other["action"], other["reward"], **extra)
        expected.append(agent.expected(rows[["x"]]))
    np.testing.assert_array_equal(*expected)
    assert agent.best_many([{"x": False}, {"x": True}]).tolist() == [0, 1]


def test_valiant_fits_labels_in_any_order():
    rows, learner = log(), rb.Valiant([0, 1], seed=0)
    learner.fit(rows[["x"]], rows["x"].astype(int).sort_index())
    assert learner.best_many([{"x": False}, {"x": True}]).tolist() == [0, 1]
