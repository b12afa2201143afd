"""Compute the review of a database, against its own baseline or against that of a known-good database.

A review is the list of findings, each with its verdict, and the progress of learning.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress

from msgspec.structs import replace
from sqlalchemy import Connection

from netappmine.concepts.time_units import DAY, HOUR, MAX_TIMESTAMP, MINUTE
from netappmine.detection.baseline import BASELINE_VERSION, HostBaseline
from netappmine.detection.detection_engine import DetectionEngine
from netappmine.detection.events import TrafficEvent
from netappmine.detection.verdict_matching import build_review
from netappmine.engine.callbacks import ProgressCallback, ignore_progress
from netappmine.engine.findings.connection_counter import ConnectionCounter
from netappmine.engine.findings.detection_runner import DetectionRunner, feed_events, read_host_baseline
from netappmine.model.errors import UserError
from netappmine.model.findings import Finding
from netappmine.model.learning import MIN_BASELINE_DURATION, LearningProgress
from netappmine.model.time_periods import Period
from netappmine.model.verdicts import FindingReview, ReviewedFinding
from netappmine.store import counters, coverage, entities, findings, verdicts
from netappmine.store.database import Database, DatabaseBusyError, DiskFullError
from netappmine.store.locking import is_monitored

WEEK = 7 * DAY
DEFAULT_LEARNING_DURATION = 5 * DAY
MIN_DURATION_FOR_DEFAULT_LEARNING = 6 * DAY
"""A source with less monitored time than this learns from its first 60% instead."""
FLUSH_DELAY = 2 * MINUTE
"""The time after the last connection by which every delayed finding has been reported."""
BASELINE_PROGRESS_FRACTION = 0.8
"""The part of the reported progress that is spent on learning a known-good database."""


def compute_review(
    database: Database, learning_duration: int | None = None, on_progress: ProgressCallback = ignore_progress
) -> FindingReview:
    """Run detection over the history that has not been evaluated yet, and return the review.

    `learning_duration` defaults to the stored one; else to 5 days, or 60% of a source of 6 hours to 6 days. If it
    differs from the stored one, return only the findings that result from it, and store nothing.
    """
    is_live = database.path is not None and is_monitored(database.path)
    if learning_duration is None and database.is_writable() and not is_live:
        evaluate_new_replays(database, on_progress)
    with database.open_transaction() as db_connection:
        stored_duration = _read_learning_duration(db_connection)
        include_stored = learning_duration in (None, stored_duration)
        if learning_duration is None:
            learning_duration = stored_duration or _choose_learning_duration(_read_monitored_duration(db_connection))
        if learning_duration == stored_duration and is_live:  # the monitor keeps the stored findings current
            return read_stored_review(database)
        runner = DetectionRunner(database, learning_duration)
        runner.process_until(_read_history_end(db_connection) + FLUSH_DELAY, on_progress)
        return _build_review(db_connection, runner.read_findings(include_stored), runner.learning)


def compute_review_against(
    database: Database, known_good: Database, on_progress: ProgressCallback = ignore_progress
) -> FindingReview:
    """Evaluate `database` against a baseline learned from `known_good`, and apply the verdicts of `known_good`.

    All of `known_good` counts as normal, except the connections that caused its own pending findings.
    """
    own_review = compute_review(known_good) if _needs_detection(known_good) else read_stored_review(known_good)
    with known_good.open_transaction() as db_connection:
        if (known_span := coverage.read_history_span(db_connection)) is None:
            raise UserError(f"{known_good.name} holds no history to compare with")
        known_duration = _read_monitored_duration(db_connection)
        if known_duration < MIN_BASELINE_DURATION:
            raise UserError(f"{known_good.name} is too short: a baseline needs {MIN_BASELINE_DURATION // HOUR} hours")
        known_verdicts = verdicts.read_verdicts(db_connection)
        host_baseline = HostBaseline(BASELINE_VERSION, LearningProgress(min(known_duration, DEFAULT_LEARNING_DURATION)))
        engine = DetectionEngine(host_baseline, lambda actor_key: None)
        feed_events(
            engine,
            db_connection,
            Period(0, known_span.until),
            lambda fraction: on_progress(BASELINE_PROGRESS_FRACTION * fraction),
            is_excluded=_build_evidence_filter(finding for finding, _ in own_review.pending_findings),
        )
    engine.host.learning = engine.host.learning._replace(end_time=known_span.until)
    new_findings = _detect_after_baseline(
        engine,
        database,
        known_span.until,
        lambda fraction: on_progress(BASELINE_PROGRESS_FRACTION + (1 - BASELINE_PROGRESS_FRACTION) * fraction),
    )
    with database.open_transaction() as db_connection:
        new_findings = _set_current_names(db_connection, new_findings)
    return build_review(new_findings, known_verdicts, LearningProgress(known_duration, end_time=known_span.until))


def read_stored_review(database: Database) -> FindingReview:
    """Return the review of the stored findings, without running detection."""
    with database.open_transaction() as db_connection:
        if host_baseline := read_host_baseline(db_connection):
            learning = host_baseline.learning
        else:
            learning = LearningProgress(_read_learning_duration(db_connection) or DEFAULT_LEARNING_DURATION)
        return _build_review(
            db_connection,
            findings.read_findings(db_connection).values(),
            learning.add_monitored_periods(coverage.read_monitored_periods(db_connection)),
        )


def read_stored_findings(database: Database) -> list[ReviewedFinding]:
    with database.open_transaction() as db_connection:
        return _match_verdicts(db_connection, findings.read_findings(db_connection).values())


def store_findings_with_verdicts(database: Database, candidates: Iterable[Finding]) -> None:
    """Store those of `candidates` that have a verdict. A short history's findings are not stored otherwise."""
    with database.open_transaction(write=True) as db_connection:
        stored_findings = findings.read_findings(db_connection)
        new_findings = [finding for finding in candidates if finding.id not in stored_findings]
        reviewed_findings = _match_verdicts(db_connection, new_findings)
        findings.save_findings(db_connection, [finding for finding, verdict in reviewed_findings if verdict])


