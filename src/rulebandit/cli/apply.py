"""`rulebandit apply`"""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer


def apply(
    policy: Annotated[Path, typer.Argument(help="A policy.json, as saved or edited by hand.")],
    table: Annotated[str, typer.Argument(help="A table file, or a quoted pattern for several.")],
    out: Annotated[
        Path | None,
        typer.Option(help="A .csv, .csv.gz, .tsv or .parquet file to write, in place of printing."),
    ] = None,
    keep: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="The columns to copy to the output; all by default."),
    ] = None,
    column: Annotated[
        str | None, typer.Option(metavar="NAME", help="A name for the new column of actions.")
    ] = None,
) -> None:
    """Give a table with the policy's action for each row, as CSV."""
    from rulebandit.rules.policy import Policy
    from rulebandit.rules.scoring import score_file

    rules = Policy.load(policy)
    kept = None if keep is None else [name.strip() for name in keep.split(",") if name.strip()]
    if out:
        rows, name = score_file(rules, table, out, kept, column)
        print(f"wrote {rows:,} rows to {out}, with the actions in column {name!r}")
        return
    with tempfile.TemporaryDirectory() as folder:
        score_file(rules, table, scored := Path(folder, "scored.csv"), kept, column)
        with scored.open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
