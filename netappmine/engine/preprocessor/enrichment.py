"""Enrich each connection's remote end with its domain and zone, and give it a stored contact."""

from sqlalchemy import Connection as DbConnection
from sqlalchemy import bindparam, func, select

from capture.connection import Connection
from capture.zones import Zone, classify_address, split_ip_address
from netappmine.concepts.addresses import format_ip_address
from netappmine.engine.preprocessor.bloom_filter import BloomFilter
from netappmine.enrichment.domains import get_registrable_domain
from netappmine.enrichment.owners import get_split_address_label
from netappmine.store.address_keys import encode_address_key
from netappmine.store.bulk_insert import SQL_NULL, BulkInsert
from netappmine.store.cnames import add_cnames
from netappmine.store.driver import compile_sql, open_cursor
from netappmine.store.interning import InternTable
from netappmine.store.schema import contacts

ContactKey = tuple[int, str, str, int, str, str | None, Zone | None]
"""The actor id, remote address, protocol, service port, direction, host and zone."""

FILTER_BYTES_PER_CACHE_ENTRY = 64

_COLUMNS = ("actor_id", "ip", "address_key", "proto", "port", "direction", "host_id", "domain_id", "zone")
_INSERT = BulkInsert(contacts, ("id", *_COLUMNS))
_SELECT_MAX_ID = compile_sql(select(func.max(contacts.c.id)))
_SELECT_ID = compile_sql(
    select(contacts.c.id).where(*[contacts.c[name].is_not_distinct_from(bindparam(name)) for name in _COLUMNS])
)


class ContactResolver:
    """New contacts are buffered until `flush`."""

    def __init__(self, db_connection: DbConnection, name_ids: InternTable, cache_size: int) -> None:
        self._db_connection = db_connection
        self._cursor = open_cursor(db_connection)
        self._name_ids = name_ids
        self._cache_size = cache_size
        self._contact_ids: dict[ContactKey, int] = {}
        self._host_ids: dict[str, tuple[int, int]] = {}
        self._known_cnames: dict[str, tuple[str, ...]] = {}
        self._pending_cnames: list[tuple[str, tuple[str, ...]]] = []
        self._pending_values: list[object] = []
        self._last_id = self._read_max_id()
        self._added_contacts = None if self._last_id else BloomFilter(FILTER_BYTES_PER_CACHE_ENTRY * cache_size)
        """Covers the whole table, if that was empty. It avoids a query for nearly every new contact."""

    def resolve_contact_id(self, connection: Connection, actor_id: int) -> int:
        host = connection.host or None
        if host and connection.cnames and connection.cnames != self._known_cnames.get(host):
            self._known_cnames[host] = connection.cnames
            self._pending_cnames.append((host, connection.cnames))
        port = connection.local_port if connection.direction == "in" else connection.remote_port
        key = (
            actor_id,
            connection.remote_ip,
            connection.proto,
            port,
            connection.direction,
            host,
            connection.zone,
        )
        return self._contact_ids.get(key) or self._load_contact_id(key)

    def flush(self) -> None:
        _INSERT.execute(self._db_connection, self._pending_values)
        self._pending_values = []
        if self._pending_cnames:
            add_cnames(self._db_connection, self._pending_cnames)
            self._pending_cnames = []
        # Only now can the cache be evicted, since a query does not find a buffered contact.
        if len(self._contact_ids) >= self._cache_size:
            self._contact_ids.clear()
            self._host_ids.clear()
            self._known_cnames.clear()

    def _load_contact_id(self, key: ContactKey) -> int:
        """Find or add the contact of a `key` that is not cached."""
        actor_id, ip, proto, port, direction, host, zone = key
        high, low = split_ip_address(ip)
        default_zone = classify_address(high, low)
        if ":" in ip:
            ip = format_ip_address(high, low)
        canonical_key = actor_id, ip, proto, port, direction, host, None if zone == default_zone else zone
        contact_id = self._contact_ids.get(canonical_key)
        if contact_id is None:
            zone = zone or default_zone
            host_id: float
            if host:
                host_id, domain_id = self._host_ids.get(host) or self._load_host_ids(host)
            else:
                host_id = SQL_NULL
                domain_id = self._name_ids[get_split_address_label(high, low, zone),]
            # The driver binds a bytearray without looking for an adapter, unlike bytes.
            address_key = bytearray(encode_address_key(ip))
            values = actor_id, ip, address_key, proto, port, direction, host_id, domain_id, zone
            may_be_stored = self._added_contacts is None or self._added_contacts.add(canonical_key)
            contact_id = (may_be_stored and self._find_contact(values)) or self._add_contact(values)
            self._contact_ids[canonical_key] = contact_id
        self._contact_ids[key] = contact_id
        return contact_id

    def _load_host_ids(self, host: str) -> tuple[int, int]:
        """Return the name ids of `host` and of its domain."""
        domain_id = self._name_ids[get_registrable_domain(host),]
        ids = self._name_ids[host,], domain_id
        self._host_ids[host] = ids
        return ids

    def _find_contact(self, values: tuple[object, ...]) -> int:
        row = self._cursor.execute(_SELECT_ID, values).fetchone()
        return row[0] if row else 0

    def _add_contact(self, values: tuple[object, ...]) -> int:
        if not self._pending_values:
            self._last_id = self._read_max_id()
        self._last_id += 1
        self._pending_values += (self._last_id, *values)
        return self._last_id

    def _read_max_id(self) -> int:
        return self._cursor.execute(_SELECT_MAX_ID).fetchone()[0] or 0
