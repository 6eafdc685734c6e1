import numpy as np
import pandas as pd
import pytest

import rulebandit as rb
from rulebandit.core.actions import Named
from rulebandit.tables.frames import as_table


@pytest.fixture
def visitors():
    def draw(rows, seed=0):
        random = np.random.default_rng(seed)
        return pd.DataFrame(
            {
                "device": random.choice(["mobile", "desktop", "tablet"], rows),
                "age": np.where(random.random(rows) < 0.15, np.nan, random.integers(18, 70, rows)),
                "spend": random.lognormal(4, 1, rows).round(2),
                "member": random.random(rows) < 0.4,
            }
        )

    return draw


@pytest.fixture
def play():
    """Act on a table in small batches; `rewards` has a column per action. Gives the choices."""

    def run(agent, table, rewards, batch=50):
        table, chosen = as_table(table), []
        for start in range(0, len(table), batch):
            part = table.take(slice(start, start + batch))
            actions = agent.act_many(part).actions
            indices = agent.actions.indices(actions)
            agent.learn_many(part, actions, rewards[start + np.arange(len(part)), indices])
            chosen += indices.tolist()
        return np.array(chosen)

    return run


@pytest.fixture
def coins():
    def toss(chances, seed=0):
        return (np.random.default_rng([1, seed]).random(chances.shape) < chances) * 1.0

    return toss


@pytest.fixture
def passes():
    """In how many of some seeds a trial returns true."""
    return lambda trial, seeds=5: sum(bool(trial(seed)) for seed in range(seeds))


@pytest.fixture
def simulated(visitors):
    """A new agent and its run. `means(people, steps)` has a column per action: the chances of
    a reward of 1 unless `draw(means, people, random)` makes the rewards."""

    def run(means, steps, seed, draw=None, **settings):
        people, random = visitors(steps, seed), np.random.default_rng([1, seed])
        expected = np.asarray(means(people, np.arange(steps)), float)
        rewards = (
            draw(expected, people, random) if draw else random.random(expected.shape) < expected
        )

        class World(rb.worlds.DealtWorld):
            actions = Named(range(expected.shape[1]))

            def deals(self, random):
                yield rb.worlds.Deal(as_table(people), expected, rewards * 1.0)

        agent = rb.RuleBandit(World.actions, seed, **settings)
        return agent, rb.simulate(agent, World(), steps)

    return run
