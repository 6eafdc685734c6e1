"""Logs in which the split between the actions, or their effect, changed as they went."""

import numpy as np
import polars as pl
import pytest

import rulebandit as rb
from rulebandit.logs import tuning
from rulebandit.logs.estimation.periods import find_periods
from rulebandit.logs.reading.log import Log
from rulebandit.logs.reading.opening import opened
from rulebandit.logs.reading.roles import Roles
from rulebandit.logs.reading.time import time_columns
from rulebandit.tables.frames import as_table

SEEDS = range(5)


def campaign(seed, split, means, rows=6000):
    """Simulated: 20 days from 1 May, with the chance of "new" and each action's mean by day."""
    rng = np.random.default_rng(seed)
    day, age = np.sort(rng.integers(20, size=rows)), rng.integers(18, 70, rows)
    new = rng.random(rows) < split(day)
    return pl.DataFrame(
        {
            "date": np.datetime64("2024-05-01") + day,
            "age": age,
            "action": np.where(new, "new", "old"),
            "reward": 1 * (rng.random(rows) < means(day, age, new)),
        }
    )


def ramp(seed, early=0.1):
    """Sales rise just as the worse action gets more traffic, so that it looks the better one."""
    return campaign(
        seed,
        lambda day: np.where(day < 8, early, 0.6),
        lambda day, age, new: np.where(day < 8, 0.15, 0.5) - 0.08 * new,
    )


def periods(log, group=None):
    with opened(log, Roles(["age"], "action", "reward", group=group)) as found:
        return find_periods(Log(*found))


@pytest.mark.parametrize("early", [0.1, 0.0])
def test_a_split_that_changed_with_the_date_names_the_true_winner(early):
    covered = 0
    for seed in SEEDS:
        log = ramp(seed, early).sample(fraction=1, shuffle=True, seed=seed)
        result = rb.learn_from_log(log, "age,date", randomized=True)
        assert (result.policy.rules, result.policy.default) == ([], "old")
        assert "split between the actions changed with date" in str(result)
        assert result.health.timing.rows_left_out == (log["date"].dt.day() <= 8).sum() * (not early)
        covered += result.value.low < (0.36 if early else 0.5) < result.value.high
    assert covered >= 4


def test_a_change_that_no_context_column_shows_is_noticed_and_the_advice_works():
    for seed in SEEDS:
        log = ramp(seed)
        with pytest.raises(rb.InputError, match=r"Was 'date' known before.*add it to --context"):
            rb.learn_from_log(log.sample(fraction=1, shuffle=True, seed=0), "age", randomized=True)
        with pytest.raises(rb.InputError, match=r"down the file.*leave out --randomized"):
            rb.learn_from_log(log.drop("date"), "age", randomized=True)
        assert rb.learn_from_log(log.drop("date"), "age").best_fixed_action == "old"


def test_a_change_of_split_that_moves_no_figure_is_allowed_for_without_asking():
    log = campaign(
        0, lambda day: np.where(day < 8, 0.4, 0.6), lambda day, age, new: 0.2 + 0.2 * new
    )
    result = rb.learn_from_log(log.drop("date"), "age", randomized=True)
    assert result.best_fixed_action == "new"
    assert "split between the actions changed down the file" in result.verdict[1]


def test_before_and_after_is_no_test():
    with pytest.raises(rb.InputError, match="in no period did every action have a chance"):
        rb.learn_from_log(campaign(0, lambda day: day > 9, lambda *_: 0.3), "age", randomized=True)


@pytest.mark.parametrize("order", [["date"], ["date", "action"]])
def test_periods_and_their_shares_match_those_by_hand(order):
    shares = np.repeat([0.5, 0.2, 0.5, 0.9], [6, 3, 6, 5])
    for seed in SEEDS:
        log = campaign(seed, lambda day: shares[day], lambda *_: 0.3).sort(order)
        stretch = pl.Series(np.searchsorted([6, 9, 15], log["date"].dt.day()))
        by_hand = log.group_by(stretch, maintain_order=True).agg(pl.col("action").eq("new").mean())
        assert periods(log).shares[:, 0] == pytest.approx(by_hand["action"].to_numpy())
        assert periods(log.drop("date")).shares[:, 0] == pytest.approx(
            [0.5, 0.2, 0.5, 0.9], abs=0.06
        )


