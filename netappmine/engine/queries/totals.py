"""Connection counts and bytes in one period, by contact and by domain.

The connections are scanned once, into a temporary table with a row for each contact. Every other total is derived
from that table. A connection counts if it overlaps the period; its bytes count if their slot starts in it.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Executable,
    FromClause,
    Select,
    Table,
    case,
    func,
    literal,
    select,
    union_all,
)

from netappmine.engine.queries.actors import build_app_names
from netappmine.engine.queries.aggregates import Aggregate, define_aggregate_tables
from netappmine.model.applications import ALL_APPS
from netappmine.model.time_periods import ALL_TIME, Period
from netappmine.store.driver import build_in_clause
from netappmine.store.schema import activity, connection_rows, contacts, names
from netappmine.store.time_filters import build_overlap_filter, build_range_filter


class TrafficCounts(NamedTuple):
    connection_count: int = 0
    bytes_out: int = 0
    bytes_in: int = 0


class AppTotals(NamedTuple):
    counts: TrafficCounts
    top_domains: list[str]


class DomainTotals(NamedTuple):
    name: str
    counts: TrafficCounts


class EndpointTotals(NamedTuple):
    """One actor's traffic to one service of a host, or of an address that has no host name."""

    domain_id: int
    host: str | None
    ip: str
    """The first address that was contacted."""
    proto: str
    port: int
    direction: str
    connection_count: int
    bytes_out: int
    bytes_in: int
    first_start: int


_CONTACT_TOTALS = define_aggregate_tables("contact_totals", ["contact_id"], TrafficCounts._fields, ["first_start"])
_DOMAIN_TOTALS = define_aggregate_tables(
    "domain_totals", ["actor_id", "domain_id"], TrafficCounts._fields, ["first_start"]
)


