"""Erase the rows in which other programs repeat the host names of an erased application.

A local proxy stores each name on its inbound connection and on the onward one. A resolver stores it as a lookup.
A connection with an unidentified owner takes it from the application's lookup. A name is *exclusive* if it occurs
in no other kind of connection, and only exclusive names are erased.
"""

from collections.abc import Collection
from functools import cache, partial

from sqlalchemy import Connection, Select, bindparam, delete, insert, select, union, update

from netappmine.engine.retention.seen_times import erase_connections, erase_first_contacts
from netappmine.enrichment.owners import get_address_label
from netappmine.model.time_periods import Period
from netappmine.store.driver import Condition, build_in_clause
from netappmine.store.entities import EntityRegistry
from netappmine.store.first_seen import add_first_seen, recompute_first_seen
from netappmine.store.records import add_records, subtract_records
from netappmine.store.schema import connection_rows, contacts, first_contacts, local_addresses, lookups
from netappmine.store.time_filters import build_overlap_filter, build_range_filter


def build_name_filter(period: Period, name_ids: Collection[int]) -> Condition:
    """Select the connections in `period` whose host or domain is one of `name_ids`."""
    has_name = build_in_clause(contacts.c.host_id, name_ids) | build_in_clause(contacts.c.domain_id, name_ids)
    return build_overlap_filter(period) & connection_rows.c.contact_id.in_(select(contacts.c.id).where(has_name))


class RelayedNameEraser:
    """The proxies and the exclusive names, determined after the application's own connections were deleted."""

    def __init__(
        self,
        db_connection: Connection,
        period: Period,
        name_ids: Collection[int],
        name_filter: Condition,
        client_ips: Collection[str],
        unidentified_actor_ids: Collection[int],
    ) -> None:
        """`name_filter` selects as `build_name_filter` does. The application connected from `client_ips`."""
        self._db_connection = db_connection
        self._period = period
        self._unidentified_actor_ids = unidentified_actor_ids
        self._name_filter = name_filter
        is_inbound = contacts.c.direction == "in"
        has_local_client = (contacts.c.ip == local_addresses.c.ip) | build_in_clause(contacts.c.ip, client_ips)
        proxy_query = self._select_connections(
            is_inbound & has_local_client & build_in_clause(contacts.c.host_id, name_ids)
        )
        self.proxy_actor_ids = set(db_connection.scalars(proxy_query.with_only_columns(contacts.c.actor_id).distinct()))
        self._is_proxied = build_in_clause(contacts.c.actor_id, self.proxy_actor_ids) & (~is_inbound | has_local_client)
        self._has_relayed_first_contact = self._build_relayed_first_contact_filter()
        self._exclusive_ids = set(name_ids) - self._read_shared_name_ids(name_ids)

    def erase_names(self) -> int:
        """Erase the exclusive names. Return the number of the proxies' connections that were deleted."""
        if not self._exclusive_ids:
            return 0
        has_exclusive_host = build_in_clause(contacts.c.host_id, self._exclusive_ids)
        deleted_count = erase_connections(
            self._db_connection, self._build_id_filter(self._is_proxied & has_exclusive_host)
        )
        _remove_host_names(self._db_connection, self._build_id_filter(has_exclusive_host))
        self._erase_lookups()
        erase_first_contacts(
            self._db_connection,
            self._period,
            self._has_relayed_first_contact & build_in_clause(first_contacts.c.name_id, self._exclusive_ids),
        )
        return deleted_count

    def _build_relayed_first_contact_filter(self) -> Condition:
        """Select the first contacts of unidentified actors and of proxies.

        The connections that identify a proxy of the erased names may have been pruned, so every actor that has
        received a proxy request is included.
        """
        query = select(contacts.c.actor_id).join_from(connection_rows, contacts).distinct()
        query = query.where(connection_rows.c.host_source == "proxy", contacts.c.direction == "in")
        actor_ids = {
            *self._db_connection.scalars(query),
            *self.proxy_actor_ids,
            *self._unidentified_actor_ids,
        }
        return build_in_clause(first_contacts.c.actor_id, actor_ids)

    def _read_shared_name_ids(self, name_ids: Collection[int]) -> set[int]:
        """Return those of `name_ids` that another application used itself, in stored or pruned connections."""
        is_named_by_lookup = connection_rows.c.host_source.is_not_distinct_from("dns") & build_in_clause(
            contacts.c.actor_id, self._unidentified_actor_ids
        )
        connections = self._select_connections(~self._is_proxied & ~is_named_by_lookup)
        is_in_period = build_range_filter(first_contacts.c.first_seen, self._period)
        queries = [
            connections.with_only_columns(column).where(build_in_clause(column, name_ids))
            for column in contacts.c["host_id", "domain_id"]
        ] + [
            select(column).where(is_in_period, ~self._has_relayed_first_contact, build_in_clause(column, name_ids))
            for column in first_contacts.c["name_id", "domain_id"]
        ]
        return set(self._db_connection.scalars(union(*queries)))

    def _erase_lookups(self) -> None:
        self._db_connection.execute(
            update(connection_rows)
            .where(
                build_overlap_filter(self._period),
                build_in_clause(connection_rows.c.lookup_name_id, self._exclusive_ids),
            )
            .values(lookup_name_id=None, lookup_outcome=0)
        )
        is_in_period = build_range_filter(lookups.c.start, self._period)
        self._db_connection.execute(
            delete(lookups).where(is_in_period, build_in_clause(lookups.c.name_id, self._exclusive_ids))
        )

    def _select_connections(self, condition: Condition) -> Select[int]:
        """Select the ids of the period's connections that have one of the names.

        `condition` may use their contacts and local addresses.
        """
        return (
            select(connection_rows.c.id)
            .select_from(connection_rows.join(contacts).join(local_addresses))
            .where(self._name_filter, condition)
        )

    def _build_id_filter(self, condition: Condition) -> Condition:
        """Evaluate `condition` now, so that the result still selects the same connections after they change."""
        return build_in_clause(connection_rows.c.id, self._db_connection.scalars(self._select_connections(condition)))


def _remove_host_names(db_connection: Connection, condition: Condition) -> None:
    """Move the matching connections to the equivalent contacts that have no host name."""
    query = select(connection_rows.c.id, connection_rows.c.contact_id).where(condition)
    get_nameless_id = cache(partial(_intern_nameless_contact, db_connection))
    changes = [
        {"row_id": row_id, "contact_id": get_nameless_id(contact_id)}
        for row_id, contact_id in db_connection.execute(query).all()
    ]
    if not changes:
        return
    subtract_records(db_connection, condition)
    with recompute_first_seen(db_connection, condition):
        statement = update(connection_rows).where(connection_rows.c.id == bindparam("row_id"))
        db_connection.execute(statement.values(host_source=None), changes)
    add_records(db_connection, condition)
    add_first_seen(db_connection, condition)


def _intern_nameless_contact(db_connection: Connection, contact_id: int) -> int:
    """Return the id of the contact that equals `contact_id` without its host name. Insert it if it is missing."""
    contact = db_connection.execute(select(contacts).where(contacts.c.id == contact_id)).one()
    label_id = EntityRegistry(db_connection).name_ids[get_address_label(contact.ip, contact.zone),]
    values = contact._asdict() | {"host_id": None, "domain_id": label_id}
    del values["id"]
    existing_id: int | None = db_connection.scalar(select(contacts.c.id).filter_by(**values))
    return existing_id or db_connection.execute(insert(contacts).values(values).returning(contacts.c.id)).scalar_one()
