"""Why the model expects what it does in one context.

A cause's effect is the expected reward, less what it would be without its part of the score:

    a term      (sum of stacking weights) * w_j * code(j, a) * ([j holds] - its coverage)
    an id       (sum of stacking weights) * its effect
    an expert   its stacking weight * (its logit - the rules' logit)

So a term is credited with how the context differs from a typical one, as a linear model's Shapley
values are (Lundberg and Lee 2017). The link is curved, so effects do not add up exactly.
A candidate is compared with the others of its set, so the coverage is then taken over those.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.model.action_coding import code
from rulebandit.learners.rulebandit.model.effects import effect_of
from rulebandit.learners.rulebandit.model.exposure import units
from rulebandit.learners.rulebandit.model.link import logistic, unscaled
from rulebandit.learners.rulebandit.model.prediction import Prediction
from rulebandit.learners.rulebandit.model.stacking import KERNEL, LINEAR, RULES
from rulebandit.learners.rulebandit.model.tails import tail_mean
from rulebandit.learners.rulebandit.state import RuleBanditState, expected_rewards
from rulebandit.rules.conditions import shown
from rulebandit.rules.literals import Term, all_hold, opposite
from rulebandit.rules.translation import described
from rulebandit.tables.candidates import PREFIX
from rulebandit.tables.pairs import KEY_SLOT
from rulebandit.tables.schema import Schema


class Outlook(NamedTuple):
    """An action's expected reward, and how much each term raises or lowers it, largest first."""

    reward: float
    terms: dict[str, float]


class Explanation(dict[Any, Outlook]):
    """An `Outlook` for each action, the best first."""

    def __str__(self) -> str:
        lines = []
        for action, (reward, terms) in self.items():
            lines.append(f"{shown(action)}: {reward:.3g}")
            lines += [f"  {effect:+9.2g}  {term}" for term, effect in terms.items()]
        return "\n".join(lines)


def explanation(
    state: RuleBanditState,
    schema: Schema,
    actions: Sequence[Any],
    x: Floats,
    coverage: Floats | None = None,
) -> Explanation:
    (rewards,), prediction = expected_rewards(state, x[None]), state.work.prediction
    causes, link = _causes(state, prediction, schema, coverage), state.link
    notable = config.NOTABLE_EFFECT * link.prior_variance**0.5
    outlooks = Explanation()
    for a in np.argsort(state.controls.costs - rewards, kind="stable"):
        reward, score = float(rewards[a]), prediction.scores[a]
        tail = tail_mean(state.tails, prediction.leaves, a, 0.0)
        effects = [
            (name, reward - tail - unscaled(link, logistic(float(score - parts[a]))))
            for name, parts in causes.items()
            if abs(parts[a]) > notable
        ]
        if abs(tail) > config.NOTABLE_TAIL * abs(reward - tail):
            effects.append((f"(rare large {'rewards' if tail > 0 else 'losses'})", tail))
        largest = sorted(effects, key=lambda effect: -abs(effect[1]))[: config.SHOWN_EFFECTS]
        outlooks[actions[a]] = Outlook(reward, dict(largest))
    return outlooks


def explanation_among(
    state: RuleBanditState, schema: Schema, names: Sequence[Any], pairs: Floats
) -> Explanation:
    outlooks, exposure, rows = {}, state.exposure, np.arange(len(pairs))
    terms = map(state.rules.term, range(len(state.rules.tries)))
    coverage = np.array([all_hold(t, pairs, rows).mean() for t in terms]) if rows[1:].size else None
    for name, pair, size in zip(names, pairs, units(exposure, pairs).tolist(), strict=True):
        ((rate, causes),) = explanation(state, schema, [name], pair, coverage).values()
        effects = {cause: effect * size for cause, effect in causes.items()}
        for slot in exposure.slots if size != exposure.typical else ():
            column = schema.fields[slot].name.removeprefix(PREFIX)
            effects[f"(in proportion to {column})"] = rate * (size - exposure.typical)
        outlooks[name] = Outlook(
            rate * size, dict(sorted(effects.items(), key=lambda t: -abs(t[1])))
        )
    return Explanation(sorted(outlooks.items(), key=lambda entry: -entry[1].reward))


def _causes(
    state: RuleBanditState, prediction: Prediction, schema: Schema, coverage: Floats | None
) -> dict[str, Floats]:
    """Each cause's part of every action's score."""
    rules, weights = state.rules, state.experts.stacking.weights
    active = set(prediction.active[: prediction.active_count[0]].tolist())
    actions, coverage = (
        np.arange(len(prediction.scores)),
        rules.coverage if coverage is None else coverage,
    )
    causes: dict[str, Floats] = {}
    for j in range(1, len(coverage)):
        term, unusual = rules.term(j), (j in active) - coverage[j]
        name = described(schema, term) if j in active else _denied(schema, term, prediction.context)
        part = weights.sum() * rules.weights[j] * unusual * code(rules.coding, j, actions, True)
        name = name.replace(" and neither is missing", "")  # which the row at hand shows
        causes[name] = causes.get(name, 0) + part
    if state.controls.among_candidates:
        own = effect_of(state.effects, prediction.context[KEY_SLOT])[0]
        causes["(its own record)"] = np.array([weights.sum() * own])
    moves = weights[:, None] * (prediction.logits - prediction.logits[RULES])
    causes["(trends across the columns)"] = moves[LINEAR:KERNEL].sum(0)
    causes["(similar past cases)"] = moves[KERNEL:].sum(0)
    return causes


def _denied(schema: Schema, term: Term, x: Floats) -> str:
    """In words, that a term does not hold."""
    if len(term) > 1:
        return f"not ({described(schema, term)})"
    return described(schema, (opposite(term[0], x[term[0].slot]),))
