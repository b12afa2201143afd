"""Generate large capture files, each dominated by one kind of traffic."""

import gzip
import random
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, cast

from benchmarks.support.packets import build_ipv4_packet, build_udp_datagram
from benchmarks.support.paths import ensure_input_file
from capture.constants import UDP
from sample_pcaps.make_samples import build_process
from sample_pcaps.synthesis import (
    PlannedConnection,
    build_client_hello,
    derive_address,
    generate_frames,
    plan_dns_lookup,
    write_pcap,
    write_pcapng,
)
from tests.capture.payloads import build_quic_initial
from tests.support.captures import START_SECONDS, build_pcap

SEGMENT_SIZE = 1448
MAX_DOWNLOAD_SIZE = 40_000_000
PROGRAMS = [build_process(100 + index, f"/usr/bin/program{index}") for index in range(30)]
QUIC_CRYPTO_FRAME_AT_OFFSET_0 = b"\6\0"
QUIC_TWO_BYTE_VARINT = 0x4000
BITTORRENT_PORT = 6881

TrafficPlanner = Callable[[random.Random, int], Iterator[PlannedConnection]]
"""Takes a random generator and a request count, and yields connections in start order."""


def plan_downloads(rng: random.Random, request_count: int) -> Iterator[PlannedConnection]:
    """Yield a DNS lookup and a TLS connection for each request. The sizes are log-normal, with a median of 44 kB."""
    for start, host in _generate_requests(rng, request_count, interval_seconds=2):
        process = rng.choice(PROGRAMS)
        size = min(int(rng.lognormvariate(10.7, 1.7)), MAX_DOWNLOAD_SIZE)
        yield plan_dns_lookup(process, start, host, derive_address(host))
        yield PlannedConnection(process, start + 0.05, derive_address(host), host, bytes_in=size)


def plan_tiny_connections(rng: random.Random, request_count: int) -> Iterator[PlannedConnection]:
    for start, host in _generate_requests(rng, request_count, interval_seconds=0.02):
        yield PlannedConnection(None, start, derive_address(host), port=80, bytes_out=60, bytes_in=60, duration=0.01)


def plan_dns_lookups(rng: random.Random, request_count: int) -> Iterator[PlannedConnection]:
    for start, host in _generate_requests(rng, request_count, interval_seconds=0.2):
        yield plan_dns_lookup(None, start, host, derive_address(host))


def plan_quic_connections(rng: random.Random, request_count: int) -> Iterator[PlannedConnection]:
    """Yield connections whose Initial packets each have a different connection ID, and therefore different keys."""
    for start, host in _generate_requests(rng, request_count, interval_seconds=1):
        hello = build_client_hello(host)
        frame = QUIC_CRYPTO_FRAME_AT_OFFSET_0 + (QUIC_TWO_BYTE_VARINT | len(hello)).to_bytes(2) + hello
        initial_packet = build_quic_initial(1, frame, connection_id=rng.randbytes(8))
        yield PlannedConnection(
            None, start, derive_address(host), is_udp=True, request=initial_packet, bytes_in=rng.randrange(40_000)
        )


def ensure_capture(plan_traffic: TrafficPlanner, request_count: int, file_name: str) -> Path:
    """Return the path of a cached capture with full payloads. `file_name` ends in .pcap, .pcapng or .pcap.gz."""

    def write_capture(path: Path) -> None:
        padding = random.Random(0).randbytes(SEGMENT_SIZE)
        truncated_frames = generate_frames(plan_traffic(random.Random(request_count), request_count), SEGMENT_SIZE)
        frames = (
            frame._replace(data=frame.data + padding[: frame.wire_length - len(frame.data)])
            for frame in truncated_frames
        )
        write_frames = write_pcapng if ".pcapng" in path.suffixes else write_pcap
        with gzip.open(path, "wb", compresslevel=1) if path.suffix == ".gz" else path.open("wb") as file:
            write_frames(cast(BinaryIO, file), frames)

    return ensure_input_file(f"{request_count}-{file_name}", write_capture)


def ensure_peer_to_peer_capture(peer_count: int) -> Path:
    """Return the path of a cached capture of one empty UDP datagram to each of `peer_count` random addresses."""

    def write_capture(path: Path) -> None:
        datagram = build_udp_datagram(51_000, BITTORRENT_PORT)
        remote_indexes = random.Random(peer_count).sample(range(200 << 24), peer_count)  # 11.0.0.0 to 210.255.255.255
        packets = (
            (0.3 * index, build_ipv4_packet(remote_index, UDP, datagram, is_outbound=True))
            for index, remote_index in enumerate(remote_indexes)
        )
        path.write_bytes(build_pcap(packets))

    return ensure_input_file(f"{peer_count}-peers.pcap", write_capture)


def _generate_requests(rng: random.Random, request_count: int, interval_seconds: float) -> Iterator[tuple[float, str]]:
    """Yield evenly spaced start times in seconds, each with a host name from a long-tailed distribution."""
    for index in range(request_count):
        host = f"h{rng.randrange(3)}.site{int(rng.paretovariate(0.3))}.example"
        yield START_SECONDS + index * interval_seconds, host
