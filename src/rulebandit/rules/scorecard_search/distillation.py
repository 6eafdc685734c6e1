"""Distils a model into the scorecard that maximises

    mean over sets of value(the candidate with the most points) - cost * penalties

where tied candidates count alike. The penalties are a rule list's, and the cost is a share of the
*stake*: what the model gains over choosing at random. Whole points for few conditions are the aim
of SLIM too (Ustun and Rudin 2016). The objective is a step function, so rules are proposed and
weighed by a smooth stand-in, and kept only if they pay under the objective itself.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.core.errors import real, whole
from rulebandit.rules.literals import Term
from rulebandit.rules.rule import PointsRule
from rulebandit.rules.rule_list.bin_masks import BinMasks
from rulebandit.rules.scorecard import Scorecard
from rulebandit.rules.scorecard_search import config
from rulebandit.rules.scorecard_search.binned_sets import BinnedSets
from rulebandit.rules.scorecard_search.conditional_logit import ConditionalLogit
from rulebandit.rules.scorecard_search.growth import Growth, Luck
from rulebandit.rules.scorecard_search.selection import Card, Selection, merit, rewards
from rulebandit.rules.scorecard_search.turnover import lasting
from rulebandit.rules.translation import spelled_out
from rulebandit.tables.binning import FIRST_EDGE_BIN, MISSING_BIN
from rulebandit.tables.candidates import spans
from rulebandit.tables.pairs import KEY_SLOT, Attribute, PairSchema, Relation, slots_of
from rulebandit.tables.schema import OTHER, Field


def distil_scorecard(
    schema: PairSchema, pairs: Floats, starts: Ints, values: Floats, scores: Floats,
    seeds: Sequence[Term], *, price: float = 0.0, max_rules: int | None = None,
) -> Scorecard:  # fmt: skip
    """Set i is the coded `pairs[starts[i]:starts[i + 1]]`, and the oldest comes first. A model
    expects the rewards in `values`, which are `scores` on its additive scale. `seeds` are its
    terms, most believed first. A condition must add at least `price` to the mean reward."""
    price = real("price", price, 0)
    most = config.USUAL_RULES if max_rules is None else whole("max_rules", max_rules)
    if not len(pairs):
        return Scorecard(())
    starts, values = np.ascontiguousarray(starts, np.int64), np.asarray(values, np.float64)
    tops = np.maximum.reduceat(values, starts[:-1])
    values = values - np.repeat(tops, np.diff(starts))

    def given_up(points: Ints) -> float:
        return abs(float(rewards(points.astype(np.int16), values, starts).mean()))

    stake = given_up(np.zeros(len(pairs), np.int64))
    if not most or stake <= max(price, 1e-12 * np.abs(tops).mean()):
        return Scorecard((), stake)
    cost = max(price / stake, config.CONDITION_COST)
    rules = _best_rules(schema, pairs, starts, values / stake, scores, seeds, cost, most)
    card = Scorecard.of(rules, None, schema.context.slots.keys() & schema.candidate.slots.keys())
    return replace(card, given_up=given_up(card.points(schema.table(pairs))))


def _best_rules(
    schema: PairSchema, pairs: Floats, starts: Ints, shares: Floats, scores: Floats,
    seeds: Sequence[Term], cost: float, most: int,
) -> list[PointsRule]:  # fmt: skip
    """`shares` are values less their set's best, and like the `cost` they are in stakes."""
    masks = _bin_masks(schema, pairs, starts, shares, seeds)
    fields = [schema.fields[slot] for slot in masks.slots]
    fixed = np.array([type(field) is Field for field in fields], np.bool_)
    if fixed.all():
        return []
    rows, few_starts = _search_sample(starts, shares)
    sets, few = (
        BinnedSets(masks.data(part, np.zeros((0, 0))), bounds, fixed)
        for part, bounds in ((pairs, starts), (pairs[rows], few_starts))
    )
    luck = _luck(fields, pairs[:, KEY_SLOT], starts, rows)
    terms = [*filter(few.tells_apart, map(masks.mask, seeds))][: config.MAX_SEEDS]
    selection = Selection(sets, shares / cost, fixed | luck.columns if luck else fixed)
    card = selection.judged([], np.zeros(0))
    for regret in config.TARGET_REGRETS:
        logit = ConditionalLogit(few, shares[rows], scores[rows], regret)
        growth = Growth(logit, terms, config.GROWTH_DISCOUNT * cost, luck)
        found = _searched(growth, selection, min(most, config.MAX_RULES))
        card = found if found.merit > card.merit + config.ADJUSTMENT_COST else card
    rules = [
        _natural(schema, masks, sets, mask, points)
        for mask, points in zip(card.masks, selection.points(card).tolist(), strict=True)
    ]
    return sorted(rules, key=lambda rule: (-rule.points, len(rule.conditions), rule.when))


