"""The time that `netappmine run` adds to a command, to each connection and to a transfer. Needs root and iperf3."""

import json
import statistics
import sys
import time
from collections.abc import Iterator

from benchmarks.support.live import TCP_SERVER_PORT, open_testbed, start_iperf_server
from benchmarks.support.measurement import Row, print_table
from benchmarks.support.paths import NETAPPMINE_EXECUTABLE
from tests.support.testbed import CURL, SERVER_IP, TRAFFIC_SCRIPT, Testbed

REPEAT_COUNT = 11
CONNECTION_COUNT = 3000
COMMANDS = {
    "`true`": ["true"],
    "One request": [*CURL, SERVER_IP],
    "One request, then 1 s of sleep": ["sh", "-c", '"$@"; sleep 1', "sh", *CURL, SERVER_IP],
}


def build_run_prefix(testbed: Testbed) -> list[object]:
    return [NETAPPMINE_EXECUTABLE, "run", "--db", testbed.database, "--allow", SERVER_IP, "--"]


def measure_durations(testbed: Testbed, *command: object, repeat_count: int = REPEAT_COUNT) -> list[float]:
    """Return the wall-clock time of each execution of `command`, in seconds."""
    durations = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        testbed.client.run(*command)
        durations.append(time.perf_counter() - start_time)
    return durations


def measure_added_times(testbed: Testbed) -> Iterator[str]:
    """Yield the best and the median overhead for each of `COMMANDS`."""
    for command in COMMANDS.values():
        plain = measure_durations(testbed, *command)
        confined = measure_durations(testbed, *build_run_prefix(testbed), *command)
        yield f"{min(confined) - min(plain):.2f} s ({statistics.median(confined) - statistics.median(plain):.2f})"


def measure_overheads() -> Iterator[Row]:
    with open_testbed() as testbed:
        yield "Alone", *measure_added_times(testbed)
        testbed.start_monitor()
        yield "Beside a monitor", *measure_added_times(testbed)


def measure_traffic() -> Iterator[Row]:
    with open_testbed() as testbed:
        start_iperf_server(testbed)
        client = (sys.executable, "-IS", TRAFFIC_SCRIPT, "tcp", SERVER_IP, TCP_SERVER_PORT)
        for label, prefix in (("Without a run", []), ("Confined", build_run_prefix(testbed))):
            start_up_seconds = min(measure_durations(testbed, *prefix, *client, 1, repeat_count=3))
            seconds = min(measure_durations(testbed, *prefix, *client, CONNECTION_COUNT, repeat_count=3))
            result = json.loads(
                testbed.client.run(*prefix, "iperf3", "--json", "--time=3", "--client", SERVER_IP).stdout
            )
            gigabits = result["end"]["sum_received"]["bits_per_second"] / 1e9
            yield label, f"{1000 * (seconds - start_up_seconds) / CONNECTION_COUNT:.2f} ms", f"{gigabits:.1f} Gbit/s"


def main() -> None:
    print_table("Time added to a confined command: best (median)", ("", *COMMANDS), measure_overheads())
    print_table("Traffic", ("", "A connection, with its storage", "One TCP stream"), measure_traffic())


if __name__ == "__main__":
    main()
