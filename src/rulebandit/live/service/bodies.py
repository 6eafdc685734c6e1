"""Routes that take a JSON body of bounded size, and the one-line answer to any refusal."""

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


class BodyRoutes:
    """Answers the POST routes, whose endpoints are `endpoint(body, **path)`. FastAPI describes
    them, but its general way to call one costs more than a decision does. Here Pydantic reads the
    bytes in one pass and limits their nesting. Any content type will do."""

    def __init__(self, app: ASGIApp, routes: list[BaseRoute]) -> None:
        self._app = app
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
                    body = model.model_validate_json(await _read(scope, receive))
                    answer = json_response(await endpoint(body=body, **path.groupdict()))
                except (HTTPException, ValidationError, InputError, OSError) as error:
                    answer = explanation(error)
                break
        await answer(scope, receive, send)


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
    return Response(to_json(content), status, media_type="application/json")


def refusal(status: int, cause: str) -> Response:
    """The cause may quote the request, so a long one loses its middle."""
    detail = cause if len(cause) <= 500 else f"{cause[:300]} ... {cause[-150:]}"
    return json_response({"detail": detail}, status)


async def _read(scope: Scope, receive: Receive) -> bytearray:
    declared = int(dict(scope["headers"]).get(b"content-length", 0))
    body = bytearray()
    while max(declared, len(body)) <= MAX_BODY:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise HTTPException(400, "the body was cut short")
        body += message.get("body", b"")
        if not message.get("more_body") and len(body) <= MAX_BODY:
            return body
    raise HTTPException(413, f"a body has at most {MAX_BODY:,} bytes; send fewer rows")
