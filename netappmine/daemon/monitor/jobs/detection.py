"""The job that runs detection on newly stored connections, and publishes the active findings."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress

from capture.constants import SLOT_DURATION
from netappmine.concepts import clock
from netappmine.concepts.time_units import DAY, MINUTE, SECOND
from netappmine.daemon.ipc.monitor_protocol import ActiveFinding
from netappmine.daemon.memory import release_free_memory
from netappmine.daemon.monitor.events.history_watchers import publish_new_findings
from netappmine.daemon.monitor.events.publisher import EventPublisher
from netappmine.daemon.monitor.jobs.backlog_worker import has_large_backlog, run_backlog_worker
from netappmine.daemon.monitor.jobs.runner import Job
from netappmine.detection.verdict_matching import build_finding_subject, match_verdicts
from netappmine.engine.findings.detection_runner import DetectionRunner
from netappmine.engine.findings.reviews import evaluate_new_replays, read_stored_findings
from netappmine.engine.preprocessor.buffered_writer import BufferedReportWriter
from netappmine.engine.retention.erasure import erase_history
from netappmine.model.time_periods import Period
from netappmine.model.verdicts import FLAGGED, OPEN, ReviewedFinding, Verdict
from netappmine.presentation.finding_text import format_finding
from netappmine.store import counters, coverage, verdicts
from netappmine.store.database import Database, DiskFullError
from netappmine.store.settings import SettingsFile

DETECTION_LAG = SLOT_DURATION + SECOND // 2
"""How far detection stays behind the committed data, so that it evaluates only complete slots."""
IDLE_INTERVAL_SECONDS = 30
"""The interval between steps while no report arrives. Each report schedules a step."""
PUBLISH_INTERVAL_SECONDS = 30
"""How often the findings are saved and published while only their counts change."""
CHECKPOINT_INTERVAL_SECONDS = 600
"""How often the baseline is saved."""
MAX_LOADED_ACTORS = 64
"""With more actors' baselines in memory, a checkpoint is made early to unload them."""
MAX_ACTIVE_FINDINGS = 200
"""The status lists at most this many findings, those with the highest severity."""


def build_active_finding(reviewed_finding: ReviewedFinding, stored_verdicts: Sequence[Verdict]) -> ActiveFinding:
    finding = reviewed_finding.finding
    text = format_finding(finding)
    matching_verdicts = match_verdicts(build_finding_subject(finding), stored_verdicts)
    return ActiveFinding(
        id=finding.id,
        severity=finding.severity,
        title=text.title,
        summary=text.summary,
        is_flagged=reviewed_finding.status == FLAGGED,
        is_lock_violation="refused" in finding.kinds,
        has_format_error=text.error is not None,
        partial_verdict_id=max(verdict.id if verdict else 0 for verdict in matching_verdicts),
    )


