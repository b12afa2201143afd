"""Check and start a command from the settings file. It is an argument list, and no shell interprets it."""

import os
import shutil
import signal
import stat
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from netappmine.model.errors import UserError
from netappmine.store.paths import get_settings_path

WORKING_DIRECTORY = Path(os.sep)


def resolve_command(command: Sequence[str]) -> list[str]:
    """Return `command` with its program's absolute path. Raise `UserError` if this process must not, or cannot, run it.

    Root runs it only if no other user can replace the settings file, the program, or a file that an argument names.
    """
    program, *arguments = command
    if any("\0" in argument for argument in command):
        raise UserError("an argument contains a NUL character")
    program_path = shutil.which(os.path.expanduser(program))  # noqa: PTH111 (`Path` would drop a leading "./")
    if program_path is None:
        raise UserError(f"{program!r} is not an executable file, or is not on the PATH")
    if not Path(program_path).is_absolute():
        raise UserError(f"{program!r} is a relative path; give an absolute one")
    if sys.platform != "win32" and os.geteuid() == 0:
        argument_paths = [path for argument in arguments if (path := WORKING_DIRECTORY / argument).is_file()]
        for path in (get_settings_path(), Path(program_path), *argument_paths):
            if unsafe_path := _find_replaceable_component(path.absolute()):
                raise UserError(f"the monitor runs as root, and another user can modify {unsafe_path}")
    return [program_path, *arguments]


def start_command(command: Sequence[str]) -> subprocess.Popen[bytes]:
    """Start `command` in a process group of its own, with a pipe for its input. Its output is discarded."""
    return subprocess.Popen(
        resolve_command(command),
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=WORKING_DIRECTORY,
        start_new_session=True,
    )


def kill_command(process: subprocess.Popen[bytes]) -> None:
    """Kill a result of `start_command` if it is still running, with its descendants where there are process groups."""
    if process.poll() is None:
        with suppress(OSError):
            if sys.platform == "win32":
                process.kill()
            else:
                os.killpg(process.pid, signal.SIGKILL)


def _find_replaceable_component(path: Path) -> Path | None:
    """Return a component of `path`, or of a link's target within it, that a user other than root can modify.

    A sticky directory such as /tmp is safe, since only the owner of an entry can replace it.
    """
    for component in (*reversed(path.parents), path):
        try:
            status = component.lstat()
        except OSError:
            return component
        if status.st_uid != 0:
            return component
        is_sticky_directory = stat.S_ISDIR(status.st_mode) and status.st_mode & stat.S_ISVTX
        if stat.S_ISLNK(status.st_mode):
            if not component.exists():  # dangling, or a loop
                return component
            if unsafe_path := _find_replaceable_component(component.parent / component.readlink()):
                return unsafe_path
        elif status.st_mode & (stat.S_IWGRP | stat.S_IWOTH) and not is_sticky_directory:
            return component
    return None
