"""The commands that list the stored applications, connections, records and patterns."""

import sys
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import partial

import click

from netappmine.catalog.destinations import parse_company
from netappmine.cli import options
from netappmine.cli.output import write_heading, write_paragraph, write_rows, write_table
from netappmine.cli.pattern_output import write_patterns
from netappmine.cli.roster_output import write_source_roster
from netappmine.cli.sources import SourceQuery, inject_source_query, mine_patterns
from netappmine.concepts.rule_conditions import parse_country_code
from netappmine.concepts.time_units import SECOND
from netappmine.model.applications import ALL_APPS
from netappmine.model.connections import StoredConnection
from netappmine.model.purposes import PURPOSES, Purpose
from netappmine.model.search import SORT_KEYS, ConnectionSearch
from netappmine.model.traffic import AppProfile
from netappmine.presentation.export import PATTERN_FIELDS, PROFILE_FIELDS, build_profile_row, iter_pattern_rows
from netappmine.presentation.formatting import (
    format_app_title,
    format_count,
    format_list,
    format_size,
    format_timestamp,
)
from netappmine.presentation.programs import (
    format_actor,
    format_connection_subject,
    format_first_seen,
    format_last_hour,
    format_list_membership,
    format_novelty,
    format_owner,
    format_profile_fields,
)
from netappmine.presentation.purposes import format_domain_purposes
from netappmine.presentation.writers import write_connections, write_csv_records, write_json_records

PURPOSES_BY_CHOICE: dict[str, Purpose | None] = {**{purpose: purpose for purpose in PURPOSES}, "unknown": None}
DESTINATION_HEADINGS = (
    "Destination",
    "Purpose",
    "Company",
    "Connections>",
    "Sent>",
    "Received>",
    "First seen",
    "New",
    "Services",
    "Owner",
    "Lists",
)
CONNECTION_HEADINGS = (
    "Start",
    "Length>",
    "Application",
    "Way",
    "Service",
    "Kind",
    "Purpose",
    "Company",
    "Sent>",
    "Received>",
    "Address",
    "Host, owner or lookup",
)

descendants_option = click.option(
    "--descendants", "include_descendants", is_flag=True, help="With --app, add every process that it has started."
)


def _parse_optional_value(parse: Callable[[str], str], text: str) -> str | None:
    """Return None for `unknown`, which selects the connections that have no value."""
    return None if text.lower() == "unknown" else parse(text)


@click.command("apps")
@inject_source_query
@options.support_option
def list_apps(query: SourceQuery, support: Fraction | None) -> None:
    """List the applications, with their patterns and traffic."""
    query = query.replace_support(support)
    mine_patterns(query)  # shows progress; the roster then reads the cached pattern counts
    write_source_roster(query)


@click.command("connections")
@inject_source_query
@click.option(
    "--search",
    "search_text",
    metavar="WORDS",
    default="",
    help="Only those with these words in the application, host, address or service.",
)
@click.option(
    "--purpose",
    "purpose_choices",
    type=click.Choice(list(PURPOSES_BY_CHOICE), case_sensitive=False),
    metavar="NAME",
    multiple=True,
    help=f"Only those with this purpose: {', '.join(PURPOSES_BY_CHOICE)}. Repeatable.",
)
@options.build_parsed_option(
    "--company",
    "companies",
    parse=partial(_parse_optional_value, parse_company),
    metavar="NAME",
    multiple=True,
    help="Only those to this company's hosts, or `unknown`. Repeatable.",
)
@options.build_parsed_option(
    "--country",
    "countries",
    parse=partial(_parse_optional_value, parse_country_code),
    metavar="CODE",
    multiple=True,
    help="Only those to networks that are registered in this country, or `unknown`. Repeatable.",
)
@click.option("--sort", type=click.Choice(SORT_KEYS), default="start", help="The order. By default, oldest first.")
@click.option("--reverse", is_flag=True, help="Latest or largest first.")
@click.option("--fold", is_flag=True, help="Leave out DNS lookups and loopback, as the window does.")
@descendants_option
def list_connections(
    query: SourceQuery,
    search_text: str,
    purpose_choices: tuple[str, ...],
    companies: tuple[str | None, ...],
    countries: tuple[str | None, ...],
    sort: str,
    reverse: bool,
    fold: bool,
    include_descendants: bool,
) -> None:
    """List connections."""
    search = ConnectionSearch(
        apps=tuple(query.apps),
        text=search_text,
        purposes=tuple(PURPOSES_BY_CHOICE[choice] for choice in purpose_choices),
        companies=companies,
        countries=countries,
        sort_key=sort,
        descending=reverse,
        exclude_dns_and_loopback=fold,
        include_descendants=include_descendants,
    )
    connections = query.api.queries.iter_connections(query.scope, search)
    if query.output_format:
        write_connections(sys.stdout, query.output_format, connections)
    else:
        _write_connection_table(connections)


