"""The findings in words, the same for the terminal and the report."""

from collections.abc import Iterator, Sequence
from typing import Any

from rulebandit.logs import tuning
from rulebandit.logs.estimation.estimators import ESTIMATORS
from rulebandit.logs.estimation.space import Rules
from rulebandit.logs.reading.time import named_as_life_event
from rulebandit.logs.verdict.findings import Findings, PointsEstimate, RuleEstimate
from rulebandit.logs.wording import Digits, listed
from rulebandit.rules import printing
from rulebandit.rules.conditions import shown
from rulebandit.rules.policy import Policy
from rulebandit.tables.candidates import PREFIX

_PROSE = frozenset({"none", "nothing", "no", "yes", "all", "both", "any", "other", "on", "off"})


def sentences(findings: Findings) -> list[str]:
    headline = _on_scorecard if findings.setup.roles.among_candidates else _on_rule_list
    return [headline(findings), *_changes(findings), *_reasons(findings), *_cautions(findings)]


def summary(findings: Findings) -> str:
    """The verdict, the rules and the values, for a terminal."""
    parts, tested = ["\n".join(sentences(findings))], findings.trial.policy
    roles = findings.setup.roles
    if isinstance(tested, Rules) and tested.rules:
        if isinstance(tested, Policy):
            rules = printing.text(tested.branches, rule_figures(findings))
        else:
            rules = f"{tested}\nBreak ties at random, as the figures do."
        in_use = findings.policy is tested
        parts.append(rules if in_use else f"Rules that were tried and are not advised:\n{rules}")
    digits, health = digits_for(findings), findings.health
    best, fixed = ["a random choice"] * 2
    if not roles.among_candidates:
        best, fixed = "the best fixed action", "the fixed action"
    rows = [
        ("value of the policy", findings.value, ""),
        (f"value of {best}", findings.baseline_value, ""),
        ("value of the logged policy", findings.logged_value, ""),
        (f"lift of rules over {fixed}", findings.lift, "+"),
        ("lift over the logged policy", findings.lift_over_logged, "+"),
    ]
    if not has_rules(findings):
        del rows[3]
    width = max(len(digits(estimate.mean, sign)) for _, estimate, sign in rows)
    lines = [f"{n:37}{digits(e.mean, s):>{width}}   ({digits.interval(e, s)})" for n, e, s in rows]
    parts.append("\n".join([f"In {units(findings)}, with 95% intervals:", *lines]))
    parts.append(
        f"{health.rows:,} {roles.unit}s, effective sample size {health.effective_rows:,.0f}; "
        f"{ESTIMATORS[findings.setup.estimator]}; propensities {findings.setup.propensities}."
    )
    return "\n\n".join(parts)


def rule_figures(findings: Findings) -> dict[str, list[str]]:
    """The columns beside the tested rules."""
    digits, traffic = digits_for(findings), [r.traffic for r in findings.trial.rules]
    rules = [rule for rule in findings.trial.rules if isinstance(rule, RuleEstimate)]
    return {
        "traffic": [*map(printing.percent, traffic)],
        "reward": [digits(rule.reward.mean) if rule.traffic else "-" for rule in rules],
        "gain": [digits(rule.gain.mean, "+") if rule.gain else "-" for rule in rules],
        "95% interval": [digits.interval(rule.gain, "+") if rule.gain else "-" for rule in rules],
    }


def units(findings: Findings) -> str:
    setup = findings.setup
    costs = "" if not setup.costs else ", costs included" if setup.minimise else ", after costs"
    lower = " (lower is better)" * setup.minimise
    return f"{shown(setup.roles.reward)} per {setup.roles.unit}{costs}{lower}"


def conditional_rules(findings: Findings) -> Sequence[RuleEstimate | PointsEstimate]:
    """The tested rules, without a default."""
    rules = findings.trial.rules
    return rules if findings.setup.roles.among_candidates else rules[:-1]


def baseline(findings: Findings) -> str:
    if findings.setup.roles.among_candidates:
        return "choosing at random"
    return named(findings, findings.best_fixed_action)


def digits_for(findings: Findings) -> Digits:
    return Digits(findings.value, findings.logged_value, *[findings.lift] * findings.personalise)


def named(findings: Findings, action: Any) -> str:
    """An action in a sentence, where a bare number, or a word such as "none", would mislead."""
    plain = isinstance(action, str) and action[1:] and action.lower() not in _PROSE
    return shown(action) if plain else f"{shown(findings.setup.roles.action)} = {shown(action)}"


