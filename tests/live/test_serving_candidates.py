"""Candidates over HTTP."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import rulebandit as rb
from rulebandit.live import sets
from rulebandit.live.service import bodies

ASK = {"context": {"interest": "food"}, "candidates": [{"id": 17, "topic": "tech"}, {"id": 18}]}
LARGE = {"context": {}, "candidates": [{"id": i, "title": "long " * 99} for i in range(10_000)]}


@pytest.fixture
def journal(news):
    return news


def test_a_decision_its_retry_and_its_reward(client):
    first, retry = (client.post("/decisions", json=ASK | {"id": "r"}).json() for _ in range(2))
    chosen = {"action": ASK["candidates"][first["position"]], "position": first["position"]}
    assert first == retry == {"id": "r", "probability": 0.5, **chosen}
    assert client.post("/decisions", json=ASK | {"id": "r", "candidates": [{}]}).status_code == 409
    assert client.post("/decisions/r/reward", json={"reward": 1}).json() == {"result": "accepted"}
    asked = {"decisions": [ASK | {"candidates": [{"n": n}]} for n in range(3)]}
    answers = client.post("/decisions/batch", json=asked).json()["decisions"]
    assert [each["action"] for each in answers] == [{"n": 0}, {"n": 1}, {"n": 2}]
    assert client.get("/status").json().items() >= {"actions": None, "decisions": 4}.items()


@pytest.mark.parametrize(
    ("candidates", "cause"),
    [
        (None, "give the candidates"),
        ([], "no candidates"),
        ([{"id": "a"}] * 2, "'a' is given to 2"),
        ([{"w": 1}, {"w": "x"}], "changes type"),
        ([{}] * 10_001, "at most 10,000"),
        (["a"], "candidates.0: Input should be an object"),
        ([{"id": {}}], "holds a dict"),
    ],
)
def test_a_bad_set_is_explained_and_changes_nothing(client, journal, candidates, cause):
    response = client.post("/decisions", json=ASK | {"candidates": candidates})
    assert (response.status_code, journal.status().decisions) == (422, 0)
    assert cause in response.json()["detail"]


def test_others_are_answered_while_the_largest_set_is_read(client, monkeypatch):
    reading, answered, read = threading.Event(), threading.Event(), sets.read

    def slowly(candidates, schema):
        if len(candidates) > 2:
            reading.set()
            assert answered.wait(60)
        return read(candidates, schema)

    monkeypatch.setattr(sets, "read", slowly)
    monkeypatch.setattr(bodies, "MAX_WAITING", 1.5 * len(json.dumps(LARGE)))
    with ThreadPoolExecutor() as pool:
        large = pool.submit(client.post, "/decisions", json=LARGE)
        assert reading.wait(60)
        others = [client.post("/decisions", json=body).status_code for body in (ASK, LARGE)]
        answered.set()
    assert others == [200, 503]
    assert large.result().json()["probability"] == pytest.approx(1e-4)
    assert client.post("/decisions", json=LARGE).status_code == 200
    assert client.post("/decisions", content=b" " * 2**23 + b"{}").status_code == 413


def test_the_scorecard_is_shown_and_no_id_is(client, journal, browse):
    assert "No reward has been learned yet" in client.get("/").text
    for _ in range(4):
        browse(journal, 200)
    client.post("/decisions", json=ASK)
    assert rb.Scorecard.from_dict(client.get("/policy").json()) == journal.agent().policy()
    page, metrics = client.get("/").text, client.get("/metrics").text
    assert "topic = interest" in page
    assert page.count("<svg") == 2
    assert "rulebandit_decisions_total 1.0\n" in metrics
    assert "rulebandit_candidates_total 2.0\n" in metrics
    assert "article-" not in page + metrics
