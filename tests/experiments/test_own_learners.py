"""Any object with `act` and `learn` runs wherever a built-in learner does."""

import json
import random
import sys
import threading
from collections import defaultdict
from functools import partial

import cloudpickle
import numpy as np
import pytest

import rulebandit as rb
from rulebandit import experiments, worlds

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # workers cannot import a test's module
pytestmark = pytest.mark.filterwarnings("error:a worker died")

EVERY_KIND = {
    "boolean": lambda: worlds.kaelbling(2),
    "dealt": worlds.Shop,
    "labelled": lambda: worlds.Labelled({"x": [*"abc"] * 200, "y": [*"pqq"] * 200}, "y"),
    "switching": lambda: worlds.Switching(worlds.kaelbling(2), 200),
    "puzzle": lambda: worlds.Copy(2),
    "episodic": lambda: worlds.Corridor(3),
    "gym": lambda: worlds.Gym("FrozenLake-v1"),
    "function": lambda: worlds.Function([0, 1], lambda r: {}, lambda _, a, r: a * r.random()),
}


class Tabular:
    def __init__(self, actions, seed=None, epsilon=0.1):
        self.choices, self.epsilon, self.random = actions, epsilon, random.Random(seed)
        self.values = defaultdict(lambda: 1.0)

    def act(self, context):
        if self.random.random() < self.epsilon:
            return self.random.choice(self.choices)
        return max(self.choices, key=lambda action: self.values[str(context), action])

    def learn(self, context, action, reward):
        self.values[str(context), action] += 0.5 * (reward - self.values[str(context), action])


class Always:
    def __init__(self, choice=1):
        self.choice, self.heard = choice, []

    def act(self, context):
        return self.choice

    def learn(self, context, action, reward):
        self.heard.append(action)


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_a_plain_object_meets_the_same_stream_as_a_built_in_learner(kind):
    class Proxy:
        def __init__(self, inner):
            self.act, self.learn = inner.act, inner.learn

    world = EVERY_KIND[kind]()
    built_in, plain = (
        rb.simulate(wrap(rb.IE(world.actions, seed=1)), world, 3_500, seed=2)
        for wrap in (lambda learner: learner, Proxy)
    )
    for curve in ("rewards", "regrets", "endings"):
        np.testing.assert_array_equal(getattr(plain, curve), getattr(built_in, curve))
    assert built_in.reward > 0


def test_the_end_of_each_episode_is_told_after_its_reward():
    class Listener(Always):
        def end_episode(self):
            self.heard.append("end")

    rb.simulate(listener := Listener("right"), worlds.Corridor(3), 5)
    assert listener.heard == ["right", "right", "end", "right", "right", "end", "right"]


@pytest.mark.parametrize("choice", [(1, 0), [1, 0], np.array([1, 0]), rb.Decision((1, 0), 0.5)])
def test_a_pair_of_bits_is_not_taken_for_a_decision(choice):
    rb.simulate(learner := Always(choice), worlds.Copy(2), 3)
    assert learner.heard == [(1, 0)] * 3


@pytest.mark.parametrize("kind", EVERY_KIND)
@pytest.mark.parametrize("choice", [None, "nonsense", (1, 0.5), rb.Decision(-7, 1.0), np.ones(9)])
def test_a_wrong_action_is_named_and_never_learned(kind, choice):
    with pytest.raises(rb.InputError, match=r"^Always.act must return an action or a .+$"):
        rb.simulate(learner := Always(choice), EVERY_KIND[kind](), 3)
    assert learner.heard == []


def test_a_subclass_that_overrides_a_call_is_not_bypassed():
    class Contrary(rb.IE):
        def learn(self, context, action, reward):
            super().learn(context, action, 1 - reward)

    assert rb.simulate(Contrary([0, 1], 0), worlds.Expression("i0"), 200, 0).reward < 0.1


