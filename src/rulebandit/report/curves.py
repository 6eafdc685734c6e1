"""Learning curves: the mean over runs, in a band that shows its 95% interval."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import StrMethodFormatter

from rulebandit.core.saving import PathLike
from rulebandit.experiments.results import Results
from rulebandit.report.figures import new_figure, save_figure

_LABELS = {"rewards": "reward per step", "regrets": "total regret"}


def draw_curves(axes: Axes, results: Results, name: str = "rewards") -> None:
    """One curve for each learner, of `rewards` or `regrets`."""
    for learner, runs in results.by("learner").items():
        steps, (mean, low, high) = runs.rows[0]["ends"], runs.interval(name)
        if name == "regrets":
            steps, mean, low, high = (np.r_[0, values] for values in (steps, mean, low, high))
        elif 0 <= (values := runs.values(name)).min() <= values.max() <= 1:
            low, high = low.clip(0, 1), high.clip(0, 1)  # with few runs a band overshoots
        (line,) = axes.plot(steps, mean, label=learner)
        axes.fill_between(steps, low, high, color=line.get_color(), alpha=0.18, linewidth=0)
    axes.set(xlabel="step", ylabel=_LABELS[name], xlim=(0, None))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.locator_params(axis="x", nbins=6, integer=True)


def plot_runs(results: Results, path: PathLike, title: str = "") -> None:
    """Save a picture of one world's regret, if it knows its regret, and of its reward."""
    names = ["rewards"] if np.isnan(results.values("regret")).any() else ["regrets", "rewards"]
    with new_figure(3 + 3.5 * len(names), 4) as figure:
        for axes, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
            draw_curves(axes, results, name)
        lines = figure.axes[0].get_lines()
        figure.legend(handles=lines, loc="outside lower center", ncols=min(len(lines), 4))
        runs = len(results) // len(lines)
        note = f": mean of {runs:,} runs, with 95% intervals" if runs > 1 else ""
        figure.suptitle(title + note, x=0.01, ha="left")
        save_figure(figure, path)
