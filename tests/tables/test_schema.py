import copy
import pickle
from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulebandit.core.errors import InputError
from rulebandit.tables import schema as module
from rulebandit.tables.frames import as_table
from rulebandit.tables.schema import (
    COUNTERS,
    FIRST_REPEATS,
    FREE_LEVELS,
    MAX_COLUMNS,
    MAX_LEVEL_LENGTH,
    OTHER,
    Schema,
)

CELLS = {
    "city": st.sampled_from(["Oslo", "Rome", "a 'b'|c", "", " "]),
    "age": st.integers(0, 99) | st.floats(),
    "new": st.booleans(),
    "day": st.dates(),
}
CONTEXT = st.fixed_dictionaries({}, optional={n: cell | st.none() for n, cell in CELLS.items()})
ROWS = st.lists(CONTEXT, min_size=1, max_size=8)
quick = settings(max_examples=100, derandomize=True, deadline=None)


def admit(fields):
    pass


def one_by_one(schema, contexts, widen=admit):
    rows = [schema.encode(context, widen).copy() for context in contexts]
    return np.array([np.r_[row, [np.nan] * (len(schema.fields) - len(row))] for row in rows])


def knowing(context):
    schema = Schema()
    schema.encode(context, admit)
    return schema


@quick
@given(ROWS)
def test_dicts_a_frame_and_reordered_columns_are_coded_alike(rows):
    schema = Schema()
    expected = one_by_one(schema, rows)
    frame = pd.DataFrame(rows, index=range(len(rows)))
    for table in (rows, frame, frame[frame.columns[::-1]]):
        other = Schema()
        np.testing.assert_array_equal(other.encode_table(as_table(table), admit), expected)
        assert [(f, f.levels) for f in other.fields] == [(f, f.levels) for f in schema.fields]
    backwards = [dict(reversed(row.items())) for row in rows]
    np.testing.assert_array_equal(one_by_one(Schema(), backwards), expected)


@quick
@given(ROWS, ROWS)
def test_codes_never_change_and_looking_changes_nothing(first, later):
    schema = Schema()
    coded = one_by_one(schema, first)
    before = copy.deepcopy(schema.fields)
    np.testing.assert_array_equal(
        one_by_one(schema, later, None), schema.encode_table(as_table(later))
    )
    assert schema.fields == before
    one_by_one(schema, later)
    np.testing.assert_array_equal(one_by_one(schema, first)[:, : len(before)], coded)


@quick
@given(ROWS)
def test_coded_rows_give_the_table_back(rows):
    schema, table = Schema(), as_table(rows)
    back = schema.table(schema.encode_table(table, admit))
    assert back.records() == table.select(back.columns).records()


def test_an_id_column_cannot_fill_memory():
    schema = Schema()
    rows = schema.encode_table(as_table({"id": [f"u{n}" for n in range(3 * FREE_LEVELS)]}), admit)
    assert (rows[FREE_LEVELS:] == OTHER).all()
    assert schema.encode({"id": "one more"}, admit)[0] == OTHER
    assert len(schema.fields[0].codes) == FREE_LEVELS
    assert len(schema.fields[0].counts) <= COUNTERS
    assert knowing({"note": "x" * (MAX_LEVEL_LENGTH + 1)}).fields[0].codes == {}


def crowded():
    schema = Schema()
    schema.encode_table(as_table({"id": [f"u{n}" for n in range(FREE_LEVELS)]}), admit)
    return schema


@pytest.mark.parametrize("every", [1, 20, 500])
def test_a_common_text_gets_a_code_among_any_number_of_one_offs(every):
    cells = [f"v{n}" if n % every else "common" for n in range(40 * every)]
    schema = crowded()
    assert schema.encode_table(as_table({"id": cells}), admit)[-every] == FREE_LEVELS
    assert schema.fields[0].levels[FREE_LEVELS:] == ["common"]


