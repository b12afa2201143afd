"""Look up the owner and the country of an IP address's network, offline.

`build_owners` generates `owners.bin` from the data that `OWNERS-CREDIT.md` credits. The file is memory-mapped, so only
the pages that a search reads use memory. Owner 0 means that a range has no owner.

| Part | Content |
|---|---|
| Header | The number of IPv6 ranges, IPv4 ranges and owners, and padding; 64 bits each |
| IPv6 starts | The high 64 bits of each range's first address, sorted |
| IPv4 starts | Each range's first address, sorted; 32 bits each, as are the next two parts |
| Owner ids | The owner of each IPv6 range, and then of each IPv4 range |
| Name ends | The end offset of each owner's name within the next part |
| Names | UTF-8 text without separators |
"""

import mmap
import struct
from bisect import bisect_right
from functools import cache, lru_cache
from ipaddress import IPv4Address
from pathlib import Path
from typing import Literal

import iptocc

from capture.zones import Zone, classify_address, is_ipv4, split_ip_address
from netappmine.concepts.addresses import format_ip_address
from netappmine.concepts.destinations import ZONE_DESTINATIONS

OWNERS_PATH = Path(__file__).with_name("owners.bin")
OWNERS_HEADER = struct.Struct("<4Q")
UNKNOWN_OWNER = "unknown owner"
MULTICAST_GROUP_LABELS = {
    **dict.fromkeys(("224.0.0.251", "ff02::fb"), "multicast DNS"),
    **dict.fromkeys(("224.0.0.252", "ff02::1:3"), "multicast LLMNR"),
    **dict.fromkeys(("239.255.255.250", "ff02::c", "ff05::c"), "multicast discovery"),
}

_NAT64_PREFIX = 0x0064FF9B << 32
"""The high half of 64:ff9b::/96 (RFC 6052), whose last 32 bits are the server's IPv4 address."""
_IPV4_MAPPED_PREFIX = 0xFFFF << 32
_IPV4_MASK = 0xFFFF_FFFF


class _OwnerTable:
    """The parts of `owners.bin`."""

    def __init__(self) -> None:
        with OWNERS_PATH.open("rb") as file:
            content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        ipv6_count, ipv4_count, owner_count, _ = OWNERS_HEADER.unpack_from(content)
        offset = OWNERS_HEADER.size

        def read_array(type_code: Literal["I", "Q"], length: int) -> memoryview:
            nonlocal offset
            start = offset
            offset += length * struct.calcsize(type_code)
            return content[start:offset].cast(type_code)

        self._ipv6_starts = read_array("Q", ipv6_count)
        self._ipv4_starts = read_array("I", ipv4_count)
        self._ipv6_owner_ids = read_array("I", ipv6_count)
        self._ipv4_owner_ids = read_array("I", ipv4_count)
        self._name_ends = read_array("I", owner_count)
        self._names = content[offset:]

    def find_ipv4_owner(self, address: int) -> str | None:
        return self._get_owner_name(self._ipv4_owner_ids[bisect_right(self._ipv4_starts, address) - 1])

    def find_ipv6_owner(self, high: int) -> str | None:
        """`high` is the signed high half of the address."""
        return self._get_owner_name(self._ipv6_owner_ids[bisect_right(self._ipv6_starts, high % 2**64) - 1])

    def contains_text(self, text: str) -> bool:
        return text.casefold() in str(self._names, "utf-8").casefold()

    def _get_owner_name(self, owner_id: int) -> str | None:
        if not owner_id:
            return None
        return str(self._names[self._name_ends[owner_id - 1] : self._name_ends[owner_id]], "utf-8")


_load_owner_table = cache(_OwnerTable)


@lru_cache(maxsize=4096)
def get_address_owner(ip: str) -> str | None:
    """Return the name of the organization that announces `ip`, or None if `ip` is local or not announced."""
    return _find_owner(*split_ip_address(ip))


def get_address_country(ip: str) -> str | None:
    """Return the ISO 3166 code of the country in which the network of `ip` is registered, or None."""
    high, low = split_ip_address(ip)
    if classify_address(high, low) != "internet":
        return None
    return iptocc.country_code(str(IPv4Address(low & _IPV4_MASK)) if high == _NAT64_PREFIX else ip)


def get_address_label(ip: str, zone: Zone | None = None) -> str:
    """Return the label under which an address without a host name is grouped: its owner, multicast group or zone.

    If `zone` is None, it is derived from the address.
    """
    return get_split_address_label(*split_ip_address(ip), zone)


def get_split_address_label(high: int, low: int, zone: Zone | None = None) -> str:
    """Return `get_address_label` for an address that `split_ip_address` has split into `high` and `low`."""
    zone = zone or classify_address(high, low)
    if zone == "internet":
        return _find_owner(high, low) or UNKNOWN_OWNER
    return MULTICAST_GROUP_LABELS.get(format_ip_address(high, low)) or ZONE_DESTINATIONS[zone]


def matches_owner_name(text: str) -> bool:
    """Return whether `text` occurs in the concatenated owner names, ignoring case. If not, it matches no owner."""
    return _load_owner_table().contains_text(text)


def _find_owner(high: int, low: int) -> str | None:
    if high == _NAT64_PREFIX:
        high = 0
        low = _IPV4_MAPPED_PREFIX | low & _IPV4_MASK
    if classify_address(high, low) != "internet":
        return None
    table = _load_owner_table()
    return table.find_ipv4_owner(low & _IPV4_MASK) if is_ipv4(high, low) else table.find_ipv6_owner(high)
