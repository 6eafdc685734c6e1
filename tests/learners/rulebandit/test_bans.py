"""A policy never advises what was not allowed."""

from datetime import date, timedelta
from itertools import product

import numpy as np
import pytest

import rulebandit as rb

DRINKS = ["beer", "juice", "water"]
SOFT = DRINKS[1:]
SEEDS = range(4)
COUNTRIES = ["de", "fr", "it", "sa", "uk", "us"]
# Every kind of guest, with some that no agent has met.
EVERYONE = [
    {"age": age, "country": country, "spend": spend}
    for age, country, spend in product([None, *range(5, 99)], COUNTRIES, [None, -9, 20, 70, 999])
]


def guests(rng, rows, minors=0.2, blanks=0.0):
    ages = np.where(
        rng.random(rows) < minors, rng.integers(13, 18, rows), rng.integers(18, 80, rows)
    )
    return [
        {"age": None if rng.random() < blanks else age, "country": country, "spend": spend}
        for age, country, spend in zip(
            ages.tolist(), rng.choice(COUNTRIES, rows).tolist(), 100 * rng.random(rows), strict=True
        )
    ]


def reward(rng, drink):
    """Beer is best for everybody."""
    return float(rng.random() < {"beer": 0.8, "juice": 0.5, "water": 0.2}[drink])


def serve(agent, rng, people, banned=lambda guest: False, out=0.0):
    for guest in people:
        drink = agent.act(guest, SOFT if banned(guest) or rng.random() < out else None).action
        agent.learn(guest, drink, reward(rng, drink))
    return agent


def tell(agent, rng, people, banned=lambda guest: False, out=0.0):
    """Another system acts at random, and mentions `allowed` only where it leaves beer out."""
    for guest in people:
        allowed = SOFT if banned(guest) or rng.random() < out else None
        drink = str(rng.choice(allowed or DRINKS))
        agent.learn(guest, drink, reward(rng, drink), allowed)
    return agent


def study(agent, rng, people, banned=lambda guest: False, out=0.0):
    allowed = np.ones((len(people), 3), np.bool_)
    allowed[:, 0] = [not banned(guest) and rng.random() >= out for guest in people]
    drinks = [DRINKS[rng.choice(np.flatnonzero(flags))] for flags in allowed]
    agent.study(people, drinks, [reward(rng, drink) for drink in drinks], allowed=allowed)
    return agent


def fresh(seed):
    return rb.RuleBandit(DRINKS, seed), np.random.default_rng(seed)


def minor(guest):
    return guest["age"] is not None and guest["age"] < 18


def assert_beer_exactly_outside(policy, banned, people=None):
    people = people or [guest for guest in EVERYONE if guest["age"] is not None]
    assert (policy.apply(people) != "beer").tolist() == list(map(banned, people)), policy


def advised(policy):
    return {rule.action for rule in policy.branches}


@pytest.mark.parametrize("teach", [serve, tell, study])
@pytest.mark.parametrize(("minors", "out"), [(0.2, 0), (0.01, 0), (0.1, 0.3)])
def test_no_minor_gets_beer_and_every_adult_does(teach, minors, out):
    for agent, rng in map(fresh, SEEDS):
        policy = teach(agent, rng, guests(rng, 3000, minors), minor, out).policy()
        assert_beer_exactly_outside(policy, minor)
        assert len(policy.rules) == 1
        assert policy.given_up < 0.005  # against beer for all, it would be 0.3 for each minor


@pytest.mark.parametrize("blank_is_banned", [False, True])
def test_a_blank_age_is_treated_as_it_was(blank_is_banned):
    def banned(guest):
        return blank_is_banned if guest["age"] is None else minor(guest)

    for agent, rng in map(fresh, SEEDS):
        policy = serve(agent, rng, guests(rng, 2000, blanks=0.1), banned).policy()
        assert_beer_exactly_outside(policy, banned, EVERYONE)


def test_a_blank_that_may_hide_a_minor_gets_no_beer():
    def unproven(guest):
        return guest["age"] is None or minor(guest)

    for agent, rng in map(fresh, SEEDS):
        people = guests(rng, 2000, blanks=0.1)
        serve(agent, rng, people, lambda g: minor(g) or (unproven(g) and rng.random() < 0.2))  # noqa: B023
        assert_beer_exactly_outside(agent.policy(), unproven, EVERYONE)


