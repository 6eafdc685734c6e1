"""RuleBandit and its peers behind one interface, each through its own Python calls.

A player prepares its input for every step beforehand, so that timings leave that out. Peers get
what a careful user would give them, even where that takes a look ahead: standardised numbers,
indicator columns, rewards in a fitting unit, and word of whether the task drifts or is noisy.
"""

from collections import deque
from functools import partial

import numpy as np
import polars as pl
from scipy.linalg.blas import dger
from tasks import Task

MEMORY = 3000  # rows that a windowed peer keeps on a task that drifts


class Unsuited(Exception):
    """A setting that is pointless or far too slow on a task."""


def play(player, task: Task, steps: range | None = None) -> list[int]:
    """Decide and learn step by step; return the actions chosen."""
    chosen, steps = [], steps or range(task.steps)
    act, learn, delay, first = player.act, player.learn, task.delay, steps.start
    for t in steps:
        chosen.append(act(t))
        if (due := t - delay) >= first:
            learn(due, chosen[due - first])
    return chosen


def standardised(frame: pl.DataFrame) -> pl.DataFrame:
    """Numbers as z-scores, and everything else as categories with plain names."""

    def prepared(column: pl.Series) -> pl.Series:
        if column.dtype.is_numeric():
            return ((column - column.mean()) / (column.std() + 1e-9)).fill_null(0)
        return column.cast(pl.String).fill_null("null").rank("dense").cast(pl.String)

    return pl.DataFrame({f"f{j}": prepared(column) for j, column in enumerate(frame)})


def matrix(frame: pl.DataFrame) -> np.ndarray:
    """Standardised numbers, an indicator per category, and a constant."""
    cells = standardised(frame).to_dummies(pl.selectors.string()).to_numpy()
    return np.column_stack([cells, np.ones(len(frame))])


def vowpal_features(frame: pl.DataFrame) -> list[str]:
    cells = [
        f"{c.name}=" + c if c.dtype == pl.String else f"{c.name}:" + c.round(4).cast(pl.String)
        for c in standardised(frame)
    ]
    return pl.select(pl.concat_str(cells, separator=" ")).to_series().to_list()


class RuleBandit:
    """Default settings, raw contexts and raw rewards."""

    def __init__(self, task, seed):
        import rulebandit as rb

        self.agent = rb.RuleBandit(range(task.actions), seed=seed)
        self.rows, self.reward = task.contexts.to_dicts(), task.rewards.item

    def act(self, t):
        return self.agent.act(self.rows[t]).action

    def learn(self, t, action):
        self.agent.learn(self.rows[t], action, self.reward(t, action))


class Vowpal:
    def __init__(self, task, seed, options):
        from vowpalwabbit import Workspace

        if "--cubic" in options and task.contexts.width**2 * task.actions > 30_000:
            raise Unsuited("too many pairs of columns")
        if _STEADY in options and not task.drifts:
            raise Unsuited("for drift only")
        self.model = Workspace(f"--cb_explore_adf -q ca -b 22 --quiet {options}")
        self.shared = [f"shared |c {row}" for row in vowpal_features(task.contexts)]
        self.arms = [f"|a a{action}" for action in range(task.actions)]
        self.cost = (-task.rewards / task.unit).item
        self.draws = np.random.default_rng([seed, 1]).random(task.steps).tolist()
        self.chances = {}

    def act(self, t):
        chances = self.model.predict([self.shared[t], *self.arms])
        action, left = 0, self.draws[t] * sum(chances)
        while (left := left - chances[action]) > 0 and action < len(chances) - 1:
            action += 1
        self.chances[t] = chances[action]
        return action

    def learn(self, t, action):
        arms = self.arms.copy()
        arms[action] = f"0:{self.cost(t, action)}:{self.chances.pop(t)} {arms[action]}"
        self.model.learn([self.shared[t], *arms])


