"""The monitor's interface to its jobs: it queues their input, schedules them and holds their results."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from capture.live.messages import CaptureReport
from netappmine.daemon.ipc.monitor_protocol import ActiveFinding
from netappmine.daemon.ipc.run_protocol import RunStored, StoreRun
from netappmine.daemon.log import logger
from netappmine.daemon.monitor.enforcement import Enforcement
from netappmine.daemon.monitor.events.publisher import EventPublisher
from netappmine.daemon.monitor.jobs.detection import DetectionJob
from netappmine.daemon.monitor.jobs.list_update import ListUpdateJob
from netappmine.daemon.monitor.jobs.maintenance import MaintenanceJob
from netappmine.daemon.monitor.jobs.provenance import ProvenanceJob
from netappmine.daemon.monitor.jobs.rules import RulesJob, store_answer
from netappmine.daemon.monitor.jobs.runner import Job, JobRunner
from netappmine.daemon.monitor.jobs.store import StoreJob
from netappmine.daemon.monitor.task_queue import TaskQueue
from netappmine.engine.preprocessor.buffered_writer import BufferedReportWriter
from netappmine.engine.preprocessor.report_batch import BlockedConnection
from netappmine.model.questions import NewProgramQuestion, QuestionAnswer
from netappmine.model.time_periods import Period
from netappmine.store import wal_guard
from netappmine.store.database import Database, DatabaseBusyError
from netappmine.store.settings import SettingsFile

# The longest delays between new input and the job that processes it. Input that arrives meanwhile is batched.
DETECTION_DELAY_SECONDS = 1
PROVENANCE_DELAY_SECONDS = 1
BLOCKED_CONNECTION_STORE_DELAY_SECONDS = 0.5


class JobCoordinator:
    def __init__(
        self,
        database_path: Path,
        settings: SettingsFile,
        enforcement: Enforcement,
        events: EventPublisher,
        tasks: TaskQueue,
        on_change: Callable[[], object],
    ) -> None:
        """`on_change` is called on the main thread when a result that appears in the status may have changed."""
        self.findings: tuple[ActiveFinding, ...] = ()
        self.is_learning_complete = False
        self.problems: list[str] = []
        """The error messages of the jobs whose last step failed."""
        self.migration_percent: int | None = None
        self.migration_warning_count = 0
        self.rules_job = RulesJob(database_path, enforcement, partial(tasks.post_task, on_change))
        self._database_path = database_path
        self._settings = settings
        self._tasks = tasks
        self._on_change = on_change
        self._writer = BufferedReportWriter()
        self._store_job = StoreJob(self._writer, events)
        self._provenance_job: ProvenanceJob = ProvenanceJob(lambda: self._reschedule_job(self._provenance_job))
        self._detection_job = DetectionJob(self._writer, settings, events, partial(tasks.post_task, self._set_findings))
        self._runner: JobRunner | None = None

    @property
    def is_started(self) -> bool:
        return self._runner is not None

    @property
    def dropped_connection_count(self) -> int:
        """The number of connections that were discarded because the database could not be written."""
        return self._writer.lost_count

    def migrate_database(self) -> None:
        """Migrate the database before `start`. This blocks the main thread, which has no other work until then."""
        try:
            with suppress(DatabaseBusyError):  # each job reports the lock, and retries
                database = Database(
                    self._database_path,
                    create=True,
                    busy_timeout_seconds=1,
                    on_migration_progress=self._set_migration_progress,
                )
                database.close()
                for warning in database.warnings:
                    logger.warning(warning)
                self.migration_warning_count += len(database.warnings)
        finally:
            self.migration_percent = None

    def start(self) -> None:
        """Start the job thread. Raise `UserError` if the database cannot be opened."""
        jobs = (
            self.rules_job,
            self._store_job,
            self._provenance_job,
            self._detection_job,
            MaintenanceJob(self._writer, self._settings),
            ListUpdateJob(self._settings),
        )
        self._runner = JobRunner(self._database_path, jobs, partial(self._tasks.post_task, self._set_problems))

    def stop(self) -> list[str]:
        """Run each job's final step. Return the error messages of the jobs that failed."""
        return self._runner.stop() if self._runner else []

    def start_capture_session(self, timestamp: int) -> None:
        """Record that a new helper began to capture at `timestamp`."""
        self._writer.start_helper_run(timestamp)

    def add_report(self, report: CaptureReport) -> None:
        """Buffer the report's connections and listeners, and schedule the jobs that process them."""
        is_fully_monitored = bool(report.interfaces) and not (report.is_paused or report.has_new_drops)
        if report.listeners is not None:
            self._writer.add_listeners(report.timestamp, report.listeners)
        self._writer.add_report(report.timestamp, is_fully_monitored, report.updates, report.ended_serials)
        self._reschedule_job(self._store_job)
        self._reschedule_job(self._detection_job, DETECTION_DELAY_SECONDS)
        if report.updates or report.listeners:
            self._reschedule_job(self._provenance_job, PROVENANCE_DELAY_SECONDS)

    def add_blocked_connection(self, blocked_connection: BlockedConnection) -> None:
        """Buffer a connection that a rule blocked. Any thread may call this."""
        if self._runner:
            self._writer.add_blocked_connection(blocked_connection)
            self._reschedule_job(self._store_job, BLOCKED_CONNECTION_STORE_DELAY_SECONDS)

    def schedule_rules_reload(self) -> None:
        """Load the rules soon, even if they have not changed."""
        self.rules_job.invalidate_rules()
        self._reschedule_job(self.rules_job)

    # The next four methods wait for the job thread, so they must not be called on the main thread.

    def refresh_findings(self) -> None:
        """Apply the stored verdicts to `findings`."""
        if self._runner:
            self._runner.run_task(self._detection_job.publish_findings)

    def load_rules(self) -> None:
        """Pass the stored rules to the enforcement."""
        assert self._runner
        self._runner.queue_step(self._store_job)  # a program whose block is still buffered could seem known
        delay_seconds = self._runner.run_task(self.rules_job.run)
        self._reschedule_job(self.rules_job, delay_seconds)

    def store_answer(self, question: NewProgramQuestion, answer: QuestionAnswer) -> None:
        assert self._runner
        self._runner.run_task(lambda database: store_answer(database, question, answer))

    def erase_history(
        self, period: Period, apps: list[str], on_names_erased: Callable[[frozenset[str]], object]
    ) -> int:
        """Erase the history of `apps` (all, if empty) within `period`. Return the number of erased connections."""
        assert self._runner
        erased_count = self._runner.run_task(
            lambda database: self._detection_job.erase_history(database, period, apps, on_names_erased)
        )
        self._provenance_job.reset_progress()
        wal_guard.create_guard_files(self._database_path)
        return erased_count

    def store_run(self, command: StoreRun) -> RunStored:
        """Store a run in place of the connections that the helper has reported of it. This waits for the job thread."""
        assert self._runner
        stored = self._runner.run_task(lambda database: self._store_job.store_run(database, command))
        self._reschedule_job(self._provenance_job, PROVENANCE_DELAY_SECONDS)
        return stored

    def _reschedule_job(self, job: Job, delay_seconds: float = 0) -> None:
        if self._runner:
            self._runner.reschedule_job(job, delay_seconds)

    def _set_migration_progress(self, fraction: float) -> None:
        self.migration_percent = int(100 * fraction)
        self._on_change()

    def _set_findings(self, findings: tuple[ActiveFinding, ...], is_learning_complete: bool) -> None:
        self.findings = findings
        self.is_learning_complete = is_learning_complete
        self._on_change()

    def _set_problems(self, problems: list[str]) -> None:
        self.problems = problems
        self._on_change()
