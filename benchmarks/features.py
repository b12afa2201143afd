"""Time each feature through the command line and through Python, at a typical input size and at ten times that."""

import os
import random
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from ipaddress import IPv4Address
from pathlib import Path
from typing import NamedTuple

from benchmarks.support.histories import ensure_history
from benchmarks.support.measurement import Row, format_cost, measure_call_seconds, measure_command, print_table
from benchmarks.support.paths import NETAPPMINE_EXECUTABLE, ensure_input_file
from capture.process import Ancestor, Process
from netappmine.concepts.time_units import DAY, SECOND
from netappmine.engine.api import EngineApi
from netappmine.engine.blocklists.blocklist_downloads import download_list, remove_list
from netappmine.engine.queries.live_traffic import TrafficRateTracker, build_top_talkers
from netappmine.engine.sources import open_source
from netappmine.enrichment.list_matcher import ListMatcher
from netappmine.model.lists import ListInfo
from netappmine.model.rules import Rule
from netappmine.model.traffic import QueryScope
from sample_pcaps.synthesis import PlannedConnection, derive_address
from tests.support.captures import START_SECONDS, synthesize_capture
from tests.support.scripted_monitor import MonitorFixture

SCALE_FACTORS = (1, 10)
# The input sizes at a scale factor of 1.
PROCESS_COUNT = 5000
LIST_ENTRY_COUNT = 100_000
HISTORY_CONNECTION_COUNT = 100_000
HISTORY_DAY_COUNT = 9
OPEN_CONNECTION_COUNT = 200


class Workload(NamedTuple):
    """One task, as the arguments of a `netappmine` command and as the equivalent Python call."""

    arguments: Sequence[object]
    run_in_python: Callable[[], object]


def write_process_capture(process_count: int, path: Path) -> None:
    """Write a capture in which each connection belongs to a new curl process, whose parent is one of 50 scripts."""
    rng = random.Random(process_count)
    connections = []
    for index in range(process_count):
        script = Ancestor(9, "/usr/bin/bash", args=("bash", f"/opt/jobs/job{rng.randrange(50)}.sh"))
        process = Process(100 + index, "/usr/bin/curl", args=("curl",)).replace_ancestors((script,))
        remote_ip = derive_address(str(index % 99))
        connections.append(PlannedConnection(process, START_SECONDS + index, remote_ip, bytes_in=100))
    path.write_bytes(synthesize_capture(connections))


def write_hosts_file(entry_count: int, path: Path) -> None:
    path.write_text("".join(f"0.0.0.0 ads{index}.example\n" for index in range(entry_count)))


def write_network_file(entry_count: int, path: Path) -> None:
    rng = random.Random(entry_count)
    path.write_text("".join(f"{IPv4Address(rng.getrandbits(32))}/28 ; SBL{index}\n" for index in range(entry_count)))


def run_query(source_path: Path, query: Callable[[EngineApi], object]) -> None:
    with open_source([source_path]).api as api:
        query(api)


def ensure_scaled_history(scale_factor: int) -> Path:
    return ensure_history(HISTORY_CONNECTION_COUNT * scale_factor, HISTORY_DAY_COUNT * scale_factor)


@contextmanager
def prepare_lineage_workload(scale_factor: int) -> Iterator[Workload]:
    process_count = PROCESS_COUNT * scale_factor
    path = ensure_input_file(f"{process_count}-processes.pcapng", partial(write_process_capture, process_count))
    yield Workload(("apps", path), partial(run_query, path, lambda api: api.queries.read_summary(QueryScope())))


@contextmanager
def prepare_list_workload(write_list: Callable[[int, Path], None], scale_factor: int) -> Iterator[Workload]:
    entry_count = LIST_ENTRY_COUNT * scale_factor
    path = ensure_input_file(f"{write_list.__name__}-{entry_count}.txt", partial(write_list, entry_count))
    list_info = ListInfo(name="ads", kind="tracker", source=str(path))
    yield Workload(
        ("lists", "add", path, "--name", list_info.name, "--kind", list_info.kind),
        partial(download_list, list_info, now=0),
    )
    remove_list(list_info.name)


