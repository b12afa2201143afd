"""Read packets from Linux's memory-mapped TPACKET_V3 ring, without copying them.

The ring consists of blocks, each of which holds several frames. The kernel passes a block to user space by setting
its status, and gets it back when the status is cleared. The layouts are those of linux/if_packet.h.
"""

import select
import socket
import sys

from capture.constants import INBOUND, LINKTYPE_RAW, OUTBOUND, SECOND
from capture.live.sources.live_source import TUNNEL_NAME_PREFIXES, LiveSource
from capture.live.sources.packet_socket import PACKET_OUTGOING, PacketSocket

TP_STATUS_KERNEL = 0
TP_STATUS_USER = 1

# Field offsets in struct tpacket_block_desc.
BLOCK_STATUS = 8
BLOCK_FRAME_COUNT = 12
BLOCK_FIRST_FRAME = 16

# Field offsets in struct tpacket3_hdr, and in the struct sockaddr_ll that follows it.
FRAME_NEXT_OFFSET = 0
FRAME_SECONDS = 4
FRAME_NANOSECONDS = 8
FRAME_CAPTURED_LENGTH = 12
FRAME_WIRE_LENGTH = 16
FRAME_LINK_OFFSET = 24
FRAME_NETWORK_OFFSET = 26
FRAME_INTERFACE_INDEX = 52
FRAME_HARDWARE_TYPE = 56
FRAME_PACKET_TYPE = 58

# linux/if_arp.h
ARPHRD_TUNNEL = 768
ARPHRD_TUNNEL6 = 769
ARPHRD_SIT = 776
ARPHRD_IPGRE = 778
ARPHRD_IP6GRE = 823
ARPHRD_NONE = 0xFFFE  # tun devices and WireGuard
TUNNEL_HARDWARE_TYPES = frozenset({ARPHRD_TUNNEL, ARPHRD_TUNNEL6, ARPHRD_SIT, ARPHRD_IPGRE, ARPHRD_IP6GRE, ARPHRD_NONE})

IGNORED_INTERFACE = 0
ORDINARY_INTERFACE = 1
TUNNEL_INTERFACE = 2


class RingSource(LiveSource):
    def __init__(self, selected_interfaces: list[str], block_size: int, block_timeout_ms: int) -> None:
        super().__init__(selected_interfaces)
        self._socket = PacketSocket(block_size, block_timeout_ms)
        self._ring = memoryview(self._socket.ring)
        self._block_size = block_size
        self._block_offset = 0
        self._next_frame_offset = 0
        self._remaining_frame_count = 0
        self._owns_block = False
        self._kinds_by_interface: dict[int, int] = {}
        self._interface_kind = IGNORED_INTERFACE
        self.packet.set_buffer(self._ring)
        self.packet.link_type = LINKTYPE_RAW
        self.packet.is_big_endian = sys.byteorder == "big"

    def advance(self) -> bool:
        while self._remaining_frame_count or self._acquire_next_block():
            if self._read_frame():
                return True
        return False

    def wait_for_packets(self, timeout: float, wakeup_fds: list[int]) -> None:
        select.select([self._socket.socket.fileno(), *wakeup_fds], [], [], timeout)

    def read_drop_count(self) -> int:
        return self._socket.read_drop_count()

    def set_paused(self, is_paused: bool) -> None:
        self._socket.set_paused(is_paused)

    def on_interfaces_changed(self, interface_names: list[str]) -> None:
        self._kinds_by_interface.clear()
        self.packet.interface_index = 0

    def _acquire_next_block(self) -> bool:
        """Release the current block to the kernel. Return whether the kernel has delivered the next one."""
        packet = self.packet
        packet.end = len(self._ring)
        if self._owns_block:
            for offset in range(self._block_offset + BLOCK_STATUS, self._block_offset + BLOCK_FRAME_COUNT):
                self._ring[offset] = TP_STATUS_KERNEL
            self._block_offset = (self._block_offset + self._block_size) % len(self._ring)
        self._owns_block = packet.read_u32_host(self._block_offset + BLOCK_STATUS) & TP_STATUS_USER != 0
        if self._owns_block:
            self._remaining_frame_count = packet.read_u32_host(self._block_offset + BLOCK_FRAME_COUNT)
            self._next_frame_offset = self._block_offset + packet.read_u32_host(self._block_offset + BLOCK_FIRST_FRAME)
        return self._owns_block

    def _read_frame(self) -> bool:
        """Point `packet` at the next frame's IP header. Return False if the block is empty or the frame is ignored."""
        if not self._remaining_frame_count:
            return False
        packet = self.packet
        frame_offset = self._next_frame_offset
        packet.end = self._block_offset + self._block_size
        self._next_frame_offset += packet.read_u32_host(frame_offset + FRAME_NEXT_OFFSET)
        self._remaining_frame_count -= 1
        interface_index = packet.read_u32_host(frame_offset + FRAME_INTERFACE_INDEX)
        if interface_index != packet.interface_index:
            packet.interface_index = interface_index
            hardware_type = packet.read_u16_host(frame_offset + FRAME_HARDWARE_TYPE)
            self._interface_kind = self._classify_interface(interface_index, hardware_type)
        if self._interface_kind == IGNORED_INTERFACE:
            return False
        link_start = frame_offset + packet.read_u16_host(frame_offset + FRAME_LINK_OFFSET)
        network_start = frame_offset + packet.read_u16_host(frame_offset + FRAME_NETWORK_OFFSET)
        seconds = packet.read_u32_host(frame_offset + FRAME_SECONDS)
        nanoseconds = packet.read_u32_host(frame_offset + FRAME_NANOSECONDS)
        self.is_tunnel_interface = self._interface_kind == TUNNEL_INTERFACE
        packet.direction = OUTBOUND if packet.read_u8(frame_offset + FRAME_PACKET_TYPE) == PACKET_OUTGOING else INBOUND
        packet.timestamp = seconds * SECOND + nanoseconds // 1000
        packet.wire_length = packet.read_u32_host(frame_offset + FRAME_WIRE_LENGTH) - (network_start - link_start)
        packet.start = network_start
        packet.end = min(packet.end, link_start + packet.read_u32_host(frame_offset + FRAME_CAPTURED_LENGTH))
        return True

    def _classify_interface(self, interface_index: int, hardware_type: int) -> int:
        """Return one of the `*_INTERFACE` constants."""
        if interface_index not in self._kinds_by_interface:
            try:
                name = socket.if_indextoname(interface_index)
            except OSError:  # the interface has been removed
                name = ""
            if not self.is_interface_selected(name):
                kind = IGNORED_INTERFACE
            elif hardware_type in TUNNEL_HARDWARE_TYPES or name.startswith(TUNNEL_NAME_PREFIXES):
                kind = TUNNEL_INTERFACE
            else:
                kind = ORDINARY_INTERFACE
            self._kinds_by_interface[interface_index] = kind
        return self._kinds_by_interface[interface_index]
