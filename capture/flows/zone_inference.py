"""Infer zones from a capture's traffic, for the networks whose prefixes its files do not declare.

- An address that sends packets or receives TCP is a host. One that receives link-layer broadcasts is not.
- An address in the /64 of a local IPv6 address is on-link.
- Another public address is on-link if it is in the same site as a local address, and ARP, a link-scope
  datagram or its own MAC address shows it on the link. The limit to the site keeps proxy ARP, relayed
  multicast and a second router from making the whole internet local.
"""

from collections.abc import Collection, Iterator, Mapping
from ipaddress import ip_network
from typing import NamedTuple

from capture.flows.local_addresses import AddressStats
from capture.zones import Network, PrefixTable, Zone, classify_address, is_fake_ip, split_ip_address

IPV6_SUBNET_LENGTH = 64
IPV4_SITE_LENGTH = 16
IPV6_SITE_LENGTH = 48


class ZoneMap(NamedTuple):
    prefixes: PrefixTable
    exceptions: Mapping[str, Zone]
    """The addresses whose traffic shows another zone than `prefixes` gives."""

    @property
    def is_empty(self) -> bool:
        return not (self.prefixes.networks or self.exceptions)

    def get_zone(self, ip: str) -> Zone:
        return self.exceptions.get(ip) or self.prefixes.get_zone(ip)


def infer_zones(
    declared: PrefixTable,
    local_ips: Collection[str],
    stats_by_ip: Mapping[str, AddressStats],
    arp_senders: Collection[str],
) -> ZoneMap:
    """Return the zones for a capture whose files declare the prefixes `declared`."""
    undeclared_ips = [
        ip for ip in stats_by_ip if ip in local_ips and _is_public(ip) and declared.find_network(ip) is None
    ]
    subnets = [ip_network((ip, IPV6_SUBNET_LENGTH), strict=False) for ip in undeclared_ips if ":" in ip]
    prefixes = PrefixTable([*declared.networks, *subnets])
    sites = PrefixTable(map(_get_site, undeclared_ips))
    evidence: dict[str, Zone] = dict.fromkeys(_find_hosts(declared, stats_by_ip), "lan")
    for ip, stats in stats_by_ip.items():
        is_broadcast = stats.is_link_broadcast and not stats.is_unicast and declared.find_network(ip) is None
        if is_broadcast and (not _is_public(ip) or sites.find_network(ip)):
            evidence[ip] = "broadcast"
    if undeclared_ips:
        evidence |= {ip: "lan" for ip in _find_neighbors(sites, stats_by_ip, arp_senders) if ip not in local_ips}
    return ZoneMap(prefixes, {ip: zone for ip, zone in evidence.items() if zone != prefixes.get_zone(ip)})


def _find_hosts(declared: PrefixTable, stats_by_ip: Mapping[str, AddressStats]) -> Iterator[str]:
    """Yield the hosts that `declared` would classify as a subnet's broadcast address.

    `assign_zone` corrects every connection but an unanswered datagram, so only hosts with one are needed.
    """
    suffixes = (".255", *(str(network.broadcast_address) for network in declared.networks))
    for ip, stats in stats_by_ip.items():
        is_candidate = stats.is_unicast and stats.has_unanswered_datagram and ip.endswith(suffixes)
        if is_candidate and ip != "255.255.255.255" and declared.get_zone(ip) == "broadcast":
            yield ip


def _find_neighbors(
    sites: PrefixTable, stats_by_ip: Mapping[str, AddressStats], arp_senders: Collection[str]
) -> Iterator[str]:
    """Yield the addresses in `sites` that their traffic shows to be on-link."""
    candidates = {ip: stats for ip, stats in stats_by_ip.items() if sites.find_network(ip)}
    gateway_macs = set[int]()
    for ip, stats in stats_by_ip.items():
        if stats.mac and stats.mac not in gateway_macs and ip not in candidates and _is_public(ip):
            gateway_macs.add(stats.mac)
    for ip, stats in candidates.items():
        has_own_mac = stats.mac and gateway_macs and stats.mac not in gateway_macs
        if has_own_mac or stats.is_on_link or ip in arp_senders:
            yield ip


def _get_site(ip: str) -> Network:
    return ip_network((ip, IPV6_SITE_LENGTH if ":" in ip else IPV4_SITE_LENGTH), strict=False)


def _is_public(ip: str) -> bool:
    high, low = split_ip_address(ip)
    return classify_address(high, low) == "internet" and not is_fake_ip(high, low)
