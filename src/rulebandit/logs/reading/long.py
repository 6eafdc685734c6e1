"""A long table, which has a row for each candidate on offer, as decisions and their offers."""

import logging
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.core.errors import InputError
from rulebandit.logs import tuning
from rulebandit.logs.reading.origin import InMemory, Offers
from rulebandit.logs.reading.roles import Roles
from rulebandit.tables.candidates import ID, PREFIX, CandidateSets, check_set, from_long
from rulebandit.tables.files import as_numbers
from rulebandit.tables.files.names import find_column, match_column
from rulebandit.tables.table import Table

Where = Callable[[int], str]


def is_long(typed: Roles, names: list[str]) -> bool:
    return typed.decision is not None or typed.chosen is not None or is_export(typed, names)


def is_export(typed: Roles, names: list[str]) -> bool:
    own = {"decision", "chosen", "probability"}
    return own <= set(replace(typed, decision=None, chosen=None, propensity=None).free(names))


def long_roles(typed: Roles, names: list[str]) -> Roles:
    """Columns that are named as `rulebandit export` names them need no option."""
    free, ids = typed.free(names), None if PREFIX + ID in names else find_column("action", names)
    decision = find_column("decision", free) if typed.decision is None else typed.decision
    if decision is None:
        raise InputError("give --decision, the column that tells which rows were on offer together")
    roles = replace(
        typed,
        decision=decision,
        chosen=find_column("chosen", free) if typed.chosen is None else typed.chosen,
        action=ids if typed.action == "action" else typed.action,
        propensity=typed.propensity or ("probability" if is_export(typed, names) else None),
    ).matched(names)
    return replace(roles, action=None) if roles.action in roles.ignore else roles


def spellings(needed: Iterable[str], roles: Roles, names: list[str]) -> dict[str, str]:
    """The table's name for each column that a policy reads. Attributes have the `PREFIX`."""

    def spelled(name: str) -> str:
        if name == PREFIX + ID and roles.action:
            return roles.action
        return find_column(name, names) or match_column(name.removeprefix(PREFIX), names)

    try:
        found = {name: spelled(name) for name in needed}
    except InputError as error:
        raise InputError(f"the log lacks a column that the policy reads: {error}") from None
    for name in {roles.reward, roles.chosen, roles.propensity} & set(found.values()):
        raise InputError(f"the policy reads column {name!r}, which was not known before the choice")
    return {name: column for name, column in found.items() if column != roles.action}


def split(
    table: Table, where: Where, roles: Roles, needed: dict[str, str]
) -> tuple[InMemory, Roles, Offers]:
    """`needed` comes from `spellings`, and those columns get the policy's names."""
    assert roles.decision is not None
    if not len(table):
        raise InputError("the log has no rows")
    for row in np.flatnonzero(np.isnan(table[roles.decision].codes))[:1].tolist():
        raise InputError(
            f"{where(row)}, column {roles.decision!r}: the cell is empty; every candidate needs "
            "its decision"
        )
    outcomes = [name for name in (roles.reward, roles.propensity) if name]
    skip = [*outcomes, *filter(None, [roles.chosen, roles.group])]
    read = {name: table[spelled] for name, spelled in needed.items()}
    others = {n: c for n, c in table.columns.items() if n not in {*skip, *needed.values()}}
    if roles.group in roles.context:
        others[roles.group] = table[roles.group]
    contexts, sets, rows = from_long(Table(others | read, len(table)), roles.decision, roles.action)
    for name in (n for n in needed if n not in contexts.columns and not n.startswith(PREFIX)):
        raise InputError(f"the policy takes {name!r} for context, but it varies within a decision")

    def place(candidate: int) -> str:
        return where(int(rows[candidate]))

    _check_sets(sets, place, roles)
    numbers = {name: as_numbers(name, table[name], where)[rows] for name in outcomes}
    taken = np.flatnonzero(_chosen(table, where, rows, sets, numbers, roles))
    for name, cells in numbers.items():
        _check_on_chosen_row(name, cells, sets, taken, place)
    if roles.propensity:
        _check_lone_candidates(roles.propensity, numbers[roles.propensity], sets, place)
    columns = contexts.columns | table.select(outcomes).take(rows[taken]).columns
    if roles.group:
        groups = np.fmax.reduceat(table[roles.group].codes[rows], sets.starts[:-1])
        columns[roles.group] = replace(table[roles.group], codes=groups)
    own = {
        name: needed.get(PREFIX + name) or (PREFIX + name if PREFIX + name in others else name)
        for name in sets.table.columns
    }
    own |= {ID: roles.action} if roles.action else {}
    roles, sets = narrowed(roles, [*contexts.columns], sets, own, needed)
    for name in (name for name in roles.context if name != roles.group):
        _check_context(name, table[needed.get(name, name)].codes[rows], sets, taken)
    for name in (name for name in sets.table.columns if own[name] == name != ID):
        _warn_if_context(name, sets, place)
    origin = InMemory(Table(columns, len(sets)), lambda decision: place(taken[decision]))
    return origin, roles, Offers(sets, taken - sets.starts[:-1])


