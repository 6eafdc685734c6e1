"""Which column of a log plays which part."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from rulebandit.core.errors import InputError
from rulebandit.tables.files.names import find_column, match_column, named_columns

_PARTS = "action", "reward", "propensity", "group", "decision", "chosen"


@dataclass(frozen=True)
class Roles:
    """Column names as a user typed them or, once `matched`, as the log spells them."""

    context: list[str]
    action: str | None  # among candidates, their id, which they need not have
    reward: str
    propensity: str | None = None
    group: str | None = None
    decision: str | None = None  # in a long table, which has a row for each candidate
    chosen: str | None = None
    ignore: list[str] = field(default_factory=list)
    # These are found, never typed.
    allowed: str | None = None
    clock: str | None = None  # a date outside the context, which may be the decision's
    attributes: list[str] | None = None  # of the candidates; None where actions are named
    unvouched: list[str] = field(default_factory=list)  # nobody said that they were known before

    @property
    def names(self) -> list[str]:
        named = [*self.context, *(getattr(self, part) for part in _PARTS), self.allowed, self.clock]
        return [name for name in dict.fromkeys(named) if name is not None]

    @property
    def among_candidates(self) -> bool:
        return self.attributes is not None

    @property
    def unit(self) -> str:
        """What a user calls one decision."""
        return "decision" if self.among_candidates else "row"

    def free(self, names: list[str]) -> list[str]:
        """The columns that have been given no part but context, and are not ignored."""
        given = [getattr(self, part) for part in _PARTS]
        taken = {find_column(name, names) for name in given if isinstance(name, str)}
        with suppress(InputError):  # `matched` words it
            taken |= named_columns(names, self.ignore, {})[0]
        return [name for name in names if name not in taken]

    def matched(self, names: list[str]) -> "Roles":
        """Afterwards, `ignore` also holds what the context took away.

        >>> typed = Roles(["age,u_*,!u_id"], "offer", "sale")
        >>> typed.matched(["Age", "u_1", "u_2", "u_id", "offer", "sale"]).context
        ['Age', 'u_1', 'u_2']
        """
        parts: dict[str, str] = {}
        for part in _PARTS:
            name = getattr(self, part)
            if name is None and part != "reward" and (part != "action" or self.decision):
                continue
            if not isinstance(name, str):
                raise InputError(f"{part} must name a column, and not be a {type(name).__name__}")
            with _option(part):
                earlier = parts.setdefault(match_column(name, names), part)
            if earlier != part:
                raise InputError(f"column {name!r} cannot be both the {earlier} and the {part}")
        wanted, unwanted = named_columns(names, self.context, parts)
        with _option("ignore"):
            unwanted |= named_columns(names, self.ignore, {})[0]
        if (wanted or (self.context and not self.decision)) and not wanted - unwanted:
            raise InputError("the context names no column; name those known before the action")
        found: dict[str, Any] = {part: name for name, part in parts.items()}
        context = [name for name in names if name in wanted and name not in unwanted]
        return replace(self, context=context, ignore=[n for n in names if n in unwanted], **found)


def as_names(context: str | Iterable[str] | None) -> list[str]:
    return (
        [context] if isinstance(context, str) else [] if context is None else [*map(str, context)]
    )


@contextmanager
def _option(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"--{name}: {error}") from None
