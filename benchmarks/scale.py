"""Time and peak memory with very many peers, very many programs, and a table with too many frequent itemsets."""

import sys
from collections.abc import Iterator

from benchmarks.support.captures import ensure_peer_to_peer_capture
from benchmarks.support.histories import ensure_history
from benchmarks.support.measurement import Row, format_cost, measure_command, print_table
from benchmarks.support.paths import NETAPPMINE_EXECUTABLE, SCRIPTS_DIRECTORY, get_cache_path

PEER_COUNTS = (500_000, 1_000_000)
PROGRAM_COUNTS = (2000, 20_000)
CONNECTIONS_PER_PROGRAM = 10


def measure_once(*arguments: object) -> str:
    """Run a command once, and return its formatted cost."""
    return format_cost(measure_command(*arguments, run_count=1), decimal_count=1)


def measure_many_peers() -> Iterator[Row]:
    database_path = get_cache_path("peers.db")
    for peer_count in PEER_COUNTS:
        capture_path = ensure_peer_to_peer_capture(peer_count)
        database_path.unlink(missing_ok=True)
        yield (
            f"{peer_count:,}",
            measure_once(NETAPPMINE_EXECUTABLE, "replay", capture_path, "--db", database_path),
            measure_once(NETAPPMINE_EXECUTABLE, "apps", database_path),
            measure_once(sys.executable, SCRIPTS_DIRECTORY / "window_queries.py", database_path),
        )


def measure_many_programs() -> Iterator[Row]:
    """`--since` and `--learn` make the commands ignore the history's cached patterns and stored findings."""
    for program_count in PROGRAM_COUNTS:
        history_path = ensure_history(CONNECTIONS_PER_PROGRAM * program_count, day_count=9, app_count=program_count)
        yield (
            f"{program_count:,}",
            measure_once(NETAPPMINE_EXECUTABLE, "apps", history_path),
            measure_once(NETAPPMINE_EXECUTABLE, "patterns", history_path, "--since", "2026-01-06"),
            measure_once(NETAPPMINE_EXECUTABLE, "findings", history_path, "--learn", "4d"),
        )


def measure_dense_table(row_count: int = 10_000, column_count: int = 40) -> Iterator[Row]:
    cost = measure_once(sys.executable, SCRIPTS_DIRECTORY / "dense_table.py", row_count, column_count)
    yield f"{row_count:,} by {column_count}", cost


def main() -> None:
    print_table("Many peers", ("Peers", "`replay`", "`apps`", "The window's queries"), measure_many_peers())
    print_table(
        "Many programs", ("Programs", "`apps`", "Routines, uncached", "Findings, uncached"), measure_many_programs()
    )
    print_table("A dense table", ("Rows and columns", "Until `LimitError`"), measure_dense_table())


if __name__ == "__main__":
    main()