class PeriodTotals:
    """Rankings are by bytes in both directions. Of equal totals, the one with the earlier connection is first."""

    def __init__(self, period: Period, program_ids: Collection[int] | None = None) -> None:
        """With `program_ids`, only the connections of those programs count."""
        self.period = period
        rows = connection_rows.c
        first_slot_bytes: list[ColumnElement[int]] = [rows.first_slot_bytes_out, rows.first_slot_bytes_in]
        if period.since > 0:
            first_slot_bytes = [case((rows.start >= period.since, column), else_=0) for column in first_slot_bytes]
        first_slots = select(rows.contact_id, literal(1), *first_slot_bytes, rows.start).where(
            build_overlap_filter(period)
        )
        later_slots = (
            select(rows.contact_id, literal(0), activity.c.bytes_out, activity.c.bytes_in, rows.start)
            .join_from(activity, connection_rows)
            .where(build_range_filter(activity.c.start, period))
        )
        if program_ids is not None:
            first_slots = first_slots.where(build_in_clause(rows.program_id, program_ids))
            later_slots = later_slots.where(build_in_clause(rows.program_id, program_ids))
        is_whole_history = period == ALL_TIME and program_ids is None
        contact_table = _CONTACT_TOTALS.get_table(is_whole_history)
        self._by_contact = Aggregate(contact_table, first_slots, later_slots)
        contact_totals = select(
            contacts.c.actor_id, contacts.c.domain_id, *contact_table.c[*TrafficCounts._fields, "first_start"]
        ).join_from(contact_table, contacts, contacts.c.id == contact_table.c.contact_id)
        self._by_domain = Aggregate(_DOMAIN_TOTALS.get_table(is_whole_history), contact_totals)

    def read_actor_ids(self, db_connection: Connection) -> set[int]:
        """Return the ids of the actors that have a connection in the period."""
        return set(db_connection.scalars(select(self._load_domain_totals(db_connection).c.actor_id).distinct()))

    def read_app_totals(
        self,
        db_connection: Connection,
        classic: bool,
        all_apps_actor_ids: Collection[int],
        max_domains: int,
    ) -> dict[str, AppTotals]:
        """Return the totals by application name. Those of `*` cover `all_apps_actor_ids`."""
        totals = self._load_domain_totals(db_connection)
        app_names = build_app_names(classic)
        by_app = totals.join(app_names, app_names.c.actor_id == totals.c.actor_id)
        is_in_all_apps = build_in_clause(totals.c.actor_id, all_apps_actor_ids)
        sums = [func.sum(totals.c[name]) for name in TrafficCounts._fields]
        query: Executable = union_all(
            select(app_names.c.app_name, *sums).select_from(by_app).group_by(app_names.c.app_name),
            select(literal(ALL_APPS), *sums).where(is_in_all_apps),
        )
        app_totals = {
            app_name: AppTotals(TrafficCounts(*counts), [])
            for app_name, *counts in db_connection.execute(query)
            if None not in counts
        }
        domains = _select_domain_sums(totals, app_names.c.app_name).select_from(by_app).subquery()
        rank = func.row_number().over(partition_by=domains.c.app_name, order_by=_get_ranking(domains))
        ranked = select(domains.c.app_name, domains.c.domain_id, rank.label("rank")).subquery()
        top_domains = (
            select(ranked.c.app_name, names.c.name)
            .join_from(ranked, names, names.c.id == ranked.c.domain_id)
            .where(ranked.c.rank <= max_domains)
            .order_by(ranked.c.rank)
        )
        for app_name, domain in db_connection.execute(top_domains):
            app_totals[app_name].top_domains.append(domain)
        for top_domain in self.read_top_domains(db_connection, all_apps_actor_ids, max_domains).values():
            app_totals[ALL_APPS].top_domains.append(top_domain.name)
        return app_totals

    def read_counts(self, db_connection: Connection, actor_ids: Collection[int]) -> TrafficCounts:
        totals = self._load_domain_totals(db_connection)
        sums = (func.coalesce(func.sum(totals.c[name]), 0) for name in TrafficCounts._fields)
        query = select(*sums).where(build_in_clause(totals.c.actor_id, actor_ids))
        return TrafficCounts(*db_connection.execute(query).one())

    def count_domains(self, db_connection: Connection, actor_ids: Collection[int]) -> int:
        totals = self._load_domain_totals(db_connection)
        query = select(func.count(totals.c.domain_id.distinct())).where(build_in_clause(totals.c.actor_id, actor_ids))
        return db_connection.execute(query).scalar_one()

    def read_top_domains(
        self, db_connection: Connection, actor_ids: Collection[int], limit: int
    ) -> dict[int, DomainTotals]:
        """Return the highest-ranking domains in order, by name id."""
        totals = self._load_domain_totals(db_connection)
        domains = _select_domain_sums(totals).where(build_in_clause(totals.c.actor_id, actor_ids)).subquery()
        query = (
            select(names.c.id, names.c.name, *domains.c[TrafficCounts._fields])
            .join_from(domains, names, names.c.id == domains.c.domain_id)
            .order_by(*_get_ranking(domains))
            .limit(limit)
        )
        rows = db_connection.execute(query)
        return {domain_id: DomainTotals(name, TrafficCounts(*counts)) for domain_id, name, *counts in rows}

    def read_hosts(self, db_connection: Connection, actor_ids: Collection[int]) -> Sequence[str]:
        totals = self._by_contact.load(db_connection)
        host_ids = (
            select(contacts.c.host_id)
            .join_from(totals, contacts, contacts.c.id == totals.c.contact_id)
            .where(build_in_clause(contacts.c.actor_id, actor_ids))
        )
        return db_connection.scalars(select(names.c.name).where(names.c.id.in_(host_ids))).all()

    def iter_top_endpoints(
        self, db_connection: Connection, actor_ids: Collection[int], domain_ids: Collection[int], limit: int
    ) -> Iterator[EndpointTotals]:
        """Yield at most `limit` endpoints of each domain, ordered by domain id and then by rank."""
        totals = self._by_contact.load(db_connection)
        contact_totals = (
            select(contacts.c.domain_id, totals.c.contact_id)
            .join_from(totals, contacts, contacts.c.id == totals.c.contact_id)
            .where(build_in_clause(contacts.c.actor_id, actor_ids), build_in_clause(contacts.c.domain_id, domain_ids))
        )
        # SQLite takes the bare column `contact_id` from the row that has the minimum `first_start`.
        named = (
            contact_totals.add_columns(*_get_sums(totals))
            .where(contacts.c.host_id.is_not(None))
            .group_by(*contacts.c["host_id", "actor_id", "port", "proto", "direction"])
        )
        unnamed = contact_totals.add_columns(*totals.c[*TrafficCounts._fields, "first_start"]).where(
            contacts.c.host_id.is_(None)
        )
        endpoints = named.union_all(unnamed).subquery()
        rank = func.row_number().over(partition_by=endpoints.c.domain_id, order_by=_get_ranking(endpoints))
        ranked = select(endpoints, rank.label("rank")).subquery()
        query = (
            select(ranked.c.domain_id, names.c.name, *contacts.c["ip", "proto", "port", "direction"])
            .add_columns(*ranked.c[*TrafficCounts._fields, "first_start"])
            .join_from(ranked, contacts, contacts.c.id == ranked.c.contact_id)
            .outerjoin(names, names.c.id == contacts.c.host_id)
            .where(ranked.c.rank <= limit)
            .order_by(ranked.c.domain_id, ranked.c.rank)
        )
        with db_connection.execute(query) as rows:
            yield from map(EndpointTotals._make, rows)

    def load_contact_totals(self, db_connection: Connection) -> Table:
        """Return the temporary table with the `TrafficCounts` of each `contact_id`."""
        return self._by_contact.load(db_connection)

    def _load_domain_totals(self, db_connection: Connection) -> Table:
        self._by_contact.load(db_connection)
        return self._by_domain.load(db_connection)


def _select_domain_sums(totals: Table, *other_keys: ColumnElement[Any]) -> Select[*tuple[Any, ...]]:
    return select(totals.c.domain_id, *_get_sums(totals), *other_keys).group_by(totals.c.domain_id, *other_keys)


def _get_sums(totals: FromClause) -> list[ColumnElement[int]]:
    sums: list[ColumnElement[int]] = [func.sum(totals.c[name]).label(name) for name in TrafficCounts._fields]
    return [*sums, func.min(totals.c.first_start).label("first_start")]


def _get_ranking(totals: FromClause) -> list[ColumnElement[int]]:
    return [(totals.c.bytes_out + totals.c.bytes_in).desc(), totals.c.first_start]
