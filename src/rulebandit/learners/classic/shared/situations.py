"""A row for each distinct input met so far, for the learners that do not generalise."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from rulebandit.core.arrays import Array, Floats, Ints, Words
from rulebandit.core.errors import InputError
from rulebandit.core.jit import entry, kernel
from rulebandit.core.rng import Rng
from rulebandit.core.shapes import Shape, Sizes, checked
from rulebandit.learners.classic.shared.literals import Literals, is_true, new_literals, remember

MAX_BYTES = 1 << 28
MAX_DERIVED_LITERALS = 4096
_SPARE = 4  # upkeep is asked for early, since an episode's end may bring one more row before it
_INDEX_BYTES = 24

# With the JIT off, NumPy warns of the wrap-around that keys rely on.
warnings.filterwarnings("ignore", "overflow", RuntimeWarning, __name__)


class Situations(NamedTuple):
    """A hash table. Once it has its most rows, all further inputs share the last one."""

    literals: Literals
    keys: Words  # (rows,) the sum of the keys of the literals that hold
    places: Ints  # (2 * rows,) a row, or -1; open addressing
    used: Ints  # (1,)
    most: int  # a power of two

    @property
    def rows(self) -> int:
        return len(self.keys)

    @property
    def room(self) -> int:
        return MAX_DERIVED_LITERALS

    def over(self, literals: Literals) -> "Situations":
        """The same situations read through these literals, with more rows if they run short."""
        if not _crowded(self):
            return self._replace(literals=literals)
        rows = min(4 * self.rows, self.most)
        return self._indexed(literals, np.pad(self.keys, (0, rows - self.rows)), self.used)

    def parameters(self) -> dict[str, Array]:
        return {"situation keys": self.keys, "situations used": self.used}

    def restored(self, literals: Literals, model: dict[str, Any]) -> "Situations":
        sizes: Sizes = {}
        keys, used = (
            checked(model[name], dtype, shape, f"model.{name}", sizes)
            for name, dtype, shape in (
                ("situation keys", np.uint64, Shape("rows")),
                ("situations used", np.int64, Shape("1", below="rows")),
            )
        )
        if len(keys).bit_count() != 1 or len(keys) > self.most:
            raise InputError(f"model.situation keys cannot have {len(keys):,} rows")
        return self._indexed(literals, keys, used)

    def _indexed(self, literals: Literals, keys: Words, used: Ints) -> "Situations":
        situations = Situations(literals, keys, np.full(2 * len(keys), -1), used, self.most)
        _place_all(situations)
        return situations


def new_situations(rng: Rng, row_bytes: int) -> Situations:
    most = 1 << (MAX_BYTES // (row_bytes + _INDEX_BYTES)).bit_length() - 1
    rows = min(64, most)
    keys, places, used = np.zeros(rows, np.uint64), np.full(2 * rows, -1), np.zeros(1, np.int64)
    return Situations(new_literals(rng, negations=True), keys, places, used, most)


@kernel
def key_of(situations: Situations, x: Floats) -> np.uint64:
    literals = situations.literals
    key = literals.salt[0]
    for i in range(literals.records.size):
        key += literals.keys[i] * np.uint64(is_true(literals, i, x))
    return np.uint64(key)


@kernel
def find(situations: Situations, key: np.uint64) -> int:
    """The situation's row; for one never met, the next free row."""
    row = situations.places[_place(situations, key)]
    return int(row if row >= 0 else situations.used[0])


@kernel
def admit(situations: Situations, key: np.uint64) -> int:
    """Like `find`, but a new situation keeps its row."""
    place, free = _place(situations, key), situations.used[0]
    if situations.places[place] >= 0:
        return int(situations.places[place])
    if free < situations.keys.size - 1:
        situations.places[place], situations.keys[free] = free, key
        situations.used[0] += 1
    return int(free)


@kernel
def needs_upkeep(situations: Situations, x: Floats) -> bool:
    """Count a learned row; True when it is time for new literals or more rows."""
    return remember(situations.literals, x) or _crowded(situations)


@kernel
def _crowded(situations: Situations) -> bool:
    return bool(situations.used[0] + _SPARE >= situations.keys.size < situations.most)


@kernel
def _place(situations: Situations, key: np.uint64) -> int:
    mask = situations.places.size - 1
    place = int(np.int64(key >> np.uint64(32))) & mask
    while situations.places[place] >= 0 and situations.keys[situations.places[place]] != key:
        place = (place + 1) & mask
    return place


@entry
def _place_all(situations: Situations) -> None:
    for row in range(situations.used[0]):
        situations.places[_place(situations, situations.keys[row])] = row
