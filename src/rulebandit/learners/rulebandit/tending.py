"""After each search: put useless aides to sleep, give them another chance, and refit the rest."""

from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Ints, Singles
from rulebandit.core.saving import storable
from rulebandit.learners.rulebandit.aides import Aides, no_aides
from rulebandit.learners.rulebandit.blend import CASES, TRENDS, pruned, woken
from rulebandit.learners.rulebandit.cases import SHARE, STEP, cases_of
from rulebandit.learners.rulebandit.drift import arrive_sorted
from rulebandit.learners.rulebandit.features import described, features_of
from rulebandit.learners.rulebandit.link import RewardScale, shares
from rulebandit.learners.rulebandit.search import Search
from rulebandit.learners.rulebandit.terms import Terms
from rulebandit.learners.rulebandit.trends import refitted
from rulebandit.learners.rulebandit.window import Window

TRIAL = 1000  # steps that the aides get to show their worth

_MAX_FEATURES, _MAX_COVARIANCES, _MAX_CASES = 256, 2_000_000, 3072
_REPLAY_WORK = 6e7  # bounds the pause when trends are fitted afresh


@storable
class Tending(NamedTuple):
    """The steps at which the aides were last woken, refitted and tended."""

    woken: int = 0
    fitted: int = 0
    tended: int = 0
    variances: Floats = np.zeros(1)  # of their features


def tend(
    aides: Aides, tending: Tending, search: Search, terms: Terms, window: Window, scale: RewardScale
) -> tuple[Aides, Tending]:
    size, actions = len(window.rows), terms.tries.shape[1]
    steps = search.forgotten + size
    if size < 8 or not len(search.grid.slots) or arrive_sorted(window, scale):
        return no_aides(actions, aides.rng), Tending()
    blend = aides.blend
    if steps >= tending.woken + TRIAL:
        blend = pruned(blend, tending.tended / steps, min(size / 5000, 2.0))
    # Ever longer rests keep the trials from costing much time.
    waking = not blend.awake.all() and steps - tending.woken >= min(tending.woken, 10 * size)
    if waking:
        blend = woken(blend, at_start=not tending.woken and size < TRIAL)
    tending = tending._replace(tended=steps, woken=steps if waking else tending.woken)
    if not blend.awake[TRENDS:].any():
        return no_aides(actions, aides.rng), tending

    cases, relevance = aides.cases, _normalised(_used_by(terms, window.rows.shape[1]), search)
    held = np.flatnonzero(cases.records[: cases.counts[0], STEP] >= search.unbroken)
    records, values = cases.records[held], cases.values[:, held]
    rows = records[:, STEP].astype(np.int64) - search.forgotten
    records[:, SHARE] = shares(scale, window.rewards[rows])
    if waking or steps - tending.fitted >= size / 2:
        tending = tending._replace(fitted=steps)
        if fresh := _described_afresh(aides, search, window, scale, relevance):
            aides, known = fresh
            values = described(aides.features, window.rows[rows]).T
            tending = tending._replace(variances=known.var(0, dtype=np.float64))
    emphasis = _emphasis(aides, tending.variances, relevance, search)
    room = max(min(len(held) + size // 2 + 4, _MAX_CASES, 500 + 100_000 // actions), len(held))
    cases = cases_of(values, emphasis, cases.pulls[..., held], records, room, steps, scale.level)
    return aides._replace(cases=cases, blend=blend), tending


def _described_afresh(
    aides: Aides, search: Search, window: Window, scale: RewardScale, relevance: Floats
) -> tuple[Aides, Singles] | None:
    """Aides with new features and trends fitted to them, and the features of the rows fitted.
    That forgets the rows beyond reach, so trends that are sound are then left to carry on."""
    size, actions = len(window.rows), len(aides.trends[0].mean)
    most = min(int((_MAX_COVARIANCES / actions) ** 0.5), _MAX_FEATURES)
    features = features_of(search.grid, window.rows, search.bins, relevance + 0.5, most)
    reach = int(_REPLAY_WORK / (len(features.values) ** 2 + 100 * actions + 2000))
    sound = aides.blend.awake[TRENDS:CASES].any() and not _grown(
        aides.features.slots, features.slots
    )
    if sound and size > reach:
        return None
    recent = window.held(max(size - (reach if sound else min(reach, 5 * TRIAL)), 0))
    known = described(features, recent.rows)
    alone, competing = (refitted(view, known, recent, scale) for view in aides.trends)
    return aides._replace(features=features, trends=(alone, competing)), known


def _emphasis(aides: Aides, variances: Floats, relevance: Floats, search: Search) -> Floats:
    """Cases are alike if they agree on the columns that terms and trends find useful. The weights
    put two random rows a squared distance of 1 apart."""
    slots = aides.features.slots
    slopes = sum((view.mean[:, 1:] ** 2).sum(0) for view in aides.trends) * variances[1:]
    both = relevance + _normalised(np.sqrt(np.bincount(slots, slopes, len(relevance))), search)
    emphasis = np.concatenate([[0], both[slots] + 0.6])
    return np.asarray(emphasis / (2 * np.sum(emphasis * variances) + 1e-9))


def _used_by(terms: Terms, slots: int) -> Floats:
    """How much of the scores' spread the terms owe to each slot."""
    held, lengths = terms.tries.sum(1) / terms.tries[0].sum(), np.diff(terms.ends)
    strength = np.abs(terms.mean[terms.tries.shape[1] :]) * np.sqrt(held * (1 - held))
    each = np.repeat(strength / np.maximum(lengths, 1), lengths)
    return np.bincount(terms.spans[:, 0].astype(np.int64), each, slots).astype(np.float64)


def _normalised(relevance: Floats, search: Search) -> Floats:
    return relevance / float(relevance.sum() / len(search.grid.slots) + 1e-9)


def _grown(old: Ints, new: Ints) -> bool:
    """Whether a fair part of the features' columns is new."""
    return len(new) > len(old) and len(np.setdiff1d(new, old)) > 0.1 * len(np.unique(old))