def narrowed(
    roles: Roles,
    context: list[str],
    sets: CandidateSets,
    spelled: dict[str, str],
    needed: Collection[str],
) -> tuple[Roles, CandidateSets]:
    """Keep to the columns that the user named or a policy reads. Where no attribute is named, all
    are used, and where nothing is, the whole `context`. Attributes are `spelled` as in the log."""
    for name in set(needed) - {*context, *(PREFIX + name for name in spelled)}:
        raise InputError(f"the log lacks a column that the policy reads: {name!r}")
    typed = set(roles.context)
    vouched = typed | {spelled[n] for n in spelled if n == ID or PREFIX + n in needed} | {*needed}
    rest = [*([] if typed else context), *([] if typed & {*spelled.values()} else spelled.values())]
    unvouched = [name for name in rest if name not in vouched]
    used = {*vouched, *unvouched} - ({*roles.ignore} - {*needed})
    attributes = {n: own for n, own in spelled.items() if own in used or PREFIX + n in needed}
    if not attributes:
        raise InputError(
            "nothing tells the candidates of a decision apart; give their attributes in columns, "
            "or name the column of their ids with --action"
        )
    context = [name for name in context if name in used]
    roles = replace(roles, context=context, attributes=[*attributes.values()], unvouched=unvouched)
    return roles, replace(sets, table=sets.table.select(attributes))


def _check_context(name: str, cells: Floats, sets: CandidateSets, taken: Ints) -> None:
    """Where the chosen row comes first, what stands only there looks like context written once."""
    known = ~np.isnan(cells)
    if known[taken][sets.sizes > 1].any() and not np.delete(known, taken).any():
        raise InputError(
            f"column {name!r} is filled in only on chosen rows, as if recorded after the choice; "
            f"leave it out with --ignore {name}, or if it was known before, repeat it on every "
            "row. A column of probabilities goes in --propensity"
        )


def _warn_if_context(name: str, sets: CandidateSets, place: Where) -> None:
    """One stray value is enough to make a column an attribute."""
    cells, firsts = np.nan_to_num(sets.table[name].codes, nan=np.inf), sets.starts[:-1]
    differ = np.flatnonzero(cells != np.repeat(cells[firsts], sets.sizes))
    rare = len(np.unique(sets.owners[differ])) < (1 - tuning.LONG_SHARE) * np.sum(sets.sizes > 1)
    varied = np.unique(cells[firsts], return_counts=True)[1].max() < tuning.LONG_SHARE * len(sets)
    if len(differ) and rare and varied:
        logging.getLogger("rulebandit").warning(
            f"{place(differ[0])}, column {name!r}: this differs from the decision's first row, so "
            "the column is taken for an attribute. If it is context, repeat it on every row"
        )


def _check_sets(sets: CandidateSets, place: Where, roles: Roles) -> None:
    if sets.sizes.max() == 1:
        raise InputError(
            f"every value of column {roles.decision!r} has one row, so the log does not show what "
            "else was on offer; give a row to each candidate, or leave out --decision"
        )
    with suppress(InputError):
        sets.check()
        return
    ids = sets.table.select([ID] if ID in sets.table.columns else [])
    for start, stop in zip(sets.starts[:-1].tolist(), sets.starts[1:].tolist(), strict=True):
        names = [each.get(ID) for each in ids.take(slice(start, stop)).records()]
        check_set(names, f" in the decision that starts at {place(start)}")


def _chosen(
    table: Table,
    where: Where,
    rows: Ints,
    sets: CandidateSets,
    numbers: dict[str, Floats],
    roles: Roles,
) -> Flags:
    """One candidate of each set: by its flag, or else as the only one with an outcome."""
    if name := roles.chosen:
        flags = np.nan_to_num(as_numbers(name, table[name], where))
        for row in np.flatnonzero((flags != 0) & (flags != 1))[:1].tolist():
            raise InputError(
                f"{where(row)}, column {name!r}: expected true/false, 1/0 or yes/no, "
                f"not {flags[row]:.10g}"
            )
        marks = [flags[rows] == 1]
    else:
        marks = [~np.isnan(cells) for cells in numbers.values()]
    counts = [np.bincount(sets.owners[mark], minlength=len(sets)) for mark in marks]
    for mark, count in zip(marks, counts, strict=True):
        if np.all(count == 1):
            return np.asarray(mark)
    odd = int(np.argmax(counts[0] != 1))
    own = slice(*sets.starts[odd : odd + 2])
    marked, first = rows[own][marks[0][own]].tolist(), int(rows[own][0])
    decision = f"{roles.decision} {table.take([first])[str(roles.decision)].values()[0]!r}"
    if roles.chosen and marked:
        raise InputError(
            f"{decision} has {len(marked)} chosen rows ({where(marked[0])}; {where(marked[1])}); "
            "a decision chooses one candidate, and has an id of its own"
        )
    if roles.chosen:
        raise InputError(
            f"{where(first)}: no row of {decision} is chosen; flag the one that was, or take the "
            "decision out"
        )
    whole = "; if every candidate's reward is known, use `rulebandit run`" * bool(marks[0].all())
    raise InputError(
        f"{where(first)}: {decision} has a reward on {len(marked) or 'none'} of its rows, so that "
        f"does not tell which was chosen; name the column that does with --chosen{whole}"
    )


def _check_on_chosen_row(
    name: str, cells: Floats, sets: CandidateSets, taken: Ints, place: Where
) -> None:
    """Or `--missing-reward` would quietly fill in what stands on another row."""
    astray = np.isnan(cells[taken])[sets.owners] & (np.nan_to_num(cells) != 0)
    for candidate in np.flatnonzero(astray)[:1].tolist():
        raise InputError(
            f"{place(candidate)}, column {name!r}: this row has a value and the decision's chosen "
            "row has none; put it on the chosen row"
        )


def _check_lone_candidates(name: str, chances: Floats, sets: CandidateSets, place: Where) -> None:
    lone = sets.starts[:-1][sets.sizes == 1]
    for candidate in lone[chances[lone] < tuning.CERTAIN][:1].tolist():
        raise InputError(
            f"{place(candidate)}, column {name!r}: a decision's only candidate cannot have the "
            f"probability {chances[candidate]:.10g}; give a row to each that was on offer"
        )
