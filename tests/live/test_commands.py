import subprocess
import sys
from pathlib import Path

import httpx2
import pytest

import rulebandit as rb
from rulebandit.cli.serve import serve
from rulebandit.live.service import server

BENCHMARK = Path(__file__).parents[2] / "benchmarks" / "service.py"


@pytest.mark.parametrize("kind", [[], ["--candidates"]], ids=["actions", "candidates"])
def test_kills_lose_nothing_and_teach_nothing_twice(kind):
    run = subprocess.run(
        [sys.executable, BENCHMARK, "kills", "--kills", "2", *kind], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM")
def test_a_service_starts_from_an_agent_and_shuts_down_cleanly(tmp_path):
    rb.RuleBandit(["a", "b"]).save(tmp_path / "agent.npz")
    command = [sys.executable, "-m", "rulebandit", "serve", tmp_path / "live", "--port", "0"]
    with subprocess.Popen(
        [*command, "--agent", tmp_path / "agent.npz"], stdout=subprocess.PIPE
    ) as process:
        try:
            address = process.stdout.readline().decode().split(" at ")[1].split(",")[0]
            ticket = httpx2.post(
                f"{address}/decisions", json={"context": {}}, trust_env=False
            ).json()
            with pytest.raises(rb.InputError, match="already has a writer"):
                rb.Journal(tmp_path / "live")
        finally:
            process.terminate()
        assert process.wait() == 0
    with rb.Journal(tmp_path / "live") as journal:
        assert journal.reward(ticket["id"], 1) == "accepted"


@pytest.mark.parametrize("host", ["0.0.0.0", "::", ""])
@pytest.mark.parametrize("token", [None, " "])
def test_another_address_needs_a_token(tmp_path, monkeypatch, host, token):
    monkeypatch.delattr(server, "bind")  # so that a broken guard still opens no port
    with pytest.raises(rb.InputError, match="RULEBANDIT_TOKEN"):
        serve(tmp_path / "live", "a,b", host=host, token=token)
    assert not (tmp_path / "live").exists()


def test_a_port_in_use_is_named(tmp_path):
    with server.bind("127.0.0.1", 0) as taken:
        taken.listen()
        with pytest.raises(rb.InputError, match="cannot listen on"):
            serve(tmp_path / "live", "a,b", port=taken.getsockname()[1])
    assert not (tmp_path / "live").exists()


def test_a_missing_extra_names_its_command(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    status, _, err = command("serve", "live")
    assert (status, 'pip install ".[serve]"' in err) == (2, True)


AFTER_WARMING_UP = """
from rulebandit.core import jit

declared, called, entry, compiled = set(), set(), jit.entry, jit.compiled
jit.entry = lambda fn: declared.add(fn) or entry(fn)
jit.compiled = lambda fn, *example: called.add(fn) or compiled(fn, *example)

import rulebandit as rb
from rulebandit.live.trainer import warm_up

warm_up(candidates=False)
warm_up(candidates=True)
declared = {fn for fn in declared if ".classic." not in fn.__module__}  # which are never served
assert declared and declared <= called, declared - called
ready = jit._specialise.cache_info().currsize
agent = rb.RuleBandit(rb.worlds.Shop.actions, seed=0)
deal = rb.worlds.Shop().sample(5000, seed=0)
rewards = deal.rewards[range(5000), [0, 1] * 2500]
agent.learn_many(deal.contexts, ["banner", "coupon"] * 2500, rewards)
agent.add_action("gift")
agent.forget(before=100)
agent.act({})
assert agent.policy().rules
assert jit._specialise.cache_info().currsize == ready
"""


AFTER_WARMING_UP_FOR_CANDIDATES = """
import rulebandit as rb
from rulebandit.core import jit
from rulebandit.live.trainer import warm_up

deal = rb.worlds.News().sample(3000, seed=0)
warm_up(candidates=True)
ready = jit._specialise.cache_info().currsize
with rb.Journal("live", candidates=True, seed=0) as journal:
    tickets = journal.decide_many(deal.contexts, candidates=deal.candidates)
    rewards = deal.rewards[deal.candidates.starts[:-1] + [ticket.position for ticket in tickets]]
    journal.reward_many([ticket.id for ticket in tickets], rewards)
    journal.catch_up()
    agent = journal.agent()
agent.forget(columns=["candidate.source"], before=100)
assert agent.policy().rules
assert jit._specialise.cache_info().currsize == ready
"""


@pytest.mark.parametrize(
    "script", [AFTER_WARMING_UP, AFTER_WARMING_UP_FOR_CANDIDATES], ids=["actions", "candidates"]
)
def test_nothing_is_left_to_compile_once_requests_are_accepted(script, tmp_path):
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0
