import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rulebandit as rb
from rulebandit.logs.diagnostics.balance import always_chance_of, dependent_columns
from rulebandit.logs.reading.cuts import cuts_of
from rulebandit.logs.reading.log import Log
from rulebandit.logs.reading.opening import opened
from rulebandit.logs.reading.roles import Roles


def mobile_gets(mobile, others):
    return lambda people: np.where(
        (people["device"] == "mobile").to_numpy()[:, None], mobile, others
    )


def read(frame, group=None):
    with opened(frame, Roles(["device,age,spend"], "offer", "bought", "p", group)) as found:
        return Log(*found)


def with_cell(log, column, row, value):
    cells = log[column].to_list()
    return log.with_columns(
        pl.Series(column, [*cells[:row], value, *cells[row + 1 :]], strict=False)
    )


@pytest.mark.parametrize("design", [{}, {"propensity": None, "randomized": True}])
def test_an_outcome_in_the_context_stops_the_run(shop, design):
    log = shop.log(means=lambda people: [0.1, 0.3, 0.1])
    log = log.with_columns(basket=pl.col("bought") * pl.col("spend"))
    with pytest.raises(rb.InputError, match=r"differs by column 'basket'.*if not, take it out"):
        shop.learn(log, context="*,!p", **design)


def test_an_outcome_that_no_action_shifts_is_still_named(shop, learned):
    log = shop.log(means=lambda people: 0.2).with_columns(basket=pl.col("bought") * 7)
    assert "some values of basket come with a reward" in str(shop.learn(log, context="*"))
    assert learned.health.suspects == ([], [])


def test_a_test_that_was_not_random_is_not_taken_as_one(shop):
    log = shop.log(chances=mobile_gets([0.2, 0.6, 0.2], [0.6, 0.2, 0.2]))
    with pytest.raises(
        rb.InputError, match=r"'device'.*known before.*keep it and leave out --rand"
    ):
        shop.learn(log, propensity=None, randomized=True)


