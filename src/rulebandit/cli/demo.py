"""`rulebandit demo`: the main job, on a simulated shop."""

import json
from typing import Annotated

from typer import Option

from rulebandit.cli.running import AsJson, Seed, progress_bar

_SETTING = """\
A simulated shop shows each visitor one offer: {offers}.
It knows their {columns},
and learns only from whether they buy."""
_NEXT = """\
Try your own data:
  rulebandit run TABLE.csv --label COLUMN
  rulebandit learn LOG.csv --action COLUMN --reward COLUMN"""


def demo(
    steps: Annotated[int, Option(min=1, help="How many visitors come.")] = 30_000,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Learn live in a simulated shop, then print the rules beside the truth."""
    from rulebandit.experiments.readouts import WithPolicy
    from rulebandit.experiments.sweeps import Case, sweep
    from rulebandit.learners.rulebandit.agent import RuleBandit
    from rulebandit.report.runs import aligned, summarised, verdict
    from rulebandit.rules.policy import Policy
    from rulebandit.worlds.shop import Shop

    shop = Shop()
    visitors = shop.sample(100_000, seed)
    if not as_json:
        offers, columns = _listed(list(shop.actions), "or"), _listed([*visitors.contexts.columns])
        print(_SETTING.format(offers=offers, columns=columns), end="\n\n", flush=True)
    labels, measure = {"learner": "rulebandit", "world": "shop"}, WithPolicy(steps, 30, seed)
    with progress_bar("learning") as progress:
        results = sweep([Case(labels, RuleBandit, shop, 1, measure)], seed=seed, progress=progress)
    summary = summarised(results)
    if as_json:
        print(json.dumps(summary | {"truth": [repr(rule) for rule in shop.truth.rules]}))
        return
    policy = Policy.from_dict(summary["policy"])
    chosen = shop.actions.indices(policy.apply(visitors.contexts))
    sales = {
        "offers at random": visitors.means.mean(),
        "the best single offer": visitors.means.mean(axis=0).max(),
        "the learner, while it learned": summary["reward"],
        "its rules": visitors.means[range(len(chosen)), chosen].mean(),
        "the truth": visitors.means.max(axis=1).mean(),
    }
    print(
        f"What it learned from {steps:,} visitors{verdict(summary)}:",
        policy,
        "The truth, which it was never told:",
        repr(shop.truth).split("\n", 1)[1],
        aligned(
            [
                ["Sales per 100 visitors", ""],
                *([f"  {k}", f"{100 * v:.1f}"] for k, v in sales.items()),
            ]
        ),
        _NEXT,
        sep="\n\n",
    )


def _listed(names: list[str], last: str = "and") -> str:
    return f"{', '.join(names[:-1])} {last} {names[-1]}"
