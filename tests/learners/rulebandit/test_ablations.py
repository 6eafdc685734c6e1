"""For each part, a world in which the learner succeeds with it and fails without it."""

import numpy as np
import pytest
from scipy.special import expit

import rulebandit as rb
from rulebandit import worlds
from rulebandit.core.actions import Named
from rulebandit.learners.rulebandit import expert_refit, fit, refit
from rulebandit.learners.rulebandit.drift.changepoint import Change
from rulebandit.learners.rulebandit.model.softmax import SOFTMAX
from rulebandit.learners.rulebandit.model.stacking import KERNEL, LINEAR
from rulebandit.learners.rulebandit.search import tail_trees, term_search
from rulebandit.learners.rulebandit.search.pool import blank_pool
from rulebandit.tables.frames import as_table


class Numbers(worlds.DealtWorld):
    def __init__(self, columns, means):
        self.columns, self.means = columns, means
        self.actions = Named(range(means(np.zeros((1, columns))).shape[1]))

    def deal(self, rows, random):
        x = random.normal(size=(rows, self.columns))
        return worlds.Deal.by_chance(as_table(x), self.means(x) * 1.0, random)


def late_regret(world, steps, last=1000, **settings):
    def measure(seed, simulated):
        agent = rb.RuleBandit(world.actions, seed, **settings)
        return rb.simulate(agent, world, steps, seed).regrets[-last:].mean()

    return measure


def altered(module, name, change):
    """Pass what a function returns through `change`."""

    def apply(patch):
        original = getattr(module, name)
        patch.setattr(module, name, lambda *given, **named: change(original(*given, **named)))

    return apply


def asleep(*parts):
    def change(stacking):
        awake = stacking.awake & ~np.isin(np.arange(len(stacking.awake)), parts)
        covariance = stacking.covariance * np.outer(awake, awake)
        return stacking._replace(
            awake=awake, weights=stacking.weights * awake, covariance=covariance
        )

    return altered(expert_refit, "woken", change)


def terms_kept(seed, simulated):
    agent = rb.RuleBandit([0, 1], seed)
    rb.simulate(agent, Numbers(30, lambda x: np.full((len(x), 2), 0.5)), 2000, seed)
    return agent._fit.search.pool.inclusion.sum()


def after_a_rise(seed, simulated):
    def chances(people, steps):
        return np.c_[np.full(len(steps), 0.5), np.where(steps < 40_000, 0.2, 0.8)]

    return simulated(chances, 47_000, seed)[1].regrets[-1000:].mean()


def with_prizes(seed, simulated):
    def draw(means, people, random):
        return random.normal([10, 8], 2, means.shape) + [0, 500] * (
            random.random(means.shape) < 0.01
        )

    def means(people, steps):
        return np.tile([10, 13], (len(steps), 1))

    return simulated(means, 12_000, seed, draw, explore=0.2)[1].regrets[-1000:].mean()


def greedy(patch):
    certain = {"sharpness": 1e9, "age": 1e12, "vigilance": 0.0}
    altered(refit, "next_exploration", lambda exploration: exploration._replace(**certain))(patch)
    asleep(LINEAR)(patch)  # whose optimism explores too


def untrained(stacking):
    return stacking._replace(
        weights=np.array([0.04, 0.24, 0.24, 0.24, 0.24]), covariance=0 * stacking.covariance
    )


def fixed_weights(patch):
    altered(expert_refit, "woken", untrained)(patch)
    patch.setattr(expert_refit, "pruned", lambda stacking, old, proof: untrained(stacking))


SLOPES = np.random.default_rng(0).normal(size=(40, 12))
LINEAR_WORLD = Numbers(40, lambda x: expit(x @ SLOPES[:, :3] / 3))
SLANTED = Numbers(6, lambda x: np.eye(2)[1 * (x[:, :3].sum(1) * x[:, 3:].sum(1) > 0)])
CLASSES = Numbers(40, lambda x: np.eye(3)[(x @ SLOPES[:, :3]).argmax(1)])
ONE_RULE = Numbers(40, lambda x: 0.4 + 0.3 * np.eye(2)[1 * ((x[:, 0] > 0) & (x[:, 1] > 0))])
ARMS = Numbers(1, lambda x: np.tile(np.linspace(0.6, 0.9, 4), (len(x), 1)))
SWAP = worlds.Switching(worlds.Expression("i0 and i1", 6, (0.7, 0.3, 0.3, 0.7)), 10_000)

# The measure, for which less is better; the line between success and failure; the part's removal.
PARTS = {
    "linear": (late_regret(LINEAR_WORLD, 3000), 0.025, asleep(LINEAR, LINEAR + SOFTMAX)),
    "kernel": (late_regret(SLANTED, 2000), 0.2, asleep(KERNEL, KERNEL + SOFTMAX)),
    "softmax": (late_regret(CLASSES, 1500), 0.09, asleep(LINEAR + SOFTMAX, KERNEL + SOFTMAX)),
    "stacking": (late_regret(ONE_RULE, 4000), 0.02, fixed_weights),
    "proposals": (
        late_regret(worlds.Multiplexer(11), 1500, 500),
        0.01,
        altered(term_search, "propose", lambda pool: blank_pool(0)),
    ),
    "prior": (terms_kept, 10, altered(term_search, "prior_log_odds", np.zeros_like)),
    "exploration": (late_regret(ARMS, 3000), 0.01, greedy),
    "change point": (
        late_regret(SWAP, 12_000),
        0.02,
        altered(refit, "find_change", lambda _: Change()),
    ),
    "rise": (
        after_a_rise,
        0.05,
        altered(
            refit, "next_monitor", lambda m: m._replace(cusum=m.cusum._replace(threshold=np.inf))
        ),
    ),
    "sparing": (
        late_regret(worlds.Multiplexer(11), 20_000, 15_000, window=1000),
        0.005,
        altered(fit, "evicted", lambda found: (found[0], found[1][:0])),
    ),
    "tails": (with_prizes, 1.5, altered(tail_trees, "excesses", np.zeros_like)),
}


@pytest.mark.parametrize("part", PARTS)
def test_the_part_is_needed(part, simulated, monkeypatch):
    measure, line, remove = PARTS[part]
    whole = [measure(seed, simulated) for seed in range(7)]
    remove(monkeypatch)
    without = [measure(seed, simulated) for seed in range(7)]
    assert np.mean(whole) < line < np.mean(without)
