"""Anderson's back-propagation with reinforcement comparison."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from rulebandit.core.arrays import Array, Flags, Floats, Ints
from rulebandit.core.errors import real, whole
from rulebandit.core.jit import kernel, routine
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

_SPREAD = 0.1


class BPRC(BitLearner):
    """LARC with a layer of hidden units in both the actor and the critic.

    In principle it can learn any function; in practice it needs many trials.

    Parameters
    ----------
    hidden : the number of hidden units in each network. Anderson has one more than the bits.
    beta, beta_hidden : the rates of the critic's output and hidden units.
    rho, rho_hidden : those of the actor's. By default `beta` and `rho` shrink as more inputs are
        on. A step that would make the critic diverge is shortened.
    noise : the standard deviation of the noise added to the actor's output.

    Examples
    --------
    >>> agent = BPRC(["stay", "go"], seed=0)
    >>> for green in [True, False] * 100:
    ...     action = agent.act({"green": green}).action
    ...     agent.learn({"green": green}, action, (action == "go") == green)
    >>> agent.best({"green": True}), agent.best({"green": False})
    ('go', 'stay')

    References
    ----------
    Kaelbling (1994), Associative reinforcement learning: functions in k-DNF, Figure 3, whose
    (alpha - 1/2) is read as (a - 1/2). Following Anderson (1986), weights start within 0.1 of
    zero, and error reaches a hidden unit by the sign of its outgoing weight.
    """

    def __init__(
        self,
        actions: Iterable[Any],
        seed: int | None = None,
        *,
        hidden: int = 8,
        beta: float | None = None,
        beta_hidden: float = 0.2,
        rho: float | None = None,
        rho_hidden: float = 0.2,
        noise: float = 0.3,
    ) -> None:
        super().__init__(actions, seed)
        self._given_settings = {"hidden": hidden, "beta": beta, "beta_hidden": beta_hidden}
        self._given_settings |= {"rho": rho, "rho_hidden": rho_hidden, "noise": noise}
        hidden, outputs = whole("hidden", hidden, 1, 1000), outputs_for(len(self.actions))
        random = np.random.default_rng(self.rng)

        def network(outputs: int, name: str, rate: float | None, hidden_rate: float) -> Network:
            return Network(
                first=np.zeros((0, hidden + outputs)),
                second=random.uniform(-_SPREAD, _SPREAD, (outputs, hidden)),
                units=np.zeros(hidden + outputs),
                rate=0.0 if rate is None else real(name, rate, 0, 100, strict=True),
                hidden_rate=real(f"{name}_hidden", hidden_rate, 0, 100),
            )

        self.state = BPRCState(
            new_inputs(self.rng, row_bytes=8 * (2 * hidden + outputs + 1)),
            actor=network(outputs, "rho", rho, rho_hidden),
            critic=network(1, "beta", beta, beta_hidden),
            unit=np.ones(1),
            actions=len(self.actions),
            noise=real("noise", noise, 0, strict=True),
        )
        self.grow(self.state.inputs)

    def grow(self, inputs: Conjunctions) -> None:
        actor, critic = self.state.actor, self.state.critic
        both = inputs.weighted(np.hstack([actor.first, critic.first]), _SPREAD)
        self.state = self.state._replace(
            inputs=inputs,
            actor=actor._replace(first=both[:, : actor.units.size].copy()),
            critic=critic._replace(first=both[:, actor.units.size :].copy()),
        )

    def parameters(self) -> dict[str, Array]:
        actor, critic = self.state.actor, self.state.critic
        return {
            "actor first": actor.first,
            "actor second": actor.second,
            "critic first": critic.first,
            "critic second": critic.second,
            "reward unit": self.state.unit,
        }


class Network(NamedTuple):
    first: Floats  # (inputs, hidden + outputs) inputs reach the outputs directly too
    second: Floats  # (outputs, hidden)
    units: Floats  # (hidden + outputs,) scratch
    rate: float  # 0 for automatic
    hidden_rate: float


class BPRCState(NamedTuple):
    inputs: Conjunctions
    actor: Network
    critic: Network
    unit: Floats  # (1,) of reward
    actions: int
    noise: float

    def act(self, x: Floats, allowed: Flags, rng: Rng) -> tuple[int, float]:
        y = self.actor.units[_present(self.actor, self.inputs.found[satisfied(self.inputs, x)]) :]
        return noisy_choice(y, self.actions, self.noise, allowed, rng)

    def best(self, x: Floats, allowed: Flags) -> int:
        y = self.actor.units[_present(self.actor, self.inputs.found[satisfied(self.inputs, x)]) :]
        return greedy_choice(y, self.actions, allowed)

    def learn(self, x: Floats, action: int, reward: float, rng: Rng) -> bool:
        on, actor, critic = self.inputs.found[satisfied(self.inputs, x)], self.actor, self.critic
        surprise = scaled(self.unit, reward) - critic.units[_present(critic, on)]
        _present(actor, on)
        length = _squared_length(critic, on)
        beta = min(critic.rate, STABLE / length) or min(0.1, 0.5 / length)
        rho = actor.rate or min(0.15, 1.5 / _squared_length(actor, on))
        output, side = credit(action, self.actions)
        _train(critic, on, 0, surprise, beta)
        _train(actor, on, output, surprise * side, rho)
        return remember(self.inputs.literals, x)


@routine
def _present(net: Network, on: Ints) -> int:
    """Work out every unit, and return the index of the first output."""
    units, (outputs, hidden) = net.units, net.second.shape
    units[:] = 0.0
    for j in on:
        for k in range(units.size):
            units[k] += net.first[j, k]
    for k in range(hidden):
        units[k] = 1.0 / (1.0 + math.exp(min(-units[k], 700.0)))
    for output in range(outputs):
        for k in range(hidden):
            units[hidden + output] += net.second[output, k] * units[k]
    return int(hidden)


@kernel
def _train(net: Network, on: Ints, output: int, error: float, rate: float) -> None:
    hidden = net.second.shape[1]
    for k in range(hidden):
        h, outgoing = net.units[k], net.second[output, k]
        step = net.hidden_rate * error * h * (1.0 - h) * math.copysign(1.0, outgoing)
        for j in on:
            net.first[j, k] += step
        net.second[output, k] += rate * error * h
    for j in on:
        net.first[j, hidden + output] += rate * error


@kernel
def _squared_length(net: Network, on: Ints) -> float:
    """Of the vector that an output unit receives."""
    total = float(on.size)
    for k in range(net.second.shape[1]):
        total += net.units[k] ** 2
    return total
