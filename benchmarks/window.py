"""The window's start-up time and response times, and the resource usage of the tray application.

Usage: xvfb-run python -m benchmarks.window [SOURCE]...

Start-up is also timed for each SOURCE, a capture or a database. The tray application is measured only as root.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QProgressBar

from benchmarks.support.histories import ensure_history
from benchmarks.support.live import (
    make_tcp_connections,
    open_testbed,
    press_keys,
    run_desktop,
    start_iperf_server,
    start_tcp_connections,
    wait_until_monitoring,
)
from benchmarks.support.measurement import Row, list_process_tree, measure_cpu_usage, print_table, read_pss_megabytes
from benchmarks.support.paths import SCRIPTS_DIRECTORY
from benchmarks.support.window_interactions import Action, iter_interactions
from netappmine.daemon.ipc.monitor_protocol import MonitorStatus
from netappmine.engine.api import EngineApi
from netappmine.engine.runs.storage import store_run
from netappmine.resources import get_sample_capture_path
from netappmine.store.database import Database
from netappmine.store.paths import get_history_path
from tests.support.runs import build_connection, build_run, build_traffic
from tests.support.testbed import SERVER_IP, find_missing_prerequisites
from ui.monitor_controller import MonitorController
from ui.widgets.flat_style import install_flat_style
from ui.window.main_window import MainWindow

STARTUP_RUN_COUNT = 3
OVERVIEW_READING_TIME_MS = 3000
"""How long a user is assumed to read the overview before the first action. The window prefetches meanwhile."""
CPU_SAMPLE_SECONDS = 30
RESPONSE_LIMIT_SECONDS = 0.2
"""Within this time, an action must have been answered or must show progress."""
RUN_COUNT = 50
DESTINATIONS_PER_RUN = 40


class ResponseTime(NamedTuple):
    latency_seconds: float
    """From the action until its result is painted, with the states of the visible switches."""
    longest_stall_seconds: float
    """The longest interval in which the UI thread did not process events."""
    progress_delay_seconds: float | None
    """From the action until a progress bar was visible, or None if none was."""


def measure_startup(source_path: Path) -> Row:
    """Return the shortest times from launch until the first paint, and until the overview has its data."""
    paint_durations = []
    load_durations = []
    for _ in range(STARTUP_RUN_COUNT):
        start_time = time.monotonic()
        command = (sys.executable, SCRIPTS_DIRECTORY / "timed_gui.py", "gui", source_path)
        paint_time, load_time, *_ = subprocess.run(command, capture_output=True, check=True).stdout.split()
        paint_durations.append(float(paint_time) - start_time)
        load_durations.append(float(load_time) - start_time)
    return source_path.name, f"{min(paint_durations):.2f} s", f"{min(load_durations):.2f} s"


def measure_action(window: MainWindow, run_action: Action) -> ResponseTime:
    """Call `run_action`, and run the event loop with a 1 ms timer until the window has painted every answer."""
    event_loop = QEventLoop()
    timer = QTimer(timerType=Qt.TimerType.PreciseTimer)
    progress_bars = window.findChildren(QProgressBar)
    tick_times = [time.perf_counter()]
    progress_times = []

    def on_tick() -> None:
        tick_times.append(time.perf_counter())
        if window.source.tasks.tasks or any(bar.isVisible() for bar in progress_bars):  # each task has its own bar
            progress_times.append(tick_times[-1])
        if window.source.is_idle:
            QApplication.processEvents()  # This paints the result, which can request the state of new switches.
            tick_times.append(time.perf_counter())
            if window.source.is_idle:
                event_loop.quit()

    timer.timeout.connect(on_tick)
    timer.start(1)
    run_action()
    event_loop.exec()
    timer.stop()
    assert not window.source.error, f"a query failed: {window.source.error}"
    return ResponseTime(
        latency_seconds=tick_times[-1] - tick_times[0],
        longest_stall_seconds=max(later - earlier for earlier, later in pairwise(tick_times)),
        progress_delay_seconds=progress_times[0] - tick_times[0] if progress_times else None,
    )


def format_progress(responses: Sequence[ResponseTime]) -> str:
    """Return how late the responses that exceeded `RESPONSE_LIMIT_SECONDS` showed progress."""
    delays = [
        response.progress_delay_seconds or response.latency_seconds
        for response in responses
        if response.latency_seconds > RESPONSE_LIMIT_SECONDS
    ]
    if not delays:
        return "not needed"
    return "MISSING" if max(delays) > RESPONSE_LIMIT_SECONDS else f"after {1000 * max(delays):.0f} ms"


def install_history(source_path: Path) -> Path:
    """Make a copy of `source_path`, with `RUN_COUNT` runs added, the user's own history. Return its path."""
    history_path = get_history_path()
    history_path.parent.mkdir(parents=True)
    shutil.copy(source_path, history_path)
    with EngineApi(Database(history_path)) as api:
        for index in range(RUN_COUNT):
            connections = (
                build_connection(f"mirror{rank}.example", offset_seconds=60 * index, local_port=41000 + rank)
                for rank in range(DESTINATIONS_PER_RUN)
            )
            store_run(api.database, build_run(offset_seconds=60 * index), list(map(build_traffic, connections)))
    return history_path


