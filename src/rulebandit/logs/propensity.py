"""Estimates the probability with which a logger chose each action, for logs that do not say."""

import numpy as np

from rulebandit.core.arrays import Floats, Ints
from rulebandit.learners.rulebandit.agent import RuleBandit
from rulebandit.logs.rows import Rows
from rulebandit.tables.table import Table

_PAIRS = 200_000
_DECOYS = 3
_UNLIKELY = 0.05  # of an action's overall share


class LoggerModel:
    """RuleBandit, paid for naming the logged action: each row is shown once with that action, and
    a few times with others drawn at random. Loggers are often rules, which it then finds."""

    def __init__(self, rows: Rows, shares: Floats, seed: int) -> None:
        random, actions = np.random.default_rng(seed), len(shares)
        decoys = min(actions - 1, _DECOYS)
        picked = random.permutation(len(rows))[: _PAIRS // (decoys + 1)]
        steps = (random.integers(actions, size=(len(picked), 1)) + np.arange(decoys)) % (
            actions - 1
        )
        steps = np.c_[np.zeros(len(picked), np.int64), steps + 1].ravel()
        picked = np.repeat(picked, decoys + 1)
        named = (rows.actions[picked] + steps) % actions
        self.agent = RuleBandit(range(actions), seed)
        self.agent.study(rows.contexts.take(picked), named, (steps == 0).astype(np.float64))
        self.decoy_chance, self.floors = decoys / (actions - 1), _UNLIKELY * shares

    def propensities(self, contexts: Table, actions: Ints) -> Floats:
        """Where an action looks all but impossible the estimate cannot be trusted. It is then
        infinite, so the row gets no weight and the action counts as untried there."""
        paid = np.clip(self.agent.expected(contexts), 1e-9, 1 - 1e-9)
        chances = paid * self.decoy_chance / (1 - paid + paid * self.decoy_chance)
        chosen = chances[np.arange(len(actions)), actions] / chances.sum(axis=1)
        return np.where(chosen < self.floors[actions], np.inf, chosen)
