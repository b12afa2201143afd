"""Read connections by id, with their application, destination and lookups."""

from collections import defaultdict
from collections.abc import Sequence
from sys import intern
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, Select, bindparam, func, literal_column, select

from capture.constants import LOOKUP_NXDOMAIN
from capture.zones import Zone
from netappmine.catalog.destinations import classify_contact
from netappmine.concepts.services import identify_service
from netappmine.engine.queries.actors import get_app_name
from netappmine.enrichment.list_matcher import ListMatcher
from netappmine.enrichment.owners import get_address_country, get_address_owner
from netappmine.model.applications import Program
from netappmine.model.connections import StoredConnection
from netappmine.model.errors import DamagedDataError
from netappmine.store import entities
from netappmine.store.cnames import read_cnames
from netappmine.store.driver import build_in_clause, compile_sql, open_cursor
from netappmine.store.paths import get_lists_directory
from netappmine.store.schema import connection_rows, contacts, local_addresses, lookups, names

MAX_TEMPLATES = 20_000

TemplateKey = str
"""A connection's `contact_id`, `program_id`, `local_address_id` and `host_source`. A string is faster than a tuple."""


class ConnectionRow(Struct, array_like=True, gc=False):
    """The fields after `template_key` are columns of `connection_rows`."""

    template_key: TemplateKey
    id: int
    start: int
    end: int
    pid: int | None
    local_port: int
    remote_port: int
    packets: int
    bytes_out: int
    bytes_in: int
    is_open: int
    rule_id: int | None
    lookup_name_id: int | None


class TemplateRow(Struct, array_like=True, gc=False):
    template_key: TemplateKey
    program_id: int
    host_source: str | None
    actor_id: int
    ip: str
    proto: str
    port: int
    direction: str
    zone: Zone
    local_ip: str
    host: str | None
    domain: str


def _select_json_rows(*columns: ColumnElement[Any]) -> Select[str]:
    """Select a batch of connections as one JSON array, which is faster to decode than the driver's rows.

    The statement's only parameter is a JSON array of ids. The outer join returns the rows in that order.
    """
    ids = func.json_each(bindparam("connection_ids")).table_valued("value")
    key_columns = connection_rows.c["contact_id", "program_id", "local_address_id", "host_source"]
    template_key = func.printf(literal_column("'%d %d %d %s'"), *key_columns)
    return select(func.json_group_array(func.json_array(template_key, *columns))).select_from(
        ids.outerjoin(connection_rows, connection_rows.c.id == ids.c.value)
    )


_hosts = names.alias("hosts")
_domains = names.alias("domains")
_SELECT_CONNECTION_ROWS = compile_sql(_select_json_rows(*connection_rows.c[ConnectionRow.__struct_fields__[1:]]))
_SELECT_TEMPLATE_ROWS = compile_sql(
    _select_json_rows(
        *connection_rows.c["program_id", "host_source"],
        *contacts.c["actor_id", "ip", "proto", "port", "direction", "zone"],
        local_addresses.c.ip,
        _hosts.c.name,
        _domains.c.name,
    )
    .join_from(connection_rows, contacts)
    .join(local_addresses)
    .join(_domains, _domains.c.id == contacts.c.domain_id)
    .outerjoin(_hosts, _hosts.c.id == contacts.c.host_id)
)


