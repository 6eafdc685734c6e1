"""The service's status page: the current rules, reward over time, and what was chosen among."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import numpy as np
from markupsafe import Markup
from matplotlib import dates, ticker
from matplotlib.axes import Axes

from rulebandit.core.arrays import Floats, Ints
from rulebandit.report.figures import COLOURS, inline_svg, new_figure
from rulebandit.report.html import render
from rulebandit.rules.conditions import shown
from rulebandit.rules.policy import Policy
from rulebandit.rules.scorecard import Scorecard

if TYPE_CHECKING:
    from rulebandit.live.activity import Activity
    from rulebandit.live.journal import Journal

_POINTS = 30  # each stands for an equal number of decisions, so a quiet hour adds no noise
_FEWEST = 10  # decisions per point
_DRAWN = 6  # actions with a colour of their own
_LISTED = 50  # actions
_MISFITS = 5  # columns


def status_page(journal: "Journal", policy: Policy | Scorecard, activity: "Activity") -> str:
    return render(
        "status.html",
        journal=journal,
        status=journal.status(),
        now=datetime.now(UTC),
        misfits=[[name, f"{cells:,}"] for name, cells in journal.misfits().items()][:_MISFITS],
        policy=policy,
        step=activity.step,
        mean=_mean(activity.rewards),
        rewards=_mean_figure(activity, activity.rewards, "Reward per decision"),
        **(_of_candidates if journal.takes_candidates else _of_actions)(activity),
    )


def _of_actions(activity: "Activity") -> dict[str, Any]:
    busiest = np.argsort(-np.bincount(activity.actions, minlength=len(activity.names)), stable=True)
    return {
        "traffic": _traffic_figure(activity, busiest),
        "actions": [_action_row(activity, action) for action in busiest[:_LISTED]],
        "unlisted": len(busiest[_LISTED:]),
    }


def _of_candidates(activity: "Activity") -> dict[str, Any]:
    return {"traffic": _mean_figure(activity, activity.sizes, "Candidates per decision", 0)}


def _action_row(activity: "Activity", action: int) -> list[str]:
    taken = activity.actions == action
    shares = [part.mean() if len(part) else 0 for part in (taken, taken[len(taken) * 9 // 10 :])]
    name = shown(activity.names[action])
    return [name, *(f"{share:.1%}" for share in shares), _mean(activity.rewards[taken])]


def _mean(rewards: Floats) -> str:
    known = rewards[~np.isnan(rewards)]
    if not len(known):
        return "none yet"
    return f"{known.mean():,.0f}" if 100 <= abs(known.mean()) < 1e12 else f"{known.mean():z#.3g}"


def _mean_figure(
    activity: "Activity", values: Floats, title: str, floor: float | None = None
) -> Markup | None:
    known = ~np.isnan(values)
    times, values = activity.times[known], values[known]
    if not (parts := _stretches(len(times))):
        return None
    means = np.array([values[part].mean() for part in parts])
    margins = np.array([1.96 * values[part].std(ddof=1) / len(part) ** 0.5 for part in parts])
    with new_figure(4.4, 3.1) as figure:
        axes = figure.subplots()
        moments = _time_axis(axes, activity, times, parts)
        axes.fill_between(moments, means - margins, means + margins, alpha=0.18, linewidth=0)
        axes.plot(moments, means)
        axes.set_title(title)
        if floor is not None:
            axes.set_ylim(floor, 1.15 * (means + margins).max())
        return inline_svg(figure)


def _traffic_figure(activity: "Activity", busiest: Ints) -> Markup | None:
    if not (parts := _stretches(len(activity.times))):
        return None
    drawn = np.sort(busiest[:_DRAWN])
    shares = [[np.mean(activity.actions[part] == action) for part in parts] for action in drawn]
    names = [shown(activity.names[action]) for action in drawn]
    labels = [name if len(name) <= 14 else f"{name[:13]}…" for name in names]
    if len(busiest) > _DRAWN:
        shares.append(1 - np.sum(shares, axis=0))
        labels.append("all others")
    with new_figure(4.4, 3.1) as figure:
        axes = figure.subplots()
        moments = _time_axis(axes, activity, activity.times, parts)
        areas = axes.stackplot(moments, shares, colors=[*COLOURS[:_DRAWN], COLOURS[-1]])
        axes.set(title="Traffic per action", ylim=(0, 1))
        axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))
        figure.legend(areas, labels, loc="outside lower center", ncols=3, handlelength=1)
        return inline_svg(figure)


def _stretches(rows: int) -> list[Ints]:
    """The rows behind each point; none if they are too few for a line."""
    points = min(_POINTS, rows // _FEWEST)
    return np.array_split(np.arange(rows), points) if points > 1 else []


def _time_axis(axes: Axes, activity: "Activity", times: Floats, parts: list[Ints]) -> Floats:
    """Label the axis as time, up to the latest decisions, and return each part's place on it."""
    moments, whole = (
        _moments(times, parts),
        _moments(activity.times, _stretches(len(activity.times))),
    )
    # Under a few seconds there would be no round times to mark.
    start = min(moments.min(), whole.min())
    axes.set_xlim(start, max(moments.max(), whole.max(), start + 4 / 86_400))
    locator = dates.AutoDateLocator(minticks=2, maxticks=5, tz=UTC)
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(
        dates.ConciseDateFormatter(locator, UTC, _TIME_FORMATS, _TIME_FORMATS, show_offset=False)
    )
    return moments


def _moments(times: Floats, parts: list[Ints]) -> Floats:
    seconds = np.array([times[part].mean() for part in parts])
    return np.asarray(dates.date2num((seconds * 1000).astype("datetime64[ms]")))


_TIME_FORMATS = ["%Y", "%b %Y", "%d %b", "%d %b\n%H:%M", "%H:%M", "%H:%M:%S"]
