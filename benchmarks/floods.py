"""Replay captures that would each grow one in-memory table without bound, under limits on memory and CPU time."""

import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.support.measurement import Row, measure_command, print_table
from benchmarks.support.packets import build_ipv4_packet, build_tcp_segment, build_udp_datagram, get_remote_address
from benchmarks.support.paths import NETAPPMINE_EXECUTABLE, ensure_input_file
from capture.constants import ACK, SYN, TCP, UDP
from netappmine.concepts.dns import DNS_PORT
from sample_pcaps.synthesis import plan_dns_lookup
from tests.support.captures import LOCAL_IP, build_pcap

RESOURCE_LIMIT_PREFIX = ("prlimit", f"--as={1 << 30}", "--cpu=60")
"""Limits a command to 1 GiB of address space and 60 s of CPU time."""
PACKETS_PER_SECOND = 20_000
CLIENT_PORT = 40000
MAX_PORT = 65_535
IP_MORE_FRAGMENTS = 0x2000
TRUNCATED_CLIENT_HELLO = b"\x16\3\1\x3f\0\1\0\x3e\0" + bytes(900)
"""The first bytes of a TLS record and a ClientHello whose headers declare about 16 kB."""


class Flood(NamedTuple):
    title: str
    packet_count: int
    build_packet: Callable[[int], bytes]
    """Takes the index of the packet."""


def build_inbound_syn(index: int) -> bytes:
    return build_ipv4_packet(index, TCP, build_tcp_segment(CLIENT_PORT, 80, SYN), is_outbound=False)


def build_port_scan_syn(index: int) -> bytes:
    remote_index, port_index = divmod(index, MAX_PORT)
    return build_ipv4_packet(remote_index, TCP, build_tcp_segment(CLIENT_PORT, 1 + port_index, SYN), is_outbound=True)


def build_middle_fragment(index: int) -> bytes:
    return build_ipv4_packet(index, UDP, bytes(400), is_outbound=False, fragment_field=IP_MORE_FRAGMENTS | 1)


def build_incomplete_handshake(index: int) -> bytes:
    remote_index, port_index = divmod(index, 60_000)
    segment = build_tcp_segment(1024 + port_index, 443, ACK, TRUNCATED_CLIENT_HELLO)
    return build_ipv4_packet(1 + remote_index, TCP, segment, is_outbound=True)


def build_unique_dns_response(index: int) -> bytes:
    lookup = plan_dns_lookup(None, 0, f"n{index}.flood.example", str(get_remote_address(index)))
    return build_ipv4_packet(1, UDP, build_udp_datagram(DNS_PORT, CLIENT_PORT, lookup.response), is_outbound=False)


FLOODS = (
    Flood("SYNs from unique addresses", 400_000, build_inbound_syn),
    Flood("A scan of every port of 5 hosts", 5 * MAX_PORT, build_port_scan_syn),
    Flood("Fragments of incomplete datagrams", 400_000, build_middle_fragment),
    Flood("Incomplete TLS handshakes", 200_000, build_incomplete_handshake),
    Flood("DNS responses for unique names", 400_000, build_unique_dns_response),
)


def write_flood_capture(flood: Flood, path: Path) -> None:
    packets = ((index / PACKETS_PER_SECOND, flood.build_packet(index)) for index in range(flood.packet_count))
    path.write_bytes(build_pcap(packets))


def measure_floods() -> Iterator[Row]:
    for index, flood in enumerate(FLOODS):
        capture_path = ensure_input_file(f"flood-{index}.pcap", partial(write_flood_capture, flood))
        command = (*RESOURCE_LIMIT_PREFIX, NETAPPMINE_EXECUTABLE, "replay", capture_path, "--local", LOCAL_IP)
        cost = measure_command(*command, run_count=1)
        stderr_lines = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
        warnings = [line.removeprefix("Warning: ") for line in stderr_lines if line.startswith("Warning: ")]
        yield (
            flood.title,
            f"{flood.packet_count:,}",
            f"{cost.seconds:.1f} s",
            f"{cost.peak_megabytes:.0f} MB",
            "; ".join(warnings) or "None",
        )


def main() -> None:
    print_table("Floods", ("Flood", "Packets", "Time", "Peak memory", "Warnings"), measure_floods())


if __name__ == "__main__":
    main()