class ConnectionReader:
    """Connections with the same `TemplateKey` share most fields, so each is a modified copy of a cached template."""

    def __init__(self, db_connection: Connection, classic: bool) -> None:
        self._db_connection = db_connection
        self._classic = classic
        self._lists = ListMatcher(get_lists_directory())
        self._actors = entities.read_actors(db_connection)
        self._programs = entities.RowsById[Program]()
        self._templates: dict[TemplateKey, StoredConnection] = {}

    def read_connections(self, connection_ids: Sequence[int]) -> list[StoredConnection]:
        """Return the connections in the order of `connection_ids`."""
        rows = self._fetch_rows(_SELECT_CONNECTION_ROWS, list[ConnectionRow], connection_ids)
        self._load_templates(rows)
        connections = [
            replace(
                self._templates[row.template_key],
                id=row.id,
                start=row.start,
                end=row.end,
                pid=row.pid,
                local_port=row.local_port,
                remote_port=row.remote_port,
                packets=row.packets,
                bytes_out=row.bytes_out,
                bytes_in=row.bytes_in,
                open=row.is_open == 1,
                blocked=row.rule_id is not None,
            )
            for row in rows
        ]
        indexes_by_id = {row.id: index for index, row in enumerate(rows) if row.lookup_name_id is not None}
        for connection_id, outcomes in self._read_lookup_outcomes(list(indexes_by_id)).items():
            index = indexes_by_id[connection_id]
            nonexistent_names = tuple([name for name, outcome in outcomes.items() if outcome == LOOKUP_NXDOMAIN])
            connections[index] = replace(
                connections[index], queried_names=tuple(outcomes), nonexistent_names=nonexistent_names
            )
        return connections

    def _fetch_rows[T](self, statement: str, result_type: type[T], connection_ids: Sequence[int]) -> T:
        parameters = (msgspec.json.encode(connection_ids).decode(),)
        (json_rows,) = open_cursor(self._db_connection).execute(statement, parameters).fetchone()
        try:
            return msgspec.json.decode(json_rows, type=result_type)
        except msgspec.DecodeError as error:
            raise DamagedDataError(f"a connection has an invalid value: {error}") from error

    def _load_templates(self, rows: Sequence[ConnectionRow]) -> None:
        if len(self._templates) > MAX_TEMPLATES:
            self._templates.clear()
            self._programs.clear()
        missing_ids = {row.template_key: row.id for row in rows if row.template_key not in self._templates}
        if not missing_ids:
            return
        template_rows = self._fetch_rows(_SELECT_TEMPLATE_ROWS, list[TemplateRow], list(missing_ids.values()))
        if len(template_rows) < len(missing_ids):
            raise DamagedDataError("a connection refers to a contact, an address or a name that is missing")
        if program_ids := {row.program_id for row in template_rows} - self._programs.keys():
            self._programs.update(entities.read_programs(self._db_connection, program_ids))
        cnames = read_cnames(self._db_connection, {row.host for row in template_rows}) if self._lists.infos else {}
        for row in template_rows:
            self._templates[row.template_key] = self._build_template(row, cnames.get(row.host or "", ()))

    def _read_lookup_outcomes(self, connection_ids: Sequence[int]) -> dict[int, dict[str, int]]:
        """Return, by connection id, the names that it looked up, each with the outcome of its latest lookup."""
        outcomes: defaultdict[int, dict[str, int]] = defaultdict(dict)
        if connection_ids:
            first_lookups = (
                select(connection_rows.c.id, names.c.name, connection_rows.c.lookup_outcome)
                .join_from(connection_rows, names)
                .where(build_in_clause(connection_rows.c.id, connection_ids))
            )
            later_lookups = (
                select(lookups.c.connection_id, names.c.name, lookups.c.outcome)
                .join_from(lookups, names)
                .where(build_in_clause(lookups.c.connection_id, connection_ids))
                .order_by(lookups.c.start, lookups.c.id)
            )
            for query in (first_lookups, later_lookups):
                for connection_id, name, outcome in self._db_connection.execute(query).all():
                    outcomes[connection_id][name] = outcome
        return outcomes

    def _build_template(self, row: TemplateRow, cnames: tuple[str, ...]) -> StoredConnection:
        """Strings that many templates share are interned, so that copying a template has fewer CPU cache misses."""
        actor = self._actors[row.actor_id]
        program = self._programs[row.program_id]
        lists = self._lists.get_matching_lists(row.host, row.ip, cnames) if self._lists.infos else []
        destination = classify_contact(row.host, row.proto, row.port, row.direction)
        return StoredConnection(
            proto=intern(row.proto),
            local_ip=intern(row.local_ip),
            remote_ip=row.ip,
            direction=intern(row.direction),
            host=row.host,
            host_source=row.host_source and intern(row.host_source),
            domain=row.domain,
            zone=row.zone,
            purpose=destination.purpose,
            company=destination.company,
            kind=identify_service(row.proto, row.port, row.host_source).kind,
            owner=get_address_owner(row.ip),
            country=get_address_country(row.ip),
            lists=tuple([info.name for info in lists]),
            app=get_app_name(actor, self._classic),
            inferred=actor.app.is_inferred and not self._classic,
            on_behalf_of=actor.behalf and actor.behalf.name,
            path=program.path,
            parent=program.parent,
            uid=program.uid,
            sha256=program.sha256,
            unknown_reason=program.unknown_reason,
            client=program.client,
            chain=program.ancestor_names,
            unit=program.unit,
            container=program.container,
            package=program.package,
            origin=program.origin,
            id=0,
            start=0,
            end=0,
            pid=None,
            local_port=0,
            remote_port=0,
            packets=0,
            bytes_out=0,
            bytes_in=0,
            open=False,
            blocked=False,
            queried_names=(),
            nonexistent_names=(),
        )
