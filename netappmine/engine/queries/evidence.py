"""The traffic that a finding refers to."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, case, false, func, literal, select, union_all

from netappmine.concepts.clock import compute_time_steps
from netappmine.concepts.time_units import DAY
from netappmine.engine.queries.actors import build_actor_filter
from netappmine.engine.queries.expressions import register_functions
from netappmine.engine.queries.filters import build_dns_and_loopback_filter, build_item_filter
from netappmine.engine.queries.slots import build_slots
from netappmine.model.findings import EvidenceTimeline, Finding
from netappmine.model.time_periods import Period
from netappmine.store import coverage
from netappmine.store.schema import actors, apps, connection_rows, listeners
from netappmine.store.time_filters import build_overlap_filter, build_range_filter

DURATION_BEFORE = 7 * DAY
DURATION_AFTER = 3 * DAY


def read_timeline(db_connection: Connection, finding: Finding) -> EvidenceTimeline:
    """Count the bytes sent in each step for an upload, and the connections opened for any other finding.

    Like the finding's own count, it omits the DNS lookups that precede its connections.
    """
    window = Period(finding.first_seen - DURATION_BEFORE, max(finding.last_seen, finding.time) + DURATION_AFTER)
    period = window.intersect(coverage.read_history_span(db_connection) or window) or window
    since, step_length, step_count = compute_time_steps(period)
    conditions = _build_conditions(db_connection, finding, include_lookups=finding.concerns_lookups)
    is_in_bytes = finding.kind == "upload"
    if is_in_bytes:
        slots = build_slots(period, *conditions)
        samples = select(slots.c.start, slots.c.bytes_out.label("value")).subquery()
    else:
        is_in_period = build_range_filter(connection_rows.c.start, period)
        samples = select(connection_rows.c.start, literal(1).label("value")).where(is_in_period, *conditions).subquery()
    step_index = (samples.c.start - since) // step_length
    has_traffic = finding.connection_count > 0 or finding.concerns_lookups
    is_of_finding = samples.c.start.between(finding.first_seen, finding.last_seen) if has_traffic else false()
    query = select(step_index, func.sum(samples.c.value), func.sum(case((is_of_finding, samples.c.value), else_=0)))
    sums_by_step = {index: sums for index, *sums in db_connection.execute(query.group_by(step_index))}
    step_sums = [sums_by_step.get(index, (0, 0)) for index in range(step_count)]
    return EvidenceTimeline(
        since=since,
        step=step_length,
        values=[value for value, _ in step_sums],
        finding_values=[finding_value for _, finding_value in step_sums],
        is_in_bytes=is_in_bytes,
        detection_time=finding.time,
    )


def count_connections(db_connection: Connection, finding: Finding, period: Period) -> int:
    """Return the number of the finding's connections that start in `period`, without DNS lookups."""
    conditions = _build_conditions(db_connection, finding, include_lookups=False)
    query = select(func.count()).where(build_range_filter(connection_rows.c.start, period), *conditions)
    return db_connection.scalars(query).one()


def read_connection_ids(db_connection: Connection, finding: Finding, limit: int) -> Sequence[int]:
    """Return the ids of the finding's oldest connections."""
    query = (
        select(connection_rows.c.id)
        .where(build_overlap_filter(Period(finding.first_seen, finding.last_seen + 1)))
        .where(*_build_conditions(db_connection, finding))
        .order_by(connection_rows.c.start, connection_rows.c.id)
    )
    return db_connection.scalars(query.limit(limit)).all()


def read_process_ids(db_connection: Connection, finding: Finding) -> dict[int, int]:
    """Return, by process id, when the process last opened one of the finding's connections or began to listen."""
    period = Period(finding.first_seen)
    sources = [
        select(connection_rows.c.pid, connection_rows.c.start).where(
            build_overlap_filter(period), *_build_conditions(db_connection, finding)
        )
    ]
    if not finding.evidence_items:
        is_own_listener = build_actor_filter(listeners.c.program_id, _read_actor_ids(db_connection, finding))
        sources.append(
            select(listeners.c.pid, listeners.c.start).where(
                build_range_filter(listeners.c.start, period), is_own_listener
            )
        )
    sockets = union_all(*sources).subquery()
    query = select(sockets.c.pid, func.max(sockets.c.start)).where(sockets.c.pid > 0).group_by(sockets.c.pid)
    return dict(db_connection.execute(query).all())


def _build_conditions(
    db_connection: Connection, finding: Finding, include_lookups: bool = True
) -> list[ColumnElement[bool]]:
    actor_ids = _read_actor_ids(db_connection, finding)
    conditions = [build_actor_filter(connection_rows.c.program_id, actor_ids)]
    if items := finding.evidence_items:
        register_functions(db_connection)
        conditions.append(build_item_filter(items, {finding.app: actor_ids}, include_lookups=include_lookups))
    elif not include_lookups:
        conditions.append(build_dns_and_loopback_filter(words=()))
    return conditions


def _read_actor_ids(db_connection: Connection, finding: Finding) -> Sequence[int]:
    behalf = apps.alias("behalf")
    query = (
        select(actors.c.id)
        .join(apps, apps.c.id == actors.c.app_id)
        .outerjoin(behalf, behalf.c.id == actors.c.behalf_id)
        .where(apps.c.key == finding.app_key, behalf.c.key == finding.behalf_key)
    )
    return db_connection.scalars(query).all()
