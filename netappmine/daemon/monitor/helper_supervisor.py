"""Keep a capture helper running with the current request. Every method runs on the monitor's main thread."""

import math
import time
from collections.abc import Callable, Iterable
from itertools import batched
from pathlib import Path

from msgspec.structs import replace

from capture.live.client import HelperClient, get_helper_target
from capture.live.messages import (
    CaptureReport,
    CaptureRequest,
    HelperFailure,
    HelperMessage,
    HelperReady,
    RemoveNamesRequest,
)
from netappmine.daemon.log import logger
from netappmine.daemon.monitor.task_queue import TaskQueue
from netappmine.daemon.restart_backoff import RestartBackoff
from netappmine.model.errors import UserError
from netappmine.system.permissions import CapturePermissionError

RESTART_DELAYS_SECONDS = (0, 1, 5, 15, 60)
STABLE_RUN_SECONDS = 60
"""A helper that fails after running for this long is restarted without delay."""
REPORT_TIMEOUT_SECONDS = 60
"""The helper reports far more often, so one that sends nothing for this long has hung."""
MAX_NAMES_PER_MESSAGE = 10_000
EXIT_MESSAGE = "the helper exited"


class HelperSupervisor:
    def __init__(self, tasks: TaskQueue, on_message: Callable[[HelperReady | CaptureReport | None], object]) -> None:
        """`on_message` runs on the main thread. It receives None when a helper has exited."""
        self.start_at = 0.0
        """When `start` should next be called, by `time.monotonic`."""
        self.request = CaptureRequest()
        self.ready_message: HelperReady | None = None
        """From the last helper that started successfully. None if none has."""
        self.latest_report: CaptureReport | None = None
        """The running helper's last report, without its connections and recorded data."""
        self.problem = ""
        """Why the helper is being restarted."""
        self.fatal_error: UserError | None = None
        """Why the helper is no longer restarted."""
        self._tasks = tasks
        self._on_message = on_message
        self._client: HelperClient | None = None
        self._backoff = RestartBackoff(RESTART_DELAYS_SECONDS, STABLE_RUN_SECONDS)
        self._exit_error = UserError(EXIT_MESSAGE)
        """The error to report if the helper exits now."""
        self._last_message_at = 0.0
        self._is_restarting = False
        self._is_stopping = False

    @property
    def is_running(self) -> bool:
        return self._client is not None

    def start(self, request: CaptureRequest, route: str | Path) -> None:
        """Start a helper. `route` is the name of a route, or the path of the helper's socket."""

        def handle_if_current(message: HelperMessage | None) -> None:
            if client is self._client:
                self._handle_message(message)

        def post_message(message: HelperMessage | None) -> None:
            self._tasks.post_task(handle_if_current, message)

        self.request = request
        self.start_at = math.inf
        self.fatal_error = None
        self._backoff.record_start()
        if route in ("sudo", "pkexec"):  # these exit before the helper is ready if authentication fails
            self._exit_error = CapturePermissionError("permission was not given")
        else:
            self._exit_error = UserError(EXIT_MESSAGE)
        try:
            client = HelperClient(request, route if isinstance(route, Path) else get_helper_target(route), post_message)
            self._client = client
        except OSError as error:
            is_service_restarting = self.ready_message and isinstance(error, ConnectionRefusedError)
            error_type = UserError if is_service_restarting else CapturePermissionError
            self.handle_failure(error_type(f"cannot reach the helper by {route}: {error.strerror}"))

    def update_request(self, request: CaptureRequest) -> None:
        """Apply `request`. A running helper can only change pausing and recording; other changes restart it."""
        if self._client and request != self.request and not self._is_restarting:
            if (
                replace(request, is_paused=self.request.is_paused, is_recording=self.request.is_recording)
                == self.request
            ):
                self.request = request
                self._client.send(request)
            else:
                self.restart_helper()

    def remove_names(self, names: Iterable[str]) -> None:
        """Remove `names` from the running helper's table of DNS answers."""
        if self._client:
            for batch in batched(names, MAX_NAMES_PER_MESSAGE, strict=False):
                self._client.send(RemoveNamesRequest(frozenset(batch)))

    def request_report(self) -> None:
        """Make the helper report now. It answers every request, even an unchanged one, with a report."""
        if self._client and not self._is_restarting:
            self._client.send(self.request)

    def restart_helper(self) -> None:
        """Close the running helper, and start a new one without delay once it has exited."""
        if self._client:
            self._is_restarting = True
            self._client.close_input()
        elif not self._is_stopping:
            self.start_at = 0

    def stop(self) -> None:
        """Ask the helper to exit. It sends a final report first, so `is_running` stays True until then."""
        self._is_stopping = True
        self.start_at = math.inf
        if self._client:
            self._client.close_input()

    def check_liveness(self) -> None:
        """Treat a helper that has sent nothing for `REPORT_TIMEOUT_SECONDS` as exited."""
        if self._client and self.latest_report and time.monotonic() - self._last_message_at > REPORT_TIMEOUT_SECONDS:
            self._client.close_input()
            self._exit_error = UserError("the helper has stopped answering")
            self._handle_message(None)

    def handle_failure(self, error: UserError) -> None:
        """Schedule a restart. `error` is fatal instead if no helper has ever started, or if permission was denied."""
        logger.warning("%s", error)
        if self.ready_message and not isinstance(error, CapturePermissionError):
            self.start_at = time.monotonic() + self._backoff.record_failure()
            self.problem = f"{error}; restarting it"
        else:
            self.start_at = math.inf
            self.fatal_error = error
            self.problem = ""

    def _handle_message(self, message: HelperMessage | None) -> None:
        self._last_message_at = time.monotonic()
        match message:
            case HelperFailure(text, is_permission_denied):
                self._exit_error = CapturePermissionError(text) if is_permission_denied else UserError(text)
                return
            case HelperReady():
                self.ready_message = message
                self.problem = ""
                self._exit_error = UserError(EXIT_MESSAGE)
            case CaptureReport():
                self.latest_report = replace(
                    message, packed_updates=[], processes=[], ended_serials=[], recorded_data=b""
                )
            case None:
                self._handle_exit()
        self._on_message(message)

    def _handle_exit(self) -> None:
        self._client = None
        self.latest_report = None
        if self._is_stopping:
            return
        if self._is_restarting:
            self._is_restarting = False
            self.start_at = 0
        else:
            self.handle_failure(self._exit_error)
