"""The callbacks through which the engine reports to its caller."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

type ProgressCallback = Callable[[float], object]
"""Receives the completed fraction of a task, from 0 to 1."""

type TaskProgressCallback = Callable[[str, float], object]
"""Receives the label of a task and its completed fraction."""


def ignore_progress(fraction: float) -> None:
    """The default `ProgressCallback`."""


class EngineCallbacks(NamedTuple):
    on_progress: TaskProgressCallback = lambda label, fraction: None
    on_verdicts_changed: Callable[[Path], object] = lambda path: None
    """Receives the path of the database whose verdicts have changed."""
    apply_rules: Callable[[Path], int | None] = lambda path: None
    """Enforces the rules of the database at the given path, or raises `UserError`.

    Returns the uid of the only user whose programs can be blocked, or None if there is no such restriction.
    """


NO_CALLBACKS = EngineCallbacks()
