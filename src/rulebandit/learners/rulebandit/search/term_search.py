"""One search: bin the rows, propose terms, sample which belong, and make a rule ensemble of them.

Each search is one Newton step from the last one's fitted values, and its chain starts from the
last one's sample. Afterwards the slab's variance takes an EM step, with pseudo-counts of our own:

    variance <- (sum of E[w^2] + 1.6) / (the sum of inclusion probabilities + 1)

in units of the link's prior variance; the bases' variance does likewise.
"""

from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Array, Bytes, Floats, Ints
from rulebandit.core.rng import Rng
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.model.action_coding import coding_of
from rulebandit.learners.rulebandit.model.link import Link
from rulebandit.learners.rulebandit.model.rule_ensemble import RuleEnsemble
from rulebandit.learners.rulebandit.replay_buffer import ReplayBuffer
from rulebandit.learners.rulebandit.search.bitsets import bitsets_of, offset, term_masks
from rulebandit.learners.rulebandit.search.curve import (
    NO_CURVE,
    curve_precision,
    on_curve,
    with_curve,
    without_curve,
)
from rulebandit.learners.rulebandit.search.gram import Design, gram_of, set_fits
from rulebandit.learners.rulebandit.search.pool import Pool, distinct, joined, root_pool
from rulebandit.learners.rulebandit.search.prior import fit_prior, prior_log_odds
from rulebandit.learners.rulebandit.search.proposals import propose
from rulebandit.learners.rulebandit.search.spike_slab import sample_posterior
from rulebandit.learners.rulebandit.search.splits import (
    NONE,
    Splits,
    edges_in,
    fit_splits,
    renumbered,
)
from rulebandit.tables.binning import (
    REST_BIN,
    Binning,
    binned,
    binning_of,
    fit_binning,
    has_missing,
)
from rulebandit.tables.pairs import Attribute, id_slots, slots_of
from rulebandit.tables.schema import Field

_CERTAIN = 1e3  # as log odds


class Effort(NamedTuple):
    """How one search is to be made."""

    breadth: float  # multiplies the number of parents
    discount: float  # see `prior`
    shared_odds: float
    passes: int


class TermSearch(NamedTuple):
    """What one search leaves for the next."""

    binning: Binning
    binned_at: int  # the step at which the binning was fitted
    bins: Bytes  # of the buffer's oldest rows
    splits: Splits
    pool: Pool
    term_variance: float
    base_variance: float
    rng: Rng

    def keeping(self, spared: Ints, oldest: int) -> "TermSearch":
        """For a buffer that has lost its `oldest` rows, but for those `spared`."""
        binned_and_spared = self.bins[spared[spared < len(self.bins)]]
        return self._replace(bins=np.concatenate([binned_and_spared, self.bins[oldest:]]))

    def ensemble(self, mean: Floats, covariance: Floats, tries: Floats) -> RuleEnsemble:
        """The pool's terms, with this belief about their weights."""
        pool = self.pool
        return RuleEnsemble(
            literals=self.splits.literals[pool.terms[pool.terms != NONE]],
            starts=np.concatenate([[0], np.cumsum(pool.lengths)]),
            coding=coding_of(pool.scopes, pool.actions, tries.shape[1]),
            mean=mean,
            covariance=np.ascontiguousarray(covariance),
            tries=tries,
        )

    def prior_ensemble(self, actions: int) -> RuleEnsemble:
        """The pool's terms, before any evidence."""
        size = actions + self.pool.size
        covariance = config.MAX_PRIOR_VARIANCE * np.eye(size)
        return self.ensemble(np.zeros(size), covariance, np.zeros((self.pool.size, actions)))


def new_search(rng: Rng) -> TermSearch:
    binning, bins = binning_of([], [], []), np.zeros((0, 0), np.uint8)
    return TermSearch(binning, 0, bins, fit_splits(binning, bins), root_pool(), 1.0, 1.0, rng)