def _searched(growth: Growth, selection: Selection, most: int) -> Card:
    """Grow until more rules bring nothing, then simplify and adjust."""
    fit = kept = growth.empty
    best, idle, due = selection.judged(fit.masks, fit.weights), 0, 2
    for _ in range(2 * most + config.PATIENCE):
        if idle == config.PATIENCE or len(fit.masks) > most or not (grown := growth.grown(fit)):
            break
        fit, idle = grown, idle + 1
        if len(fit.masks) >= due:
            fit, due = growth.refitted(fit), 2 * due
        if (card := selection.judged(fit.masks, fit.weights)).merit > best.merit:
            best, kept, idle = card, fit, 0
    fit = growth.refitted(kept)
    best = max(best, selection.judged(fit.masks, fit.weights), key=merit)
    best = selection.simplified(best, growth.logit, most)
    for _ in range(config.MAX_SWEEPS):
        if (card := selection.adjusted(best)).merit <= best.merit:
            break
        best = selection.simplified(card, growth.logit, most)
    return best


def _bin_masks(
    schema: PairSchema, pairs: Floats, starts: Ints, shares: Floats, seeds: Sequence[Term]
) -> BinMasks:
    """Bins for the columns that tell most, with none for a category that will soon be gone."""
    rows = np.random.default_rng(0).permutation(len(pairs))[: config.BINNING_PAIRS]
    sample, fields = pairs[rows], schema.fields
    for slot in (slot for slot in slots_of(fields, Attribute) if fields[slot].kind == "text"):
        if (stays := lasting(pairs[:, slot], starts)) is not None:
            sample[~stays[rows] & ~np.isnan(sample[:, slot]), slot] = OTHER
            kept = set(pairs[stays, slot].tolist())
            seeds = [t for t in seeds if all(a.slot != slot or a.low in kept for a in t)]
    grades = np.quantile(shares[rows], [0.25, 0.5, 0.75, 0.9]).searchsorted(shares[rows], "right")
    return BinMasks(fields, sample, grades, seeds, (), config.OTHER_COLUMNS)


def _luck(fields: list[Field], keys: Floats, starts: Ints, rows: Ints) -> Luck | None:
    """For these `rows`, if the ids turn over. A candidate with no id counts as one of its own."""
    if lasting(keys, starts) is None:
        return None
    ids = np.unique(keys[rows], return_inverse=True, equal_nan=False)[1]
    return Luck(ids, np.array([isinstance(field, Attribute) for field in fields]))


def _search_sample(starts: Ints, shares: Floats) -> tuple[Ints, Ints]:
    """The rows of some sets in which the choice matters, and where each set then starts."""
    matter = np.flatnonzero(np.minimum.reduceat(shares, starts[:-1]) < 0)
    order, sizes = np.random.default_rng(0).permutation(matter), np.diff(starts)
    count = np.cumsum(sizes[order]).searchsorted(config.SEARCH_PAIRS).clip(*config.SEARCH_SETS)
    return spans(starts[order[:count]], sizes[order[:count]])


def _natural(
    schema: PairSchema, masks: BinMasks, sets: BinnedSets, mask: Flags, points: int
) -> PointsRule:
    """A rule or its complement, whichever reads better: the one with the lower penalty, then the
    true side of a boolean or a match, then the one that adds points."""
    fields = [schema.fields[slot] for slot in masks.slots]
    compares = [isinstance(field, Relation) and field.sign != "=" for field in fields]
    forms = [(mask, points), *((other, -points) for other in sets.complement(mask))]

    def awkwardness(form: tuple[Flags, int]) -> tuple[float, bool, bool]:
        column = sets.tested(sets.in_any_context(form[0]))[0]
        flag = fields[column].kind == "boolean" and not compares[column]
        denied = flag and not form[0][sets.bins(column)][FIRST_EDGE_BIN]
        return round(sets.penalty(form[0]), 6), denied, form[1] < 0

    mask, points = min(forms, key=awkwardness)
    conditions = (
        replace(c, missing=bool(mask[sets.bins(column)][MISSING_BIN])) if compares[column] else c
        for column, c in zip(sets.tested(mask), masks.conditions(mask), strict=True)
    )
    return PointsRule(spelled_out(schema, conditions), points)
