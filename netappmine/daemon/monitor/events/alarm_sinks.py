"""The consumers of alarms that the settings enable: a command, and the journal."""

import json
import subprocess
import threading
from collections import Counter, deque

from netappmine.daemon.log import log_exception, logger
from netappmine.model.errors import UserError
from netappmine.model.events import EventRow
from netappmine.presentation.events import format_event_message
from netappmine.store.settings import SettingsFile
from netappmine.system import journal, user_commands

MAX_PENDING_ALARMS = 100
JOURNAL_MESSAGE_ID = "6c1f0b5e8a7d4c39b2e4d05f93a1c7e8"
SYSLOG_ERROR = "3"
SYSLOG_WARNING = "4"
JOURNAL_FIELDS = ("id", "app", "on_behalf_of", "kind", "severity")


class AlarmSink:
    """Delivers alarms in order, once each, on a thread that exists only while some are pending."""

    name = ""
    """Identifies the sink in the log and in the status."""

    def __init__(self, settings: SettingsFile) -> None:
        self._settings = settings
        self._condition = threading.Condition()
        self._pending: deque[EventRow] = deque()
        self._is_delivering = False
        self._failure_counts = Counter[str]()

    @property
    def is_enabled(self) -> bool:
        raise NotImplementedError

    @property
    def losses(self) -> dict[str, int]:
        """The counts of undelivered alarms, by description."""
        with self._condition:
            return {f"alarms that {self.name} missed ({cause})": count for cause, count in self._failure_counts.items()}

    def find_problem(self) -> str:
        """Return why no alarm could be delivered with the current settings, or an empty string."""
        raise NotImplementedError

    def add_alarm(self, alarm: EventRow) -> None:
        with self._condition:
            if len(self._pending) >= MAX_PENDING_ALARMS:
                self._record_failure("its queue was full")
                return
            self._pending.append(alarm)
            if not self._is_delivering:
                self._is_delivering = True
                threading.Thread(target=self._deliver_pending_alarms, daemon=True).start()

    def close(self, timeout_seconds: float) -> None:
        """Wait up to `timeout_seconds` for the pending alarms, and drop the rest."""
        with self._condition:
            self._condition.wait_for(lambda: not self._is_delivering, timeout_seconds)
            while self._pending:
                self._pending.pop()
                self._record_failure("the monitor stopped")

    def _deliver_alarm(self, alarm: EventRow) -> str:
        """Return the cause of a failure, or an empty string. It is logged, so it must name no host or program."""
        raise NotImplementedError

    def _deliver_pending_alarms(self) -> None:
        while alarm := self._pop_alarm():
            try:
                cause = self._deliver_alarm(alarm) if self.is_enabled else ""
            except OSError as error:
                cause = error.strerror or "it timed out"
            except Exception as error:
                log_exception(self.name, error)
                cause = "the log has the details"
            if cause:
                self._record_failure(cause)

    def _pop_alarm(self) -> EventRow | None:
        """After None, the calling thread must exit."""
        with self._condition:
            self._is_delivering = bool(self._pending)
            self._condition.notify_all()
            return self._pending.popleft() if self._pending else None

    def _record_failure(self, cause: str) -> None:
        logger.warning("%s missed an alarm: %s", self.name, cause)
        with self._condition:
            self._failure_counts[cause] += 1


class CommandSink(AlarmSink):
    name = "the alarm command"
    _process: subprocess.Popen[bytes] | None = None

    @property
    def is_enabled(self) -> bool:
        return bool(self._settings.current.alarm_command)

    def find_problem(self) -> str:
        try:
            user_commands.resolve_command(self._settings.current.alarm_command)
        except UserError as error:
            return f"alarm_command cannot run: {error}"
        return ""

    def close(self, timeout_seconds: float) -> None:
        super().close(timeout_seconds)
        if process := self._process:
            user_commands.kill_command(process)

    def _deliver_alarm(self, alarm: EventRow) -> str:
        settings = self._settings.current
        try:
            process = user_commands.start_command(settings.alarm_command)
        except UserError:
            return "it could not start"
        self._process = process
        with process:
            try:
                process.communicate(f"{json.dumps(alarm)}\n".encode(), settings.alarm_timeout_seconds)
            except subprocess.TimeoutExpired:
                user_commands.kill_command(process)
                return f"it timed out after {settings.alarm_timeout_seconds} s"
        if process.returncode < 0:
            return f"signal {-process.returncode} ended it"
        return f"its exit status was {process.returncode}" if process.returncode else ""


class JournalSink(AlarmSink):
    name = "the journal"

    @property
    def is_enabled(self) -> bool:
        return self._settings.current.alarm_journal

    def find_problem(self) -> str:
        if journal.is_journal_available():
            return ""
        return f"alarm_journal is set, but there is no journal at {journal.JOURNAL_SOCKET_PATH}"

    def _deliver_alarm(self, alarm: EventRow) -> str:
        fields = [
            ("MESSAGE", format_event_message(alarm)),
            ("MESSAGE_ID", JOURNAL_MESSAGE_ID),
            ("PRIORITY", SYSLOG_ERROR if alarm["severity"] == "high" else SYSLOG_WARNING),
            ("SYSLOG_IDENTIFIER", "netappmine"),
            *((f"NETAPPMINE_{name.upper()}", alarm[name]) for name in JOURNAL_FIELDS if alarm[name]),
            *(("NETAPPMINE_DESTINATION", destination) for destination in alarm["destinations"]),
            ("NETAPPMINE_JSON", json.dumps(alarm)),
        ]
        journal.write_journal_entry(fields)
        return ""
