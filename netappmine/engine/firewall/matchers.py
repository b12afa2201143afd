"""Match a connection attempt against the conditions of rules, and against the entries of a lock."""

import ipaddress
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from netappmine.catalog.destinations import classify_contact, classify_destination
from netappmine.concepts.addresses import parse_network
from netappmine.concepts.destinations import ZONE_DESTINATIONS, can_have_host_name, get_remote_zone
from netappmine.concepts.dns import is_dns_query
from netappmine.concepts.lock_entries import LOCK_ENTRIES_BY_ZONE, WILDCARD_PREFIX, get_lock_entry
from netappmine.enrichment.owners import get_address_country
from netappmine.model.applications import Application
from netappmine.model.catalog import DestinationInfo
from netappmine.model.items import Contact
from netappmine.model.purposes import Purpose
from netappmine.model.rules import Rule

LOOPBACK_INTERFACE = "lo"

ListMatchFunction = Callable[[str | None, str, tuple[str, ...]], Collection[str]]
"""Returns the names of the lists that match a host, an address, or the host's CNAME targets."""


class ConnectionAttempt(NamedTuple):
    """A connection that a process tries to make or accept."""

    applications: tuple[Application, ...]
    """The applications whose rules cover the process."""
    contact: Contact
    cnames: tuple[str, ...] = ()
    is_proxied: bool = False
    """`contact.ip` is a proxy, and `contact.host` or `proxied_ip` is the destination."""
    proxied_ip: str | None = None
    interface: str = ""
    """The name of the interface that carries the connection, or an empty string if it is unknown."""
    assumed_purpose: Purpose | None = None
    """Replaces the catalog's classification, for a hypothetical attempt that has no destination."""

    @property
    def addresses(self) -> tuple[str, ...]:
        """The remote address, and the one requested from a proxy. A hypothetical attempt may have neither."""
        return tuple(filter(None, (self.contact.ip, self.proxied_ip)))

    @property
    def exception_addresses(self) -> tuple[str, ...]:
        """An exception for a proxy's address does not extend to the sites behind it."""
        is_behind_proxy = self.is_proxied and (self.contact.host or self.proxied_ip)
        return tuple(filter(None, [self.proxied_ip])) if is_behind_proxy else self.addresses

    @property
    def is_dns_query(self) -> bool:
        return is_dns_query(self.contact.port, self.contact.direction)

    @property
    def can_have_name(self) -> bool:
        return can_have_host_name(self.contact.port, self.contact.direction)

    @property
    def destination_info(self) -> DestinationInfo:
        if self.assumed_purpose:
            return DestinationInfo(purpose=self.assumed_purpose)
        contact = self.contact
        return classify_contact(contact.host, contact.proto, contact.port, contact.direction)

    def copy_without_host_name(self) -> ConnectionAttempt:
        """Return a copy without the host name and its CNAME targets."""
        return self._replace(contact=self.contact._replace(host=None), cnames=())


class DestinationIndex[T]:
    """Maps domains and networks to values."""

    def __init__(self) -> None:
        self._by_name: defaultdict[str, list[T]] = defaultdict(list)
        self._by_prefix: dict[tuple[int, int], defaultdict[int, list[T]]] = {}
        """Keyed by IP version and host bit count, and then by network prefix."""

    def add(self, destination: str, value: T) -> None:
        if network := parse_network(destination):
            host_bits = network.max_prefixlen - network.prefixlen
            prefixes = self._by_prefix.setdefault((network.version, host_bits), defaultdict(list))
            prefixes[int(network.network_address) >> host_bits].append(value)
        else:
            self._by_name[destination].append(value)

    def iter_matches(self, host: str | None, addresses: Iterable[str]) -> Iterator[T]:
        """Yield the values of the domains that contain `host`, and of the networks that contain `addresses`."""
        labels = host.split(".") if host and self._by_name else []
        for index in range(len(labels)):
            yield from self._by_name.get(".".join(labels[index:]), ())
        for address in map(ipaddress.ip_address, addresses) if self._by_prefix else ():
            for (version, host_bits), prefixes in self._by_prefix.items():
                if version == address.version:
                    yield from prefixes.get(int(address) >> host_bits, ())


