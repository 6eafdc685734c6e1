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

from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats
from rulebandit.core.rng import new_rng
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.drift.changepoint import Change, find_change
from rulebandit.learners.rulebandit.drift.eviction import evicted
from rulebandit.learners.rulebandit.drift.monitor import new_monitor, next_monitor
from rulebandit.learners.rulebandit.drift.order import arrive_sorted, comparable, without_clocks
from rulebandit.learners.rulebandit.drift.rise import no_rises, risen
from rulebandit.learners.rulebandit.expert_refit import Trials, refit_experts
from rulebandit.learners.rulebandit.exploration import Exploration, next_exploration, no_moments
from rulebandit.learners.rulebandit.model.experts import no_experts
from rulebandit.learners.rulebandit.model.link import Link, fit_link
from rulebandit.learners.rulebandit.model.stacking import RULES
from rulebandit.learners.rulebandit.model.tails import fit_tails, unconfirmed
from rulebandit.learners.rulebandit.replay_buffer import Rows, buffer_of, new_rows
from rulebandit.learners.rulebandit.search.gram import Design
from rulebandit.learners.rulebandit.search.term_search import (
    Effort,
    TermSearch,
    new_search,
    rebinned,
    searched,
)
from rulebandit.learners.rulebandit.state import Controls, RuleBanditState, Schedule, workspace_for
from rulebandit.tables.schema import Field

_FIRST_ROWS = 4
_SEARCH_STREAM, _EXPERT_STREAM = 101, 102


class Fit(NamedTuple):
    """The state that compiled code runs, and what else one refit leaves for the next."""

    state: RuleBanditState
    search: TermSearch
    trials: Trials = Trials()
    payoff: float = 0.0
    studied: int = 0  # the steps, at the start, that came from a log all at once

    def with_state(self, **fields: object) -> "Fit":
        return self._replace(state=self.state._replace(**fields))  # type: ignore[arg-type]

    def ready(self) -> "Fit":
        """With the tails and the workspace that go with the rest. Neither is ever stored."""
        state, search, actions = self.state, self.search, len(self.state.controls.costs)
        tails = fit_tails(state.buffer.rows, state.link, search.splits, search.bins, actions)
        work = workspace_for(state.rules, state.experts, tails, state.buffer.slots)
        return self.with_state(tails=tails, work=work)


def first_fit(controls: Controls, seed: int | None, slots: int = 0) -> Fit:
    search, actions = new_search(new_rng(seed, _SEARCH_STREAM)), len(controls.costs)
    ints, floats = np.zeros(0, np.int64), np.zeros(0)
    none = new_rows(np.zeros((0, slots)), ints, floats, ints, floats)
    buffer, rules = buffer_of(none, _FIRST_ROWS), search.prior_ensemble(actions)
    experts = no_experts(actions, new_rng(seed, _EXPERT_STREAM))
    tails = fit_tails(none, Link(), search.splits, search.bins, actions)
    state = RuleBanditState(
        controls=controls,
        buffer=buffer,
        link=Link(),
        rules=rules,
        experts=experts,
        tails=tails,
        exploration=Exploration(no_moments()),
        monitor=new_monitor(actions),
        schedule=Schedule(np.array([np.inf]), 0, _FIRST_ROWS),
        work=workspace_for(rules, experts, tails, slots),
    )
    return Fit(state, search)


def refitted(fit: Fit, fields: list[Field], limit: int | None) -> Fit:
    """With no `limit` on the rows, none is forgotten: neither for room, nor for a change."""
    state = fit.state
    fresh = int(state.buffer.filled[0]) - len(fit.search.bins)
    if limit and state.buffer.filled[0] > limit:
        fit = thinned(fit, limit)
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
        change = find_change(rows, fit.search.bins, fit.state.link, design, state.monitor)
    if change.outdated and not new_bins:  # a column that the old bins leave out may explain it
        fit = fit._replace(search=rebinned(fit.search, fields, fit.state.buffer))
        fit, design = _searched(fit, fields, _online_effort(fit))
        change = find_change(rows, fit.search.bins, fit.state.link, design, state.monitor)
    if change.outdated:
        fit = _restarted(fit, fields, change.outdated)
    elif limit:
        fit = _after_rises(_with_confirmation(fit, fresh), fields)
        rows, link = fit.state.buffer.rows, fit.state.link
        fit = fit.with_state(monitor=next_monitor(state.monitor, rows, link, change.suspicious))

    state = fit.state
    experts, trials = refit_experts(
        state.experts, fit.trials, fit.search, state.rules, state.buffer, state.link
    )
    on_trial = state.buffer.steps < trials.woken_at + config.TRIAL_STEPS
    return _scheduled(fit._replace(trials=trials).with_state(experts=experts), on_trial)


def holding(fit: Fit, rows: Rows) -> Fit:
    """A new fit with the rows of a log, which it has yet to study."""
    buffer = buffer_of(rows, 0, fit.state.buffer.slots)
    buffer.rows.reset_fits()
    return fit._replace(studied=rows.size).with_state(buffer=buffer)