class LinUCB:
    """One ridge regression per action (Li et al. 2010), kept current by rank-one updates."""

    def __init__(self, task, seed, alpha, forgets=False):
        if forgets and not task.drifts:
            raise Unsuited("for drift only")
        self.x, self.rewards = matrix(task.contexts), task.rewards / task.unit
        self.alpha, self.rng = alpha, np.random.default_rng([seed, 1])
        self.inverses = np.tile(np.eye(self.x.shape[1]), (task.actions, 1, 1))
        self.sums = np.zeros((task.actions, self.x.shape[1]))
        self.kept, self.capacity = deque(), MEMORY if forgets else task.steps

    def act(self, t):
        gains = self.inverses @ self.x[t]
        bounds = (gains * self.sums).sum(axis=1) + self.alpha * np.sqrt(gains @ self.x[t])
        return int((bounds + 1e-9 * self.rng.random(len(bounds))).argmax())

    def learn(self, t, action):
        self.kept.append((t, action))
        self._update(t, action, 1)
        if len(self.kept) > self.capacity:
            self._update(*self.kept.popleft(), -1)

    def _update(self, t, action, sign):
        x, inverse = self.x[t], self.inverses[action]
        gain = inverse @ x
        dger(-sign / (1 + sign * gain @ x), gain, gain, a=inverse.T, overwrite_a=True)
        self.sums[action] += sign * self.rewards[t, action] * x


class Mabwiser:
    """Its LinUCB, which cannot decide before a first fit: until then actions take turns."""

    def __init__(self, task, seed):
        from mabwiser.mab import MAB, LearningPolicy

        self.x, self.rewards = matrix(task.contexts), task.rewards / task.unit
        if self.x.shape[1] > 150 or task.actions > 30:
            raise Unsuited("too slow at this size; linucb is the same algorithm")
        self.model = MAB(list(range(task.actions)), LearningPolicy.LinUCB(alpha=0.5), seed=seed)
        self.actions, self.learned = task.actions, 0

    def act(self, t):
        ready = self.learned >= self.actions
        return self.model.predict(self.x[t : t + 1]) if ready else t % self.actions

    def learn(self, t, action):
        self.model.partial_fit([action], [self.rewards[t, action]], self.x[t : t + 1])
        self.learned += 1


class Gittins:
    def __init__(self, task, seed, **options):
        import gittins

        self.decide, self.resolve = gittins.decide, gittins.learn
        self.state = gittins.create(bits=14, horizon=3600.0, **options)
        self.rows = standardised(task.contexts).to_dicts()
        self.arms = [(f"a{action}", {}) for action in range(task.actions)]
        self.reward, self.salt, self.open = (task.rewards / task.unit).item, str(seed), {}
        self.delay = task.delay

    def act(self, t):
        record = self.decide(self.state, self.rows[t], self.arms, float(t), self.salt)
        self.open[t] = record.decision_id
        return record.chosen

    def learn(self, t, action):
        self.resolve(self.state, self.open.pop(t), self.reward(t, action), float(t + self.delay))


class Forest:
    """Thirty extra trees per action, refitted whenever the log has grown by 15%. It chooses by an
    upper bound from their spread, and is told whether rewards are noisy."""

    def __init__(self, task, seed, forgets=False):
        if forgets and not task.drifts:
            raise Unsuited("for drift only")
        self.x = np.ascontiguousarray(matrix(task.contexts), np.float32)
        self.rewards, self.capacity = task.rewards / task.unit, MEMORY if forgets else task.steps
        self.leaf = 1 if np.isin(task.means, (0, 1)).all() else 10
        self.rng, self.actions = np.random.RandomState(seed), task.actions
        self.log, self.plan, self.fitted = [], deque(), {}

    def act(self, t):
        if len(self.log) < 3 * self.actions:
            return t % self.actions
        if not self.plan:
            ahead = self.x[t : t + int(0.15 * min(len(self.log), self.capacity)) + 1]
            steps, actions = np.array(self.log[-self.capacity :]).T
            bounds = [self._bound(a, steps[actions == a], ahead) for a in range(self.actions)]
            self.plan.extend(np.argmax(bounds, axis=0).tolist())
        return self.plan.popleft()

    def learn(self, t, action):
        self.log.append((t, action))

    def _bound(self, action, steps, ahead):
        if not len(steps):
            return np.ones(len(ahead))
        if not np.array_equal(steps, self.fitted.get(action, [None])[0]):
            self.fitted[action] = steps, self._trees(self.x[steps], self.rewards[steps, action])
        votes = np.array([tree.predict(ahead)[:, 0] for tree in self.fitted[action][1]])
        tie_break = 1e-6 * self.rng.random(len(ahead))
        return votes.mean(axis=0) + 0.25 * votes.std(axis=0) + len(steps) ** -0.5 + tie_break

    def _trees(self, x, y):
        """What ExtraTreesRegressor fits, without its overhead per tree."""
        from sklearn import config_context
        from sklearn.tree import ExtraTreeRegressor

        tree = ExtraTreeRegressor(
            min_samples_leaf=self.leaf, max_features=0.5, random_state=self.rng
        )
        with config_context(skip_parameter_validation=True):
            return [tree.fit(x, y, check_input=False).tree_ for _ in range(30)]


