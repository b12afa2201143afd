"""Enforcement of rules: leaks, overhead, behavior during a flood, and recovery after a crash.

It needs root; all traffic stays in a test bed.
"""

import json
import os
import random
import shutil
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from unittest.mock import patch

import psutil

from benchmarks.support.live import kill_processes, open_testbed, start_iperf_server
from benchmarks.support.measurement import Row, list_process_tree, measure_cpu_usage, print_table, read_pss_megabytes
from benchmarks.support.paths import NETAPPMINE_EXECUTABLE, SCRIPTS_DIRECTORY
from tests.support.testbed import SERVER_IP, Testbed
from tests.support.waiting import wait_until

SINK_PORT = 8000
CURL_PROCESS_COUNT = 2000
CONCURRENCY_LEVELS = (2, 200)
TIMED_REQUEST_COUNT = 500
LIST_ENTRY_COUNT = 1_000_000
FLOOD_SECONDS = 5
FLOOD_FLOWS_PER_SECOND = 3000
KILL_COUNT = 40
RECOVERY_TIMEOUT_SECONDS = 10

CURL_PAIRS_SCRIPT = f"""
label=$1 pair_count=$2 concurrent_pair_count=$3
for index in $(seq $pair_count); do
    for site in tracker news; do
        curl -qsm20 --noproxy '*' -H "Host: www.$site.example" {SERVER_IP}:{SINK_PORT}/$site-$label &
    done
    [ $((index % concurrent_pair_count)) = 0 ] && wait
done
wait
"""
"""Requests the paths /tracker-LABEL and /news-LABEL from two host names that share one address."""

RuleFields = Mapping[str, object]
"""The keys and values of one `[[rule]]` table in a rule file."""


@contextmanager
def open_monitored_testbed() -> Iterator[Testbed]:
    """Yield a test bed with a running monitor. Child processes keep their lists, settings and logs in its directory."""
    with open_testbed() as testbed:
        variables = dict.fromkeys(("XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"), str(testbed.directory))
        with patch.dict(os.environ, variables):
            testbed.start_monitor()
            yield testbed


