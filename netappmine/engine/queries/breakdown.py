"""Total a period's traffic by company, by purpose and by country."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import cast

from sqlalchemy import Connection, Table, select

from netappmine.catalog.destinations import classify_contact
from netappmine.engine.queries.totals import TrafficCounts
from netappmine.enrichment.owners import get_address_country
from netappmine.model.breakdown import DIMENSIONS, BreakdownEntry, Dimension
from netappmine.store.driver import RowValues, build_in_clause
from netappmine.store.schema import contacts, names

MAX_APPS = 5


@dataclass
class _Totals:
    connection_count: int = 0
    bytes_out: int = 0
    bytes_in: int = 0
    bytes_by_app: Counter[str] = field(default_factory=Counter)


def read_breakdown(
    db_connection: Connection, contact_totals: Table, app_names_by_actor_id: Mapping[int, str]
) -> list[BreakdownEntry]:
    """Return the entries of each dimension in turn: the most bytes first, and the unknown value last.

    `contact_totals` has the `TrafficCounts` of each `contact_id`. Every connection counts once in each dimension.
    """
    query = (
        select(contacts.c.actor_id, contacts.c.ip, names.c.name, *contacts.c["proto", "port", "direction"])
        .add_columns(*contact_totals.c[TrafficCounts._fields])
        .join_from(contact_totals, contacts, contacts.c.id == contact_totals.c.contact_id)
        .outerjoin(names, names.c.id == contacts.c.host_id)
        .where(build_in_clause(contacts.c.actor_id, app_names_by_actor_id))
    )
    totals_by_key: defaultdict[tuple[Dimension, str | None], _Totals] = defaultdict(_Totals)
    with db_connection.execute(query) as result:
        counts_by_group = _sum_by_group(cast(sqlite3.Cursor, result.cursor))  # plain tuples, without a `Row` for each
    for (actor_id, *values), (connection_count, bytes_out, bytes_in) in counts_by_group.items():
        for key in zip(DIMENSIONS, values, strict=True):
            totals = totals_by_key[key]
            totals.connection_count += connection_count
            totals.bytes_out += bytes_out
            totals.bytes_in += bytes_in
            totals.bytes_by_app[app_names_by_actor_id[actor_id]] += bytes_out + bytes_in
    entries = [_build_entry(dimension, name, totals) for (dimension, name), totals in totals_by_key.items()]
    return sorted(
        entries, key=lambda entry: (DIMENSIONS.index(entry.by), not entry.name, -entry.byte_count, entry.name)
    )


def _sum_by_group(rows: Iterable[RowValues]) -> dict[tuple[int, *tuple[str | None, ...]], list[int]]:
    """Return the `TrafficCounts` of each actor id with its values of `DIMENSIONS`. There are far fewer than `rows`."""
    counts_by_group: dict[tuple[int, *tuple[str | None, ...]], list[int]] = defaultdict(lambda: [0, 0, 0])
    for actor_id, ip, host, proto, port, direction, connection_count, bytes_out, bytes_in in rows:
        info = classify_contact(host, proto, port, direction)
        counts = counts_by_group[actor_id, info.company, info.purpose, get_address_country(ip)]
        counts[0] += connection_count
        counts[1] += bytes_out
        counts[2] += bytes_in
    return counts_by_group


def _build_entry(dimension: Dimension, name: str | None, totals: _Totals) -> BreakdownEntry:
    apps = tuple(app for app, _ in totals.bytes_by_app.most_common(MAX_APPS))
    return BreakdownEntry(dimension, name, totals.connection_count, totals.bytes_out, totals.bytes_in, apps)
