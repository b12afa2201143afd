"""The `events` command."""

import json
import select
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import click

from netappmine.cli.databases import database_option
from netappmine.cli.output import print_message
from netappmine.concepts.clock import get_current_timestamp
from netappmine.daemon.ipc.monitor_client import read_status, stream_events
from netappmine.daemon.ipc.monitor_protocol import MonitorStatus
from netappmine.model.errors import UserError
from netappmine.model.events import EVENT_KINDS, EventKind, EventRow
from netappmine.presentation.events import format_event_line

RECONNECT_INTERVAL_SECONDS = 0.2


@click.command("events")
@database_option
@click.option(
    "--kind", "kinds", type=click.Choice(EVENT_KINDS), multiple=True, help="Only events of this kind. Repeatable."
)
@click.option("--wait", "wait_for_monitor", is_flag=True, help="If no monitor is running yet, wait for one.")
@click.option("--json", "as_json", is_flag=True, help="Write JSON Lines.")
def show_events(database_path: Path, kinds: tuple[EventKind, ...], wait_for_monitor: bool, as_json: bool) -> None:
    """Print the monitor's events as they happen, until interrupted. It continues if the monitor restarts."""
    format_row = json.dumps if as_json else format_event_line
    for rows in _iter_batches(database_path, kinds or EVENT_KINDS, wait_for_monitor):
        if rows:
            print("\n".join(map(format_row, rows)), flush=True)
        elif _is_output_closed():
            raise BrokenPipeError


def _iter_batches(database_path: Path, kinds: tuple[EventKind, ...], should_wait: bool) -> Iterator[list[EventRow]]:
    """Yield the events of successive monitors, and an empty list at least every second while there are none."""
    is_outage_reported = False
    while True:
        for batch in stream_events(database_path, kinds):
            should_wait = True
            is_outage_reported = False
            yield batch.rows
        if not should_wait:
            if read_status(database_path).state == "off":
                raise UserError(f"no monitor is running on {database_path}; start one with `netappmine monitor`")
            raise UserError(f"the monitor of {database_path} sends no events; restart it if it is of an older release")
        if not is_outage_reported:
            is_outage_reported = True
            print_message("No monitor is running. Waiting for one.")
            yield [MonitorStatus().build_event_row(get_current_timestamp())] if "status" in kinds else []
        time.sleep(RECONNECT_INTERVAL_SECONDS)
        yield []


def _is_output_closed() -> bool:
    """Return whether standard output is a pipe without a reader. A write would tell only at the next event."""
    if sys.platform == "win32":
        return False
    poller = select.poll()
    poller.register(sys.stdout, select.POLLOUT)
    return any(flags & (select.POLLERR | select.POLLHUP) for _, flags in poller.poll(0))


COMMANDS = (show_events,)
