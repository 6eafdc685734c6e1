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
from collections import Counter
from collections.abc import Callable, Container, Iterable
from typing import Any, NamedTuple

from rulebandit.core.errors import InputError
from rulebandit.core.rng import new_rng
from rulebandit.learners.rulebandit.agent import RuleBandit
from rulebandit.live import contexts, sets
from rulebandit.live.sets import PackedSet
from rulebandit.live.store import Record, Store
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
    misfits: dict[str, int]
    packed: PackedSet | None = None
    given: Callable[[int], Any] | None = None  # the candidate at a position
    refusal: InputError | None = None  # unless it is a retry


class IdTaken(InputError):
    """A decision's id was used before, for another request."""


class Decider:
    """Made inside one of the store's transactions."""

    def __init__(self, store: Store, seed: int | None) -> None:
        self._store, self._clock = store, store.clock
        # One stream outlives every copy of the agent, and a restart begins another.
        self._rng = new_rng(seed, _FIRST_STREAM + store.total("decisions"))
        self._drawing = threading.Lock()
        self._ids = map(f"{secrets.token_hex(8)}-{{:08x}}".format, itertools.count())

    def draft(
        self, requests: list[Request], actor: RuleBandit, settled: Container[str]
    ) -> list[Draft]:
        """Decide with `actor`, a copy of the agent that nobody else uses. The columns whose types
        are `settled` are named as in its schema."""
        actor.rng, schema, latest = self._rng, actor.schema, None
        drafts: list[Draft] = []
        try:
            for request in requests:
                if (id := request.id) is not None and not (
                    isinstance(id, str) and ID.fullmatch(id)
                ):
                    raise InputError(
                        f"an id is 1 to 128 letters, digits and - _ . : marks, not {id!r}"
                    )
                if not isinstance(schema, PairSchema):
                    drafts.append(self._among_actions(request, actor))
                    continue
                _check_has_candidates(request)
                if request.candidates is not latest:  # one set may serve many rows
                    latest = request.candidates
                    offer = sets.read(latest, schema.candidate)
                drafts.append(self._among_candidates(request, offer, actor, settled))
        except InputError as error:
            raise _in_row(error, len(drafts), len(requests)) from None
        return drafts

    def record(self, drafts: list[Draft], actions: Any) -> list[Ticket]:
        """Inside a transaction. It writes only once every draft has passed."""
        stamp, clock = time.time(), self._clock.now()
        new: dict[str, Record] = {}
        offers: dict[str, PackedSet] = {}
        misfits: Counter[str] = Counter()
        tickets: list[Ticket] = []
        for draft in drafts:
            id = draft.id
            if id and (record := new.get(id) or self._store.find(id)):
                packed = draft.packed and (offers.get(id) or self._store.set_of(id))
                if not _is_retry(draft, record, packed):
                    taken = f"the id {id!r} belongs to another request; give each its own id"
                    raise _in_row(IdTaken(taken), len(tickets), len(drafts))
            elif draft.refusal:
                raise _in_row(draft.refusal, len(tickets), len(drafts))
            else:
                id = id or next(self._ids)
                record = new[id] = Record(
                    id, stamp, clock, draft.context, draft.allowed, draft.action, draft.probability
                )
                if draft.packed:
                    offers[id] = draft.packed
                if draft.misfits:
                    misfits.update(draft.misfits)
            tickets.append(_ticket(record, draft, actions))
        self._store.add(list(new.values()))
        if offers:
            self._store.add_sets(offers)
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

    def _among_candidates(
        self, request: Request, offer: sets.Reading, actor: Any, settled: Container[str]
    ) -> Draft:
        context = contexts.read(request.context, actor.schema.context, contexts.LONG_LOG_COLUMNS)
        for name in context.stored:
            if name.startswith(PREFIX):
                raise InputError(f"the context has a column {name!r}; {PREFIX} is for attributes")
        with self._drawing:
            choice = actor.act(context.known, candidates=offer.known)
        stored = contexts.to_json(context.stored | offer.cells(choice.position))
        misfits, refusal = context.misfits, None
        for name, known, given, cells in offer.misfits:
            misfits[PREFIX + name] = cells
            if PREFIX + name in settled:
                refusal = InputError(
                    f"the attribute {name!r} changed type from {known} to {given}; "
                    "keep its type, or give it another name"
                )
        return Draft(
            request.id,
            stored,
            None,
            choice.position,
            choice.probability,
            misfits,
            offer.packed,
            offer.given,
            refusal,
        )


def _check_has_candidates(request: Request) -> None:
    if request.candidates is None:
        raise InputError("this journal has no list of actions; give the candidates to choose among")
    if request.allowed is not None:
        raise InputError("allowed is for listed actions; offer only the allowed candidates")


def _is_retry(draft: Draft, earlier: Record, packed: PackedSet | None) -> bool:
    both = [json.loads(each.context) for each in (draft, earlier)]
    if draft.packed and packed:
        first, second = ({n: c[n] for n in c if not n.startswith(PREFIX)} for c in both)
        return first == second and draft.packed.is_like(packed)
    return bool(both[0] == both[1]) and draft.allowed == earlier.allowed


def _ticket(record: Record, draft: Draft, actions: Any) -> Ticket:
    if draft.given is None:
        return Ticket(record.id, actions[record.action], record.probability)
    ticket = ChoiceTicket(record.id, draft.given(record.action), record.probability)
    ticket.position = record.action
    return ticket


def _in_row(error: InputError, row: int, rows: int) -> InputError:
    return type(error)(f"row {row + 1}: {error}") if rows > 1 else error
