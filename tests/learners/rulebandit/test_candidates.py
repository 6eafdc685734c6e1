"""RuleBandit among candidates: what it learns, what it refuses, and what it keeps."""

import pickle
from collections import deque
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit

import rulebandit as rb
from rulebandit.core import archive
from rulebandit.learners.rulebandit import config, engine, pair_refit
from rulebandit.learners.rulebandit.model.effects import new_effects
from rulebandit.tables import schema

NEWS = rb.worlds.News()
READER = {"interest": "food", "device": "mobile", "age": 50}
ARTICLES = [
    {"id": "a17", "topic": "tech", "words": 600, "video": False, "hours": 20.0},
    {"id": "a18", "topic": "food", "words": 600, "video": False, "hours": 20.0},
]


def played(draw, steps, seed, agent=None, **settings):
    """An agent and each step's regret. `draw(random, step)` gives a context, its candidates, their
    chances of success and, if it is not 1, what each success pays."""
    agent, random = agent or rb.RuleBandit(seed=seed, **settings), np.random.default_rng([2, seed])
    regrets = []
    for step in range(steps):
        context, offered, chances, *pay = draw(random, step)
        pay = np.broadcast_to(pay[0] if pay else 1.0, len(offered))
        choice, means = agent.act(context, candidates=offered), np.multiply(chances, pay)
        k = choice.position
        agent.learn(context, choice.action, pay[k] * (random.random() < chances[k]))
        regrets.append(means.max() - means[k])
    return agent, np.array(regrets)


def relating(cells, holds):
    def draw(random, step):
        wanted, *own = cells(random, 7)
        offered = [{"has": cell, "noise": random.random()} for cell in own]
        return {"wants": wanted}, offered, [0.1 + 0.5 * holds(cell, wanted) for cell in own]

    return draw


def days(random, size):
    return [date(2024, 1, 1) + timedelta(int(n)) for n in random.integers(0, 300, size)]


RELATIONS = {
    "has = wants": relating(lambda r, n: r.choice(list("abcdefghijkl"), n).tolist(), str.__eq__),
    "has = wants ": relating(lambda r, n: r.integers(0, 12, n).tolist(), int.__eq__),
    "has <= wants": relating(lambda r, n: r.integers(0, 8, n).tolist(), int.__le__),
    "has >= wants": relating(lambda r, n: r.integers(0, 8, n).tolist(), int.__ge__),
    "has > wants": relating(days, date.__gt__),
}


@pytest.mark.parametrize("rule", RELATIONS)
def test_it_finds_a_relation_with_no_hint(rule, passes):
    def trial(seed):
        agent, regrets = played(RELATIONS[rule], 1500, seed)
        found = agent.policy().rules[0].when
        exact = found == rule.strip() or (rule, found) == ("has > wants", "has >= wants")
        return exact and regrets[-500:].mean() < 0.015

    assert passes(trial) >= 4


def test_its_scorecard_on_the_news_has_the_true_rules_columns(passes):
    def columns(card):
        return {frozenset(c.column for c in rule.conditions) for rule in card.rules}

    def trial(seed):
        rb.simulate(agent := rb.RuleBandit(seed=seed), NEWS, seed=seed)
        return columns(NEWS.truth) <= columns(card := agent.policy()) and len(card.rules) <= 6

    assert passes(trial, 3) >= 2


TASTES = np.random.default_rng(0).normal(0, 0.4, (4, 4))
QUALITIES = np.random.default_rng(0).permutation(np.linspace(0.1, 0.6, 30))
PRICES = np.arange(5.0, 105, 5)


def tastes(random, step):
    user, items = random.normal(size=4), random.normal(size=(10, 4))
    offered = [dict(zip("abcd", item, strict=True)) for item in items.tolist()]
    return dict(zip("wxyz", user.tolist(), strict=True)), offered, expit(items @ TASTES @ user - 1)


def nameless_quality(random, step):
    shown = random.choice(30, 8, replace=False)
    return {}, [{"id": f"i{i}"} for i in shown], QUALITIES[shown]


def pricing(random, step):
    firm = bool(random.integers(2))
    chances = expit((35 + 30 * firm - PRICES) / 8)
    return {"firm": firm}, [{"price": price} for price in PRICES.tolist()], chances, PRICES


