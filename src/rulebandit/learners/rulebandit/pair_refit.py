"""The steps of a refit that only candidates need. With listed actions each changes nothing."""

import numpy as np

from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.fit import Fit
from rulebandit.learners.rulebandit.model.effects import effects_of, fit_effects, new_effects
from rulebandit.learners.rulebandit.model.exposure import fit_exposure, per_units, units
from rulebandit.learners.rulebandit.model.link import (
    expit,
    scaled,
    scores_of,
    unscaled,
)
from rulebandit.learners.rulebandit.replay_buffer import Rows
from rulebandit.learners.rulebandit.search.curve import NO_CURVE
from rulebandit.tables.pairs import KEY_SLOT, Attribute, Key, slots_of
from rulebandit.tables.schema import Field


def ordering_slot(fit: Fit, fields: list[Field]) -> int:
    """The slot by which candidates are ordered: the exposure, or else their only number."""
    binning = fit.search.binning
    if not fit.state.controls.among_candidates:
        return NO_CURVE
    graded = binning.slots[binning.ordered & (binning.sizes >= config.MIN_CURVE_STEPS)]
    slots = fit.state.exposure.slots.tolist() or [*{*slots_of(fields, Attribute)} & {*graded}]
    return int(slots[0]) if len(slots) == 1 else NO_CURVE


def in_best_units(fit: Fit, fields: list[Field]) -> Fit:
    """With the rewards in the units that suit them. The same fit, if they are in those."""
    state, rows = fit.state, fit.state.buffer.rows
    slots = [slot for slot in slots_of(fields, Attribute) if fields[slot].kind == "number"]
    if not slots:
        return fit
    rewards = rows.rewards * units(state.exposure, rows.contexts)
    exposure = fit_exposure(state.exposure, slots, rows.contexts, rewards)
    if np.array_equal(exposure.slots, state.exposure.slots):
        return fit
    buffer = state.buffer.with_room(state.buffer.room.size - rows.size)
    buffer.rows.rewards[:] = per_units(exposure, rows.contexts, rewards)
    effects = new_effects(0, state.effects.prior_variance)
    return fit.with_state(buffer=buffer, exposure=exposure, effects=effects)


def with_effects(fit: Fit) -> Fit:
    """With the ids' effects fitted to what the terms leave, and added to the rows' `fits`."""
    state, link, rows = fit.state, fit.state.link, fit.state.buffer.rows
    if not state.controls.among_candidates:
        return fit
    keys, scores = rows.contexts[:, KEY_SLOT], scores_of(link, rows.fits)
    y = scaled(link, rows.rewards)
    effects = fit_effects(state.effects, link, keys, scores, y, rows.weights)
    rows.fits[:] = unscaled(link, expit(scores + effects_of(effects, keys)))
    return fit.with_state(effects=effects)


def variety_of(rows: Rows, fields: list[Field]) -> int:
    """How many different candidates were taken, in a sample of the rows."""
    if not slots_of(fields, Key):
        return 0
    slots = slots_of(fields, Attribute)
    cells = rows.contexts[:: 1 + rows.size // config.VARIETY_ROWS].take([KEY_SLOT, *slots], 1)
    mixed = np.where(cells == cells, cells, -np.inf).view(np.uint64)
    odd = np.arange(1, 2 * mixed.shape[1], 2, dtype=np.uint64) ** np.uint64(7)
    return len(np.unique((mixed ^ (mixed >> np.uint64(32))) @ odd))
