"""`rulebandit export`"""

import shlex
from pathlib import Path
from typing import Annotated

import typer


def export(
    folder: Annotated[Path, typer.Argument(help="A served folder. The service may be running.")],
    file: Annotated[Path, typer.Argument(help="A .csv, .csv.gz, .tsv or .parquet file to write.")],
    settled: Annotated[
        bool,
        typer.Option("--settled", help="Stop at the first decision whose reward is still due."),
    ] = False,
) -> None:
    """Write a served folder's decisions as a log for `learn` and `evaluate`."""
    from rulebandit.live import export as exporting

    log = exporting.export(folder, file, settled)
    print(f"wrote {log.rows:,} decisions to {file}{', a row for each candidate' * log.is_long}")
    if log.pending and settled:
        print(f"left out the latest ones, of which {log.pending:,} may still get a reward")
    elif log.pending:
        print(
            f"{log.pending:,} of them may still get a reward, and have the default reward for now"
        )
    if log.left_out:
        print(f"cells left out, being of a rare type or column: {log.left_out:,}")
    for name, written in log.context.items():
        if name != written:
            print(f"the column {name!r} is named {written!r} there")
    if log.pending and not settled:
        again = shlex.join([str(folder), str(file), "--settled"])
        print(f"next, for a log to learn from, end it before them: rulebandit export {again}")
    elif log.context:
        context = "*,!id,!time,!allowed" if log.restricted else "*,!id,!time"
        given = shlex.join([str(file), "--context", "*,!time" if log.is_long else context])
        print(f"next: rulebandit learn {given} --propensity probability --out learned")
