"""Valiant's algorithm for learning k-DNF from examples."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from rulebandit.core.arrays import Array, Flags, Floats, Ints
from rulebandit.core.errors import InputError, real
from rulebandit.core.learning import best, permits
from rulebandit.core.rng import Rng
from rulebandit.learners.classic.shared.allowed import nth_allowed
from rulebandit.learners.classic.shared.base import with_rows
from rulebandit.learners.classic.shared.formula import FormulaLearner
from rulebandit.learners.classic.shared.literals import remember
from rulebandit.learners.classic.shared.terms import Conjunctions, new_terms, satisfied
from rulebandit.rules.formula import policy_of
from rulebandit.rules.policy import Policy
from rulebandit.rules.rule import Rule
from rulebandit.tables.frames import aligned, as_table


class Valiant(FormulaLearner):
    """Start from all conjunctions of k literals, and strike out those that a negative case meets.

    What is left is a formula for the second action; the first is the default. Each further
    action has a formula too, and the earliest that holds wins. `fit` takes labelled examples.
    A reward labels one too: a failure is negative for its action, a success for all the others.
    One wrong label can strike out a true term for good, so it is no use under noise.

    Parameters
    ----------
    k : the number of literals in a term.
    success_above : a reward above this is a success, and any other a failure.

    Examples
    --------
    >>> from itertools import product
    >>> cases = list(product([False, True], repeat=4))
    >>> agent = Valiant(["no", "yes"])
    >>> agent.fit(cases, ["yes" if (a and b) or (c and d) else "no" for a, b, c, d in cases])
    >>> agent.policy().rules
    [i0 and i1 -> yes, i2 and i3 -> yes]

    References
    ----------
    Valiant (1984), A theory of the learnable, as given in section 5 of Kaelbling (1994).
    """

    def __init__(
        self,
        actions: Iterable[Any],
        seed: int | None = None,
        *,
        k: int = 2,
        success_above: float = 0.0,
    ) -> None:
        super().__init__(actions, seed)
        self._given_settings = {"k": k, "success_above": success_above}
        inputs = new_terms(self.rng, k, row_bytes=len(self.actions))
        struck = np.zeros((inputs.rows, len(self.actions)), np.bool_)
        self.state = ValiantState(inputs, struck, real("success_above", success_above))

    def grow(self, inputs: Conjunctions) -> None:
        struck = with_rows(self.state.struck, inputs.rows)
        self.state = self.state._replace(inputs=inputs, struck=struck)

    def fit(self, table: Any, labels: Any) -> None:
        """Learn from a table and the right action for each of its rows."""
        with self.lock:
            contexts, indices = (
                as_table(table),
                self.actions.indices(aligned(table, labels, "labels")),
            )
            if len(contexts) != len(indices):
                raise InputError(f"{len(contexts)} rows and {len(indices)} labels: give one each")
            rows = self.schema.encode_table(contexts, self.widen)
            self.survey(rows)  # first, so that every term meets every example
            success = np.nextafter(self.state.success_above, np.inf)
            self.learn_rows(rows, indices, np.full(len(rows), success))

    def votes(self) -> tuple[Ints, Ints]:
        actions, rows = np.nonzero(~self.state.struck.T[1:])
        return rows, actions + 1

    def rules(self, rows: Ints, actions: Ints) -> Policy:
        rules: list[Rule] = []
        for action in np.unique(actions).tolist():
            left = self.state.inputs.spelled(rows[actions == action])
            formula = policy_of(self.schema, left.values(), self.actions[action], None)
            if formula.default is not None:  # it always holds
                return Policy(rules, formula.default)
            rules += formula.rules
        return Policy(rules, self.actions[0])

    def parameters(self) -> dict[str, Array]:
        return {"struck": self.state.struck}


class ValiantState(NamedTuple):
    inputs: Conjunctions
    struck: Flags  # (terms, actions)
    success_above: float

    def act(self, x: Floats, allowed: Flags, rng: Rng) -> tuple[int, float]:
        return best(self, x, allowed), 1.0

    def best(self, x: Floats, allowed: Flags) -> int:
        terms, default = self.inputs.found[satisfied(self.inputs, x)], nth_allowed(allowed, 0)
        for action in range(default + 1, self.struck.shape[1]):
            for term in terms:
                if permits(allowed, action) and not self.struck[term, action]:
                    return action
        return default

    def learn(self, x: Floats, action: int, reward: float, rng: Rng) -> bool:
        success = reward > self.success_above
        for term in self.inputs.found[satisfied(self.inputs, x)]:
            for other in range(self.struck.shape[1]):
                self.struck[term, other] |= (other == action) != success
        return remember(self.inputs.literals, x)
