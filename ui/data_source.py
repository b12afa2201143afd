"""The data that one window displays: its summary, review and rules, refreshed through the query worker."""

import sys
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QObject, QTimer, Signal

from netappmine.detection.routine_review import apply_verdicts
from netappmine.engine.interface import FindingInterface, FirewallInterface, QueryInterface, VerdictInterface
from netappmine.model.block_states import BlockStatus, TrafficSelection
from netappmine.model.patterns import DatasetPatterns
from netappmine.model.rules import Rule
from netappmine.model.traffic import HistorySummary, QueryScope
from netappmine.model.verdicts import FindingReview, Verdict
from netappmine.presentation.findings import format_verdict
from netappmine.presentation.formatting import format_list
from ui.background_tasks import TaskRunner
from ui.blocking.status_cache import BlockStatusCache
from ui.monitor_controller import MonitorController
from ui.query_client import QueryClient
from ui.undo_stack import UndoStack
from ui.widgets.result_bar import ActionResult

REFRESH_INTERVAL_MS = 1000
BLOCK_STATUS_INTERVAL_MS = 5000
"""A block status also changes when a rule expires, another process edits the rules, or a row gains destinations."""
REFRESH_DUTY_CYCLE = 0.1
"""A summary query that took t seconds is repeated after t / REFRESH_DUTY_CYCLE seconds at the earliest."""


class LoadProgress(NamedTuple):
    label: str
    fraction: float = 0


