"""Kill each process of the product at random times, and verify the database after each kill.

Usage: xvfb-run python -m benchmarks.crashes [KILL_COUNT]

It needs root. KILL_COUNT applies to each row, and defaults to 100.
"""

import os
import random
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from benchmarks.support.integrity import read_verified_connections
from benchmarks.support.live import kill_processes, open_testbed, run_desktop, start_tcp_connections
from benchmarks.support.measurement import Row, list_process_tree, measure_call_seconds, print_table
from benchmarks.support.paths import NETAPPMINE_EXECUTABLE
from capture.framing import MessageDecoder, encode_message
from netappmine.daemon.ipc.query_protocol import RpcResponse, RpcResult, build_rpc_request, build_worker_command
from netappmine.engine.api import EngineApi
from netappmine.engine.interface import QueryInterface, VerdictInterface
from netappmine.model.verdicts import ACCEPTED, Verdict
from netappmine.resources import get_sample_capture_path
from netappmine.store.database import Database
from tests.golden.fixtures import read_database_bytes
from tests.support.corruption import destroy_trees
from tests.support.testbed import Testbed


def start_command(arguments: Sequence[object], database_path: Path) -> subprocess.Popen[bytes]:
    command = [str(argument) for argument in (NETAPPMINE_EXECUTABLE, *arguments, "--db", database_path)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def run_command(arguments: Sequence[object], database_path: Path) -> None:
    exit_code = start_command(arguments, database_path).wait()
    assert exit_code == 0, f"netappmine {arguments} on {database_path} exited with status {exit_code}"


def reset_database(database_path: Path, content: bytes) -> None:
    """Write `content` to `database_path`, and delete the sidecar files and salvage directories of earlier runs."""
    directory = database_path.parent
    for path in [*directory.glob(f"{database_path.name}*"), *directory.glob("salvage-*")]:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    database_path.write_bytes(content)


def kill_writing_commands(directory: Path, rng: random.Random, kill_count: int) -> Iterator[Row]:
    """Kill `replay` and `forget`. The database must be as it was before the command, or as it would be after it."""
    database_path = directory / "killed.db"
    run_command(("replay", get_sample_capture_path().with_name("television.pcap.gz")), database_path)
    initial_content = database_path.read_bytes()
    initial_connections = read_verified_connections(database_path)

    for arguments in (("replay", get_sample_capture_path()), ("forget", "--yes", "--app", "DNS (inferred)")):
        durations = []
        for _ in range(2):
            reset_database(database_path, initial_content)
            durations.append(measure_call_seconds(start_command(arguments, database_path).wait, run_count=1))
        valid_outcomes = (initial_connections, read_verified_connections(database_path))

        passed_count = 0
        for _ in range(kill_count):
            reset_database(database_path, initial_content)
            with start_command(arguments, database_path) as process:
                time.sleep(min(durations) * rng.uniform(0.6, 1))  # The first 60% of a run is start-up.
                process.kill()
            passed_count += read_verified_connections(database_path) in valid_outcomes
        yield arguments[0], f"{passed_count} of {kill_count}", "All of the change, or none"


def kill_database_rewrites(directory: Path, rng: random.Random, kill_count: int) -> Iterator[Row]:
    """Kill a migration or a salvage after it has created its first file. A second run must recover every connection."""
    database_path = directory / "rewritten.db"

    def wait_for_output(process: subprocess.Popen[bytes], pattern: str) -> None:
        while process.poll() is None and not any(directory.glob(pattern)):
            time.sleep(0.001)

    for title, fixture_name, arguments, output_pattern in (
        ("A migration from format 1", "format-1-judged", ("block", "list"), "rewritten.db-wal"),
        ("A migration from format 2", "format-2", ("block", "list"), "rewritten.db-wal"),
        ("salvage", "format-2", ("salvage",), "salvage-*"),
    ):
        initial_content = read_database_bytes(fixture_name)
        reset_database(database_path, initial_content)
        expected_connections = read_verified_connections(database_path)
        if "salvage" in arguments:
            destroy_trees(database_path, "connections_by_start")
            initial_content = database_path.read_bytes()

        reset_database(database_path, initial_content)
        with start_command(arguments, database_path) as process:
            wait_for_output(process, output_pattern)
            rewrite_seconds = measure_call_seconds(process.wait, run_count=1)

        passed_count = 0
        unchanged_count = 0
        for _ in range(kill_count):
            reset_database(database_path, initial_content)
            with start_command(arguments, database_path) as process:
                wait_for_output(process, output_pattern)
                time.sleep(rng.uniform(0, rewrite_seconds))
                process.kill()
            unchanged_count += database_path.read_bytes() == initial_content
            run_command(arguments, database_path)
            passed_count += read_verified_connections(database_path) == expected_connections
        contents = f"Every connection; the file was unchanged after {unchanged_count} of the kills"
        yield title, f"{passed_count} of {kill_count}", contents


def kill_monitor(testbed: Testbed, rng: random.Random, kill_count: int) -> Iterator[Row]:
    start_tcp_connections(testbed, connection_count=200 * kill_count, connections_per_second=25)
    passed_count = 0
    for _ in range(kill_count):
        monitor = testbed.start_monitor()
        time.sleep(rng.uniform(0, 0.7))
        committed_connections = read_verified_connections(testbed.database)
        with suppress(ProcessLookupError):
            os.kill(testbed.get_helper_pid(), signal.SIGKILL)
        time.sleep(rng.uniform(0, 0.1))
        monitor.kill()
        monitor.communicate()
        passed_count += committed_connections <= read_verified_connections(testbed.database)
    yield "The helper, and then the monitor", f"{passed_count} of {kill_count}", "Every committed connection"


def call_worker(worker: subprocess.Popen[bytes], method: Callable[..., object], *arguments: object) -> None:
    """Call `method` in a query worker. Raise `EOFError` or `BrokenPipeError` unless it returns a result."""
    assert worker.stdin and worker.stdout
    worker.stdin.write(encode_message(build_rpc_request(method, arguments)))
    response = MessageDecoder[RpcResponse](RpcResponse).read(worker.stdout)
    if not isinstance(response, RpcResult):
        raise EOFError(f"the query worker's response to {method.__name__} was {response!r}")


def kill_query_worker(database_path: Path, rng: random.Random, kill_count: int) -> Iterator[Row]:
    command = build_worker_command([database_path])
    expected_connections = read_verified_connections(database_path)
    passed_count = 0
    stored_count = 0
    for _ in range(kill_count):
        acknowledged_count = stored_count
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as worker:
            call_worker(worker, QueryInterface.get_notes)  # This returns once the worker has opened the database.
            threading.Timer(rng.uniform(0, 0.05), worker.kill).start()
            with suppress(EOFError, BrokenPipeError):
                while True:
                    call_worker(worker, VerdictInterface.add_verdicts, [Verdict(ACCEPTED, "curl")])
                    acknowledged_count += 1
        with Database(database_path) as database:
            stored_count = len(EngineApi(database).verdicts.read_verdicts())
        has_all_connections = read_verified_connections(database_path) == expected_connections
        passed_count += has_all_connections and stored_count >= acknowledged_count
    yield "The query worker, while storing verdicts", f"{passed_count} of {kill_count}", "Every acknowledged verdict"


def kill_tray_application(testbed: Testbed, rng: random.Random, kill_count: int) -> Iterator[Row]:
    passed_count = 0
    with run_desktop():
        for _ in range(kill_count):
            application = testbed.start_tray_application(stderr=subprocess.DEVNULL)
            time.sleep(rng.uniform(0.5, 2.5))
            committed_connections = read_verified_connections(testbed.database)
            processes = list_process_tree(application.pid)
            for process in rng.sample(processes, len(processes)):
                kill_processes([process])
                time.sleep(rng.uniform(0, 0.05))
            application.wait()
            passed_count += committed_connections <= read_verified_connections(testbed.database)
    title = "The tray application and its descendants, in random order"
    yield title, f"{passed_count} of {kill_count}", "Every committed connection"


def main(kill_count: int = 100) -> None:
    rng = random.Random(1)
    with open_testbed() as testbed:
        rows = chain(
            kill_writing_commands(testbed.directory, rng, kill_count),
            kill_database_rewrites(testbed.directory, rng, kill_count),
            kill_monitor(testbed, rng, kill_count),
            kill_query_worker(testbed.database, rng, kill_count),  # It uses the database that the monitor wrote.
            kill_tray_application(testbed, rng, kill_count),
        )
        print_table("Crashes", ("Killed", "Database intact", "Contents"), rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
