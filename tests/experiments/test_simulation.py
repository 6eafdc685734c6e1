import tracemalloc
from itertools import islice

import numpy as np
import pytest

import rulebandit as rb
from rulebandit import worlds


def by_hand(learner, world, steps, seed):
    outcomes = []
    for context, pay in islice(world.rounds(seed), steps):
        action = learner.act(context).action
        outcomes.append(outcome := pay(action))
        learner.learn(context, action, outcome.reward)
        if outcome.ended:
            learner.end_episode()
    return np.array(outcomes)


@pytest.mark.parametrize(
    ("make", "world"),
    [
        (rb.RuleBandit, worlds.Shop()),
        (rb.IE, worlds.Switching(worlds.kaelbling(2), 700)),
        (rb.CRBP, worlds.BitCount(3)),
        (rb.IE, worlds.Corridor(3)),
    ],
)
def test_the_loop_gives_what_single_calls_give(make, world):
    run = rb.simulate(make(world.actions, seed=1), world, 1_500, seed=2)
    rewards, regrets, ends = by_hand(make(world.actions, seed=1), world, 1_500, seed=2).T
    np.testing.assert_array_equal(run.rewards, rewards)
    np.testing.assert_array_equal(run.regrets, regrets)
    assert run.episodes == ends.sum()


def test_blocks_hold_the_means_of_the_same_steps():
    world = worlds.kaelbling(3)
    every, blocks = (rb.simulate(rb.IE([0, 1], 0), world, 5_000, 0, block=b) for b in (1, 333))
    assert blocks.ends[-2:].tolist() == [4_995, 5_000]
    means = [part.mean() for part in np.split(every.rewards, blocks.ends[:-1])]
    assert blocks.rewards == pytest.approx(means)
    assert (blocks.reward, blocks.regret) == pytest.approx((every.reward, every.regret))


def test_a_longer_run_starts_as_a_shorter_one_and_another_seed_differs():
    short, long, other = (
        rb.simulate(rb.IE([0, 1], 0), worlds.kaelbling(1), steps, seed).rewards.tolist()
        for steps, seed in [(500, 0), (4_000, 0), (500, 1)]
    )
    assert short == long[:500] != other


def test_memory_does_not_grow_with_the_steps():
    def peak(steps):
        tracemalloc.start()
        rb.simulate(rb.IE([0, 1], 0), worlds.kaelbling(1), steps, 0, block=steps // 10)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(10)
    assert peak(2_000_000) < 1.2 * peak(200_000)


def test_a_trained_learner_keeps_its_own_order_of_columns_and_actions():
    agent = rb.RuleBandit([1, 0], seed=0)
    agent.act({"elsewhere": "x", "i2": True})
    world = worlds.Expression("i0 and not i2")
    rb.simulate(agent, world, 500, seed=0)
    assert agent.best({"i0": True, "i1": True, "i2": False}) == 1
    assert rb.simulate(agent, world, 500, seed=1).reward > 0.95


def test_a_run_ends_with_the_table_and_reports_its_progress():
    world, told = worlds.Labelled({"x": [True, False] * 50, "y": [1, 0] * 50}, "y"), []
    assert rb.simulate(rb.IE([0, 1]), world, 10**12, progress=told.append).steps == 100 == told[-1]


class Debts(worlds.DealtWorld):
    actions = worlds.Shop.actions

    def deal(self, rows, random):
        deal = worlds.Shop().deal(rows, random)
        return worlds.Deal(deal.contexts, -deal.means, -deal.rewards)


@pytest.mark.parametrize(
    ("world", "steps", "message"),
    [
        (worlds.kaelbling(1), 9, "the world's are"),
        (worlds.Copy(62), 9, "the world's are"),
        (Debts(), 9, "must be from 0 to 1"),
        (worlds.Function(Debts.actions, lambda _: {}, lambda *_: None), 9, "reward must be"),
        (worlds.Shop(), 0, "steps must be"),
        (worlds.Shop(), 10**10, "give a larger block"),
        ("shop", 9, "needs a learner and a world"),
    ],
)
def test_a_mismatch_is_refused(world, steps, message):
    with pytest.raises(rb.InputError, match=message):
        rb.simulate(rb.IE(worlds.Shop.actions, statistics="bernoulli"), world, steps)
