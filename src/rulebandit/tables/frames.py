"""Whatever table a user has in memory, as a `Table`."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from types import NoneType
from typing import Any

import numpy as np

from rulebandit.core.actions import as_list
from rulebandit.core.arrays import Array, Floats
from rulebandit.core.errors import InputError
from rulebandit.tables.table import Column, Table, as_context, column_of


def as_table(data: Any) -> Table:
    """Take a pandas, Polars or Arrow table, a 2-D array, a list of dicts or a dict of lists."""
    if isinstance(data, Table):
        return data
    if isinstance(data, np.ndarray):
        if data.ndim == 1 and data.dtype.names:
            return _joined(((name, data[name]) for name in data.dtype.names), len(data))
        if data.ndim != 2:
            raise InputError(f"a table needs rows and columns, not an array of shape {data.shape}")
        cells = np.asarray(data) if isinstance(data, np.matrix) else data
        return _joined(((f"i{j}", column) for j, column in enumerate(cells.T)), len(data))
    if isinstance(data, list | tuple):
        rows = [as_context(row) for row in data]
        names = dict.fromkeys(name for row in rows for name in row)
        return _joined(((name, [row.get(name) for row in rows]) for name in names), len(rows))
    if isinstance(data, Mapping):
        return _joined((name, aligned(data, data[name], f"table[{name!r}]")) for name in data)
    frame = _as_frame(data)
    return _joined(((series.name, series) for series in frame.iter_columns()), len(frame))


def cells_of(data: Any, name: str) -> list[Any]:
    """One column of a frame, a dict of lists or a record array, with the values that it holds."""
    return as_list(
        name, (data if isinstance(data, Mapping | np.ndarray) else _as_frame(data))[name]
    )


def records_of(frame: Any) -> list[dict[str, Any]]:
    return list(_as_frame(frame).rows(named=True))


def row_reader(data: Any) -> Callable[[int], dict[str, Any]]:
    """Gives a row of any table but a list, with the values that it holds there."""
    if isinstance(data, Mapping):
        columns = {name: as_list(name, aligned(data, data[name], name)) for name in data}
        return lambda row: {name: cells[row] for name, cells in columns.items()}
    if isinstance(data, Table | np.ndarray):
        table = as_table(data)
        return lambda row: table.take([row]).records()[0]
    frame = _as_frame(data)
    return lambda row: records_of(frame[row : row + 1])[0]


def aligned(table: Any, cells: Any, what: str) -> Any:
    """What is given beside a table, a cell or a row for each of its rows, in the table's order.

    Where both have a pandas index, the labels decide. Labels that cannot be paired are refused,
    unless one side merely counts from 0, as a new Series does; all else is paired by position.
    A dict's index is that of its first Series.
    """
    if not _is_indexed(cells):
        return cells
    parts = table.values() if isinstance(table, Mapping) else [table]
    if (first := next(filter(_is_indexed, parts), None)) is None:
        return cells
    ours, theirs = first.index, cells.index
    if len(ours) != len(theirs) or ours.equals(theirs):
        return cells
    if ours.is_unique and theirs.is_unique and (places := theirs.get_indexer(ours)).min() >= 0:
        if _counts_from_zero(ours) or _counts_from_zero(theirs):
            raise InputError(
                f"the table's index and that of {what} are in different orders, and one may have "
                f"been reset; reindex {what} like the table to pair them by label, or pass "
                f"{what}.to_numpy() to pair them by position"
            )
        return cells.iloc[places]
    if _counts_from_zero(ours) or _counts_from_zero(theirs):
        return cells
    raise InputError(
        f"the index of {what} does not match the table's; give both the same index, "
        f"or pass {what}.to_numpy() to pair them by position"
    )


def _is_indexed(data: Any) -> bool:
    return hasattr(type(data), "iloc")


def _counts_from_zero(index: Any) -> bool:
    return bool(index.dtype.kind == "i" and np.array_equal(index, np.arange(len(index))))


def _as_frame(data: Any) -> Any:
    import narwhals as nw

    if isinstance(data, str | os.PathLike):
        raise InputError(f"expected a data frame or an array, not the name {str(data)!r}")
    try:
        frame = nw.from_native(data)
    except TypeError:
        if hasattr(data, "to_pydict"):  # an Arrow record batch
            return nw.from_arrow(data, backend="pyarrow")
        raise InputError(
            f"expected a data frame or an array, not a {type(data).__name__}"
        ) from None
    except nw.exceptions.DuplicateError:
        raise InputError("the table has two columns of one name; rename one") from None
    return frame.collect() if isinstance(frame, nw.LazyFrame) else frame


def _joined(named: Iterable[tuple[Any, Any]], height: int | None = None) -> Table:
    columns: dict[str, Column] = {}
    for name, cells in named:
        if str(name) in columns:
            raise InputError(f"the table has two columns named {str(name)!r}; rename one")
        columns[str(name)] = _column(str(name), cells)
    heights = {len(column.codes) for column in columns.values()}
    if len(heights) > 1:
        raise InputError(f"the columns differ in length: {sorted(heights)}")
    return Table(columns, max(heights, default=height or 0))


def _column(name: str, cells: Any) -> Column:
    if isinstance(cells, np.ndarray) and cells.ndim == 1 and cells.dtype.kind in "biufM":
        return _from_array(cells)
    if not isinstance(cells, list | tuple | np.ndarray):
        import narwhals as nw

        series = nw.from_native(cells, allow_series=True, pass_through=True)
        if isinstance(series, nw.Series):
            with suppress(InputError):  # the cells themselves will name the row at fault
                if column := _from_series(name, series):
                    return column
            cells = series.to_list()
    if isinstance(cells, np.ndarray) and cells.dtype.kind == "m":
        cells = list(cells)  # or else durations would become bare counts of nanoseconds
    return _from_list(name, as_list(f"column {name!r}", cells))


def _from_array(cells: Array) -> Column:
    if cells.dtype.kind == "M":
        days = cells.astype("datetime64[us]").view("timedelta64[us]") / np.timedelta64(1, "D")
        return Column("date", np.ma.filled(days, np.nan))
    codes = np.ma.filled(cells.astype(np.float64), np.nan)
    return Column("boolean" if cells.dtype.kind == "b" else "number", codes)


def _from_series(name: str, series: Any) -> Column | None:
    """A column of a type that its own library can convert, or else None."""
    import narwhals as nw

    dtype = series.dtype
    if series.null_count() == len(series):
        return Column("blank", np.full(len(series), np.nan))
    if dtype == nw.Decimal:  # Arrow's direct cast is not the nearest float
        return Column("number", _floats(series.cast(nw.String)))
    if dtype in (nw.Int64, nw.UInt64):  # Arrow's cast refuses to round
        codes = np.array(series.fill_null(0).to_numpy(), np.float64)
        codes[np.asarray(series.is_null().to_numpy(), np.bool_)] = np.nan
        return Column("number", codes)
    if dtype.is_numeric() or dtype == nw.Boolean:
        return Column("boolean" if dtype == nw.Boolean else "number", _floats(series))
    if dtype in (nw.Datetime, nw.Date):
        moments = series.cast(nw.Datetime("us")) if dtype == nw.Date else series
        return Column("date", _floats(moments.dt.timestamp("us")) / 86_400e6)
    # pandas calls a column of objects a string column if its first cells are strings.
    if dtype in (nw.String, nw.Categorical, nw.Enum) and str(_native_type(series)) != "object":
        distinct = series.drop_nulls().unique(maintain_order=True).to_list()
        coded = column_of(name, distinct)
        cells = series.replace_strict(
            distinct, coded.codes.tolist(), default=None, return_dtype=nw.Float64
        )
        return Column(coded.kind, _floats(cells), coded.levels)
    return None


def _from_list(name: str, cells: list[Any]) -> Column:
    types = set(map(type, cells)) - {NoneType}
    with suppress(ValueError, TypeError, OverflowError):  # `column_of` names the row at fault
        if types and types <= {int, float}:
            codes = np.array(cells, np.float64)
            return Column("blank" if np.isnan(codes).all() else "number", codes)
        if len(types) == 1 or not types & {bool, np.bool_}:  # as keys, True and 1 are the same
            distinct = dict.fromkeys(cells)
            coded = column_of(name, distinct)
            code_of = dict(zip(distinct, coded.codes.tolist(), strict=True))
            codes = np.fromiter(map(code_of.__getitem__, cells), np.float64, len(cells))
            return Column(coded.kind, codes, coded.levels)
    return column_of(name, cells)


def _native_type(series: Any) -> Any:
    return getattr(series.to_native(), "dtype", None)


def _floats(series: Any) -> Floats:
    import narwhals as nw

    return np.asarray(series.cast(nw.Float64).to_numpy(), np.float64)