def searched(
    search: TermSearch,
    fields: list[Field],
    buffer: ReplayBuffer,
    link: Link,
    actions: int,
    effort: Effort,
    offsets: Floats | None = None,
    curve: int = NO_CURVE,
) -> tuple[TermSearch, RuleEnsemble, Design]:
    """Find the terms for a buffer's rows, and set their `fits` to what the terms alone expect.
    The `offsets` are the part of each row's score that the terms need not explain, and `curve` is
    the slot that is to have one."""
    search = search._replace(pool=without_curve(search.splits, search.pool, curve))
    search, rows = _up_to_date(search, fields, buffer), buffer.rows
    splits, pool, rng = search.splits, search.pool, search.rng
    bitsets = bitsets_of(rows, link, actions, splits, search.bins)
    if offsets is not None:
        offset(bitsets, offsets)
    precision, log_odds = 1 / (search.term_variance * link.prior_variance), np.zeros(1)
    if len(splits.columns):
        prior = fit_prior(splits, pool, actions, effort.shared_odds, precision, effort.discount)
        pool = joined(pool, propose(bitsets, splits, pool, prior, effort.breadth, rng))
        pool = with_curve(splits, pool, curve)
        log_odds = prior_log_odds(prior, splits, pool)
        log_odds[on_curve(splits, pool, curve)] = _CERTAIN
    masks = term_masks(bitsets, splits, pool.terms)
    pool, tried = distinct(pool, masks, log_odds, actions)

    masks = masks.take(tried, 1)
    gram = gram_of(Design(bitsets, masks, coding_of(pool.scopes, pool.actions, actions)))
    precisions = np.where(tried > 0, precision, config.ROOT_PRECISION)
    if (steps := on_curve(splits, pool, curve)).any():
        thresholds = splits.literals["low"][pool.terms[steps, 0]]
        precisions[steps] = config.ROOT_PRECISION
        gram.terms[np.ix_(steps, steps)] += curve_precision(thresholds, link.prior_variance)
    base_precision = 1 / (search.base_variance * link.prior_variance)
    found = sample_posterior(
        gram, precisions, base_precision, log_odds[tried], pool.sampled, effort.passes, rng
    )

    squares = (found.mean**2 + found.covariance.diagonal()) / link.prior_variance
    bases, weights, prior_sum = squares[:actions], squares[actions + 1 :], config.VARIANCE_PRIOR
    sparse = ~steps[found.kept]
    weights, inclusion = weights[sparse[1:]], found.inclusion[sparse]
    search = search._replace(
        pool=pool.take(found.kept)._replace(inclusion=found.inclusion, sampled=found.sampled),
        base_variance=float((bases.sum() + prior_sum) / (actions + 2)),
        term_variance=float((weights.sum() + prior_sum) / (inclusion.sum() + 1)),
    )
    rules = search.ensemble(found.mean, found.covariance, gram.tries[found.kept])
    design = Design(bitsets, masks.take(found.kept, 1), rules.coding)
    set_fits(design, found.mean, link, rows.fits)
    return search, rules, design


def believed(search: TermSearch, buffer: ReplayBuffer, link: Link, mean: Floats) -> RuleEnsemble:
    """The pool's terms with given bases and weights, and the covariance that the rows bear out.
    Sets the rows' `fits`. Each weight's prior variance is the slab's, times its inclusion."""
    rows, pool, actions = buffer.rows, search.pool, len(mean) - search.pool.size
    coding = coding_of(pool.scopes, pool.actions, actions)
    for _ in range(2):  # the second time with the curvatures of these weights' own fits
        bitsets = bitsets_of(rows, link, actions, search.splits, search.bins)
        design = Design(bitsets, term_masks(bitsets, search.splits, pool.terms), coding)
        set_fits(design, mean, link, rows.fits)
    gram = gram_of(design)
    slab = search.term_variance * link.prior_variance * np.maximum(pool.inclusion[1:], 1e-3)
    bases = np.full(actions, search.base_variance * link.prior_variance)
    prior = np.diag(1 / np.concatenate([bases, [1 / config.ROOT_PRECISION], slab]))
    cross = gram.bases[:-1]
    data = np.block([[np.diag(cross[0]), cross.T], [cross, gram.terms[:-1, :-1]]])
    return search.ensemble(mean, np.linalg.inv(prior + data), gram.tries)


def rebinned(
    search: TermSearch, fields: list[Field], buffer: ReplayBuffer, literals: Array | None = None
) -> TermSearch:
    """With thresholds and categories chosen afresh, among them those that the pool uses. Its
    terms are numbers among `literals`, which by default are the splits'."""
    literals = search.splits.literals if literals is None else literals
    wanted = config.TOTAL_THRESHOLDS // max(len(fields), 1)
    thresholds = min(max(wanted, config.MIN_THRESHOLDS), config.MAX_THRESHOLDS)
    contexts = buffer.rows.contexts
    binning = fit_binning(fields, contexts, thresholds, edges_in(search.pool.terms, literals))
    bins = binned(binning, contexts)
    splits = fit_splits(binning, bins)
    if len(slots_of(fields, Attribute)) > 1:  # or else ids are all there is to tell candidates by
        splits.idle_costs[np.isin(splits.literals["slot"], id_slots(fields))] += config.ID_COST
    terms, possible = renumbered(search.pool.terms, literals, splits.literals)
    pool = search.pool._replace(terms=terms).take(possible)
    return search._replace(
        binning=binning, binned_at=buffer.steps, bins=bins, splits=splits, pool=pool
    )


def _up_to_date(search: TermSearch, fields: list[Field], buffer: ReplayBuffer) -> TermSearch:
    """Bin the new rows; or all afresh, once about half are new or the old bins do not suit them."""
    size = int(buffer.filled[0])
    if buffer.steps - search.binned_at <= config.REBIN_FRACTION * size:
        fresh = binned(search.binning, buffer.room.contexts[len(search.bins) : size])
        if not _outgrown(search, fresh):
            return search._replace(bins=np.concatenate([search.bins, fresh]))
    return rebinned(search, fields, buffer)


def _outgrown(search: TermSearch, fresh: Bytes) -> bool:
    """Whether a column first lacks a value, or new rows crowd into a bin at either end of it, as
    they do when it moves past its thresholds or a new category becomes common."""
    if np.any(has_missing(fresh) & ~search.splits.missing):
        return True
    if min(len(fresh), len(search.bins)) < config.MIN_CROWDED_ROWS:
        return False
    old = search.bins[:: 1 + len(search.bins) // config.COVERAGE_SAMPLE_ROWS]
    new = fresh[:: 1 + len(fresh) // config.COVERAGE_SAMPLE_ROWS]
    for end in (REST_BIN, search.splits.last_bins):
        before, now = ((bins == end).mean(0) for bins in (old, new))
        if np.any(now > before + config.CROWDED_FRACTION):
            return True
    return False