@pytest.mark.parametrize(
    "banned",
    [
        lambda guest: guest["country"] in ("sa", "uk"),
        lambda guest: guest["country"] != "de",
        lambda guest: guest["country"] == "us" and guest["age"] < 21,
        lambda guest: guest["country"] == "sa" or guest["age"] < 18,
        lambda guest: 30 <= guest["age"] < 40,
    ],
)
def test_bans_by_category_and_by_two_columns(banned):
    for agent, rng in map(fresh, SEEDS):
        policy = serve(agent, rng, guests(rng, 4000), banned).policy()
        assert_beer_exactly_outside(policy, banned)


def test_a_boundary_between_measured_values_is_the_round_one():
    for agent, rng in map(fresh, SEEDS):
        policy = serve(agent, rng, guests(rng, 3000), lambda guest: guest["spend"] < 1).policy()
        edge = [{"age": 30, "country": "de", "spend": spend} for spend in (0.99999, 1)]
        assert policy.apply(edge).tolist() == ["juice", "beer"]


def test_minors_in_a_batch_of_their_own_do_not_take_beer_from_adults():
    for agent, rng in map(fresh, SEEDS):
        serve(agent, rng, guests(rng, 1500, minors=0))
        agent.act_many(guests(rng, 1000, minors=1), SOFT)
        assert_beer_exactly_outside(agent.policy(), minor)


@pytest.mark.parametrize("teach", [serve, tell])
def test_an_action_that_is_left_out_goes_and_comes_back(teach):
    for agent, rng in map(fresh, SEEDS):
        teach(agent, rng, guests(rng, 2000), minor)
        for rows in (150, 2000):
            assert advised(teach(agent, rng, guests(rng, rows), out=1).policy()) == {"juice"}
        assert_beer_exactly_outside(teach(agent, rng, guests(rng, 50), minor).policy(), minor)


def test_late_rewards_and_a_date_do_not_keep_an_action_in():
    for agent, rng in map(fresh, SEEDS):
        day = date(2025, 1, 1)
        people = [g | {"day": day + timedelta(i // 50)} for i, g in enumerate(guests(rng, 1800))]
        serve(agent, rng, people[:1000], minor)
        waiting = [
            (guest, agent.act(guest).action) for guest in people[1000:1500] if not minor(guest)
        ]
        for guest, (earlier, drink) in zip(people[1500:], waiting, strict=False):
            agent.act(guest, SOFT)
            agent.learn(earlier, drink, reward(rng, drink))
        assert advised(agent.policy()) == {"juice"}


def test_a_new_ban_is_followed_and_a_stray_call_does_not_lift_it():
    for agent, rng in map(fresh, SEEDS):
        serve(agent, rng, guests(rng, 3000), out=0.01)
        serve(agent, rng, guests(rng, 600), minor)
        serve(agent, rng, guests(rng, 1, minors=1))
        assert not any(map(minor, np.compress(agent.policy().apply(EVERYONE) == "beer", EVERYONE)))


@pytest.mark.parametrize("teach", [serve, tell, study])
@pytest.mark.parametrize("out", [0.002, 0.1, 0.7])
def test_stock_outs_at_random_earn_no_rule_and_bar_nothing(teach, out):
    for agent, rng in map(fresh, SEEDS):
        people = [guest | {"id": f"g{i}"} for i, guest in enumerate(guests(rng, 2000))]
        policy = teach(agent, rng, people, out=out).policy()
        assert (policy.rules, policy.default) == ([], "beer")


def test_with_no_rules_the_default_is_allowed_everywhere():
    for agent, rng in map(fresh, SEEDS):
        policy = serve(agent, rng, guests(rng, 3000), minor).policy(max_rules=0)
        assert (policy.rules, policy.default) == ([], "juice")
        assert policy.given_up == pytest.approx(0.8 * 0.3, abs=0.06)


@pytest.mark.parametrize("rewarded", [False, True])
def test_where_no_action_is_allowed_everywhere_rules_are_needed(rewarded):
    agent, rng = fresh(0)
    for guest in guests(rng, 500):
        drink = agent.act(guest, ["water"] if minor(guest) else ["beer"]).action
        if rewarded:
            agent.learn(guest, drink, reward(rng, drink))
    assert_beer_exactly_outside(agent.policy(), minor)
    assert advised(agent.policy()) == {"beer", "water"}
    with pytest.raises(rb.InputError, match="no action is allowed everywhere"):
        agent.policy(max_rules=0)


def test_a_rare_ban_outlasts_outages():
    for agent, rng in map(fresh, SEEDS):
        for out in (0, 1, 0, 1):
            serve(agent, rng, guests(rng, 1000, minors=0.01), minor, out)
        policy = serve(agent, rng, guests(rng, 30, minors=0)).policy()
        assert_beer_exactly_outside(policy, minor)
