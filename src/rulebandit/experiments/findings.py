"""What reproducing a paper gives."""

from typing import NamedTuple

from rulebandit.experiments.results import Results


class Finding(NamedTuple):
    """One figure, measured here; `published` is None where the paper prints none."""

    experiment: str
    learner: str
    task: str
    published: float | None
    measured: float | None


class Reproduction(NamedTuple):
    results: Results  # every run
    findings: list[Finding]
