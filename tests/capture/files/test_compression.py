import bz2
import gzip
import lzma
from compression import zstd

import lz4.frame
import pytest

from capture.errors import CaptureError
from tests.support.captures import build_pcap, build_tcp_packet, replay_captures, replay_single_connection

PACKET_COUNT = 400


@pytest.fixture(scope="module")
def capture():
    return build_pcap([(index, build_tcp_packet(seq=index)) for index in range(PACKET_COUNT)])


@pytest.mark.parametrize("module", [gzip, zstd, lz4.frame, lzma, bz2], ids=lambda module: module.__name__)
def test_compressed_capture_is_read_and_its_damage_is_reported(capture, module):
    compressed = module.compress(capture)
    assert replay_single_connection(compressed).packets == PACKET_COUNT
    for damaged in (compressed[:-20], compressed[:4] + b"\xff" * 40 + compressed[44:]):
        try:
            _, summary = replay_captures(damaged)
        except CaptureError as error:
            assert "cannot read" in str(error)
        else:
            assert summary.warnings
