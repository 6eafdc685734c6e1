"""Limits on requests that are still arriving, of which uvicorn sets none."""

import asyncio
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

REQUEST_SECONDS = 10.0  # to arrive whole: fewer frees memory sooner, and cuts off slower links
MAX_BYTES = 1 << 26  # of all unfinished requests together; room for 8 of the largest
CONNECTION_BYTES = 1 << 14  # about what a connection costs before it has sent anything


class Unfinished:
    """The connections that owe the rest of a request. One is closed when its time is up, and the
    oldest are closed while they hold too much together."""

    def __init__(self) -> None:
        self._timers: dict[asyncio.Transport, asyncio.TimerHandle] = {}
        self._sizes: dict[asyncio.Transport, int] = {}
        self._total = 0

    def add(self, connection: asyncio.Transport, received: int) -> None:
        if connection not in self._timers:
            loop = asyncio.get_running_loop()
            self._timers[connection] = loop.call_later(REQUEST_SECONDS, self._close, connection)
            received += CONNECTION_BYTES
        self._sizes[connection] = self._sizes.get(connection, 0) + received
        self._total += received
        while self._total > MAX_BYTES:
            self._close(next(iter(self._timers)))

    def discard(self, connection: asyncio.Transport) -> None:
        if timer := self._timers.pop(connection, None):
            timer.cancel()
            self._total -= self._sizes.pop(connection)

    def _close(self, connection: asyncio.Transport) -> None:
        self.discard(connection)
        connection.abort()


def protocol() -> type[asyncio.Protocol]:
    """HTTP for one server. A request that comes in one piece sets no timer."""
    unfinished = Unfinished()

    class Limited(HttpToolsProtocol):
        _owing = True  # whether the client should send more; if not, uvicorn's own timer runs

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            unfinished.add(transport, 0)

        def connection_lost(self, error: Exception | None) -> None:
            unfinished.discard(self.transport)
            super().connection_lost(error)

        def data_received(self, data: Any) -> None:
            self._owing = True
            super().data_received(data)
            if self._owing:
                unfinished.add(self.transport, len(data))

        def on_message_begin(self) -> None:
            self._owing = True
            super().on_message_begin()

        def on_message_complete(self) -> None:
            unfinished.discard(self.transport)
            # uvicorn starts no timer after a request that was refused before it was whole.
            self._owing = self.cycle.response_complete
            super().on_message_complete()

    return Limited
