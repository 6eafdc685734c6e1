"""All that happens between two rewards when a refit is due, and when the next one is.

A refit evicts rows, fits the link, searches for terms, tests for a change, refits the experts, and
sets the exploration. The *payoff* is a moving average of the part of the fresh squared errors that
each search explained. The next refit comes once the squared forecast errors have used up

    (0.08 E_forecast + (0.1 + terms / 400) E_fit) (1 + rows / 50,000) / (1 + 14 payoff)

where each E is a sum of squared errors over the buffer: soon while searches pay off, and late
where the errors are noise. At the latest it comes when the buffer has grown by half. The schedule
is our own heuristic.

Each function returns new values and leaves the old ones usable, so an interruption loses nothing.
"""

import numpy as np

from rulebandit.core.arrays import Bytes, Floats
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.drift.changepoint import Change, find_change
from rulebandit.learners.rulebandit.drift.eviction import evicted
from rulebandit.learners.rulebandit.drift.monitor import new_monitor, next_monitor
from rulebandit.learners.rulebandit.drift.order import arrive_sorted, clocks, comparable, in_context
from rulebandit.learners.rulebandit.drift.rise import risen
from rulebandit.learners.rulebandit.expert_refit import Trials, refit_experts
from rulebandit.learners.rulebandit.exploration import next_exploration
from rulebandit.learners.rulebandit.fit import FIRST_ROWS, Fit, in_time, thinned
from rulebandit.learners.rulebandit.model.effects import effects_of
from rulebandit.learners.rulebandit.model.experts import no_experts
from rulebandit.learners.rulebandit.model.link import (
    Link,
    fit_link,
)
from rulebandit.learners.rulebandit.model.stacking import RULES
from rulebandit.learners.rulebandit.pair_refit import (
    in_best_units,
    ordering_slot,
    variety_of,
    with_effects,
)
from rulebandit.learners.rulebandit.replay_buffer import Rows
from rulebandit.learners.rulebandit.search.curve import NO_CURVE
from rulebandit.learners.rulebandit.search.gram import Design
from rulebandit.learners.rulebandit.search.tail_trees import unconfirmed
from rulebandit.learners.rulebandit.search.term_search import (
    Effort,
    rebinned,
    searched,
)
from rulebandit.learners.rulebandit.state import Schedule
from rulebandit.tables.pairs import KEY_SLOT
from rulebandit.tables.schema import Field


def refitted(fit: Fit, fields: list[Field], limit: int | None) -> Fit:
    """With no `limit` on the rows, none is forgotten: neither for room, nor for a change."""
    fresh = int(fit.state.buffer.filled[0]) - len(fit.search.bins)
    fit = _with_exposure(fit, fields)
    state = fit.state
    if limit and state.buffer.filled[0] > limit:
        fit = thinned(fit, fields, limit)
    elif not len(fit.search.bins):  # compile now, with the rest, and not when the buffer fills
        evicted(state.buffer.rows.take(slice(0)), state.rules, state.link, state.controls.costs, 0)
    rows = fit.state.buffer.rows
    if not state.link.varied:  # what was expected on a made-up scale means nothing
        rows.reset_fits()
    before = rows.fits.copy()
    fit, design = _searched(fit, fields, _online_effort(fit))
    fit = fit._replace(payoff=_next_payoff(fit, before, fresh))

    change = Change()
    new_bins = fit.search.binned_at == state.buffer.steps
    due = state.monitor.alarmed or new_bins or fresh > rows.size / config.CHANGE_TEST_DIVISOR
    if limit and due:
        change = _change_in(fit, fields, design)
    if change.outdated and not new_bins:  # a column that the old bins leave out may explain it
        fit = fit._replace(search=rebinned(fit.search, fields, fit.state.buffer))
        fit, design = _searched(fit, fields, _online_effort(fit))
        change = _change_in(fit, fields, design)
    if change.outdated:
        fit = _restarted(fit, fields, change.outdated)
    elif limit:
        fit = _after_rises(_with_confirmation(fit, fresh), fields)
        rows, link = fit.state.buffer.rows, fit.state.link
        fit = fit.with_state(monitor=next_monitor(state.monitor, rows, link, change.suspicious))

    state = fit.state
    experts, trials = refit_experts(
        state.experts,
        fit.trials,
        fields,
        fit.search,
        state.rules,
        state.buffer,
        state.link,
        state.variety,
    )
    on_trial = state.buffer.steps < trials.woken_at + config.TRIAL_STEPS
    return _scheduled(fit._replace(trials=trials).with_state(experts=experts), fields, on_trial)


