"""Learn which action to take in which situation from reward alone, and show it as short rules."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rulebandit import experiments as experiments
    from rulebandit import worlds as worlds
    from rulebandit.core.actions import Bits as Bits
    from rulebandit.core.actions import Decision as Decision
    from rulebandit.core.errors import InputError as InputError
    from rulebandit.experiments.conformance import check_learner as check_learner
    from rulebandit.experiments.simulation import simulate as simulate
    from rulebandit.learners.base import Learner as Learner
    from rulebandit.learners.classic.bprc import BPRC as BPRC
    from rulebandit.learners.classic.cascade import Cascade as Cascade
    from rulebandit.learners.classic.crbp import CRBP as CRBP
    from rulebandit.learners.classic.ie import IE as IE
    from rulebandit.learners.classic.iekdnf import IEKDNF as IEKDNF
    from rulebandit.learners.classic.larc import LARC as LARC
    from rulebandit.learners.classic.larckdnf import LARCKDNF as LARCKDNF
    from rulebandit.learners.classic.table_lookup import TableLookup as TableLookup
    from rulebandit.learners.classic.temporal_difference import (
        TemporalDifference as TemporalDifference,
    )
    from rulebandit.learners.classic.valiant import Valiant as Valiant
    from rulebandit.learners.registry import load as load
    from rulebandit.learners.rulebandit.agent import RuleBandit as RuleBandit
    from rulebandit.live.journal import Journal as Journal
    from rulebandit.logs.analysis import evaluate as evaluate
    from rulebandit.logs.analysis import learn_from_log as learn_from_log
    from rulebandit.report.log_report import write_report as write_report
    from rulebandit.rules.policy import Policy as Policy
    from rulebandit.rules.scorecard import Scorecard as Scorecard

__version__ = "0.1.0"

# Each name loads on first use, so that importing the package and `--help` stay quick.
_HOMES = {
    "Bits": "core.actions",
    "Decision": "core.actions",
    "InputError": "core.errors",
    "Journal": "live.journal",
    "Learner": "learners.base",
    "BPRC": "learners.classic.bprc",
    "CRBP": "learners.classic.crbp",
    "IE": "learners.classic.ie",
    "IEKDNF": "learners.classic.iekdnf",
    "LARC": "learners.classic.larc",
    "LARCKDNF": "learners.classic.larckdnf",
    "TableLookup": "learners.classic.table_lookup",
    "Cascade": "learners.classic.cascade",
    "TemporalDifference": "learners.classic.temporal_difference",
    "Valiant": "learners.classic.valiant",
    "check_learner": "experiments.conformance",
    "load": "learners.registry",
    "RuleBandit": "learners.rulebandit.agent",
    "learn_from_log": "logs.analysis",
    "evaluate": "logs.analysis",
    "write_report": "report.log_report",
    "Policy": "rules.policy",
    "Scorecard": "rules.scorecard",
    "simulate": "experiments.simulation",
}
_PARTS = ["experiments", "worlds"]
__all__ = list(_HOMES) + _PARTS


def __getattr__(name: str) -> Any:
    if name in _PARTS:
        return import_module(f"rulebandit.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'rulebandit' has no attribute {name!r}")
    return getattr(import_module(f"rulebandit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