class Xcsf:
    """XCS as it is usually set up for multiplexers: ternary conditions, constant predictions,
    tournaments and subsumption. It acts at random on a share `explore` of the steps."""

    def __init__(self, task, seed, explore):
        import xcsf

        self.x, self.rewards = task.contexts.to_numpy(), task.rewards
        if self.x.dtype != bool or not np.isin(task.means, (0, 1)).all():
            raise Unsuited("for multiplexers only")
        self.x, width = np.ascontiguousarray(self.x, float), self.x.shape[1]
        size, wild = next(s for bits, s in _XCS_SIZES.items() if width <= bits)
        self.model = xcsf.XCS(
            x_dim=width, y_dim=1, n_actions=2, omp_num_threads=1, random_state=seed + 1,
            pop_init=False, pop_size=size, beta=0.2, theta_sub=20,
            ea={"select_type": "tournament", "theta_ea": 15, "subsumption": True},
            condition={"type": "ternary", "args": {"bits": 1, "p_dontcare": wild}},
            prediction={"type": "constant"},
        )  # fmt: skip
        self.explore, self.rng = explore, np.random.default_rng([seed, 1])

    def act(self, t):
        if self.rng.random() < self.explore:
            return int(self.rng.integers(2))
        return int(self.best(self.x[t : t + 1])[0])

    def learn(self, t, action):
        self.model.fit(self.x[t], action, self.rewards[t, action])

    def best(self, x):
        return self.model.predict(x, cover=[0.0]).argmax(axis=1)


_XCS_SIZES = {20: (2000, 0.5), 37: (5000, 0.65), 135: (20_000, 0.8)}
_SQUARE = "--squarecb --gamma_exponent 0.5 --gamma_scale"
_STEADY = "--squarecb --gamma_exponent 0 --gamma_scale"  # exploration that never fades

# A name is a family, then after a slash its setting. Each family is shown at its best per task.
PEERS = {
    "vw/default": partial(Vowpal, options=""),
    "vw/squarecb-10": partial(Vowpal, options=f"{_SQUARE} 10"),
    "vw/squarecb-1000": partial(Vowpal, options=f"{_SQUARE} 1000"),
    "vw/pairs": partial(Vowpal, options=f"{_SQUARE} 10 --cubic cca"),
    "vw/steady": partial(Vowpal, options=f"{_STEADY} 60"),
    "vw/steady-rate": partial(Vowpal, options=f"{_STEADY} 100 --power_t 0 -l 0.05"),
    "linucb/0.25": partial(LinUCB, alpha=0.25),
    "linucb/1": partial(LinUCB, alpha=1.0),
    "linucb/window-0.25": partial(LinUCB, alpha=0.25, forgets=True),
    "linucb/window-1": partial(LinUCB, alpha=1.0, forgets=True),
    "forest/all": Forest,
    "forest/window": partial(Forest, forgets=True),
    "gittins/default": Gittins,
    "gittins/long-memory": partial(Gittins, forgetfulness=0.99999),
    "xcsf/greedy": partial(Xcsf, explore=0.0),
    "xcsf/explore-0.05": partial(Xcsf, explore=0.05),
    "mabwiser/linucb": Mabwiser,
}
PLAYERS = {"rulebandit": RuleBandit, **PEERS}
