"""Paths of the programs that benchmarks run, and the cache of their generated inputs."""

import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

NETAPPMINE_EXECUTABLE = Path(sys.executable).with_name("netappmine")
SCRIPTS_DIRECTORY = Path(__file__).parents[1] / "scripts"
CACHE_DIRECTORY = Path(tempfile.gettempdir(), "netappmine-benchmarks")
"""Holds generated inputs and scratch files. Delete it after changing a generator or the database format."""


def get_cache_path(file_name: str) -> Path:
    """Return the path of `file_name` in `CACHE_DIRECTORY`, which is created if necessary."""
    CACHE_DIRECTORY.mkdir(exist_ok=True)
    return CACHE_DIRECTORY / file_name


def ensure_input_file(file_name: str, write_file: Callable[[Path], object]) -> Path:
    """Return the path of the cached input `file_name`. If it does not exist yet, generate it with `write_file`."""
    path = get_cache_path(file_name)
    if not path.exists():
        partial_path = path.with_name(f"partial-{file_name}")
        partial_path.unlink(missing_ok=True)
        write_file(partial_path)
        partial_path.rename(path)
        os.sync()  # Otherwise the kernel's write-back would slow the first measurement.
    return path
