from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rulebandit as rb
from rulebandit.worlds import CANDIDATES, CandidateDeal, Function, News, Rated, Switching, catalog


def long_table(decisions=200, size=4, seed=0):
    """A candidate's `size` raises its reward, with noise. The best is listed first."""
    random, rows = np.random.default_rng(seed), []
    for decision in range(decisions):
        sizes = random.random(size)
        gains = sizes + random.normal(0, 0.5, size)
        rows += [
            {
                "case": decision,
                "item": f"i{k}",
                "day": decision % 7,
                "size": sizes[k],
                "gain": gains[k],
            }
            for k in np.argsort(-gains)
        ]
    return rows


def test_the_truth_of_news_is_what_sets_its_clicks():
    deal = catalog.named("news").sample(3000, seed=0)
    evening = (deal.contexts["hour"].codes > 18)[deal.candidates.owners]
    points = News.truth.points(deal.contexts, deal.candidates)
    quality = np.log(deal.means / (1 - deal.means)) + 3.3 - 0.3 * evening - points / 10
    articles = deal.candidates.table["id"].codes.astype(int)
    own = np.bincount(articles, quality) / np.bincount(articles)
    assert quality == pytest.approx(own[articles], abs=1e-9)
    assert own.std() == pytest.approx(0.25, abs=0.05)
    assert deal.rewards.mean() == pytest.approx(deal.means.mean(), abs=0.005)


def test_articles_age_and_keep_their_attributes_from_deal_to_deal():
    seen = {}
    for step, (_, articles, _) in enumerate(islice(News().rounds(seed=0), 3500)):
        for article in articles:
            born = step // 50 - round(article.pop("hours") / 0.8)
            assert seen.setdefault(article["id"], (born, article)) == (born, article)
    assert len(seen) == 60 + 3499 // 50


@settings(deadline=None, max_examples=30)
@given(st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=4), max_size=6), st.randoms())
def test_a_long_table_shows_each_decision_once_and_pays_each_row_its_own(sets, random):
    sets = [[0, 1], *sets]
    rows = [
        {"d": d, "who": d, "candidate.k": k, "r": r}
        for d, rewards in enumerate(sets)
        for k, r in enumerate(rewards)
    ]
    random.shuffle(rows)
    shown = []
    for context, candidates, pay in Rated(rows, "d", "r").rounds(seed=1):
        shown.append(context["who"])
        rewards = sets[context["who"]]
        paid = {c["k"]: pay(position)[:2] for position, c in enumerate(candidates)}
        assert paid == {k: (r, max(rewards) - r) for k, r in enumerate(rewards)}
    assert sorted(shown) == list(range(len(sets)))


def test_the_order_of_a_long_table_tells_a_learner_nothing():
    rounds = list(Rated(long_table(), "case", "gain", "item", passes=2).rounds(seed=0))
    assert len(rounds) == 400
    assert np.mean([r.pay(0).regret == 0 for r in rounds]) == pytest.approx(0.25, abs=0.08)
    assert [r.context["day"] for r in rounds[:7]] != list(range(7))
    assert set(rounds[0].candidates[0]) == {"id", "size"}


def test_rows_with_no_reward_are_left_out():
    world = Rated({"d": [1, 1, 1, 2], "x": [5, 6, 7, 8], "r": [0, None, 1, None]}, "d", "r")
    ((_, candidates, _),) = world.rounds()
    assert (world.unrated, sorted(c["x"] for c in candidates)) == (2, [5, 7])


@pytest.mark.parametrize("seed", range(3))
def test_only_attributes_that_follow_from_the_reward_are_giveaways(seed):
    rows = long_table(seed=seed)
    for i, row in enumerate(rows):
        row |= {"delay": np.exp(-row["gain"]), "status": "ok" if row["gain"] > 0.5 else "failed"}
        row |= {"title": f"title {i}", "shelf": f"shelf {i % 3}"}
    assert Rated(rows, "case", "gain", "item").giveaways() == ["delay", "status"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"r": ["yes", "b", "no", "b"]}, "row 2, column 'r': expected a number"),
        ({"r": [0, 1, np.inf, 0]}, "finite numbers"),
        ({"r": [1, None, None, 0]}, "rulebandit learn"),
        ({"r": [1, 1, 0, 0]}, "rulebandit learn"),
        ({"a": ["x", "y", "x", "x"]}, "'x' is given to 2 candidates of decision 8"),
        ({"d": [7, 7, None, 8]}, "row 3 has no 'd'"),
        ({"d": [2**60, 2**60, 2**60 + 1, 2**60 + 1]}, "as text"),
    ],
)
def test_a_bad_long_table_is_refused(change, message):
    table = {"d": [7, 7, 8, 8], "a": ["x", "y", "x", "y"], "r": [0, 1, 1, 0]}
    with pytest.raises(rb.InputError, match=message):
        Rated(table | change, "d", "r", "a")


def test_a_deal_weighs_each_set_alike_and_checks_its_shapes():
    contexts, offered, means = {"x": [1, 2]}, {"id": [1, 2, 3, 1]}, [0.0, 0.3, 0.6, 1.0]
    deal = CandidateDeal.of(contexts, offered, [3, 1], means, means)
    assert deal.at_random == pytest.approx(0.65)
    assert deal.share_best(np.array([1, 0])) == 0.5
    assert deal.take([1, 0]).regrets == pytest.approx([0, 0.6, 0.3, 0])
    for sizes, message in [
        (3, "add up to 6"),
        ([4], "each of 2"),
        ([4, 0], "id '1'"),
        (2.0, "whole"),
    ]:
        with pytest.raises(rb.InputError, match=message):
            CandidateDeal.of(contexts, offered, sizes, means, means)
    with pytest.raises(rb.InputError, match="position"):
        next(deal.rounds(CANDIDATES)).pay(3)


@pytest.mark.parametrize("form", [list, lambda rows: {"price": [row["price"] for row in rows]}])
def test_functions_may_draw_candidates(form):
    world = Function(
        lambda context, random: form([{"price": p} for p in range(context["most"] + 1)]),
        lambda random: {"most": int(random.integers(2, 6))},
        lambda context, offer, random: offer["price"],
        lambda context, offer, offers: offers[-1]["price"] - offer["price"],
    )
    assert world.actions is CANDIDATES
    for context, _, pay in islice(world.rounds(seed=0), 10):
        assert pay(1)[:2] == (1, context["most"] - 1)


def test_worlds_with_candidates_switch_only_to_another():
    first, second = (Rated(long_table(20, size), "case", "gain") for size in (2, 3))
    sizes = [len(r.candidates) for r in Switching(first, 5, second).rounds(seed=0)]
    assert sizes == [2] * 5 + [3] * 20
    with pytest.raises(rb.InputError, match="only listed actions"):
        Switching(first, 5)
