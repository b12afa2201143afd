import pytest
from scapy.layers.inet import ICMP, IP, UDP
from scapy.layers.inet6 import ICMPv6EchoReply, ICMPv6EchoRequest, IPv6

from capture.constants import SECOND
from capture.files.format_detection import open_capture
from capture.flows.tracker import FlowTracker
from sample_pcaps.synthesis import PlannedConnection
from tests.support.captures import (
    LOCAL_IP,
    REMOTE_IP,
    START_SECONDS,
    build_pcap,
    build_tcp_packet,
    build_udp_packet,
    replay_captures,
    replay_connections,
    replay_single_connection,
    synthesize_capture,
)

START_TIMESTAMP = START_SECONDS * SECOND
LOCAL_IPV6 = "2001:db8::1"
HANDSHAKE = [build_tcp_packet("S", seq=0), build_tcp_packet("SA", seq=0, is_outbound=False), build_tcp_packet()]
LOCAL_FIN = build_tcp_packet("FA")
REMOTE_FIN = build_tcp_packet("FA", is_outbound=False)
PRIVILEGED_SERVICE_PORTS = (22, 25, 53, 67, 80, 123, 443, 445, 993)
UNPRIVILEGED_SERVICE_PORTS = (1194, 1900, 2049, 3306, 3389, 3478, 5222, 5223, 5228, 5353, 5355, 5432, 8080, 8443)


def replay_packet_counts(packets):
    """Return the packet count of each connection in `packets`."""
    return [connection.packets for connection in replay_connections(build_pcap(packets))]


def track_packets(directory, packets, until=1 << 62):
    """Return a tracker that has consumed `packets` up to the timestamp `until`, and whether packets remain."""
    path = directory / "a.pcap"
    path.write_bytes(build_pcap(packets))
    tracker = FlowTracker()
    with open_capture(path) as (reader, _):
        reader.advance()
        return tracker, tracker.consume_packets(reader, until, 9999)


def test_packets_in_both_directions_make_one_connection():
    response = build_tcp_packet(payload=bytes(100), is_outbound=False)
    connection = replay_single_connection(build_pcap([*HANDSHAKE, (1.5, response)]))
    assert (connection.direction, connection.packets, connection.bytes_out, connection.bytes_in) == ("out", 4, 80, 180)
    assert (connection.start, connection.end) == (START_TIMESTAMP, START_TIMESTAMP + 1_500_000)


@pytest.mark.parametrize(
    ("first_packet", "expected"),
    [
        (build_tcp_packet("S", is_outbound=False, remote_port=80), "in"),
        (build_tcp_packet("SA", is_outbound=False, remote_port=50000), "out"),
        (build_tcp_packet(is_outbound=False, remote_port=443), "out"),
        (build_tcp_packet(remote_port=50000, local_port=22), "in"),
        (build_tcp_packet(is_outbound=False, remote_port=5228, local_port=1100), "out"),
        (build_udp_packet(is_outbound=False, remote_port=53), "out"),
        (build_udp_packet(is_outbound=False, remote_port=50000, local_port=6000), "in"),
        (build_udp_packet(remote_port=50000, local_port=6000), "out"),
    ],
)
def test_direction_follows_the_syn_or_else_the_ports(first_packet, expected):
    assert replay_single_connection(build_pcap([first_packet])).direction == expected


@pytest.mark.parametrize(
    ("first_packet", "expected"),
    [
        (IP(src=REMOTE_IP, dst=LOCAL_IP) / ICMP(type="echo-reply"), "out"),
        (IP(src=REMOTE_IP, dst=LOCAL_IP) / ICMP(type="echo-request"), "in"),
        (IPv6(src="2001:db8::9", dst=LOCAL_IPV6) / ICMPv6EchoReply(), "out"),
        (IPv6(src="2001:db8::9", dst=LOCAL_IPV6) / ICMPv6EchoRequest(), "in"),
        (IP(src=REMOTE_IP, dst=LOCAL_IP) / UDP(sport=999, dport=40000), "out"),
        (IP(src=REMOTE_IP, dst=LOCAL_IP) / UDP(sport=999, dport=53), "in"),
        (IP(src=LOCAL_IP, dst="224.0.0.251") / UDP(sport=5353, dport=40000), "out"),
        (IP(src=LOCAL_IP, dst="192.168.7.255") / UDP(sport=123, dport=40000), "out"),
        (IPv6(src=LOCAL_IPV6, dst="ff02::fb") / UDP(sport=5353, dport=40000), "out"),
        (IPv6(src=LOCAL_IPV6, dst="2001:db8::fb") / UDP(sport=5353, dport=40000), "in"),
    ],
    ids=lambda value: value if isinstance(value, str) else value.summary(),
)
def test_first_datagram_makes_its_receiver_the_opener_only_for_a_reply(first_packet, expected):
    assert replay_single_connection(build_pcap([first_packet]), local=(LOCAL_IP, LOCAL_IPV6)).direction == expected


@pytest.mark.parametrize("service_port", PRIVILEGED_SERVICE_PORTS + UNPRIVILEGED_SERVICE_PORTS)
def test_common_service_port_is_the_responder_even_if_the_other_port_is_lower(service_port):
    local_port = 7 if service_port in PRIVILEGED_SERVICE_PORTS else 1025
    packet = build_tcp_packet(is_outbound=False, remote_port=service_port, local_port=local_port)
    assert replay_single_connection(build_pcap([packet])).direction == "out"


def test_established_tcp_flow_continues_after_an_idle_hour():
    assert replay_packet_counts([*HANDSHAKE, (3600, build_tcp_packet())]) == [4]


