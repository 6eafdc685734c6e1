"""Learning and evaluating scorecards from logs of choices among candidates."""

import json
import shlex
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest

import rulebandit as rb
from rulebandit.logs import tuning

MATCH, SHORT = pl.col("topic") == pl.col("interest"), pl.col("words") < 400
LOGGERS = {"uniform": None, "skewed": 1 + 4 * (pl.col("words") > 600), "matching": 1 + 2 * MATCH}
OPTIONS = shlex.split(
    "--decision request --chosen shown --action article --reward click --propensity p"
)
SAME_TOPIC = {"column": "candidate.topic", "type": "text", "=": {"column": "interest"}}


def card_of(*conditions):
    rules = [{"if": [condition], "points": 2} for condition in conditions]
    return rb.Scorecard.from_dict({"format": 1, "kind": "scorecard", "rules": rules})


def holds(estimate, truth):
    return estimate.low <= truth <= estimate.high


@pytest.mark.parametrize("logger", LOGGERS)
@pytest.mark.parametrize("stated", [True, False])
def test_it_finds_the_rules_and_says_what_they_are_worth(paper, logger, stated):
    best = paper.value(card_of(SAME_TOPIC, {"column": "candidate.words", "<": 400}))
    random, captured, covered = paper.value(rb.Scorecard(())), [], []
    for seed in range(3):
        log = paper.log(seed=seed, odds=LOGGERS[logger])
        result = paper.learn(log) if stated else paper.learn(log.drop("p"), propensity=None)
        value = paper.value(result.policy)
        captured.append((value - random) / (best - random))
        covered += [holds(result.value, value), holds(result.lift, value - random)]
        assumed = "uniform" if logger == "uniform" else "estimated"
        assert result.setup.propensities == ("logged" if stated else assumed)
        assert ("assuming" in result.verdict[0]) != stated
    assert np.mean(captured) > 0.85
    assert sum(covered) >= 5


def test_where_no_candidate_is_better_none_is_advised(paper):
    results = [paper.learn(paper.log(600, seed, LOGGERS["skewed"], 0)) for seed in range(8)]
    assert sum(bool(result.policy.rules) for result in results) <= 1
    assert sum(r.verdict[0].startswith("No scorecard is advised") for r in results) >= 7


def test_rules_that_only_remember_the_rewards_gain_nothing(paper, monkeypatch):
    def lucky(agent, max_rules=None):
        rows = agent.state.buffer.rows
        words = rows.contexts[rows.rewards > 0, agent.schema.slots["candidate.words"]]
        return card_of({"column": "candidate.words", "in": sorted(set(words.tolist()))})

    monkeypatch.setattr(rb.RuleBandit, "policy", lucky)
    log = paper.log(strength=0)
    log = log.with_columns(words=np.random.default_rng(0).integers(5000, size=len(log)))
    result = paper.learn(log)
    assert rb.evaluate(lucky(result.agent), log, **paper.roles()).lift.low > 0.1
    assert not result.personalise


def test_pruning_drops_a_lucky_rule_and_keeps_one_that_few_rows_can_confirm(paper, monkeypatch):
    found = card_of(SAME_TOPIC, {"column": "candidate.words", "<": 130})
    lucky = card_of({"column": "candidate.id", "=": "a5"}).rules

    def policy(agent, max_rules=None):
        return rb.Scorecard(found.rules + lucky * (agent.steps == 300))

    monkeypatch.setattr(rb.RuleBandit, "policy", policy)
    kept = [paper.learn(paper.log(300, seed)).trial.policy.rules for seed in range(5)]
    assert kept == [found.rules] * 5


