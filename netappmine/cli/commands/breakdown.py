"""The command that totals traffic by company, by purpose and by country."""

from itertools import groupby

import click

from netappmine.cli.output import print_message, write_rows, write_table
from netappmine.cli.sources import SourceQuery, inject_source_query
from netappmine.model.breakdown import DIMENSIONS, BreakdownEntry
from netappmine.presentation.breakdown import format_entry_name
from netappmine.presentation.formatting import format_size

HEADINGS = ("Connections>", "Sent>", "Received>", "Busiest applications")
MAX_LISTED_APPS = 3


@click.command("breakdown")
@inject_source_query
@click.option("--by", "dimensions", type=click.Choice(DIMENSIONS), multiple=True, help="Only this table. Repeatable.")
def show_breakdown(query: SourceQuery, dimensions: tuple[str, ...]) -> None:
    """Total the traffic by company, purpose and country.

    `connections --company`, `--purpose` and `--country` list the connections of a row.
    """
    all_entries = query.api.queries.read_breakdown(query.scope, query.apps)
    entries = [entry for entry in all_entries if entry.by in (dimensions or DIMENSIONS)]
    if query.output_format:
        write_rows(query.output_format, BreakdownEntry._fields, (entry._asdict() for entry in entries))
        return
    if not entries:
        print_message("There are no connections to show.")
    for index, (dimension, members) in enumerate(groupby(entries, lambda entry: entry.by)):
        if index:
            print()
        write_table((dimension.capitalize(), *HEADINGS), map(_build_table_row, members))


def _build_table_row(entry: BreakdownEntry) -> tuple[str, ...]:
    return (
        format_entry_name(entry),
        f"{entry.connections:,}",
        format_size(entry.bytes_out),
        format_size(entry.bytes_in),
        ", ".join(entry.apps[:MAX_LISTED_APPS]),
    )


COMMANDS = (show_breakdown,)
