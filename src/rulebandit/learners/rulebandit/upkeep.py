"""Everything that happens between two rewards when a search is due."""

import copy

import numpy as np

from rulebandit.core.arrays import Floats
from rulebandit.learners.rulebandit.aides import no_aides
from rulebandit.learners.rulebandit.blend import TERMS
from rulebandit.learners.rulebandit.drift import outdated_rows
from rulebandit.learners.rulebandit.explore import next_temper
from rulebandit.learners.rulebandit.forgetting import lagging_rows, thinned
from rulebandit.learners.rulebandit.link import RewardScale, scale_of, shares
from rulebandit.learners.rulebandit.model import RuleModel, new_scores
from rulebandit.learners.rulebandit.search import Plan, Search, online_plan
from rulebandit.learners.rulebandit.tending import TRIAL, Tending, tend
from rulebandit.learners.rulebandit.watch import PROBING, new_watch, next_watch
from rulebandit.learners.rulebandit.window import Window
from rulebandit.tables.schema import Field

_STUDIES = 9


def refreshed(
    model: RuleModel, search: Search, tending: Tending, fields: list[Field], limit: int
) -> tuple[RuleModel, Search, Tending]:
    """Search the window and plan the next search. What was passed in stays usable meanwhile, so
    that an interruption loses nothing."""
    search, actions, aides = copy.copy(search), len(model.costs), model.aides
    fresh = int(model.window.filled[0]) - len(search.bins)
    if model.window.filled[0] > limit:
        model = model._replace(window=thinned(model, search, limit))
    elif not len(search.bins):
        # Compile now, with the rest, rather than pause when the window fills.
        lagging_rows(model, 0)
    window = model.window.held()
    if not model.scale.varied:  # what was expected on a made-up scale means nothing
        window.unfit()
    scale = scale_of(window.rewards, window.fits)
    before = _squares(scale, window, window.fits)
    terms, sheet, design = search.run(fields, window, scale, actions, online_plan(search.drive))
    # The payoff is the part of the fresh errors that the search explained, where terms matter.
    surprise = _squares(scale, window, window.forecasts, fresh) + scale.dispersion / 2
    payoff = min(max(before - _squares(scale, window, window.fits), 0) / surprise, 1)
    ruled = float(aides.blend.trust[TERMS] / aides.blend.trust.sum())
    search.drive += 0.3 * (payoff * ruled**0.5 - search.drive)

    outdated, suspicious = 0, False
    regridded = search.gridded == search.forgotten + len(window.rows)
    if model.watch.counts[PROBING] or regridded or fresh > len(window.rows) / 12:
        outdated, suspicious = outdated_rows(window, scale, sheet, design, model.watch)
    if outdated:
        search.forget(outdated)
        window = window.held(outdated)
        window.unfit()
        aides, tending = no_aides(actions, aides.rng), Tending()
        for _ in range(3):
            scale = scale_of(window.rewards, window.fits)
            terms, _, _ = search.run(fields, window, scale, actions, online_plan(search.drive))
    size = len(window.rows)
    aides, tending = tend(aides, tending, search, terms, window, scale)
    model = model._replace(
        scale=scale,
        terms=terms,
        aides=aides,
        watch=new_watch() if outdated else next_watch(model.watch, window, scale, suspicious),
        temper=next_temper(model.temper, scale, size, actions, search.forgotten > 0),
    )
    on_trial = search.forgotten + size < tending.woken + TRIAL
    return planned(model, window, search.drive, 2 * TRIAL if on_trial else size), search, tending


def studied(
    model: RuleModel, search: Search, window: Window, fields: list[Field]
) -> tuple[RuleModel, Search]:
    """Search a log many times over, and sample at length at the end."""
    search, actions = copy.copy(search), len(model.costs)
    window.unfit()
    for turn in range(_STUDIES):
        if turn in (3, 5):  # finer thresholds, near those found so far
            search.regrid(fields, window.rows)
        scale = scale_of(window.rewards, window.fits)
        plan = Plan(1.8, 0.72, 1.0, 60 if turn == _STUDIES - 1 else 8)
        terms, _, _ = search.run(fields, window, scale, actions, plan)
    window.forecasts[:] = window.fits
    temper = next_temper(model.temper, scale, len(window.rows), actions, False)
    model = model._replace(scale=scale, terms=terms, window=window, temper=temper)
    return planned(model, window, 0.0, len(window.rows)), search


def planned(model: RuleModel, window: Window, drive: float, most: int) -> RuleModel:
    """The next search comes once the forecasts have erred by a set part of their errors so far:
    soon while searches pay off, and late where the errors are noise. At the latest it comes when
    the window has grown by half, or by `most` rows."""
    size, scale = len(window.rows), model.scale
    errors = _squares(scale, window, window.forecasts) + 2 * scale.dispersion
    noise = _squares(scale, window, window.fits)
    patience = 0.08 * errors + (0.1 + len(model.terms.actions) / 400) * noise
    roomy = model.window.last(size)
    if len(roomy.rows) < size + 4 + size // 8:
        roomy = window.with_room(4 + size // 2)
    return model._replace(
        window=roomy,
        latest=min(size + max(4, min(size // 2, most)), len(roomy.rows)),
        patience=np.array([patience * (1 + size / 50_000) / (1 + 14 * drive)]),
        earliest=size + max(3, size // 200),
        scores=new_scores(len(model.costs), window.rows.shape[1]),
    )


def _squares(scale: RewardScale, window: Window, expected: Floats, last: int = 0) -> float:
    """The sum of squared errors in shares, over all rows or the `last` ones."""
    return float(
        np.square(shares(scale, window.rewards[-last:]) - shares(scale, expected[-last:])).sum()
    )
