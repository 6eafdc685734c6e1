"""Boolean formulas over the bits i0, i1, ..., parsed from text."""

import functools
import operator
import re
from typing import Any

from rulebandit.core.arrays import Flags
from rulebandit.core.errors import InputError
from rulebandit.tables.schema import MAX_COLUMNS

MAX_LENGTH = 100_000
MAX_NESTING = 100

_TOKEN = re.compile(r"\w+|&&|\|\||\S")
_SPELLINGS = {
    **dict.fromkeys(["!", "~", "\N{NOT SIGN}"], "not"),
    **dict.fromkeys(["&", "&&", "\N{LOGICAL AND}"], "and"),
    **dict.fromkeys(["^", "\N{CIRCLED PLUS}"], "xor"),
    **dict.fromkeys(["|", "||", "\N{LOGICAL OR}"], "or"),
}
_LOOSEST_FIRST = ["or", "xor", "and"]
_JOIN = {"or": operator.or_, "xor": operator.xor, "and": operator.and_}

Node = int | tuple[Any, ...]  # a bit's number, or an operator followed by its operands


class Formula:
    """`not` binds tightest, then `and`, `xor` and `or`; `! & ^ |` may stand for them."""

    def __init__(self, text: str) -> None:
        if not isinstance(text, str) or len(text) > MAX_LENGTH:
            raise InputError(f"a formula is text of at most {MAX_LENGTH:,} characters")
        parser = _Parser(text)
        self.text, self.root = text, parser.joined(0, 0)
        parser.expect("", "and, or, xor or the end")
        self.bits = parser.bits

    def holds(self, bits: Flags) -> Flags:
        """The formula's value for each column of `bits`, whose row j is the bit ij."""
        return _value(self.root, bits)


def _value(node: Node, bits: Flags) -> Flags:
    if isinstance(node, int):
        return bits[node]  # type: ignore[no-any-return]
    name, *operands = node
    if name == "not":
        return ~_value(operands[0], bits)
    return functools.reduce(_JOIN[name], (_value(operand, bits) for operand in operands))


class _Parser:
    def __init__(self, text: str) -> None:
        found = [(match.group(), match.start()) for match in _TOKEN.finditer(text)]
        self.tokens = [*found, ("", len(text))][::-1]
        self.bits = 0

    def joined(self, level: int, depth: int) -> Node:
        name = _LOOSEST_FIRST[level]
        operands: list[Node] = []
        while not operands or self.accept(name):
            tightest = name == _LOOSEST_FIRST[-1]
            operands.append(self.literal(depth) if tightest else self.joined(level + 1, depth))
        return (name, *operands) if len(operands) > 1 else operands[0]

    def literal(self, depth: int) -> Node:
        negated = False
        while self.accept("not"):
            negated = not negated
        if self.accept("("):
            if depth == MAX_NESTING:
                raise InputError(f"a formula may nest at most {MAX_NESTING} brackets")
            node = self.joined(0, depth + 1)
            self.expect(")", "a closing bracket")
        else:
            node = self.bit()
        return ("not", node) if negated else node

    def bit(self) -> int:
        match = re.fullmatch(r"[iI]([0-9]{1,9})", self.tokens[-1][0])
        if not match or int(match[1]) >= MAX_COLUMNS:
            raise self.error(f"a bit from i0 to i{MAX_COLUMNS - 1}")
        self.tokens.pop()
        self.bits = max(self.bits, int(match[1]) + 1)
        return int(match[1])

    def accept(self, wanted: str) -> bool:
        token = self.tokens[-1][0].lower()
        if found := _SPELLINGS.get(token, token) == wanted:
            self.tokens.pop()
        return found

    def expect(self, wanted: str, meaning: str) -> None:
        if not self.accept(wanted):
            raise self.error(meaning)

    def error(self, meaning: str) -> InputError:
        token, position = self.tokens[-1]
        found = f"has {token[:20]!r} at character {position + 1}" if token else "ends"
        return InputError(f"the formula {found} where it needs {meaning}")
