from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulebandit.core.errors import InputError
from rulebandit.tables.frames import as_table
from rulebandit.tables.table import column_of

MOMENTS = st.datetimes(datetime(1900, 1, 1), datetime(2200, 1, 1))
CELLS = [
    st.text("ab é", max_size=2),
    st.floats(),
    st.integers(-(2**62), 2**62),
    st.booleans(),
    st.decimals(-1000, 1000, places=2),
    MOMENTS.map(datetime.date),
    MOMENTS,
    MOMENTS.map(lambda moment: moment.replace(tzinfo=timezone(timedelta(hours=9)))),
]
HOLDERS = {
    "dict": lambda cells: {"x": cells},
    "dicts": lambda cells: [{"x": cell} for cell in cells],
    "objects": lambda cells: pd.DataFrame({"x": pd.Series(cells, dtype=object)}),
    "pandas": lambda cells: pd.DataFrame({"x": cells}, index=range(len(cells), 0, -1)),
    "categorical": lambda cells: pd.DataFrame(
        {"x": pd.Series(cells, dtype=object)}, dtype="category"
    ),
    "pandas on arrow": lambda cells: pa.table({"x": cells}).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda cells: pl.DataFrame({"x": cells}),
    "lazy": lambda cells: pl.LazyFrame({"x": cells}),
    "series": lambda cells: {"x": pl.Series(cells)},
    "arrow": lambda cells: pa.table({"x": cells}),
    "record batch": lambda cells: pa.record_batch({"x": cells}),
    "dictionary": lambda cells: pa.table({"x": pa.array(cells).dictionary_encode()}),
}


@pytest.mark.parametrize("holder", HOLDERS)
@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.one_of(st.lists(cell | st.none(), min_size=1, max_size=5) for cell in CELLS))
def test_every_holder_codes_cells_as_a_context_would(holder, cells):
    column, expected = as_table(HOLDERS[holder](cells))["x"], column_of("x", cells)
    np.testing.assert_array_equal(column.codes, expected.codes)
    assert column.levels == expected.levels
    assert column.kind == expected.kind or np.isnan(column.codes).all()


@pytest.mark.parametrize(
    ("series", "values"),
    [
        (pd.Series([1, None], dtype="Int8"), [1, None]),
        (pd.Series([True, None], dtype="boolean"), [True, None]),
        (pd.Series(["a", None], dtype="string[python]"), ["a", None]),
        (pd.Series(["a", np.nan, pd.NA, pd.NaT], dtype=object), ["a", None, None, None]),
        (pd.Series([0, 2.5], dtype="Sparse[float]"), [0, 2.5]),
        (pl.Series(["b", None], dtype=pl.Enum(["a", "b"])), ["b", None]),
        (np.array(["1970-02", "NaT"], "datetime64[M]"), [date(1970, 2, 1), None]),
        (np.ma.array([1, 2], mask=[0, 1]), [1, None]),
        (np.array(["a", ""]), ["a", None]),
        ([True, 1, 2], [1, 1, 2]),
        ([Decimal("NaN"), Decimal("0.1")], [None, 0.1]),
        ([datetime(2024, 1, 1, 6, 0, 0, 250_000, UTC)], [datetime(2024, 1, 1, 6, 0, 0, 250_000)]),
    ],
)
def test_particular_types(series, values):
    assert as_table({"x": series})["x"].values() == values


def test_arrays_name_their_columns_as_sequences_do():
    assert (
        as_table(np.array([[1, 2]])).records()
        == as_table([(1, 2)]).records()
        == [{"i0": 1, "i1": 2}]
    )
    assert as_table(np.array([(1, "a")], [("n", int), ("t", "U1")])).records() == [
        {"n": 1, "t": "a"}
    ]
    assert len(as_table(np.empty((3, 0)))) == 3


def test_a_table_does_not_follow_later_changes_to_an_array():
    cells = np.ones((2, 1))
    table = as_table(cells)
    cells[0] = 5
    assert table["i0"].values() == [1, 1]


def test_a_hundred_thousand_categories():
    ids = [f"u{n}" for n in range(100_000)]
    assert as_table(pl.DataFrame({"x": ids + ids[::-1]}))["x"].values() == ids + ids[::-1]


def test_take_and_select():
    table = as_table({"a": [1, 2, 3], "b": ["x", "y", None]})
    assert table.take([2, 1]).select(["b"]).records() == [{"b": None}, {"b": "y"}]
    assert len(table.take(slice(1, None))) == len(table.take(np.array([True, False, True]))) == 2


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame({"x": ["a"] * 200 + [1]}), "from text to number in row 201"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "two columns"),
        ({1: [1], "1": [2]}, "two columns"),
        ({"a": [1], "b": [1, 2]}, "differ in length"),
        ({"a": 1}, "must be a list"),
        ({"a": [[1]]}, "holds a list"),
        ({"a": [10**400]}, "too large"),
        ({"a": np.array([1], "timedelta64[ns]")}, "holds a timedelta"),
        (np.zeros(3), "rows and columns"),
        ("log.csv", "not the name 'log.csv'"),
        (pd.Series([1]), "not a Series"),
        ([1, 2], "a context is a dict"),
    ],
)
def test_refusals(data, message):
    with pytest.raises(InputError, match=message):
        as_table(data)
