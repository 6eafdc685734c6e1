"""How a term's one weight bears on each action: the action's side of the regression's columns.

Where term j holds, it adds w_j * code(j, a) to the score of action a. Among A actions:

    scope     code for its own action    for each other     as a contrast
    OWN       1                          0                  dummy coding
    VERSUS    1                          -1 / (A - 1)       sum-to-zero coding
    SHARED    1                          1                  a main effect of the context

This is all that the rule ensemble and its regression know of what an action is.
"""

from typing import Any, NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Ints
from rulebandit.core.jit import kernel

SCOPES = ("own", "versus", "shared")
OWN, VERSUS, SHARED = range(len(SCOPES))


class ActionCoding(NamedTuple):
    """code(j, a) = own[j] * [a = actions[j]] + common[j]"""

    actions: Ints  # (terms,)
    own: Floats  # (terms,)
    common: Floats  # (terms,)


def coding_of(scopes: Ints, actions: Ints, count: int) -> ActionCoding:
    """For terms of these scopes and own actions, among `count` actions."""
    other = versus_code(count)
    own, common = np.array([[1, 1 - other, 0], [0, other, 1]]).take(scopes, 1)
    return ActionCoding(actions, own, common)


def versus_code(actions: int) -> float:
    """A VERSUS term's code for each action but its own."""
    return -1 / max(actions - 1, 1)


@kernel
def code(coding: ActionCoding, term: int, action: Any, with_common: bool) -> Any:
    """For one action or many. A difference between actions needs no part that is common to all."""
    return coding.own[term] * (coding.actions[term] == action) + coding.common[term] * with_common
