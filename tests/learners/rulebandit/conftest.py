import numpy as np
import pandas as pd
import pytest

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
    return lambda chances: (np.random.default_rng(1).random(chances.shape) < chances) * 1.0
