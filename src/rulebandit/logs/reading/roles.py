"""Which column of a log plays which part."""

from collections.abc import Iterable
from dataclasses import dataclass

from rulebandit.core.errors import InputError
from rulebandit.tables.files.names import context_columns, match_column


@dataclass(frozen=True)
class Roles:
    """Column names as a user typed them or, once `matched`, as the log spells them."""

    context: list[str]
    action: str
    reward: str
    propensity: str | None = None
    group: str | None = None
    allowed: str | None = None  # found by its name, never typed
    clock: str | None = None  # likewise: a date outside the context, which may be the decision's

    @property
    def names(self) -> list[str]:
        named = [*self.context, self.action, self.reward, self.propensity, self.group]
        named += [self.allowed, self.clock]
        return [name for name in dict.fromkeys(named) if name is not None]

    def matched(self, names: list[str]) -> "Roles":
        """
        >>> typed = Roles(["age,u_*,!u_id"], "offer", "sale")
        >>> typed.matched(["Age", "u_1", "u_2", "u_id", "offer", "sale"]).context
        ['Age', 'u_1', 'u_2']
        """
        parts: dict[str, str] = {}
        for part in "action", "reward", "propensity", "group":
            name = getattr(self, part)
            if name is None and part in ("propensity", "group"):
                continue
            if not isinstance(name, str):
                raise InputError(f"{part} must name a column, and not be a {type(name).__name__}")
            try:
                earlier = parts.setdefault(match_column(name, names), part)
            except InputError as error:
                raise InputError(f"--{part}: {error}") from None
            if earlier != part:
                raise InputError(f"column {name!r} cannot be both the {earlier} and the {part}")
        found = {part: name for name, part in parts.items()}
        return Roles(context_columns(names, self.context, parts), **found)


def as_names(context: str | Iterable[str] | None) -> list[str]:
    return (
        [context] if isinstance(context, str) else [] if context is None else [*map(str, context)]
    )
