"""A saved learner's file: an .npz of arrays, with one JSON document that ties them together.

In the document, {"array": NAME} stands for an array. Each top-level part has a checksum over its
JSON and its arrays, so that an edit is refused and not half obeyed.
"""

import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np

from rulebandit.core.arrays import Array
from rulebandit.core.errors import InputError
from rulebandit.core.saving import FORMAT, PathLike, replacing

_DAMAGE = (
    zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, LookupError, TypeError,
    AttributeError, RuntimeError, ArithmeticError, MemoryError,
)  # fmt: skip


def write(path: PathLike, parts: Mapping[str, Any]) -> None:
    """The file holds users' rows, so only its owner may read it."""
    arrays: dict[str, Any] = {}
    document = {name: _named(part, name, arrays) for name, part in parts.items()}
    checksums = {name: _checksum(part, arrays) for name, part in document.items()}
    text = json.dumps({"rulebandit": FORMAT, **document, "checksums": checksums})
    with replacing(path, private=True) as scratch, scratch.open("wb") as file:
        np.savez(file, document=np.frombuffer(text.encode(), np.uint8), **arrays)


@contextmanager
def reading(path: PathLike) -> Iterator[tuple[int, Any]]:
    """Yield a file's format and its parts. Any fault in them, met here or in the block, becomes
    one line that names the file."""
    with open(path, "rb") as file:
        try:
            yield _read(np.lib.npyio.NpzFile(file, allow_pickle=False))
        except InputError as error:
            raise InputError(f"cannot load {path}: {error}") from None
        except _DAMAGE as error:
            raise InputError(f"{path} is damaged, or is not a saved learner") from error


def _read(file: Any) -> tuple[int, Any]:
    document = json.loads(file["document"].tobytes())
    if (version := document.pop("rulebandit")) > FORMAT:
        raise InputError(f"it has format {version}; upgrade rulebandit")
    checksums = None if version == 1 else document.pop("checksums")
    arrays = {name: file[name] for name in _array_names(document)}
    for name, part in document.items():
        if checksums is not None and _checksum(part, arrays) != checksums[name]:
            raise InputError(f"its {name} was edited or damaged after it was saved; restore a copy")
    return version, _resolved(document, arrays)


def _named(value: Any, path: str, arrays: dict[str, Array]) -> Any:
    """A value as JSON can hold it, with each array put aside under its path."""
    if isinstance(value, np.ndarray):
        arrays[path] = value
        return {"array": path}
    if isinstance(value, dict):
        return {key: _named(item, f"{path}.{key}", arrays) for key, item in value.items()}
    if isinstance(value, list):
        return [_named(item, f"{path}.{i}", arrays) for i, item in enumerate(value)]
    if value is None or isinstance(value, str | int | float):
        return value
    return int(value) if isinstance(value, Integral) else float(value)


def _resolved(value: Any, arrays: dict[str, Array]) -> Any:
    if _is_array(value):
        return arrays[value["array"]]
    if isinstance(value, dict):
        return {key: _resolved(item, arrays) for key, item in value.items()}
    return [_resolved(item, arrays) for item in value] if isinstance(value, list) else value


def _array_names(value: Any) -> Iterator[str]:
    if _is_array(value):
        yield value["array"]
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            if isinstance(item, dict | list):
                yield from _array_names(item)


def _is_array(value: Any) -> bool:
    return isinstance(value, dict) and len(value) == 1 and isinstance(value.get("array"), str)


def _checksum(part: dict[str, Any], arrays: dict[str, Array]) -> int:
    """A part's version is left out, since it only says whether the part is of use."""
    content = {key: value for key, value in part.items() if key != "version"}
    checksum = zlib.crc32(json.dumps(content, sort_keys=True).encode())
    for name in sorted(_array_names(content)):
        checksum = zlib.crc32(f"{arrays[name].dtype.str}{arrays[name].shape}".encode(), checksum)
        checksum = zlib.crc32(arrays[name].tobytes(), checksum)
    return checksum
