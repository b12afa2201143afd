"""Run detection over the committed history, and store its baseline and findings."""

from collections import ChainMap
from collections.abc import Callable, Collection
from itertools import filterfalse

from sqlalchemy import Connection

from netappmine.detection import erasure
from netappmine.detection.baseline import BASELINE_VERSION, AppBaseline, HostBaseline
from netappmine.detection.detection_engine import DetectionEngine
from netappmine.detection.events import TrafficEvent
from netappmine.detection.reconciliation import apply_stored_id, assign_stored_ids
from netappmine.engine.callbacks import ProgressCallback, ignore_progress
from netappmine.engine.findings.connection_counter import ConnectionCounter
from netappmine.engine.findings.event_feed import EventFeed
from netappmine.model.findings import Finding
from netappmine.model.learning import LearningProgress
from netappmine.model.time_periods import Period
from netappmine.store import counters, coverage, findings, verdicts
from netappmine.store.database import Database
from netappmine.store.documents import DocumentStore

HOST_BASELINE = DocumentStore[HostBaseline]("host", HostBaseline)
APP_BASELINES = DocumentStore[AppBaseline]("app", AppBaseline)


class DetectionRunner:
    """Connects a `DetectionEngine` to a database. It writes only in `save_findings` and `save_state`."""

    def __init__(self, database: Database, learning_duration: int, resume: bool = True) -> None:
        """With `resume`, continue from the stored baseline if it was learned with the same `learning_duration`."""
        self._database = database
        self._counter = ConnectionCounter()
        with database.open_transaction() as db_connection:
            host_baseline = read_host_baseline(db_connection) if resume else None
            self._has_stored_baseline = (
                host_baseline is not None and host_baseline.learning.duration == learning_duration
            )
            stored = findings.read_findings(db_connection)
        if host_baseline is None or not self._has_stored_baseline:
            host_baseline = HostBaseline(BASELINE_VERSION, LearningProgress(learning_duration))
        self.detection_engine = DetectionEngine(host_baseline, self._load_app_baseline)
        self.detection_engine.aggregator.reserved_ids = {
            finding.id: (finding.actor_key, finding.first_seen) for finding in stored.values()
        }

    @property
    def learning(self) -> LearningProgress:
        return self.detection_engine.host.learning

    @property
    def processed_until(self) -> int:
        return self.detection_engine.host.until

    @property
    def has_significant_change(self) -> bool:
        return self.detection_engine.aggregator.has_significant_change

    @property
    def loaded_baseline_count(self) -> int:
        return len(self.detection_engine.apps)

    def process_until(self, until: int, on_progress: ProgressCallback = ignore_progress) -> None:
        """Evaluate the stored events from `processed_until` to the timestamp `until`."""
        host_baseline = self.detection_engine.host
        with self._database.open_transaction() as db_connection:
            if host_baseline.learning.completed_share < 1:
                host_baseline.learning = host_baseline.learning.add_monitored_periods(
                    coverage.read_monitored_periods(db_connection)
                )
            feed_events(self.detection_engine, db_connection, Period(host_baseline.until, until), on_progress)

    def read_findings(self, include_stored: bool = True) -> list[Finding]:
        """Return the findings that have changed since the last save, and by default all other stored ones."""
        with self._database.open_transaction() as db_connection:
            stored = findings.read_findings(db_connection)
            changed = self._reconcile_changes(db_connection, stored)
        return list((stored | changed if include_stored else changed).values())

    def save_findings(self) -> None:
        """Store the findings that have changed, but not the baseline."""
        aggregator = self.detection_engine.aggregator
        if self._has_stored_baseline and not aggregator.changed_findings:
            return
        with self._database.open_transaction(write=True) as db_connection:
            counters.write_counter(db_connection, counters.LEARNING_DURATION, self.learning.duration)
            changed = self._reconcile_changes(db_connection, findings.read_findings(db_connection))
            findings.save_findings(db_connection, changed.values())
        aggregator.changed_findings = {}
        aggregator.has_significant_change = False

    def save_state(self) -> None:
        """Store the findings and the baseline, and evict each actor's baseline until its next event."""
        engine = self.detection_engine
        with self._database.open_transaction(write=True) as db_connection:
            self.save_findings()
            if not self._has_stored_baseline:
                APP_BASELINES.delete_many(db_connection)
            APP_BASELINES.save_many(db_connection, engine.apps)
            HOST_BASELINE.save_many(db_connection, {"": engine.host})
        self._has_stored_baseline = True
        engine.apps = {}

    def _load_app_baseline(self, actor_key: str) -> AppBaseline | None:
        if not self._has_stored_baseline:
            return None
        with self._database.open_transaction() as db_connection:
            return APP_BASELINES.read(db_connection, actor_key)

    def _reconcile_changes(self, db_connection: Connection, stored: dict[str, Finding]) -> dict[str, Finding]:
        """Return the changed findings by their stored id, each merged with the stored one of its cause."""
        aggregator = self.detection_engine.aggregator
        if aggregator.new_findings:
            new_ids = {finding.id for finding in aggregator.new_findings}
            claimed_ids = {
                finding.stored_id or finding.id
                for app in self.detection_engine.apps.values()
                for finding in app.findings.values()
                if finding.id not in new_ids
            }
            assign_stored_ids(aggregator.new_findings, stored, claimed_ids, verdicts.read_verdicts(db_connection))
            aggregator.new_findings = []
        changes: dict[str, Finding] = {}
        for finding in aggregator.changed_findings.values():
            reconciled = apply_stored_id(finding, ChainMap(changes, stored))
            changes[reconciled.id] = self._counter.recount(db_connection, reconciled, stored.get(reconciled.id))
        return changes


