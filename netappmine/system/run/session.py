"""Run one command under a helper, from the fork to the removal of its cgroup."""

import os
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from capture.live.client import HelperClient, get_helper_target, select_route
from capture.live.messages import HelperFailure, RunRequest
from capture.live.run.messages import FromRunHelper, RunEnded, RunStarted, RunTraffic
from netappmine.concepts.clock import get_current_timestamp
from netappmine.enrichment.resolver_files import read_run_policy
from netappmine.system.run.command_process import AWAITED_SIGNALS, CommandProcess, RunError
from netappmine.system.run.traffic import TrafficCollector

TERMINATION_TIMEOUT_SECONDS = 1
"""How long the processes that outlive the command have between SIGTERM and SIGKILL."""
POLL_INTERVAL_SECONDS = 0.01
START_TIMEOUT_SECONDS = 120
"""Includes the time that the user takes to enter a password for pkexec."""
EXIT_TIMEOUT_SECONDS = 60


class RunOutcome(NamedTuple):
    start: int
    end: int
    return_code: int
    """The command's exit status, or the negated number of the signal that ended it."""
    traffic: TrafficCollector
    terminated_count: int
    """The number of processes that outlived the command."""
    has_helper_failed: bool
    lost_event_count: int


class RunSession:
    def __init__(self, command: Sequence[str], allowed: tuple[str, ...] | None, is_audit: bool) -> None:
        self._command = command
        self._allowed = allowed
        self._is_confined = allowed is not None and not is_audit
        self._traffic = TrafficCollector()
        self._first_response: RunStarted | HelperFailure | None = None
        self._last_response: RunEnded | None = None
        self._has_responded = threading.Event()
        self._has_reported = threading.Event()
        self._has_exited = threading.Event()

    def execute_command(self, route: str | None, background_task: Callable[[], object]) -> RunOutcome:
        """Run the command to its end, and `background_task` on a thread. Raise `RunError` if it cannot start."""
        route = route or _select_run_route()
        has_prompted = route == "sudo" and _authenticate_sudo()
        process = CommandProcess(self._command, self._is_confined)
        try:
            # Threads inherit the mask, so no signal bypasses `CommandProcess.wait`.
            original_mask = signal.pthread_sigmask(signal.SIG_BLOCK, AWAITED_SIGNALS)
            client = self._start_helper(process.pid, route)
            threading.Thread(target=background_task, daemon=True).start()
            signal.pthread_sigmask(signal.SIG_SETMASK, original_mask)
            client.send(read_run_policy(self._allowed))
            cgroup = self._wait_until_started(route)
        finally:
            if has_prompted:  # the command must not inherit a credential that it would not have had
                subprocess.run(["sudo", "--reset-timestamp"])
        signal.pthread_sigmask(signal.SIG_BLOCK, AWAITED_SIGNALS)
        start = get_current_timestamp()
        try:
            process.start(cgroup)
            return_code = process.wait()
            terminated_count = _terminate_processes(cgroup)
        finally:
            client.close_input()
            self._has_reported.wait(EXIT_TIMEOUT_SECONDS)
            if self._last_response is None:
                _remove_abandoned_cgroup(cgroup)
            while signal.sigtimedwait(AWAITED_SIGNALS, 0):  # these were meant for the command
                pass
            signal.pthread_sigmask(signal.SIG_SETMASK, original_mask)
        return RunOutcome(
            start=start,
            end=get_current_timestamp(),
            return_code=return_code,
            traffic=self._traffic,
            terminated_count=terminated_count,
            has_helper_failed=self._last_response is None,
            lost_event_count=self._last_response.lost_event_count if self._last_response else 0,
        )

    def close(self) -> None:
        """Wait until the helper has removed the run from the kernel, which overlaps with storing the run."""
        if self._has_reported.is_set():
            self._has_exited.wait(EXIT_TIMEOUT_SECONDS)

    def _start_helper(self, pid: int, route: str) -> HelperClient:
        """In a process group of its own, the helper gets no signal from the terminal, and sudo does not read that."""
        target = get_helper_target(route)
        if route == "sudo" and isinstance(target, list):
            target.insert(1, "--non-interactive")
        try:
            request = RunRequest(pid, self._is_confined)
            process_group = None if route == "pkexec" else 0
            return HelperClient(request, target, self._handle_message, FromRunHelper, process_group)
        except OSError as error:
            raise RunError(f"cannot reach the helper by {route}: {error.strerror}") from error

    def _wait_until_started(self, route: str) -> Path:
        """Return the run's cgroup."""
        if not self._has_responded.wait(START_TIMEOUT_SECONDS):
            raise RunError(f"the helper did not respond within {START_TIMEOUT_SECONDS} s")
        match self._first_response:
            case RunStarted(cgroup):
                return Path(cgroup)
            case HelperFailure(message):
                raise RunError(f"cannot supervise the command: {message}")
        raise RunError("permission was not given" if route in ("sudo", "pkexec") else "the helper exited")

    def _handle_message(self, message: FromRunHelper | None) -> None:
        match message:
            case RunTraffic():
                self._traffic.add_traffic(message)
            case RunEnded():
                self._last_response = message
                self._has_reported.set()
            case None:
                self._has_reported.set()
                self._has_exited.set()
            case _:
                self._first_response = message
        self._has_responded.set()


def _select_run_route() -> str:
    """Unlike a monitor, a run also uses sudo without a terminal if that needs no password, as on a CI runner."""
    route = select_route()
    if route in (None, "pkexec") and shutil.which("sudo") and _can_use_sudo():
        return "sudo"
    if route is None:
        from netappmine.system.permissions import CapturePermissionError, format_error_with_fix  # takes 20 ms

        raise RunError(format_error_with_fix(CapturePermissionError("a run needs permission")))
    return route


def _can_use_sudo() -> bool:
    """Return whether sudo works without a prompt."""
    command = ["sudo", "--non-interactive", "true"]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0


def _authenticate_sudo() -> bool:
    """Ask for the password now if sudo needs one, and return whether it did."""
    if not shutil.which("sudo"):
        raise RunError("sudo is not installed")
    if _can_use_sudo():
        return False
    if subprocess.run(["sudo", "--validate"], stdin=subprocess.DEVNULL).returncode:
        raise RunError("permission was not given")
    return True


def _list_pids(cgroup: Path) -> list[int]:
    pids: list[int] = []
    for directory, _, _ in cgroup.walk():
        with suppress(OSError):
            pids += map(int, (directory / "cgroup.procs").read_text().split())
    return [pid for pid in pids if pid]  # a process in another pid namespace is listed as 0


def _terminate_processes(cgroup: Path, signal_number: int = signal.SIGTERM) -> int:
    """Signal the processes in `cgroup`, wait briefly for them, and return their count. The helper kills the rest."""
    pids = _list_pids(cgroup)
    for pid in pids:
        with suppress(OSError):
            os.kill(pid, signal_number)
    deadline = time.monotonic() + TERMINATION_TIMEOUT_SECONDS
    while pids and _list_pids(cgroup) and time.monotonic() < deadline:
        time.sleep(POLL_INTERVAL_SECONDS)
    return len(pids)


def _remove_abandoned_cgroup(cgroup: Path) -> None:
    """Do what a killed helper could not. If this user may not remove `cgroup`, the next run beside it does."""
    from capture.live.run.cgroup import remove_cgroup_tree  # only needed after a failure

    _terminate_processes(cgroup, signal.SIGKILL)
    remove_cgroup_tree(cgroup)
