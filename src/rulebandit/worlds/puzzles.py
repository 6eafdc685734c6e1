"""The tasks of Ackley and Littman (1989): bits in, bits out, and a reward of 1 if all is right.

Inputs and outputs are held as whole numbers, whose bit j is the column ij or item j of an action.
"""

import sys
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rulebandit.core.actions import MAX_BITS, Bits
from rulebandit.core.arrays import Array, Floats, Ints
from rulebandit.core.errors import InputError, whole
from rulebandit.core.jit import kernel
from rulebandit.tables.table import Table
from rulebandit.worlds.base import CompiledWorld, Outcome, Round, stretches, world_random
from rulebandit.worlds.boolean import bit_table

if TYPE_CHECKING:
    from rulebandit.learners.base import Learner

ITSELF, ONES, ARITHMETIC = range(3)  # the ways to read an output
OPERATORS = "+-*/"
_PLUS, _MINUS, _TIMES, _DIVIDE = range(4)
_UNDEFINED = -sys.maxsize


class Puzzle(CompiledWorld):
    """Shows n random bits. An output is right if, read by `reading`, it gives the input's answer.

    A subclass writes `answers`.
    """

    actions: Bits
    reading = ITSELF
    steps = 100_000

    def __init__(self, n: int) -> None:
        self.n = whole("n", n, 1, MAX_BITS)
        self.actions = Bits(self.n)

    def answers(self, inputs: Ints) -> Ints:
        raise NotImplementedError

    def right(self, inputs: Ints, outputs: Ints) -> Array:
        """For each input, whether the output beside it is right."""
        distinct, which = np.unique(outputs, return_inverse=True)
        read = [_read(output, self.reading, self.actions.width) for output in distinct.tolist()]
        return np.asarray(np.array(read)[which] == self.answers(inputs))

    def contexts(self, inputs: Ints) -> Table:
        return bit_table(inputs >> np.arange(self.n)[:, None] & 1 == 1)

    def rounds(self, seed: int | None = None) -> Iterator[Round]:
        def pay(answer: int, action: Any) -> Outcome:
            return Outcome(
                *_judge(self.actions.index(action), answer, self.reading, self.actions.width)
            )

        for inputs in self._inputs(seed):
            contexts = self.contexts(inputs).records()
            for context, answer in zip(contexts, self.answers(inputs).tolist(), strict=True):
                yield Round(context, partial(pay, answer))

    def states(self, learner: "Learner", seed: int | None) -> Iterator[tuple[Any, int]]:
        if learner.actions != self.actions:
            raise InputError(f"this world needs a learner whose actions are {self.actions}")
        learner.check_rewards([0, 1])
        blank = self.contexts(np.zeros(1, np.int64))
        x = learner.schema.encode_table(blank, learner.widen)[0]
        slots = np.array([learner.schema.slots[name] for name in blank.columns], np.int64)
        for inputs in self._inputs(seed):
            answers = self.answers(inputs).astype(np.int64)
            state = PuzzleState(inputs, answers, x, slots, self.reading, self.actions.width)
            yield state, len(inputs)

    def _inputs(self, seed: int | None) -> Iterator[Ints]:
        random = world_random(seed)
        return (random.integers(1 << self.n, size=size) for size in stretches(16))


class PuzzleState(NamedTuple):
    inputs: Ints  # (steps,)
    answers: Ints  # (steps,)
    x: Floats  # (slots,)
    slots: Ints  # (n,) where the learner keeps each bit
    reading: int
    width: int  # of an output

    def observe(self, step: int) -> None:
        bits = self.inputs[step]
        for j in range(self.slots.size):
            self.x[self.slots[j]] = bits >> j & 1

    def pay(self, step: int, action: int) -> tuple[float, float, bool]:
        return _judge(int(action), self.answers[step], self.reading, self.width)


