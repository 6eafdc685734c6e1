"""The clock by which waits end and decisions grow old.

The computer's clock can be set, so while a journal is open its own clock is a monotonic one. The
journal stores the skew, the computer's time less its own, and so can add the time that it spent
closed. It never runs back behind its latest decision.
"""

import sqlite3
import time

MAX_DRIFT = 1.0  # seconds by which the skew may change before it is stored again


class Clock:
    """Carries on from the journal in `db`."""

    def __init__(self, db: sqlite3.Connection) -> None:
        skew, latest = db.execute(
            "SELECT skew, (SELECT clock FROM decisions ORDER BY number DESC LIMIT 1) FROM state"
        ).fetchone()
        self._start = max(time.time() - skew, latest or 0) - time.monotonic()

    def now(self) -> float:
        return float(self._start + time.monotonic())

    def skew(self) -> float:
        return time.time() - self.now()
