"""The base of the learners that are made of other learners."""

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np

from rulebandit.core.errors import InputError
from rulebandit.core.shapes import copy_checked
from rulebandit.learners import storage
from rulebandit.learners.base import Factory, Learner
from rulebandit.learners.storage import Stored
from rulebandit.tables.schema import Field, Schema


class Wrapper(Learner):
    """Its state has `members`, a tuple of their states, and `due`, a flag for each one's upkeep."""

    _stored_attributes = Learner._stored_attributes | {"state", "reward_range", "_members"}

    def recruit(self, learner: Factory, actions: Iterable[Any], count: int) -> None:
        """Make the members, each with a seed of its own."""
        if not callable(learner):
            raise InputError(
                "learner must be a class, such as rb.IE, or a function from actions and a seed "
                f"to a new learner, not a {type(learner).__name__}"
            )
        seeds = np.random.default_rng(self.rng).integers(2**62, size=count).tolist()
        self._members = [learner(actions, seed) for seed in seeds]
        first = self._members[0]
        alike = all(type(member) is type(first) for member in self._members)
        new = len(set(map(id, self._members))) == count and isinstance(first, Learner)
        if not (alike and new and first.actions == actions and not first.schema.fields):
            raise InputError(f"learner must make a new learner, of one kind, for {actions}")

    def fields_of(self, member: int, fields: list[Field]) -> list[Field]:
        """The columns that a member sees."""
        return fields

    def resize(self, fields: list[Field]) -> None:
        """Make its own state ready for these columns, and for its members as they now are."""

    @property
    def members(self) -> list[Learner]:
        """The learners inside, to look at: their `policy`, say."""
        return [self._informed(j) for j in range(len(self._members))]

    def widen(self, fields: list[Field]) -> None:
        members = copy.deepcopy(self._members)  # so that a refusal by one changes none
        for j, member in enumerate(members):
            member.widen(self.fields_of(j, fields))
        self._members = members
        self.resize(fields)
        self._gather()

    def upkeep(self) -> None:
        for j in np.flatnonzero(self.state.due).tolist():
            self._informed(j).upkeep()
        self.state.due[:] = False
        self._gather()

    def _informed(self, j: int) -> Learner:
        self._members[j].schema = Schema(self.fields_of(j, self.schema.fields))
        return self._members[j]

    def _gather(self) -> None:
        self.state = self.state._replace(members=tuple(m.state for m in self._members))

    def _store_parts(self, stored: Stored) -> None:
        super()._store_parts(stored)
        stored["model"]["upkeep due"] = self.state.due
        storage.add_members(stored, [member._to_stored() for member in self.members])

    def _restore_parts(self, stored: Stored) -> None:
        members, fields = list(map(storage.learner_of, storage.members(stored))), self.schema.fields
        wanted = [(m.actions, self.fields_of(j, fields)) for j, m in enumerate(self._members)]
        found = [(member.actions, member.schema.fields) for member in members]
        if found != wanted or len({type(member) for member in members}) > 1:
            raise InputError("its members are not of one kind, with its actions and columns")
        self._members = members
        self.resize(fields)
        self._gather()
        copy_checked(stored["model"]["upkeep due"], self.state.due, "model.upkeep due")
        super()._restore_parts(stored)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"state": self.state._replace(members=())}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        super().__setstate__(saved)
        self._gather()
