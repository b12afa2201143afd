"""Find the IP header in a frame, and copy the link layer's source MAC address and direction into the `Packet`.

Each `_parse_` function takes the offset of its header. It returns the offset of the IP header, or one of the
negative codes in `capture.constants`. With the code `ARP`, `packet.network_offset` is the offset of the ARP header.
"""

from capture.constants import (
    ARP,
    ENCRYPTED_WIFI,
    INBOUND,
    LINKTYPE_APPLE_PKTAP,
    LINKTYPE_PKTAP,
    LINKTYPE_RAW,
    NOT_IP,
    OUTBOUND,
    PKTAP_FLAG_V2,
    UNKNOWN_LINK,
    UNKNOWN_PROTOCOL,
    UNNAMED_INTERFACE,
)
from capture.decode.packet import Packet

LINKTYPE_NULL = 0
LINKTYPE_ETHERNET = 1
LINKTYPE_PPP = 9
LINKTYPE_BSD_RAW = 12
LINKTYPE_OPENBSD_RAW = 14
LINKTYPE_PPP_HDLC = 50
LINKTYPE_PPP_ETHER = 51
LINKTYPE_C_HDLC = 104
LINKTYPE_IEEE802_11 = 105
LINKTYPE_LOOP = 108
LINKTYPE_LINUX_SLL = 113
LINKTYPE_RADIOTAP = 127
LINKTYPE_PPI = 192
LINKTYPE_IPV4 = 228
LINKTYPE_IPV6 = 229
LINKTYPE_NFLOG = 239
LINKTYPE_LINUX_SLL2 = 276

ETHERTYPE_IPV4 = 0x0800
ETHERTYPE_ARP = 0x0806
ETHERTYPE_VLAN = 0x8100
ETHERTYPE_IPV6 = 0x86DD
ETHERTYPE_MPLS = 0x8847
ETHERTYPE_MPLS_MULTICAST = 0x8848
ETHERTYPE_PPPOE_SESSION = 0x8864
ETHERTYPE_QINQ = 0x88A8
ETHERTYPE_LEGACY_QINQ = 0x9100
CONTROL_ETHERTYPES = frozenset(
    {
        0x0842,  # Wake-on-LAN
        0x8035,  # RARP
        0x8808,  # flow control
        0x8809,  # LACP
        0x8863,  # PPPoE discovery
        0x887B,  # HomePlug
        0x888E,  # EAPOL
        0x88CC,  # LLDP
        0x88E1,  # HomePlug AV
        0x88F7,  # PTP
        0x8912,  # HomePlug
        0x893A,  # IEEE 1905
        0x9000,  # loopback test
    }
)
"""Protocols that cannot carry IP. Their frames are skipped without a warning."""
MAX_802_3_LENGTH = 1500
"""An EtherType field up to this value is a length, and an LLC header follows it."""
MAX_ENCAPSULATION_DEPTH = 16
BROADCAST_MAC = 0xFFFF_FFFF_FFFF

# LLC headers. A `SAPS` value is the destination and the source service access point.
LLC_SAPS_STP = 0x4242
LLC_SAPS_SNAP = 0xAAAA
LLC_SAPS_ISO = 0xFEFE
LLC_CONTROL_XID = 0xAF
SNAP_PREFIX = 0xAAAA_03_00

PPP_ADDRESS_AND_CONTROL = 0xFF03
PPP_IPV4 = 0x21
PPP_IPV6 = 0x57
PPPOE_HEADER_SIZE = 6

# Address families of the capturing system.
AF_INET = 2
AF_INET6_LINUX = 10
AF_INET6_WINDOWS = 23
AF_INET6_NETBSD = 24
AF_INET6_FREEBSD = 28
AF_INET6_DARWIN = 30

# Packet types in Linux's "cooked" headers, SLL and SLL2.
PACKET_HOST = 0
PACKET_BROADCAST = 1
PACKET_MULTICAST = 2
PACKET_OUTGOING = 4

# 802.11 frame control: the first byte, and then the flags in the second.
WIFI_DATA = 0x08
WIFI_QOS = 0x80
WIFI_TO_DS = 0x01
WIFI_FROM_DS = 0x02
WIFI_PROTECTED = 0x40
WIFI_HT_CONTROL = 0x80
CCMP_HEADER_SIZE = 8

