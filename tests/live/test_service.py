import asyncio
import json

import pytest
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

import rulebandit as rb
from rulebandit.live.service.app import create_app
from rulebandit.live.service.bodies import MAX_BODY
from rulebandit.live.service.group_commit import GroupCommit
from rulebandit.live.service.messages import MAX_BATCH
from rulebandit.report.status import status_page

ASK = {"context": {"x": 1}}


def test_a_decision_and_its_reward(client, later):
    first, second = (client.post("/decisions", json=ASK).json() for _ in range(2))
    assert first == {"id": first["id"], "action": first["action"], "probability": 0.5}

    def report(id, reward):
        response = client.post(f"/decisions/{id}/reward", json={"reward": reward})
        return response.json().get("result", response.status_code)

    assert [report(first["id"], r) for r in (1, 1, 2)] == ["accepted", "duplicate", 409]
    assert report("other", 1) == 404
    later(601)
    assert report(second["id"], 1) == 410


def test_batches_with_ids_and_allowed_sets(client, journal):
    assert client.post("/actions", json={"action": "c"}).json() == {"actions": ["a", "b", "c"]}
    asked = {"decisions": [{**ASK, "id": name, "allowed": [name]} for name in "cba"]}
    expected = [{"id": name, "action": name, "probability": 1} for name in "cba"]
    for _ in range(2):
        assert client.post("/decisions/batch", json=asked).json() == {"decisions": expected}
    assert client.post("/decisions", json={**ASK, "id": "a"}).status_code == 409
    rewards = {"rewards": [{"id": name, "reward": True} for name in "ccz"]}
    results = client.post("/rewards/batch", json=rewards).json()["results"]
    assert results == ["accepted", "duplicate", "unknown"]
    journal.catch_up()
    assert client.get("/status").json().items() >= {"decisions": 3, "learned": 1}.items()


def test_the_policy_is_a_policy_file(client, journal):
    for _ in range(2):
        assert rb.Policy.from_dict(client.get("/policy").json()) == journal.agent().policy()
        tickets = journal.decide_many([{}] * 100)
        journal.reward_many([t.id for t in tickets], [t.action == "b" for t in tickets])
        journal.catch_up()
    assert client.get("/policy").json()["else"]["then"] == "b"


def test_metrics(client):
    client.post("/decisions", json={**ASK, "allowed": ["b"]})
    client.post("/decisions/other/reward", json={"reward": 1})
    families = text_string_to_metric_families(client.get("/metrics").text)
    values = {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}
    assert values["rulebandit_decisions_total", "b"] == 1
    assert values["rulebandit_rewards_total", "unknown"] == 1
    assert values["rulebandit_responses_total", "404"] == 1
    assert values["rulebandit_journal", "waiting"] == 1
    assert values["rulebandit_request_seconds_count",] == 2


def test_a_cell_of_another_type_is_decided_on_and_counted(client, journal):
    journal.reward(journal.decide({"age": 31}).id, 1)
    journal.catch_up()
    for _ in range(2):  # a retry is not counted again
        assert client.post("/decisions", json={"context": {"age": "n/a"}, "id": "x"}).is_success
    assert client.get("/status").json()["misfits"] == {"age": 1}
    assert 'rulebandit_misfits_total{column="age"} 1.0' in client.get("/metrics").text
    assert "did not fit" in client.get("/").text


BAD_REQUESTS = {
    "not JSON": ("/decisions", "{", "Invalid JSON"),
    "not UTF-8": ("/decisions", b'{"context": {"x": "\xff"}}', "Invalid JSON"),
    "half a character": ("/decisions", r'{"context": {"x": "\ud800"}}', "Invalid JSON"),
    "deep": ("/decisions", '{"context": {"x": ' + "[" * 100_000, "recursion limit"),
    "nested": ("/decisions", {"context": {"x": [1]}}, "holds a list"),
    "huge number": ("/decisions", {"context": {"x": 10**400}}, "too large"),
    "wide": ("/decisions", {"context": dict.fromkeys(map(str, range(1001)))}, "at most 1000"),
    "misspelt key": ("/decisions", {**ASK, "alowed": ["a"]}, "alowed"),
    "unknown action": ("/decisions", {**ASK, "allowed": ["z" * 9000]}, "choose from 'a', 'b'"),
    "bad id": ("/decisions", {**ASK, "id": "a/b"}, "an id is"),
    "long batch": ("/decisions/batch", {"decisions": [ASK] * (MAX_BATCH + 1)}, "at most 1000"),
    "one bad row": ("/decisions/batch", {"decisions": [ASK, {"context": {"x": [1]}}]}, "row 2"),
    "NaN": ("/decisions/known/reward", '{"reward": NaN}', "finite"),
    "text": ("/decisions/known/reward", {"reward": "1"}, "finite"),
    "huge reward": ("/decisions/known/reward", {"reward": 10**400}, "reward must be"),
    "one bad reward": (
        "/rewards/batch",
        {"rewards": [{"id": "known", "reward": reward} for reward in (1, None)]},
        "finite",
    ),
    "blank action": ("/actions", {"action": " "}, "cannot be named"),
    "list as action": ("/actions", {"action": []}, "text or a number"),
}


