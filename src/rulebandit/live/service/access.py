"""Who may call the service."""

import base64
import hmac
import ipaddress
from functools import lru_cache
from urllib.parse import urlsplit

from fastapi import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from rulebandit.live.service.bodies import refusal


class AccessControl:
    """With a token, all but the health check needs it. Without one, any program on this computer
    may call, but a web page from elsewhere that is open in a browser here may not."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token.encode() if token else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refused = self._refusal(scope) if scope["type"] == "http" else None
        await (refused or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = dict(scope["headers"])
        host, origin = headers.get(b"host", b"localhost"), headers.get(b"origin")
        if origin is not None and origin.partition(b"://")[2] != host:
            return refusal(403, "pages of other sites may not call this service")
        if self._token is None:
            # A site can point its own name at this computer, but the browser still sends that name.
            if not _names_loopback(host):
                return refusal(403, "without a token, call the service as localhost or 127.0.0.1")
        elif scope["path"] != "/health" and not hmac.compare_digest(_offered(headers), self._token):
            response = refusal(401, "send the header 'Authorization: Bearer TOKEN'")
            response.headers.append("WWW-Authenticate", 'Basic realm="rulebandit"')
            return response
        return None


def is_loopback(name: str) -> bool:
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"


@lru_cache(maxsize=16)
def _names_loopback(host: bytes) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host.decode()}").hostname or "")
    except ValueError:
        return False


def _offered(headers: dict[bytes, bytes]) -> bytes:
    """The bearer token, or the password that a browser asked its user for."""
    scheme, _, credentials = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() != b"basic":
        return credentials if scheme.lower() == b"bearer" else b""
    try:
        return base64.b64decode(credentials).partition(b":")[2]
    except ValueError:
        return b""
