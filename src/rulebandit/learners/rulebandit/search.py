"""One search: propose terms, sample which belong, and hand the result to the online model."""

import numpy as np

from rulebandit.core.arrays import Floats, Ints
from rulebandit.core.rng import Rng
from rulebandit.core.saving import storable
from rulebandit.learners.rulebandit.link import RewardScale
from rulebandit.learners.rulebandit.pool import (
    VERSUS,
    Pool,
    joined,
    log_odds,
    prior_of,
    reaches,
    root_pool,
)
from rulebandit.learners.rulebandit.propose import propose
from rulebandit.learners.rulebandit.regress import Design, refit, sums_of
from rulebandit.learners.rulebandit.sample import posterior
from rulebandit.learners.rulebandit.sheet import Sheet, rows_of, sheet_of
from rulebandit.learners.rulebandit.splits import marks_in, splits_of, translated
from rulebandit.learners.rulebandit.terms import Terms
from rulebandit.learners.rulebandit.window import Window
from rulebandit.tables.grid import binned, grid_of
from rulebandit.tables.schema import Field

from .knobs import P

_NONE = np.zeros(0, np.int64)


@storable
class Search:
    """What one search leaves for the next: the grid, the binned window and the pool of terms."""

    def __init__(self, rng: Rng) -> None:
        self.rng = rng
        self.drive = 0.0
        self.pool = root_pool()
        self.grid = grid_of([], np.zeros((0, 0)))
        self.splits = splits_of(self.grid, np.zeros(0, np.bool_))
        self.bins = np.zeros((0, 0), np.uint8)
        self.forgotten = self.gridded = 0  # rows that have left the window; steps at the last grid
        self.unbroken = 0  # the step from which the window has every row
        self.term_variance = self.base_variance = 1.0  # as shares of the scale's spread

    def first_terms(self, actions: int) -> Terms:
        """The pool's terms, before any evidence."""
        terms = len(self.pool.kinds)
        return self._terms(
            np.zeros(actions + terms), 4 * np.eye(actions + terms), np.zeros((terms, actions))
        )

    def forget(self, rows: int, spared: Ints = _NONE) -> None:
        """Hear that the window has lost its oldest `rows`, but for those `spared`."""
        if rows <= len(self.bins):
            self.bins = np.concatenate([self.bins[spared], self.bins[rows:]])
        else:
            self.bins = self.bins[:0]
        self.unbroken = max(self.unbroken, self.forgotten + rows)
        self.forgotten += rows - len(spared)

    def _regrid(self, fields: list[Field], rows: Floats) -> None:
        """Choose thresholds and categories afresh, keeping those that the model uses."""
        thresholds = int(np.clip(2000 // max(len(fields), 1), 6, P["thresholds"]))
        self.grid = grid_of(fields, rows, thresholds, marks_in(self.splits, self.pool.literals))
        self.bins = binned(self.grid, rows)
        old, self.splits = (
            self.splits,
            splits_of(self.grid, (self.bins.min(0, initial=1) == 0) | (self.grid.sizes == 0)),
        )
        literals, possible = translated(self.pool.literals, old, self.splits)
        self.pool = self.pool._replace(literals=literals).take(possible)

    def run(
        self,
        fields: list[Field],
        window: Window,
        scale: RewardScale,
        actions: int,
        studying: bool = False,
        passes: int = 0,
    ) -> tuple[Terms, Sheet, Design]:
        """Find the terms for a window's rows, and set its `fits`."""
        size = len(window.rows)
        fresh = binned(self.grid, window.rows[len(self.bins) :])
        self.bins = np.concatenate([self.bins, fresh])
        new_gap = np.any((fresh.min(0, initial=1) == 0) > self.splits.gaps)
        if new_gap or self.forgotten + size - self.gridded > size * P["regrid"]:
            self._regrid(fields, window.rows)
            self.gridded = self.forgotten + size
        sheet = sheet_of(window, scale, actions, self.splits, self.bins)
        rng, effort = self.rng, 3.0 if studying else P["effort"] * (1 + P["deffort"] * self.drive)
        ridge = 1 / (self.term_variance * scale.spread)
        pool, odds = self.pool, np.zeros(1)
        if len(self.grid.slots):
            prior = prior_of(
                self.splits,
                pool,
                actions,
                1.0 if studying else P["shared"],
                ridge,
                P["gamma"] / (1 + P["dgamma"] * self.drive),
            )
            pool = joined(pool, propose(sheet, self.splits, pool, prior, effort, rng))
            odds = log_odds(prior, self.splits, pool)
        rows = rows_of(sheet, self.splits, pool.literals)
        distinct = _distinct(pool, rows, odds, actions)
        pool, odds = pool.take(distinct), odds[distinct]
        design = Design(rows.take(distinct, 1), pool.actions, reaches(actions)[pool.kinds])
        sums = sums_of(sheet, design)
        ridges = np.full(len(distinct), ridge)
        ridges[0] = 0.1
        base_ridge = 1 / (self.base_variance * scale.spread)
        found = posterior(
            sums, ridges, base_ridge, odds, pool.sampled, passes or int(P["passes"]), rng
        )
        self.pool = pool.take(found.kept)._replace(beliefs=found.beliefs)
        design = Design(
            design.rows.take(found.kept, 1), self.pool.actions, design.reach[found.kept]
        )
        refit(sheet, design, found.mean, scale, window.fits)
        squares = (found.mean**2 + found.covariance.diagonal()) / scale.spread
        self.base_variance = float((squares[:actions].sum() + 2 * P["itau"]) / (actions + 2))
        self.term_variance = min(
            float((squares[actions + 1 :].sum() + 2 * P["tau0"]) / (found.beliefs[1:].sum() + 2)),
            P["taumax"],
        )
        return self._terms(found.mean, found.covariance, sums.tries[found.kept]), sheet, design

    def _terms(self, mean: Floats, covariance: Floats, tries: Floats) -> Terms:
        real = self.pool.literals >= 0
        return Terms(
            self.splits.spans[self.pool.literals[real]],
            np.concatenate([[0], np.cumsum(real.sum(1))]),
            self.pool.actions,
            reaches(tries.shape[1])[self.pool.kinds],
            mean,
            np.ascontiguousarray(covariance),
            tries,
            np.zeros(len(real), np.int64),
            np.zeros(1, np.int64),
            np.zeros(len(mean)),
        )


def _distinct(pool: Pool, rows: Ints, log_odds: Floats, actions: int) -> Ints:
    """The shortest and likeliest of each set of terms that do the same on these rows: root first, by action."""
    if actions == 2:
        pool.actions[pool.kinds == VERSUS] = 0
    mixed = (rows ^ (rows >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed ^= mixed >> np.uint64(32)
    keys = (2 * np.arange(len(rows), dtype=np.uint64) + np.uint64(1)) @ mixed + (
        3 * pool.actions + pool.kinds
    ).astype(np.uint64)
    merit = np.where(pool.literals[:, 0] < 0, -np.inf, log_odds - 1e3 * (pool.literals >= 0).sum(1))
    merit[0] = np.inf
    order = np.argsort(-merit, kind="stable")
    _, firsts, twins = np.unique(keys[order], return_index=True, return_inverse=True)
    chosen = order[firsts]
    pool.sampled[chosen] = np.bincount(twins, pool.sampled[order]) > 0
    chosen = np.sort(chosen[merit[chosen] > -np.inf])
    return chosen[np.argsort(pool.actions[chosen], kind="stable")]
