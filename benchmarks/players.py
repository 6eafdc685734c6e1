"""RuleBandit and its peers as plain learners, each through its own Python calls.

Beside `act` and `learn`, a player has `contexts`: the task's rows in the form that it takes, made
beforehand so that timings leave that out. Peers get what a careful user would give them, even where
that takes a look ahead: standardised numbers, indicator columns, rewards in a fitting unit, and
word of whether the task drifts or is noisy.
"""

from collections import deque
from functools import partial
from itertools import count

import numpy as np
import polars as pl
from scipy.linalg.blas import dger
from streams import Task

import rulebandit as rb
from rulebandit.core.actions import Named

MEMORY = 3000  # rows that a windowed peer keeps on a task that drifts


class Unsuited(Exception):
    """A setting that is pointless or far too slow on a task."""


def play(player, task: Task, steps: range | None = None) -> list[int]:
    """Let a player decide and learn step by step; return the actions chosen."""
    world = Stream(task, player.contexts, steps or range(task.steps))
    rb.simulate(Delayed(player, task.delay) if task.delay else player, world)
    return world.chosen


class Stream(rb.worlds.World):
    """One run through some of a task's steps, shown as the given contexts."""

    def __init__(self, task: Task, contexts, steps: range):
        self.rewards, self.contexts, self.rows = task.rewards, contexts, steps
        self.actions, self.chosen = Named(range(task.actions)), []
        self.steps = self.length = len(steps)

    def rounds(self, seed=None):
        def pay(t, action):
            self.chosen.append(action)
            return rb.worlds.Outcome(self.rewards[t, action])

        return (rb.worlds.Round(self.contexts[t], partial(pay, t)) for t in self.rows)


class Delayed:
    """A learner that hears each reward `delay` steps late."""

    def __init__(self, learner, delay):
        self.learner, self.delay, self.waiting = learner, delay, deque()

    def act(self, context):
        return self.learner.act(context)

    def learn(self, context, action, reward):
        self.waiting.append((context, action, reward))
        if len(self.waiting) > self.delay:
            self.learner.learn(*self.waiting.popleft())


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
        self.agent = rb.RuleBandit(range(task.actions), seed=seed)
        self.contexts = task.contexts.to_dicts()

    def act(self, context):
        return self.agent.act(context).action

    def learn(self, context, action, reward):
        self.agent.learn(context, action, reward)


class Vowpal:
    def __init__(self, task, seed, options):
        from vowpalwabbit import Workspace

        if "--cubic" in options and task.contexts.width**2 * task.actions > 30_000:
            raise Unsuited("too many pairs of columns")
        if _STEADY in options and not task.drifts:
            raise Unsuited("for drift only")
        self.model = Workspace(f"--cb_explore_adf -q ca -b 22 --quiet {options}")
        self.contexts = [f"shared |c {row}" for row in vowpal_features(task.contexts)]
        self.arms = [f"|a a{action}" for action in range(task.actions)]
        self.draws = iter(np.random.default_rng([seed, 1]).random(task.steps).tolist())
        self.unit = float(task.unit)
        self.chances = deque()  # rewards come in the order of decisions

    def act(self, context):
        chances = self.model.predict([context, *self.arms])
        action, left = 0, next(self.draws) * sum(chances)
        while (left := left - chances[action]) > 0 and action < len(chances) - 1:
            action += 1
        self.chances.append(chances[action])
        return action

    def learn(self, context, action, reward):
        arms = self.arms.copy()
        arms[action] = f"0:{-reward / self.unit}:{self.chances.popleft()} {arms[action]}"
        self.model.learn([context, *arms])


class LinUCB:
    """One ridge regression per action (Li et al. 2010), kept current by rank-one updates."""

    def __init__(self, task, seed, alpha, forgets=False):
        if forgets and not task.drifts:
            raise Unsuited("for drift only")
        self.contexts, self.unit = matrix(task.contexts), task.unit
        self.alpha, self.rng = alpha, np.random.default_rng([seed, 1])
        self.inverses = np.tile(np.eye(self.contexts.shape[1]), (task.actions, 1, 1))
        self.sums = np.zeros((task.actions, self.contexts.shape[1]))
        self.kept, self.capacity = deque(), MEMORY if forgets else task.steps

    def act(self, x):
        gains = self.inverses @ x
        bounds = (gains * self.sums).sum(axis=1) + self.alpha * np.sqrt(gains @ x)
        return int((bounds + 1e-9 * self.rng.random(len(bounds))).argmax())

    def learn(self, x, action, reward):
        self.kept.append((x, action, reward / self.unit))
        self._update(*self.kept[-1], 1)
        if len(self.kept) > self.capacity:
            self._update(*self.kept.popleft(), -1)

    def _update(self, x, action, reward, sign):
        inverse = self.inverses[action]
        gain = inverse @ x
        dger(-sign / (1 + sign * gain @ x), gain, gain, a=inverse.T, overwrite_a=True)
        self.sums[action] += sign * reward * x


