"""Decode the outermost IP header of a frame, and its transport header, into the fields of the `Packet`."""

import socket
from collections import Counter

from capture.constants import (
    ARP,
    ENCRYPTED_WIFI,
    ICMP,
    ICMP_ECHO_REPLY,
    ICMP_ECHO_REQUEST,
    ICMPV6,
    ICMPV6_ECHO_REPLY,
    ICMPV6_ECHO_REQUEST,
    PCAPDROID_TRAILER_SIZE,
    TCP,
    UDP,
    UNKNOWN_LINK,
    UNKNOWN_PROTOCOL,
)
from capture.decode import link_layer
from capture.decode.duplicates import DuplicateFilter
from capture.decode.fragments import FragmentReassembler
from capture.decode.packet import Packet

IPV4_MIN_HEADER_SIZE = 20
IPV4_MORE_FRAGMENTS = 0x2000
IPV4_FRAGMENT_OFFSET_MASK = 0x1FFF
IPV4_MAPPED_PREFIX = 0xFFFF << 32
"""The low 64 bits of ::ffff:0:0/96."""

IPV6_HEADER_SIZE = 40
IPV6_MORE_FRAGMENTS = 0x0001
IPV6_FRAGMENT_OFFSET_MASK = 0xFFF8

# Values of IPv6's next header field.
IPV6_HOP_BY_HOP = 0
IPV6_ROUTING = 43
IPV6_FRAGMENT = 44
IPV6_AUTHENTICATION = 51
IPV6_NO_NEXT_HEADER = 59
IPV6_DESTINATION_OPTIONS = 60

TCP_MIN_HEADER_SIZE = 20
UDP_HEADER_SIZE = 8

ARP_SIZE = 28
ARP_IPV4_FORMAT = 0x0800_06_04
"""The protocol type IPv4, with 6-byte hardware addresses and 4-byte protocol addresses (RFC 826)."""
MAX_ARP_SENDERS = 4096

PCAPDROID_MAGIC = 0x01072021


