"""Routes that take a JSON body of bounded size, and the one-line answer to any refusal."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from typing import Any, get_type_hints

from fastapi import HTTPException, Response
from fastapi.routing import APIRoute
from pydantic import ValidationError
from pydantic_core import to_json
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from rulebandit.core.errors import InputError
from rulebandit.live.decider import IdTaken

MAX_BODY = 1 << 21
MAX_BODY_OF_CANDIDATES = 1 << 23  # 800 bytes for each of 10,000. Parsing it holds up all others
LARGE_BODY = 1 << 18  # larger ones take turns, so that only one at a time is parsed and in memory
MAX_WAITING = 1 << 26  # bytes of those that wait for their turn
_AT_ONCE = nullcontext()


class BodyRoutes:
    """Answers the POST routes, whose endpoints are `endpoint(body, **path)`. FastAPI describes
    them, but its general way to call one costs more than a decision does. Here Pydantic reads the
    bytes in one pass and limits their nesting. Any content type will do."""

    def __init__(self, app: ASGIApp, routes: list[BaseRoute], limit: int) -> None:
        self._app, self._limit = app, limit
        self._turn, self._waiting = asyncio.Lock(), 0
        self._routes = [
            (route.path_regex, route.endpoint, get_type_hints(route.endpoint)["body"])
            for route in routes
            if isinstance(route, APIRoute) and route.methods == {"POST"}
        ]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._app
        for pattern, endpoint, model in self._routes if scope.get("method") == "POST" else ():
            if path := pattern.fullmatch(scope["path"].removesuffix("/")):
                try:
                    sent = await _read(scope, receive, self._limit)
                    async with self._in_turn(len(sent)) if len(sent) > LARGE_BODY else _AT_ONCE:
                        body = model.model_validate_json(sent)
                        answer = json_response(await endpoint(body=body, **path.groupdict()))
                except (HTTPException, ValidationError, InputError, OSError) as error:
                    answer = explanation(error)
                break
        await answer(scope, receive, send)

    @asynccontextmanager
    async def _in_turn(self, size: int) -> AsyncIterator[None]:
        if self._waiting + size > MAX_WAITING:
            raise HTTPException(503, "too many large requests are waiting; send this one again")
        self._waiting += size
        try:
            async with self._turn:
                yield
        finally:
            self._waiting -= size


def explanation(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(error.status_code, error.detail)
    if isinstance(error, ValidationError):
        fault = error.errors(include_input=False)[0]
        return refusal(422, f"{'.'.join(map(str, fault['loc'])) or 'the body'}: {fault['msg']}")
    if isinstance(error, InputError):
        return refusal(409 if isinstance(error, IdTaken) else 422, str(error))
    return refusal(503, str(error))


def json_response(content: Any, status: int = 200) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), status, media_type="application/json")


def refusal(status: int, cause: str) -> Response:
    """The cause may quote the request, so a long one loses its middle."""
    detail = cause if len(cause) <= 500 else f"{cause[:300]} ... {cause[-150:]}"
    return json_response({"detail": detail}, status)


async def _read(scope: Scope, receive: Receive, limit: int) -> bytearray:
    declared = int(dict(scope["headers"]).get(b"content-length", 0))
    body = bytearray()
    while max(declared, len(body)) <= limit:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise HTTPException(400, "the body was cut short")
        body += message.get("body", b"")
        if not message.get("more_body") and len(body) <= limit:
            return body
    raise HTTPException(413, f"a body has at most {limit:,} bytes; send less at once")
