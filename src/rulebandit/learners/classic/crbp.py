"""Ackley and Littman's complementary reinforcement back-propagation."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rulebandit.core.actions import MAX_ACTIONS, as_list
from rulebandit.core.arrays import Array, Flags, Floats, Ints
from rulebandit.core.errors import InputError, real, unknown, whole
from rulebandit.core.jit import kernel, routine
from rulebandit.core.learning import permits
from rulebandit.core.rng import Rng, choose, uniform
from rulebandit.learners.classic.shared.base import BitLearner
from rulebandit.learners.classic.shared.literals import remember
from rulebandit.learners.classic.shared.terms import Conjunctions, new_inputs, satisfied

MAX_UNITS = 4096
PUNISHMENTS = ["complement", "away"]
_SPREAD = 0.5
_UNSTRETCHED = 1.001  # just above 1, so that a saturated unit rules out no output


class CRBP(BitLearner):
    """A network of random output bits, trained toward rewarded outputs and away from the others.

    For actions that are vectors of bits, and rewards that are right or wrong without noise.
    Named actions are numbered, and the network spells the number in binary.

    Parameters
    ----------
    hidden : the number of hidden units, or a list with one number for each layer; 0 for none.
    shortcuts : whether inputs also reach the outputs directly.
    stretch : the paper's nu. Below 1, a bit becomes certain before its unit saturates.
    reward_rate, punishment_rate : eta+ and eta-, which by default is a tenth of eta+.
    punishment : "complement" trains toward the opposite bits; "away" is the weaker push away
        from the bits that failed.
    max_updates : the most rounds of the inner loop, which trains until the network repeats a
        success or changes a failure; 1 turns it off.
    success_above : a reward above this is a success, and any other a failure.

    Examples
    --------
    >>> import rulebandit as rb
    >>> agent = CRBP(rb.Bits(3), seed=0, hidden=0)
    >>> run = rb.simulate(agent, rb.worlds.Copy(3), steps=2000, seed=0)
    >>> agent.best([True, False, True])
    (1, 0, 1)

    References
    ----------
    Ackley and Littman (1989), Generalization and scaling in reinforcement learning, Figure 1.
    Bits are 0 or 1, every unit has a bias, and weights start within 0.5 of zero.
    """

    lists_actions = False

    def __init__(
        self,
        actions: Iterable[Any],
        seed: int | None = None,
        *,
        hidden: int | Sequence[int] = 16,
        shortcuts: bool = False,
        stretch: float = 0.5,
        reward_rate: float = 0.5,
        punishment_rate: float | None = None,
        punishment: str = "complement",
        max_updates: int = 1000,
        success_above: float = 0.0,
    ) -> None:
        super().__init__(actions, seed)
        if punishment not in PUNISHMENTS:
            raise unknown("punishment", punishment, PUNISHMENTS)
        sizes = as_list("hidden", hidden) if isinstance(hidden, Iterable) else [hidden]
        layers = [size for size in sizes if whole("hidden", size)]
        if sum(layers) > MAX_UNITS:
            raise InputError(f"hidden must add up to at most {MAX_UNITS:,} units, not {hidden!r}")
        self._given_settings = {
            "hidden": [*layers],
            "shortcuts": bool(shortcuts),
            "stretch": stretch,
            "reward_rate": reward_rate,
            "punishment_rate": punishment_rate,
            "punishment": punishment,
            "max_updates": max_updates,
            "success_above": success_above,
        }
        count = len(self.actions)
        layers.append(max(1, (count - 1).bit_length()))
        units = sum(layers)
        reached = units if shortcuts else layers[0]
        plus = real("reward_rate", reward_rate, 0, 100, strict=True)
        minus = plus / 10 if punishment_rate is None else punishment_rate
        random = np.random.default_rng(self.rng)
        self.state = CRBPState(
            new_inputs(self.rng, row_bytes=8 * reached),
            first=np.zeros((0, reached)),
            later=random.uniform(-_SPREAD, _SPREAD, (units - layers[-1], max(layers))),
            biases=random.uniform(-_SPREAD, _SPREAD, units),
            starts=np.cumsum([0, *layers]),
            s=np.zeros(units),
            errors=np.zeros(units),
            chances=np.zeros(count if count <= MAX_ACTIONS else 0),
            actions=count,
            stretch=real("stretch", stretch, 0, 1, strict=True),
            reward_rate=plus,
            punishment_rate=real("punishment_rate", minus, 0, 100, strict=True),
            away=punishment == "away",
            max_updates=whole("max_updates", max_updates, 1, 1_000_000),
            success_above=real("success_above", success_above),
        )
        self.grow(self.state.inputs)

    def grow(self, inputs: Conjunctions) -> None:
        first = inputs.weighted(self.state.first, _SPREAD)
        first[:, self.state.starts[1] : self.state.starts[-2]] = 0.0  # shortcuts skip these
        first[0] = 0.0  # each unit has a bias of its own instead of the constant input
        self.state = self.state._replace(inputs=inputs, first=first)

    def parameters(self) -> dict[str, Array]:
        return {"first": self.state.first, "later": self.state.later, "biases": self.state.biases}


class CRBPState(NamedTuple):
    inputs: Conjunctions
    first: Floats  # (inputs, units of the first layer, or all units with shortcuts)
    later: Floats  # (hidden units, widest layer) from each unit to the next layer
    biases: Floats  # (units,)
    starts: Ints  # (layers + 1,) the first unit of each layer; outputs come last
    s: Floats  # (units,) scratch
    errors: Floats  # (units,) scratch
    chances: Floats  # (actions,) scratch
    actions: int
    stretch: float
    reward_rate: float
    punishment_rate: float
    away: bool
    max_updates: int
    success_above: float

    def act(self, x: Floats, allowed: Flags, rng: Rng) -> tuple[int, float]:
        s = self.s[self.starts[-2] :]
        _forward(self, self.inputs.found[satisfied(self.inputs, x)][1:])
        if allowed.size == 0 and self.actions == 1 << s.size:
            return _generate(s, self.stretch, rng)
        # Not every output is an action, so draw among those that are, unstretched if none can come.
        if not _weigh(s, self.stretch, allowed, self.chances):
            _weigh(s, _UNSTRETCHED, allowed, self.chances)
        return choose(rng, self.chances)

    def best(self, x: Floats, allowed: Flags) -> int:
        s, output = self.s[self.starts[-2] :], 0
        _forward(self, self.inputs.found[satisfied(self.inputs, x)][1:])
        for j in range(s.size):
            output |= int(s[j] > 0.5) << j
        if output < self.actions and permits(allowed, output):
            return output
        _weigh(s, _UNSTRETCHED, allowed, self.chances)
        output = 0
        for a in range(self.actions):
            output = a if self.chances[a] > self.chances[output] else output
        return output

    def learn(self, x: Floats, action: int, reward: float, rng: Rng) -> bool:
        on, success = self.inputs.found[satisfied(self.inputs, x)][1:], reward > self.success_above
        s, errors = self.s[self.starts[-2] :], self.errors[self.starts[-2] :]
        _forward(self, on)
        for _ in range(self.max_updates):
            for j in range(s.size):
                o = action >> j & 1
                push = o - s[j] if success else s[j] - o if self.away else 1 - o - s[j]
                errors[j] = push * s[j] * (1.0 - s[j])
            _backward(self, on, self.reward_rate if success else self.punishment_rate)
            _forward(self, on)
            if (_generate(s, self.stretch, rng)[0] == action) == success:
                break
        return remember(self.inputs.literals, x)


@routine
def _forward(net: CRBPState, on: Ints) -> None:
    """Work out every unit. The outputs are the search vector."""
    s, starts = net.s, net.starts
    for k in range(s.size):
        s[k] = net.biases[k]
    for i in on:
        _add(s, net.first[i], 1.0, net.first.shape[1])
    for layer in range(starts.size - 1):
        units, above = s[starts[layer] : starts[layer + 1]], s[starts[layer + 1] :]
        for k in range(units.size):
            units[k] = 1.0 / (1.0 + math.exp(min(-units[k], 700.0)))
        if above.size:
            for k in range(units.size):
                width = starts[layer + 2] - starts[layer + 1]
                _add(above, net.later[starts[layer] + k], units[k], width)


@routine
def _backward(net: CRBPState, on: Ints, rate: float) -> None:
    """Carry the outputs' errors back, and change every weight."""
    s, errors, starts = net.s, net.errors, net.starts
    for layer in range(starts.size - 3, -1, -1):
        above = errors[starts[layer + 1] : starts[layer + 2]]
        for k in range(starts[layer], starts[layer + 1]):
            outgoing, blame = net.later[k], 0.0
            for j in range(above.size):
                blame += above[j] * outgoing[j]
            errors[k] = blame * s[k] * (1.0 - s[k])
            _add(outgoing, above, rate * s[k], above.size)
    _add(net.biases, errors, rate, errors.size)
    errors[starts[1] : starts[-2]] = 0.0  # no input reaches these layers
    for i in on:
        _add(net.first[i], errors, rate, net.first.shape[1])


@kernel
def _add(target: Floats, values: Floats, factor: float, size: int) -> None:
    for k in range(size):
        target[k] += factor * values[k]


@kernel
def _chance_of_one(s: float, stretch: float) -> float:
    return min(max((s - 0.5) / stretch + 0.5, 0.0), 1.0)


@kernel
def _generate(s: Floats, stretch: float, rng: Rng) -> tuple[int, float]:
    output, probability = 0, 1.0
    for j in range(s.size):
        p = _chance_of_one(s[j], stretch)
        bit = uniform(rng) < p
        output |= int(bit) << j
        probability *= p if bit else 1.0 - p
    return output, probability


@routine
def _weigh(s: Floats, stretch: float, allowed: Flags, chances: Floats) -> bool:
    """Write the chance of each allowed output; False if all are zero."""
    possible = False
    for a in range(chances.size):
        chances[a] = 1.0 if permits(allowed, a) else 0.0
        for j in range(s.size):
            p = _chance_of_one(s[j], stretch)
            chances[a] *= p if a >> j & 1 else 1.0 - p
        possible |= chances[a] > 0.0
    return possible
