import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date
from threading import Event

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import rulebandit as rb
from rulebandit.live import snapshots, trainer
from rulebandit.live.contexts import MAX_COLUMNS
from rulebandit.live.decider import Request

CONTEXTS = [{"x": i % 7, "kind": "pq"[i % 2]} for i in range(300)]


def crashed_copy(journal, target):
    """The folder as a kill would leave it."""
    with journal._trainer._working:
        return shutil.copytree(journal.folder, target)


def test_it_learns_and_acts_on_what_it_learned(journal, play):
    play(journal, CONTEXTS)
    assert np.mean(play(journal, CONTEXTS)[1]) > 0.9
    assert journal.agent().policy().apply(CONTEXTS[:2]).tolist() == ["a", "b"]


def test_learning_needs_no_call(journal, soon):
    journal.reward(journal.decide({}).id, 1)
    assert soon(lambda: journal.status() == (1, 0, 0, 1))


def test_each_outcome_of_a_reward(journal, later):
    first, second = journal.decide({}), journal.decide({})
    assert journal.reward(first.id, 1) == "accepted"
    assert journal.reward("other", 1) == journal.reward("\ud800", 1) == "unknown"
    later(601)
    for _ in range(2):  # before and after the default reward is written
        assert journal.reward(first.id, 1) == "duplicate"
        assert journal.reward(first.id, 2) == "conflict"
        assert journal.reward(second.id, 1) == journal.reward(second.id, 0) == "expired"
        journal.catch_up()
    assert journal.agent().steps == 2


def test_silence_is_learned_as_the_default_reward(tmp_path, later):
    rb.Journal(tmp_path, ["a"], wait=5, default_reward=-3).close()
    with rb.Journal(tmp_path) as journal:
        journal.decide_many(CONTEXTS)
        later(6)
        journal.catch_up()
        assert journal.agent().expected(CONTEXTS[:1])[0, 0] == pytest.approx(-3, abs=0.1)


def test_successes_are_not_learned_ahead_of_the_failures_around_them(journal, later):
    for learned in (0, 300):
        for ticket in journal.decide_many(CONTEXTS)[5::10]:
            journal.reward(ticket.id, 1)
        later(400 if learned else 300)
        journal.catch_up()
        assert journal.status() == (learned + 300, 300, 0, learned)


def test_a_few_slow_rewards_hold_nothing_up(journal, later, play):
    slow, _lost = journal.decide({}), journal.decide({})
    play(journal, CONTEXTS)
    assert journal.agent().steps == 300
    journal.reward(slow.id, 1)
    journal.catch_up()
    assert journal.agent().steps == 301
    later(601)
    journal.catch_up()
    assert journal.agent().steps == 302


def test_a_retried_decision_is_the_same_decision(journal):
    ticket = journal.decide({"x": 1, "y": "p"}, id="order-1")
    journal.close()
    with rb.Journal(journal.folder) as again:
        assert again.decide({"y": "p", "x": 1.0, "z": None}, id="order-1") == ticket
        assert len(set(again.decide_many([{}] * 20, ids=["twice"] * 20))) == 1
        with pytest.raises(rb.InputError, match="belongs to another request"):
            again.decide({"x": 2, "y": "p"}, id="order-1")
        assert again.status().decisions == 2


def test_after_a_crash_the_agent_is_that_of_an_unbroken_run(tmp_path, play):
    plain = rb.RuleBandit(["a", "b"], seed=0)

    def play_both(journal, contexts):
        for context, ticket, reward in zip(contexts, *play(journal, contexts), strict=True):
            plain.learn(context, ticket.action, reward)

    with rb.Journal(tmp_path / "live", ["a", "b"], seed=0) as journal:
        play_both(journal, CONTEXTS)
    with rb.Journal(tmp_path / "live") as journal:
        play_both(journal, CONTEXTS[:50])
        journal.add_action("c")
        plain.add_action("c")
        play_both(journal, CONTEXTS + [{**context, "late": True} for context in CONTEXTS])
        crashed_copy(journal, tmp_path / "copy")
    assert snapshots.newest(tmp_path / "copy") == 350
    with rb.Journal(tmp_path / "copy") as rebuilt:
        rebuilt.catch_up()
        assert rebuilt.agent().steps == plain.steps == 950
        assert np.array_equal(rebuilt.agent().expected(CONTEXTS), plain.expected(CONTEXTS))


def test_an_interrupt_in_the_midst_of_learning_teaches_nothing_twice(journal, monkeypatch, play):
    def interrupt(agent):
        monkeypatch.undo()
        raise KeyboardInterrupt

    journal._trainer.stop()
    monkeypatch.setattr(rb.RuleBandit, "upkeep", interrupt)
    with pytest.raises(KeyboardInterrupt):
        play(journal, CONTEXTS)
    journal.catch_up()
    assert journal.agent().steps == 300