def measure_interactions(source_path: Path) -> Iterator[Row]:
    """Operate the live window, which has every page. No monitor runs, and the user's own files are not used."""
    with tempfile.TemporaryDirectory() as directory:
        os.environ.update({f"XDG_{kind}_HOME": f"{directory}/{kind}" for kind in ("DATA", "CONFIG", "STATE")})
        monitor = MonitorController(install_history(source_path))
        monitor.set_status(MonitorStatus("off"))
        window = MainWindow((), monitor)
        window.show()
        measure_action(window, partial(window.show_page, "Overview"))  # This returns once the source has loaded.
        QTest.qWait(OVERVIEW_READING_TIME_MS)
        for interaction in iter_interactions(window, Path(directory)):
            if interaction.page_name:
                measure_action(window, partial(window.show_page, interaction.page_name))
            responses = [measure_action(window, action) for action in interaction.actions]
            latencies = [response.latency_seconds for response in responses]
            longest_stall = max(response.longest_stall_seconds for response in responses)
            durations = (statistics.median(latencies), max(latencies), longest_stall)
            yield interaction.title, *(f"{1000 * seconds:,.0f} ms" for seconds in durations), format_progress(responses)
        window.close()


def measure_resource_usage(title: str, pid: int, warm_up_seconds: float) -> Row:
    """Return the CPU usage and the memory of the process `pid` and its descendants."""
    time.sleep(warm_up_seconds)
    processes = list_process_tree(pid)
    cpu_usage = measure_cpu_usage(processes, partial(time.sleep, CPU_SAMPLE_SECONDS))
    return title, f"{cpu_usage:.2%}", f"{read_pss_megabytes(processes):.0f} MB"


def measure_idle_tray() -> Iterator[Row]:
    with open_testbed() as testbed, run_desktop():
        application = testbed.start_tray_application("--hidden")
        wait_until_monitoring(testbed)
        yield measure_resource_usage("Started hidden", application.pid, warm_up_seconds=8)

        make_tcp_connections(testbed, connection_count=50, connections_per_second=10)
        testbed.start_tray_application().wait()  # A second launch makes the first open its window.
        time.sleep(3)
        press_keys("ctrl+2", "ctrl+3", "ctrl+4", "ctrl+w", delay_ms=1000)
        yield measure_resource_usage("After its window was opened and closed", application.pid, warm_up_seconds=8)


def measure_tray_with_traffic(history_path: Path) -> Iterator[Row]:
    """Monitor into a copy of `history_path`, during an upload of 700 kB/s and 5 new connections per second."""
    with open_testbed() as testbed, run_desktop():
        data_directory = testbed.directory / "home/netappmine"
        data_directory.mkdir(parents=True)
        shutil.copy(history_path, data_directory / "history.db")
        # With `first_run`, the test bed does not create a database of its own.
        application = testbed.start_tray_application("--hidden", first_run=True)
        wait_until_monitoring(testbed)
        start_iperf_server(testbed)
        time.sleep(30)
        testbed.client.start("iperf3", "-c", SERVER_IP, "-b5.6M", "-l8K", "-t200", stdout=subprocess.DEVNULL)
        start_tcp_connections(testbed, connection_count=1000, connections_per_second=5)
        yield measure_resource_usage("No window", application.pid, warm_up_seconds=15)

        testbed.start_tray_application(first_run=True).wait()
        yield measure_resource_usage("The Now page is open", application.pid, warm_up_seconds=15)


def main(*source_paths: Path) -> None:
    large_history_path = ensure_history(1_000_000)
    print_table(
        "Start-up",
        ("Source", "First paint", "Overview loaded"),
        map(measure_startup, [get_sample_capture_path(), *source_paths, large_history_path]),
    )
    if not find_missing_prerequisites():
        headings = ("All processes", "CPU (one core)", "Memory (PSS)")
        print_table("The tray application, idle", headings, measure_idle_tray())
        print_table("The tray application, with traffic", headings, measure_tray_with_traffic(large_history_path))

    _application = QApplication([])
    install_flat_style()
    for title, history_path in (
        ("Response times with 100,000 connections", ensure_history(100_000, day_count=9)),
        ("Response times with 1,000,000 connections", large_history_path),
    ):
        print_table(
            title, ("Action", "Median", "Maximum", "Longest stall", "Progress"), measure_interactions(history_path)
        )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