def test_the_estimates_by_hand(paper):
    log = paper.log(400, odds=LOGGERS["skewed"])
    best = MATCH.eq(MATCH.max().over("request"))
    weights = (
        (best / best.sum().over("request") / pl.col("p")),
        1 / pl.len().over("request") / pl.col("p"),
    )
    expected = [log.select(w * pl.col("click")).sum().item() / 400 for w in weights]
    result = rb.evaluate(card_of(SAME_TOPIC), log, estimator="ips", **paper.roles())
    assert [result.value.mean, result.baseline_value.mean] == pytest.approx(expected)
    assert result.logged_value.mean == pytest.approx(log["click"].mean())
    swayed = log.group_by("request").agg(MATCH.any() & ~MATCH.all())["topic"].mean()
    assert result.trial.rules[0].traffic == pytest.approx(swayed)


def test_a_chosen_row_that_is_written_first_gives_nothing_away(paper):
    log, card = paper.log(odds=1 + 5 * SHORT), card_of(SAME_TOPIC)
    first = log.sort("request", ~pl.col("shown"), maintain_order=True)
    before, after = (rb.evaluate(card, t, estimator="ips", **paper.roles()) for t in (log, first))
    assert after.value == pytest.approx(before.value)
    blind = rb.evaluate(lambda _, offered: offered[0], first, estimator="ips", **paper.roles())
    assert holds(blind.value, paper.value(rb.Scorecard(())))


def test_a_function_and_an_agent_are_evaluated_too(paper):
    def same_topic(context, candidates):
        return max(candidates, key=lambda each: each["topic"] == context["interest"])

    log, agent = paper.log(seed=1), paper.learn(paper.log()).agent
    result = rb.evaluate(same_topic, log, **paper.roles())
    assert holds(result.value, paper.value(card_of(SAME_TOPIC)))
    assert holds(rb.evaluate(agent, log, **paper.roles()).value, paper.value(agent.policy()))
    with pytest.raises(rb.InputError, match="returns one of its candidates"):
        rb.evaluate(lambda context, candidates: "a1", log, **paper.roles())


def test_a_policy_and_a_log_of_different_kinds_are_refused(paper, shop):
    with pytest.raises(rb.InputError, match="need one list of named actions"):
        rb.evaluate(rb.Policy([], "a1"), paper.log(50), **paper.roles())
    with pytest.raises(rb.InputError, match="--cost"):
        paper.learn(paper.log(50), costs={"a1": 1})
    with pytest.raises(rb.InputError, match="--decision"):
        rb.evaluate(card_of(SAME_TOPIC), shop.log(50), action="offer", reward="bought")
    with pytest.raises(rb.InputError, match=r"lacks a column that the policy reads.*topic"):
        rb.evaluate(card_of(SAME_TOPIC), paper.log(50).drop("topic"), **paper.roles())


LEAKS = {
    "only on the chosen row": pl.when("shown").then("words"),
    "zero on the others": pl.col("click").fill_null(0) * pl.col("words"),
    "the outcome on every row": pl.max("click").over("request") * pl.col("age"),
    "the choice on every row": pl.col("topic").filter("shown").first().over("request"),
}


@pytest.mark.parametrize("leak", LEAKS)
@pytest.mark.parametrize("design", [{}, {"propensity": None, "randomized": True, "ignore": "p"}])
def test_a_column_from_after_the_choice_is_refused(paper, leak, design):
    log = paper.log(1000).with_columns(later=LEAKS[leak])
    with pytest.raises(rb.InputError, match=r"later.*--ignore"):
        paper.learn(log, **design)


@pytest.mark.parametrize("leak", [*LEAKS][:-1])
def test_nor_is_it_taken_for_the_loggers_taste(paper, leak):
    log = paper.log(1000).drop("p").with_columns(later=LEAKS[leak])
    with pytest.raises(rb.InputError, match=r"later.*--ignore"):
        paper.learn(log, propensity=None)
    assert paper.learn(log, propensity=None, ignore="later").personalise


def test_an_outcome_that_every_candidate_has_is_refused_unless_the_user_vouches_for_it(paper):
    log = paper.log(500).with_columns(click=pl.col("words").log(), outcome_code=SHORT)
    with pytest.raises(rb.InputError, match="--ignore words,outcome_code, or name in --context"):
        paper.learn(log)
    assert paper.learn(log, context="age,words").personalise


