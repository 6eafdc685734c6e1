"""Column names, which people type with any case and spacing."""

import re
import unicodedata
from collections.abc import Collection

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


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()
