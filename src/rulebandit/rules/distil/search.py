"""Local search over ordered rule lists, for the most value less the cost of reading them."""

import heapq
import itertools
import random
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints, Words
from rulebandit.core.jit import compiled
from rulebandit.rules.distil import boxes
from rulebandit.rules.distil.boxes import Board, Scratch

_RULE_COST = 0.5  # beside its conditions
_CAUTIOUS = 8.0
_CALL = 15_000  # the work that one call from Python counts for
_BETTER = 2.0**-10


class Line(NamedTuple):
    box: Flags
    action: int
    cover: Words
    cost: float


class Draft(NamedTuple):
    """A rule list, and how it does."""

    lines: tuple[Line, ...]
    default: int
    score: float
    fired: Ints  # (rows,)
    earned: Floats  # (rows,)
    worth: Floats  # (lines,) the value that would be lost without each


class Offer(NamedTuple):
    gain: float
    line: Line
    position: int


class Search:
    """`charges[k]` is the extra cost of a list's rule number k + 1. There are no more rules."""

    def __init__(self, board: Board, charges: Floats, seeds: Sequence[Flags]) -> None:
        self.board, self.charges = board, charges + _RULE_COST
        self.random = random.Random(0)
        (rows, columns), (bins, words) = board.bins.shape, board.members.shape
        live, self.no_rows = np.zeros(words, np.uint64), np.zeros((0, words), np.uint64)
        self.open = np.ones(bins, np.bool_)
        self.pad = pad = Scratch(
            live, live.copy(), np.zeros((columns, words), np.uint64), np.zeros(rows, np.int64),
            np.zeros(rows), np.zeros(bins), self.open.copy(), self.open.copy(),
            np.zeros((len(charges) + 4, board.values.shape[1])), np.zeros(1, np.int64),
        )  # fmt: skip
        ints, floats = pad.picked, pad.gains
        self._decide = compiled(
            boxes.decide, board, pad, self.no_rows, ints, ints, floats, floats, brief=True
        )
        self._shape = compiled(
            boxes.shape, board, pad, ints, floats, 0, self.open, live, 0, 0, 0, 0.0, brief=True
        )
        self.seeds = np.array([*seeds, self.open])

    @property
    def work(self) -> int:
        return int(self.pad.work[0])

    def best(self, effort: float) -> Draft:
        """Build lists in several ways, and spend the rest of the effort on the best of them."""
        values = self.board.values
        wins = np.bincount(values.argmax(axis=1), minlength=values.shape[1])
        defaults = [int(values.sum(axis=0).argmax()), *np.argsort(-wins, kind="stable").tolist()]
        first, *others = (a for a in dict.fromkeys(defaults) if wins[a] or a == defaults[0])
        drafts: list[Draft] = []
        for default, caution in [(first, _CAUTIOUS), (first, 1.0), *((a, 2.0) for a in others[:4])]:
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
            if offer.gain > _RULE_COST:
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
            if draft.score > best.score + _BETTER:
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
            offer = self.invent(draft, self.random.choice([1.0, 1.0, _CAUTIOUS]), line)
        elif draft.earned.any():
            offer = self.invent(draft, self.random.choice([1.0, 1.0, _CAUTIOUS]))
        else:
            return draft
        draft = self.added(draft, offer)
        return self.pruned(self.refitted(draft, [*self.neighbours(draft, offer.line), offer.line]))

    def settled(self, draft: Draft) -> Draft:
        """Refit each rule and the default until nothing changes."""
        while True:
            before = draft.score
            draft = self.pruned(self.refitted(draft, draft.lines))
            rest = self.board.values[draft.fired == len(draft.lines)].sum(axis=0)
            if rest.max() > rest[draft.default]:
                draft = self.draft(draft.lines, int(rest.argmax()))
            if draft.score < before + _BETTER:
                return draft

    def adopted(self, other: Draft) -> Draft:
        """A list that was found on other rows."""
        lines = []
        for line in other.lines:
            fails = np.bitwise_or.reduce(self.board.members[~line.box])
            lines.append(line._replace(cover=np.bitwise_or.reduce(self.board.members) & ~fails))
        return self.settled(self.draft(lines, other.default))

    def refitted(self, draft: Draft, lines: Iterable[Line]) -> Draft:
        """Take each line out, and put it back with its best conditions, action and position."""
        for line in lines:
            for index in [i for i, other in enumerate(draft.lines) if other is line]:
                rest = self.without(draft, index)
                offer = self.offer(rest, line.box, line.action, index)
                gain = offer.gain - self.charges[min(len(rest.lines), len(self.charges) - 1)]
                if gain <= 0 and rest.score >= draft.score:
                    draft = rest
                elif rest.score + gain > draft.score + _BETTER:
                    draft = self.added(rest, offer)
        return draft

    def pruned(self, draft: Draft) -> Draft:
        while draft.lines:
            net = draft.worth - [line.cost for line in draft.lines]
            if len(net) <= len(self.charges) and net.min() > self.charges[len(net) - 1]:
                break
            draft = self.without(draft, int(net.argmin()))
        return draft

    def neighbours(self, draft: Draft, line: Line) -> list[Line]:
        """The few lines that a change to this one bears on most."""

        def closeness(other: Line) -> float:
            shared = int(np.bitwise_count(other.cover & line.cover).sum())
            return (1 + shared) * (1 + 3 * (other.action == line.action)) * self.random.random()

        return heapq.nlargest(2, (o for o in draft.lines if o is not line), key=closeness)

    def invent(self, draft: Draft, caution: float, like: Line | None = None) -> Offer:
        """Grow a rule around a row that loses value, from a seed, a relative or nothing."""
        losses = np.cumsum(-draft.earned)
        row = int(np.searchsorted(losses, self.random.random() * losses[-1], "right"))
        starts, bins = self.board.starts, self.board.starts[:-1] + self.board.bins[row]
        chance, box = self.random.random(), self.open.copy()
        if like or (draft.lines and chance < 0.25):
            box = (like or self.random.choice(draft.lines)).box.copy()
            narrowed = np.flatnonzero(~np.logical_and.reduceat(box, starts[:-1])).tolist()
            for column in narrowed:
                if not box[bins[column]] or self.random.random() * len(narrowed) < 1:
                    box[starts[column] : starts[column + 1]] = True
        elif chance < 0.6:
            box = self.random.choice(list(self.seeds[self.seeds[:, bins].all(axis=1)]))
        elif chance < 0.8:  # columns that matter only together give no lead, so guess one
            column = self.random.randrange(len(bins))
            flags, at = box[starts[column] : starts[column + 1]], int(self.board.bins[row, column])
            middle = (len(flags) + 1) // 2
            half = slice(1, middle) if at < middle else slice(middle, None)
            flags[:] = False
            flags[half if at and self.board.ordered[column] else at] = True
            if not self.board.ordered[column] and at == 1:
                flags[:] = True
        position = self.random.choice([0, int(draft.fired[row])])
        action = int(self.board.values[row].argmax())
        return self.offer(draft, box, action, position, row, caution)

    def offer(
        self, draft: Draft, box: Flags, action: int = -1, position: int = 0, anchor: int = -1,
        caution: float = 1.0,
    ) -> Offer:  # fmt: skip
        box, cover = box.copy(), self.pad.live.copy()
        gain, cost, action, position = self._shape(
            self.board, self.pad, draft.fired, draft.earned, len(draft.lines), box, cover,
            action, position, anchor, caution,
        )  # fmt: skip
        self.pad.work[0] += _CALL
        return Offer(gain - cost, Line(box, action, cover, cost), position)

    def added(self, draft: Draft, offer: Offer) -> Draft:
        above, below = draft.lines[: offer.position], draft.lines[offer.position :]
        return self.draft((*above, offer.line, *below), draft.default)

    def without(self, draft: Draft, index: int) -> Draft:
        return self.draft(draft.lines[:index] + draft.lines[index + 1 :], draft.default)

    def draft(self, lines: Sequence[Line], default: int) -> Draft:
        covers = np.array([line.cover for line in lines]) if lines else self.no_rows
        actions = np.array([*(line.action for line in lines), default])
        fired, earned = np.empty_like(self.pad.picked), np.empty_like(self.pad.gains)
        worth = np.zeros(len(lines))
        value = self._decide(self.board, self.pad, covers, actions, fired, earned, worth)
        self.pad.work[0] += _CALL
        cost = sum(line.cost for line in lines) + self.charges[: len(lines)].sum()
        cost += self.charges[-1] * (len(lines) > len(self.charges))  # until it is pruned
        return Draft(tuple(lines), default, value - cost, fired, earned, worth)