# NFLOG attribute types, and netfilter hooks.
NFULA_PACKET_HDR = 1
NFULA_PAYLOAD = 9
NF_INET_LOCAL_IN = 1
NF_INET_LOCAL_OUT = 3

PKTAP_V1_HEADER_SIZE = 108
PKTAP_TYPE_NONE = 0
PKTAP_TYPE_PACKET = 1


def find_ip_header(packet: Packet) -> int:
    """Return the offset of the IP header in `packet`, or a negative code. Raise `IndexError` if it is truncated."""
    packet.source_mac = 0
    packet.is_link_broadcast = False
    link_type = packet.link_type
    offset = packet.start
    if link_type in (LINKTYPE_PKTAP, LINKTYPE_APPLE_PKTAP):
        return _parse_pktap(packet, offset)
    if link_type == LINKTYPE_PPI:
        return _parse_frame(packet, packet.read_u32_le(offset + 4), offset + packet.read_u16_le(offset + 2))
    return _parse_frame(packet, link_type, offset)


def _parse_frame(packet: Packet, link_type: int, offset: int) -> int:
    if link_type == LINKTYPE_ETHERNET:
        if packet.read_u8(offset) & ~WIFI_QOS == WIFI_DATA and _is_mislabeled_wifi(packet, offset):
            return _parse_wifi(packet, offset)
        return _parse_ethernet(packet, offset)
    if link_type in (LINKTYPE_RAW, LINKTYPE_IPV4, LINKTYPE_IPV6, LINKTYPE_BSD_RAW, LINKTYPE_OPENBSD_RAW):
        return offset
    if link_type == LINKTYPE_LINUX_SLL:
        _set_sll_direction(packet, packet.read_u16(offset))
        packet.capture_point |= UNNAMED_INTERFACE
        return _parse_ethernet_payload(packet, packet.read_u16(offset + 14), offset + 16)
    if link_type == LINKTYPE_LINUX_SLL2:
        _set_sll_direction(packet, packet.read_u8(offset + 10))
        packet.capture_point |= packet.read_u32(offset + 4) & (UNNAMED_INTERFACE - 1)
        return _parse_ethernet_payload(packet, packet.read_u16(offset), offset + 20)
    if link_type in (LINKTYPE_NULL, LINKTYPE_LOOP):
        return _parse_loopback(packet, offset)
    if link_type in (LINKTYPE_PPP, LINKTYPE_PPP_HDLC):
        return _parse_ppp(packet, offset + 2 if packet.read_u16(offset) == PPP_ADDRESS_AND_CONTROL else offset)
    if link_type == LINKTYPE_PPP_ETHER:
        return _parse_ppp(packet, offset + PPPOE_HEADER_SIZE)
    if link_type == LINKTYPE_C_HDLC:
        return _parse_ethernet_payload(packet, packet.read_u16(offset + 2), offset + 4)
    if link_type == LINKTYPE_RADIOTAP:
        return _parse_wifi(packet, offset + packet.read_u16_le(offset + 2))
    if link_type == LINKTYPE_IEEE802_11:
        return _parse_wifi(packet, offset)
    if link_type == LINKTYPE_NFLOG:
        return _parse_nflog(packet, offset)
    return UNKNOWN_LINK


def _parse_ethernet(packet: Packet, offset: int) -> int:
    packet.source_mac = _read_mac(packet, offset + 6)
    packet.is_link_broadcast = packet.read_u8(offset) == 0xFF and _read_mac(packet, offset) == BROADCAST_MAC
    return _parse_ethernet_payload(packet, packet.read_u16(offset + 12), offset + 14)


def _is_mislabeled_wifi(packet: Packet, offset: int) -> bool:
    """Return whether a frame that is declared as Ethernet is 802.11, as Windows' pktmon writes on Wi-Fi.

    A frame that holds IP when read as Ethernet stays Ethernet, so that its payload cannot disguise it.
    """
    if _find_wifi_snap(packet, offset) < 0:
        return False
    try:
        ip_offset = _parse_ethernet(packet, offset)
        return ip_offset < 0 or packet.read_u8(ip_offset) >> 4 not in (4, 6)
    except IndexError:
        return True


