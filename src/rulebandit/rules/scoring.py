"""A policy's action for each row of a file, a piece at a time."""

from rulebandit.core.errors import InputError
from rulebandit.core.saving import PathLike
from rulebandit.rules.policy import Policy
from rulebandit.rules.rule import of_one_type
from rulebandit.tables.files import Paths, Source, column_names, match_column, write_table
from rulebandit.tables.table import Column, Table, column_of


def score_file(
    policy: Policy, paths: Paths, out: PathLike, keep: list[str] | None, name: str | None
) -> tuple[int, str]:
    """Write the columns to `keep`, or all, and the actions. Gives the rows and the new name."""
    known = column_names(paths)
    try:
        headers = {column: match_column(column, known) for column in policy.columns}
    except InputError as error:
        raise InputError(f"{paths} lacks a column that the policy reads: {error}") from None
    kept = known if keep is None else [match_column(column, known) for column in keep]
    taken = {column.lower() for column in kept}
    new = name or ("policy_action" if "action" in taken else "action")
    if new.lower() in taken:
        raise InputError(f"{paths} has a column {new!r} already; choose a name with --column")
    actions = column_of(new, of_one_type(policy.branches))

    def scored(piece: Table) -> Table:
        read = Table({column: piece[header] for column, header in headers.items()}, len(piece))
        chosen = Column(actions.kind, actions.codes[policy.fired(read)], actions.levels)
        return Table({**piece.select(kept).columns, new: chosen}, len(piece))

    text = [headers[column] for column, kind in policy.columns.items() if kind == "text"]
    copied = set(kept) - set(headers.values())
    with Source(paths, [*kept, *headers.values()], text=text, verbatim=copied) as source:
        write_table(map(scored, source.batches()), out, exact=False)
        return len(source), new
