"""Worlds of random bits in which a Boolean function says which of two actions is better."""

from collections.abc import Sequence

import numpy as np

from rulebandit.core.actions import Named, as_list
from rulebandit.core.arrays import Flags, Floats
from rulebandit.core.errors import InputError, real, whole
from rulebandit.tables.schema import MAX_COLUMNS
from rulebandit.tables.table import Column, Table
from rulebandit.worlds.base import Random
from rulebandit.worlds.dealt import Deal, DealtWorld
from rulebandit.worlds.formula import Formula

NOISELESS = (1.0, 0.0, 0.0, 1.0)


class BooleanWorld(DealtWorld):
    """Kaelbling's binomial Boolean expression world (1994, section 6.1), for any function.

    `chances` are the probabilities of a reward, in the order of her Table 1: action 1 where the
    function holds and where it does not, then action 0 where it holds and where it does not.
    """

    actions = Named([0, 1])

    def __init__(self, bits: int, chances: Sequence[float]) -> None:
        self.width = bits
        self.chances = [real("a chance", p, 0, 1) for p in as_list("chances", chances)]
        if len(self.chances) != 4:
            raise InputError(f"chances must be four probabilities, not {chances!r}")

    def holds(self, bits: Flags) -> Flags:
        raise NotImplementedError

    def means(self, bits: Flags) -> Floats:
        """Each action's chance of reward, for each column of `bits`."""
        one_if, one_else, zero_if, zero_else = self.chances
        return np.array([[zero_else, one_else], [zero_if, one_if]]).take(self.holds(bits), axis=0)

    def deal(self, rows: int, random: Random) -> Deal:
        bits = random.integers(2, size=(self.width, rows), dtype=np.bool_)
        return Deal.by_chance(bit_table(bits), self.means(bits), random)


class Expression(BooleanWorld):
    """Action 1 is right where a formula such as `i2 and not i5` holds.

    Contexts have `bits` bits, by default as many as the formula needs.
    """

    steps = 3_000

    def __init__(
        self, formula: str, bits: int | None = None, chances: Sequence[float] = NOISELESS
    ) -> None:
        self.formula = Formula(formula)
        needed = self.formula.bits
        super().__init__(
            needed if bits is None else whole("bits", bits, needed, MAX_COLUMNS), chances
        )

    def holds(self, bits: Flags) -> Flags:
        return self.formula.holds(bits)


class Multiplexer(BooleanWorld):
    """The first k bits, highest first, are the address of the right action among the other 2^k."""

    def __init__(self, bits: int, chances: Sequence[float] = NOISELESS) -> None:
        sizes = [k + 2**k for k in range(1, MAX_COLUMNS.bit_length())]
        if bits not in sizes:
            raise InputError(f"a multiplexer has {', '.join(map(str, sizes))} bits, not {bits!r}")
        self.address_bits = sizes.index(bits) + 1
        super().__init__(int(bits), chances)

    def holds(self, bits: Flags) -> Flags:
        k = self.address_bits
        addresses = (1 << np.arange(k)[::-1]) @ bits[:k]
        return np.asarray(bits[k + addresses, np.arange(bits.shape[1])])


def kaelbling(task: int) -> Expression:
    """Task 1, 2 or 3 of Kaelbling (1994), Table 1."""
    formula, bits, chances = [
        ("(i0 and i1) or (i1 and i2)", 3, (0.6, 0.4, 0.4, 0.6)),
        ("(i0 and not i1) or (i1 and not i2) or (i2 and not i0)", 3, (0.9, 0.1, 0.1, 0.9)),
        ("i2 and not i5", 10, (0.9, 0.6, 0.5, 0.8)),
    ][whole("task", task, 1, 3) - 1]
    return Expression(formula, bits, chances)


def bit_table(bits: Flags) -> Table:
    """A table whose column ij is row j of `bits`."""
    columns = {f"i{j}": Column("boolean", row) for j, row in enumerate(bits.astype(np.float64))}
    return Table(columns, bits.shape[1])
