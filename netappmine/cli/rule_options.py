"""The options that several `block` commands share."""

import socket
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING

import click

from netappmine.cli import options
from netappmine.cli.databases import resolve_app_name
from netappmine.cli.output import print_message
from netappmine.concepts.rule_conditions import parse_country_code, parse_interface_pattern, parse_rule_destination
from netappmine.concepts.time_parsing import parse_duration
from netappmine.model.applications import ALL_APPS
from netappmine.model.purposes import PURPOSES

if TYPE_CHECKING:
    from netappmine.engine.api import EngineApi

PURPOSE_TYPE = click.Choice(list(PURPOSES), case_sensitive=False)
APP_METAVAR = "NAME_OR_PATH"

# Each parameter has the name of the `Rule` field that it sets.
condition_options = options.combine_decorators(
    options.build_parsed_option(
        "--to",
        parse=parse_rule_destination,
        metavar="DESTINATION",
        help="A host, a domain, an address, a network or 'local network'.",
    ),
    click.option("--list", "list_name", metavar="NAME", help="Every destination on this list."),
    options.build_parsed_option(
        "--country", parse=parse_country_code, metavar="CODE", help="Networks that are registered in this country."
    ),
    options.build_parsed_option(
        "--except-interface",
        parse=parse_interface_pattern,
        metavar="NAME",
        help="Only connections that use another interface than this one, such as a VPN's wg0 or 'tun*'.",
    ),
    click.option("--port", type=click.IntRange(1, 65535), help="The service port."),
    click.option("--in", "direction", flag_value="in", help="Only inbound connections."),
    click.option("--out", "direction", flag_value="out", help="Only outbound connections."),
)
duration_option = options.build_parsed_option(
    "--for", "duration", parse=parse_duration, metavar="DURATION", help="Expire after this long, such as 2h."
)


def resolve_rule_app(api: EngineApi, text: str | None) -> str | None:
    """Return the stored name or the absolute path that `text` stands for, or None for all applications."""
    # Loads the program catalog's modules, which must not delay `block suspend`.
    from netappmine.attribution.program_paths import is_program_path, resolve_program_path

    if text is None or text == ALL_APPS:
        return None
    is_relative_path = "/" in text and Path(text).is_file() and text not in api.queries.read_app_names()
    if not (is_program_path(text) or is_relative_path):
        return resolve_app_name(api, text)
    path = resolve_program_path(text)
    if not Path(path).exists():
        print_message(f"There is no file {path} at present.")
    return path


def report_missing_interface(pattern: str) -> None:
    if pattern and not any(fnmatchcase(name, pattern) for _, name in socket.if_nameindex()):
        print_message(f"There is no interface {pattern} at present, so the rule blocks traffic on all interfaces.")
