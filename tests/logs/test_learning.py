import json

import numpy as np
import polars as pl
import pytest

import rulebandit as rb
from rulebandit.logs import tuning
from rulebandit.logs.reading import log as log_module

BANNER = rb.Policy([], "banner")


def holds(estimate, truth):
    return estimate.low <= truth <= estimate.high


def test_it_finds_the_rules_and_their_worth(shop, learned):
    best = shop.means(shop.people(20_000, np.random.default_rng(99))).max(1).mean()
    value = shop.value(learned.policy)
    assert learned.personalise
    assert learned.best_fixed_action == "banner"
    assert len(learned.policy.rules) <= 4
    assert value - 0.2 >= 0.85 * (best - 0.2)
    assert holds(learned.value, value)
    assert holds(learned.lift, value - 0.2)
    assert all(holds(estimate, value) for estimate in learned.estimators.values())
    assert learned.logged_value.mean == pytest.approx(shop.log()["bought"].mean())


def test_every_rule_shows_traffic_gain_and_interval(learned):
    rules = learned.trial.rules
    assert sum(rule.traffic for rule in rules) == pytest.approx(1)
    assert all((rule.gain is None) == (rule.action == "banner") for rule in rules)
    assert all(rule.gain.low > 0 for rule in rules if rule.gain and rule.traffic > 0.1)
    assert "effective sample size" in str(learned)
    assert len(json.loads(json.dumps(learned.to_dict()))["rules"]) == len(learned.policy.rules)


def test_the_agent_carries_on_online(learned, tmp_path):
    learned.agent.save(tmp_path / "agent.npz")
    agent, visitor = rb.load(tmp_path / "agent.npz"), {"device": "mobile", "age": 20, "spend": 9}
    agent.learn(visitor, agent.act(visitor).action, 1)
    assert (agent.best(visitor), agent.steps) == ("coupon", 3001)


def test_noise_gets_one_action_and_no_claim(shop):
    for seed in range(5):
        result = shop.learn(shop.log(1500, seed, means=lambda people: 0.2))
        assert not result.personalise
        assert (result.policy.rules, result.policy.default) == ([], result.best_fixed_action)
        assert f"one action for everybody, {result.best_fixed_action}" in result.verdict[0]


def test_rules_that_only_memorise_are_caught_by_rows_they_did_not_see(shop, monkeypatch):
    def memorised(agent, max_rules=None):
        window = agent.state.buffer.rows
        ids = window.contexts[:, agent.schema.slots["name"]][window.rewards > 0].astype(int)
        names = np.array(agent.schema.fields[agent.schema.slots["name"]].levels)[ids]
        winners = window.actions[window.rewards > 0]
        rules = [
            {"if": [{"column": "name", "in": names[winners == a].tolist()}], "then": offer}
            for a, offer in enumerate(agent.actions)
        ]
        return rb.Policy.from_dict({"format": 1, "rules": rules, "else": {"then": "banner"}})

    monkeypatch.setattr(rb.RuleBandit, "policy", memorised)
    log = shop.log(1500, means=lambda people: 0.2)
    log = log.with_columns(name=pl.format("n{}", pl.int_range(1500)))
    assert shop.learn(log, context=["name"]).lift.mean < 0.03
    repeated = pl.concat([log] * 3)
    assert shop.learn(repeated, context=["name"]).lift.mean > 0.2  # which is what groups are for
    assert shop.learn(repeated, context=["name"], group="name").lift.mean < 0.03


def test_repeated_rows_do_not_narrow_an_interval(shop):
    def width(log, **options):
        columns = {"action": "offer", "reward": "bought", "propensity": "p"}
        value = rb.evaluate(BANNER, log, **columns, **options).value
        return value.high - value.low

    once = shop.log(1000).with_row_index("person")
    repeated = pl.concat([once] * 9)
    assert width(repeated, group="person") == pytest.approx(width(once), rel=0.1)
    assert width(repeated) == pytest.approx(width(once) / 3, rel=0.1)


def test_costs_change_the_policy_and_come_off_its_value(shop):
    result = shop.learn(shop.log(), costs={"coupon": 0.6, "banner": 0.05})
    chosen = result.policy.apply(shop.log())
    assert set(chosen) == {"banner", "shipping"}
    assert holds(result.value, shop.value(result.policy) - 0.05 * np.mean(chosen == "banner"))


