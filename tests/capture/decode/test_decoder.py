import pytest
from hypothesis import given
from hypothesis import strategies as st
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_NOP, fragment
from scapy.layers.inet6 import (
    ICMPv6EchoReply,
    IPv6,
    IPv6ExtHdrDestOpt,
    IPv6ExtHdrFragment,
    IPv6ExtHdrHopByHop,
    IPv6ExtHdrRouting,
    fragment6,
)

from tests.support.captures import (
    LOCAL_IP,
    REMOTE_IP,
    build_pcap,
    build_tcp_packet,
    build_udp_packet,
    replay_captures,
    replay_connections,
    replay_single_connection,
)

IPV6_HEADER = IPv6(src="2001:db8::1", dst="2001:db8:ffff::2")
EXTENSION_HEADERS = [IPv6ExtHdrHopByHop(), IPv6ExtHdrRouting(), IPv6ExtHdrDestOpt(), IPv6ExtHdrFragment()]


@given(
    addresses=st.sampled_from([4, 6]).flatmap(
        lambda version: st.lists(st.ip_addresses(v=version), min_size=2, max_size=2, unique=True)
    ),
    source_port=st.integers(0, 65535),
    destination_port=st.integers(0, 65535),
    extension_headers=st.lists(st.sampled_from(EXTENSION_HEADERS), max_size=3),
    payload=st.binary(max_size=40),
)
def test_decoder_with_options_or_extension_headers_agrees_with_scapy(
    addresses, source_port, destination_port, extension_headers, payload
):
    source_ip, destination_ip = map(str, addresses)
    if addresses[0].version == 4:
        packet = IP(src=source_ip, dst=destination_ip, options=[IPOption_NOP()] * 4 * len(extension_headers))
    else:
        packet = IPv6(src=source_ip, dst=destination_ip)
        for header in extension_headers:
            packet /= header
    packet /= TCP(sport=source_port, dport=destination_port, flags="S") / payload

    connections = replay_connections(build_pcap([packet]), local=[source_ip])

    (outbound,) = [connection for connection in connections if connection.direction == "out"]
    assert (outbound.local_ip, outbound.local_port) == (source_ip, source_port)
    assert (outbound.remote_ip, outbound.remote_port) == (destination_ip, destination_port)
    assert (outbound.proto, outbound.bytes_out) == ("tcp", len(packet))


@given(st.lists(st.tuples(st.sampled_from([b"\x45", b"\x60", b""]), st.binary(max_size=90)), max_size=8))
def test_decoder_with_random_bytes_counts_or_reports_every_packet(packet_parts):
    capture = build_pcap([first_byte + remainder for first_byte, remainder in packet_parts])
    connections, summary = replay_captures(capture, all_hosts=True)
    skipped_count = sum(int(warning.rpartition(" ")[2]) for warning in summary.warnings)
    tracked_count = sum(
        connection.packets
        for connection in connections
        if connection.direction == "out" or connection.local_ip != connection.remote_ip
    )
    assert tracked_count + skipped_count >= len(packet_parts)


@pytest.mark.parametrize("step", [1, -1], ids=["ordered", "reversed"])
def test_ipv4_fragments_in_any_order_count_for_their_connection(step):
    fragments = fragment(build_udp_packet(bytes(3000)), 1000)[::step]
    connection = replay_single_connection(build_pcap(fragments))
    assert (connection.remote_port, connection.packets, connection.bytes_out) == (443, 4, sum(map(len, fragments)))


def test_ipv6_fragments_in_reverse_order_are_reassembled():
    fragments = fragment6(IPV6_HEADER / IPv6ExtHdrFragment(id=5) / UDP(sport=40000, dport=500) / bytes(3000), 1280)
    connection = replay_single_connection(build_pcap(fragments[::-1]), local=[IPV6_HEADER.src])
    assert (connection.remote_port, connection.packets) == (500, 3)


def test_datagram_without_its_first_fragment_is_reported():
    connections, summary = replay_captures(build_pcap(fragment(build_udp_packet(bytes(3000)), 1000)[1:]))
    assert connections == []
    assert summary.warnings == ["fragments of incomplete datagrams skipped: 3"]


def test_ip_length_of_zero_from_offloading_counts_the_whole_frame():
    packet = build_tcp_packet(payload=bytes(70_000))
    packet.len = packet[TCP].chksum = 0
    assert replay_single_connection(build_pcap([packet])).bytes_out == 70_040


def test_nested_ip_packet_counts_only_for_the_outermost_header():
    tunneled = IP(src=LOCAL_IP, dst=REMOTE_IP) / build_tcp_packet()
    unreachable = IP(src=REMOTE_IP, dst=LOCAL_IP) / ICMP(type="dest-unreach") / build_udp_packet()
    connections = replay_connections(build_pcap([tunneled, (1, unreachable)]))
    assert [(connection.proto, connection.local_port, connection.remote_port) for connection in connections] == [
        ("other", 0, 0),
        ("icmp", 0, 0),
    ]


def test_icmpv6_echo_reply_to_a_local_address_is_outbound():
    capture = build_pcap([IPV6_HEADER / ICMPv6EchoReply()])
    assert replay_single_connection(capture, local=[IPV6_HEADER.dst]).direction == "out"
