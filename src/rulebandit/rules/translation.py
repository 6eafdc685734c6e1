"""Between a learner's literals and conditions in the user's names and units."""

import math
from collections.abc import Iterable
from dataclasses import replace

from rulebandit.core.errors import InputError, unknown
from rulebandit.rules.conditions import Condition, between, flag, in_words, listing, shortened
from rulebandit.rules.literals import Literal, Term, at_least, equal, holds, present, under
from rulebandit.tables.candidates import PREFIX
from rulebandit.tables.pairs import Attribute, PairSchema, Relation
from rulebandit.tables.schema import Field, Schema
from rulebandit.tables.table import classify

_OPPOSITES = {"=": "!=", "<=": ">", "<": ">="}  # of the signs that a `Relation` can have


def conditions_of(schema: Schema, term: Term) -> tuple[Condition, ...]:
    """A term as conditions, merged by column. Those that always hold are left out."""
    by_slot: dict[int, list[Literal]] = {}
    for literal in term:
        by_slot.setdefault(int(literal.slot), []).append(literal)
    merged = (c for slot in sorted(by_slot) for c in _merge(schema.fields[slot], by_slot[slot]))
    return spelled_out(schema, (c for c in merged if c.tests or not c.missing))


def spelled_out(schema: Schema, conditions: Iterable[Condition]) -> tuple[Condition, ...]:
    """Conditions on a schema's fields as a user would put them: those on the context first, and
    those on a `Relation` in terms of its two columns."""
    fields = ((schema.fields[schema.slots[c.column]], c) for c in conditions)
    ordered = sorted(fields, key=lambda each: isinstance(each[0], Attribute | Relation))
    return tuple(_related(schema, f, c) if isinstance(f, Relation) else c for f, c in ordered)


def described(schema: Schema, term: Term) -> str:
    """A term in words."""
    conditions = conditions_of(schema, term)
    if isinstance(schema, PairSchema):
        return in_words(shortened(conditions, schema.context.slots))
    return in_words(conditions)


def literal_of(schema: Schema, condition: Condition) -> Literal:
    """The literal from which `conditions_of` would make this condition."""
    if condition.other is not None:
        return _literal_of_relation(schema, condition)
    if (slot := schema.slots.get(condition.column)) is None:
        raise unknown("column", condition.column, schema.slots)
    field = schema.fields[slot]
    match field.kind if field.kind == condition.kind else None, condition.tests, condition.missing:
        case str(), (), False:
            return present(slot)
        case str(), (("in", ()),), True:
            return present(slot, negated=True)
        case "boolean", (("in", (value,)),), False:
            return at_least(slot, 1.0) if value else under(slot, 1.0)
        case "number" | "date", ((">=" | "<" as sign, value),), False:
            return (at_least if sign == ">=" else under)(slot, classify(field.name, value)[1])
        case "text", ((_, (value,)),), negated if value in field.codes:
            if negated == condition.excludes:
                return equal(slot, field.codes[value], negated)
    raise InputError(f"{condition} is not a condition that a term can have")


def _related(schema: Schema, field: Relation, condition: Condition) -> Condition:
    """What a condition on a relation's flag says of its two columns."""
    own, other = (schema.fields[schema.slots[n]] for n in (PREFIX + field.attribute, field.column))
    kind = own.kind if own.kind == other.kind else "number"  # which a boolean can stand for
    related = replace(condition, column=own.name, kind=kind, other=other.name)
    if condition.only_missing or not condition.tests:
        return related
    sign = field.sign if condition.tests == (("in", (True,)),) else _OPPOSITES[field.sign]
    return replace(related, tests=((sign, other.name),))


def _literal_of_relation(schema: Schema, condition: Condition) -> Literal:
    for slot, field in enumerate(schema.fields):
        if isinstance(field, Relation) and field.column == condition.other:
            for literal in (
                at_least(slot, 1.0),
                under(slot, 1.0),
                present(slot),
                present(slot, True),
            ):
                if conditions_of(schema, (literal,)) == (condition,):
                    return literal
    raise InputError(f"{condition} is not a relation that the learner knows")


def _merge(field: Field, literals: list[Literal]) -> list[Condition]:
    def passes(code: float) -> bool:
        return all(holds(literal, code) for literal in literals)

    missing = passes(math.nan)
    if field.kind == "boolean":
        return [flag(field.name, passes(0), passes(1), missing)]
    points = [float(literal.low) for literal in literals if literal.low == literal.high]
    ranges = [literal for literal in literals if literal.low != literal.high]
    low = max((float(literal.low) for literal in ranges), default=-math.inf)
    high = min((float(literal.high) for literal in ranges), default=math.inf)
    if low > high or any(r.negated for r in ranges) or any(map(_is_equality, literals)):
        return [listing(field, "in", [code for code in points if passes(code)], missing)]
    excluded = [code for code in points if low <= code <= high]
    if excluded and (low, high) == (-math.inf, math.inf):
        return [listing(field, "not in", excluded, missing)]
    bounds = between(field, low, math.nextafter(high, math.inf), missing)
    return [bounds, listing(field, "not in", excluded, True)]


def _is_equality(literal: Literal) -> bool:
    return literal.low == literal.high and not literal.negated
