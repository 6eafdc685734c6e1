"""Kaelbling's interval estimation algorithm."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from rulebandit.core.arrays import Array, Flags, Floats
from rulebandit.core.jit import kernel
from rulebandit.core.learning import permits
from rulebandit.core.rng import Rng
from rulebandit.learners.classic.shared.allowed import any_allowed
from rulebandit.learners.classic.shared.base import BitLearner
from rulebandit.learners.classic.shared.situations import (
    Situations,
    admit,
    find,
    key_of,
    needs_upkeep,
    new_situations,
)
from rulebandit.learners.classic.shared.statistics import (
    BERNOULLI,
    TRIALS,
    Tallies,
    mean,
    new_tallies,
    notice,
    record,
    upper,
)


class IE(BitLearner):
    """Choose the action whose reward could plausibly be highest, for each input apart.

    The best choice when inputs are few, as it assumes nothing about them; of no use when they
    rarely repeat. Its decisions have probability 1, except that among more than two actions
    it meets a new input with one at random.

    Parameters
    ----------
    z : the width of the intervals in standard deviations; larger explores more.
    statistics : "bernoulli" for rewards from 0 to 1, "normal", or "nonparametric", which bounds
        the median. "auto" is Bernoulli until a reward falls outside that range, then normal.
    window : how many rewards of each action "nonparametric" keeps for each input.
    decay : the share of its past that an input forgets at each visit.

    Examples
    --------
    >>> agent = IE(["stay", "go"], seed=0)
    >>> for green in [True, False] * 50:
    ...     action = agent.act({"green": green}).action
    ...     agent.learn({"green": green}, action, (action == "go") == green)
    >>> agent.best({"green": True}), agent.best({"green": False})
    ('go', 'stay')

    References
    ----------
    Kaelbling (1994), Associative reinforcement learning: functions in k-DNF, Figure 1 and
    section 7. Ties go to the last action, as in the figure; the prose says the first.
    """

    def __init__(
        self,
        actions: Iterable[Any],
        seed: int | None = None,
        *,
        z: float = 2.0,
        statistics: str = "auto",
        window: int = 32,
        decay: float = 0.0,
    ) -> None:
        super().__init__(actions, seed)
        tallies = new_tallies(len(self.actions), statistics, window, decay, z)
        inputs = new_situations(self.rng, tallies.row_bytes)
        self.state = IEState(inputs, tallies.grown(inputs.rows))
        self._given_settings = {"z": z, "statistics": statistics, "window": window, "decay": decay}
        if statistics == "bernoulli":
            self.reward_range = (0, 1)

    def grow(self, inputs: Situations) -> None:
        self.state = IEState(inputs, self.state.tallies.grown(inputs.rows))

    def parameters(self) -> dict[str, Array]:
        return dict(self.state.tallies.parameters())

    def check_parameters(self) -> None:
        self.state.tallies.check(self._given_settings["statistics"])
        self.grow(self.state.inputs)  # which tabulates what their kind needs


class IEState(NamedTuple):
    inputs: Situations
    tallies: Tallies

    def act(self, x: Floats, allowed: Flags, rng: Rng) -> tuple[int, float]:
        row = find(self.inputs, key_of(self.inputs, x))
        cells = self.tallies.cells[row]
        if len(cells) > 2 and row == self.inputs.used[0] < self.inputs.keys.size - 1:
            return any_allowed(allowed, len(cells), rng)  # a new input
        return _most_promising(self.tallies, cells, allowed), 1.0

    def best(self, x: Floats, allowed: Flags) -> int:
        cells = self.tallies.cells[find(self.inputs, key_of(self.inputs, x))]
        chosen, highest = -1, -math.inf
        for a in range(len(cells)):
            reward = mean(cells[a]) if cells[a, TRIALS] > 0.0 else -math.inf
            if permits(allowed, a) and reward >= highest:
                chosen, highest = a, reward
        return chosen

    def learn(self, x: Floats, action: int, reward: float, rng: Rng) -> bool:
        record(self.tallies, admit(self.inputs, key_of(self.inputs, x)), action, reward)
        return notice(self.tallies, reward) | needs_upkeep(self.inputs, x)


@kernel
def _most_promising(tallies: Tallies, cells: Floats, allowed: Flags) -> int:
    chosen, highest = 0, -math.inf
    for a in range(len(cells)):
        bound = upper(tallies, cells[a]) if permits(allowed, a) else math.nan
        # Other bounds than Bernoulli's may stay level for ever, so there the less tried wins a tie.
        yields = tallies.kind[0] == BERNOULLI or cells[a, TRIALS] <= cells[chosen, TRIALS]
        if bound > highest or (bound == highest and yields):
            chosen, highest = a, bound
    return chosen