@contextmanager
def prepare_routine_workload(scale_factor: int) -> Iterator[Workload]:
    """Both forms leave out the start of the history, so that its cached patterns do not apply."""
    path = ensure_scaled_history(scale_factor)
    scope = QueryScope(trailing_duration=(HISTORY_DAY_COUNT * scale_factor - 1) * DAY)
    yield Workload(
        ("patterns", path, "--since", "2026-01-06 12:00"),
        partial(run_query, path, lambda api: api.patterns.mine_patterns_by_app(scope)),
    )


@contextmanager
def prepare_detection_workload(scale_factor: int) -> Iterator[Workload]:
    """Both forms set a learning period, so that the history's stored findings do not apply."""
    path = ensure_scaled_history(scale_factor)
    yield Workload(
        ("findings", path, "--learn", "4d"),
        partial(run_query, path, lambda api: api.findings.compute_review(learning_duration=4 * DAY)),
    )


@contextmanager
def prepare_lock_workload(scale_factor: int) -> Iterator[Workload]:
    path = ensure_scaled_history(scale_factor)
    yield Workload(
        ("block", "lock", "--app", "firefox", "--dry-run", "--db", path),
        partial(run_query, path, lambda api: api.firewall.draft_rule(Rule("firefox", allowed=()))),
    )


@contextmanager
def prepare_live_traffic_workload(scale_factor: int) -> Iterator[Workload]:
    """Run a monitor whose scripted helper reports the same open connections twice a second."""
    with tempfile.TemporaryDirectory() as directory, MonitorFixture(Path(directory, "history.db")) as monitor_fixture:
        helper = monitor_fixture.start().helper
        updates = [
            helper.report_connection(ip=derive_address(str(index)), open=True)
            for index in range(OPEN_CONNECTION_COUNT * scale_factor)
        ]
        stop_event = threading.Event()

        def send_reports() -> None:
            while not stop_event.wait(0.5):
                helper.now += SECOND // 2
                helper.send_report(updates)

        def compute_top_talkers() -> None:
            rate_tracker = TrafficRateTracker()
            rate_tracker.add_report(helper.now, updates, ended_serials=())
            build_top_talkers(
                rate_tracker.get_recent_deltas(helper.now),
                duration=SECOND,
                resolve_app_names=lambda actor_keys: {},
                lists=ListMatcher(Path(directory)),
            )

        report_thread = threading.Thread(target=send_reports)
        report_thread.start()
        try:
            yield Workload(("now", "--json", "--db", monitor_fixture.database), compute_top_talkers)
        finally:
            stop_event.set()
            report_thread.join()


FEATURES = {
    f"Lineage: a replay of {PROCESS_COUNT:,} short-lived processes": prepare_lineage_workload,
    f"Lists: adding {LIST_ENTRY_COUNT:,} names": partial(prepare_list_workload, write_hosts_file),
    f"Lists: adding {LIST_ENTRY_COUNT:,} networks": partial(prepare_list_workload, write_network_file),
    f"Routines: {HISTORY_CONNECTION_COUNT:,} connections, uncached": prepare_routine_workload,
    "Detection: the same history": prepare_detection_workload,
    "Rules: drafting a browser's lock from the same history": prepare_lock_workload,
    f"Now: {OPEN_CONNECTION_COUNT} open connections; the command samples for 1 s": prepare_live_traffic_workload,
}


def measure_features() -> Iterator[Row]:
    for title, prepare_workload in FEATURES.items():
        cells = []
        for scale_factor in SCALE_FACTORS:
            with prepare_workload(scale_factor) as workload:
                command_cost = measure_command(NETAPPMINE_EXECUTABLE, *workload.arguments, run_count=1)
                python_seconds = measure_call_seconds(workload.run_in_python, run_count=1)
            cells += [format_cost(command_cost), f"{python_seconds:.2f} s"]
        yield title, *cells


def main() -> None:
    with tempfile.TemporaryDirectory() as data_directory:
        os.environ["XDG_DATA_HOME"] = data_directory  # The added list must not reach the user's own lists.
        headings = ("Typical size", "Command", "Python", "Ten times: command", "Python")
        print_table("Features", headings, measure_features())


if __name__ == "__main__":
    main()