def dosing(random, step):
    chances = 0.7 * np.exp(-(((PRICES - 60) / 25) ** 2))
    return {}, [{"dose": dose} for dose in PRICES.tolist()], chances


@pytest.mark.parametrize(
    ("draw", "most"), [(tastes, 0.01), (nameless_quality, 0.03), (pricing, 1.0), (dosing, 0.03)]
)
def test_it_learns_what_no_short_rule_says(draw, most, passes):
    assert passes(lambda seed: played(draw, 3000, seed)[1][-1000:].mean() < most) >= 4


def never_related(patch):
    patch.setattr(engine, "with_relations", lambda fit, schema: (fit, schema))


def no_effects(patch):
    patch.setattr(pair_refit, "fit_effects", lambda *given: new_effects(0, 1e-12))


def no_crosses(patch):
    patch.setattr(config, "MAX_INPUTS", 1)


def passing_quality(random, step):
    shown = step // 20 + random.choice(10, 5, replace=False)
    return {}, [{"id": int(i)} for i in shown], 0.1 + 0.7 * (QUALITIES[shown % 30] > 0.45)


@pytest.mark.parametrize(
    ("draw", "removal"),
    [
        (RELATIONS["has = wants"], never_related),
        (passing_quality, no_effects),
        (tastes, no_crosses),
    ],
)
def test_it_does_far_worse_without_each_part(draw, removal, monkeypatch):
    def regret():
        return np.median([played(draw, 2000, seed)[1].sum() for seed in range(3)])

    whole = regret()
    removal(monkeypatch)
    assert regret() > 1.5 * whole


def test_a_reward_in_proportion_to_a_price_is_expected_explained_and_kept_whole(tmp_path):
    agent, _ = played(pricing, 3000, 0)
    offered = [{"price": 50.0}, {"price": None}, {"price": 0}]
    expected = agent.expected({"firm": True}, candidates=offered)
    assert expected[0] == pytest.approx(50 * expit(15 / 8), rel=0.1)
    assert np.isfinite(expected[1])
    assert expected[2] < 1
    assert agent.explain({"firm": True}, candidates=offered)[0].reward == pytest.approx(expected[0])
    stored = agent._to_stored()
    assert stored["model"]["link"]["per"] == "candidate.price"
    assert set(stored["evidence"]["rows"]["rewards"]) <= {0, *PRICES}


@pytest.mark.parametrize("crowd", [10, 5000])
def test_new_candidates_are_tried_but_do_not_flood_the_traffic(crowd, passes):
    offered = [{"id": f"i{QUALITIES.argmax()}"}] + [{"id": f"new{i}"} for i in range(crowd)]

    def trial(seed):
        agent, _ = played(nameless_quality, 3000, seed)
        share = np.mean(agent.act_many([{}] * 400, candidates=offered).positions > 0)
        return 0 < share < 0.35

    assert passes(trial) >= 4


def test_it_does_not_lock_on_to_the_wrong_one_of_a_fixed_set(passes):
    offered = [{"id": k, "size": size, "red": k % 2 == 0} for k, size in enumerate([3, 1, 4, 2])]

    def draw(random, step):
        kind = int(random.integers(4))
        return {"kind": "abcd"[kind]}, offered, 0.05 + 0.1 * (np.arange(4) == kind)

    assert passes(lambda seed: played(draw, 15_000, seed)[1][-2000:].mean() < 0.012) >= 4


def test_the_scorecard_sees_the_best_of_a_large_set_wherever_it_stands():
    offered = [{"size": k % 10, "star": k == 8} for k in range(1000)]
    agent, random = rb.RuleBandit(seed=0), np.random.default_rng(0)
    taken = [offered[k] for k in random.integers(0, 20, 1500)]
    agent.learn_many([{}] * 1500, taken, [random.random() < 0.1 + 0.7 * c["star"] for c in taken])
    agent.act_many([{}] * 5, candidates=offered)
    assert agent.policy().best({}, candidates=offered)["star"]


def test_before_any_reward_every_candidate_is_as_likely():
    choice = rb.RuleBandit(seed=0).act({}, candidates=[{"id": i} for i in range(10_000)])
    assert choice.probability == pytest.approx(1e-4)
    assert choice.action == {"id": choice.position}
    assert tuple(choice) == (choice.action, choice.probability)
    assert pickle.loads(pickle.dumps(choice)).position == choice.position


