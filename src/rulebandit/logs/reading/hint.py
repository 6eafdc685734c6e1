"""Notices a long table that was given without `--decision`. This is a heuristic on names."""

import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from rulebandit.core.errors import InputError
from rulebandit.logs import tuning
from rulebandit.logs.reading.roles import Roles
from rulebandit.tables.files import as_numbers
from rulebandit.tables.files.names import match_column
from rulebandit.tables.table import Table

_FLAG = re.compile("chosen|choice|selected|picked|shown|served|taken|displayed", re.I)
_DECISION = re.compile("decision|request|impression|query|qid|slate|auction|session|event", re.I)
_NUMBERED = re.compile("id$|case|round|step|trial|visit|set$", re.I)


def refuse_if_long(
    typed: Roles, names: list[str], read: Callable[[list[str]], Table], sparse: bool = False
) -> None:
    """For a table that is about to be read as a decision to a row. It is long if a column with a
    likely name parts it into sets that each have one flagged row or, where the rewards are
    `sparse`, one reward. A column that the user gave another part is not suspected."""
    free = typed.free(names)
    marks = [match_column(typed.reward, names)] if sparse else [*filter(_FLAG.search, free)]
    keys = [n for n in free if _DECISION.search(n) or (not sparse and _NUMBERED.search(n))]
    if not marks or not keys:
        return
    try:
        table = read([*dict.fromkeys(keys + marks)])
    except InputError:
        return
    for mark in marks:
        flags = ~np.isnan(table[mark].codes)
        if not sparse:
            flags &= False
            with suppress(InputError):
                flags = as_numbers(mark, table[mark], str) == 1
        for key in keys:
            counts = np.bincount(np.unique(table[key].codes, return_inverse=True)[1], flags)
            parted = tuning.MIN_GROUPS <= len(counts) <= len(table) / tuning.LONG_ROWS
            if parted and np.mean(counts == 1) >= tuning.LONG_SHARE:
                options = f"--decision {key}" + f" --chosen {mark}" * (not sparse)
                raise InputError(
                    f"each value of column {key!r} has several rows, and just one with {mark!r}. "
                    f"If they are the candidates of one decision, add {options}; if each is a "
                    f"decision of its own, add --ignore {key}"
                )
