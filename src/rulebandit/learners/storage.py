"""The three parts of a saved learner, and what every learner puts in them.

    evidence      which learner, its settings, actions and columns, and the rows that it remembers
    model         its terms and weights, or its counts
    checkpoint    whatever else makes the resume exact; used only if its version is today's

The first two have a stable layout, which docs/saved-learners.md gives. Each of the package's
learners adds to them in `_store_parts`, and checks what it takes in `_restore_parts`.
"""

from typing import Any, TypedDict, get_args

import numpy as np

from rulebandit.core.actions import CANDIDATES, Actions, Bits, Named
from rulebandit.core.arrays import Floats
from rulebandit.core.errors import InputError
from rulebandit.core.saving import flattened, rebuilt, stored_class
from rulebandit.core.shapes import Shape, Sizes, checked
from rulebandit.tables.candidates import PREFIX
from rulebandit.tables.joining import SIGNS
from rulebandit.tables.pairs import Attribute, PairSchema, Relation
from rulebandit.tables.schema import LOWEST_CODE, MAX_COLUMNS, OTHER, Field, Schema
from rulebandit.tables.table import Kind


class Stored(TypedDict):
    evidence: dict[str, Any]
    model: dict[str, Any]
    checkpoint: dict[str, Any]


def opening(learner: Any) -> Stored:
    """What is stored of any learner. Attributes that a user's class adds are stored as they are."""
    actions, attributes = learner.actions, learner.__getstate__()
    added = {name: v for name, v in attributes.items() if name not in learner._stored_attributes}
    return Stored(
        evidence={
            "learner": type(learner).__name__,
            "seed": learner._given_seed,
            "settings": dict(learner._given_settings),
            "actions": _written_actions(actions),
            "removed": list(actions.removed),
            "columns": list(map(_written_column, learner.schema.fields)),
        },
        model={"attributes": _flattened(added)} if added else {},
        checkpoint={
            "version": learner._state_version,
            "rng": learner.rng,
            "uncoded": [list(map(list, f.counts.items())) for f in learner.schema.fields],
        },
    )


def _written_actions(actions: Actions) -> Any:
    if isinstance(actions, Bits):
        return {"bits": actions.width}
    return None if actions is CANDIDATES else list(actions)


def _written_column(field: Field) -> dict[str, Any]:
    column = {"name": field.name, "type": field.kind, "categories": field.levels}
    if isinstance(field, Relation):
        column["relation"] = [field.attribute, field.sign, field.column]
    return column


def learner_of(stored: Stored) -> Any:
    return stored_class(stored["evidence"]["learner"])._from_stored(stored)


def restored(cls: Any, stored: Stored) -> Any:
    """A learner of this class, which has checked all that it took from the parts."""
    evidence, model, checkpoint = stored["evidence"], stored["model"], stored.get("checkpoint", {})
    learner = cls.__new__(cls)
    # A user's constructor may take anything, so only the package's own is run.
    our_base(cls).__init__(learner, _actions(evidence), evidence["seed"], **evidence["settings"])
    learner.schema = (pair_schema_of if learner.actions is CANDIDATES else schema_of)(
        evidence["columns"]
    )
    if checkpoint.get("version") == cls._state_version:
        learner.rng = checked(checkpoint["rng"], np.uint64, Shape("1"), "checkpoint.rng", {})
        for field, uncoded in zip(
            learner.schema.fields, checkpoint.get("uncoded", []), strict=False
        ):
            field.counts.update({str(text): int(count) for text, count in uncoded})
    else:
        checkpoint = {}
    learner._restore_parts(Stored(evidence=evidence, model=model, checkpoint=checkpoint))
    if "attributes" in model:
        added = _rebuilt(model["attributes"])
        for name in cls._stored_attributes & added.keys():
            raise InputError(f"model.attributes may not hold {name!r}")
        learner.__setstate__(learner.__getstate__() | added)
    return learner


def our_base(cls: Any) -> Any:
    """The package's own class that a learner's class is, or comes from."""
    return next(base for base in cls.__mro__ if base.__module__.startswith("rulebandit."))


