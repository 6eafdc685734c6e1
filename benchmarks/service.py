"""Measures `rulebandit serve` from a second process on loopback, with simulated visitors.

    python benchmarks/service.py speed|million|kills|shop|candidates|stalls

The exit status is 1 if a target is missed. Memory is read from the service's metrics, on Linux.
"""

import argparse
import asyncio
import gc
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter, deque
from contextlib import asynccontextmanager, suppress
from itertools import count, cycle, islice, takewhile
from pathlib import Path

import numpy as np

import rulebandit as rb
from rulebandit.live.export import export
from rulebandit.live.trainer import warm_up
from rulebandit.tables.files import read_table
from rulebandit.worlds.shop import Shop

SHOP = Shop()
COMMAND = ["-m", "rulebandit", "serve", "--port", "0"]
SERVE = [*COMMAND, "--actions", ",".join(SHOP.actions)]
CPU = "process_cpu_seconds_total"
TOPICS = ["sport", "politics", "food", "travel", "tech", "health", "film", "money"]
EMPTY = """
from fastapi import FastAPI
from rulebandit.live.service import server

app = FastAPI()

@app.post("/decisions")
async def nothing():
    return {}

server.run(app, server.bind("127.0.0.1", 0), lambda address: print(address, flush=True))
"""


class Service:
    """A child process that listens on a free port."""

    def __init__(self, *arguments):
        start = time.perf_counter()
        self.process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE)
        self.port = int(re.search(rb"127\.0\.0\.1:(\d+)", self.process.stdout.readline())[1])
        self.start_up = time.perf_counter() - start

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate()

    @asynccontextmanager
    async def client(self):
        """One connection. General clients cost more per request than the service does."""
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port, limit=1 << 20)

        async def call(path, body=None):
            sent = body if isinstance(body, bytes) else json.dumps(body).encode() if body else b""
            head = f"{'POST' if body else 'GET'} {path} HTTP/1.1\r\nHost: localhost\r\n"
            writer.write(f"{head}Content-Length: {len(sent)}\r\n\r\n".encode() + sent)
            head = await reader.readuntil(b"\r\n\r\n")
            answer = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            assert head.startswith(b"HTTP/1.1 200"), answer
            return json.loads(answer) if b"json" in head else answer.decode()

        try:
            yield call
        finally:
            writer.close()

    async def get(self, path):
        async with self.client() as call:
            return await call(path)

    async def metric(self, name):
        found = re.search(rf"^{name} (\S+)", await self.get("/metrics"), re.M)
        return float(found[1]) if found else np.nan

    async def learned_all(self):
        for _ in range(3000):
            if (status := await self.get("/status"))["learned"] == status["decisions"]:
                return
            await asyncio.sleep(0.1)
        raise TimeoutError(status)


def visits(rows=20_000, seed=0):
    """Each visitor's context, with the reward that each action would earn."""
    deal = SHOP.sample(rows, seed)
    rewards = [dict(zip(SHOP.actions, row, strict=True)) for row in deal.rewards.tolist()]
    return list(zip(deal.contexts.records(), rewards, strict=True))


def batches(size):
    rows = visits()
    parts = [rows[start : start + size] for start in range(0, len(rows), size)]
    bodies = [{"decisions": [{"context": context} for context, _ in part]} for part in parts]
    return cycle(zip([json.dumps(body).encode() for body in bodies], parts, strict=True))


def successes(tickets, rows):
    pairs = zip(tickets, rows, strict=True)
    return [{"id": t["id"], "reward": 1} for t, (_, pays) in pairs if pays[t["action"]]]


def readers(size, seed=0):
    """Endless requests. Each has its own set, from articles that come and go."""
    chance, ids = random.Random(seed), map("article-{}".format, count())

    def article():
        return {
            "id": next(ids),
            "topic": chance.choice(TOPICS),
            "source": f"s{chance.randrange(12)}",
            "words": round(chance.lognormvariate(6.3, 0.6)),
            "video": chance.random() < 0.3,
            "hours": round(chance.uniform(0, 48), 1),
        }

    latest = deque((article() for _ in range(3 * size)), 3 * size)
    for reader in count():
        if reader % 10 == 0:
            latest.append(article())
        context = {"interest": chance.choice(TOPICS), "age": chance.randrange(18, 80)}
        yield {"context": context, "candidates": chance.sample(list(latest), size)}


