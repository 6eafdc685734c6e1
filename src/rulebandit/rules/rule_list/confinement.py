"""Keeps a rule list out of bans, for every context and not only for the rows that were searched.

The search sees a banned action as a heavy loss, so it keeps out where it has rows. Here each rule's
mask, less those of the rules before it, is checked against each ban on its action. A rule that
meets one is narrowed. A default that meets one gets rules before it, which give other actions.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Flags
from rulebandit.rules.literals import Term
from rulebandit.rules.rule_list.binned_data import BinnedData, rows_in, size_of, tested_columns
from rulebandit.tables.binning import MISSING_BIN, REST_BIN


class Ban(NamedTuple):
    """An action, by its index, may not be given where a term holds."""

    action: int
    term: Term


class Branch(NamedTuple):
    mask: Flags
    action: int


def confined(
    data: BinnedData, rules: Sequence[Branch], default: int, bans: list[Branch], most: int
) -> tuple[list[Branch], int]:
    """At most so many rules, and a default. Only the default may still meet a ban, and only if
    every action has one."""
    kept: list[Branch] = []
    for rule in rules:
        kept += _narrowed(data, rule, kept, bans)
    guarded = kept.copy()
    for ban in (ban for ban in bans if ban.action == default):
        for action in _ranked_actions(data, ban.mask):
            if action != default and _is_reached(data, ban.mask, guarded):
                guarded += _narrowed(data, Branch(ban.mask, action), guarded, bans)
    if len(guarded) <= most:
        return guarded, default
    banned, everywhere = {ban.action for ban in bans}, np.ones_like(bans[0].mask)
    return kept, next((a for a in _ranked_actions(data, everywhere) if a not in banned), default)


def _narrowed(
    data: BinnedData, rule: Branch, earlier: list[Branch], bans: list[Branch]
) -> list[Branch]:
    """The rule with the most of its rows that no ban meets, or nothing if none of it is left."""
    mask = rule.mask
    for ban in bans:
        if ban.action == rule.action and _is_reached(data, mask & ban.mask, earlier):
            options = [m for m in _outside(data, mask, ban.mask) if _is_reached(data, m, earlier)]
            if not options:
                return []
            mask = max(options, key=lambda option: size_of(rows_in(data, option)))
    return [Branch(mask, rule.action)]


def _outside(data: BinnedData, mask: Flags, ban: Flags) -> Iterator[Flags]:
    """The mask with one more condition that shuts out a ban, in each way that there is."""
    for column in tested_columns(data.starts, ban):
        span = slice(data.starts[column], data.starts[column + 1])
        free, bins = ~ban[span], np.arange(span.stop - span.start)
        sides = [free]
        if data.ordered[column] and ban[span][REST_BIN:].any():  # a condition is one range
            first = REST_BIN + ban[span][REST_BIN:].argmax()
            sides = [free & (bins < first), free & ((bins > first) | (bins == MISSING_BIN))]
        for side in sides:
            option = mask.copy()
            option[span] &= side
            yield option


def _is_reached(data: BinnedData, mask: Flags, earlier: list[Branch]) -> bool:
    """Whether any context in a mask passes all the earlier rules by."""

    def is_empty(part: Flags) -> bool:
        return not np.logical_or.reduceat(part, data.starts[:-1]).all()

    pending = [] if is_empty(mask) else [(mask, [rule.mask for rule in earlier])]
    while pending:
        part, covers = pending.pop()
        if not (meeting := [cover for cover in covers if not is_empty(part & cover)]):
            return True
        # Split off what the cover that leaves least does not hold, a column at a time.
        cover = min(meeting, key=lambda cover: len(tested_columns(data.starts, cover | ~part)))
        rest = part.copy()
        for column in tested_columns(data.starts, cover | ~part):
            span, piece = slice(data.starts[column], data.starts[column + 1]), rest.copy()
            piece[span] &= ~cover[span]
            rest[span] &= cover[span]
            pending.append((piece, meeting))
    return False


def _ranked_actions(data: BinnedData, mask: Flags) -> list[int]:
    """The best first, on the rows in a mask or else on all rows."""
    inside = mask[data.starts[:-1] + data.bins].all(axis=1)
    overall, there = data.values.sum(axis=0), data.values[inside].sum(axis=0)
    return sorted(range(len(overall)), key=lambda action: (-there[action], -overall[action]))
