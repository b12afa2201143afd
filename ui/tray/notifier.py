"""Decide when to notify: once for each alarm, with bursts merged, and in one daily digest of notes and changes.

A finding counts as notified only once the desktop has accepted its notification, and that is stored across logins.
After an alarm, further alarms wait for a cooldown, unless they are more severe. A lock violation does not wait for
the cooldown either, because the application is failing now and the user needs to know why.
"""

import time
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec
from PySide6.QtCore import QObject, QTimer, Signal

from netappmine.concepts.time_units import SECOND
from netappmine.daemon.ipc.monitor_protocol import ActiveFinding
from netappmine.model.errors import UserError
from netappmine.model.findings import HIGH, LOW
from netappmine.presentation.formatting import format_sentence
from netappmine.store.atomic_files import write_private_file
from netappmine.store.paths import get_state_path
from netappmine.store.settings import load_settings
from ui.messages import LEARNED_REVIEW_ID, ShowWindow
from ui.monitor_controller import MonitorController
from ui.tray.digest import DIGEST_PAGE, build_digest, request_unseen_changes
from ui.tray.notifications import Notification, NotificationService

if TYPE_CHECKING:
    from netappmine.model.changes import Change

COOLDOWN_MS = 15 * 60_000
URGENT_COOLDOWN_MS = 60_000
"""The cooldown after an alarm of high severity."""
VIOLATION_INTERVAL_MS = 2000
"""Minimum time between two notifications of lock violations, so that a burst is merged."""
RETRY_INTERVAL_MS = 10_000
"""Delay before another attempt, after the desktop did not accept a notification."""
DIGEST_INTERVAL_SECONDS = 86_400
DIGEST_CHECK_INTERVAL_MS = 15 * 60_000

STATE_FILE_NAME = "notified.json"
"""Maps each finding's key to its notified severity. It also holds `SPECIAL_KEYS`."""
MAX_STORED_KEYS = 5000
DIGEST_KEY = "digest"
"""Its value is the Unix time of the last digest."""
CHANGES_KEY = "changes"
"""Its value is the Unix time until which changes have been reported, or were found to be absent."""
SPECIAL_KEYS = (DIGEST_KEY, CHANGES_KEY, LEARNED_REVIEW_ID)

RULES_LAPSED = Notification("Your rules are not in force", "The monitor has ended. Everything passes until it is back.")
LEARNING_FINISHED = Notification(
    "NetAppMine has learned what is normal",
    "Look over the least ordinary routines, in case any does not belong.",
    finding_id=LEARNED_REVIEW_ID,
)


