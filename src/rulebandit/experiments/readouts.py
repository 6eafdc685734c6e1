"""A run, and the rules that the learner holds at its end."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rulebandit.experiments.executors import Report
from rulebandit.experiments.learners import offers
from rulebandit.experiments.sweeps import Performance
from rulebandit.rules.policy import Policy
from rulebandit.rules.scorecard import Scorecard
from rulebandit.worlds.base import World
from rulebandit.worlds.dealt import CandidateDeal, Deal, DealtWorld


@dataclass(frozen=True)
class WithPolicy(Performance):
    """Adds means over about the last tenth of the steps. To the run whose seed is `shown` it adds
    the `policy`, if the learner has one, and how that is `judged` where the world can tell."""

    shown: int = 0

    def __call__(
        self, learner: Any, world: World, seed: int, report: Report | None
    ) -> dict[str, Any]:
        found = super().__call__(learner, world, seed, report)
        late = np.diff(found["ends"], prepend=0) * (found["ends"] > 0.9 * found["steps"])
        for name, curve in [("final_reward", "rewards"), ("final_endings", "endings")]:
            found[name] = float(np.average(found[curve], weights=late))
        policy = learner.policy() if seed == self.shown and offers(learner, "policy", 0) else None
        if isinstance(policy, Policy | Scorecard):
            found["policy"] = policy.to_dict()
            if isinstance(world, DealtWorld):
                found |= judged(policy, world, world.exam(found["steps"], seed + 1))
        return found


def judged(policy: Policy | Scorecard, world: World, deal: Deal) -> dict[str, float]:
    """A policy's share of best actions, and its expected reward beside that of two others."""
    if isinstance(policy, Scorecard) and isinstance(deal, CandidateDeal):
        chosen = policy.positions(deal.contexts, deal.candidates)
    else:
        chosen = world.actions.indices(policy.apply(deal.contexts))
    cells = deal.cells(chosen)
    return {
        "policy_accuracy": deal.share_best(chosen),
        "policy_reward": float(deal.means[cells].mean()),
        "random_reward": deal.at_random,
        "best_reward": float((deal.means + deal.regrets)[cells].mean()),
    }
