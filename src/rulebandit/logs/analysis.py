"""The two questions for a log: which policy should we use, and what is this one worth?"""

import inspect
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from rulebandit.core.actions import CANDIDATES
from rulebandit.core.errors import InputError, real, unknown, whole
from rulebandit.learners.base import Learner
from rulebandit.learners.rulebandit.agent import RuleBandit
from rulebandit.logs.diagnostics.choice import check_choices
from rulebandit.logs.diagnostics.design import Suspects, check_design
from rulebandit.logs.diagnostics.drift import last_change
from rulebandit.logs.estimation.cross_fitting import CrossFitter
from rulebandit.logs.estimation.estimators import ESTIMATORS, Estimator
from rulebandit.logs.estimation.folds import crossed, held_out, on_all_cores
from rulebandit.logs.estimation.periods import find_periods
from rulebandit.logs.estimation.setup import Propensities, Setup
from rulebandit.logs.estimation.space import Choices, Chooser, Rules
from rulebandit.logs.reading.log import MAX_REWARD, Log, MissingReward
from rulebandit.logs.reading.opening import opened, states_its_roles
from rulebandit.logs.reading.roles import Roles, as_names
from rulebandit.logs.reading.rows import Rows
from rulebandit.logs.result import Result
from rulebandit.logs.selection.confinement import confined
from rulebandit.logs.selection.pruning import pruned
from rulebandit.logs.spaces.candidates import CandidateSpace
from rulebandit.logs.spaces.named import NamedSpace
from rulebandit.logs.verdict.conclusion import Conclusion
from rulebandit.logs.verdict.findings import Method
from rulebandit.rules import load_policy
from rulebandit.rules.scorecard import Scorecard
from rulebandit.tables.candidates import PREFIX
from rulebandit.tables.files import match_column
from rulebandit.tables.pairs import Key, Relation
from rulebandit.tables.table import Table


def learn_from_log(
    log: Any,
    context: str | Iterable[str] | None = None,
    action: str = "action",
    reward: str = "reward",
    propensity: str | None = None,
    *,
    randomized: bool = False,
    group: str | None = None,
    decision: str | None = None,
    chosen: str | None = None,
    ignore: str | Iterable[str] | None = None,
    costs: Mapping[Any, float] | None = None,
    minimise: bool = False,
    max_rules: int | None = None,
    missing_reward: MissingReward = None,
    estimator: Estimator = "dr",
    seed: int = 0,
) -> Result:
    """Learn rules from past decisions, and test whether they beat one action for everybody. Among
    candidates, learn a scorecard, and test whether it beats choosing at random.

    log: a data frame or other table, or the path or pattern of files.
    context: the columns known before the action, by name or by pattern; "!name" leaves one out.
    propensity: the column with the probability that each row's action had. For a plain A/B test,
        say `randomized` instead. With neither, the probabilities are estimated from the context.
    group: the column that tells which rows belong together, such as a customer's id.
    decision: in a table with a row for each candidate, the column that tells which were on offer
        together. `action` is then their id, if they have one, and `context` is optional.
    chosen: there, the column that flags the row that was taken, unless only that has a reward.
    ignore: columns to leave out, by name or by pattern.
    costs: what each use of an action costs, in the reward's units.
    minimise: lower rewards are better. The result's agent then learns from negated rewards.
    missing_reward: the number that an empty reward stands for, or "drop".
    estimator: "dr" (doubly robust), "ips" or "snips".
    """
    if max_rules is not None:
        whole("max_rules", max_rules)
    typed = Roles(
        as_names(context), action, reward, propensity, group, decision, chosen, as_names(ignore)
    )
    if not typed.context and not states_its_roles(log, typed):
        raise InputError("context is required: name the columns that were known before the action")
    with opened(log, typed, candidates=False if costs else None) as found:
        checked = Log(*found, missing_reward, seed)
    fitter, suspects = _prepared(checked, _setup(checked, randomized, estimator, minimise, costs))
    if (change := last_change(fitter)) is not None:
        latest = fitter.log.where(lambda rows: rows.contexts[checked.times[0]].codes >= change)
        space = type(fitter.space)(latest, fitter.setup.costs)
        fitter = CrossFitter(space, fitter.setup, fitter.periods)
    return _learned(fitter, max_rules, suspects, change)


def evaluate(
    policy: Any,
    log: Any,
    context: str | Iterable[str] | None = None,
    *,
    action: str = "action",
    reward: str = "reward",
    propensity: str | None = None,
    randomized: bool = False,
    group: str | None = None,
    decision: str | None = None,
    chosen: str | None = None,
    ignore: str | Iterable[str] | None = None,
    costs: Mapping[Any, float] | None = None,
    minimise: bool = False,
    missing_reward: MissingReward = None,
    estimator: Estimator = "dr",
    seed: int = 0,
) -> Result:
    """Estimate what a policy would have earned on a log that played no part in choosing it.

    policy: a `Policy` or the path of one, a learner, or a function from a row's dict to an action.
        Among candidates: a `Scorecard` or its path, a learner, or a function from a context and a
        list of candidates to one of them.
    context: a policy's or learner's own columns are always included; more make intervals narrower.
        It is required for a function, and if propensities must be estimated.

    The other arguments are those of `learn_from_log`.
    """
    if isinstance(policy, str | os.PathLike):
        policy = load_policy(policy)
    kinds, candidates = _columns_read(policy), _takes_candidates(policy)
    typed = Roles(
        as_names(context), action, reward, propensity, group, decision, chosen, as_names(ignore)
    )
    if context is None and not candidates and not states_its_roles(log, typed):
        if callable(policy):
            raise InputError("context is required: name the columns that the function reads")
        if not (propensity or randomized):
            raise InputError(
                "give --propensity or --randomized, or else name in --context every column that "
                "the action depended on"
            )
    with opened(log, typed, kinds, candidates and not costs) as found:
        checked = Log(*found, missing_reward, seed)
    fitter, suspects = _prepared(checked, _setup(checked, randomized, estimator, minimise, costs))
    sample, folds, choose = fitter.log.sample, crossed(fitter.log), _chooser(policy, fitter, kinds)
    choose(sample.take(np.arange(min(len(sample), 100))))  # a policy that cannot run fails early
    models = on_all_cores(
        lambda k: fitter.fit(folds.others(sample, k), distil=lambda agent: None), folds.size
    )
    estimators = fitter.score(choose, len(fitter.space.segments(policy)), folds, models)
    conclusion = Conclusion(fitter, estimators, policy, "given", fitter.log.always_allowed)
    return Result(**vars(conclusion.findings(folds.size, 0, suspects)))


