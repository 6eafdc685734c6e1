"""Reads a file that may hold either kind of policy."""

from typing import Any

from rulebandit.core.saving import PathLike
from rulebandit.rules import document
from rulebandit.rules.policy import Policy
from rulebandit.rules.scorecard import Scorecard


def load_policy(path: PathLike) -> Policy | Scorecard:
    """The list of rules or the scorecard in a file."""

    def parse(saved: Any) -> Policy | Scorecard:
        return (Scorecard if document.is_scorecard(saved) else Policy).from_dict(saved)

    return document.load(path, parse)
