"""The two *views* in which an expert's raw scores f give an action's logit.

    INDEPENDENT    logit_a = f_a
    SOFTMAX        logit_a = f_a - log sum over b != a of exp(f_b)

The second is the logit of softmax(f)_a. It suits worlds in which exactly one action is right,
where a reward for one action says something of them all. Our own shortcut: rivals that are far
behind are left out of the sums.
"""

import math

from rulebandit.core.arrays import Floats
from rulebandit.core.jit import routine
from rulebandit.learners.rulebandit import config

INDEPENDENT, SOFTMAX, VIEWS = range(3)


@routine
def softmax_logits(scores: Floats, logits: Floats) -> None:
    """Every action's logit in the SOFTMAX view."""
    leader = 0
    for a in range(scores.size):
        if scores[a] > scores[leader]:
            leader = a
    top, rest = scores[leader], 1e-13
    for a in range(scores.size):
        if a != leader and scores[a] - top > -30.0:
            rest += math.exp(scores[a] - top)
    log_total = math.log(1.0 + rest)
    for a in range(scores.size):
        lag = scores[a] - top
        if a == leader:
            logits[a] = -math.log(rest)
        elif lag > -5.0:
            logits[a] = lag - math.log(1.0 + rest - math.exp(lag))
        else:  # it is under 1% of the total
            logits[a] = lag - log_total


@routine
def logit_and_gradient(scores: Floats, action: int, view: int, gradient: Floats) -> float:
    """Return one action's logit, and put its derivative by each raw score in `gradient`."""
    top, total = -1e30, 0.0
    for a in range(scores.size):
        if a != action:
            top = max(top, scores[a])
    for a in range(scores.size):
        rival = view == SOFTMAX and a != action and scores[a] > top - config.SOFTMAX_REACH
        gradient[a] = math.exp(scores[a] - top) if rival else 0.0
        total += gradient[a]
    for a in range(scores.size):
        gradient[a] /= -max(total, 1.0)
    gradient[action] = 1.0
    return float(scores[action] - (top + math.log(total) if total > 0.0 else 0.0))