def test_udp_flow_ends_after_an_idle_minute():
    assert replay_packet_counts([(seconds, build_udp_packet()) for seconds in (0, 59, 121)]) == [2, 1]


@pytest.mark.parametrize(
    ("packets", "timeout_seconds"),
    [
        ([build_tcp_packet("S")], 130),
        (HANDSHAKE, 3 * 3600),
        ([*HANDSHAKE, LOCAL_FIN], 600),
        ([*HANDSHAKE, REMOTE_FIN], 600),
        ([*HANDSHAKE, LOCAL_FIN, REMOTE_FIN], 10),
        ([*HANDSHAKE, build_tcp_packet("R", is_outbound=False)], 10),
    ],
    ids=["handshake", "established", "local fin", "remote fin", "closed", "reset"],
)
def test_tcp_flow_ends_after_the_idle_timeout_of_its_state(packets, timeout_seconds):
    assert replay_packet_counts([*packets, (timeout_seconds, build_tcp_packet())]) == [len(packets) + 1]
    assert replay_packet_counts([*packets, (timeout_seconds + 1, build_tcp_packet())]) == [len(packets), 1]


def test_new_syn_on_the_same_ports_starts_a_new_flow():
    packets = [*HANDSHAKE, LOCAL_FIN, REMOTE_FIN, build_tcp_packet(), (1, build_tcp_packet("S", seq=9))]
    assert replay_packet_counts(packets) == [6, 1]


def test_retransmitted_syn_continues_its_flow():
    syn = build_tcp_packet("S")
    assert replay_packet_counts([syn, build_tcp_packet("RA", is_outbound=False), (1, syn)]) == [3]


def test_timestamp_that_jumps_back_by_years_starts_a_new_flow():
    connections = replay_connections(build_pcap([(10**8, build_udp_packet()), (0, build_udp_packet())]))
    assert [connection.end - connection.start for connection in connections] == [0, 0]


def test_loopback_flow_yields_one_connection_for_each_endpoint():
    packet = build_udp_packet(remote_port=8080)
    packet.src = packet.dst = "127.0.0.1"
    assert [
        (connection.direction, connection.local_port, connection.bytes_out, connection.bytes_in)
        for connection in replay_connections(build_pcap([packet]))
    ] == [("out", 40000, 29, 0), ("in", 8080, 0, 29)]


def test_flow_between_other_hosts_is_included_only_with_all_hosts():
    capture = build_pcap([build_udp_packet()])
    assert not replay_connections(capture, local=["10.0.0.1"])
    assert replay_single_connection(capture, local=["10.0.0.1"], all_hosts=True).local_ip == LOCAL_IP


def test_syn_flood_evicts_its_own_flows_and_loses_no_packet():
    flood_ips = [f"10.{index >> 16}.{index >> 8 & 255}.{index & 255}" for index in range(101_000)]
    flood = [PlannedConnection(None, START_SECONDS + 2, ip, bytes_out=0, bytes_in=0) for ip in flood_ips]
    established = PlannedConnection(None, START_SECONDS, REMOTE_IP, duration=50)
    connections, summary = replay_captures(synthesize_capture([established, *flood]))
    assert [connection.packets for connection in connections if connection.remote_ip == REMOTE_IP] == [6]
    assert len(connections) == len(flood) + 1
    assert "ended early" in summary.warnings[0]


@pytest.mark.parametrize(
    ("packets", "expected"),
    [
        ([build_tcp_packet("S")], False),
        (HANDSHAKE, True),
        ([*HANDSHAKE, build_tcp_packet("R")], False),
        ([build_udp_packet()], True),
        ([build_udp_packet(), (61, build_udp_packet(local_port=5))], False),
    ],
    ids=["handshake", "established", "reset", "recent udp", "expired udp"],
)
def test_connection_is_open_if_in_progress_when_the_capture_ends(packets, expected):
    assert replay_connections(build_pcap(packets))[0].open == expected


@pytest.mark.parametrize("is_outbound", [True, False])
def test_activity_holds_the_byte_counts_at_the_start_of_each_slot(is_outbound):
    ip_lengths_by_time = {0: 100, 4.9: 200, 5: 400, 9: 800, 50: 1600}
    packets = [
        (seconds, build_udp_packet(bytes(ip_length - 28), is_outbound, remote_port=40001))
        for seconds, ip_length in ip_lengths_by_time.items()
    ]
    first_counts, second_counts = [(300, 0), (1500, 0)] if is_outbound else [(0, 300), (0, 1500)]
    expected = (START_TIMESTAMP + 5 * SECOND, *first_counts, START_TIMESTAMP + 50 * SECOND, *second_counts)
    assert replay_single_connection(build_pcap(packets)).activity == expected


@pytest.mark.parametrize(("closed_count", "expected_count"), [(899, 0), (1001, 1001)])
def test_evict_closed_flows_above_the_threshold_ends_only_flows_that_closed_earlier(
    tmp_path, closed_count, expected_count
):
    resets = [build_tcp_packet("R", local_port=10_000 + index) for index in range(closed_count)]
    tracker, _ = track_packets(
        tmp_path, [build_tcp_packet(local_port=9), *resets, (2, build_tcp_packet("R", local_port=8))]
    )
    tracker.evict_closed_flows(START_TIMESTAMP + SECOND)
    assert len(tracker.pop_ended_flows()) == expected_count


def test_consume_packets_ends_expired_flows_before_the_source_is_exhausted(tmp_path):
    packets = [(seconds, build_udp_packet(local_port=1000 + seconds)) for seconds in range(0, 400, 20)]
    tracker, has_more_packets = track_packets(tmp_path, packets, until=START_TIMESTAMP + 200 * SECOND)
    assert has_more_packets
    assert len(tracker.pop_ended_flows()) == 7