class PacketDecoder:
    """Decodes packets in place, and counts those that it cannot decode."""

    def __init__(self) -> None:
        self.reassembler = FragmentReassembler()
        self.duplicate_filter = DuplicateFilter()
        self.unknown_link_counts: Counter[int] = Counter()
        """Number of skipped packets by link type."""
        self.unknown_protocol_count = 0
        self.encrypted_count = 0
        self.malformed_count = 0
        self.arp_senders: set[str] = set()
        """The IPv4 addresses that have sent ARP messages, which is evidence that they are on-link."""

    def decode(self, packet: Packet) -> Packet | None:
        """Return `packet` with its header fields set, or the reassembled datagram that it completes.

        Return None if it is not IP, malformed, a duplicate, or a fragment of a datagram that is still incomplete.
        """
        try:
            offset = link_layer.find_ip_header(packet)
            if offset < 0:
                if offset == UNKNOWN_LINK:
                    self.unknown_link_counts[packet.link_type] += 1
                elif offset == ARP:
                    self._add_arp_sender(packet, packet.network_offset)
                elif offset == ENCRYPTED_WIFI:
                    self.encrypted_count += 1
                elif offset == UNKNOWN_PROTOCOL:
                    self.unknown_protocol_count += 1
                return None
            if packet.capture_point and self.duplicate_filter.is_duplicate(packet, offset):
                return None
            packet.frame_count = 1
            packet.network_offset = offset
            packet.ip_version = packet.read_u8(offset) >> 4
            if packet.ip_version == 4:
                return self._decode_ipv4(packet, offset)
            if packet.ip_version == 6:
                return self._decode_ipv6(packet, offset)
        except IndexError:
            pass
        self.malformed_count += 1
        return None

    def _add_arp_sender(self, packet: Packet, offset: int) -> None:
        is_ipv4 = offset + ARP_SIZE <= packet.end and packet.read_u32(offset + 2) == ARP_IPV4_FORMAT
        if is_ipv4 and len(self.arp_senders) < MAX_ARP_SENDERS:
            self.arp_senders.add(socket.inet_ntoa(packet.read_bytes(offset + 14, offset + 18)))

    def _decode_ipv4(self, packet: Packet, offset: int) -> Packet | None:
        header_size = (packet.read_u8(offset) & 0x0F) * 4
        _set_ip_length(packet, packet.read_u16(offset + 2))
        if header_size < IPV4_MIN_HEADER_SIZE or packet.ip_length < header_size:
            raise IndexError("the IPv4 header length is below 20 or above the total length")
        packet.source_high = packet.destination_high = 0
        packet.source_low = IPV4_MAPPED_PREFIX | packet.read_u32(offset + 12)
        packet.destination_low = IPV4_MAPPED_PREFIX | packet.read_u32(offset + 16)
        packet.ip_id = packet.read_u16(offset + 4)
        fragment_field = packet.read_u16(offset + 6)
        protocol = packet.read_u8(offset + 9)
        if fragment_field & (IPV4_MORE_FRAGMENTS | IPV4_FRAGMENT_OFFSET_MASK):
            fragment_offset = (fragment_field & IPV4_FRAGMENT_OFFSET_MASK) * 8
            more_flag = fragment_field & IPV4_MORE_FRAGMENTS
            return self._reassemble_fragment(
                packet, protocol, packet.ip_id, fragment_offset, more_flag, offset + header_size
            )
        return _decode_transport(packet, protocol, offset + header_size)

    def _decode_ipv6(self, packet: Packet, offset: int) -> Packet | None:
        payload_length = packet.read_u16(offset + 4)
        next_header = packet.read_u8(offset + 6)
        packet.ip_id = packet.read_u32(offset) & 0xFFFFF
        has_length = payload_length != 0 or next_header == IPV6_NO_NEXT_HEADER
        _set_ip_length(packet, IPV6_HEADER_SIZE + payload_length if has_length else 0)
        packet.source_high = packet.read_u64(offset + 8)
        packet.source_low = packet.read_u64(offset + 16)
        packet.destination_high = packet.read_u64(offset + 24)
        packet.destination_low = packet.read_u64(offset + 32)
        return self._decode_extension_headers(packet, next_header, offset + IPV6_HEADER_SIZE)

    def _decode_extension_headers(self, packet: Packet, protocol: int, offset: int) -> Packet | None:
        """Skip IPv6 extension headers, starting with one of type `protocol`, and decode the transport header."""
        while True:
            if protocol in (IPV6_HOP_BY_HOP, IPV6_ROUTING, IPV6_DESTINATION_OPTIONS):
                header_size = packet.read_u8(offset + 1) * 8 + 8
            elif protocol == IPV6_AUTHENTICATION:
                header_size = packet.read_u8(offset + 1) * 4 + 8
            elif protocol == IPV6_FRAGMENT:
                header_size = 8
                fragment_field = packet.read_u16(offset + 2)
                if fragment_field & (IPV6_MORE_FRAGMENTS | IPV6_FRAGMENT_OFFSET_MASK):
                    if packet.frame_count > 1:
                        raise IndexError("a reassembled IPv6 datagram contains another fragment header")
                    datagram_id = packet.read_u32(offset + 4)
                    fragment_offset = fragment_field & IPV6_FRAGMENT_OFFSET_MASK
                    more_flag = fragment_field & IPV6_MORE_FRAGMENTS
                    return self._reassemble_fragment(
                        packet, packet.read_u8(offset), datagram_id, fragment_offset, more_flag, offset + header_size
                    )
            else:
                return _decode_transport(packet, protocol, offset)
            protocol = packet.read_u8(offset)
            offset += header_size

    def _reassemble_fragment(
        self, packet: Packet, protocol: int, datagram_id: int, fragment_offset: int, more_flag: int, offset: int
    ) -> Packet | None:
        """Buffer the fragment whose data starts at `offset`. If it completes its datagram, decode and return that."""
        addresses = (packet.source_high, packet.source_low, packet.destination_high, packet.destination_low)
        key = (addresses, protocol, datagram_id, packet.interface_index)
        ip_offset = packet.network_offset
        fragment = (packet.read_bytes(ip_offset, packet.end), offset - ip_offset, packet.ip_length)
        datagram = self.reassembler.add_fragment(key, packet.timestamp, fragment, fragment_offset, bool(more_flag))
        if datagram is None:
            return None
        reassembled = _copy_metadata(packet)
        reassembled.set_buffer(datagram.payload)
        reassembled.end = len(datagram.payload)
        reassembled.fragments = datagram.fragments
        reassembled.frame_count = len(datagram.fragments)
        reassembled.ip_length = datagram.ip_length
        if packet.ip_version == 4:
            return _decode_transport(reassembled, protocol, 0)
        return self._decode_extension_headers(reassembled, protocol, 0)


