import socket

import pytest
from scapy.layers.l2 import ARP

from capture import replay
from capture.files import merger
from netappmine.engine import sources
from tests.capture.link_frames import LINKTYPE_ETHERNET
from tests.support.captures import ETHERNET_HEADER, LOCAL_IP, REMOTE_IP, build_pcap, build_tcp_packet, build_udp_packet
from tests.support.commands import read_json_rows, run_netappmine

OTHER_HOST_IP = "192.168.7.99"
ARP_FRAME = ETHERNET_HEADER / ARP(hwsrc=ETHERNET_HEADER.src, psrc=LOCAL_IP, pdst=REMOTE_IP)
ALL_SKIPPED_WARNING = "all packets skipped, since none is readable IP traffic of a local address: 2"


def write_two_host_capture(directory, early_count, late_count):
    """Write a capture of `early_count` flows from `LOCAL_IP`, and then `late_count` from `OTHER_HOST_IP`."""
    frame = bytearray(bytes(build_udp_packet()))  # Patching one frame is much faster than building each with scapy.
    packets = []
    for index in range(early_count + late_count):
        frame[12:16] = socket.inet_aton(LOCAL_IP if index < early_count else OTHER_HOST_IP)
        frame[16:20] = (0x0B000000 + index % 5000).to_bytes(4)  # destination address
        frame[20:22] = (1024 + index % 60_000).to_bytes(2)  # source port
        packets.append((index, bytes(frame)))
    path = directory / "long.pcap"
    path.write_bytes(build_pcap(packets))
    return path


def read_stored_local_ips(path):
    """Replay the capture at `path` into a database, and return the local address of each stored connection."""
    with sources.replay_captures([path]).api as api:
        return [connection.local_ip for connection in api.queries.iter_connections()]


@pytest.mark.parametrize(
    ("late_count", "expected_ip"), [(0, LOCAL_IP), (replay.PROVISIONAL_FLOW_COUNT * 3, OTHER_HOST_IP)]
)
def test_replay_with_many_flows_uses_the_local_address_of_the_final_summary(tmp_path, late_count, expected_ip):
    early_count = replay.PROVISIONAL_FLOW_COUNT * 2
    path = write_two_host_capture(tmp_path, early_count, late_count)
    expected = [expected_ip] * (late_count or early_count)
    assert [row["local_ip"] for row in read_json_rows("connections", path)] == expected
    assert read_stored_local_ips(path) == expected


@pytest.mark.parametrize(("late_count", "expected_ip"), [(0, LOCAL_IP), (300, OTHER_HOST_IP)])
def test_replay_with_many_packets_and_few_flows_uses_the_local_address_of_the_final_summary(
    tmp_path, monkeypatch, late_count, expected_ip
):
    early_count = 200
    path = write_two_host_capture(tmp_path, early_count, late_count)
    monkeypatch.setattr(replay, "PROVISIONAL_PACKET_COUNT", 50)
    monkeypatch.setattr(replay, "FLOW_BATCH_SIZE", 10)
    monkeypatch.setattr(merger, "PACKETS_PER_STEP", 50)
    summaries = [item for item in replay._track_files([path], ()) if isinstance(item, replay.ReplaySummary)]
    assert [summary.is_final for summary in summaries] == [False, True]
    assert read_stored_local_ips(path) == [expected_ip] * (late_count or early_count)


@pytest.mark.parametrize(
    ("capture", "expected"),
    [
        (build_pcap([]), "the capture holds no packets"),
        (build_pcap([ARP_FRAME] * 2, LINKTYPE_ETHERNET), ALL_SKIPPED_WARNING),
        (build_pcap([build_udp_packet(), build_tcp_packet()]), ALL_SKIPPED_WARNING),
    ],
    ids=["no packets", "only arp", "other computers"],
)
def test_replay_without_connections_prints_a_warning(tmp_path, capture, expected):
    path = tmp_path / "a.pcap"
    path.write_bytes(capture)
    assert f"Warning: {expected}" in run_netappmine("connections", path, "--local", "10.9.9.9").stderr.splitlines()
