"""Describe a running process with psutil. Each attribute is read separately, since the system may deny any one."""

import sys
from collections.abc import Iterator
from typing import Any

import psutil

from capture.live import procfs
from capture.process import Ancestor, Process, escape_surrogates, read_file_signature, select_packaging_variables

MAX_ANCESTOR_COUNT = 12
PSUTIL_ERRORS = (psutil.Error, OSError, SystemError)
"""On macOS and Windows, psutil raises the last two for protected and exiting processes."""


def describe_process(pid: int | None) -> Process:
    """Return the process with its ancestors, or a process with no pid that says why it is unknown."""
    if not pid:
        return Process(unknown_because="the socket was closing, or is another user's")
    program = describe_program(pid)
    uids = _read_attribute(pid, "uids", None) if psutil.POSIX else None
    ancestors = tuple(_iter_ancestors(pid))
    environment = {name: escape_surrogates(value) for name, value in _read_attribute(pid, "environ", {}).items()}
    process = program.to_process().replace_ancestors(ancestors)
    process = process._replace(
        uid=uids.real if uids else None,
        environment=select_packaging_variables(environment),
        file_signature=read_file_signature(f"/proc/{pid}/exe" if sys.platform == "linux" else program.path),
    )
    has_exited = _read_attribute(pid, "status", psutil.STATUS_ZOMBIE) == psutil.STATUS_ZOMBIE
    if has_exited and not (program.path and process.args):
        return Process(unknown_because="the process ended before it could be described")
    return process


def describe_program(pid: int) -> Ancestor:
    """Return the attributes that determine which application `pid` belongs to. Unreadable ones are empty."""
    program = Ancestor(
        pid=pid,
        path=escape_surrogates(_read_attribute(pid, "exe", "")),
        name=escape_surrogates(_read_attribute(pid, "name", "")),
        cwd=escape_surrogates(_read_attribute(pid, "cwd", "")),
        args=tuple(map(escape_surrogates, _read_attribute(pid, "cmdline", ()))),
    )
    if sys.platform != "linux":
        return program
    mount = procfs.find_mount(pid, program.path)
    return program._replace(origin=mount.origin, fuse_source=mount.fuse_source, cgroup=procfs.read_cgroup(pid))


def _iter_ancestors(pid: int) -> Iterator[Ancestor]:
    """Yield the parent first. Windows keeps reporting an exited parent's pid, which a newer process may have."""
    for _ in range(MAX_ANCESTOR_COUNT):
        parent_pid = _read_attribute(pid, "ppid", None)
        if not parent_pid:
            return
        if _read_attribute(parent_pid, "create_time", float("inf")) > _read_attribute(pid, "create_time", 0):
            return
        yield describe_program(parent_pid)
        pid = parent_pid


def _read_attribute(pid: int, method_name: str, default: Any) -> Any:
    """Call a method of `psutil.Process`. Return `default` if the process has exited or access is denied."""
    try:
        return getattr(psutil.Process(pid), method_name)()
    except PSUTIL_ERRORS:
        return default
