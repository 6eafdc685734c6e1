"""The actions that each row could have had, as `rulebandit export` lists them."""

import json
import re
from contextlib import suppress

import numpy as np

from rulebandit.core.actions import Named
from rulebandit.core.arrays import Flags, Ints
from rulebandit.rules.conditions import shown
from rulebandit.tables.table import Column

COLUMN = "allowed"
UNRESTRICTED = -1


def set_numbers(column: Column) -> Ints:
    """Each row's line in `ruled_out`."""
    if column.kind != "text":
        return np.full(len(column.codes), UNRESTRICTED)
    return np.nan_to_num(column.codes, nan=UNRESTRICTED).astype(np.int64)


def ruled_out(sets: list[str], actions: Named) -> Flags:
    """For each set and then for `UNRESTRICTED`, the actions that it leaves out. Text that lists
    none of the actions restricts nothing: a column may have this name by chance."""
    indices = {shown(action): index for index, action in enumerate(actions)}
    excluded = np.zeros((len(sets) + 1, len(actions)), np.bool_)
    for line, text in enumerate(sets):
        if listed := [indices[name] for name in _names(text) if name in indices]:
            excluded[line] = True
            excluded[line, listed] = False
    return excluded


def _names(text: str) -> list[str]:
    """The items of a list in JSON, or as people write one: `a, b`, `a|b` or `['a', 'b']`."""
    with suppress(ValueError, RecursionError):
        if text.startswith("["):
            return [*map(shown, json.loads(text))]
    items = re.split("[,;|]", text.strip("[](){}"))
    return [shown(name) for name in (text, *(item.strip(" '\"") for item in items))]
