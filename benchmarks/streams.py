"""What a task is: a stream of contexts, with every action's reward for each."""

from dataclasses import dataclass

import numpy as np
import polars as pl

TABLE_STEPS = 10_000


@dataclass
class Task:
    contexts: pl.DataFrame
    means: np.ndarray  # (steps, actions) expected rewards
    rewards: np.ndarray  # (steps, actions) what each action would really pay
    delay: int = 0  # steps until a reward is told
    drifts: bool = False
    unit: float = 1.0  # peers get rewards in this unit, since their settings assume a range near 1

    @property
    def steps(self) -> int:
        return self.means.shape[0]

    @property
    def actions(self) -> int:
        return self.means.shape[1]

    def regrets(self, chosen) -> np.ndarray:
        """The expected reward lost at each step."""
        return self.means.max(axis=1) - self.means[np.arange(self.steps), chosen]


def numbered(prefix, cells):
    return pl.DataFrame({f"{prefix}{j}": column for j, column in enumerate(cells)})
