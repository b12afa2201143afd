"""Create a run's cgroup, move the client's process into it, and remove it. These steps run as root.

The client supplies only a process id. The cgroup is a child of that process's current one, so every limit and every
program that applied to the process still applies.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

from capture.errors import CaptureError
from capture.live import procfs
from capture.live.cgroups import find_cgroup_root, validate_cgroup
from capture.live.privileges import PeerCredentials

NAME_PREFIX = "netappmine-run-"
"""The helper's pid follows this in the name of a run's cgroup."""
KILL_TIMEOUT_SECONDS = 5
KILL_POLL_INTERVAL_SECONDS = 0.005


class RunCgroup:
    def __init__(self, pid: int, client: PeerCredentials | None) -> None:
        """Create an empty cgroup for the process `pid`. Raise `CaptureError` unless `client` may confine that process.

        A `client` of None has started the helper itself, and so is entitled to root.
        """
        self._pid = pid
        self._client = client
        try:
            self._process_fd = os.open(f"/proc/{pid}", os.O_RDONLY | os.O_DIRECTORY)
        except FileNotFoundError:
            raise CaptureError(f"there is no process {pid}") from None
        self._parent_name = procfs.read_cgroup(pid)
        self._validate_process()
        if client and f"/{NAME_PREFIX}" in self._parent_name:
            # The service's gate is outside that run, and would look up names for it.
            raise CaptureError("the service does not start a run within another run")
        if not (root := find_cgroup_root()):
            raise CaptureError("cgroup version 2 is not mounted")
        parent = Path(validate_cgroup(root + self._parent_name))
        _remove_abandoned_cgroups(parent)
        self.path = parent / f"{NAME_PREFIX}{os.getpid()}"
        self.path.mkdir(mode=0o755)
        # The client may own `parent`, and could replace the directory. The descriptor keeps referring to ours.
        self.fd = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)
        status = os.fstat(self.fd)
        self.id = status.st_ino
        if status.st_uid != os.geteuid():
            raise CaptureError(f"{self.path} was replaced by another user's cgroup")

    def move_process(self) -> None:
        """The kernel takes only a pid, so the process is validated again immediately before the write."""
        self._validate_process()
        self._write_file("cgroup.procs", str(self._pid))
        if self._has_process_exited():  # its pid may have been reused, by a process that must not stay here
            with suppress(OSError):
                for pid in (self.path / "cgroup.procs").read_text().split():
                    (self.path.parent / "cgroup.procs").write_text(pid)
            raise CaptureError(f"process {self._pid} has exited")

    def kill_processes(self) -> None:
        """Kill every process in the cgroup and below it, and wait until they have exited."""
        deadline = time.monotonic() + KILL_TIMEOUT_SECONDS
        with suppress(OSError):  # the cgroup has been removed, as systemd does when it stops a unit
            self._write_file("cgroup.kill", "1")
            while "populated 1" in (self.path / "cgroup.events").read_text() and time.monotonic() < deadline:
                time.sleep(KILL_POLL_INTERVAL_SECONDS)

    def remove(self) -> None:
        remove_cgroup_tree(self.path)

    def _validate_process(self) -> None:
        """Raise `CaptureError` unless the process is the client's own child, and is where it was at first."""
        status = procfs.read_status(self._pid)
        if self._client and (
            status.get("PPid") != [str(self._client.pid)] or set(status.get("Uid", ())) != {str(self._client.uid)}
        ):
            raise CaptureError(f"process {self._pid} is not a child of the client that runs as uid {self._client.uid}")
        if Path(f"/proc/{self._pid}/ns/net").stat().st_ino != procfs.read_network_namespace():
            raise CaptureError(f"process {self._pid} is in another network namespace than the helper")
        if not self._parent_name or procfs.read_cgroup(self._pid) != self._parent_name:
            raise CaptureError(f"the cgroup v2 path of process {self._pid} is unknown, or has changed")
        if self._has_process_exited():  # the checks above may then have read another process
            raise CaptureError(f"process {self._pid} has exited")

    def _has_process_exited(self) -> bool:
        """A descriptor of `/proc/PID` keeps referring to the same process after its pid has been freed."""
        return not os.access("status", os.F_OK, dir_fd=self._process_fd)

    def _write_file(self, name: str, text: str) -> None:
        file_fd = os.open(name, os.O_WRONLY, dir_fd=self.fd)
        try:
            os.write(file_fd, text.encode())
        finally:
            os.close(file_fd)


def remove_cgroup_tree(path: Path) -> None:
    """Remove the cgroups at and below `path` that have no process."""
    for directory, _, _ in path.walk(top_down=False):
        with suppress(OSError):
            directory.rmdir()


def _remove_abandoned_cgroups(parent: Path) -> None:
    """Remove the empty cgroups in `parent` whose helper was killed."""
    for path in parent.glob(f"{NAME_PREFIX}*"):
        helper_pid = path.name.removeprefix(NAME_PREFIX)
        if helper_pid.isdecimal() and (helper_pid == str(os.getpid()) or not Path("/proc", helper_pid).exists()):
            remove_cgroup_tree(path)
