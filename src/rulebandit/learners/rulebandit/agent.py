"""RuleBandit's public face."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rulebandit.core.actions import REMOVED, Actions, Named, as_list
from rulebandit.core.arrays import Flags, Floats
from rulebandit.core.errors import InputError, real, unknown, whole
from rulebandit.learners.base import Learner
from rulebandit.learners.feedback import Feedback
from rulebandit.learners.rulebandit import checkpoint, config
from rulebandit.learners.rulebandit.drift.order import is_sorted
from rulebandit.learners.rulebandit.explain import Explanation, explanation
from rulebandit.learners.rulebandit.fit import Fit, first_fit, holding, thinned, with_new_action
from rulebandit.learners.rulebandit.offers import OfferLog, Offers, no_offers
from rulebandit.learners.rulebandit.rebuild import (
    Evidence,
    KnownTerm,
    evidence_of,
    model_of,
    moved,
    narrowed,
    rebuilt,
    terms_of,
    with_model,
    without_action,
)
from rulebandit.learners.rulebandit.refit import refitted, studied
from rulebandit.learners.rulebandit.replay_buffer import new_rows
from rulebandit.learners.rulebandit.state import Controls, RuleBanditState, expected_rewards
from rulebandit.learners.rulebandit.storage import (
    parsed_evidence,
    parsed_model,
    written_evidence,
    written_model,
)
from rulebandit.learners.rulebandit.summary import summary
from rulebandit.learners.storage import Stored
from rulebandit.rules.policy import Policy
from rulebandit.tables.frames import as_table
from rulebandit.tables.schema import Field, Schema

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
    _stored_attributes = Learner._stored_attributes | {"state", "window", "_between", "_offer_log"}
    _state_version = checkpoint.VERSION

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
        self.window = (
            None if window is None else whole("window", window, 100, config.MAX_BUFFER_ROWS)
        )
        if not isinstance(costs, Mapping | None):
            raise InputError(f"costs must be a dict from action to cost, not {costs!r}")
        prices = np.zeros(count)
        for action, cost in (costs or {}).items():
            prices[self.actions.index(action)] = real(f"the cost of {action!r}", cost)
        controls = Controls(
            prices, np.zeros(count), real("explore", explore, 0, 1), np.zeros(1, np.bool_)
        )
        self._fit = first_fit(controls, seed)

    @property
    def _fit(self) -> Fit:
        return Fit(self.state, *self._between)

    @_fit.setter
    def _fit(self, fit: Fit) -> None:
        self.state, self._between = fit.state, fit[1:]

    @property
    def steps(self) -> int:
        """How many rewards it has learned from."""
        return self.state.buffer.steps

    @property
    def explore(self) -> float:
        """The share of decisions that is spread evenly over the allowed actions. May be set."""
        return self.state.controls.explore

    @explore.setter
    def explore(self, share: float) -> None:
        with self.lock:
            controls = self.state.controls._replace(explore=real("explore", share, 0, 1))
            self.state = self.state._replace(controls=controls)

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
            schema = Schema(fields)
            self._rebuild(evidence, moved(terms_of(self._fit), old, schema), schema, self.actions)

    def study(
        self, table: Any, actions: Any, rewards: Any, *, weights: Any = None, allowed: Any = None
    ) -> None:
        """Start from a log of past decisions, searching it harder than `learn_many` would.

        The rows' order does not matter. They count alike, unless each has one of `weights`, such as
        the inverse of its propensity. `allowed` is as for `learn_many`.
        """
        with self.lock:
            if self.steps:
                raise InputError("study starts a new agent; use learn_many to teach this one more")
            feedback = self.code_feedback(table, actions, rewards, allowed, weights)
            contexts, indices, values, offered, each = feedback
            if size := len(indices):
                each = each / each.max()
                each *= each.sum() / (each @ each)  # they now sum to Kish's effective sample size
                rows = new_rows(contexts, indices, values, np.arange(size), each)
                self._fit = studied(holding(self._fit, rows), self.schema.fields)
                if offered.size:
                    mixed = feedback.shuffled(0)  # or the last rows would pass for the latest
                    self._note_offers(mixed.rows, mixed.allowed)

    def widen(self, fields: list[Field]) -> None:
        fit, buffer = self._fit, self.state.buffer
        if len(fields) > buffer.slots:
            # Growing in steps keeps a stream of new columns from copying the buffer each time.
            slots, most = max(len(fields), buffer.slots * 5 // 4), 2 * self._limit(fields)
            if buffer.filled[0] > most:
                fit = thinned(fit, fields[: buffer.slots], most)
            buffer, schedule = fit.state.buffer, fit.state.schedule
            buffer = buffer.with_room(min(buffer.room.size - int(buffer.filled[0]), most), slots)
            schedule = schedule._replace(latest=min(schedule.latest, buffer.room.size))
            self._fit = fit.with_state(buffer=buffer, schedule=schedule).ready()
        if self._offer_log:
            self._offer_log = OfferLog.of(self._offer_log.offers, len(fields), len(self.actions))

    def upkeep(self) -> None:
        buffer, fields = self.state.buffer, self.schema.fields
        if buffer.filled[0] == buffer.room.size:
            # The next reward must have a place even if the refit is interrupted.
            self.state = self.state._replace(buffer=buffer.with_room(4 + buffer.room.size // 2))
        self._fit = refitted(self._fit, fields, self._limit(fields))

    def _limit(self, fields: list[Field]) -> int:
        fitting = config.BUFFER_CELLS // max(len(fields), 1)
        return self.window or min(max(fitting, config.MIN_BUFFER_ROWS), config.BUFFER_ROWS)

    def _index(self, action: Any) -> int:
        if (index := self.actions.index(action)) == REMOVED:
            raise InputError(f"the action {action!r} has been removed")
        return index

    def _listed(self) -> Named:
        if not isinstance(self.actions, Named):
            raise InputError(f"actions cannot be added to or removed from {self.actions}")
        return self.actions

    def _ordered(self, feedback: Feedback, in_order: bool) -> Feedback:
        fields, (contexts, actions, rewards) = self.schema.fields, feedback[:3]
        if in_order:
            self.state.controls.live[0] = True
        elif is_sorted(fields, contexts, actions, rewards, len(actions) > self._limit(fields)):
            return feedback.shuffled(self.steps)
        return feedback

    def _note_offers(self, contexts: Floats, allowed: Flags) -> None:
        if not self._offer_log and not allowed.all():
            self._offer_log = OfferLog(len(self.schema.fields), len(self.actions))
        if self._offer_log:
            add = self._offer_log.append if contexts.ndim == 1 else self._offer_log.extend
            add(contexts, allowed, self.steps)

    def _offers_made(self) -> Offers:
        if self._offer_log:
            return self._offer_log.offers  # type: ignore[no-any-return]
        return no_offers(len(self.schema.fields), len(self.actions))

    def _evidence(self) -> Evidence:
        return evidence_of(self._fit, self._offers_made())

    def _rebuild(
        self, evidence: Evidence, terms: list[KnownTerm], schema: Schema, actions: Actions
    ) -> None:
        # Even with no seed the refit is repeatable, so that a journal's replay gives one agent.
        fit = rebuilt(evidence, terms, schema.fields, self._given_seed or 0)
        offers = OfferLog.of(evidence.offers, len(schema.fields), len(actions))
        self.schema, self.actions, self._fit, self._offer_log = schema, actions, fit, offers

    def _store_parts(self, stored: Stored) -> None:
        fit = self._fit
        stored["evidence"] |= written_evidence(self._evidence())
        stored["evidence"]["settings"] = {"explore": self.explore, "window": self.window}
        stored["model"] |= written_model(model_of(fit), self.schema, self.actions)
        stored["checkpoint"] |= checkpoint.written_checkpoint(fit)

    def _restore_parts(self, stored: Stored) -> None:
        schema, actions = self.schema, self.actions
        evidence = parsed_evidence(stored["evidence"], schema.fields, len(actions), self.explore)
        if stored["checkpoint"]:
            self._fit = checkpoint.resumed(stored["checkpoint"], evidence, schema.fields)
            self._offer_log = OfferLog.of(evidence.offers, len(schema.fields), len(actions))
        else:
            model = parsed_model(stored["model"], schema, actions)
            self._rebuild(evidence, model.terms, schema, actions)
            self._fit = with_model(self._fit, model, schema.fields)
