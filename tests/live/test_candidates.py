"""A journal that has no actions, and is given candidates with each decision."""

import json
import pickle
import shlex
import shutil
import sqlite3
import zlib
from contextlib import closing
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import rulebandit as rb
from rulebandit.core.actions import CANDIDATES
from rulebandit.live import export, training
from rulebandit.tables.files import read_table

PAIR = [{"id": "a", "topic": "tech", "words": 350}, {"id": "b", "topic": "food", "words": 900}]
DAY = 86_400


@pytest.fixture
def journal(news):
    return news


def kinds(journal):
    return {field.name: field.kind for field in journal.agent().schema.candidate.fields}


def stored_sets(folder):
    with closing(sqlite3.connect(folder / "journal.sqlite")) as db:
        return [
            zlib.decompress(cells).decode() for (cells,) in db.execute("SELECT cells FROM sets")
        ]


def saved(agent, path):
    """All the text in a saved agent."""
    agent.save(path)
    with np.load(path) as arrays:
        return b"".join(arrays[name].tobytes().replace(b"\0", b"") for name in arrays)


@pytest.mark.parametrize("seed", range(3))
def test_it_learns_a_match_among_ids_that_never_repeat(tmp_path, browse, seed):
    with rb.Journal(tmp_path, candidates=True, seed=seed) as journal:
        for _ in range(5):
            rewards = browse(journal, 200)
        assert np.mean(rewards) > 0.85
        assert [rule.when for rule in journal.agent().policy().rules] == ["topic = interest"]


def test_only_an_explicit_call_starts_one_and_a_folder_keeps_its_kind(tmp_path):
    with pytest.raises(rb.InputError, match=r"holds no journal yet.*candidates=True"):
        rb.Journal(tmp_path / "typo")
    for options in [
        {"actions": ["a"], "candidates": True},
        {"candidates": PAIR},
        {"agent": rb.RuleBandit(["candidate"]), "candidates": True},
        {"agent": rb.RuleBandit(), "actions": ["candidate"]},
    ]:
        with pytest.raises(rb.InputError):
            rb.Journal(tmp_path / "typo", **options)
    assert not (tmp_path / "typo").exists()
    for options in [{"agent": rb.RuleBandit()}, {"candidates": True}, {"actions": CANDIDATES}, {}]:
        with rb.Journal(tmp_path / "news", **options) as journal:
            assert journal.actions is CANDIDATES
    with pytest.raises(rb.InputError, match="takes candidates, not"):
        rb.Journal(tmp_path / "news", ["candidate"])
    with rb.Journal(tmp_path / "shop", ["candidate"]) as journal:
        with pytest.raises(rb.InputError, match="takes no candidates"):
            journal.decide({}, candidates=PAIR)
        assert journal.status().decisions == 0
    with pytest.raises(rb.InputError, match=r"has the actions.*not candidates"):
        rb.Journal(tmp_path / "shop", candidates=True)


@pytest.mark.parametrize("form", [list, pd.DataFrame, pl.DataFrame])
def test_the_ticket_has_the_candidate_as_it_was_given(journal, form):
    offer = [{"id": 2**60 + i, "topic": "tech", "since": date(2024, 1, 1 + i)} for i in range(4)]
    tickets = journal.decide_many([{}] * 10, candidates=form(offer))
    tickets += journal.decide_many([{}] * 10, candidates=[form(offer)] * 10)
    for ticket in [*tickets, pickle.loads(pickle.dumps(tickets[0]))]:
        _, action, probability = ticket
        assert (action, probability) == (offer[ticket.position], pytest.approx(0.25))
    assert len({ticket.position for ticket in tickets}) > 1
    assert len(stored_sets(journal.folder)) == 1


def test_a_retry_is_the_same_decision_however_it_is_written(journal):
    offer = [{"id": i, "words": i} for i in range(50)]
    first = journal.decide({"x": 1}, id="r", candidates=offer)
    journal.close()
    with rb.Journal(journal.folder) as again:
        respelt = [{"words": float(i), "id": str(i), "none": None} for i in range(50)]
        retry = again.decide({"x": 1.0}, id="r", candidates=respelt)
        assert (retry.position, retry.probability) == (first.position, first.probability)
        twice = again.decide_many([{}] * 9, ids=["twice"] * 9, candidates=offer)
        assert len({ticket.position for ticket in twice}) == 1
        for context, other in [({"x": 2}, offer), ({"x": 1}, offer[::-1]), ({"x": 1}, offer[1:])]:
            with pytest.raises(rb.InputError, match="belongs to another request"):
                again.decide(context, id="r", candidates=other)
        assert again.status().decisions == 2


