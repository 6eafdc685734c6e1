"""No stray request spoils the columns for others."""

import numpy as np
import pytest

import rulebandit as rb
from rulebandit.live import census
from rulebandit.live.census import Census
from rulebandit.live.contexts import Batch, to_json
from rulebandit.tables.schema import Field

JUNK = {f"junk{j}": 1 for j in range(997)}


def visitors(rows, seed=0):
    ages = np.random.default_rng(seed).integers(18, 70, rows).tolist()
    return [{"age": age, "device": "pq"[i % 2]} for i, age in enumerate(ages)]


def young(context):
    return isinstance(context.get("age"), int) and context["age"] < 40


def kinds(journal):
    return {field.name: field.kind for field in journal.agent().schema.fields}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "stray", [{"age": "n/a"}, {"age": True}, JUNK], ids=["text", "flag", "junk"]
)
def test_a_stray_first_request_does_no_lasting_harm(tmp_path, play, stray, seed):
    with rb.Journal(tmp_path, ["a", "b"], seed=seed) as journal:
        play(journal, [stray], young)
        for part in range(10):
            _, rewards = play(journal, visitors(100, 10 * seed + part), young)
        assert np.mean(rewards) > 0.85
        assert kinds(journal) == {"age": "number", "device": "text"}
        assert journal.agent().steps == 1001


def test_a_burst_of_strays_leaves_a_column_as_it_is_even_after_a_restart(journal, play):
    play(journal, visitors(1000), young)
    journal.close()
    with rb.Journal(journal.folder, seed=0) as again:
        play(again, [{"age": "n/a"}] * 500, young)
        assert again.misfits() == {"age": 500}
        assert again.agent().best_many([{"age": 20}, {"age": 60}]).tolist() == ["a", "b"]


def test_what_a_first_agent_learned_counts_as_traffic(tmp_path, play):
    agent = rb.RuleBandit(["a", "b"], seed=0)
    agent.learn_many(visitors(200), ["a", "b"] * 100, [0] * 200)
    with rb.Journal(tmp_path, agent=agent) as journal:
        play(journal, [{"age": "n/a"}] * 100, young)
        assert kinds(journal)["age"] == "number"
        play(journal, [{"age": "n/a"}] * 300, young)
        assert kinds(journal)["age"] == "text"


def test_wide_contexts_are_learned_whole_and_give_way_once_unused(journal, play, monkeypatch):
    monkeypatch.setattr(journal._trainer.training._census, "_half_life", 400)
    play(journal, [{f"old{j}": i for j in range(60)} for i in range(20)], young)
    assert len(kinds(journal)) == 60
    for seed in range(3):
        play(journal, visitors(500, seed), young)
    assert kinds(journal).keys() == {"age", "device"}


def counted(tally, contexts, fields=()):
    tally.count(Batch([to_json(context) for context in contexts]), fields)
    return tally


@pytest.mark.parametrize(("share", "changes"), [(0.4, 0), (0.5, 0), (0.6, 1)])
def test_mixed_traffic_settles_on_the_commoner_type(share, changes):
    for seed in range(3):
        rng, tally, field, changed = np.random.default_rng(seed), Census(), Field("x", "text"), 0
        for _ in range(100):
            contexts = [{"x": 1.5 if number else "a"} for number in rng.random(300) < share]
            if counted(tally, contexts, [field]).to_drop([field]):
                (field,), changed = tally.to_add([]), changed + 1
        assert changed == changes


def test_zeros_and_ones_leave_a_boolean_column_as_it_is():
    fields = [Field("x", "boolean")]
    tally = counted(Census(), [{"x": 0.0}, {"x": 1.0}] * 100 + [{"x": 7.0}], fields)
    assert not tally.to_drop(fields)
    assert counted(tally, [{"x": 7.0}] * 10, fields).to_drop(fields) == ["x"]
    assert tally.to_add([]) == [Field("x", "number")]


def test_keys_that_never_repeat_take_bounded_memory_and_no_column():
    tally = Census()
    for part in range(8):
        counted(tally, [{f"key{part}-{i}": 1.0, "x": 1.0} for i in range(500)])
    assert len(tally._columns) == census.TRACKED
    assert tally.to_add([]) == [Field("x", "number")]
