"""What every learner must do, as checks that anyone can run on their own."""

from collections.abc import Iterable
from typing import Any

from rulebandit.core.actions import CANDIDATES
from rulebandit.core.errors import InputError
from rulebandit.experiments.conformance import behaviour, persistence
from rulebandit.experiments.conformance.subject import Subject
from rulebandit.learners.base import Factory, Learner

CHECKS = [*behaviour.CHECKS, *persistence.CHECKS]
CANDIDATE_CHECKS = [*CHECKS, *behaviour.CANDIDATE_CHECKS]


def check_learner(
    learner: Factory, actions: Iterable[Any] | None = ("hold", "offer", "call")
) -> None:
    """Run every check on a learner's class, or on a function from actions and a seed to a learner.

    With `actions` of None it is checked on candidates. Raises one `AssertionError` that names each
    check that failed.
    """
    subject, failures = Subject(learner, actions), {}
    if not isinstance(example := subject.new(), Learner):
        raise InputError(f"the checks are for subclasses of Learner, not {type(example).__name__}")
    checks = CANDIDATE_CHECKS if subject.actions is CANDIDATES else CHECKS
    for check in checks:
        try:
            check(subject)
        except Exception as error:
            failures[check.__name__] = error
    if failures:
        lines = (f"{name}: {type(e).__name__}: {e}" for name, e in failures.items())
        summary = f"{len(failures)} of {len(checks)} checks failed"
        raise AssertionError("\n".join([summary, *lines])) from next(iter(failures.values()))
