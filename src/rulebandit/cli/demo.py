"""`rulebandit demo`: the main job, in a simulated shop or on a simulated news site."""

import json
from typing import Annotated, Literal

from typer import Argument, Option

from rulebandit.cli.running import AsJson, Seed, progress_bar

_SHOP = """\
A simulated shop shows each visitor one offer: {offers}.
It knows their {columns},
and learns only from whether they buy."""
_NEWS = """\
A simulated news site shows each reader one of 20 articles, which come and go.
It knows the reader's {columns},
and each article's {attributes}.
It learns only from whether they click."""
_NEXT = {
    "shop": """\
Try your own data:
  rulebandit run TABLE.csv --label COLUMN
  rulebandit learn LOG.csv --action COLUMN --reward COLUMN
Or see it choose among articles that come and go:
  rulebandit demo news""",
    "news": """\
Try your own data, with a row for each candidate:
  rulebandit run TABLE.csv --decision COLUMN --action COLUMN --reward COLUMN""",
}


def demo(
    name: Annotated[
        Literal["shop", "news"],
        Argument(metavar="WORLD", help="A few offers, or articles that come and go."),
    ] = "shop",
    steps: Annotated[
        int | None,
        Option(min=1, help="How many people come.", show_default="30,000, or 20,000 for news"),
    ] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Learn live in a simulated world, then print the rules beside the truth."""
    from rulebandit.experiments.readouts import WithPolicy, judged
    from rulebandit.experiments.sweeps import Case, sweep
    from rulebandit.learners.rulebandit.agent import RuleBandit
    from rulebandit.report.runs import aligned, policy_of, summarised, verdict
    from rulebandit.worlds import CandidateDeal, News, Shop

    world = Shop() if name == "shop" else News()
    deal = world.sample(100_000 if name == "shop" else 20_000, seed)
    columns = _listed([*deal.contexts.columns])
    if isinstance(deal, CandidateDeal):
        attributes = _listed([*deal.candidates.table.columns])
        setting = _NEWS.format(columns=columns, attributes=attributes)
        people, rewards, earned = "readers", "Clicks", {"articles at random": deal.at_random}
    else:
        setting = _SHOP.format(offers=_listed(list(world.actions), "or"), columns=columns)
        people, rewards, earned = "visitors", "Sales", {"offers at random": deal.at_random}
        earned["the best single offer"] = deal.means.mean(axis=0).max()
    if not as_json:
        print(setting, end="\n\n", flush=True)
    labels, measure = {"learner": "rulebandit", "world": name}, WithPolicy(steps, 30, seed)
    with progress_bar("learning") as progress:
        results = sweep([Case(labels, RuleBandit, world, 1, measure)], seed=seed, progress=progress)
    summary = summarised(results)
    if as_json:
        print(json.dumps(summary | {"truth": [repr(rule) for rule in world.truth.rules]}))
        return
    policy = policy_of(summary)
    assert policy is not None
    earned["the learner, while it learned"] = summary["reward"]
    for whose, rules in {"its rules": policy, "the truth": world.truth}.items():
        earned[whose] = judged(rules, world, deal)["policy_reward"]
    rows = [[f"  {whose}", f"{100 * reward:.1f}"] for whose, reward in earned.items()]
    accuracy = verdict(summary) if name == "shop" else ""
    print(
        f"What it learned from {summary['steps']:,} {people}{accuracy}:",
        policy,
        "The truth, which it was never told:",
        repr(world.truth).split("\n", 1)[1],
        aligned([[f"{rewards} per 100 {people}", ""], *rows]),
        _NEXT[name],
        sep="\n\n",
    )


def _listed(names: list[str], last: str = "and") -> str:
    return f"{', '.join(names[:-1])} {last} {names[-1]}"
