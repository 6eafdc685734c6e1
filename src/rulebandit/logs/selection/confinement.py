"""Shows the learner the rows of a log that it needs to keep its policy to what was allowed.

The learner finds the bans and enforces them, but remembers only a sample of the offers, which can
miss a rare ban or the edge of one. So its policy is checked on every row, and some of the rows that
it gets wrong join the sample. No reward is read.

What is refused after that is no ban that the context could tell, but a *stock-out*. The policy then
names the first choice, and is scored with the best allowed action in its place.
"""

from itertools import compress

import numpy as np

from rulebandit.core.arrays import Flags
from rulebandit.core.errors import InputError
from rulebandit.learners.rulebandit.agent import RuleBandit
from rulebandit.learners.rulebandit.bans import find_bans
from rulebandit.learners.rulebandit.config import POLICY_ROWS
from rulebandit.learners.rulebandit.offers import Offers
from rulebandit.logs import tuning
from rulebandit.logs.estimation.space import ActionSpace, Rules
from rulebandit.logs.reading.log import Log
from rulebandit.logs.reading.rows import Rows, joined

_STREAM = 7919  # apart from that of a log which was simulated from the same seed


def confined(
    policy: Rules, agent: RuleBandit, space: ActionSpace, max_rules: int | None
) -> tuple[Rules, Flags]:
    """From the policy of an agent that has studied the log: the one to advise, and which actions
    are banned somewhere."""
    log = space.log
    if log.always_allowed.all():
        return policy, ~log.always_allowed
    rng = np.random.default_rng([log.seed, _STREAM])
    share = POLICY_ROWS / len(log)
    shown = joined([rows.take(rng.random(len(rows)) < share) for rows in log.batches()])
    shown = shown.take(rng.permutation(len(shown)))
    count, breaches = breaches_of(policy, space)
    for again in range(tuning.CONFINING_ROUNDS if share < 1 else 0):
        new = breaches.take(~np.isin(breaches.positions, shown.positions))
        if not count or (again and not len(new)):
            break
        shown = joined([shown, new])
        shown = shown.take(rng.permutation(len(shown)))
        _offer(agent, log, shown)
        policy = agent.policy(max_rules)
        count, breaches = breaches_of(policy, space)
    if not log.always_allowed.any() and count > tuning.MAX_STOCK_OUTS * len(log):
        raise InputError(
            f"no rules on this context keep to column {log.roles.allowed!r}; add to "
            "--context the columns that decided what was allowed, or that column itself"
        )
    return policy, _banned(agent, log, shown)


def breaches_of(policy: Rules, space: ActionSpace, among: Flags | bool = True) -> tuple[int, Rows]:
    """How many rows did not allow the policy's action, and some of them from all over the log.
    Only the actions flagged in `among` count."""
    log, actions = space.log, np.array(space.segments(policy))

    def thinned(rows: Rows) -> Rows:
        return rows.take(np.argsort(rows.buckets)[: tuning.SHOWN_BREACHES])

    count, found = 0, []
    for rows in log.batches():
        given = actions[space.chooser(policy)(rows).segments]
        refused = (~log.allowed(rows) & among)[np.arange(len(rows)), given]
        count += int(refused.sum())
        found.append(thinned(rows.take(refused)))
    return count, thinned(joined(found))


def _offer(agent: RuleBandit, log: Log, rows: Rows) -> None:
    contexts = rows.contexts.select(log.features).records()
    for context, allowed in zip(contexts, log.allowed(rows), strict=True):
        agent.act(context, compress(log.actions, allowed))


def _banned(agent: RuleBandit, log: Log, rows: Rows) -> Flags:
    contexts = agent.schema.encode_table(rows.contexts.select(log.features))
    offers = Offers(contexts, log.allowed(rows), np.full(len(rows), agent.steps))
    bans = find_bans(offers, agent.state.buffer.rows, agent.schema.fields)
    return np.isin(np.arange(len(log.actions)), [ban.action for ban in bans])