def has_rules(findings: Findings) -> bool:
    """Whether anything was tested against the baseline."""
    return findings.method == "given" or bool(findings.trial.policy.rules)


def _assumed(findings: Findings) -> str:
    if findings.setup.propensities == "estimated":
        return ", assuming that nothing outside the context swayed both action and reward"
    return ", assuming that the logger chose at random" * (findings.setup.propensities == "uniform")


def _on_scorecard(findings: Findings) -> str:
    given, digits, over = (
        findings.method == "given",
        digits_for(findings),
        findings.lift_over_logged,
    )
    if obstacle := findings.health.obstacle:
        then = " for this policy over choosing at random" if given else ": no scorecard is advised"
        return f"{obstacle.kind.capitalize()}, so no lift is claimed{then}."
    if not findings.personalise and not given:
        return (
            "No scorecard is advised. The data do not show that rules beat choosing at random"
            f"{_assumed(findings)}."
        )
    count, lift = len(findings.trial.rules), findings.lift
    subject = "The policy" if given else f"A scorecard of {count} rule{'s' * (count > 1)}"
    first = f"{'is worse than' if lift.high < 0 else 'is not shown to beat'} choosing at random"
    if findings.personalise:
        first = "beats choosing at random by "
        first += f"{digits(lift.mean)} (95% interval {digits.interval(lift)})"
    second = f"{'is worse than' if over.high < 0 else 'is not shown to beat'} the logged policy"
    if over.low > 0:
        second = f"beats the logged policy by {digits(over.mean)} ({digits.interval(over)})"
    link = "and" if findings.personalise == (over.low > 0) else "but"
    return f"{subject} {first}, {link} {second}{_assumed(findings)}."


def _on_rule_list(findings: Findings) -> str:
    best, lift, obstacle = baseline(findings), findings.lift, findings.health.obstacle
    given, digits = findings.method == "given", digits_for(findings)
    assumed = _assumed(findings)
    if_allowed = ", wherever it is allowed" * bool(findings.health.ruled_out_rows)
    if obstacle:
        claim = f"{obstacle.kind.capitalize()}, so no lift is claimed"
        if given:
            return f"{claim} for this policy over one action for everybody ({best})."
        if findings.policy is findings.trial.policy:
            return f"{claim}. These rules keep to where each action was on offer."
        return (
            f"{claim}: do not personalise. If you need one action for everybody, "
            f"use {best}{if_allowed}."
        )
    if findings.personalise:
        count = len(findings.trial.rules) - 1
        subject = "1 rule beats" if count == 1 else f"{count} rules beat"
        return (
            f"{'The policy beats' if given else f'Personalise: {subject}'} the best fixed action, "
            f"{best}, by {digits(lift.mean)} (95% interval {digits.interval(lift)}){assumed}."
        )
    if given:
        finding = "is worse than" if lift.high < 0 else "is not shown to beat"
        return f"The policy {finding} one action for everybody, {best}{assumed}."
    return (
        f"Do not personalise: use one action for everybody, {best}{if_allowed}. "
        f"The data do not show that rules do better{assumed}."
    )


def _changes(findings: Findings) -> Iterator[str]:
    timing, rows = findings.health.timing, findings.health.rows
    if timing.since:
        yield (
            f"The effect changed over time, at {shown(timing.columns[0])} = {timing.since}. The "
            f"advice is for now, and rests on the {rows:,} {findings.setup.roles.unit}s since then."
        )
    if timing.periods > 1:
        order = f"with {shown(timing.split_by)}" if timing.split_by else "down the file"
        yield (
            f"The split between the actions changed {order}, so the chances were worked out for "
            f"each of {timing.periods} periods."
        )
    if timing.rows_left_out and not timing.since:
        yield f"Periods that lacked an action were left out ({timing.rows_left_out:,} rows)."
    kinds = findings.policy.columns if isinstance(findings.policy, Rules) else {}
    for name, kind in kinds.items():
        if name in timing.columns:
            yield (
                f"The policy reads {shown(name)}, the time of the decision: what it gained on days "
                "gone by cannot be gained again."
            )
        elif kind == "date" and not (named_as_life_event(name) or name.startswith(PREFIX)):
            yield (
                f"The date {shown(name)} is taken for a fact about each row's subject. If it is "
                "when the action was taken, the effect changed over time: name the column 'date' "
                "to get advice for now."
            )