class Attractors(Puzzle):
    """2^k-attractors: in each of k runs of bits, every output is the majority of the inputs.

    The first n mod k runs are one bit longer, and a tie gives zeros.
    """

    def __init__(self, n: int, k: int) -> None:
        super().__init__(n)
        runs = np.array_split(1 << np.arange(self.n), whole("k", k, 1, self.n))
        self.masks = [int(run.sum()) for run in runs]

    def gives_ones(self, ones: Array, size: int) -> Array:
        return 2 * ones > size

    def answers(self, inputs: Ints) -> Ints:
        answers = np.zeros_like(inputs)
        for mask in self.masks:
            answers += mask * self.gives_ones(np.bitwise_count(inputs & mask), mask.bit_count())
        return answers


class Majority(Attractors):
    """All ones if more than half of the inputs are ones, and otherwise all zeros."""

    def __init__(self, n: int) -> None:
        super().__init__(n, 1)


class Copy(Puzzle):
    """The output must equal the input."""

    def answers(self, inputs: Ints) -> Ints:
        return inputs


class Folds(Attractors):
    """2^k-folds: excluded middle within each of k runs of bits."""

    def gives_ones(self, ones: Array, size: int) -> Array:
        return np.asarray((3 * ones <= size) | (3 * ones >= 2 * size))


class ExcludedMiddle(Folds):
    """All zeros if the share of ones lies strictly between 1/3 and 2/3, and otherwise all ones."""

    def __init__(self, n: int) -> None:
        super().__init__(n, 1)


class Parity(Puzzle):
    """All ones if the number of ones is odd, and otherwise all zeros."""

    def answers(self, inputs: Ints) -> Ints:
        return np.asarray(np.where(np.bitwise_count(inputs) & 1, (1 << self.n) - 1, 0))


class BitCount(Puzzle):
    """Any output with as many ones as the input is right."""

    reading = ONES

    def answers(self, inputs: Ints) -> Ints:
        return np.asarray(np.bitwise_count(inputs), np.int64)


class InverseArithmetic(Puzzle):
    """The output must spell `X op Y op Z` whose value is the input, a number of n bits.

    From its high bit down it holds X, Y and Z, then the operators, two bits each. Operands have
    n // 2 + 1 bits, so that X + Y * Z can make every input; the paper's n = 5 gives its 3 bits.
    """

    reading = ARITHMETIC

    def __init__(self, n: int = 5) -> None:
        super().__init__(whole("n", n, 1, (MAX_BITS - 4) // 3 * 2 - 1))
        self.actions = Bits(3 * (self.n // 2 + 1) + 4)

    def answers(self, inputs: Ints) -> Ints:
        return inputs

    def spell(self, output: int) -> str:
        x, first, y, second, z = _fields(output, self.actions.width)
        return f"{x} {OPERATORS[first]} {y} {OPERATORS[second]} {z}"


@kernel
def _judge(output: int, answer: int, reading: int, width: int) -> tuple[float, float, bool]:
    reward = 1.0 if _read(output, reading, width) == answer else 0.0
    return reward, 1.0 - reward, False


@kernel
def _read(output: int, reading: int, width: int) -> int:
    if reading == ITSELF:
        return output
    if reading == ONES:
        ones = 0
        for j in range(width):
            ones += output >> j & 1
        return ones
    x, first, y, second, z = _fields(output, width)
    if (first == _DIVIDE and y == 0) or (second == _DIVIDE and z == 0):
        return _UNDEFINED
    if first < _TIMES <= second:
        return _apply(x, first, _apply(y, second, z))
    return _apply(_apply(x, first, y), second, z)


@kernel
def _fields(output: int, width: int) -> tuple[int, int, int, int, int]:
    size = (width - 4) // 3
    operands, mask = output >> 4, (1 << size) - 1
    x, y, z = operands >> 2 * size, operands >> size & mask, operands & mask
    return x, output >> 2 & 3, y, output & 3, z


@kernel
def _apply(a: int, operator: int, b: int) -> int:
    if operator < _TIMES:
        return a + b if operator == _PLUS else a - b
    return a * b if operator == _TIMES else a // b
