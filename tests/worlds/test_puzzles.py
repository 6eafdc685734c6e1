from collections import Counter
from itertools import islice

import numpy as np
import pytest

from rulebandit import InputError, worlds


def answer(world, bits):
    packed = int(bits[::-1], 2)
    return format(world.answers(np.array([packed]))[0], f"0{len(bits)}b")[::-1]


@pytest.mark.parametrize(
    ("world", "bits", "expected"),
    [
        (worlds.Majority(4), "1100", "0000"),
        (worlds.Majority(4), "1101", "1111"),
        (worlds.Majority(62), "1" * 32 + "0" * 30, "1" * 62),
        (worlds.Copy(4), "1101", "1101"),
        (worlds.Attractors(5, 2), "11010", "11100"),
        (worlds.Attractors(5, 5), "11010", "11010"),
        (worlds.ExcludedMiddle(2), "10", "00"),
        (worlds.ExcludedMiddle(2), "00", "11"),
        (worlds.ExcludedMiddle(6), "110000", "111111"),
        (worlds.ExcludedMiddle(6), "111000", "000000"),
        (worlds.Folds(4, 2), "1011", "0011"),
        (worlds.Parity(3), "110", "000"),
        (worlds.Parity(3), "010", "111"),
    ],
)
def test_answers_worked_by_hand(world, bits, expected):
    assert answer(world, bits) == expected


def test_bit_count_pays_for_any_output_with_as_many_ones():
    world = worlds.BitCount(4)
    for context, pay in islice(world.rounds(0), 20):
        for action in world.actions:
            assert pay(action).reward == (sum(action) == sum(context.values()))


def test_inverse_arithmetic_agrees_with_python():
    world, made = worlds.InverseArithmetic(), Counter()
    assert world.actions.width == 13
    values = []
    for output in range(1 << 13):
        try:
            values.append(eval(world.spell(output).replace("/", "//")))
        except ZeroDivisionError:
            values.append(None)
    for x in range(32):
        right = world.right(np.full(1 << 13, x), np.arange(1 << 13))
        assert right.tolist() == [value == x for value in values]
        made[x] = right.sum()
    assert [made[x] for x in (0, 1, 2, 3, 29, 31)] == [1271, 477, 441, 428, 15, 17]


@pytest.mark.parametrize("n", [1, 2, 3, 4, 6])
def test_every_input_of_inverse_arithmetic_can_be_made(n):
    world = worlds.InverseArithmetic(n)
    size = n // 2 + 1
    operands = np.arange(1 << 3 * size)
    plus_times = operands << 4 | 0b0010
    assert all(world.right(np.full(len(operands), x), plus_times).any() for x in range(1 << n))


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: worlds.Majority(0), "n"),
        (lambda: worlds.Copy(63), "n"),
        (lambda: worlds.Attractors(4, 5), "k"),
        (lambda: worlds.InverseArithmetic(38), "n"),
    ],
)
def test_a_size_out_of_range_is_refused_by_name(make, name):
    with pytest.raises(InputError, match=f"^{name} must be"):
        make()
