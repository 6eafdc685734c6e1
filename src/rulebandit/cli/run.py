"""`rulebandit run`: learners in a world, or on a table."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rulebandit.cli.log_options import Ignore
from rulebandit.cli.own_code import faults_located
from rulebandit.cli.running import AsJson, Scheduler, Seed, executor_at, progress_bar
from rulebandit.core.errors import InputError

_WORLDS = (
    "A table's file, with --label or --decision; a formula such as 'i0 and not i3'; FILE.py:NAME; "
    "gym:NAME; or shop, news, kaelbling-1, -2 or -3, mux-N, majority-N, copy-N, attractors-N-K, "
    "excluded-middle-N, folds-N-K, parity-N, bit-count-N, inverse-arithmetic, corridor."
)
_LEARNERS = (
    "A name or FILE.py:NAME, with any parameters as in 'iekdnf(k=3, z=2)'. "
    "Repeat it to compare learners."
)
_DECISION = "In a table with a row for each candidate, the column that names its decision."
_REWARD = "With --decision: what each candidate would earn."
_CONTEXT = "The table's columns that a learner sees. Takes patterns."
_CHANCES = (
    "A formula's chances of reward, such as 0.9,0.6,0.5,0.8: for action 1 where it holds and "
    "where it does not, then for action 0."
)


def run(
    world: Annotated[str, Argument(metavar="WORLD", help=_WORLDS)],
    label: Annotated[
        str | None, Option(metavar="COLUMN", help="The column that a learner is paid to name.")
    ] = None,
    decision: Annotated[str | None, Option(metavar="COLUMN", help=_DECISION)] = None,
    reward: Annotated[str | None, Option(metavar="COLUMN", help=_REWARD)] = None,
    action: Annotated[
        str | None, Option(metavar="COLUMN", help="With --decision: each candidate's id.")
    ] = None,
    context: Annotated[
        list[str] | None, Option(metavar="A,B", help=_CONTEXT, show_default="all")
    ] = None,
    ignore: Ignore = None,
    learner: Annotated[
        list[str] | None, Option(metavar="NAME", help=_LEARNERS, show_default="rulebandit")
    ] = None,
    steps: Annotated[
        int | None, Option(min=1, help="The length of a run; a table's rows are shown once each.")
    ] = None,
    runs: Annotated[int, Option(min=1, help="How many runs to average.")] = 1,
    seed: Seed = 0,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw regret and reward as .png, .svg or .pdf.")
    ] = None,
    policy: Annotated[
        Path | None, Option(metavar="FILE", help="Save the first learner's rules as JSON.")
    ] = None,
    as_json: AsJson = False,
    bits: Annotated[int | None, Option(help="How many bits a formula's world has.")] = None,
    chances: Annotated[str | None, Option(metavar="P,P,P,P", help=_CHANCES)] = None,
    switch_at: Annotated[
        int | None, Option(min=1, metavar="STEP", help="Make the actions trade rewards here.")
    ] = None,
    checkpoint: Annotated[
        Path | None, Option(metavar="FILE", help="Keep finished runs here, and continue from them.")
    ] = None,
    scheduler: Scheduler = None,
    traceback: Annotated[
        bool, Option("--traceback", help="Show an error in your own FILE.py in full.")
    ] = False,
) -> None:
    """Let learners loose in a world or on a table, and show what they learned."""
    from rulebandit.cli.choices import check_fit, learner_from, no_rules, world_from
    from rulebandit.cli.table_worlds import Columns, notes
    from rulebandit.experiments.readouts import WithPolicy
    from rulebandit.experiments.sweeps import Case, sweep
    from rulebandit.report.runs import comparison, policy_of, summarised

    for path in (path for path in (plot, policy) if path and not path.parent.is_dir()):
        raise InputError(f"cannot write {path}: the folder {path.parent} does not exist")
    if plot:
        from rulebandit.report.curves import plot_runs
        from rulebandit.report.figures import check_format

        check_format(plot)
    names = learner or ["rulebandit"]
    columns = Columns(label, decision, reward, action, context, ignore)
    with faults_located([] if traceback else [world, *names]):
        learners = {name: learner_from(name) for name in names}
        task = world_from(world, columns, bits, chances, switch_at)
        for i, (name, make) in enumerate(learners.items()):
            check_fit(name, make, task, needs_rules=bool(policy) and i == 0)
        for note in notes(task, steps):
            print(f"note: {note}", file=sys.stderr)
        measure = WithPolicy(steps, points=50, shown=seed)
        cases = [
            Case({"learner": name, "world": world}, make, task, runs, measure)
            for name, make in learners.items()
        ]
        with executor_at(scheduler) as executor, progress_bar("learning") as progress:
            results = sweep(
                cases, seed=seed, executor=executor, checkpoint=checkpoint, progress=progress
            )
    summaries = [summarised(runs) for runs in results.by("learner").values()]
    if as_json:
        print(json.dumps(summaries[0] if len(summaries) == 1 else {"learners": summaries}))
    else:
        print(comparison(summaries))
    if plot:
        plot_runs(results, plot, Path(world).name)
    if policy:
        if (learned := policy_of(summaries[0])) is None:
            raise no_rules(names[0])
        learned.save(policy)
