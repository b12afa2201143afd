"""Compare a complete replay, up to stored patterns, with ndpiReader's flow extraction from the same file."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.support.captures import (
    TrafficPlanner,
    ensure_capture,
    plan_dns_lookups,
    plan_downloads,
    plan_quic_connections,
    plan_tiny_connections,
)
from benchmarks.support.measurement import Row, format_cost, print_table
from benchmarks.support.paths import NETAPPMINE_EXECUTABLE, get_cache_path
from benchmarks.support.replays import measure_ndpi_reader, measure_replay


class CaptureKind(NamedTuple):
    title: str
    plan_traffic: TrafficPlanner
    typical_request_count: int
    file_name: str


CAPTURE_KINDS = (
    CaptureKind("Downloads", plan_downloads, 1000, "downloads.pcap"),
    CaptureKind("Downloads, pcapng with a comment on each packet", plan_downloads, 500, "downloads.pcapng"),
    CaptureKind("Downloads, gzipped", plan_downloads, 500, "downloads.pcap.gz"),
    CaptureKind("Tiny connections", plan_tiny_connections, 100_000, "tiny.pcap"),
    CaptureKind("DNS lookups", plan_dns_lookups, 20_000, "dns.pcap"),
    CaptureKind("QUIC", plan_quic_connections, 2000, "quic.pcap"),
)


def compare_with_ndpi_reader(capture_path: Path) -> str:
    """Return the replay's time and peak memory, and its speed as a multiple of ndpiReader's."""
    cost = measure_replay(NETAPPMINE_EXECUTABLE, capture_path, get_cache_path("replay.db"))
    return f"{format_cost(cost)}, {measure_ndpi_reader(capture_path).seconds / cost.seconds:.1f}x"


def measure_capture_kinds() -> Iterator[Row]:
    for kind in CAPTURE_KINDS:
        typical_count = kind.typical_request_count
        paths = {
            request_count: ensure_capture(kind.plan_traffic, request_count, kind.file_name)
            for request_count in (typical_count // 100, typical_count, typical_count * 10)
        }
        typical_size = f"{typical_count:,} requests, {paths[typical_count].stat().st_size / 1e6:,.0f} MB"
        yield kind.title, typical_size, *map(compare_with_ndpi_reader, paths.values())


def main() -> None:
    headings = ("Traffic", "Typical size", "A hundredth", "Typical", "Ten times")
    print_table("Replay", headings, measure_capture_kinds())


if __name__ == "__main__":
    main()