def test_a_failed_snapshot_is_reported_and_tried_again(journal, monkeypatch, play, soon):
    def full(*_):
        raise OSError("no space left")

    monkeypatch.setattr(trainer, "SNAPSHOT_EXAMPLES", 1)
    with monkeypatch.context() as patch:
        patch.setattr(snapshots, "save", full)
        play(journal, CONTEXTS)
        assert soon(lambda: journal.problem == "no space left")
    assert soon(lambda: journal.problem is None)
    assert snapshots.newest(journal.folder) == 300


def test_random_choices_never_repeat(tmp_path):
    runs = set()
    for _ in range(2):
        with rb.Journal(tmp_path, ["a", "b"], seed=0) as journal:
            for _ in range(2):
                journal._trainer.actor = journal.agent()
                runs.add(tuple(ticket.action for ticket in journal.decide_many([{}] * 64)))
    assert len(runs) == 4


def test_decisions_do_not_wait_for_a_search(journal, monkeypatch):
    searching, done, upkeep = Event(), Event(), rb.RuleBandit.upkeep

    def slow(agent):
        searching.set()
        assert done.wait(60)
        upkeep(agent)

    monkeypatch.setattr(rb.RuleBandit, "upkeep", slow)
    journal.reward_many([ticket.id for ticket in journal.decide_many(CONTEXTS)], [1, 0] * 150)
    assert searching.wait(120)
    assert journal.reward(journal.decide({"new": 1}).id, 1) == "accepted"
    assert journal.status().learned == 0
    done.set()


def test_threads_lose_nothing(journal):
    with ThreadPoolExecutor(8) as pool:
        outcomes = list(pool.map(lambda c: journal.reward(journal.decide(c).id, 1), CONTEXTS))
    journal.catch_up()
    assert outcomes.count("accepted") == journal.agent().steps == 300


def test_allowed_and_added_actions(journal):
    journal.add_action("c")
    journal.add_action("c")
    assert journal.actions == ["a", "b", "c"]
    assert journal.decide({}, ["c"])[1:] == ("c", 1.0)
    assert {t.action for t in journal.decide_many(pd.DataFrame(CONTEXTS), ["a", "c"])} == {"a", "c"}


def test_the_agent_is_told_what_was_on_offer(journal, monkeypatch):
    offers, learn_many = [], rb.RuleBandit.learn_many

    def noting(agent, table, actions, rewards, allowed, **options):
        offers.extend(allowed.tolist())
        learn_many(agent, table, actions, rewards, allowed, **options)

    monkeypatch.setattr(rb.RuleBandit, "learn_many", noting)
    for sets in ([["b"], None, ["a"]], [None]):
        tickets = journal.answer([Request({}, allowed) for allowed in sets])
        journal.reward_many([ticket.id for ticket in tickets], [1] * len(sets))
        journal.catch_up()
    assert offers == [[False, True], [True, True], [True, False], [True, True]]


def test_the_policy_advises_only_what_was_allowed(tmp_path):
    people = [{"age": 10 + i % 30} for i in range(300)]
    for seed in range(3):
        with rb.Journal(tmp_path / str(seed), ["juice", "beer"], seed=seed) as journal:
            for _ in range(4):
                asked = [Request(p, ["juice"] if p["age"] < 18 else None) for p in people]
                tickets = journal.answer(asked)
                journal.reward_many([t.id for t in tickets], [t.action == "beer" for t in tickets])
                journal.catch_up()
            advised = journal.agent().policy().apply(people).tolist()
        assert advised == ["juice" if person["age"] < 18 else "beer" for person in people]


def test_series_are_paired_by_their_index(journal, tmp_path):
    frame = pd.DataFrame({"x": [1, 2, 3], "id": ["u", "v", "w"]}, index=[30, 10, 20])
    journal.decide_many(frame[["x"]], ids=frame["id"].sort_index())
    journal.reward_many(frame["id"], frame["x"].sort_index())
    with pytest.raises(rb.InputError, match="index"):
        journal.reward_many(frame["id"], pd.Series([1, 2, 3], index=[7, 8, 9]))
    journal.export(tmp_path / "log.csv")
    log = pd.read_csv(tmp_path / "log.csv")[["id", "x", "reward"]]
    assert log.to_numpy().tolist() == [["u", 1, 1], ["v", 2, 2], ["w", 3, 3]]


