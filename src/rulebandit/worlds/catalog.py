"""Worlds by the names that `rulebandit run` takes."""

import re
from collections.abc import Callable

from rulebandit.core.errors import unknown
from rulebandit.worlds import puzzles
from rulebandit.worlds.base import World
from rulebandit.worlds.boolean import Multiplexer, kaelbling
from rulebandit.worlds.episodic import Corridor, Gym
from rulebandit.worlds.news import News
from rulebandit.worlds.shop import Shop

# A capital letter stands for a whole number.
WORLDS: dict[str, Callable[..., World]] = {
    "shop": Shop,
    "news": News,
    "kaelbling-N": kaelbling,
    "mux-N": Multiplexer,
    "majority-N": puzzles.Majority,
    "copy-N": puzzles.Copy,
    "attractors-N-K": puzzles.Attractors,
    "excluded-middle-N": puzzles.ExcludedMiddle,
    "folds-N-K": puzzles.Folds,
    "parity-N": puzzles.Parity,
    "bit-count-N": puzzles.BitCount,
    "inverse-arithmetic": puzzles.InverseArithmetic,
    "corridor": Corridor,
    "inverse-arithmetic-N": puzzles.InverseArithmetic,
    "corridor-N": Corridor,
}


def named(name: str) -> World:
    """A world such as `shop`, `mux-20` or `gym:FrozenLake-v1`."""
    if name.startswith("gym:"):
        return Gym(name.removeprefix("gym:"))
    for pattern, make in WORLDS.items():
        if match := re.fullmatch(re.sub("[A-Z]", "([0-9]{1,9})", pattern), name.lower()):
            return make(*map(int, match.groups()))
    raise unknown("world", name, WORLDS)
