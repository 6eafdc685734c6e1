"""Keeps learners sound in a forked child process."""

import os
import threading
import weakref
from typing import Any

from rulebandit.core.rng import new_rng

_LIVING: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def renew_after_fork(learner: Any) -> None:
    _LIVING[id(learner)] = learner


def _after_fork() -> None:
    """A child has none of the threads that may hold a lock, and must not repeat its parent's draws
    unless a seed asked for them."""
    for learner in list(_LIVING.values()):
        learner.lock = threading.RLock()
        if learner._given_seed is None:
            learner.rng[:] = new_rng(None)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
