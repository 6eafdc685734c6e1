"""Refuses an attribute that changes type, without letting early requests fix its type for good.

An attribute's *lead* is by how many learned decisions its type is ahead of any other. A set of
another type is refused if the lead is at least `SETTLED`. But refusals are votes too: once they
outnumber the sets that fit by that lead, such sets pass as misfits, and the census changes the
type. This is our own heuristic.
"""

from collections import Counter
from collections.abc import Container, Mapping, Sequence

from rulebandit.core.errors import InputError
from rulebandit.live.sets import Misfit
from rulebandit.tables.candidates import PREFIX

SETTLED = 30  # fewer refuses a change sooner, and also the good requests that follow a few trials


class TypeGuard:
    def __init__(self) -> None:
        self._refusals: Counter[str] = Counter()

    def check(
        self, fitting: Container[str], misfits: Sequence[Misfit], leads: Mapping[str, float]
    ) -> None:
        """Hear of one set, given its attributes that fit and those that do not."""
        if self._refusals:
            self._refusals -= Counter(name for name in self._refusals if name in fitting)
        refused = [
            each
            for each in misfits
            if leads.get(PREFIX + each.name, 0) >= max(SETTLED, self._refusals[each.name] + 1)
        ]
        if refused:
            self._refusals.update(each.name for each in refused)
            name, known, given, _ = refused[0]
            raise InputError(
                f"the attribute {name!r} changed type from {known} to {given}; "
                "keep its type, or give it another name"
            )