def _read_mac(packet: Packet, offset: int) -> int:
    return packet.read_u16(offset) << 32 | packet.read_u32(offset + 2)


def _parse_ethernet_payload(packet: Packet, ethertype: int, offset: int) -> int:
    """Skip VLAN tags, MPLS labels, and PPPoE and SNAP headers in the payload of type `ethertype` at `offset`."""
    for _ in range(MAX_ENCAPSULATION_DEPTH):
        if ethertype in (ETHERTYPE_IPV4, ETHERTYPE_IPV6):
            return offset
        if ethertype in (ETHERTYPE_VLAN, ETHERTYPE_QINQ, ETHERTYPE_LEGACY_QINQ):
            ethertype = packet.read_u16(offset + 2)
            offset += 4
        elif ethertype == ETHERTYPE_ARP:
            packet.network_offset = offset
            return ARP
        elif ethertype == ETHERTYPE_PPPOE_SESSION:
            return _parse_ppp(packet, offset + PPPOE_HEADER_SIZE)
        elif ethertype in (ETHERTYPE_MPLS, ETHERTYPE_MPLS_MULTICAST):
            is_bottom_of_stack = packet.read_u8(offset + 2) & 1
            offset += 4
            if is_bottom_of_stack:
                ip_version = packet.read_u8(offset) >> 4
                if ip_version:
                    return offset if ip_version in (4, 6) else UNKNOWN_PROTOCOL
                # A 4-byte pseudowire control word, followed by another Ethernet header.
                ethertype = packet.read_u16(offset + 16)
                offset += 18
        elif ethertype <= MAX_802_3_LENGTH and _is_snap(packet, offset):
            ethertype = packet.read_u16(offset + 6)
            offset += 8
        elif ethertype in CONTROL_ETHERTYPES or (ethertype <= MAX_802_3_LENGTH and _is_llc_control(packet, offset)):
            return NOT_IP
        else:
            break
    return UNKNOWN_PROTOCOL


def _is_snap(packet: Packet, offset: int) -> bool:
    """Return whether an LLC/SNAP header that carries an EtherType starts at `offset`."""
    return offset + 8 <= packet.end and packet.read_u32(offset) == SNAP_PREFIX and packet.read_u8(offset + 4) == 0


def _is_llc_control(packet: Packet, offset: int) -> bool:
    """Match spanning tree, IS-IS, vendor protocols under SNAP (such as CDP), and XID announcements."""
    if packet.read_u16(offset) in (LLC_SAPS_STP, LLC_SAPS_ISO, LLC_SAPS_SNAP):
        return True
    return packet.read_u8(offset + 2) & 0xEF == LLC_CONTROL_XID  # The mask clears the poll/final bit.


def _parse_loopback(packet: Packet, offset: int) -> int:
    family = packet.read_u8(offset) | packet.read_u8(offset + 3)  # A 32-bit value, in either byte order.
    if family in (AF_INET, AF_INET6_LINUX, AF_INET6_WINDOWS, AF_INET6_NETBSD, AF_INET6_FREEBSD, AF_INET6_DARWIN):
        return offset + 4
    return UNKNOWN_PROTOCOL


def _parse_ppp(packet: Packet, offset: int) -> int:
    if packet.read_u8(offset) == 0:  # Protocol field compression omits this leading zero.
        offset += 1
    protocol = packet.read_u8(offset)
    if protocol in (PPP_IPV4, PPP_IPV6):
        return offset + 1
    is_control_protocol = protocol & 0x81 == 0x80  # The first byte of LCP, IPCP, CHAP and similar protocols.
    return NOT_IP if is_control_protocol else UNKNOWN_PROTOCOL


def _set_sll_direction(packet: Packet, packet_type: int) -> None:
    """Set the direction of `packet`. It stays unknown for traffic between other hosts (`PACKET_OTHERHOST`)."""
    if packet_type == PACKET_OUTGOING:
        packet.direction = OUTBOUND
    elif packet_type in (PACKET_HOST, PACKET_BROADCAST, PACKET_MULTICAST):
        packet.direction = INBOUND
        packet.is_unicast = packet_type == PACKET_HOST
        packet.is_link_broadcast = packet_type == PACKET_BROADCAST


