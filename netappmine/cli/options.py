"""The Click options and arguments that several commands share, and their parsers."""

import functools
import glob
import ipaddress
import sys
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import Any

import click

from netappmine.concepts.time_parsing import parse_timestamp
from netappmine.concepts.time_units import MAX_TIMESTAMP
from netappmine.model.errors import UserError
from netappmine.model.time_periods import Period

type CommandFunction = Callable[..., Any]
type Decorator = Callable[[CommandFunction], CommandFunction]

PATH_TYPE = click.Path(path_type=Path, allow_dash=True, readable=False)
STANDARD_STREAM_PATH = Path("-")


def parse_ip_address(text: str) -> str:
    """Return the canonical form of an IPv4 or IPv6 address, without its zone index."""
    return str(ipaddress.ip_address(text.strip().partition("%")[0]))


def parse_fraction(text: str) -> Fraction:
    """Parse `20%` or `0.2`. The value must be above 0 and at most 1."""
    try:
        value = Fraction(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError, ZeroDivisionError:
        value = Fraction(0)
    if not 0 < value <= 1:
        raise ValueError(f"{text!r} is not a share such as 20% or 0.2")
    return value


def build_parsed_option(*declarations: str, parse: Callable[[str], Any], **option_settings: Any) -> Decorator:
    """Return a `click.option` whose value is converted by `parse`. A `ValueError` becomes a usage error."""

    def convert_value(_context: click.Context, _parameter: click.Parameter, value: Any) -> Any:
        try:
            return tuple(map(parse, value)) if isinstance(value, tuple) else value and parse(value)
        except ValueError as error:
            raise click.BadParameter(str(error)) from error

    return click.option(*declarations, callback=convert_value, **option_settings)


def build_paths_argument(name: str, **argument_settings: Any) -> Decorator:
    """Return a `click.argument` for any number of paths. It expands wildcards on Windows, whose shells do not."""

    def expand_paths(_context: click.Context, _parameter: click.Parameter, paths: tuple[Path, ...]) -> tuple[Path, ...]:
        if sys.platform != "win32":
            return paths
        return tuple(match for path in paths for match in _expand_wildcards(path))

    return click.argument(name, nargs=-1, type=PATH_TYPE, callback=expand_paths, **argument_settings)


def _expand_wildcards(path: Path) -> list[Path]:
    if path.exists():
        return [path]
    return list(map(Path, sorted(glob.glob(str(path))))) or [path]  # noqa: PTH207


def combine_decorators(*decorators: Decorator) -> Decorator:
    """Return one decorator that acts as `decorators` would if they were stacked in this order."""
    return lambda function: functools.reduce(lambda inner, outer: outer(inner), reversed(decorators), function)


def build_period(since: int | None, until: int | None) -> Period:
    """Return the period that `--since` and `--until` select."""
    period = Period(since or 0, MAX_TIMESTAMP if until is None else until)
    if period.since >= period.until:
        raise click.UsageError("--since must come before --until")
    return period


def confirm_action(warning: str, assume_yes: bool) -> None:
    """Show `warning` and prompt, unless `--yes` was given. Abort if the user declines or there is no terminal."""
    if assume_yes:
        return
    if not sys.stdin.isatty():
        raise UserError(f"{warning} To do that, add --yes")
    click.confirm(f"{warning} Go on?", abort=True, err=True)


local_host_options = combine_decorators(
    build_parsed_option(
        "--local",
        "local_addresses",
        parse=parse_ip_address,
        metavar="ADDRESS",
        multiple=True,
        help="An address of the captured computer. Repeatable.",
    ),
    click.option("--all-hosts", is_flag=True, help="Keep a capture's traffic between other computers too."),
)
period_options = combine_decorators(
    build_parsed_option(
        "--since",
        parse=parse_timestamp,
        metavar="TIME",
        help="From this time: yesterday, 15:37, 'last monday', 12h (ago), or '2026-03-02 14:30'.",
    ),
    build_parsed_option("--until", parse=parse_timestamp, metavar="TIME", help="Up to this time."),
)
format_options = combine_decorators(
    click.option("--json", "output_format", flag_value="json", help="Write JSON Lines."),
    click.option("--csv", "output_format", flag_value="csv", help="Write CSV."),
)
route_option = click.option(
    "--via",
    "route",
    type=click.Choice(["direct", "service", "sudo", "pkexec"]),
    help="How to start the privileged helper.",
)
yes_option = click.option("--yes", "assume_yes", is_flag=True, help="Do not ask for confirmation.")
classic_option = click.option(
    "--classic", is_flag=True, help="Mine frequent itemsets by the original method, instead of routines."
)
support_option = build_parsed_option(
    "--support",
    parse=parse_fraction,
    metavar="SHARE",
    help="The minimum share of records that makes a pattern, such as 5%.",
)
