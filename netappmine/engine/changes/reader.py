"""Read the input of a comparison. Only the first-seen tables are read for the whole history."""

import json
from collections import defaultdict
from collections.abc import Mapping

from sqlalchemy import Connection, func, select

from netappmine.changes.inputs import ActorHistory, ComparisonInput, ContactTraffic, HourlyBytes
from netappmine.concepts.time_units import DAY, HOUR, MAX_TIMESTAMP
from netappmine.engine.queries.slots import build_slots
from netappmine.model.applications import Actor, Program
from netappmine.model.patterns import TrafficTotals
from netappmine.model.time_periods import Period
from netappmine.store import coverage, entities
from netappmine.store.contacts import read_contacts
from netappmine.store.schema import (
    IS_LONG_CONNECTION,
    activity,
    connection_rows,
    contacts,
    first_contacts,
    names,
    programs,
)
from netappmine.store.time_filters import build_overlap_filter, build_range_filter

MAX_REFERENCE_DURATION = 28 * DAY
MAX_REFERENCE_CONNECTIONS = 150_000

_ROWS = connection_rows.c


def read_comparison_input(db_connection: Connection, period: Period) -> ComparisonInput:
    window = Period(_find_reference_start(db_connection, period.since), period.until)
    actors = entities.read_actors(db_connection)
    traffic = _read_traffic(db_connection, window, period, actors)
    return ComparisonInput(
        period=period,
        monitored_periods=coverage.read_monitored_periods(db_connection),
        actors=_read_histories(db_connection, window, period, actors, traffic),
        traffic=traffic,
    )


def _find_reference_start(db_connection: Connection, since: int) -> int:
    """The reference ends at the last connection before `since`, so that a long shutdown does not empty it."""
    earlier_starts = select(_ROWS.start).where(_ROWS.start < since).order_by(_ROWS.start.desc()).limit(1)
    last_start = db_connection.scalar(earlier_starts) or since
    oldest_start = db_connection.scalar(earlier_starts.offset(MAX_REFERENCE_CONNECTIONS)) or 0
    return max(last_start - MAX_REFERENCE_DURATION, oldest_start)


def _read_traffic(
    db_connection: Connection, window: Period, period: Period, actors: dict[int, Actor]
) -> list[ContactTraffic]:
    """As in all totals, a connection counts if it overlaps `period`, and bytes count if their slot starts in it."""
    starts_in_period = _ROWS.start >= period.since
    overlaps_period = _ROWS.end >= period.since
    query = (
        select(
            _ROWS.contact_id,
            func.json_group_array(_ROWS.start),
            func.count().filter(overlaps_period),
            func.count(_ROWS.rule_id).filter(overlaps_period),
            func.coalesce(func.sum(_ROWS.first_slot_bytes_out).filter(starts_in_period), 0),
            func.coalesce(func.sum(_ROWS.first_slot_bytes_in).filter(starts_in_period), 0),
        )
        .where(build_overlap_filter(window))
        .group_by(_ROWS.contact_id)
    )
    rows = db_connection.execute(query).all()
    contacts_by_id = entities.RowsById(read_contacts(db_connection, (row.contact_id for row in rows), actors))
    later_bytes = _read_later_slot_bytes(db_connection, period)
    long_connections = _read_long_connections(db_connection, window)
    traffic = []
    for contact_id, start_times, connection_count, blocked_count, bytes_out, bytes_in in rows:
        later_bytes_out, later_bytes_in = later_bytes.get(contact_id, (0, 0))
        traffic.append(
            ContactTraffic(
                contact=contacts_by_id[contact_id],
                start_times=json.loads(start_times),
                long_connections=long_connections.get(contact_id, ()),
                totals=TrafficTotals(connection_count, bytes_out + later_bytes_out, bytes_in + later_bytes_in),
                blocked_count=blocked_count,
            )
        )
    return traffic


def _read_later_slot_bytes(db_connection: Connection, period: Period) -> dict[int, tuple[int, int]]:
    query = (
        select(_ROWS.contact_id, func.sum(activity.c.bytes_out), func.sum(activity.c.bytes_in))
        .join_from(activity, connection_rows)
        .where(build_range_filter(activity.c.start, period))
        .group_by(_ROWS.contact_id)
    )
    return {contact_id: (bytes_out, bytes_in) for contact_id, bytes_out, bytes_in in db_connection.execute(query)}


