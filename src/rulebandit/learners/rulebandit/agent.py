"""RuleBandit's public face."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rulebandit.core.actions import CANDIDATES, REMOVED, Named, as_list
from rulebandit.core.arrays import Floats
from rulebandit.core.errors import InputError, real, unknown, whole
from rulebandit.learners import choosing
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.engine import Engine
from rulebandit.learners.rulebandit.explain import Explanation, explanation, explanation_among
from rulebandit.learners.rulebandit.fit import first_fit, holding, with_new_action
from rulebandit.learners.rulebandit.offers import OfferLog
from rulebandit.learners.rulebandit.rebuild import (
    moved,
    narrowed,
    terms_of,
    without_action,
)
from rulebandit.learners.rulebandit.refit import refitted, studied
from rulebandit.learners.rulebandit.replay_buffer import new_rows
from rulebandit.learners.rulebandit.set_sample import SetSample
from rulebandit.learners.rulebandit.state import Controls, expected_rewards
from rulebandit.learners.rulebandit.summary import scorecard, summary
from rulebandit.tables.candidates import listed_if_few, names_in
from rulebandit.tables.frames import as_table
from rulebandit.tables.pairs import PairSchema

MAX_ACTIONS = 2000


class RuleBandit(Engine):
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

    With no list of actions it chooses among candidates, by their attributes:

    >>> agent = RuleBandit(seed=0)
    >>> drinks = [{"id": "tea", "hot": True}, {"id": "lemonade", "hot": False}]
    >>> for step in range(1000):
    ...     day = {"degrees": step * 7 % 40}
    ...     drink = agent.act(day, candidates=drinks).action
    ...     agent.learn(day, drink, float(drink["hot"] == (day["degrees"] < 20)))
    >>> agent.best({"degrees": 5}, candidates=drinks)
    {'id': 'tea', 'hot': True}
    """

    def __init__(
        self,
        actions: Iterable[Any] | None = None,
        seed: int | None = None,
        *,
        costs: Mapping[Any, float] | None = None,
        explore: float = 0.0,
        window: int | None = None,
    ) -> None:
        super().__init__(actions, seed)
        count = whole("the number of actions", len(self.actions), 1, MAX_ACTIONS)
        self.window = (
            None if window is None else whole("window", window, 100, config.MAX_BUFFER_ROWS)
        )
        if not isinstance(costs, Mapping | None):
            raise InputError(f"costs must be a dict from action to cost, not {costs!r}")
        if costs and self.actions is CANDIDATES:
            raise InputError("costs are for listed actions; take a candidate's off its reward")
        prices = np.zeros(count)
        for action, cost in (costs or {}).items():
            prices[self.actions.index(action)] = real(f"the cost of {action!r}", cost)
        controls = Controls(
            prices, np.zeros(count), real("explore", explore, 0, 1), np.zeros(1, np.bool_)
        )
        if self.actions is CANDIDATES:
            controls = controls._replace(marks=np.zeros(config.MARKS, np.uint64))
            self._offer_log = SetSample()
        self._fit = first_fit(controls, seed, len(self.schema.fields))

    @property
    def explore(self) -> float:
        """The share of decisions that is spread evenly over the allowed actions. May be set."""
        return self.state.controls.explore

    @explore.setter
    def explore(self, share: float) -> None:
        with self.lock:
            controls = self.state.controls._replace(explore=real("explore", share, 0, 1))
            self.state = self.state._replace(controls=controls)

    def explain(self, context: Any, candidates: Any = None) -> Explanation:
        """Each action's expected reward, before costs, and the terms behind it. A candidate goes by
        its id, or else by its position."""
        with self.lock:
            if candidates is not None:
                schema, candidates = self._chooser().schema, listed_if_few(candidates)
                pairs = schema.joined(schema.encode_set(context, candidates))
                return explanation_among(self.state, schema, names_in(candidates), pairs)
            return explanation(self.state, self.schema, self.actions, self.schema.encode(context))

    def expected(self, table: Any, candidates: Any = None) -> Floats:
        """Each action's expected reward, before costs, for each row: (rows, actions).

        With one set of `candidates` that is (rows, candidates), or for a single context just
        (candidates,). With a set for each row, it is one set's after another.
        """
        with self.lock:
            if candidates is not None:
                return choosing.expected(self._chooser(), table, candidates)
            return expected_rewards(self.state, self.schema.encode_table(as_table(table)))

    def policy(self, max_rules: int | None = None) -> Any:
        """What it has learned: a `Policy` of ordered rules, whose traffic and rewards are those of
        recent rows; or, for candidates, a `Scorecard`."""
        with self.lock:
            if isinstance(self.schema, PairSchema):
                return scorecard(
                    self._fit, self._offers_made(), self.schema, self._expect, max_rules
                )
            return summary(self._fit, self._offers_made(), self.schema, self.actions, max_rules)

    def add_action(self, name: Any, cost: float = 0.0) -> None:
        """Offer one more action. It gets enough early traffic to show what it is worth."""
        with self.lock:
            actions, fields = self._listed().adding(name), self.schema.fields
            whole("the number of actions", len(actions), 1, MAX_ACTIONS)
            fit = with_new_action(self._fit, real("cost", cost))
            if fit.state.buffer.filled[0]:
                fit = refitted(fit, fields, self._limit(fields))
            offers = OfferLog.of(self._offers_made(), len(fields), len(actions))
            self.actions, self._fit, self._offer_log = actions, fit.ready(), offers

    def remove_action(self, name: Any) -> None:
        """Stop offering an action, and forget its rows. Its late rewards are then passed over."""
        with self.lock:
            index, actions = self._index(name), self._listed().removing(name)
            evidence, terms = without_action(self._evidence(), terms_of(self._fit), index)
            self._rebuild(evidence, terms, self.schema, actions)

    def set_cost(self, action: Any, cost: float) -> None:
        """Change an action's known price, from the next decision on."""
        with self.lock:
            self.state.controls.costs[self._index(action)] = real("cost", cost)

    def forget(self, *, columns: Iterable[str] = (), before: int = 0) -> None:
        """Drop some columns, and the rows that were among its first `before` steps, then refit.
        The text of a category goes too, once no remembered row has it."""
        with self.lock:
            names, old = as_list("columns", columns), self.schema
            for name in names:
                if name not in old.slots:
                    raise unknown("column", name, old.slots)
            evidence, fields = narrowed(
                self._evidence(), old.fields, names, whole("before", before)
            )
            schema = type(old)(fields)
            self._rebuild(evidence, moved(terms_of(self._fit), old, schema), schema, self.actions)

    def study(
        self,
        table: Any,
        actions: Any,
        rewards: Any,
        *,
        weights: Any = None,
        allowed: Any = None,
        candidates: Any = None,
    ) -> None:
        """Start from a log of past decisions, searching it harder than `learn_many` would.

        The rows' order does not matter. They count alike, unless each has one of `weights`, such as
        the inverse of its propensity. `allowed` and `candidates` are as for `learn_many`.
        """
        with self.lock:
            if self.steps:
                raise InputError("study starts a new agent; use learn_many to teach this one more")
            feedback = self.code_feedback(table, actions, rewards, allowed, weights, candidates)
            contexts, indices, values, offered, each, sets = feedback
            if size := len(indices):
                each = each / each.max()
                each *= each.sum() / (each @ each)  # they now sum to Kish's effective sample size
                rows = new_rows(contexts, indices, values, np.arange(size), each)
                self._fit = holding(self._fit, rows)
                self._relate()
                self._fit = studied(self._fit, self.schema.fields)
                if self._relate():  # one that the first terms have brought to light
                    self._fit = studied(self._fit, self.schema.fields)
                if sets:
                    self._offer_log.add(self.schema, sets, self.steps, self._expect)
                if offered.size:
                    mixed = feedback.shuffled(0)  # or the last rows would pass for the latest
                    self._note_offers(mixed.rows, mixed.allowed)

    def _index(self, action: Any) -> int:
        if (index := self.actions.index(action)) == REMOVED:
            raise InputError(f"the action {action!r} has been removed")
        return index

    def _listed(self) -> Named:
        if not isinstance(self.actions, Named):
            raise InputError(f"actions cannot be added to or removed from {self.actions}")
        return self.actions