def studied(fit: Fit, fields: list[Field]) -> Fit:
    """Search a log many times over, and sample at length at the end."""
    fit = _with_exposure(fit, fields)
    for turn in range(config.STUDY_SEARCHES):
        if turn in config.STUDY_REBINS:
            fit = fit._replace(search=rebinned(fit.search, fields, fit.state.buffer))
        last = turn == config.STUDY_SEARCHES - 1
        passes = config.STUDY_LAST_PASSES if last else config.STUDY_PASSES
        effort = Effort(config.STUDY_EFFORT, *_term_prior(fit, 1.0), passes)
        fit, _ = _searched(fit, fields, effort)
    rows = fit.state.buffer.rows
    rows.forecasts[:] = rows.fits
    return _scheduled(fit, fields, on_trial=False)


def _searched(fit: Fit, fields: list[Field], effort: Effort) -> tuple[Fit, Design]:
    buffer, actions = fit.state.buffer, len(fit.state.controls.costs)
    rows = buffer.rows
    link = fit_link(rows.rewards, rows.fits, rows.actions)
    effects = fit.state.effects
    offsets = effects_of(effects, rows.contexts[:, KEY_SLOT]) if effects.keys.size else None
    search, rules, design = searched(
        fit.search, fields, buffer, link, actions, effort, offsets, ordering_slot(fit, fields)
    )
    fit = fit._replace(search=search).with_state(link=link, rules=rules)
    return with_effects(fit), design


def _with_exposure(fit: Fit, fields: list[Field]) -> Fit:
    """What was fitted in other units is void."""
    rescaled = in_best_units(fit, fields)
    return fit if rescaled is fit else _restarted(rescaled, fields, 0)


def _online_effort(fit: Fit) -> Effort:
    """While searches pay off the world is more rule than noise, so they get wider and bolder.

    Where rewards are precise, an effect that all actions share can dwarf their differences. Taken
    for the leader's own, it would leave the others' estimates confidently wrong.
    """
    payoff, precise = fit.payoff, fit.state.link.dispersion < config.PRECISE_DISPERSION
    discount, shared_odds = _term_prior(fit, 1.0 if precise else config.SHARED_ODDS_ONLINE)
    breadth = 1 + config.PAYOFF_EFFORT * payoff
    return Effort(breadth, discount / (1 + payoff), shared_odds, config.ONLINE_PASSES)


def _term_prior(fit: Fit, shared_odds: float) -> tuple[float, float]:
    """The discount on long terms and the odds of shared ones. Pairs have their own."""
    if fit.state.controls.among_candidates:
        return config.PAIR_DISCOUNT, config.PAIR_ODDS
    return config.LENGTH_DISCOUNT, shared_odds


def _next_payoff(fit: Fit, old_fits: Floats, fresh: int) -> float:
    rows, link, weights = fit.state.buffer.rows, fit.state.link, fit.state.experts.stacking.weights
    latest = rows.take(slice(-fresh, None))
    surprise = _squares(latest, link, latest.forecasts) + link.dispersion / 2
    explained = max(_squares(rows, link, old_fits) - _squares(rows, link, rows.fits), 0)
    # Searches matter less where the experts carry the load.
    payoff = min(explained / surprise, 1) * float(weights[RULES] / weights.sum()) ** 0.5
    return float(fit.payoff + config.PAYOFF_RATE * (payoff - fit.payoff))


def _change_in(fit: Fit, fields: list[Field], design: Design) -> Change:
    rows, link, monitor = fit.state.buffer.rows, fit.state.link, fit.state.monitor
    return find_change(rows, _context_bins(fit, fields), in_time(fit), link, design, monitor)


