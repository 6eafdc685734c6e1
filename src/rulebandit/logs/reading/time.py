"""Which columns say when a row was decided, as against a date in its subject's life.

The cells cannot tell the two apart, so this is a heuristic on a column's name and on whether the
rows follow it.
"""

import re

import numpy as np

from rulebandit.core.arrays import Floats
from rulebandit.logs import tuning
from rulebandit.tables.table import Column, Table

_MOMENTS = {"date", "datetime", "dt", "timestamp", "ts"}  # time, even if given as a number
_WORDS = _MOMENTS | {
    *("time", "day", "week", "month", "quarter", "year", "period", "at", "on", "utc"),
    *("assigned", "assignment", "decided", "decision", "event", "exposed", "exposure"),
    *("logged", "send", "sent", "served", "shown"),
}
_LIFE_EVENTS = re.compile(r"birth|born|dob|expir|first|hire|join|last|regist|renew|sign|since")


def named_as_time(name: str) -> bool:
    """
    >>> [named_as_time(name) for name in ("sentAt", "Event date", "birth_date", "time_on_page")]
    [True, True, False, False]
    """
    return bool(words := _words(name)) and words <= _WORDS


def named_as_life_event(name: str) -> bool:
    return bool(_LIFE_EVENTS.search(name.casefold()))


def time_columns(table: Table) -> list[str]:
    """The columns that hold the decision's time, the finest first."""
    found = [name for name, column in table.columns.items() if _is_time(name, column)]
    return sorted(found, key=lambda name: -len(np.unique(table[name].codes)))


def _is_time(name: str, column: Column) -> bool:
    if column.kind == "date":
        likely = named_as_time(name) or (not named_as_life_event(name) and _in_order(column.codes))
    else:
        named = column.kind == "number" and named_as_time(name)
        likely = named and (bool(_words(name) & _MOMENTS) or _in_order(column.codes))
    return likely and bool(np.isnan(column.codes).mean() <= tuning.TIME_BLANKS)


def _in_order(codes: Floats) -> bool:
    """Do the values run one way, but for fresh starts or for jitter?"""
    values = codes[np.isfinite(codes)]
    steps = np.sign(np.diff(values))
    if not steps.any():
        return False
    one_way = max(np.sum(steps > 0), np.sum(steps < 0)) / np.count_nonzero(steps)
    trend = np.corrcoef(np.sort(values).searchsorted(values), np.arange(len(values)))[0, 1]
    return bool(max(one_way, abs(trend)) >= tuning.TIME_ORDER)


def _words(name: str) -> set[str]:
    return {word.casefold() for word in re.findall(r"[A-Z]+(?![a-z])|[^\W_][^\W_A-Z]*", name)}
