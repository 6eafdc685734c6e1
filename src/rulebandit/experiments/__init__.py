"""Simulate, compare and tune learners, and reproduce the papers."""

from rulebandit.experiments.executors import cluster
from rulebandit.experiments.results import Results
from rulebandit.experiments.scaling import TimeToSolution, crossover, fit_growth
from rulebandit.experiments.sweeps import Case, Performance, compare, sweep
from rulebandit.experiments.tuning import search

__all__ = [
    "Case",
    "Performance",
    "Results",
    "TimeToSolution",
    "cluster",
    "compare",
    "crossover",
    "fit_growth",
    "search",
    "sweep",
]
