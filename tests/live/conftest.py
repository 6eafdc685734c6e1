import time

import pytest
from fastapi.testclient import TestClient

import rulebandit as rb
from rulebandit.live.service.app import create_app
from rulebandit.report.status import status_page


@pytest.fixture
def later(monkeypatch):
    """Moves the clock on by so many seconds."""

    def move(seconds):
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + seconds)

    return move


@pytest.fixture
def journal(tmp_path):
    with rb.Journal(tmp_path / "live", ["a", "b"], seed=0) as opened:
        yield opened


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