@pytest.mark.parametrize(
    "order",
    [
        ["date"],
        ["action"],
        ["reward"],
        ["date", "action"],
        ["date", "reward"],
        ["reward", "action"],
    ],
)
def test_a_steady_split_raises_no_alarm_however_the_file_is_sorted(order):
    for seed in range(20):
        log = campaign(seed, lambda day: 0.3, lambda day, age, new: 0.1 + 0.5 * new + day / 100)
        assert periods(log.sort(order, maintain_order=True).drop("date")) is None


def test_the_rows_of_a_group_count_once_against_a_steady_split():
    for seed in range(20):
        log = campaign(seed, lambda day: 0.5, lambda *_: 0.3, rows=400).with_row_index("person")
        assert periods(pl.concat([log] * 15).sort("person"), "person") is None


def test_a_column_of_times_that_cannot_be_read_is_left_alone():
    log = campaign(0, lambda day: 0.5, lambda *_: 0.3, rows=300).with_columns(date=pl.lit([1]))
    assert rb.learn_from_log(log, "age", randomized=True).health.rows == 300


@pytest.mark.parametrize("sample_rows", [400_000, 5000])
def test_an_effect_that_changed_is_said_to_and_the_advice_is_for_now(monkeypatch, sample_rows):
    monkeypatch.setattr(tuning, "SAMPLE_ROWS", sample_rows)
    for seed in range(3):
        log = campaign(
            seed,
            lambda day: 0.5,
            lambda day, age, new: 0.3 + new * np.where(day < 13, 0.2, -0.15),
            rows=10_000,
        )
        result = rb.learn_from_log(log, "*", randomized=True)
        assert (result.personalise, result.policy.rules, result.policy.default) == (
            False,
            [],
            "old",
        )
        assert "The effect changed over time, at date = 2024-05-14" in result.verdict[1]
        assert result.health.rows == (log["date"].dt.day() >= 14).sum()
        assert result.agent.best({"age": 30}) == "old"


def test_rules_that_changed_are_those_of_now():
    for seed in SEEDS:
        log = campaign(
            seed,
            lambda day: 0.5,
            lambda day, age, new: 0.2 + 0.3 * (new == ((age < 44) == (day < 12))),
        )
        policy = rb.learn_from_log(log, "*", randomized=True).policy
        assert policy.apply({"age": [25, 60]}).tolist() == ["old", "new"]


def test_a_level_that_changed_costs_no_rows():
    for seed in range(10):
        log = campaign(seed, lambda day: 0.5, lambda day, age, new: 0.1 + day / 40, rows=2000)
        assert rb.learn_from_log(log, "*", randomized=True).health.rows == 2000


def test_a_date_in_a_customers_life_may_earn_a_rule():
    log = campaign(0, lambda day: 0.5, lambda day, age, new: 0.2 + 0.3 * (new == (day < 10)))
    result = rb.learn_from_log(log.rename({"date": "joined"}), "*", randomized=True)
    assert list(result.policy.columns) == ["joined"]
    rule = {"if": [{"column": "date", "type": "date", "<": "2024-05-11"}], "then": "new"}
    given = rb.Policy.from_dict({"format": 1, "rules": [rule], "else": "old"})
    assert "cannot be gained again" in str(rb.evaluate(given, log, randomized=True))


@pytest.mark.parametrize(
    ("name", "dated", "ordered", "is_time"),
    [
        ("Datum", True, True, True),
        ("Datum", True, False, False),
        ("sent_at", True, False, True),
        ("signup_date", True, True, False),
        ("week", False, True, True),
        ("day", False, False, False),
        ("timestamp", False, False, True),
        ("age", False, True, False),
    ],
)
def test_the_decisions_time_is_known_by_name_and_order(name, dated, ordered, is_time):
    days = np.random.default_rng(0).integers(30, size=500)
    days = np.sort(days) if ordered else days
    table = as_table({name: np.datetime64("2024-05-01") + days if dated else days})
    assert time_columns(table) == [name] * is_time
