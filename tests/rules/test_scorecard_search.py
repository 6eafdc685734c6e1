"""From expected rewards on simulated sets of candidates to a short scorecard."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit

import rulebandit as rb
from rulebandit.rules.conditions import in_words
from rulebandit.rules.literals import at_least, under
from rulebandit.rules.rule_list.bin_masks import BinMasks
from rulebandit.rules.scorecard_search import distil_scorecard
from rulebandit.rules.scorecard_search.binned_sets import BinnedSets
from rulebandit.rules.scorecard_search.selection import Selection
from rulebandit.tables.candidates import CandidateSets
from rulebandit.tables.frames import as_table
from rulebandit.tables.pairs import PairSchema, Relation


class Sample:
    """Contexts have a cell for each set, and attributes a row of cells."""

    def __init__(self, contexts, attributes, *relations):
        count, size = np.shape(next(iter(attributes.values())))
        table = as_table({name: np.ravel(cells) for name, cells in attributes.items()})
        self.sets = CandidateSets(table, np.arange(count + 1) * size)
        self.contexts = as_table({n: np.ravel(c) for n, c in contexts.items()} or [{}] * count)
        (schema := PairSchema()).pairs(self.contexts, self.sets, lambda fields: None)
        self.schema = PairSchema([*schema.fields, *(Relation.of(*r.split()) for r in relations)])

    def distilled(self, scores, values=None, seeds=(), **options):
        values = expit(scores) if values is None else values
        pairs, flat = self.schema.pairs(self.contexts, self.sets), map(np.ravel, (values, scores))
        return distil_scorecard(self.schema, pairs, self.sets.starts, *flat, seeds, **options)

    def stake(self, scores, values=None):
        return self.distilled(scores, values, max_rules=0).given_up


def points(card):
    return {rule.when: rule.points for rule in card.rules}


def news(seed, luck=0.25, count=2500):
    """Articles come and go, each with luck of its own."""
    rng = np.random.default_rng(seed)
    articles = count // 10 + 60
    item = np.arange(count)[:, None] // 10 + np.argsort(rng.random((count, 60)))[:, :12]
    topics = np.array(list("abcdef"))
    x = {
        "interest": rng.choice(topics, (count, 1)),
        "device": rng.choice(["mobile", "desktop", "tablet"], (count, 1)),
        "age": rng.integers(18, 80, (count, 1)),
    }
    a = {
        "id": np.char.add("a", item.astype(str)),
        "topic": rng.choice(topics, articles)[item],
        "source": rng.choice(list("stuvwxyz"), articles)[item],
        "words": rng.integers(1, 12, articles)[item] * 100,
        "video": (rng.random(articles) < 0.3)[item],
        "advert": (rng.random(articles) < 0.4)[item],
    }
    scores = -3 + rng.normal(0, luck, articles)[item] + 0.7 * (x["age"] > 60) - 0.6 * a["advert"]
    scores += 1.2 * (a["topic"] == x["interest"]) + 0.9 * (x["device"] == "mobile") * (
        a["words"] < 400
    )
    return Sample(x, a, "topic = interest"), scores


EFFECTS = {"topic = interest": 1.2, "device = mobile and words < 400": 0.9, "advert": -0.6}


def test_rules_come_back_with_points_in_proportion():
    sample, scores = news(0, luck=0)
    card = sample.distilled(scores)
    assert points(card) == {when: round(effect / 0.3) for when, effect in EFFECTS.items()}
    assert card.given_up == pytest.approx(0, abs=1e-12)
    assert sample.distilled(scores, 1000 * expit(scores) + 5).rules == card.rules


def test_the_luck_of_ids_that_come_and_go_earns_no_rule():
    cards = [points(sample.distilled(scores)) for sample, scores in map(news, range(10))]
    assert sum(card.keys() == EFFECTS.keys() for card in cards) >= 9
    assert not any("id " in when for card in cards for when in card)


def test_an_id_that_stays_may_earn_a_rule():
    rng = np.random.default_rng(0)
    stable = rng.permuted(np.tile(np.arange(10), (600, 1)), axis=1)[:, :5]
    stream = np.arange(600)[:, None] // 3 + 10 + np.arange(5)
    stream[::2, 0] = 7
    for ids in (stable, stream):
        sample = Sample({}, {"id": ids.astype(str)})
        assert points(sample.distilled(1.0 * (ids == 7))) == {"id = 7": 1}


def test_ties_count_alike_wherever_the_best_stands():
    good = np.tile([True, False, False, False], (200, 1))
    sample, values = Sample({}, {"good": good, "fair": np.roll(good, 1, 1) | good}), 1.0 * good
    assert sample.stake(values, values) == 0.75
    assert points(sample.distilled(values, values)) == {"good": 1}


def test_what_cannot_change_the_choice_is_left_out():
    rng = np.random.default_rng(0)
    x, best = rng.normal(size=(500, 1)), rng.permuted(np.tile(np.arange(6) == 0, (500, 1)), axis=1)
    minor = rng.random(best.shape) < 0.5
    sample = Sample({"x": x}, {"best": best, "minor": minor})
    seeds = [(at_least(sample.schema.slots[name], 1.0),) for name in ("x", "candidate.minor")]
    assert points(sample.distilled(2.0 * (x >= 1) + 1.0 * best + 0.8 * minor, seeds=seeds)) == {
        "best": 1
    }
    assert sample.distilled(x + 0.0 * best) == rb.Scorecard((), 0.0)


@pytest.mark.parametrize(("effect", "when"), [(1, "price <= budget"), (-1, "price > budget")])
@pytest.mark.parametrize("size", [2, 200])
def test_a_comparison_is_worded_so_that_it_adds_points(effect, when, size):
    rng = np.random.default_rng(0)
    budget, price = rng.random((400, 1)), rng.random((400, size))
    sample = Sample({"budget": budget}, {"price": price}, "price <= budget")
    assert points(sample.distilled(1.0 * effect * (price <= budget))) == {when: 1}


def test_blanks_dates_and_shared_names():
    rng = np.random.default_rng(0)
    age = np.where(rng.random((1500, 6)) < 0.2, np.nan, rng.integers(0, 20, (1500, 6)))
    day = np.datetime64("2025-03-01") + rng.integers(-9, 9, (1500, 6))
    sample = Sample({"age": rng.integers(18, 80, 1500)}, {"age": age, "day": day})
    card = sample.distilled(-1.0 * (age >= 10) + 0.5 * (day >= np.datetime64("2025-03-01")))
    assert points(card) == {"day >= 2025-03-01": 1, "candidate.age >= 10": -2}
    assert rb.Scorecard.from_dict(card.to_dict()) == card


def test_tastes_are_found_though_neither_side_shows_them_alone():
    shares = []
    for rng in map(np.random.default_rng, range(3)):
        user, item = rng.normal(size=(3, 1500, 1)), rng.normal(size=(3, 1500, 5))
        sample = Sample(dict(zip("abc", user, strict=True)), dict(zip("xyz", item, strict=True)))
        scores = user[0] * item[1] / 2
        card = sample.distilled(scores, max_rules=6)
        assert card.columns.keys() == {"a", "candidate.y"}
        shares.append(card.given_up / sample.stake(scores))
    assert max(shares) < 0.15


def test_each_segment_gets_about_its_best_price():
    lengths = []  # three rules would do
    for rng in map(np.random.default_rng, range(5)):
        plan, seats = rng.choice(["free", "firm"], (1200, 1)), rng.integers(1, 60, (1200, 1))
        price = np.tile(np.arange(5.0, 105, 5), (1200, 1))
        worth = 25 + 45 * (plan == "firm") * (seats > 15) - 10 * (plan == "free")
        values = 0.6 * expit((worth - price) / 7) * price
        sample = Sample({"plan": plan, "seats": seats}, {"price": price})
        card = sample.distilled(logit(values / 100), values)
        lengths.append(len(card.rules))
        assert card.given_up < 0.02 * sample.stake(logit(values / 100), values)
    assert np.mean(lengths) <= 4.5


def test_two_rules_that_one_can_say_are_merged():
    rng = np.random.default_rng(0)
    kind, size = rng.integers(0, 4, (400, 1)), rng.integers(0, 10, (400, 5))
    sample, values = (
        Sample({"kind": kind}, {"size": size}),
        np.ravel((size < 4) * np.sign(kind - 0.5)),
    )
    pairs, (k, s) = sample.schema.pairs(sample.contexts, sample.sets), (1, 2)
    masks = BinMasks(sample.schema.fields, pairs, np.zeros(len(pairs), int), [], [])
    sets = BinnedSets(
        masks.data(pairs, np.zeros((0, 0))), sample.sets.starts, np.array([True, False])
    )
    selection = Selection(sets, 400.0 * values, sets.fixed)
    terms = [(at_least(k, 1), under(k, 3), under(s, 4)), (at_least(k, 3), at_least(s, 4))]
    card = selection.judged([*map(masks.mask, terms)], np.array([1.0, -1.0]))
    merged = [c.new[0] for c in selection._simplifications(card) if len(c.old) == 2]
    assert [in_words(masks.conditions(mask)) for mask in merged] == [
        "kind >= 1 and candidate.size < 4"
    ]


def test_values_that_the_scores_do_not_show_still_count():
    large = np.random.default_rng(0).random((300, 4)) < 0.3
    card = Sample({}, {"large": large}).distilled(0.0 * large, 1.0 * large)
    assert points(card) == {"large": 1}


def test_a_limit_or_a_price_shortens_it():
    sample, scores = news(0, luck=0)
    cards = [sample.distilled(scores, max_rules=most) for most in range(4)]
    assert [len(card.rules) for card in cards] == [0, 1, 2, 3]
    assert np.all(np.diff([card.given_up for card in cards]) < 0)
    assert list(points(sample.distilled(scores, price=cards[0].given_up / 4))) == [
        "topic = interest"
    ]
    with pytest.raises(rb.InputError, match="max_rules"):
        sample.distilled(scores, max_rules=-1)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(seed=st.integers(0, 2**32), count=st.integers(1, 40), most=st.integers(1, 6))
def test_any_sample_gives_a_valid_scorecard_that_gives_up_what_it_says(seed, count, most):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 6, count)

    def cells(rows):
        choices = {
            "t": ["a", "b", "c", None],
            "n": [0, 1.5, 7, np.inf, None],
            "b": [True, False, None],
        }
        kept = {name: values for name, values in choices.items() if rng.random() < 0.8}
        return as_table(
            [{k: v[rng.integers(len(v))] for k, v in kept.items()} for _ in range(rows)]
        )

    contexts, sets = cells(count), CandidateSets(cells(sizes.sum()), np.cumsum([0, *sizes]))
    (schema := PairSchema()).pairs(contexts, sets, lambda fields: None)
    shared = sorted(schema.context.slots.keys() & schema.candidate.slots.keys())
    related = [Relation.of(name, "<" if name == "n" else "=", name) for name in shared]
    schema, values = PairSchema([*schema.fields, *related]), rng.normal(size=sizes.sum()).round(1)
    pairs = schema.pairs(contexts, sets)
    card = distil_scorecard(schema, pairs, sets.starts, values, values, [], max_rules=most)
    each = zip(
        *(np.split(a, sets.starts[1:-1]) for a in (values, card.points(contexts, sets))),
        strict=True,
    )
    losses, stakes = np.transpose(
        [(v.max() - v[p == p.max()].mean(), v.max() - v.mean()) for v, p in each]
    )
    assert card.given_up == pytest.approx(losses.mean())
    assert card.given_up < stakes.mean() or not card.rules
    assert len(card.rules) <= most
    assert rb.Scorecard.from_dict(card.to_dict()) == card