@pytest.mark.parametrize("repeats", [1, 20])
@pytest.mark.parametrize("mobile", [[0.96, 0.02, 0.02], [0.1, 0.8, 0.1], [1.0, 0.0, 0.0]])
def test_columns_that_the_logger_used_raise_no_alarm(shop, mobile, repeats):
    for seed in range(10):
        people = shop.log(2000 // repeats, seed, mobile_gets(mobile, [0.5, 0.25, 0.25]))
        frame = pl.concat([people.with_row_index("person")] * repeats)
        rows = read(frame, "person").sample
        assert dependent_columns(rows, cuts_of(rows.contexts), rows.propensities, 3) == []


def test_propensities_of_the_wrong_action_are_refused(shop):
    log = shop.log(chances=lambda people: [0.8, 0.1, 0.1]).with_columns(p=0.2)
    with pytest.raises(rb.InputError, match=r"'p' cannot be right.*'banner' was taken 4 times"):
        shop.learn(log)


@pytest.mark.parametrize("chances", [(0.8, 0.8), (0.1, 0.1), (0.2, 0.8), (0.4, 0.6), (0.7, 0.9)])
def test_the_chance_of_treatment_is_told_from_that_of_the_action_taken(shop, chances):
    split = mobile_gets(*([1 - chance, chance, 0] for chance in chances))
    for seed in range(5):
        log = shop.log(2000, seed, split)
        assert always_chance_of(read(log).sample) is None
        with pytest.raises(rb.InputError, match=r"chance of 'coupon' on every row.*1 minus"):
            shop.learn(log.with_columns(p=split(log)[:, 1]))


@pytest.mark.parametrize("design", [{}, {"propensity": None, "randomized": True}])
def test_empty_rewards_that_follow_the_action_cannot_be_dropped(shop, design):
    log = shop.log(means=lambda people: [0.2, 0.6, 0.2])
    log = log.with_columns(pl.col("bought").replace(0, None))
    with pytest.raises(rb.InputError, match=r"empty on 8\d% .* of those with 'coupon'"):
        shop.learn(log, missing_reward="drop", **design)


def test_estimated_propensities_undo_confounding_and_say_what_they_assume(shop):
    chances = mobile_gets([0.15, 0.7, 0.15], [0.6, 0.15, 0.25])
    log = shop.log(6000, chances=chances, means=mobile_gets([0.5, 0.4, 0.3], [0.2, 0.1, 0.0]))
    assert log.filter(offer="coupon")["bought"].mean() > log.filter(offer="banner")["bought"].mean()
    result = shop.learn(log, propensity=None, estimator="snips")
    assert result.best_fixed_action == "banner"
    assert result.value.low < 0.35 < result.value.high
    assert result.health.suspects.action_depends_on == ["device"]
    assert "assuming that" in result.verdict[0]
    assert "the action depends on device" in str(result)


@pytest.mark.parametrize("propensity", ["p", None])
def test_a_deterministic_logger_supports_no_claim(shop, propensity):
    log = shop.log(chances=lambda people: np.eye(3)[shop.means(people).argmax(1)])
    result = shop.learn(log, propensity=propensity)
    assert result.verdict[0].startswith("Deterministic logger, so no lift is claimed")
    assert not result.personalise
    assert result.lift.low < 0 < result.lift.high
    assert len(result.rivals) == 2
    assert result.lift_over_logged.low <= 0


def test_a_policy_that_the_logger_never_tried_is_poor_overlap(shop):
    log = shop.log(chances=mobile_gets([0.5, 0, 0.5], [0.4, 0.3, 0.3]))
    columns = {"context": "device", "action": "offer", "reward": "bought", "propensity": "p"}
    result = rb.evaluate(lambda row: "coupon", log, **columns)
    assert result.verdict[0].startswith("Poor overlap")
    assert result.value.low < 0.15 < result.value.high  # the truth, which the log cannot show


def test_uneven_weights_are_named(shop):
    log = shop.log(6000, chances=mobile_gets([0.02, 0.49, 0.49], [0.8, 0.1, 0.1]))
    columns = {"action": "offer", "reward": "bought", "propensity": "p"}
    result = rb.evaluate(rb.Policy([], "banner"), log, **columns)
    assert result.health.effective_rows < 400
    assert "Poor overlap: uneven propensities" in str(result)


def test_too_few_rewards_or_groups_are_too_little_data(shop):
    for result in (
        shop.learn(shop.log(means=lambda people: 0.004)),
        shop.learn(shop.log().with_columns(store=pl.int_range(3000) % 4), group="store"),
    ):
        assert result.verdict[0].startswith("Too little data")
        assert (result.personalise, result.policy.rules) == (False, [])


@pytest.mark.parametrize(
    ("column", "value", "complaint"),
    [
        ("p", 0.0, "above 0 and at most 1"),
        ("p", 1.7, "1.7 is out of range"),
        ("p", None, "empty"),
        ("bought", None, "--missing-reward"),
        ("bought", np.inf, "out of range"),
        ("offer", None, "needs an action"),
    ],
)
def test_a_bad_cell_is_refused_by_file_row_and_column(shop, tmp_path, column, value, complaint):
    log = with_cell(shop.log(50), column, 16, value)
    log.write_csv(tmp_path / "may.csv")
    for source, place in (log, r"row 17 \(index 16\)"), (tmp_path / "may.csv", r"may.csv, row 18"):
        with pytest.raises(rb.InputError, match=f"{place}, column '{column}'.*{complaint}"):
            shop.learn(source)


def test_an_empty_reward_means_what_the_user_says(shop):
    log = shop.log(200, means=lambda people: 0.5).with_columns(pl.col("bought").replace(0, None))
    sales = log["bought"].sum()
    assert shop.learn(log, missing_reward=0).logged_value.mean == pytest.approx(sales / 200)
    assert shop.learn(log, missing_reward="drop").health.rows == sales


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"context": None}, "context is required"),
        ({"context": ["age", "bought"]}, "'bought' is the reward"),
        ({"context": "agee"}, "did you mean 'age'"),
        ({"context": "age,!age"}, "names no column"),
        ({"reward": "offer"}, "both the action and the reward"),
        ({"reward": "device", "context": "age"}, "expected a number or yes/no"),
        ({"costs": {"cupon": 1}}, "did you mean 'coupon'"),
        ({"costs": {"coupon": np.nan}}, "finite"),
        ({"randomized": True}, "not both"),
        ({"estimator": "dm"}, "unknown estimator"),
        ({"max_rules": -1}, "max_rules"),
        ({"missing_reward": "zero"}, "missing_reward"),
    ],
)
def test_a_bad_option_is_refused_by_name(shop, options, complaint):
    with pytest.raises(rb.InputError, match=complaint):
        shop.learn(shop.log(50), **options)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(
        st.fixed_dictionaries(
            {
                "x": st.none() | st.integers(0, 2),
                "action": st.sampled_from([0, 1, 2.5]),
                "reward": st.sampled_from([0, 1, -1e40]),
                "p": st.sampled_from([1e-9, 0.5, 1]),
            }
        ),
        max_size=12,
    ),
    st.sampled_from(["p", None]),
    st.sampled_from(["dr", "snips"]),
)
def test_a_tiny_log_is_refused_or_claims_nothing(rows, propensity, estimator):
    try:
        result = rb.learn_from_log(rows, "x", propensity=propensity, estimator=estimator)
    except rb.InputError:
        return
    assert not result.personalise
    assert np.isfinite([result.value, result.lift, result.lift_over_logged]).all()
    assert str(result).startswith("Too little data")


@pytest.mark.parametrize(("share", "claimed"), [(0.02, True), (0.4, False)])
def test_rules_that_leave_the_allowed_sets_are_named(shop, share, claimed):
    def limited(people):
        return (people["spend"] < 200 * share).to_numpy()

    def chances(people):
        return np.where(limited(people)[:, None], [0.5, 0, 0.5], [0.4, 0.3, 0.3])

    log = shop.log(chances=chances)
    log = log.with_columns(
        allowed=pl.when(pl.lit(limited(log))).then(pl.lit('["banner","shipping"]'))
    )
    coupons = rb.evaluate(
        lambda row: "coupon" if row["device"] == "mobile" and (row["age"] or 99) < 40 else "banner",
        log,
        shop.context,
        action="offer",
        reward="bought",
        propensity="p",
    )
    outside = len(log.filter(pl.col("allowed").is_not_null(), pl.col("age") < 40, device="mobile"))
    assert f"On {outside} of 3,000 rows, the policy gives an action that" in str(coupons)
    assert coupons.personalise == claimed
    assert coupons.lift.mean - coupons.lift.low > outside / 3000
