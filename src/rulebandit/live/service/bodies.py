"""Routes that take a JSON body of bounded size, and the one-line answer to any refusal."""

from collections.abc import Callable, Coroutine
from typing import Any, get_type_hints

from fastapi import HTTPException, Request, Response
from fastapi.routing import APIRoute
from pydantic import ValidationError
from pydantic_core import to_json
from starlette.requests import ClientDisconnect

from rulebandit.core.errors import InputError
from rulebandit.live.decider import IdTaken

MAX_BODY = 1 << 21
_TOO_LARGE = f"a body has at most {MAX_BODY:,} bytes; send fewer rows"


class BodyRoute(APIRoute):
    """Calls `endpoint(body, **path)`. Pydantic reads the bytes in one pass and limits their
    nesting, at a fraction of the cost of FastAPI's general way. Any content type will do."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        if (model := get_type_hints(self.endpoint).get("body")) is None:
            return super().get_route_handler()

        async def handle(request: Request) -> Response:
            try:
                body = model.model_validate_json(await _read(request))
                return json_response(await self.endpoint(body=body, **request.path_params))
            except ValidationError as error:
                fault = error.errors(include_input=False)[0]
                place = ".".join(map(str, fault["loc"])) or "the body"
                return refusal(422, f"{place}: {fault['msg']}")
            except InputError as error:
                return refusal(409 if isinstance(error, IdTaken) else 422, str(error))

        return handle


def json_response(content: Any, status: int = 200) -> Response:
    return Response(to_json(content), status, media_type="application/json")


def refusal(status: int, cause: str) -> Response:
    """The cause may quote the request, so a long one loses its middle."""
    detail = cause if len(cause) <= 500 else f"{cause[:300]} ... {cause[-150:]}"
    return json_response({"detail": detail}, status)


async def _read(request: Request) -> bytearray:
    if int(request.headers.get("content-length", 0)) > MAX_BODY:
        raise HTTPException(413, _TOO_LARGE)
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY:
                raise HTTPException(413, _TOO_LARGE)
    except ClientDisconnect:
        raise HTTPException(400, "the body was cut short") from None
    return body
