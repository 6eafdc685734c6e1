"""What users call on a learner that takes candidates: `Learner` passes those calls on to here."""

from typing import Any, Protocol

import numpy as np

from rulebandit.core.actions import ANY_ACTION, Choice, Decisions, as_list
from rulebandit.core.arrays import Array, Floats, Ints
from rulebandit.core.rng import Rng
from rulebandit.learners.feedback import Feedback, check_counts, checked_weights
from rulebandit.tables.candidates import (
    CandidateSets,
    are_sets,
    candidate_reader,
    first_highest,
    identified,
    is_context,
    listed_if_few,
    picked,
)
from rulebandit.tables.frames import aligned, as_table
from rulebandit.tables.joining import CodedSets
from rulebandit.tables.pairs import PairSchema
from rulebandit.tables.schema import Field

_HEARD_AT_ONCE = 512


class Chooser(Protocol):
    """What these calls need of a `Learner`."""

    schema: PairSchema
    state: Any
    rng: Rng
    _learn: Any

    def widen(self, fields: list[Field]) -> None: ...
    def upkeep(self) -> None: ...
    def check_reward(self, reward: Any) -> float: ...
    def check_rewards(self, rewards: Any) -> Floats: ...
    def learn_rows(self, rows: Floats, actions: Ints, rewards: Floats) -> None: ...

    def _hear(self, sets: CodedSets, chosen: Floats) -> None:
        """Hear of sets among which another made the choice, and of the pair that it chose."""

    def _draw(self, sets: CodedSets) -> Floats:
        """For each set, the position of a candidate that it has drawn, and its probability."""

    def _expect(self, sets: CodedSets) -> Floats:
        """For each pair, its expected reward, and its score."""


def act(learner: Chooser, context: Any, candidates: Any) -> Choice:
    sets = learner.schema.encode_set(
        context, candidates := listed_if_few(candidates), learner.widen
    )
    ((position, probability),) = learner._draw(sets).tolist()
    return Choice.of(candidate_reader(candidates)(int(position)), probability, int(position))


def best(learner: Chooser, context: Any, candidates: Any) -> Any:
    sets = learner.schema.encode_set(context, candidates := listed_if_few(candidates))
    return candidate_reader(candidates)(int(learner._expect(sets)[:, 0].argmax()))


def act_many(learner: Chooser, table: Any, candidates: Any) -> Decisions:
    candidates = listed_if_few(candidates)
    sets = learner.schema.encode_sets(as_table(table), candidates, learner.widen)
    drawn = np.concatenate([learner._draw(part) for part in sets.parts()])
    positions = drawn[:, 0].astype(np.int64)
    return Decisions(_objects(candidates, positions), drawn[:, 1].copy(), positions)


def best_many(learner: Chooser, table: Any, candidates: Any) -> Array:
    sets = learner.schema.encode_sets(as_table(table), candidates := listed_if_few(candidates))
    positions = [first_highest(learner._expect(part)[:, 0], part.starts) for part in sets.parts()]
    return _objects(candidates, np.concatenate(positions))


def expected(learner: Chooser, table: Any, candidates: Any) -> Floats:
    candidates = listed_if_few(candidates)
    if is_context(table):
        return learner._expect(learner.schema.encode_set(table, candidates))[:, 0].copy()
    sets = learner.schema.encode_sets(as_table(table), candidates)
    rewards = np.concatenate([learner._expect(part)[:, 0] for part in sets.parts()])
    return rewards if are_sets(candidates) else rewards.reshape(-1, len(sets.candidates))


def learn(learner: Chooser, context: Any, chosen: Any, reward: Any, candidates: Any) -> None:
    value = learner.check_reward(reward)
    if candidates is None:
        pair = learner.schema.encode_pair(context, chosen, learner.widen)
        if learner._learn(learner.state, pair, 0, value, learner.rng):
            learner.upkeep()
    else:
        learn_among(learner, feedback(learner, [context], [chosen], [value], [candidates]))


def learn_among(learner: Chooser, feedback: Feedback) -> None:
    """The sets are heard a few at a time, since who led in each depends on what was learned."""
    for start in range(0, len(feedback.rows), _HEARD_AT_ONCE):
        part = slice(start, start + _HEARD_AT_ONCE)
        if feedback.sets:
            learner._hear(feedback.sets.take(part), learner.schema.up_to_date(feedback.rows[part]))
        learner.learn_rows(feedback.rows[part], feedback.actions[part], feedback.rewards[part])


def feedback(
    learner: Chooser, table: Any, chosen: Any, rewards: Any, candidates: Any, weights: Any = None
) -> Feedback:
    """Check and code the rows of past choices, and the sets that they were made among."""
    contexts, schema = as_table(table), learner.schema
    taken = identified(_listed(aligned(table, chosen, "actions")))
    values = learner.check_rewards(aligned(table, rewards, "rewards"))
    check_counts(len(contexts), len(taken), len(values))
    each = checked_weights(aligned(table, weights, "weights"), len(values))
    offer = (
        None
        if candidates is None
        else schema.checked_sets(len(contexts), listed_if_few(candidates), taken)
    )
    rows = schema.pairs(contexts, CandidateSets(taken, np.arange(len(taken) + 1)), learner.widen)
    sets = None if offer is None else schema.encode_sets(contexts, offer, learner.widen)
    indices = np.zeros(len(rows), np.int64)
    return Feedback(schema.up_to_date(rows), indices, values, ANY_ACTION, each, sets)


def _listed(chosen: Any) -> Any:
    """A column of dicts, such as `act_many` gives, as a list."""
    is_column = len(getattr(chosen, "shape", ())) == 1 and not getattr(chosen.dtype, "names", None)
    return as_list("actions", chosen) if is_column else chosen


def _objects(candidates: Any, positions: Ints) -> Array:
    return np.fromiter(picked(candidates, positions), object, len(positions))
