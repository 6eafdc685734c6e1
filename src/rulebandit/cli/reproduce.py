"""`rulebandit reproduce`: every table and figure of a paper."""

import json
import math
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from rulebandit.cli.running import AsJson, Scheduler, Seed, executor_at, progress_bar
from rulebandit.core.errors import InputError

if TYPE_CHECKING:
    from rulebandit.experiments.sweeps import Options


class Paper(StrEnum):
    KAELBLING = "kaelbling"
    ACKLEY_LITTMAN = "ackley-littman"


def reproduce(
    paper: Annotated[Paper, Argument(metavar="PAPER", help="kaelbling or ackley-littman.")],
    out: Annotated[
        Path | None,
        Option(metavar="DIR", file_okay=False, help="The folder to fill.", show_default="PAPER"),
    ] = None,
    runs: Annotated[
        int | None, Option(min=1, help="Runs for each figure.", show_default="400, or 5")
    ] = None,
    search: Annotated[
        bool, Option("--search", help="kaelbling: also repeat the search behind Table 2.")
    ] = False,
    largest: Annotated[
        int, Option(min=2, max=12, metavar="N", help="ackley-littman: stop at tasks of N bits.")
    ] = 12,
    seed: Seed = 0,
    as_json: AsJson = False,
    scheduler: Scheduler = None,
) -> None:
    """Repeat a paper's experiments, and put published beside measured.

    Writes results.csv, the figures and report.html. If it is interrupted, the same command
    continues from the runs that had finished.
    """
    from rulebandit.experiments import ackley_littman, kaelbling
    from rulebandit.report import ackley_littman as ackley_littman_report
    from rulebandit.report import kaelbling as kaelbling_report
    from rulebandit.report.runs import aligned

    hers = paper == Paper.KAELBLING
    if (search and not hers) or (largest < 12 and hers):
        raise InputError("--search goes with kaelbling, and --largest with ackley-littman")
    if hers and runs == 1:
        raise InputError("--runs must be at least 2 for the t-tests of Figure 7")
    folder = out or Path(paper)
    folder.mkdir(parents=True, exist_ok=True)
    checkpoint = folder / "unfinished.jsonl"
    with executor_at(scheduler) as executor, progress_bar(paper) as progress:
        options: Options = {"seed": seed, "executor": executor, "checkpoint": checkpoint}
        options["progress"] = progress
        if hers:
            found = kaelbling.reproduce(runs or 400, **options)
            if search:
                found.findings.extend(kaelbling.search_table_2(runs or 100, **options))
        else:
            found = ackley_littman.reproduce(runs or 5, largest, **options)
    pages = kaelbling_report if hers else ackley_littman_report
    pages.write(found, folder)
    checkpoint.unlink()
    if as_json:
        finite = [
            f._replace(measured=None) if f.measured == math.inf else f for f in found.findings
        ]
        print(json.dumps({"folder": str(folder), "results": [f._asdict() for f in finite]}))
    else:
        print(aligned(pages.table(found), words=1 if hers else 3), end="\n\n")
        print(pages.summary(found), f"See {folder / 'report.html'}", sep="\n")
