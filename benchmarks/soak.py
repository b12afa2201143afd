"""Look for leaks in the tray application, while traffic flows and a network interface is added and removed.

Usage: xvfb-run python -m benchmarks.soak [MINUTES]

It needs root. MINUTES defaults to 30.
"""

import shlex
import sys
import time
from collections.abc import Iterator
from itertools import count

import psutil

from benchmarks.support.live import make_tcp_connections, open_testbed, press_keys, run_desktop, wait_until_monitoring
from benchmarks.support.measurement import Row, list_process_tree, print_table
from tests.support.testbed import CURL, SERVER_IP, Testbed

SAMPLE_COUNT = 6
WARM_UP_PROCESS_COUNT = 2500
WARM_UP_CONNECTION_COUNT = 40_000


def fill_caches(testbed: Testbed) -> None:
    """Fill the bounded caches. Otherwise they would grow throughout the run, and their growth would hide a leak."""
    curl_command = shlex.join([*CURL, SERVER_IP])
    testbed.client.run("sh", "-c", f"for n in $(seq {WARM_UP_PROCESS_COUNT}); do {curl_command}; done", timeout=300)
    make_tcp_connections(testbed, WARM_UP_CONNECTION_COUNT, connections_per_second=1000)


def run_activity_cycle(testbed: Testbed, cycle_index: int) -> None:
    """Add an interface, send traffic over both interfaces, switch the window's page, and remove the interface."""
    subnet_prefix = f"10.{100 + cycle_index % 100}.0"
    client_ip = f"{subnet_prefix}.1"
    server_ip = f"{subnet_prefix}.2"
    host = f"www.site{cycle_index % 40}.example"
    testbed.client.add_veth_pair("extra", testbed.server, [f"{client_ip}/24"], [f"{server_ip}/24"])
    make_tcp_connections(testbed, connection_count=100, connections_per_second=50)
    testbed.client.run_script("udp", server_ip, 7001)
    testbed.client.run(*CURL, "--resolve", f"{host}:80:{server_ip}", f"http://{host}/")
    press_keys(f"ctrl+{1 + cycle_index % 5}", delay_ms=300)
    testbed.client.run_ip_commands("link del extra")
    time.sleep(6)


def read_anonymous_megabytes(process: psutil.Process) -> float:
    """Return resident memory without file-backed pages, which vary with the activity of other programs."""
    memory = process.memory_info()
    return (memory.rss - memory.shared) / 1e6


def sample_resource_usage(duration_minutes: float) -> Iterator[Row]:
    with open_testbed() as testbed, run_desktop():
        application = testbed.start_tray_application()
        wait_until_monitoring(testbed)
        fill_caches(testbed)
        start_time = time.monotonic()
        cycle_indexes = count(1)
        for sample_index in range(1, SAMPLE_COUNT + 1):
            sample_minute = duration_minutes * sample_index / SAMPLE_COUNT
            while time.monotonic() - start_time < 60 * sample_minute:
                run_activity_cycle(testbed, next(cycle_indexes))
            processes = list_process_tree(application.pid)
            yield (
                f"{sample_minute:g}",
                f"{len(testbed.read_connections()):,}",
                ", ".join(f"{read_anonymous_megabytes(process):.1f}" for process in processes),
                sum(process.num_threads() for process in processes),
                sum(process.num_fds() for process in processes),
            )


def main(duration_minutes: float = 30) -> None:
    headings = ("Minute", "Connections", "Memory of each process (MB)", "Threads", "File descriptors")
    print_table("Soak test, with the window open", headings, sample_resource_usage(duration_minutes))


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
