"""Learns where each action is not on offer, as terms that a policy must keep out of.

For each action, a classification tree (Breiman and others 1984) tells refusals from offers. A split
must pay for itself, as in minimum description length (Rissanen 1978):

    gain in binomial log-likelihood > log(columns * splits of its column) + BAN_MARGIN

so refusals at random make no split. A leaf in which the action is next to never offered is a *ban*.
The rest is our own heuristic:

- One split that does not pay may be made, if the next pays for both.
- Trees are grown on all that is remembered, then on its latest half, quarter and so on, without the
  rows that are banned already. So a new ban shows soon, and may be of the action everywhere.
- A ban is lifted once several of the latest offers inside it have allowed the action.
- A blank may hide a banned value, so it is banned too where it is refused unduly often.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.learners.rulebandit import config
from rulebandit.learners.rulebandit.offers import Offers
from rulebandit.learners.rulebandit.replay_buffer import Rows
from rulebandit.rules.literals import Literal, Term, all_hold, at_least, equal, present, under
from rulebandit.rules.rule_list import Ban
from rulebandit.tables.binning import HUGE, roundest
from rulebandit.tables.schema import OTHER, Field

_ROUNDING = 1e-6


def find_bans(offers: Offers, rows: Rows, fields: list[Field]) -> list[Ban]:
    """Beside the offers, each of the learned `rows` shows that its own action was allowed."""
    if offers.allowed.all():
        return []
    unnoted, order = _timeline(offers, rows)
    contexts = np.concatenate([unnoted.contexts[:, : len(fields)], offers.contexts])[order]
    slots = [s for s, field in enumerate(fields) if not _is_clock(field, offers.contexts[:, s])]
    history, bans = _History(contexts, fields, slots, float(offers.allowed.mean())), []
    for action in np.flatnonzero(~offers.allowed.all(axis=0)).tolist():
        allowed = np.concatenate([unnoted.actions == action, offers.allowed[:, action]])[order]
        known = np.flatnonzero(allowed | (order >= unnoted.size))
        bans += [Ban(action, term) for term in _ActionBans(history, allowed).terms(known)]
    return bans


def _timeline(offers: Offers, rows: Rows) -> tuple[Rows, Ints]:
    """The rows that are not among the offers, and the order in time of those rows and the offers.

    A row's step tells when it was decided only if rewards come at once, so that offers are followed
    by their own rows. Otherwise rows count as older than all offers: a late reward lifts no ban.
    """
    count, slots = offers.contexts.shape
    due = offers.steps + np.arange(count) - offers.steps.searchsorted(offers.steps)
    _, noted, noting = np.intersect1d(rows.steps, due, return_indices=True)
    same = np.isclose(rows.contexts[noted, :slots], offers.contexts[noting], 0, 0, equal_nan=True)
    if not (len(noted) and same.all()):
        return rows, np.arange(rows.size + count)
    unnoted = rows.take(~np.isin(rows.steps, due))
    return unnoted, np.concatenate([unnoted.steps, offers.steps]).argsort(kind="stable")


def _is_clock(field: Field, cells: Floats) -> bool:
    """A rising date or counter would turn a past outage into a rule."""
    rises = np.diff(cells)
    if field.kind == "date":
        return bool(np.all(rises >= 0) and np.any(rises > 0))
    counts = len(cells) >= config.SHORTEST_BAN_WINDOW and np.all(cells == np.floor(cells))
    return bool(field.kind == "number" and counts and np.all(rises > 0))


class _Column(NamedTuple):
    slot: int
    ordered: bool
    values: Floats  # distinct and ascending, then NaN
    ranks: Ints  # of each context's cell in `values`


class _History:
    """Contexts in their order in time, and the search for a split among some of them."""

    def __init__(
        self, contexts: Floats, fields: list[Field], slots: list[int], offered: float
    ) -> None:
        self.contexts = np.asfortranarray(contexts.clip(-HUGE, HUGE))
        self.offered = offered  # the fraction of all actions that an offer holds, on average
        self.columns = []
        for slot in slots:
            values, ranks = np.unique(np.r_[self.contexts[:, slot], np.nan], return_inverse=True)
            self.columns.append(_Column(slot, fields[slot].kind != "text", values, ranks))
        counts = np.arange(len(contexts) + 1)
        self._n_log_n = counts * np.log(np.maximum(counts, 1))

    def inside(self, term: Term, rows: Ints) -> Flags:
        return all_hold(term, self.contexts, rows)

    def gain(self, size: Any, refused: Any, all_size: int, all_refused: int) -> Any:
        """In log-likelihood, from giving a part of some rows a refusal rate of its own."""

        def likelihood(n: Any, k: Any) -> Any:
            return self._n_log_n[k] + self._n_log_n[n - k] - self._n_log_n[n]

        others = likelihood(all_size - size, all_refused - refused)
        return likelihood(size, refused) + others - likelihood(all_size, all_refused)

    def best_split(self, rows: Ints, refusals: Ints) -> tuple[float, Term]:
        """Its gain less its cost, and a literal for each side; none if the rows are all alike."""
        best, sides = -math.inf, Term()
        for column in self.columns:
            sizes, refused = (
                np.bincount(column.ranks[these], minlength=len(column.values))
                for these in (rows, refusals)
            )
            seen = np.flatnonzero(sizes[:-1] * (column.ordered | (column.values[:-1] != OTHER)))
            n, k = (_parts(counts, seen, column.ordered) for counts in (sizes, refused))
            gains = self.gain(n, k, len(rows), len(refusals))
            splits = max(len(seen), 1) * (2 if column.ordered and sizes[-1] else 1)
            gain = float(gains.max(initial=0))
            surplus = gain - math.log(len(self.columns) * splits) - config.BAN_MARGIN
            if gain > _ROUNDING and surplus > best:
                with_blanks, at = np.unravel_index(gains.argmax(), gains.shape)
                best = surplus
                sides = _sides(column, seen, int(at), bool(with_blanks), bool(sizes[-1]))
        return best, sides


def _parts(counts: Ints, seen: Ints, ordered: bool) -> Ints:
    """Each split's count on one side. Ordered: up to each value, then the same with the blanks.
    Text: in each category, then in the blanks."""
    if ordered:
        return np.asarray(counts[seen].cumsum() + np.array([[0], [counts[-1]]]))
    return np.append(counts[seen], counts[-1])[None]


def _sides(column: _Column, seen: Ints, at: int, with_blanks: bool, any_blank: bool) -> Term:
    slot, values = column.slot, column.values[seen].tolist()
    if at == len(values) - column.ordered:
        literal = present(slot)
    elif not column.ordered:
        literal = equal(slot, values[at])
    else:
        threshold = roundest(values[at], values[at + 1])
        if not any_blank:
            return under(slot, threshold), at_least(slot, threshold)
        literal = (at_least if with_blanks else under)(slot, threshold)
    return literal, literal._replace(negated=True)


class _ActionBans:
    """`allowed` has a flag for each of the history's contexts; `rows` are places in it."""

    def __init__(self, history: _History, allowed: Flags) -> None:
        self.history, self.allowed = history, allowed

    def terms(self, known: Ints) -> list[Term]:
        if not self.allowed[known].any():
            return [()]
        found: list[Term] = []
        unexplained = np.ones(len(self.allowed), np.bool_)
        for size in _window_sizes(len(known)):
            window = known[-size:]
            rows = window[unexplained[window]]
            for term in dict.fromkeys(self._widened(t, window) for t in self._leaves(rows)):
                if self._is_lifted(rows[self.history.inside(term, rows)]):
                    continue
                if not term and len(rows) * self.history.offered >= config.MISSED_OFFERS:
                    return [()]
                for banned in [term, *self._blanks(term, window)] if term else []:
                    found.append(banned)
                    unexplained[known[self.history.inside(banned, known)]] = False
        return list(dict.fromkeys(found))

    def _leaves(self, rows: Ints) -> Iterator[Term]:
        """Those in which the action is next to never offered."""
        pending = [(Term(), rows, 0.0)]  # with what the last split failed to pay
        while pending:
            term, rows, debt = pending.pop()
            refusals = rows[~self.allowed[rows]]
            mixed = 0 < len(refusals) < len(rows)
            surplus, sides = self.history.best_split(rows, refusals) if mixed else (0.0, ())
            unsplit = len(rows) and not debt and self._is_rare(rows)
            if sides and (surplus > debt or not (debt or unsplit)):
                for side in sides:
                    part = rows[self.history.inside((side,), rows)]
                    pending.append((_narrowed(term, side), part, max(debt - surplus, 0.0)))
            elif unsplit:
                yield term

    def _widened(self, term: Term, rows: Ints) -> Term:
        """Without needless literals, and with each threshold next to the nearest offer. A tree's
        earlier splits were placed for other rows than the leaf's."""
        for literal in term:
            others = tuple(other for other in term if other != literal)
            around = rows[self.history.inside(others, rows)]
            inside = self.history.inside((literal,), around)
            if self._is_rare(around[~inside]) and not self._refused_more(around, inside):
                term = others
            else:
                term = (*others, self._moved(literal, around, inside))
        return term

    def _moved(self, literal: Literal, rows: Ints, inside: Flags) -> Literal:
        cells = self.history.contexts[rows, literal.slot]
        offered = cells[self.allowed[rows] & ~inside & ~np.isnan(cells)]
        is_under, is_over = math.isinf(literal.low), math.isinf(literal.high)
        if is_under == is_over or not len(offered) or np.isnan(cells[inside]).all():
            return literal
        if is_under != literal.negated:  # the ban lies below
            low, high = cells[cells < offered.min()].max(), offered.min()
        else:
            low, high = offered.max(), cells[cells > offered.max()].min()
        moved = (under if is_under else at_least)(literal.slot, roundest(float(low), float(high)))
        return moved._replace(negated=literal.negated)

    def _blanks(self, term: Term, rows: Ints) -> Iterator[Term]:
        outside = rows[~self.history.inside(term, rows)]
        for slot in dict.fromkeys(literal.slot for literal in term):
            others = tuple(literal for literal in term if literal.slot != slot)
            around = outside[self.history.inside(others, outside)]
            if self._refused_more(around, np.isnan(self.history.contexts[around, slot])):
                yield (*others, present(slot, negated=True))

    def _refused_more(self, rows: Ints, part: Flags) -> bool:
        """Whether the action is clearly refused more often in a part of some rows."""
        refused = ~self.allowed[rows]
        size, count, total = (int(flags.sum()) for flags in (part, part & refused, refused))
        gain = self.history.gain(size, count, len(rows), total)
        return bool(count * len(rows) > total * size and gain > config.BAN_MARGIN)

    def _is_rare(self, rows: Ints) -> bool:
        most = config.STRAY_OFFERS * self.history.offered * len(rows)
        return bool(np.count_nonzero(self.allowed[rows]) <= most)

    def _is_lifted(self, rows: Ints) -> bool:
        latest = self.allowed[rows[-config.LIFTING_WINDOW :]]
        return bool(np.count_nonzero(latest) >= config.LIFTING_OFFERS)


def _window_sizes(rows: int) -> list[int]:
    doubled = (config.SHORTEST_BAN_WINDOW << k for k in reversed(range(rows.bit_length())))
    return [rows, *(size for size in doubled if size < rows)]


def _narrowed(term: Term, literal: Literal) -> Term:
    """With one more literal. One category leaves nothing else to say of its column."""
    decisive = literal.low == literal.high and not literal.negated
    return (*(other for other in term if not decisive or other.slot != literal.slot), literal)
