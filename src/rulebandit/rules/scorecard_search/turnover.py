"""Tells ids and categories that come and go from those that stay, by a heuristic of our own.

A rule on an article that is gone tomorrow is of no use, however well it fits today's sample.
"""

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.rules.scorecard_search.config import END_SHARE, TURNOVER


def lasting(cells: Floats, starts: Ints) -> Flags | None:
    """For each pair, whether its cell outlasts the others; the oldest set comes first. None if the
    column does not turn over: few of its values are new, or few are gone."""
    sets = int(np.ceil(END_SHARE * (len(starts) - 1)))
    ends = [end[end == end] for end in (cells[: starts[sets]], cells[starts[-1 - sets] :])]
    both = np.intersect1d(*ends)
    if any(np.isin(end, both).sum() >= (1 - TURNOVER) * len(end) for end in ends):
        return None
    # To be at both ends is no feat, unless others came and went in between.
    passing = np.isin(cells[cells == cells], np.concatenate(ends), invert=True).mean()
    return np.isin(cells, both if passing > TURNOVER else [])
