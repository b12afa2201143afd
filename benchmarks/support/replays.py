"""Measure how long a release of the product and ndpiReader each take to read a capture."""

from functools import partial
from pathlib import Path

from benchmarks.support.measurement import CommandCost, measure_command
from benchmarks.support.paths import get_cache_path


def measure_replay(executable: Path, capture_path: Path, database_path: Path, run_count: int = 2) -> CommandCost:
    """Replay `capture_path` with the `netappmine` at `executable`. Each run creates `database_path` anew."""
    delete_database = partial(database_path.unlink, missing_ok=True)
    command = (executable, "replay", capture_path, "--db", database_path)
    return measure_command(*command, run_count=run_count, setup=delete_database)


def measure_ndpi_reader(capture_path: Path, run_count: int = 2) -> CommandCost:
    """Export the flows of `capture_path` as CSV. ndpiReader cannot read gzip, so zcat decompresses a .gz file."""
    command = ("ndpiReader", "-q", "-C", get_cache_path("flows.csv"), "-i")
    if capture_path.suffix == ".gz":
        return measure_command("sh", "-c", 'zcat "$0" | "$@"', capture_path, *command, "-", run_count=run_count)
    return measure_command(*command, capture_path, run_count=run_count)
