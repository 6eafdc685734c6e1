import json
import random

import pytest

import rulebandit as rb

LONG = ["run", "t.csv", "--decision", "job", "--action", "worker", "--reward", "done"]


@pytest.fixture
def jobs(tmp_path):
    """A worker with the skill that a job needs does it more often. The outcomes come after."""
    chance, lines = random.Random(0), ["Job,Worker,Needs,Skill,Done,outcome_paid,outcome_note"]
    for job in range(1500):
        needs = chance.choice("abc")
        for worker in chance.sample(range(60), 5):
            skill = "abc"[worker % 3]
            done = chance.random() < (0.8 if skill == needs else 0.2)
            outcomes = f"{50 * done + chance.random() * done},{'fine' if done else 'late'}"
            lines.append(f"{job},{worker:03},{needs},{skill},{'yes' if done else 'no'},{outcomes}")
    (tmp_path / "t.csv").write_text("\n".join(lines))


def test_the_news_demo_prints_a_scorecard_beside_the_truth(command):
    status, out, _ = command("demo", "news", "--steps", "8000")
    learned, truth = out.split("The truth")
    assert status == 0
    for part in (learned, truth):
        assert "topic = interest" in part


def test_a_long_table_gives_a_scorecard_that_can_be_saved(command, jobs, tmp_path):
    outputs = ["--json", "--policy", "card.json", "--plot", "p.svg"]
    status, out, err = command(*LONG, "--ignore", "outcome_*", *outputs)
    found = json.loads(out)
    assert (status, found["steps"]) == (0, 1500)
    assert err == "note: the context is Needs\nnote: a candidate has id, Skill\n"
    assert found["random_reward"] + 0.25 < found["policy_reward"] < found["best_reward"]
    workers = [{"Skill": skill} for skill in "abc"]
    assert rb.Scorecard.load("card.json").best({"Needs": "b"}, workers) == {"Skill": "b"}
    assert "total regret" in (tmp_path / "p.svg").read_text()


def test_columns_that_give_the_reward_away_must_be_asked_for(command, jobs):
    status, out, err = command(*LONG)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert "--ignore outcome_paid,outcome_note " in err
    status, out, err = command(*LONG, "--ignore", "outcome_paid", "--steps", "300")
    assert status == 0
    assert "note: 'outcome_note' nearly always tells" in err
    assert "at random" in out


def test_a_labelled_table_can_leave_columns_out(command, tmp_path):
    (tmp_path / "t.csv").write_text("\n".join(["x,copy,y", *["1,a,a", "1,b,b"] * 100]))
    words = ["run", "t.csv", "--label", "y", "--json", "--context"]
    assert json.loads(command(*words, "*")[1])["policy_accuracy"] == 1
    assert json.loads(command(*words, "*,!copy")[1])["policy_accuracy"] == 0.5


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run t.csv", "--decision, --reward"),
        ("run t.csv --decision job", "--decision, --reward"),
        ("run t.csv --label done --decision job --reward done", "either --label"),
        ("run t.csv --decision job --reward job", "both the decision and the reward"),
        ("run t.csv --decision job --reward skill", "expected a number or yes/no"),
        ("run t.csv --decision job --reward done --action skill", "candidates of decision '0'"),
        ("run t.csv --decision job --reward done --ignore later_*", "later_*"),
        ("run news --learner ie", "--learner ie: "),
        ("run news --switch-at 5", "only listed actions"),
        ("run news --context age", "go with a table"),
        ("demo weather", "weather"),
    ],
)
def test_a_mistake_ends_in_one_line(command, jobs, words, message):
    status, out, err = command(*words.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
