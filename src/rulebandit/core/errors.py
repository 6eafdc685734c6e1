"""The one exception for a user's mistake, and helpers that word it."""

import difflib
import math
import sys
from collections.abc import Iterable
from numbers import Integral, Real

_LARGEST = sys.float_info.max


class InputError(ValueError):
    """Something the caller gave cannot be used. The one-line message names the cause."""


def unknown(what: str, name: object, known: Iterable[object]) -> InputError:
    """An error for a name that is not among `known`, with the likeliest cure."""
    shown = {str(option): repr(option) for option in known}
    close = difflib.get_close_matches(str(name), shown, n=1)
    options = ", ".join(list(shown.values())[:12]) + (", ..." if len(shown) > 12 else "")
    cure = f"did you mean {shown[close[0]]}?" if close else f"choose from {options}"
    return InputError(f"unknown {what} {name!r}; {cure}")


def real(
    name: str, value: object, low: float = -math.inf, high: float = math.inf, strict: bool = False
) -> float:
    """Return a finite number between `low` and `high`; `strict` leaves out `low` itself."""
    fits = isinstance(value, Real) and not (isinstance(value, int) and abs(value) > _LARGEST)
    number = float(value) if fits else math.nan  # type: ignore[arg-type]
    if math.isfinite(number) and (low < number if strict else low <= number) and number <= high:
        return number
    floor = f" {'above' if strict else 'at least'} {low:g}" if low > -math.inf else ""
    ceiling = f"{' and' if floor else ''} at most {high:g}" if high < math.inf else ""
    raise InputError(f"{name} must be a finite number{floor}{ceiling}, not {value!r}")


def whole(name: str, value: object, low: int = 0, high: float = math.inf) -> int:
    """Return a whole number from `low` to `high`."""
    if isinstance(value, Integral) and low <= int(value) <= high:
        return int(value)
    span = f"from {low} to {high:,}" if high < math.inf else f"of at least {low}"
    raise InputError(f"{name} must be a whole number {span}, not {value!r}")