def _reasons(findings: Findings) -> Iterator[str]:
    digits, best, fixed = digits_for(findings), baseline(findings), findings.baseline_value.mean
    candidates = findings.setup.roles.among_candidates
    if findings.health.obstacle:
        yield findings.health.obstacle.reason
        if findings.health.obstacle.kind == "no common action":
            return
    elif not has_rules(findings) and candidates:
        yield "The search found no kind of candidate that is clearly better than the others."
    elif not has_rules(findings):
        yield "The search found no group of rows for which another action is clearly better."
    elif not findings.personalise:
        yield (
            f"The {'policy' if findings.method == 'given' else 'best rules found'} would gain "
            f"{digits(findings.lift.mean, '+')} over {best} "
            f"(95% interval {digits.interval(findings.lift, '+')})."
        )
    else:
        whose = "a random choice's" if candidates else "the fixed action's"
        share = f", and is {findings.lift.mean / fixed:.0%} of {whose} value" if fixed > 0 else ""
        yield f"The lift is in {units(findings)}{share}."
    if findings.rivals and not findings.personalise:
        rivals = listed([shown(action) for action in findings.rivals], "or")
        yield f"The log does not show that {best} is better than {rivals}; its lead may be luck."
    sign = -1 if findings.setup.minimise else 1
    for action in findings.actions if not findings.personalise else []:
        if action.ruled_out_rows and sign * (action.value.mean - fixed) > 0:
            yield (
                f"The action {shown(action.action)} scores higher than {best}, but was not allowed "
                f"on {action.ruled_out_rows:,} rows. It may be the better one where it is allowed."
            )
    if findings.lift_over_logged.high < 0:
        other = best if candidates and findings.policy is not findings.trial.policy else "this one"
        yield f"The logged policy did better than {other}, so keep it if you can."


def _unvouched(findings: Findings) -> str:
    """Names all such columns that a rule reads, since no test can clear them."""
    names, tested = findings.setup.roles.unvouched, findings.trial.policy
    columns = tested.columns if isinstance(tested, Rules) else {}
    read = ", ".join(shown(name) for name in names if {name, PREFIX + name} & {*columns})
    which = f"The rules read {read}. These and all other columns" if read else "All columns"
    return (
        f"{which} are taken to be known before the choice. One recorded afterwards makes the "
        "figures wrong; leave it out with --ignore."
    )


def _cautions(findings: Findings) -> Iterator[str]:
    health, roles = findings.health, findings.setup.roles
    if findings.setup.propensities == "uniform":
        yield (
            "The log gives no propensities, and its choices show no tie to any column, so every "
            "candidate is taken to have had the same chance. If the logger read something that the "
            "log leaves out, give --propensity."
        )
    if roles.unvouched:
        yield _unvouched(findings)
    if findings.setup.propensities == "estimated":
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
    if health.blank_rewards and findings.setup.missing_reward == "drop":
        yield (
            f"{roles.unit.capitalize()}s with an empty reward ({health.blank_rewards:,}) were left "
            "out, which assumes that they went missing by chance."
        )
    if health.ruled_out_rows and findings.method != "given":
        yield (
            f"On {health.ruled_out_rows:,} of {health.scored_rows:,} rows the advised action was "
            "not allowed, for no reason that the context shows, as when stock runs out. Check "
            "that wherever the policy runs: the figures give such rows the best allowed action. "
            "If a law or a standing rule is the reason, add the columns that it reads to --context."
        )
    elif health.ruled_out_rows:
        yield (
            f"On {health.ruled_out_rows:,} of {health.scored_rows:,} rows, the policy gives an "
            f"action that column {shown(findings.setup.roles.allowed)} rules out. The log cannot "
            "show what that would earn, so the intervals allow for any reward there."
        )
    idle = [str(j) for j, rule in enumerate(conditional_rules(findings), 1) if not rule.traffic]
    if idle and roles.among_candidates:
        yield (
            f"No choice is changed by rule {listed(idle, 'or')}: check the points, and the "
            "spelling and case of the values."
        )
    elif idle:
        yield (
            f"No row is decided by rule {listed(idle, 'or')}: check the order of the rules, and "
            "the spelling and case of their values."
        )
    if findings.method == "given" and findings.personalise:
        yield "This holds if the policy was made without looking at these rows."
    if health.obstacle:
        return
    even = health.scored_rows / health.options
    if health.effective_rows < tuning.OVERLAP_NOTED * even:
        yield (
            f"Poor overlap: uneven propensities leave an effective sample size of "
            f"{health.effective_rows:,.0f}, where an even split would give {even:,.0f}."
        )
    if patchy := [named(findings, a.action) for a in findings.actions if a.support < 1]:
        yield f"Poor overlap: on some kinds of row the logger never took {listed(patchy, 'or')}."