def _set_ip_length(packet: Packet, declared_length: int) -> None:
    """Set `packet.ip_length`, and exclude link-layer padding and trailers from `packet.end`.

    Segmentation offload leaves `declared_length` at 0. The IP packet then extends to the end of the frame.
    """
    ip_offset = packet.network_offset
    packet.ip_length = declared_length or max(packet.start + packet.wire_length, packet.end) - ip_offset
    trailer_offset = packet.end - PCAPDROID_TRAILER_SIZE
    if trailer_offset >= ip_offset + packet.ip_length and packet.read_u32(trailer_offset) == PCAPDROID_MAGIC:
        packet.trailer_offset = trailer_offset
        packet.is_annotated = True
    packet.end = min(packet.end, ip_offset + packet.ip_length)


def _copy_metadata(packet: Packet) -> Packet:
    """Return an empty packet with the capture metadata and the IP header fields of `packet`."""
    copy = Packet()
    copy.timestamp = packet.timestamp
    copy.interface_index = packet.interface_index
    copy.direction = packet.direction
    copy.is_unicast = packet.is_unicast
    copy.prefixes = packet.prefixes
    copy.is_annotated = packet.is_annotated
    copy.overrides_owners = packet.overrides_owners
    copy.source_mac = packet.source_mac
    copy.is_link_broadcast = packet.is_link_broadcast
    copy.ip_version = packet.ip_version
    copy.ip_id = packet.ip_id
    copy.source_high = packet.source_high
    copy.source_low = packet.source_low
    copy.destination_high = packet.destination_high
    copy.destination_low = packet.destination_low
    return copy


def _decode_transport(packet: Packet, protocol: int, offset: int) -> Packet:
    """Decode the TCP, UDP or ICMP header at `offset`. Only TCP and UDP get a non-empty payload."""
    packet.protocol = protocol
    packet.payload_offset = packet.end
    packet.source_port = packet.destination_port = packet.flags = packet.echo_id = packet.sequence = 0
    if protocol in (TCP, UDP):
        packet.source_port = packet.read_u16(offset)
        packet.destination_port = packet.read_u16(offset + 2)
        if protocol == UDP:
            packet.payload_offset = offset + UDP_HEADER_SIZE
        elif offset + 14 <= packet.end:
            packet.sequence = packet.read_u32(offset + 4)
            packet.flags = packet.read_u8(offset + 13)
            packet.payload_offset = offset + max(TCP_MIN_HEADER_SIZE, (packet.read_u8(offset + 12) >> 4) * 4)
    elif protocol in (ICMP, ICMPV6) and offset + 6 <= packet.end:
        icmp_type = packet.read_u8(offset)
        if protocol == ICMP:
            is_echo = icmp_type in (ICMP_ECHO_REQUEST, ICMP_ECHO_REPLY)
        else:
            is_echo = icmp_type in (ICMPV6_ECHO_REQUEST, ICMPV6_ECHO_REPLY)
        if is_echo:
            packet.echo_id = packet.read_u16(offset + 4)
        packet.flags = icmp_type
    return packet
