"""Builds RuleBandit again from its evidence and its terms alone.

The rows are learned once more in their order, with none forgotten. That refits the experts, whose
stacking weights need forecasts that were made before their rewards were known. The known terms then
join a last few searches, since the rows at hand may not be enough to find them afresh.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats
from rulebandit.core.errors import InputError
from rulebandit.core.jit import entry
from rulebandit.core.learning import learn_rows
from rulebandit.core.rng import new_rng
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.expert_refit import Trials
from rulebandit.learners.rulebandit.fit import Fit, first_fit, holding
from rulebandit.learners.rulebandit.model.action_coding import SHARED
from rulebandit.learners.rulebandit.model.exposure import units
from rulebandit.learners.rulebandit.pair_refit import with_effects
from rulebandit.learners.rulebandit.refit import refitted, studied
from rulebandit.learners.rulebandit.replay_buffer import Rows
from rulebandit.learners.rulebandit.search.pool import blank_pool, joined, root_pool
from rulebandit.learners.rulebandit.search.term_search import believed, rebinned
from rulebandit.learners.rulebandit.state import Controls
from rulebandit.rules.literals import RECORD, Term, as_records
from rulebandit.rules.translation import conditions_of, literal_of
from rulebandit.tables.candidates import ID, PREFIX
from rulebandit.tables.pairs import KEY_SLOT, Key, Relation
from rulebandit.tables.schema import OTHER, Field, Schema

_learn_rows = entry(learn_rows)


class Evidence(NamedTuple):
    controls: Controls
    rows: Rows
    offers: Any  # `Offers`, or for candidates `SampledSets`
    steps: int
    studied: int


class KnownTerm(NamedTuple):
    literals: Term
    scope: int
    action: int
    weight: float
    inclusion: float


class KnownModel(NamedTuple):
    low: float
    span: float
    intercepts: Floats
    stacking: Floats  # each part's weight
    terms: list[KnownTerm]
    per: Sequence[int] = ()  # the slot of the exposure, if there is one


def model_of(fit: Fit) -> KnownModel:
    link, rules = fit.state.link, fit.state.rules
    intercepts = rules.mean[: rules.tries.shape[1]] + rules.weights[0]
    weights, per = fit.state.experts.stacking.weights, fit.state.exposure.slots.tolist()
    return KnownModel(link.low, link.span, intercepts, weights, terms_of(fit), per)


def evidence_of(fit: Fit, offers: Any) -> Evidence:
    buffer, slots = fit.state.buffer, offers.contexts.shape[1]
    rows = buffer.rows._replace(contexts=np.ascontiguousarray(buffer.rows.contexts[:, :slots]))
    rows = rows._replace(rewards=rows.rewards * units(fit.state.exposure, rows.contexts))
    return Evidence(fit.state.controls, rows, offers, buffer.steps, fit.studied)


def terms_of(fit: Fit) -> list[KnownTerm]:
    """All but the root."""
    rules, pool = fit.state.rules, fit.search.pool
    columns = pool.scopes, pool.actions, rules.weights, pool.inclusion
    details = enumerate(zip(*(column.tolist() for column in columns), strict=True))
    return [KnownTerm(rules.term(j), *each) for j, each in details if j]


def rebuilt(evidence: Evidence, terms: list[KnownTerm], fields: list[Field], seed: int) -> Fit:
    controls, rows = evidence.controls, evidence.rows
    fit = first_fit(controls._replace(owed=np.zeros_like(controls.owed)), seed, len(fields))
    if done := int(rows.steps.searchsorted(evidence.studied)):
        log = rows.take(slice(done))._replace(steps=np.arange(done))
        fit = studied(_with_terms(holding(fit, log), terms, fields), fields)
    while done < rows.size:
        rest = rows.take(slice(done, None))
        taken, due = _learn_rows(fit.state, rest.contexts, rest.actions, rest.rewards, new_rng(0))
        done += taken
        if due:
            fit = refitted(fit, fields, None)
    if rows.size > fit.studied:
        fit = _with_terms(fit, terms, fields)
        for _ in range(config.SEARCHES_AFTER_CHANGE):
            fit = refitted(fit, fields, None)
    return _dated(fit, evidence).with_state(controls=controls).ready()


def with_model(fit: Fit, model: KnownModel, fields: list[Field]) -> Fit:
    """With a stored model in place of the rules that were found, if the rows bear all its terms.
    One search is a random draw, so this keeps the choices that the saved agent made. A curve's
    steps are not independent, as `believed` takes terms to be, so there the refit stands."""
    terms = sorted(model.terms, key=lambda term: term.action)
    seeded = _with_terms(fit._replace(search=fit.search._replace(pool=root_pool())), terms, fields)
    if not fit.state.buffer.filled[0] or seeded.search.pool.size <= len(terms):
        return fit
    if fit.state.ordered or [*model.per] != fit.state.exposure.slots.tolist():
        return fit
    link, level = fit.state.link._replace(low=model.low, span=model.span), model.intercepts.mean()
    mean = np.concatenate([model.intercepts - level, [level], [term.weight for term in terms]])
    rules = believed(seeded.search, fit.state.buffer, link, mean)
    experts, stacking = fit.state.experts, fit.state.experts.stacking
    if np.all(stacking.awake | (model.stacking == 0)):  # else an expert has not been refitted
        experts = experts._replace(stacking=stacking._replace(weights=model.stacking))
    return with_effects(seeded.with_state(link=link, rules=rules, experts=experts)).ready()


def _with_terms(fit: Fit, terms: list[KnownTerm], fields: list[Field]) -> Fit:
    """With these terms in the pool, and the likely ones in the sample that a search starts from."""
    search, known = fit.search, blank_pool(len(terms))
    number = len(search.splits.literals)
    for j, term in enumerate(terms):
        known.terms[j, : len(term.literals)] = number + np.arange(len(term.literals))
        known.scopes[j], known.actions[j], known.inclusion[j] = (
            term.scope,
            term.action,
            term.inclusion,
        )
        known.sampled[j] = term.inclusion > 0.5
        number += len(term.literals)
    added = as_records(literal for term in terms for literal in term.literals)
    literals = np.concatenate([search.splits.literals, added]).view(RECORD)
    search = search._replace(pool=joined(search.pool, known))
    return fit._replace(search=rebinned(search, fields, fit.state.buffer, literals))


def _dated(fit: Fit, evidence: Evidence) -> Fit:
    """A replay counts its steps from 0. Give every row and event its true step again."""
    buffer, kernel, steps = fit.state.buffer, fit.state.experts.kernel, evidence.rows.steps
    forgotten = evidence.steps - len(steps)
    buffer.rows.steps[:] = steps
    kernel.steps[: kernel.filled[0]] = steps[kernel.steps[: kernel.filled[0]]]
    fit = fit._replace(
        search=fit.search._replace(binned_at=fit.search.binned_at + forgotten),
        trials=Trials(*(step + forgotten for step in fit.trials)),
        studied=evidence.studied,
    )
    return fit.with_state(buffer=buffer._replace(forgotten=forgotten))


def without_action(
    evidence: Evidence, terms: list[KnownTerm], action: int
) -> tuple[Evidence, list[KnownTerm]]:
    controls, rows = evidence.controls, evidence.rows.take(evidence.rows.actions != action)
    controls = controls._replace(
        costs=np.delete(controls.costs, action), owed=np.delete(controls.owed, action)
    )
    rows = rows._replace(actions=rows.actions - (rows.actions > action))
    kept = (term for term in terms if term.scope == SHARED or term.action != action)
    terms = [term._replace(action=term.action - (term.action > action)) for term in kept]
    offers = evidence.offers._replace(allowed=np.delete(evidence.offers.allowed, action, 1))
    return evidence._replace(controls=controls, rows=rows, offers=offers), terms


def narrowed(
    evidence: Evidence, fields: list[Field], columns: Iterable[str], before: int
) -> tuple[Evidence, list[Field]]:
    """Without these columns, the rows from `before` a step, and the categories of no other row."""
    rows = evidence.rows.take(evidence.rows.steps >= before)
    offers = evidence.offers.take(evidence.offers.steps >= before)
    slots = [slot for slot, field in enumerate(fields) if not _sources(field) & {*columns}]
    contexts, kept = np.concatenate([rows.contexts, offers.contexts]).take(slots, 1), []
    for cells, field in zip(contexts.T, (fields[slot] for slot in slots), strict=True):
        levels, codes = field.levels, {}
        if field.kind == "text":
            known = cells > OTHER
            used, cells[known] = np.unique(cells[known], return_inverse=True)
            codes = {levels[int(old)]: float(new) for new, old in enumerate(used)}
        kept.append(replace(field, codes=codes, counts={}))
    if PREFIX + ID in columns and isinstance(fields[KEY_SLOT], Key):
        contexts[:, KEY_SLOT] = np.nan
    rows = rows._replace(contexts=contexts[: rows.size])
    offers = offers._replace(contexts=contexts[rows.size :])
    return evidence._replace(rows=rows, offers=offers), kept


def _sources(field: Field) -> set[str]:
    """The columns without which a field cannot stay."""
    if isinstance(field, Relation):
        return {field.name, PREFIX + field.attribute, field.column}
    return set() if isinstance(field, Key) else {field.name}


def moved(terms: list[KnownTerm], old: Schema, new: Schema) -> list[KnownTerm]:
    """Those terms whose columns and categories a new schema has, in its slots and codes."""
    kept = []
    for term in terms:
        conditions = (c for literal in term.literals for c in conditions_of(old, (literal,)))
        with suppress(InputError):
            kept.append(term._replace(literals=tuple(literal_of(new, c) for c in conditions)))
    return kept
