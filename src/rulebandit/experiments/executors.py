"""Where runs happen: on this computer's cores, or through any `concurrent.futures.Executor`."""

import signal
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import (
    BrokenExecutor,
    CancelledError,
    Executor,
    ThreadPoolExecutor,
    as_completed,
)
from contextlib import contextmanager
from functools import partial
from typing import Any

from rulebandit.core.errors import InputError
from rulebandit.core.extras import import_extra

Report = Callable[[float], object]  # is told what share of some work is done
Job = Callable[[Report | None], Any]


@contextmanager
def cluster(address: str, timeout: float = 10) -> Iterator[Executor]:
    """An executor on the Dask scheduler at `address`, whose workers must have rulebandit."""
    distributed = import_extra("distributed", "dask")
    try:
        distributed.comm.resolve_address(address)  # a Client with a malformed one hangs at exit
        client = distributed.Client(address, timeout=timeout, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from error
    with client:
        yield client.get_executor(pure=False)


def spread(
    jobs: Mapping[int, Job],
    finished: Callable[[int, Any], None],
    advanced: Callable[[int, float], None],
    executor: Executor | None,
    holds_gil: bool,
) -> None:
    """Do every job, and hand each result to `finished` in the calling thread.

    Without an executor, compiled work runs in threads, which start at once, share what has been
    compiled and tell `advanced` how far they are. Work that holds the GIL runs in processes.
    """
    import loky

    left = dict(jobs)
    cores = max(1, min(loky.cpu_count(), len(jobs)))

    def drain(pool: Executor, report: Callable[[int, float], None] | None = None) -> None:
        futures = {}
        try:
            for i, job in left.items():
                futures[pool.submit(job, report and partial(report, i))] = i
            for future in as_completed(futures):
                finished(futures[future], future.result())
                del left[futures[future]]
        finally:
            for future in futures:
                future.cancel()

    try:
        if executor is not None:
            drain(executor)
        elif holds_gil and cores > 1:
            # Unlike the standard pool, loky takes lambdas and needs no `__main__` guard.
            processes = loky.ProcessPoolExecutor(cores, initializer=_leave_ctrl_c_to_the_parent)
            try:
                drain(processes)
            finally:
                processes.shutdown(kill_workers=bool(left))
    except BrokenExecutor:
        warnings.warn("a worker died; the runs that are left continue here", stacklevel=3)

    stopping = threading.Event()

    def report(i: int, share: float) -> None:
        if stopping.is_set():
            raise CancelledError
        advanced(i, share)

    threads = ThreadPoolExecutor(cores)
    try:
        drain(threads, report)
    finally:
        stopping.set()
        threads.shutdown(wait=not left)  # after Ctrl-C, do not wait for a thread that is compiling


def _leave_ctrl_c_to_the_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
