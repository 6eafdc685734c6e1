"""The base of the learners that read their contexts as bits."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from rulebandit.core.actions import MAX_ACTIONS
from rulebandit.core.arrays import Array, Floats
from rulebandit.core.errors import InputError
from rulebandit.core.shapes import copy_checked
from rulebandit.learners.base import Learner
from rulebandit.learners.storage import Stored
from rulebandit.tables.schema import Field


class BitLearner(Learner):
    """Its state has a field `inputs`, of `Conjunctions` or `Situations`, and arrays with a row
    for each.

    A subclass writes `grow` and `parameters`.
    """

    lists_actions = True  # whether it keeps something for every action
    _stored_attributes = Learner._stored_attributes | {"state", "reward_range"}

    def __init__(self, actions: Iterable[Any], seed: int | None = None) -> None:
        super().__init__(actions, seed)
        if self.lists_actions and len(self.actions) > MAX_ACTIONS:
            raise InputError(
                f"{type(self).__name__} takes at most {MAX_ACTIONS:,} actions; "
                f"for {self.actions}, wrap it in a Cascade"
            )

    def grow(self, inputs: Any) -> None:
        """Replace the state by one with these `inputs`, which may have more rows."""
        raise NotImplementedError

    def parameters(self) -> dict[str, Array]:
        """The state's weights or counts, not copied, by their names in a saved file."""
        raise NotImplementedError

    def check_parameters(self) -> None:
        """Refuse loaded parameters that are no sound indices."""

    def widen(self, fields: list[Field]) -> None:
        inputs = self.state.inputs
        self.grow(inputs.over(inputs.literals.widened(fields)))

    def upkeep(self) -> None:
        self.survey(self.state.inputs.literals.latest())

    def survey(self, rows: Floats) -> None:
        """Add the literals that these coded rows call for, as far as there is room."""
        inputs, fields = self.state.inputs, self.schema.fields
        wanted = inputs.literals.wanted(fields, rows) if len(rows) else []
        if wanted and len(wanted) > (room := max(0, inputs.room - inputs.literals.size)):
            wanted = wanted[:room]
            warnings.warn(
                f"{type(self).__name__} has no room for more conditions, and ignores some values; "
                "give it fewer columns, or a lower k if it has one",
                stacklevel=1,
            )
        literals = inputs.literals.extended(wanted, fields)
        self.grow(inputs.over(literals))

    def _store_parts(self, stored: Stored) -> None:
        super()._store_parts(stored)
        inputs = self.state.inputs
        inputs.literals.store(stored)
        stored["model"] |= inputs.parameters() | self.parameters()

    def _restore_parts(self, stored: Stored) -> None:
        super()._restore_parts(stored)
        inputs, model = self.state.inputs, stored["model"]
        self.grow(inputs.restored(inputs.literals.restored(stored, self.schema.fields), model))
        for name, array in self.parameters().items():
            copy_checked(model[name], array, f"model.{name}")
        self.check_parameters()


def with_rows(array: Array, rows: int) -> Array:
    """The array, with zeros added to make up so many rows."""
    if len(array) == rows:
        return array
    longer = np.zeros((rows, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer
