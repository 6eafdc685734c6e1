"""Runs the service until it is told to stop."""

import gc
import os
import signal
import socket
from collections.abc import Callable
from contextlib import suppress

import uvicorn
from starlette.types import ASGIApp

from rulebandit.core.errors import InputError
from rulebandit.live.service import deadlines

SHUTDOWN_SECONDS = 5  # for the requests in hand
IDLE_SECONDS = 75  # between requests: a proxy's limit is often 60, and it should close first


def bind(host: str, port: int) -> socket.socket:
    """Take an address. Callers are refused until `run` listens on it."""
    listener = socket.socket(
        socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP
    )
    try:
        if os.name == "posix":  # so that a restart need not wait for old connections to end
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
    except (OSError, TypeError) as error:
        listener.close()
        raise InputError(f"cannot listen on {host}, port {port}: {error}; choose another") from None
    return listener


def configured(app: ASGIApp) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        access_log=False,
        http=deadlines.protocol(),
        log_level="warning",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        timeout_keep_alive=IDLE_SECONDS,
        ws="none",
    )


def run(app: ASGIApp, listener: socket.socket, announce: Callable[[str], None]) -> None:
    """Serve until Ctrl-C or SIGTERM, then answer the requests in hand and return."""
    config = configured(app)
    config.load()
    gc.freeze()  # or each full collection would walk all that is imported, for tens of ms
    host, port, *_ = listener.getsockname()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        listener.listen(config.backlog)
        announce(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")
        uvicorn.Server(config).run([listener])
