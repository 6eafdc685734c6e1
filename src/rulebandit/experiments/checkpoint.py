"""The finished runs of a sweep, one line of JSON each, so that it can continue after a break."""

import hashlib
import json
import pickle
from contextlib import suppress
from pathlib import Path
from types import FunctionType, SimpleNamespace
from typing import Any

from rulebandit import __version__
from rulebandit.core.errors import InputError
from rulebandit.core.saving import PathLike

_HEADER = b'{"rulebandit-sweep": 1}\n'


class Checkpoint:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.runs: dict[str, Any] = {}
        with self.path.open("ab+") as file:
            file.seek(0)
            header = file.read(len(_HEADER))
            if header not in (_HEADER, b""):
                raise InputError(f"{path} is not a checkpoint of this version; name another file")
            for line in file:
                with suppress(ValueError, TypeError):  # a damaged line; its run is done again
                    self.runs.update(json.loads(line))
            file.write(b"\n" if header else _HEADER)

    def add(self, key: str, values: dict[str, Any]) -> None:
        line = json.dumps({key: values}, default=lambda array: array.tolist())
        with self.path.open("a", encoding="utf-8") as file:
            print(line, file=file)


def fingerprint(*settings: object) -> str:
    """A digest of values, the same in every process. Functions and classes count by name."""

    class Digester(pickle.Pickler):
        def persistent_id(self, value: object) -> str | None:
            return value.__qualname__ if isinstance(value, FunctionType | type) else None

    digest = hashlib.sha256()
    digester = Digester(SimpleNamespace(write=digest.update), protocol=4)
    digester.fast = True  # no back references, which depend on what objects happen to be shared
    try:
        digester.dump((__version__, settings))
    except (TypeError, ValueError, RecursionError, pickle.PicklingError) as error:
        raise InputError(
            f"a checkpoint needs settings that pickle, with no cycles: {error}"
        ) from error
    return digest.hexdigest()[:24]