def _flattened(attributes: dict[str, Any]) -> list[Any]:
    """Learners come first, so that a user's state that holds theirs can refer to them."""
    inner = {name: value for name, value in attributes.items() if hasattr(value, "_to_stored")}
    states = {name: learner.state for name, learner in inner.items()}
    return [[name, flattened(value, states)] for name, value in (inner | attributes).items()]


def _rebuilt(stored: list[Any]) -> dict[str, Any]:
    attributes: dict[str, Any] = {}
    states: dict[str, Any] = {}
    for name, flat in stored:
        attributes[name] = rebuilt(flat, states)
        if hasattr(attributes[name], "_to_stored"):
            states[name] = attributes[name].state
    return attributes


def add_members(stored: Stored, inner: list[Stored]) -> None:
    """Put each part of the learners inside a learner into its own part of that name."""
    stored["evidence"]["members"] = [member["evidence"] for member in inner]
    stored["model"]["members"] = [member["model"] for member in inner]
    stored["checkpoint"]["members"] = [member["checkpoint"] for member in inner]


def members(stored: Stored) -> list[Stored]:
    """What `add_members` was given."""
    evidence, models = stored["evidence"]["members"], stored["model"]["members"]
    checkpoints = stored["checkpoint"].get("members", [{}] * len(evidence))
    parts = zip(evidence, models, checkpoints, strict=True)
    return [Stored(evidence=e, model=m, checkpoint=c) for e, m, c in parts]


def schema_of(columns: list[dict[str, Any]]) -> Schema:
    fields = []
    for column in columns:
        name, kind, levels = column["name"], column["type"], column["categories"]
        codes = {level: float(code) for code, level in enumerate(levels)}
        sound = kind in get_args(Kind) and kind != "blank" and len(codes) == len(levels)
        if not (sound and {type(name), *map(type, codes)} == {str}):
            raise InputError(f"the column {name!r} has no known type, or unsound categories")
        fields.append(Field(name, kind, codes))
    if not len({field.name for field in fields}) == len(fields) <= MAX_COLUMNS:
        raise InputError("its columns are too many, or two have one name")
    return Schema(fields)


def pair_schema_of(columns: list[dict[str, Any]]) -> PairSchema:
    fields = PairSchema().fields
    if columns[0] != _written_column(fields[0]):
        raise InputError("its first column is not the candidates' key")
    plain = schema_of(columns[1:]).fields
    kinds = {f.name: f.kind for f, c in zip(plain, columns[1:], strict=True) if "relation" not in c}
    for field, column in zip(plain, columns[1:], strict=True):
        if "relation" in column:
            field = Relation.of(*column["relation"])
            alike = kinds[PREFIX + field.attribute] == kinds[field.column]
            if not alike or field.sign not in SIGNS or _written_column(field) != column:
                raise InputError(f"the column {column['name']!r} is no sound relation")
        elif field.name.startswith(PREFIX):
            field = Attribute(field.name, field.kind, field.codes, digested=True)
        fields.append(field)
    return PairSchema(fields)


def checked_contexts(stored: Any, fields: list[Field], sizes: Sizes, name: str = "rows") -> Floats:
    """Coded contexts, as many as `sizes` has under their `name`."""
    shape = Shape(f"{name}, {len(fields)}", finite=False)
    contexts = checked(stored, np.float64, shape, f"evidence.{name}.contexts", sizes)
    for field, cells in zip(fields, contexts.T, strict=True):
        check_cells(field, cells)
    return contexts


def check_cells(field: Field, cells: Floats) -> None:
    """Refuse a code that stands for no category, since codes are used as indices."""
    if field.kind == "text":
        known = np.clip(
            np.rint(cells), LOWEST_CODE if field.digested else OTHER, len(field.codes) - 1
        )
        if not np.array_equal(known, cells, equal_nan=True):
            raise InputError(f"it holds a category that the column {field.name!r} does not have")


def _actions(evidence: dict[str, Any]) -> Actions:
    actions = evidence["actions"]
    if isinstance(actions, dict):
        return Bits(actions["bits"])
    return CANDIDATES if actions is None else Named(actions, evidence["removed"])