def run_netappmine(*arguments: object) -> str:
    command = [str(argument) for argument in (NETAPPMINE_EXECUTABLE, *arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def run_block_command(testbed: Testbed, *arguments: object) -> str:
    return run_netappmine("block", *arguments, "--db", testbed.database)


def replace_rules(testbed: Testbed, rules: Sequence[RuleFields]) -> None:
    for line in run_block_command(testbed, "list", "--json").splitlines():
        run_block_command(testbed, "remove", json.loads(line)["id"])
    lines = []
    for rule in rules:
        lines += ["[[rule]]", *(f"{key} = {json.dumps(value)}" for key, value in rule.items())]
    path = testbed.directory / "rules.toml"
    path.write_text("\n".join(lines))
    run_block_command(testbed, "import", path)


def build_script_command(testbed: Testbed, script_name: str, app: str) -> tuple[object, ...]:
    """Return a command that runs a copy of `script_name`, which the monitor identifies as the application `app`."""
    return sys.executable, "-IS", shutil.copy(SCRIPTS_DIRECTORY / script_name, testbed.directory / app)


def measure_leaks() -> Iterator[Row]:
    """Count the requests that reach a blocked site, and those that fail to reach another site at the same address."""
    with open_monitored_testbed() as testbed:
        log_path = testbed.directory / "requests.log"
        with log_path.open("w") as log_file:
            testbed.server.start(sys.executable, "-IS", SCRIPTS_DIRECTORY / "http_sink.py", SINK_PORT, stdout=log_file)
        wait_until(log_path.read_text)
        script_path = testbed.write_script("curl_pairs.sh", CURL_PAIRS_SCRIPT)
        testbed.client.run("bash", script_path, "warm-up", 1, 1)
        wait_until(testbed.read_connections)
        run_block_command(testbed, "add", "--app", script_path.name, "--to", "tracker.example")

        pair_count = CURL_PROCESS_COUNT // 2
        for concurrency in CONCURRENCY_LEVELS:
            testbed.client.run("bash", script_path, concurrency, pair_count, concurrency // 2, timeout=600)
            received_paths = log_path.read_text().split()
            leaked_count = received_paths.count(f"/tracker-{concurrency}")
            wrongly_blocked_count = pair_count - received_paths.count(f"/news-{concurrency}")
            yield concurrency, f"{CURL_PROCESS_COUNT:,}", leaked_count, wrongly_blocked_count


def measure_request_latency(testbed: Testbed, app: str) -> str:
    """Return the median and the 99th percentile latency of the HTTP requests of an application named `app`."""
    command = build_script_command(testbed, "request_timer.py", app)
    median_ms, percentile_99_ms = testbed.client.run(*command, SERVER_IP, TIMED_REQUEST_COUNT).stdout.split()
    return f"{float(median_ms):.2f} ms; {float(percentile_99_ms):.2f} ms"


def measure_rule_set(testbed: Testbed, title: str, conditions: Sequence[RuleFields]) -> Row:
    """Measure the overhead of a rule with each of `conditions`, for the applications covered.py and iperf3."""
    replace_rules(testbed, [{"app": app, **condition} for condition in conditions for app in ("covered.py", "iperf3")])
    latencies = [measure_request_latency(testbed, app) for app in ("covered.py", "uncovered.py")]
    processes = list_process_tree(testbed.monitor_process.pid)
    run_iperf = partial(testbed.client.run, "iperf3", "-c", SERVER_IP)
    cpu_usage = measure_cpu_usage(processes, partial(run_iperf, "-b1G", "-t8"))
    bits_per_second = json.loads(run_iperf("-t3", "--json").stdout)["end"]["sum_received"]["bits_per_second"]
    return (
        title,
        *latencies,
        f"{cpu_usage:.2%}",
        f"{bits_per_second / 1e9:.0f} Gbit/s",
        f"{read_pss_megabytes(processes):.0f} MB",
    )


def measure_overhead() -> Iterator[Row]:
    """None of the rules matches the measured traffic, so each connection is evaluated and then allowed."""
    with open_monitored_testbed() as testbed:
        start_iperf_server(testbed)
        yield measure_rule_set(testbed, "None", [])
        yield measure_rule_set(testbed, "One port", [{"port": 25}])

        list_path = testbed.directory / "trackers.txt"
        list_path.write_text("".join(f"h{index}.tracker{index}.example\n" for index in range(LIST_ENTRY_COUNT)))
        run_netappmine("lists", "add", list_path, "--name", "trackers", "--kind", "tracker")
        yield measure_rule_set(testbed, f"A list of {LIST_ENTRY_COUNT:,} names", [{"list": "trackers"}])
        yield measure_rule_set(testbed, "1,000 domain rules", [{"to": f"t{index}.example"} for index in range(500)])


def measure_flood_impact() -> Iterator[Row]:
    """Measure the request latency of two applications while a third opens UDP flows.

    A rule covers connection.py, so each of its connections waits for a verdict. process.py starts a process for each
    request.
    """
    flooder_rules: dict[str, list[RuleFields]] = {
        "No rule": [],
        "Blocked": [{"app": "flooder.py"}],
        "Locked; the flows are refused": [{"app": "flooder.py", "allowed": ["news.example"]}],
        "Locked; the flows are allowed": [{"app": "flooder.py", "allowed": [SERVER_IP]}],
    }
    for title, rules in flooder_rules.items():
        with open_monitored_testbed() as testbed:
            replace_rules(testbed, [{"app": "connection.py", "port": 25}, *rules])
            commands = [
                (*build_script_command(testbed, "udp_flooder.py", "flooder.py"), SERVER_IP, FLOOD_FLOWS_PER_SECOND),
                (*build_script_command(testbed, "request_loop.py", "connection.py"), SERVER_IP, "connection"),
                (*build_script_command(testbed, "request_loop.py", "process.py"), SERVER_IP, "process"),
            ]
            processes = [testbed.client.start(*command, FLOOD_SECONDS, stdout=subprocess.PIPE) for command in commands]
            flow_rate, *results = (json.loads(process.communicate(timeout=120)[0]) for process in processes)
        latency_lists = [result["latencies_ms"] for result in results]
        failure_count = sum(result["failure_count"] for result in results)
        yield (
            title,
            f"{flow_rate:,.0f}",
            *(f"{statistics.median(latencies):.1f} ms; {max(latencies):.0f} ms" for latencies in latency_lists),
            f"{failure_count} of {sum(map(len, latency_lists))}",
        )


def measure_recovery_seconds(rng: random.Random) -> float:
    """Kill or suspend one or all of the product's processes, while a rule makes new connections wait for a verdict.

    Return the time until a new connection succeeds.
    """
    with open_monitored_testbed() as testbed:
        run_block_command(testbed, "add", "--to", "tracker.example")
        request_command = (*build_script_command(testbed, "request_timer.py", "client.py"), SERVER_IP)
        testbed.client.start(*request_command, 2000, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        time.sleep(rng.uniform(0, 0.5))

        processes = list_process_tree(testbed.monitor_process.pid)
        target_processes = rng.choice([processes, [rng.choice(processes)]])
        signal_number = rng.choice([signal.SIGKILL, signal.SIGSTOP])
        for process in target_processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(signal_number)

        start_time = time.monotonic()
        while testbed.client.run("timeout", 0.3, *request_command, 1, check=False).returncode:
            assert time.monotonic() - start_time < RECOVERY_TIMEOUT_SECONDS, (
                f"new connections still failed {RECOVERY_TIMEOUT_SECONDS} s after {signal_number.name}"
            )
        recovery_seconds = time.monotonic() - start_time
        kill_processes(processes)
    return recovery_seconds


def measure_recovery() -> Iterator[Row]:
    rng = random.Random(1)
    durations = [measure_recovery_seconds(rng) for _ in range(KILL_COUNT)]
    yield f"{len(durations)} of {KILL_COUNT}", f"{max(durations):.1f} s"


def main() -> None:
    print_table("Leaks", ("Concurrent processes", "Processes", "Leaked requests", "Wrongly blocked"), measure_leaks())
    print_table(
        "Overhead: median and 99th percentile request latency",
        ("Rules", "Covered program", "Other program", "CPU (one core) at 1 Gbit/s", "Throughput", "Memory (PSS)"),
        measure_overhead(),
    )
    print_table(
        "During a UDP flood: median and maximum request latency of other programs",
        ("Flooding program", "Flows per second", "New connection", "New process", "Failed"),
        measure_flood_impact(),
    )
    print_table("Recovery after SIGKILL or SIGSTOP", ("Recovered", "Longest outage"), measure_recovery())


if __name__ == "__main__":
    main()