class Mabwiser:
    """Its LinUCB, which cannot decide before a first fit: until then actions take turns."""

    def __init__(self, task, seed):
        from mabwiser.mab import MAB, LearningPolicy

        self.contexts, self.unit = matrix(task.contexts), task.unit
        if self.contexts.shape[1] > 150 or task.actions > 30:
            raise Unsuited("too slow at this size; linucb is the same algorithm")
        self.model = MAB(list(range(task.actions)), LearningPolicy.LinUCB(alpha=0.5), seed=seed)
        self.actions, self.learned, self.turns = task.actions, 0, count()

    def act(self, x):
        ready = self.learned >= self.actions
        return self.model.predict(x[None]) if ready else next(self.turns) % self.actions

    def learn(self, x, action, reward):
        self.model.partial_fit([action], [reward / self.unit], x[None])
        self.learned += 1


class Gittins:
    def __init__(self, task, seed, **options):
        import gittins

        self.decide, self.resolve = gittins.decide, gittins.learn
        self.state = gittins.create(bits=14, horizon=3600.0, **options)
        self.contexts = standardised(task.contexts).to_dicts()
        self.arms = [(f"a{action}", {}) for action in range(task.actions)]
        self.unit, self.salt, self.now = float(task.unit), str(seed), -1.0  # a second a step
        self.open = deque()  # rewards come in the order of decisions

    def act(self, context):
        self.now += 1
        record = self.decide(self.state, context, self.arms, self.now, self.salt)
        self.open.append(record.decision_id)
        return record.chosen

    def learn(self, context, action, reward):
        self.resolve(self.state, self.open.popleft(), reward / self.unit, self.now)


class Forest:
    """Thirty extra trees per action, refitted whenever the log has grown by 15%. It chooses by an
    upper bound from their spread, and is told whether rewards are noisy.

    Its context is a row's number, so that it can score all rows up to the next refit in one call.
    """

    def __init__(self, task, seed, forgets=False):
        if forgets and not task.drifts:
            raise Unsuited("for drift only")
        self.x = np.ascontiguousarray(matrix(task.contexts), np.float32)
        self.contexts, self.rewards = range(task.steps), np.full(task.steps, np.nan)
        self.unit, self.capacity = task.unit, MEMORY if forgets else task.steps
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

    def learn(self, t, action, reward):
        self.log.append((t, action))
        self.rewards[t] = reward / self.unit

    def _bound(self, action, steps, ahead):
        if not len(steps):
            return np.ones(len(ahead))
        if not np.array_equal(steps, self.fitted.get(action, [None])[0]):
            self.fitted[action] = steps, self._trees(self.x[steps], self.rewards[steps])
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

        cells = task.contexts.to_numpy()
        if cells.dtype != bool or not np.isin(task.means, (0, 1)).all():
            raise Unsuited("for multiplexers only")
        self.contexts, width = np.ascontiguousarray(cells, float), cells.shape[1]
        size, wild = next(s for bits, s in _XCS_SIZES.items() if width <= bits)
        self.model = xcsf.XCS(
            x_dim=width, y_dim=1, n_actions=2, omp_num_threads=1, random_state=seed + 1,
            pop_init=False, pop_size=size, beta=0.2, theta_sub=20,
            ea={"select_type": "tournament", "theta_ea": 15, "subsumption": True},
            condition={"type": "ternary", "args": {"bits": 1, "p_dontcare": wild}},
            prediction={"type": "constant"},
        )  # fmt: skip
        self.explore, self.rng = explore, np.random.default_rng([seed, 1])

    def act(self, x):
        if self.rng.random() < self.explore:
            return int(self.rng.integers(2))
        return int(self.best_many(x[None])[0])

    def learn(self, x, action, reward):
        self.model.fit(x, action, reward)

    def best_many(self, x):
        return self.model.predict(x, cover=[0.0]).argmax(axis=1)


_XCS_SIZES = {20: (2000, 0.5), 37: (5000, 0.65), 135: (20_000, 0.8)}
SQUARE_CB = "--squarecb --gamma_exponent 0.5 --gamma_scale"
_STEADY = "--squarecb --gamma_exponent 0 --gamma_scale"  # exploration that never fades

# A name is a family, then after a slash its setting. Each family is shown at its best per task.
PEERS = {
    "vw/default": partial(Vowpal, options=""),
    "vw/squarecb-10": partial(Vowpal, options=f"{SQUARE_CB} 10"),
    "vw/squarecb-1000": partial(Vowpal, options=f"{SQUARE_CB} 1000"),
    "vw/pairs": partial(Vowpal, options=f"{SQUARE_CB} 10 --cubic cca"),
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
