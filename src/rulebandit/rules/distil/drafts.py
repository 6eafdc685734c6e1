"""Rule lists in the making, and the edits that are sure not to make one worse."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints, Words
from rulebandit.rules.distil import boxes
from rulebandit.rules.distil.boxes import Board, Scratch

RULE_COST = 0.5  # beside its conditions
BETTER = 2.0**-10
_MAX_GROWTH, _MAX_CLIMB = 9, 40  # steps
_CALL = 15_000  # the work that one call from Python counts for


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


class Editor:
    """Edits lists on one board. A list may have one rule for each of the extra `charges`."""

    def __init__(self, board: Board, charges: Floats) -> None:
        self.board, self.charges = board, charges + RULE_COST
        (rows, columns), (bins, words) = board.bins.shape, board.members.shape
        live, self.no_rows = np.zeros(words, np.uint64), np.zeros((0, words), np.uint64)
        self.open = np.ones(bins, np.bool_)
        self.pad = Scratch(
            live, live.copy(), np.zeros((columns, words), np.uint64), np.zeros(rows, np.int64),
            np.zeros(rows), np.zeros(bins), self.open.copy(),
            np.zeros((len(charges) + 4, board.values.shape[1])), np.zeros(1, np.int64),
        )  # fmt: skip

    @property
    def work(self) -> int:
        return int(self.pad.work[0])

    def settled(self, draft: Draft) -> Draft:
        """Refit each rule and the default until nothing changes."""
        while True:
            before = draft.score
            draft = self.pruned(self.refitted(draft, draft.lines))
            rest = self.board.values[draft.fired == len(draft.lines)].sum(axis=0)
            if rest.max() > rest[draft.default]:
                draft = self.draft(draft.lines, int(rest.argmax()))
            if draft.score < before + BETTER:
                return draft

    def adopted(self, other: Draft) -> Draft:
        """A list that was found on other rows."""
        members = self.board.members
        everyone = np.bitwise_or.reduce(members[: self.board.starts[1]])
        lines = [
            line._replace(cover=everyone & ~np.bitwise_or.reduce(members[~line.box]))
            for line in other.lines
        ]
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
                elif rest.score + gain > draft.score + BETTER:
                    draft = self.added(rest, offer)
        return draft

    def pruned(self, draft: Draft) -> Draft:
        while draft.lines:
            net = draft.worth - [line.cost for line in draft.lines]
            if len(net) <= len(self.charges) and net.min() > self.charges[len(net) - 1]:
                break
            draft = self.without(draft, int(net.argmin()))
        return draft

    def offer(
        self, draft: Draft, box: Flags, action: int = -1, position: int = 0, anchor: int = -1,
        caution: float = 1.0,
    ) -> Offer:  # fmt: skip
        """The best rule near `box` to add to a list, if losses count `caution` times over.

        With no `action`, first choose one. With an `anchor`, first narrow the box around that row.
        """
        board, pad, box, cover = self.board, self.pad, box.copy(), self.pad.live.copy()
        rows = draft.fired, draft.earned
        for turn in range(3):
            if action >= 0:
                boxes.aim(board, pad, *rows, action, position)
            if anchor >= 0 and turn == 0:
                box = self._grown(box, cover, anchor, caution)
            cost = boxes.enclose(board, pad, box, cover)
            for _ in range(_MAX_CLIMB * (action >= 0)):
                if not boxes.step(board, pad, box, cover, -1, caution):
                    break
                cost = boxes.enclose(board, pad, box, cover)
            before = action, position
            gain, action, position = boxes.place(
                board, pad, *rows, len(draft.lines), cover, action, position, caution
            )
            if (action, position) == before:
                break
        pad.work[0] += _CALL
        return Offer(gain - cost, Line(box, action, cover, cost), position)

    def _grown(self, box: Flags, cover: Words, anchor: int, caution: float) -> Flags:
        """Add conditions that part gains from losses, and keep the best box on the way.

        Gains and losses are weighed so as to balance. Judged by their plain sum, a box that
        starts with far more loss than gain would only try to be empty.
        """
        best, kept = -np.inf, box
        for _ in range(_MAX_GROWTH):
            cost = boxes.enclose(self.board, self.pad, box, cover)
            won, lost = boxes.balance(self.pad, cover)
            if won - caution * lost - cost > best:
                best, kept = won - caution * lost - cost, box.copy()
            if not lost or won - cost < best:
                break
            if not boxes.step(self.board, self.pad, box, cover, anchor, won / lost):
                break
        return kept

    def added(self, draft: Draft, offer: Offer) -> Draft:
        above, below = draft.lines[: offer.position], draft.lines[offer.position :]
        if offer.line.box.all():
            return self.draft(above, offer.line.action)
        return self.draft((*above, offer.line, *below), draft.default)

    def without(self, draft: Draft, index: int) -> Draft:
        return self.draft(draft.lines[:index] + draft.lines[index + 1 :], draft.default)

    def draft(self, lines: Sequence[Line], default: int) -> Draft:
        covers = np.array([line.cover for line in lines]) if lines else self.no_rows
        actions = np.array([*(line.action for line in lines), default])
        fired, earned = np.empty_like(self.pad.picked), np.empty_like(self.pad.gains)
        worth = np.zeros(len(lines))
        value = boxes.decide(self.board, self.pad, covers, actions, fired, earned, worth)
        self.pad.work[0] += _CALL
        cost = sum(line.cost for line in lines) + self.charges[: len(lines)].sum()
        cost += self.charges[-1] * (len(lines) > len(self.charges))  # until it is pruned
        return Draft(tuple(lines), default, value - cost, fired, earned, worth)
