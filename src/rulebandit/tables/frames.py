"""Whatever table a user has in memory, as a `Table`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rulebandit.core.actions import as_list
from rulebandit.core.arrays import Array
from rulebandit.core.errors import InputError
from rulebandit.tables.table import Column, Table, as_context, column_of


def as_table(data: Any) -> Table:
    """Take a pandas, Polars or Arrow table, a 2-D array, a list of dicts or a dict of lists."""
    if isinstance(data, Table):
        return data
    if isinstance(data, np.ndarray):
        if data.ndim != 2:
            raise InputError(f"a table needs rows and columns, not an array of shape {data.shape}")
        return Table({f"i{j}": _from_array(f"i{j}", a) for j, a in enumerate(data.T)}, len(data))
    if isinstance(data, list | tuple):
        rows = [as_context(row) for row in data]
        names = dict.fromkeys(name for row in rows for name in row)
        return Table({n: column_of(n, (row.get(n) for row in rows)) for n in names}, len(rows))
    if isinstance(data, Mapping):
        columns = {str(name): _from_array(str(name), cells) for name, cells in data.items()}
        heights = {len(column.codes) for column in columns.values()}
        if len(heights) > 1:
            raise InputError(f"the columns differ in length: {sorted(heights)}")
        return Table(columns, max(heights, default=0))
    return _from_frame(data)


def _from_array(name: str, cells: Any) -> Column:
    if isinstance(cells, np.ndarray) and cells.ndim == 1 and cells.dtype.kind in "biuf":
        return Column("boolean" if cells.dtype.kind == "b" else "number", cells.astype(np.float64))
    if isinstance(cells, np.ndarray) and cells.dtype.kind == "M":
        return Column("date", (cells - np.datetime64(0, "D")) / np.timedelta64(1, "D"))
    return column_of(name, as_list(f"column {name!r}", cells))


def _from_frame(data: Any) -> Table:
    import narwhals as nw

    try:
        frame = nw.from_native(data)
    except TypeError:
        raise InputError(
            f"expected a data frame or an array, not a {type(data).__name__}"
        ) from None
    except nw.exceptions.DuplicateError:
        raise InputError("the table has two columns of one name; rename one") from None
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    columns = {str(s.name): _from_series(str(s.name), s) for s in frame.iter_columns()}
    return Table(columns, len(frame))


def _from_series(name: str, series: Any) -> Column:
    import narwhals as nw

    if series.dtype.is_numeric() or series.dtype == nw.Boolean:
        return Column("boolean" if series.dtype == nw.Boolean else "number", _floats(series))
    if series.dtype == nw.Datetime:
        return Column("date", _floats(series.dt.timestamp("us")) / 86_400e6)
    if series.dtype in (nw.String, nw.Categorical, nw.Enum) and series.null_count() < len(series):
        # Code each distinct value once. pandas may call a column of mixed objects a string column.
        distinct = series.drop_nulls().unique(maintain_order=True).to_list()
        coded = column_of(name, distinct)
        cells = series.replace_strict(
            distinct, coded.codes.tolist(), default=None, return_dtype=nw.Float64
        )
        return Column(coded.kind, _floats(cells), coded.levels)
    return column_of(name, series.to_list())


def _floats(series: Any) -> Array:
    import narwhals as nw

    return np.asarray(series.cast(nw.Float64).to_numpy(), np.float64)
