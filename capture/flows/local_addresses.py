"""Infer which addresses in a capture file belong to the monitored computer.

The evidence, in order of precedence: the interface addresses that the file declares, packet directions, process
annotations, and the number of flows. Other addresses with the same MAC address are local too, unless it is a router's.
"""

import ipaddress
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from capture.constants import SEEN_LOCAL, SEEN_REMOTE, TCP
from capture.flows.flow import Endpoint, Flow
from capture.zones import NO_PREFIXES, is_loopback

MAX_ADDRESSES = 50_000
MIN_OPENED_FLOWS = 3
"""Minimum number of flows that another host must open to be listed in `LocalAddresses.other_hosts`."""
MAX_HOST_NETWORKS = 4
"""A MAC address that sends from more public networks (/16 for IPv4, /32 for IPv6) belongs to a router."""


@dataclass(frozen=True)
class LocalAddresses:
    addresses: frozenset[str]
    reason: str
    """Tells the user how `addresses` were determined."""
    other_hosts: tuple[tuple[str, ...], ...] = ()
    """If `addresses` were chosen by flow count alone: the addresses of each other host that could be the local one."""


class AddressStats:
    """What the flows of a capture show about one IP address."""

    def __init__(self) -> None:
        self.flow_count = 0
        self.owned_count = 0
        """Flows that have a process annotation."""
        self.opened_count = 0
        """Flows in which the address is the opener."""
        self.local_count = 0
        """Flows whose packet directions show the address only as local."""
        self.remote_count = 0
        """Flows whose packet directions show the address as remote."""
        self.mac = 0
        self.is_unicast = False
        """The address sent a packet or received TCP."""
        self.has_unanswered_datagram = False
        self.is_link_broadcast = False
        self.is_on_link = False
        """The address sent to a broadcast or multicast group that routers do not forward to."""


