"""The latency and throughput of `netappmine events`, and what a stalled reader costs the monitor. Needs root."""

import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import psutil

from benchmarks.support.live import open_testbed
from benchmarks.support.measurement import Row, measure_cpu_usage, print_table, read_pss_megabytes
from benchmarks.support.paths import NETAPPMINE_EXECUTABLE
from netappmine.daemon.monitor.events.alarm_sinks import CommandSink
from netappmine.daemon.monitor.events.publisher import MAX_BATCH_SIZE, EventPublisher
from netappmine.engine.preprocessor.report_batch import BlockedConnection
from netappmine.model.events import EventRow
from netappmine.store.settings import Settings, SettingsFile, save_settings
from tests.support.runs import build_connection
from tests.support.testbed import SERVER_IP, Testbed

FLOODER_SCRIPT = Path(__file__).parent / "scripts/udp_flooder.py"
DURATION_SECONDS = 10
DRAIN_SECONDS = 2
ALARM_COUNT = 200
CAPACITY_BATCH_COUNT = 500
LOADS = (("Reading", 20), ("None", 2000), ("Reading", 2000), ("Stalled", 2000))
"""The reader, and the blocked flows a second."""


@contextmanager
def read_events(testbed: Testbed, is_stalled: bool) -> Iterator[list[tuple[float, EventRow]]]:
    """Yield a list that holds each event with its time of arrival, once the block has ended."""
    lines: list[tuple[float, str]] = []
    events: list[tuple[float, EventRow]] = []
    command = (NETAPPMINE_EXECUTABLE, "events", "--json", "--db", testbed.database)
    process = testbed.client.start(*command, stdout=subprocess.PIPE)
    process.stdout.readline()
    threading.Thread(target=lambda: lines.extend((time.time(), line) for line in process.stdout), daemon=True).start()
    if is_stalled:
        process.send_signal(signal.SIGSTOP)
    yield events
    process.send_signal(signal.SIGCONT)
    time.sleep(DRAIN_SECONDS)
    events.extend((arrival_time, json.loads(line)) for arrival_time, line in list(lines))


def measure_flood(testbed: Testbed, flows_per_second: int) -> tuple[str, str]:
    """Return the monitor's CPU usage during the flood, and its memory afterwards."""
    monitor = [psutil.Process(testbed.monitor_process.pid)]
    command = (sys.executable, "-IS", FLOODER_SCRIPT, SERVER_IP, flows_per_second, DURATION_SECONDS)
    cpu_usage = measure_cpu_usage(monitor, lambda: testbed.client.run(*command))
    return f"{cpu_usage:.0%}", f"{read_pss_megabytes(monitor):.0f} MB"


def measure_stream(reader: str, flows_per_second: int) -> Row:
    with open_testbed() as testbed:
        testbed.start_monitor()
        testbed.client.run(NETAPPMINE_EXECUTABLE, "block", "add", "--app", FLOODER_SCRIPT, "--db", testbed.database)
        if reader == "None":
            return reader, f"{flows_per_second:,}", "", "", "", *measure_flood(testbed, flows_per_second)
        with read_events(testbed, is_stalled=reader == "Stalled") as events:
            costs = measure_flood(testbed, flows_per_second)
    delays = [1000 * (arrival_time - row["time"]) for arrival_time, row in events if row["event"] == "blocked"]
    lost_count = sum(row["count"] for _, row in events if row["event"] == "lost")
    latency = f"{statistics.median(delays):.1f} ms ({statistics.quantiles(delays, n=100)[-1]:.0f})"
    counts = f"{len(delays):,}", f"{lost_count:,}"
    return reader, f"{flows_per_second:,}", *counts, latency if reader == "Reading" else "", *costs


def measure_capacity() -> Iterator[Row]:
    """Queue, format and encode blocked connections without an enforcer, which otherwise limits their rate."""
    publisher = EventPublisher(SettingsFile({}), read_app_names=lambda app_keys: {})
    blocked = BlockedConnection(build_connection("ads.example"), rule_id=1)
    for label, batches in (("None", None), ("One", publisher.stream_events(["blocked"]))):
        if batches:
            next(batches)
        start_time = time.process_time()
        for _ in range(CAPACITY_BATCH_COUNT):
            for _ in range(MAX_BATCH_SIZE):
                publisher.publish_blocked_connection(blocked)
            if batches:
                msgspec.msgpack.encode(next(batches))
        seconds = (time.process_time() - start_time) / (CAPACITY_BATCH_COUNT * MAX_BATCH_SIZE)
        yield label, f"{1e6 * seconds:.2f} µs"


def measure_alarm_command() -> Iterator[Row]:
    """Time each alarm from its queuing until `tee` has written it."""
    with tempfile.TemporaryDirectory() as directory:
        os.environ["XDG_CONFIG_HOME"] = directory
        pipe_path = Path(directory, "pipe")
        os.mkfifo(pipe_path)
        save_settings(Settings(alarm_command=("tee", str(pipe_path))))
        settings = SettingsFile({})
        settings.reload()
        sink = CommandSink(settings)
        delays = []
        with pipe_path.open("r+b", buffering=0) as pipe:
            start_time = time.perf_counter()
            for index in range(ALARM_COUNT):
                queued_at = time.perf_counter()
                sink.add_alarm({"id": index})
                pipe.readline()
                delays.append(1000 * (time.perf_counter() - queued_at))
            rate = ALARM_COUNT / (time.perf_counter() - start_time)
        sink.close(DRAIN_SECONDS)
    yield "`tee`", f"{statistics.median(delays):.1f} ms", f"{rate:.0f}"


def main() -> None:
    headings = ("Reader", "Flows a second", "Delivered", "Lost", "Latency: median (99%)", "Monitor's CPU", "Its memory")
    print_table(f"Blocked UDP flows for {DURATION_SECONDS} s", headings, (measure_stream(*load) for load in LOADS))
    print_table("The monitor's CPU time for an event", ("Subscribers", "Time"), measure_capacity())
    print_table("The alarm command", ("Command", "Median latency", "Alarms a second"), measure_alarm_command())


if __name__ == "__main__":
    main()
