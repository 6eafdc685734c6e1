"""Checks of how a learner acts and learns."""

import copy
import math
from itertools import combinations, islice
from random import Random as Chance
from typing import Any

import numpy as np

from rulebandit.core.actions import CANDIDATES
from rulebandit.core.errors import InputError
from rulebandit.experiments.conformance.subject import (
    COLOURS,
    Subject,
    contexts,
    refusal,
    require,
    require_same,
)
from rulebandit.experiments.simulation import simulate
from rulebandit.tables.frames import as_table
from rulebandit.worlds.base import Random
from rulebandit.worlds.dealt import CandidateDeal, Deal, DealtWorld

ROUNDING = 1e-6  # each compiled entry point may order a sum in its own way
_DRAWS = 4000


def beats_random(subject: Subject) -> None:
    learner, random, right = subject.new(), np.random.default_rng(0), []
    for colour, member in random.integers([len(COLOURS), 2], size=(1500, 2)).tolist():
        context = {"colour": COLOURS[colour], "member": bool(member)}
        right.append(subject.reward(context, subject.play(learner, [context])[0].action))
        learner.end_episode()
    share = float(np.mean(right[-500:]))
    require(share > 0.75, f"after 1,000 noiseless trials it is right {share:.0%} of the time")


def learns_from_late_feedback(subject: Subject) -> None:
    """Rewards come 100 at a time and out of order, for copies of the actions."""
    learner, chance = subject.new(), Chance(0)
    for start in range(0, 1500, 100):
        waiting = [(row, subject.act(learner, row).action) for row in contexts(start, 100)]
        chance.shuffle(waiting)
        for context, action in copy.deepcopy(waiting):
            learner.learn(context, action, subject.reward(context, action))
    share = float(np.mean([subject.reward(*decided) for decided in waiting]))
    require(share > 0.75, f"after 1,400 late rewards it is right {share:.0%} of the time")


def tables_equal_dicts(subject: Subject) -> None:
    """A set of candidates may be given as columns."""
    learner, decisions = subject.new(), []
    for context in contexts(0, 150):
        options = subject.options(context)
        columns: Any = {name: [each[name] for each in options] for name in options[0]}
        decisions.append(decision := learner.act(context, **subject.offer(columns)))
        learner.learn(context, decision.action, subject.reward(context, decision.action))
    require_same(subject.play(subject.new(), contexts(0, 150)), decisions, "a table", ROUNDING)


def seed_decides_the_run(subject: Subject) -> None:
    first, again, other = (subject.play(subject.new(s), contexts(0, 150)) for s in (0, 0, 1))
    require_same(first, again, "the same seed")
    certain = all(decision.probability == 1 for decision in first)
    require(first != other or certain, "it draws at random, yet two seeds give one run")


def probabilities_match_frequencies(subject: Subject) -> None:
    (context,) = contexts(150, 1)
    table, options = as_table([context]).take(np.zeros(_DRAWS, np.int64)), subject.options(context)
    for steps in (0, 10, 150):
        for offer in (subject.usual(context), subject.offer(options[1:])):
            decisions = subject.trained(steps).act_many(table, **offer)
            taken = np.array([*map(options.index, decisions.actions)])
            for index in np.unique(taken).tolist():
                times = int(np.sum(taken == index))
                said = float(decisions.probabilities[taken == index].mean())
                margin = 5 * math.sqrt(_DRAWS * said * abs(1 - said)) + 3
                require(
                    0 < said <= 1 and abs(times - _DRAWS * said) <= margin,
                    f"after {steps} steps, an action of probability {said:.4g} "
                    f"was chosen {times} times in {_DRAWS}",
                )


def honours_allowed_sets(subject: Subject) -> None:
    for learner in (subject.new(), subject.trained()):
        for context in contexts(150, 20):
            options = subject.options(context)
            for allowed in map(list, (*combinations(options, 1), *combinations(options, 2))):
                action, probability = learner.act(context, **subject.offer(allowed))
                chosen = action, learner.best(context, **subject.offer(allowed))
                require(
                    all(each in allowed for each in chosen), f"it chose {chosen} from {allowed}"
                )
                sure = len(allowed) > 1 or math.isclose(probability, 1)
                require(sure, f"the only allowed action had probability {probability}")


def looking_changes_nothing(subject: Subject) -> None:
    learner, rows = subject.trained(), [{"unseen": 1.5, "colour": "mauve"}, *contexts(150, 20)]

    def look() -> str:
        seen = [[learner.best(context, **subject.usual(context)) for context in rows]]
        seen += [learner.best_many(rows, **subject.usual_many(rows)).tolist()]
        require(seen[0] == seen[1], "best and best_many disagree")
        if hasattr(learner, "policy"):
            seen += [learner.policy()]
        if hasattr(learner, "explain"):
            seen += [learner.explain(rows[1], **subject.usual(rows[1]))]
        return repr(seen)

    require(look() == look(), "best, policy or explain gives another answer the second time")
    require_same(subject.future(subject.trained()), subject.future(learner), "after a look it")


