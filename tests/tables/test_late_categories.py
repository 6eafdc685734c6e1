"""A column full of one-off values still learns a category that becomes common."""

import numpy as np
import pytest

import rulebandit as rb
from rulebandit.learners.registry import LEARNERS
from rulebandit.tables.schema import FIRST_REPEATS, FREE_LEVELS

ONE_OFFS = [{"source": f"once {n}"} for n in range(FREE_LEVELS + 100)]
NEW, UNSEEN = {"source": "newsletter"}, {"source": "never seen"}


def traffic(rng, rows):
    return [NEW if rng.random() < 0.3 else {"source": f"later {rng.random()}"} for _ in range(rows)]


def pays(context, action):
    return float(action == (context == NEW))


def crowded(make, seed):
    learner = make([0, 1], seed=seed)
    learner.act_many(ONE_OFFS)
    return learner


def run(learner, contexts):
    decisions = []
    for context in contexts:
        decisions.append(learner.act(context))
        learner.learn(context, decisions[-1].action, pays(context, decisions[-1].action))
    return decisions


@pytest.mark.parametrize("make", [rb.RuleBandit, rb.IEKDNF])
def test_it_earns_a_rule(make):
    for seed in range(4):
        learner = crowded(make, seed)
        run(learner, traffic(np.random.default_rng(seed), 1000))
        assert learner.policy().apply([NEW, UNSEEN]).tolist() == [1, 0]


@pytest.mark.parametrize("name", LEARNERS)
def test_a_learner_saved_while_counting_resumes_exactly(name, tmp_path):
    learner, later = crowded(LEARNERS[name], 0), traffic(np.random.default_rng(0), 60)
    run(learner, [NEW] * (FIRST_REPEATS // 2 - 1))
    learner.save(tmp_path / "saved.npz")
    loaded = rb.load(tmp_path / "saved.npz")
    assert loaded.schema.fields[0].counts == learner.schema.fields[0].counts != {}
    assert run(loaded, later) == run(learner, later)
    assert loaded.schema.fields[0].levels[FREE_LEVELS:] == ["newsletter"]


def test_forgetting_leaves_no_counted_text(tmp_path):
    agent, path = crowded(rb.RuleBandit, 0), tmp_path / "saved.npz"
    run(agent, [{"source": "ada@example.org"}])
    agent.save(path)
    assert b"ada@" in path.read_bytes()
    agent.forget(before=agent.steps)
    agent.save(path)
    assert b"ada@" not in path.read_bytes()


def test_through_a_journal(tmp_path):
    rng = np.random.default_rng(0)
    for contexts in (ONE_OFFS, traffic(rng, 3000), traffic(rng, 3000)):
        with rb.Journal(tmp_path, [0, 1], seed=0) as journal:
            tickets = journal.decide_many(contexts)
            rewards = [pays(c, t.action) for c, t in zip(contexts, tickets, strict=True)]
            journal.reward_many([ticket.id for ticket in tickets], rewards)
            journal.catch_up()
            best = journal.agent().best_many([NEW, UNSEEN]).tolist()
    assert best == [1, 0]
