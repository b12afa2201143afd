"""Read the process details from Linux's /proc that psutil does not provide, or provides too slowly."""

import posixpath
import re
from pathlib import Path
from typing import NamedTuple

from capture.process import decode_text

MAX_COMMAND_LINE_SIZE = 2048
_CGROUP_V2_PREFIX = "0::"
_OCTAL_ESCAPE = re.compile(r"\\([0-7]{3})")


class ExecutableMount(NamedTuple):
    origin: str = ""
    """The executable's path within its own file system, which bind mounts do not change."""
    fuse_source: str = ""
    """The source of the mount if it is a FUSE file system, such as an AppImage."""


def read_network_namespace() -> int:
    """Return the inode number that identifies this process's network namespace."""
    return Path("/proc/self/ns/net").stat().st_ino


def read_arguments(pid: int, expected_name: str) -> tuple[str, ...]:
    """Return the arguments in the first `MAX_COMMAND_LINE_SIZE` bytes of the command line of `pid`.

    Return () if the process has exited, or has since executed a program that is not named `expected_name`.
    """
    try:
        # This races with the exit of the process, and building a `Path` would delay the read.
        with open(f"/proc/{pid}/cmdline", "rb", buffering=0) as file:  # noqa: PTH123
            command_line = file.read(MAX_COMMAND_LINE_SIZE).rstrip(b"\0")
    except OSError:
        return ()
    if not command_line or _read_lines(pid, "comm") not in ([expected_name], []):
        return ()
    return tuple(map(decode_text, command_line.split(b"\0")))


def read_cgroup(pid: int) -> str:
    """Return the cgroup v2 path of `pid`, or "" if it is unreadable."""
    for line in _read_lines(pid, "cgroup"):
        if line.startswith(_CGROUP_V2_PREFIX):
            return line.removeprefix(_CGROUP_V2_PREFIX)
    return ""


def read_status(pid: int) -> dict[str, list[str]]:
    """Return the words of each field in proc_pid_status(5). The result is empty if the process does not exist."""
    fields = (line.partition(":") for line in _read_lines(pid, "status"))
    return {name: value.split() for name, _, value in fields}


def find_mount(pid: int, executable: str) -> ExecutableMount:
    """Resolve `executable` by the longest matching mount point, or the latest of equal ones.

    See proc_pid_mountinfo(5).
    """
    best_mount = ExecutableMount()
    best_length = -1
    for line in _read_lines(pid, "mountinfo"):
        fields = [_OCTAL_ESCAPE.sub(lambda match: chr(int(match[1], 8)), field) for field in line.split(" ")]
        root = fields[3]
        mount_point = fields[4].rstrip("/")
        if f"{executable}/".startswith(f"{mount_point}/") and len(mount_point) >= best_length:
            filesystem_type, source = fields[-3:-1]
            is_fuse = filesystem_type.partition(".")[0] == "fuse"
            origin = posixpath.normpath(f"{root}/{executable.removeprefix(mount_point)}".lstrip("/"))
            best_mount = ExecutableMount(f"/{origin}", source if is_fuse else "")
            best_length = len(mount_point)
    return best_mount


def _read_lines(pid: int, file_name: str) -> list[str]:
    try:
        return decode_text(Path(f"/proc/{pid}/{file_name}").read_bytes()).split("\n")[:-1]
    except OSError:
        return []
