"""Saving without pickle: an .npz file of arrays, with one JSON document that ties them together."""

import json
import os
import secrets
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from rulebandit.core.arrays import Array
from rulebandit.core.errors import InputError

T = TypeVar("T", bound=type)
PathLike = str | os.PathLike[str]

FORMAT = 1
_CLASSES: dict[str, Any] = {}


def storable(cls: T) -> T:
    """Let a class, plain or NamedTuple, be saved. Its name and fields become part of the format."""
    if _CLASSES.get(cls.__name__, cls).__module__ != cls.__module__:
        # Numba, too, confuses two NamedTuples of one name.
        raise InputError(f"a stored class named {cls.__name__} exists; choose another name")
    _CLASSES[cls.__name__] = cls
    return cls


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` only once it is whole and on disk."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise InputError(f"cannot write {path}: the folder {Path(path).parent} does not exist")
    if target.is_dir():
        raise InputError(f"cannot write {path}: it is a folder; name a file")
    scratch = target.with_name(f".{secrets.token_hex(4)}.{target.name}")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            scratch.chmod(target.stat().st_mode)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write(path: PathLike, value: object) -> None:
    arrays: dict[str, Any] = {}
    document = json.dumps({"rulebandit": FORMAT, "value": _flatten(value, arrays)})
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, document=np.frombuffer(document.encode(), np.uint8), **arrays)


def read(path: PathLike) -> Any:
    with open(path, "rb") as file:
        try:
            arrays = np.lib.npyio.NpzFile(file, allow_pickle=False)
            document = json.loads(arrays["document"].tobytes())
            if document["rulebandit"] > FORMAT:
                raise InputError(f"it has format {document['rulebandit']}; upgrade rulebandit")
            return _rebuild(document["value"], arrays)
        except InputError as error:
            raise InputError(f"cannot load {path}: {error}") from None
        except _DAMAGE as error:
            raise InputError(f"{path} is damaged, or is not a saved learner") from error


_DAMAGE = (
    zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, LookupError, TypeError,
    AttributeError, RuntimeError,
)  # fmt: skip


def _flatten(value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray):
        if value.dtype.hasobject:
            raise InputError("cannot save an array of objects; use a list")
        arrays[name := f"array{len(arrays)}"] = value
        return {"array": name}
    if type(value) is list:
        return [_flatten(item, arrays) for item in value]
    if type(value) is tuple:
        return {"tuple": _flatten(list(value), arrays)}
    if type(value) is dict:
        return {"keys": _flatten([*value], arrays), "values": _flatten([*value.values()], arrays)}
    if type(value).__name__ not in _CLASSES:
        raise InputError(f"cannot save a {type(value).__name__}; mark its class with @storable")
    fields = value._asdict() if hasattr(value, "_asdict") else value.__getstate__()
    flat = {name: _flatten(field, arrays) for name, field in fields.items()}
    return {"class": type(value).__name__, "fields": flat}


def _rebuild(flat: Any, arrays: Any) -> Any:
    if isinstance(flat, list):
        return [_rebuild(item, arrays) for item in flat]
    if not isinstance(flat, dict):
        return flat
    if "array" in flat:
        return arrays[flat["array"]]
    if "tuple" in flat:
        return tuple(_rebuild(flat["tuple"], arrays))
    if "keys" in flat:
        return dict(zip(*_rebuild([flat["keys"], flat["values"]], arrays), strict=True))
    if flat["class"] not in _CLASSES:
        raise InputError(f"it holds a {flat['class']}; import the module that defines it first")
    cls = _CLASSES[flat["class"]]
    fields = {name: _rebuild(field, arrays) for name, field in flat["fields"].items()}
    if issubclass(cls, tuple):
        return cls(**fields)
    value = cls.__new__(cls)
    getattr(value, "__setstate__", vars(value).update)(fields)
    return value
