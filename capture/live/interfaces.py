"""A periodically refreshed view of this computer's network interfaces and addresses."""

import socket
import time
from contextlib import suppress
from ipaddress import ip_address, ip_network

import psutil

from capture.zones import Network, PrefixTable, Zone

REFRESH_INTERVAL_SECONDS = 5
URGENT_REFRESH_INTERVAL_SECONDS = 0.1


class NetworkInterfaces:
    def __init__(self) -> None:
        self.addresses: set[str] = set()
        self.prefixes = PrefixTable()
        self.names: list[str] = []
        """The names of the interfaces that are up, sorted."""
        self._refreshed_at = float("-inf")
        self.refresh()

    def get_zone(self, ip: str) -> Zone:
        """Return the zone of `ip` by the prefixes that the last `refresh` read."""
        return self.prefixes.get_zone(ip)

    def refresh(self, is_urgent: bool = False) -> None:
        """Read the interfaces again, unless the refresh interval has not elapsed since the last read."""
        interval = URGENT_REFRESH_INTERVAL_SECONDS if is_urgent else REFRESH_INTERVAL_SECONDS
        if time.monotonic() - self._refreshed_at <= interval:
            return
        self._refreshed_at = time.monotonic()
        netmasks = [
            (entry.address.partition("%")[0], entry.netmask)
            for entries in psutil.net_if_addrs().values()
            for entry in entries
            if entry.family in (socket.AF_INET, socket.AF_INET6)
        ]
        self.addresses = {address for address, _ in netmasks}
        self.prefixes = PrefixTable(parse_network(address, netmask) for address, netmask in netmasks)
        with suppress(OSError):  # raised on macOS if an interface is removed during the call
            self.names = sorted(name for name, stats in psutil.net_if_stats().items() if stats.isup)


def parse_network(address: str, netmask: str | None) -> Network:
    """Return the network of an interface address. On Windows, psutil gives no `netmask` for IPv6."""
    default_length = 64 if ":" in address else 32
    prefix_length = int(ip_address(netmask)).bit_count() if netmask else default_length
    return ip_network((address, prefix_length), strict=False)
