"""Checks, before anything is learned, that choices among candidates agree with the stated design.

An attribute that was recorded after the choice tells the chosen candidate from the others, and so
does one that the logger looked at. Only the propensities can tell the two apart, so both show in
the tests of `balance`. Those read one column at a time. To catch a tie to several at once, such as
a match of topic and interest, a classifier learns from half of the decisions which candidates were
chosen more than the propensities say, and its forecast is one more column for the other half (a
classifier two-sample test; Lopez-Paz and Oquab 2017).
"""

import re
from collections.abc import Iterator

import numpy as np
from scipy.special import chdtri, kl_div, ndtri

from rulebandit.core.arrays import Floats
from rulebandit.core.errors import InputError
from rulebandit.logs import tuning
from rulebandit.logs.diagnostics.balance import (
    Entries,
    dependent_columns,
    overrepresented,
    telltale_columns,
)
from rulebandit.logs.diagnostics.design import Suspects
from rulebandit.logs.estimation.propensity import ChoiceModel, choice_classifier
from rulebandit.logs.estimation.setup import Propensities
from rulebandit.logs.reading.cuts import Cuts, cuts_of
from rulebandit.logs.reading.origin import Offers
from rulebandit.logs.reading.rows import Rows
from rulebandit.logs.spaces.candidates import CandidateSpace, paired
from rulebandit.logs.wording import listed
from rulebandit.tables.candidates import PREFIX
from rulebandit.tables.table import Column, Table

_OUTCOME = re.compile("^outcome|outcomes?$", re.I)


def check_choices(space: CandidateSpace, stated: Propensities) -> Suspects:
    """Refuse a log with a leak, or that contradicts its propensities. Where it states none, the
    suspects say what the choice depends on, if it was not uniform."""
    log, roles = space.log, space.log.roles
    share = tuning.BALANCE_CELLS / (len(log.sample) * space.width * len(roles.attributes or [0]))
    rows = log.sample.take(np.random.default_rng(log.seed).random(len(log.sample)) < share)
    offers, logged = space.offers(rows), stated == "logged"
    chances = rows.propensities if logged else space.even_chances(rows)
    entries = Entries(offers.sets.owners, offers.taken)
    cuts = cuts_of(paired(Table({}, 0), offers.sets.table))
    if leaks := _spelled([*_chosen_only(cuts, offers, chances, logged)], space):
        raise InputError(
            f"some values of {_columns(leaks)} stand only on chosen rows, as if recorded after the "
            f"choice; {_leave_out(leaks)}"
            + ". A column of probabilities goes in --propensity"
            * (not logged)
        )
    for factor in overrepresented(rows, chances, 1, entries).values():
        raise InputError(
            f"column {roles.propensity!r} cannot be right: it implies {factor:.2g} times as many "
            "candidates as the log lists. It must hold the probability that the chosen one had, "
            "and every candidate on offer needs a row"
        )
    telltales = _telltales(space)
    columns = _spelled(dependent_columns(rows, cuts, chances, 1, entries), space)
    ties = columns or _joint_ties(space, rows, chances)
    if ties and stated != "estimated":
        raise _unexplained(space, stated, _columns(columns) if columns else ties[0], columns)
    if not ties and not logged:
        _check_order(offers)
    if not logged:
        _check_steady(space, rows, cuts, None if ties else chances)
    return Suspects(ties, telltales)


def _chosen_only(cuts: list[Cuts], offers: Offers, chances: Floats, logged: bool) -> Iterator[str]:
    """Attributes with values that were chosen whenever on offer, beyond all luck. Without logged
    propensities, a logger's favourites could look so on a few rows, and a leak may be untidy."""
    least, rate = (1, 1.0) if logged else (tuning.MIN_EVENTS, tuning.TELLTALE_RATE)
    limit = np.log(tuning.FALSE_ALARMS / max(sum(len(cut.members) for cut in cuts), 1))
    for column, bins, members in cuts:
        own, count = bins[offers.taken], members.shape[1]
        offered = members @ np.bincount(bins, None, count)
        chosen, contested, luck = (
            members @ np.bincount(own, amounts, count)
            for amounts in (None, chances < 1, np.log(chances))
        )
        if np.any((chosen >= rate * offered) & (contested >= least) & (luck < limit)):
            yield column


