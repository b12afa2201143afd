"""The stored connections that rules are drafted from, previewed against and explained for."""

import json
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import Connection, FromClause, Row, Select, Text, bindparam, func, literal, select, true

from netappmine.concepts.addresses import parse_network
from netappmine.enrichment.domains import get_registrable_domain
from netappmine.model.applications import Actor, Program
from netappmine.model.block_states import TrafficSelector
from netappmine.model.items import Contact
from netappmine.model.rules import Rule
from netappmine.model.time_periods import Period
from netappmine.store import entities
from netappmine.store.address_keys import encode_address_key
from netappmine.store.driver import build_in_clause, build_in_parameter
from netappmine.store.schema import connection_rows, contacts, local_addresses, names, programs
from netappmine.store.time_filters import build_overlap_filter

MAX_PROXY_SCAN_ROWS = 200_000


class StoredProgram(NamedTuple):
    id: int
    actor_id: int
    program: Program
    ancestor_keys: list[str] | None
    """None if it has no ancestors, or was stored by a format that has only their names."""


class ContactUse(NamedTuple):
    """The connections of one program to one contact."""

    program_id: int
    contact: Contact
    is_proxied: bool
    connection_count: int


class NamedConnection(NamedTuple):
    contact: Contact
    host_source: str
    local_ip: str
    local_port: int
    pid: int | None
    start: int


class BlockedContact(NamedTuple):
    """An actor's first blocked connection."""

    contact: Contact
    program_id: int
    start: int


class StoredAttempt(NamedTuple):
    program_id: int
    contact: Contact
    is_proxied: bool
    rule_id: int
    """The rule that blocked it, or 0."""


def iter_programs(db_connection: Connection) -> Iterator[StoredProgram]:
    query = select(*programs.c["id", "actor_id", "ancestor_keys", *Program._fields])
    for program_id, actor_id, ancestor_keys, *fields in db_connection.execute(query):
        yield StoredProgram(program_id, actor_id, Program(*fields), json.loads(ancestor_keys or "null"))


def iter_contact_uses(db_connection: Connection, period: Period, program_ids: Collection[int]) -> Iterator[ContactUse]:
    """Yield the unblocked uses in the order of their first connection."""
    is_proxied = connection_rows.c.host_source.is_not_distinct_from("proxy").label("is_proxied")
    uses = (
        _select_contact_ids(period, program_ids)
        .add_columns(connection_rows.c.program_id, is_proxied, func.count().label("connection_count"))
        .add_columns(func.min(connection_rows.c.start).label("first_start"))
        .group_by(connection_rows.c.contact_id, connection_rows.c.program_id, is_proxied)
        .subquery()
    )
    actors = entities.read_actors(db_connection)
    for row in db_connection.execute(_join_contacts(uses).order_by(uses.c.first_start)):
        yield ContactUse(row.program_id, _build_contact(row, actors), row.is_proxied, row.connection_count)


def read_latest_named_connections(
    db_connection: Connection,
    period: Period,
    program_ids: Collection[int],
    host_sources: Collection[str],
    by_socket: bool,
    limit: int,
) -> list[NamedConnection]:
    """Return the latest connection to each contact whose host name is from `host_sources`, the latest first.

    That is the last to start or, with `by_socket`, the last to end for each local address and port.
    """
    socket_columns = connection_rows.c["local_address_id", "local_port"]
    latest = (
        _select_contact_ids(period, program_ids)
        # SQLite takes the bare columns from the row that has the maximum.
        .add_columns(
            func.max(connection_rows.c.end if by_socket else connection_rows.c.start).label("last_time"),
            *connection_rows.c["host_source", "pid", "start"],
            *socket_columns,
        )
        .where(connection_rows.c.host_source.in_(host_sources))
        .group_by(connection_rows.c.contact_id, *(socket_columns if by_socket else ()))
        .subquery()
    )
    query = (
        _join_contacts(latest)
        .add_columns(local_addresses.c.ip.label("local_ip"))
        .join(local_addresses, local_addresses.c.id == latest.c.local_address_id)
        .order_by(latest.c.last_time.desc())
        .limit(limit)
    )
    actors = entities.read_actors(db_connection)
    return [
        NamedConnection(_build_contact(row, actors), row.host_source, row.local_ip, row.local_port, row.pid, row.start)
        for row in db_connection.execute(query)
    ]


def read_stored_attempt(db_connection: Connection, connection_id: int) -> StoredAttempt | None:
    rows = (
        select(*connection_rows.c["contact_id", "program_id", "host_source", "rule_id"])
        .where(connection_rows.c.id == connection_id)
        .subquery()
    )
    if (row := db_connection.execute(_join_contacts(rows)).first()) is None:
        return None
    contact = _build_contact(row, entities.read_actors(db_connection, [row.actor_id]))
    return StoredAttempt(row.program_id, contact, row.host_source == "proxy", row.rule_id or 0)


def iter_blocked_contacts(db_connection: Connection, rule_ids: Collection[int]) -> Iterator[Contact]:
    """Yield the contacts of the connections that any of `rule_ids` has blocked."""
    rows = select(connection_rows.c.contact_id).where(build_in_clause(connection_rows.c.rule_id, rule_ids)).distinct()
    actors = entities.read_actors(db_connection)
    for row in db_connection.execute(_join_contacts(rows.subquery())):
        yield _build_contact(row, actors)


