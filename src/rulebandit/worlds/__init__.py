"""Tasks for learners, one file per family."""

from rulebandit.worlds.base import Outcome, Round, World
from rulebandit.worlds.boolean import Expression, Multiplexer, kaelbling
from rulebandit.worlds.dealt import Deal, DealtWorld
from rulebandit.worlds.episodic import Corridor, Gym
from rulebandit.worlds.function import Function
from rulebandit.worlds.labelled import Labelled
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
from rulebandit.worlds.shop import Shop
from rulebandit.worlds.switching import Switching

__all__ = [
    "Attractors",
    "BitCount",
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
    "Outcome",
    "Parity",
    "Puzzle",
    "Round",
    "Shop",
    "Switching",
    "World",
    "kaelbling",
]
