"""Group commit: requests that arrive together share one write to disk."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import Any, TypeVar

from rulebandit.core.errors import InputError
from rulebandit.live.journal import Journal

T = TypeVar("T")

_UNHEALTHY_SECONDS = 10.0  # after a failed write, so that a periodic health check sees it


class GroupCommit:
    """The event loop itself waits for the disk. Meanwhile requests gather in their sockets, so the
    slower the disk, the larger the next group."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._group: list[tuple[Callable[[], Any], asyncio.Future[Any]]] = []
        self._failure: tuple[float, str | None] = (0.0, None)

    def run(self, call: Callable[[], T]) -> asyncio.Future[T]:
        """The result of a call on the journal, once all that it did is on disk."""
        loop = asyncio.get_running_loop()
        if not self._group:
            loop.call_soon(self._commit)
        self._group.append((call, future := loop.create_future()))
        return future

    @property
    def problem(self) -> str | None:
        """Why a write failed, if one did lately."""
        until, cause = self._failure
        return cause if time.monotonic() < until else None

    def _commit(self) -> None:
        group, self._group = self._group, []
        try:
            with self._journal.together():
                results = [_attempt(call) for call, _ in group]
        except Exception as error:
            if not self.problem:
                logging.getLogger("rulebandit").error("%s", error)
                self._failure = time.monotonic() + _UNHEALTHY_SECONDS, str(error)
            results = [error] * len(group)
        for (_, future), result in zip(group, results, strict=True):
            if not future.cancelled():
                failed = isinstance(result, Exception)
                (future.set_exception if failed else future.set_result)(result)


def _attempt(call: Callable[[], Any]) -> Any:
    """A refused call has written nothing, so the rest of its group goes on."""
    try:
        return call()
    except InputError as error:
        return error
