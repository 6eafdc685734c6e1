"""Local search over ordered rule lists, for the most value less the cost of reading them."""

import heapq
import itertools
import random
from collections.abc import Sequence

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.rules.distil.boxes import Board
from rulebandit.rules.distil.drafts import BETTER, RULE_COST, Draft, Editor, Line, Offer

CAUTIOUS = 8.0


class Search(Editor):
    """Tries random changes, in the same order on every run. Effort is counted in `work`."""

    def __init__(self, board: Board, charges: Floats, seeds: Sequence[Flags]) -> None:
        super().__init__(board, charges)
        self.random = random.Random(0)
        self.seeds = np.array([*seeds, self.open])

    def best(self, effort: float) -> Draft:
        """Build lists in several ways, and spend the rest of the effort on the best of them."""
        values = self.board.values
        wins = np.bincount(values.argmax(axis=1), minlength=values.shape[1])
        defaults = [int(values.sum(axis=0).argmax()), *np.argsort(-wins, kind="stable").tolist()]
        first, *others = (a for a in dict.fromkeys(defaults) if wins[a] or a == defaults[0])
        drafts: list[Draft] = []
        for default, caution in [(first, CAUTIOUS), (first, 1.0), *((a, 2.0) for a in others[:4])]:
            if len(drafts) < 2 or self.work < effort / 2:
                known = [line.box for draft in drafts for line in draft.lines]
                drafts.append(self.settled(self.built(default, caution, [*known, *self.seeds])))
        return self.improved(max(drafts, key=lambda draft: draft.score), effort)

    def built(self, default: int, caution: float, starts: list[Flags]) -> Draft:
        """Add the best rule on offer until none pays.

        With `caution`, rules that make few mistakes come first. A list of those can become exact,
        where the broad rules that plain greed prefers would have to be undone.
        """
        draft, order = self.draft((), default), itertools.count()
        offers: list[tuple[float, int, Offer]] = []

        def note(offer: Offer) -> None:
            if offer.gain > RULE_COST:
                heapq.heappush(offers, (-offer.gain, next(order), offer))

        for box in {box.tobytes(): box for box in starts}.values():
            note(self.offer(draft, box, caution=caution))
        failures = 0
        while len(draft.lines) < len(self.charges) and failures < 4 and draft.earned.any():
            fresh = next(order)
            for _ in range(3):
                note(self.invent(draft, caution))
            # Gains mostly shrink as the list grows, so only the leading offers are made anew.
            while offers and offers[0][1] < fresh:
                note(self.offer(draft, heapq.heappop(offers)[2].line.box, caution=caution))
            failures += 1
            if offers and -offers[0][0] > self.charges[len(draft.lines)]:
                draft, failures = self.added(draft, heapq.heappop(offers)[2]), 0
        return draft

    def improved(self, draft: Draft, effort: float) -> Draft:
        """Disturb the list and mend it, again and again, until that has long brought nothing."""
        best, stalled = draft, 0
        while self.work < effort and stalled < 30 + 20 * len(best.lines):
            trial = self.disturbed(draft)
            stalled += 1
            if trial.score > draft.score - 0.5 * self.random.random():
                draft = trial
            if draft.score > best.score + BETTER:
                best, stalled = draft, 0
        return self.settled(best)

    def disturbed(self, draft: Draft) -> Draft:
        """The list with one rule added, replaced or removed, and its neighbours refitted."""
        chance = self.random.random()
        if draft.lines and (chance < 0.5 or not draft.earned.any()):
            index = self.random.randrange(len(draft.lines))
            line, draft = draft.lines[index], self.without(draft, index)
            if self.random.random() < 0.4:
                draft = self.refitted(draft, self.neighbours(draft, line))
            if not draft.earned.any():
                return self.pruned(draft)
            offer = self.invent(draft, self.random.choice([1.0, 1.0, CAUTIOUS]), line)
        elif draft.earned.any():
            offer = self.invent(draft, self.random.choice([1.0, 1.0, CAUTIOUS]))
        else:
            return draft
        draft = self.added(draft, offer)
        return self.pruned(self.refitted(draft, [*self.neighbours(draft, offer.line), offer.line]))

    def neighbours(self, draft: Draft, line: Line) -> list[Line]:
        """The few lines that a change to this one bears on most."""

        def closeness(other: Line) -> float:
            shared = int(np.bitwise_count(other.cover & line.cover).sum())
            return (1 + shared) * (1 + 3 * (other.action == line.action)) * self.random.random()

        return heapq.nlargest(2, (o for o in draft.lines if o is not line), key=closeness)

    def invent(self, draft: Draft, caution: float, like: Line | None = None) -> Offer:
        """Grow a rule around a row that loses value, from a relative, a seed or a guess."""
        losses = np.cumsum(-draft.earned)
        row = int(np.searchsorted(losses, self.random.random() * losses[-1], "right"))
        bins, chance = self.board.starts[:-1] + self.board.bins[row], self.random.random()
        if like or (draft.lines and chance < 0.25):
            box = self._loosened((like or self.random.choice(draft.lines)).box, bins)
        elif chance < 0.6:
            box = self.seeds[
                self.random.choice(np.flatnonzero(self.seeds[:, bins].all(1)).tolist())
            ]
        else:
            box = self._guess(row) if chance < 0.8 else self.open
        position = self.random.choice([0, int(draft.fired[row])])
        action = int(self.board.values[row].argmax())
        return self.offer(draft, box, action, position, row, caution)

    def _loosened(self, box: Flags, bins: Ints) -> Flags:
        """A box without the conditions that shut out these bins, and without about one more."""
        box, starts = box.copy(), self.board.starts
        narrowed = np.flatnonzero(~np.logical_and.reduceat(box, starts[:-1])).tolist()
        for column in narrowed:
            if not box[bins[column]] or self.random.random() * len(narrowed) < 1:
                box[starts[column] : starts[column + 1]] = True
        return box

    def _guess(self, row: int) -> Flags:
        """One condition that holds for a row. Columns that matter only together give no lead."""
        box, column = self.open.copy(), self.random.randrange(len(self.board.ordered))
        flags = box[self.board.starts[column] : self.board.starts[column + 1]]
        at, middle = int(self.board.bins[row, column]), (len(flags) + 1) // 2
        if at and self.board.ordered[column]:
            flags[0] = flags[slice(middle, None) if at < middle else slice(middle)] = False
        elif at != 1:
            flags[:] = np.arange(len(flags)) == at
        return box
