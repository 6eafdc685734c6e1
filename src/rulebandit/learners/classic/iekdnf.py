"""Kaelbling's interval estimation algorithm for k-DNF."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from rulebandit.core.actions import ANY_ACTION
from rulebandit.core.arrays import Array, Flags, Floats, Ints
from rulebandit.core.errors import InputError, whole
from rulebandit.core.jit import entry, kernel
from rulebandit.core.learning import permits
from rulebandit.core.rng import Rng, below, uniform
from rulebandit.learners.classic.shared.allowed import count_allowed, nth_allowed
from rulebandit.learners.classic.shared.formula import FormulaLearner
from rulebandit.learners.classic.shared.literals import remember
from rulebandit.learners.classic.shared.statistics import (
    TRIALS,
    Tallies,
    evidence,
    mean,
    new_tallies,
    notice,
    record,
    upper,
)
from rulebandit.learners.classic.shared.terms import Conjunctions, new_terms, satisfied
from rulebandit.rules.formula import policy_of
from rulebandit.rules.policy import Policy
from rulebandit.rules.rule import Rule
from rulebandit.rules.translation import conditions_of

_NONE = -1


class IEKDNF(FormulaLearner):
    """Keep statistics for every conjunction of k literals, and follow those that show a difference.

    A term votes for its action with the highest upper bound, if a test tells that action from the
    one with the lowest. With two actions over bits, any vote for the second action wins, which
    makes a k-DNF formula, and a coin decides while any term that holds is short of trials.

    With more actions or other columns, which the paper leaves open, the vote with the largest
    proven gain wins, and the chance of exploring is the share of terms that are short of trials.

    Parameters
    ----------
    k : the number of literals in a term. With M bits a step takes time as M choose k.
    z : the width of the intervals in standard deviations (the paper's z_alpha/2).
    z_test : the critical value of the test of equality (z_beta/2).
    min_trials : how often a term must see each action before it votes (beta_min). By default
        30 divided by the number of actions, and at least 2.
    statistics, window, decay : as for `IE`.

    Examples
    --------
    >>> import rulebandit as rb
    >>> agent = IEKDNF([0, 1], seed=0)
    >>> run = rb.simulate(agent, rb.worlds.Expression("i0 and not i2"), seed=0)
    >>> agent.policy().rules
    [i0 and not i2 -> 1]

    References
    ----------
    Kaelbling (1994), Associative reinforcement learning: functions in k-DNF, Figure 6 and
    section 7. The paper does not say how beta_min is enforced; the coin fits its Table 3 best.
    """

    def __init__(
        self,
        actions: Iterable[Any],
        seed: int | None = None,
        *,
        k: int = 2,
        z: float = 2.5,
        z_test: float = 2.5,
        min_trials: int | None = None,
        statistics: str = "auto",
        window: int = 32,
        decay: float = 0.0,
    ) -> None:
        super().__init__(actions, seed)
        count = len(self.actions)
        tallies = new_tallies(count, statistics, window, decay, z, z_test)
        least = whole("min_trials", max(2, 30 // count) if min_trials is None else min_trials, 1)
        if decay * least * count >= 0.5:
            raise InputError(
                f"decay must be under {0.5 / (least * count):.3g} with min_trials={least}, "
                "or most trials go to exploring; lower one of them"
            )
        inputs = new_terms(self.rng, k, tallies.row_bytes)
        self.state = IEKDNFState(inputs, tallies.grown(inputs.rows), least)
        self._given_settings = {"k": k, "z": z, "z_test": z_test, "min_trials": min_trials}
        self._given_settings |= {"statistics": statistics, "window": window, "decay": decay}
        if statistics == "bernoulli":
            self.reward_range = (0, 1)

    def grow(self, inputs: Conjunctions) -> None:
        self.state = IEKDNFState(inputs, self.state.tallies.grown(inputs.rows), self.state.least)

    def votes(self) -> tuple[Ints, Ints]:
        votes, gains = np.empty(self.state.inputs.rows, np.int64), np.empty(self.state.inputs.rows)
        _poll(self.state, ANY_ACTION, votes, gains)
        ranked = np.argsort(-gains, kind="stable")
        rows = ranked[votes[ranked] != _NONE]
        return rows, votes[rows]

    def rules(self, rows: Ints, actions: Ints) -> Policy:
        terms, default = self.state.inputs.spelled(rows), self.actions[0]
        if _is_formula(self.state):
            return policy_of(self.schema, terms.values(), self.actions[1], default)
        rules = []
        for row, action in zip(rows.tolist(), self.actions.names(actions), strict=True):
            if terms.get(row) == ():
                default = action
                break
            if row in terms:
                rules.append(Rule(conditions_of(self.schema, terms[row]), action))
        while rules and rules[-1].action == default:
            rules.pop()
        return Policy(rules, default)

    def parameters(self) -> dict[str, Array]:
        return dict(self.state.tallies.parameters())

    def check_parameters(self) -> None:
        self.state.tallies.check(self._given_settings["statistics"])
        self.grow(self.state.inputs)  # which tabulates what their kind needs


class IEKDNFState(NamedTuple):
    inputs: Conjunctions
    tallies: Tallies
    least: int

    def act(self, x: Floats, allowed: Flags, rng: Rng) -> tuple[int, float]:
        terms, actions = self.inputs.found[satisfied(self.inputs, x)], self.tallies.cells.shape[1]
        short = 0
        for term in terms:
            short += int(_is_short(self, term, allowed))
        exploring = min(1.0, short) if _is_formula(self) else short / terms.size
        choice = _NONE if exploring == 1.0 else _elected(self, terms, allowed)
        if choice == _NONE:
            exploring = 1.0
        options, action = count_allowed(allowed, actions), choice
        if exploring > 0.0 and uniform(rng) < exploring:
            action = nth_allowed(allowed, below(rng, options))
        return action, exploring / options + (1.0 - exploring) * (action == choice)

    def best(self, x: Floats, allowed: Flags) -> int:
        choice = _elected(self, self.inputs.found[satisfied(self.inputs, x)], allowed)
        return nth_allowed(allowed, 0) if choice == _NONE else choice

    def learn(self, x: Floats, action: int, reward: float, rng: Rng) -> bool:
        for term in self.inputs.found[satisfied(self.inputs, x)]:
            record(self.tallies, term, action, reward)
        return notice(self.tallies, reward) | remember(self.inputs.literals, x)


@kernel
def _elected(state: IEKDNFState, terms: Ints, allowed: Flags) -> int:
    formula = _is_formula(state)
    choice, strongest = nth_allowed(allowed, 0) if formula else _NONE, -math.inf
    for term in terms:
        action, gain = _vote(state, term, allowed)
        if formula and action == 1:
            return 1
        if action != _NONE and gain > strongest:
            choice, strongest = action, gain
    return choice


@kernel
def _vote(state: IEKDNFState, term: int, allowed: Flags) -> tuple[int, float]:
    """The term's action, if any, and its gain less the test's margin of error."""
    if _is_short(state, term, allowed):
        return _NONE, 0.0
    cells = state.tallies.cells[term]
    top, bottom, highest, lowest = 0, 0, -math.inf, math.inf
    for a in range(len(cells)):
        if permits(allowed, a):
            bound = upper(state.tallies, cells[a])
            if bound > highest:
                top, highest = a, bound
            if bound <= lowest:
                bottom, lowest = a, bound
    if top == bottom or (top == 0 and _is_formula(state)):
        return _NONE, 0.0
    strength = evidence(state.tallies, cells[top], cells[bottom])
    if strength < 1.0:
        return _NONE, 0.0
    return top, (mean(cells[top]) - mean(cells[bottom])) * (1.0 - 1.0 / strength)


@entry
def _poll(state: IEKDNFState, allowed: Flags, votes: Ints, gains: Floats) -> None:
    for term in range(votes.size):
        votes[term], gains[term] = _vote(state, term, allowed)


@kernel
def _is_formula(state: IEKDNFState) -> bool:
    return state.inputs.literals.plain and state.tallies.cells.shape[1] == 2


@kernel
def _is_short(state: IEKDNFState, term: int, allowed: Flags) -> bool:
    for a in range(state.tallies.cells.shape[1]):
        if state.tallies.cells[term, a, TRIALS] < state.least and permits(allowed, a):
            return True
    return False
