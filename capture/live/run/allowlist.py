"""The destinations that a confined run may use.

An entry is a host name, `*.` and a domain, an IP address or a network. `:PORT` may follow it, and an IPv6 address or
network is then in brackets. Entries are in canonical form: see `netappmine.concepts.run_destinations`.
"""

from collections import defaultdict
from collections.abc import Iterable
from ipaddress import ip_address, ip_network

from capture.zones import Network

WILDCARD_PREFIX = "*."
ANY_PORT = 0


def split_port(entry: str) -> tuple[str, str | None]:
    """Return the host of `entry` without brackets, and the text of its port or None."""
    host, separator, port = entry.rpartition(":")
    if separator and host.startswith("[") and host.endswith("]"):
        return host[1:-1], port
    return (host, port) if separator and ":" not in host else (entry, None)


def join_port(host: str, port: int) -> str:
    if port == ANY_PORT:
        return host
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


class Allowlist:
    def __init__(self, entries: Iterable[str]) -> None:
        self.entries = frozenset(entries)
        self._ports_by_name = defaultdict[str, set[int]](set)
        self._networks: list[tuple[Network, int]] = []
        for entry in self.entries:
            host, port_text = split_port(entry)
            port = int(port_text or ANY_PORT)
            try:
                self._networks.append((ip_network(host), port))
            except ValueError:
                self._ports_by_name[host].add(port)
        self.host_names = sorted(name for name in self._ports_by_name if not name.startswith(WILDCARD_PREFIX))
        """The names in the entries that have no wildcard."""

    def is_address_allowed(self, ip: str, port: int | None) -> bool:
        """With a `port` of None, an entry's port is ignored."""
        address = ip_address(ip)
        return _matches_port({entry_port for network, entry_port in self._networks if address in network}, port)

    def is_name_allowed(self, name: str, port: int | None) -> bool:
        """With a `port` of None, as for a lookup, an entry's port is ignored. `*.example.org` covers `example.org`."""
        labels = name.split(".")
        patterns = [name, *(WILDCARD_PREFIX + ".".join(labels[index:]) for index in range(len(labels)))]
        ports = {entry_port for pattern in patterns for entry_port in self._ports_by_name.get(pattern, ())}
        return _matches_port(ports, port)


def _matches_port(entry_ports: set[int], port: int | None) -> bool:
    return bool(entry_ports) if port is None else not entry_ports.isdisjoint((ANY_PORT, port))