def click(context, article, chance=random):
    return int(chance.random() < 0.05 + 0.2 * (article["topic"] == context["interest"]))


async def load_singly(service, seconds, connections):
    """Decisions a second and their latencies. Successes are reported too, and not counted."""
    rows = cycle([(json.dumps({"context": c}).encode(), pays) for c, pays in visits()])
    latencies, end = [], time.perf_counter() + seconds

    async def visit():
        async with service.client() as call:
            while (start := time.perf_counter()) < end:
                body, pays = next(rows)
                ticket = await call("/decisions", body)
                latencies.append(time.perf_counter() - start)
                if ticket and pays[ticket["action"]]:
                    won.append({"id": ticket["id"], "reward": 1})
                if len(won) >= 100:
                    await call("/rewards/batch", {"rewards": [won.pop() for _ in range(100)]})

    won = []
    await asyncio.gather(*(visit() for _ in range(connections)))
    return len(latencies) / seconds, 1000 * np.quantile(latencies, [0.5, 0.99, 1])


async def load_in_batches(service, work):
    """Decisions a second, while successes are reported and learning goes on."""
    made, start = [], time.perf_counter()

    async def visit():
        async with service.client() as call:
            for body, rows in work:
                tickets = (await call("/decisions/batch", body))["decisions"]
                await call("/rewards/batch", {"rewards": successes(tickets, rows)})
                made.append(len(tickets))

    await asyncio.gather(visit(), visit())
    return sum(made) / (time.perf_counter() - start)


async def speed(folder, options):
    with Service("-c", EMPTY) as service:
        empty, _ = await load_singly(service, options.seconds, options.connections)
    with Service(*SERVE, folder, "--wait", "1") as service:
        batched = await load_in_batches(service, islice(batches(500), 300))
        await service.learned_all()
        single, (median, p99, worst) = await load_singly(
            service, options.seconds, options.connections
        )
        await service.learned_all()
        alone, (latency, *_) = await load_singly(service, 2, 1)
    print(f"empty route       {empty:8,.0f} a second, over {options.connections} connections")
    print(f"single decisions  {single:8,.0f} a second, {single / empty:.2f} of that")
    print(f"                  median {median:.1f} ms, p99 {p99:.1f} ms, worst {worst:.0f} ms")
    print(f"one connection    {alone:8,.0f} a second, median {latency:.2f} ms")
    print(f"batches of 500    {batched:8,.0f} a second")
    return single >= max(2000, empty / 2) and p99 < 20 and batched >= 20_000


async def million(folder, options):
    sizes, work = [], batches(500)
    with Service(*SERVE, folder, "--wait", "1") as service:
        for tenth in range(1, 11):
            rate = await load_in_batches(service, islice(work, 200))
            sizes.append(await service.metric("process_resident_memory_bytes") / 1e6)
            queued = (await service.get("/status"))["queued"]
            print(f"{tenth * 100_000:9,} {sizes[-1]:5.0f} MB {rate:7,.0f}/s {queued:7,} queued")
        service.process.kill()
    with Service(*SERVE, folder) as service:
        print(f"restart after SIGKILL: {service.start_up:.1f} s")
        start = time.perf_counter()
        await service.learned_all()
        print(f"all learned {time.perf_counter() - start:.1f} s later")
        for name, call in [
            ("status page", lambda: service.get("/")),
            ("export", lambda: asyncio.to_thread(export, folder, Path(folder, "log.parquet"))),
        ]:
            start = time.perf_counter()
            await call()
            print(f"{name}: {time.perf_counter() - start:.1f} s")
    print(f"journal: {Path(folder, 'journal.sqlite').stat().st_size / 1e6:.0f} MB")
    return service.start_up < 5 and max(sizes[5:]) < 1.1 * max(sizes[:5])


