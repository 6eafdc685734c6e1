"""RuleBandit's public face."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rulebandit.core.actions import Named
from rulebandit.core.arrays import Floats
from rulebandit.core.errors import InputError, real, whole
from rulebandit.learners.base import Learner
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.expert_refit import Trials
from rulebandit.learners.rulebandit.explain import Explanation, explanation
from rulebandit.learners.rulebandit.model.experts import no_experts
from rulebandit.learners.rulebandit.refit import Fit, first_fit, refitted, studied, thinned
from rulebandit.learners.rulebandit.replay_buffer import new_rows
from rulebandit.learners.rulebandit.state import Offer, RuleBanditState, expected_rewards
from rulebandit.learners.rulebandit.summary import summary
from rulebandit.rules.policy import Policy
from rulebandit.tables.frames import as_table
from rulebandit.tables.schema import Field

MAX_ACTIONS = 2000


class RuleBandit(Learner):
    """Learn which action suits which context, and say it as a few rules.

    It needs no schema, scaling or tuning. Rewards are numbers on any scale, and higher is better.
    `costs` maps an action to a known price, which is taken off its reward whenever actions are
    compared. `explore` is a share of decisions to spread evenly over the actions, beyond the
    exploring that learning needs, so that the log can later judge other policies.
    `window` is how many of the latest rewards a search reads: by default 100,000, or
    fewer where contexts have over 40 columns.

    >>> agent = RuleBandit(["tea", "lemonade"], seed=0)
    >>> for step in range(1000):
    ...     day = {"degrees": step * 7 % 40, "weekday": step % 7}
    ...     drink = agent.act(day).action
    ...     agent.learn(day, drink, float((drink == "tea") == (day["degrees"] < 20)))
    >>> agent.best({"degrees": 5}), agent.best({"degrees": 31})
    ('tea', 'lemonade')
    """

    state: RuleBanditState

    def __init__(
        self,
        actions: Iterable[Any],
        seed: int | None = None,
        *,
        costs: Mapping[Any, float] | None = None,
        explore: float = 0.0,
        window: int | None = None,
    ) -> None:
        super().__init__(actions, seed)
        count = whole("the number of actions", len(self.actions), 1, MAX_ACTIONS)
        self.window = None if window is None else whole("window", window, 100, 10_000_000)
        if not isinstance(costs, Mapping | None):
            raise InputError(f"costs must be a dict from action to cost, not {costs!r}")
        prices = np.zeros(count)
        for action, cost in (costs or {}).items():
            prices[self.actions.index(action)] = real(f"the cost of {action!r}", cost)
        offer = Offer(prices, np.zeros(count), real("explore", explore, 0, 1))
        self._fit = first_fit(offer, seed)

    @property
    def _fit(self) -> Fit:
        return Fit(self.state, *self._between_refits)

    @_fit.setter
    def _fit(self, fit: Fit) -> None:
        self.state, self._between_refits = fit.state, (fit.search, fit.trials, fit.payoff)

    @property
    def steps(self) -> int:
        """How many rewards it has learned from."""
        return self.state.buffer.steps

    @property
    def explore(self) -> float:
        """The share of decisions that is spread evenly over the allowed actions. May be set."""
        return self.state.offer.explore

    @explore.setter
    def explore(self, share: float) -> None:
        with self.lock:
            offer = self.state.offer._replace(explore=real("explore", share, 0, 1))
            self.state = self.state._replace(offer=offer)

    def explain(self, context: Any) -> Explanation:
        """Each action's expected reward, before costs, and the terms behind it."""
        with self.lock:
            return explanation(self.state, self.schema, self.actions, self.schema.encode(context))

    def expected(self, table: Any) -> Floats:
        """Each action's expected reward, before costs, for each row: (rows, actions)."""
        with self.lock:
            return expected_rewards(self.state, self.schema.encode_table(as_table(table)))

    def policy(self, max_rules: int | None = None) -> Policy:
        """What it has learned, as ordered rules. Traffic and rewards are those of recent rows."""
        with self.lock:
            return summary(self._fit, self.schema, self.actions, max_rules)

    def add_action(self, name: Any, cost: float = 0.0) -> None:
        """Offer one more action. It gets enough early traffic to show what it is worth."""
        with self.lock:
            actions, fit, state = Named([*self.actions, name]), self._fit, self.state
            count = whole("the number of actions", len(actions), 1, MAX_ACTIONS)
            owed = min(state.buffer.filled[0] ** 0.5, config.MAX_OWED_TRIES)
            offer = state.offer._replace(
                costs=np.append(state.offer.costs, real("cost", cost)),
                owed=np.append(state.offer.owed, owed),
            )
            rules, experts = fit.search.prior_ensemble(count), no_experts(count, state.experts.rng)
            fit = fit._replace(trials=Trials()).with_state(
                offer=offer, rules=rules, experts=experts
            )
            if state.buffer.filled[0]:  # the refit wakes the experts, and keeps the support vectors
                fit = fit.with_state(experts=experts._replace(kernel=state.experts.kernel))
                fit = refitted(fit, self.schema.fields, self._limit(self.schema.fields))
            self.actions, self._fit = actions, fit.ready()

    def study(self, table: Any, actions: Any, rewards: Any) -> None:
        """Start from a log of past decisions, searching it harder than `learn_many` would.
        All of its rows count alike, however many they are and in whatever order."""
        with self.lock:
            if self.steps:
                raise InputError("study starts a new agent; use learn_many to teach this one more")
            rows = new_rows(*self.code_feedback(table, actions, rewards))
            if rows.size:
                self._fit = studied(self._fit, rows, self.schema.fields)

    def widen(self, fields: list[Field]) -> None:
        fit, buffer = self._fit, self.state.buffer
        if len(fields) > buffer.slots:
            # Growing in steps keeps a stream of new columns from copying the buffer each time.
            slots, most = max(len(fields), buffer.slots * 5 // 4), 2 * self._limit(fields)
            if buffer.filled[0] > most:
                fit = thinned(fit, most)
            buffer, schedule = fit.state.buffer, fit.state.schedule
            buffer = buffer.with_room(min(buffer.room.size - int(buffer.filled[0]), most), slots)
            schedule = schedule._replace(latest=min(schedule.latest, buffer.room.size))
            self._fit = fit.with_state(buffer=buffer, schedule=schedule).ready()

    def upkeep(self) -> None:
        buffer, fields = self.state.buffer, self.schema.fields
        if buffer.filled[0] == buffer.room.size:
            # The next reward must have a place even if the refit is interrupted.
            self.state = self.state._replace(buffer=buffer.with_room(4 + buffer.room.size // 2))
        self._fit = refitted(self._fit, fields, self._limit(fields))

    def _limit(self, fields: list[Field]) -> int:
        fitting = config.BUFFER_CELLS // max(len(fields), 1)
        return self.window or min(max(fitting, config.MIN_BUFFER_ROWS), config.BUFFER_ROWS)