def test_a_copy_of_the_choice_that_may_be_the_loggers_rule_is_named_and_stops_the_advice(paper):
    log = paper.log(1000).drop("p").with_columns(later=LEAKS["the choice on every row"])
    result = paper.learn(log, propensity=None)
    assert result.health.obstacle
    assert "later" in result.health.suspects.action_depends_on[0]


@pytest.mark.parametrize(("logger", "tie"), [("skewed", "'words'"), ("matching", "interest")])
def test_a_choice_that_was_not_as_stated_is_refused(paper, logger, tie):
    log = paper.log(odds=LOGGERS[logger])
    with pytest.raises(rb.InputError, match=f"{tie}.*--randomized does not explain"):
        paper.learn(log.drop("p"), propensity=None, randomized=True)
    with pytest.raises(rb.InputError, match=f"{tie}.*--propensity does not explain"):
        paper.learn(log.with_columns(p=1 / pl.len().over("request")))
    with pytest.raises(rb.InputError, match="'p' cannot be right: it implies 2"):
        paper.learn(log.with_columns(pl.col("p") / 2.2))


def test_a_logger_that_changed_needs_its_propensities(paper):
    log = paper.log(odds=1 + 4 * (SHORT ^ (pl.col("request") < 1000)))
    assert paper.learn(log).personalise
    with pytest.raises(rb.InputError, match="taste in column 'words' changed down the file"):
        paper.learn(log.drop("p"), propensity=None)
    timed = log.drop("p").with_columns(ts="request").sample(fraction=1, shuffle=True, seed=0)
    with pytest.raises(rb.InputError, match="changed with 'ts'"):
        paper.learn(timed, propensity=None)


def test_a_logger_that_favours_a_place_is_not_taken_for_uniform(paper):
    place = pl.int_range(pl.len()).over("request")
    log = paper.log(odds=1 / (1 + place)).drop("p")
    with pytest.raises(rb.InputError, match="order of a decision's rows"):
        paper.learn(log, propensity=None)
    result = paper.learn(log.with_columns(place=place), propensity=None)
    assert result.health.suspects.action_depends_on == ["place"]


@pytest.mark.parametrize(
    ("odds", "kind"),
    [
        (1.0 * (pl.int_range(pl.len()).over("request") == 0), "deterministic logger"),
        (1e-12 + (pl.col("words") > 500), "poor overlap"),
    ],
)
def test_no_lift_is_claimed_for_what_the_logger_never_tried(paper, odds, kind):
    result = paper.learn(paper.log(odds=odds))
    assert (result.health.obstacle.kind, result.policy.rules) == (kind, ())


def test_decisions_with_one_candidate_do_not_pass_for_evidence(paper):
    log = paper.log().filter((pl.col("request") < 25) | pl.col("shown"))
    log = log.with_columns(p=1 / pl.len().over("request"))
    result = rb.evaluate(card_of(SAME_TOPIC), log, **paper.roles())
    assert "the effective sample size for its actions is only" in result.health.obstacle.reason


def test_groups_widen_the_intervals(paper):
    once = paper.log(300)
    copies = [once.with_columns(pl.col("request") + 300 * k, reader="request") for k in range(6)]
    log, card = pl.concat(copies), card_of(SAME_TOPIC)
    alone = rb.evaluate(card, once, estimator="ips", **paper.roles()).lift
    grouped = rb.evaluate(card, log, estimator="ips", group="reader", **paper.roles()).lift
    assert grouped == pytest.approx(alone, abs=0.015)