def test_a_comparison_takes_classes_of_any_signature_and_objects():
    learners = {
        "both": Tabular,
        "actions": lambda actions: Always(actions[1]),
        "seed": lambda seed: Always(seed % 2),
        "a setting": Always,
        "an object": (mine := Always()),
        "built in": rb.LARC([0, 1], seed=0),
    }
    world = worlds.Function([0, 1], lambda _: {"x": True}, lambda _, action, __: action)
    results = experiments.compare(learners, {"one": world}, steps=100, runs=4)
    rewards = {name: runs.values().tolist() for name, runs in results.by("learner").items()}
    assert rewards["actions"] == rewards["a setting"] == rewards["an object"] == [1] * 4
    assert rewards["seed"] == [0, 1, 0, 1]
    assert min(rewards["both"]) > 0.8
    assert len(set(rewards["built in"])) > 1
    assert mine.heard == []


def test_a_plain_learner_is_tuned_and_its_runs_are_kept(tmp_path):
    grid, world, path = {"epsilon": [0.05, 0.9]}, worlds.kaelbling(2), tmp_path / "runs"
    search = partial(experiments.search, Tabular, grid, world, 300, 3, checkpoint=path)
    found, kept = search(), path.read_text().split()
    assert found.best == {"epsilon": 0.05}
    assert (search().reward, path.read_text().split()) == (found.reward, kept)


def test_time_to_solution_gives_accuracy_if_there_is_a_best():
    class WithBest(Tabular):
        best = Tabular.act

    world, solve = worlds.Copy(2), experiments.TimeToSolution(quiet=100)
    without, full = (solve(make(world.actions, 0, 0), world, 0) for make in (Tabular, WithBest))
    assert 0 < without["time"] < 100
    assert full == {**without, "accuracy": 1, "patterns": 4}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda world: rb.simulate(Always, world), "Always is a class"),
        (lambda world: rb.simulate(object(), world), "object has no act"),
        (lambda world: experiments.compare({"": lambda: 3}, {"": world}), "int has no act"),
        (lambda world: experiments.compare({"": Always(threading.Lock())}, {"": world}), "a copy"),
        (lambda world: experiments.search(Always(), {"choice": [0]}, world), "learner's class"),
        (lambda _: rb.check_learner(Tabular), "subclasses of Learner"),
        (lambda _: rb.simulate(Always(), worlds.Function([1], str, lambda *_: None)), "finite"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(rb.InputError, match=message):
        call(worlds.kaelbling(1))


MINE = """
import rulebandit as rb
class Plain:
    def __init__(self, choice="banner"): self.choice = choice
    def act(self, context): return self.choice
    def learn(self, context, action, reward): pass
class Table(Plain):
    policy = {}
class Network(Plain):
    def policy(self, context): pass
class Words(Plain):
    def policy(self): return "always a banner"
class Rules(Plain):
    def policy(self): return rb.worlds.Shop.truth
ready = Plain()
"""


@pytest.fixture
def run(command, tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    return partial(command, "run", "shop", "--steps", "50", "--learner")


@pytest.mark.parametrize("name", ["Plain", "ready", "Table", "Network", "Words"])
def test_the_command_copes_with_a_learner_that_has_no_rules(run, tmp_path, name):
    status, out, _ = run(f"mine.py:{name}", "--json")
    assert (status, json.loads(out)["policy"], json.loads(out)["regret"] > 0) == (0, None, True)
    status, _, err = run(f"mine.py:{name}", "--policy", "p.json")
    assert (status, err.count("\n"), "returns a Policy" in err) == (2, 1, True)
    assert not (tmp_path / "p.json").exists()


def test_the_command_saves_a_plain_learners_rules_and_names_its_wrong_action(run):
    status, out, _ = run("mine.py:Rules", "--policy", "p.json")
    assert (status, "best action in 100%" in out) == (0, True)
    assert len(rb.Policy.load("p.json").rules) == 2
    status, _, err = run("mine.py:Plain(choice=coupons)", "--runs", "2")
    assert (status, err.count("\n"), "did you mean 'coupon'" in err) == (2, 1, True)
