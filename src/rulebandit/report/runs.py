"""Runs and tables as text for a terminal."""

import math
from typing import Any

from rich.cells import cell_len

from rulebandit.experiments.results import Results
from rulebandit.rules.document import is_scorecard
from rulebandit.rules.policy import Policy
from rulebandit.rules.scorecard import Scorecard

_READOUTS = ("policy_accuracy", "policy_reward", "random_reward", "best_reward", "policy")


def aligned(rows: list[list[str]], words: int = 1) -> str:
    """Rows in columns. The first `words` columns hold words, the others figures."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(j: int, cell: str) -> str:
        space = " " * (widths[j] - cell_len(cell))
        return cell + space if j < words else space + cell

    return "\n".join("   ".join(map(padded, range(len(row)), row)).rstrip() for row in rows)


def summarised(runs: Results) -> dict[str, Any]:
    """One learner's runs as plain data: means over them all, and the rules of the first."""

    def finite(value: float) -> float | None:
        return float(value) if math.isfinite(value) else None

    first = runs.rows[0]
    summary = {name: first[name] for name in ("learner", "world", "seed", "steps")}
    summary["runs"] = len(runs)
    for name in ("reward", "regret"):
        summary[name] = finite(runs.values(name).mean())
        if len(runs) > 1:
            summary[f"{name}_interval"] = [finite(end) for end in runs.interval(name)[1:]]
    summary["final_reward"] = float(runs.values("final_reward").mean())
    if endings := float(runs.values("final_endings").mean()):
        summary["final_episode_reward"] = summary["final_reward"] / endings
    policy = policy_of(first)
    summary["rules"] = [repr(rule) for rule in policy.rules] if policy else []
    summary["default"] = policy.default if isinstance(policy, Policy) else None
    return summary | {name: first.get(name) for name in _READOUTS}


def policy_of(summary: dict[str, Any]) -> Policy | Scorecard | None:
    if (document := summary.get("policy")) is None:
        return None
    return (Scorecard if is_scorecard(document) else Policy).from_dict(document)


def comparison(summaries: list[dict[str, Any]]) -> str:
    """A table of `summarised` learners, then the rules of those that have any."""
    first = summaries[0]
    heading = f"{first['world']}: {first['steps']:,} steps"
    heading += f", mean of {first['runs']:,} runs with 95% intervals" if first["runs"] > 1 else ""
    columns = {"reward per step": ("reward", ".4f"), "in the last tenth": ("final_reward", ".4f")}
    if first["regret"] is not None:
        columns["total regret"] = ("regret", ",.1f")
    if all("final_episode_reward" in summary for summary in summaries):
        columns["per episode then"] = ("final_episode_reward", ",.3f")
    rows = [
        [s["learner"], *(_figure(s, *column) for column in columns.values())] for s in summaries
    ]
    parts = [heading, aligned([["learner", *columns], *rows])]
    for summary in (summary for summary in summaries if summary["policy"]):
        which = " in its first run" if summary["runs"] > 1 else ""
        parts.append(f"What {summary['learner']} learned{which}{verdict(summary)}:")
        parts.append(repr(policy_of(summary)))
    return "\n\n".join(parts)


def verdict(summary: dict[str, Any]) -> str:
    if (share := summary["policy_accuracy"]) is None:
        return ""
    if is_scorecard(summary["policy"]):  # few candidates of a large set are the very best
        ours, chance, best = (summary[f"{name}_reward"] for name in ("policy", "random", "best"))
        return f", which earns {ours:.4f} a step ({chance:.4f} at random, {best:.4f} at best)"
    return f", which picks a best action in {math.floor(share * 1000 + 1e-9) / 10:g}% of contexts"


def _figure(summary: dict[str, Any], name: str, style: str) -> str:
    high = summary.get(f"{name}_interval", [None])[-1]
    margin = "" if high is None else f" +- {high - summary[name]:{style}}"
    return f"{summary[name]:{style}}{margin}"
