"""Worlds made of a table, whose situations are shown in random order."""

from collections.abc import Iterator

import numpy as np

from rulebandit.core.arrays import Ints
from rulebandit.core.errors import whole
from rulebandit.worlds.base import Random, stretches
from rulebandit.worlds.dealt import Deal, DealtWorld


class Shuffled(DealtWorld):
    """Shows each of `size` situations once per pass. A subclass writes `situations`."""

    def __init__(self, size: int, passes: int) -> None:
        self.size, self.passes = size, whole("passes", passes, 1)
        self.steps = self.length = size * self.passes

    def situations(self, which: Ints, random: Random) -> Deal:
        raise NotImplementedError

    def deal(self, rows: int, random: Random) -> Deal:
        """So many different situations, or all if the table has fewer."""
        return self.situations(random.permutation(self.size)[:rows], random)

    def exam(self, steps: int, seed: int | None = None) -> Deal:
        return self.sample(min(self.size, 50_000_000 // (self.width + len(self.actions))), seed)

    def deals(self, random: Random) -> Iterator[Deal]:
        sizes = stretches(self.width + len(self.actions))
        for _ in range(self.passes):
            order = random.permutation(self.size)
            while len(order):
                now, order = np.split(order, [next(sizes)])
                yield self.situations(now, random)
