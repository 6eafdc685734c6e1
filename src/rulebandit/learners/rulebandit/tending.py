"""After each search: put useless aides to sleep, give them another chance, and refit the rest."""

from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats
from rulebandit.core.rng import Rng
from rulebandit.core.saving import storable
from rulebandit.learners.rulebandit.aides import Aides
from rulebandit.learners.rulebandit.blend import CASES, TRENDS, pruned, terms_alone, woken
from rulebandit.learners.rulebandit.cases import SHARE, STEP, cases_of
from rulebandit.learners.rulebandit.features import described, features_of, no_features
from rulebandit.learners.rulebandit.link import RewardScale, shares
from rulebandit.learners.rulebandit.search import Search
from rulebandit.learners.rulebandit.terms import Terms
from rulebandit.learners.rulebandit.trends import fitted_trends, new_trends, slope_variance
from rulebandit.learners.rulebandit.window import Window

from .knobs import P

TRIAL = 1000  # steps that the aides get to show their worth
_REPLAY_WORK = 2e8  # bounds the pause when trends are fitted afresh


@storable
class Tending(NamedTuple):
    """When the aides were last woken, and what their features were then."""

    woken: int = 0
    fitted: int = 0
    tended: int = 0
    variances: Floats = np.zeros(1)


def no_aides(actions: int, rng: Rng) -> Aides:
    trends = (
        new_trends(actions, 0, RewardScale(), 0, 1.0),
        new_trends(actions, 0, RewardScale(), 1, 1.0),
    )
    none = (
        np.zeros((1, 0), np.float32),
        np.zeros(1, np.float32),
        np.zeros((2, actions, 0), np.float32),
    )
    return Aides(
        no_features(), trends, cases_of(*none, np.zeros((0, 3)), 0, 0, 0.0), terms_alone(), rng
    )


def with_new_action(aides: Aides) -> Aides:
    """Cases stay, with no pull on the new action. Trends are fitted afresh by the next `tend`."""
    blank = no_aides(aides.cases.pulls.shape[1] + 1, aides.rng)
    cases = aides.cases._replace(pulls=np.pad(aides.cases.pulls, ((0, 0), (0, 1), (0, 0))))
    return blank._replace(cases=cases) if len(aides.features.slots) else blank


def tend(
    aides: Aides, tending: Tending, search: Search, terms: Terms, window: Window, scale: RewardScale
) -> tuple[Aides, Tending]:
    size, actions = len(window.rows), terms.tries.shape[1]
    steps = search.forgotten + size
    if size < 8 or not len(search.grid.slots) or _arrive_sorted(window, scale):
        return no_aides(actions, aides.rng), Tending()
    blend = (
        aides.blend
        if steps < tending.woken + TRIAL
        else pruned(aides.blend, min(tending.tended / steps, 1))
    )
    review = steps - tending.fitted >= size / 2 or not tending.fitted
    tending = tending._replace(tended=steps)
    # A long rest keeps the trials from costing much time.
    rested = steps - tending.woken >= min(tending.woken, 10 * size)
    if not blend.awake.all() and (rested or not tending.fitted):
        review = True
        blend, tending = woken(blend, first=not tending.fitted), tending._replace(woken=steps)
    if not blend.awake[1:].any():
        return no_aides(actions, aides.rng)._replace(blend=blend), tending
    relevance = _normalised(_term_relevance(terms, window.rows.shape[1]), search)
    features, trends, cases = aides.features, aides.trends, aides.cases
    held = np.flatnonzero(cases.records[: cases.counts[0], STEP] >= search.unbroken)
    records, pulls, values = cases.records[held], cases.pulls[..., held], cases.values[:, held]
    rows = records[:, STEP].astype(np.int64) - search.forgotten
    records[:, SHARE] = shares(scale, window.rewards[rows])
    if review:
        tending = tending._replace(fitted=steps)
        most = int(np.clip((2e6 / actions) ** 0.5, 8, P["most"]))
        fresh = features_of(search.grid, window.rows, search.bins, relevance + 0.5, most)
        affordable = int(P["replaywork"] / (len(fresh.values) ** 2 + 100 * actions + 2000))
        # Fitting afresh forgets the rows beyond reach, so sound trends are left to carry on.
        if (
            size <= affordable
            or not aides.blend.awake[TRENDS:CASES].any()
            or _unseen(fresh.slots, features.slots)
        ):
            features, recent = fresh, window.held(max(size - affordable, 0))
            known = described(features, recent.rows)
            start = P["ltau"] * scale.spread / 4 / (1 + size / 100)
            first, second = (
                fitted_trends(
                    known,
                    recent,
                    scale,
                    new_trends(actions, known.shape[1], scale, view, slope_variance(old, start)),
                )
                for view, old in enumerate(trends)
            )
            trends, values = (first, second), described(features, window.rows[rows]).T
            tending = tending._replace(variances=known.var(0, dtype=np.float64))
    slopes = sum((view.mean[:, 1:] ** 2).sum(0) for view in trends) * tending.variances[1:]
    relevance += _normalised(np.sqrt(np.bincount(features.slots, slopes, len(relevance))), search)
    emphasis = np.concatenate([[0], (relevance / 2 + P["relfloor"])[features.slots] ** P["relpow"]])
    emphasis *= P["width"] / (2 * emphasis @ tending.variances + 1e-9)
    room = int(max(min(P["room"], len(held) + size // 2 + 4, 100_000 // actions + 500), len(held)))
    cases = cases_of(values, emphasis, pulls, records, room, steps, scale.level)
    return Aides(features, trends, cases, blend, aides.rng), tending


def _arrive_sorted(window: Window, scale: RewardScale) -> bool:
    """Whether like outcomes come in runs, as when failures are reported in a batch of their own.
    Forecasts then flatter whatever follows the latest rows, so trust cannot be measured."""
    errors = shares(scale, window.rewards[-20_000:]) - shares(scale, window.fits[-20_000:])
    echo = np.sum(errors[1:] * errors[:-1]) / (np.sum(errors * errors) + 25 * scale.dispersion)
    return bool(echo > 0.25)


def _unseen(new: Floats, old: Floats) -> bool:
    """Whether a fair part of the columns is new."""
    return len(np.setdiff1d(new, old)) > 0.1 * len(np.unique(old)) and len(new) > len(old)


def _term_relevance(terms: Terms, slots: int) -> Floats:
    """How much of the scores' spread the terms owe to each slot."""
    held, lengths = terms.tries.sum(1) / terms.tries[0].sum(), np.diff(terms.ends)
    strength = np.abs(terms.mean[terms.tries.shape[1] :]) * np.sqrt(held * (1 - held))
    each = np.repeat(strength / np.maximum(lengths, 1), lengths)
    return np.bincount(terms.spans[:, 0].astype(np.int64), each, slots).astype(np.float64)


def _normalised(relevance: Floats, search: Search) -> Floats:
    return relevance / (relevance.sum() / len(search.grid.slots) + 1e-9)
