"""The world that a table's file stands for, and what a user should be told of it."""

import shlex
from collections.abc import Iterator
from typing import Any, NamedTuple

from rulebandit.core.errors import InputError
from rulebandit.tables.files import column_names, match_column, read_table
from rulebandit.tables.files.names import context_columns
from rulebandit.worlds import Labelled, Rated, World


class Columns(NamedTuple):
    """What the options say of a table's columns."""

    label: str | None
    decision: str | None
    reward: str | None
    action: str | None
    context: list[str] | None
    ignore: list[str] | None


def table_world(path: str, typed: Columns) -> Labelled | Rated:
    """A table with a label in each row, or a long one with a row for each candidate."""
    names = column_names(path)
    parts: dict[str, str] = {}
    given: dict[str, Any] = {k: v for k, v in typed._asdict().items() if isinstance(v, str)}
    if set(given) not in ({"label"}, {"decision", "reward"}, {"decision", "reward", "action"}):
        raise InputError(
            "a table needs either --label, to name the column to be guessed, or with a row for "
            f"each candidate, --decision, --reward and perhaps --action: {_some(names)}"
        )
    for part, name in given.items():
        if parts.setdefault(column := match_column(name, names), part) != part:
            raise InputError(f"column {name!r} cannot be both the {parts[column]} and the {part}")
        given[part] = column
    unwanted = [f"!{item.strip()}" for text in typed.ignore or [] for item in text.split(",")]
    seen = context_columns(names, [*(typed.context or ["*"]), *unwanted], {})
    ids = [name for name, part in parts.items() if part in ("decision", "action")]
    table = read_table(path, [name for name in names if name in {*seen, *parts}], text=ids)
    if "label" in given:
        return Labelled(table, **given)
    world = Rated(table, **given)
    if not (typed.context or typed.ignore) and (leaks := world.giveaways()):
        raise InputError(
            f"{_given_away(leaks)}; leave out what is known only after acting, as with "
            f"--ignore {shlex.quote(','.join(leaks))} or a pattern, or keep all with --context '*'"
        )
    return world


def notes(world: World, steps: int | None) -> Iterator[str]:
    if isinstance(world, Rated):
        deal = world.whole
        yield f"the context is {_some([*deal.contexts.columns]) or 'empty'}"
        yield f"a candidate has {_some([*deal.candidates.table.columns]) or 'no attribute'}"
        if leaks := world.giveaways():
            yield _given_away(leaks)
    for what, count in [("label", "unlabelled"), ("reward", "unrated")]:
        if left_out := getattr(world, count, 0):
            yield f"rows with no {what} are left out: {left_out:,}"
    if steps and steps > world.length:
        each = "decision" if isinstance(world, Rated) else "row"
        yield f"each {each} is shown once, so a run has {world.length:,} steps"
    if len(world.actions) > max(20, world.length / 10):
        yield (
            f"each of the {len(world.actions):,} different labels is an action, which is many for "
            f"{world.length:,} rows; group them first"
        )


def _given_away(leaks: list[str]) -> str:
    each = "each of " * (len(leaks) > 1)
    return f"{each}{_some([*map(repr, leaks)])} nearly always tells which candidate earns more"


def _some(names: list[str]) -> str:
    return ", ".join(names if len(names) < 12 else [*names[:5], "...", *names[-5:]])
