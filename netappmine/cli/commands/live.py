"""The commands that show the current traffic and listening sockets."""

import shutil
import sys
from pathlib import Path

import click

from netappmine.cli import options
from netappmine.cli.databases import database_option
from netappmine.cli.output import format_table, print_message, write_rows, write_table
from netappmine.concepts.services import format_service
from netappmine.daemon.ipc.monitor_client import read_listening_sockets, stream_activity
from netappmine.daemon.ipc.monitor_protocol import LiveActivity
from netappmine.model.errors import UserError
from netappmine.model.live import HostActivity, ListeningSocket
from netappmine.presentation.formatting import format_size, format_timestamp
from netappmine.presentation.programs import REACHABILITY_LABELS, format_actor, format_labeled_address, format_owner
from netappmine.presentation.refusals import format_refusal_counts

# ANSI escape sequences
ENTER_ALTERNATE_SCREEN = "\x1b[?1049h"
LEAVE_ALTERNATE_SCREEN = "\x1b[?1049l"
CURSOR_HOME = "\x1b[H"
ERASE_TO_LINE_END = "\x1b[K"
ERASE_TO_SCREEN_END = "\x1b[J"

TALKER_HEADINGS = ("Application", "Destination", "Purpose", "Company", "Out>", "In>", "Service", "Owner", "Command")


@click.command("now")
@database_option
@options.format_options
def show_activity(database_path: Path, output_format: str | None) -> None:
    """Show what is using the network or was just refused: a live table in a terminal, and otherwise one snapshot."""
    is_interactive = not output_format and sys.stdout.isatty()
    if is_interactive:
        click.echo(ENTER_ALTERNATE_SCREEN, nl=False)
    try:
        for activity in stream_activity(database_path):
            if is_interactive:
                _redraw_screen(activity)
            elif activity.is_warmed_up:
                if output_format:
                    write_rows(output_format, HostActivity._fields, (talker._asdict() for talker in activity.talkers))
                else:
                    write_table(TALKER_HEADINGS, map(_build_talker_row, activity.talkers))
                return
    finally:
        if is_interactive:
            click.echo(LEAVE_ALTERNATE_SCREEN, nl=False)
    raise UserError(f"no monitor is running on {database_path}; start one with `netappmine monitor`")


@click.command("listening")
@database_option
@options.format_options
def list_listening_sockets(database_path: Path, output_format: str | None) -> None:
    """List what accepts connections, and from where."""
    sockets = read_listening_sockets(database_path)
    if sockets is None:
        # Loads SQLAlchemy and psutil (340 ms), which are not needed when a monitor answers.
        from netappmine.daemon.monitor.live_view import scan_listening_sockets

        print_message("No monitor is running, so other users' programs may be (unknown).")
        sockets = scan_listening_sockets()
    if output_format:
        write_rows(output_format, ListeningSocket._fields, (socket._asdict() for socket in sockets))
    else:
        write_table(("Application", "Protocol", "Port>", "Address", "Reachable from"), map(_build_socket_row, sockets))


def _build_socket_row(socket: ListeningSocket) -> tuple[str, ...]:
    return (
        format_actor(socket.app, socket.on_behalf_of),
        socket.proto.upper(),
        str(socket.port),
        socket.address,
        REACHABILITY_LABELS[socket.reachable_from],
    )


def _build_talker_row(talker: HostActivity) -> tuple[str, ...]:
    destination = format_labeled_address(talker.ip, talker.domain) if talker.host == talker.ip else talker.host
    tags = filter(None, [*talker.lists, format_refusal_counts(talker)])
    return (
        format_actor(talker.app, talker.on_behalf_of),
        destination + "".join(f" [{tag}]" for tag in tags),
        talker.purpose or "",
        talker.company or "",
        f"{format_size(talker.rate_out)}/s",
        f"{format_size(talker.rate_in)}/s",
        format_service(talker.proto, talker.port),
        format_owner(talker.owner, talker.country),
        talker.command,
    )


def _redraw_screen(activity: LiveActivity) -> None:
    width, height = shutil.get_terminal_size()
    rate_out = sum(talker.rate_out for talker in activity.talkers)
    rate_in = sum(talker.rate_in for talker in activity.talkers)
    rates_text = f"out {format_size(rate_out)}/s   in {format_size(rate_in)}/s"
    title_line = f"{format_timestamp(activity.timestamp)}   {rates_text}   (Ctrl-C ends this)"
    if activity.talkers:
        body_lines = list(format_table(TALKER_HEADINGS, map(_build_talker_row, activity.talkers)))
    else:
        body_lines = ["Nothing is using the network."]
    lines = [line[:width] + ERASE_TO_LINE_END for line in [title_line, "", *body_lines][:height]]
    click.echo(CURSOR_HOME + "\n".join(lines) + ERASE_TO_SCREEN_END, nl=False)


COMMANDS = (show_activity, list_listening_sockets)
