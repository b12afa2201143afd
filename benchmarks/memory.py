"""The memory of the monitor and its helper, from start-up to steady use. It needs root; traffic stays in a test bed."""

import random
import shutil
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.support.captures import QUIC_CRYPTO_FRAME_AT_OFFSET_0, QUIC_TWO_BYTE_VARINT
from benchmarks.support.histories import ensure_history
from benchmarks.support.live import make_tcp_connections, open_testbed
from benchmarks.support.measurement import Row, list_process_tree, print_table
from benchmarks.support.paths import NETAPPMINE_EXECUTABLE, SCRIPTS_DIRECTORY
from sample_pcaps.synthesis import build_client_hello, plan_dns_lookup
from tests.capture.payloads import build_quic_initial
from tests.support.testbed import CURL, SERVER_IP, Testbed

WARM_UP_SECONDS = 15
"""Long enough for detection to evaluate the last connection."""
HOST_COUNT = 2000
TOP_LEVEL_DOMAINS = ("com", "net", "org", "io", "co.uk", "de", "jp")
HEADINGS = ("State", "PSS", "PSS if no other program maps the same files", "Private", "Anonymous")


def measure_memory(title: str, pid: int) -> Row:
    """Return the totals of the process `pid` and its descendants, for each of `HEADINGS`."""
    time.sleep(WARM_UP_SECONDS)
    mappings = [mapping for process in list_process_tree(pid) for mapping in process.memory_maps()]
    file_bytes_by_path = Counter[str]()
    for mapping in mappings:
        file_bytes_by_path[mapping.path] = max(file_bytes_by_path[mapping.path], mapping.rss - mapping.anonymous)
    anonymous_bytes = sum(mapping.anonymous for mapping in mappings)
    byte_counts = (
        sum(mapping.pss for mapping in mappings),
        anonymous_bytes + file_bytes_by_path.total(),
        sum(mapping.private_clean + mapping.private_dirty for mapping in mappings),
        anonymous_bytes,
    )
    return title, *(f"{byte_count / 1e6:.1f} MB" for byte_count in byte_counts)


def generate_browsing_payloads() -> Iterator[str]:
    """Yield the input of `payload_sender.py`: a lookup of each host, and then a QUIC or TLS handshake."""
    rng = random.Random(0)
    for index in range(HOST_COUNT):
        host = f"cdn{index % 4}.site{index // 4}.{rng.choice(TOP_LEVEL_DOMAINS)}"
        yield f"udp 53 {plan_dns_lookup(None, 0, host, SERVER_IP).request.hex()}"
        hello = build_client_hello(host)
        if index % 2:
            frame = QUIC_CRYPTO_FRAME_AT_OFFSET_0 + (QUIC_TWO_BYTE_VARINT | len(hello)).to_bytes(2) + hello
            yield f"udp 443 {build_quic_initial(1, frame, connection_id=rng.randbytes(8)).hex()}"
        else:
            yield f"tcp 443 {hello.hex()}"


def run_browsing_workload(testbed: Testbed) -> None:
    testbed.server.start_script("resolve", SERVER_IP)
    payloads = "\n".join(generate_browsing_payloads())
    testbed.client.run_script(SERVER_IP, script=SCRIPTS_DIRECTORY / "payload_sender.py", input=payloads, timeout=600)
    testbed.client.run(*CURL, SERVER_IP)  # a packaged program, whose provenance is determined


def measure_monitor_states(history_path: Path | None) -> Iterator[Row]:
    with open_testbed() as testbed:
        if history_path:
            shutil.copy(history_path, testbed.database)
        settings_path = testbed.directory / "netappmine/settings.toml"
        settings_path.parent.mkdir()
        settings_path.write_text("keep_days = 100_000")  # Otherwise retention would delete the generated history.
        pid = testbed.start_monitor(command_prefix=["env", f"XDG_CONFIG_HOME={testbed.directory}"]).pid
        make_tcp_connections(testbed, connection_count=1, connections_per_second=1)
        yield measure_memory("Idle", pid)

        run_browsing_workload(testbed)
        yield measure_memory(f"After browsing {HOST_COUNT:,} hosts", pid)

        testbed.client.run(NETAPPMINE_EXECUTABLE, "block", "add", "--port", "7003", "--db", testbed.database)
        make_tcp_connections(testbed, connection_count=100, connections_per_second=100)
        yield measure_memory("With a rule in force", pid)


def main() -> None:
    for title, history_path in (
        ("Memory with an empty history", None),
        ("Memory with 1,000,000 connections", ensure_history(1_000_000)),
        ("Memory with 20,000 programs", ensure_history(200_000, day_count=9, app_count=20_000)),
    ):
        print_table(title, HEADINGS, measure_monitor_states(history_path))


if __name__ == "__main__":
    main()
