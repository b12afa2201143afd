"""The `pause` and `resume` commands."""

from pathlib import Path

import click

from netappmine.cli.databases import database_option
from netappmine.cli.output import print_message
from netappmine.cli.status_output import PAUSED_MESSAGE
from netappmine.daemon.ipc.monitor_client import send_command
from netappmine.daemon.ipc.monitor_protocol import SetPaused
from netappmine.model.errors import UserError


@click.command("pause")
@database_option
def pause_monitor(database_path: Path) -> None:
    """Pause monitoring until `resume`, even across restarts."""
    _set_paused(database_path, True)
    print_message(PAUSED_MESSAGE)


@click.command("resume")
@database_option
def resume_monitor(database_path: Path) -> None:
    """Resume monitoring after `pause`."""
    _set_paused(database_path, False)
    print_message("Resumed.")


def _set_paused(database_path: Path, paused: bool) -> None:
    if send_command(database_path, SetPaused(paused)) is None:
        raise UserError(f"no monitor is running on {database_path}")


COMMANDS = (pause_monitor, resume_monitor)
