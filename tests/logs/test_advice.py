"""What is advised holds no junk, keeps to what was allowed, and has figures that can be true."""

import json

import numpy as np
import polars as pl
import pytest

import rulebandit as rb
from rulebandit.logs import tuning

SEEDS = range(5)


def figures(result):
    values = [result.value, result.trial.value, result.logged_value, *result.estimators.values()]
    values += [a.value for a in result.actions] + [rule.reward for rule in result.trial.rules]
    return np.array(values)


def test_many_thinly_tried_actions_earn_no_junk_rule():
    clean = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        new, age, dose = (
            rng.random(2500) < 0.5,
            rng.integers(18, 70, 2500),
            rng.integers(25, size=2500),
        )
        reward = np.where(new, 0.5, -0.3) * (dose - 12) + rng.normal(0, 3, 2500)
        log = {"new": new, "age": age, "action": dose, "reward": reward}
        policy = rb.learn_from_log(log, "*", randomized=True).policy
        clean += len(policy.rules) == 1 and list(policy.columns) == ["new"]
    assert clean >= 8


def orders(seed, chance, amount, rows=6000):
    """Simulated: `chance` and `amount` of an order, from a row's x and whether it got b."""
    rng = np.random.default_rng(seed)
    x, b = rng.random((4, rows)).round(2), rng.random(rows) < 0.5
    reward = (rng.random(rows) < chance(x[0], b)) * amount(x[0], b) * rng.lognormal(0, 1, rows)
    columns = {f"x{j}": column for j, column in enumerate(x)}
    return columns | {"action": np.where(b, "b", "a"), "reward": reward}


def test_a_few_large_orders_earn_no_rule_or_condition():
    clean = 0
    for seed in range(6):
        log = orders(seed, lambda x, b: 0.1 + b * np.where(x < 0.2, 0.5, -0.07), lambda *_: 1)
        lucky = np.flatnonzero((log["x0"] > 0.4) & (log["x1"] > 0.93) & (log["action"] == "b"))
        log["reward"][lucky[:5]] = 15
        policy = rb.learn_from_log(log, "x*", randomized=True).policy
        clean += list(policy.columns) == ["x0"]
    assert clean >= 5


def test_a_rule_stays_that_wins_by_fewer_and_larger_orders():
    for seed in range(3):
        log = orders(seed, lambda x, b: 0.4 - 0.2 * b, lambda x, b: 1 + 5 * (b & (x < 0.3)))
        policy = rb.learn_from_log(log, "x*", randomized=True).policy
        assert np.mean((policy.apply(log) == "b") == (log["x0"] < 0.3)) > 0.9


def test_small_rules_stay_if_together_they_gain():
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        kind, action = rng.integers(8, size=(2, 1200))
        reward = rng.random(1200) < np.where(kind == action, 0.9, 0.2)
        log = {"kind": kind.astype(str), "action": action, "reward": reward}
        policy = rb.learn_from_log(log, "kind", randomized=True).policy
        assert np.mean(policy.apply(log) == kind) > 0.85


@pytest.mark.parametrize("estimator", ["dr", "ips", "snips"])
def test_the_rules_gains_add_up_to_the_lift(shop, estimator):
    for seed in SEEDS:
        result = shop.learn(shop.log(1500, seed), estimator=estimator)
        gains = [rule.traffic * rule.gain.mean for rule in result.trial.rules if rule.gain]
        assert sum(gains) == pytest.approx(result.lift.mean)
        assert result.lift.mean > 0


@pytest.mark.parametrize("estimator", ["dr", "ips"])
def test_no_estimate_leaves_the_range_of_the_rewards(shop, estimator):
    for seed in SEEDS:
        log = shop.log(600, seed, means=lambda people: np.eye(3)[shop.means(people).argmax(1)])
        values = figures(shop.learn(log, estimator=estimator))
        assert values.min() >= 0
        assert values.max() == 1


@pytest.mark.parametrize(
    ("estimator", "means"),
    [("ips", [0, 0.05, 0.05]), ("dr", [0, 0.05, 0.05]), ("dr", [0, 0, 0]), ("snips", [1, 1, 0.9])],
)
def test_an_action_that_never_varies_gets_the_exact_binomial_interval(shop, estimator, means):
    log = shop.log(500, means=lambda people: means)
    columns = {"action": "offer", "reward": "bought", "randomized": True, "estimator": estimator}
    result = rb.evaluate(rb.Policy([], "banner"), log, **columns)
    exact = 1 - 0.025 ** (1 / len(log.filter(offer="banner")))
    assert result.value.high - result.value.low == pytest.approx(exact, rel=0.15)
    assert np.ptp([*figures(result), result.lift, result.lift_over_logged], axis=1).min() > 0