def test_texts_that_repeat_for_a_while_leave_room_for_one_that_stays():
    schema, sessions = crowded(), [f"s{n // (2 * FIRST_REPEATS)}" for n in range(200_000)]
    schema.encode_table(as_table({"id": sessions}), admit)
    assert len(schema.fields[0].codes) == FREE_LEVELS + 2000
    assert schema.encode_table(as_table({"id": ["new"] * 40}), admit)[-1] != OTHER


@quick
@given(st.lists(st.lists(st.sampled_from([*"abcdefgh", " ", None]), max_size=30), max_size=4))
def test_a_crowded_column_codes_batches_as_single_calls_and_looking_counts_nothing(batches):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("FREE_LEVELS", "COUNTERS", "FIRST_REPEATS", "LEVELS_PER_DOUBLING"):
            patch.setattr(module, name, 2)
        single, batched, mixed = (knowing({"id": "first"}) for _ in range(3))
        for turn, cells in enumerate(filter(None, batches)):
            rows = [{"id": cell} for cell in cells]
            looked = one_by_one(mixed, rows, None)
            np.testing.assert_array_equal(looked, batched.encode_table(as_table(rows)))
            expected = one_by_one(single, rows)
            np.testing.assert_array_equal(batched.encode_table(as_table(rows), admit), expected)
            if turn % 2:
                mixed.encode_table(as_table(rows), admit)
            else:
                one_by_one(mixed, rows)
            np.testing.assert_array_equal(
                mixed.encode(rows[-1]), batched.encode_table(as_table(rows))[-1]
            )
        states = [(s.fields[0].codes, s.fields[0].counts) for s in (single, batched, mixed)]
        assert states[0] == states[1] == states[2]


REFUSED = [
    ({"age": "old"}, "changed type from number to text"),
    ({"city": 5}, "changed type from text to number"),
    ({"new": 2}, "changed type from boolean to number"),
    ({"age": date(2024, 1, 1)}, "changed type from number to date"),
    ({"age": [1]}, "holds a list"),
    ({"age": np.array([1.0])}, "holds a ndarray"),
    ({"age": np.timedelta64(5, "D")}, "holds a timedelta"),
    ({"age": 1j}, "holds a complex"),
    ({"age": 10**400}, "too large"),
    (dict.fromkeys(map(str, range(MAX_COLUMNS)), 1), "at most 10,000 columns"),
]


@pytest.mark.parametrize("extra", [{}, {"city": "Rome", "late": 1}])
@pytest.mark.parametrize(("change", "message"), REFUSED)
def test_refused_input_changes_nothing(change, message, extra):
    known = {"city": "Oslo", "age": 30, "new": True}
    schema = knowing(known)
    with pytest.raises(InputError, match=message):
        schema.encode(known | extra | change, admit)
    with pytest.raises(InputError, match=message):
        schema.encode_table(as_table([known | extra | change]), admit)
    assert schema.fields == knowing(known).fields


def test_a_learner_may_refuse_new_columns():
    def refuse(fields):
        raise InputError("too wide")

    schema = knowing({"city": "Oslo"})
    with pytest.raises(InputError, match="too wide"):
        schema.encode({"city": "Rome", "late": 1}, refuse)
    assert schema.fields == knowing({"city": "Oslo"}).fields


def test_booleans_and_bits_stand_for_each_other():
    schema = knowing({"a": True, "b": 5})
    assert schema.encode({"a": 1.0, "b": np.True_}).tolist() == [1, 1]
    assert schema.encode_table(as_table({"a": [0, None], "b": [True, False]}))[0].tolist() == [0, 1]


def test_a_copy_codes_alike_and_grows_apart():
    schema = knowing({"city": "Oslo"})
    for twin in (copy.deepcopy(schema), pickle.loads(pickle.dumps(schema))):
        assert [twin.encode({"city": city}, admit)[0] for city in ("Rome", "Oslo")] == [1, 0]
    assert schema.encode({"city": "Rome"})[0] == OTHER
