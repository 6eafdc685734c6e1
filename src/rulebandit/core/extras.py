"""Libraries that come with an optional extra."""

from importlib import import_module
from typing import Any

from rulebandit.core.errors import InputError


def import_extra(module: str, extra: str) -> Any:
    """Import a module, or name the command that installs what it lacks."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f'{error.name} is not installed; run pip install ".[{extra}]" in the project\'s folder'
        ) from error
