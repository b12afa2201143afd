"""The command that ranks applications by their telemetry and advertising traffic."""

import click

from netappmine.cli.output import print_message, write_rows, write_table
from netappmine.cli.sources import SourceQuery, inject_source_query
from netappmine.model.privacy import PrivacyEntry
from netappmine.presentation.formatting import format_size
from netappmine.presentation.programs import format_actor
from netappmine.presentation.purposes import format_tracking_recipients, format_tracking_share

HEADINGS = ("Application", "Telemetry>", "Ads>", "Share>", "Sent>", "Received>", "Companies")


@click.command("privacy")
@inject_source_query
def show_privacy_summary(query: SourceQuery) -> None:
    """Rank applications by their telemetry and advertising traffic.

    Telemetry and Ads count connections. Share is their part of the application's outbound connections.
    """
    entries = query.api.queries.read_privacy_entries(query.scope, query.apps)
    if query.output_format:
        write_rows(query.output_format, PrivacyEntry._fields, (entry._asdict() for entry in entries))
    elif entries:
        write_table(HEADINGS, map(_build_table_row, entries))
    else:
        print_message("There are no connections to known telemetry or advertising hosts.")


def _build_table_row(entry: PrivacyEntry) -> tuple[str, ...]:
    return (
        format_actor(entry.app, entry.on_behalf_of),
        f"{entry.telemetry_connections:,}",
        f"{entry.ads_connections:,}",
        format_tracking_share(entry),
        format_size(entry.bytes_out),
        format_size(entry.bytes_in),
        format_tracking_recipients(entry),
    )


COMMANDS = (show_privacy_summary,)