def bar(seed, allowed, rows=3000, written=json.dumps):
    """Simulated: beer sells best, wherever `allowed` lets it be offered."""
    rng = np.random.default_rng(seed)
    people = pl.DataFrame(
        {"age": rng.uniform(10, 50, rows).round(2), "town": rng.choice(list("abcde"), rows)}
    )
    flags, drinks = allowed(people, rng), np.array(["beer", "cola", "water"])
    chosen = (flags * rng.random((rows, 3))).argmax(1)
    log = people.with_columns(
        action=drinks[chosen],
        p=1 / flags.sum(1),
        reward=rng.random(rows) < np.array([0.6, 0.3, 0.1])[chosen],
        allowed=pl.Series([written(drinks[row].tolist()) for row in flags]),
    )
    return log, lambda policy: flags[np.arange(rows), drinks.searchsorted(policy.apply(log))].all()


def beer_where(flags):
    return np.c_[flags, np.ones((len(flags), 2), bool)]


def adults(people, rng):
    return beer_where((people["age"] >= 18) & (people["town"] != "c"))


@pytest.mark.parametrize("written", [json.dumps, str, ", ".join])
@pytest.mark.parametrize("sample_rows", [400_000, 1500])
def test_rules_give_an_action_where_it_was_allowed_and_nowhere_else(
    monkeypatch, written, sample_rows
):
    monkeypatch.setattr(tuning, "SAMPLE_ROWS", sample_rows)
    for seed in range(3):
        log, complies = bar(seed, adults, written=written)
        result = rb.learn_from_log(log, "age,town", propensity="p")
        assert complies(result.policy)
        assert (result.personalise, result.best_fixed_action) == (True, "cola")
        assert np.mean(result.policy.apply(log) == "beer") > 0.9 * 0.8 * 0.8
        assert result.lift.low < 0.3 * 0.8 * 0.8 < result.lift.high


@pytest.mark.parametrize("estimator", ["dr", "ips"])
@pytest.mark.parametrize(("stock", "value"), [([0.7, 1, 1], 0.51), ([0.9, 0.9, 1], 0.568)])
def test_stock_outs_leave_the_best_action_as_the_first_choice(stock, value, estimator):
    covered = 0
    for seed in SEEDS:
        log, _ = bar(seed, lambda people, rng: rng.random((len(people), 3)) < stock)
        result = rb.learn_from_log(log, "age,town", propensity="p", estimator=estimator)
        assert (result.policy.default, len(result.policy.rules)) == ("beer", 0)
        assert "beer, wherever it is allowed" in result.verdict[0]
        out = log["allowed"].str.contains("beer").not_().sum()
        assert f"On {out} of 3,000 rows the advised action was not allowed" in str(result)
        assert result.value.high - result.value.low < 0.11
        covered += result.value.low < value < result.value.high
    assert covered >= 4


@pytest.mark.parametrize("rows", [3000, 30_000])
def test_a_ban_holds_beside_stock_outs(monkeypatch, rows):
    monkeypatch.setattr(tuning, "SAMPLE_ROWS", 3000)

    def in_stock(people, rng):
        return adults(people, rng) & (rng.random((rows, 3)) < [0.8, 1, 1])

    for seed in range(3):
        log, _ = bar(seed, in_stock, rows)
        result = rb.learn_from_log(log, "age,town", propensity="p")
        beer = result.policy.apply(log) == "beer"
        legal = adults(log, None)[:, 0]
        assert not beer[~legal].any()
        assert beer[legal].mean() > 0.95
        assert result.lift.low < 0.3 * 0.8**3 < result.lift.high


def test_a_ban_too_rare_for_the_learners_sample_is_kept(monkeypatch):
    monkeypatch.setattr(tuning, "SAMPLE_ROWS", 1500)
    for seed in range(3):
        log, complies = bar(seed, lambda people, rng: beer_where(people["age"] >= 10.03), 30_000)
        result = rb.learn_from_log(log, "age,town", propensity="p")
        assert complies(result.policy)
        assert np.mean(result.policy.apply(log) == "beer") > 0.95


def test_with_no_action_allowed_everywhere_the_advice_is_rules_or_a_refusal():
    def by_age(people, rng):
        return np.c_[people["age"] >= 18, people["age"] < 40, people["age"] < 30]

    for seed in SEEDS:
        log, complies = bar(seed, by_age)
        result = rb.learn_from_log(log, "age,town", propensity="p")
        assert complies(result.policy)
        assert result.verdict[0].startswith("No common action, so no lift is claimed")
    with pytest.raises(rb.InputError, match="no rules on this context keep to column 'allowed'"):
        rb.learn_from_log(log, "town", propensity="p")
