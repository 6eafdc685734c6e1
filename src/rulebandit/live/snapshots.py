"""Saved agents in a journal's folder. A file's name says how many rewards it has learned."""

import os
from pathlib import Path
from typing import cast

from rulebandit.core.errors import InputError
from rulebandit.learners.registry import load as load_learner
from rulebandit.learners.rulebandit.agent import RuleBandit

_PATTERN = f"snapshot-{'[0-9]' * 15}.npz"


def save(folder: Path, agent: RuleBandit, position: int) -> None:
    """Write a snapshot, then delete older ones and any that a crash left half written."""
    path = folder / f"snapshot-{position:015}.npz"
    agent.save(path)
    if os.name == "posix":  # the new name must be on disk before what it replaces is deleted
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    for other in {*folder.glob(_PATTERN), *folder.glob(f".*.{_PATTERN}")} - {path}:
        other.unlink()


def newest(folder: Path) -> int | None:
    """The position of the newest snapshot."""
    return max((int(path.stem[-15:]) for path in folder.glob(_PATTERN)), default=None)


def load(folder: Path) -> tuple[RuleBandit, int]:
    if (position := newest(folder)) is None:
        raise InputError(f"{folder} has lost its snapshot file; restore it, or use another folder")
    return cast(RuleBandit, load_learner(folder / f"snapshot-{position:015}.npz")), position
