import gzip
from itertools import batched, permutations

from capture.replay import Replay
from tests.support.captures import (
    LOCAL_IP,
    build_pcap,
    build_tcp_packet,
    build_udp_packet,
    replay_connections,
    replay_single_connection,
)


def test_directory_expands_to_its_captures_and_other_files_are_reported(tmp_path):
    packets = [(index, build_tcp_packet(seq=index)) for index in range(40)]
    for file_number, file_packets in enumerate(batched(packets, 10, strict=True), start=9):
        (tmp_path / f"trace.pcap{file_number}").write_bytes(build_pcap(file_packets))
    (tmp_path / "notes.txt").write_text("about the trace")
    with Replay([tmp_path], [LOCAL_IP]) as replay:
        assert [connection.packets for batch in replay for connection in batch] == [40]
    assert replay.summary.warnings == [f"files in {tmp_path} that are not captures skipped: 1"]


def test_rotated_files_in_any_order_equal_one_file():
    packets = [(index * 7, build_tcp_packet(local_port=40000 + index % 3)) for index in range(9)]
    captures = [build_pcap(packets[:2]), gzip.compress(build_pcap(packets[2:5])), build_pcap(packets[5:])]
    expected = replay_connections(build_pcap(packets))
    for ordered_captures in permutations(captures):
        assert replay_connections(*ordered_captures) == expected


def test_files_that_overlap_in_time_are_interleaved():
    packets = [(index * 40, build_udp_packet(is_outbound=index % 2 == 0)) for index in range(10)]
    assert replay_single_connection(build_pcap(packets[1::2]), build_pcap(packets[::2])).packets == 10


def test_file_listed_twice_is_read_once(tmp_path):
    path = tmp_path / "a.pcap"
    path.write_bytes(build_pcap([build_udp_packet()]))
    with Replay([path, tmp_path / ".." / tmp_path.name / "a.pcap"]) as replay:
        assert [connection.packets for batch in replay for connection in batch] == [1]
