"""It learns the mean reward, however that is made up, and says so truly."""

import numpy as np
import pytest

import rulebandit as rb


def jackpot(body, prize, chance, noise, members_only=False, usual=10):
    """Action 0 pays what is `usual`. Action 1 pays `body`, and now and then a `prize` as well."""

    def chances(people):
        return chance * np.where(members_only, people.member, 1)

    def means(people, steps):
        return np.c_[np.full(len(steps), usual), body + prize * chances(people)]

    def draw(expected, people, random):
        won = random.random(len(people)) < chances(people)
        return random.normal([usual, body], noise, expected.shape) + np.outer(won, [0, prize])

    return means, draw


@pytest.mark.parametrize(
    "world",
    [
        (8, 500, 0.01, 0),
        (8, 500, 0.01, 2),
        (12, -500, 0.01, 0),
        (8, 500, 0.02, 2, True),
        (-2, 500, 0.01, 0, False, 0),
    ],
    ids=["noiseless", "noisy", "losses", "members", "against nothing"],
)
def test_rare_large_rewards_and_losses_count(world, simulated, visitors, passes):
    (means, draw), people = jackpot(*world), visitors(1000, 99)

    def trial(seed):
        agent, _ = simulated(means, 100_000, seed, draw)
        right = means(people, people.index).argmax(1)
        return all(
            np.mean(by(people) == right) > 0.95 for by in (agent.best_many, agent.policy().apply)
        )

    assert passes(trial, 10) >= 9


def test_expected_and_explain_hold_the_observed_mean(visitors, passes, tmp_path):
    def trial(seed):
        people, random = visitors(24_000, seed), np.random.default_rng([1, seed])
        taken, agent = random.integers(2, size=24_000), rb.RuleBandit([0, 1], seed)
        rewards = jackpot(8, 3000, 1 / 300, 2)[1](np.zeros((24_000, 2)), people, random)
        rewards = rewards[np.arange(24_000), taken]
        agent.learn_many(people, taken, rewards)
        agent.save(tmp_path / "agent.npz")
        expected = agent.expected(people)
        assert np.array_equal(rb.load(tmp_path / "agent.npz").expected(people), expected)
        observed = [rewards[taken == action].mean() for action in (0, 1)]
        cause = next(iter(agent.explain(people.iloc[0].to_dict())[1].terms))
        return cause == "(rare large rewards)" and np.allclose(
            expected.mean(0), observed, rtol=0.05
        )

    assert passes(trial) == 5


def test_prizes_that_all_actions_share_do_not_drown_their_differences(visitors, passes):
    def trial(seed):
        people, random = visitors(50_000, seed), np.random.default_rng([1, seed])
        taken, agent = random.integers(2, size=50_000), rb.RuleBandit([0, 1], seed)
        prizes = 1000 * (random.random(50_000) < 0.005)
        agent.learn_many(
            people, taken, random.normal(10 + 2 * (taken == people.member), 2) + prizes
        )
        return np.mean(agent.best_many(people) == people.member) > 0.95

    assert passes(trial) >= 4


def test_one_outlier_earns_neither_a_rule_nor_the_lead(visitors, passes):
    def trial(seed):
        people, random = visitors(6000, seed), np.random.default_rng([1, seed])
        taken, agent = random.integers(2, size=6000), rb.RuleBandit([0, 1], seed)
        rewards = random.normal(10 - 2 * taken, 2)
        rewards[np.flatnonzero(taken)[1500]] = 1e5
        agent.learn_many(people, taken, rewards)
        return (agent.policy().rules, agent.policy().default) == ([], 0)

    assert passes(trial, 10) == 10


def test_strong_shared_effects_do_not_lock_it_on_to_a_worse_action(simulated, passes):
    def means(people, steps):
        shared = 10 * (people.spend > 60) + 10 * (people.device == "mobile")
        return np.add.outer(shared.to_numpy(), [0, 0.5, 1])

    def trial(seed):
        _, run = simulated(means, 5000, seed, lambda means, people, random: random.normal(means))
        return np.mean(run.regrets[-1000:] == 0) > 0.9

    assert passes(trial, 20) == 20


def test_expected_is_calibrated_in_the_shop():
    shop, errors = rb.worlds.Shop(), []
    exam = shop.sample(2000, 99)
    banner_suits = exam.contexts.take(exam.means.argmax(1) == 0)
    for seed in range(6):
        agent = rb.RuleBandit(shop.actions, seed)
        rb.simulate(agent, shop, 12_000, seed)
        for turn in range(1, 6):
            rb.simulate(agent, shop, 4000, 100 * turn + seed)
            errors.append(agent.expected(banner_suits)[:, 0].mean() - 0.12)
    assert np.sqrt(np.mean(np.square(errors))) < 0.005
