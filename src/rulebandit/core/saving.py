"""Saving without pickle: users' classes as plain data, and files written whole or not at all."""

import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from rulebandit.core.errors import InputError

T = TypeVar("T", bound=type)
PathLike = str | os.PathLike[str]

FORMAT = 2  # of saved learners
_NONE: Mapping[str, Any] = {}
_CLASSES: dict[str, Any] = {}


def storable(cls: T) -> T:
    """Let a class, plain or NamedTuple, be saved. Its name and fields become part of the format."""
    if _CLASSES.get(cls.__name__, cls).__module__ != cls.__module__:
        # Numba, too, confuses two NamedTuples of one name.
        raise InputError(f"a stored class named {cls.__name__} exists; choose another name")
    _CLASSES[cls.__name__] = cls
    return cls


@contextmanager
def replacing(path: PathLike, private: bool = False) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` only once it is whole and on disk.

    A `private` file is readable by its owner alone, from the moment that it exists.
    """
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise InputError(f"cannot write {path}: the folder {Path(path).parent} does not exist")
    if target.is_dir():
        raise InputError(f"cannot write {path}: it is a folder; name a file")
    scratch = target.with_name(f".{secrets.token_hex(4)}.{target.name}")
    try:
        if private:
            scratch.touch(0o600, exist_ok=False)
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        if private or target.exists():
            scratch.chmod(0o600 if private else target.stat().st_mode)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def stored_class(name: str) -> Any:
    if name not in _CLASSES:
        raise InputError(f"it holds a {name}; import the module that defines it first")
    return _CLASSES[name]


def flattened(value: Any, shared: Mapping[str, Any] = _NONE) -> Any:
    """Any value of a user's learner as lists, dicts of text keys, arrays and plain values. Objects
    that are `shared` with something stored apart are only named."""
    for key in (key for key, other in shared.items() if other is value):
        return {"shared": key}
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, np.ndarray) and value.dtype.hasobject:
        raise InputError("cannot save an array of objects; use a list")
    if value is None or isinstance(value, str | int | float | np.ndarray):
        return value
    if type(value) is list:
        return [flattened(item, shared) for item in value]
    if type(value) is tuple:
        return {"tuple": flattened(list(value), shared)}
    if type(value) is dict:
        return {"keys": flattened([*value]), "values": flattened([*value.values()], shared)}
    if (name := type(value).__name__) not in _CLASSES:
        raise InputError(f"cannot save a {name}; mark its class with @storable")
    if hasattr(value, "_to_stored"):  # a learner inside a learner
        return {"class": name, "stored": value._to_stored()}
    fields = value._asdict() if hasattr(value, "_asdict") else value.__getstate__()
    return {
        "class": name,
        "fields": [[key, flattened(field, shared)] for key, field in fields.items()],
    }


def rebuilt(flat: Any, shared: Mapping[str, Any] = _NONE) -> Any:
    """The value that `flattened` was given."""
    if isinstance(flat, list):
        return [rebuilt(item, shared) for item in flat]
    if not isinstance(flat, dict):
        return flat
    if "shared" in flat:
        return shared[flat["shared"]]
    if "tuple" in flat:
        return tuple(rebuilt(flat["tuple"], shared))
    if "keys" in flat:
        return dict(zip(rebuilt(flat["keys"]), rebuilt(flat["values"], shared), strict=True))
    cls = stored_class(flat["class"])
    if hasattr(cls, "_from_stored"):
        return cls._from_stored(flat["stored"])
    fields = dict(rebuilt(flat["fields"], shared))
    if issubclass(cls, tuple):
        return cls(**fields)
    value = cls.__new__(cls)
    getattr(value, "__setstate__", vars(value).update)(fields)
    return value