def test_it_follows_a_change_in_what_pays(passes):
    def draw(random, step):
        hot = random.random(6) < 0.5
        offered = [{"id": step // 40 + k, "hot": bool(h)} for k, h in enumerate(hot)]
        return {"hour": step % 24}, offered, np.where(hot == (step < 4000), 0.5, 0.2)

    assert passes(lambda seed: played(draw, 5500, seed)[1][-700:].mean() < 0.03) >= 4


def test_late_batched_and_shuffled_feedback_teaches_the_same_rule(passes):
    def trial(seed):
        agent, random = rb.RuleBandit(seed=seed), np.random.default_rng(seed)
        waiting = []
        for step in range(2000):
            context, offered, chances = RELATIONS["has <= wants"](random, step)
            choice = agent.act(context, candidates=offered)
            waiting.append((context, choice.action, random.random() < chances[choice.position]))
            if len(waiting) == 500:
                random.shuffle(waiting)
                agent.learn_many(*map(list, zip(*waiting[:300], strict=True)))
                del waiting[:300]
        return agent.policy().rules[0].when == "has <= wants"

    assert passes(trial) >= 4


def test_what_it_keeps_stops_growing_though_ids_never_repeat(monkeypatch):
    monkeypatch.setattr(schema, "FREE_LEVELS", 200)
    monkeypatch.setattr(config, "SAMPLED_PAIRS", 2000)
    agent, random, sizes = rb.RuleBandit(seed=0, window=500), np.random.default_rng(0), []
    for _ in range(40):
        sets = [
            [{"id": i, "size": i % 7} for i in s] for s in random.integers(2**60, size=(400, 4))
        ]
        chosen = agent.act_many([{}] * 400, candidates=sets).actions
        agent.learn_many([{}] * 400, chosen, [each["size"] > 3 for each in chosen])
        sizes.append(len(pickle.dumps(agent)))
    assert max(sizes[25:]) < 1.15 * max(sizes[5:20])
    assert agent.best({}, candidates=[{"id": "a", "size": 1}, {"id": "b", "size": 5}])["id"] == "b"


@pytest.fixture(scope="module")
def reader_of_news():
    rb.simulate(agent := rb.RuleBandit(seed=0), NEWS, 5000, seed=0)
    return pickle.dumps(agent)


@pytest.fixture
def agent(reader_of_news):
    return pickle.loads(reader_of_news)


@pytest.mark.parametrize("form", [list, deque, pd.DataFrame, pl.DataFrame])
def test_every_call_agrees_on_the_better_candidate(agent, form):
    offered = form(ARTICLES)
    assert agent.best(READER, candidates=offered) == ARTICLES[1]
    assert agent.best_many([READER] * 2, candidates=offered).tolist() == [ARTICLES[1]] * 2
    expected, why = agent.expected(READER, candidates=offered), agent.explain(READER, offered)
    assert agent.expected([READER] * 3, candidates=offered).tolist() == [expected.tolist()] * 3
    assert [*why] == ["a18", "a17"]
    assert why["a18"].reward == pytest.approx(expected[1])
    cause, effect = next(iter(why["a18"].terms.items()))
    assert "interest" in cause
    assert effect > 0


@pytest.mark.parametrize("form", [list, pl.DataFrame])
def test_each_row_may_have_a_set_of_its_own(agent, form):
    sets = [form(ARTICLES), form(ARTICLES[:1])]
    assert agent.best_many([READER] * 2, candidates=sets).tolist() == ARTICLES[::-1]
    assert agent.policy().apply([READER] * 2, candidates=sets).tolist() == ARTICLES[::-1]
    assert agent.expected([READER] * 2, candidates=sets).shape == (3,)


NEW = {"unseen": "column"}
MISTAKES = {
    "no candidates": lambda a: a.act(NEW, candidates=[]),
    "no candidates; offer": lambda a: a.act(NEW, candidates=pl.DataFrame({"id": []})),
    "10,001 candidates": lambda a: a.act(NEW, candidates=[{}] * 10_001),
    "id '7' is given to 2": lambda a: a.act(NEW, candidates=[{"id": 7, **NEW}, {"id": "7"}]),
    "'words' changed type": lambda a: a.act(NEW, candidates=[{"words": "many", **NEW}]),
    "'words' changed type from": lambda a: a.learn(NEW, {"words": "many"}, 1),
    "'age' changed type": lambda a: a.act({"age": "old"}, candidates=[NEW]),
    "'size' changes from": lambda a: a.act(NEW, candidates=[{"size": 1}, {"size": "s"}]),
    "'q' changed type": lambda a: a.learn(NEW, {"q": 5}, 1, candidates=[{"q": "s"}]),
    "not a dict of dicts": lambda a: a.act(NEW, candidates={"a": {"p": 1}, "b": {"p": 2}}),
    "a candidate is a dict": lambda a: a.learn(NEW, "a17", 1),
    "not a single dict": lambda a: a.act(NEW, candidates=ARTICLES[0]),
    "give it candidates": lambda a: a.act(NEW),
    "allowed= is for listed": lambda a: a.act(NEW, ["a17"], candidates=ARTICLES),
    "kept for attributes": lambda a: a.act({"candidate.x": 1}, candidates=[NEW]),
    "finite number": lambda a: a.learn(NEW, NEW, np.nan),
    "1 rows and 2 sets": lambda a: a.learn_many([NEW], [NEW], [1], candidates=[[NEW], [NEW]]),
    "1 rows, 2 actions": lambda a: a.learn_many([NEW], ARTICLES, [1]),
    "cannot be added": lambda a: a.add_action("a19"),
    "takes no candidates": lambda a: rb.RuleBandit(["a"]).act(NEW, candidates=ARTICLES),
    "needs a list of actions": lambda a: rb.IE(None),
    "costs are for listed": lambda a: rb.RuleBandit(costs={"a17": 1}),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_gets_one_line_and_changes_nothing(agent, message):
    before = agent._to_stored()
    with pytest.raises(rb.InputError, match=message) as refusal:
        MISTAKES[message](agent)
    assert "\n" not in str(refusal.value)
    np.testing.assert_equal(agent._to_stored(), before)


@pytest.mark.parametrize("draw", [RELATIONS["has = wants"], tastes, nameless_quality, pricing])
def test_it_resumes_exactly_and_is_refitted_without_its_checkpoint(draw, tmp_path):
    def regrets(seed):
        agent, first = played(draw, 1500, seed)
        agent.save(path := tmp_path / "a.npz")
        stored, resumed = agent._to_stored(), rb.load(path)
        archive.write(path, {"evidence": stored["evidence"], "model": stored["model"]})
        refitted = rb.load(path)
        np.testing.assert_equal(refitted._to_stored()["evidence"], stored["evidence"])
        ahead, again, anew = (played(draw, 500, 9, each)[1] for each in (agent, resumed, refitted))
        assert again.tolist() == ahead.tolist()
        return anew.sum(), first[:500].sum()

    after_refit, from_nothing = np.mean([regrets(seed) for seed in range(3)], 0)
    assert after_refit < 0.6 * from_nothing


def test_forgetting_a_column_takes_its_relations_and_forgetting_ids_their_keys(agent):
    agent.forget(columns=["interest", "candidate.id"], before=1000)
    evidence = agent._to_stored()["evidence"]
    assert not [c for c in evidence["columns"] if "interest" in c["name"] or ".id" in c["name"]]
    for part in (evidence["rows"], evidence["offers"]):
        assert np.isnan(part["contexts"][:, 0]).all()
        assert part["steps"].min() >= 1000
    assert agent.act(READER, candidates=ARTICLES).probability > 0


def test_a_studied_log_gives_a_scorecard_even_without_its_sets(passes):
    def trial(seed):
        random = np.random.default_rng(seed)
        rounds = [RELATIONS["has <= wants"](random, step) for step in range(1000)]
        rows = [(context, offered[0], random.random() < p[0]) for context, offered, p in rounds]
        (agent := rb.RuleBandit(seed=seed)).study(*map(list, zip(*rows, strict=True)))
        return [rule.when for rule in agent.policy().rules] == ["has <= wants"]

    assert passes(trial, 8) >= 5
    assert not rb.RuleBandit().policy().rules
