"""All that RuleBandit has learned, as one value, and the changes to it that need no search."""

from typing import NamedTuple

import numpy as np

from rulebandit.core.rng import new_rng
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.drift.eviction import evenly_spread, evicted
from rulebandit.learners.rulebandit.drift.monitor import new_monitor
from rulebandit.learners.rulebandit.drift.order import dries_up, is_sorted
from rulebandit.learners.rulebandit.drift.rise import no_rises
from rulebandit.learners.rulebandit.expert_refit import Trials
from rulebandit.learners.rulebandit.exploration import Exploration, no_moments
from rulebandit.learners.rulebandit.model.effects import NO_EFFECTS, new_effects
from rulebandit.learners.rulebandit.model.experts import no_experts
from rulebandit.learners.rulebandit.model.link import Link
from rulebandit.learners.rulebandit.replay_buffer import Rows, buffer_of, new_rows
from rulebandit.learners.rulebandit.search.tail_trees import fit_tails
from rulebandit.learners.rulebandit.search.term_search import (
    TermSearch,
    new_search,
)
from rulebandit.learners.rulebandit.state import Controls, RuleBanditState, Schedule, workspace_for
from rulebandit.tables.schema import Field

FIRST_ROWS = 4
_FIRST_EFFECT_VARIANCE = config.EFFECT_VARIANCE * config.MAX_PRIOR_VARIANCE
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
    buffer, rules = buffer_of(none, FIRST_ROWS), search.prior_ensemble(actions)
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
        schedule=Schedule(np.array([np.inf]), 0, FIRST_ROWS),
        work=workspace_for(rules, experts, tails, slots),
        effects=new_effects(0, _FIRST_EFFECT_VARIANCE) if controls.among_candidates else NO_EFFECTS,
    )
    return Fit(state, search)


def holding(fit: Fit, rows: Rows) -> Fit:
    """A new fit with the rows of a log, which it has yet to study."""
    buffer = buffer_of(rows, 0, fit.state.buffer.slots)
    buffer.rows.reset_fits()
    return fit._replace(studied=rows.size).with_state(buffer=buffer)


def with_new_action(fit: Fit, cost: float) -> Fit:
    """It needs a refit, which wakes the experts again and keeps the kernel's support vectors."""
    state, (costs, owed, *_) = fit.state, fit.state.controls
    tries = min(state.buffer.filled[0] ** 0.5, config.MAX_OWED_TRIES)
    experts = no_experts(len(costs) + 1, state.experts.rng)
    return fit._replace(trials=Trials()).with_state(
        controls=state.controls._replace(costs=np.append(costs, cost), owed=np.append(owed, tries)),
        rules=fit.search.prior_ensemble(len(costs) + 1),
        monitor=state.monitor._replace(rises=no_rises(len(costs) + 1)),
        experts=experts._replace(kernel=state.experts.kernel) if tries else experts,
    )


def in_time(fit: Fit) -> bool:
    """Whether the rows' order is that of time. It is if they were mostly this model's choices."""
    controls, chance = fit.state.controls, 1 / len(fit.state.controls.costs)
    greedy = fit.state.buffer.rows.greedy.mean()
    return bool(controls.live[0] or greedy > chance + config.OWN_TRAFFIC * (1 - chance))


def thinned(fit: Fit, fields: list[Field], limit: int) -> Fit:
    state, rows, costs = fit.state, fit.state.buffer.rows, fit.state.controls.costs
    if not in_time(fit) and (
        dries_up(rows.rewards)
        or dries_up(rows.actions)
        or is_sorted(fields, rows.contexts, rows.actions, rows.rewards, overflows=True)
    ):
        oldest, spared = rows.size, evenly_spread(rows, limit)
    else:
        oldest, spared = evicted(rows, state.rules, state.link, costs, limit)
    fit = fit._replace(search=fit.search.keeping(spared, oldest))
    return fit.with_state(buffer=state.buffer.sparing(spared, oldest, limit // 2))
