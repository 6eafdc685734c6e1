"""What comes with rewards, checked and coded: the actions that were allowed, and rows' weights."""

from typing import Any, NamedTuple

import numpy as np

from rulebandit.core.actions import ANY_ACTION, REMOVED, Actions, as_list
from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.core.errors import InputError
from rulebandit.tables.joining import CodedSets
from rulebandit.tables.selection import selected


class Feedback(NamedTuple):
    rows: Floats
    actions: Ints
    rewards: Floats
    allowed: Flags  # for each row, for all rows, or empty if every action was
    weights: Floats
    sets: CodedSets | None = None  # the candidates that were on offer, if they are known

    def shuffled(self, seed: int) -> "Feedback":
        order = np.random.default_rng(seed).permutation(len(self.actions))
        allowed = self.allowed[order] if self.allowed.ndim > 1 else self.allowed
        rows, actions, rewards = self.rows[order], self.actions[order], self.rewards[order]
        sets = self.sets and self.sets.take(order)
        return Feedback(rows, actions, rewards, allowed, self.weights[order], sets)


def offered_flags(actions: Actions, allowed: Any, taken: Ints) -> Flags:
    """Flags for all rows or for each, checked against the actions that were taken."""
    shape = len(taken), len(actions)
    if allowed is None:
        return ANY_ACTION
    if hasattr(allowed, "columns"):  # a data frame, with a column named for each action
        table = selected(allowed, map(str, actions))
        for name, column in table.columns.items():
            if column.kind == "text" or not np.isin(column.codes, (0, 1)).all():
                raise InputError(f"the column {name!r} of allowed must be all true or false")
        allowed = np.column_stack([column.codes == 1 for column in table.columns.values()])
    flags = np.asarray(allowed) if getattr(allowed, "ndim", 1) == 2 else actions.mask(allowed)
    if flags.ndim == 2 and (flags.shape != shape or flags.dtype != np.bool_):
        raise InputError(f"allowed must be a list of actions, or booleans of the shape {shape}")
    fine = np.broadcast_to(flags, shape)[np.arange(len(taken)), taken] | (taken == REMOVED)
    for row in np.flatnonzero(~fine)[:1]:
        action = actions[taken[row]]
        raise InputError(f"row {row + 1} took the action {action!r}, which it does not allow")
    return flags


def check_counts(rows: int, actions: int, rewards: int) -> None:
    if not rows == actions == rewards:
        raise InputError(
            f"{rows} rows, {actions} actions and {rewards} rewards: "
            "give one action and one reward per row"
        )


def checked_weights(weights: Any, rows: int) -> Floats:
    if weights is None:
        return np.ones(rows)
    each = np.asarray(weights if hasattr(weights, "__array__") else as_list("weights", weights))
    sound = each.shape == (rows,) and each.dtype.kind in "iuf"
    if not (sound and np.all((each > 0) & (each < np.inf))):
        raise InputError("weights must be positive finite numbers, one for each row")
    return each.astype(np.float64)
