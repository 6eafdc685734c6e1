"""What a decision gets when nobody reports, and when."""

import time

import numpy as np
import pytest

import rulebandit as rb
from rulebandit.tables.files import read_table


@pytest.fixture
def set_clock(monkeypatch):
    """Sets the computer's clock by so many seconds, with no time passing."""

    def move(seconds):
        wall = time.time
        monkeypatch.setattr(time, "time", lambda: wall() + seconds)

    return move


@pytest.mark.parametrize("seed", range(3))
def test_an_action_that_fails_to_report_does_not_win_where_rewards_are_negative(
    tmp_path, later, seed
):
    rng = np.random.default_rng(seed)
    with rb.Journal(tmp_path, ["works", "fails"], seed=seed) as journal:
        for _ in range(10):
            ids = [t.id for t in journal.decide_many([{}] * 200) if t.action == "works"]
            journal.reward_many(ids, -rng.uniform(0.1, 0.3, len(ids)))
            later(601)
            journal.catch_up()
    assert len(ids) > 180


def test_the_default_follows_the_lowest_accepted_reward_unless_it_is_given(journal, later, caplog):
    def exported(journal):
        journal.export(path := journal.folder.parent / "log.csv")
        return read_table(path)["reward"].values()

    early = journal.decide({})
    later(601)
    journal.catch_up()
    ids = [ticket.id for ticket in journal.decide_many([{}] * 4)]
    journal.reward_many([ids[0], early.id, "unknown"], [5, -9, -9])
    assert journal.default_reward == 0
    journal.reward_many(ids[1:3], [-1, -2])
    assert caplog.text.count("set the default reward") == 1
    journal.close()
    with rb.Journal(journal.folder) as again:
        assert again.default_reward == -2
        assert exported(again) == [0, 5, -1, -2, -2]
    rb.Journal(journal.folder, default_reward=0).close()
    with rb.Journal(journal.folder) as again:
        assert exported(again) == [0, 5, -1, -2, 0]


def test_a_decision_stamped_in_the_future_holds_nothing_up(journal, later, set_clock):
    set_clock(1e8)
    journal.decide({})
    set_clock(-1e8)
    journal.decide_many([{}] * 100)
    later(601)
    journal.catch_up()
    assert journal.status().learned == 101


@pytest.mark.parametrize("jump", [3600, -3600, 1e8])
def test_a_jump_of_the_clock_changes_no_wait_and_prunes_nothing(
    tmp_path, later, set_clock, caplog, jump
):
    with rb.Journal(tmp_path, ["a"], keep_days=1) as journal:
        ids = [ticket.id for ticket in journal.decide_many([{}] * 4)]
        set_clock(jump)
        journal.catch_up()
        assert journal.reward(ids[0], 1) == "accepted"
        journal.catch_up()
    assert "clock has jumped" in caplog.text
    later(500)
    with rb.Journal(tmp_path) as journal:
        assert journal.export(tmp_path / "log.csv")[:2] == (4, 3)
        assert journal.reward(ids[1], 1) == "accepted"
    later(101)
    with rb.Journal(tmp_path) as journal:
        assert journal.reward(ids[2], 1) == "expired"


def test_a_clock_that_was_set_back_between_runs_holds_nothing_up(journal, later, set_clock):
    journal.decide({})
    journal.close()
    set_clock(-1e8)
    with rb.Journal(journal.folder) as again:
        again.decide({})
        later(601)
        again.catch_up()
        assert again.status().learned == 2