def refuses_bad_input_untouched(subject: Subject) -> None:
    learner, context = subject.trained(), contexts(150, 1)[0] | {"unseen": True}
    action = subject.options(context)[0]
    for reward in (math.nan, math.inf, -math.inf, "1", None):
        with refusal(f"the reward {reward!r}", InputError, "reward"):
            learner.learn(context, action, reward)  # type: ignore[arg-type]
    with refusal("a batch with one NaN reward", InputError, "reward"):
        learner.learn_many([context] * 2, [action] * 2, [1.0, math.nan])
    (keyword,) = subject.offer([])
    with refusal("an empty set to choose from", InputError, keyword):
        learner.act(context, **subject.offer([]))
    if subject.actions is CANDIDATES:
        _refuses_bad_candidates(learner, context, action | {"id": "unseen", "untold": 1.5})
    else:
        with refusal("a misspelt action", InputError, "action"):
            learner.learn(context, f"{action}x", 1.0)
    with refusal("a column that changes type", InputError, "age"):
        learner.learn(context | {"age": "old"}, action, 1.0)
    require_same(subject.future(subject.trained()), subject.future(learner), "after a refusal it")


def _refuses_bad_candidates(learner: Any, context: dict[str, Any], sound: dict[str, Any]) -> None:
    changed = sound | {"id": "other", "price": "dear"}
    with refusal("a repeated id", InputError, "id"):
        learner.act(context, candidates=[sound, sound])
    with refusal("a batch with one empty set", InputError, "candidates"):
        learner.act_many([context] * 2, candidates=[[sound], []])
    with refusal("a name in place of a candidate", InputError, "candidate"):
        learner.learn(context, sound["id"], 1.0)
    for offered in ([changed], [sound, changed]):
        with refusal("an attribute that changes type", InputError, "price"):
            learner.act(context, candidates=offered)
    with refusal("feedback on an attribute that changes type", InputError, "price"):
        learner.learn(context, changed, 1.0)


def neither_changes_nor_keeps_inputs(subject: Subject) -> None:
    futures = []
    for spoiled in (False, True):
        learner, random = subject.new(), np.random.default_rng(0)
        given: list[Any] = [random.random((40, 2)), random.random(40), contexts(0, 40)]
        given += [subject.options(given[2][0])]
        table, rewards, rows, options = inputs = copy.deepcopy(given)
        offer = subject.offer(options) if subject.actions is CANDIDATES else {}
        learner.learn_many(table, learner.act_many(table, **offer).actions, rewards)
        learner.learn(rows[0], learner.act(rows[0], **offer).action, 1.0)
        subject.play(learner, rows)
        require(all(map(np.array_equal, given, inputs)), "it changed what it was given")
        for part in inputs if spoiled else []:
            part[:] = part[::-1]
            for record in (each for each in part if isinstance(each, dict)):
                record.clear()
        futures.append(subject.future(learner))
    require_same(futures[0], futures[1], "once its past inputs are changed, it")


def batches_equal_single_calls(subject: Subject) -> None:
    rows, one, many = contexts(0, 150), subject.new(), subject.new()
    choose = Chance(0).choice
    actions = [choose(subject.options(context)) for context in rows]
    rewards = list(map(subject.reward, rows, actions))
    for logged in zip(rows, actions, rewards, strict=True):
        one.learn(*logged)
    many.learn_many(rows, actions, rewards)
    rows = contexts(150, 100)
    batch = many.act_many(rows, **subject.usual_many(rows))
    require_same([subject.act(one, context) for context in rows], batch, "a batch", ROUNDING)


def stepping_equals_the_compiled_loop(subject: Subject) -> None:
    world, stepped, looped = _World(subject), subject.new(), subject.new()
    rewards = []
    for context, *sets, pay in islice(world.rounds(seed=0), 150):
        action = stepped.act(context, **(subject.offer(*sets) if sets else {})).action
        rewards.append(pay(sets[0].index(action) if sets else action).reward)
        stepped.learn(context, action, rewards[-1])
    run = simulate(looped, world, steps=150, seed=0)
    require(run.rewards.tolist() == rewards, "the compiled loop earns other rewards")
    require_same(subject.future(stepped, 20), subject.future(looped, 20), "the loop", ROUNDING)


class _World(DealtWorld):
    def __init__(self, subject: Subject) -> None:
        self.subject, self.actions = subject, subject.actions

    def deal(self, rows: int, random: Random) -> Deal:
        dealt = contexts(0, rows)
        sets = list(map(self.subject.options, dealt))
        pairs = [(context, each) for context, s in zip(dealt, sets, strict=True) for each in s]
        means = 0.1 + 0.8 * np.array([self.subject.reward(*pair) for pair in pairs])
        if self.actions is not CANDIDATES:
            return Deal.by_chance(as_table(dealt), means.reshape(rows, -1), random)
        offered, paid = [each for _, each in pairs], random.random(len(means)) < means
        return CandidateDeal.of(dealt, offered, list(map(len, sets)), means, paid)


CHECKS = [
    beats_random,
    seed_decides_the_run,
    probabilities_match_frequencies,
    honours_allowed_sets,
    looking_changes_nothing,
    refuses_bad_input_untouched,
    neither_changes_nor_keeps_inputs,
    batches_equal_single_calls,
    stepping_equals_the_compiled_loop,
]
# Not asked of listed actions, since a learner of delayed reward depends on the order of feedback.
CANDIDATE_CHECKS = [learns_from_late_feedback, tables_equal_dicts]
