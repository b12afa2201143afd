"""Convert stored rows to detection events. Rows share one `EventTarget` for each contact."""

from collections.abc import Iterable, Iterator

from sqlalchemy import Connection, select

from capture import constants
from capture.zones import split_ip_address
from netappmine.detection.events import EventTarget, QueriedName, TrafficEvent
from netappmine.engine.findings.event_rows import EventColumns, iter_event_columns
from netappmine.enrichment.domains import get_registrable_domain
from netappmine.enrichment.list_matcher import ListMatcher
from netappmine.model.applications import Actor, Program
from netappmine.model.errors import DamagedDataError
from netappmine.model.items import Contact
from netappmine.model.rules import Rule
from netappmine.model.time_periods import Period
from netappmine.store import entities, rules
from netappmine.store.cnames import CnamesByHost, read_cnames
from netappmine.store.contacts import read_contacts
from netappmine.store.driver import build_in_clause
from netappmine.store.paths import get_lists_directory
from netappmine.store.schema import listeners, local_addresses, programs

MAX_CACHE_SIZE = 50_000
"""A larger cache is cleared between batches. No entry may be evicted within one, as a `BoundedCache` would."""


class EventFeed:
    def __init__(self, db_connection: Connection, time_shift: int = 0) -> None:
        """`time_shift` is added to the time of every event."""
        self._db_connection = db_connection
        self._time_shift = time_shift
        self._lists = ListMatcher(get_lists_directory())
        self._locks_by_id: dict[int, Rule] | None = None
        self._targets: dict[int, EventTarget] = {}
        self._actors = entities.RowsById[Actor]()
        self._programs: dict[int, Program] = {}
        self._queried_names: dict[int, QueriedName] = {}
        self._address_hashes: dict[int, int] = {}

    def iter_batches(self, period: Period) -> Iterator[list[TrafficEvent]]:
        """Yield the events that start in `period`, oldest first. No batch is empty."""
        for columns in iter_event_columns(self._db_connection, period):
            self._load_references(columns)
            yield self._build_events(columns)

    def _build_events(self, columns: EventColumns) -> list[TrafficEvent]:
        starts, openings, ages, listener_ids, contact_ids, program_ids, address_ids, *others = columns
        rule_ids, sent, received, name_ids, outcomes = others
        events = []
        for index in range(len(starts)):
            listener_id = listener_ids[index]
            target = self._read_listener(listener_id) if listener_id else self._targets[contact_ids[index]]
            event = TrafficEvent(target, self._programs[program_ids[index]])
            event.time = starts[index] + self._time_shift
            event.is_opening = openings[index] != 0
            event.connection_age = ages[index]
            event.is_listening = listener_id != 0
            event.bytes_sent = sent[index]
            event.bytes_received = received[index]
            event.local_address_hash = self._address_hashes.get(address_ids[index], 0)
            if rule_ids[index]:
                event.is_blocked = True
                event.blocking_lock = self._find_lock(rule_ids[index])
            if name_ids[index] and not target.is_inbound:
                event.queried_name = self._queried_names[name_ids[index]]
                event.is_nxdomain = outcomes[index] == constants.LOOKUP_NXDOMAIN
            events.append(event)
        return events

    def _load_references(self, columns: EventColumns) -> None:
        """Cache the contacts, programs, local addresses and names that `columns` refer to, with one query per table."""
        for cache in (self._targets, self._actors, self._programs, self._queried_names, self._address_hashes):
            if len(cache) > MAX_CACHE_SIZE:
                cache.clear()
        contact_ids = set(columns.contact_id).difference(self._targets, [0])
        program_ids = set(columns.program_id).difference(self._programs)
        address_ids = set(columns.local_address_id).difference(self._address_hashes, [0])
        name_ids = set(columns.name_id).difference(self._queried_names, [0])
        if contact_ids:
            self._load_targets(contact_ids)
        if program_ids:
            self._programs.update(entities.read_programs(self._db_connection, program_ids))
        if address_ids:
            self._load_address_hashes(address_ids)
        if name_ids:
            self._load_queried_names(name_ids)
        missing_program_ids = program_ids.difference(self._programs)
        if missing_program_ids or contact_ids.difference(self._targets) or address_ids.difference(self._address_hashes):
            raise DamagedDataError("a connection refers to a contact, program or local address that is missing")

    def _load_targets(self, contact_ids: set[int]) -> None:
        contacts_by_id = read_contacts(self._db_connection, contact_ids, self._actors)
        cnames = self._read_cnames([contact.host for contact in contacts_by_id.values()])
        for contact_id, contact in contacts_by_id.items():
            self._targets[contact_id] = EventTarget(contact, self._find_threat_list(contact.host, contact.ip, cnames))

    def _load_queried_names(self, name_ids: set[int]) -> None:
        names_by_id = entities.read_names(self._db_connection, name_ids)
        cnames = self._read_cnames(names_by_id.values())
        for name_id, name in names_by_id.items():
            threat_list = self._find_threat_list(name, None, cnames)
            self._queried_names[name_id] = QueriedName(name, get_registrable_domain(name), threat_list)

    def _load_address_hashes(self, address_ids: set[int]) -> None:
        """The baseline outlives the ids of local addresses, so it stores a hash of each address."""
        query = select(local_addresses.c.id, local_addresses.c.ip).where(
            build_in_clause(local_addresses.c.id, address_ids)
        )
        for address_id, ip in self._db_connection.execute(query):
            high, low = split_ip_address(ip)
            self._address_hashes[address_id] = high ^ low

    def _read_listener(self, listener_id: int) -> EventTarget:
        """A listener is an inbound contact with the socket's own address."""
        query = select(programs.c.actor_id, listeners.c.ip, listeners.c.proto, listeners.c.port)
        query = query.join_from(listeners, programs).where(listeners.c.id == listener_id)
        actor_id, ip, proto, port = self._db_connection.execute(query).one()
        actor = entities.read_actors(self._db_connection, [actor_id], with_original_names=True)[actor_id]
        return EventTarget(Contact(actor, ip, proto, port, direction="in", host=None, domain=""))

    def _find_lock(self, rule_id: int) -> Rule | None:
        """Return the rule with `rule_id` if it is a lock."""
        if self._locks_by_id is None:
            self._locks_by_id = {rule.id: rule for rule in rules.read_rules(self._db_connection) if rule.is_lock}
        return self._locks_by_id.get(rule_id)

    def _read_cnames(self, hosts: Iterable[str | None]) -> CnamesByHost:
        return read_cnames(self._db_connection, hosts) if self._lists.infos else {}

    def _find_threat_list(self, host: str | None, ip: str | None, cnames: CnamesByHost) -> str:
        """Return the name of the first threat list that matches, or ""."""
        if not self._lists.infos:
            return ""
        for list_info in self._lists.get_matching_lists(host, ip, cnames.get(host or "", ())):
            if list_info.kind == "threat":
                return str(list_info.name)
        return ""
