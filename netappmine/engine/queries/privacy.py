"""Rank actors by their traffic to telemetry and advertising hosts."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from sqlalchemy import Connection, Table, func, or_, select

from netappmine.catalog.destinations import classify_destination
from netappmine.concepts.dns import DNS_PORT
from netappmine.engine.queries.actors import get_app_name
from netappmine.engine.queries.totals import TrafficCounts
from netappmine.model.applications import Actor
from netappmine.model.privacy import PrivacyEntry
from netappmine.model.purposes import Purpose, get_group_purposes
from netappmine.store.driver import build_in_clause
from netappmine.store.schema import contacts, names

TRACKING_PURPOSES = get_group_purposes("tracking")


@dataclass
class _ActorTotals:
    """All fields but `total_connection_count` cover only `TRACKING_PURPOSES`. The counters count connections."""

    total_connection_count: int = 0
    bytes_out: int = 0
    bytes_in: int = 0
    purposes: Counter[Purpose] = field(default_factory=Counter)
    companies: Counter[str] = field(default_factory=Counter)
    hosts: Counter[str] = field(default_factory=Counter)


def read_privacy_entries(
    db_connection: Connection, contact_totals: Table, actors_by_id: Mapping[int, Actor], classic: bool
) -> list[PrivacyEntry]:
    """Return an entry for each of `actors_by_id` that has such traffic, by descending connection count.

    `contact_totals` has the `TrafficCounts` of each `contact_id`.
    """
    query = (
        select(names.c.name, *contacts.c["actor_id", "proto", "port"])
        .add_columns(*map(func.sum, contact_totals.c[TrafficCounts._fields]))
        .join_from(contact_totals, contacts, contacts.c.id == contact_totals.c.contact_id)
        .outerjoin(names, names.c.id == contacts.c.host_id)
        .where(
            build_in_clause(contacts.c.actor_id, actors_by_id),
            contacts.c.direction == "out",
            contacts.c.port != DNS_PORT,
            or_(contacts.c.zone == "internet", contacts.c.host_id.is_not(None)),  # a proxy may be in any zone
        )
        .group_by(*contacts.c["actor_id", "host_id", "proto", "port"])
    )
    totals_by_names: defaultdict[tuple[str, str | None], _ActorTotals] = defaultdict(_ActorTotals)
    for host, actor_id, proto, port, connection_count, bytes_out, bytes_in in db_connection.execute(query):
        actor = actors_by_id[actor_id]
        totals = totals_by_names[get_app_name(actor, classic), actor.behalf and actor.behalf.name]
        totals.total_connection_count += connection_count
        info = classify_destination(host, proto, port)
        if info.purpose and info.purpose in TRACKING_PURPOSES:
            totals.bytes_out += bytes_out
            totals.bytes_in += bytes_in
            totals.purposes[info.purpose] += connection_count
            totals.hosts[host] += connection_count
            if info.company:
                totals.companies[info.company] += connection_count
    entries = [_build_entry(*actor_names, totals) for actor_names, totals in totals_by_names.items() if totals.hosts]
    return sorted(entries, key=lambda entry: (-entry.connections, -entry.bytes_out, entry.app))


def _build_entry(app: str, on_behalf_of: str | None, totals: _ActorTotals) -> PrivacyEntry:
    connection_count = totals.purposes.total()
    return PrivacyEntry(
        app=app,
        on_behalf_of=on_behalf_of,
        connections=connection_count,
        telemetry_connections=totals.purposes["telemetry"],
        ads_connections=totals.purposes["ads"],
        share=connection_count / max(totals.total_connection_count, 1),
        bytes_out=totals.bytes_out,
        bytes_in=totals.bytes_in,
        companies=_sort_by_count(totals.companies),
        hosts=_sort_by_count(totals.hosts),
    )


def _sort_by_count(counts: Counter[str]) -> tuple[str, ...]:
    return tuple(sorted(counts, key=lambda name: (-counts[name], name)))