def evaluate_new_replays(database: Database, on_progress: ProgressCallback = ignore_progress, lag: int = 0) -> None:
    """Evaluate new replays and store their findings, unless another process changes the history meanwhile.

    The last `lag` of the history is left unevaluated, for a monitor that may still store connections there.
    """
    if not _needs_detection(database):
        return
    with database.open_transaction() as db_connection:
        revision = counters.read_counter(db_connection, counters.REVISION)
        runner = DetectionRunner(database, _read_learning_duration(db_connection) or DEFAULT_LEARNING_DURATION)
        runner.process_until(_read_history_end(db_connection) - lag, on_progress)
    with suppress(DatabaseBusyError, DiskFullError), database.open_transaction(write=True) as db_connection:
        if counters.read_counter(db_connection, counters.REVISION) == revision:
            runner.save_state()
            counters.write_counter(db_connection, counters.NEEDS_DETECTION, 0)


def _needs_detection(database: Database) -> bool:
    """Return whether `database` is a file with an unevaluated replay, and is long enough to learn from."""
    with database.open_transaction() as db_connection:
        can_learn = (
            _read_learning_duration(db_connection)
            or _read_monitored_duration(db_connection) >= MIN_DURATION_FOR_DEFAULT_LEARNING
        )
        has_new_replay = counters.read_counter(db_connection, counters.NEEDS_DETECTION)
    return bool(has_new_replay and can_learn and database.path)


def _detect_after_baseline(
    engine: DetectionEngine, database: Database, baseline_end: int, on_progress: ProgressCallback
) -> list[Finding]:
    """Pass the history of `database` to `engine` as if it followed `baseline_end`, and return the new findings.

    Its events are shifted by whole weeks, which preserves their hours and weekdays. The findings are shifted back.
    """
    with database.open_transaction() as db_connection:
        if (span := coverage.read_history_span(db_connection)) is None:
            return []
        time_shift = -((span.since - baseline_end) // WEEK) * WEEK
        engine.aggregator.changed_findings.clear()
        feed_events(engine, db_connection, Period(span.since, span.until + FLUSH_DELAY), on_progress, time_shift)
    new_findings = [finding for finding in engine.aggregator.changed_findings.values() if finding.time >= baseline_end]
    for finding in new_findings:
        finding.time -= time_shift
        finding.first_seen -= time_shift
        finding.last_seen -= time_shift
        if finding.alarm_time:
            finding.alarm_time -= time_shift
    with database.open_transaction() as db_connection:
        return [ConnectionCounter().recount(db_connection, finding, stored=None) for finding in new_findings]


def _choose_learning_duration(monitored_duration: int) -> int:
    if MIN_BASELINE_DURATION <= monitored_duration < MIN_DURATION_FOR_DEFAULT_LEARNING:
        return monitored_duration * 3 // 5
    return DEFAULT_LEARNING_DURATION


def _match_verdicts(db_connection: Connection, candidates: Collection[Finding]) -> list[ReviewedFinding]:
    return _build_review(db_connection, candidates, LearningProgress(0)).findings


def _build_review(
    db_connection: Connection, candidates: Collection[Finding], learning: LearningProgress
) -> FindingReview:
    return build_review(_set_current_names(db_connection, candidates), verdicts.read_verdicts(db_connection), learning)


def _set_current_names(db_connection: Connection, candidates: Collection[Finding]) -> list[Finding]:
    """Return copies of `candidates` with their applications' current names. Detection uses the original ones."""
    keys = {key for finding in candidates for key in (finding.app_key, finding.behalf_key) if key}
    names_by_key = entities.read_app_names(db_connection, keys)
    return [
        replace(
            finding,
            app=names_by_key.get(finding.app_key, finding.app),
            on_behalf_of=names_by_key.get(finding.behalf_key or "", finding.on_behalf_of),
        )
        for finding in candidates
    ]


def _read_learning_duration(db_connection: Connection) -> int:
    """Return the learning duration with which the stored findings were detected, or 0 if there is none."""
    return counters.read_counter(db_connection, counters.LEARNING_DURATION)


def _read_monitored_duration(db_connection: Connection) -> int:
    """Return the monitored time of the whole history, as the learning period counts it."""
    return LearningProgress(MAX_TIMESTAMP).add_monitored_periods(coverage.read_monitored_periods(db_connection)).elapsed


def _read_history_end(db_connection: Connection) -> int:
    span = coverage.read_history_span(db_connection)
    return span.until if span else 0


def _build_evidence_filter(pending_findings: Iterable[Finding]) -> Callable[[TrafficEvent], bool]:
    """Return a predicate that is true for the events that belong to one of `pending_findings`."""
    findings_by_app_key = defaultdict(list)
    for finding in pending_findings:
        findings_by_app_key[finding.app_key].append(finding)

    def is_evidence(event: TrafficEvent) -> bool:
        target = event.target
        return any(
            finding.first_seen <= event.time <= finding.last_seen
            and (
                finding.is_application_wide
                or target.network_group in finding.network_groups
                or target.name in finding.destinations
            )
            for finding in findings_by_app_key.get(target.actor.app.key, ())
        )

    return is_evidence
