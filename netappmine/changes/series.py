"""Group an actor's contacts into *series*, each with the connections to one destination, and decide which are new."""

import re
from array import array
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import chain

from netappmine.catalog.destinations import classify_contact, classify_destination
from netappmine.catalog.merging import merge_destination_infos
from netappmine.changes.inputs import ActorHistory, ContactTraffic
from netappmine.concepts.destinations import (
    get_network_group,
    get_peer,
    get_remote_host_name,
    get_remote_zone,
)
from netappmine.concepts.dns import is_dns_query
from netappmine.concepts.hostnames import get_hostname_pattern
from netappmine.concepts.services import format_service
from netappmine.enrichment.owners import UNKNOWN_OWNER
from netappmine.model.catalog import DestinationInfo
from netappmine.model.changes import ChangedDestination, DestinationStatus
from netappmine.model.items import Contact
from netappmine.model.patterns import TrafficTotals, sum_totals
from netappmine.model.time_periods import Period

WEB_PORTS = (80, 443)
MAX_LISTED_PEERS = 20
MIN_POOL_SIZE = 3
"""Once this many hosts with one name pattern are known, another one is not new."""
_DIGITS = re.compile(r"\d+")


class Series:
    """One actor's connections to one destination and service."""

    def __init__(self, group: str, members: list[ContactTraffic], is_new: bool, period: Period) -> None:
        self.is_new = is_new
        self.contact = members[0].contact
        self._group = group
        self._members = members
        self.times = array("q", sorted(chain.from_iterable(member.start_times for member in members)))
        split_index = bisect_left(self.times, period.since)
        self.earlier_times = self.times[:split_index]
        self.period_times = self.times[split_index:]
        self.long_connections = sorted(chain.from_iterable(member.long_connections for member in members))
        self.last_seen = max([self.times[-1], *(connection.until for connection in self.long_connections)])

    @cached_property
    def totals(self) -> TrafficTotals:
        return sum_totals(member.totals for member in self._members)

    @property
    def is_internet(self) -> bool:
        return get_remote_zone(self.contact) == "internet"

    def build_destination(self, status: DestinationStatus, time: int) -> ChangedDestination:
        """Describe the peers that were used in the period, or all peers if the series was dropped."""
        members = [member for member in self._members if status == "dropped" or member.totals.connection_count]
        peer_counts = Counter[str]()
        for member in members:
            peer_counts[get_peer(member.contact)] += len(member.start_times)
        contact = members[0].contact
        info = merge_destination_infos(classify_traffic(member) for member in members[:MAX_LISTED_PEERS])
        return ChangedDestination(
            status=status,
            time=time,
            name=get_peer(contact) if len(peer_counts) == 1 else self._group,
            peers=tuple(peer for peer, _ in peer_counts.most_common(MAX_LISTED_PEERS)),
            peer_count=len(peer_counts),
            domain=contact.domain,
            is_named=get_remote_host_name(contact) is not None,
            is_internet=self.is_internet,
            direction=contact.direction,
            service=_get_service(contact),
            purpose=info.purpose,
            company=info.company,
            product=info.product,
            last_seen=self.last_seen,
            totals=self.totals,
        )


def build_series(traffic: Iterable[ContactTraffic], history: ActorHistory, period: Period) -> list[Series]:
    """Return the series of one actor's `traffic`, without its DNS queries and loopback connections."""
    members_by_key = defaultdict(list)
    is_new_by_host: dict[str, bool] = {}
    for member in traffic:
        contact = member.contact
        if is_dns_query(contact.port, contact.direction) or get_remote_zone(contact) == "loopback":
            continue
        host = get_remote_host_name(contact)
        if host and host not in is_new_by_host and member.totals.connection_count:
            is_new_by_host[host] = _is_new_host(host, contact.domain, history.known_names.get(contact.domain, ()))
        is_new_host = is_new_by_host.get(host or "", False)
        members_by_key[_get_group(contact), contact.direction, _get_service(contact), is_new_host].append(member)
    earlier_groups = {
        key[:2]
        for key, members in members_by_key.items()
        if any(min(member.start_times) < period.since for member in members)
    }
    all_series = []
    for (group, direction, _, is_new), members in members_by_key.items():
        contact = members[0].contact
        if not get_remote_host_name(contact) and (group, direction) not in earlier_groups:
            # First-seen times are stored by owner or zone. For other groups, only the reference can show earlier use.
            is_new = group != contact.domain or group not in history.known_names.get(group, ())
        all_series.append(Series(group, members, is_new, period))
    return all_series


def classify_traffic(traffic: ContactTraffic) -> DestinationInfo:
    contact = traffic.contact
    return classify_contact(contact.host, contact.proto, contact.port, contact.direction)


def _get_group(contact: Contact) -> str:
    """Return the host's name pattern, or the address's owner or zone, or else its network."""
    if host := get_remote_host_name(contact):
        return get_hostname_pattern(host, contact.domain)
    if contact.direction == "in" or contact.domain == UNKNOWN_OWNER:
        return get_network_group(contact)
    return contact.domain


def _get_service(contact: Contact) -> str:
    is_web = contact.direction == "out" and contact.port in WEB_PORTS
    return "" if is_web else format_service(contact.proto, contact.port)


def _is_new_host(host: str, domain: str, known_hosts: Collection[str]) -> bool:
    """Return False for a known host, and for another server of a known pool that has the same purpose."""
    if host in known_hosts:
        return False
    pattern = get_hostname_pattern(host, domain)
    if pattern == host:
        return True
    purpose = classify_destination(host).purpose
    siblings = (
        known_host
        for known_host in known_hosts
        if get_hostname_pattern(known_host, domain) == pattern and classify_destination(known_host).purpose == purpose
    )
    stem = _DIGITS.sub("", host)
    return not any(
        count >= MIN_POOL_SIZE or _DIGITS.sub("", sibling) == stem for count, sibling in enumerate(siblings, 1)
    )
