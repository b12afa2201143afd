"""The monitor's main loop, which starts and stops its parts and passes the helper's reports to them.

Every event arrives as a task in one queue, and the main thread runs the tasks in order. That thread never waits for
the database, which only the job thread uses, or for a client, each of which has its own thread.
"""

import math
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from capture.live.client import select_route
from capture.live.messages import CaptureReport, CaptureRequest, HelperReady
from netappmine.catalog.loading import reload_if_changed
from netappmine.catalog.user_files import find_user_file_errors, format_skipped_file
from netappmine.daemon.ipc.monitor_protocol import (
    ControlCommand,
    MonitorStatus,
    ReloadSettings,
    SetPaused,
    SetRecording,
    StopMonitor,
)
from netappmine.daemon.log import log_exception, logger
from netappmine.daemon.monitor.command_handler import CommandHandler
from netappmine.daemon.monitor.enforcement import Enforcement
from netappmine.daemon.monitor.events.publisher import EventPublisher
from netappmine.daemon.monitor.helper_supervisor import HelperSupervisor
from netappmine.daemon.monitor.jobs.coordinator import JobCoordinator
from netappmine.daemon.monitor.live_view import LiveView
from netappmine.daemon.monitor.recording_file import RecordingFile
from netappmine.daemon.monitor.server import MonitorServer
from netappmine.daemon.monitor.status import build_status
from netappmine.daemon.monitor.task_queue import TaskQueue
from netappmine.engine.preprocessor.report_batch import BlockedConnection
from netappmine.model.errors import UserError
from netappmine.store.file_header import check_file_header
from netappmine.store.paths import get_sidecar_path, set_marker_file
from netappmine.store.settings import SettingsFile
from netappmine.system import service_state
from netappmine.system.permissions import PASSWORDLESS_ROUTES, CapturePermissionError, format_error_with_fix
from netappmine.system.upgrades import UpgradeDetector

PERIODIC_CHECK_INTERVAL_SECONDS = 5
SHUTDOWN_TIMEOUT_SECONDS = 10
"""How long a stopping monitor waits for the helper's final report."""


