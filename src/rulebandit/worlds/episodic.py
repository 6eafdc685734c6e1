"""Worlds in which an action leads to the next context, and reward may come many steps later."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from rulebandit.core.actions import Named
from rulebandit.core.errors import InputError, whole
from rulebandit.core.extras import import_extra
from rulebandit.worlds.base import Outcome, Round, World, world_random


class Corridor(World):
    """An episode starts in cell 0 and pays 1 on reaching the last cell, where it ends.

    It also ends, unpaid, after `patience` steps: by default 4 times the square of `cells`, which
    is ample for a random walk.
    """

    actions = Named(["left", "right"])

    def __init__(self, cells: int = 8, patience: int | None = None) -> None:
        self.cells = whole("cells", cells, 2, 10_000)
        self.patience = 4 * self.cells**2 if patience is None else whole("patience", patience, 1)

    def rounds(self, seed: int | None = None) -> Iterator[Round]:
        cell = taken = 0

        def pay(action: Any) -> Outcome:
            nonlocal cell, taken
            cell, taken = max(0, cell + (-1, 1)[self.actions.index(action)]), taken + 1
            arrived = cell == self.cells - 1
            if ended := arrived or taken == self.patience:
                cell = taken = 0
            return Outcome(float(arrived), ended=ended)

        while True:
            yield Round({"cell": str(cell)}, pay)


class Gym(World):
    """A Gymnasium environment with discrete actions, made by `gymnasium.make(name, **options)`.

    A discrete observation becomes a category, and a box one number per item. An episode that is
    cut short ends like any other.
    """

    steps = 100_000

    def __init__(self, name: str, **options: Any) -> None:
        self.name, self.options = name, options
        with self._make() as environment:
            space = environment.action_space
        if not isinstance(space, import_extra("gymnasium", "gym").spaces.Discrete):
            raise InputError(f"{name} has the actions {space}; only discrete actions are supported")
        self.actions = Named(range(space.start, space.start + space.n))

    def rounds(self, seed: int | None = None) -> Iterator[Round]:
        seen: Any = None

        def pay(action: Any) -> Outcome:
            nonlocal seen
            seen, reward, terminated, truncated, _ = environment.step(action)
            if ended := bool(terminated or truncated):
                seen, _ = environment.reset()
            return Outcome(float(reward), ended=ended)

        with self._make() as environment:
            seen, _ = environment.reset(seed=int(world_random(seed).integers(2**31)))
            while True:
                yield Round(dict(_columns("state", seen)), pay)

    def _make(self) -> Any:
        gymnasium = import_extra("gymnasium", "gym")
        try:
            return gymnasium.make(self.name, **self.options)
        except (gymnasium.error.Error, ImportError, TypeError, ValueError) as error:
            raise InputError(f"cannot make {self.name}: {str(error).splitlines()[0]}") from error


def _columns(name: str, seen: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(seen, Mapping | tuple):
        for key, part in seen.items() if isinstance(seen, Mapping) else enumerate(seen):
            yield from _columns(f"{name}_{key}", part)
    elif isinstance(seen, np.ndarray):
        yield from ((f"{name}_{j}", item) for j, item in enumerate(seen.ravel().tolist()))
    else:
        yield name, str(seen)
