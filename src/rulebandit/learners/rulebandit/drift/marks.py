"""Remembers which recent choices of a candidate were exploratory.

A reward comes back with the chosen candidate alone, so the leader cannot be worked out again as it
can among listed actions. Each pair that was explored leaves a fingerprint in a table of fixed size
instead. One that has been overwritten passes for greedy, as most choices are.
"""

import warnings

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Words
from rulebandit.core.jit import entry, kernel, routine

# With the JIT off, NumPy warns of the wrap-around that the fingerprint relies on.
warnings.filterwarnings("ignore", "overflow", RuntimeWarning, __name__)


@kernel
def mark(marks: Words, pair: Floats, explored: bool) -> None:
    fingerprint = _fingerprint(pair)
    place = fingerprint % np.uint64(marks.size)
    if explored or marks[place] == fingerprint:
        marks[place] = fingerprint if explored else np.uint64(0)


@kernel
def is_marked(marks: Words, pair: Floats) -> bool:
    if not marks.size:
        return False
    fingerprint = _fingerprint(pair)
    return bool(marks[fingerprint % np.uint64(marks.size)] == fingerprint)


@entry
def mark_rows(marks: Words, pairs: Floats, explored: Flags) -> None:
    for i in range(len(pairs)):
        mark(marks, pairs[i], explored[i])


@routine
def _fingerprint(pair: Floats) -> np.uint64:
    """Blanks are passed over, so that a column that comes later does not change it."""
    word = np.uint64(1)
    for slot in range(pair.size):
        if pair[slot] == pair[slot]:
            word = (word ^ np.float64(pair[slot]).view(np.uint64)) * np.uint64(0xBF58476D1CE4E5B9)
            word ^= word >> np.uint64(31)
    return np.uint64(word)
