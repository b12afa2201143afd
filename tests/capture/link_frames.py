"""One IP packet, encapsulated in each supported link layer."""

import struct

from scapy.contrib.mpls import MPLS
from scapy.layers.dot11 import Dot11, Dot11QoS, RadioTap
from scapy.layers.l2 import LLC, SNAP, CookedLinux, CookedLinuxV2, Dot1AD, Dot1Q, Dot3, Loopback
from scapy.layers.ppp import PPP, PPPoE

from tests.support.captures import ETHERNET_HEADER, build_udp_packet

# These repeat the values in `capture`, so that the tests would detect a wrong one there.
LINKTYPE_NULL = 0
LINKTYPE_ETHERNET = 1
LINKTYPE_PPP = 9
LINKTYPE_RAW = 101
LINKTYPE_IEEE802_11 = 105
LINKTYPE_LOOP = 108
LINKTYPE_LINUX_SLL = 113
LINKTYPE_RADIOTAP = 127
LINKTYPE_APPLE_PKTAP = 149
LINKTYPE_IPV4 = 228
LINKTYPE_NFLOG = 239
LINKTYPE_PKTAP = 258
LINKTYPE_LINUX_SLL2 = 276

# Packet types of the SLL and SLL2 headers.
PACKET_HOST = 0
PACKET_BROADCAST = 1
PACKET_OTHERHOST = 3
PACKET_OUTGOING = 4

IP_PACKET = build_udp_packet(b"hello", remote_port=9999)
IP_BYTES = bytes(IP_PACKET)
SNAP_BYTES = bytes(LLC() / SNAP() / IP_PACKET)
DOT3_HEADER = Dot3(src=ETHERNET_HEADER.src, dst=ETHERNET_HEADER.dst)
PROTECTED_WIFI_HEADER = Dot11(type=2, FCfield=0x41)


def build_pktap_frame(pid=41, name=b"curl", effective_pid=-1, effective_name=b""):
    """Return `IP_PACKET` as an outbound packet with a version 1 PKTAP header."""
    header = struct.pack("<3I24sI12xi20s8xi20s", 108, 1, 12, b"en0", 2, pid, name, effective_pid, effective_name)
    return header + IP_BYTES


def build_pktap_v2_frame(pid, name):
    """Return `IP_PACKET` as an outbound packet with a 48-byte version 2 PKTAP header, which ends with `name`."""
    return struct.pack("<B3xBBH20xiiI8s", 48, 40, 0, 12, pid, 0, 0x80002, name) + IP_BYTES


_NFLOG_HEADER = b"\x02\0\0\0" + struct.pack("<HH5s3xHH", 9, 10, b"mark", 4 + len(IP_BYTES), 9)

LINK_FRAMES = {
    "ethernet": (LINKTYPE_ETHERNET, ETHERNET_HEADER / IP_PACKET),
    "padded": (LINKTYPE_ETHERNET, bytes(ETHERNET_HEADER / IP_PACKET) + bytes(13)),
    "vlan": (LINKTYPE_ETHERNET, ETHERNET_HEADER / Dot1Q() / IP_PACKET),
    "qinq": (LINKTYPE_ETHERNET, ETHERNET_HEADER / Dot1AD() / Dot1Q() / IP_PACKET),
    "pppoe": (LINKTYPE_ETHERNET, ETHERNET_HEADER / Dot1Q() / PPPoE() / PPP() / IP_PACKET),
    "mpls": (LINKTYPE_ETHERNET, ETHERNET_HEADER / MPLS(s=0) / MPLS(s=1) / IP_PACKET),
    "ethernet over mpls": (
        LINKTYPE_ETHERNET,
        bytes(ETHERNET_HEADER / MPLS(s=1)) + bytes(4) + bytes(ETHERNET_HEADER / IP_PACKET),
    ),
    "snap": (LINKTYPE_ETHERNET, DOT3_HEADER / LLC() / SNAP() / IP_PACKET),
    "sll": (LINKTYPE_LINUX_SLL, CookedLinux(pkttype=PACKET_OUTGOING) / IP_PACKET),
    "sll2": (LINKTYPE_LINUX_SLL2, CookedLinuxV2(pkttype=PACKET_OUTGOING) / IP_PACKET),
    "null": (LINKTYPE_NULL, Loopback() / IP_PACKET),
    "loop": (LINKTYPE_LOOP, (2).to_bytes(4) + IP_BYTES),
    "raw": (LINKTYPE_RAW, IP_PACKET),
    "ipv4": (LINKTYPE_IPV4, IP_PACKET),
    "ppp": (LINKTYPE_PPP, b"\xff\x03\x00\x21" + IP_BYTES),
    "nflog": (LINKTYPE_NFLOG, _NFLOG_HEADER + IP_BYTES),
    "pktap": (LINKTYPE_PKTAP, build_pktap_frame()),
    "apple pktap": (LINKTYPE_APPLE_PKTAP, build_pktap_frame()),
    "pktmon wifi": (LINKTYPE_ETHERNET, Dot11(type=2, FCfield=1, addr2="02:00:00:00:00:20") / SNAP_BYTES),
    "pktmon wifi qos": (LINKTYPE_ETHERNET, Dot11(type=2, subtype=8, FCfield=2) / Dot11QoS() / SNAP_BYTES),
    "pktmon wifi, sender like an ethertype": (LINKTYPE_ETHERNET, Dot11(type=2, addr2="02:00:08:00:00:20") / SNAP_BYTES),
    "pktmon wifi, decrypted": (LINKTYPE_ETHERNET, bytes(PROTECTED_WIFI_HEADER) + SNAP_BYTES),
    "wifi, decrypted with ccmp header": (LINKTYPE_IEEE802_11, bytes(PROTECTED_WIFI_HEADER) + bytes(8) + SNAP_BYTES),
    "radiotap": (LINKTYPE_RADIOTAP, RadioTap() / Dot11(type=2, FCfield=1) / SNAP_BYTES),
    "radiotap qos": (LINKTYPE_RADIOTAP, RadioTap() / Dot11(type=2, subtype=8, FCfield=2) / Dot11QoS() / SNAP_BYTES),
}
"""(link type, frame) pairs by description."""