def _learned(
    fitter: CrossFitter, max_rules: int | None, suspects: Suspects, change: float | None
) -> Result:
    space, log, sample = fitter.space, fitter.log, fitter.log.sample

    def distil(agent: RuleBandit) -> Rules:
        policy: Rules = agent.policy(max_rules)
        return policy

    method: Method
    if log.share < 1:
        method, folds = "held out", held_out(log)
        final = fitter.fit(places := folds.others(sample, 0), distil)
        models, sample = [replace(final, policy=None)], sample.take(places)
        contrasts = fitter.contrasts(sample, np.zeros(len(sample), np.int64), [final])
    else:
        method, folds = "cross-fitted", crossed(log)
        *models, final = on_all_cores(
            lambda k: fitter.fit(folds.others(sample, k), distil, scores=k < folds.size),
            folds.size + 1,
        )  # no row is in the last fold, so its others are all rows
        contrasts = fitter.contrasts(sample, folds.of_bucket[sample.buckets], models)
    assert final.policy is not None
    policy, banned = confined(final.policy, final.agent, space, max_rules)
    policy = pruned(policy, space, contrasts, banned)
    choose, segments = space.chooser(policy), len(space.segments(policy))
    estimators = fitter.score(choose, segments, folds, models, first_choices=True)
    conclusion = Conclusion(fitter, estimators, policy, method, ~banned)
    findings = conclusion.findings(folds.size, len(sample), suspects, change)
    return Result(**vars(findings), agent=final.agent)


def _prepared(log: Log, setup: Setup) -> tuple[CrossFitter, Suspects]:
    """Check the design, and keep a test to the periods in which all of its actions ran."""
    if log.offers:
        space = CandidateSpace(log, setup.costs)
        suspects = check_choices(space, setup.propensities)
        if setup.propensities == "estimated" and not suspects.action_depends_on:
            setup = replace(setup, propensities="uniform")
        return CrossFitter(space, setup, None), suspects
    periods = None if setup.propensities == "logged" else find_periods(log)
    suspects = check_design(log, setup.propensities, periods)
    if periods and setup.propensities == "randomized":
        log = log.where(lambda rows: periods.complete[periods.of(rows)])
    return CrossFitter(NamedSpace(log, setup.costs), setup, periods), suspects


def _setup(
    log: Log,
    randomized: bool,
    estimator: Estimator,
    minimise: bool,
    costs: Mapping[Any, float] | None,
) -> Setup:
    if estimator not in ESTIMATORS:
        raise unknown("estimator", estimator, ESTIMATORS)
    if randomized and log.roles.propensity:
        raise InputError(
            "give either --propensity or --randomized, not both; the log's propensities are in "
            f"{log.roles.propensity!r}"
        )
    stated: Propensities = "randomized" if randomized else "estimated"
    stated = "logged" if log.roles.propensity else stated
    charges = {
        log.actions[log.action_index(action)]: real(f"the cost of {action!r}", cost)
        for action, cost in (costs or {}).items()
    }
    if any(abs(cost) > MAX_REWARD for cost in charges.values()):
        raise InputError(f"a cost lies within {MAX_REWARD:g} of zero")
    if len(charges) < len(costs or {}):
        raise InputError("two costs name the same action; give one")
    return Setup(log.roles, stated, estimator, bool(minimise), charges, log.missing_reward)


def _columns_read(policy: Any) -> Mapping[str, str]:
    if isinstance(policy, Rules):
        return policy.columns
    if isinstance(policy, Learner):
        return {f.name: f.kind for f in policy.schema.fields if not isinstance(f, Key | Relation)}
    if not callable(policy):
        raise InputError(f"expected a policy, a learner or a function, not {type(policy).__name__}")
    return {}


def _takes_candidates(policy: Any) -> bool:
    """A function does if it needs two arguments."""
    if not callable(policy):
        return isinstance(policy, Scorecard) or getattr(policy, "actions", None) is CANDIDATES
    try:
        inspect.signature(policy).bind({})
    except (TypeError, ValueError) as error:  # the second, where it has no signature
        return isinstance(error, TypeError)
    return False


def _chooser(policy: Any, fitter: CrossFitter, read: Iterable[str]) -> Chooser:
    """Lets a policy find the columns that it reads, however the log spells them."""
    log, choose = fitter.log, fitter.space.chooser(policy)
    names = [name for name in read if not (log.offers and name.startswith(PREFIX))]
    spellings = {name: match_column(name, log.roles.context) for name in names}

    def renamed(rows: Rows) -> Choices:
        own = {name: rows.contexts[spelled] for name, spelled in spellings.items()}
        return choose(replace(rows, contexts=Table(rows.contexts.columns | own, len(rows))))

    return renamed
