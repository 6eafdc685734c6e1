"""`rulebandit evaluate`: what a saved or hand-edited policy would have earned on a log."""

from pathlib import Path
from typing import Annotated

import typer

from rulebandit.cli import log_options as options


def evaluate(
    policy: Annotated[Path, typer.Argument(metavar="POLICY", help="A policy.json.")],
    log: options.Logs,
    context: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B",
            help="More columns known before the action, besides the policy's own. Required "
            "without --propensity or --randomized.",
        ),
    ] = None,
    action: options.Action = "action",
    reward: options.Reward = "reward",
    propensity: options.Propensity = None,
    randomized: options.Randomized = False,
    group: options.Group = None,
    decision: options.Decision = None,
    chosen: options.Chosen = None,
    ignore: options.Ignore = None,
    cost: options.Costs = None,
    minimise: options.Minimise = False,
    missing_reward: options.Missing = None,
    estimator: options.Estimator = "dr",
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write evaluation.html here.")
    ] = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Estimate a policy's value on a log that played no part in choosing it."""
    from rulebandit.logs import analysis
    from rulebandit.report.log_report import check_destination, write_report

    if out:
        check_destination(out)
    result = analysis.evaluate(
        policy,
        log,
        context or None,
        action=action,
        reward=reward,
        propensity=propensity,
        randomized=randomized,
        group=group,
        decision=decision,
        chosen=chosen,
        ignore=ignore,
        costs=options.parsed_costs(cost),
        minimise=minimise,
        missing_reward=options.parsed_missing(missing_reward),
        estimator=estimator,
        seed=seed,
    )
    if out:
        write_report(result, out, source=", ".join(Path(path).name for path in log))
    options.show(result, as_json)