class LockMatcher:
    """Tests connection attempts against the allowed entries of one lock."""

    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        self._allowed = DestinationIndex[str]()
        self._entries = frozenset(rule.allowed or ())
        for entry in self._entries.difference(ZONE_DESTINATIONS.values()):  # "multicast" is not a domain
            self._allowed.add(entry.removeprefix(WILDCARD_PREFIX), entry)

    def is_allowed(self, attempt: ConnectionAttempt) -> bool:
        contact = attempt.contact
        if self.rule.excluded_purposes and (purpose := attempt.destination_info.purpose) in self.rule.excluded_purposes:
            # The lock is built without such entries, so the user has added this one.
            return any(get_entry_purpose(entry) == purpose for entry in self._iter_name_entries(contact.host))
        if attempt.is_dns_query:  # the resolver's address differs between networks, so it cannot be listed
            return True
        if contact.direction == "in":
            # A UDP peer may be answering this application from another port.
            return get_lock_entry(contact) in self._entries or (
                contact.proto == "udp" and self._is_address_listed(contact.ip)
            )
        if any(self._iter_name_entries(contact.host)):
            return True
        if attempt.proxied_ip and self._is_address_listed(attempt.proxied_ip):
            return True
        if attempt.is_proxied and contact.host:
            return False
        is_zone_allowed = not self._entries.isdisjoint(LOCK_ENTRIES_BY_ZONE[get_remote_zone(contact)])
        return is_zone_allowed or self._is_address_listed(contact.ip)

    def _iter_name_entries(self, host: str | None) -> Iterator[str]:
        """Yield the entries that match `host`."""
        for entry in self._allowed.iter_matches(host, ()):
            if not self.rule.lock_by_host or entry == host or entry.startswith(WILDCARD_PREFIX):
                yield entry

    def _is_address_listed(self, ip: str) -> bool:
        return bool(ip) and any(self._allowed.iter_matches(None, [ip]))


class RuleIndex:
    """Finds the rules whose conditions a connection attempt meets. It ignores their applications."""

    def __init__(self, match_lists: ListMatchFunction) -> None:
        self.rules: list[Rule] = []
        self._match_lists = match_lists
        self._by_destination = DestinationIndex[Rule]()
        self._by_zone = defaultdict[str, list[Rule]](list)
        self._other_rules: list[Rule] = []

    def add(self, rule: Rule) -> None:
        self.rules.append(rule)
        if rule.to in ZONE_DESTINATIONS.values():
            self._by_zone[rule.to].append(rule)
        elif rule.to:
            self._by_destination.add(rule.to, rule)
        else:
            self._other_rules.append(rule)

    def iter_matches(
        self, attempt: ConnectionAttempt, addresses: Collection[str], is_name_pending: bool
    ) -> Iterator[Rule]:
        """`addresses` are those of `attempt` that count as its destination."""
        contact = attempt.contact
        candidates = [*self._other_rules, *self._by_destination.iter_matches(contact.host, addresses)]
        if self._by_zone and contact.ip in addresses:
            zone_names = LOCK_ENTRIES_BY_ZONE[get_remote_zone(contact)]
            candidates += (rule for zone_name in zone_names for rule in self._by_zone.get(zone_name, ()))
        for rule in candidates:
            if not matches_transport(rule, attempt):
                continue
            # The purpose of a host takes precedence over that of its protocol.
            if rule.purpose and (is_name_pending or attempt.destination_info.purpose != rule.purpose):
                continue
            if rule.country and rule.country not in map(get_address_country, addresses):
                continue
            if not rule.list_name or any(
                rule.list_name in self._match_lists(contact.host, ip, attempt.cnames) for ip in addresses or [""]
            ):
                yield rule


def matches_transport(rule: Rule, attempt: ConnectionAttempt) -> bool:
    """Return whether `attempt` meets the conditions of `rule` on the port, direction and interface."""
    contact = attempt.contact
    if rule.port not in (0, contact.port) or rule.direction not in ("", contact.direction):
        return False
    if not rule.except_interface:
        return True
    is_local = attempt.interface == LOOPBACK_INTERFACE or contact.zone == "loopback"
    return not (is_local or (attempt.interface and fnmatchcase(attempt.interface, rule.except_interface)))


def get_entry_purpose(entry: str) -> Purpose | None:
    """Return the purpose of the host or domain that a lock's `entry` names."""
    return classify_destination(entry.removeprefix(WILDCARD_PREFIX)).purpose
