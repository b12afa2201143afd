"""The process that executes a run's command. It is forked first, and waits until it is in the run's cgroup."""

import os
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from netappmine.model.errors import UserError

# As in env(1) and timeout(1).
EXIT_RUN_FAILED = 125
EXIT_CANNOT_EXECUTE = 126
EXIT_NOT_FOUND = 127

SI_KERNEL = 0x80
FORWARDED_SIGNALS = frozenset(
    (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM)
)
AWAITED_SIGNALS = FORWARDED_SIGNALS | {signal.SIGCHLD}
"""Every thread must block these while `CommandProcess.wait` runs."""


class RunError(UserError):
    """The command was not started."""

    def __init__(self, message: str, exit_status: int = EXIT_RUN_FAILED) -> None:
        super().__init__(message)
        self.exit_status = exit_status


class CommandProcess:
    def __init__(self, command: Sequence[str], is_confined: bool) -> None:
        """Fork. The caller must have no other thread yet."""
        start_read_fd, self._start_fd = os.pipe()
        self._error_fd, error_write_fd = os.pipe()
        self.pid = os.fork()
        if not self.pid:
            os.close(self._start_fd)
            _execute_when_started(command, is_confined, start_read_fd, error_write_fd)
        os.close(start_read_fd)
        os.close(error_write_fd)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if it were ignored, the exit status would be discarded

    def start(self, cgroup: Path) -> None:
        """Make the process execute the command. Raise `RunError` if it cannot."""
        os.write(self._start_fd, bytes(cgroup))
        os.close(self._start_fd)
        with os.fdopen(self._error_fd, "rb") as error_pipe:
            if message := error_pipe.read():
                raise RunError(os.fsdecode(message), self.wait())

    def wait(self) -> int:
        """Forward signals until the command ends. Return its exit status, or the negated number of its signal."""
        while True:
            pid, wait_status = os.waitpid(self.pid, os.WNOHANG)
            if pid:
                return os.waitstatus_to_exitcode(wait_status)
            received = signal.sigwaitinfo(AWAITED_SIGNALS)
            # The terminal signals the whole process group, except that it sends a hang-up to the session leader alone.
            is_hang_up = received.si_signo == signal.SIGHUP and os.getsid(0) == os.getpid()
            was_delivered = (received.si_code == SI_KERNEL and not is_hang_up) or received.si_pid == self.pid
            if received.si_signo in FORWARDED_SIGNALS and not was_delivered:
                try:
                    os.kill(self.pid, received.si_signo)
                except PermissionError:  # the command has changed its user
                    continue


def _execute_when_started(command: Sequence[str], is_confined: bool, start_fd: int, error_fd: int) -> NoReturn:
    """Read the cgroup's path from `start_fd`, and execute `command`. Exit without that if the parent has exited."""
    exit_status = EXIT_RUN_FAILED
    try:
        _restore_signal_handlers()
        from netappmine.system.run.cgroup_guard import restrict_current_process  # loads while the helper starts

        with os.fdopen(start_fd, "rb") as start_pipe:
            cgroup = os.fsdecode(start_pipe.read())
        if cgroup:
            environment = _read_initial_environment()
            if is_confined:
                restrict_current_process(Path(cgroup))
            exit_status = EXIT_CANNOT_EXECUTE
            os.execvpe(command[0], list(command), environment)
    except (OSError, ValueError) as error:
        if exit_status == EXIT_CANNOT_EXECUTE and isinstance(error, FileNotFoundError | ValueError):
            exit_status = EXIT_NOT_FOUND
        os.write(error_fd, os.fsencode(f"cannot run {command[0]!r}: {getattr(error, 'strerror', error)}"))
    finally:
        os._exit(exit_status)


def _restore_signal_handlers() -> None:
    """Undo what Python sets when it starts. An ignored signal would stay ignored in the command."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)


def _read_initial_environment() -> dict[bytes, bytes]:
    """Return the environment that this process was started with. In the C locale, Python adds LC_CTYPE to its own."""
    entries = (entry.partition(b"=") for entry in Path("/proc/self/environ").read_bytes().split(b"\0"))
    return {name: value for name, separator, value in entries if name and separator}
