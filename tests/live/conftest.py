import itertools
import random
import time

import pytest
from fastapi.testclient import TestClient

import rulebandit as rb
from rulebandit.live.service.app import create_app
from rulebandit.report.status import status_page


@pytest.fixture
def later(monkeypatch):
    """Lets so many seconds pass."""

    def move(seconds):
        wall, steady = time.time, time.monotonic
        monkeypatch.setattr(time, "time", lambda: wall() + seconds)
        monkeypatch.setattr(time, "monotonic", lambda: steady() + seconds)

    return move


@pytest.fixture
def soon():
    """Waits for the background to make something hold."""

    def wait(holds):
        deadline = time.perf_counter() + 120
        while not holds() and time.perf_counter() < deadline:
            time.sleep(0.01)
        return holds()

    return wait


@pytest.fixture
def play():
    """Decides, rewards and learns. Action a pays where `kind` is p, and any other elsewhere."""

    def round(journal, contexts, first=lambda context: context["kind"] == "p"):
        tickets = journal.decide_many(contexts)
        pairs = zip(tickets, contexts, strict=True)
        rewards = [(ticket.action == "a") == first(context) for ticket, context in pairs]
        assert set(journal.reward_many([ticket.id for ticket in tickets], rewards)) == {"accepted"}
        journal.catch_up()
        return tickets, rewards

    return round


@pytest.fixture
def journal(tmp_path):
    with rb.Journal(tmp_path / "live", ["a", "b"], seed=0) as opened:
        yield opened


@pytest.fixture
def news(tmp_path):
    with rb.Journal(tmp_path / "live", candidates=True, seed=0) as opened:
        yield opened


@pytest.fixture
def browse():
    """Decides among new articles, rewards and learns. One pays if it is on the reader's topic."""
    chance, ids, topics = random.Random(0), itertools.count(), ["tech", "food", "film", "sport"]

    def article(topic):
        return {"id": f"article-{next(ids)}", "topic": topic, "words": chance.randrange(999)}

    def round(journal, rows):
        contexts = [{"interest": chance.choice(topics)} for _ in range(rows)]
        sets = [[*map(article, chance.sample(topics, 4))] for _ in range(rows)]
        tickets = journal.decide_many(contexts, candidates=sets)
        pairs = zip(tickets, contexts, strict=True)
        rewards = [ticket.action["topic"] == context["interest"] for ticket, context in pairs]
        assert set(journal.reward_many([ticket.id for ticket in tickets], rewards)) == {"accepted"}
        journal.catch_up()
        return rewards

    return round


@pytest.fixture
def client(journal):
    with TestClient(create_app(journal, status_page), "http://localhost") as opened:
        yield opened


@pytest.fixture
def full_disk(journal):
    """Stops the journal's file from growing, until the result is called."""

    def limit(pages=1 << 30):
        with journal.together():
            journal._store._db.execute(f"PRAGMA max_page_count = {pages}")

    limit(1)
    return limit
