"""The process that owns a socket, and conversions for the values of its fields.

Recordings and the capture helper's messages encode `Process` and `Ancestor` as arrays. Fields can therefore be
renamed, but new ones must be appended and have a default.
"""

import os
from collections.abc import Mapping
from typing import NamedTuple

DELETED_SUFFIX = " (deleted)"
"""Linux appends this to the path of an executable that is no longer on disk."""
PACKAGING_VARIABLES = ("APPIMAGE",)
"""The environment variables that `Process.environment` keeps."""


class Ancestor(NamedTuple):
    """A parent, grandparent or earlier ancestor of a process. Fields have the same meaning as in `Process`."""

    pid: int
    path: str = ""
    name: str = ""
    args: tuple[str, ...] = ()
    cwd: str = ""
    origin: str = ""
    fuse_source: str = ""
    cgroup: str = ""
    script_path: str = ""
    """For a shell: the file that is open on the descriptor from which shells read their script."""

    def to_process(self) -> Process:
        return Process(
            pid=self.pid,
            path=self.path,
            name=self.name,
            args=self.args,
            cwd=self.cwd,
            origin=self.origin,
            fuse_source=self.fuse_source,
            cgroup=self.cgroup,
        )


class Process(NamedTuple):
    """The owner of a socket. Packet sources provide different fields, so any field may be empty."""

    pid: int | None = None
    path: str = ""
    name: str = ""
    args: tuple[str, ...] = ()
    cwd: str = ""
    uid: int | None = None
    parent_pid: int | None = None
    parent_path: str = ""
    environment: tuple[tuple[str, str], ...] = ()
    """Only the `PACKAGING_VARIABLES`. A process controls its own environment, so the values need verification."""
    file_signature: str = ""
    """Distinguishes the files that have existed at `path`: see `format_file_signature`."""
    is_tunnel: bool = False
    """The connection carries a VPN, whose inner traffic is captured too."""
    unknown_because: str = ""
    """The reason why the program could not be identified."""
    origin: str = ""
    """The executable's path relative to the root of its own file system, regardless of the mount point."""
    fuse_source: str = ""
    """The mount source, if the executable is on a FUSE file system."""
    cgroup: str = ""
    container: str = ""
    """The container's name, if the capture file provides one."""
    ancestors: tuple[Ancestor, ...] = ()
    """Ordered from the parent upwards."""
    is_stdin_socket: bool = False
    """Standard input is an IP socket. Only the eBPF probe sets this."""

    def replace_ancestors(self, ancestors: tuple[Ancestor, ...]) -> Process:
        """Return a copy with `ancestors` and the matching parent fields. Empty `ancestors` change nothing."""
        if not ancestors:
            return self
        return self._replace(ancestors=ancestors, parent_pid=ancestors[0].pid, parent_path=ancestors[0].path)

    @property
    def is_attribution_final(self) -> bool:
        """Whether the program is known, or a search for it has failed. Otherwise it is inferred from the traffic."""
        return bool(self.path or self.name or self.unknown_because or self.is_tunnel)


def decode_text(raw: bytes) -> str:
    """Decode untrusted UTF-8. Invalid bytes become backslash escapes, so the result can be stored and printed."""
    return raw.decode("utf-8", "backslashreplace")


def decode_c_string(raw: bytes) -> str:
    """Apply `decode_text` to the bytes before the first NUL."""
    return decode_text(raw.partition(b"\0")[0])


def escape_surrogates(name: str) -> str:
    """Replace the surrogates that stand for undecodable bytes in a string from the OS with backslash escapes."""
    return decode_text(os.fsencode(name))


def select_packaging_variables(environment: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    """Return the (name, value) pairs of `environment` that belong in `Process.environment`."""
    return tuple((name, environment[name]) for name in PACKAGING_VARIABLES if name in environment)


def format_file_signature(inode: int, size: int, ctime_seconds: int) -> str:
    """Return a string that changes when a file is replaced or modified. The database stores it."""
    return f"{inode}:{size}:{ctime_seconds}"


def read_file_signature(file: str | int) -> str:
    """Return the signature of `file`, a path or a descriptor. Return an empty string if `stat` fails."""
    try:
        status = os.stat(file)  # noqa: PTH116  (`Path.stat` takes no descriptor)
    except OSError, ValueError:
        return ""
    return format_file_signature(status.st_ino, status.st_size, status.st_ctime_ns // 10**9)
