"""The text formats. In cb a line is a decision; in cb_adf a block of lines is, one per action."""

import re
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from rulebandit.core.errors import InputError
from rulebandit.logs.vowpal.events import Arm, Event, Feature, finite, unsupported

START = re.compile(r"\s*(?:(?:shared|ccb|slates|ca)\b[^|]*|\d+(?::[-+.\deE]+){2}[^|]*)\||\s*\|\S* ")
_OTHER_KINDS = {
    "ccb": "conditional contextual bandits (ccb)",
    "slates": "slates",
    "ca": "continuous actions",
}


class Line(NamedTuple):
    shared: bool
    label: tuple[int, float, float] | None  # action, cost, probability
    offered: frozenset[int]
    tag: str
    features: list[Feature]


def is_multiline(sample: list[str]) -> bool:
    """Whether these first lines are cb_adf: they share features, or have one label per block."""
    heads = (line.partition("|")[0] if line.strip() else None for line in sample)
    blocks = [list(block) for blank, block in groupby(heads, lambda h: h is None) if not blank]
    labels = [sum(":" in str(head) for head in block) for block in blocks]
    shared = any(str(block[0]).split()[:1] == ["shared"] for block in blocks)
    return shared or (max(labels, default=0) <= 1 and any(len(block) > 1 for block in blocks))


def single_event(line: Line) -> Event | None:
    """None for an example that has no label."""
    if line.shared:
        raise InputError("a shared line belongs in cb_adf, but the file began as cb")
    return line.label and Event(line.features, *line.label, [], line.offered)


def multiline_event(block: list[Line]) -> Event | None:
    context, lines = (block[0].features, block[1:]) if block[0].shared else ([], block)
    if any(line.shared for line in lines):
        raise InputError("a shared line must come first; put a blank line between decisions")
    labels = [(index, *line.label[1:]) for index, line in enumerate(lines) if line.label]
    if len(labels) > 1:
        raise unsupported("costs for several actions at once")
    arms = [Arm(line.tag, line.features) for line in lines]
    return Event(context, *labels[0], arms) if labels else None


def parse_line(text: str) -> Line:
    head, *spaces = text.split("|")
    if not spaces:
        raise InputError("expected a '|' before the features")
    words, tag = head.split(), ""
    if words and words[0] in _OTHER_KINDS and head != words[0]:
        raise unsupported(_OTHER_KINDS[words[0]])
    shared = words[:1] == ["shared"]
    words = words[shared:]
    if words and (words[-1][0] == "'" or not (head[-1].isspace() or words[-1].count(":") == 2)):
        tag = words.pop().removeprefix("'")
    labels = [_label(word) for word in words if ":" in word]
    if len(labels) > 1:
        raise unsupported("costs for several actions at once")
    offered = frozenset(_action(word.partition(":")[0]) for word in words if len(words) > 1)
    if len(words) == 1 and not labels:
        _action(words[0])
    features = [feature for space in spaces for feature in _namespace(space)]
    return Line(shared, labels[0] if labels else None, offered, tag, features)


def _label(word: str) -> tuple[int, float, float]:
    if word.count(":") != 2:
        raise InputError(f"expected a label action:cost:probability, not {word[:40]!r}")
    action, cost, probability = word.split(":")
    return _action(action), finite("the cost", cost), finite("the probability", probability)


def _action(word: str) -> int:
    if not re.fullmatch("[0-9]{1,9}", word):
        raise InputError(f"expected a label action:cost:probability, not {word[:40]!r}")
    return int(word)


def _namespace(text: str) -> list[Feature]:
    words = text.split()
    if not words or text[0].isspace():
        return [_feature("", word) for word in words]
    name, _, weight = words[0].partition(":")
    features = [_feature(f"{name}.", word) for word in words[1:]]
    scale = finite(f"the weight of namespace {name!r}", weight or 1)
    if scale == 1:
        return features
    return [(key, value * scale if type(value) is float else value) for key, value in features]


@lru_cache(maxsize=1 << 14)
def _feature(prefix: str, word: str) -> Feature:
    name, colon, value = word.partition(":")
    if colon and re.fullmatch(r"[-+]?(?:[\d.]+(?:[eE][-+]?\d+)?|(?i:nan|inf))", value):
        return prefix + name, finite(f"feature {name!r}", value)
    name, *category = re.split("[=:]", word, maxsplit=1)
    return (prefix + name, category[0]) if name and category else (prefix + word, True)
