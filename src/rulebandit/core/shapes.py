"""Shapes that stand beside a NamedTuple's fields, and are checked when it is read from a file.

Compiled code checks no index, so every stored array must be proved sound before it is used.

>>> from rulebandit.core.arrays import Floats, Ints
>>> class Edges(NamedTuple):
...     weights: Annotated[Floats, Shape("edges")]
...     ends: Annotated[Ints, Shape("edges, 2", below="nodes")]
>>> unpacked(Edges, {"weights": np.ones(1), "ends": np.array([[0, 3]])}, "graph", {"nodes": 3})
Traceback (most recent call last):
rulebandit.core.errors.InputError: graph.ends holds 3, outside the range from 0 to 2
"""

import functools
from typing import Annotated, Any, NamedTuple, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from rulebandit.core.arrays import Array
from rulebandit.core.errors import InputError

T = TypeVar("T")
Sizes = dict[str, int]

_LARGEST_COUNT = 2**53


class Shape(NamedTuple):
    """`axes` and `below` are sums of numbers and names. A name takes its size where it first
    stands. Whole numbers lie from `low`, or 0, to under `below`; others are finite by default."""

    axes: str = ""
    below: str | None = None
    low: float | None = None
    finite: bool = True


Positive = Annotated[float, Shape(low=5e-324)]
NonNegative = Annotated[float, Shape(low=0)]


def packed(value: Any) -> Any:
    """A NamedTuple as a dict, and so on inside it. An optional part that is empty is left out."""
    if hasattr(value, "_asdict"):
        optional = _optional_parts(type(value))
        fields = value._asdict().items()
        return {name: packed(f) for name, f in fields if name not in optional or len(f[0])}
    return [packed(item) for item in value] if isinstance(value, tuple) else value


def unpacked(kind: type[T], stored: Any, name: str, sizes: Sizes) -> T:
    """The value of a type that `packed` gave, once it is checked. Adds new names to `sizes`."""
    return _unpacked(kind, stored, name, sizes)  # type: ignore[no-any-return]


def checked(stored: Any, dtype: Any, shape: Shape, name: str, sizes: Sizes) -> Array:
    """An array, if it has this type and shape, and its values are in range."""
    axes = shape.axes.split(", ") if shape.axes else []
    for axis, size in zip(axes, (*np.shape(stored), *[0] * len(axes)), strict=False):
        _bind(axis, size, sizes)
    _check_layout(stored, np.dtype(dtype), tuple(_size(axis, sizes) for axis in axes), name)
    if stored.dtype.kind == "i":
        high = _size(shape.below, sizes) - 1 if shape.below else _LARGEST_COUNT
        check_range(stored, shape.low or 0, high, name)
    elif shape.low is not None:
        check_range(stored, shape.low, np.inf, name)
    if stored.dtype.kind == "f" and shape.finite and not np.isfinite(stored).all():
        raise InputError(f"{name} holds a number that is not finite")
    return np.asarray(np.require(stored, requirements=["C", "A", "W"]))


def copy_checked(stored: Any, target: Array, name: str) -> None:
    """Fill an array from a stored one of its own type and shape."""
    _check_layout(stored, target.dtype, target.shape, name)
    target[...] = stored


def check_range(values: Array, low: float, high: float, name: str) -> None:
    for value in values[~((low <= values) & (values <= high))][:1].tolist():
        raise InputError(f"{name} holds {value}, outside the range from {low:g} to {high:g}")


def _check_layout(stored: Any, dtype: Any, shape: tuple[int, ...], name: str) -> None:
    if not isinstance(stored, np.ndarray) or stored.dtype != dtype:
        raise InputError(f"{name} is not an array of {dtype}")
    if stored.shape != shape:
        raise InputError(f"{name} has the shape {stored.shape}, where {shape} is needed")


def _unpacked(kind: Any, stored: Any, name: str, sizes: Sizes) -> Any:
    kind, shape = get_args(kind) if get_origin(kind) is Annotated else (kind, Shape())
    if kind in (bool, int, float):
        if type(stored) is not kind:
            raise InputError(f"{name} is not of type {kind.__name__}")
        return checked(np.array(stored), kind, shape, name, sizes).item()
    if get_origin(kind) is tuple:
        items = enumerate(zip(get_args(kind), stored, strict=True))
        return tuple(_unpacked(each, item, f"{name}.{i}", sizes) for i, (each, item) in items)
    if hasattr(kind, "_fields"):
        fields, stored = _fields(kind).items(), {**_optional_parts(kind), **stored}
        return kind(*(_unpacked(each, stored[f], f"{name}.{f}", sizes) for f, each in fields))
    scalar = get_args(kind)[-1]  # of an `NDArray`, which some releases of NumPy wrap in `dtype`
    return checked(stored, (get_args(scalar) or [scalar])[0], shape, name, sizes)


@functools.cache
def _fields(kind: type) -> dict[str, Any]:
    return get_type_hints(kind, include_extras=True)


def _optional_parts(kind: Any) -> dict[str, Any]:
    """The fields whose default is a NamedTuple of empty arrays, with that default packed."""
    defaults = kind._field_defaults.items()
    return {name: part._asdict() for name, part in defaults if hasattr(part, "_asdict")}


def _bind(axis: str, size: int, sizes: Sizes) -> None:
    first, _, rest = axis.partition(" + ")
    if not first.isdigit():
        sizes.setdefault(first, max(size - _size(rest or "0", sizes), 0))


def _size(axis: str, sizes: Sizes) -> int:
    return sum(int(part) if part.isdigit() else sizes[part] for part in axis.split(" + "))
