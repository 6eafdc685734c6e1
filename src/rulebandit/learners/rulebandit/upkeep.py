"""Everything that happens between two rewards when a search is due."""

import copy

import numpy as np

from rulebandit.learners.rulebandit.drift import next_watch, outdated_rows
from rulebandit.learners.rulebandit.link import scale_of
from rulebandit.learners.rulebandit.model import RuleModel, new_scores
from rulebandit.learners.rulebandit.search import Search
from rulebandit.learners.rulebandit.tending import Tending, no_aides, on_trial, tend
from rulebandit.learners.rulebandit.window import Window
from rulebandit.tables.schema import Field

from .knobs import P


def refreshed(
    model: RuleModel, search: Search, tending: Tending, fields: list[Field], limit: int
) -> tuple[RuleModel, Search, Tending]:
    """Search the window and plan the next search. What was passed in stays usable meanwhile, so
    that an interruption loses nothing."""
    search, actions, aides = copy.copy(search), len(model.costs), model.aides
    window = search.forget(model.window, max(int(model.window.filled[0]) - limit, 0))
    scale = scale_of(window.rewards, window.fits)
    before = float(np.sum((window.rewards - window.fits) ** 2))
    for turn in range(int(P["repeats"])):
        terms, sheet, design = search.run(fields, window, scale, actions)
        after = float(np.sum((window.rewards - window.fits) ** 2))
        gain, before = (before - after) / scale.span**2, after
        if not turn:
            fresh = (
                window.rewards[-max(int(model.moments[0] / actions), 1) :]
                - window.forecasts[-max(int(model.moments[0] / actions), 1) :]
            )
            payoff = gain / (np.sum(fresh**2) / scale.span**2 + 0.5 * scale.dispersion)
            trust = aides.blend.trust
            search.drive += P["dr"] * (
                min(max(payoff, 0), 1) * (trust[0] / trust.sum()) ** P["tpow"] - search.drive
            )
        if gain < P["again"] * after / scale.span**2 + scale.dispersion:
            break
    outdated = outdated_rows(window, scale, sheet, design) if P["drift"] else 0
    if outdated:
        window = unfitted(search.forget(window, outdated))
        aides, tending = no_aides(actions, aides.rng), Tending()
        for _ in range(3):
            scale = scale_of(window.rewards, window.fits)
            terms, _, _ = search.run(fields, window, scale, actions)
    count, total, squares, mass = model.moments
    if count:
        scale = scale._replace(
            exclusive=float(np.exp(-((np.log(mass * actions / count) / P["esd"]) ** 2))) * 0.999
        )
    seen = squares / count - (total / count) ** 2 if count else scale.spread
    prior = P["sprior"] / (P["sprior"] + len(window.rows))
    scale = scale._replace(
        signal=float(prior * scale.spread + (1 - prior) * max(seen, 0.01 * scale.spread))
    )
    aides, tending = tend(aides, tending, search, terms, window, scale)
    return (
        planned(
            model._replace(scale=scale, terms=terms, aides=aides),
            window,
            outdated > 0,
            on_trial(tending, search.forgotten + len(window.rows)),
            search.drive,
        ),
        search,
        tending,
    )


def planned(
    model: RuleModel, window: Window, drifted: bool, trial: bool, drive: float = 0.0
) -> RuleModel:
    """The next search comes when the forecasts' error has grown by a tenth, so soon after
    surprises, or at the latest when the window has grown by half."""
    size = len(window.rows)
    errors = float(np.sum((window.rewards - window.forecasts) ** 2)) / model.scale.span**2
    noise = float(np.sum((window.rewards - window.fits) ** 2)) / model.scale.span**2
    room = max(4, int(size * P["maxgrow"]))
    recent = (
        float(np.mean((window.rewards - window.forecasts)[size // 2 :] ** 2)) / model.scale.span**2
    )
    return model._replace(
        window=window.with_room(min(room, 2000) if trial else room),
        watch=next_watch(model.watch, size, recent, drifted),
        patience=np.array(
            [P["grow"] * (errors + P["c0"] * model.scale.dispersion) + P["grow2"] * noise]
        )
        / (1 + P["dgrow"] * drive),
        moments=np.zeros(4),
        earliest=size + max(3, int(size * P["mingrow"])),
        scores=new_scores(len(model.costs), window.rows.shape[1]),
    )


def unfitted(window: Window) -> Window:
    """The same rows, with every expectation set back to the mean reward."""
    level = np.full(len(window.rows), window.rewards.mean())
    return window._replace(fits=level, forecasts=level.copy())
