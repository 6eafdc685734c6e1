"""What `Learner` asks of RuleBandit behind a user's call: upkeep, offers, and the saved parts."""

from functools import cached_property
from typing import Any, cast

import numpy as np

from rulebandit.core.actions import CANDIDATES, Actions
from rulebandit.core.arrays import Flags, Floats
from rulebandit.core.errors import real, whole
from rulebandit.core.rng import NO_RNG, Rng
from rulebandit.learners.base import Learner
from rulebandit.learners.feedback import Feedback
from rulebandit.learners.rulebandit import checkpoint, config
from rulebandit.learners.rulebandit.choice import Weigher
from rulebandit.learners.rulebandit.drift.marks import mark_rows
from rulebandit.learners.rulebandit.drift.order import is_sorted
from rulebandit.learners.rulebandit.fit import Fit, thinned
from rulebandit.learners.rulebandit.offers import OfferLog, no_offers
from rulebandit.learners.rulebandit.rebuild import (
    Evidence,
    KnownTerm,
    evidence_of,
    model_of,
    rebuilt,
    with_model,
)
from rulebandit.learners.rulebandit.refit import refitted
from rulebandit.learners.rulebandit.relations import with_relations
from rulebandit.learners.rulebandit.set_sample import SetSample
from rulebandit.learners.rulebandit.state import RuleBanditState
from rulebandit.learners.rulebandit.storage import (
    parsed_evidence,
    parsed_model,
    written_evidence,
    written_model,
)
from rulebandit.learners.storage import Stored
from rulebandit.tables.joining import CodedSets
from rulebandit.tables.pairs import PairSchema
from rulebandit.tables.schema import Field, Schema


class Engine(Learner):
    state: RuleBanditState
    window: int | None
    takes_candidates = True
    _stored_attributes = Learner._stored_attributes | {"state", "window", "_between", "_offer_log"}
    _state_version = checkpoint.VERSION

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
        self._offer_log.add(self.schema, sets, self.steps, self._expect)
        return drawn

    def _expect(self, sets: CodedSets) -> Floats:
        return self._weigh(sets, NO_RNG, sets.sizes.sum())

    def _weigh(self, sets: CodedSets, rng: Rng, rows: int) -> Floats:
        out, schema = np.empty((rows, 2)), cast(PairSchema, self.schema)
        self._weigher.weigh(self.state, schema.layout, sets, rng, out)
        return out

    @cached_property
    def _weigher(self) -> Weigher:
        return Weigher(self.state, self._chooser().schema.layout)

    def _hear(self, sets: CodedSets, chosen: Floats) -> None:
        taken = self._expect(self._chooser().schema.split(chosen, np.arange(len(chosen) + 1)))[:, 0]
        tops = [np.maximum.reduceat(self._expect(p)[:, 0], p.starts[:-1]) for p in sets.parts()]
        mark_rows(self.state.controls.marks, chosen, taken < np.concatenate(tops))
        self._offer_log.add(self.schema, sets, self.steps, self._expect)

    def _limit(self, fields: list[Field]) -> int:
        fitting = config.BUFFER_CELLS // max(len(fields), 1)
        return self.window or min(max(fitting, config.MIN_BUFFER_ROWS), config.BUFFER_ROWS)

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
        stored["evidence"]["settings"] = {
            "explore": fit.state.controls.explore,
            "window": self.window,
        }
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
