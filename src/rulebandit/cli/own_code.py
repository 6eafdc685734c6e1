"""Learners and worlds from the user's own Python files, named as FILE.py:NAME."""

import re
import runpy
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from rulebandit.core.errors import InputError, unknown

OWN = re.compile(r"(.+?\.py):(\w+)")


def defined(path: str, name: str) -> Any:
    names = _run(Path(path).resolve())
    if name not in names:
        raise unknown(f"name in {path}:", name, (n for n in names if not n.startswith("_")))
    return names[name]


@cache
def _run(path: Path) -> dict[str, Any]:
    """Once for each file: Numba would confuse two copies of a state's class."""
    return runpy.run_path(str(path))


@contextmanager
def faults_located(words: Iterable[str]) -> Iterator[None]:
    """If any of the words names a file of the user's, turn an error into one line that says
    where in that file it was."""
    owns = filter(None, (OWN.match(word.strip()) for word in words))
    paths = {str(Path(own[1]).resolve()): own[1] for own in owns}
    try:
        yield
    except Exception as error:
        if not paths or isinstance(error, InputError):
            raise
        # The text, unlike the frames, also covers syntax errors, Numba and worker processes.
        text = "".join(traceback.format_exception(error))
        places = re.findall(r'File "(.+)", line (\d+)', text)
        lines = [f"{paths[path]}, line {line}" for path, line in places if path in paths]
        where = lines[-1] if lines else f"using {' and '.join(paths.values())}"
        what = str(error).partition("\n")[0]
        raise InputError(
            f"{where}: {type(error).__name__}: {what}; --traceback shows all"
        ) from error