def test_after_a_change_the_advice_is_for_now(paper):
    late = pl.col("request") >= 2000
    log = paper.log(4000, means=0.1 + 0.4 * (SHORT ^ late))
    result = paper.learn(log.with_columns(week=pl.col("request") // 250))
    assert (result.health.timing.since, result.health.rows) == ("8", 2000)
    assert result.policy.best({}, [{"words": 200}, {"words": 800}]) == {"words": 800}
    assert "week" not in result.policy.columns


def test_a_large_log_is_scored_on_decisions_held_out(paper, monkeypatch):
    monkeypatch.setattr(tuning, "SAMPLE_ROWS", 1500)
    result = paper.learn(paper.log(4000))
    assert result.method == "held out"
    assert result.health.learned_rows + result.health.scored_rows == 4000
    assert holds(result.value, paper.value(result.policy))


def test_lower_may_be_better_and_empty_rewards_may_be_dropped(paper):
    lost = pl.col("request") % 10 == 0
    log = paper.log().with_columns(click=pl.when(~lost).then(1 - pl.col("click")))
    result = paper.learn(log, minimise=True, missing_reward="drop")
    assert (result.health.rows, result.personalise) == (1800, True)
    assert holds(result.value, 1 - paper.value(result.policy))


def test_learn_then_evaluate(command, paper):
    log = paper.log().rename({"words": "<b>words"})
    log.write_csv("log.csv")
    status, out, _ = command("learn", "log.csv", *OPTIONS, "--out", "out", "--json")
    answer, card = json.loads(out), rb.Scorecard.load("out/policy.json")
    assert (status, answer["personalise"], answer["best_fixed_action"]) == (0, True, None)
    assert [rule["points"] for rule in answer["rules"]] == [rule.points for rule in card.rules]
    by_sql = duckdb.sql(f"SELECT {Path('out/policy.sql').read_text()} FROM 'log.csv'").fetchall()
    assert [points for (points,) in by_sql] == card.points(log).tolist()
    page = Path("out/report.html").read_text("utf-8")
    assert ("&lt;b&gt;words" in page, "<b>" in page, "Choosing at random" in page) == (1, 0, 1)
    assert "The rules read interest, topic, <b>words. These and" in answer["verdict"][2]
    assert rb.load("out/agent.npz").steps == 2000

    paper.log(seed=1).rename({"words": "<b>words"}).rename(str.upper).write_csv("june.csv")
    status, out, _ = command("evaluate", "out/policy.json", "june.csv", *OPTIONS, "--out", "out")
    assert (status, out[:35]) == (0, "The policy beats choosing at random")


def test_where_nothing_is_advised_the_files_hold_no_rules(command, paper):
    paper.log().with_columns(site=pl.col("request") % 4).write_csv("log.csv")
    _, out, _ = command("learn", "log.csv", *OPTIONS, "--group", "site", "--out", "out")
    assert out.startswith("Too little data, so no lift is claimed: no scorecard is advised.")
    assert "Rules that were tried and are not advised" in out
    assert rb.Scorecard.load("out/policy.json").rules == ()
    assert "topic" not in Path("out/policy.sql").read_text()


def test_an_export_and_a_personalizer_log_need_no_options(command, paper):
    log = paper.log(odds=LOGGERS["skewed"])
    own = {"request": "decision", "shown": "chosen", "p": "probability", "click": "reward"}
    attributes = {"article": "id", "topic": "topic", "words": "words"}
    log.rename(own | {n: f"candidate.{a}" for n, a in attributes.items()}).write_csv("log.csv")
    with Path("log.json").open("w") as file:
        for rows in log.partition_by("request", maintain_order=True):
            chosen = rows.row(at := rows["shown"].arg_max(), named=True)
            context = {"interest": chosen["interest"], "age": chosen["age"]}
            context["_multi"] = rows.select("topic", "words", _tag="article").to_dicts()
            label = {"_label_cost": -chosen["click"], "_label_probability": chosen["p"]}
            print(json.dumps({**label, "_labelIndex": at, "c": context}), file=file)
    expected = paper.learn(log).lift._asdict()
    for name in "log.csv", "log.json":
        answer = json.loads(command("learn", name, "--json", "--out", "out")[1])
        assert answer["lift"] == pytest.approx(expected, abs=0.01)
        assert command("evaluate", "out/policy.json", name)[1].startswith("The policy beats")
