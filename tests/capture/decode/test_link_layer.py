import pytest
from scapy.layers.dot11 import RadioTap
from scapy.layers.l2 import ARP, LLC, STP, Ether

from tests.capture.link_frames import (
    DOT3_HEADER,
    IP_BYTES,
    IP_PACKET,
    LINK_FRAMES,
    LINKTYPE_APPLE_PKTAP,
    LINKTYPE_ETHERNET,
    LINKTYPE_RADIOTAP,
    PROTECTED_WIFI_HEADER,
    SNAP_BYTES,
)
from tests.support.captures import (
    ETHERNET_HEADER,
    LOCAL_IP,
    REMOTE_IP,
    build_pcap,
    replay_captures,
    replay_connections,
    replay_single_connection,
)

LINKTYPE_USB_LINUX = 189
ETHERTYPE_MACSEC = 0x88E5
UNKNOWN_PROTOCOL_WARNING = "frames of a protocol that cannot be decoded skipped: 1"


def replay_warnings(frames, link_type):
    _, summary = replay_captures(build_pcap(frames, link_type))
    return summary.warnings


@pytest.mark.parametrize(("link_type", "frame"), LINK_FRAMES.values(), ids=LINK_FRAMES)
def test_each_link_type_yields_the_same_connection(link_type, frame):
    connection = replay_single_connection(build_pcap([frame], link_type))
    assert (connection.local_ip, connection.local_port) == (LOCAL_IP, 40000)
    assert (connection.remote_ip, connection.remote_port) == (REMOTE_IP, 9999)
    assert (connection.proto, connection.direction, connection.bytes_out) == ("udp", "out", len(IP_BYTES))


@pytest.mark.parametrize(("link_type", "frame"), LINK_FRAMES.values(), ids=LINK_FRAMES)
def test_frame_truncated_at_any_length_yields_no_other_connection(link_type, frame):
    frame = bytes(frame)
    connections = replay_connections(build_pcap([frame[:size] for size in range(len(frame) + 1)], link_type))
    assert [connection.remote_port for connection in connections] == [9999]


def test_unsupported_link_type_is_reported():
    connections, summary = replay_captures(build_pcap([b"abc"] * 3, LINKTYPE_USB_LINUX))
    assert not connections
    assert summary.warnings == ["packets of unsupported link type 189 skipped: 3"]


def test_private_use_of_link_type_149_is_not_parsed_as_pktap():
    assert replay_warnings([bytes(200)], LINKTYPE_APPLE_PKTAP) == ["packets of unsupported link type 149 skipped: 1"]


def test_ethernet_frame_whose_content_resembles_wifi_stays_ethernet():
    frame = bytearray(bytes(ETHERNET_HEADER / IP_PACKET))
    frame[:2] = b"\x08\x00"  # The start of a destination MAC, and the control field of an 802.11 data frame.
    frame[24:32] = SNAP_BYTES[:8]  # The IP checksum, the source address and half of the destination address.
    capture = build_pcap([bytes(frame)] * 2, LINKTYPE_ETHERNET)
    assert replay_single_connection(capture, local=["3.0.0.0"]).remote_port == 9999


def test_unknown_llc_frame_is_reported_and_spanning_tree_is_not():
    ipx_frame = DOT3_HEADER / LLC(dsap=0xE0, ssap=0xE0, ctrl=3) / bytes(40)
    frames = [ETHERNET_HEADER / IP_PACKET, DOT3_HEADER / LLC() / STP(), ipx_frame]
    assert replay_warnings(frames, LINKTYPE_ETHERNET) == [UNKNOWN_PROTOCOL_WARNING]


def test_unknown_ethertype_is_reported_and_arp_is_not():
    macsec_frame = Ether(src=ETHERNET_HEADER.src, dst=ETHERNET_HEADER.dst, type=ETHERTYPE_MACSEC) / bytes(60)
    arp_frame = ETHERNET_HEADER / ARP(hwsrc=ETHERNET_HEADER.src, psrc=LOCAL_IP)
    assert replay_warnings([macsec_frame, arp_frame], LINKTYPE_ETHERNET) == [UNKNOWN_PROTOCOL_WARNING]


def test_encrypted_wifi_frame_is_reported():
    frame = RadioTap() / PROTECTED_WIFI_HEADER / bytes(60)
    assert replay_warnings([frame], LINKTYPE_RADIOTAP) == ["encrypted Wi-Fi frames skipped: 1"]
