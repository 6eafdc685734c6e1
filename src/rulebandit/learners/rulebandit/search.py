"""One search: propose terms, sample which belong, and hand the result to the online model."""

from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Ints
from rulebandit.core.rng import Rng
from rulebandit.core.saving import storable
from rulebandit.learners.rulebandit.link import RewardScale
from rulebandit.learners.rulebandit.pool import (
    distinct,
    joined,
    reaches,
    root_pool,
)
from rulebandit.learners.rulebandit.prior import log_odds, prior_of
from rulebandit.learners.rulebandit.propose import propose
from rulebandit.learners.rulebandit.regress import Design, refit, sums_of
from rulebandit.learners.rulebandit.sample import posterior
from rulebandit.learners.rulebandit.sheet import Sheet, rows_of, sheet_of
from rulebandit.learners.rulebandit.splits import marks_in, splits_of, translated
from rulebandit.learners.rulebandit.terms import Terms
from rulebandit.learners.rulebandit.window import Window
from rulebandit.tables.grid import binned, grid_of
from rulebandit.tables.schema import Field

_MAX_THRESHOLDS = 24  # a column, and fewer in a wide table
_NONE = np.zeros(0, np.int64)


class Plan(NamedTuple):
    """How one search is to be made."""

    effort: float  # multiplies the number of parents
    discount: float  # see `Prior`
    shared: float  # online, terms that all actions share are easily confused with the policy
    passes: int


def online_plan(drive: float) -> Plan:
    """While searches pay off the world is more rule than noise, so they get wider and bolder."""
    return Plan(1 + 4.5 * drive, 0.72 / (1 + drive), 0.05, 9)


@storable
class Search:
    """What one search leaves for the next: the grid, the binned window and the pool of terms."""

    def __init__(self, rng: Rng) -> None:
        self.rng = rng
        self.drive = 0.0  # how well searches have lately paid off, from 0 to 1
        self.pool = root_pool()
        self.grid = grid_of([], np.zeros((0, 0)))
        self.bins = np.zeros((0, 0), np.uint8)
        self.splits = splits_of(self.grid, self.bins)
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

    def regrid(self, fields: list[Field], rows: Floats) -> None:
        """Choose thresholds and categories afresh, keeping those that the model uses."""
        thresholds = int(np.clip(2000 // max(len(fields), 1), 6, _MAX_THRESHOLDS))
        self.grid = grid_of(fields, rows, thresholds, marks_in(self.splits, self.pool.literals))
        self.bins, self.gridded = binned(self.grid, rows), self.forgotten + len(rows)
        old, self.splits = self.splits, splits_of(self.grid, self.bins)
        literals, possible = translated(self.pool.literals, old, self.splits)
        self.pool = self.pool._replace(literals=literals).take(possible)

    def run(
        self, fields: list[Field], window: Window, scale: RewardScale, actions: int, plan: Plan
    ) -> tuple[Terms, Sheet, Design]:
        """Find the terms for a window's rows, and set its `fits`."""
        self._bin(fields, window.rows)
        sheet = sheet_of(window, scale, actions, self.splits, self.bins)
        ridge, pool, odds = 1 / (self.term_variance * scale.spread), self.pool, np.zeros(1)
        if len(self.grid.slots):
            prior = prior_of(self.splits, pool, actions, plan.shared, ridge, plan.discount)
            pool = joined(pool, propose(sheet, self.splits, pool, prior, plan.effort, self.rng))
            odds = log_odds(prior, self.splits, pool)
        rows = rows_of(sheet, self.splits, pool.literals)
        tried = distinct(pool, rows, odds, actions)
        pool = pool.take(tried)
        design = Design(rows.take(tried, 1), pool.actions, reaches(actions)[pool.kinds])
        sums = sums_of(sheet, design)
        ridges = np.where(tried > 0, ridge, 0.1)  # the root must be free to reach any level
        base_ridge = 1 / (self.base_variance * scale.spread)
        found = posterior(
            sums, ridges, base_ridge, odds[tried], pool.sampled, plan.passes, self.rng
        )

        self.pool = pool.take(found.kept)._replace(beliefs=found.beliefs)
        design = Design(
            design.rows.take(found.kept, 1), self.pool.actions, design.reach[found.kept]
        )
        refit(sheet, design, found.mean, scale, window.fits)
        squares = (found.mean**2 + found.covariance.diagonal()) / scale.spread
        self.base_variance = float((squares[:actions].sum() + 1.6) / (actions + 2))
        self.term_variance = float((squares[actions + 1 :].sum() + 1.6) / (found.beliefs.sum() + 1))
        return self._terms(found.mean, found.covariance, sums.tries[found.kept]), sheet, design

    def _bin(self, fields: list[Field], rows: Floats) -> None:
        """Bin the new rows; or all, on a new grid, once about half are new or a gap has opened."""
        steps = self.forgotten + len(rows)
        if steps - self.gridded <= 0.45 * len(rows):
            fresh = binned(self.grid, rows[len(self.bins) :])
            if not np.any((fresh.min(0, initial=1) == 0) > self.splits.gaps):
                self.bins = np.concatenate([self.bins, fresh])
                return
        self.regrid(fields, rows)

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