class DataSource(QObject):
    changed = Signal()
    """`summary`, `progress` or `error` has changed."""
    review_changed = Signal()
    """`review` or `rules` has changed."""
    action_finished = Signal(object)
    """Carries the `ActionResult`."""
    ticked = Signal()
    """Emitted once a second for the live history while the worker is idle. Pages then repeat their cheap queries."""

    def __init__(self, paths: tuple[Path, ...], monitor: MonitorController | None, parent: QObject) -> None:
        """Open the captures or the database in `paths`, or else the live history of `monitor`."""
        super().__init__(parent)
        self.client = QueryClient(paths, self)
        self.tasks = TaskRunner(paths, self.client.action_failed.emit, self)
        self.undo_stack = UndoStack(self)
        self.block_statuses = BlockStatusCache(self.client)
        self.monitor = monitor
        self._paths = paths
        self.name = format_list([path.name for path in paths], 1)
        self.scope = QueryScope()
        self.summary: HistorySummary | None = None
        self.review: FindingReview | None = None
        self.severity_by_app: dict[str, int] = {}
        """The highest severity among each application's open and flagged findings."""
        self.rules: list[Rule] = []
        self.notes: list[str] = []
        self.auto_refresh = True
        """False while the current page does not need an up-to-date summary."""
        self.error = ""
        self.progress: LoadProgress | None = None
        """The step that the user is waiting for."""
        self._reviewed_status: object = (), ()
        """The findings and questions in the monitor's status when it last caused a review query."""
        self._is_opened = False
        self._is_monitored = False
        """Whether a monitor that this window does not control writes the database."""
        self._summary_request_time = 0.0
        self._next_refresh_time = 0.0
        self.client.progressed.connect(self._set_progress)
        self.client.failed.connect(self._set_error)
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._on_tick)
        self._timer.start(REFRESH_INTERVAL_MS)
        self._block_status_timer = QTimer(self, interval=BLOCK_STATUS_INTERVAL_MS)
        self._block_status_timer.timeout.connect(self._refresh_rules)
        self.open_data()

    @property
    def can_block(self) -> bool:
        """Rules need Linux, and a database that outlives the window."""
        return sys.platform == "linux" and bool(self.monitor or (self.summary and self.summary.is_database))

    @property
    def is_idle(self) -> bool:
        return self.client.is_idle and self.block_statuses.is_idle and not self.tasks.tasks

    @property
    def enforcement_warning(self) -> str:
        """A sentence that says why rules have no effect at present, or else an empty string."""
        if not (self.monitor.is_running if self.monitor else self._is_monitored):
            return "Rules are in force only while a monitor runs."
        state = self.monitor.status.rules_state if self.monitor else ""
        return {"suspended": "All rules are suspended.", "not in force": "The rules are not in force."}.get(state, "")

    def get_block_status(self, selection: TrafficSelection) -> BlockStatus | None:
        """Return None while the status is unknown, for an empty `selection`, and if this source has no rules."""
        return self.block_statuses.get_status(selection) if self.can_block and self.summary else None

    def open_data(self) -> None:
        """Restart the worker and load the data. While the live history does not exist, each tick tries again."""
        if self.monitor and not (self.monitor.database_path.exists() and self.monitor.database_path.stat().st_size):
            return
        self._stop_worker()
        self._block_status_timer.start()
        self._is_opened = True
        self.error = ""
        self.summary = None
        self.progress = LoadProgress("Reading")
        self.client.send_query(self._set_notes, QueryInterface.get_notes)
        self.changed.emit()

    def close(self) -> None:
        self.tasks.close()
        self._timer.stop()
        self._stop_worker()

    def set_suspended(self, is_suspended: bool) -> None:
        """Stop the worker of the live history while the window is minimized, and reopen the history afterwards."""
        if self.monitor and is_suspended:
            self._timer.stop()
            self._stop_worker()
        elif not self._timer.isActive():
            self._timer.start()
            self.open_data()

    def cancel_loading(self) -> None:
        self._set_error("you cancelled it")

    def set_scope(self, scope: QueryScope) -> None:
        self.scope = scope
        if self.summary:
            self.progress = LoadProgress("Finding patterns")
            self._request_summary()
            self.changed.emit()

    def resume_auto_refresh(self) -> None:
        self.auto_refresh = True
        if self.summary:
            self._request_summary()

    def apply_verdicts(self, dataset: DatasetPatterns) -> DatasetPatterns:
        """Update the routines' answers, since a verdict may have been given after they were requested."""
        return apply_verdicts(dataset, self.review.verdicts) if self.review else dataset

    def add_verdict(self, verdict: Verdict) -> None:
        self.client.run_action(self._report_added_verdicts, VerdictInterface.add_verdicts, [verdict])

    def undo_verdict(self, verdict_id: int | None = None) -> None:
        """Undo the verdict with `verdict_id`, or the latest verdict if it is None."""
        self.client.run_action(self._report_undone_verdict, VerdictInterface.undo_verdict, verdict_id)

    def report_result(self, result: ActionResult) -> None:
        """Display the `result` of an action, and reload the review and the rules, which it may have changed."""
        self.block_statuses.invalidate()
        self._report_verdict_result(result)

    def start_export(self, label: str) -> QueryClient:
        """Return the client of a new task. Its worker replays a capture itself, so it is given the verdicts first."""
        client = self.tasks.start_task(label)
        if self.summary and not self.summary.is_database and self.review and self.review.verdicts:
            client.run_action(lambda _: None, VerdictInterface.add_verdicts, list(self.review.verdicts))
        return client

    def _stop_worker(self) -> None:
        self.client.stop()
        self._block_status_timer.stop()
        self.block_statuses.discard_queue()

    def _report_verdict_result(self, result: ActionResult) -> None:
        """A verdict changes no block status."""
        self._request_review()
        self.action_finished.emit(self.undo_stack.record_result(result))

    def _report_added_verdicts(self, verdicts: list[Verdict]) -> None:
        for verdict in verdicts:
            text = f"{verdict.answer.capitalize()} {format_verdict(verdict)}."
            self._report_verdict_result(ActionResult(text, partial(self.undo_verdict, verdict.id)))

    def _report_undone_verdict(self, verdict: Verdict | None) -> None:
        if verdict:
            text = f"No longer {verdict.answer}: {format_verdict(verdict)}."
            self._report_verdict_result(ActionResult(text, partial(self.add_verdict, verdict)))

    def _request_review(self) -> None:
        self.client.send_query(self._set_rules, FirewallInterface.read_rules)
        self.client.send_query(self._set_review, FindingInterface.get_review, self.scope)

    def _refresh_rules(self) -> None:
        if self.summary and self.can_block and self.client.is_idle:
            with self.client.use_background_mode():
                self.client.send_query(self._set_rules, FirewallInterface.read_rules)
                self.block_statuses.invalidate()

    def _set_rules(self, rules: list[Rule]) -> None:
        if self._paths and self.can_block:
            from netappmine.store.locking import is_monitored  # loads sqlite3, which the live window does not need

            self._is_monitored = is_monitored(self._paths[0])
        # A rule names a program by its path until the history has stored that program.
        names_by_key = {key: name for name, key in self.summary.app_keys_by_name.items()} if self.summary else {}
        rules = [
            rule._replace(app=names_by_key.get(rule.app_key or "", rule.app)) if rule.app_key else rule
            for rule in rules
        ]
        if rules != self.rules:
            self.rules = rules
            self.block_statuses.invalidate()
            self.review_changed.emit()

    def _set_review(self, review: FindingReview) -> None:
        self.review = review
        ascending = sorted(
            (reviewed.finding for reviewed in review.pending_findings), key=lambda finding: finding.severity
        )
        self.severity_by_app = {
            app: finding.severity for finding in ascending for app in (finding.app, finding.on_behalf_of) if app
        }
        self.review_changed.emit()

    def _set_notes(self, notes: list[str]) -> None:
        self.notes = notes
        self._request_summary()

    def _request_summary(self) -> None:
        self._summary_request_time = time.monotonic()
        self.client.send_query(self._set_summary, QueryInterface.read_summary, self.scope)

    def _set_summary(self, summary: HistorySummary) -> None:
        response_time = time.monotonic()
        self._next_refresh_time = response_time + (response_time - self._summary_request_time) / REFRESH_DUTY_CYCLE
        if summary != self.summary or self.progress:
            self.summary = summary
            self.progress = None
            self.changed.emit()
            self._request_review()

    def _on_tick(self) -> None:
        if not self._is_opened:
            self.open_data()
        elif self.summary and self.client.is_idle:
            with self.client.use_background_mode():
                if self.auto_refresh and time.monotonic() >= self._next_refresh_time:
                    self._request_summary()
                if self.monitor:
                    status = self.monitor.status
                    if (status.findings, status.questions) != self._reviewed_status:
                        self._reviewed_status = status.findings, status.questions
                        self._request_review()
                    self.ticked.emit()

    def _set_progress(self, label: str, fraction: float) -> None:
        if self.progress:
            self.progress = LoadProgress(label, fraction)
            self.changed.emit()

    def _set_error(self, message: str) -> None:
        self._stop_worker()
        self.error = message
        self.summary = None
        self.progress = None
        self.changed.emit()
