"""Every learner by its name on the command line. Importing this lets any of them be loaded."""

from collections.abc import Callable
from typing import Any

from rulebandit.core import saving
from rulebandit.core.errors import InputError, unknown
from rulebandit.learners.base import Learner
from rulebandit.learners.bprc import BPRC
from rulebandit.learners.crbp import CRBP
from rulebandit.learners.ie import IE
from rulebandit.learners.iekdnf import IEKDNF
from rulebandit.learners.larc import LARC
from rulebandit.learners.larckdnf import LARCKDNF
from rulebandit.learners.rulebandit.agent import RuleBandit
from rulebandit.learners.table_lookup import TableLookup

Factory = Callable[[Any, int | None], Learner]  # from actions and a seed

LEARNERS: dict[str, Factory] = {
    "rulebandit": RuleBandit,
    "ie": IE,
    "larc": LARC,
    "bprc": BPRC,
    "larckdnf": LARCKDNF,
    "iekdnf": IEKDNF,
    "crbp": CRBP,
    "table": TableLookup,
}


def named(name: str) -> Factory:
    """The learner of this name, in any case."""
    if name.lower() not in LEARNERS:
        raise unknown("learner", name, LEARNERS)
    return LEARNERS[name.lower()]


def load(path: saving.PathLike) -> Learner:
    """Read a learner that `save` wrote. It continues exactly as if it had never stopped."""
    learner = saving.read(path)
    if not isinstance(learner, Learner):
        raise InputError(f"{path} is not a saved learner")
    return learner
