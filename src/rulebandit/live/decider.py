"""Checks requests, chooses their actions and records them."""

import itertools
import json
import re
import secrets
import time
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from rulebandit.core.errors import InputError
from rulebandit.core.rng import new_rng
from rulebandit.learners.rulebandit.agent import RuleBandit
from rulebandit.live import contexts
from rulebandit.live.store import Record, Store

ID = re.compile(r"[A-Za-z0-9_-][A-Za-z0-9_.:-]{0,127}")  # safe in a URL as it is
_FIRST_STREAM = 2**32  # of random numbers, clear of those that the agent takes from the same seed


class Request(NamedTuple):
    context: Any
    allowed: Iterable[Any] | None = None
    id: str | None = None


class Ticket(NamedTuple):
    """A recorded decision. Its reward is given by `id`."""

    id: str
    action: Any
    probability: float


class IdTaken(InputError):
    """A decision's id was used before, for another request."""


class Decider:
    """Used inside the store's transactions. It writes only once a whole call has passed."""

    def __init__(self, store: Store, seed: int | None) -> None:
        self._store, self._clock = store, store.clock
        # One stream outlives every copy of the agent, and a restart begins another.
        self._rng = new_rng(seed, _FIRST_STREAM + store.total("decisions"))
        self._ids = map(f"{secrets.token_hex(8)}-{{:08x}}".format, itertools.count())

    def answer(self, requests: list[Request], actor: RuleBandit) -> list[Ticket]:
        """Decide with `actor`, a copy of the agent that nobody else uses."""
        actor.rng = self._rng
        now = time.time(), self._clock.now()
        new: dict[str, Record] = {}
        misfits: list[str] = []
        tickets = []
        for row, request in enumerate(requests, 1):
            try:
                record = self._record(request, actor, now, new, misfits)
            except InputError as error:
                raise type(error)(f"row {row}: {error}") if len(requests) > 1 else error from None
            tickets.append(Ticket(record.id, actor.actions[record.action], record.probability))
        self._store.add(list(new.values()))
        if misfits:
            self._store.add_misfits(Counter(misfits))
        return tickets

    def _record(
        self,
        request: Request,
        actor: RuleBandit,
        now: tuple[float, float],
        new: dict[str, Record],
        misfits: list[str],
    ) -> Record:
        """The earlier record of a retry, or else a new one, which joins `new` and `misfits`."""
        context = contexts.read(request.context, actor.schema)
        allowed = request.allowed
        if allowed is not None:
            allowed = [*itertools.compress(actor.actions, actor.actions.mask(allowed).tolist())]
        offered = None if allowed is None else contexts.to_json(allowed)
        if (id := request.id) is None:
            id = next(self._ids)
        elif not (isinstance(id, str) and ID.fullmatch(id)):
            raise InputError(f"an id is 1 to 128 letters, digits and - _ . : marks, not {id!r}")
        elif earlier := new.get(id) or self._store.find(id):
            if (json.loads(earlier.context), earlier.allowed) != (context.stored, offered):
                raise IdTaken(f"the id {id!r} belongs to another request; give each its own id")
            return earlier
        action, probability = actor.act(context.known, allowed)
        stored = contexts.to_json(context.stored)
        new[id] = Record(id, *now, stored, offered, actor.actions.index(action), probability)
        misfits += context.misfits
        return new[id]
