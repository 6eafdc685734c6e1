"""The options that `learn` and `evaluate` share."""

import json
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from rulebandit.core.errors import InputError

if TYPE_CHECKING:
    from rulebandit.logs.result import Result

Logs = Annotated[
    list[str],
    Argument(
        metavar="LOG...",
        help="Past decisions, as files or patterns: CSV, TSV, Parquet, JSON Lines, .xlsx, or "
        "Vowpal Wabbit's formats.",
    ),
]
Action = Annotated[str, Option(metavar="COL", help="The column with the action taken.")]
Reward = Annotated[
    str, Option(metavar="COL", help="The column with the outcome: a number, or yes/no.")
]
Propensity = Annotated[
    str | None,
    Option(metavar="COL", help="The column with the probability that each row's action had."),
]
Randomized = Annotated[
    bool, Option("--randomized", help="A plain A/B test: every row had the same chances.")
]
Group = Annotated[
    str | None, Option(metavar="COL", help="The column that tells which rows are one person's.")
]
_LONG = "A table with a row for each candidate on offer"
Decision = Annotated[
    str | None,
    Option(
        metavar="COL",
        help="The column that tells which rows were on offer together. --action is then their id. "
        "It and --context are optional.",
        rich_help_panel=_LONG,
    ),
]
Chosen = Annotated[
    str | None,
    Option(
        metavar="COL",
        help="The column that flags the row that was taken, unless only that row has a reward.",
        rich_help_panel=_LONG,
    ),
]
Ignore = Annotated[
    list[str] | None, Option(metavar="A,B", help="Columns to leave out. Takes patterns.")
]
Costs = Annotated[
    list[str] | None,
    Option("--cost", metavar="ACTION=X", help="The cost of an action, in reward units. Repeat."),
]
Minimise = Annotated[bool, Option("--minimise", "--minimize", help="Lower rewards are better.")]
Missing = Annotated[
    str | None, Option(metavar="X|drop", help="What an empty reward stands for, or drop its row.")
]
Estimator = Annotated[
    Literal["dr", "ips", "snips"], Option(help="Doubly robust, inverse propensity, or normalised.")
]
Seed = Annotated[int, Option(help="Fixes the split into folds, and the search.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]


def parsed_costs(costs: list[str] | None) -> dict[str, float]:
    parsed: dict[str, float] = {}
    for text in costs or []:
        action, _, amount = text.rpartition("=")
        if action.strip() in parsed:
            raise InputError(f"--cost names {action!r} twice")
        parsed[action.strip()] = _number(
            action and amount, f"--cost takes ACTION=NUMBER, not {text!r}"
        )
    return parsed


def parsed_missing(text: str | None) -> Any:
    if text is None or text == "drop":
        return text
    return _number(text, f"--missing-reward takes a number or drop, not {text!r}")


def show(result: "Result", as_json: bool) -> None:
    print(json.dumps(result.to_dict()) if as_json else result)


def _number(text: str, refusal: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(refusal) from None
