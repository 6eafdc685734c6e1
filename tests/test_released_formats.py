"""What was stored in any released format opens whole, and can be carried on from."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import rulebandit as rb
from rulebandit.core.saving import FORMAT
from rulebandit.tables.files import read_table


@pytest.fixture(params=range(1, FORMAT + 1))
def folder(request):
    return Path(__file__).parent / "fixtures" / f"format-{request.param}"


@pytest.fixture
def facts(folder):
    return json.loads((folder / "facts.json").read_text())


def test_an_agent_expects_the_same_and_learns_on(folder, facts):
    agent = rb.load(folder / "agent.npz")
    assert agent.expected(facts["visitors"]) == pytest.approx(np.array(facts["expected"]), abs=1e-4)
    run = rb.simulate(agent, rb.worlds.Shop(), 10_000, seed=2)
    assert agent.steps == 11_500
    assert run.regrets[-2000:].mean() < 0.02


def test_every_learner_chooses_the_same(folder, facts):
    for name, choices in facts["choices"].items():
        assert list(rb.load(folder / f"{name}.npz").best_many(facts["bits"])) == choices


def test_a_policy_gives_the_same_actions(folder, facts):
    policy = rb.Policy.load(folder / "policy.json")
    assert list(policy.apply(facts["visitors"])) == facts["applied"]


@pytest.mark.parametrize("folder", range(2, FORMAT + 1), indirect=True)
def test_an_agent_of_candidates_expects_the_same_and_a_scorecard_gives_the_same_points(folder):
    reader, articles, expected = json.loads((folder / "offer.json").read_text()).values()
    agent = rb.load(folder / "candidates.npz")
    assert agent.expected(reader, candidates=articles) == pytest.approx(expected, abs=1e-4)
    card = rb.Scorecard.load(folder / "scorecard.json")
    assert card.points([reader], candidates=articles).tolist() == [20, 5]


def test_a_journal_keeps_its_decisions_and_rewards(folder, facts, tmp_path):
    with rb.Journal(shutil.copytree(folder / "journal", tmp_path / "journal")) as journal:
        assert journal.agent().steps == 40
        assert journal.reward(facts["tickets"][0][0], 1) == "duplicate"
        journal.export(tmp_path / "log.parquet")
    rows = read_table(tmp_path / "log.parquet").records()
    assert [[row["id"], row["action"], row["probability"]] for row in rows] == facts["tickets"]
    assert [row["reward"] for row in rows] == [i % 3 == 0 for i in range(40)]
