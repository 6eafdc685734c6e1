"""Who can read users' rows, and for how long they are kept."""

import os
import sqlite3
import zipfile
from contextlib import closing

import pytest

import rulebandit as rb

DAY = 86_400


def people(name, rows=300):
    return [{"email": f"{name}{i}@example.com", "kind": "pq"[i % 2]} for i in range(rows)]


def holding(folder, text):
    """The files that hold a text, as it is or packed."""

    def contents(path):
        yield path.read_bytes()
        if zipfile.is_zipfile(path) and path.suffix != ".sqlite":
            with zipfile.ZipFile(path) as archive:
                yield from map(archive.read, archive.namelist())

    spellings = [text.encode(), text.encode("utf-32-le")]
    return {p.name for p in folder.iterdir() for c in contents(p) for s in spellings if s in c}


def test_old_decisions_leave_every_file_while_the_journal_is_open(tmp_path, play, later, soon):
    first = rb.RuleBandit(["a", "b"], seed=0)
    first.learn_many(people("earlier"), ["a", "b"] * 150, [1] * 300)
    with rb.Journal(tmp_path, agent=first) as journal:
        play(journal, [*people("olden"), {"kind": "p", "olden@example.com": 1}])
    snapshot = next(tmp_path.glob("*.npz"))
    assert snapshot.name in holding(tmp_path, "olden") & holding(tmp_path, "earlier")
    snapshot.write_bytes(snapshot.read_bytes()[:-10])  # so that it is set aside
    with rb.Journal(tmp_path, keep_days=1, seed=0) as journal:
        later(DAY / 2)
        play(journal, people("recent"))
        later(DAY / 2 + 1)
        assert soon(lambda: journal._trainer._prune_due > journal._trainer._snapshot_due)
        assert soon(lambda: not (tmp_path / "journal.sqlite-wal").stat().st_size)
        with journal._trainer._working:
            assert not holding(tmp_path, "olden") | holding(tmp_path, "earlier")
            assert len(holding(tmp_path, "recent0@")) == 2
        assert journal.agent().steps == 901
        assert journal.agent().best_many(people("new", 2)).tolist() == ["a", "b"]


def test_a_reward_that_came_out_of_order_is_forgotten_too(tmp_path, play, later):
    with rb.Journal(tmp_path, ["a", "b"], keep_days=1, seed=0) as journal:
        slow = journal.decide({"email": "olden@example.com"})
        play(journal, people("olden"))
        journal.reward(slow.id, 1)
        later(DAY + 1)
        play(journal, people("recent"))
    assert not holding(tmp_path, "olden")


def test_a_reader_holds_up_neither_pruning_nor_decisions(tmp_path, play, later, soon):
    with rb.Journal(tmp_path, ["a", "b"], keep_days=1) as journal:
        (ticket, *_), _ = play(journal, people("olden"))
        with closing(sqlite3.connect(tmp_path / "journal.sqlite")) as reader:
            reader.execute("BEGIN").execute("SELECT * FROM decisions").fetchone()
            later(DAY + 1)
            assert soon(lambda: journal.reward(ticket.id, 1) == "unknown")
            assert journal.problem is None
        assert soon(lambda: not holding(tmp_path, "olden"))


@pytest.mark.skipif(os.name != "posix", reason="file modes are POSIX's")
def test_only_the_owner_can_read_the_rows(journal, play, tmp_path):
    play(journal, people("some"))
    journal.add_action("c")
    logs = [tmp_path / "log.csv", tmp_path / "log.parquet"]
    for log in logs:
        journal.export(log)
    files = [*journal.folder.glob("journal.*"), *journal.folder.glob("*.npz"), *logs]
    assert [path.stat().st_mode & 0o777 for path in files] == [0o600] * 6
    assert journal.folder.stat().st_mode & 0o777 == 0o700
