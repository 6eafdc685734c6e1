import csv
import re
import shlex
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest

import rulebandit as rb
from rulebandit.cli.main import app
from rulebandit.live.export import export
from rulebandit.tables.files import read_table


@pytest.mark.parametrize("name", ["log.csv", "log.parquet"])
def test_the_log_reads_back_as_it_was_decided(journal, tmp_path, name):
    contexts = [
        {"zip": "01234", "age": 27.5, "member": True, "since": date(2024, 2, 29), 'é, "x"': None},
        {"zip": "=1+1", "age": None, "member": False, "since": None, 'é, "x"': "two\nlines"},
    ]
    tickets = journal.decide_many(contexts)
    journal.reward_many([ticket.id for ticket in tickets], [0.1, -2])
    assert journal.export(tmp_path / name).rows == 2
    log = read_table(tmp_path / name)
    assert list(log.columns) == ["id", "time", *contexts[0], "action", "probability", "reward"]
    for row, context, ticket, reward in zip(
        log.records(), contexts, tickets, [0.1, -2], strict=True
    ):
        assert abs(row.pop("time").replace(tzinfo=UTC) - datetime.now(UTC)) < timedelta(minutes=5)
        assert row == {**context, **ticket._asdict(), "reward": reward}


def test_a_spreadsheet_finds_no_formula(journal, tmp_path):
    journal.add_action("@act")
    journal.decide({"=name": "+cell"}, ["@act"], id="-A1")
    export(journal.folder, tmp_path / "log.csv")
    with open(tmp_path / "log.csv", newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert {"'=name", "'+cell", "'@act", "'-A1"} <= set(cells)


def test_pending_decisions_have_the_default_reward_or_end_the_log(journal, tmp_path, later):
    def rewards(**options):
        log = export(journal.folder, tmp_path / "log.csv", **options)
        return log.pending, read_table(tmp_path / "log.csv")["reward"].values()

    ids = [ticket.id for ticket in journal.decide_many([{}] * 3)]
    journal.reward_many([ids[0], ids[2]], [5, 7])
    assert rewards() == (1, [5, 0, 7])
    assert rewards(settled=True) == (1, [5])
    journal.close()
    later(601)
    assert rewards(settled=True) == (0, [5, 0, 7])


def test_a_context_may_use_the_logs_own_names(journal, tmp_path):
    journal.decide({"time": "noon", "Reward": 9, "context_reward": 8, "x": 1, "X": 2})
    export(journal.folder, tmp_path / "log.csv")
    (row,) = read_table(tmp_path / "log.csv").records()
    expected = {"context_time": "noon", "context_Reward_": 9, "context_reward": 8, "x": 1, "X_": 2}
    assert row.items() >= {**expected, "reward": 0}.items()


def test_an_agent_from_such_a_log_knows_the_column_by_its_own_name(tmp_path):
    agent = rb.RuleBandit(["a", "b"])
    agent.learn({"context_time": "noon"}, "a", 1)
    with rb.Journal(tmp_path, agent=agent) as journal:
        journal.reward(journal.decide({"time": "night"}).id, 1)
        journal.catch_up()
        assert [field.levels for field in journal.agent().schema.fields] == [["noon", "night"]]


def test_a_column_has_the_type_of_most_of_its_cells(journal, tmp_path):
    journal.decide_many([{"age": "n/a", "n": True}, {"age": 31, "n": 7}, {"age": 32, "n": True}])
    assert journal.export(tmp_path / "log.csv").left_out == 1
    log = read_table(tmp_path / "log.csv")
    assert (log["age"].values(), log["n"].values()) == ([None, 31, 32], [1, 7, 1])


def test_allowed_sets_are_kept(journal, tmp_path):
    journal.decide({})
    journal.decide({}, ["b"])
    export(journal.folder, tmp_path / "log.csv")
    assert read_table(tmp_path / "log.csv")["allowed"].values() == [None, '["b"]']


def test_the_printed_command_learns_from_the_log(journal, tmp_path, monkeypatch, capsys):
    contexts = [{"time": "pq"[i % 2]} for i in range(2000)]
    pairs = list(zip(journal.decide_many(contexts, ["a", "b"]), "ab" * 1000, strict=True))
    journal.reward_many([t.id for t, _ in pairs], [t.action == best for t, best in pairs])
    monkeypatch.chdir(tmp_path)
    app(["export", "live", "log.csv"], standalone_mode=False)
    app(shlex.split(capsys.readouterr().out.split("next: rulebandit")[1]), standalone_mode=False)
    policy = rb.Policy.load("learned/policy.json")
    assert policy.apply({"context_time": ["p", "q"]}).tolist() == ["a", "b"]


def test_nothing_to_export_is_said(journal, tmp_path):
    with pytest.raises(rb.InputError, match="holds no journal"):
        export(tmp_path, tmp_path / "log.csv")
    with pytest.raises(rb.InputError, match="no decisions yet"):
        export(journal.folder, tmp_path / "log.csv")


def test_a_file_that_cannot_be_written_is_named_and_leaves_nothing(journal, tmp_path):
    journal.decide({})
    with pytest.raises(rb.InputError, match=re.escape(f"cannot write {tmp_path / 'log.txt'}: end")):
        journal.export(tmp_path / "log.txt")
    assert list(tmp_path.iterdir()) == [journal.folder]


def test_the_share_explored_is_remembered_and_leaves_the_agent_alone(tmp_path):
    agent = rb.RuleBandit(["a", "b", "c"], seed=0, explore=0.1)
    agent.learn_many([{}] * 900, ["a", "b", "c"] * 300, [1, 0, 0] * 300)
    with rb.Journal(tmp_path, agent=agent) as journal:
        assert journal.explore == 0.1
    rb.Journal(tmp_path, explore=0.5).close()
    with rb.Journal(tmp_path, seed=0) as journal:
        for _ in range(2):  # before and after the acting copy is replaced
            tickets = journal.decide_many([{}] * 50, allowed=["a", "b"])
            chances = {ticket.action: ticket.probability for ticket in tickets}
            assert chances == pytest.approx({"a": 0.75, "b": 0.25}, abs=0.02)
            journal.reward_many([t.id for t in tickets], [t.action == "a" for t in tickets])
            journal.catch_up()
        assert journal.agent().explore == 0.1


def test_a_served_log_can_confirm_the_rules_that_were_served(tmp_path):
    shop = rb.worlds.Shop()
    deal = shop.sample(30_000, seed=0)
    with rb.Journal(tmp_path, shop.actions, seed=0) as journal:
        for rows in np.split(np.arange(30_000), 30):
            ids, actions, _ = zip(*journal.decide_many(deal.contexts.take(rows)), strict=True)
            journal.reward_many(ids, deal.rewards[rows, shop.actions.indices(actions)])
            journal.catch_up()
        journal.export(log := tmp_path / "log.csv")
    columns = {"action": "action", "reward": "reward", "propensity": "probability"}
    found = rb.learn_from_log(log, context="*,!id,!time", **columns)
    assert str(found).startswith("Personalise")
