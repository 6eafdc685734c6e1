import sys
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import pytest

import rulebandit as rb
from rulebandit import experiments
from rulebandit.worlds import News, Rated, Shop

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # workers cannot import a test's module
pytestmark = pytest.mark.filterwarnings("error:a worker died")


class ByPoints:
    """Sorts what it is given, and takes the first."""

    def __init__(self, topic=1.0):
        self.topic, self.heard = topic, []

    def act(self, context, candidates):
        candidates.sort(key=lambda a: -self.topic * (a["topic"] == context["interest"]))
        return rb.Decision(candidates[0], 1.0)

    def learn(self, context, action, reward):
        self.heard.append((context, action, reward))


class Returning(ByPoints):
    def __init__(self, choose):
        self.act, self.heard = lambda context, candidates: choose(candidates), []


class Listed:
    def act(self, context):
        raise AssertionError("it was run")

    def learn(self, context, action, reward): ...


def test_a_plain_object_is_paid_for_the_candidate_that_it_returns():
    learner = ByPoints()
    run = rb.simulate(learner, News(), 300, seed=3)
    for step, (reader, articles, pay) in zip(range(300), News().rounds(seed=3), strict=False):
        heard, article, reward = learner.heard[step]
        assert heard == reader
        assert pay(articles.index(article))[:2] == (reward, run.regrets[step])


def test_equal_candidates_are_told_apart_and_a_copy_is_accepted():
    twins = Rated({"d": [1, 1], "candidate.x": [5, 5], "r": [0, 1]}, "d", "r", passes=50)
    first, last, copied = (
        rb.simulate(Returning(choose), twins, seed=0).rewards
        for choose in (lambda c: c[0], lambda c: c[1], lambda c: dict(c[0]))
    )
    assert (first + last == 1).all()
    assert (copied == first).all()


@pytest.mark.parametrize("choose", [lambda c: 0, lambda c: c[0]["id"], lambda c: {"id": "other"}])
def test_anything_but_a_candidate_is_refused(choose):
    with pytest.raises(rb.InputError, match="must return one of the candidates"):
        rb.simulate(Returning(choose), News(), 5)


@pytest.mark.parametrize(
    ("make", "world", "message"),
    [
        (Listed, News(), r"Listed has no act\(context, candidates"),
        (rb.IE, News(), "IE.*candidates"),
        (rb.IE(["a", "b"]), News(), "needs one that chooses among candidates"),
        (ByPoints, Shop(), "ByPoints.act needs candidates"),
    ],
)
def test_a_learner_that_does_not_fit_is_refused_before_any_run(make, world, message):
    shares = []
    cases = [experiments.Case({}, ByPoints, News(), 1), experiments.Case({}, make, world, 1)]
    with pytest.raises(rb.InputError, match=message):
        experiments.sweep(cases, progress=shares.append)
    assert shares == []


def test_a_search_is_the_same_in_processes_in_threads_and_from_a_checkpoint(tmp_path):
    def search(**options):
        found = experiments.search(ByPoints, {"topic": [-1, 1]}, News(), 600, runs=2, **options)
        return found.best, found.results.values("regret").tolist()

    first = search(checkpoint=tmp_path / "runs")
    with ThreadPoolExecutor(2) as threads:
        assert search(executor=threads) == first
    assert search(checkpoint=tmp_path / "runs", executor=threads) == first  # which is shut by now
    assert first[0] == {"topic": 1}


def test_rule_bandits_learn_the_news():
    learners = {"learned": rb.RuleBandit, "first": ByPoints(topic=0)}
    with ThreadPoolExecutor(1) as thread:
        results = experiments.compare(learners, {"news": News()}, 4000, runs=3, executor=thread)
    learned, first = (results.where(learner=name).values("regret").mean() for name in learners)
    assert learned < 0.7 * first
    with pytest.raises(rb.InputError, match="needs one that chooses from a list"):
        rb.simulate(rb.RuleBandit(seed=0), Shop())
