"""The routes."""

import asyncio
import threading
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from fastapi import FastAPI, HTTPException, Response
from fastapi.responses import HTMLResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from rulebandit import __version__
from rulebandit.live import decider
from rulebandit.live.activity import Activity, activity
from rulebandit.live.journal import Journal
from rulebandit.live.service import messages
from rulebandit.live.service.access import AccessControl
from rulebandit.live.service.bodies import MAX_BODY, MAX_BODY_OF_CANDIDATES, BodyRoutes, explanation
from rulebandit.live.service.group_commit import GroupCommit
from rulebandit.live.service.metrics import Metrics
from rulebandit.live.store import Settings
from rulebandit.rules.policy import Policy
from rulebandit.rules.scorecard import Scorecard

Page = Callable[[Journal, Policy | Scorecard, Activity], str]

# A request with more is drafted in a thread: that is slower, but others are answered meanwhile.
MANY_CANDIDATES = 500

_UNUSED_REWARDS = {
    "unknown": (404, "no decision has this id; it may have been pruned"),
    "conflict": (409, "this decision already has another reward"),
    "expired": (410, "the wait is over, and this decision has the default reward"),
}
_REFUSALS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": messages.Refusal, "description": "Refused. Nothing has changed."},
    503: {
        "model": messages.Refusal,
        "description": "The journal cannot be written, or is busy. Try again.",
    },
}


def create_app(journal: Journal, page: Page, token: str | None = None) -> FastAPI:
    """The service for an open journal. `page` draws the status page."""
    app = FastAPI(
        title="rulebandit",
        summary="Ask for a decision now, and report its reward later by its id.",
        version=__version__,
        redoc_url=None,
        responses=_REFUSALS,
        generate_unique_id_function=lambda route: route.name,
    )
    commits, metrics = GroupCommit(journal), Metrics(journal)
    _add_writing(app, journal, commits, metrics)
    _add_reading(app, journal, commits, metrics, page)
    app.add_exception_handler(OSError, lambda request, error: explanation(error))
    limit = MAX_BODY_OF_CANDIDATES if journal.takes_candidates else MAX_BODY
    app.add_middleware(BodyRoutes, routes=app.routes, limit=limit)
    app.add_middleware(AccessControl, token=token)
    app.add_middleware(metrics.timing)
    if token:
        description = app.openapi()
        description["components"]["securitySchemes"] = {
            "token": {"type": "http", "scheme": "bearer"}
        }
        description["security"] = [{"token": []}]
        description["paths"]["/health"]["get"]["security"] = []
    return app


def _add_writing(app: FastAPI, journal: Journal, commits: GroupCommit, metrics: Metrics) -> None:
    turn = asyncio.Lock()  # a second thread would only take more of the GIL from the event loop

    async def answer(asked: list[messages.NewDecision]) -> list[dict[str, Any]]:
        requests = [
            decider.Request(each.context, each.allowed, each.id, each.candidates) for each in asked
        ]
        if sum([len(each.candidates) for each in asked if each.candidates]) > MANY_CANDIDATES:
            async with turn:
                drafts = await asyncio.to_thread(journal.draft, requests)
        else:
            drafts = journal.draft(requests)
        tickets = await commits.run(lambda: journal.record(drafts))
        for ticket, request in zip(tickets, requests, strict=True):
            metrics.count(ticket, request.candidates)
        return [ticket._asdict() for ticket in tickets]

    @app.post("/decisions", response_model=messages.Decision)
    async def decide(body: messages.NewDecision) -> Any:
        """Choose an action or a candidate. The decision is on disk before it is answered."""
        return (await answer([body]))[0]

    @app.post("/decisions/{id}/reward", response_model=messages.Result)
    async def reward(id: str, body: messages.NewReward) -> Any:
        """Report a reward. The same one again is a harmless `duplicate`; another gets 409, a late
        one 410, and one for an unknown id 404."""
        outcome = await commits.run(lambda: journal.reward(id, body.reward))
        metrics.outcomes[outcome] += 1
        if outcome in _UNUSED_REWARDS:
            raise HTTPException(*_UNUSED_REWARDS[outcome])
        return {"result": outcome}

    @app.post("/decisions/batch", response_model=messages.Decisions)
    async def decide_many(body: messages.NewDecisions) -> Any:
        """Make many decisions, in order. If one is refused, none is made."""
        return {"decisions": await answer(body.decisions)}

    @app.post("/rewards/batch", response_model=messages.Results)
    async def reward_many(body: messages.NewRewards) -> Any:
        """Report many rewards. Each has its own result."""
        ids, rewards = [each.id for each in body.rewards], [each.reward for each in body.rewards]
        outcomes = await commits.run(lambda: journal.reward_many(ids, rewards))
        metrics.outcomes.update(outcomes)
        return {"results": outcomes}

    @app.post("/actions", response_model=messages.Actions)
    async def add_action(body: messages.NewAction) -> Any:
        """Offer another action from now on. Adding one that is there already does nothing."""
        await asyncio.to_thread(journal.add_action, body.action)
        return {"actions": journal.actions}


def _add_reading(
    app: FastAPI, journal: Journal, commits: GroupCommit, metrics: Metrics, page: Page
) -> None:
    # Plain functions run in other threads. Slow ones take turns, to leave a core for decisions.
    turn = threading.Lock()

    @lru_cache(maxsize=1)
    def policy_at(version: object) -> Any:
        return journal.agent().policy()

    @app.get("/policy")
    def policy() -> dict[str, Any]:
        """The current rules or scorecard, as a file that `apply` and `evaluate` read."""
        with turn:
            return dict(policy_at(journal.version).to_dict())

    @app.get("/", response_class=HTMLResponse, include_in_schema=False)
    def status_page() -> str:
        with turn:
            return page(journal, policy_at(journal.version), activity(journal.folder))

    @app.get("/status", response_model=messages.Status)
    async def status() -> Any:
        """Actions, settings, the decisions at each stage, and the cells that did not fit."""
        settings = {name: getattr(journal, name) for name in Settings._fields}
        counts = {**journal.status()._asdict(), "misfits": journal.misfits()}
        actions = None if journal.takes_candidates else journal.actions
        return {"actions": actions, **counts, **settings}

    @app.get("/health", response_model=messages.Health)
    async def health() -> Any:
        """503 while writing or learning fails. This route needs no token."""
        if commits.problem or journal.problem:
            raise HTTPException(503, "the journal is failing; the service's own log says why")
        return {"status": "ok"}

    @app.get("/metrics", response_class=Response)
    async def prometheus() -> Response:
        """Counts and timings in Prometheus's text format."""
        return PlainTextResponse(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)