@click.command("records")
@inject_source_query
def list_records(query: SourceQuery) -> None:
    """List the 10-second records. With --app, that application's dataset."""
    records = query.api.patterns.iter_records(query.scope, query.apps or [ALL_APPS])
    if query.output_format == "json":
        write_json_records(sys.stdout, records)
    elif query.output_format:
        write_csv_records(sys.stdout, records)
    else:
        table_rows = (
            (format_timestamp(start) if index == 0 else "", item.app, item.kind, str(item))
            for start, items in records
            for index, item in enumerate(items)
        )
        write_table(("Start", "Application", "Kind", "Item"), table_rows)


@click.command("patterns")
@inject_source_query
@options.support_option
@click.option("--items", "with_items", is_flag=True, help="Add each pattern's id, and list all of its destinations.")
def list_patterns(query: SourceQuery, support: Fraction | None, with_items: bool) -> None:
    """List each application's routines."""
    results = mine_patterns(query.replace_support(support))
    if query.output_format:
        write_rows(
            query.output_format, PATTERN_FIELDS, (row for result in results for row in iter_pattern_rows(result))
        )
        return
    if not (query.scope.classic or ALL_APPS in query.apps):
        results = [result for result in results if result.dataset != ALL_APPS]
    write_patterns(results, query.api.queries.read_app_descriptions(query.scope), query.scope.classic, with_items)


@click.command("profile")
@inject_source_query
@descendants_option
def show_profile(query: SourceQuery, include_descendants: bool) -> None:
    """Show traffic over time and destinations by domain. With --app, that application's."""
    queries = query.api.queries
    read_profile = queries.read_profile_with_descendants if include_descendants else queries.read_profile
    profiles = [read_profile(query.scope, app) for app in query.apps or [ALL_APPS]]
    if query.output_format:
        write_rows(query.output_format, PROFILE_FIELDS, map(build_profile_row, profiles))
        return
    for profile in profiles:
        write_heading(format_app_title(profile.app), format_count(profile.domain_count, "domain"))
        if program := profile.program:
            write_paragraph(
                f"Seen from {format_timestamp(program.first_seen)} to {format_timestamp(program.last_seen)}", prefix=""
            )
            for label, value in format_profile_fields(profile).items():
                write_paragraph(f"{label}: {value}", prefix="")
        if not include_descendants:  # the last hour counts only the application's own traffic
            write_paragraph(f"Last hour: {format_last_hour(queries.read_last_hour(profile.app))}", prefix="")
        print()
        _write_traffic_table(profile)
        print()
        _write_destination_table(profile)


def _write_connection_table(connections: Iterable[StoredConnection]) -> None:
    rows = (
        (
            format_timestamp(connection.start),
            f"{(connection.end - connection.start) / SECOND:,.1f} s",
            format_actor(connection.app, connection.on_behalf_of),
            connection.direction,
            connection.service,
            connection.kind,
            connection.purpose or "",
            connection.company or "",
            format_size(connection.bytes_out),
            format_size(connection.bytes_in),
            connection.remote_ip,
            format_connection_subject(connection),
        )
        for connection in connections
    )
    write_table(CONNECTION_HEADINGS, rows)


def _write_traffic_table(profile: AppProfile) -> None:
    rows = (
        (
            format_timestamp(step.start),
            format_size(step.bytes_out),
            format_size(step.bytes_in),
            format_actor(step.app, step.on_behalf_of),
        )
        for step in profile.traffic
        if step.app
    )
    write_table(("From", "Sent>", "Received>", "Busiest"), rows)


def _write_destination_table(profile: AppProfile) -> None:
    """Write one row for each domain, followed by an indented row for each of its hosts."""
    rows = (
        (
            destination.name if destination is domain.total else f"  {destination.name}",
            format_domain_purposes(domain) if destination is domain.total else destination.purpose or "",
            destination.company or "",
            f"{destination.connections:,}",
            format_size(destination.bytes_out),
            format_size(destination.bytes_in),
            format_first_seen(destination),
            format_novelty(destination, domain.hosts if destination is domain.total else ()),
            format_list(destination.services),
            format_owner(destination.owner, destination.country),
            format_list_membership(destination),
        )
        for domain in profile.domains
        for destination in (domain.total, *domain.hosts)
    )
    write_table(DESTINATION_HEADINGS, rows)


COMMANDS = (list_apps, list_connections, list_records, list_patterns, show_profile)
