"""Keeps a policy to the actions that were allowed, on every row of the log.

The learner's rules keep to where each action was on offer, as far as its sample of rows and its
thresholds show. This is the check on all rows, and the repair: a rule that gives some row an action
that it was not allowed is narrowed to the range of the rows that were, or else dropped. No reward
is read, so a fold's policy may be confined on all rows and still be scored out of fold.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats
from rulebandit.core.errors import InputError
from rulebandit.learners.rulebandit.agent import RuleBandit
from rulebandit.logs import tuning
from rulebandit.logs.reading.log import Log
from rulebandit.logs.reading.rows import Rows
from rulebandit.rules.conditions import Condition
from rulebandit.rules.policy import Policy
from rulebandit.rules.rule import Rule
from rulebandit.tables.table import Column, decode


class Breach(NamedTuple):
    """One of a policy's branches, and rows that it decides and that did not allow its action."""

    branch: int
    rows: Rows


def first_breach(policy: Policy, log: Log) -> Breach | None:
    actions = np.array([log.action_index(rule.action) for rule in policy.branches])
    for rows in [] if log.always_allowed[actions].all() else log.batches():
        fired = policy.fired(rows.contexts)
        if (barred := log.ruled_out[rows.allowed, actions[fired]]).any():
            branch = int(fired[barred].min())
            return Breach(branch, rows.take(barred & (fired == branch)))
    return None


def confined(
    policy: Policy, log: Log, agent: RuleBandit, costs: Floats, max_rules: int | None
) -> Policy:
    """Where the default is at fault, `agent` picks another for the rows that it must give up."""
    untried = np.ones(len(log.actions), np.bool_)
    while breach := first_breach(policy, log):
        at, branches = breach.branch, policy.branches
        later = branches[at + 1 :]
        if not later:
            untried[log.action_index(policy.default)] = False
            if not untried.any():
                raise InputError(
                    f"no rules on this context keep to column {log.roles.allowed!r}; add to "
                    "--context the columns that decided what was allowed, or that column itself"
                )
            allowed = (~log.ruled_out[breach.rows.allowed]).sum(axis=0)
            values = agent.expected(breach.rows.contexts.select(log.features)).mean(axis=0) - costs
            later = [Rule((), log.actions[int(np.lexsort((values, allowed, untried))[-1])])]
        narrowed = [] if at == max_rules else _narrowed(policy, breach, log)
        policy = Policy.of([*branches[:at], *narrowed, *later])
    return policy


def _narrowed(policy: Policy, breach: Breach, log: Log) -> list[Rule]:
    """The rule with the condition that shuts out most of the breach, and none of the sampled rows
    that it rightly decides. Nothing, if no condition helps."""
    rule, sample = policy.branches[breach.branch], log.sample
    allowed = ~log.ruled_out[sample.allowed, log.action_index(rule.action)]
    kept = sample.take(allowed & (policy.fired(sample.contexts) == breach.branch))
    barred = breach.rows.contexts
    left = {
        condition: np.count_nonzero(condition.holds(barred[name]))
        for name in log.features
        for condition in _bounds(name, kept.contexts[name], barred[name])
    }
    if min(left.values(), default=len(barred)) == len(barred):
        return []
    new = min(left, key=left.__getitem__)
    cells = sample.contexts[new.column]
    needed = [
        old
        for old in rule.conditions
        if old.column != new.column or (new.holds(cells) & ~old.holds(cells)).any()
    ]
    return [replace(rule, conditions=(*needed, new))]


def _bounds(name: str, kept: Column, barred: Column) -> Iterator[Condition]:
    """Tight conditions on one column that hold for all the kept cells."""
    blank = np.isnan(kept.codes)
    codes, missing = kept.codes[~blank], bool(blank.any())
    if not len(codes):
        return

    def value(code: float) -> object:
        return decode(kept.kind, float(code), kept.levels)

    yield Condition(name, kept.kind, (), missing)
    if kept.kind in ("number", "date"):
        yield Condition(name, kept.kind, ((">=", value(codes.min())),), missing)
        yield Condition(name, kept.kind, (("<=", value(codes.max())),), missing)
        return
    others = np.setdiff1d(barred.codes[~np.isnan(barred.codes)], codes)
    if 0 < len(others) <= tuning.MAX_BARRED_VALUES:
        yield Condition(name, kept.kind, (("not in", tuple(map(value, others))),), missing)
