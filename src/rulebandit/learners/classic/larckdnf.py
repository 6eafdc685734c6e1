"""Kaelbling's hybrid of LARC and Valiant's algorithm."""

import math
from collections.abc import Iterable
from typing import Any

from rulebandit.core.errors import InputError
from rulebandit.learners.classic.larc import LARC
from rulebandit.learners.classic.shared.terms import Conjunctions, new_terms
from rulebandit.tables.schema import Field


class LARCKDNF(LARC):
    """LARC whose inputs are all conjunctions of k literals, so that it can learn any k-DNF.

    With M bits, a step takes time in proportion to M choose k.

    Parameters
    ----------
    k : the number of literals in a term.
    alpha, beta, noise : as for `LARC`. The default rates stay stable however many terms hold.

    Examples
    --------
    >>> agent = LARCKDNF(["same", "differ"], seed=0)
    >>> pairs = [[False, False], [False, True], [True, False], [True, True]]
    >>> for a, b in pairs * 100:
    ...     action = agent.act([a, b]).action
    ...     agent.learn([a, b], action, (action == "same") == (a == b))
    >>> agent.best_many(pairs).tolist()
    ['same', 'differ', 'differ', 'same']

    References
    ----------
    Kaelbling (1994), Associative reinforcement learning: functions in k-DNF, Figure 4 and
    footnote 4. There is no constant input, and weights start within 0.01 of zero.
    """

    spread = 0.01
    _stored_attributes = LARC._stored_attributes | {"k"}

    def __init__(
        self,
        actions: Iterable[Any],
        seed: int | None = None,
        *,
        k: int = 2,
        alpha: float | None = None,
        beta: float | None = None,
        noise: float = 0.3,
    ) -> None:
        self.k = k
        super().__init__(actions, seed, alpha=alpha, beta=beta, noise=noise)
        self._given_settings["k"] = k

    def first_inputs(self, row_bytes: int) -> Conjunctions:
        return new_terms(self.rng, self.k, row_bytes)

    def widen(self, fields: list[Field]) -> None:
        holding = math.comb(sum(field.kind == "boolean" for field in fields), self.k)
        if self.state.beta * holding >= 2:
            raise InputError(
                f"beta must be under {2 / holding:.3g} when {holding:,} terms hold at once, "
                f"or the weights grow without bound; leave it out, or lower it"
            )
        super().widen(fields)
