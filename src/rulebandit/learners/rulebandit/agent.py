"""RuleBandit's public face."""

import copy
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rulebandit.core.actions import Named
from rulebandit.core.arrays import Floats
from rulebandit.core.errors import InputError, real, whole
from rulebandit.core.rng import new_rng
from rulebandit.learners.base import Learner
from rulebandit.learners.rulebandit.aides import no_aides, with_new_action
from rulebandit.learners.rulebandit.explain import Explanation, explanation
from rulebandit.learners.rulebandit.explore import Temper
from rulebandit.learners.rulebandit.forgetting import thinned
from rulebandit.learners.rulebandit.link import RewardScale, shares
from rulebandit.learners.rulebandit.model import RuleModel, expect_rows, new_scores
from rulebandit.learners.rulebandit.search import Search
from rulebandit.learners.rulebandit.tending import Tending
from rulebandit.learners.rulebandit.upkeep import refreshed, studied
from rulebandit.learners.rulebandit.watch import new_watch
from rulebandit.learners.rulebandit.window import Window, empty_window, window_of
from rulebandit.rules.distil import distil
from rulebandit.rules.policy import Policy
from rulebandit.tables.frames import as_table
from rulebandit.tables.schema import Field

MAX_ACTIONS = 2000
_WINDOW_ROWS, _WINDOW_CELLS = 100_000, 4_000_000
_LEAST_WINDOW = 2000
_POLICY_ROWS = 24_000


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

    state: RuleModel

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
        self.search, self.tending = Search(new_rng(seed, 101)), Tending()
        self.state = RuleModel(
            scale=RewardScale(),
            window=empty_window().with_room(4),
            terms=self.search.first_terms(count),
            aides=no_aides(count, new_rng(seed, 102)),
            watch=new_watch(),
            temper=Temper(np.zeros(4)),
            costs=prices,
            explore=real("explore", explore, 0, 1),
            owed=np.zeros(count),
            patience=np.array([np.inf]),
            earliest=0,
            latest=4,
            scores=new_scores(count, 0),
        )

    @property
    def steps(self) -> int:
        """How many rewards it has learned from."""
        return self.search.forgotten + int(self.state.window.filled[0])

    @property
    def explore(self) -> float:
        """The share of decisions that is spread evenly over the allowed actions. May be set."""
        return self.state.explore

    @explore.setter
    def explore(self, share: float) -> None:
        with self.lock:
            self.state = self.state._replace(explore=real("explore", share, 0, 1))

    def explain(self, context: Any) -> Explanation:
        """Each action's expected reward, before costs, and the terms behind it."""
        with self.lock:
            return explanation(self.state, self.schema, self.actions, self.schema.encode(context))

    def expected(self, table: Any) -> Floats:
        """Each action's expected reward, before costs, for each row: (rows, actions)."""
        with self.lock:
            return self._expected(self.schema.encode_table(as_table(table)))

    def policy(self, max_rules: int | None = None) -> Policy:
        """What it has learned, as ordered rules. Traffic and rewards are those of recent rows."""
        with self.lock:
            window, terms = self.state.window.held(), self.state.terms
            sample, scale = slice(0, None, 1 + len(window.rows) // _POLICY_ROWS), self.state.scale
            rows = np.ascontiguousarray(window.rows[sample, : len(self.schema.fields)])
            values = self._expected(rows)
            # Trust wanders, and the level of the forecasts with it. Print the level that was seen.
            seen = scale.low + scale.span * shares(scale, window.rewards[sample])
            excess = values[np.arange(len(rows)), window.actions[sample]] - seen
            values -= excess.sum() / max(len(rows), 1) + self.state.costs
            seeds = [
                terms.term(j) for j in np.argsort(-self.search.pool.beliefs, kind="stable") if j
            ]
            price = _price(window, scale)
            return distil(
                self.schema, self.actions, rows, values, seeds, price=price, max_rules=max_rules
            )

    def add_action(self, name: Any, cost: float = 0.0) -> None:
        """Offer one more action. It gets enough early traffic to show what it is worth."""
        with self.lock:
            actions, state = Named([*self.actions, name]), self.state
            count = whole("the number of actions", len(actions), 1, MAX_ACTIONS)
            state = state._replace(
                terms=self.search.first_terms(count),
                aides=with_new_action(state.aides),
                costs=np.append(state.costs, real("cost", cost)),
                owed=np.append(state.owed, min(state.window.filled[0] ** 0.5, 200)),
                scores=new_scores(count, state.window.rows.shape[1]),
            )
            search, tending = self.search, Tending()
            if self.steps:
                state, search, tending = refreshed(
                    state, search, tending, self.schema.fields, self._limit(self.schema.fields)
                )
            self.actions, self.state, self.search, self.tending = actions, state, search, tending

    def study(self, table: Any, actions: Any, rewards: Any) -> None:
        """Start from a log of past decisions, searching it harder than `learn_many` would.
        All of its rows count alike, however many they are and in whatever order."""
        with self.lock:
            if self.steps:
                raise InputError("study starts a new agent; use learn_many to teach this one more")
            rows, indices, values = self.code_feedback(table, actions, rewards)
            if len(rows):
                window = window_of(rows, indices, values).with_room(
                    0, self.state.window.rows.shape[1]
                )
                self.state, self.search = studied(
                    self.state, self.search, window, self.schema.fields
                )

    def widen(self, fields: list[Field]) -> None:
        state, search = self.state, copy.copy(self.search)
        size, slots = int(state.window.filled[0]), state.window.rows.shape[1]
        if len(fields) > slots:
            # Growing in steps keeps a stream of new columns from copying the window each time.
            slots = max(len(fields), slots * 5 // 4)
            most = 2 * self._limit(fields)
            window = thinned(state, search, most) if size > most else state.window
            window = window.with_room(min(len(window.rows) - int(window.filled[0]), most), slots)
            state = state._replace(window=window, scores=new_scores(len(self.actions), slots))
            self.state, self.search = (
                state._replace(latest=min(state.latest, len(window.rows))),
                search,
            )

    def upkeep(self) -> None:
        window, fields = self.state.window, self.schema.fields
        if window.filled[0] == len(window.rows):
            # The next reward must have a place even if the search is interrupted.
            self.state = self.state._replace(window=window.with_room(4 + len(window.rows) // 2))
        self.state, self.search, self.tending = refreshed(
            self.state, self.search, self.tending, fields, self._limit(fields)
        )

    def _limit(self, fields: list[Field]) -> int:
        fitting = _WINDOW_CELLS // max(len(fields), 1)
        return self.window or min(max(fitting, _LEAST_WINDOW), _WINDOW_ROWS)

    def _expected(self, rows: Floats) -> Floats:
        rewards = np.empty((len(rows), len(self.actions)))
        expect_rows(self.state, rows, rewards)
        return rewards


def _price(window: Window, scale: RewardScale) -> float:
    """What a condition must add: a part of the mean reward's standard error. Noise counts for more
    in rows that were learned online, which say little of the actions that were not taken."""
    y = shares(scale, window.rewards)
    errors = y - shares(scale, window.forecasts)
    noise = (y - shares(scale, window.fits))[window.fits != window.forecasts]
    most = max(0.12 * float(np.sum(errors**2)) ** 0.5, 0.35 * float(np.sum(noise**2)) ** 0.5)
    return float(scale.span * most / max(len(y), 1))