async def kills(folder, options):
    """Clients retry whatever a kill cut off. At the end the log must hold all that was answered."""
    chance, ids = random.Random(0), map("v{}".format, count())
    serve, rows = SERVE, cycle({"context": context} for context, _ in visits())
    if options.candidates:
        serve, rows = [*COMMAND, "--candidates"], readers(20)
    tickets, rewards, results = {}, {}, Counter()
    unfinished = {client: [] for client in range(6)}

    async def finish(call, work):
        asked = [request | {"id": id} for id, request in work]
        if len(work) == 1:
            answers = [await call("/decisions", asked[0])]
        else:
            answers = (await call("/decisions/batch", {"decisions": asked}))["decisions"]
        for ticket in answers:
            assert tickets.setdefault(ticket["id"], ticket) == ticket, "a retry changed a decision"
        earned = {id: 1 + (random.Random(id).random() < 0.1) for id, _ in work}  # never the default
        reports = [{"id": id, "reward": reward} for id, reward in earned.items()]
        if len(work) == 1:
            answer = await call(f"/decisions/{work[0][0]}/reward", {"reward": reports[0]["reward"]})
            results[answer["result"]] += 1
        else:
            results.update((await call("/rewards/batch", {"rewards": reports}))["results"])
        rewards.update(earned)
        work.clear()

    async def visit(service, client):
        with suppress(ConnectionError, asyncio.IncompleteReadError):
            async with service.client() as call:
                while True:
                    if not (work := unfinished[client]):
                        work += islice(zip(ids, rows, strict=True), 1 if client else 100)
                    await finish(call, work)

    for kill in range(options.kills):
        with Service(*serve, folder, "--wait", "3600") as service:
            load = asyncio.gather(*(visit(service, client) for client in unfinished))
            await asyncio.sleep(chance.uniform(0.2, 1))
            if kill % 3 == 1:  # some kills land in a shutdown, around the writing of a snapshot
                service.process.terminate()
                await asyncio.sleep(chance.uniform(0.1, 0.4))
            service.process.kill()
            await load
    with Service(*serve, folder) as service:
        async with service.client() as call:
            for work in filter(None, unfinished.values()):
                await finish(call, work)
        await service.learned_all()

    export(folder, Path(folder, "log.parquet"))
    names = ["decision", "candidate.id"] if options.candidates else ["id", "action"]
    log = read_table(Path(folder, "log.parquet"), [*names, "probability", "reward"])
    log = log.take(~np.isnan(log["reward"].codes))
    answered = {
        (
            id,
            t["action"]["id"] if options.candidates else t["action"],
            t["probability"],
            rewards[id],
        )
        for id, t in tickets.items()
    }
    lost = len(answered - {tuple(row.values()) for row in log.records()})
    with rb.Journal(folder) as journal:
        steps = journal.agent().steps
    print(f"{options.kills} kills, {len(tickets):,} decisions answered, {len(log):,} in the log")
    print(f"rewards: {dict(results)}")
    print(f"lost or changed: {lost}; the agent has learned {steps:,}")
    return not lost and 0 < len(tickets) == len(log) == steps


async def shop(folder, options):
    """Only sales are reported, up to a second late, at 2,000 visitors a second."""
    rows, due, chance = visits(options.visitors, options.seed), deque(), random.Random(options.seed)
    with Service(*SERVE, folder, "--wait", "2", "--seed", str(options.seed)) as service:
        async with service.client() as call:
            for start in range(0, len(rows) + 1000 * 2, 100):
                pace = asyncio.create_task(asyncio.sleep(0.05))
                due += [[] for _ in range(20 - len(due))]
                part = rows[start : start + 100]
                asked = {"decisions": [{"context": context} for context, _ in part]}
                for sale in successes((await call("/decisions/batch", asked))["decisions"], part):
                    chance.choice(due).append(sale)
                await call("/rewards/batch", {"rewards": due.popleft()})
                await pace
        await service.learned_all()
        policy = rb.Policy.from_dict(await service.get("/policy"))
    fresh = SHOP.sample(100_000, seed=1000)
    right = fresh.share_best(SHOP.actions.indices(policy.apply(fresh.contexts)))
    print(f"{policy}\nthe best action for {right:.1%} of fresh visitors")
    return right >= 0.97 and len(policy.rules) <= 3


