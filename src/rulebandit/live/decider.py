"""Checks requests, chooses their actions and records them.

A decision is first *drafted*, which needs no store and takes as long as its set is large, and then
*recorded* in a transaction, which is brief. So a large request holds up no other's write.
"""

import itertools
import json
import re
import secrets
import threading
import time
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from rulebandit.core.actions import Actions
from rulebandit.core.errors import InputError
from rulebandit.core.rng import new_rng
from rulebandit.learners.rulebandit.agent import RuleBandit
from rulebandit.live import contexts, sets
from rulebandit.live.sets import Offer, PackedSet
from rulebandit.live.store import Record, Store
from rulebandit.live.type_guard import TypeGuard
from rulebandit.tables.candidates import PREFIX
from rulebandit.tables.pairs import PairSchema

ID = re.compile(r"[A-Za-z0-9_-][A-Za-z0-9_.:-]{0,127}")  # safe in a URL as it is
_FIRST_STREAM = 2**32  # of random numbers, clear of those that the agent takes from the same seed


class Request(NamedTuple):
    context: Any
    allowed: Iterable[Any] | None = None
    id: str | None = None
    candidates: Any = None


class Ticket(NamedTuple):
    """A recorded decision. Its reward is given by `id`."""

    id: str
    action: Any
    probability: float


class ChoiceTicket(Ticket):
    """A `Ticket` among candidates, which also has the chosen one's `position`."""

    position: int

    def _asdict(self) -> dict[str, Any]:
        return super()._asdict() | {"position": self.position}

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, position={self.position})"


class Draft(NamedTuple):
    """A decision that is not yet recorded. If it is a retry, the first answer stands instead."""

    id: str | None
    context: str  # JSON, as is `allowed`
    allowed: str | None
    action: int  # an index, or a candidate's position
    probability: float
    misfits: list[tuple[str, int]]  # of the context
    offer: Offer | None = None


class IdTaken(InputError):
    """A decision's id was used before, for another request."""


class Decider:
    """Made inside one of the store's transactions."""

    def __init__(self, store: Store, seed: int | None) -> None:
        self._store, self._clock = store, store.clock
        # One stream outlives every copy of the agent, and a restart begins another.
        self._rng = new_rng(seed, _FIRST_STREAM + store.total("decisions"))
        self._drawing = threading.Lock()
        self._guard = TypeGuard()
        self._ids = map(f"{secrets.token_hex(8)}-{{:08x}}".format, itertools.count())

    def draft(self, requests: list[Request], actor: RuleBandit) -> list[Draft]:
        """Decide with `actor`, a copy of the agent that nobody else uses."""
        actor.rng, schema, latest = self._rng, actor.schema, None
        drafts: list[Draft] = []
        try:
            for request in requests:
                if request.id is not None:
                    _check_id(request.id)
                if not isinstance(schema, PairSchema):
                    drafts.append(self._among_actions(request, actor))
                    continue
                _check_has_candidates(request)
                if request.candidates is not latest:  # one set may serve many rows
                    latest = request.candidates
                    reading = sets.read(latest, schema.candidate)
                drafts.append(self._among_candidates(request, reading, actor))
        except InputError as error:
            raise _in_row(error, len(drafts), len(requests)) from None
        return drafts

    def record(
        self, drafts: list[Draft], actions: Actions, leads: Mapping[str, float]
    ) -> list[Ticket]:
        """Inside a transaction. It writes only once every draft has passed."""
        stamp, clock = time.time(), self._clock.now()
        new: dict[str, Record] = {}
        packed: dict[str, PackedSet] = {}
        misfits: list[tuple[str, int]] = []
        tickets: list[Ticket] = []
        try:
            for draft in drafts:
                id, context, allowed, action, chance, unfit, offer = draft
                if id and (record := new.get(id) or self._store.find(id)):
                    offered = (packed.get(id) or self._store.set_of(id)) if offer else None
                    _check_retry(draft, record, offered)
                else:
                    id = id or next(self._ids)
                    record = new[id] = Record(id, stamp, clock, context, allowed, action, chance)
                    misfits += unfit
                    if offer:
                        self._guard.check(offer.fitting, offer.misfits, leads)
                        packed[id] = offer.packed
                        misfits += [(PREFIX + each.name, each.cells) for each in offer.misfits]
                tickets.append(_ticket(record, offer, actions))
        except InputError as error:
            raise _in_row(error, len(tickets), len(drafts)) from None
        self._store.add(list(new.values()))
        if packed:
            self._store.add_sets(packed)
        if misfits:
            self._store.add_misfits(misfits)
        return tickets

    def _among_actions(self, request: Request, actor: RuleBandit) -> Draft:
        if request.candidates is not None:
            raise InputError(
                "this journal chooses among its own actions, so it takes no candidates; "
                "start a journal for them in another folder"
            )
        context, allowed = contexts.read(request.context, actor.schema), request.allowed
        if allowed is not None:
            allowed = [*itertools.compress(actor.actions, actor.actions.mask(allowed).tolist())]
        with self._drawing:
            action, probability = actor.act(context.known, allowed)
        offered = None if allowed is None else contexts.to_json(allowed)
        stored, index = contexts.to_json(context.stored), actor.actions.index(action)
        return Draft(request.id, stored, offered, index, probability, context.misfits)

    def _among_candidates(self, request: Request, reading: sets.Reading, actor: Any) -> Draft:
        context = contexts.read(request.context, actor.schema.context, contexts.LONG_LOG_COLUMNS)
        for name in context.stored:
            if name.startswith(PREFIX):
                raise InputError(f"the context has a column {name!r}; {PREFIX} is for attributes")
        with self._drawing:
            choice = actor.act(context.known, candidates=reading.known)
        position, probability = choice.position, choice.probability
        stored = contexts.to_json(context.stored | reading.cells(position))
        return Draft(
            request.id, stored, None, position, probability, context.misfits, reading.offer
        )


def _check_id(id: Any) -> None:
    if not (isinstance(id, str) and ID.fullmatch(id)):
        raise InputError(f"an id is 1 to 128 letters, digits and - _ . : marks, not {id!r}")


def _check_has_candidates(request: Request) -> None:
    if request.candidates is None:
        raise InputError("this journal has no list of actions; give the candidates to choose among")
    if request.allowed is not None:
        raise InputError("allowed is for listed actions; offer only the allowed candidates")


def _check_retry(draft: Draft, earlier: Record, offered: PackedSet | None) -> None:
    first, second = json.loads(earlier.context), json.loads(draft.context)
    if draft.offer and offered:  # the draft may have chosen another candidate
        names = (name for name in first | second if not name.startswith(PREFIX))
        same = all(first.get(name) == second.get(name) for name in names)
        same = same and offered.is_like(draft.offer.packed)
    else:
        same = (first, earlier.allowed) == (second, draft.allowed)
    if not same:
        raise IdTaken(f"the id {earlier.id!r} belongs to another request; give each its own id")


def _ticket(record: Record, offer: Offer | None, actions: Actions) -> Ticket:
    if offer is None:
        return Ticket(record.id, actions[record.action], record.probability)
    ticket = ChoiceTicket(record.id, offer.given(record.action), record.probability)
    ticket.position = record.action
    return ticket


def _in_row(error: InputError, row: int, rows: int) -> InputError:
    return type(error)(f"row {row + 1}: {error}") if rows > 1 else error
