"""Column names, which people type with any case and spacing."""

import re
import unicodedata
from collections.abc import Collection
from fnmatch import fnmatchcase

from rulebandit.core.errors import InputError, unknown


def match_column(name: str, names: Collection[str]) -> str:
    """The one of `names` that a user means by `name`.

    >>> match_column("zip_code", ["Age", "Zip Code"])
    'Zip Code'
    """
    found = find_column(name, names)
    if found is None:
        raise unknown("column", name, names)
    return found


def find_column(name: str, names: Collection[str]) -> str | None:
    if name in names:
        return name
    matches = [known for known in names if _folded(known) == _folded(name)]
    if len(matches) > 1:
        raise InputError(f"{name!r} could be column {matches[0]!r} or {matches[1]!r}; say which")
    return matches[0] if matches else None


def context_columns(names: list[str], typed: list[str], parts: dict[str, str]) -> list[str]:
    """The columns that `named_columns` adds and does not take away, in the table's order."""
    wanted, unwanted = named_columns(names, typed, parts)
    if typed and not wanted - unwanted:
        raise InputError("the context names no column; name those known before the action")
    return [name for name in names if name in wanted and name not in unwanted]


def named_columns(
    names: list[str], typed: list[str], parts: dict[str, str]
) -> tuple[set[str], set[str]]:
    """The columns that names and patterns add, and those that they take away after a "!". Commas
    part them. `parts` gives the columns that play another part, such as the reward."""
    wanted, unwanted = set(), set()
    for text in typed:
        for item in [text] if text in names else filter(None, map(str.strip, text.split(","))):
            if item.startswith("!") and item not in names:
                unwanted.update(_matching(item[1:], names))
            elif (name := find_column(item, names)) is None:
                wanted.update(set(_matching(item, names)) - set(parts))
            elif parts.get(name, "group") == "group":
                wanted.add(name)
            else:
                raise InputError(f"column {name!r} is the {parts[name]}, so it cannot be context")
    return wanted, unwanted


def _matching(pattern: str, names: list[str]) -> list[str]:
    if (name := find_column(pattern, names)) is not None:
        return [name]
    found = [name for name in names if fnmatchcase(name.casefold(), pattern.casefold())]
    if not found:
        raise unknown("column", pattern, names)
    return found


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()
