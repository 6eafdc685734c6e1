"""Sutton's linear-associator reinforcement-comparison algorithm."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from rulebandit.core.arrays import Array, Flags, Floats
from rulebandit.core.errors import real
from rulebandit.core.jit import kernel
from rulebandit.core.rng import Rng
from rulebandit.learners.classic.shared.base import BitLearner
from rulebandit.learners.classic.shared.comparison import (
    STABLE,
    credit,
    greedy_choice,
    noisy_choice,
    outputs_for,
    scaled,
)
from rulebandit.learners.classic.shared.literals import remember
from rulebandit.learners.classic.shared.terms import Conjunctions, new_inputs, satisfied

AUTOMATIC = 0.0


class LARC(BitLearner):
    """Act by a noisy linear threshold, and repeat what earned more than a linear critic expected.

    Quick, and generalises at once, but learns only what is linearly separable.

    Parameters
    ----------
    alpha, beta : the rates of the actor and the critic. By default each shrinks as more inputs
        are on. A step that would make the critic diverge is shortened.
    noise : the standard deviation of the noise added to the actor's output.

    Examples
    --------
    >>> agent = LARC(["stay", "go"], seed=0)
    >>> for green in [True, False] * 100:
    ...     action = agent.act({"green": green}).action
    ...     agent.learn({"green": green}, action, (action == "go") == green)
    >>> agent.best({"green": True}), agent.best({"green": False})
    ('go', 'stay')

    References
    ----------
    Kaelbling (1994), Associative reinforcement learning: functions in k-DNF, Figure 2.
    Bits are 0 or 1, the constant input is 1, and weights start within 0.1 of zero.
    """

    spread = 0.1

    def __init__(
        self,
        actions: Iterable[Any],
        seed: int | None = None,
        *,
        alpha: float | None = None,
        beta: float | None = None,
        noise: float = 0.3,
    ) -> None:
        super().__init__(actions, seed)
        self._given_settings = {"alpha": alpha, "beta": beta, "noise": noise}
        outputs = outputs_for(len(self.actions))
        inputs = self.first_inputs(row_bytes=8 * (outputs + 1))
        self.state = LARCState(
            inputs,
            weights=inputs.weighted(np.zeros((0, outputs + 1)), self.spread),
            y=np.zeros(outputs),
            unit=np.ones(1),
            actions=len(self.actions),
            alpha=AUTOMATIC if alpha is None else real("alpha", alpha, 0, 100, strict=True),
            beta=AUTOMATIC if beta is None else real("beta", beta, 0, 1, strict=True),
            noise=real("noise", noise, 0, strict=True),
        )

    def first_inputs(self, row_bytes: int) -> Conjunctions:
        return new_inputs(self.rng, row_bytes)

    def grow(self, inputs: Conjunctions) -> None:
        weights = inputs.weighted(self.state.weights, self.spread)
        self.state = self.state._replace(inputs=inputs, weights=weights)

    def parameters(self) -> dict[str, Array]:
        return {"weights": self.state.weights, "reward unit": self.state.unit}


class LARCState(NamedTuple):
    inputs: Conjunctions
    weights: Floats  # (inputs, outputs + 1) the actor's w, then the critic's v
    y: Floats  # (outputs,) scratch
    unit: Floats  # (1,) of reward
    actions: int
    alpha: float
    beta: float
    noise: float

    def act(self, x: Floats, allowed: Flags, rng: Rng) -> tuple[int, float]:
        _evaluate(self, x)
        return noisy_choice(self.y, self.actions, self.noise, allowed, rng)

    def best(self, x: Floats, allowed: Flags) -> int:
        _evaluate(self, x)
        return greedy_choice(self.y, self.actions, allowed)

    def learn(self, x: Floats, action: int, reward: float, rng: Rng) -> bool:
        on, critic = self.inputs.found[satisfied(self.inputs, x)], self.y.size
        alpha = self.alpha or min(0.25, 1.0 / on.size)
        beta = min(self.beta, STABLE / on.size) or min(0.1, 0.3 / on.size)
        surprise = scaled(self.unit, reward)
        for j in on:
            surprise -= self.weights[j, critic]
        output, side = credit(action, self.actions)
        for j in on:
            self.weights[j, output] += alpha * surprise * side
            self.weights[j, critic] += beta * surprise
        return remember(self.inputs.literals, x)


@kernel
def _evaluate(state: LARCState, x: Floats) -> None:
    on = state.inputs.found[satisfied(state.inputs, x)]
    for output in range(state.y.size):
        total = 0.0
        for j in on:
            total += state.weights[j, output]
        state.y[output] = total
