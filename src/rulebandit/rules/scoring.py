"""A policy's action or a scorecard's points for each row of a file, a piece at a time."""

from collections.abc import Iterator

import numpy as np

from rulebandit.core.arrays import Floats
from rulebandit.core.errors import InputError
from rulebandit.core.saving import PathLike
from rulebandit.rules.policy import Policy
from rulebandit.rules.rule import of_one_type
from rulebandit.rules.scorecard import Scorecard
from rulebandit.tables.candidates import ID, PREFIX, from_long
from rulebandit.tables.files import Paths, Source, column_names, match_column, write_table
from rulebandit.tables.files.names import find_column
from rulebandit.tables.table import Column, Table, column_of


def score_file(
    policy: Policy | Scorecard, paths: Paths, out: PathLike, keep: list[str] | None,
    name: str | None, decision: str | None = None, ids: str | None = None,
) -> tuple[int, dict[str, str]]:  # fmt: skip
    """Write the columns to `keep`, or all, and the actions or points; and with a `decision`, which
    rows are chosen. Gives the number of rows, and the name of each new column by what it holds."""
    if isinstance(policy, Policy) and (decision or ids):
        raise InputError("--decision and --action are for a scorecard, and this is a list of rules")
    known = column_names(paths)
    headers = _headers(policy, paths, known, ids and match_column(ids, known))
    kept = known if keep is None else [match_column(column, known) for column in keep]
    decision = decision and match_column(decision, known)
    what, usual = ("actions", "action") if isinstance(policy, Policy) else ("points", "points")
    added = {what: _new_name(name, usual, kept, paths)}
    if decision:
        added["choices"] = _new_name(None, "chosen", [*kept, added[what]], paths)

    def result(piece: Table) -> Column:
        read = Table({column: piece[header] for column, header in headers.items()}, len(piece))
        if isinstance(policy, Scorecard):
            return Column("number", policy.points(read).astype(np.float64))
        actions = column_of(added[what], of_one_type(policy.branches))
        return Column(actions.kind, actions.codes[policy.fired(read)], actions.levels)

    def scored(source: Source) -> Iterator[Table]:
        if decision:  # whose rows may lie anywhere in the file
            both = [(piece[decision].codes, result(piece).codes) for piece in source.batches()]
            chosen = _chosen(decision, *np.concatenate(both, axis=1))
        for piece in source.batches():
            columns = {**piece.select(kept).columns, added[what]: result(piece)}
            if decision:
                flags, chosen = np.split(chosen, [len(piece)])
                columns[added["choices"]] = Column("boolean", flags)
            yield Table(columns, len(piece))

    text = [headers[column] for column, kind in policy.columns.items() if kind == "text"]
    copied = [*kept, decision] if decision else kept
    verbatim = set(copied) - set(headers.values())
    with Source(paths, [*copied, *headers.values()], text=text, verbatim=verbatim) as source:
        write_table(scored(source), out, exact=False)
        return len(source), added


def _headers(
    policy: Policy | Scorecard, paths: Paths, known: list[str], ids: str | None
) -> dict[str, str]:
    """What the file calls each column that the policy reads."""
    names = {column: column for column in policy.columns}
    if isinstance(policy, Scorecard):
        names = policy.headers(lambda name: find_column(name, known))
        if ids and PREFIX + ID in names:
            names[PREFIX + ID] = ids
    try:
        return {column: match_column(name, known) for column, name in names.items()}
    except InputError as error:
        lacks_ids = PREFIX + ID in names and not find_column(names[PREFIX + ID], known)
        cause = "name the candidates' ids with --action" if lacks_ids else error
        raise InputError(f"{paths} lacks a column that the policy reads: {cause}") from None


def _new_name(name: str | None, usual: str, kept: list[str], paths: Paths) -> str:
    taken = {column.lower() for column in kept}
    new = name or (f"policy_{usual}" if usual in taken else usual)
    if new.lower() in taken:
        cure = "leave it out with --keep" if usual == "chosen" else "choose a name with --column"
        raise InputError(f"{paths} has a column {new!r} already; {cure}")
    return new


def _chosen(name: str, decisions: Floats, points: Floats) -> Floats:
    """1 for the first row of each decision that has its most points, and 0 for the others."""
    _, sets, rows = from_long(Table({name: Column("number", decisions)}, len(points)), name)
    chosen = np.zeros(len(points))
    chosen[rows[sets.starts[:-1] + sets.best(points[rows])]] = 1
    return chosen
