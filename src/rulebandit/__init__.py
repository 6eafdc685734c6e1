"""Learn which action to take in which situation from reward alone, and show it as short rules."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rulebandit import experiments as experiments
    from rulebandit import worlds as worlds
    from rulebandit.core.actions import Bits as Bits
    from rulebandit.core.errors import InputError as InputError
    from rulebandit.experiments.simulation import simulate as simulate
    from rulebandit.learners.base import Learner as Learner
    from rulebandit.learners.rulebandit.agent import RuleBandit as RuleBandit
    from rulebandit.rules.policy import Policy as Policy

__version__ = "0.1.0"

# Each name loads on first use, so that importing the package and `--help` stay quick.
_HOMES = {
    "Bits": "core.actions",
    "InputError": "core.errors",
    "Learner": "learners.base",
    "RuleBandit": "learners.rulebandit.agent",
    "Policy": "rules.policy",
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
