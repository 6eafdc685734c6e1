"""A lost snapshot, and a fork."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

import rulebandit as rb
from rulebandit.live import training

CONTEXTS = [{"x": i % 7, "kind": "pq"[i % 2]} for i in range(300)]
HARMS = {
    "deleted": lambda path: path.unlink(),
    "overwritten": lambda path: path.write_text("text"),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:-100]),
    "of another journal": lambda path: rb.RuleBandit(["x"]).save(path),
    "ahead of the journal": lambda path: path.rename(path.with_stem(f"snapshot-{9999:015}")),
}


@pytest.mark.parametrize("harm", HARMS.values(), ids=HARMS)
def test_the_agent_is_rebuilt_from_the_first_one_and_the_decisions(tmp_path, play, caplog, harm):
    first = rb.RuleBandit(["a", "b"], seed=0, costs={"a": 0.1})
    first.learn_many(CONTEXTS[:50], ["a"] * 50, [0.5] * 50)
    with rb.Journal(tmp_path, agent=first) as journal:
        slow = journal.decide(CONTEXTS[0])
        play(journal, CONTEXTS)
        journal.add_action("c")
        journal.reward(slow.id, 1)
        play(journal, CONTEXTS)
        before = journal.agent()
    harm(*tmp_path.glob("*.npz"))
    for _ in range(2):
        with rb.Journal(tmp_path) as journal:
            assert journal.agent().steps == before.steps == 651
            assert np.array_equal(journal.agent().expected(CONTEXTS), before.expected(CONTEXTS))
            assert journal.agent().policy() == before.policy()
    assert caplog.text.count("learning again from 601 decisions") == 1


def test_a_long_journal_is_rebuilt_from_its_latest_decisions(journal, play, monkeypatch):
    play(journal, CONTEXTS)
    journal.add_action("c")
    play(journal, CONTEXTS)
    journal.close()
    monkeypatch.setattr(training, "REPLAY_EXAMPLES", 200)
    next(journal.folder.glob("*.npz")).unlink()
    with rb.Journal(journal.folder) as again:
        assert (again.agent().steps, again.status().learned) == (200, 600)
        assert again.actions == ["a", "b", "c"]


def test_a_pruned_journal_is_rebuilt_from_what_is_left_with_its_costs(tmp_path, play, later):
    first = rb.RuleBandit(["a", "b"], seed=0, costs={"a": 5})
    with rb.Journal(tmp_path / "live", agent=first, keep_days=1) as journal:
        play(journal, CONTEXTS)
        stale = shutil.copytree(journal.folder, tmp_path / "stale")
        later(86_401)
        play(journal, CONTEXTS[:100])
    next(journal.folder.glob("*.npz")).unlink()
    shutil.copy(*stale.glob("*.npz"), journal.folder)
    with rb.Journal(journal.folder) as again:
        assert again.agent().steps == 100
        assert set(again.agent().best_many(CONTEXTS)) == {"b"}


FORKING = """
import os, signal, sys
import rulebandit as rb

with rb.Journal(sys.argv[1], ["a", "b"]) as journal:
    ticket = journal.decide({"x": 1})
    with journal._trainer._working:  # as if the trainer were at work
        child = os.fork()
        if not child:
            signal.alarm(60)
            for call in (
                lambda: journal.decide({"y": 2}),
                lambda: journal.reward(ticket.id, 0),
                lambda: journal.add_action("c"),
                lambda: rb.Journal(sys.argv[1]),
                journal.agent,
                journal.catch_up,
                journal.status,
            ):
                try:
                    call()
                except rb.InputError as error:
                    print(error)
            journal.close()
            sys.exit()
        assert os.waitpid(child, 0)[1] == 0
    assert journal.reward(ticket.id, 1) == "accepted"
with rb.Journal(sys.argv[1]) as journal:
    assert journal.status().decisions == 1
    assert journal.reward(ticket.id, 1) == "duplicate"
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_forked_child_is_refused_and_leaves_its_parent_unharmed(tmp_path):
    said = subprocess.check_output([sys.executable, "-c", FORKING, tmp_path], text=True)
    assert (said.count("was forked"), said.count("already has a writer")) == (6, 1)
