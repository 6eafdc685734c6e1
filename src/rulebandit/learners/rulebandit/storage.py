"""RuleBandit's evidence and model in a saved file: the parts whose layout is stable."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np

from rulebandit.core.actions import Actions
from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.core.errors import InputError, real, unknown
from rulebandit.core.shapes import Shape, Sizes, check_range, checked, unpacked
from rulebandit.learners.base import MAX_REWARD
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.model.action_coding import SCOPES, SHARED
from rulebandit.learners.rulebandit.model.stacking import PARTS
from rulebandit.learners.rulebandit.offers import Offers
from rulebandit.learners.rulebandit.rebuild import Evidence, KnownModel, KnownTerm
from rulebandit.learners.rulebandit.replay_buffer import new_rows
from rulebandit.learners.rulebandit.set_sample import SampledSets
from rulebandit.learners.rulebandit.state import Controls
from rulebandit.learners.storage import checked_contexts
from rulebandit.rules.document import parsed_condition, written_condition
from rulebandit.rules.translation import conditions_of, literal_of
from rulebandit.tables.schema import Field, Schema


class _Counts(NamedTuple):
    costs: Annotated[Floats, Shape("actions")]
    owed: Annotated[Floats, Shape("actions", low=0)]
    steps: int
    studied: int
    live: bool


class _Outcomes(NamedTuple):
    actions: Annotated[Ints, Shape("rows", below="actions")]
    rewards: Annotated[Floats, Shape("rows")]
    steps: Annotated[Ints, Shape("rows", below="steps")]
    weights: Annotated[Floats, Shape("rows", low=0)]


class _Offered(NamedTuple):
    allowed: Annotated[Flags, Shape("offers, actions")]
    steps: Annotated[Ints, Shape("offers", below="steps + 1")]


class _Sampled(NamedTuple):
    sets: Annotated[Ints, Shape("offers")]
    steps: Annotated[Ints, Shape("offers", below="steps + 1")]


def written_evidence(evidence: Evidence) -> dict[str, Any]:
    controls, rows, offers, steps, studied = evidence
    outcomes = _Outcomes(rows.actions, rows.rewards, rows.steps, rows.weights)
    return {
        **_Counts(controls.costs, controls.owed, steps, studied, bool(controls.live[0]))._asdict(),
        "rows": {"contexts": rows.contexts, **outcomes._asdict()},
        "offers": offers._asdict(),
    }


def parsed_evidence(stored: Any, fields: list[Field], controls: Controls) -> Evidence:
    """`controls` are those of a new agent with the stored settings."""
    sizes: Sizes = {"actions": len(controls.costs)}
    counts = unpacked(_Counts, stored, "evidence", sizes)
    sizes["steps"] = counts.steps
    outcomes = unpacked(_Outcomes, stored["rows"], "evidence.rows", sizes)
    check_range(outcomes.rewards, -MAX_REWARD, MAX_REWARD, "evidence.rows.rewards")
    if np.any(np.diff(outcomes.steps) <= 0):
        raise InputError("evidence.rows.steps does not count upward")
    rows = new_rows(checked_contexts(stored["rows"]["contexts"], fields, sizes), *outcomes)
    layout, kind = (_Sampled, SampledSets) if controls.among_candidates else (_Offered, Offers)
    offered: Any = unpacked(layout, stored["offers"], "evidence.offers", sizes)
    contexts = checked_contexts(stored["offers"]["contexts"], fields, sizes, "offers")
    controls = controls._replace(costs=counts.costs, owed=counts.owed, live=np.array([counts.live]))
    return Evidence(controls, rows, kind(contexts, *offered), counts.steps, counts.studied)


def written_model(model: KnownModel, schema: Schema, actions: Sequence[Any]) -> dict[str, Any]:
    """Each literal is one condition, in a policy file's syntax."""

    def written(term: KnownTerm) -> dict[str, Any]:
        conditions = (c for literal in term.literals for c in conditions_of(schema, (literal,)))
        return {
            "if": list(map(written_condition, conditions)),
            "scope": SCOPES[term.scope],
            **({} if term.scope == SHARED else {"action": _plain(actions[term.action])}),
            "weight": term.weight,
            "inclusion": term.inclusion,
        }

    per = {"per": schema.fields[model.per[0]].name} if model.per else {}
    return {
        "link": {"low": model.low, "span": model.span, **per},
        "intercepts": model.intercepts.tolist(),
        "stacking": model.stacking.tolist(),
        "terms": list(map(written, model.terms)),
    }


def _plain(action: Any) -> Any:
    return list(action) if isinstance(action, tuple) else action


def parsed_model(model: Any, schema: Schema, actions: Actions) -> KnownModel:
    def parsed(entry: dict[str, Any]) -> KnownTerm:
        if not 0 < len(entry["if"]) <= config.MAX_TERM_LENGTH:
            raise InputError(f"a term has 1 to {config.MAX_TERM_LENGTH} conditions")
        if entry["scope"] not in SCOPES:
            raise unknown("scope", entry["scope"], SCOPES)
        scope = SCOPES.index(entry["scope"])
        return KnownTerm(
            tuple(literal_of(schema, parsed_condition(condition)) for condition in entry["if"]),
            scope,
            0 if scope == SHARED else actions.index(entry["action"]),
            real("a term's weight", entry["weight"]),
            real("a term's inclusion", entry["inclusion"], 0, 1),
        )

    intercepts, stacking = (np.array(model[key], np.float64) for key in ("intercepts", "stacking"))
    check_range(stacking[:1], config.MIN_RULES_WEIGHT, np.inf, "model.stacking")
    return KnownModel(
        real("the link's low", model["link"]["low"]),
        real("the link's span", model["link"]["span"], 0, strict=True),
        checked(intercepts, np.float64, Shape(str(len(actions))), "model.intercepts", {}),
        checked(stacking, np.float64, Shape(str(PARTS), low=0), "model.stacking", {}),
        list(map(parsed, model["terms"][: config.MAX_TERMS - 1])),
        [schema.slots[model["link"]["per"]]] if "per" in model["link"] else [],
    )