BAD_SETS = {
    "none": (None, "give the candidates"),
    "empty": ([], "no candidates"),
    "repeated id": ([{"id": 17}, {"id": "17"}], "'17' is given to 2"),
    "two types": ([{"w": 1}, {}, {"w": "n/a"}], "number in candidate 1, text in candidate 3"),
    "too many": ([{}] * 10_001, "at most 10,000"),
    "too sparse": ([{f"k{i % 200}": 1} for i in range(10_000)], "the limit for 10,000 is 100"),
    "names": (["a", "b"], "a dict of attributes"),
    "nested": ([{"tags": ["x"]}], "'candidate.tags' holds a list"),
    "infinite": ([{"w": 1}, {"w": float("inf")}], "finite"),
    "long text": ([{"w": "long" * 300}], "the limit is 1,000"),
    "half a character": ([{"id": "\ud800"}], "not valid text"),
    "blank name": ([{" ": 1}], "name is blank"),
}


@pytest.mark.parametrize(("offer", "cause"), BAD_SETS.values(), ids=BAD_SETS)
def test_a_bad_set_is_explained_and_leaves_no_trace(journal, offer, cause):
    with pytest.raises(rb.InputError, match=f"row 2: .*{cause}"):
        journal.decide_many([{}, {}], candidates=[PAIR, offer])
    assert (journal.status().decisions, stored_sets(journal.folder)) == (0, [])


def test_what_is_for_listed_actions_is_refused(journal):
    for call, cause in [
        (lambda: journal.decide({}, ["a"], candidates=PAIR), "allowed is for listed"),
        (lambda: journal.add_action("c"), "no list of actions"),
        (lambda: journal.decide({"candidate.id": 1}, candidates=PAIR), "is for attributes"),
        (lambda: journal.decide_many([{}] * 3, candidates=[PAIR] * 2), "3 rows and 2 sets"),
    ]:
        with pytest.raises(rb.InputError, match=cause):
            call()
    assert journal.status().decisions == 0


def test_early_strays_fix_no_type_and_a_settled_type_refuses_them(journal, browse):
    stray = [{"id": "x", "topic": 7, "words": "n/a"}]
    tickets = journal.decide_many([{}] * 5, ids=list("vwxyz"), candidates=stray)
    journal.reward_many([ticket.id for ticket in tickets], [0] * 5)
    journal.catch_up()
    assert kinds(journal)["words"] == "text"
    browse(journal, 100)
    assert kinds(journal) == {"id": "text", "topic": "text", "words": "number"}
    assert journal.misfits() == {"candidate.topic": 400, "candidate.words": 400}
    journal.close()
    with rb.Journal(journal.folder) as again:
        with pytest.raises(rb.InputError, match="'topic' changed type from text to number"):
            again.decide({}, candidates=stray)
        assert again.decide({}, id="v", candidates=stray) == tickets[0]
        assert again.status().decisions == 105


def test_refusals_outvote_a_burst_of_early_strays_but_not_the_usual_traffic(journal):
    def refused(words):
        try:
            ticket = journal.decide({}, candidates=[{"words": words, "more": words}])
        except rb.InputError:
            return True
        return journal.reward(ticket.id, 0) != "accepted"

    tickets = journal.decide_many([{}] * 40, candidates=[{"words": "n/a", "more": "n/a"}])
    journal.reward_many([ticket.id for ticket in tickets], [0] * 40)
    journal.catch_up()
    assert [refused(350) for _ in range(130)] == [True] * 40 + [False] * 90
    journal.catch_up()
    assert kinds(journal) == {"words": "number", "more": "number"}
    assert [refused(words) for words in [350, "n/a"] * 100] == [False, True] * 100


def test_an_attribute_named_like_a_derived_column_stops_no_learning(journal, browse):
    for _ in range(3):
        browse(journal, 200)
    derived = [f.name for f in journal.agent().schema.fields if f.kind in ("blank", "boolean")]
    assert len(derived) >= 2
    offer = [{name.removeprefix("candidate."): 5 for name in derived}]
    journal.reward(journal.decide({}, candidates=offer).id, 1)
    journal.catch_up()
    assert journal.agent().steps == 601


