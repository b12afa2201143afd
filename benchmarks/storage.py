"""Replay time, peak memory and database size, compared with ndpiReader and optionally with other releases.

Usage: python -m benchmarks.storage [PATH_TO_ANOTHER_NETAPPMINE]...
"""

import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from benchmarks.support.captures import (
    ensure_capture,
    ensure_peer_to_peer_capture,
    plan_dns_lookups,
    plan_downloads,
    plan_tiny_connections,
)
from benchmarks.support.measurement import Row, print_table
from benchmarks.support.paths import NETAPPMINE_EXECUTABLE, get_cache_path
from benchmarks.support.replays import measure_ndpi_reader, measure_replay

CAPTURES: dict[str, Callable[[], Path]] = {
    "Downloads": partial(ensure_capture, plan_downloads, 10_000, "downloads.pcap"),
    "Tiny connections": partial(ensure_capture, plan_tiny_connections, 100_000, "tiny.pcap"),
    "DNS lookups": partial(ensure_capture, plan_dns_lookups, 200_000, "dns.pcap"),
    "500,000 peers": partial(ensure_peer_to_peer_capture, 500_000),
}


def count_replayed_connections(executable: Path, capture_path: Path, database_path: Path) -> int:
    """Replay into a new database, and return the connection count that the command prints."""
    database_path.unlink(missing_ok=True)
    command = (executable, "replay", capture_path, "--db", database_path)
    stderr = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    match = re.search(r"gave ([\d,]+) connection", stderr)
    assert match, f"{executable} printed no connection count: {stderr!r}"
    return int(match[1].replace(",", ""))


def measure_release(executable: Path, capture_path: Path, ndpi_seconds: float) -> str:
    database_path = get_cache_path("storage.db")
    connection_count = count_replayed_connections(executable, capture_path, database_path)
    cost = measure_replay(executable, capture_path, database_path)
    speedup = ndpi_seconds / cost.seconds
    bytes_per_connection = database_path.stat().st_size / connection_count
    return f"{cost.seconds:.2f} s, {speedup:.1f}x, {cost.peak_megabytes:.0f} MB, {bytes_per_connection:.0f} bytes"


def measure_captures(executables: Sequence[Path]) -> Iterator[Row]:
    for title, ensure_file in CAPTURES.items():
        capture_path = ensure_file()
        ndpi_seconds = measure_ndpi_reader(capture_path).seconds
        cells = [measure_release(executable, capture_path, ndpi_seconds) for executable in executables]
        yield title, f"{ndpi_seconds:.2f} s", *cells


def main(*other_executables: str) -> None:
    print_table(
        "Storage: time, speed relative to ndpiReader, peak memory, and size per connection",
        ("Capture", "ndpiReader", "This version", *other_executables),
        measure_captures([NETAPPMINE_EXECUTABLE, *map(Path, other_executables)]),
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
