"""Estimates the probability with which a logger chose each action, for logs that do not say.

By negative sampling: each row is shown to a RuleBandit once with its logged action, for a reward
of 1, and with k other actions, for 0. Rows with a tiny estimate are trimmed, as in Crump, Hotz,
Imbens and Mitnik (2009).

Our own heuristics: RuleBandit as the classifier, since loggers are often rules, and a threshold for
trimming that is relative to the action's overall share, or to an even share of its set.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import logit

from rulebandit.core.arrays import Floats, Ints
from rulebandit.learners.rulebandit.agent import RuleBandit
from rulebandit.logs import tuning
from rulebandit.logs.reading.origin import Offers
from rulebandit.logs.reading.rows import Rows
from rulebandit.tables.table import Table

_EDGE = 1e-9
_SHARPEST = 50.0


class PropensityModel:
    """For A named actions. With c = k / (A - 1), one of propensity p has the expected reward
    q = p / (p + c (1 - p)). So p = c q / (1 - q + c q), which is normalised over the actions."""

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
        paid = np.clip(self.agent.expected(contexts), _EDGE, 1 - _EDGE)
        chances = paid * self.sampling_rate / (1 - paid + paid * self.sampling_rate)
        chosen = chances[np.arange(len(actions)), actions] / chances.sum(axis=1)
        return np.where(chosen < self.floors[actions], np.inf, chosen)


class ChoiceModel:
    """For sets of K candidates. The classifier's log odds s rank them, but it sees one at a time,
    and a candidate's chance depends on its rivals. So

        p = (1 - ε) exp(β s) / Σ exp(β s) + ε / K,

    which holds a conditional logit (McFadden 1974) and an ε-greedy logger. β and ε maximise the
    likelihood of decisions that the classifier did not see. That form is our own heuristic.
    """

    def __init__(self, contexts: Table, offers: Offers, seed: int) -> None:
        order = np.random.default_rng(seed).permutation(len(contexts))
        held = min(len(order) // tuning.CALIBRATION_PARTS, tuning.CALIBRATION_DECISIONS)
        unseen, seen = np.split(order, [held])
        self.agent = choice_classifier(contexts.take(seen), offers.take(seen), seed)
        self.sharpness, self.mixing = 0.0, 1.0
        if held:
            offers = offers.take(unseen)
            scores = self._scores(contexts.take(unseen), offers)
            self.sharpness, self.mixing = minimize(
                lambda x: -np.log(_chances(scores, offers, *x)[offers.taken]).mean(),
                [1.0, 0.1],
                bounds=[(0, _SHARPEST), (_EDGE, 1)],
            ).x

    def chances(self, contexts: Table, offers: Offers) -> Floats:
        """Of every candidate."""
        return _chances(self._scores(contexts, offers), offers, self.sharpness, self.mixing)

    def propensities(self, contexts: Table, offers: Offers) -> Floats:
        """Of the chosen ones. Infinite where trimmed, as for `PropensityModel`."""
        chances = self.chances(contexts, offers)[offers.taken]
        return np.where(chances * offers.sets.sizes < tuning.TRIMMING, np.inf, chances)

    def _scores(self, contexts: Table, offers: Offers) -> Floats:
        paid = self.agent.expected(contexts, candidates=offers.sets)
        scores = logit(np.clip(paid, _EDGE, 1 - _EDGE))
        most = np.maximum.reduceat(scores, offers.sets.starts[:-1])
        return np.asarray(scores - np.repeat(most, offers.sets.sizes))


def _chances(scores: Floats, offers: Offers, sharpness: float, mixing: float) -> Floats:
    odds, sizes = np.exp(sharpness * scores), offers.sets.sizes
    soft = odds / np.repeat(np.add.reduceat(odds, offers.sets.starts[:-1]), sizes)
    return np.asarray((1 - mixing) * soft + np.repeat(mixing / sizes, sizes))


def choice_classifier(
    contexts: Table, offers: Offers, seed: int, weights: Floats | None = None
) -> RuleBandit:
    """Learns to tell chosen candidates, which may have `weights`, from any of the same set."""
    random, sets, shown = np.random.default_rng(seed), offers.sets, tuning.NEGATIVE_SAMPLES + 1
    picked = random.permutation(len(sets))[: tuning.CHOICE_PAIRS // shown]
    rows = sets.starts[picked, None] + random.integers(
        sets.sizes[picked, None], size=(len(picked), shown)
    )
    rows[:, 0] = offers.taken[picked]
    chosen, each = np.tile(np.arange(shown) == 0, len(picked)), np.repeat(picked, shown)
    weights = None if weights is None else np.where(chosen, weights[each], 1.0)
    agent = RuleBandit(seed=seed)
    agent.study(contexts.take(each), sets.table.take(rows.ravel()), 1.0 * chosen, weights=weights)
    return agent