def test_dates_are_read_from_text_where_the_agent_knows_them(tmp_path):
    agent = rb.RuleBandit(seed=0)
    for i in range(400):
        agent.learn({}, {"day": date(2024, 1 + i % 2 * 6, 1)}, i % 2)
    with rb.Journal(tmp_path, agent=agent, seed=0) as journal:
        offer = [{"day": "2024-01-01"}, {"day": "2024-07-01"}]
        assert sum(t.position for t in journal.decide_many([{}] * 100, candidates=offer)) > 80


CELLS = st.none() | st.booleans() | st.floats() | st.text(max_size=2) | st.dates()
SETS = st.lists(st.dictionaries(st.sampled_from(["id", "x", "y"]), CELLS), min_size=1, max_size=3)


@settings(derandomize=True, max_examples=20, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(SETS, max_size=10))
def test_whatever_is_decided_can_be_learned_in_any_order_and_exported(tmp_path_factory, offers):
    folder = tmp_path_factory.mktemp("news")
    with rb.Journal(folder, candidates=True) as journal:
        made = {}
        for offer in offers:
            try:
                made[journal.decide({}, candidates=offer).id] = len(offer)
            except rb.InputError:
                continue
        others = journal.decide_many([{}] * 250, candidates=[{}])
        journal.reward_many([ticket.id for ticket in others], [0] * 250)
        for id in reversed(made):
            journal.catch_up()
            journal.reward(id, 1)
        journal.catch_up()
        assert journal.agent().steps == 250 + len(made)
        journal.export(folder / "log.parquet")
    assert len(read_table(folder / "log.parquet")) == 250 + sum(made.values())


@pytest.mark.parametrize("lose_snapshot", [False, True])
def test_a_replay_gives_the_same_agent(tmp_path, browse, monkeypatch, lose_snapshot):
    monkeypatch.setattr(training, "FIRST_SETS", 50)
    monkeypatch.setattr(training, "SHOWN_CANDIDATES", 2)
    with rb.Journal(tmp_path / "live", candidates=True, seed=0) as journal:
        slow = journal.decide({"interest": "food"}, candidates=PAIR)
        browse(journal, 150)
    with rb.Journal(tmp_path / "live", seed=0) as journal:
        journal.reward(slow.id, 1)
        for rows in (37, 300, 1, 100):
            browse(journal, rows)
        for late in range(11):
            offer = [{"id": f"{late}-{i}", "topic": f"new{i}", "late": late} for i in range(9)]
            journal.reward(journal.decide({}, candidates=offer).id, late % 2)
            journal.catch_up()
        before = journal.agent()
        with journal._trainer._working:
            copy = shutil.copytree(journal.folder, tmp_path / "copy")
    if lose_snapshot:
        next(copy.glob("*.npz")).unlink()
    with rb.Journal(copy) as rebuilt:
        rebuilt.catch_up()
        after = rebuilt.agent()
    assert after.steps == before.steps == 600
    both = [agent.expected({"interest": "food"}, candidates=PAIR) for agent in (before, after)]
    assert np.array_equal(*both)
    assert after.policy() == before.policy()
    assert [f.levels for f in after.schema.fields] == [f.levels for f in before.schema.fields]


def test_large_sets_are_shown_as_a_sample_that_ignores_batches():
    def shown(first, sizes):
        runs = list(training._runs(first, sizes))
        assert max(sum(sizes[run]) for run, flag in runs if flag) <= 22_000
        return [flag for run, flag in runs for _ in sizes[run]]

    assert all(shown(10**6, [50] * 2000) + shown(0, [2000] * 300))
    whole = shown(10**6, [2000] * 20_000)
    assert np.mean(whole) == pytest.approx(50 / 2000, rel=0.1)
    assert whole == shown(10**6, [2000] * 7777) + shown(10**6 + 7777, [2000] * 12_223)