class AddressStatsCollector:
    def __init__(self) -> None:
        self.stats_by_ip: dict[str, AddressStats] = {}

    def add_flows(self, flows: list[Flow]) -> None:
        """Count the endpoints of `flows`. Above `MAX_ADDRESSES`, drop the addresses with the least evidence."""
        for flow in flows:
            opener = flow.opener
            responder = flow.responder
            if opener.ip == responder.ip:  # Such a flow can be captured only on the computer that has the address.
                self._count_endpoint(opener, False, SEEN_LOCAL)
                continue
            has_owner = opener.process is not None or responder.process is not None
            stats = self._count_endpoint(opener, has_owner, opener.locality)
            stats.opened_count += 1
            stats.is_on_link |= opener.bytes_sent > 0 and _is_link_scope(responder)
            stats = self._count_endpoint(responder, has_owner, responder.locality)
            stats.is_unicast |= flow.protocol == TCP
            stats.has_unanswered_datagram |= flow.protocol != TCP and not responder.bytes_sent
        if len(self.stats_by_ip) > MAX_ADDRESSES:
            self.stats_by_ip = dict(sorted(self.stats_by_ip.items(), key=_count_evidence)[-MAX_ADDRESSES // 2 :])

    def _count_endpoint(self, endpoint: Endpoint, has_owner: bool, locality: int) -> AddressStats:
        stats = self.stats_by_ip.get(endpoint.ip)
        if stats is None:
            stats = self.stats_by_ip[endpoint.ip] = AddressStats()
        stats.flow_count += 1
        stats.owned_count += has_owner
        stats.local_count += locality == SEEN_LOCAL
        stats.remote_count += locality & SEEN_REMOTE != 0
        if endpoint.bytes_sent:
            stats.is_unicast = True
            stats.mac = endpoint.mac
        stats.is_link_broadcast |= endpoint.is_link_broadcast
        return stats

    def infer_local_addresses(self, interface_addresses: set[str]) -> LocalAddresses:
        """Return the local addresses. `interface_addresses` are those that the capture files declare."""
        stats_by_ip = {ip: stats for ip, stats in self.stats_by_ip.items() if not is_loopback(ip)}
        seed_ips = [ip for ip, stats in stats_by_ip.items() if stats.local_count > stats.remote_count]
        reason = "from the capture's direction flags"
        is_assumed = False
        if not interface_addresses.isdisjoint(stats_by_ip):
            seed_ips = list(interface_addresses.intersection(stats_by_ip).union(seed_ips))
            reason = "as the capture declares"
        elif not seed_ips or _is_router(seed_ips):
            candidates = {ip: stats for ip, stats in stats_by_ip.items() if ip not in seed_ips}
            seed_ips, reason = _select_busiest_host(candidates or stats_by_ip)
            is_assumed = bool(seed_ips) and not stats_by_ip[seed_ips[0]].owned_count
        local_ips = _expand_by_mac(stats_by_ip, seed_ips)
        other_hosts = _find_other_hosts(stats_by_ip, local_ips) if is_assumed else ()
        return LocalAddresses(frozenset(local_ips), reason, other_hosts)


def _count_evidence(entry: tuple[str, AddressStats]) -> int:
    return entry[1].flow_count + entry[1].local_count


def _expand_by_mac(stats_by_ip: dict[str, AddressStats], seed_ips: Iterable[str]) -> set[str]:
    """Return `seed_ips`, and the addresses that share a non-router MAC address with them and never appear remote."""
    local_ips = set(seed_ips)
    for mac in {stats_by_ip[ip].mac for ip in local_ips if ip in stats_by_ip} - {0}:
        same_mac_ips = [ip for ip, stats in stats_by_ip.items() if stats.mac == mac]
        if not _is_router(same_mac_ips):
            local_ips.update(ip for ip in same_mac_ips if not stats_by_ip[ip].remote_count)
    return local_ips


def _find_other_hosts(stats_by_ip: dict[str, AddressStats], local_ips: set[str]) -> tuple[tuple[str, ...], ...]:
    """Return the addresses of each non-local host on the link that opens flows, with the most active host first."""
    router_macs = _find_router_macs(stats_by_ip)
    ips_by_mac = defaultdict(list)
    for ip, stats in sorted(stats_by_ip.items(), key=lambda entry: -entry[1].opened_count):
        is_neighbor = stats.mac and stats.mac not in router_macs and _is_host(ip, stats) and ip not in local_ips
        if is_neighbor and stats.opened_count >= MIN_OPENED_FLOWS and not ip.startswith("fe80:"):
            ips_by_mac[stats.mac].append(ip)
    return tuple(map(tuple, ips_by_mac.values()))


def _find_router_macs(stats_by_ip: dict[str, AddressStats]) -> set[int]:
    ips_by_mac = defaultdict(list)
    for ip, stats in stats_by_ip.items():
        ips_by_mac[stats.mac].append(ip)
    return {mac for mac, ips in ips_by_mac.items() if mac and _is_router(ips)}


def _select_busiest_host(stats_by_ip: dict[str, AddressStats]) -> tuple[list[str], str]:
    """Return the address with the most annotated flows, or else the most flows, and the reason for the user.

    Routers rank last, because on a shared link the router has flows with every host. If there is no MAC address to
    relate a host's IPv4 and IPv6 addresses, the busiest address of each IP version is returned.
    """
    router_macs = _find_router_macs(stats_by_ip)
    ranking = [
        (
            not stats.remote_count,
            stats.owned_count,
            stats.mac not in router_macs,
            stats.flow_count,
            stats.opened_count,
            ip,
        )
        for ip, stats in stats_by_ip.items()
        if _is_host(ip, stats)
    ]
    ranked_ips = [rank[-1] for rank in sorted(ranking, reverse=True)]
    if not ranked_ips:
        return [], "the capture shows no other"
    best_ip = ranked_ips[0]
    other_version_ips = [ip for ip in ranked_ips if (":" in ip) != (":" in best_ip)]
    seed_ips = [best_ip] if stats_by_ip[best_ip].mac else [best_ip, *other_version_ips[:1]]
    if stats_by_ip[best_ip].owned_count:
        return seed_ips, "from the capture's process data"
    return seed_ips, "assumed, as the host in most connections"


def _is_host(ip: str, stats: AddressStats) -> bool:
    """Return False for unspecified, broadcast and multicast addresses."""
    if ip in ("0.0.0.0", "::"):
        return False
    return stats.is_unicast or not (stats.is_link_broadcast or NO_PREFIXES.get_zone(ip) in ("broadcast", "multicast"))


def _is_link_scope(endpoint: Endpoint) -> bool:
    """Match a link-layer broadcast, 224.0.0.0/24 and ff02::/16."""
    if endpoint.ip_version == 6:
        return endpoint.address_high >> 48 == 0xFF02
    return endpoint.is_link_broadcast or endpoint.address_low >> 8 & 0xFFFFFF == 0xE00000


def _is_router(ips: Iterable[str]) -> bool:
    """Return whether `ips` span more than `MAX_HOST_NETWORKS` public networks. All of 2000::/3 counts as public."""
    networks = set()
    for address in map(ipaddress.ip_address, ips):
        if address.is_global or (address.version == 6 and address.packed[0] >> 5 == 1):
            networks.add(address.packed[: 2 if address.version == 4 else 4])
            if len(networks) > MAX_HOST_NETWORKS:
                return True
    return False
