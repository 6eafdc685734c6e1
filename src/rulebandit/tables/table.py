"""A table as the package holds it: named columns, each an array of floats."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, Literal

import numpy as np

from rulebandit.core.arrays import Floats
from rulebandit.core.errors import InputError, unknown

Kind = Literal["number", "text", "boolean", "date", "blank"]

_EPOCH = datetime(1970, 1, 1)
_DAY = timedelta(days=1)


@dataclass(frozen=True, eq=False)
class Column:
    """Cells as floats: a number itself, a boolean 0 or 1, a date in days since 1970 (UTC), text as
    its index in `levels`. NaN is a missing value, and a column with nothing else may be "blank"."""

    kind: Kind
    codes: Floats
    levels: list[str] = field(default_factory=list)

    def values(self) -> list[Any]:
        """The cells as Python values."""
        return [decode(self.kind, code, self.levels) for code in self.codes.tolist()]


@dataclass(frozen=True, eq=False)
class Table:
    columns: dict[str, Column]
    height: int

    def __len__(self) -> int:
        return self.height

    def __getitem__(self, name: str) -> Column:
        if name not in self.columns:
            raise unknown("column", name, self.columns)
        return self.columns[name]

    def select(self, names: Iterable[str]) -> "Table":
        return Table({name: self[name] for name in names}, self.height)

    def take(self, rows: Any) -> "Table":
        """The rows picked by a slice, indices or flags."""
        columns = {name: replace(c, codes=c.codes[rows]) for name, c in self.columns.items()}
        return Table(columns, len(np.broadcast_to(0, self.height)[rows]))

    def records(self) -> list[dict[str, Any]]:
        cells = {name: column.values() for name, column in self.columns.items()}
        return [{name: cells[name][i] for name in cells} for i in range(self.height)]


def classify(name: str, value: Any) -> tuple[Kind, Any]:
    """A cell's kind, with its code, or for text the text itself."""
    if isinstance(value, str):
        return ("text", str.__str__(value)) if value.strip(" ") else ("blank", math.nan)
    if isinstance(value, bool | np.bool_):
        return "boolean", float(value)
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return "blank", math.nan
    if isinstance(value, float | int | Real | Decimal) and not isinstance(value, np.timedelta64):
        try:
            return ("number", float(value)) if value == value else ("blank", math.nan)
        except OverflowError:
            raise InputError(f"column {name!r} holds a number too large to use") from None
    if isinstance(value, np.datetime64):
        return classify(name, value.astype("datetime64[us]").item())
    if isinstance(value, datetime):
        try:
            moment = value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
        except OverflowError:
            raise InputError(f"column {name!r} holds {value}, out of range in UTC") from None
        return "date", (moment - _EPOCH) / _DAY
    if isinstance(value, date):
        return "date", float((value - _EPOCH.date()).days)
    raise InputError(
        f"column {name!r} holds a {type(value).__name__}; give text, a number, a boolean or a date"
    )


def decode(kind: Kind, code: float, levels: list[str]) -> Any:
    """The Python value behind a code."""
    if math.isnan(code):
        return None
    if kind == "text":
        return levels[int(code)]
    if kind == "date":
        moment = _EPOCH + code * _DAY
        return moment.date() if code.is_integer() else moment
    if kind == "boolean":
        return bool(code)
    return int(code) if code.is_integer() and abs(code) < 2**53 else code


def column_of(name: str, cells: Iterable[Any]) -> Column:
    """A column from Python values."""
    kind: Kind = "blank"
    levels: dict[str, int] = {}
    codes = []
    for row, cell in enumerate(cells, 1):
        found, code = classify(name, cell)
        if {kind, found} == {"boolean", "number"}:
            kind = "number"
        elif kind == "blank":
            kind = found
        elif found not in (kind, "blank"):
            raise InputError(
                f"column {name!r} changes from {kind} to {found} in row {row}: {cell!r}"
            )
        codes.append(levels.setdefault(code, len(levels)) if found == "text" else code)
    return Column(kind, np.array(codes, np.float64), list(levels))


def as_context(context: Any) -> Mapping[str, Any]:
    """One situation as a mapping. The items of a plain sequence are named i0, i1 and so on."""
    # A named tuple may have a column named "shape".
    shape = context.shape if hasattr(context, "__array__") and hasattr(context, "shape") else (0,)
    if len(shape) != 1:
        cure = "; for a table, use act_many, learn_many or the like" if shape else ""
        raise InputError(f"a context is one row, not a {type(context).__name__} {shape}{cure}")
    if isinstance(context, list | tuple | np.ndarray) and not hasattr(context, "_asdict"):
        return {f"i{j}": value for j, value in enumerate(context)}
    if hasattr(context, "_asdict"):
        context = context._asdict()
    if not hasattr(context, "items"):
        raise InputError(f"a context is a dict of values, not a {type(context).__name__}")
    return {str(name): value for name, value in context.items()}
