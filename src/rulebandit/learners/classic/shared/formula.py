"""The base of the learners whose terms can be read as rules."""

from dataclasses import replace

import numpy as np

from rulebandit.core.arrays import Ints
from rulebandit.core.errors import whole
from rulebandit.learners.classic.shared.base import BitLearner
from rulebandit.rules.conditions import flag
from rulebandit.rules.document import MAX_RULES
from rulebandit.rules.policy import Policy
from rulebandit.rules.rule_list import distil

READABLE = 30


class FormulaLearner(BitLearner):
    """A subclass writes `votes` and `rules`."""

    def votes(self) -> tuple[Ints, Ints]:
        """The rows of the terms that call for an action, by precedence, and their actions."""
        raise NotImplementedError

    def rules(self, rows: Ints, actions: Ints) -> Policy:
        """The policy that does exactly as these votes say."""
        raise NotImplementedError

    def policy(self, max_rules: int | None = None) -> Policy:
        """What `best` does, as rules.

        Where that takes more than `max_rules`, it is a summary of what `best` does on the latest
        512 rows, with each rule's traffic. By default a formula over bits is given whole, and
        one over other columns up to 30 rules.
        """
        with self.lock:
            terms, (rows, actions) = self.state.inputs, self.votes()
            if max_rules is None and terms.literals.plain:
                return self._with_nots(self.rules(rows, actions))
            most = READABLE if max_rules is None else whole("max_rules", max_rules)
            if len(rows) <= MAX_RULES and len((exact := self.rules(rows, actions)).rules) <= most:
                return self._with_nots(exact)
            latest = terms.literals.latest()
            agrees = self.best_rows(latest)[:, None] == np.arange(len(self.actions))
            seeds = list(terms.spelled(rows[:1000]).values())
            limit = None if max_rules is None else most
            summary = distil(
                self.schema, self.actions, latest, 1.0 * agrees, seeds, max_rules=limit
            )
            return Policy.of(replace(rule, reward=None) for rule in summary.branches)

    def _with_nots(self, policy: Policy) -> Policy:
        """Say "not x" for "x = false" where no recent x was blank: only a blank parts the two."""
        blanks = np.isnan(self.state.inputs.literals.latest()).any(axis=0)
        full = (f.name for f, blank in zip(self.schema.fields, blanks, strict=True) if not blank)
        nots = {flag(name, True, False, False): flag(name, True, False, True) for name in full}
        return Policy.of(
            replace(rule, conditions=tuple(nots.get(c, c) for c in rule.conditions))
            for rule in policy.branches
        )
