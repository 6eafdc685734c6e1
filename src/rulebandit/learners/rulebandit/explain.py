"""Why the model expects what it does in one context."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats
from rulebandit.learners.rulebandit.blend import CASES, TERMS, TRENDS
from rulebandit.learners.rulebandit.link import reward_at
from rulebandit.learners.rulebandit.model import RuleModel, expect_rows
from rulebandit.rules.coded import Term, at_least, present, under
from rulebandit.rules.conditions import described, shown
from rulebandit.tables.schema import Schema

_NOTABLE = 0.05  # of the spread of scores
_SHOWN = 8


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


def explanation(model: RuleModel, schema: Schema, actions: Sequence[Any], x: Floats) -> Explanation:
    rewards = np.empty((1, len(actions)))
    expect_rows(model, x[None], rewards)
    causes = _causes(model, schema, x)
    outlooks = Explanation()
    for a in np.argsort(model.costs - rewards[0], kind="stable"):
        reward, score = float(rewards[0, a]), model.scores.blended[a]
        effects = [
            (name, reward - reward_at(model.scale, float(score - pushes[a])))
            for name, pushes in causes.items()
            if abs(pushes[a]) > _NOTABLE * model.scale.spread**0.5
        ]
        outlooks[actions[a]] = Outlook(
            reward, dict(sorted(effects, key=lambda e: -abs(e[1]))[:_SHOWN])
        )
    return outlooks


def _causes(model: RuleModel, schema: Schema, x: Floats) -> dict[str, Floats]:
    """What each term and aide adds to the scores of the context just scored, beyond its usual."""
    terms, trust, actions = model.terms, model.aides.blend.trust, len(model.costs)
    holding = set(terms.holding[: terms.held[0]].tolist())
    usual = terms.tries.sum(1) / max(terms.tries[0].sum(), 1)
    causes: dict[str, Floats] = {}
    for j in range(1, len(usual)):
        reach = terms.reach[j, 0] * (np.arange(actions) == terms.actions[j]) + terms.reach[j, 1]
        push = trust.sum() * terms.mean[actions + j] * ((j in holding) - usual[j]) * reach
        name = (
            described(schema, terms.term(j)) if j in holding else _denied(schema, terms.term(j), x)
        )
        causes[name] = causes.get(name, 0) + push
    # An aide is credited with how it moves the scores away from what the terms alone would say.
    moves = trust[:, None] * (model.scores.logits - model.scores.logits[TERMS])
    causes["(trends across the columns)"] = moves[TRENDS:CASES].sum(0)
    causes["(similar past cases)"] = moves[CASES:].sum(0)
    return causes


def _denied(schema: Schema, term: Term, x: Floats) -> str:
    """In words, that a term does not hold."""
    if len(term) > 1:
        return f"not ({described(schema, term)})"
    span = term[0]
    if math.isnan(x[span.slot]):
        opposite = present(span.slot, negated=True)
    elif math.isinf(span.low) == math.isinf(span.high):
        opposite = span._replace(negated=not span.negated)
    elif math.isinf(span.high):
        opposite = under(span.slot, span.low)
    else:
        opposite = at_least(span.slot, math.nextafter(span.high, math.inf))
    return described(schema, (opposite,))
