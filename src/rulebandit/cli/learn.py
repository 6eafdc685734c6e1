"""`rulebandit learn`: from a log of past decisions to a policy and a verdict."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rulebandit.cli import log_options as options

if TYPE_CHECKING:
    from rulebandit.logs.reading.roles import Roles


def learn(
    log: options.Logs,
    context: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B",
            help="Required: the columns known before the action. Takes patterns, as in "
            "'age,user_*,!user_id'.",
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
    max_rules: Annotated[int | None, typer.Option(help="Learn at most so many rules.")] = None,
    missing_reward: options.Missing = None,
    estimator: options.Estimator = "dr",
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Write policy.json, policy.sql, agent.npz and report.html here."
        ),
    ] = None,
    dialect: Annotated[
        str | None, typer.Option(help="The SQL's dialect, such as postgres, spark or bigquery.")
    ] = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Learn rules from a log, and say whether they beat one action for everybody, or chance."""
    from rulebandit.logs.analysis import learn_from_log
    from rulebandit.logs.reading.opening import states_its_roles
    from rulebandit.logs.reading.roles import Roles
    from rulebandit.report.log_report import check_destination, write_report

    typed = Roles([], action, reward, propensity, group, decision, chosen, ignore or [])
    if not context and not states_its_roles(log, typed):
        _suggest_context(log, typed)
    if out:
        check_destination(out, dialect)
    result = learn_from_log(
        log,
        context,
        action,
        reward,
        propensity,
        randomized=randomized,
        group=group,
        decision=decision,
        chosen=chosen,
        ignore=ignore,
        costs=options.parsed_costs(cost),
        minimise=minimise,
        max_rules=max_rules,
        missing_reward=options.parsed_missing(missing_reward),
        estimator=estimator,
        seed=seed,
    )
    written = (
        write_report(result, out, dialect, ", ".join(Path(p).name for p in log)) if out else []
    )
    options.show(result, as_json)
    if written and not as_json:
        print(f"Wrote {', '.join(written)} to {out}")
        if minimise:
            print("The agent seeks high rewards: go on giving it yours negated.")


def _suggest_context(log: list[str], typed: "Roles") -> None:
    from rulebandit.rules.conditions import shown
    from rulebandit.tables.files import column_names

    names = column_names(log)
    roles = typed.matched(names)
    others = [name for name in names if name not in roles.names + roles.ignore]
    # Tables tend to run in the order of events, so what follows the action is often an outcome.
    earlier = [name for name in others if names.index(name) < names.index(str(roles.action))]
    likely = earlier if len(earlier) > len(others) / 2 else others
    items = likely if any("," in name for name in likely) else [",".join(likely)]
    command = ["rulebandit", *sys.argv[1:], *(w for item in items for w in ("--context", item))]
    print(
        "error: --context is required: name the columns that were known before the action\n"
        f"The other columns are: {shown(', '.join(others))}\n"
        "Take out any that were recorded after the action, and run:\n"
        f"  {shown(shlex.join(command))}",
        file=sys.stderr,
    )
    raise typer.Exit(2)
