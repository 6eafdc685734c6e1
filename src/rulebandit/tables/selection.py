"""Some columns of a table in memory. The others are never converted, so they may hold anything."""

from collections.abc import Iterable, Mapping
from typing import Any

from rulebandit.core.actions import as_list
from rulebandit.core.errors import unknown
from rulebandit.tables.frames import aligned, as_table
from rulebandit.tables.table import Table


def names_of(data: Any) -> list[str]:
    """The names of a table's columns."""
    return list(_keys(data) or as_table(data).columns)


def selected(data: Any, names: Iterable[str]) -> Table:
    """The columns of these names, as a `Table`."""
    if not (keys := _keys(data)):
        return as_table(data).select(names)
    for name in (names := list(names)):
        if name not in keys:
            raise unknown("column", name, keys)
    wanted = [keys[name] for name in names]
    if isinstance(data, Mapping):
        if not wanted:
            return Table({}, len(as_list("a column", next(iter(data.values())))))
        return as_table({key: aligned(data, data[key], f"table[{key!r}]") for key in wanted})
    if not wanted and hasattr(data, "shape"):
        return Table({}, data.shape[0])
    if not wanted:
        return as_table(data).select([])
    return as_table(data.select(wanted) if hasattr(type(data), "select") else data[wanted])


def _keys(data: Any) -> dict[str, Any]:
    """Each column's key by name, where the table can tell without being converted."""
    if isinstance(data, Table):
        return {}
    if hasattr(type(data), "collect_schema"):
        data = data.collect_schema()
    elif hasattr(type(data), "column_names"):
        data = data.column_names
    elif not isinstance(data, Mapping):
        data = getattr(data, "columns", ())
    return {str(key): key for key in data}