def _telltales(space: CandidateSpace) -> list[str]:
    """An outcome that stands on all of a decision's rows upsets no balance. What looks like one is
    refused, unless the user named it."""
    roles, rows = space.log.roles, space.log.sample
    cuts = cuts_of(space.taken(rows, roles.context))
    found = telltale_columns(cuts, rows.rewards != space.log.usual_reward)
    likely = [name for name in found if name in roles.context]
    likely += _spelled([cut.column for cut in cuts if _gives_away(cut, rows.rewards)], space)
    if leaks := [name for name in roles.unvouched if name in likely or _OUTCOME.search(name)]:
        raise InputError(
            f"{_columns(leaks)} may have been recorded after the choice, to judge by name or by "
            f"the tie to the reward; {_leave_out(leaks)}, or name in --context all columns that "
            "were known before"
        )
    return _spelled(found, space)


def _gives_away(cut: Cuts, rewards: Floats) -> bool:
    """Whether a column's bins alone explain nearly all of the rewards' variance."""
    counts = np.bincount(cut.bins)
    residuals = rewards - (np.bincount(cut.bins, rewards) / np.maximum(counts, 1))[cut.bins]
    freedom = len(rewards) - np.count_nonzero(counts)
    limit = (1 - tuning.GIVEAWAY) * rewards.var() * freedom
    return bool(
        freedom >= tuning.TELLTALE_ROWS and np.ptp(rewards) and residuals @ residuals < limit
    )


def _joint_ties(space: CandidateSpace, rows: Rows, chances: Floats) -> list[str]:
    """In words, what a classifier finds that the chances do not explain, if it finds anything."""
    log, first = space.log, rows.buckets % 2 == 0
    if min(first.sum(), (~first).sum()) < tuning.MIN_EFFECTIVE_ROWS:
        return []
    taught, tested = rows.take(first), rows.take(~first)
    weights = np.minimum(space.even_chances(taught) / chances[first], tuning.SEARCH_WEIGHT)
    contexts, offers = taught.contexts.select(log.roles.context), space.offers(taught)
    agent = choice_classifier(contexts, offers, log.seed, weights)
    offers, forecast = space.offers(tested), space.expected(agent, tested, log.roles.context)
    cuts = cuts_of(Table({"forecast": Column("number", forecast)}, len(forecast)))
    entries = Entries(offers.sets.owners, offers.taken)
    if not cuts or not dependent_columns(tested, cuts, chances[~first], 1, entries):
        return []
    some = tested.take(np.arange(min(len(tested), tuning.CALIBRATION_DECISIONS)))
    agent.act_many(some.contexts.select(log.roles.context), candidates=space.offers(some).sets)
    rules = agent.policy(1).rules
    return [f"whether {rules[0].when}" if rules else "several columns together"]


def _check_order(offers: Offers) -> None:
    """A logger may favour a place in the list. But a file may also have been sorted afterwards,
    which is plain only if the chosen row always comes first, or last."""
    sizes = offers.sets.sizes
    places, sizes = offers.chosen[sizes > 1], sizes[sizes > 1]
    ends = [places == 0, places == sizes - 1]
    if not len(sizes) or max(end.mean() for end in ends) >= tuning.TELLTALE_RATE:
        return
    scores = [np.sum(end - 1 / sizes) / np.sqrt(np.sum((sizes - 1) / sizes**2)) for end in ends]
    scores.append(np.sum(places - (sizes - 1) / 2) / np.sqrt(np.sum((sizes**2 - 1) / 12)))
    if np.abs(scores).max() > -ndtri(tuning.FALSE_ALARMS / (2 * len(scores))):
        raise InputError(
            "the choice is tied to the order of a decision's rows. Was that order settled before "
            "the choice? If so, add a column with each candidate's place in it; if not, shuffle "
            "the rows"
        )


