"""Figures and lists as a person would write them."""

import math
from collections.abc import Sequence

from rulebandit.logs.estimates import Estimate

_LISTED = 6


def listed(items: Sequence[str], last: str = "and") -> str:
    """
    >>> listed(["a", "b", "c"])
    'a, b and c'
    """
    if len(items) > _LISTED:
        items = [*items[: _LISTED - 1], f"{len(items) - _LISTED + 1} more"]
    return f" {last} ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


class Digits:
    """Writes figures with as many decimals as an estimate's precision warrants.

    >>> Digits(Estimate(0.18234, 0.17712, 0.18756)).interval(Estimate(0.0012, -0.004, 0.0063), "+")
    '-0.004 to +0.006'
    """

    def __init__(self, estimate: Estimate) -> None:
        size = min(estimate.high - estimate.low, abs(estimate.mean) or math.inf)
        self.decimals = max(1 - math.floor(math.log10(size)), 0) if size > 1e-12 else 2

    def __call__(self, number: float, sign: str = "") -> str:
        return f"{number:{sign}z,.{self.decimals}f}"

    def interval(self, estimate: Estimate, sign: str = "") -> str:
        return f"{self(estimate.low, sign)} to {self(estimate.high, sign)}"