def _context_bins(fit: Fit, fields: list[Field]) -> Bytes:
    flags = in_context(fields, fit.search.binning)
    return fit.search.bins if flags.all() else fit.search.bins[:, flags]


def _with_confirmation(fit: Fit, fresh: int) -> Fit:
    """One outsize reward moves no estimate, but earns its action some tries to repeat it."""
    controls = fit.state.controls
    if not (found := unconfirmed(fit.state.buffer.rows, fit.state.link, fresh)):
        return fit
    (action, tries), owed = found, controls.owed.copy()
    owed[action] = min(config.CONFIRMING_TRIES * tries, config.MAX_CONFIRMING_TRIES)
    return fit.with_state(controls=controls._replace(owed=owed))


def _after_rises(fit: Fit, fields: list[Field]) -> Fit:
    """Forget how an action that has risen did before, where it was explored."""
    state, buffer = fit.state, fit.state.buffer
    for before, since in risen(state.monitor.rises, buffer.rows, state.link):
        bins = _context_bins(fit, fields)
        bins = bins[:, ~(clocks(bins) & in_time(fit))]
        if comparable(bins[before], bins[since]) and not arrive_sorted(buffer.rows, state.link):
            spared = np.setdiff1d(np.arange(since[0]), before)
            buffer = buffer.sparing(spared, since[0], FIRST_ROWS + buffer.rows.size // 2)
            fit = fit._replace(search=fit.search.keeping(spared, since[0]))
            return _searched_again(fit.with_state(buffer=buffer), fields)
    return fit


def _restarted(fit: Fit, fields: list[Field], outdated: int) -> Fit:
    """Forget the rows from before a change, and all that the experts learned from them."""
    state, actions = fit.state, len(fit.state.controls.costs)
    buffer = state.buffer.without(outdated)
    buffer.rows.reset_fits()
    search = fit.search.keeping(np.zeros(0, np.int64), outdated)
    experts = no_experts(actions, state.experts.rng)
    fit = fit._replace(search=search, trials=Trials())
    fit = fit.with_state(buffer=buffer, experts=experts, monitor=new_monitor(actions))
    return _searched_again(fit, fields)


def _searched_again(fit: Fit, fields: list[Field]) -> Fit:
    for _ in range(config.SEARCHES_AFTER_CHANGE):
        fit, _design = _searched(fit, fields, _online_effort(fit))
    return fit


def _scheduled(fit: Fit, fields: list[Field], on_trial: bool) -> Fit:
    """Set the exploration and the next refit, and make room for the rows until then."""
    state = fit.state
    buffer, link, rows = state.buffer, state.link, state.buffer.rows
    size, (terms, actions) = rows.size, state.rules.tries.shape
    errors = _squares(rows, link, rows.forecasts) + 2 * link.dispersion
    noise = _squares(rows, link, rows.fits)
    noise_rate = config.ERROR_BUDGET_OF_NOISE + terms / config.ERROR_BUDGET_TERMS
    budget = config.ERROR_BUDGET_OF_FORECASTS * errors + noise_rate * noise
    budget = budget * (1 + size / config.ERROR_BUDGET_ROWS) / (1 + config.PAYOFF_HASTE * fit.payoff)
    if buffer.room.size < size + FIRST_ROWS + size // 8:
        buffer = buffer.with_room(FIRST_ROWS + size // 2)
    growth = min(size // 2, 2 * config.TRIAL_STEPS) if on_trial else size // 2
    schedule = Schedule(
        error_budget=np.array([budget]),
        earliest=size + max(config.MIN_REFIT_ROWS, size // config.MIN_REFIT_DIVISOR),
        latest=min(size + max(FIRST_ROWS, growth), buffer.room.size),
    )
    exploration = next_exploration(state.exploration, link, buffer, actions)
    fit = fit.with_state(
        variety=variety_of(rows, fields), ordered=ordering_slot(fit, fields) != NO_CURVE
    )
    return fit.with_state(buffer=buffer, schedule=schedule, exploration=exploration).ready()


def _squares(rows: Rows, link: Link, expected: Floats) -> float:
    return float(np.square(rows.errors(link, expected)).sum())