class Monitor:
    def __init__(
        self,
        database_path: Path,
        setting_overrides: dict[str, Any],
        route: str | Path | None,
        on_status: Callable[[MonitorStatus], object],
        keep_running: bool = False,
    ) -> None:
        """`route` is the name of a route to the helper, the path of the helper's socket, or None for the best route.

        With `keep_running`, a failure to start is published in the status, and `run` does not raise it.
        """
        self.needs_restart = False
        """Whether `run` returned because NetAppMine was upgraded, so that the caller should start the new code."""
        self._database_path = database_path
        self._pause_marker_path = get_sidecar_path(database_path, "paused")
        self._route = route
        self._on_status = on_status
        self._keep_running = keep_running
        self._settings = SettingsFile(setting_overrides)
        self._tasks = TaskQueue()
        self._helper = HelperSupervisor(self._tasks, self._handle_helper_message)
        self._enforcement = Enforcement(
            on_change=partial(self._tasks.post_task, self._publish_status),
            on_blocked_connection=self._store_blocked_connection,
            request_report=partial(self._tasks.post_task, self._helper.request_report),
        )
        self._enforcer = self._enforcement.supervisor
        self._live_view = LiveView(database_path)
        self._events = EventPublisher(self._settings, self._live_view.read_app_names)
        self._jobs = JobCoordinator(
            database_path, self._settings, self._enforcement, self._events, self._tasks, self._publish_status
        )
        self._recording = RecordingFile()
        self._upgrade_detector = UpgradeDetector()
        self._catalog_problems: list[str] = []
        self._is_paused = self._pause_marker_path.exists()
        self._is_service_outdated = False
        self._is_stopping = False
        self._duration_seconds: float | None = None
        self._deadline = math.inf
        """When to begin stopping or, once stopping, when to give up on the helper. By `time.monotonic`."""

    def run(self, duration_seconds: float | None = None, recording_path: Path | None = None) -> None:
        """Monitor until `stop` is called, or until `duration_seconds` after the capture began."""
        self._duration_seconds = duration_seconds
        if not self._keep_running:
            check_file_header(self._database_path)
        command_handler = CommandHandler(
            database_path=self._database_path,
            tasks=self._tasks,
            helper=self._helper,
            enforcement=self._enforcement,
            jobs=self._jobs,
            get_status=lambda: self._server.status,
            publish_status=self._publish_status,
            on_control_command=self._handle_control_command,
        )
        self._server: MonitorServer = MonitorServer(
            self._database_path, self._live_view, self._events, command_handler.handle_command
        )
        with closing(self._server):
            if recording_path:
                self._recording.open_file(str(recording_path.absolute()))
            logger.info("started")
            try:
                self._run_event_loop()
            except Exception as error:
                log_exception("monitoring", error)
                raise
            finally:
                self._finish_shutdown()

    def stop(self) -> None:
        """Make `run` return. This is safe to call from a signal handler or another thread."""
        self.needs_restart = False
        self._tasks.post_task(self._start_shutdown)

    def _run_event_loop(self) -> None:
        next_check_at = time.monotonic() + PERIODIC_CHECK_INTERVAL_SECONDS
        while self._helper.is_running or not self._is_stopping:
            now = time.monotonic()
            if self._helper.fatal_error and not self._keep_running:
                raise UserError(format_error_with_fix(self._helper.fatal_error))
            if now >= self._deadline:
                if self._is_stopping:  # the helper did not exit within SHUTDOWN_TIMEOUT_SECONDS
                    return
                self._start_shutdown()
            elif now >= self._helper.start_at:
                self._start_capture()
            elif now >= self._get_enforcer_start_time():
                self._start_enforcer()
            elif now >= next_check_at:
                next_check_at = now + PERIODIC_CHECK_INTERVAL_SECONDS
                self._run_periodic_checks()
            else:
                wake_at = min(next_check_at, self._helper.start_at, self._get_enforcer_start_time(), self._deadline)
                self._tasks.run_next_task(max(0, wake_at - now))

    def _choose_route(self) -> str | Path | None:
        return self._route or select_route()

    def _start_capture(self) -> None:
        """Start the helper and, the first time, the jobs. A failure is recorded by the helper's supervisor."""
        try:
            if not self._jobs.is_started and self._database_path.exists():
                self._jobs.migrate_database()
            self._read_user_files()
            if self._settings.error_message and not self._helper.ready_message:
                raise UserError(self._settings.error_message)
            route = self._choose_route()
            if not route:
                raise CapturePermissionError("monitoring the network needs permission")
            self._is_service_outdated = route == "service" and service_state.is_outdated()
            if not self._jobs.is_started:
                self._jobs.start()
            self._helper.start(self._build_capture_request(), route)
        except UserError as error:
            self._helper.handle_failure(error)
        self._publish_status()

    def _get_enforcer_start_time(self) -> float:
        """The enforcer starts only after the helper has reported the listening sockets and whether the probe runs."""
        return self._enforcer.start_at if self._helper.latest_report and not self._is_stopping else math.inf

    def _start_enforcer(self) -> None:
        ready = self._helper.ready_message
        assert ready
        self._enforcer.start(self._choose_route(), self._helper.request.cgroup, ready.no_probe_reason)

    def _run_periodic_checks(self) -> None:
        self._server.reopen_if_deleted()
        self._helper.check_liveness()
        self._enforcement.remove_expired_rules()
        self._check_for_upgrade()
        self._reload_settings()

    def _check_for_upgrade(self) -> None:
        """Restart the monitor after an upgrade, unless that needs a password, and the helper after a service update."""
        can_restart = self._duration_seconds is None and not self._recording.is_active and not self._is_stopping
        if can_restart and self._upgrade_detector.is_upgraded() and self._choose_route() in PASSWORDLESS_ROUTES:
            logger.info("upgraded")
            self.needs_restart = True
            self._start_shutdown()
        if self._is_service_outdated and not service_state.is_outdated():
            self._is_service_outdated = False
            self._helper.restart_helper()

    def _start_shutdown(self) -> None:
        if not self._is_stopping:
            self._is_stopping = True
            self._deadline = time.monotonic() + SHUTDOWN_TIMEOUT_SECONDS
            self._helper.stop()

    def _finish_shutdown(self) -> None:
        """Stop every part. Raise `UserError` if a job's final step failed."""
        self._start_shutdown()
        self._recording.close()
        self._enforcement.clear_rules()
        job_problems = self._jobs.stop()
        self._tasks.run_pending_tasks()
        self._events.close()
        logger.info("stopped")
        if job_problems:
            raise UserError(job_problems[0])

    def _build_capture_request(self) -> CaptureRequest:
        settings = self._settings.current
        return CaptureRequest(
            interfaces=settings.interfaces,
            cgroup=settings.cgroup or None,
            use_probe=settings.probe,
            is_paused=self._is_paused,
            is_recording=self._recording.is_active,
        )

    def _handle_helper_message(self, message: HelperReady | CaptureReport | None) -> None:
        """`message` is None when the helper has exited."""
        match message:
            case HelperReady():
                self._jobs.start_capture_session(message.timestamp)
                if self._duration_seconds is not None:
                    self._deadline = min(self._deadline, time.monotonic() + self._duration_seconds)
            case CaptureReport():
                self._enforcement.process_report(message)  # first, since it removes blocked flows from the report
                self._jobs.add_report(message)
                self._live_view.add_report(message)
                self._recording.write_chunk(message.recorded_data, is_helper_recording=message.is_recording)
            case None:
                self._recording.on_helper_exit()
        self._propagate_state()

    def _store_blocked_connection(self, blocked_connection: BlockedConnection) -> None:
        """Called on the thread that reads from the enforcer."""
        if not self._is_paused:
            self._jobs.add_blocked_connection(blocked_connection)
            self._events.publish_blocked_connection(blocked_connection)
            self._live_view.add_blocked_connection(blocked_connection)

    def _handle_control_command(self, command: ControlCommand) -> None:
        """Pass `command` from a client's thread to the main thread."""
        match command:
            case SetPaused(paused):
                self._tasks.post_task(self._set_paused, paused)
            case SetRecording(path):
                self._tasks.post_task(self._set_recording_path, path)
            case ReloadSettings():
                self._tasks.post_task(partial(self._reload_settings, retry_failed_helper=True))
            case StopMonitor():
                self.stop()

    def _set_paused(self, paused: bool) -> None:
        """Pause or resume the capture. A marker file preserves the state across restarts."""
        self._is_paused = paused
        with suppress(OSError):
            set_marker_file(self._pause_marker_path, paused)
        self._propagate_state()

    def _set_recording_path(self, path: str) -> None:
        self._recording.request_path(path)
        self._propagate_state()

    def _reload_settings(self, retry_failed_helper: bool = False) -> None:
        self._read_user_files()
        if retry_failed_helper and self._helper.fatal_error:
            self._helper.start_at = 0
        self._propagate_state()

    def _read_user_files(self) -> None:
        self._settings.reload()
        self._events.check_sinks()
        self._reload_catalog()

    def _reload_catalog(self) -> None:
        """Apply changes to the user's catalog files. Rules are loaded again, since they may depend on a purpose."""
        if reload_if_changed():
            self._jobs.schedule_rules_reload()
        problems = map(format_skipped_file, find_user_file_errors())
        # A file name may contain surrogates, which the status message cannot encode.
        self._catalog_problems = [problem.encode(errors="backslashreplace").decode() for problem in problems]

    def _propagate_state(self) -> None:
        """Send the current capture request to the helper and the current status to clients, if they have changed."""
        self._helper.update_request(self._build_capture_request())
        self._publish_status()

    def _publish_status(self) -> None:
        status = build_status(
            previous=self._server.status,
            helper=self._helper,
            enforcer=self._enforcer,
            jobs=self._jobs,
            recording=self._recording,
            events=self._events,
            settings_problem=self._settings.error_message,
            catalog_problems=self._catalog_problems,
            questions=self._enforcement.questions.list_questions(),
            is_paused=self._is_paused,
            is_stopping=self._is_stopping,
            is_service_outdated=self._is_service_outdated,
        )
        if status != self._server.status:
            self._server.publish_status(status)
            if self._keep_running or not status.has_failed:  # otherwise `run` raises the failure
                self._on_status(status)
