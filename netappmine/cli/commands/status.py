"""The `status` command."""

from contextlib import nullcontext, suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import click

from netappmine.cli import options
from netappmine.cli.databases import database_option
from netappmine.cli.output import write_rows, write_table
from netappmine.concepts.time_units import SECOND
from netappmine.daemon.ipc.monitor_client import read_status
from netappmine.daemon.ipc.monitor_protocol import MonitorStatus
from netappmine.model.errors import UserError
from netappmine.model.time_periods import Period
from netappmine.presentation.formatting import (
    escape_control_characters,
    format_duration,
    format_losses,
    format_timestamp,
)
from netappmine.store import coverage
from netappmine.store.database import Database

BUSY_TIMEOUT_SECONDS = 2
MAX_LISTED_PERIODS = 20


@click.command("status")
@database_option
@options.format_options
def show_status(database_path: Path, output_format: str | None) -> None:
    """Say whether a monitor is running, and which times were monitored."""
    status = read_status(database_path)
    periods: list[Period] = []
    if database_path.exists():
        with (
            suppress(UserError) if status.problem else nullcontext(),  # the monitor's problem explains the error
            Database(database_path, busy_timeout_seconds=BUSY_TIMEOUT_SECONDS, should_migrate=False) as database,
            database.open_transaction() as db_connection,
        ):
            periods = coverage.read_monitored_periods(db_connection)
    if output_format:
        row = _build_status_row(status, periods)
        write_rows(output_format, list(row), [row])
        return
    print(*map(escape_control_characters, [status.headline, *format_losses(status.losses)]), sep="\n")
    if periods:
        gaps = ["", *(format_duration(later.since - earlier.until) for earlier, later in pairwise(periods))]
        rows = [
            (format_timestamp(since), format_timestamp(until), gap)
            for (since, until), gap in zip(periods, gaps, strict=True)
        ]
        write_table(("Monitored from", "To", "After a gap of"), rows[-MAX_LISTED_PERIODS:])


def _build_status_row(status: MonitorStatus, monitored_periods: list[Period]) -> dict[str, Any]:
    open_findings = status.open_findings
    return {
        "state": status.state,
        "problem": status.problem,
        "owners": status.owner_source,
        "why_no_probe": status.no_probe_reason,
        "interfaces": status.interfaces,
        "recording": status.recording_path,
        "helper_pid": status.helper_pid,
        "losses": format_losses(status.losses),
        "findings": [finding.id for finding in open_findings],
        "latest_finding": open_findings[-1].summary if open_findings else "",
        "watched": [[since / SECOND, until / SECOND] for since, until in monitored_periods],
    }


COMMANDS = (show_status,)
