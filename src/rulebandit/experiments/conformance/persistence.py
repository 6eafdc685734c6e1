"""Checks that a learner is the same when copied, saved, or run in another process."""

import atexit
import copy
import functools
import json
import os
import pickle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from rulebandit.core.actions import Decision
from rulebandit.core.errors import InputError
from rulebandit.core.saving import FORMAT, storable
from rulebandit.experiments.conformance.subject import Subject, contexts, refusal, require_same
from rulebandit.learners.registry import load

_UNCOMPILED_STEPS = 40
_UNCOMPILED_ROUNDING = 1e-3  # compiled sums are reordered, and may be of single precision


def copies_continue_alike(subject: Subject) -> None:
    learner = subject.trained()
    pickled, copied = pickle.loads(pickle.dumps(learner)), copy.deepcopy(learner)
    future = subject.future(learner)
    require_same(future, subject.future(pickled), "a pickled copy")
    require_same(future, subject.future(copied), "a deep copy")


def saves_no_pickle_and_loads_no_bad_file(subject: Subject) -> None:
    with TemporaryDirectory() as folder:
        path = Path(folder, "agent.npz")
        with refusal("a wrong path", OSError):
            load(path)
        subject.trained().save(path)
        with np.load(path, allow_pickle=False) as file:
            arrays = dict(file)
        whole = path.read_bytes()
        for size in (0, len(whole) // 2, len(whole) - 30):
            path.write_bytes(whole[:size])
            with refusal("a file cut short", InputError, "damaged"):
                load(path)
        document = json.loads(arrays["document"].tobytes()) | {"rulebandit": FORMAT + 1}
        arrays["document"] = np.frombuffer(json.dumps(document).encode(), np.uint8)
        np.savez(path, **arrays)
        with refusal("a newer format", InputError, "upgrade"):
            load(path)


def resumes_in_a_new_process(subject: Subject) -> None:
    learner = subject.trained()
    with TemporaryDirectory() as folder:
        learner.save(path := Path(folder, "agent.npz"))
        resumed = _other_hashes().submit(_resume, subject, path).result()
    require_same(subject.future(learner, 1000), resumed, "loaded in a new process, it")


def ignores_the_hash_seed(subject: Subject) -> None:
    there = _other_hashes().submit(_start, subject, 150).result()
    require_same(_start(subject, 150), there, "another PYTHONHASHSEED")


def uncompiled_equals_compiled(subject: Subject) -> None:
    there = _process(NUMBA_DISABLE_JIT="1").submit(_start, subject, _UNCOMPILED_STEPS).result()
    here = _start(subject, _UNCOMPILED_STEPS)
    require_same(here, there, "NUMBA_DISABLE_JIT=1", _UNCOMPILED_ROUNDING)


def _other_hashes() -> Any:
    return _process(PYTHONHASHSEED="2" if os.environ.get("PYTHONHASHSEED") == "1" else "1")


@functools.cache
def _process(**environment: str) -> Any:
    """One worker serves all the learners checked, and leaves when it has been idle a while."""
    from loky import ProcessPoolExecutor

    atexit.register(_process.cache_clear)  # loky cannot tidy up once modules are being unloaded
    return ProcessPoolExecutor(max_workers=1, timeout=60, env=environment)


def _start(subject: Subject, steps: int) -> list[Decision]:
    return subject.play(subject.new(), contexts(0, steps))


def _resume(subject: Subject, path: Path) -> list[Decision]:
    _register(subject.new().state)
    return subject.future(load(path), 1000)


def _register(state: object) -> None:
    """Classes from a script or a notebook arrive as copies, without their `@storable` being run."""
    if isinstance(state, tuple):
        if hasattr(state, "_fields") and not type(state).__module__.startswith("rulebandit."):
            storable(type(state))
        for field in state:
            _register(field)


CHECKS = [
    copies_continue_alike,
    saves_no_pickle_and_loads_no_bad_file,
    resumes_in_a_new_process,
    ignores_the_hash_seed,
    uncompiled_equals_compiled,
]