def test_minimising_mirrors_maximising(shop, learned):
    result = shop.learn(shop.log().with_columns(-pl.col("bought")), minimise=True)
    assert result.policy.to_sql() == learned.policy.to_sql()
    assert result.value == pytest.approx(learned.value.negated())
    assert result.lift == pytest.approx(learned.lift)


def test_the_number_of_rules_can_be_limited(shop):
    assert len(shop.learn(shop.log(), max_rules=1).policy.rules) == 1
    assert not shop.learn(shop.log(), max_rules=0).personalise


def test_money_needs_no_declared_range(shop):
    amounts = np.random.default_rng(1).lognormal(-0.5, 1, 6000) * 1e6
    result = shop.learn(shop.log(6000).with_columns(pl.col("bought") * amounts))
    assert result.personalise
    assert holds(result.value, 1e6 * shop.value(result.policy))


def test_a_file_as_people_save_it_gives_the_same_result(shop, learned, tmp_path):
    log = shop.log().with_columns(pl.col("bought").replace_strict({0: "No", 1: "yes"}))
    for part, rows in enumerate(log.rename(str.upper).iter_slices(2000)):
        text = rows.write_csv(separator=";", decimal_comma=True, null_value="NA")
        (tmp_path / f"log{part}.csv").write_text(f"\ufeffOffers in May\n\n{text}\n", "utf-8")
    result = shop.learn(tmp_path / "log*.csv")
    assert result.value == pytest.approx(learned.value)
    assert result.policy.to_sql().lower() == learned.policy.to_sql().lower()


@pytest.mark.parametrize("convert", [pl.DataFrame.to_pandas, pl.DataFrame.to_arrow])
def test_any_frame_will_do_whatever_its_other_columns_hold(shop, learned, convert):
    log = convert(shop.log().with_columns(basket=pl.lit([1, 2])))
    assert shop.learn(log).value == learned.value


@pytest.mark.parametrize("group", [None, "person"])
def test_a_log_too_large_to_learn_from_is_streamed_and_held_out(shop, monkeypatch, group):
    monkeypatch.setattr(tuning, "SAMPLE_ROWS", 5000)
    monkeypatch.setattr(log_module, "_BATCH_CELLS", 30_000)
    log = shop.log(20_000).with_columns(person=pl.int_range(20_000) // 4).sort("offer", "bought")
    result = shop.learn(log, group=group)
    assert (result.method, result.personalise) == ("held out", True)
    assert result.agent.steps == result.health.learned_rows < 5500
    assert 9000 < result.health.scored_rows <= 20_000 - result.health.learned_rows
    assert holds(result.value, shop.value(result.policy))


def test_a_policy_a_learner_and_a_function_are_evaluated_alike(shop, learned):
    def evaluated(policy, **options):
        columns = {"action": "offer", "reward": "bought", "propensity": "p"}
        return rb.evaluate(policy, shop.log(1500, seed=1), shop.context, **columns, **options)

    result = evaluated(learned.policy)
    assert result.personalise
    assert holds(result.value, shop.value(learned.policy))
    assert evaluated(learned.policy.best).value == pytest.approx(result.value)
    assert holds(result.value, evaluated(learned.agent).value.mean)
    assert (
        "is worse than"
        in evaluated(lambda row: "shipping" if row["spend"] < 99 else "banner").verdict[0]
    )
    log = shop.log(1500, seed=1).filter(offer="coupon")
    by_hand = (log["bought"] / log["p"]).sum() / 1500
    assert evaluated(lambda row: "coupon", estimator="ips").value.mean == pytest.approx(by_hand)
    with pytest.raises(rb.InputError, match="did you mean 'coupon'"):
        evaluated(lambda row: "cupon")


def test_series_are_paired_by_their_index_or_refused(shop, learned):
    frame = shop.log().to_pandas()
    shuffled = frame["bought"].sample(frac=1, random_state=0)
    with pytest.raises(rb.InputError, match="are in different orders"):
        shop.learn(dict(frame) | {"bought": shuffled})
    frame.index, shuffled.index = frame.index + 7, shuffled.index + 7
    assert shop.learn(dict(frame) | {"bought": shuffled}).value == learned.value
