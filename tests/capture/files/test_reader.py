"""Truncated, corrupted and foreign files."""

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capture.errors import CaptureError
from sample_pcaps.synthesis import PlannedConnection
from tests.support.captures import (
    MAILER,
    REMOTE_IP,
    START_SECONDS,
    build_pcap,
    build_tcp_packet,
    build_udp_packet,
    replay_captures,
    synthesize_capture,
)

PCAP = build_pcap([(index * 7, build_tcp_packet(local_port=40000 + index % 3)) for index in range(9)])
PCAPNG = synthesize_capture(
    PlannedConnection(MAILER, START_SECONDS + index, REMOTE_IP, "a.example") for index in range(3)
)


@pytest.mark.parametrize("capture", [PCAP, PCAPNG, gzip.compress(PCAP, 0)], ids=["pcap", "pcapng", "gz"])
def test_truncated_file_yields_its_complete_packets_and_a_warning(capture):
    _, complete_summary = replay_captures(capture)
    connections, summary = replay_captures(capture[:-20])
    assert summary.packet_count == complete_summary.packet_count - 1
    assert sum(connection.packets for connection in connections) == summary.packet_count
    assert "truncated" in summary.warnings[0]


@pytest.mark.parametrize(
    ("data", "expected_cause"),
    [(b"", "empty"), (b"notes\n" * 9, "not a pcap"), (b"PK\x03\x04..", "zip"), (PCAP[:10], "truncated")],
)
def test_unreadable_file_is_rejected_with_its_name_and_the_cause(data, expected_cause):
    with pytest.raises(CaptureError, match=rf"0\.cap: .*{expected_cause}"):
        replay_captures(data)


def test_record_length_above_the_limit_stops_reading_with_a_warning():
    _, summary = replay_captures(build_pcap([build_udp_packet()]) + bytes(8) + b"\xff" * 8)
    assert "above the limit" in summary.warnings[0]


@given(st.lists(st.tuples(st.integers(0, len(PCAPNG) - 1), st.integers(0, 255)), max_size=6))
def test_corrupted_pcapng_is_rejected_or_yields_consistent_connections(replacements):
    data = bytearray(PCAPNG)
    for offset, byte in replacements:
        data[offset] = byte
    try:
        connections, summary = replay_captures(bytes(data))
    except CaptureError as error:
        assert "0.cap" in str(error)
    else:
        for connection in connections:
            assert 0 <= connection.start <= connection.end
            assert connection.packets <= summary.packet_count