def read_first_blocked_contacts(db_connection: Connection, rule: Rule) -> list[BlockedContact]:
    """Return each actor's first connection that `rule` has blocked, oldest first."""
    first_start = func.min(connection_rows.c.start).label("first_start")
    rows = (
        select(first_start, *connection_rows.c["contact_id", "program_id"])
        .join_from(connection_rows, contacts, contacts.c.id == connection_rows.c.contact_id)
        .where(connection_rows.c.start >= rule.time, connection_rows.c.rule_id == rule.id)
        .group_by(contacts.c.actor_id)
        .subquery()
    )
    actors = entities.read_actors(db_connection)
    return [
        BlockedContact(_build_contact(row, actors), row.program_id, row.first_start)
        for row in db_connection.execute(_join_contacts(rows).order_by(rows.c.first_start))
    ]


def read_latest_contacts(
    db_connection: Connection,
    actors: Mapping[int, Actor],
    actor_ids: Collection[int],
    selector: TrafficSelector,
    limit: int,
) -> dict[int, Contact]:
    """Return, by id, the newest contacts of `actor_ids` that have the destination, port and direction of `selector`."""
    parameters: dict[str, object] = {
        "actor_ids": json.dumps(list(actor_ids)),
        "port": selector.port,
        "direction": selector.direction,
        "name": selector.to,
        "limit": limit,
    }
    if network := parse_network(selector.to):
        kind = "network"
        parameters |= {
            "first_key": encode_address_key(str(network[0])),
            "last_key": encode_address_key(str(network[-1])),
        }
    elif not selector.to:
        kind = "any"
    elif selector.is_single_peer:
        kind = "host"
    else:
        kind = "domain" if get_registrable_domain(selector.to) == selector.to else "subdomain"
    rows = db_connection.execute(_build_latest_contacts_query(kind), parameters)
    return {row.contact_id: _build_contact(row, actors) for row in rows}


@cache
def _build_latest_contacts_query(destination_kind: str) -> Select[*tuple[Any, ...]]:
    """It runs once for each visible row of a table, and building it takes longer than running it."""
    name = bindparam("name", type_=Text)
    name_id = select(names.c.id).where(names.c.name == name).scalar_subquery()
    is_in_domain = func.substr("." + names.c.name, -func.length(name) - 1) == "." + name
    destination_conditions = {
        "any": true(),
        "network": contacts.c.address_key.between(bindparam("first_key"), bindparam("last_key")),
        "host": contacts.c.host_id == name_id,
        "domain": contacts.c.domain_id == name_id,
        "subdomain": contacts.c.host_id.in_(select(names.c.id).where(is_in_domain)),
    }
    query = select(contacts.c.id.label("contact_id")).where(
        destination_conditions[destination_kind],
        build_in_parameter(contacts.c.actor_id, "actor_ids"),
        bindparam("port").in_([literal(0), contacts.c.port]),
        bindparam("direction").in_([literal(""), contacts.c.direction]),
    )
    return _join_contacts(query.order_by(contacts.c.id.desc()).limit(bindparam("limit")).subquery())


def read_proxied_contact_ids(db_connection: Connection) -> set[int]:
    """Return the contacts that the latest `MAX_PROXY_SCAN_ROWS` connections requested from a proxy."""
    last_id = db_connection.scalar(select(func.max(connection_rows.c.id))) or 0
    query = select(connection_rows.c.contact_id).where(
        connection_rows.c.id > last_id - MAX_PROXY_SCAN_ROWS, connection_rows.c.host_source == "proxy"
    )
    return set(db_connection.scalars(query.distinct()))


def find_host_address(db_connection: Connection, host: str) -> str | None:
    """Return the newest of the stored addresses of `host`."""
    query = select(contacts.c.ip).join(names, names.c.id == contacts.c.host_id).where(names.c.name == host)
    ip: str | None = db_connection.scalar(query.order_by(contacts.c.id.desc()).limit(1))
    return ip


def _select_contact_ids(period: Period, program_ids: Collection[int]) -> Select[int]:
    return select(connection_rows.c.contact_id).where(
        build_overlap_filter(period),
        build_in_clause(connection_rows.c.program_id, program_ids),
        connection_rows.c.rule_id.is_(None),
    )


def _join_contacts(rows: FromClause) -> Select[*tuple[Any, ...]]:
    """Add the columns that `_build_contact` reads to `rows`, which has a `contact_id`."""
    hosts = names.alias("hosts")
    domains = names.alias("domains")
    return (
        select(rows, *contacts.c["actor_id", "ip", "proto", "port", "direction", "zone"])
        .add_columns(hosts.c.name.label("host"), domains.c.name.label("domain"))
        .join_from(rows, contacts, contacts.c.id == rows.c.contact_id)
        .join(domains, domains.c.id == contacts.c.domain_id)
        .outerjoin(hosts, hosts.c.id == contacts.c.host_id)
    )


def _build_contact(row: Row[*tuple[Any, ...]], actors: Mapping[int, Actor]) -> Contact:
    return Contact(
        actor=actors[row.actor_id],
        ip=row.ip,
        proto=row.proto,
        port=row.port,
        direction=row.direction,
        host=row.host,
        domain=row.domain,
        zone=row.zone,
    )