@pytest.mark.parametrize(("path", "body", "cause"), BAD_REQUESTS.values(), ids=BAD_REQUESTS)
def test_a_bad_request_is_explained_and_changes_nothing(client, journal, path, body, cause):
    journal.decide({}, id="known")
    before = client.get("/status").json()
    response = client.post(path, content=json.dumps(body) if isinstance(body, dict) else body)
    assert response.status_code == 422
    assert cause in response.json()["detail"]
    assert len(response.text) < 600
    assert client.get("/status").json() == before
    assert journal.reward("known", 5) == "accepted"


def test_a_large_body_is_refused_with_or_without_its_length(client):
    body = b" " * MAX_BODY + json.dumps(ASK).encode()
    assert client.post("/decisions", content=body).status_code == 413
    assert client.post("/decisions", content=iter([body])).status_code == 413


def test_a_full_disk_is_never_acknowledged(client, journal, full_disk):
    large = {"context": {"x": "long" * 200}}
    responses = [client.post("/decisions", json=large) for _ in range(20)]
    assert responses[-1].status_code == client.get("/health").status_code == 503
    assert "disk is full" in responses[-1].json()["detail"]
    assert journal.status().decisions == sum(response.is_success for response in responses)
    full_disk()
    assert client.post("/decisions", json=large).status_code == 200


def test_a_group_survives_a_bad_request_but_fails_as_one_on_a_full_disk(journal, full_disk):
    async def group(*batches):
        commits = GroupCommit(journal)
        calls = [commits.run(lambda rows=rows: journal.decide_many(rows)) for rows in batches]
        return [type(each) for each in await asyncio.gather(*calls, return_exceptions=True)]

    assert asyncio.run(group([{"x": 1}], [{"x": [1]}], [{}])) == [list, rb.InputError, list]
    assert asyncio.run(group([{}], [{"y": "long" * 200}] * 50, [{}])) == [OSError] * 3
    assert journal.status().decisions == 2


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "127.0.0.1:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
        ({"Host": "localhost:8000", "Origin": "http://localhost:3000"}, 403),
        ({"Host": "shop.example", "Origin": "http://shop.example"}, 403),
        ({"Host": "localhost.example"}, 403),
        ({"Host": "["}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_without_a_token_only_this_computer_is_served(client, journal, headers, status):
    assert client.post("/decisions", json=ASK, headers=headers).status_code == status
    assert journal.status().decisions == (status == 200)


def test_a_token_guards_all_but_health(journal):
    client = TestClient(create_app(journal, status_page, "secret"), "http://shop.example")
    for path in ["/", "/policy", "/status", "/metrics", "/docs", "/openapi.json"]:
        assert client.get(path).status_code == 401
    for wrong in ["Bearer other", "Bearer", "secret", "Basic !", "Basic a"]:
        assert (
            client.post("/decisions", json=ASK, headers={"Authorization": wrong}).status_code == 401
        )
    assert client.get("/health").json() == {"status": "ok"}
    assert client.post(
        "/decisions", json=ASK, headers={"Authorization": "Bearer secret"}
    ).is_success
    assert client.get("/openapi.json", auth=("anyone", "secret")).json()["security"]


def test_a_trailing_slash_is_answered_since_curl_follows_no_redirect(client):
    answer = client.post("/decisions/", json={"context": {}}, follow_redirects=False)
    assert answer.json()["action"] in ("a", "b")
