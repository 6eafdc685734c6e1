"""What lies beyond the ends of the link: rare large rewards and losses.

    E[reward] = E[clipped reward] + E[excess above the scale] - E[excess below it]

The rest of the model learns the first part, where no outlier can earn a term. Each tail is a small
regression tree over the action and the context, whose leaves are plain means. With S the sum of
the excesses on a side of a split and n its rows, a split has the quasi-Poisson log likelihood ratio

    (sum over both sides of S log(S / n), less the same for their parent) / (sum of e^2 / sum of e)

in which the divisor is a typical excess, so that evidence is counted in events. A split must beat
the log of the number of its rivals. Our own heuristics: the margins, and that a tail's largest
excess is cut to its second largest, since one alone may be a mistake in the data.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Array, Bytes, Flags, Floats, Ints
from rulebandit.core.jit import entry, kernel, routine
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.model.link import Link, scaled, unscaled
from rulebandit.learners.rulebandit.model.rule_ensemble import find_active
from rulebandit.learners.rulebandit.replay_buffer import Rows
from rulebandit.learners.rulebandit.search.splits import Splits, sums_by_split
from rulebandit.rules.literals import Term, as_literals, as_records, holds

HIGH, LOW, SIDES = range(3)
ANY = -1


class Tails(NamedTuple):
    """The leaves of both trees. On each side a row belongs to the first leaf that holds for it."""

    literals: Array  # records
    starts: Ints  # (leaves + 1,)
    actions: Ints  # (leaves,) or ANY
    sides: Ints  # (leaves,)
    totals: Floats  # (leaves,) S, negative on the low side
    deviations: Floats  # (leaves,) of S
    rows: Floats  # (leaves,) n at the last refit
    fresh_rows: Ints  # (leaves,) since then; an excess among them brings the next refit
    tries: Ints  # (actions,)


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
        _count_rows(tails, fresh.contexts, fresh.actions, active, found)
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

        def evidence(sums: Floats, counts: Floats, margin: float) -> Floats:
            s, n = sums / total, counts / weights.sum()
            return np.asarray(events * _divergence(s, n) - np.log(len(sums)) - margin)

        of_actions = of_splits = np.zeros(1)
        if by_action:
            sums, counts = np.bincount(actions, weighted), np.bincount(actions, weights)
            of_actions = evidence(sums, counts, config.TAIL_ACTION_MARGIN)
        if events >= config.MIN_TAIL_EVENTS and len(self.splits.columns):
            stride, hits = 1 + len(node) // config.TAIL_SAMPLE_ROWS, weighted > 0
            sums = sums_by_split(self.splits, self.bins[node[hits]], weighted[hits])
            sample = ~hits & (np.arange(len(node)) % stride == 0) | hits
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


@routine
def find_leaves(tails: Tails, x: Floats, active: Ints, leaves: Ints) -> None:
    """Each action's leaf on each side, or ANY on a side that has no tree."""
    for i in range(find_active(tails, x, active) - 1, -1, -1):
        leaf = active[i]
        for a in range(leaves.shape[1]):
            if tails.actions[leaf] == ANY or tails.actions[leaf] == a:
                leaves[tails.sides[leaf], a] = leaf


@kernel
def tail_mean(tails: Tails, leaves: Ints, action: int, optimism: float) -> float:
    """An action's expected excess, plus so many standard errors. Those are of its own tries if they
    are fewer than the leaf's rows, since it may yet turn out to differ from the rest."""
    mean = 0.0
    for side in range(SIDES):
        leaf = leaves[side, action]
        if leaf != ANY:
            rows = tails.rows[leaf] + tails.fresh_rows[leaf]
            error = tails.deviations[leaf] / math.sqrt(rows * min(rows, tails.tries[action] + 1))
            hoped = tails.totals[leaf] / rows + optimism * error
            mean += hoped if side == HIGH else min(hoped, 0.0)
    return mean


@kernel
def count_row(tails: Tails, leaves: Ints, action: int) -> None:
    tails.tries[action] += 1
    for side in range(SIDES):
        if leaves[side, action] != ANY:
            tails.fresh_rows[leaves[side, action]] += 1


@entry
def _count_rows(tails: Tails, contexts: Floats, taken: Ints, active: Ints, leaves: Ints) -> None:
    for i in range(taken.size):
        find_leaves(tails, contexts[i], active, leaves)
        count_row(tails, leaves, taken[i])
