"""A learner under test, and the simulated stream on which the checks play it."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from random import Random
from typing import Any

import numpy as np

from rulebandit.core.actions import CANDIDATES, Decision, as_actions
from rulebandit.core.errors import InputError, whole
from rulebandit.learners.base import Factory, Learner

COLOURS = ["red", "green", "bleu 'clair'"]


class Subject:
    """The right action depends on the context's colour. With `actions` of None, each context has
    candidates, and those of its own colour are right."""

    def __init__(self, factory: Factory, actions: Iterable[Any] | None) -> None:
        if not callable(factory):
            raise InputError("check a learner's class, or a function that makes a learner")
        self.factory, self.actions = factory, as_actions(actions)
        if self.actions is not CANDIDATES:
            whole("the number of actions to check with", len(self.actions), 2, 8)

    def new(self, seed: int = 0) -> Learner:
        return self.factory(self.actions, seed)

    def trained(self, steps: int = 150) -> Learner:
        learner = self.new()
        self.play(learner, contexts(0, steps))
        return learner

    def options(self, context: dict[str, Any]) -> list[Any]:
        """The actions or the candidates to choose from."""
        return candidates(context) if self.actions is CANDIDATES else list(self.actions)

    def offer(self, options: list[Any]) -> dict[str, Any]:
        """The keyword that limits a call to these options."""
        return {"candidates" if self.actions is CANDIDATES else "allowed": options}

    def usual(self, context: dict[str, Any]) -> dict[str, Any]:
        """The keywords of a call that may choose any of a context's options."""
        return self.offer(self.options(context)) if self.actions is CANDIDATES else {}

    def usual_many(self, rows: list[dict[str, Any]]) -> dict[str, Any]:
        return self.offer([*map(self.options, rows)]) if self.actions is CANDIDATES else {}

    def reward(self, context: dict[str, Any], action: Any) -> float:
        if self.actions is CANDIDATES:
            return float(action["colour"] == context["colour"])
        return float(action == self.actions[COLOURS.index(context["colour"]) % len(self.actions)])

    def act(self, learner: Learner, context: dict[str, Any]) -> Decision:
        return learner.act(context, **self.usual(context))

    def play(self, learner: Learner, rows: Iterable[dict[str, Any]]) -> list[Decision]:
        decisions = []
        for context in rows:
            decisions.append(decision := self.act(learner, context))
            learner.learn(context, decision.action, self.reward(context, decision.action))
        return decisions

    def future(self, learner: Learner, steps: int = 100) -> list[Decision]:
        """What a `trained` learner goes on to do."""
        return self.play(learner, contexts(150, steps))


def contexts(start: int, count: int) -> list[dict[str, Any]]:
    """Rows with every kind of column, blanks and an id. A column and a category come late."""
    draws = np.random.default_rng(start).random((count, 5)).tolist()
    return [
        {
            "id": f"row {step}",
            "colour": COLOURS[int(colour * (2 if step < 60 else 3))],
            "member": member < 0.5,
            "age": None if age < 0.1 else round(100 * age, 1),
            "joined": date(2020, 1, 1) + timedelta(int(1000 * joined)),
            **({"region": "north" if region < 0.5 else "south"} if step >= 90 else {}),
        }
        for step, (colour, member, age, joined, region) in enumerate(draws, start)
    ]


def candidates(context: dict[str, Any]) -> list[dict[str, Any]]:
    """Three to six, of every colour, with ids that recur and blanks. An attribute comes late."""
    draw = Random(repr(context))
    colours = [*COLOURS, *draw.choices(COLOURS, k=draw.randrange(4))]
    draw.shuffle(colours)
    return [
        {
            "id": f"item {item}",
            "colour": colour,
            "new": draw.random() < 0.5,
            "price": None if draw.random() < 0.1 else round(draw.uniform(1, 100), 1),
            **({"ships to": draw.choice(["north", "south"])} if "region" in context else {}),
        }
        for item, colour in zip(draw.sample(range(40), len(colours)), colours, strict=True)
    ]


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise AssertionError(otherwise)


def require_same(
    ours: Iterable[Decision], theirs: Iterable[Decision], what: str, tolerance: float = 0.0
) -> None:
    for step, (a, b) in enumerate(zip(ours, theirs, strict=True)):
        close = math.isclose(a.probability, b.probability, rel_tol=tolerance)
        require(close and a.action == b.action, f"{what} gives {b} for {a} at step {step}")


@contextmanager
def refusal(what: str, kind: type[Exception], naming: str = "") -> Iterator[None]:
    try:
        yield
    except kind as error:
        require(naming in str(error), f"the message for {what} does not say {naming!r}: {error}")
    else:
        raise AssertionError(f"{what} was accepted")
