"""Publish what a write adds to the history, by comparing the database before and after it.

No state is kept. Whatever is already stored is not an event, so a restart, a replay or an undone verdict repeats none.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import func, select

from netappmine.concepts import clock
from netappmine.daemon.monitor.events.publisher import EventPublisher
from netappmine.engine.findings.reviews import read_stored_findings
from netappmine.model.applications import Application
from netappmine.model.events import EventKind
from netappmine.model.verdicts import FLAGGED, ReviewedFinding
from netappmine.presentation.event_subjects import build_finding_event, build_new_application_event
from netappmine.store.database import Database
from netappmine.store.schema import apps


@contextmanager
def publish_new_findings(database: Database, publisher: EventPublisher) -> Iterator[None]:
    """Publish each finding that the block stores as pending, reopens, or turns from a note into an alarm."""
    if not (publisher.has_consumer("alarm") or publisher.has_consumer("note")):
        yield
        return
    old_kinds = {reviewed.finding.id: _get_event_kind(reviewed) for reviewed in read_stored_findings(database)}
    yield
    for reviewed in read_stored_findings(database):
        kind = _get_event_kind(reviewed)
        if kind and old_kinds.get(reviewed.finding.id) not in (kind, "alarm"):
            publisher.publish_row(build_finding_event(kind, reviewed))


@contextmanager
def publish_new_applications(database: Database, publisher: EventPublisher) -> Iterator[None]:
    """Publish each identified application that the block adds."""
    if not publisher.has_consumer("new-application"):
        yield
        return
    with database.open_transaction() as db_connection:
        last_id = db_connection.scalar(select(func.max(apps.c.id))) or 0
    yield
    with database.open_transaction() as db_connection:
        rows = db_connection.execute(
            select(*apps.c["key", "name", "path", "first_seen"]).where(apps.c.id > last_id)
        ).all()
    for key, name, path, first_seen in rows:
        app = Application(key, name, path)
        if key and not app.is_inferred:
            publisher.publish_row(build_new_application_event(app, first_seen or clock.get_current_timestamp()))


def _get_event_kind(reviewed: ReviewedFinding) -> EventKind | None:
    """A flagged finding is an alarm at any severity, as in `MonitorStatus.alarms`."""
    if not reviewed.is_pending:
        return None
    return "alarm" if reviewed.finding.is_alarm or reviewed.status == FLAGGED else "note"
