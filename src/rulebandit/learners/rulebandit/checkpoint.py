"""What else, beside the evidence, makes RuleBandit resume exactly.

Its layout follows the code. Raise VERSION when a field, or a field's meaning, changes: a file of
another version is then refitted from its evidence and its terms, by `rebuild`.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Words
from rulebandit.core.errors import InputError
from rulebandit.core.shapes import NonNegative, Positive, Shape, packed, unpacked
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.drift.monitor import Monitor
from rulebandit.learners.rulebandit.expert_refit import Trials
from rulebandit.learners.rulebandit.exploration import Exploration
from rulebandit.learners.rulebandit.fit import Fit, first_fit
from rulebandit.learners.rulebandit.model.effects import NO_EFFECTS, Effects
from rulebandit.learners.rulebandit.model.experts import Experts, in_use
from rulebandit.learners.rulebandit.model.exposure import NO_EXPOSURE, Exposure, per_units
from rulebandit.learners.rulebandit.model.link import Link
from rulebandit.learners.rulebandit.rebuild import Evidence
from rulebandit.learners.rulebandit.replay_buffer import buffer_of
from rulebandit.learners.rulebandit.search.pool import Pool
from rulebandit.learners.rulebandit.search.splits import NONE, Splits, splits_of
from rulebandit.learners.rulebandit.search.term_search import TermSearch
from rulebandit.learners.rulebandit.state import Schedule
from rulebandit.learners.storage import check_cells
from rulebandit.tables.binning import MAX_EDGES, Binning, binned
from rulebandit.tables.schema import Field

VERSION = 1


class Choices(NamedTuple):
    marks: Annotated[Words, Shape("marks")] = np.zeros(0, np.uint64)
    variety: int = 0
    ordered: bool = False


class Checkpoint(NamedTuple):
    """Whatever can be derived, such as the bins, the splits and the tails, is left out."""

    room: int
    width: int
    fits: Annotated[Floats, Shape("rows")]
    forecasts: Annotated[Floats, Shape("rows")]
    greedy: Annotated[Flags, Shape("rows")]

    binning: Binning
    binned_at: int
    binned_rows: Annotated[int, Shape(below="rows + 1")]
    missing: Annotated[Flags, Shape("columns")]
    idle_costs: Annotated[Floats, Shape("literals")]
    pool: Pool
    term_variance: Positive
    base_variance: Positive
    search_rng: Annotated[Words, Shape("1")]

    link: Link
    mean: Annotated[Floats, Shape("actions + terms")]
    covariance: Annotated[Floats, Shape("actions + terms, actions + terms")]
    tries: Annotated[Floats, Shape("terms, actions", low=0)]
    experts: Experts
    trials: Trials
    exploration: Exploration
    monitor: Monitor
    schedule: Schedule
    payoff: NonNegative
    effects: Effects = NO_EFFECTS
    exposure: Exposure = NO_EXPOSURE
    choices: Choices = Choices()


def written_checkpoint(fit: Fit) -> Any:
    state, search, buffer, rows = fit.state, fit.search, fit.state.buffer, fit.state.buffer.rows
    checkpoint = Checkpoint(
        room=buffer.room.size,
        width=buffer.slots,
        fits=rows.fits,
        forecasts=rows.forecasts,
        greedy=rows.greedy,
        binning=search.binning,
        binned_at=search.binned_at,
        binned_rows=len(search.bins),
        missing=search.splits.missing,
        idle_costs=search.splits.idle_costs,
        pool=search.pool,
        term_variance=search.term_variance,
        base_variance=search.base_variance,
        search_rng=search.rng,
        link=state.link,
        mean=state.rules.mean,
        covariance=state.rules.covariance,
        tries=state.rules.tries,
        experts=state.experts,
        trials=fit.trials,
        exploration=state.exploration,
        monitor=state.monitor,
        schedule=state.schedule,
        payoff=fit.payoff,
        effects=state.effects,
        exposure=state.exposure,
        choices=Choices(state.controls.marks, state.variety, state.ordered),
    )
    return packed(checkpoint)


def resumed(stored: Any, evidence: Evidence, fields: list[Field]) -> Fit:
    controls, rows, steps = evidence.controls, evidence.rows, evidence.steps
    sizes = {
        "rows": rows.size,
        "slots": len(fields),
        "actions": len(controls.costs),
        "steps": steps,
    }
    saved = unpacked(Checkpoint, stored, "checkpoint", sizes)
    _check_binning(saved.binning, fields)
    splits = splits_of(saved.binning, saved.missing)._replace(idle_costs=saved.idle_costs)
    _check(saved, splits, evidence, len(fields))

    rows = rows._replace(fits=saved.fits, forecasts=saved.forecasts, greedy=saved.greedy)
    rows = rows._replace(rewards=per_units(saved.exposure, rows.contexts, rows.rewards))
    buffer = buffer_of(rows, saved.room - rows.size, saved.width)
    buffer = buffer._replace(forgotten=steps - rows.size)
    search = TermSearch(
        binning=saved.binning,
        binned_at=saved.binned_at,
        bins=binned(saved.binning, rows.contexts[: saved.binned_rows]),
        splits=splits,
        pool=saved.pool,
        term_variance=saved.term_variance,
        base_variance=saved.base_variance,
        rng=saved.search_rng,
    )
    fit = first_fit(controls._replace(marks=saved.choices.marks), 0).with_state(
        effects=saved.effects,
        variety=saved.choices.variety,
        ordered=saved.choices.ordered,
        exposure=saved.exposure,
        buffer=buffer,
        link=saved.link,
        rules=search.ensemble(saved.mean, saved.covariance, saved.tries),
        experts=saved.experts,
        exploration=saved.exploration,
        monitor=saved.monitor,
        schedule=saved.schedule,
    )
    return Fit(fit.state, search, saved.trials, saved.payoff, evidence.studied).ready()


def _check_binning(binning: Binning, fields: list[Field]) -> None:
    for slot, ordered, edges, size in zip(*binning, strict=True):
        used = edges[:size]
        sound = size <= MAX_EDGES and np.isfinite(used).all() and np.all(used[1:] > used[:-1])
        _require(sound and ordered == (fields[slot].kind != "text"), "binning")
        check_cells(fields[slot], used)


def _check(saved: Checkpoint, splits: Splits, evidence: Evidence, slots: int) -> None:
    """What compiled code relies on, beyond the shapes and ranges that stand beside the fields."""
    pool, experts, rows = saved.pool, saved.experts, evidence.rows
    _require(len(splits.idle_costs) == len(splits.literals), "idle_costs")
    _require(rows.size <= saved.room <= 3 * max(rows.size, config.MAX_BUFFER_ROWS), "room")
    _require(slots <= saved.width <= 2 * slots, "width")
    padding = pool.terms == NONE
    rooted = 0 < pool.size <= config.MAX_TERMS and padding[0].all() and pool.sampled[0]
    padded_last = not padding[1:, 0].any() and np.all(padding[:, 1:] >= padding[:, :-1])
    _require(rooted and padded_last and np.all(np.diff(pool.actions) >= 0), "pool")
    _require(experts.kernel.norms.size or not in_use(experts), "experts.kernel")
    _require([linear.in_view for linear in experts.linear] == [0, 1], "experts.linear")
    _require(experts.stacking.awake[0] and experts.stacking.weights[0], "experts.stacking")
    paired, crosses = evidence.controls.among_candidates, len(experts.crosses.contexts)
    _require(paired == bool(saved.effects.keys.size), "effects")
    _require(bool(crosses) == (paired and in_use(experts)), "experts.crosses")
    inputs = crosses or len(experts.features.variances)
    _require(experts.linear[0].mean.shape[1] == inputs, "experts.linear")
    _require(crosses or not (paired and experts.stacking.weights[1:].any()), "experts.stacking")
    _require(saved.choices.marks.size == evidence.controls.marks.size, "choices")
    _require(saved.exposure.slots.size <= paired, "exposure")
    _require(saved.payoff <= 1, "payoff")


def _require(sound: object, name: str) -> None:
    if not sound:
        raise InputError(f"checkpoint.{name} does not fit the rest of the file")
