"""Attribution accuracy and resource usage of live monitoring. It needs root; all traffic stays in a test bed."""

import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

from benchmarks.support.histories import ensure_history
from benchmarks.support.live import make_tcp_connections, open_testbed, start_iperf_server
from benchmarks.support.measurement import Row, list_process_tree, measure_cpu_usage, print_table, read_pss_megabytes
from netappmine.engine.api import EngineApi
from netappmine.model.applications import UNKNOWN_APP
from netappmine.store.database import Database
from tests.support.testbed import AS_NOBODY, SERVER_IP, TRAFFIC_SCRIPT, Testbed

RUNS_PER_CLIENT = 500
PARENT_SCRIPT_NAME = "clients.sh"
CLIENT_APP_BY_PORT = {7000: "curl", 7001: "bash", 7002: "wget", 7003: "perl"}
"""Each client connects to its own server port, so the port identifies the correct attribution."""
CLIENT_COMMANDS = (
    f"curl -qsm5 --noproxy '*' {SERVER_IP}:7000",
    f"bash -c 'exec 3<>/dev/tcp/{SERVER_IP}/7001; echo hi >&3; read <&3'",
    f"wget -q --no-proxy --no-config -T5 -O- {SERVER_IP}:7002",
    f"perl -MIO::Socket -e '$s = IO::Socket::INET->new(\"{SERVER_IP}:7003\"); print $s 1; <$s>'",
)
WARM_UP_SECONDS = 15
IDLE_SECONDS = 30
CONNECTIONS_PER_SECOND = 2000


def run_short_lived_clients(testbed: Testbed) -> None:
    """Run each of `CLIENT_COMMANDS` `RUNS_PER_CLIENT` times from one shell script, as an unprivileged user."""
    testbed.directory.chmod(0o755)
    source = f"for n in $(seq {RUNS_PER_CLIENT}); do {'; '.join(CLIENT_COMMANDS)}; done"
    testbed.client.run(*AS_NOBODY, "sh", testbed.write_script(PARENT_SCRIPT_NAME, source), timeout=600)


def measure_attribution(title: str, *monitor_options: str) -> Row:
    """A connection is attributed correctly if it names both its program and the script that ran the program."""
    with open_testbed() as testbed:
        testbed.start_monitor(*monitor_options)
        run_short_lived_clients(testbed)
        all_connections = testbed.stop_monitor()
    connections = [connection for connection in all_connections if connection.remote_port in CLIENT_APP_BY_PORT]
    correct_connections = [
        connection
        for connection in connections
        if connection.app == CLIENT_APP_BY_PORT[connection.remote_port]
        and connection.on_behalf_of == PARENT_SCRIPT_NAME
    ]
    attributed_count = sum(connection.app != UNKNOWN_APP.name for connection in connections)
    correct_bytes = sum(connection.bytes_out for connection in correct_connections)
    total_bytes = sum(connection.bytes_out for connection in connections)
    return (
        title,
        f"{len(correct_connections):,} of {RUNS_PER_CLIENT * len(CLIENT_COMMANDS):,}",
        attributed_count - len(correct_connections),
        f"{correct_bytes / total_bytes:.0%}",
    )


def measure_nethogs_attribution() -> Row:
    """nethogs reports only byte totals, as lines of three fields: the program, bytes sent and bytes received."""
    with open_testbed() as testbed, tempfile.TemporaryFile("w+") as log_file:
        nethogs = testbed.client.start("nethogs", "-t", "-v2", "wire", stdout=log_file, stderr=subprocess.DEVNULL)
        time.sleep(2)
        run_short_lived_clients(testbed)
        time.sleep(2)
        nethogs.send_signal(signal.SIGINT)
        nethogs.wait()
        log_file.seek(0)
        sent_bytes = {fields[0]: float(fields[1]) for line in log_file if len(fields := line.split("\t")) == 3}
    correct_bytes = sum(
        byte_count
        for program, byte_count in sent_bytes.items()
        if any(app in program for app in CLIENT_APP_BY_PORT.values())
    )
    return "nethogs", "not reported", "not reported", f"{correct_bytes / sum(sent_bytes.values()):.0%}"


