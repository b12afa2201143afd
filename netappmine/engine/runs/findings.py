"""Find the findings about a run, without waiting for the monitor's detection to reach its end."""

from sqlalchemy import select

from netappmine.detection.verdict_matching import build_review
from netappmine.engine.callbacks import ignore_progress
from netappmine.engine.findings.detection_runner import DetectionRunner, feed_events
from netappmine.engine.findings.reviews import DEFAULT_LEARNING_DURATION, FLUSH_DELAY
from netappmine.model.runs import Run
from netappmine.model.time_periods import Period
from netappmine.model.verdicts import ReviewedFinding
from netappmine.store import counters, entities, verdicts
from netappmine.store.database import Database
from netappmine.store.schema import connection_rows, programs


def find_run_findings(database: Database, run: Run) -> list[ReviewedFinding]:
    """Return the pending findings of the run's actors that overlap it.

    The part of the run that the stored baseline does not cover is evaluated against that baseline. Nothing is stored.
    """
    with database.open_transaction() as db_connection:
        query = select(programs.c.actor_id).join_from(connection_rows, programs).distinct()
        if not (actor_ids := db_connection.scalars(query.where(connection_rows.c.run_id == run.id)).all()):
            return []
        actor_keys = {actor.key for actor in entities.read_actors(db_connection, actor_ids).values()}
        learning_duration = counters.read_counter(db_connection, counters.LEARNING_DURATION)
        runner = DetectionRunner(database, learning_duration or DEFAULT_LEARNING_DURATION)
        if runner.processed_until <= run.end:
            period = Period(max(runner.processed_until, run.start), run.end + FLUSH_DELAY)
            feed_events(runner.detection_engine, db_connection, period, ignore_progress)
        findings = [
            finding
            for finding in runner.read_findings()
            if finding.actor_key in actor_keys and finding.first_seen <= run.end and finding.last_seen >= run.start
        ]
        return build_review(findings, verdicts.read_verdicts(db_connection), runner.learning).pending_findings
