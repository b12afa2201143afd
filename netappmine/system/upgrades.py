"""Detect that NetAppMine was upgraded while a long-lived process runs, and restart that process."""

import os
import sys
from pathlib import Path
from typing import NoReturn

import netappmine
from netappmine.system.commands import build_command


class UpgradeDetector:
    """Polls the package's `__init__.py`. One file is enough, because an installer rewrites all of them."""

    def __init__(self) -> None:
        self._initial_signature = _read_file_signature()
        self._latest_signature = self._initial_signature

    def is_upgraded(self) -> bool:
        """Return True once two consecutive calls see the same new file, which gives the installer time to finish."""
        previous_signature = self._latest_signature
        self._latest_signature = _read_file_signature()
        is_stable = self._latest_signature == previous_signature
        return is_stable and self._latest_signature not in (None, self._initial_signature)


def restart_process(*arguments: str) -> NoReturn:
    """Replace this process with `netappmine ARGUMENTS`. The pid stays the same, so the parent still tracks it."""
    sys.stdout.flush()
    os.execv(sys.executable, build_command(*arguments))


def _read_file_signature() -> tuple[int, int] | None:
    """Return the file's inode and mtime. The ctime is omitted, because a new hard link changes it.

    Return None if the file is missing, and on Windows, where `exec` cannot keep the pid.
    """
    if sys.platform == "win32":
        return None
    try:
        stat_result = Path(netappmine.__file__).stat()
    except OSError:
        return None
    return stat_result.st_ino, stat_result.st_mtime_ns
