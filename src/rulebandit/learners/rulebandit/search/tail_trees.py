"""Grows the regression trees of the `tails`, greedily.

With S the sum of the excesses e on a side of a split and n its rows, the split has the
quasi-Poisson log likelihood ratio

    (sum over both sides of S log(S / n), less the same for their parent) / (sum of e^2 / sum of e)

in which the divisor is a typical excess, so that evidence is counted in events. A split must beat
the log of the number of its rivals. Our own heuristics: the margins, and that a tail's largest
excess is cut to its second largest, since one alone may be a mistake in the data.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Array, Bytes, Flags, Floats, Ints
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.model.link import Link, scaled, unscaled
from rulebandit.learners.rulebandit.model.tails import ANY, HIGH, SIDES, Tails, count_rows
from rulebandit.learners.rulebandit.replay_buffer import Rows
from rulebandit.learners.rulebandit.search.splits import Splits, sums_by_split
from rulebandit.rules.literals import Term, as_literals, as_records, holds


class _Leaf(NamedTuple):
    term: Term
    action: int
    total: float
    deviation: float
    rows: float


def excesses(link: Link, rewards: Floats) -> Floats:
    """How far each reward lies beyond the scale: (sides, rows). Rounding does not count."""
    beyond = rewards - unscaled(link, scaled(link, rewards))
    both = np.stack([beyond, -beyond])
    return np.where(both > 1e-6 * link.span, both, 0.0)


def fit_tails(rows: Rows, link: Link, splits: Splits, bins: Bytes, actions: int) -> Tails:
    """The trees grow on the rows that have been binned, and any others count as fresh."""
    leaves: list[_Leaf] = []
    sides: list[int] = []
    rows, fresh = rows.take(slice(len(bins))), rows.take(slice(len(bins), None))
    rewards = rows.rewards
    if rows.size > 1 and (rewards.max() > link.low + link.span or rewards.min() < link.low):
        for side, excess in enumerate(excesses(link, rewards)):
            if second := np.partition(excess, -2)[-2]:
                tree = _Tree(rows, np.minimum(excess, second), splits, bins)
                leaves += tree.leaves(np.arange(rows.size), (), ANY, config.MAX_TAIL_DEPTH)
                sides += [side] * (len(leaves) - len(sides))
    signs = np.where(np.equal(sides, HIGH), 1.0, -1.0)
    tails = Tails(
        literals=as_records(literal for leaf in leaves for literal in leaf.term),
        starts=np.cumsum([0, *(len(leaf.term) for leaf in leaves)]),
        actions=np.array([leaf.action for leaf in leaves], np.int64),
        sides=np.array(sides, np.int64),
        totals=signs * [leaf.total for leaf in leaves],
        deviations=np.array([leaf.deviation for leaf in leaves]),
        rows=np.array([leaf.rows for leaf in leaves]),
        fresh_rows=np.zeros(len(leaves), np.int64),
        tries=np.bincount(rows.actions, minlength=actions),
    )
    if leaves and fresh.size:
        active, found = np.zeros(len(leaves), np.int64), np.full((SIDES, actions), ANY)
        count_rows(tails, fresh.contexts, fresh.actions, active, found)
    return tails


class _Tree(NamedTuple):
    rows: Rows
    excess: Floats
    splits: Splits
    bins: Bytes

    def leaves(self, node: Ints, term: Term, action: int, depth: int) -> Iterator[_Leaf]:
        """Those under a node: first those of a split's yes side, then those of the rest."""
        while depth and (split := self._best_split(node, action == ANY)):
            yes, literals, taken = split
            yield from self.leaves(node[yes], term + literals, max(action, taken), depth - 1)
            node, depth = node[~yes], depth - bool(literals)
        weights = self.rows.weights[node]
        weighted = weights * self.excess[node]
        yield _Leaf(term, action, weighted.sum(), float(np.linalg.norm(weighted)), weights.sum())

    def _best_split(self, node: Ints, by_action: bool) -> tuple[Flags, Term, int] | None:
        """The rows on its yes side, and its literal or its action."""
        weights, actions = self.rows.weights[node], self.rows.actions[node]
        weighted = weights * self.excess[node]
        if not (total := weighted.sum()):
            return None
        events = total**2 / (weighted @ weighted)

        def evidence(sums: Array, counts: Array, margin: float) -> Floats:
            s, n = sums / total, counts / weights.sum()
            return np.asarray(events * _divergence(s, n) - np.log(len(sums)) - margin)

        of_actions = of_splits = np.zeros(1)
        if by_action:
            by_actions = np.bincount(actions, weighted), np.bincount(actions, weights)
            of_actions = evidence(*by_actions, config.TAIL_ACTION_MARGIN)
        if events >= config.MIN_TAIL_EVENTS and len(self.splits.columns):
            stride, hits = 1 + len(node) // config.TAIL_SAMPLE_ROWS, weighted > 0
            sums = sums_by_split(self.splits, self.bins[node[hits]], weighted[hits])
            sample = hits | (np.arange(len(node)) % stride == 0)
            each = weights[sample] * np.where(hits[sample], 1, stride)
            counts = sums_by_split(self.splits, self.bins[node[sample]], each)
            of_splits = evidence(sums, counts, config.TAIL_SPLIT_MARGIN)
        if max(of_actions.max(), of_splits.max()) <= 0:
            return None
        if of_actions.max() >= of_splits.max():
            return actions == of_actions.argmax(), (), int(of_actions.argmax())
        term = as_literals(self.splits.literals[[2 * of_splits.argmax()]])
        yes = holds(term[0], self.rows.contexts[node, term[0].slot])
        return (yes, term, ANY) if 0 < yes.sum() < len(yes) else None


def _divergence(s: Floats, n: Floats) -> Floats:
    """Kullback and Leibler's, of a side's fraction of the excess from its fraction of the rows."""
    s, n = s.clip(1e-12, 1 - 1e-12), n.clip(1e-12, 1 - 1e-12)
    return np.asarray(s * np.log(s / n) + (1 - s) * np.log((1 - s) / (1 - n)))


def unconfirmed(rows: Rows, link: Link, fresh: int) -> tuple[int, float] | None:
    """The action, seldom taken, whose one outsize reward came among the `fresh` rows and would put
    it ahead; and how often it has been taken."""
    row = int(rows.rewards.argmax())
    if row < rows.size - fresh or rows.rewards[row] <= link.low + link.span:
        return None
    own, others = rows.actions == rows.actions[row], np.arange(rows.size) != row
    ahead = rows.rewards[own].mean() > rows.rewards[others].mean()
    alone = rows.rewards[row] - link.low > 2 * (rows.rewards[others].max() - link.low)
    seldom = own.mean() < config.SELDOM_TAKEN
    return (int(rows.actions[row]), float(own.sum())) if ahead and alone and seldom else None