def _check_steady(space: CandidateSpace, rows: Rows, cuts: list[Cuts], even: Floats | None) -> None:
    """Chances cannot be worked out afterwards for a logger that learned: it favoured what had been
    lucky, so weights from hindsight count the lucky rows for less. So refuse one that changed.

    In each stretch of the log, the number O of choices from a set of candidates is compared with
    the number E that a steady logger would make, by the Poisson deviance 2 (O log(O / E) - O + E).
    """
    log, offers, count = space.log, space.offers(rows), tuning.STEADY_BLOCKS
    if even is None:
        contexts = rows.contexts.select(log.features)
        chances = ChoiceModel(contexts, offers, log.seed).chances(contexts, offers)
        favour = Column("number", chances * offers.sets.sizes[offers.sets.owners])
        cuts = [
            *cuts,
            *cuts_of(Table({"": favour}, len(chances))),
        ]  # for a taste in several columns
    else:
        chances = even[offers.sets.owners]
    times = rows.contexts[log.clock].codes if log.clock else rows.positions
    blocks = (times.argsort(kind="stable").argsort() * count // len(rows))[offers.sets.owners]
    starts, stops = np.triu_indices(count + 1, 1)
    tests = len(starts) * max(sum(len(cut.members) for cut in cuts), 1)
    for column, bins, members in cuts:
        cells, size = (blocks + 1) * members.shape[1] + bins, (count + 1) * members.shape[1]
        seen, due = (
            sums.reshape(count + 1, -1).cumsum(axis=0) @ members.T.astype(np.float64)
            for sums in (
                np.bincount(cells[offers.taken], None, size),
                np.bincount(cells, chances, size),
            )
        )
        due *= seen[-1] / np.where(due[-1], due[-1], 1)  # what the model misses throughout
        # Rounding may leave a difference under zero, where the deviance is infinite.
        seen, due = seen[stops] - seen[starts], np.abs(due[stops] - due[starts])
        clear = 2 * kl_div(seen, due) > chdtri(1, tuning.FALSE_ALARMS / tests)
        if np.any(clear & (np.abs(seen - due) > tuning.SLIGHT_CHANGE * due)):
            which = f" in {_columns(_spelled([column], space))}" if column else ""
            raise InputError(
                f"the logger's taste{which} changed "
                f"{f'with {log.clock!r}' if log.clock else 'down the file'}, as when it learns, so "
                "its chances cannot be worked out afterwards; give --propensity, or keep a stretch "
                "in which it stayed the same. If the rows are not in order of time, add their time"
            )


def _unexplained(
    space: CandidateSpace, stated: Propensities, tie: str, columns: list[str]
) -> InputError:
    design = "--propensity" if stated == "logged" else "--randomized"
    dropped = ". Dropping empty rewards can have this effect too" * bool(space.log.dropped.any())
    return InputError(
        f"the choice depends on {tie}, which {design} does not explain. If that was recorded "
        f"after the choice, {_leave_out(columns)}; if it was known before, the chances are not as "
        f"stated, so mend them or leave out {design} to have them estimated{dropped}"
    )


def _spelled(names: list[str], space: CandidateSpace) -> list[str]:
    """Attributes as the log has them."""
    log = space.log
    assert log.offers is not None
    prefixed = (PREFIX + name for name in log.offers.sets.table.columns)
    own = dict(zip(prefixed, log.roles.attributes or [], strict=True))
    return [own.get(name, name) for name in names]


def _columns(names: list[str]) -> str:
    return f"column{'s' * (len(names) > 1)} {listed([*map(repr, names)])}"


def _leave_out(names: list[str]) -> str:
    return f"leave {'them' if names[1:] else 'it'} out with --ignore {','.join(names)}".rstrip()
