"""RuleBandit's public face, and the upkeep that it does between rewards."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rulebandit.core.actions import Named
from rulebandit.core.arrays import Floats
from rulebandit.core.errors import real, whole
from rulebandit.core.jit import entry
from rulebandit.core.rng import new_rng
from rulebandit.learners.base import Learner
from rulebandit.learners.rulebandit import knobs
from rulebandit.learners.rulebandit.blend import PARTS, terms_alone
from rulebandit.learners.rulebandit.cases import cases_of
from rulebandit.learners.rulebandit.features import Features, described, features_of
from rulebandit.learners.rulebandit.link import RewardScale, scale_of
from rulebandit.learners.rulebandit.model import RuleModel, Scores, expected, score
from rulebandit.learners.rulebandit.search import Search
from rulebandit.learners.rulebandit.splits import as_span
from rulebandit.learners.rulebandit.trends import fitted_trends, slope_variance
from rulebandit.learners.rulebandit.window import Window, empty_window
from rulebandit.tables.frames import as_table
from rulebandit.tables.schema import Field

from .knobs import P


class RuleBandit(Learner):
    """Learn which action suits which context, and say it as a few rules."""

    state: RuleModel

    def __init__(
        self,
        actions: Iterable[Any],
        seed: int | None = None,
        *,
        costs: Mapping[Any, float] | None = None,
        window: int | None = None,
    ) -> None:
        super().__init__(actions, seed)
        count = whole("the number of actions", len(self.actions), 1, 2000)
        self.window = None if window is None else whole("window", window, 100, 10_000_000)
        charges = np.zeros(count)
        for action, cost in (costs or {}).items():
            charges[self.actions.index(action)] = real(f"the cost of {action!r}", cost)
        self.search = Search()
        self.forgotten = self.gridded = self.described = 0
        self.log = []
        scale = RewardScale()
        terms = self.search.terms(np.zeros(count + 1), 4 * np.eye(count + 1), np.zeros((1, count)))
        features, trends, cases = self._asleep(count, scale)
        self.state = RuleModel(
            scale,
            empty_window().with_room(4),
            terms,
            features,
            trends,
            cases,
            terms_alone(),
            charges,
            np.zeros(count),
            np.array([np.inf, 0]),
            _scores(count, 0),
            new_rng(seed, 7),
            knobs.array(),
        )

    @staticmethod
    def _asleep(count, scale):
        features = Features(np.zeros(0, np.int64), np.zeros(0), np.zeros(0), np.ones(1, np.float32))
        none = np.zeros((0, 0), np.float32), np.zeros(0, np.int64), np.zeros(0)
        trends = tuple(fitted_trends(*none, count, scale, view, 1.0) for view in (False, True))
        cases = cases_of(
            np.zeros((1, 0), np.float32),
            np.zeros(1, np.float32),
            np.zeros((2, count, 0), np.float32),
            np.zeros(0, np.int64),
            0,
        )
        return features, trends, cases

    @property
    def steps(self) -> int:
        return self.forgotten + int(self.state.window.filled[0])

    def widen(self, fields: list[Field]) -> None:
        window = self.state.window
        if len(fields) > window.rows.shape[1]:
            slots = max(len(fields), window.rows.shape[1] * 5 // 4)
            window = window.with_room(len(window.rows) - int(window.filled[0]), slots)
            self.state = self.state._replace(
                window=window, scores=_scores(len(self.actions), slots)
            )

    def upkeep(self, effort: float = 1.0, passes: int = 0) -> None:
        state, count = self.state, len(self.actions)
        limit = self.window or int(
            np.clip(3_000_000 // max(len(self.schema.fields), 1), 2000, 100_000)
        )
        dropped = max(int(state.window.filled[0]) - limit, 0)
        window = state.window.held(dropped)
        self.forgotten += dropped
        self.search.forget(dropped)
        size = len(window.rows)
        if self.steps - self.gridded > size / 3:
            self.search.regrid(self.schema.fields, window.rows)
            self.gridded = self.steps
        scale = scale_of(window.rewards, window.fits)
        terms, _, _ = self.search.run(window, scale, count, state.rng, effort, passes)
        state = state._replace(scale=scale, terms=terms)
        if P["dense"] and size >= 8 and len(self.search.grid.slots) and not self.search.shared:
            state = self._dense(state, window, dropped)
        surprise = float(np.sum((window.rewards - window.forecasts) ** 2)) / scale.span**2
        state.watch[:] = P["grow"] * (surprise + P["c0"]), size + max(3, size // 50)
        state.scores.context[0] = 0
        self.state = state._replace(window=window.with_room(max(4, int(size * P["maxgrow"]))))

    def _relevance(self, state, slots):
        terms, count = state.terms, len(self.actions)
        held = terms.tries.sum(1) / terms.tries[0].sum()
        strength = np.abs(terms.mean[count:]) * np.sqrt(held * (1 - held))
        lengths = np.diff(terms.ends)
        return np.bincount(
            terms.spans[:, 0].astype(int),
            np.repeat(strength / np.maximum(lengths, 1), lengths),
            slots,
        )

    def _dense(self, state: RuleModel, window: Window, dropped: int) -> RuleModel:
        count, size, scale, blend = len(self.actions), len(window.rows), state.scale, state.blend
        features, trends, cases = state.features, state.trends, state.cases
        slots = window.rows.shape[1]
        relevance = self._relevance(state, slots)
        relevance = (
            relevance / (relevance.sum() / len(self.search.grid.slots) + 1e-9)
            if relevance.any()
            else relevance
        )
        filled = int(cases.filled[0])
        keep = cases.rows[:filled] >= dropped
        rows, pulls = cases.rows[:filled][keep] - dropped, cases.pulls[..., :filled][..., keep]
        first = not self.described
        if first:
            blend.awake[:] = True
            blend.trust[:] = (1 - P["w0"]) / 4
            blend.trust[0] = P["w0"]
            blend.covariance[:] = P["wvar"] * np.eye(PARTS)
        if self.steps >= 2 * self.described and (size <= 3000 or len(features.values) < 32):
            self.described = self.steps
            most = int(np.clip((2e6 / count) ** 0.5, 8, 256))
            features = features_of(
                self.search.grid, window.rows, self.search.bins, relevance + 0.5, most
            )
            values = described(features, window.rows)
            start = P["ltau"] * scale.spread / 4 / (1 + size / 100)
            trends = tuple(
                fitted_trends(
                    values,
                    window.actions,
                    window.rewards,
                    count,
                    scale,
                    old.competing,
                    P["ltau"] * scale.spread / 4 if first else slope_variance(old, scale, start),
                )
                for old in trends
            )
            stock = values[rows].T
            self.variances = values.var(0)
        else:
            stock = cases.values[:, :filled][:, keep]
        linear = sum((t.mean[:, 1:] ** 2).sum(0) for t in trends) * self.variances[1:]
        linear = np.sqrt(np.bincount(features.slots, linear, slots))
        linear /= linear.sum() / len(self.search.grid.slots) + 1e-9
        mix = P.get("rellin", 0.5)
        emphasis = np.r_[
            0, ((1 - mix) * relevance + mix * linear + P["relfloor"])[features.slots] ** P["relpow"]
        ]
        emphasis *= P["width"] / (2 * emphasis @ self.variances + 1e-9)
        cases = cases_of(
            stock,
            emphasis.astype(np.float32),
            pulls,
            rows,
            int(min(P["room"], len(rows) + size // 2 + 4)),
        )
        return state._replace(features=features, trends=trends, cases=cases)

    def study(self, table: Any, actions: Any, rewards: Any) -> None:
        """Learn from a log in one go."""
        with self.lock:
            indices, values = self.actions.indices(actions), self.check_rewards(rewards)
            rows = self.schema.encode_table(as_table(table), self.widen)
            level = np.full(len(rows), values.mean())
            window = Window(
                rows,
                indices,
                values,
                level,
                level.copy(),
                np.zeros(len(rows), np.bool_),
                np.array([len(rows)]),
            )
            self.state = self.state._replace(window=window)
            self.search.shared = True
            for _ in range(8):
                self.upkeep(3.0, 8)
            self.upkeep(3.0, 60)

    def expected(self, table: Any) -> Floats:
        """Each action's expected reward, before costs: (rows, actions)."""
        with self.lock:
            return self._expected(self.schema.encode_table(as_table(table)))

    def _expected(self, rows: Floats) -> Floats:
        values = np.empty((len(rows), len(self.actions)))
        _expect(self.state, np.ascontiguousarray(rows), values)
        return values

    def policy(self, max_rules: int | None = None) -> Any:
        from rulebandit.rules.distil import distil

        with self.lock:
            window, terms = self.state.window.held(), self.state.terms
            rows = np.ascontiguousarray(window.rows[-20000:, : len(self.schema.fields)])
            order = np.argsort(-self.search.pool.beliefs, kind="stable")
            seeds = [
                tuple(map(as_span, terms.spans[terms.ends[j] : terms.ends[j + 1]]))
                for j in order
                if j
            ]
            price = (
                0.3 * float(np.std(window.rewards - window.fits)) / np.sqrt(len(rows))
                if len(rows)
                else 0.0
            )
            return distil(
                self.schema,
                self.actions,
                rows,
                self._expected(rows) - self.state.costs,
                seeds,
                price=price * 0.2,
                max_rules=max_rules,
            )

    def add_action(self, name: Any) -> None:
        with self.lock:
            self.actions = Named([*self.actions, name])
            count, state = len(self.actions), self.state
            features, trends, cases = self._asleep(count, state.scale)
            self.described = 0
            self.state = state._replace(
                terms=self.search.terms(
                    np.zeros(count + len(state.terms.actions)),
                    np.eye(count + len(state.terms.actions)),
                    np.zeros((len(state.terms.actions), count)),
                ),
                features=features,
                trends=trends,
                cases=cases,
                blend=terms_alone(),
                costs=np.r_[state.costs, 0],
                owed=np.r_[state.owed, 10 + self.steps**0.5 / 2],
                scores=_scores(count, state.window.rows.shape[1]),
            )
            if self.steps:
                self.upkeep()


def _scores(actions: int, slots: int) -> Scores:
    return Scores(
        np.zeros(slots + 1),
        np.zeros((PARTS, actions)),
        np.zeros((PARTS, actions)),
        np.zeros((3, actions)),
    )


@entry
def _expect(model: RuleModel, rows: Floats, values: Floats) -> None:
    for i in range(len(rows)):
        score(model, rows[i])
        for a in range(values.shape[1]):
            values[i, a] = expected(model, model.scores.work[0, a])
