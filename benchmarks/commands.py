"""Time and peak memory of each command that reads a history, on histories of three sizes."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.support.histories import ensure_history
from benchmarks.support.measurement import Row, format_cost, measure_call_seconds, measure_command, print_table
from benchmarks.support.paths import NETAPPMINE_EXECUTABLE, get_cache_path
from netappmine.engine.sources import open_source
from netappmine.model.traffic import QueryScope


class HistorySize(NamedTuple):
    connection_count: int
    day_count: int
    app_count: int


HISTORY_SIZES = {
    "1,000 connections, 1 day": HistorySize(1000, day_count=1, app_count=10),
    "100,000, 9 days": HistorySize(100_000, day_count=9, app_count=200),
    "1,000,000, 90 days": HistorySize(1_000_000, day_count=90, app_count=200),
}
SOURCE_COMMANDS = (
    "apps",
    "patterns",
    "findings",
    "changes",
    "profile",
    "traffic-rules",
    "report",
    "connections --json",
    "records --json",
    "apps --classic",
)
"""These take the history as a positional argument, and only read it."""
DATABASE_COMMANDS = ("status", "verdict list", "forget --yes --app program7")
"""These take the history through `--db`, and may modify it, so each run gets a new copy."""

measure_netappmine = partial(measure_command, NETAPPMINE_EXECUTABLE, run_count=2)


def read_summary(history_path: Path) -> None:
    with open_source([history_path]).api as api:
        api.queries.read_summary(QueryScope())


def measure_commands() -> Iterator[Row]:
    history_paths = {size: ensure_history(*size) for size in HISTORY_SIZES.values()}
    copy_path = get_cache_path("scratch.db")

    yield "`--help`", format_cost(measure_netappmine("--help")), "", ""
    for command in SOURCE_COMMANDS:
        costs = [measure_netappmine(*command.split(), path) for path in history_paths.values()]
        yield f"`{command}`", *map(format_cost, costs)
    for command in DATABASE_COMMANDS:
        costs = [
            measure_netappmine(*command.split(), "--db", copy_path, setup=partial(shutil.copy, path, copy_path))
            for path in history_paths.values()
        ]
        yield f"`{command}`", *map(format_cost, costs)

    durations = [measure_call_seconds(partial(read_summary, path), run_count=2) for path in history_paths.values()]
    yield "In Python: the roster and all patterns", *(f"{seconds:.2f} s" for seconds in durations)
    yield (
        "Bytes per connection",
        *(f"{path.stat().st_size / size.connection_count:.0f}" for size, path in history_paths.items()),
    )


def main() -> None:
    print_table("Commands", ("Command", *HISTORY_SIZES), measure_commands())


if __name__ == "__main__":
    main()
