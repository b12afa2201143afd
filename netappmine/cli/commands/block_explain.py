"""`block explain`, which shows the rule that decides a connection."""

from pathlib import Path

import click

from netappmine.cli import options
from netappmine.cli.databases import database_option, open_database
from netappmine.cli.output import print_message, write_paragraph, write_rows
from netappmine.cli.rule_options import APP_METAVAR, resolve_rule_app
from netappmine.concepts.destination_parsing import parse_destination
from netappmine.daemon.ipc.monitor_client import read_status
from netappmine.model.rules import HypotheticalConnection, RuleExplanation

EXPLANATION_FIELDS = ("app", "host", "ip", "port", "direction", "blocked_by", "action", "rule", "matching_rules")
DEFAULT_PORT = 443


@click.command("explain", short_help="Show which rule decides a connection.")
@click.argument("connection_id", metavar="[CONNECTION]", type=click.IntRange(1, (1 << 63) - 1), required=False)
@click.option("--app", metavar=APP_METAVAR, help="Explain a connection that this application might make.")
@options.build_parsed_option(
    "--to", "destination", parse=parse_destination, metavar="DESTINATION", help="Its host or address."
)
@click.option("--port", type=click.IntRange(1, 65535), help=f"Its TCP port. By default {DEFAULT_PORT}.")
@click.option("--interface", metavar="NAME", default="", help="The interface that the connection uses.")
@database_option
@options.format_options
def explain_connection(
    *,
    connection_id: int | None,
    app: str | None,
    destination: str | None,
    port: int | None,
    interface: str,
    database_path: Path,
    output_format: str | None,
) -> None:
    """Show which rule decides a connection: a stored one by its id, or one given by --app and --to."""
    # Loads the catalog and the owner table (50 ms), which must not delay `block suspend`.
    from netappmine.presentation.explanations import format_explanation

    with open_database(database_path) as api:
        connection: int | HypotheticalConnection
        if connection_id and not (app or destination or port):
            connection = connection_id
        elif not connection_id and destination and (app_name := resolve_rule_app(api, app)):
            connection = HypotheticalConnection(app_name, destination, port or DEFAULT_PORT)
        else:
            raise click.UsageError("give either the id from `netappmine connections --json`, or --app and --to")
        explanation = api.firewall.explain_connection(connection, interface)
    if output_format:
        write_rows(output_format, EXPLANATION_FIELDS, [_build_explanation_row(explanation)])
    else:
        for line in format_explanation(explanation, is_interface_known=bool(interface)):
            write_paragraph(line, prefix="")
    if explanation.matching_rules and read_status(database_path).rules_state != "in force":
        print_message("No rule is in force at present.")


def _build_explanation_row(explanation: RuleExplanation) -> dict[str, object]:
    contact = explanation.contact
    deciding_rule = next(iter(explanation.matching_rules), None)
    return {
        "app": contact.actor.app.name,
        "host": contact.host,
        "ip": contact.ip or None,
        "port": contact.port,
        "direction": contact.direction,
        "blocked_by": explanation.recorded_rule_id or None,
        "action": deciding_rule.action if deciding_rule else "allow",
        "rule": deciding_rule.id if deciding_rule else None,
        "matching_rules": [rule.id for rule in explanation.matching_rules],
    }


SUBCOMMANDS = (explain_connection,)