def through_journal(folder, requests, batch):
    """The seconds, and those of CPU, to make the decisions, reward them and learn."""
    with rb.Journal(folder, candidates=True, seed=0) as journal:
        start, cpu = time.perf_counter(), time.process_time()
        for first in range(0, len(requests), batch):
            contexts, sets = zip(*map(dict.values, requests[first : first + batch]), strict=True)
            tickets = journal.decide_many(list(contexts), candidates=sets)
            clicks = map(click, contexts, (ticket.action for ticket in tickets))
            journal.reward_many([ticket.id for ticket in tickets], list(clicks))
        journal.catch_up()
        return time.perf_counter() - start, time.process_time() - cpu


async def through_service(service, bodies, connections):
    """The latency of each decision in ms. Each is rewarded by a request of its own."""
    latencies = []

    async def visit():
        async with service.client() as call:
            for context, body in bodies:
                start = time.perf_counter()
                ticket = await call("/decisions", body)
                latencies.append(1000 * (time.perf_counter() - start))
                reward = click(context, ticket["action"])
                await call(f"/decisions/{ticket['id']}/reward", {"reward": reward})

    await asyncio.gather(*(visit() for _ in range(connections)))
    return latencies


def encoded(requests):
    return [(request["context"], json.dumps(request).encode()) for request in requests]


async def candidates(folder, options):
    """Decisions a second by the size of a set. Time should grow no faster than the size."""
    random.seed(options.seed)
    warm_up(candidates=True)
    print("decisions a second (ms of CPU each), with their rewards and learning")
    print(f"size {'Journal':>16} {'in batches':>16} {'HTTP':>16}  bytes stored a candidate")
    costs = []
    for size, decisions in [(20, 10_000), (200, 3000), (2000, 1000)]:
        requests = list(islice(readers(size, options.seed), decisions))
        gc.freeze()  # or each collection would walk all the requests
        times = [through_journal(Path(folder, f"{size}-{n}"), requests, n) for n in (1, 100)]
        stored = Path(folder, f"{size}-1", "journal.sqlite").stat().st_size / size / decisions
        with Service(*COMMAND, "--candidates", Path(folder, str(size))) as service:
            bodies, cpu = iter(encoded(requests)), await service.metric(CPU)
            start = time.perf_counter()
            await through_service(service, bodies, options.connections)
            await service.learned_all()
            times.append((time.perf_counter() - start, await service.metric(CPU) - cpu))
        cells = [f"{decisions / wall:,.0f} ({1000 * cpu / decisions:.2f})" for wall, cpu in times]
        print(f"{size:4}", *(f"{cell:>16}" for cell in cells), f"{stored:4.0f}", flush=True)
        costs.append([cpu / decisions / size for _, cpu in times])
    return bool(np.all(np.diff(costs, axis=0) <= 0))


async def stalls(folder, options):
    """One client's waits for 20 candidates, while another sends 10,000 again and again."""
    small, large = encoded(islice(readers(20), 2000)), encoded(islice(readers(10_000), 40))
    with Service(*COMMAND, "--candidates", folder) as service:
        alone = await through_service(service, small, 1)
        slow = asyncio.create_task(through_service(service, large, 1))
        meanwhile = takewhile(lambda _: not slow.done(), cycle(small))
        waits = await through_service(service, meanwhile, 1)
    for name, latencies in [
        (f"10,000 in {len(large[0][1]) / 1e6:.1f} MB", await slow),
        ("20 alone", alone),
        ("20 meanwhile", waits),
    ]:
        median, p99, worst = np.quantile(latencies, [0.5, 0.99, 1])
        print(f"{name:17} median {median:.1f} ms, p99 {p99:.0f} ms, worst {worst:.0f} ms")
    return max(waits) < 250


def main():
    parts = {part.__name__: part for part in (speed, million, kills, shop, candidates, stalls)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--connections", type=int, default=32)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--candidates", action="store_true", help="kill a service of candidates")
    parser.add_argument("--visitors", type=int, default=SHOP.steps)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--disk", help="a folder on the disk to measure; by default a temporary one"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.disk) as folder:
        met = asyncio.run(parts[options.part](folder, options))
    print("targets met" if met else "a target is missed")
    sys.exit(not met)


if __name__ == "__main__":
    main()