def _read_long_connections(db_connection: Connection, window: Period) -> dict[int, list[Period]]:
    # The addition makes SQLite use the partial index on `end`, and not the index on `start`.
    query = select(*_ROWS["contact_id", "start", "end"]).where(
        IS_LONG_CONNECTION, _ROWS.end >= window.since, _ROWS.start + 0 < window.until
    )
    connections_by_contact = defaultdict(list)
    for contact_id, start, end in db_connection.execute(query):
        connections_by_contact[contact_id].append(Period(start, min(end, window.until)))
    return connections_by_contact


def _read_histories(
    db_connection: Connection,
    window: Period,
    period: Period,
    actors: Mapping[int, Actor],
    traffic: list[ContactTraffic],
) -> dict[Actor, ActorHistory]:
    first_seen_times: dict[Actor, int] = defaultdict(lambda: MAX_TIMESTAMP)
    domain_counts: dict[Actor, int] = defaultdict(int)
    earlier_domain_count = func.count(first_contacts.c.domain_id.distinct()).filter(
        build_range_filter(first_contacts.c.first_seen, Period(window.since, period.since))
    )
    query = select(first_contacts.c.actor_id, func.min(first_contacts.c.first_seen), earlier_domain_count)
    for actor_id, first_seen, domain_count in db_connection.execute(query.group_by(first_contacts.c.actor_id)):
        actor = actors[actor_id]
        first_seen_times[actor] = min(first_seen_times[actor], first_seen)
        domain_counts[actor] += domain_count
    for member in traffic:  # a salvaged database can lack first-seen times
        actor = member.contact.actor
        first_seen_times[actor] = min(first_seen_times[actor], *member.start_times)
    programs_by_actor = defaultdict(list)
    for actor_id, *fields in db_connection.execute(select(programs.c.actor_id, *programs.c[Program._fields])):
        programs_by_actor[actors[actor_id]].append(Program(*fields))
    known_names = _read_known_names(db_connection, period, actors)
    hourly_bytes = _read_hourly_bytes(db_connection, window, period, actors)
    return {
        actor: ActorHistory(
            first_seen=first_seen,
            recent_domain_count=domain_counts[actor],
            known_names=known_names[actor],
            programs=programs_by_actor[actor],
            hourly_bytes=hourly_bytes[actor],
        )
        for actor, first_seen in first_seen_times.items()
    }


def _read_known_names(
    db_connection: Connection, period: Period, actors: Mapping[int, Actor]
) -> dict[Actor, dict[str, set[str]]]:
    contact_ids = select(_ROWS.contact_id).where(build_overlap_filter(period))
    domain_ids = select(contacts.c.domain_id).where(contacts.c.id.in_(contact_ids))
    domains = names.alias("domains")
    query = (
        select(first_contacts.c.actor_id, domains.c.name, names.c.name)
        .join_from(first_contacts, names, names.c.id == first_contacts.c.name_id)
        .join(domains, domains.c.id == first_contacts.c.domain_id)
        .where(first_contacts.c.first_seen < period.since, first_contacts.c.domain_id.in_(domain_ids))
    )
    names_by_actor: dict[Actor, dict[str, set[str]]] = defaultdict(dict)
    for actor_id, domain, name in db_connection.execute(query):
        names_by_actor[actors[actor_id]].setdefault(domain, set()).add(name)
    return names_by_actor


def _read_hourly_bytes(
    db_connection: Connection, window: Period, period: Period, actors: Mapping[int, Actor]
) -> dict[Actor, list[HourlyBytes]]:
    slots = build_slots(window, _ROWS.contact_id.not_in(select(contacts.c.id).where(contacts.c.zone == "loopback")))
    hour_start = slots.c.start - (slots.c.start + (-period.since % HOUR)) % HOUR
    query = (
        select(hour_start, programs.c.actor_id, func.sum(slots.c.bytes_out), func.sum(slots.c.bytes_in))
        .join_from(slots, programs, programs.c.id == slots.c.program_id)
        .group_by(hour_start, programs.c.actor_id)
        .order_by(hour_start)
    )
    hours_by_actor = defaultdict(list)
    for start, actor_id, bytes_out, bytes_in in db_connection.execute(query):
        hours_by_actor[actors[actor_id]].append(HourlyBytes(start, bytes_out, bytes_in))
    return hours_by_actor
