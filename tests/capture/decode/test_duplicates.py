import struct

import pytest
from scapy.layers.l2 import CookedLinux

from tests.capture.link_frames import LINKTYPE_LINUX_SLL, LINKTYPE_LINUX_SLL2, PACKET_OUTGOING
from tests.support.captures import PcapngBuilder, build_pcap, build_tcp_packet, replay_single_connection

PACKET = build_tcp_packet()
SLL_FRAME = CookedLinux(pkttype=PACKET_OUTGOING) / PACKET


def build_sll2_capture(*interface_indexes):
    """Return a capture in which `PACKET` leaves through each of the interfaces."""
    headers = [struct.pack("!HHIHBB8x", 0x0800, 0, index, 1, PACKET_OUTGOING, 6) for index in interface_indexes]
    return build_pcap([header + bytes(PACKET) for header in headers], LINKTYPE_LINUX_SLL2)


def test_overlapping_files_count_duplicates_once_and_a_retransmission_again():
    packets = [(index, build_tcp_packet(seq=index)) for index in range(40)]
    packets.insert(21, (20.01, build_tcp_packet(seq=20)))
    assert replay_single_connection(build_pcap(packets[:30]), build_pcap(packets[10:])).packets == 41


@pytest.mark.parametrize(
    "capture",
    [
        build_sll2_capture(2, 3),
        PcapngBuilder().add_interface().add_interface().add_packet(PACKET).add_packet(PACKET, interface=1).data,
        build_pcap([(0, SLL_FRAME), (0.00001, SLL_FRAME)], LINKTYPE_LINUX_SLL),
    ],
    ids=["sll2", "pcapng", "sll"],
)
def test_packet_on_a_bridge_and_on_its_port_counts_once(capture):
    assert replay_single_connection(capture).packets == 1


def test_packet_repeated_on_one_interface_counts_twice():
    assert replay_single_connection(build_sll2_capture(2, 2)).packets == 2
