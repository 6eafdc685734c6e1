"""RuleBandit and its peers on tasks with candidates.

As in players.py, `contexts` holds what a player is shown at each step, here with the candidates,
and peers get prepared input. An action is a position in the step's set.
"""

from collections import deque
from functools import partial

import numpy as np
import players
import polars as pl
from players import SQUARE_CB, Unsuited, matrix, standardised, vowpal_features
from scipy.linalg.blas import dger

import rulebandit as rb

MAX_INDICATORS = 120  # a column with more categories is left out of a dense matrix
MAX_CROSSED = 1000  # weights; LinUCB's time grows with their square


def narrowed(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.select(c for c in frame if c.dtype != pl.String or c.n_unique() <= MAX_INDICATORS)


def as_dicts(task) -> list[tuple[dict, list[dict]]]:
    return list(zip(task.contexts.to_dicts(), task.sets(task.candidates.to_dicts()), strict=True))


class RuleBandit:
    """Default settings, raw dicts and raw rewards."""

    def __init__(self, task, seed):
        self.agent = rb.RuleBandit(seed=seed)
        self.contexts = as_dicts(task)

    def act(self, shown):
        self.choice = self.agent.act(shown[0], candidates=shown[1])
        return self.choice.position

    def learn(self, shown, position, reward):
        self.agent.learn(shown[0], self.choice.action, reward)


class Vowpal(players.Vowpal):
    """Every feature of the context times every attribute, with rewards scaled to [0, 1]."""

    def __init__(self, task, seed, options):
        super().__init__(task, seed, options)
        self.lowest, self.unit = float(task.paid.min()), float(np.ptp(task.paid))
        sets = task.sets([f"|a {row}" for row in vowpal_features(task.candidates)])
        self.contexts = list(zip(self.contexts, sets, strict=True))

    def act(self, shown):
        self.shared, self.arms = shown
        return super().act(self.shared)

    def learn(self, shown, position, reward):
        super().learn(self.shared, position, reward - self.lowest)


class LinUCB:
    """One ridge regression (Li et al. 2010) on the context's features times the candidate's, or
    on the two side by side where that would be too many. Ids may be left out of the product."""

    def __init__(self, task, seed, alpha, ids_apart=False):
        candidates = narrowed(task.candidates)
        self.apart = np.zeros((len(candidates), 0))
        if ids_apart:
            if "id" not in candidates.columns:
                raise Unsuited("for a few ids only")
            self.apart, candidates = matrix(candidates[["id"]])[:, :-1], candidates.drop("id")
        self.x, self.v = matrix(narrowed(task.contexts)), matrix(candidates)
        self.crossed = self.x.shape[1] * self.v.shape[1] <= MAX_CROSSED
        self.contexts, self.starts = range(task.steps), task.starts
        size = self._features(0).shape[1]
        self.inverse, self.weights = np.eye(size) / 10, np.zeros(size)
        self.mean, self.unit = task.paid.mean(), task.paid.std()
        self.alpha, self.rng = alpha, np.random.default_rng([seed, 1])

    def _features(self, t):
        rows = slice(*self.starts[t : t + 2])
        x, v = self.x[t], self.v[rows]
        if self.crossed:
            return np.hstack([(x[:, None] * v[:, None]).reshape(len(v), -1), self.apart[rows]])
        return np.hstack([np.tile(x, (len(v), 1)), v, self.apart[rows]])

    def act(self, t):
        features = self._features(t)
        self.gains, self.means = features @ self.inverse, features @ self.weights
        self.variances = (self.gains * features).sum(axis=1)
        bounds = self.means + self.alpha * np.sqrt(self.variances)
        return int((bounds + 1e-9 * self.rng.random(len(bounds))).argmax())

    def learn(self, t, position, reward):
        gain, shrink = self.gains[position], 1 / (1 + self.variances[position])
        self.weights += shrink * gain * ((reward - self.mean) / self.unit - self.means[position])
        dger(-shrink, gain, gain, a=self.inverse.T, overwrite_a=True)


class Refitted:
    """A regressor on joined rows, refitted whenever the log has grown by `growth`. It explores by
    inverse-gap weighting (Foster and Rakhlin 2020): p = 1 / (K + 10 sqrt(t K) gap)."""

    growth: float

    def __init__(self, task, seed):
        self.x, self.contexts, self.starts = (
            self.coded(task.joined()),
            range(task.steps),
            task.starts,
        )
        self.unit, self.seed, self.rng = task.paid.std(), seed, np.random.default_rng([seed, 1])
        self.rows, self.rewards, self.plan = [], [], deque()

    def act(self, t):
        size = self.starts[t + 1] - self.starts[t]
        if t < 20:
            return int(self.rng.integers(size))
        if not self.plan:  # score every set up to the next refit in one call
            starts = self.starts[t : int(t * self.growth) + 2]
            model = self.fitted(self.x[self.rows], np.array(self.rewards))
            scores = model.predict(self.x[starts[0] : starts[-1]])
            self.plan.extend(np.split(scores, starts[1:-1] - starts[0]))
        scores = self.plan.popleft()
        best = (scores + 1e-9 * self.rng.random(size)).argmax()
        chances = 1 / (size + 10 * np.sqrt(t * size) * (scores[best] - scores))
        chances[best] += 1 - chances.sum()
        return int(self.rng.choice(size, p=chances))

    def learn(self, t, position, reward):
        self.rows.append(self.starts[t] + position)
        self.rewards.append(reward / self.unit)


class Forest(Refitted):
    growth = 1.15

    def coded(self, frame):
        return matrix(narrowed(frame)).astype(np.float32)

    def fitted(self, x, y):
        from sklearn.ensemble import ExtraTreesRegressor

        settings = {"min_samples_leaf": 10, "max_features": 0.4, "random_state": self.seed}
        return ExtraTreesRegressor(40, **settings).fit(x, y)


class Boosting(Refitted):
    growth = 1.1

    def coded(self, frame):
        frame = standardised(frame)
        self.categories = [j for j, kind in enumerate(frame.dtypes) if kind == pl.String]
        return frame.cast(pl.Float64).to_numpy()

    def fitted(self, x, y):
        import lightgbm

        settings = {"num_leaves": 8, "learning_rate": 0.06, "verbose": -1, "num_threads": 1}
        rows = lightgbm.Dataset(x, y, categorical_feature=self.categories)
        return lightgbm.train(settings, rows, 100)


PLAYERS = {
    "rulebandit": RuleBandit,
    "vw/default": partial(Vowpal, options=""),
    "vw/squarecb-10": partial(Vowpal, options=f"{SQUARE_CB} 10"),
    "vw/squarecb-1000": partial(Vowpal, options=f"{SQUARE_CB} 1000"),
    "vw/squarecb-slow": partial(Vowpal, options=f"{SQUARE_CB} 100 -l 0.05"),
    "linucb/0.25": partial(LinUCB, alpha=0.25),
    "linucb/1": partial(LinUCB, alpha=1.0),
    "linucb/ids-apart-0.25": partial(LinUCB, alpha=0.25, ids_apart=True),
    "linucb/ids-apart-1": partial(LinUCB, alpha=1.0, ids_apart=True),
    "forest/all": Forest,
    "boosting/all": Boosting,
}
