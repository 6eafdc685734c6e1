import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rulebandit as rb
from rulebandit.core.actions import MAX_ACTIONS, MAX_BITS, Bits, Decisions, Named
from rulebandit.core.errors import InputError

quick = settings(max_examples=100, derandomize=True, deadline=None)


@quick
@given(st.lists(st.text() | st.integers() | st.floats(allow_nan=False), min_size=1, unique=True))
def test_names_and_indices_agree(names):
    actions = Named(names)
    assert actions.indices(names).tolist() == list(range(len(names)))
    assert repr(actions.names(np.arange(len(names))).tolist()) == repr(names)


@quick
@given(st.lists(st.integers(0, 1), min_size=1, max_size=MAX_BITS).map(tuple))
def test_bits_and_indices_agree(action):
    actions = Bits(len(action))
    assert actions.names(actions.indices([action])).tolist() == [action]
    assert action in actions
    assert (2, *action[1:]) not in actions


@pytest.mark.parametrize("holder", [tuple, iter, np.array, pd.Series, pl.Series, pa.array])
def test_any_kind_of_list(holder):
    actions = Named(holder([10, 20]))
    assert [type(action) for action in actions] == [int, int]
    assert actions.indices(holder([20, 20, 10])).tolist() == [1, 1, 0]
    assert actions.mask(holder([20])).tolist() == [False, True]


@pytest.mark.parametrize("holder", [set, frozenset])
def test_a_set_has_a_fixed_order(holder):
    assert list(Named(holder("hgfedcba"))) == list("abcdefgh")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Named([]), "number of actions"),
        (lambda: Named(range(MAX_ACTIONS + 1)), "number of actions"),
        (lambda: Named("ab"), "must be a list"),
        (lambda: Named(3), "must be a list"),
        (lambda: Named(np.array(3)), "must be a list"),
        (lambda: Named(["a", "a"]), "listed twice"),
        (lambda: Named([None]), "text or a number"),
        (lambda: Named([np.nan]), "text or a number"),
        (lambda: Named(["coupon"]).index("cupon"), "did you mean 'coupon'"),
        (lambda: Named(["a"]).index(["a"]), "unknown action"),
        (lambda: Named(["a"]).mask([]), "allow at least one"),
        (lambda: Named(["a"]).mask("a"), "must be a list"),
        (lambda: Bits(0), "width"),
        (lambda: Bits(2).index((1,)), "give 2 zeros and ones"),
        (lambda: Bits(2).index(np.eye(2)), "give 2 zeros and ones"),
        (lambda: Bits(40).mask([]), "at most 10,000"),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()


@pytest.mark.parametrize("actions", [Named(["1", 1, 2.5, False]), Bits(3)])
def test_saved_actions_are_the_same(tmp_path, actions):
    rb.TableLookup(actions).save(tmp_path / "a")
    loaded = rb.load(tmp_path / "a").actions
    assert loaded == actions
    assert loaded.index(actions[1]) == 1


def test_decisions_index_and_slice():
    decisions = Decisions(np.array(["a", "b"], object), np.array([0.5, 0.25]))
    assert list(decisions) == [("a", 0.5), ("b", 0.25)]
    assert decisions[1:].actions.tolist() == ["b"]
