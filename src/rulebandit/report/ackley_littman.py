"""The figures of Ackley and Littman (1989), published beside measured."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter

from rulebandit.experiments.ackley_littman import SERIES, TASKS, is_chain, medians, operator_pairs
from rulebandit.experiments.findings import Finding, Reproduction
from rulebandit.experiments.results import Results
from rulebandit.report.figures import MUTED, new_figure
from rulebandit.report.reproduction import keep_figure, write_findings
from rulebandit.worlds.puzzles import InverseArithmetic

TOLERANCE = 0.15  # on a growth base
_TIME = "trials to solution (median)"
_THOUSANDS = "{x:,.0f}"


def write(reproduction: Reproduction, folder: Path) -> None:
    results, findings = reproduction
    figures = {
        task: _growth_figure(results, task, folder, f"figure-{number}")
        for task, number in zip(TASKS, (3, 4, 6), strict=True)
    }
    with new_figure(8, 4) as figure:
        axes, learners = figure.subplots(), results.where(experiment="attractors").by("learner")
        by_k = {learner: medians(runs, "k") for learner, runs in learners.items()}
        for learner, times in by_k.items():
            _draw_times(axes, times, label=learner)
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.set(title="2^k-attractors at n = 8", xlabel="k")
        figure.legend(loc="outside right center")
        figures["attractors"] = keep_figure(figure, folder, "figure-5")
    with new_figure(8, 3) as figure:
        times = medians(results.where(experiment="hidden-units"), "hidden")
        _draw_times(axes := figure.subplots(), times)
        axes.set(title="Copy at n = 8", xlabel="hidden units", yscale="linear")
        axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
        axes.yaxis.set_major_formatter(_THOUSANDS)
        figures["hidden"] = keep_figure(figure, folder, "hidden-units")
    figures["arithmetic"] = _arithmetic_figure(results, folder)
    counters = results.where(experiment="bit-count").rows
    chain = next((set(run["outputs"]) for run in counters if is_chain(run)), set())
    write_findings(
        folder,
        findings,
        "ackley_littman.html",
        summary=summary(reproduction),
        table=table(reproduction),
        figures=figures,
        both_best=_ranges(
            [k for k, time in by_k["8-10-8/s"].items() if time == min(t[k] for t in by_k.values())]
        ),
        runs=len(results.where(experiment="bit-count", learner="table")),
        bit_count=_rows(findings, "bit-count"),
        chain=[f"{pattern:09b}" for pattern in sorted(chain, key=int.bit_count)],
        arithmetic=_rows(findings, "inverse-arithmetic"),
    )


def table(reproduction: Reproduction) -> list[list[str]]:
    """The growth laws and crossovers under their header."""
    found = {finding[:3]: finding for finding in reproduction.findings}
    rows = [["task", "learner", "n fitted", "paper", "measured", "paper's crossover", "measured"]]
    for series in SERIES:
        crossing = found.get(("crossover", series.learner, series.task))
        crossings = [str(n or "") for n in (crossing[3:] if crossing else (0, 0))]
        laws = [_law(series.a, series.b), _law(*series.growth(reproduction.results) or (0, 0))]
        sizes = _ranges(list(series.solved(reproduction.results)))
        rows.append([series.task, series.learner, sizes, *laws, *crossings])
    return rows


def summary(reproduction: Reproduction) -> str:
    bases = [f for f in reproduction.findings if f.experiment == "growth" and f.published]
    close = sum(abs((f.measured or 0) - (f.published or 0)) <= TOLERANCE for f in bases)
    stuck = [
        f"{f.learner} on {f.task}"
        for f in reproduction.findings
        if f.experiment == "time" and f.measured == math.inf
    ]
    rest = f" Most runs did not finish for {', '.join(sorted(stuck))}." if stuck else ""
    return f"{close} of the {len(bases)} growth bases lie within {TOLERANCE} of the paper's.{rest}"


def _growth_figure(results: Results, task: str, folder: Path, name: str) -> Markup:
    with new_figure(8, 4.2) as figure:
        axes = figure.subplots()
        for series in (series for series in SERIES if series.task == task):
            growth, sizes = series.growth(results), list(series.solved(results))
            label = f"{series.learner}: {_law(*growth)}" if growth else series.learner
            colour = _draw_times(axes, series.times(results), linestyle="none", label=label)
            if growth:
                fit = [growth.a * growth.b**n for n in sizes]
                axes.plot(sizes, fit, color=colour, linewidth=1.2)
            if series.a and series.b:
                label = f"paper: {_law(series.a, series.b)}"
                printed = [series.a * series.b**n for n in sizes]
                axes.plot(sizes, printed, "--", color=colour, linewidth=1.2, label=label)
        axes.set(title=task.replace("-", " ").capitalize(), xlabel="n")
        figure.legend(loc="outside right center")
        return keep_figure(figure, folder, name)


def _draw_times(axes: Axes, times: Mapping[int, float], **style: Any) -> Any:
    """Points on a logarithmic scale, with an arrowhead at the top where most runs did not end."""
    (line,) = axes.plot(list(times), list(times.values()), marker="o", markersize=5, **style)
    if stuck := [n for n, time in times.items() if time == math.inf]:
        at_top: Any = {"transform": axes.get_xaxis_transform(), "clip_on": False}
        marks: Any = {"color": line.get_color(), "label": "did not finish"}
        axes.plot(stuck, [1] * len(stuck), "^", **marks, **at_top)
    axes.set(ylabel=_TIME, yscale="log", xticks=list(times))
    # The default labels are mathematical text, which the project's style turns off.
    axes.yaxis.set_major_formatter(_THOUSANDS)
    axes.yaxis.set_minor_formatter(NullFormatter())
    return line.get_color()


def _arithmetic_figure(results: Results, folder: Path) -> Markup:
    """Figure 7: the most and the least regular of the solutions found."""
    runs = results.where(experiment="inverse-arithmetic", learner="5-30-13").rows
    solved = sorted((run for run in runs if run["accuracy"] == 1), key=operator_pairs)
    with new_figure(8, 4.6) as figure:
        examples = {"Most regular": solved[:1], "Least regular": solved[1:][-1:]}
        for axes, (title, chosen) in zip(figure.subplots(2), examples.items(), strict=True):
            axes.set(title=f"{title} of {len(solved)} solutions", xlim=(0, 4), ylim=(8, -1))
            axes.set_axis_off()
            for x, output in enumerate(chosen[0]["outputs"] if chosen else []):
                text = f"{InverseArithmetic().spell(output)} = {x}"
                axes.text(x // 8, x % 8, text, va="center", family="monospace", color=MUTED)
        return keep_figure(figure, folder, "figure-7")


def _rows(findings: list[Finding], experiment: str) -> list[list[str]]:
    rows: dict[str, list[str]] = {}
    for finding in (f for f in findings if f.experiment.startswith(experiment)):
        count = finding.experiment in (experiment, "bit-count-patterns")
        cell = format(finding.measured, ",.0f" if count else ".0%").replace("inf", "unfinished")
        rows.setdefault(finding.learner, [finding.learner]).append(cell)
    return list(rows.values())


def _law(a: float | None, b: float | None) -> str:
    factor = f"{float(f'{a:.2g}'):g} * " if a else ""
    return f"{factor}{round(b, 2)}^n" if b else ""


def _ranges(sizes: list[int]) -> str:
    """
    >>> _ranges([2, 4, 5, 6])
    '2, 4-6'
    """
    firsts = [n for n in sizes if n - 1 not in sizes]
    lasts = [n for n in sizes if n + 1 not in sizes]
    return ", ".join(f"{a}-{b}" if a < b else str(a) for a, b in zip(firsts, lasts, strict=True))