def test_the_scorecard_of_large_sets_is_right(journal):
    rng, topics = np.random.default_rng(0), list("abcd")
    for _ in range(4):
        contexts = [{"interest": topic} for topic in rng.choice(topics, 150).tolist()]
        offer = {"topic": np.repeat(topics, 300), "words": rng.integers(0, 999, 1200)}
        tickets = journal.decide_many(contexts, candidates=offer)
        pairs = zip(tickets, contexts, strict=True)
        rewards = [ticket.action["topic"] == context["interest"] for ticket, context in pairs]
        journal.reward_many([ticket.id for ticket in tickets], rewards)
        journal.catch_up()
    assert [rule.when for rule in journal.agent().policy().rules] == ["topic = interest"]


def test_old_candidates_leave_the_journal_and_the_agent(tmp_path, browse, later):
    folder, lasting = tmp_path / "live", [{"id": "lasting"}]
    old = [{"id": f"olden{i}", "title": f"olden title {i}", "olden_key": i} for i in range(9)]
    with rb.Journal(folder, candidates=True, keep_days=1, seed=0) as journal:
        tickets = journal.decide_many([{}] * 3, candidates=[old, old, lasting])
        journal.reward_many([ticket.id for ticket in tickets], [1, 0, 1])
        journal.catch_up()
        assert b"olden title" in saved(journal.agent(), tmp_path / "agent.npz")
        with closing(sqlite3.connect(folder / "journal.sqlite")) as db:
            (packed,) = db.execute("SELECT cells FROM sets ORDER BY length(cells) DESC").fetchone()
        later(DAY / 2)
        journal.reward(journal.decide({}, candidates=lasting).id, 1)
        browse(journal, 50)
        later(DAY / 2 + 1)
    assert len(left := stored_sets(folder)) == 51
    assert json.dumps({"id": ["lasting"]}, separators=",:") in left
    assert not [
        p for p in folder.iterdir() for text in (packed, b"olden") if text in p.read_bytes()
    ]
    assert b"olden" not in saved(rb.load(*folder.glob("*.npz")), tmp_path / "agent.npz")
    next(folder.glob("*.npz")).unlink()
    with rb.Journal(folder) as journal:
        assert (journal.agent().steps, journal.actions) == (51, CANDIDATES)


def test_pruning_bounds_the_file_though_ids_never_repeat(tmp_path, browse, later):
    sizes = []
    for _ in range(6):
        with rb.Journal(tmp_path, candidates=True, keep_days=1) as journal:
            browse(journal, 300)
            later(DAY + 1)
        sizes.append((tmp_path / "journal.sqlite").stat().st_size)
    assert sizes[-1] <= 1.1 * sizes[1]


@pytest.mark.parametrize("name", ["log.csv", "log.parquet"])
def test_the_export_is_a_long_table_in_any_pieces(journal, tmp_path, monkeypatch, name):
    monkeypatch.setattr(export, "_CELLS_AT_ONCE", 50)
    offers = [PAIR, [{"id": 7, "new": True}], PAIR[::-1], [{"words": "n/a"}, {}], PAIR]
    tickets = journal.decide_many([{"chosen": i} for i in range(5)], candidates=offers)
    journal.reward_many([ticket.id for ticket in tickets[:4]], range(4))
    done = journal.export(tmp_path / name, settled=True)
    assert (done.rows, done.pending, done.left_out) == (4, 1, 1)
    rows = read_table(tmp_path / name).records()
    assert all(row.pop("time") for row in rows)
    assert rows == [
        {
            "decision": ticket.id,
            "context_chosen": i,
            "candidate.id": str(each["id"]) if "id" in each else None,
            "candidate.topic": each.get("topic"),
            "candidate.words": each["words"] if each in PAIR else None,
            "candidate.new": each.get("new"),
            "chosen": (chosen := position == ticket.position),
            "probability": ticket.probability if chosen else None,
            "reward": i if chosen else None,
        }
        for i, ticket in enumerate(tickets[:4])
        for position, each in enumerate(offers[i])
    ]


def test_the_printed_command_learns_an_agent_that_can_be_served(tmp_path, browse, command):
    with rb.Journal(tmp_path / "live", candidates=True, explore=0.5, seed=0) as journal:
        browse(journal, 1000)
    said = command("export", "live", "log.csv")[1]
    assert command(*shlex.split(said.split("next: rulebandit")[1]))[0] == 0
    card = rb.Scorecard.load("learned/policy.json")
    assert [rule.when for rule in card.rules] == ["topic = interest"]
    with rb.Journal(tmp_path / "next", agent=rb.load("learned/agent.npz"), seed=0) as journal:
        assert np.mean(browse(journal, 100)) > 0.85
