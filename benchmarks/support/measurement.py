"""Measure time, CPU usage and memory, and print the results as Markdown.

Nothing here depends on the product, so the same functions can measure another release or another program.
"""

import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

Row = Sequence[object]
"""The cells of one table row."""


class CommandCost(NamedTuple):
    seconds: float
    """Wall-clock time."""
    peak_megabytes: float
    """The peak resident set size of the command's largest process."""


def measure_command(*arguments: object, run_count: int = 3, setup: Callable[[], object] = lambda: None) -> CommandCost:
    """Run a command `run_count` times under GNU time, and return the cost of the fastest run.

    `setup` is called before each run, and is not timed. The command must succeed, and its output is discarded.
    """
    costs = []
    for _ in range(run_count):
        setup()
        with tempfile.NamedTemporaryFile("r") as peak_kilobytes_file:
            command = ["time", "--format=%M", f"--output={peak_kilobytes_file.name}", *map(str, arguments)]
            start_time = time.perf_counter()
            subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
            seconds = time.perf_counter() - start_time
            costs.append(CommandCost(seconds, int(peak_kilobytes_file.read()) / 1024))
    return min(costs)


def measure_call_seconds(function: Callable[[], object], run_count: int = 3) -> float:
    """Call `function` `run_count` times, and return the shortest wall-clock time."""
    durations = []
    for _ in range(run_count):
        start_time = time.perf_counter()
        result = function()
        durations.append(time.perf_counter() - start_time)
        del result  # The reference keeps the result's deallocation out of the timed interval.
    return min(durations)


def list_process_tree(pid: int) -> list[psutil.Process]:
    """Return the process `pid`, followed by all of its descendants."""
    root = psutil.Process(pid)
    return [root, *root.children(recursive=True)]


def read_pss_megabytes(processes: Sequence[psutil.Process]) -> float:
    """Return the total proportional set size of those of `processes` that are still running."""
    byte_count = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            byte_count += process.memory_full_info().pss
    return byte_count / 1e6


def read_thread_cpu_seconds(processes: Sequence[psutil.Process]) -> dict[str, float]:
    """Return the CPU time of each live thread of `processes`, by thread ID.

    It is read from `schedstat`, in nanoseconds, because the clock ticks in `stat` are too coarse for an idle program.
    """
    paths = (path for process in processes for path in Path(f"/proc/{process.pid}/task").glob("*/schedstat"))
    return {path.parent.name: int(path.read_text().split()[0]) / 1e9 for path in paths}


def measure_cpu_usage(processes: Sequence[psutil.Process], run_workload: Callable[[], object]) -> float:
    """Return the fraction of one core that `processes` use while `run_workload` runs.

    Threads that exit before `run_workload` returns are not counted.
    """
    start_time = time.monotonic()
    start_seconds = read_thread_cpu_seconds(processes)
    run_workload()
    end_seconds = read_thread_cpu_seconds(processes)
    cpu_seconds = sum(seconds - start_seconds.get(thread_id, 0) for thread_id, seconds in end_seconds.items())
    return cpu_seconds / (time.monotonic() - start_time)


def format_cost(cost: CommandCost, decimal_count: int = 2) -> str:
    """Return text such as "0.35 s, 55 MB". `decimal_count` applies to the seconds."""
    return f"{cost.seconds:.{decimal_count}f} s, {cost.peak_megabytes:.0f} MB"


def print_table(title: str, headings: Sequence[str], rows: Iterable[Row]) -> None:
    """Print a Markdown table. Each row is printed as soon as `rows` yields it."""
    print(f"\n### {title}\n\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
