"""The stored runs of regret.py as Markdown tables and plots."""

import json
import math
from collections import defaultdict
from pathlib import Path
from statistics import fmean, geometric_mean

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter
from tasks import GROUPS

OURS = "rulebandit"
COLOURS = {
    OURS: "#0b5cad", "vw": "#d55e00", "linucb": "#009e73", "forest": "#8c6d31",
    "gittins": "#cc79a7", "mabwiser": "#56b4e9", "xcsf": "#777777", "boosting": "#e6b800",
}  # fmt: skip


def stored(cache: Path) -> dict:
    """The latest run of each task, learner and seed."""
    runs = map(json.loads, cache.read_text().splitlines() if cache.exists() else [])
    return {(run["task"], run["learner"], run["seed"]): run for run in runs}


class Standing:
    """Each family's best setting on one task, over the seeds that all have finished."""

    def __init__(self, results: list[dict], seeds: int):
        runs, self.skipped = defaultdict(dict), {}
        for run in results:
            if "skipped" in run:
                self.skipped[run["learner"]] = run["skipped"]
            else:
                runs[run["learner"]][run["seed"]] = run
        self.seeds = sorted(set(range(seeds)).intersection(*runs.values())) if runs else []
        self.regret, self.setting, self.curve = {}, {}, {}
        for learner, by_seed in runs.items() if self.seeds else ():
            family, _, setting = learner.partition("/")
            regret = fmean(by_seed[seed]["regret"] for seed in self.seeds)
            if regret < self.regret.get(family, math.inf):
                self.regret[family], self.setting[family] = regret, setting
                self.curve[family] = np.mean([by_seed[s]["curve"] for s in self.seeds], axis=0)
                self.steps = by_seed[self.seeds[0]]["steps"]
        peers = self.regret.keys() - {OURS}
        self.best_peer = min(peers, key=self.regret.get, default=None)

    def ratio(self, family):
        if OURS in self.regret and family in self.regret:
            return self.regret[OURS] / self.regret[family]
        return None


def report(cache: Path, out: Path, names: list[str], seeds: int) -> str:
    runs = stored(cache).values()
    standings = {n: Standing([run for run in runs if run["task"] == n], seeds) for n in names}
    groups = {
        group: found
        for group, members in GROUPS.items()
        if (found := {n: s for n, s in standings.items() if n in members and s.regret})
    }
    sections = [f"## {group}\n\n{table(found)}" for group, found in groups.items()]
    text = "\n\n".join([summary(groups), *sections, omissions(standings)])
    out.mkdir(parents=True, exist_ok=True)
    (out / "regret.md").write_text(text + "\n")
    if groups:
        ratio_plot(groups).savefig(out / "regret.png", dpi=150)
    for group, found in groups.items():
        curve_plot(found).savefig(out / f"curves-{group}.png", dpi=110)
    return text


def markdown(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def summary(groups):
    rows = []
    for group, found in groups.items():
        to_best = {n: r for n, s in found.items() if (r := s.ratio(s.best_peer))}
        to_vw = [r for s in found.values() if (r := s.ratio("vw"))]
        if to_best:
            worst = max(to_best, key=to_best.get)
            means = [f"{geometric_mean(r):.2f}" if r else "" for r in (to_best.values(), to_vw)]
            rows.append([group, str(len(to_best)), *means, f"{to_best[worst]:.2f} ({worst})"])
    header = ["Group", "Tasks", "To the best peer per task", "To Vowpal Wabbit's best", "Worst"]
    return f"## RuleBandit's regret as a ratio, geometric means\n\n{markdown(header, rows)}"


def table(found):
    families = [f for f in COLOURS if any(f in s.regret for s in found.values())]
    rows = []
    for name, s in found.items():
        cells = {family: f"{regret:,.0f}" for family, regret in s.regret.items()}
        winner, ratio = min(s.regret, key=s.regret.get), s.ratio(s.best_peer)
        cells[winner] = f"**{cells[winner]}**"
        rows.append([name, str(len(s.seeds)), *(cells.get(family, "") for family in families)])
        rows[-1] += [f"{ratio:.2f}" if ratio else "", s.setting.get("vw", "")]
    return markdown(["Task", "Seeds", *families, "To best peer", "Best vw setting"], rows)


def omissions(standings):
    tasks = defaultdict(list)
    for name, standing in standings.items():
        for learner, reason in standing.skipped.items():
            if not reason.endswith(" only"):
                tasks[learner, reason].append(name)
    return "\n".join(f"- Not run: {k[0]} on {', '.join(v)} ({k[1]})." for k, v in tasks.items())


def ratio_plot(groups):
    """A row per task, with each family's regret relative to the best peer's."""
    heights = [len(found) + 1 for found in groups.values()]
    figure = Figure(figsize=(8, 1.2 + 0.22 * sum(heights)), layout="constrained")
    panels = figure.subplots(len(groups), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    marks = {}
    for axes, (group, found) in zip(panels, groups.items(), strict=True):
        for row, s in enumerate(found.values()):
            for family, regret in s.regret.items():
                size, order = (55, 4) if family == OURS else (16, 3)
                relative = regret / s.regret[s.best_peer or OURS]
                marks[family] = axes.scatter(relative, row, size, COLOURS[family], zorder=order)
        axes.set(xscale="log", ylim=(len(found) - 0.4, -0.6))
        axes.set_yticks(range(len(found)), found)
        axes.set_title(group, loc="left", fontsize=10, fontweight="bold")
        axes.axvline(1, color="black", linewidth=0.7)
        axes.grid(axis="y", color="#eeeeee")
        axes.spines[["top", "right"]].set_visible(False)
    limits = axes.get_xlim()
    axes.set_xticks(ticks := [0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50], map(str, ticks))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set(xlim=limits, xlabel="total regret relative to the best peer (lower is better)")
    shown = [family for family in COLOURS if family in marks]
    figure.legend([marks[f] for f in shown], shown, loc="outside upper center", ncols=8,
                  frameon=False, handletextpad=0, columnspacing=1)  # fmt: skip
    return figure


def curve_plot(found):
    rows = math.ceil(len(found) / 3)
    figure, lines = Figure(figsize=(11, 0.5 + 2.4 * rows), layout="constrained"), {}
    for index, (name, s) in enumerate(found.items(), 1):
        axes = figure.add_subplot(rows, 3, index, title=name, xlabel="step", ylabel="regret")
        for family, curve in s.curve.items():
            steps, width = np.linspace(1, s.steps, len(curve)), 2.2 if family == OURS else 1
            (lines[family],) = axes.plot(steps, curve, color=COLOURS[family], linewidth=width)
        axes.set_ylim(0, min(max(s.regret.values()) * 1.05, 4 * s.regret[s.best_peer or OURS]))
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=8, frameon=False)
    return figure
