"""After each search: put useless experts to sleep, give sleepers a trial, and refit the rest.

Sleepers get a trial each time that the number of steps doubles, or for pairs triples. Features are
chosen afresh, and the linear expert relearns them, each time that the buffer has grown by half. The
kernel weighs a column by how much the terms and the linear slopes use it, a cheap stand-in for
automatic relevance determination (Neal 1996). All of this is our own heuristic.
"""

from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Ints
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.drift.order import arrive_sorted
from rulebandit.learners.rulebandit.model.crosses import by_feature, crossed, fit_crosses
from rulebandit.learners.rulebandit.model.evidence import fit_grouped
from rulebandit.learners.rulebandit.model.experts import Experts, no_experts
from rulebandit.learners.rulebandit.model.features import fit_features, transformed
from rulebandit.learners.rulebandit.model.kernel import inherit, new_kernel
from rulebandit.learners.rulebandit.model.linear import new_linear, refit_linear
from rulebandit.learners.rulebandit.model.link import Link, scaled, scores_of
from rulebandit.learners.rulebandit.model.rule_ensemble import RuleEnsemble
from rulebandit.learners.rulebandit.model.softmax import SOFTMAX
from rulebandit.learners.rulebandit.model.stacking import (
    KERNEL,
    LINEAR,
    pruned,
    usable_parts,
    woken,
)
from rulebandit.learners.rulebandit.replay_buffer import ReplayBuffer, Rows
from rulebandit.learners.rulebandit.search.term_search import TermSearch
from rulebandit.tables.binning import Binning
from rulebandit.tables.pairs import Key, Relation, id_slots, slots_of
from rulebandit.tables.schema import Field


class Trials(NamedTuple):
    """The steps at which the experts were last woken, fitted afresh, and reviewed."""

    woken_at: int = 0
    fitted_at: int = 0
    reviewed_at: int = 0


