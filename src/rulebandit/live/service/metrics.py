"""What Prometheus collects. All counters but the misfits begin at zero when the service starts."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import Any, get_args

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rulebandit.live.decider import Ticket
from rulebandit.live.journal import Journal, Outcome

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 1.0, 5.0)


class Metrics:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._actions: Counter[Any] = Counter()
        self._choices = self._candidates = 0  # ids are unbounded, so they make no labels
        self.outcomes: Counter[Outcome] = Counter()
        self.statuses: Counter[int] = Counter()
        self.registry = CollectorRegistry()
        self._seconds = Histogram(
            "rulebandit_request_seconds", "Time to answer", buckets=_BUCKETS, registry=self.registry
        )
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def count(self, ticket: Ticket, candidates: list[Any] | None) -> None:
        if candidates is None:
            self._actions[ticket.action] += 1
        else:
            self._choices, self._candidates = self._choices + 1, self._candidates + len(candidates)

    def collect(self) -> Iterator[Metric]:
        if self._journal.takes_candidates:
            yield CounterMetricFamily("rulebandit_decisions", "Decisions answered", self._choices)
            yield CounterMetricFamily("rulebandit_candidates", "Candidates sent", self._candidates)
        else:
            actions = {name: self._actions[name] for name in self._journal.actions}
            yield _counters("decisions", "Decisions answered", "action", actions)
        outcomes = {outcome: self.outcomes[outcome] for outcome in get_args(Outcome)}
        yield _counters("rewards", "Rewards received", "result", outcomes)
        yield _counters("responses", "Responses sent", "status", dict(self.statuses))
        yield _counters("misfits", "Cells treated as missing", "column", self._journal.misfits())
        status = self._journal.status()
        stages = GaugeMetricFamily("rulebandit_journal", "Decisions by stage", labels=["stage"])
        for stage in ("waiting", "queued", "learned"):
            stages.add_metric([stage], getattr(status, stage))
        yield stages

    def timing(self, app: ASGIApp) -> ASGIApp:
        async def timed(scope: Scope, receive: Receive, send: Send) -> None:
            start = time.perf_counter()

            async def noting(message: Message) -> None:
                await send(message)
                if message["type"] == "http.response.start":
                    self.statuses[message["status"]] += 1
                    self._seconds.observe(time.perf_counter() - start)

            await app(scope, receive, noting)

        return timed


def _counters(name: str, meaning: str, label: str, counts: dict[Any, int]) -> Metric:
    family = CounterMetricFamily(f"rulebandit_{name}", meaning, labels=[label])
    for value, count in counts.items():
        family.add_metric([str(value)], count)
    return family
