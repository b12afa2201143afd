"""Detect a packet that was captured twice: on a bridge and on its port, or in two overlapping files.

A direct-mapped table holds a hash of each packet's headers. If the same hash arrives shortly afterwards from another
file or interface, the packet is a duplicate. If it arrives from the same one, it is a retransmission and is counted.
"""

from array import array

from capture.constants import SECOND, UNNAMED_INTERFACE
from capture.decode.packet import Packet

SLOT_COUNT = 1 << 14
MAX_DUPLICATE_DELAY = SECOND // 10
"""Less than TCP's minimum retransmission timeout."""
MAX_BRIDGE_DELAY = 100
"""In microseconds. If the link header omits the interface, only so short a delay identifies a duplicate."""


class DuplicateFilter:
    def __init__(self) -> None:
        self.duplicate_count = 0
        self._slots = memoryview(array("q", bytes(8 * 3 * SLOT_COUNT)))
        """Flattened (hash, capture point, timestamp) triples."""

    def is_duplicate(self, packet: Packet, ip_offset: int) -> bool:
        """Return whether `packet` duplicates a recent packet. If it does not, add it to the table."""
        hash_code = _hash_headers(packet, ip_offset)
        index = 3 * (hash_code & (SLOT_COUNT - 1))
        if self._slots[index] == hash_code:
            max_delay = MAX_DUPLICATE_DELAY
            if self._slots[index + 1] == packet.capture_point:
                max_delay = MAX_BRIDGE_DELAY if packet.capture_point & UNNAMED_INTERFACE else 0
            if -max_delay < packet.timestamp - self._slots[index + 2] < max_delay:
                self.duplicate_count += 1
                return True
        self._slots[index] = hash_code
        self._slots[index + 1] = packet.capture_point
        self._slots[index + 2] = packet.timestamp
        return False


def _hash_headers(packet: Packet, ip_offset: int) -> int:
    """Hash the IP and transport headers, except the TTL, hop limit and IP checksum, which a router changes."""
    is_ipv4 = packet.read_u8(ip_offset) >> 4 == 4
    hash_code = 1
    for offset in range(ip_offset, min(packet.end, ip_offset + (40 if is_ipv4 else 60)) - 3, 4):
        word = packet.read_u32(offset)
        if offset == ip_offset + (8 if is_ipv4 else 4):
            word &= 0x00FF0000 if is_ipv4 else 0x7FFFFF00
        hash_code = ((hash_code ^ word) & 0xFFFFFFFF) * 0x2C1B3C6D + (hash_code >> 29)
    return hash_code
