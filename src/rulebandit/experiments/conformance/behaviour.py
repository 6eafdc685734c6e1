"""Checks of how a learner acts and learns."""

import copy
import math
from itertools import combinations, islice
from typing import Any

import numpy as np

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
from rulebandit.worlds.dealt import Deal, DealtWorld

ROUNDING = 1e-6  # each compiled entry point may order a sum in its own way
_DRAWS = 4000


def beats_random(subject: Subject) -> None:
    learner, random, right = subject.new(), np.random.default_rng(0), []
    for colour, member in random.integers([len(COLOURS), 2], size=(1500, 2)).tolist():
        context = {"colour": COLOURS[colour], "member": bool(member)}
        right.append(subject.play(learner, [context])[0].action == subject.right(context))
        learner.end_episode()
    share = float(np.mean(right[-500:]))
    require(share > 0.75, f"after 1,000 noiseless trials it is right {share:.0%} of the time")


def seed_decides_the_run(subject: Subject) -> None:
    first, again, other = (subject.play(subject.new(s), contexts(0, 150)) for s in (0, 0, 1))
    require_same(first, again, "the same seed")
    certain = all(decision.probability == 1 for decision in first)
    require(first != other or certain, "it draws at random, yet two seeds give one run")


def probabilities_match_frequencies(subject: Subject) -> None:
    table = as_table(contexts(150, 1)).take(np.zeros(_DRAWS, np.int64))
    for steps in (0, 10, 150):
        for allowed in (None, list(subject.actions)[1:]):
            decisions = subject.trained(steps).act_many(table, allowed)
            taken = subject.actions.indices(decisions.actions)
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
        for allowed in (*combinations(subject.actions, 1), *combinations(subject.actions, 2)):
            for context in contexts(150, 20):
                action, probability = learner.act(context, allowed)
                chosen = action, learner.best(context, allowed)
                require(set(chosen) <= set(allowed), f"it chose {chosen} from {allowed}")
                sure = len(allowed) > 1 or math.isclose(probability, 1)
                require(sure, f"the only allowed action had probability {probability}")


def looking_changes_nothing(subject: Subject) -> None:
    learner, rows = subject.trained(), [{"unseen": 1.5, "colour": "mauve"}, *contexts(150, 20)]

    def look() -> str:
        seen = [[learner.best(context) for context in rows], learner.best_many(rows).tolist()]
        require(seen[0] == seen[1], "best and best_many disagree")
        for name, arguments in (("policy", []), ("explain", rows[1:2])):
            seen += [getattr(learner, name)(*arguments)] if hasattr(learner, name) else []
        return repr(seen)

    require(look() == look(), "best, policy or explain gives another answer the second time")
    require_same(subject.future(subject.trained()), subject.future(learner), "after a look it")


def refuses_bad_input_untouched(subject: Subject) -> None:
    learner, action = subject.trained(), subject.actions[0]
    context = contexts(150, 1)[0] | {"unseen": True}
    for reward in (math.nan, math.inf, -math.inf, "1", None):
        with refusal(f"the reward {reward!r}", InputError, "reward"):
            learner.learn(context, action, reward)  # type: ignore[arg-type]
    with refusal("a batch with one NaN reward", InputError, "reward"):
        learner.learn_many([context] * 2, [action] * 2, [1.0, math.nan])
    with refusal("a misspelt action", InputError, "action"):
        learner.learn(context, f"{action}x", 1.0)
    with refusal("an empty allowed set", InputError, "allowed"):
        learner.act(context, [])
    with refusal("a column that changes type", InputError, "age"):
        learner.learn(context | {"age": "old"}, action, 1.0)
    require_same(subject.future(subject.trained()), subject.future(learner), "after a refusal it")


def neither_changes_nor_keeps_inputs(subject: Subject) -> None:
    futures = []
    for spoiled in (False, True):
        learner, random = subject.new(), np.random.default_rng(0)
        given: list[Any] = [random.random((40, 2)), random.random(40), contexts(0, 40)]
        table, rewards, rows = inputs = copy.deepcopy(given)
        learner.learn_many(table, learner.act_many(table).actions, rewards)
        subject.play(learner, rows)
        require(all(map(np.array_equal, given, inputs)), "it changed what it was given")
        for part in inputs if spoiled else []:
            part[:] = part[::-1]
        futures.append(subject.future(learner))
    require_same(futures[0], futures[1], "once its past inputs are changed, it")


def batches_equal_single_calls(subject: Subject) -> None:
    rows, one, many = contexts(0, 150), subject.new(), subject.new()
    draws = np.random.default_rng(0).integers(len(subject.actions), size=len(rows))
    actions = subject.actions.names(draws).tolist()
    rewards = [float(a == subject.right(c)) for c, a in zip(rows, actions, strict=True)]
    for logged in zip(rows, actions, rewards, strict=True):
        one.learn(*logged)
    many.learn_many(rows, actions, rewards)
    rows = contexts(150, 100)
    require_same([one.act(context) for context in rows], many.act_many(rows), "a batch", ROUNDING)


def stepping_equals_the_compiled_loop(subject: Subject) -> None:
    world, stepped, looped = _World(subject), subject.new(), subject.new()
    rewards = []
    for context, pay in islice(world.rounds(seed=0), 150):
        action = stepped.act(context).action
        rewards.append(pay(action).reward)
        stepped.learn(context, action, rewards[-1])
    run = simulate(looped, world, steps=150, seed=0)
    require(run.rewards.tolist() == rewards, "the compiled loop earns other rewards")
    require_same(subject.future(stepped, 20), subject.future(looped, 20), "the loop", ROUNDING)


class _World(DealtWorld):
    def __init__(self, subject: Subject) -> None:
        self.subject, self.actions = subject, subject.actions

    def deal(self, rows: int, random: Random) -> Deal:
        dealt = contexts(0, rows)
        right = self.actions.indices([self.subject.right(context) for context in dealt])
        return Deal.by_chance(as_table(dealt), 0.1 + 0.8 * np.eye(len(self.actions))[right], random)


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
