"""A rule list with its score, and the edits that are sure not to lower it.

    score = sum over rows of the value of the action given - the penalties of all rules

A rule is fitted by turns: its conditions for a given action and position, then those for its
conditions. A list is fitted by backfitting: each rule in turn, with the others held fixed.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints, Words
from rulebandit.rules.rule_list import config, kernels
from rulebandit.rules.rule_list.binned_data import BinnedData, rows_in
from rulebandit.rules.rule_list.kernels import NO_ANCHOR, Gains

LEAST_IMPROVEMENT = 2.0**-10  # less may be rounding
_ANY_ACTION = -1
_SPARE_RULES = 2  # that a list may hold beyond its limit, until it is pruned


class BinnedRule(NamedTuple):
    mask: Flags
    action: int
    cover: Words  # the rows where its conditions hold
    penalty: float  # for those conditions


class RuleList(NamedTuple):
    rules: tuple[BinnedRule, ...]
    default: int
    score: float
    fired: Ints  # (rows,) the rule that decides each
    earned: Floats  # (rows,)
    worth: Floats  # (rules,) the value that would be lost without each


class Proposal(NamedTuple):
    gain: float  # less the penalty for its conditions
    rule: BinnedRule
    position: int


class Editor:
    """Edits lists on one set of rows. A list may have one rule for each of the `surcharges`, which
    add to the penalty for a first rule, a second, and so on."""

    def __init__(self, data: BinnedData, surcharges: Floats) -> None:
        self.data, self.rule_penalties = data, surcharges + config.RULE_PENALTY
        buffers = kernels.new_buffers(data, len(surcharges) + _SPARE_RULES)
        self._gains, self._coverage, self._scratch = buffers

    @property
    def effort(self) -> int:
        """That has been spent so far."""
        return int(self._scratch.effort[0])

    def settled(self, current: RuleList) -> RuleList:
        """Refit each rule and the default until nothing changes."""
        while True:
            before = current.score
            current = self.pruned(self.refitted(current, current.rules))
            rest = self.data.values[current.fired == len(current.rules)].sum(axis=0)
            if rest.max() > rest[current.default]:
                current = self.scored(current.rules, int(rest.argmax()))
            if current.score < before + LEAST_IMPROVEMENT:
                return current

    def adopted(self, other: RuleList) -> RuleList:
        """A list that was found on other rows."""
        rules = [rule._replace(cover=rows_in(self.data, rule.mask)) for rule in other.rules]
        return self.settled(self.scored(rules, other.default))

    def refitted(self, current: RuleList, rules: Iterable[BinnedRule]) -> RuleList:
        """Take each rule out, and put it back with its best conditions, action and position."""
        penalties = self.rule_penalties
        for rule in rules:
            for index in [i for i, other in enumerate(current.rules) if other is rule]:
                rest = self.without(current, index)
                proposal = self.proposal(rest, rule.mask, rule.action, index)
                gain = proposal.gain - penalties[min(len(rest.rules), len(penalties) - 1)]
                if gain <= 0 and rest.score >= current.score:
                    current = rest
                elif rest.score + gain > current.score + LEAST_IMPROVEMENT:
                    current = self.added(rest, proposal)
        return current

    def pruned(self, current: RuleList) -> RuleList:
        """Without the rules that do not pay, or are too many."""
        penalties = self.rule_penalties
        while current.rules:
            net = current.worth - [rule.penalty for rule in current.rules]
            if len(net) <= len(penalties) and net.min() > penalties[len(net) - 1]:
                break
            current = self.without(current, int(net.argmin()))
        return current

    def proposal(
        self, current: RuleList, start: Flags, action: int = _ANY_ACTION, position: int = 0,
        anchor: int = NO_ANCHOR, caution: float = 1.0,
    ) -> Proposal:  # fmt: skip
        """The best rule near the mask `start` to add to a list.

        With no `action`, first choose one. With an `anchor`, first grow the rule around that row.
        """
        mask, coverage, scratch = start.copy(), self._coverage, self._scratch
        rows = self.data.values, current.fired, current.earned
        for turn in range(config.MAX_PLACEMENTS):
            if action == _ANY_ACTION:
                penalty = kernels.find_coverage(self.data, mask, coverage)
            else:
                kernels.find_gains(*rows, action, position, self._gains, scratch.effort)
                if anchor != NO_ANCHOR and turn == 0:
                    mask = self._grown(mask, self._gains, anchor, caution)
                penalty = self._climb(mask, self._gains, coverage, caution)
            before = action, position
            gain, action, position = kernels.best_placement(
                *rows, len(current.rules), coverage.inside, action, position, caution, scratch
            )
            if (action, position) == before:
                break
        scratch.effort[0] += config.CALL_EFFORT
        rule = BinnedRule(mask, action, coverage.inside.copy(), penalty)
        return Proposal(gain - penalty, rule, position)

    def _climb(self, mask: Flags, gains: Gains, out: kernels.Coverage, caution: float) -> float:
        """Improve a mask in place, fill in its coverage, and give its penalty."""
        data, scratch = self.data, self._scratch
        penalty = kernels.find_coverage(data, mask, out)
        for _ in range(config.MAX_CLIMB_STEPS):
            if not kernels.improve_condition(data, gains, out, mask, NO_ANCHOR, caution, scratch):
                break
            penalty = kernels.find_coverage(data, mask, out)
        return penalty

    def _grown(self, mask: Flags, gains: Gains, anchor: int, caution: float) -> Flags:
        """Add conditions that part gains from losses, and keep the best mask on the way.

        Gains and losses are weighed so as to balance. Judged by their plain sum, a rule that
        starts with far more loss than gain would only try to be empty.
        """
        data, coverage, scratch = self.data, self._coverage, self._scratch
        best, kept = -np.inf, mask
        for _ in range(config.MAX_GROWTH_STEPS):
            penalty = kernels.find_coverage(data, mask, coverage)
            won, lost = kernels.won_and_lost(gains, coverage.inside, scratch)
            if won - caution * lost - penalty > best:
                best, kept = won - caution * lost - penalty, mask.copy()
            if not lost or won - penalty < best:
                break
            balance = won / lost
            if not kernels.improve_condition(data, gains, coverage, mask, anchor, balance, scratch):
                break
        return kept

    def added(self, current: RuleList, proposal: Proposal) -> RuleList:
        above, below = current.rules[: proposal.position], current.rules[proposal.position :]
        if proposal.rule.mask.all():
            return self.scored(above, proposal.rule.action)
        return self.scored((*above, proposal.rule, *below), current.default)

    def without(self, current: RuleList, index: int) -> RuleList:
        return self.scored(current.rules[:index] + current.rules[index + 1 :], current.default)

    def scored(self, rules: Sequence[BinnedRule], default: int) -> RuleList:
        data, penalties = self.data, self.rule_penalties
        covers = np.array([rule.cover for rule in rules]) if rules else data.members[:0]
        actions = np.array([*(rule.action for rule in rules), default])
        fired, earned = np.empty(len(data.bins), np.int64), np.empty(len(data.bins))
        worth = np.zeros(len(rules))
        value = kernels.evaluate(data, covers, actions, fired, earned, worth, self._scratch)
        self._scratch.effort[0] += config.CALL_EFFORT
        penalty = sum(rule.penalty for rule in rules) + penalties[: len(rules)].sum()
        penalty += penalties[-1] * (len(rules) > len(penalties))  # until it is pruned
        return RuleList(tuple(rules), default, value - penalty, fired, earned, worth)
