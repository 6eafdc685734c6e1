"""Estimates the probability with which a logger chose each action, for logs that do not say.

By negative sampling: each row is shown to a RuleBandit once with its logged action, for a reward
of 1, and with k of the other A - 1 actions, for 0. With c = k / (A - 1), an action of propensity p
then has the expected reward q = p / (p + c (1 - p)), so

    p = c q / (1 - q + c q),

which is normalised over the actions. Rows with a tiny estimate are trimmed, as in Crump, Hotz,
Imbens and Mitnik (2009).

Our own heuristics: RuleBandit as the classifier, since loggers are often rules, and a threshold for
trimming that is relative to the action's overall share.
"""

import numpy as np

from rulebandit.core.arrays import Floats, Ints
from rulebandit.learners.rulebandit.agent import RuleBandit
from rulebandit.logs import tuning
from rulebandit.logs.reading.rows import Rows
from rulebandit.tables.table import Table


class PropensityModel:
    def __init__(self, rows: Rows, shares: Floats, seed: int) -> None:
        random, actions = np.random.default_rng(seed), len(shares)
        negatives = min(actions - 1, tuning.NEGATIVE_SAMPLES)
        picked = random.permutation(len(rows))[: tuning.PROPENSITY_PAIRS // (negatives + 1)]
        steps = (random.integers(actions, size=(len(picked), 1)) + np.arange(negatives)) % (
            actions - 1
        )
        steps = np.c_[np.zeros(len(picked), np.int64), steps + 1].ravel()
        picked = np.repeat(picked, negatives + 1)
        named = (rows.actions[picked] + steps) % actions
        self.agent = RuleBandit(range(actions), seed)
        self.agent.study(rows.contexts.take(picked), named, (steps == 0).astype(np.float64))
        self.sampling_rate, self.floors = negatives / (actions - 1), tuning.TRIMMING * shares

    def propensities(self, contexts: Table, actions: Ints) -> Floats:
        """Where an action looks all but impossible the estimate cannot be trusted. It is then
        infinite, so the row gets no weight and the action counts as untried there."""
        paid = np.clip(self.agent.expected(contexts), 1e-9, 1 - 1e-9)
        chances = paid * self.sampling_rate / (1 - paid + paid * self.sampling_rate)
        chosen = chances[np.arange(len(actions)), actions] / chances.sum(axis=1)
        return np.where(chosen < self.floors[actions], np.inf, chosen)