@pytest.mark.parametrize(
    ("context", "cause"),
    [
        ({"y": {"z": 1}}, "holds a dict"),
        ({"y": float("inf")}, "finite"),
        ({"y": "\ud800"}, "not valid text"),
        ({"y": "long" * 300}, "the limit is 1,000"),
        ({"": 1}, "name is blank"),
        ({f"c{j}": 1 for j in range(MAX_COLUMNS + 1)}, "1,001 columns"),
    ],
)
def test_a_refused_batch_leaves_no_trace(journal, context, cause):
    with pytest.raises(rb.InputError, match=f"row 2: .*{cause}"):
        journal.decide_many([{"x": 7}, context])
    assert journal.status().decisions == 0


CELLS = st.none() | st.booleans() | st.sampled_from([0, 1]) | st.floats() | st.text(max_size=3)


@settings(derandomize=True, max_examples=25, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.dictionaries(st.sampled_from("xyz"), CELLS | st.dates()), max_size=12))
def test_whatever_is_decided_can_be_learned_in_any_order(tmp_path_factory, contexts):
    with rb.Journal(tmp_path_factory.mktemp("live"), ["a", "b"]) as journal:
        ids = []
        for context in contexts:
            try:
                ids.append(journal.decide(context).id)
            except rb.InputError:
                continue
        journal.reward_many([t.id for t in journal.decide_many([{}] * 250)], [0] * 250)
        for id in reversed(ids):
            journal.catch_up()
            journal.reward(id, 1)
        journal.catch_up()
        assert journal.agent().steps == 250 + len(ids)


def test_it_starts_from_an_agent_and_reads_its_dates_from_text(tmp_path):
    agent = rb.RuleBandit([1, 2], seed=0)
    for i in range(400):
        agent.learn({"day": date(2024, 1 + i % 2 * 6, 1)}, 1 + i // 2 % 2, i % 2 == i // 2 % 2)
    with rb.Journal(tmp_path, agent=agent) as journal:
        tickets = journal.decide_many([{"day": "2024-07-01"}] * 100)
        assert [ticket.action for ticket in tickets].count(2) > 80
        assert journal.decide({"day": "9999-12-31T23:59:59.999999"}).action in (1, 2)
        journal.decide({"day": "July"})
        assert journal.misfits() == {"day": 1}


def test_a_full_disk_is_an_error_and_passes(journal, full_disk, play):
    with pytest.raises(OSError, match="disk is full"):
        journal.decide_many([{"x": "long" * 200}] * 50)
    full_disk()
    assert journal.status().decisions == 0
    play(journal, CONTEXTS)
    assert journal.agent().steps == 300


def test_pruning_bounds_the_file_and_spares_what_is_unlearned(tmp_path, later, play):
    sizes = []
    for _ in range(6):
        with rb.Journal(tmp_path, ["a", "b"], keep_days=1) as journal:
            old = play(journal, CONTEXTS)[0][0]
            later(86_401)
            journal.catch_up()
        sizes.append((tmp_path / "journal.sqlite").stat().st_size)
    assert sizes[-1] <= sizes[1] + 8192
    with rb.Journal(tmp_path, keep_days=0) as journal:
        assert journal.reward(old.id, 1) == "unknown"
        slow = journal.decide({})
        play(journal, CONTEXTS)
    with rb.Journal(tmp_path) as journal:
        assert journal.reward(slow.id, 1) == "accepted"
        journal.catch_up()
        assert journal.agent().steps == journal.status().decisions == 2101


def test_a_second_writer_is_refused_until_the_first_closes(journal):
    with pytest.raises(rb.InputError, match="already has a writer"):
        rb.Journal(journal.folder)
    journal.close()
    rb.Journal(journal.folder).close()
    with pytest.raises(rb.InputError, match="is closed"):
        journal.decide({})


def test_a_folder_keeps_its_actions(journal, tmp_path):
    journal.add_action("c")
    journal.close()
    for same in (["b", "a"], ["a", "b", "c"]):
        rb.Journal(journal.folder, same).close()
    for other in (["a"], ["a", "b", "d"]):
        with pytest.raises(rb.InputError, match="has the actions"):
            rb.Journal(journal.folder, other)
    with pytest.raises(rb.InputError, match="give actions"):
        rb.Journal(tmp_path / "typo")
    assert not (tmp_path / "typo").exists()


def newer(folder):
    with closing(sqlite3.connect(folder / "journal.sqlite")) as db:
        db.execute("PRAGMA user_version = 3")


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (newer, "upgrade rulebandit"),
        (lambda folder: (folder / "journal.sqlite").write_text("text" * 99), "damaged"),
        (lambda folder: (folder / "journal.sqlite").unlink(), "lost its journal"),
    ],
)
def test_a_harmed_folder_never_yields_a_fresh_agent(journal, harm, cause, play):
    play(journal, CONTEXTS[:2])
    journal.close()
    harm(journal.folder)
    with pytest.raises((rb.InputError, OSError), match=cause):
        rb.Journal(journal.folder, ["a", "b"])