class Notifier(QObject):
    show_requested = Signal(ShowWindow)

    def __init__(self, monitor: MonitorController, service: NotificationService) -> None:
        super().__init__(monitor)
        self._monitor = monitor
        self._service = service
        self._notified = _load_notified()
        if DIGEST_KEY not in self._notified:
            self._record_notified({DIGEST_KEY: int(time.time())})
        self._notified.setdefault(CHANGES_KEY, self._notified[DIGEST_KEY])
        self._digest_changes: list[Change] | None = None
        """The changes for the digest that is due. None until they have been compared."""
        self._comparison_time: int | None = None
        """The Unix time at which `_digest_changes` were requested. None while no digest is being prepared."""
        self._is_problem_notified = False
        self._were_rules_enforced = False
        self._have_rules_lapsed = False
        self._findings_in_flight: list[ActiveFinding] | None = None
        """The findings of the notification that the service has not yet answered. None between notifications."""
        self._last_alarm_severity = 0
        self.cooldown_timer = QTimer(self, singleShot=True)
        self.retry_timer = QTimer(self, singleShot=True)
        self._violation_timer = QTimer(self, singleShot=True)
        digest_timer = QTimer(self)
        digest_timer.start(DIGEST_CHECK_INTERVAL_MS)
        for timer in (self.cooldown_timer, self.retry_timer, self._violation_timer, digest_timer):
            timer.timeout.connect(self._send_next_notification)
        monitor.changed.connect(self._send_next_notification)
        service.finished.connect(self._handle_delivery)
        service.clicked.connect(self._handle_click)

    @property
    def is_sending(self) -> bool:
        return self._findings_in_flight is not None

    @property
    def is_preparing_digest(self) -> bool:
        return self._comparison_time is not None

    def _send_next_notification(self) -> None:
        """Send the most important notification that is due, unless another one is in flight."""
        status = self._monitor.status
        self._is_problem_notified &= status.state == "trouble"
        self._have_rules_lapsed |= self._were_rules_enforced and status.state == "off"
        self._were_rules_enforced = status.rules_state == "in force"
        if self.is_sending or self.retry_timer.isActive():
            return
        new_findings = [
            finding for finding in status.open_findings if finding.severity > self._notified.get(_get_key(finding), -1)
        ]
        alarms = [finding for finding in new_findings if finding.severity > LOW]
        violations = [alarm for alarm in alarms if alarm.is_lock_violation]
        other_alarms = [alarm for alarm in alarms if not alarm.is_lock_violation]
        is_more_severe = any(alarm.severity > self._last_alarm_severity for alarm in other_alarms)
        if status.state == "trouble" and not self._is_problem_notified:
            self._send_notification(Notification("NetAppMine needs attention", format_sentence(status.problem)), [])
        elif self._have_rules_lapsed:
            self._have_rules_lapsed = False
            self._send_notification(RULES_LAPSED, [])
        elif violations and not self._violation_timer.isActive():
            self._send_notification(_merge_alarms(violations), violations)
        elif other_alarms and (is_more_severe or not self.cooldown_timer.isActive()):
            self._send_notification(_merge_alarms(other_alarms), other_alarms)
        elif status.is_learning_complete and LEARNED_REVIEW_ID not in self._notified:
            self._send_notification(LEARNING_FINISHED, [])
        elif not alarms and self._is_day_over(DIGEST_KEY) and (new_findings or self._is_day_over(CHANGES_KEY)):
            self._advance_digest(new_findings)

    def _is_day_over(self, key: str) -> bool:
        return abs(time.time() - self._notified[key]) >= DIGEST_INTERVAL_SECONDS

    def _advance_digest(self, notes: list[ActiveFinding]) -> None:
        """Request the changes. Once they are known, send the digest unless it would be empty."""
        if self._comparison_time is None:
            self._comparison_time = int(time.time())
            request_unseen_changes(self._notified[CHANGES_KEY] * SECOND, self._set_digest_changes, self)
        elif self._digest_changes is None:
            return
        elif notes or self._digest_changes:
            self._send_notification(build_digest(notes, self._digest_changes), notes)
        else:
            self._end_digest({})

    def _set_digest_changes(self, changes: list[Change]) -> None:
        self._digest_changes = changes
        self._send_next_notification()

    def _end_digest(self, entries: dict[str, int]) -> None:
        self._record_notified(entries | {CHANGES_KEY: self._comparison_time or 0})
        self._comparison_time = None
        self._digest_changes = None

    def _send_notification(self, notification: Notification, findings: list[ActiveFinding]) -> None:
        """Show `notification`. If the settings disable notifications, `findings` still count as notified."""
        self._findings_in_flight = findings
        is_enabled = True
        with suppress(UserError):  # an invalid settings file must not hide alarms
            is_enabled = load_settings().notifications
        if is_enabled:
            self._service.show_notification(notification)
        else:
            self._handle_delivery(notification, is_delivered=True)

    def _handle_delivery(self, notification: Notification, is_delivered: bool) -> None:
        if notification.question_key:  # sent by `QuestionNotifier`
            return
        findings = self._findings_in_flight or []
        self._findings_in_flight = None
        if not is_delivered:
            self.retry_timer.start(RETRY_INTERVAL_MS)
            return
        severity = max((finding.severity for finding in findings), default=None)
        if notification.page == DIGEST_PAGE:
            self._end_digest(dict.fromkeys(map(_get_key, findings), LOW) | {DIGEST_KEY: int(time.time())})
        elif notification == LEARNING_FINISHED:
            self._record_notified({LEARNED_REVIEW_ID: 1})
        elif severity is None:
            self._is_problem_notified = True
        else:
            self._record_notified({_get_key(finding): finding.severity for finding in findings})
            if findings[0].is_lock_violation:
                self._violation_timer.start(VIOLATION_INTERVAL_MS)
            else:
                self._last_alarm_severity = severity
                self.cooldown_timer.start(URGENT_COOLDOWN_MS if notification.is_urgent else COOLDOWN_MS)
        self._send_next_notification()

    def _record_notified(self, entries: dict[str, int]) -> None:
        """Add `entries`, and save the newest `MAX_STORED_KEYS` and `SPECIAL_KEYS`."""
        self._notified |= entries
        newest = dict(list(self._notified.items())[-MAX_STORED_KEYS:])
        special = {key: self._notified[key] for key in SPECIAL_KEYS if key in self._notified}
        with suppress(OSError):
            write_private_file(get_state_path(STATE_FILE_NAME), msgspec.json.encode(newest | special).decode())

    def _handle_click(self, notification: Notification, activation_token: str) -> None:
        if notification.question_key:
            self.show_requested.emit(ShowWindow("Rules", notification.question_key, activation_token))
            return
        page = "Findings" if notification.finding_id else notification.page
        self.show_requested.emit(ShowWindow(page, notification.finding_id, activation_token))


def _get_key(finding: ActiveFinding) -> str:
    """Return the key of `finding` in the state file. A finding that reopens after a verdict has a new key."""
    return f"{finding.id}/{finding.partial_verdict_id}" if finding.partial_verdict_id else finding.id


def _merge_alarms(alarms: list[ActiveFinding]) -> Notification:
    """Describe the latest of the most severe `alarms`, and count the others."""
    alarm = max(reversed(alarms), key=lambda alarm: alarm.severity)
    title = alarm.title if len(alarms) == 1 else f"{alarm.title}, and {len(alarms) - 1:,} more"
    return Notification(title, alarm.summary, finding_id=alarm.id, is_urgent=alarm.severity == HIGH)


def _load_notified() -> dict[str, int]:
    try:
        return msgspec.json.decode(get_state_path(STATE_FILE_NAME).read_bytes(), type=dict[str, int])
    except OSError, ValueError:
        return {}
