"""Tasks for learners, one file per family."""

from rulebandit.core.actions import CANDIDATES
from rulebandit.worlds.base import CandidateRound, Outcome, Round, World
from rulebandit.worlds.boolean import Expression, Multiplexer, kaelbling
from rulebandit.worlds.dealt import CandidateDeal, Deal, DealtWorld
from rulebandit.worlds.episodic import Corridor, Gym
from rulebandit.worlds.function import Function
from rulebandit.worlds.labelled import Labelled
from rulebandit.worlds.news import News
from rulebandit.worlds.puzzles import (
    Attractors,
    BitCount,
    Copy,
    ExcludedMiddle,
    Folds,
    InverseArithmetic,
    Majority,
    Parity,
    Puzzle,
)
from rulebandit.worlds.rated import Rated
from rulebandit.worlds.shop import Shop
from rulebandit.worlds.switching import Switching

__all__ = [
    "CANDIDATES",
    "Attractors",
    "BitCount",
    "CandidateDeal",
    "CandidateRound",
    "Copy",
    "Corridor",
    "Deal",
    "DealtWorld",
    "ExcludedMiddle",
    "Expression",
    "Folds",
    "Function",
    "Gym",
    "InverseArithmetic",
    "Labelled",
    "Majority",
    "Multiplexer",
    "News",
    "Outcome",
    "Parity",
    "Puzzle",
    "Rated",
    "Round",
    "Shop",
    "Switching",
    "World",
    "kaelbling",
]