def studied(fit: Fit, fields: list[Field]) -> Fit:
    """Search a log many times over, and sample at length at the end."""
    for turn in range(config.STUDY_SEARCHES):
        if turn in config.STUDY_REBINS:
            fit = fit._replace(search=rebinned(fit.search, fields, fit.state.buffer))
        passes = (
            config.STUDY_PASSES if turn < config.STUDY_SEARCHES - 1 else config.STUDY_LAST_PASSES
        )
        effort = Effort(config.STUDY_EFFORT, config.LENGTH_DISCOUNT, 1.0, passes)
        fit, _ = _searched(fit, fields, effort)
    rows = fit.state.buffer.rows
    rows.forecasts[:] = rows.fits
    return _scheduled(fit, on_trial=False)


def with_new_action(fit: Fit, cost: float) -> Fit:
    """It needs a refit, which wakes the experts again and keeps the kernel's support vectors."""
    state, (costs, owed, explore) = fit.state, fit.state.controls
    tries = min(state.buffer.filled[0] ** 0.5, config.MAX_OWED_TRIES)
    experts = no_experts(len(costs) + 1, state.experts.rng)
    return fit._replace(trials=Trials()).with_state(
        controls=Controls(np.append(costs, cost), np.append(owed, tries), explore),
        rules=fit.search.prior_ensemble(len(costs) + 1),
        monitor=state.monitor._replace(rises=no_rises(len(costs) + 1)),
        experts=experts._replace(kernel=state.experts.kernel) if tries else experts,
    )


def thinned(fit: Fit, limit: int) -> Fit:
    state = fit.state
    oldest, spared = evicted(
        state.buffer.rows, state.rules, state.link, state.controls.costs, limit
    )
    fit = fit._replace(search=fit.search.keeping(spared, oldest))
    return fit.with_state(buffer=state.buffer.sparing(spared, oldest, limit // 2))


def _searched(fit: Fit, fields: list[Field], effort: Effort) -> tuple[Fit, Design]:
    buffer, actions = fit.state.buffer, len(fit.state.controls.costs)
    rows = buffer.rows
    link = fit_link(rows.rewards, rows.fits)
    search, rules, design = searched(fit.search, fields, buffer, link, actions, effort)
    return fit._replace(search=search).with_state(link=link, rules=rules), design


def _online_effort(fit: Fit) -> Effort:
    """While searches pay off the world is more rule than noise, so they get wider and bolder.

    Where rewards are precise, an effect that all actions share can dwarf their differences. Taken
    for the leader's own, it would leave the others' estimates confidently wrong.
    """
    payoff, precise = fit.payoff, fit.state.link.dispersion < config.PRECISE_DISPERSION
    breadth, discount = 1 + config.PAYOFF_EFFORT * payoff, config.LENGTH_DISCOUNT / (1 + payoff)
    return Effort(
        breadth, discount, 1.0 if precise else config.SHARED_ODDS_ONLINE, config.ONLINE_PASSES
    )


def _next_payoff(fit: Fit, old_fits: Floats, fresh: int) -> float:
    rows, link, weights = fit.state.buffer.rows, fit.state.link, fit.state.experts.stacking.weights
    latest = rows.take(slice(-fresh, None))
    surprise = _squares(latest, link, latest.forecasts) + link.dispersion / 2
    explained = max(_squares(rows, link, old_fits) - _squares(rows, link, rows.fits), 0)
    # Searches matter less where the experts carry the load.
    payoff = min(explained / surprise, 1) * float(weights[RULES] / weights.sum()) ** 0.5
    return float(fit.payoff + config.PAYOFF_RATE * (payoff - fit.payoff))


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
        bins = without_clocks(fit.search.bins, buffer.rows, len(state.controls.costs))
        if comparable(bins[before], bins[since]) and not arrive_sorted(buffer.rows, state.link):
            spared = np.setdiff1d(np.arange(since[0]), before)
            buffer = buffer.sparing(spared, since[0], _FIRST_ROWS + buffer.rows.size // 2)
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


def _scheduled(fit: Fit, on_trial: bool) -> Fit:
    """Set the exploration and the next refit, and make room for the rows until then."""
    state = fit.state
    buffer, link, rows = state.buffer, state.link, state.buffer.rows
    size, (terms, actions) = rows.size, state.rules.tries.shape
    errors = _squares(rows, link, rows.forecasts) + 2 * link.dispersion
    noise = _squares(rows, link, rows.fits)
    noise_rate = config.ERROR_BUDGET_OF_NOISE + terms / config.ERROR_BUDGET_TERMS
    budget = config.ERROR_BUDGET_OF_FORECASTS * errors + noise_rate * noise
    budget = budget * (1 + size / config.ERROR_BUDGET_ROWS) / (1 + config.PAYOFF_HASTE * fit.payoff)
    if buffer.room.size < size + _FIRST_ROWS + size // 8:
        buffer = buffer.with_room(_FIRST_ROWS + size // 2)
    growth = min(size // 2, 2 * config.TRIAL_STEPS) if on_trial else size // 2
    schedule = Schedule(
        error_budget=np.array([budget]),
        earliest=size + max(config.MIN_REFIT_ROWS, size // config.MIN_REFIT_DIVISOR),
        latest=min(size + max(_FIRST_ROWS, growth), buffer.room.size),
    )
    exploration = next_exploration(state.exploration, link, buffer, actions)
    return fit.with_state(buffer=buffer, schedule=schedule, exploration=exploration).ready()


def _squares(rows: Rows, link: Link, expected: Floats) -> float:
    return float(np.square(rows.errors(link, expected)).sum())
