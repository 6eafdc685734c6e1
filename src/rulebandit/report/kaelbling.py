"""The tables and figures of Kaelbling (1994), published beside measured."""

import math
from collections import defaultdict
from pathlib import Path

from matplotlib.axes import Axes

from rulebandit.experiments.findings import Finding, Reproduction
from rulebandit.experiments.kaelbling import PAPER_RUNS, TASKS, baselines, partial_order
from rulebandit.experiments.results import Results
from rulebandit.report.curves import draw_curves
from rulebandit.report.figures import COLOURS, MUTED, new_figure
from rulebandit.report.reproduction import keep_figure, write_findings

DOUBT = 4  # standard errors of the difference, past which a cell does not reproduce


def write(reproduction: Reproduction, folder: Path) -> None:
    results, findings = reproduction
    with new_figure(10, 4) as figure:
        for axes, task in zip(figure.subplots(1, 3), TASKS, strict=True):
            _draw_order(axes, results.where(world=task), partial_order(results, task))
            axes.set_title(f"Task {task}", loc="center")
        order = keep_figure(figure, folder, "figure-7")
    curves = {}
    for number, (task, world) in enumerate(TASKS.items(), 8):
        with new_figure(8, 3.8) as figure:
            draw_curves(axes := figure.subplots(), results.where(world=task))
            for name, reward in baselines(world).items():
                style = ":" if name == "random" else "--"
                axes.axhline(reward, color=MUTED, linestyle=style, linewidth=1, label=name)
            axes.set_title(f"Task {task}: {world.formula.text}")
            figure.legend(loc="outside right center")
            curves[number] = keep_figure(figure, folder, f"figure-{number}")
    searched = [
        [
            f.learner,
            f.experiment.removeprefix("table-2-"),
            f.task,
            f"{f.published:g}",
            f"{f.measured:.4g}",
        ]
        for f in findings
        if f.experiment.startswith("table-2")
    ]
    write_findings(
        folder,
        findings,
        "kaelbling.html",
        summary=summary(reproduction),
        table=table(reproduction),
        runs={name: len(runs) for name, runs in results.where(world="1").by("learner").items()},
        doubt=DOUBT,
        order=order,
        curves=curves,
        searched=searched,
    )


def table(reproduction: Reproduction) -> list[list[str]]:
    """Table 3 under its header, with a star beside each cell that does not reproduce."""
    rows: dict[str, list[str]] = defaultdict(list)
    missed = _misses(reproduction)
    for cell in reproduction.findings:
        if not cell.experiment.startswith("table-2"):
            published = "" if cell.published is None else f"{cell.published:.4f}"
            rows[cell.learner] += [published, f"{'*' * (cell in missed)}{cell.measured:.4f}"]
    header = [name for task in TASKS for name in (f"task {task} paper", "measured")]
    return [["learner", *header], *([learner, *cells] for learner, cells in rows.items())]


def summary(reproduction: Reproduction) -> str:
    cells = sum(cell.experiment == "table-3" for cell in reproduction.findings)
    missed = [f"{cell.learner} on task {cell.task}" for cell in _misses(reproduction)]
    rest = f" Not reproduced (*): {', '.join(missed)}." if missed else ""
    if len(reproduction.results.where(learner="IE", world="1")) < PAPER_RUNS:
        rest += " With so few runs, only large differences show."
    return f"{cells - len(missed)} of the {cells} cells of Table 3 agree with the paper.{rest}"


def _misses(reproduction: Reproduction) -> list[Finding]:
    """Her own 100 runs have an error too, which we take to have the spread that ours has."""

    def missed(cell: Finding) -> bool:
        ours = reproduction.results.where(learner=cell.learner, world=cell.task).values()
        error = ours.std(ddof=1) * math.sqrt(1 / len(ours) + 1 / PAPER_RUNS)
        return bool(abs(ours.mean() - cell.published) > DOUBT * error)

    return [cell for cell in reproduction.findings if cell.experiment == "table-3" and missed(cell)]


def _draw_order(axes: Axes, results: Results, pairs: set[tuple[str, str]]) -> None:
    """Each learner lies under all that beat it. Lines that follow from others are left out."""
    means = {name: runs.values().mean() for name, runs in results.by("learner").items()}
    above: dict[str, set[str]] = {}
    depth: dict[str, int] = {}
    while len(depth) < len(means):
        for name in means:
            better = {a for a, b in pairs if b == name}
            if better <= depth.keys():
                depth[name] = max((depth[a] + 1 for a in better), default=0)
                above[name] = better.union(*(above[a] for a in better))
    places = {}
    for name, colour in zip(means, COLOURS, strict=False):
        level = [other for other in means if depth[other] == depth[name]]
        places[name] = (level.index(name) + 0.5) / len(level), -depth[name]
        box = {"boxstyle": "round,pad=0.35", "facecolor": "white", "edgecolor": colour}
        axes.text(*places[name], name, ha="center", va="center", bbox=box, fontsize=9)
    for a, b in sorted(pairs):
        if not any(a in above[between] for between in above[b]):
            bend = 0.45 * (depth[b] - depth[a] > 1)  # round the learners on the levels between
            line = {"arrowstyle": "-", "color": MUTED, "connectionstyle": f"arc3,rad={bend}"}
            axes.annotate("", places[b], places[a], arrowprops=line, zorder=1)
    axes.set(xlim=(0, 1), ylim=(-max(depth.values()) - 0.4, 0.4))
    axes.set_axis_off()