def refit_experts(
    experts: Experts,
    trials: Trials,
    fields: list[Field],
    search: TermSearch,
    rules: RuleEnsemble,
    buffer: ReplayBuffer,
    link: Link,
    variety: int,
) -> tuple[Experts, Trials]:
    rows, steps, actions = buffer.rows, buffer.steps, rules.tries.shape[1]
    columns = len(search.binning.slots)
    if rows.size < config.MIN_EXPERT_ROWS or not columns or arrive_sorted(rows, link):
        return no_experts(actions, experts.rng), Trials()
    stacking, rested = experts.stacking, steps - trials.woken_at
    if rested >= config.TRIAL_STEPS:
        proof = min(rows.size / config.PROOF_ROWS, config.MAX_PROOF)
        stacking = pruned(stacking, trials.reviewed_at / steps, proof)
    rest = trials.woken_at * (config.PAIR_REST if variety else 1)
    rest = min(rest, config.MAX_REST_BUFFERS * rows.size)
    usable = usable_parts(actions)
    if waking := not stacking.awake[usable].all() and rested >= rest:
        stacking = woken(stacking, usable, not trials.woken_at and rows.size < config.TRIAL_STEPS)
    trials = trials._replace(reviewed_at=steps, woken_at=steps if waking else trials.woken_at)
    if not stacking.awake[LINEAR:].any():
        return no_experts(actions, experts.rng), trials

    old, relevance = experts.kernel, _normalised(_used_by(rules, buffer.slots), columns)
    kept, places = _still_held(old.steps[: old.filled[0]], rows)
    vectors = old.vectors[:, kept]
    if waking or steps - trials.fitted_at >= rows.size / 2:
        trials = trials._replace(fitted_at=steps)
        if fresh := _with_new_features(experts, fields, search, rows, link, relevance):
            experts, vectors = fresh, transformed(fresh.features, rows.contexts[places]).T
    most = min(config.MAX_SUPPORT, config.MIN_SUPPORT + config.SUPPORT_CELLS // actions)
    if variety:  # each vector costs time for every candidate
        most = min(most, config.MIN_SUPPORT + config.PAIR_SUPPORT_CELLS // variety)
    room = max(min(len(kept) + rows.size // 2 + 4, most), len(kept))
    kernel = new_kernel(actions, _feature_weights(experts, relevance, columns), room, link.level)
    inherit(kernel, old, kept, vectors, scaled(link, rows.rewards[places]))
    # A young learner's mean reward is its own doing, and no level of the world.
    centre = link.level * min(steps / config.CENTRED_STEPS, 1) ** 2
    return experts._replace(kernel=kernel, stacking=stacking._replace(centre=centre)), trials


def _still_held(steps: Ints, rows: Rows) -> tuple[Ints, Ints]:
    """Which of these steps are among the rows, and where."""
    places = rows.steps.searchsorted(steps)
    held = np.flatnonzero(rows.steps.take(places, mode="clip") == steps)
    return held, places[held]


def _with_new_features(
    experts: Experts,
    fields: list[Field],
    search: TermSearch,
    rows: Rows,
    link: Link,
    relevance: Floats,
) -> Experts | None:
    """Experts with new features, and the linear one fitted to them. That forgets the rows beyond
    a bounded replay, so a linear expert that is sound is then left to carry on."""
    actions = len(experts.linear[0].mean)
    most = min(int((config.MAX_COVARIANCE_CELLS / actions) ** 0.5), config.MAX_FEATURES)
    relevance = _with_base(relevance, fields, search.binning)
    features = fit_features(search.binning, rows.contexts, search.bins, relevance, most)
    work = len(features.variances) ** 2 + config.REPLAY_WORK_PER_ACTION * actions
    replayed = int(config.REPLAY_WORK / (work + config.REPLAY_WORK_PER_ROW))
    if paired := bool(slots_of(fields, Key)):
        replayed = int(config.GROUPED_WORK / config.MAX_INPUTS**2)
    awake = experts.stacking.awake[LINEAR:KERNEL].any()
    if not awake or _grown(experts.features.slots, features.slots):
        replayed = min(replayed, config.REPLAY_TRIAL_ROWS)
    elif rows.size > replayed:
        return None
    recent = rows.take(slice(-replayed, None))
    values, y = transformed(features, recent.contexts), scaled(link, recent.rewards)
    features = features._replace(variances=values.var(0, dtype=np.float64))
    if paired:
        crosses, groups = fit_crosses(fields, features, relevance)
        scores = scores_of(link, recent.fits)
        independent = fit_grouped(link, crossed(crosses, values), groups, y, scores)
        softmax = new_linear(1, len(crosses.contexts), link, SOFTMAX, 1.0)  # which never wakes
        return experts._replace(features=features, crosses=crosses, linear=(independent, softmax))
    independent, softmax = (
        refit_linear(v, link, values, recent.actions, y) for v in experts.linear
    )
    return experts._replace(features=features, linear=(independent, softmax))


def _with_base(relevance: Floats, fields: list[Field], binning: Binning) -> Floats:
    """Every column has some relevance, but for relations that no term uses, and for many ids."""
    based = relevance + config.BASE_RELEVANCE
    based[[slot for slot in slots_of(fields, Relation) if not relevance[slot]]] = 0
    many = binning.slots[binning.sizes > config.MAX_ID_FEATURES]
    based[[slot for slot in id_slots(fields) if slot in many]] = 0
    return based


def _feature_weights(experts: Experts, relevance: Floats, columns: int) -> Floats:
    """The kernel's weights, scaled to put two random rows a squared distance of 1 apart."""
    slots, variances = experts.features.slots, experts.features.variances
    squares = np.sum([(view.mean**2).sum(0) for view in experts.linear], 0)
    if len(experts.crosses.factors):
        squares = by_feature(experts.crosses, squares, variances)
    explained = squares[1:] * variances[1:]
    both = relevance + _normalised(np.sqrt(np.bincount(slots, explained, len(relevance))), columns)
    weights = np.concatenate([[0], both[slots] + config.BASE_FEATURE_WEIGHT])
    return np.asarray(weights / (2 * np.sum(weights * variances) + 1e-9))


def _used_by(rules: RuleEnsemble, slots: int) -> Floats:
    """The standard deviation that each term adds to a score, shared out among its slots."""
    coverage, lengths = rules.coverage, np.diff(rules.starts)
    deviations = np.abs(rules.weights) * np.sqrt(coverage * (1 - coverage))
    each = np.repeat(deviations / np.maximum(lengths, 1), lengths)
    return np.bincount(rules.literals["slot"], each, slots).astype(np.float64)


def _normalised(relevance: Floats, columns: int) -> Floats:
    """With a mean of 1 over the binned columns."""
    return relevance / float(relevance.sum() / columns + 1e-9)


def _grown(old: Ints, new: Ints) -> bool:
    """Whether a fair part of the features' slots is new."""
    needed = config.NEW_COLUMNS_FRACTION * len(np.unique(old))
    return len(new) > len(old) and len(np.setdiff1d(new, old)) > needed
