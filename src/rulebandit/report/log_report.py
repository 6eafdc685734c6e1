"""The files that tell what a log showed: the policy, the agent and a page for a manager."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from rulebandit.core.errors import InputError
from rulebandit.core.saving import PathLike, replacing
from rulebandit.logs.estimation.estimators import ESTIMATORS
from rulebandit.logs.estimation.intervals import Estimate
from rulebandit.logs.estimation.space import Rules
from rulebandit.logs.result import Result
from rulebandit.logs.verdict import sentences
from rulebandit.report.html import render
from rulebandit.rules.policy import Policy

_CHARTED_ACTIONS = 10


class Bar(NamedTuple):
    """A line of the chart. `places` are its mean and ends, in percent of the chart's width."""

    label: str
    value: Estimate
    places: Estimate
    advised: bool


def write_report(
    result: Result, folder: PathLike, dialect: str | None = None, source: str = "a log"
) -> list[str]:
    """Write policy.json, policy.sql, agent.npz and report.html, or for an evaluation only
    evaluation.html, and return their names. No file is replaced until all are written."""
    check_destination(folder, dialect)
    sql = result.policy.to_sql(dialect) if isinstance(result.policy, Rules) else None

    def text(content: str) -> Callable[[Path], object]:
        return lambda path: path.write_text(content, "utf-8", "backslashreplace")

    report = text(page(result, sql, source))
    writers = {"evaluation.html": report}
    if result.agent:
        writers = {
            "policy.json": result.policy.save,
            "policy.sql": text(f"{sql}\n"),
            "agent.npz": result.agent.save,
            "report.html": report,
        }
    Path(folder).mkdir(parents=True, exist_ok=True)
    with ExitStack() as replacements:
        for name, write in writers.items():
            write(replacements.enter_context(replacing(Path(folder) / name)))
    return list(writers)


def check_destination(folder: PathLike, dialect: str | None = None) -> None:
    """Refuse before the work what would fail after it."""
    existing = next(p for p in (Path(folder), *Path(folder).parents) if p.exists())
    if not existing.is_dir():
        raise InputError(f"cannot write to {folder}: {existing} is a file; name a folder")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(f"cannot write to {folder}: {existing} is read-only; name another folder")
    Policy([], "").to_sql(dialect)


def page(result: Result, sql: str | None, source: str) -> str:
    return render(
        "log.html",
        result=result,
        source=source,
        sql=sql,
        digits=sentences.digits_for(result),
        best=sentences.baseline(result),
        units=sentences.units(result),
        has_rules=sentences.has_rules(result),
        rule_figures=sentences.rule_figures(result),
        bars=_bars(result),
        estimators=ESTIMATORS,
    )


def _whom(result: Result, ruled_out_rows: int) -> str:
    return "wherever allowed" if ruled_out_rows and result.method != "given" else "for everybody"


def _bars(result: Result) -> list[Bar]:
    fixed = sorted(result.actions, key=lambda a: a.value.mean, reverse=not result.setup.minimise)
    fixed.sort(key=lambda a: a.action != result.best_fixed_action)
    in_use = result.policy is result.trial.policy
    name = "The policy" if result.method == "given" else "The rules"
    name += "" if in_use else " (not advised)"
    lines = [(name, result.trial.value, in_use)] if sentences.has_rules(result) else []
    lines += [
        (
            f"{sentences.named(result, a.action)} {_whom(result, a.ruled_out_rows)}",
            a.value,
            not in_use and a is fixed[0],
        )
        for a in fixed[:_CHARTED_ACTIONS]
    ]
    if result.setup.roles.among_candidates:
        lines.append(("Choosing at random", result.baseline_value, not in_use))
    lines.append(("The logged policy", result.logged_value, False))
    low, high = min(line[1].low for line in lines), max(line[1].high for line in lines)
    return [
        Bar(
            label,
            value,
            Estimate(*(3 + 94 * (x - low) / (high - low or 1) for x in value)),
            advised,
        )
        for label, value, advised in lines
    ]