def compare_attribution_methods() -> Iterator[Row]:
    yield measure_attribution("Probe")
    yield measure_attribution("psutil", "--no-probe")
    yield measure_nethogs_attribution()


def measure_monitor(title: str, testbed: Testbed, run_workload: Callable[[], object]) -> Row:
    """Return the CPU usage during `run_workload`, and the memory and losses after it, of the monitor and its helper."""
    processes = list_process_tree(testbed.monitor_process.pid)
    cpu_usage = measure_cpu_usage(processes, run_workload)
    losses = "; ".join(testbed.get_status().losses) or "none"
    return title, f"{cpu_usage:.2%}", f"{read_pss_megabytes(processes):.0f} MB", losses


def measure_idle_with_history(title: str, history_path: Path) -> Iterator[Row]:
    with open_testbed() as testbed:
        shutil.copy(history_path, testbed.database)
        settings_path = testbed.directory / "netappmine/settings.toml"
        settings_path.parent.mkdir()
        settings_path.write_text("keep_days = 100_000")  # Otherwise retention would delete the generated history.
        testbed.start_monitor(command_prefix=["env", f"XDG_CONFIG_HOME={testbed.directory}"])
        make_tcp_connections(testbed, connection_count=1, connections_per_second=CONNECTIONS_PER_SECOND)
        time.sleep(WARM_UP_SECONDS)
        yield measure_monitor(title, testbed, partial(time.sleep, IDLE_SECONDS))


def measure_workloads() -> Iterator[Row]:
    """Run the workloads in sequence against one monitor, and then count the connections that it stored."""
    with open_testbed() as testbed:
        start_iperf_server(testbed)
        testbed.start_monitor()
        time.sleep(WARM_UP_SECONDS)
        make_connections = partial(make_tcp_connections, testbed, connections_per_second=CONNECTIONS_PER_SECOND)
        workloads: dict[str, Callable[[], object]] = {
            "Idle": partial(time.sleep, IDLE_SECONDS),
            "1 Gbit/s (iperf3)": partial(testbed.client.run, "iperf3", "-c", SERVER_IP, "-b1G", "-t20"),
            f"{CONNECTIONS_PER_SECOND:,} connections per second, first 100,000": partial(make_connections, 100_000),
            "The same, up to 500,000": partial(make_connections, 400_000),
            "The same, up to 1,000,000": partial(make_connections, 500_000),
        }
        for title, run_workload in workloads.items():
            yield measure_monitor(title, testbed, run_workload)

        # `stop_monitor` would load all of the connections into memory at once.
        testbed.monitor_process.send_signal(signal.SIGINT)
        testbed.monitor_process.wait()
        with Database(testbed.database) as database:
            connections = EngineApi(database).queries.iter_connections()
            attributed_count = sum(connection.app == TRAFFIC_SCRIPT.name for connection in connections)
        yield f"Stored and attributed: {attributed_count:,}", "", "", ""


def main() -> None:
    print_table(
        "Attribution",
        ("Method", "Connections attributed", "Misattributed", "Bytes attributed"),
        compare_attribution_methods(),
    )
    long_history_path = ensure_history(1_000_000)
    many_programs_path = ensure_history(200_000, day_count=9, app_count=20_000)
    print_table(
        "Cost of monitoring",
        ("Workload", "CPU (one core)", "Memory (PSS)", "Drops"),
        chain(
            measure_idle_with_history("Idle, with 1,000,000 connections in 90 days", long_history_path),
            measure_idle_with_history("Idle, with 20,000 programs", many_programs_path),
            measure_workloads(),
        ),
    )


if __name__ == "__main__":
    main()
