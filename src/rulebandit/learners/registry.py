"""Every learner by its name on the command line. Importing this lets any of them be loaded."""

from functools import partial

from rulebandit.core import archive, saving
from rulebandit.core.errors import unknown
from rulebandit.learners import storage
from rulebandit.learners.base import Factory, Learner
from rulebandit.learners.classic.bprc import BPRC
from rulebandit.learners.classic.cascade import Cascade
from rulebandit.learners.classic.crbp import CRBP
from rulebandit.learners.classic.ie import IE
from rulebandit.learners.classic.iekdnf import IEKDNF
from rulebandit.learners.classic.larc import LARC
from rulebandit.learners.classic.larckdnf import LARCKDNF
from rulebandit.learners.classic.table_lookup import TableLookup
from rulebandit.learners.classic.temporal_difference import TemporalDifference
from rulebandit.learners.classic.valiant import Valiant
from rulebandit.learners.migration import from_format_1
from rulebandit.learners.rulebandit.agent import RuleBandit

_WRAPPERS = {"cascade": Cascade, "td": TemporalDifference}
LEARNERS: dict[str, Factory] = {
    "rulebandit": RuleBandit,
    "ie": IE,
    "larc": LARC,
    "bprc": BPRC,
    "larckdnf": LARCKDNF,
    "iekdnf": IEKDNF,
    "valiant": Valiant,
    "crbp": CRBP,
    "table": TableLookup,
    **_WRAPPERS,
}


def named(name: str) -> Factory:
    """The learner of this name, in any case. `cascade:ie` and `td:larc` name what is wrapped."""
    wrapper, _, inner = name.lower().partition(":")
    if inner and wrapper in _WRAPPERS:
        return partial(_WRAPPERS[wrapper], learner=named(inner))
    if name.lower() not in LEARNERS:
        raise unknown("learner", name, LEARNERS)
    return LEARNERS[name.lower()]


def load(path: saving.PathLike) -> Learner:
    """Read a learner that `save` wrote. It continues exactly as if it had never stopped."""
    with archive.reading(path) as (version, content):
        stored = from_format_1(content["value"]) if version == 1 else content
        return storage.learner_of(stored)  # type: ignore[no-any-return]
