"""Saved agents in a journal's folder. A file's name says how many rewards it has learned."""

import os
import tempfile
from pathlib import Path

from rulebandit.core.errors import InputError
from rulebandit.learners import registry
from rulebandit.learners.rulebandit.agent import RuleBandit

_PATTERN = f"snapshot-{'[0-9]' * 15}.npz"
_SET_ASIDE = ".unusable"


def save(folder: Path, agent: RuleBandit, position: int) -> None:
    """Write a snapshot, then delete older ones and any that a crash left half written."""
    path = _path(folder, position)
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
        raise InputError(f"{folder} has lost its snapshot")
    return _read(_path(folder, position)), position


def as_bytes(agent: RuleBandit) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        agent.save(path := Path(scratch, "agent.npz"))
        return path.read_bytes()


def from_bytes(saved: bytes) -> RuleBandit:
    with tempfile.TemporaryDirectory() as scratch:
        (path := Path(scratch, "agent.npz")).write_bytes(saved)
        return _read(path)


def set_aside(folder: Path) -> None:
    """Keep snapshots that cannot be used, in case they can be mended."""
    for path in folder.glob(_PATTERN):
        path.replace(path.with_suffix(_SET_ASIDE))


def delete_set_aside(folder: Path) -> None:
    for path in folder.glob(f"snapshot-*{_SET_ASIDE}"):
        path.unlink()


def _read(path: Path) -> RuleBandit:
    if not isinstance(agent := registry.load(path), RuleBandit):
        raise InputError(f"{path} holds no RuleBandit")
    return agent


def _path(folder: Path, position: int) -> Path:
    return folder / f"snapshot-{position:015}.npz"