class DetectionJob(Job):
    """Evaluates only committed rows, so a slow disk delays a finding but never loses one."""

    name = "detection"

    def __init__(
        self,
        writer: BufferedReportWriter,
        settings: SettingsFile,
        events: EventPublisher,
        on_findings: Callable[[tuple[ActiveFinding, ...], bool], object],
    ) -> None:
        """`on_findings` receives the active findings, and whether the learning period is complete."""
        self._writer = writer
        self._settings = settings
        self._events = events
        self._on_findings = on_findings
        self._detection: DetectionRunner | None = None
        self._is_learning_complete = False
        self._checkpointed_at = -math.inf
        self._published_at = -math.inf

    def on_database_opened(self, database: Database) -> None:
        self._detection = None
        self._published_at = -math.inf

    def run(self, database: Database) -> float:
        detection = self._advance_detection(database, self._writer.committed_until - DETECTION_LAG)
        is_checkpoint_due = time.monotonic() - self._checkpointed_at > CHECKPOINT_INTERVAL_SECONDS
        if is_checkpoint_due or detection.loaded_baseline_count > MAX_LOADED_ACTORS:
            with publish_new_findings(database, self._events):
                detection.save_state()
            self._checkpointed_at = time.monotonic()
            self.publish_findings(database)
            release_free_memory()
        elif detection.has_significant_change or time.monotonic() - self._published_at > PUBLISH_INTERVAL_SECONDS:
            with publish_new_findings(database, self._events):
                detection.save_findings()
            self.publish_findings(database)
        return IDLE_INTERVAL_SECONDS

    def on_shutdown(self, database: Database) -> None:
        detection = self._advance_detection(database, self._writer.committed_until)
        with publish_new_findings(database, self._events):
            detection.save_state()
        self.publish_findings(database)

    def publish_findings(self, database: Database) -> None:
        """Pass `on_findings` the stored findings that are open, or that are flagged and occurred in the last day."""
        self._published_at = time.monotonic()
        flagged_since = self._writer.committed_until - DAY
        with database.open_transaction() as db_connection:
            stored_verdicts = verdicts.read_verdicts(db_connection)
        active_findings = [
            build_active_finding(reviewed, stored_verdicts)
            for reviewed in read_stored_findings(database)
            if reviewed.status == OPEN or (reviewed.status == FLAGGED and reviewed.finding.last_seen > flagged_since)
        ]
        most_severe = sorted(active_findings, key=lambda finding: finding.severity)[-MAX_ACTIVE_FINDINGS:]
        if self._detection:
            self._is_learning_complete = self._detection.learning.completed_share >= 1
        published_findings = tuple(finding for finding in active_findings if finding in most_severe)
        self._on_findings(published_findings, self._is_learning_complete)

    def erase_history(
        self,
        database: Database,
        period: Period,
        apps: list[str],
        on_names_erased: Callable[[frozenset[str]], object] = lambda names: None,
    ) -> int:
        """Erase the history of `apps` within `period`, and return the number of erased connections.

        Buffered connections and the baseline are written first, so that the erasure covers them. On a full disk they
        are discarded instead.
        """
        try:
            self._writer.flush(database)
            if self._detection:
                with publish_new_findings(database, self._events):
                    self._detection.save_state()
        except DiskFullError:
            self._writer.discard_pending()
        try:
            return erase_history(database, period, apps, on_names_erased)
        finally:
            self._writer.clear_id_caches()
            self._detection = None
            with suppress(DiskFullError):
                self.publish_findings(database)

    def _advance_detection(self, database: Database, until: int) -> DetectionRunner:
        """Evaluate the stored rows up to the timestamp `until`, and load the baseline first if necessary."""
        learning_duration = self._settings.current.learning_duration
        detection = self._detection
        self._detection = None  # if this step fails, the next one reloads the saved state
        if detection is None or detection.learning.duration != learning_duration:
            self._evaluate_large_backlog(database, learning_duration)
            evaluate_new_replays(database, lag=DETECTION_LAG)  # before maintenance can prune the replayed connections
            detection = DetectionRunner(database, learning_duration)
            self._checkpointed_at = -math.inf
        if until > 0 and detection.processed_until > until + MINUTE:  # the clock was set back
            with database.open_transaction() as db_connection:
                monitored_periods = coverage.read_monitored_periods(db_connection)
            period_starts = [period.since for period in monitored_periods if period.since <= until < period.until]
            detection.detection_engine.rewind_to(max(period_starts, default=until))
        if until > detection.processed_until:
            detection.process_until(until)
        self._detection = detection
        return detection

    def _evaluate_large_backlog(self, database: Database, learning_duration: int) -> None:
        with database.open_transaction() as db_connection:
            span = coverage.read_history_span(db_connection)
            has_new_replay = counters.read_counter(db_connection, counters.NEEDS_DETECTION)
        until = min(span.until if span else 0, clock.get_current_timestamp()) - DETECTION_LAG
        if (
            database.path
            and not database.holds_exclusive_lock
            and has_large_backlog(database, learning_duration, until)
        ):
            # The findings of a replay are not events.
            with nullcontext() if has_new_replay else publish_new_findings(database, self._events):
                run_backlog_worker(database.path, learning_duration, until)
