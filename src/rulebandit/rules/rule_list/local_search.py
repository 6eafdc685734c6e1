"""Searches for the rule list with the best score.

Lists are built greedily from several defaults, with lazy evaluation (Minoux 1978). The best is then
improved by iterated local search (Lourenço, Martin and Stützle 2003): perturb it, refit what that
touched, and go on from the result unless it is clearly worse. The perturbations and the starts of
new rules are our own heuristics. The random draws are the same on every run.
"""

import heapq
import itertools
import random
from collections.abc import Sequence

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.rules.rule_list import config
from rulebandit.rules.rule_list.binned_data import BinnedData, size_of, tested_columns
from rulebandit.rules.rule_list.edits import (
    LEAST_IMPROVEMENT,
    BinnedRule,
    Editor,
    Proposal,
    RuleList,
)
from rulebandit.tables.binning import MISSING_BIN, REST_BIN


class LocalSearch(Editor):
    """`seeds` are masks from which rules may start."""

    def __init__(self, data: BinnedData, surcharges: Floats, seeds: Sequence[Flags]) -> None:
        super().__init__(data, surcharges)
        self.random = random.Random(0)
        self.always = np.ones(len(data.penalties), np.bool_)
        self.seeds = np.array([*seeds, self.always])

    def best(self, budget: float) -> RuleList:
        """Build lists in several ways, and spend the rest of the effort on the best of them."""
        values = self.data.values
        wins = np.bincount(values.argmax(axis=1), minlength=values.shape[1])
        defaults = [int(values.sum(axis=0).argmax()), *np.argsort(-wins, kind="stable").tolist()]
        first, *others = (a for a in dict.fromkeys(defaults) if wins[a] or a == defaults[0])
        needed = [(first, config.HIGH_CAUTION), (first, 1.0)]
        optional = [(a, config.MILD_CAUTION) for a in others[: config.OTHER_DEFAULTS]]
        lists: list[RuleList] = []
        for default, caution in needed + optional:
            if len(lists) < len(needed) or self.effort < budget / 2:
                known = [rule.mask for earlier in lists for rule in earlier.rules]
                lists.append(self.settled(self.greedy(default, caution, [*known, *self.seeds])))
        return self.improved(max(lists, key=lambda each: each.score), budget)

    def greedy(self, default: int, caution: float, starts: list[Flags]) -> RuleList:
        """Add the best proposal until none pays.

        With `caution`, rules that make few mistakes come first. A list of those can become exact,
        where the broad rules that plain greed prefers would have to be undone.
        """
        current, order, penalties = self.scored((), default), itertools.count(), self.rule_penalties
        heap: list[tuple[float, int, Proposal]] = []

        def push(proposal: Proposal) -> None:
            if proposal.gain > config.RULE_PENALTY:
                heapq.heappush(heap, (-proposal.gain, next(order), proposal))

        for mask in {mask.tobytes(): mask for mask in starts}.values():
            push(self.proposal(current, mask, caution=caution))
        failures = 0
        while len(current.rules) < len(penalties) and current.earned.any():
            fresh = next(order)
            for _ in range(config.FRESH_PROPOSALS):
                push(self._new_rule(current, caution))
            # Gains mostly shrink as the list grows, so only the leading proposals are made anew.
            while heap and heap[0][1] < fresh:
                push(self.proposal(current, heapq.heappop(heap)[2].rule.mask, caution=caution))
            if heap and -heap[0][0] > penalties[len(current.rules)]:
                current, failures = self.added(current, heapq.heappop(heap)[2]), 0
            elif (failures := failures + 1) == config.MAX_FAILURES:
                break
        return current

    def improved(self, current: RuleList, budget: float) -> RuleList:
        """Perturb the list again and again, until that has long brought nothing."""
        best, stalled = current, 0
        while self.effort < budget:
            trial = self._perturbed(current)
            if trial.score > current.score - config.MAX_SETBACK * self.random.random():
                current = trial
            if current.score > best.score + LEAST_IMPROVEMENT:
                best, stalled = current, 0
            else:
                stalled += 1
            if stalled >= config.PATIENCE + config.PATIENCE_PER_RULE * len(best.rules):
                break
        return self.settled(best)

    def _perturbed(self, current: RuleList) -> RuleList:
        """The list with one rule added, replaced or removed, and its neighbours refitted."""
        chance, removed = self.random.random(), None
        if current.rules and (chance < config.REPLACE_CHANCE or not current.earned.any()):
            index = self.random.randrange(len(current.rules))
            removed, current = current.rules[index], self.without(current, index)
            if self.random.random() < config.REFIT_FIRST_CHANCE:
                current = self.refitted(current, self._neighbours(current, removed))
        if not current.earned.any():
            return self.pruned(current) if removed else current
        new = self._new_rule(current, self.random.choice(config.CAUTIONS), removed)
        current = self.added(current, new)
        return self.pruned(self.refitted(current, [*self._neighbours(current, new.rule), new.rule]))

    def _neighbours(self, current: RuleList, rule: BinnedRule) -> list[BinnedRule]:
        """The few rules that a change to this one bears on most."""

        def closeness(other: BinnedRule) -> float:
            weight = config.SAME_ACTION_CLOSENESS if other.action == rule.action else 1
            return (1 + size_of(other.cover & rule.cover)) * weight * self.random.random()

        others = (other for other in current.rules if other is not rule)
        return heapq.nlargest(config.REFITTED_NEIGHBOURS, others, key=closeness)

    def _new_rule(
        self, current: RuleList, caution: float, relative: BinnedRule | None = None
    ) -> Proposal:
        """Grow a rule around a row that loses value, from a relative, a seed or a guess."""
        losses = np.cumsum(-current.earned)
        row = int(np.searchsorted(losses, self.random.random() * losses[-1], "right"))
        bins, chance = self.data.starts[:-1] + self.data.bins[row], self.random.random()
        if relative or (current.rules and chance < config.RELATIVE_BELOW):
            start = self._loosened((relative or self.random.choice(current.rules)).mask, bins)
        elif chance < config.SEED_BELOW:
            holding = np.flatnonzero(self.seeds[:, bins].all(1)).tolist()
            start = self.seeds[self.random.choice(holding)]
        else:
            start = self._guess(row) if chance < config.GUESS_BELOW else self.always
        position = self.random.choice([0, int(current.fired[row])])
        action = int(self.data.values[row].argmax())
        return self.proposal(current, start, action, position, row, caution)

    def _loosened(self, mask: Flags, bins: Ints) -> Flags:
        """A mask without the conditions that shut out these bins, and without about one more."""
        loose, starts = mask.copy(), self.data.starts
        for column in (tested := tested_columns(starts, mask)):
            if not mask[bins[column]] or self.random.random() * len(tested) < 1:
                loose[starts[column] : starts[column + 1]] = True
        return loose

    def _guess(self, row: int) -> Flags:
        """One condition that holds for a row. Columns that matter only together give no lead."""
        mask, column = self.always.copy(), self.random.randrange(len(self.data.ordered))
        flags = mask[self.data.starts[column] : self.data.starts[column + 1]]
        at, middle = int(self.data.bins[row, column]), (len(flags) + 1) // 2
        if at != MISSING_BIN and self.data.ordered[column]:
            other_half = slice(middle, None) if at < middle else slice(middle)
            flags[MISSING_BIN] = flags[other_half] = False
        elif at != REST_BIN:
            flags[:] = np.arange(len(flags)) == at
        return mask
