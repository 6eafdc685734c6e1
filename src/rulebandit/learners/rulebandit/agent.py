"""RuleBandit's public face."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from rulebandit.core.actions import CANDIDATES, REMOVED, Actions, Named, as_list
from rulebandit.core.arrays import Flags, Floats
from rulebandit.core.errors import InputError, real, unknown, whole
from rulebandit.core.jit import pinned
from rulebandit.core.rng import NO_RNG, Rng
from rulebandit.learners import choosing
from rulebandit.learners.base import Learner
from rulebandit.learners.feedback import Feedback
from rulebandit.learners.rulebandit import checkpoint, config
from rulebandit.learners.rulebandit.choice import KNOBS, set_scratch, weigh_sets
from rulebandit.learners.rulebandit.drift.marks import mark_rows
from rulebandit.learners.rulebandit.drift.order import is_sorted
from rulebandit.learners.rulebandit.explain import Explanation, explanation, explanation_among
from rulebandit.learners.rulebandit.fit import Fit, first_fit, holding, thinned, with_new_action
from rulebandit.learners.rulebandit.offers import OfferLog, no_offers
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
from rulebandit.learners.rulebandit.relations import with_relations
from rulebandit.learners.rulebandit.replay_buffer import new_rows
from rulebandit.learners.rulebandit.set_sample import SetSample
from rulebandit.learners.rulebandit.state import Controls, RuleBanditState, expected_rewards
from rulebandit.learners.rulebandit.storage import (
    parsed_evidence,
    parsed_model,
    written_evidence,
    written_model,
)
from rulebandit.learners.rulebandit.summary import scorecard, summary
from rulebandit.learners.storage import Stored
from rulebandit.tables.candidates import MAX_CANDIDATES, names_in
from rulebandit.tables.frames import as_table
from rulebandit.tables.pairs import CodedSets, PairSchema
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
    takes_candidates = True
    _stored_attributes = Learner._stored_attributes | {"state", "window", "_between", "_offer_log"}
    _state_version = checkpoint.VERSION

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

    def explain(self, context: Any, candidates: Any = None) -> Explanation:
        """Each action's expected reward, before costs, and the terms behind it. A candidate goes by
        its id, or else by its position."""
        with self.lock:
            if candidates is not None:
                schema = self._chooser().schema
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
                    self._offer_log.add(self.schema, sets, self.steps)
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
        if isinstance(self._offer_log, OfferLog):
            self._offer_log = OfferLog.of(self._offer_log.offers, len(fields), len(self.actions))

    def upkeep(self) -> None:
        buffer = self.state.buffer
        if buffer.filled[0] == buffer.room.size:
            # The next reward must have a place even if the refit is interrupted.
            self.state = self.state._replace(buffer=buffer.with_room(4 + buffer.room.size // 2))
        self._relate()
        self._fit = refitted(self._fit, self.schema.fields, self._limit(self.schema.fields))

    def _relate(self) -> bool:
        """Give new relations their slots, and say whether there were any."""
        if isinstance(old := self.schema, PairSchema):
            self._fit, self.schema = with_relations(self._fit, old)
        return self.schema is not old

    def _draw(self, sets: CodedSets) -> Floats:
        drawn = self._weigh(sets, self.rng, len(sets.bounds))
        self._offer_log.add(self.schema, sets, self.steps)
        return drawn

    def _expect(self, sets: CodedSets) -> Floats:
        return self._weigh(sets, NO_RNG, sets.sizes.sum())

    def _weigh(self, sets: CodedSets, rng: Rng, rows: int) -> Floats:
        out, schema = np.empty((rows, 2)), self._chooser().schema
        scratch = set_scratch(self.state, min(len(sets.candidates), MAX_CANDIDATES))
        self._weigh_sets(self.state, schema.layout, sets, scratch, rng, out, KNOBS)
        return out

    @cached_property
    def _weigh_sets(self) -> Any:
        sets = CodedSets(np.empty((0, 0)), np.empty((0, 0)), np.empty((0, 2), np.int64))
        layout, scratch = self._chooser().schema.layout, set_scratch(self.state, 0)
        return pinned(
            weigh_sets, self.state, layout, sets, scratch, NO_RNG, np.empty((0, 2)), KNOBS
        )

    def _hear(self, sets: CodedSets, chosen: Floats) -> None:
        taken = self._expect(self._chooser().schema.split(chosen, np.arange(len(chosen) + 1)))[:, 0]
        tops = [np.maximum.reduceat(self._expect(p)[:, 0], p.starts[:-1]) for p in sets.parts()]
        mark_rows(self.state.controls.marks, chosen, taken < np.concatenate(tops))
        self._offer_log.add(self.schema, sets, self.steps)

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

    def _offers_made(self) -> Any:
        if isinstance(self.schema, PairSchema):
            return self._offer_log.sampled(self.schema)
        if self._offer_log:
            return self._offer_log.offers
        return no_offers(len(self.schema.fields), len(self.actions))

    def _log_of(self, offers: Any, schema: Schema, actions: Actions) -> Any:
        if actions is CANDIDATES:
            return self._offer_log.holding(offers)
        return OfferLog.of(offers, len(schema.fields), len(actions))

    def _evidence(self) -> Evidence:
        return evidence_of(self._fit, self._offers_made())

    def _rebuild(
        self, evidence: Evidence, terms: list[KnownTerm], schema: Schema, actions: Actions
    ) -> None:
        # Even with no seed the refit is repeatable, so that a journal's replay gives one agent.
        fit = rebuilt(evidence, terms, schema.fields, self._given_seed or 0)
        offers = self._log_of(evidence.offers, schema, actions)
        self.schema, self.actions, self._fit, self._offer_log = schema, actions, fit, offers

    def _store_parts(self, stored: Stored) -> None:
        fit = self._fit
        stored["evidence"] |= written_evidence(self._evidence())
        if self.actions is CANDIDATES:
            sample = self._offer_log
            stored["evidence"]["offers"] |= {"heard": sample.heard, "rate": sample.rate}
        stored["evidence"]["settings"] = {"explore": self.explore, "window": self.window}
        stored["model"] |= written_model(model_of(fit), self.schema, self.actions)
        stored["checkpoint"] |= checkpoint.written_checkpoint(fit)

    def _restore_parts(self, stored: Stored) -> None:
        schema, actions = self.schema, self.actions
        evidence = parsed_evidence(stored["evidence"], schema.fields, self.state.controls)
        if actions is CANDIDATES:
            heard, rate = (stored["evidence"]["offers"][key] for key in ("heard", "rate"))
            self._offer_log = SetSample(whole("heard", heard), real("rate", rate, 0, 1))
        if stored["checkpoint"]:
            self._fit = checkpoint.resumed(stored["checkpoint"], evidence, schema.fields)
            self._offer_log = self._log_of(evidence.offers, schema, actions)
        else:
            model = parsed_model(stored["model"], schema, actions)
            self._rebuild(evidence, model.terms, schema, actions)
            self._fit = with_model(self._fit, model, schema.fields)
