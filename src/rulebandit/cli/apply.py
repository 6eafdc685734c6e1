"""`rulebandit apply`"""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer


def apply(
    policy: Annotated[
        Path, typer.Argument(help="A policy or a scorecard in JSON, as saved or edited.")
    ],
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
        str | None,
        typer.Option(metavar="NAME", help="A name for the new column of actions or points."),
    ] = None,
    decision: Annotated[
        str | None,
        typer.Option(metavar="COL", help="For a scorecard: flag the best row of each decision."),
    ] = None,
    action: Annotated[
        str | None,
        typer.Option(metavar="COL", help="For a scorecard: the candidates' ids, if not in `id`."),
    ] = None,
) -> None:
    """Give a table with the policy's action, or the scorecard's points, for each row, as CSV."""
    from rulebandit.rules import load_policy
    from rulebandit.rules.scoring import score_file

    rules = load_policy(policy)
    kept = None if keep is None else [name.strip() for name in keep.split(",") if name.strip()]
    if out:
        rows, added = score_file(rules, table, out, kept, column, decision, action)
        places = " and ".join(f"the {what} in column {name!r}" for what, name in added.items())
        print(f"wrote {rows:,} rows to {out}, with {places}")
        return
    with tempfile.TemporaryDirectory() as folder:
        scored = Path(folder, "scored.csv")
        score_file(rules, table, scored, kept, column, decision, action)
        with scored.open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
