import socket

import pytest

from capture.errors import CaptureError
from tests.capture.link_frames import LINKTYPE_ETHERNET, LINKTYPE_RAW
from tests.support.captures import (
    ETHERNET_HEADER,
    REMOTE_IP,
    START_SECONDS,
    PcapngBuilder,
    build_pcap,
    build_udp_packet,
    replay_connections,
    replay_single_connection,
)

START_MICROSECONDS = START_SECONDS * 10**6
PACKET = build_udp_packet()

BLOCK_SIMPLE_PACKET = 3
BLOCK_NAME_RESOLUTION = 4
OPTION_TIMESTAMP_RESOLUTION = 9
OPTION_TIMESTAMP_OFFSET = 14
MAJOR_VERSION_OFFSET = 12
MINOR_VERSION_OFFSET = 14


@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("is_nanosecond", [False, True])
def test_pcap_in_each_byte_order_and_resolution_yields_the_same_timestamp(byte_order, is_nanosecond):
    capture = build_pcap([(0.25, PACKET)], byte_order=byte_order, is_nanosecond=is_nanosecond)
    assert replay_single_connection(capture).start == START_MICROSECONDS + 250_000


def test_pcap_packet_larger_than_the_buffer_is_read():
    assert replay_single_connection(build_pcap([bytes(PACKET) + bytes(300_000), PACKET])).packets == 2


@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize(
    ("resolution", "ticks_per_second"), [(3, 10**3), (6, 10**6), (9, 10**9), (0x8A, 2**10), (0xA0, 2**32)]
)
def test_pcapng_interfaces_keep_their_own_resolution_and_link_type(byte_order, resolution, ticks_per_second):
    capture = PcapngBuilder(byte_order).add_interface(LINKTYPE_ETHERNET)
    capture.add_interface(LINKTYPE_RAW, [(OPTION_TIMESTAMP_RESOLUTION, bytes([resolution]))])
    capture.add_packet(ETHERNET_HEADER / PACKET)
    capture.add_packet(PACKET, START_SECONDS * ticks_per_second + ticks_per_second // 2, interface=1)
    connection = replay_single_connection(capture.data)
    assert (connection.start, connection.end) == (START_MICROSECONDS, START_MICROSECONDS + 500_000)
    assert connection.packets == 2


def test_pcapng_picosecond_timestamp_is_added_to_the_interface_offset():
    capture = PcapngBuilder()
    offset = capture.pack_values("q", START_SECONDS)
    capture.add_interface(options=[(OPTION_TIMESTAMP_RESOLUTION, bytes([12])), (OPTION_TIMESTAMP_OFFSET, offset)])
    capture.add_packet(PACKET, 25 * 10**11)
    assert replay_single_connection(capture.data).start == START_MICROSECONDS + 2_500_000


def test_pcapng_simple_packet_block_after_an_unknown_block_is_read():
    capture = PcapngBuilder().add_interface().add_packet(PACKET).add_block(0xBAD, b"unknown")
    capture.add_block(BLOCK_SIMPLE_PACKET, capture.pack_values("I", len(PACKET)) + bytes(PACKET))
    assert replay_single_connection(capture.data).packets == 2


def test_pcapng_name_resolution_block_names_the_connection():
    capture = PcapngBuilder().add_interface()
    ipv4_record = capture.pack_values("HH", 1, 20) + socket.inet_aton(REMOTE_IP) + b"www.example.org\0"
    capture.add_block(BLOCK_NAME_RESOLUTION, ipv4_record + bytes(4)).add_packet(PACKET)
    assert replay_single_connection(capture.data).host == "www.example.org"


def test_pcapng_later_minor_version_is_read_and_later_major_version_is_rejected():
    capture = bytearray(PcapngBuilder().add_interface().add_packet(PACKET).data)
    capture[MINOR_VERSION_OFFSET] = 2
    assert replay_single_connection(capture).packets == 1
    capture[MAJOR_VERSION_OFFSET] = 2
    with pytest.raises(CaptureError, match="version 2"):
        replay_connections(capture)
