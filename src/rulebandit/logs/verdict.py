"""A result in words, the same for the terminal and the report."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from rulebandit.logs.estimates import Estimate
from rulebandit.logs.tally import ESTIMATORS
from rulebandit.logs.wording import Digits, listed
from rulebandit.rules import printing
from rulebandit.rules.conditions import shown
from rulebandit.rules.policy import Policy

if TYPE_CHECKING:
    from rulebandit.logs.result import Result


def sentences(result: Result) -> list[str]:
    return [_headline(result), *_reasons(result), *_cautions(result)]


def summary(result: Result) -> str:
    """The verdict, the rules and the values, for a terminal."""
    parts, tested = ["\n".join(sentences(result))], result.trial.policy
    if isinstance(tested, Policy) and tested.rules:
        rules = printing.text(tested.branches, rule_figures(result))
        in_use = result.policy is tested
        parts.append(rules if in_use else f"Rules that were tried and are not advised:\n{rules}")
    digits, health = digits_for(result), result.health
    rows = [
        ("value of the policy", result.value, ""),
        ("value of the best fixed action", fixed_value(result), ""),
        ("value of the logged policy", result.logged_value, ""),
        ("lift of rules over the fixed action", result.lift, "+"),
        ("lift over the logged policy", result.lift_over_logged, "+"),
    ]
    if not has_rules(result):
        del rows[3]
    width = max(len(digits(estimate.mean, sign)) for _, estimate, sign in rows)
    lines = [f"{n:37}{digits(e.mean, s):>{width}}   ({digits.interval(e, s)})" for n, e, s in rows]
    parts.append("\n".join([f"In {units(result)}, with 95% intervals:", *lines]))
    parts.append(
        f"{health.rows:,} rows, effective sample size {health.effective_rows:,.0f}; "
        f"{ESTIMATORS[result.setup.estimator]}; propensities {result.setup.propensities}."
    )
    return "\n\n".join(parts)


def rule_figures(result: Result) -> dict[str, list[str]]:
    """The columns beside the tested rules."""
    digits, rules = digits_for(result), result.trial.rules
    return {
        "traffic": [printing.percent(rule.traffic) for rule in rules],
        "reward": [digits(rule.reward.mean) if rule.traffic else "-" for rule in rules],
        "gain": [digits(rule.gain.mean, "+") if rule.gain else "-" for rule in rules],
        "95% interval": [digits.interval(rule.gain, "+") if rule.gain else "-" for rule in rules],
    }


def units(result: Result) -> str:
    setup = result.setup
    costs = "" if not setup.costs else ", costs included" if setup.minimise else ", after costs"
    return f"{shown(setup.roles.reward)} per row{costs}{' (lower is better)' * setup.minimise}"


def fixed_value(result: Result) -> Estimate:
    return next(a.value for a in result.actions if a.action == result.best_fixed_action)


def digits_for(result: Result) -> Digits:
    return Digits(result.value, result.logged_value, *[result.lift] * result.personalise)


def named(result: Result, action: Any) -> str:
    """An action in a sentence, where a bare number would read as a figure."""
    column = shown(result.setup.roles.action)
    return (
        shown(action) if isinstance(action, str) and action[1:] else f"{column} = {shown(action)}"
    )


def has_rules(result: Result) -> bool:
    """Whether anything was tested against the best fixed action."""
    return result.method == "given" or bool(result.trial.policy.rules)


def _headline(result: Result) -> str:
    best, lift, obstacle = (
        named(result, result.best_fixed_action),
        result.lift,
        result.health.obstacle,
    )
    given, digits = result.method == "given", digits_for(result)
    assumed = ""
    if result.setup.propensities == "estimated":
        assumed = ", assuming that nothing outside the context swayed both action and reward"
    if obstacle:
        claim = f"{obstacle.kind.capitalize()}, so no lift is claimed"
        if given:
            return f"{claim} for this policy over one action for everybody ({best})."
        return f"{claim}: do not personalise. If you need one action for everybody, use {best}."
    if result.personalise:
        count = len(result.trial.rules) - 1
        subject = "1 rule beats" if count == 1 else f"{count} rules beat"
        return (
            f"{'The policy beats' if given else f'Personalise: {subject}'} the best fixed action, "
            f"{best}, by {digits(lift.mean)} (95% interval {digits.interval(lift)}){assumed}."
        )
    if given:
        finding = "is worse than" if lift.high < 0 else "is not shown to beat"
        return f"The policy {finding} one action for everybody, {best}{assumed}."
    return (
        f"Do not personalise: use one action for everybody, {best}. "
        f"The data do not show that rules do better{assumed}."
    )


def _reasons(result: Result) -> Iterator[str]:
    digits, best = digits_for(result), named(result, result.best_fixed_action)
    if result.health.obstacle:
        yield result.health.obstacle.reason
    elif not has_rules(result):
        yield "The search found no group of rows for which another action is clearly better."
    elif not result.personalise:
        yield (
            f"The {'policy' if result.method == 'given' else 'best rules found'} would gain "
            f"{digits(result.lift.mean, '+')} over {best} "
            f"(95% interval {digits.interval(result.lift, '+')})."
        )
    else:
        fixed = fixed_value(result).mean
        share = (
            f", and is {result.lift.mean / fixed:.0%} of the fixed action's value"
            if fixed > 0
            else ""
        )
        yield f"The lift is in {units(result)}{share}."
    if result.rivals and not result.personalise:
        rivals = listed([shown(action) for action in result.rivals], "or")
        yield f"The log does not show that {best} is better than {rivals}; its lead may be luck."
    if result.lift_over_logged.high < 0:
        yield "The logged policy did better than this one, so keep it if you can."


def _cautions(result: Result) -> Iterator[str]:
    health = result.health
    if result.setup.propensities == "estimated":
        columns = [shown(name) for name in health.suspects.action_depends_on]
        found = (
            f"depends on {listed(columns)}" if columns else "shows no clear tie to any one column"
        )
        yield (
            f"Propensities were estimated: the action {found}. The figures hold only if the "
            "context has everything that swayed both action and reward, and was all recorded "
            "before the action. The log cannot confirm either."
        )
    if telltales := [shown(name) for name in health.suspects.reveal_reward]:
        yield (
            f"Check the context: some values of {listed(telltales)} come with a reward whatever "
            "the action. A column recorded after the action makes these figures wrong."
        )
    if health.blank_rewards and result.setup.missing_reward == "drop":
        yield (
            f"Rows with an empty reward ({health.blank_rewards:,}) were left out, which assumes "
            "that they went missing by chance."
        )
    if health.ruled_out_rows:
        yield (
            f"On {health.ruled_out_rows:,} of {health.scored_rows:,} rows, the policy gives an "
            f"action that column {shown(result.setup.roles.allowed)} rules out. The log cannot "
            "show what that would earn, so the intervals allow for any reward there."
        )
    if idle := [str(j) for j, rule in enumerate(result.trial.rules[:-1], 1) if not rule.traffic]:
        yield (
            f"No row is decided by rule {listed(idle, 'or')}: check the order of the rules, and "
            "the spelling and case of their values."
        )
    if result.method == "given" and result.personalise:
        yield "This holds if the policy was made without looking at these rows."
    if health.obstacle:
        return
    even = health.scored_rows / len(result.actions)
    if health.effective_rows < even / 5:
        yield (
            f"Poor overlap: uneven propensities leave an effective sample size of "
            f"{health.effective_rows:,.0f}, where an even split would give {even:,.0f}."
        )
    if patchy := [named(result, a.action) for a in result.actions if a.support < 1]:
        yield f"Poor overlap: on some kinds of row the logger never took {listed(patchy, 'or')}."
