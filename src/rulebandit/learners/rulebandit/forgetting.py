"""Which rows leave a full window."""

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.core.jit import entry
from rulebandit.learners.rulebandit.explore import leader_of
from rulebandit.learners.rulebandit.link import RewardScale
from rulebandit.learners.rulebandit.model import RuleModel
from rulebandit.learners.rulebandit.search import Search
from rulebandit.learners.rulebandit.terms import Terms, score_terms
from rulebandit.learners.rulebandit.window import Window


def thinned(model: RuleModel, search: Search, limit: int) -> Window:
    """The latest rows, after some older ones that took an action other than the best.

    Those are kept because a learner that has learned well seldom takes the others: by age alone
    it would lose all evidence of why they are worse, and its rules with it. Tells `search`.
    """
    window, actions = model.window.held(), len(model.costs)
    start = len(window.rows) - limit * 3 // 4
    most = min(limit // 5, 50 * (len(model.terms.actions) + actions))
    older = lagging_rows(model, start)[-most:]
    search.forget(start, older)
    return window.taken(np.concatenate([older, np.arange(start, len(window.rows))]), limit // 2)


def lagging_rows(model: RuleModel, end: int) -> Ints:
    """Which rows before `end` took an action that the terms do not now think the best."""
    window, lagging, scores = model.window, np.empty(end, np.bool_), np.empty(len(model.costs))
    _find_lagging(
        model.terms, model.scale, model.costs, window.rows, window.actions, scores, lagging
    )
    model.scores.context[0] = 0  # scoring other rows has spoiled the kept scores
    return np.flatnonzero(lagging)


@entry
def _find_lagging(
    terms: Terms,
    scale: RewardScale,
    costs: Floats,
    rows: Floats,
    taken: Ints,
    scores: Floats,
    lagging: Flags,
) -> None:
    for i in range(lagging.size):
        score_terms(terms, rows[i], scores)
        lagging[i] = leader_of(scale, scores, costs, lagging[:0]) != taken[i]
