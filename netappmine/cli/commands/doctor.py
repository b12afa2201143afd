"""The `doctor` command."""

from pathlib import Path

import click

from netappmine.cli import options
from netappmine.cli.databases import database_option
from netappmine.cli.output import write_rows, write_table
from netappmine.daemon.ipc.monitor_client import read_status
from netappmine.system.doctor import run_checks

CHECK_FIELDS = ("check", "result", "detail", "fix")


@click.command("doctor")
@database_option
@options.format_options
def run_doctor(database_path: Path, output_format: str | None) -> int:
    """Check what works on this computer, and say how to fix what does not."""
    results_by_name = dict(run_checks(database_path, read_status(database_path)))
    if output_format:
        rows = (
            {"check": name, "result": result.level, "detail": result.detail, "fix": result.fix}
            for name, result in results_by_name.items()
        )
        write_rows(output_format, CHECK_FIELDS, rows)
    else:
        table_rows: list[tuple[str, ...]] = []
        for name, result in results_by_name.items():
            table_rows.append((name, result.level, result.detail))
            if result.fix:
                table_rows.append(("", "", f"Fix: {result.fix}"))
        write_table(("Check", "Result", "Detail"), table_rows)
    return 1 if any(result.level == "fault" for result in results_by_name.values()) else 0


COMMANDS = (run_doctor,)