def _parse_wifi(packet: Packet, offset: int) -> int:
    frame_type = packet.read_u8(offset)
    flags = packet.read_u8(offset + 1)
    if frame_type & 0x4F != WIFI_DATA:  # The mask selects the version, the type and the "no data" subtype bit.
        return NOT_IP
    snap_offset = _find_wifi_snap(packet, offset)
    if snap_offset < 0:
        return ENCRYPTED_WIFI if flags & WIFI_PROTECTED else UNKNOWN_PROTOCOL
    # The DS flags select which of the address fields, at offsets 4, 10, 16 and 24, hold the source and destination.
    source_offset = 10
    if flags & WIFI_FROM_DS:
        source_offset = 24 if flags & WIFI_TO_DS else 16
    destination_offset = 16 if flags & WIFI_TO_DS else 4
    packet.source_mac = _read_mac(packet, offset + source_offset)
    packet.is_link_broadcast = _read_mac(packet, offset + destination_offset) == BROADCAST_MAC
    return _parse_ethernet_payload(packet, 0, snap_offset)


def _find_wifi_snap(packet: Packet, offset: int) -> int:
    """Return the offset of the plaintext SNAP header in the 802.11 data frame at `offset`, or -1."""
    flags = packet.read_u8(offset + 1)
    body_offset = offset + (30 if flags & WIFI_TO_DS and flags & WIFI_FROM_DS else 24)
    if packet.read_u8(offset) & WIFI_QOS and body_offset < packet.end:
        # The QoS control field may be followed by an HT control field and an A-MSDU subframe header.
        is_aggregate = packet.read_u8(body_offset) & 0x80
        body_offset += (6 if flags & WIFI_HT_CONTROL else 2) + (14 if is_aggregate else 0)
    if _is_snap(packet, body_offset):
        return body_offset
    if _is_snap(packet, body_offset + 2):  # Some drivers pad the header to a multiple of 4 bytes.
        return body_offset + 2
    # A driver that has decrypted the frame may leave its protected flag set, and its CCMP header in place.
    if flags & WIFI_PROTECTED and _is_snap(packet, body_offset + CCMP_HEADER_SIZE):
        return body_offset + CCMP_HEADER_SIZE
    return -1


def _parse_nflog(packet: Packet, offset: int) -> int:
    if packet.read_u8(offset) not in (AF_INET, AF_INET6_LINUX):
        return NOT_IP
    offset += 4
    while offset < packet.end:
        attribute_size = packet.read_u16_host(offset)
        attribute_type = packet.read_u16_host(offset + 2)
        if attribute_type == NFULA_PAYLOAD:
            return offset + 4
        if attribute_type == NFULA_PACKET_HDR:
            hook = packet.read_u8(offset + 6)
            if hook in (NF_INET_LOCAL_IN, NF_INET_LOCAL_OUT):
                packet.direction = INBOUND if hook == NF_INET_LOCAL_IN else OUTBOUND
        offset += max(4, (attribute_size + 3) & ~3)
    return UNKNOWN_PROTOCOL


def _parse_pktap(packet: Packet, offset: int) -> int:
    flags = packet.read_u32_le(offset + 36)
    if flags & PKTAP_FLAG_V2:
        header_size = packet.read_u8(offset)
        link_type = packet.read_u16_le(offset + 6)
    else:
        header_size = packet.read_u32_le(offset)
        record_type = packet.read_u32_le(offset + 4)
        link_type = packet.read_u32_le(offset + 8)
        if header_size < PKTAP_V1_HEADER_SIZE or record_type > PKTAP_TYPE_PACKET:
            return UNKNOWN_LINK  # Outside Apple's systems, link type 149 is reserved for private use.
        if record_type == PKTAP_TYPE_NONE:
            return NOT_IP
    packet.direction = flags & (INBOUND | OUTBOUND)
    packet.is_annotated = True
    return _parse_frame(packet, link_type, offset + header_size)
