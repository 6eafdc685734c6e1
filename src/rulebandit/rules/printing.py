"""A policy or a scorecard as text for a person."""

import math
import re
from collections.abc import Iterable, Sequence

from rich.cells import cell_len

from rulebandit.rules.conditions import Condition, shortened, shown
from rulebandit.rules.rule import PointsRule, Rule

_WRAP = 60


def text(branches: list[Rule], figures: dict[str, list[str]] | None = None) -> str:
    """`figures` maps a heading to one text per branch; by default, traffic and reward."""
    figures = figures_of(branches) if figures is None else figures
    rows = [["", "action", *figures]]
    for index, rule in enumerate(branches):
        keyword = "else" if index == len(branches) - 1 else "elif" if index else "if"
        lines = _lines(f"{keyword:6}", rule.conditions, "" if keyword == "else" else "always")
        *above, last = lines if len(branches) > 1 else ["always"]
        rows += [[line, "", *[""] * len(figures)] for line in above]
        rows.append([last, shown(rule.action), *(cells[index] for cells in figures.values())])
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def laid_out(when: str, action: str, *cells: str) -> str:
        line = _padded(when, widths[0] + 4) + _padded(action, widths[1])
        return line + "".join(c.rjust(w + 3) for c, w in zip(cells, widths[2:], strict=True))

    return "\n".join(laid_out(*row).rstrip(" ") for row in rows)


def scorecard_text(rules: Sequence[PointsRule]) -> str:
    if not rules:
        return "Choose any candidate: no rule tells them apart."
    width = max(len(f"{rule.points:+}") for rule in rules)
    lines = ["Choose the candidate with the most points."]
    for rule in rules:
        lines += _lines(f"{rule.points:+{width}}  ", shortened(rule.conditions, rule.shared))
    return "\n".join(lines)


def figures_of(branches: list[Rule]) -> dict[str, list[str]]:
    """Each branch's traffic and reward as text, if they are known."""
    if any(rule.traffic is None for rule in branches):
        return {}
    largest = max(abs(rule.reward or 0) for rule in branches)
    decimals = max(2, -math.floor(math.log10(largest)) + 1) if largest else 2
    return {
        "traffic": [percent(rule.traffic) for rule in branches],
        "reward": ["" if r.reward is None else f"{r.reward:z.{decimals}f}" for r in branches],
    }


def _lines(opening: str, conditions: Iterable[Condition], none: str = "always") -> list[str]:
    """A rule's conditions. Long ones are broken before an "and", or between listed values."""
    pieces: list[str] = []
    for index, condition in enumerate(conditions):
        words = "and " * bool(index) + str(condition)
        listed = any(isinstance(value, tuple) and value[1:] for _, value in condition.tests)
        pieces += re.split("(?<=,) ", words) if listed and len(words) > _WRAP else [words]
    first, *others = pieces or [none]
    lines = [opening + first]
    for piece in others:
        if cell_len(f"{lines[-1]} {piece}") > _WRAP:
            lines.append(" " * (len(opening) - 1))
        lines[-1] += f" {piece}"
    return lines


def percent(share: float | None) -> str:
    if share is None:
        return ""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def _padded(cell: str, width: int) -> str:
    return cell + " " * (width - cell_len(cell))
