"""Figures and lists as a person would write them."""

import math
from collections.abc import Sequence

from rulebandit.logs.estimation.intervals import Estimate

_LISTED = 6
_MOST_DIGITS = 12


def listed(items: Sequence[str], last: str = "and") -> str:
    """
    >>> listed(["a", "b", "c"])
    'a, b and c'
    """
    if len(items) > _LISTED:
        items = [*items[: _LISTED - 1], f"{len(items) - _LISTED + 1} more"]
    return f" {last} ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


class Digits:
    """Writes figures with as many decimals as the most precise estimate warrants.

    >>> lift = Estimate(0.0012, -0.004, 0.0063)
    >>> Digits(lift).interval(lift, "+")
    '-0.004 to +0.006'
    """

    def __init__(self, *estimates: Estimate) -> None:
        widths = [e.high - e.low for e in estimates if e.high - e.low > 1e-12 * abs(e.mean)]
        self.decimals = max(1 - math.floor(math.log10(min(widths, default=0.1))), 0)

    def __call__(self, number: float, sign: str = "") -> str:
        if self.decimals > _MOST_DIGITS or abs(number) >= 10**_MOST_DIGITS:
            return f"{number:{sign}z.4g}"
        return f"{number:{sign}z,.{self.decimals}f}"

    def interval(self, estimate: Estimate, sign: str = "") -> str:
        return f"{self(estimate.low, sign)} to {self(estimate.high, sign)}"
