"""Journals of format 1, among them those that it left in a bad state."""

import json
import os
import shutil
import sqlite3
import time
from contextlib import closing
from datetime import date
from pathlib import Path

import numpy as np
import pytest

import rulebandit as rb
from rulebandit.live import layout
from rulebandit.live.export import export
from rulebandit.tables.files import read_table

RELEASED = Path(__file__).parents[1] / "fixtures" / "format-1" / "journal"
AGES = [{"age": 18 + i * 7 % 50} for i in range(300)]


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(RELEASED, tmp_path / "released")


@pytest.fixture
def format_1(released):
    """Fills the released tables with decisions for action a. The first `learned` are in the
    snapshot, the others with a reward are queued, and `pruned` more came before them all."""

    def fill(columns, rows, learned=0, pruned=0, agent=None):
        rewarded = sum(reward is not None for _, reward, _ in rows)
        with closing(sqlite3.connect(released / "journal.sqlite")) as db, db:
            for table in ("actions", "columns", "decisions", "lessons"):
                db.execute(f"DELETE FROM {table}")
            db.execute("""INSERT INTO actions VALUES (0, '"a"', NULL), (1, '"b"', NULL)""")
            db.executemany(
                "INSERT INTO columns VALUES (?,?,?)",
                [(j, *c) for j, c in enumerate(columns.items())],
            )
            for number, (cells, reward, age) in enumerate(rows, pruned + 1):
                db.execute(
                    "INSERT INTO decisions VALUES (?, ?, ?, ?, NULL, 0, 0.5, ?, NULL)",
                    (number, f"v{number}", time.time() - age, json.dumps(cells), reward),
                )
                if reward is not None and number > pruned + learned:
                    db.execute("INSERT INTO lessons VALUES (?1, ?1)", (number,))
            db.execute("UPDATE decisions SET reported = 1 WHERE reward IS NOT NULL")
            for table, total in [("decisions", len(rows)), ("lessons", rewarded)]:
                db.execute(
                    "UPDATE sqlite_sequence SET seq = ? WHERE name = ?", (pruned + total, table)
                )
            db.execute(
                "UPDATE state SET wait = 600, closed = ?1, released = ?1 + ?2", (pruned, rewarded)
            )
        next(released.glob("*.npz")).unlink()
        (agent or rb.RuleBandit(["a", "b"], seed=0)).save(
            released / f"snapshot-{pruned + learned:015}.npz"
        )
        return released

    return fill


def taught(*contexts):
    agent = rb.RuleBandit(["a", "b"], seed=0)
    agent.learn_many(list(contexts), ["a"] * len(contexts), [0] * len(contexts))
    return agent


def young(context):
    return context["age"] < 40


def test_a_journal_is_exported_the_same_before_and_after_and_export_changes_nothing(
    released, tmp_path
):
    export(released, tmp_path / "before.csv")
    assert (released / "journal.sqlite").read_bytes() == (RELEASED / "journal.sqlite").read_bytes()
    rb.Journal(released).close()
    export(released, tmp_path / "after.csv")
    assert (tmp_path / "before.csv").read_text() == (tmp_path / "after.csv").read_text()
    visitors = json.loads((RELEASED.parent / "facts.json").read_text())["visitors"]
    assert read_table(tmp_path / "after.csv", list(visitors[0])).records() == visitors
    if os.name == "posix":
        assert {p.stat().st_mode & 0o777 for p in released.glob("[js]*")} == {0o600}


@pytest.mark.parametrize("migrated", [False, True])
def test_a_lost_snapshot_is_rebuilt(released, migrated):
    if migrated:
        rb.Journal(released).close()
    next(released.glob("*.npz")).unlink()
    with rb.Journal(released) as journal:
        assert journal.agent().steps == 40
        assert journal.status() == (40, 0, 0, 40)


def test_an_interrupted_migration_changes_nothing(released, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(layout, "_FROM_FORMAT_1", "SELECT * FROM nowhere")
        with pytest.raises(OSError, match="nowhere"):
            rb.Journal(released)
    with rb.Journal(released) as journal:
        assert journal.status() == (40, 0, 0, 40)


def test_every_kind_of_cell_and_every_stage_carries_on(format_1, tmp_path):
    columns = {"n": "number", "flag": "boolean", "day": "date", "name": "text"}
    sent = {"n": 1.5, "flag": True, "day": date(1970, 1, 3), "name": "é"}
    rows = [([1.5, 1.0, 2.0, "é"], reward, 1) for reward in (1, 2, 3, None)]
    with rb.Journal(format_1(columns, rows, 1, 10, taught(sent))) as journal:
        assert journal.decide({**sent, "day": "1970-01-03"}, id="v14") == ("v14", "a", 0.5)
        assert journal.reward("v14", 4) == "accepted"
        journal.catch_up()
        assert (journal.status(), journal.agent().steps) == ((14, 0, 0, 14), 4)
        journal.export(tmp_path / "log.parquet")
    log = read_table(tmp_path / "log.parquet", [*sent, "reward"])
    assert log.records() == [{**sent, "reward": reward} for reward in (1, 2, 3, 4)]


@pytest.mark.parametrize("learned", [0, 1])
def test_a_column_of_the_wrong_type_recovers(format_1, play, learned):
    agent = taught({"age": "n/a"}) if learned else None
    with rb.Journal(format_1({"age": "text"}, [(["n/a"], 0, 1)], learned, 0, agent)) as journal:
        for _ in range(3):
            _, rewards = play(journal, AGES, young)
        assert np.mean(rewards) > 0.85


def test_columns_that_junk_used_up_are_freed(format_1, play):
    junk = {f"junk{j}": 1 for j in range(1000)}
    folder = format_1(dict.fromkeys(junk, "number"), [([1.0] * 1000, 0, 1)], 1, 0, taught(junk))
    with rb.Journal(folder, seed=0) as journal:
        for _ in range(4):
            _, rewards = play(journal, AGES, young)
        assert np.mean(rewards) > 0.85
        assert [field.name for field in journal.agent().schema.fields] == ["age"]


def test_a_decision_stamped_in_the_future_stalls_no_more(format_1):
    rows = [([], None, age) for age in (-1e8, 700, 700, 1)]
    with rb.Journal(format_1({}, rows)) as journal:
        journal.catch_up()
        assert journal.status() == (4, 1, 0, 3)


@pytest.mark.parametrize(("silent", "default"), [(1, -3), (8, 0)])
def test_the_default_reward_follows_losses_unless_silence_was_the_rule(format_1, silent, default):
    folder = format_1({}, [([], reward, 1) for reward in [-3, -1] + [0] * silent])
    with closing(sqlite3.connect(folder / "journal.sqlite")) as db, db:
        db.execute("UPDATE decisions SET reported = reward < 0")
    with rb.Journal(folder) as journal:
        assert journal.default_reward == default


def test_contexts_that_were_pruned_leave_the_snapshot(format_1):
    old, new = {"email": "old@example.com"}, {"email": "new@example.com"}
    folder = format_1({"email": "text"}, [([new["email"]], 0, 1)], 1, 1, taught(old, new))
    rb.Journal(folder, keep_days=1).close()
    (field,) = rb.load(*folder.glob("*.npz")).schema.fields
    assert field.levels == [new["email"]]