def feed_events(
    engine: DetectionEngine,
    db_connection: Connection,
    period: Period,
    on_progress: ProgressCallback,
    time_shift: int = 0,
    is_excluded: Callable[[TrafficEvent], bool] | None = None,
) -> None:
    """Pass the events that start in `period` to `engine`, with `time_shift` added to every timestamp."""
    first_time = None
    for events in EventFeed(db_connection, time_shift).iter_batches(period):
        engine.process_events(filterfalse(is_excluded, events) if is_excluded else events)
        batch_time = events[0].time - time_shift
        first_time = first_time or batch_time
        on_progress((batch_time - first_time) / max(1, period.until - first_time))
    engine.advance_to(period.until + time_shift)


def read_host_baseline(db_connection: Connection) -> HostBaseline | None:
    """Return the stored host baseline, or None if there is none for the current `BASELINE_VERSION`."""
    host_baseline = HOST_BASELINE.read(db_connection)
    return host_baseline if host_baseline and host_baseline.version == BASELINE_VERSION else None


def invalidate_baseline(db_connection: Connection, timestamp: int) -> None:
    """Discard the baseline if it covers `timestamp`, where connections were added. Stored findings are kept."""
    if (host_baseline := read_host_baseline(db_connection)) and timestamp < host_baseline.until:
        HOST_BASELINE.delete_many(db_connection)


def erase_detection_state(db_connection: Connection, period: Period, app_keys: Collection[str] | None) -> None:
    """Erase `period` from the findings and baselines of `app_keys`, or of all applications if that is None."""
    erased_ids = [
        finding.id
        for finding in findings.read_findings(db_connection).values()
        if erasure.is_finding_erased(finding, period, app_keys)
    ]
    findings.delete_findings(db_connection, erased_ids)
    if (host_baseline := read_host_baseline(db_connection)) is None:
        HOST_BASELINE.delete_many(db_connection)
        APP_BASELINES.delete_many(db_connection)
        return
    erasure.erase_from_host_baseline(host_baseline, app_keys)
    for actor_key in APP_BASELINES.list_keys(db_connection):
        app_baseline = APP_BASELINES.read(db_connection, actor_key)
        if app_baseline and erasure.erase_from_app_baseline(app_baseline, period, app_keys):
            APP_BASELINES.save_many(db_connection, {actor_key: app_baseline})
        else:
            APP_BASELINES.delete_many(db_connection, [actor_key])
            host_baseline.usual_hours.pop(actor_key, None)
            host_baseline.off_hours_actors.pop(actor_key, None)
            host_baseline.routine_deadlines.pop(actor_key, None)
            host_baseline.browser_keys.pop(actor_key, None)
    if APP_BASELINES.list_keys(db_connection):
        HOST_BASELINE.save_many(db_connection, {"": host_baseline})
    else:  # no baseline is left, so learning restarts
        HOST_BASELINE.delete_many(db_connection)
