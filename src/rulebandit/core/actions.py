"""Sets of actions. Compiled code knows an action by its index; users know it by name."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rulebandit.core.arrays import Array, Flags, Floats, Ints
from rulebandit.core.errors import InputError, unknown, whole
from rulebandit.core.saving import storable

MAX_ACTIONS = 10_000
MAX_BITS = 62
ANY_ACTION: Flags = np.zeros(0, np.bool_)  # as the flags of the allowed actions
REMOVED = -1  # the index of an action that is no longer on offer


class Decision(NamedTuple):
    """An action, and the exact probability that it had of being chosen."""

    action: Any
    probability: float


class Choice(Decision):
    """A `Decision` among candidates, which also has the chosen one's `position`."""

    position: int

    @classmethod
    def of(cls, action: Any, probability: float, position: int) -> "Choice":
        choice = tuple.__new__(cls, (action, probability))
        choice.position = position
        return choice

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, position={self.position})"


@dataclass(frozen=True, eq=False)
class Decisions(Sequence[Decision]):
    """One `Decision` per row of a table, held as arrays."""

    actions: Array
    probabilities: Floats
    positions: Ints | None = None  # of candidates

    def __len__(self) -> int:
        return len(self.actions)

    def __getitem__(self, row: Any) -> Any:
        columns = self.actions, self.probabilities, self.positions
        one: Any = Decision if self.positions is None else Choice.of
        kind: Any = Decisions if isinstance(row, slice) else one
        return kind(*(column[row] for column in columns if column is not None))


class Actions(Sequence[Any]):
    """What every kind of action set can do."""

    removed: tuple[Any, ...] = ()  # still known, so that late rewards and old lists do no harm

    def indices(self, actions: Any) -> Ints:
        """The index of each of many actions."""
        return np.fromiter(map(self.index, as_list("actions", actions)), np.int64)

    def names(self, indices: Ints) -> Array:
        """The action at each of many indices, as an array of objects."""
        return np.fromiter(map(self.__getitem__, indices.tolist()), object, len(indices))

    def mask(self, allowed: Iterable[Any]) -> Flags:
        """A flag for each action: is it among `allowed`?"""
        if len(self) > MAX_ACTIONS:
            raise InputError(f"allowed sets work with at most {MAX_ACTIONS:,} actions")
        flags = np.zeros(len(self), np.bool_)
        for action in as_list("allowed", allowed):
            if (index := self.index(action)) != REMOVED:
                flags[index] = True
        if not flags.any():
            raise InputError("allowed is empty; allow at least one action")
        return flags

    def __eq__(self, other: object) -> bool:
        same_size = isinstance(other, Sequence) and len(self) == len(other)
        return same_size and all(a == b for a, b in zip(self, other, strict=True))  # type: ignore[call-overload]


@storable
class Named(Actions):
    """Actions named by text, numbers or booleans."""

    def __init__(self, names: Iterable[Any], removed: Iterable[Any] = ()) -> None:
        if isinstance(names, range | Actions):  # before a vast one is listed
            whole("the number of actions", len(names), 1, MAX_ACTIONS)
        given = as_list("actions", sorted(names, key=repr) if isinstance(names, Set) else names)
        self._names = [name.item() if isinstance(name, np.generic) else name for name in given]
        whole("the number of actions", len(self._names), 1, MAX_ACTIONS)
        for name in self._names:
            if not isinstance(name, str | int | float) or name != name:
                raise InputError(f"an action is named by text or a number, not by {name!r}")
        name, times = Counter(self._names).most_common(1)[0]
        if times > 1:
            raise InputError(f"the action {name!r} is listed twice")
        self.removed = tuple(name for name in removed if name not in self._names)[-MAX_ACTIONS:]
        self._indices = dict.fromkeys(self.removed, REMOVED)
        self._indices |= {name: i for i, name in enumerate(self._names)}

    def adding(self, name: Any) -> "Named":
        return Named([*self._names, name], self.removed)

    def removing(self, name: Any) -> "Named":
        if len(self) == 1:
            raise InputError(f"{name!r} is the only action; add another before you remove it")
        gone = self._names[self.index(name)]
        return Named([other for other in self._names if other != gone], [*self.removed, gone])

    def index(self, action: Any, *_: Any) -> int:
        try:
            return self._indices[action]
        except (KeyError, TypeError):
            raise unknown("action", action, self._names) from None

    def indices(self, actions: Any) -> Ints:
        given = as_list("actions", actions)
        try:
            return np.fromiter(map(self._indices.__getitem__, given), np.int64, len(given))
        except (KeyError, TypeError):
            return super().indices(given)  # which names the culprit

    def names(self, indices: Ints) -> Array:
        return np.array(self._names, object)[indices]

    def __getitem__(self, i: Any) -> Any:
        return self._names[i]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return repr(self._names)


@storable
class Bits(Actions):
    """Every tuple of `width` zeros and ones. Item j of an action is bit j of its index."""

    def __init__(self, width: int) -> None:
        self.width = whole("width", width, 1, MAX_BITS)

    def index(self, action: Any, *_: Any) -> int:
        bits = list(action) if np.iterable(action) else []
        if len(bits) != self.width or any(np.iterable(b) or b not in (0, 1) for b in bits):
            raise InputError(f"unknown action {action!r}; give {self.width} zeros and ones")
        return sum(int(bit) << j for j, bit in enumerate(bits))

    def __getitem__(self, i: Any) -> Any:
        packed = range(len(self))[i]
        return tuple(packed >> j & 1 for j in range(self.width))

    def __contains__(self, action: object) -> bool:
        with suppress(InputError):
            return self.index(action) >= 0
        return False

    def __len__(self) -> int:
        return 1 << self.width

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Bits) and self.width == other.width

    def __repr__(self) -> str:
        return f"Bits({self.width})"


class Candidates(Actions):
    """No list: the actions come with each call. To the model they are one action, whose attributes
    are further columns of the context."""

    def index(self, action: Any, *_: Any) -> int:
        raise InputError(f"candidates have no list in which to find {action!r}")

    def mask(self, allowed: Iterable[Any]) -> Flags:
        raise InputError("allowed= is for listed actions; offer only the allowed candidates")

    def __getitem__(self, i: Any) -> Any:
        return ("candidate",)[i]

    def __len__(self) -> int:
        return 1

    def __eq__(self, other: object) -> bool:
        return other is self

    def __reduce__(self) -> str:
        return "CANDIDATES"

    def __repr__(self) -> str:
        return "candidates"


CANDIDATES = Candidates()


def as_actions(actions: Iterable[Any] | None) -> Actions:
    if actions is None:
        return CANDIDATES
    return actions if isinstance(actions, Actions) else Named(actions)


def as_list(what: str, items: Any) -> list[Any]:
    """A list of plain values from a list, an array or any data frame's column."""
    if isinstance(items, str | bytes) or not np.iterable(items):
        raise InputError(f"{what} must be a list, not {items!r}")
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(items, method):
            return list(getattr(items, method)())
    return list(items)
